//! Checking results: comparing tensors, making seeded inputs, and running a written artifact.

mod artifact;
mod bisect;
mod calibration;
mod compare;
mod indices;
mod inputs;
mod written;

pub use artifact::{Request, check_artifact};
pub use bisect::{Bisection, bisect};
pub use calibration::{Calibration, TensorStats};
pub use compare::{Comparison, Tolerance, compare_all, read_expected};
pub use indices::spread_indices;
pub use inputs::{FIRST_DYNAMIC_SIZE, complete_inputs, read_inputs};
pub use written::Written;
