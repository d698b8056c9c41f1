//! Inspect, diff, run and convert TensorFlow models to StableHLO, without TensorFlow.
//!
//! Start at [`Model::open`]. All that the two commands do is done through what is here:
//!
//! | to | call |
//! |---|---|
//! | describe a model | [`Model::summary`] and its neighbours, which give the structs of [`report`] |
//! | convert it | [`Model::convert`] in memory; [`Model::export`] to files, with verification |
//! | run it | [`Model::session`] for many calls; [`Model::evaluate`] for one that is checked, saved or timed |
//! | compare two | [`Model::diff`]; [`compare`] with a policy, snapshots or a run |
//!
//! Options are structs that will grow, so start from their `default()` and set fields. Show your user the
//! [`Note`]s that come with a result. Without the default feature `cli`, the commands' dependencies are left out.

#[macro_use]
mod error;
mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod convert;
mod diff;
mod fast;
mod host;
mod inspect;
mod interrupt;
mod ir;
mod limits;
mod lower;
mod mlir;
mod model;
mod passes;
mod progress;
mod quantize;
mod reference;
mod render;
mod run;
#[cfg(test)]
mod seeded;
mod source;
mod tensor;
pub mod text;
mod tf;
mod threads;
mod verify;
mod yaml;

pub use api::*;
