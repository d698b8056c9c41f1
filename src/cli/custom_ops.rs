//! The flags for ops that have no built-in lowering.

use std::path::PathBuf;

use crate::api::{CustomOps, ResultTypes};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum UnknownOps {
    /// Refuse the model, and name them all
    Refuse,
    /// Keep each as a stablehlo.custom_call of the op's name
    CustomCall,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Custom ops")]
pub struct CustomOpFlags {
    /// An MLIR file whose functions define the ops of the same names, in StableHLO's or TensorFlow's ops
    #[arg(long, value_name = "DEFS.mlir")]
    op_library: Option<PathBuf>,
    /// What to do with ops that have no StableHLO form
    #[arg(long, value_enum, ignore_case = true, default_value = "refuse")]
    unknown_ops: UnknownOps,
    /// The result types of such a node or op type, where the graph does not record them; repeatable
    #[arg(long, value_name = "OP=float32[?,8],int32[]")]
    result_types: Vec<ResultTypes>,
}

impl CustomOpFlags {
    pub fn options(&self) -> CustomOps {
        let mut options = CustomOps::default();
        options.library = self.op_library.clone();
        options.keep_as_custom_calls = self.unknown_ops == UnknownOps::CustomCall;
        options.result_types = self.result_types.clone();
        options
    }
}
