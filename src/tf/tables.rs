//! The nodes that are lookup tables, and what a checkpoint holds for them.

use super::variables::through_copies;
use super::{Graph, MetaGraph, Node, constant};
use crate::error::Result;
use crate::tensor::{DType, Tensor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    /// Is filled once, usually by the init op.
    Fixed,
    Mutable,
    /// Is mutable, and saves all its buckets. Its inputs are the keys that mark the empty and the deleted ones.
    Dense,
}

impl TableKind {
    pub fn of(op: &str) -> Option<Self> {
        match op.strip_prefix("Anonymous").or(op.strip_suffix("V2")).unwrap_or(op) {
            "HashTable" => Some(Self::Fixed),
            "MutableHashTable" | "MutableHashTableOfTensors" => Some(Self::Mutable),
            "MutableDenseHashTable" => Some(Self::Dense),
            _ => None,
        }
    }
}

/// Keys and values with a first axis over the entries, in any order.
pub struct SavedTable {
    pub keys: Tensor,
    pub values: Tensor,
}

impl Node {
    /// The container and the name by which table nodes are one table.
    pub fn shared_table_name(&self) -> Option<(&str, &str)> {
        TableKind::of(&self.op)?;
        let by_node_name = self.bool("use_node_name_sharing").unwrap_or(false);
        self.shared_name().or(by_node_name.then(|| (self.string("container").unwrap_or_default(), &*self.name)))
    }

    /// The types of a table's keys and values.
    pub fn table_types(&self) -> Result<[DType; 2]> {
        let of = |name| {
            let data_type = self.data_type(name)?;
            data_type.element_type().ok_or_else(|| error!(Unsupported, "`{name}` is {data_type}"))
        };
        Ok([of("key_dtype")?, of("value_dtype")?])
    }

    /// The shape of each of a table's values.
    pub fn table_value_shape(&self) -> Result<Vec<usize>> {
        if !self.has("value_shape") {
            return Ok(vec![]);
        }
        let sizes = self.shape("value_shape")?.and_then(|sizes| sizes.into_iter().collect::<Option<Vec<i64>>>());
        let sizes = sizes.ok_or_else(|| error!(Invalid, "`value_shape` is not fully known"))?;
        Ok(sizes.into_iter().map(|size| size as usize).collect())
    }
}

impl Graph {
    /// The value of a node's input, if that is a constant, perhaps in another shape.
    pub fn constant_input(&self, node: &Node, position: usize) -> Option<Tensor> {
        let source = &self.nodes[through_copies(self, *node.inputs.get(position)?).node()?];
        constant::tensor(source.tensor_proto("value").ok().filter(|_| source.op == "Const")?).ok()
    }
}

impl MetaGraph {
    /// The entries that loading restores to the top-level table node at this index, or to one that shares its name.
    pub fn saved_table(&self, index: usize) -> Result<Option<SavedTable>> {
        let nodes = &self.graph()?.nodes;
        let name = nodes[index].shared_table_name();
        let is_same = |other: usize| other == index || (name.is_some() && nodes[other].shared_table_name() == name);
        let Some(saved_as) = self.restores()?.table(is_same) else { return Ok(None) };
        let [keys, values] = saved_as?.map(|key| self.checkpoint()?.tensor_or_strings(key));
        Ok(Some(SavedTable { keys: keys?, values: values? }))
    }
}
