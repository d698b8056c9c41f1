//! Which weights correspond, and how they changed.

use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::both::Which::{New, Old};
use super::both::{Both, Partners, Which};
use super::delta::delta;
use super::description::{Description, Record};
use super::report::Layer;
use super::signatures::Pair;
use super::{Category, Change, Diff, Kind, Policy};
use crate::error::Result;
use crate::inspect::outline::Step;
use crate::inspect::scopes::parent_scope;
use crate::inspect::stats::{Stats, stats};

/// Weights correspond by their place in the graph where it has them, because keys and names are often just numbers.
pub struct Pairing<'d> {
    sides: Both<&'d Description<'d>>,
    partners: Partners,
    /// Whether each weight of the first side was paired by its place.
    by_place: Vec<bool>,
    /// The second side's weights, in the order of their use.
    order: Vec<usize>,
}

impl<'d> Pairing<'d> {
    /// `aligned` has the nodes that correspond in each pair of outlines.
    pub fn new(a: &'d Description<'d>, b: &'d Description<'d>, aligned: &[(&Pair, Partners)]) -> Self {
        let sides = Both { old: a, new: b };
        let partners = Partners::unpaired(sides.map(|side| side.records.len()));
        let mut pairing = Self { sides, partners, by_place: vec![false; a.records.len()], order: Vec::new() };
        // A variable with its key and its distinct values is itself, even if the graph now uses it elsewhere.
        for pair in pairing.unique(|record| (!record.constant).then(|| record.content())) {
            if a.records[pair.old].key == b.records[pair.new].key {
                pairing.partners.join(pair);
            }
        }
        pairing.join_by_place(aligned);
        pairing.join_unique(|record| Some((&record.key, record.content())));
        pairing.join_unique(|record| Some((&record.key, &record.name)));
        pairing.join_unique(|record| Some(record.content()));
        pairing.join_unique(|record| Some((&record.key, &record.shape)));
        pairing.join_unique(|record| Some(&record.name));
        pairing.join_unique(|record| Some(&record.key));
        pairing
    }

    /// Also settles the order of use.
    fn join_by_place(&mut self, aligned: &[(&Pair, Partners)]) {
        let mut is_used = vec![false; self.sides.new.records.len()];
        for (pair, nodes) in aligned {
            for (position, node) in pair.outlines.new.nodes.iter().enumerate() {
                let Some(new) = self.sides.new.weight_of(node) else { continue };
                if !is_used[new] {
                    is_used[new] = true;
                    self.order.push(new);
                }
                let old_node = nodes.of(New, position).map(|partner| &pair.outlines.old.nodes[partner]);
                if let Some(old) = old_node.and_then(|node| self.sides.old.weight_of(node)) {
                    self.by_place[old] |= self.partners.join(Both { old, new });
                }
            }
        }
        self.order.extend((0..is_used.len()).filter(|&index| !is_used[index]));
    }

    /// The unpaired weights whose key occurs once on each side.
    fn unique<K: Hash + Eq>(&self, key: impl Fn(&'d Record) -> Option<K>) -> Vec<Both<usize>> {
        let mut by_key = FxHashMap::<K, Both<Vec<usize>>>::default();
        for side in Which::EACH {
            for index in self.partners.free(side) {
                if let Some(key) = key(&self.sides[side].records[index]) {
                    by_key.entry(key).or_default()[side].push(index);
                }
            }
        }
        let only = |found: Both<Vec<usize>>| {
            (found.old.len() == 1 && found.new.len() == 1).then(|| found.map(|indices| indices[0]))
        };
        by_key.into_values().filter_map(only).collect()
    }

    fn join_unique<K: Hash + Eq>(&mut self, key: impl Fn(&'d Record) -> Option<K>) {
        for pair in self.unique(key) {
            self.partners.join(pair);
        }
    }

    /// Says so if two corresponding nodes hold weights that do not correspond.
    pub fn mismatch(&self, old: &Step, new: &Step) -> Option<String> {
        let Both { old: a, new: b } = self.sides;
        let (before, after) = match (a.weight_of(old), b.weight_of(new)) {
            (Some(before), Some(after)) => (before, after),
            (None, None) if old.weight.as_deref().map(unnumbered) == new.weight.as_deref().map(unnumbered) => {
                return None;
            }
            _ => {
                let [before, after] = [old, new].map(|node| node.weight.as_deref().unwrap_or("none"));
                return Some(format!("saved value {before} → {after}"));
            }
        };
        let old = &a.records[before];
        let new = &b.records[after];
        let is_same = self.partners.of(Old, before) == Some(after) || old.content() == new.content();
        (!is_same).then(|| format!("weight {} → {}", old.name, new.name))
    }

    /// Also fills in the report's layers.
    pub fn changes(&self, policy: &Policy, report: &mut Diff) -> Result<Vec<Change>> {
        let Both { old: a, new: b } = self.sides;
        // A checkpoint has no graph to hold constants.
        let counts = |record: &Record| !record.constant || report.compared.contains(&Category::Graph);
        let order: Vec<usize> = self.order.iter().copied().filter(|&new| counts(&b.records[new])).collect();
        let compare = |&new: &usize| match self.partners.of(New, new) {
            Some(old) => self.change(old, new, policy),
            None => Ok(Some(change(Kind::Added, &b.records[new], b.records[new].type_text()))),
        };
        let changes = order.par_iter().with_max_len(1).map(compare).collect::<Result<Vec<_>>>()?;
        let removed = self.partners.free(Old).map(|old| &a.records[old]).filter(|old| counts(old));
        let removed: Vec<_> = removed.map(|old| change(Kind::Removed, old, old.type_text())).collect();
        let shown = changes.iter().map(|change| change.as_ref().filter(|change| !policy.ignores(change)));
        report.layers = layers(order.iter().map(|&new| &b.records[new]).zip(shown));
        let is_tolerant = policy.atol.or(policy.rtol).is_some();
        if is_tolerant && [a, b].iter().any(|side| side.weights.len() < side.records.len()) {
            report.notes.push("a snapshot has no values, so weights are compared by hash, without tolerance".into());
        }
        Ok(changes.into_iter().flatten().chain(removed).collect())
    }

    fn change(&self, old: usize, new: usize, policy: &Policy) -> Result<Option<Change>> {
        let before = &self.sides.old.records[old];
        let after = &self.sides.new.records[new];
        let tensor =
            |side: Which, index: usize| self.sides[side].weights.get(index).map_or(Ok(None), |weight| weight.tensor());
        let mut findings = Vec::new();
        let mut measured = None;
        if (&before.dtype, &before.shape) != (&after.dtype, &after.shape) {
            let kind = if before.shape == after.shape { Kind::Retyped } else { Kind::Reshaped };
            findings.push((kind, format!("{} → {}", before.type_text(), after.type_text())));
        }
        if before.hash != after.hash && before.shape == after.shape {
            match (tensor(Old, old)?, tensor(New, new)?) {
                (Some(a), Some(b)) => {
                    measured = delta(&a, &b, policy.rtol.unwrap_or(0.0), policy.atol.unwrap_or(0.0));
                    let outside = measured.iter().filter(|delta| delta.differing > 0);
                    findings.extend(outside.map(|delta| (Kind::Changed, delta.to_string())));
                }
                (a, b) => {
                    let a = a.as_ref().map(stats).or(before.stats.clone());
                    let b = b.as_ref().map(stats).or(after.stats.clone());
                    findings
                        .push((Kind::Changed, a.zip(b).map_or("other values".into(), |(a, b)| by_statistics(&a, &b))));
                }
            }
        }
        // A weight that keeps its place and has only been renumbered is not renamed, and a constant's name is a node's.
        let is_renumbered =
            (self.by_place[old] || before.name == after.name) && unnumbered(&before.key) == unnumbered(&after.key);
        if before.key != after.key && !is_renumbered && !before.constant && !after.constant {
            findings.push((Kind::Renamed, format!("key {} → {}", before.key, after.key)));
        }
        let Some(&(kind, _)) = findings.first() else { return Ok(None) };
        let details: Vec<String> = findings.into_iter().map(|(_, detail)| detail).collect();
        Ok(Some(Change { delta: measured, ..change(kind, after, details.join("; ")) }))
    }
}

fn change(kind: Kind, record: &Record, detail: String) -> Change {
    Change {
        key: Some(record.key.clone()),
        is_models_own: record.is_models_own,
        ..Change::new(Category::Weights, kind, &record.name, detail)
    }
}

/// A key without the numbers that TensorFlow and Keras make up: `dense_2/kernel`, `layer-2/kernel`, `variables/2`.
fn unnumbered(key: &str) -> Vec<&str> {
    fn stem(part: &str) -> &str {
        let rest = part.trim_end_matches(|c: char| c.is_ascii_digit());
        if rest.is_empty() { rest } else { rest.strip_suffix(['_', '-']).filter(|_| rest != part).unwrap_or(part) }
    }
    key.split('/').map(stem).collect()
}

fn by_statistics(a: &Stats, b: &Stats) -> String {
    let mut text = "other values".to_owned();
    for (what, before, after) in [("NaN", a.nans, b.nans), ("infinite", a.infinities, b.infinities)] {
        if before != after {
            text += &format!(", {what} {before} → {after}");
        }
    }
    for (what, before, after) in [("mean", a.mean, b.mean), ("std", a.std, b.std)] {
        text.extend(before.zip(after).map(|(before, after)| format!(", {what} {before} → {after}")));
    }
    text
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
