//! The library's public face: all that is public is named here, and the front ends use nothing else.

mod convert;
mod diff;
mod elements;
pub mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inspect;
mod model;
mod module;
pub mod report;
mod run;
mod signatures;

pub use diff::{Change, Diff, DiffSide, compare};
pub use elements::Element;
pub use inspect::VariablesOptions;
pub use model::Model;
pub use module::Module;
pub use run::RECORDER_SCRIPT;
pub use signatures::{Signature, TensorSpec};

pub use crate::convert::{
    Compiler, ConvertOptions, ExportOptions, Format, OpsetVersion, WeightsFormat, WeightsOptions,
};
pub use crate::diff::{DiffInputs, DiffOptions, DriftLimit, FailOn, Policy};
pub use crate::error::{Error, ErrorKind, Note, Place, Result, Term, Wording};
pub use crate::fast::Engine;
pub use crate::interrupt::interruptible;
pub use crate::model::{CustomOps, Gradients, ResultTypes, Selection, ShapeRequest};
pub use crate::progress::{Progress, Watcher};
pub use crate::quantize::{CalibrationMethod, QuantizeMode, QuantizeOptions};
pub use crate::run::{CalibrationOptions, RunOptions, SamplesOptions, Session, SessionOptions};
pub use crate::tensor::files::Values;
pub use crate::tensor::{DType, Tensor};
#[cfg(feature = "cli")]
pub use crate::text;
pub use crate::threads::with_threads;
pub use crate::verify::{Recording, Tolerance, VerifyOptions};
