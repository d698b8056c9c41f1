//! Variables that a module takes as arguments and gives back as results, so that its caller keeps them.

use std::collections::BTreeSet;

use super::context::Context;
use super::item::{Item, VariableId};
use super::options::{Options, Probes, Purpose, StateVariable};
use super::walk;
use crate::error::Result;
use crate::passes::{self, Linked};
use crate::reference;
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

/// Names these variables, and computes what they hold before the first call.
pub fn state_variables(model: &MetaGraph, ids: &BTreeSet<VariableId>, options: Options) -> Result<Vec<StateVariable>> {
    if ids.is_empty() {
        return Ok(vec![]);
    }
    let probes = Probes::default();
    let b = passes::builder();
    let linked = Linked::default();
    let context = Context::new(model, Options { purpose: Purpose::Run(&probes), ..options }, &b, &linked);
    walk::initialize(&context)?;
    let mut values = vec![];
    let mut keys = vec![];
    let mut taken = BTreeSet::new();
    for &id in ids {
        match context.variables.read(id) {
            Item::Tensor(value) => values.push(value),
            Item::Blocked(blocked) => return Err(context.obstacles.refusal(&[blocked])),
            _ => bail!(Unsupported, "the variable `{}` does not hold a tensor", context.variables.name(id)),
        }
        let saved_name = model.variable(id)?.map(|variable| variable.name);
        let mut key = format!("state/{}", saved_name.unwrap_or_else(|| context.variables.name(id)));
        while !taken.insert(key.clone()) {
            key.push('_');
        }
        keys.push(key);
    }
    let main = passes::finish(b, &values, &[], None, &linked)?.function;
    let first_values = reference::run(&linked.to_module(vec![main]).0, "main", &[])?;
    let variable = |((&id, key), first_value)| StateVariable { id, key, first_value };
    Ok(ids.iter().zip(keys).zip(first_values).map(variable).collect())
}
