//! Plans a function: the kernels that compute it, in order, with the buffers that each reads, writes and frees.
//!
//! Each file uses only those before it: `steps`, `merge`, `schedule`, `scope`, `layers`, `planner`, `layout`, `fuse`, `product`,
//! `window`, `convolution`, `indexing`, `single`, `walk`.

mod convolution;
mod fuse;
mod indexing;
mod layers;
mod layout;
mod merge;
mod planner;
mod product;
mod schedule;
mod scope;
mod single;
mod steps;
mod walk;
mod window;

pub use steps::*;
pub use walk::plan;
