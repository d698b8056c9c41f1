//! Which weight of one side is which of the other.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::diff::both::Which::{New, Old};
use crate::diff::both::{Both, Partners, Which};
use crate::diff::description::{Description, Record};
use crate::diff::signatures::Pair;
use crate::inspect::outline::Step;

/// Weights correspond by their place in the graph where it has them, because keys and names are often just numbers.
pub struct Pairing<'d> {
    pub(super) sides: Both<&'d Description<'d>>,
    pub(super) partners: Partners,
    /// Whether each weight of the first side was paired by its place.
    by_place: Vec<bool>,
    /// The second side's weights, in the order of their use.
    pub(super) order: Vec<usize>,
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

    pub fn sides(&self) -> Both<&'d Description<'d>> {
        self.sides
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
        (!is_same).then(|| match (old.name == new.name, old.key == new.key) {
            (false, _) => format!("weight {} → {}", old.name, new.name),
            (true, false) => format!("weight {} → {}", old.key, new.key),
            (true, true) => format!("weight {} has the values of another", new.name),
        })
    }

    /// Whether a paired weight has another key. One that keeps its place and is only renumbered has not, and a
    /// constant's key is only a node's name.
    pub(super) fn is_renamed(&self, pair: Both<usize>) -> bool {
        let Both { old, new } = Both::from_fn(|side| &self.sides[side].records[pair[side]]);
        let is_renumbered =
            (self.by_place[pair.old] || old.name == new.name) && unnumbered(&old.key) == unnumbered(&new.key);
        old.key != new.key && !is_renumbered && !old.constant && !new.constant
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
