//! What a loader runs after restoring, and where Python's loader does more than TF Serving's.

use super::meta_graph::INIT_SIGNATURE;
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
        let from_signature = || {
            let signature = Signature::new(self.proto.signature_def.get(INIT_SIGNATURE)?);
            signature.outputs.get(INIT_SIGNATURE)?.tensor.clone()
        };
        let from_collection = |key| self.node_collection(key).first().cloned();
        let name = from_signature().or(from_collection("saved_model_main_op")).or(from_collection("legacy_init_op"))?;
        self.node_named(&name)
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

    fn collection(&self, key: &str) -> Option<&collection_def::Value> {
        self.proto.collection_def.get(key)?.value.as_ref()
    }

    fn node_collection(&self, key: &str) -> &[String] {
        if let Some(collection_def::Value::NodeList(nodes)) = self.collection(key) { &nodes.value } else { &[] }
    }

    /// The node of `node` or `node:port`.
    fn node_named(&self, name: &str) -> Option<usize> {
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
