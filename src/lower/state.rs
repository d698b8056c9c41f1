//! What variables and tables hold once a model is loaded, and the variables that a module's caller keeps.

use std::collections::BTreeSet;

use super::context::Context;
use super::item::{Item, VariableId};
use super::options::{Options, Probes, Purpose, StateVariable};
use super::variables::TableParts;
use super::walk;
use crate::error::Result;
use crate::ir::{Module, Value};
use crate::passes::{self, Linked};
use crate::reference;
use crate::tensor::Tensor;
use crate::tf::MetaGraph;

/// What one call does with the model's variables.
pub struct VariableUse {
    pub(super) read: BTreeSet<VariableId>,
    pub changed: BTreeSet<VariableId>,
}

impl VariableUse {
    pub fn touches(&self, variable: &StateVariable) -> bool {
        self.read.contains(&variable.id) || self.changed.contains(&variable.id)
    }
}

/// Loads the model, and computes the values that `choose` then picks.
fn once_loaded(
    model: &MetaGraph,
    options: Options,
    choose: impl FnOnce(&Context) -> Result<Vec<Value>>,
) -> Result<Vec<Tensor>> {
    let probes = Probes::default();
    let b = passes::builder();
    let linked = Linked::default();
    let context = Context::new(model, Options { purpose: Purpose::Run(&probes), ..options }, &b, &linked);
    walk::initialize(&context)?;
    let values = choose(&context)?;
    let strings = context.take_strings();
    drop(context);
    let main = passes::finish(b, &values, &[], None, &linked)?.function;
    reference::run(&Module { strings, ..linked.to_module(vec![main]).0 }, "main", &[])
}

fn present_value(context: &Context, id: VariableId) -> Result<Value> {
    match context.variables.read(id) {
        Item::Tensor(value) => Ok(value),
        Item::Blocked(blocked) => Err(context.obstacles.refusal(&[blocked])),
        _ => bail!(Unsupported, "the variable `{}` does not hold a tensor", context.variables.name(id)),
    }
}

/// Names these variables, and computes what they hold before the first call.
pub fn state_variables(model: &MetaGraph, ids: &BTreeSet<VariableId>, options: Options) -> Result<Vec<StateVariable>> {
    if ids.is_empty() {
        return Ok(vec![]);
    }
    let mut keys = vec![];
    let first_values = once_loaded(model, options, |context| {
        let mut values = vec![];
        let mut taken = BTreeSet::new();
        for &id in ids {
            values.push(present_value(context, id)?);
            let saved = if context.variables.is_table(id) { None } else { model.variable(id)? };
            let mut key = format!("state/{}", saved.map_or_else(|| context.variables.name(id), |saved| saved.name));
            while !taken.insert(key.clone()) {
                key.push('_');
            }
            keys.push(key);
        }
        Ok(values)
    })?;
    let variable = |((&id, key), first_value)| StateVariable { id, key, first_value };
    Ok(ids.iter().zip(keys).zip(first_values).map(variable).collect())
}

/// A lookup table of the top-level graph.
pub struct LoadedTable {
    /// The index of its node.
    pub node: usize,
    /// Its keys and values, or why they cannot be had.
    pub entries: Result<[Tensor; 2]>,
}

/// Each table once the model is loaded. Of the nodes that share a name, the first stands for all.
pub fn loaded_tables(model: &MetaGraph, options: Options) -> Result<Vec<LoadedTable>> {
    let mut names = BTreeSet::new();
    let firsts = model.tables()?.filter(|(_, node)| node.shared_table_name().is_none_or(|name| names.insert(name)));
    let handles: Vec<usize> = firsts.map(|(index, _)| index).collect();
    if handles.is_empty() {
        return Ok(vec![]);
    }
    let mut outcomes = vec![];
    let tensors = once_loaded(model, options, |context| {
        let mut values = vec![];
        for parts in handles.iter().copied().map(TableParts::of) {
            let both =
                present_value(context, parts.keys).and_then(|keys| Ok([keys, present_value(context, parts.values)?]));
            outcomes.push(both.map(|both| values.extend(both)));
        }
        Ok(values)
    })?;
    let mut pairs = tensors.as_chunks().0.iter().cloned();
    let mut next_pair = || pairs.next().ok_or_else(|| error!(Internal, "a table was not computed"));
    let table =
        |(node, outcome): (usize, Result<()>)| LoadedTable { node, entries: outcome.and_then(|()| next_pair()) };
    Ok(handles.into_iter().zip(outcomes).map(table).collect())
}
