//! Plans a function: the kernels that compute it, in order, with the buffers that each reads, writes and frees.
//!
//! Each file uses only those before it:
//! `steps`, `schedule`, `scope`, `planner`, `layout`, `fuse`, `product`, `window`, `single`, `walk`.

mod fuse;
mod layout;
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
