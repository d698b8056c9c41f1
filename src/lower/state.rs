//! Variables that a module takes as arguments and gives back as results, so that its caller keeps them.

use std::collections::BTreeSet;

use super::Options;
use super::item::{Item, VariableId};
use super::obstacles;
use super::walk::Walker;
use crate::error::Result;
use crate::passes::{self, Linked};
use crate::reference;
use crate::tensor::Tensor;
use crate::tf::MetaGraph;

#[derive(Clone)]
pub struct StateVariable {
    pub(super) id: VariableId,
    /// `state/NAME`.
    pub key: String,
    /// Its value once the model is loaded and its init op has run.
    pub first_value: Tensor,
}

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
pub fn state_variables(model: &MetaGraph, ids: &BTreeSet<VariableId>, options: &Options) -> Result<Vec<StateVariable>> {
    if ids.is_empty() {
        return Ok(vec![]);
    }
    let options = Options { keep_checks: true, weights_apart: false, ..options.clone() };
    let (b, linked) = (passes::builder(), Linked::default());
    let walker = Walker::new(model, &options, &b, &linked);
    walker.initialize()?;
    let mut values = vec![];
    let mut keys = vec![];
    let mut taken = BTreeSet::new();
    for &id in ids {
        match walker.read(id) {
            Item::Tensor(value) => values.push(value),
            Item::Blocked(blocked) => return Err(obstacles::refusal(&walker.obstacles.behind(&[blocked]))),
            _ => bail!(Unsupported, "the variable `{}` does not hold a tensor", walker.variable_name(id)),
        }
        let saved_name = model.variable(id)?.map(|variable| variable.name);
        let mut key = format!("state/{}", saved_name.unwrap_or_else(|| walker.variable_name(id)));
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
