//! Inspect, diff, run and convert TensorFlow models to StableHLO, without TensorFlow.

#[macro_use]
mod error;
mod ir;
mod limits;
mod lower;
mod mlir;
mod passes;
mod reference;
mod source;
mod tensor;
mod tf;

pub use error::{Error, ErrorKind, Result};
