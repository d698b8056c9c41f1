//! Opening any input, selecting a computation in it, and importing that to the IR.

mod computation;
mod custom_ops;
mod exported;
mod float_function;
mod gradients;
mod hosted;
mod port;
mod ports;
mod program;
mod select;
mod selection;
mod shape;
mod split_folder;
mod survey;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use computation::{Computation, Converted};
pub use custom_ops::{CustomOps, ResultTypes};
pub use gradients::Gradients;
pub use hosted::{CORE_INPUT, CORE_OUTPUT, tables_of};
pub use port::{Port, ShapeSource};
pub use ports::{function_ports, graph_ports};
pub use program::{Program, Runner};
pub use select::{function, meta_graph, signature, with_tags};
pub use selection::Selection;
pub use shape::{ShapeRequest, describe_shape, narrowed};
pub use split_folder::{SPLIT_FILES, STRINGS_FILE, read_split, write_split};
pub use survey::{Aim, Surveyed};

use crate::error::{Note, Result, Term};
use crate::ir::{Function, Module};
use crate::source::{self, Source};
use crate::tf::{self, Bundle, MetaGraph};

/// A clone shares the contents.
#[derive(Clone)]
pub struct Model {
    pub path: PathBuf,
    pub contents: Contents,
    /// The platform to take from what was exported for several; by default the CPU.
    pub platform: Option<String>,
}

#[derive(Clone)]
pub enum Contents {
    /// Never empty.
    TensorFlow(Arc<[MetaGraph]>),
    Checkpoint(Arc<Bundle>),
    /// Not verified yet.
    StableHlo(Arc<Module>),
}

impl Model {
    pub fn new(path: impl Into<PathBuf>, contents: Contents) -> Self {
        Self { path: path.into(), contents, platform: None }
    }

    /// Opens any form of model. What was chosen on the user's behalf is added to `notes`.
    pub fn open(path: &Path, platform: Option<&str>, notes: &mut Vec<Note>) -> Result<Self> {
        Self::from_source(path, source::open(path, notes)?, platform, notes)
    }

    pub fn from_source(path: &Path, source: Source, platform: Option<&str>, notes: &mut Vec<Note>) -> Result<Self> {
        let contents = match source {
            Source::Snapshot(_) => {
                let error = error!(Usage, "this is a snapshot, which only describes a model").in_file(path);
                return Err(error.hint(wording!["give the model itself; ", Term::Compare, " takes a snapshot"]));
            }
            Source::Graph(file) => Contents::TensorFlow(tf::read(&file)?.into()),
            Source::Checkpoint(files) => Contents::Checkpoint(Bundle::open(&files)?.into()),
            Source::Module(file) if tf::dialect::is_in(&file) => {
                Contents::TensorFlow([tf::dialect::read(&file)?].into())
            }
            Source::Module(file) => {
                let module = crate::mlir::read(&file.data).map_err(|error| error.in_file(&file.path))?;
                if module.functions.iter().any(Function::has_host_parts) {
                    let error = error!(Usage, "this is the host part of a split model, which does not stand alone");
                    return Err(error.in_file(&file.path).hint("give the folder that it is in"));
                }
                Contents::StableHlo(module.into())
            }
            Source::Split(folder) => Contents::StableHlo(read_split(&folder)?.into()),
            Source::Exported(exported) => {
                let module = exported::module(&exported, platform, notes).map_err(|error| error.in_file(path))?;
                Contents::StableHlo(module.into())
            }
        };
        Ok(Self { platform: platform.map(str::to_owned), ..Self::new(path, contents) })
    }

    /// For work that is going to read the weights: meanwhile, a spare core checks them.
    pub fn checking_weights_ahead<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.contents {
            // The graphs of one file share a checkpoint, but each keeps its own record of it.
            Contents::TensorFlow(graphs)
                if let [graph] = &graphs[..]
                    && graph.has_checkpoint()
                    && let Ok(checkpoint) = graph.checkpoint() =>
            {
                checkpoint.checking_ahead(work)
            }
            _ => work(),
        }
    }

    /// Refuses a split model that has strings or host calls, which no StableHLO module can hold.
    pub fn refuse_host_parts(&self) -> Result<()> {
        match &self.contents {
            Contents::StableHlo(module) if module.functions.iter().any(Function::has_host_parts) => {
                let error = error!(Unsupported, "only the core of a split model is StableHLO").in_file(&self.path);
                Err(error.hint("give the core.mlir in its folder"))
            }
            _ => Ok(()),
        }
    }

    /// The error for asking a bare checkpoint for a computation.
    pub fn has_no_graph(&self) -> crate::Error {
        let error = error!(Usage, "this is a checkpoint, which has weights but no graph").in_file(&self.path);
        error.hint("give the .meta file beside it, or a SavedModel")
    }
}
