//! Which weights correspond, and how they changed.

mod change;
mod pairing;
mod permutation;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use pairing::Pairing;

use super::both::Both;
use super::both::Which::{New, Old};
use super::description::{Description, Record};
use super::report::Layer;
use super::{Category, Change, Diff, Kind, Policy};
use crate::error::{Result, Term};
use crate::inspect::parent_scope;

impl Pairing<'_> {
    /// Also fills in the report's layers.
    pub fn changes(&self, policy: &Policy, report: &mut Diff) -> Result<Vec<Change>> {
        let Both { old: a, new: b } = self.sides;
        // A checkpoint has no graph to hold constants.
        let counts = |record: &Record| !record.constant || report.compared.contains(&Category::Graph);
        let order: Vec<usize> = self.order.iter().copied().filter(|&new| counts(&b.records[new])).collect();
        let compare = |&new: &usize| match self.partners.of(New, new) {
            Some(old) => self.changed(Both { old, new }, policy),
            None => self.added(new, policy).map(Some),
        };
        let judged = order.par_iter().with_max_len(1).map(compare).collect::<Result<Vec<_>>>()?;
        let removed = self.partners.free(Old).map(|old| &a.records[old]).filter(|old| counts(old));
        let removed: Vec<_> = removed.map(|old| change::about(old, Kind::Removed, old.type_text())).collect();

        let shown = || judged.iter().map(|own| own.as_ref().filter(|own| !policy.ignores(&own.change)));
        report.layers = layers(order.iter().map(|&new| &b.records[new]).zip(shown().map(|own| Some(&own?.change))));
        if let Some(unmeasured) = shown().flatten().find(|own| own.is_unmeasured) {
            let error = error!(Usage, "`{}` changed, and how far cannot be measured", unmeasured.change.name);
            let advice = wording!["a snapshot has no values: give both models, or leave out ", Term::MaxDrift];
            report.unanswered = Some(error.hint(advice));
        }
        let is_tolerant = policy.for_weights().atol.or(policy.for_weights().rtol).is_some();
        if is_tolerant && [a, b].iter().any(|side| side.weights.len() < side.records.len()) {
            report.notes.push("a snapshot has no values, so weights are compared by hash, without tolerance".into());
        }
        let mut changes: Vec<Change> = judged.into_iter().flatten().map(|own| own.change).chain(removed).collect();
        say_if_all_were_retyped(&mut changes, a);
        Ok(changes)
    }
}

/// The floats that the graph reads are all, though a table or a metric may have more.
fn say_if_all_were_retyped(changes: &mut [Change], old: &Description) {
    let used = old.used_keys();
    let is_read = |record: &Record| !record.optimizer && (used.is_empty() || used.contains(&record.key));
    let floats = old.records.iter().filter(|record| is_read(record) && record.dtype.contains("float")).count();
    let is_cast = |change: &Change| change.kind == Kind::Retyped && change.is_models_own && change.cause.is_some();
    let causes: Vec<_> = changes.iter().filter(|change| is_cast(change)).map(|change| &change.cause).collect();
    if causes.len() == floats && causes.windows(2).all(|pair| pair[0] == pair[1]) {
        let casts = changes.iter_mut().filter(|change| is_cast(change));
        casts.filter_map(|change| change.cause.as_mut()).for_each(|cause| cause.insert_str(0, "all "));
    }
}

fn layers<'a>(weights: impl Iterator<Item = (&'a Record, Option<&'a Change>)>) -> Vec<Layer> {
    let mut layers = Vec::new();
    let mut positions = FxHashMap::default();
    for (record, change) in weights {
        let name = parent_scope(&record.name);
        let position = *positions.entry(name).or_insert_with(|| {
            layers.push(Layer { name: name.to_owned(), relative_change: Some(0.0) });
            layers.len() - 1
        });
        let own = change.filter(|change| change.kind != Kind::Renamed).map_or(Some(0.0), |change| {
            let delta = change.delta.as_ref().filter(|delta| delta.new_nans + delta.new_infinities == 0)?;
            Some(delta.relative_change.0).filter(|relative| relative.is_finite())
        });
        let layer = &mut layers[position];
        layer.relative_change = layer.relative_change.zip(own).map(|(others, own)| others.max(own));
    }
    layers
}
