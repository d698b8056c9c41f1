//! Running a computation: the session, and the reports that rest on runs.

mod calibration;
mod evaluate;
mod plans;
mod session;

pub use calibration::{Calibration, CalibrationOptions, TensorStats, calibrate};
pub use evaluate::{OutputSample, Run, RunOptions, evaluate};
pub use session::{Session, SessionOptions};
