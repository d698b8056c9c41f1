//! What a loader runs after restoring, and where Python's loader does more than TF Serving's.

use super::meta_graph::{INIT_SIGNATURE, TRAIN_SIGNATURE};
use super::proto::{self, VariableDef, collection_def};
use super::{MetaGraph, Signature};
use crate::error::Result;
use crate::source::Message;

/// The top-level nodes of a variable that no saver holds.
struct LocalVariable {
    variable: usize,
    initializer: usize,
}

impl MetaGraph {
    /// The top-level node that the model asks a loader to run, to fill tables and unsaved variables.
    pub fn init_op(&self) -> Option<usize> {
        self.named_op(INIT_SIGNATURE, &["saved_model_main_op", "legacy_init_op"])
    }

    /// The top-level node that takes a step of training, in a model that was exported for that.
    pub fn train_op(&self) -> Option<usize> {
        self.named_op(TRAIN_SIGNATURE, &["saved_model_train_op"])
    }

    /// The top-level node that restores the variables.
    pub fn restore_op(&self) -> Option<usize> {
        self.node_named(&self.proto.saver_def.as_ref()?.restore_op_name)
    }

    /// The node that this signature names, or else the first of these collections, as in older models.
    fn named_op(&self, signature: &str, collections: &[&str]) -> Option<usize> {
        let from_signature =
            || Signature::new(self.proto.signature_def.get(signature)?).outputs.remove(signature)?.tensor;
        let from_collection = || collections.iter().find_map(|key| self.node_collection(key).first().cloned());
        self.node_named(&from_signature().or_else(from_collection)?)
    }

    /// The top-level nodes that `tf.saved_model.load` runs: the init op, else the local variables' and tables' own.
    pub fn init_ops(&self) -> Vec<usize> {
        if !self.is_initialized_by_default() {
            return self.init_op().into_iter().collect();
        }
        let tables = self.node_collection("table_initializer").iter().filter_map(|name| self.node_named(name));
        self.local_variables().iter().map(|local| local.initializer).chain(tables).collect()
    }

    /// The variable nodes to which Python's loader gives a value, and a Session or TF Serving does not.
    pub fn variables_that_need_python(&self) -> Result<Vec<usize>> {
        let restores = self.restores()?;
        let mut nodes = restores.tied_through_objects.clone();
        if self.is_initialized_by_default() {
            let locals = self.local_variables().into_iter().map(|local| local.variable);
            nodes.extend(locals.filter(|&node| restores.saved(node).is_none()));
        }
        Ok(nodes)
    }

    fn is_initialized_by_default(&self) -> bool {
        self.message == Message::SavedModel && self.init_op().is_none()
    }

    pub(super) fn collection(&self, key: &str) -> Option<&collection_def::Value> {
        self.proto.collection_def.get(key)?.value.as_ref()
    }

    fn node_collection(&self, key: &str) -> &[String] {
        if let Some(collection_def::Value::NodeList(nodes)) = self.collection(key) { &nodes.value } else { &[] }
    }

    /// The node of `node` or `node:port`.
    pub(super) fn node_named(&self, name: &str) -> Option<usize> {
        self.graph().ok()?.find(name.split(':').next()?)
    }

    /// Pruning a graph leaves its collections as they were, so a listed variable may be gone.
    fn local_variables(&self) -> Vec<LocalVariable> {
        let Some(collection_def::Value::BytesList(listed)) = self.collection("local_variables") else { return vec![] };
        let local = |encoded| {
            let def: VariableDef = proto::decode(encoded).ok()?;
            let variable = self.node_named(&def.variable_name)?;
            Some(LocalVariable { variable, initializer: self.node_named(&def.initializer_name)? })
        };
        listed.value.iter().filter_map(local).collect()
    }
}
