//! A MetaGraph: signatures at once, and the graph, functions and checkpoint on first use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use bytes::Bytes;

use super::dialect::Dialect;
use super::library::Library;
use super::proto::{self, FunctionDefLibrary, GraphDef, MetaGraphDef};
use super::variables::{self, Restored, Restores, Variable};
use super::{Bundle, Graph, Node, Signature};
use crate::error::{Error, Result};
use crate::source::{CheckpointFiles, Folder, GraphFile, Message};

pub(super) const INIT_SIGNATURE: &str = "__saved_model_init_op";
pub(super) const TRAIN_SIGNATURE: &str = "__saved_model_train_op";

pub struct MetaGraph {
    /// Sorted.
    pub tags: Vec<String>,
    /// Without the entries through which a SavedModel names its init and train ops.
    pub signatures: BTreeMap<String, Signature>,
    /// Empty if the file does not say.
    pub tensorflow_version: String,
    /// The file that holds the graph.
    pub path: PathBuf,
    /// The folder of that file, in which `assets` is.
    pub folder: Folder,
    /// What that file holds.
    pub message: Message,
    /// The whole of that message, in the binary format. Empty for MLIR text.
    pub encoded_file: Bytes,
    pub proto: MetaGraphDef,
    /// If the file is MLIR text, what that says beside the graph.
    pub dialect: Option<Dialect>,
    pub(super) checkpoint_files: CheckpointFiles,
    body: OnceLock<Result<Body>>,
    checkpoint: OnceLock<Result<Bundle>>,
    restores: OnceLock<Result<Restores>>,
}

/// The functions that a library names as gradients.
pub struct GradientNames {
    /// By the name of the function that each is the gradient of.
    pub of_functions: BTreeMap<String, String>,
    /// By the `_gradient_op_type` of the nodes that each is the gradient of.
    pub of_op_types: BTreeMap<String, String>,
}

struct Body {
    graph: Graph,
    library: Library,
    gradients: GradientNames,
    producer: i32,
}

impl MetaGraph {
    pub(super) fn new(proto: MetaGraphDef, source: &GraphFile, encoded_file: Bytes) -> Self {
        let info = proto.meta_info_def.clone().unwrap_or_default();
        let mut tags = info.tags;
        tags.sort();
        tags.dedup();
        let signatures = (proto.signature_def.iter())
            .filter(|(name, _)| ![INIT_SIGNATURE, TRAIN_SIGNATURE].contains(&name.as_str()))
            .map(|(name, def)| (name.clone(), Signature::new(def)))
            .collect();
        Self {
            tags,
            signatures,
            tensorflow_version: info.tensorflow_version,
            path: source.file.path.clone(),
            folder: source.folder.clone(),
            message: source.message,
            encoded_file,
            proto,
            dialect: None,
            checkpoint_files: source.checkpoint.clone(),
            body: OnceLock::new(),
            checkpoint: OnceLock::new(),
            restores: OnceLock::new(),
        }
    }

    fn located(&self, error: &Error) -> Error {
        error.clone().in_file(&self.path)
    }

    fn body(&self) -> Result<&Body> {
        let decode = || {
            let def: GraphDef = proto::decode(&self.proto.graph_def)?;
            let own_ops = self.proto.meta_info_def.as_ref().map(|info| info.stripped_op_list.clone());
            let FunctionDefLibrary { function, gradient, registered_gradients } = def.library.unwrap_or_default();
            let gradients = GradientNames {
                of_functions: gradient.into_iter().map(|def| (def.function_name, def.gradient_func)).collect(),
                of_op_types: registered_gradients
                    .into_iter()
                    .map(|def| (def.registered_op_type, def.gradient_func))
                    .collect(),
            };
            let library = Library::new(function, own_ops.unwrap_or_default())?;
            let graph = Graph::top_level(def.node, &|op| library.definition(op))?;
            Ok(Body {
                graph,
                library,
                gradients,
                producer: def.versions.map_or(def.version, |versions| versions.producer),
            })
        };
        self.body.get_or_init(decode).as_ref().map_err(|error| self.located(error))
    }

    /// The top-level graph.
    pub fn graph(&self) -> Result<&Graph> {
        Ok(&self.body()?.graph)
    }

    /// The GraphDef version of the program that wrote the graph.
    pub fn producer(&self) -> Result<i32> {
        Ok(self.body()?.producer)
    }

    /// Whether the file names a release of TensorFlow before this major and minor version.
    pub fn was_saved_before(&self, release: (u32, u32)) -> bool {
        let mut numbers = self.tensorflow_version.split('.').map_while(|number| number.parse().ok());
        numbers.next().zip(numbers.next()).is_some_and(|own| own < release)
    }

    /// Whether the graph is so old that a placeholder's empty shape may mean an unknown one.
    pub fn empty_shape_may_be_unknown(&self) -> Result<bool> {
        Ok(self.producer()? <= 21 && self.dialect.is_none())
    }

    pub fn function(&self, name: &str) -> Result<&Graph> {
        self.body()?.library.function(name).map_err(|error| self.located(&error))
    }

    pub(super) fn library(&self) -> Result<&Library> {
        Ok(&self.body()?.library)
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.body().is_ok_and(|body| body.library.contains(name))
    }

    /// Sorted.
    pub fn function_names(&self) -> Result<impl Iterator<Item = &str>> {
        Ok(self.body()?.library.names())
    }

    /// The functions that the library names as the gradients of others, or of ops.
    pub fn gradient_functions(&self) -> Result<Vec<&String>> {
        let GradientNames { of_functions, of_op_types } = self.gradient_names()?;
        Ok(of_functions.values().chain(of_op_types.values()).collect())
    }

    pub fn gradient_names(&self) -> Result<&GradientNames> {
        Ok(&self.body()?.gradients)
    }

    /// Whether a checkpoint is there. A model without variables may have none.
    pub fn has_checkpoint(&self) -> bool {
        self.checkpoint_files.exists()
    }

    pub fn checkpoint(&self) -> Result<&Bundle> {
        self.checkpoint.get_or_init(|| Bundle::open(&self.checkpoint_files)).as_ref().map_err(Error::clone)
    }

    pub(super) fn restores(&self) -> Result<&Restores> {
        self.restores.get_or_init(|| variables::trace(self)).as_ref().map_err(|error| self.located(error))
    }

    /// The checkpoint key and the slice, empty for the whole, that loading gives the variable node at this index.
    pub fn variable_key(&self, node: usize) -> Result<Option<(&str, &str)>> {
        Ok(self.restores()?.saved(node))
    }

    /// What loading gives a variable node of any graph, or another of its shared name. `index` is a top-level node's.
    pub fn restored(&self, node: &Node, index: Option<usize>) -> Result<Option<Restored<'_>>> {
        Ok(self.restores()?.of(node, index))
    }

    /// The bytes of the checkpoint's index, which a fingerprint hashes.
    pub fn checkpoint_index(&self) -> Result<crate::source::File> {
        self.checkpoint_files.folder.read(&self.checkpoint_files.index_name())
    }

    /// The saved value of the top-level `VarHandleOp`, `VariableV2` or `Variable` node at this index.
    ///
    /// `None` if loading the model does not restore it, as with a local variable that one of [`Self::init_ops`] sets.
    pub fn variable(&self, node: usize) -> Result<Option<Variable>> {
        variables::read(self, self.restores()?, node)
    }
}
