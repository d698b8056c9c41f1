//! Inspect, diff, run and convert TensorFlow models to StableHLO, without TensorFlow.
//!
//! Start at [`Model::open`].

#[macro_use]
mod error;
mod api;
#[doc(hidden)]
pub mod cli;
mod diff;
mod export;
mod fast;
mod inspect;
mod ir;
mod limits;
mod lower;
mod mlir;
mod model;
mod passes;
mod reference;
#[cfg(test)]
mod seeded;
mod source;
mod tensor;
mod tf;
mod verify;
mod yaml;

#[cfg(fuzzing)]
pub use api::fuzzing;
pub use api::{Change, Diff, Element, Model, Module, Selection, Signature, TensorSpec};
pub use error::{Error, ErrorKind, Result};
pub use tensor::{DType, Tensor};
