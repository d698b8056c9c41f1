//! Opening any input, selecting a computation in it, and importing that to the IR.

mod computation;
mod exported;
mod port;
mod ports;
mod select;
mod shape;

use std::path::{Path, PathBuf};

pub use computation::{Computation, Converted, Program};
pub use port::{Port, ShapeSource};
pub use ports::{function_ports, graph_ports};
pub use select::{Selection, function, meta_graph, signature, with_tags};
pub use shape::{ShapeRequest, describe_shape, narrowed};

use crate::error::Result;
use crate::ir::Module;
use crate::source::{self, Source};
use crate::tf::{self, Bundle, MetaGraph};

pub struct Model {
    pub path: PathBuf,
    pub contents: Contents,
}

pub enum Contents {
    /// Never empty.
    TensorFlow(Vec<MetaGraph>),
    Checkpoint(Box<Bundle>),
    /// Not verified yet.
    StableHlo(Module),
}

impl Model {
    /// Opens any form of model. What was chosen on the user's behalf is added to `notes`.
    pub fn open(path: &Path, notes: &mut Vec<String>) -> Result<Self> {
        Self::open_for(path, None, notes)
    }

    /// Like [`Model::open`], taking `platform` from a function that JAX exported for several.
    pub fn open_for(path: &Path, platform: Option<&str>, notes: &mut Vec<String>) -> Result<Self> {
        Self::from_source(path, source::open(path, notes)?, platform, notes)
    }

    pub fn from_source(path: &Path, source: Source, platform: Option<&str>, notes: &mut Vec<String>) -> Result<Self> {
        let contents = match source {
            Source::Snapshot(_) => {
                let error = error!(Usage, "this is a snapshot, which only describes a model").in_file(path);
                return Err(error.hint("give the model itself; `tfinspect diff` takes a snapshot"));
            }
            Source::Graph(file) => Contents::TensorFlow(tf::read(&file)?),
            Source::Checkpoint(files) => Contents::Checkpoint(Box::new(Bundle::open(&files)?)),
            Source::Module(file) => {
                Contents::StableHlo(crate::mlir::read(&file.data).map_err(|error| error.in_file(&file.path))?)
            }
            Source::Exported(exported) => {
                Contents::StableHlo(exported::module(&exported, platform, notes).map_err(|error| error.in_file(path))?)
            }
        };
        Ok(Self { path: path.to_owned(), contents })
    }

    /// The error for asking a bare checkpoint for a computation.
    pub fn has_no_graph(&self) -> crate::Error {
        let error = error!(Usage, "this is a checkpoint, which has weights but no graph").in_file(&self.path);
        error.hint("give the .meta file beside it, or a SavedModel")
    }
}
