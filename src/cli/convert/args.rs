//! The arguments of `tfconvert`, and which of them go together.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::quantize::QuantizeFlags;
use crate::api::files::{extension, is_stdout};
use crate::api::{self, ExportOptions, OpsetVersion, VerifyOptions};
use crate::cli::custom_ops::CustomOpFlags;
use crate::cli::failure::{Failure, Result};
use crate::cli::flags::{EXIT_STATUSES, GradientFlag, ModelPath, SelectionFlags, ValueFlags};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// StableHLO as text (.mlir)
    Stablehlo,
    /// A portable StableHLO artifact (.mlirbc)
    StablehloBytecode,
    /// A SavedModel folder that runs the module through XlaCallModule
    Savedmodel,
    /// The weights alone (.safetensors)
    Safetensors,
    /// The weights alone (.npz)
    Npz,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum State {
    /// Convert the first call, with a warning
    FirstCall,
    /// Make them extra arguments and results, keyed state/NAME
    Explicit,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Compiler {
    /// XLA, as in JAX and in TensorFlow's XlaCallModule
    Xla,
    /// IREE
    Iree,
}

/// Convert a TensorFlow model to one self-contained StableHLO module, without TensorFlow.
#[derive(clap::Parser)]
#[command(name = "tfconvert", version, after_help = format!("Examples:
  tfconvert model/ -o model.mlir
  tfconvert model/ -o model.mlirbc --shape image=1,224,224,3
  tfconvert model/ -o model.mlir --verify --feed in.npz --expect out.npz
  tfconvert model/ -o model.mlir --weights weights.safetensors
  tfconvert model/ -o step.mlir --grad variables --weights weights.safetensors
  tfconvert model/ -o int8.mlirbc --quantize static --calibrate samples/ --verify
  tfconvert text_model/ --split -o parts/ --verify
  tfconvert jax_export/ --to savedmodel -o older/ --target-version 1.0.0

{EXIT_STATUSES}"))]
pub struct Args {
    #[command(flatten)]
    pub model: ModelPath,
    /// What to write [default: from the extension of -o]
    #[arg(long, value_enum, ignore_case = true)]
    to: Option<Target>,
    /// Write a folder: the dense core as StableHLO, and the strings, tables and parsing beside it
    #[arg(long, requires = "output", conflicts_with_all = ["to", "target_version", "elide_constants", "weights", "all_signatures"])]
    pub split: bool,
    /// Where to write; a name that ends in .zst is compressed [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The StableHLO version of the bytecode [default: the oldest from 1.0.0 on that can express the module]
    #[arg(long, value_name = "X.Y.Z")]
    target_version: Option<OpsetVersion>,
    /// Leave out the names of the nodes that ops came from
    #[arg(long)]
    strip_locations: bool,
    /// Leave large constants out of the text, which is then for reading only
    #[arg(long, conflicts_with = "verify")]
    elide_constants: bool,
    /// Make the weights named arguments, and write them to this file
    #[arg(long, value_name = "FILE.safetensors")]
    weights: Option<PathBuf>,
    /// Convert every signature, each as a function of its name; they share their weights
    #[arg(long, conflicts_with_all = ["inputs", "outputs"])]
    all_signatures: bool,
    /// What becomes of variables that a call changes
    #[arg(long, value_enum, ignore_case = true, default_value = "first-call")]
    state: State,
    #[command(flatten)]
    grad: GradientFlag,
    /// Keep high-level ops (softmax, GELU, norms, attention, Einsum, resize, marked functions) as stablehlo.composite
    #[arg(long)]
    composites: bool,
    /// Rewrite what this compiler cannot take, and refuse what cannot be rewritten
    #[arg(long = "for", value_enum, ignore_case = true, value_name = "COMPILER")]
    compiler: Option<Compiler>,
    /// Spell ops as --for iree does, so that no dynamic_reshape is left
    #[arg(long)]
    no_dynamic_reshape: bool,
    /// Read the result back and run it, and keep it only if its outputs are right
    #[arg(long)]
    verify: bool,
    /// Wait until the output is on the disk before giving it its name, so that a power cut cannot leave a part of it
    #[arg(long)]
    pub sync: bool,
    #[command(flatten)]
    quantize: QuantizeFlags,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    custom_ops: CustomOpFlags,
}

impl Args {
    pub fn destination(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("-"))
    }

    pub fn writes_to_stdout(&self) -> bool {
        let others = [&self.weights, &self.quantize.save_ranges, &self.quantize.report];
        is_stdout(self.destination()) || others.into_iter().flatten().any(|path| is_stdout(path))
    }

    pub fn export_options(&self) -> ExportOptions {
        let mut options = ExportOptions::default();
        options.convert.compiler = self.compiler.map(|compiler| match compiler {
            Compiler::Xla => api::Compiler::Xla,
            Compiler::Iree => api::Compiler::Iree,
        });
        options.convert.no_dynamic_reshape = self.no_dynamic_reshape;
        options.convert.composites = self.composites;
        options.convert.explicit_state = self.state == State::Explicit;
        options.convert.all_signatures = self.all_signatures;
        options.convert.custom_ops = self.custom_ops.options();
        options.convert.gradients = self.grad.gradients();
        options.convert.quantize = self.quantize.options();
        options.save_ranges = self.quantize.save_ranges.clone();
        options.quantization_report = self.quantize.report.clone();
        options.target_version = self.target_version;
        options.strip_locations = self.strip_locations;
        options.elide_constants = self.elide_constants;
        options.weights = self.weights.clone();
        options.verify = self.verify.then(|| self.verify_options());
        options.sync = self.sync;
        options
    }

    fn verify_options(&self) -> VerifyOptions {
        let mut options = VerifyOptions::default();
        options.recordings = self.values.recordings.all().to_vec();
        options.seed = self.values.seed;
        options.tolerance = self.values.tolerance();
        options.max_error = self.quantize.max_error.unwrap_or(options.max_error);
        options
    }

    /// What to write, if the other flags suit it.
    pub fn target(&self) -> Result<Target> {
        let target = self.to.map_or_else(|| self.target_by_name(), Ok)?;
        match self.conflict(target) {
            Some((cause, hint)) => Err(Failure::usage(cause, hint)),
            None => Ok(target),
        }
    }

    fn target_by_name(&self) -> Result<Target> {
        match extension(self.destination()).as_str() {
            _ if self.split || is_stdout(self.destination()) => Ok(Target::Stablehlo),
            "mlir" | "txt" => Ok(Target::Stablehlo),
            "mlirbc" | "bc" => Ok(Target::StablehloBytecode),
            "safetensors" => Ok(Target::Safetensors),
            "npz" => Ok(Target::Npz),
            _ => Err(Failure::usage(
                "the output's name does not say what to write",
                "end it in .mlir, .mlirbc, .safetensors or .npz, or give --to",
            )),
        }
    }

    /// The cause and the hint of the first flag that does not suit the target.
    fn conflict(&self, target: Target) -> Option<(&'static str, &'static str)> {
        let is_text = target == Target::Stablehlo;
        let is_weights = matches!(target, Target::Safetensors | Target::Npz);
        let is_folder = target == Target::Savedmodel;
        Some(if !self.values.recordings.all().is_empty() && !self.verify {
            ("--feed and --expect are for --verify", "add --verify")
        } else if self.target_version.is_some() && (is_weights || is_text) {
            ("only bytecode has a version", "give --to stablehlo-bytecode, or drop --target-version")
        } else if self.elide_constants && !is_text {
            ("only text can leave constants out", "give --to stablehlo, or drop --elide-constants")
        } else if self.weights.is_some() && (is_weights || is_folder) {
            ("--weights goes with a StableHLO output", "drop --weights")
        } else if is_weights && self.compiler.is_some() {
            ("weights alone are not compiled", "drop --for")
        } else if is_folder && self.compiler == Some(Compiler::Iree) {
            ("TensorFlow runs a SavedModel's module with XLA", "drop --for iree")
        } else if is_weights && self.grad.gradients().is_some() {
            ("weights alone have no gradient", "drop --grad")
        } else if is_weights && self.quantize.options().is_some() {
            ("quantized weights belong to a module", "write a .mlir or .mlirbc file, and give --weights")
        } else if self.quantize.has_idle_percentile() {
            ("--percentile is for the method of that name", "drop --calibration-method")
        } else if is_weights && self.verify {
            ("weights alone cannot be run", "drop --verify")
        } else if is_weights && self.selection.picks_a_computation() {
            ("this writes all of the model's weights", "for those of one computation, convert it with --weights")
        } else if is_folder && is_stdout(self.destination()) {
            ("a SavedModel is a folder", "name it with -o")
        } else if !is_text && is_stdout(self.destination()) && io::stdout().is_terminal() {
            ("binary output is not for a terminal", "give -o FILE")
        } else {
            return None;
        })
    }
}
