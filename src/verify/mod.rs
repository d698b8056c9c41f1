//! Checking results: comparing tensors, making seeded inputs, and running a written artifact.

mod artifact;
mod compare;
mod inputs;

pub use artifact::{Request, check_artifact};
pub use compare::{Comparison, Tolerance, compare_all, read_expected};
pub use inputs::{FIRST_DYNAMIC_SIZE, complete_inputs, read_inputs};
