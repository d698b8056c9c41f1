//! Converting computations, and handing them on: as one module, with the weights apart, or as a SavedModel.

mod entries;
mod evidence;
mod export;
mod listing;
mod options;
mod saved_model;
mod side_files;
mod signatures;
mod weights;

#[cfg(fuzzing)]
pub use entries::transcribe;
pub use entries::{Entry, entries, quantization};
pub use export::{Export, export, export_weights};
pub use listing::all_weights;
pub use options::{Compiler, ConvertOptions, ExportOptions, Format, OpsetVersion, WeightsFormat, WeightsOptions};
pub use signatures::merge;
use weights::Weights;
