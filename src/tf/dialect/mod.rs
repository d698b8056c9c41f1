//! MLIR text in the `tf`, `tf_executor` and `tf_saved_model` dialects, read as the MetaGraph that it stands for.
//!
//! Each function becomes one of the library, and each op a node. The top-level graph holds the variables, and calls the
//! public functions as a SavedModel calls its signatures.

// The parts of one node.
mod attrs;
mod bindings;
mod derived;
mod types;

// One function.
mod arith;
mod body;
mod executor;
mod nodes;
mod order;
mod regions;
mod stablehlo;

// The whole text.
mod functions;
mod keys;
mod op_library;
mod resources;
mod text;
mod top_level;

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;

use super::{MetaGraph, bundle, proto};
use crate::error::Result;
use crate::mlir;
use crate::source::{File, Folder, GraphFile, Message};
use crate::tensor::Tensor;
use crate::tf::DataType;
use bindings::Bindings;
use functions::Functions;
pub use op_library::OpLibrary;
use text::Text;

/// The attribute in which a node has its place in the text, such as `line 12`.
pub const PLACE: &str = "_place";

/// What the text says that a MetaGraph has no field for.
#[derive(Default)]
pub struct Dialect {
    /// For the name of each public function, one of its signatures.
    pub signature_of_function: BTreeMap<String, String>,
}

impl Dialect {
    /// The signature of the function with this name; by default of the only public one, else of `main`.
    pub fn signature(&self, function: Option<&str>) -> Option<&str> {
        let functions = &self.signature_of_function;
        let only = functions.values().next().filter(|_| function.is_none() && functions.len() == 1);
        only.or(functions.get(function.unwrap_or("main").trim_start_matches('@'))).map(String::as_str)
    }
}

/// A model in TensorFlow's own messages.
#[derive(Default)]
struct Translated {
    proto: proto::MetaGraphDef,
    /// The checkpoint's tensors, each under the name of its variable's node.
    weights: Vec<(String, DataType, Tensor)>,
    dialect: Dialect,
}

/// Whether the file is text in these dialects.
pub fn is_in(file: &File) -> bool {
    !mlir::is_bytecode(&file.data) && file.text().is_ok_and(mlir::tensorflow::is_dialect)
}

pub fn read(file: &File) -> Result<MetaGraph> {
    let translate = || {
        let text = Text::parse(file)?;
        top_level::translate(Functions::new(&text, &Bindings::default()))
    };
    Ok(translate().map_err(|error| error.in_file(&file.path))?.into_meta_graph(file))
}

impl Translated {
    fn into_meta_graph(self, file: &File) -> MetaGraph {
        let source = GraphFile {
            file: file.clone(),
            message: Message::MetaGraph,
            is_text: true,
            folder: Folder::Disk(file.path.parent().map(Path::to_owned).unwrap_or_default()),
            checkpoint: bundle::in_memory(&file.path, &self.weights),
        };
        let mut graph = MetaGraph::new(self.proto, &source, Bytes::new());
        graph.dialect = Some(self.dialect);
        graph
    }
}
