//! Running a computation: the session, and the reports that rest on runs.

mod batch;
mod batches;
mod blame;
mod calibration;
mod dataset;
mod evaluate;
mod plans;
mod samples;
mod session;

pub use batch::{Batch, BatchRunner, Callee};
pub use batches::run_in_batches;
pub use calibration::{Calibration, CalibrationOptions, TensorStats, calibrate};
pub use dataset::{files_at, for_each_sample};
pub use evaluate::{OutputSample, Run, RunOptions, evaluate};
pub use samples::{SamplesOptions, SamplesRun, run_samples};
pub use session::{Session, SessionOptions};
