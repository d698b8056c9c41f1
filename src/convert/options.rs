//! What a conversion keeps, whom it is for, and how it is written.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result, Term};
use crate::mlir::Version;
use crate::model::{CustomOps, Gradients};
use crate::passes::Consumer;
use crate::progress::Watcher;
use crate::quantize::QuantizeOptions;
use crate::verify::VerifyOptions;

/// A compiler that a module is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiler {
    /// XLA, as in JAX and in TensorFlow's `XlaCallModule`.
    Xla,
    /// IREE.
    Iree,
}

/// What the module of a conversion holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// Rewrite what this compiler cannot take, and refuse what cannot be rewritten.
    pub compiler: Option<Compiler>,
    /// Spell ops as for IREE, so that no `dynamic_reshape` is left, without refusing what IREE cannot take.
    pub no_dynamic_reshape: bool,
    /// Keep high-level ops as `stablehlo.composite`.
    pub composites: bool,
    /// Make the variables that a call changes extra arguments and results, keyed `state/NAME`. Otherwise the module is
    /// the first call, with a warning.
    pub explicit_state: bool,
    /// Convert every signature, each as a function of its name. They share their weights.
    pub all_signatures: bool,
    /// What to do with ops that have no built-in lowering.
    pub custom_ops: CustomOps,
    /// Also compute these gradients.
    pub gradients: Option<Gradients>,
    /// Store the weights as eight-bit integers, and perhaps compute with them too.
    pub quantize: Option<QuantizeOptions>,
}

impl ConvertOptions {
    pub(super) fn refuse_conflicts(&self) -> Result<()> {
        let Some(quantize) = &self.quantize else { return Ok(()) };
        if self.gradients.is_some() {
            let hint = wording!["drop ", Term::Quantize, " or ", Term::Gradients];
            return Err(error!(Usage, "rounding to integers has no gradient").hint(hint));
        }
        if quantize.quantized_types && self.consumer().lacks_quantized_types() {
            return Err(
                error!(Usage, "XLA and IREE take no quantized types").hint(wording!["drop ", Term::QuantizedTypes])
            );
        }
        Ok(())
    }

    pub(super) fn consumer(&self) -> Consumer {
        match self.compiler {
            Some(Compiler::Iree) => Consumer::Iree,
            Some(Compiler::Xla) => Consumer::Xla,
            None if self.no_dynamic_reshape => Consumer::AnyWithoutDynamicReshape,
            None => Consumer::Any,
        }
    }
}

/// A version of StableHLO's portable artifacts, parsed from `X.Y.Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpsetVersion(pub(super) Version);

impl FromStr for OpsetVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self)
    }
}

impl fmt::Display for OpsetVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The form in which a module is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// StableHLO as text.
    #[default]
    Text,
    /// A portable StableHLO artifact.
    Bytecode,
    /// A SavedModel folder that runs the module through `XlaCallModule`.
    SavedModel,
    /// A folder with the model's dense numeric part as StableHLO text, beside the rest, which may have strings and
    /// tables. [`crate::Model::open`] takes it for the whole model.
    Split,
}

/// What [`crate::Model::export`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// What the module holds.
    pub convert: ConvertOptions,
    /// What is written.
    pub format: Format,
    /// Of bytecode, also a SavedModel's. By default the oldest from 1.0.0 on that can express the module.
    pub target_version: Option<OpsetVersion>,
    /// Leave out the names of the nodes that ops came from.
    pub strip_locations: bool,
    /// Leave large constants out of text, which is then for reading only.
    pub elide_constants: bool,
    /// Make the weights named arguments, and write them to this safetensors or npz file.
    pub weights: Option<PathBuf>,
    /// Write the ranges of a static quantization to this JSON file, for [`QuantizeOptions::ranges`].
    pub save_ranges: Option<PathBuf>,
    /// Write [`crate::report::Export::quantization`] to this JSON file.
    pub quantization_report: Option<PathBuf>,
    /// Read the result back and run it, and keep it only if its outputs are right.
    pub verify: Option<VerifyOptions>,
    /// Wait until each file is on the disk before giving it its name.
    pub sync: bool,
    /// Is told of importing, writing and verifying.
    pub watcher: Watcher,
}

/// The form in which weights alone are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WeightsFormat {
    /// A safetensors file.
    #[default]
    Safetensors,
    /// NumPy's archive of arrays.
    Npz,
}

/// What [`crate::Model::export_weights`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WeightsOptions {
    /// What is written.
    pub format: WeightsFormat,
    /// Wait until the file is on the disk before giving it its name.
    pub sync: bool,
    /// Is told of writing.
    pub watcher: Watcher,
}
