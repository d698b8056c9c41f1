//! Which saved weight or lookup table each node of a draft stands for.

use rustc_hash::FxHashMap;

use super::{Draft, Link, Role, Step};
use crate::error::Result;
use crate::limits::MAX_CALL_DEPTH;
use crate::tf::{MetaGraph, Node, Restored, TableKind, VARIABLE_OPS};

/// The detail with the checkpoint key of a variable that gets its value through its shared name.
pub const SAVED_AS: &str = "saved as";
/// The detail of a variable whose value the restore op computes.
pub const RESTORED_BY_OPS: &str = "computed when restored";

/// The variable and table nodes that were met, each with its position in the draft.
#[derive(Default)]
pub(super) struct Resources<'m> {
    /// The first node with each op, container and shared name.
    first_of_name: FxHashMap<(&'m str, &'m str, &'m str), usize>,
    variables: Vec<(usize, &'m Node)>,
    tables: Vec<(usize, &'m Node)>,
}

/// Nodes of one type with the same container and shared name stand for one resource.
fn resource_name(node: &Node) -> Option<(&str, &str, &str)> {
    let (container, name) = node.shared_name().filter(|_| node.inputs.is_empty())?;
    Some((&node.op, container, name))
}

impl<'m> Resources<'m> {
    /// Takes note of any node. Gives the earlier one that stands for the same resource, if there is one.
    pub fn meet(&mut self, node: &'m Node, position: usize) -> Option<usize> {
        let first = resource_name(node).map_or(position, |name| *self.first_of_name.entry(name).or_insert(position));
        if first != position {
            return Some(first);
        }
        if VARIABLE_OPS.contains(&&*node.op) {
            self.variables.push((position, node));
        } else if TableKind::of(&node.op).is_some() {
            self.tables.push((position, node));
        }
        None
    }

    /// Gives the top-level variable nodes their checkpoint keys. Their types and shapes are then the weights' business.
    pub fn name_weights(&self, model: &MetaGraph, draft: &mut Draft) -> Result<()> {
        for (index, node) in
            model.graph()?.nodes.iter().enumerate().filter(|(_, node)| VARIABLE_OPS.contains(&&*node.op))
        {
            let first = resource_name(node).and_then(|name| self.first_of_name.get(&name)).copied().unwrap_or(index);
            if let Some((key, slice)) = model.variable_key(index)? {
                let step = &mut draft.nodes[first];
                step.weight = Some(key.to_owned());
                step.attrs = [("slice".into(), slice.into())].into_iter().filter(|_| !slice.is_empty()).collect();
            }
        }
        Ok(())
    }

    /// Adds what a weight does not say of its variable. The draft starts with the top-level graph's nodes.
    pub fn describe_variables(&self, model: &MetaGraph, draft: &mut Draft) -> Result<()> {
        let top_level_nodes = model.graph()?.nodes.len();
        for &(position, node) in &self.variables {
            let step = &mut draft.nodes[position];
            match model.restored(node, Some(position).filter(|&position| position < top_level_nodes))? {
                None => {}
                Some(Restored::Computed) => step.add_detail(RESTORED_BY_OPS, true),
                Some(Restored::Saved { key, slice, cast }) => {
                    if step.weight.as_deref() != Some(key) {
                        step.add_detail(SAVED_AS, key);
                    }
                    if let Some(dtype) = cast {
                        step.add_detail("cast when restored", dtype);
                    }
                    describe_declaration(model, node, Some(key).filter(|_| slice.is_empty()), step);
                }
            }
        }
        Ok(())
    }

    /// Gives each table node the name of the first top-level node that makes that table.
    pub fn name_tables(&self, model: &MetaGraph, draft: &mut Draft) -> Result<()> {
        if self.tables.is_empty() {
            return Ok(());
        }
        let graph = model.graph()?;
        let mut by_shared_name = FxHashMap::default();
        for (index, table) in model.tables()? {
            let own_name = &graph.nodes[index].name;
            match table.shared_table_name() {
                Some(shared) => _ = by_shared_name.entry(shared).or_insert(own_name),
                None => {
                    let made = behind_copies(draft, index);
                    draft.nodes[made].table = Some(own_name.to_string());
                }
            }
        }
        for &(position, node) in &self.tables {
            if let Some(name) = node.shared_table_name().and_then(|shared| by_shared_name.get(&shared)) {
                draft.nodes[position].table = Some(name.to_string());
            }
        }
        Ok(())
    }
}

/// A variable's own type and shape count where they are not those of the whole tensor that it is given.
fn describe_declaration(model: &MetaGraph, node: &Node, key: Option<&str>, step: &mut Step) {
    let entry = key.and_then(|key| model.checkpoint().ok()?.entry(key));
    let dtype = node.data_type("dtype").ok();
    let shape = node.shape("shape").ok().flatten();
    let is_as_saved = entry.is_some_and(|entry| {
        let saved_shape: Vec<_> = entry.shape.iter().map(|&size| Some(size as i64)).collect();
        dtype == Some(entry.data_type) && shape == Some(saved_shape)
    });
    if !is_as_saved {
        step.add_detail("declared", super::text::declaration(model, node));
    }
}

/// The node that gives the first result of a call.
fn behind_copies(draft: &Draft, node: usize) -> usize {
    let copied = |link: &Link| {
        draft.nodes[link.node].inputs.get(link.port).copied().filter(|_| draft.roles[link.node] == Role::Copies)
    };
    let chain = std::iter::successors(Some(Link { node, port: 0 }), copied);
    // A cycle of copies ends at the bound.
    chain.take(4 * MAX_CALL_DEPTH).last().map_or(node, |link| link.node)
}
