//! A converted module in memory.

use std::collections::BTreeMap;
use std::io::Write;

use crate::error::{Note, Result};
use crate::quantize::Quantization;
use crate::tensor::Tensor;
use crate::threads::on_large_stack;
use crate::{ir, mlir};

/// A converted StableHLO module. Its weights are still in the model's mapped files.
pub struct Module {
    module: ir::Module,
    state: BTreeMap<String, Tensor>,
    quantization: Vec<Quantization>,
    notes: Vec<Note>,
    note_texts: Vec<String>,
}

impl Module {
    pub(super) fn new(
        module: ir::Module,
        state: BTreeMap<String, Tensor>,
        quantization: Vec<Quantization>,
        notes: &[Note],
    ) -> Self {
        Self {
            module,
            state,
            quantization,
            notes: notes.to_vec(),
            note_texts: notes.iter().map(Note::to_string).collect(),
        }
    }

    /// With [`crate::ConvertOptions::explicit_state`], what the first call takes for each argument keyed `state/NAME`.
    pub fn first_state(&self) -> &BTreeMap<String, Tensor> {
        &self.state
    }

    /// With [`crate::ConvertOptions::quantize`], what it saved and cost for each signature.
    pub fn quantization(&self) -> &[Quantization] {
        &self.quantization
    }

    /// Where the module departs from the model: dropped checks, state, random numbers. Show these to your user.
    pub fn notes(&self) -> &[String] {
        &self.note_texts
    }

    /// The same, in a form that can be reworded.
    pub fn notes_in_detail(&self) -> &[Note] {
        &self.notes
    }

    /// The module as text.
    pub fn to_text(&self) -> Result<String> {
        let mut text = vec![];
        self.write_text(&mut text)?;
        String::from_utf8(text).map_err(|_| error!(Internal, "the printed module is not UTF-8"))
    }

    /// Streams the module as text.
    pub fn write_text(&self, mut out: impl Write + Send) -> Result<()> {
        on_large_stack(|| mlir::print(&self.module, &mlir::PrintOptions::default(), &mut out))
    }

    /// Streams a portable artifact of a version such as `"1.0.0"`; by default the oldest that can express it.
    pub fn write_bytecode(&self, version: Option<&str>, mut out: impl Write + Send) -> Result<()> {
        let version = version.map(str::parse).transpose()?;
        on_large_stack(|| mlir::write_bytecode(&self.module, version, false, &mut out))
    }
}
