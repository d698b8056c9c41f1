//! The flags for ops that have no built-in lowering.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Result;
use crate::ir::{self, Dim, TensorType};
use crate::lower::{self, Extent};
use crate::model::{Contents, Model, ShapeRequest};
use crate::tensor::DType;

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
    /// A StableHLO module whose functions define the TensorFlow ops of the same names
    #[arg(long, value_name = "DEFS.mlir")]
    pub op_library: Option<PathBuf>,
    /// What to do with ops that have no StableHLO form
    #[arg(long, value_enum, ignore_case = true, default_value = "refuse")]
    unknown_ops: UnknownOps,
    /// The result types of such a node or op type, where the graph does not record them; repeatable
    #[arg(long, value_name = "OP=float32[?,8],int32[]", value_parser = result_types)]
    result_types: Vec<(String, Vec<TensorType>)>,
}

fn result_types(text: &str) -> Result<(String, Vec<TensorType>), String> {
    const FORM: &str = "write it as OP=float32[?,8],int32[]";
    let (name, types) = text.rsplit_once('=').ok_or(FORM)?;
    let parse = |ty: &str| {
        let (dtype, sizes) = ty.trim_start_matches([',', ' ']).split_once('[').ok_or(FORM)?;
        let dtype =
            DType::ALL.iter().find(|known| known.name() == dtype.trim()).ok_or(format!("`{dtype}` is not a dtype"))?;
        let extents = format!("={sizes}").parse::<ShapeRequest>().map_err(|error| error.to_string())?.extents;
        let size = |extent| if let Extent::Fixed(size) = extent { Dim::Static(size) } else { Dim::Unknown };
        Ok(TensorType::new(*dtype, extents.into_iter().map(size).collect::<Vec<_>>()))
    };
    Ok((name.to_owned(), types.trim().split_terminator(']').map(parse).collect::<Result<_, String>>()?))
}

impl CustomOpFlags {
    pub fn apply(&self, options: &mut lower::Options) -> Result<()> {
        if let Some(path) = &self.op_library {
            let Contents::StableHlo(module) = Model::open(path, &mut vec![])?.contents else {
                return Err(error!(Usage, "an op library is a StableHLO module").in_file(path));
            };
            ir::verify::module(&module).map_err(|error| error.in_file(path))?;
            options.op_library = Some(Arc::new(module));
        }
        options.unknown_as_custom_calls = self.unknown_ops == UnknownOps::CustomCall;
        options.result_types = self.result_types.clone();
        Ok(())
    }
}
