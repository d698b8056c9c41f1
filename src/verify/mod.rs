//! Checking results: comparing tensors, making seeded inputs, and running a written artifact.

mod artifact;
mod bisect;
mod calibration;
mod compare;
mod evidence;
mod indices;
mod inputs;
mod written;

pub use artifact::{Recording, Request, check_artifact};
pub use bisect::{Bisection, bisect};
pub use calibration::{Calibration, TensorStats};
pub use compare::{Comparison, Tolerance, Vacuity, compare_all, read_expected};
pub use evidence::Verdict;
pub use indices::spread_indices;
pub use inputs::{Sizes, complete_inputs, read_inputs, read_more_inputs, with_defaults};
pub use written::Written;
