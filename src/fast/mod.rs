//! The fast engine: it plans a function for its inputs' shapes, and runs the plan on SIMD kernels and threads.
//!
//! An op that has no kernel goes to the reference interpreter, and so does a function that cannot be planned.

mod buffer;
mod executable;
mod execute;
mod kernels;
mod memory;
mod plan;
mod profile;
mod simd;
mod team;
#[cfg(test)]
mod tests;
mod view;

pub use executable::Executable;
pub use profile::NodeTime;

use crate::progress::Watcher;
use crate::reference::Observer;

/// What computes a model's outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Fused SIMD kernels on all cores, planned for the inputs' shapes.
    #[default]
    Fast,
    /// The interpreter that follows the specification op by op.
    Reference,
}

#[derive(Clone, Default)]
pub struct Options {
    pub engine: Engine,
    /// The most bytes for inputs and computed tensors. Weights that are read from their file do not count.
    pub max_memory: Option<usize>,
    /// Time each step.
    pub profile: bool,
    pub watcher: Watcher,
    pub observer: Option<Observer>,
}
