//! The nodes that are lookup tables, and what a checkpoint holds for them.

use super::variables::{CALL_OPS, through_copies};
use super::{DataType, Graph, MetaGraph, Node, constant};
use crate::error::Result;
use crate::limits::MAX_CALL_DEPTH;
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
    /// The table that the top-level node at this index makes, and the graph that it is in.
    ///
    /// A model that was loaded and saved again makes its tables through calls.
    pub fn table_at(&self, index: usize) -> Option<(&Graph, &Node)> {
        let mut graph = self.graph().ok()?;
        let mut node = graph.nodes.get(index)?;
        for _ in 0..MAX_CALL_DEPTH {
            if TableKind::of(&node.op).is_some() {
                return Some((graph, node));
            }
            if !CALL_OPS.contains(&&*node.op) || node.data_types("Tout").ok()? != [DataType::RESOURCE] {
                break;
            }
            graph = self.function(node.func("f").ok()?).ok()?;
            node = &graph.nodes[through_copies(graph, *graph.returns.first()?).node()?];
        }
        None
    }

    /// Each top-level node that makes a table, with the table's own node.
    pub fn tables(&self) -> Result<impl Iterator<Item = (usize, &Node)>> {
        Ok((0..self.graph()?.nodes.len()).filter_map(|index| Some((index, self.table_at(index)?.1))))
    }

    /// The checkpoint keys of what loading restores to the top-level table node at this index, or to one that shares
    /// its name.
    pub fn table_keys(&self, index: usize) -> Result<Option<[&str; 2]>> {
        let name_at = |index| self.table_at(index)?.1.shared_table_name();
        let is_same = |other: usize| other == index || (name_at(index).is_some() && name_at(other) == name_at(index));
        self.restores()?.table(is_same).transpose()
    }

    /// The entries under [`Self::table_keys`].
    pub fn saved_table(&self, index: usize) -> Result<Option<SavedTable>> {
        let Some(saved_as) = self.table_keys(index)? else { return Ok(None) };
        let [keys, values] = saved_as.map(|key| self.checkpoint()?.tensor_or_strings(key));
        Ok(Some(SavedTable { keys: keys?, values: values? }))
    }
}
