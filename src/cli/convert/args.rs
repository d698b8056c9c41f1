//! The arguments of `tfconvert`, and which of them go together.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::cli::custom_ops::CustomOpFlags;
use crate::cli::flags::{EXIT_STATUSES, ModelPath, SelectionFlags, ValueFlags};
use crate::error::Result;
use crate::mlir::Version;
use crate::passes::Consumer;
use crate::source::{extension, is_stdout};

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
pub enum State {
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
  tfconvert jax_export/ --to savedmodel -o older/ --target-version 1.0.0

{EXIT_STATUSES}"))]
pub struct Args {
    #[command(flatten)]
    pub model: ModelPath,
    /// What to write [default: from the extension of -o]
    #[arg(long, value_enum, ignore_case = true)]
    to: Option<Target>,
    /// Where to write; a name that ends in .zst is compressed [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The StableHLO version of the bytecode [default: the oldest from 1.0.0 on that can express the module]
    #[arg(long, value_name = "X.Y.Z")]
    pub target_version: Option<Version>,
    /// Leave out the names of the nodes that ops came from
    #[arg(long)]
    pub strip_locations: bool,
    /// Leave large constants out of the text, which is then for reading only
    #[arg(long, conflicts_with = "verify")]
    pub elide_constants: bool,
    /// Make the weights named arguments, and write them to this file
    #[arg(long, value_name = "FILE.safetensors")]
    pub weights: Option<PathBuf>,
    /// Convert every signature, each as a function of its name; they share their weights
    #[arg(long, conflicts_with_all = ["inputs", "outputs"])]
    pub all_signatures: bool,
    /// What becomes of variables that a call changes
    #[arg(long, value_enum, ignore_case = true, default_value = "first-call")]
    pub state: State,
    /// Keep high-level ops (softmax, GELU, Einsum, resize, marked functions) as stablehlo.composite
    #[arg(long)]
    pub composites: bool,
    /// Rewrite what this compiler cannot take, and refuse what cannot be rewritten
    #[arg(long = "for", value_enum, ignore_case = true, value_name = "COMPILER")]
    compiler: Option<Compiler>,
    /// Spell ops as --for iree does, so that no dynamic_reshape is left
    #[arg(long)]
    no_dynamic_reshape: bool,
    /// Read the result back and run it, and keep it only if its outputs are right
    #[arg(long)]
    pub verify: bool,
    /// Wait until the output is on the disk before giving it its name, so that a power cut cannot leave a part of it
    #[arg(long)]
    pub sync: bool,
    #[command(flatten)]
    pub values: ValueFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    pub custom_ops: CustomOpFlags,
}

impl Args {
    /// `None` for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-") && !is_stdout(path))
    }

    pub fn input_files(&self) -> Vec<&Path> {
        self.values.files_with(&self.model).into_iter().chain(self.custom_ops.op_library.as_deref()).collect()
    }

    /// Whether a StableHLO input is to be specialised, and not merely transcribed.
    pub fn rewrites(&self) -> bool {
        self.selection.selects() || self.weights.is_some() || self.all_signatures || self.consumer() != Consumer::Any
    }

    pub fn consumer(&self) -> Consumer {
        match self.compiler {
            Some(Compiler::Iree) => Consumer::Iree,
            Some(Compiler::Xla) => Consumer::Xla,
            None if self.to == Some(Target::Savedmodel) => Consumer::Xla,
            None if self.no_dynamic_reshape => Consumer::AnyWithoutDynamicReshape,
            None => Consumer::Any,
        }
    }

    pub fn target(&self) -> Result<Target> {
        let target = match (self.to, self.path().map(extension).as_deref()) {
            (Some(target), _) => target,
            (None, None | Some("mlir" | "txt")) => Target::Stablehlo,
            (None, Some("mlirbc" | "bc")) => Target::StablehloBytecode,
            (None, Some("safetensors")) => Target::Safetensors,
            (None, Some("npz")) => Target::Npz,
            (None, Some(_)) => {
                let error = error!(Usage, "the output's name does not say what to write");
                return Err(error.hint("end it in .mlir, .mlirbc, .safetensors or .npz, or give --to"));
            }
        };
        let is_weights = matches!(target, Target::Safetensors | Target::Npz);
        let is_module = matches!(target, Target::Stablehlo | Target::StablehloBytecode);
        let is_binary_file = !matches!(target, Target::Stablehlo | Target::Savedmodel);
        let is_fed = !self.values.recordings.all().is_empty();
        let selection = self.selection.selection();
        let picks = selection.signature.is_some() || selection.inputs.is_some() || selection.outputs.is_some();
        let conflicts = [
            (is_fed && !self.verify, "--feed and --expect are for --verify", "add --verify"),
            (
                self.target_version.is_some() && (is_weights || target == Target::Stablehlo),
                "only bytecode has a version",
                "give --to stablehlo-bytecode, or drop --target-version",
            ),
            (
                self.elide_constants && target != Target::Stablehlo,
                "only text can leave constants out",
                "give --to stablehlo, or drop --elide-constants",
            ),
            (self.weights.is_some() && !is_module, "--weights goes with a StableHLO output", "drop --weights"),
            (is_weights && self.compiler.is_some(), "weights alone are not compiled", "drop --for"),
            (
                target == Target::Savedmodel && self.compiler == Some(Compiler::Iree),
                "TensorFlow runs a SavedModel's module with XLA",
                "drop --for iree",
            ),
            (is_weights && self.verify, "weights alone cannot be run", "drop --verify"),
            (
                is_weights && picks,
                "this writes all of the model's weights",
                "for those of one computation, convert it with --weights",
            ),
            (
                is_binary_file && self.path().is_none() && io::stdout().is_terminal(),
                "binary output is not for a terminal",
                "give -o FILE",
            ),
        ];
        conflicts
            .into_iter()
            .find(|conflict| conflict.0)
            .map_or(Ok(target), |(_, cause, hint)| Err(error!(Usage, "{cause}").hint(hint)))
    }
}
