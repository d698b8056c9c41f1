//! Shaping converted computations into what is handed on: one module, weights apart, or a SavedModel.

mod listing;
mod saved_model;
mod signatures;
mod weights;

pub use listing::{all_weights, weights_to_write};
pub use saved_model::{SAVED_MODEL_FILES, write_saved_model};
pub use signatures::merge;
pub use weights::Weights;

use crate::error::Result;
use crate::mlir::Version;
use crate::model::{Computation, Contents, Converted, Model, Program, Selection};
use crate::{ir, passes};

/// One signature or function, converted.
pub struct Entry {
    /// What the output calls it.
    pub name: String,
    /// The TensorFlow signature that it came from.
    pub signature: Option<String>,
    pub converted: Converted,
}

/// A StableHLO model with all its functions, names and attributes. Only running needs an entry singled out.
pub fn transcribe(model: &Model, target: Option<Version>, with_entry: bool) -> Result<Entry> {
    let Contents::StableHlo(module) = &model.contents else { bail!(Internal, "only StableHLO is transcribed") };
    let module = ir::verify::module(module)
        .and_then(|()| passes::transcribe(module, target.map(Version::opset)))
        .map_err(|error| error.in_file(&model.path))?;
    let selected = with_entry.then(|| model.select(&Selection::default())).transpose()?;
    let original = selected.as_ref().map(Computation::source_program).transpose()?.flatten();
    let (entry, inputs) = selected.map(|computation| (computation.entry(), computation.inputs)).unwrap_or_default();
    let program = Program { module, entry: entry.clone() };
    let original = original.unwrap_or_else(|| program.clone());
    let converted = Converted { original, program, inputs, state: vec![], weights: vec![], notes: vec![] };
    Ok(Entry { name: entry, signature: None, converted })
}
