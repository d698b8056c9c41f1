//! Checking results: comparing tensors, making seeded inputs, and running a written artifact.

mod artifact;
mod bisect;
mod compare;
mod cotangents;
mod differences;
mod evidence;
mod gradients;
mod indices;
mod inputs;
mod loss;
mod options;
mod recipes;
mod strings;
mod written;

pub use artifact::{Request, check_artifact};
pub use bisect::{Bisection, Mismatch, NodeInput, bisect};
pub use compare::{Comparison, Tolerance, Vacuity, WorstElement, compare_all, read_expected};
pub use cotangents::unfed_cotangents;
pub use differences::{GradientOutcome, Slope};
pub use evidence::{Evidence, Trial, Verdict, Verification};
pub use gradients::{GradientCheck, check_gradients};
pub use indices::IndexRanges;
pub use inputs::{Sizes, complete_inputs, read_inputs, with_defaults};
pub use loss::{Loss, RelativeError, Squares, argmax};
pub use options::{Recording, VerifyOptions};
pub use recipes::Recipes;
pub use written::Written;
