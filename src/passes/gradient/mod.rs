//! Reverse-mode differentiation. A function is replayed through a builder, and then gone through backwards.
//!
//! A complex value's gradient is that of its real part plus `i` times that of its imaginary part, as in TensorFlow.

mod activity;
mod convolution;
mod cotangents;
mod elementwise;
mod entry;
mod expansions;
mod indexing;
mod layout;
mod linear;
mod loops;
mod reductions;
mod rules;
mod step;
mod sweep;
#[cfg(test)]
mod tests;
mod trip_count;
mod widen;

pub use entry::{Part, Recorded, Target, differentiate};
pub use sweep::pull_back;
pub use widen::{Widened, wide_tensor, widened};
