//! Spreading from matched pairs of nodes to their neighbours.

use rustc_hash::FxHashSet;

use super::view::{Candidate, Ties, View, agreeing, hash};
use super::{Aligner, NodePair};
use crate::diff::both::{Both, Which};
use crate::inspect::outline::Link;

/// How many nodes behind an edit are searched for the place where both sides agree again.
const GAP: usize = 64;
/// A node with more inputs is judged by the first of them, which keeps the time linear.
const MOST_INPUTS: usize = 64;

impl Aligner<'_> {
    /// Goes from each matched weight to the first op that combines it with the inputs.
    pub(super) fn follow_weights(&mut self) {
        let mut pending: Vec<NodePair> = self.exact.iter().copied().collect();
        while let Some(pair) = pending.pop() {
            for users in self.like_users(pair, |view, user| view.op_hash(user)) {
                if self.join(users) && !self.views.old.varying[users.old] {
                    pending.push(users);
                }
            }
        }
    }

    /// Matches the neighbours that have one label, and that no matched input speaks against.
    pub(super) fn spread_exactly(&mut self) {
        while let Some(pair) = self.exact.pop_front() {
            let mut neighbours = self.like_users(pair, |view, user| view.labels[user]);
            neighbours.extend(self.free_inputs(pair));
            neighbours.extend(self.like_awaited(pair, |view, node| view.contexts[node]));
            for next in neighbours {
                if self.have_one_label(next) && self.is_consistent(next) {
                    self.join(next);
                }
            }
        }
    }

    /// Matches the like inputs of matched nodes even if their own inputs disagree, as they do just after an insertion.
    pub(super) fn match_like_inputs(&mut self) {
        let mut next = 0;
        while let Some(&pair) = self.lenient.get(next) {
            let mut inputs = self.free_inputs(pair);
            inputs.retain(|&input| self.have_one_label(input));
            self.join_all(inputs);
            self.spread_exactly();
            next += 1;
        }
    }

    /// Matches the neighbours that only have one op, and jumps over edits.
    pub(super) fn spread_leniently(&mut self) {
        self.spread_exactly();
        while let Some(pair) = self.lenient.pop_front() {
            for inputs in self.free_inputs(pair) {
                let is_joined = self.have_like_inputs(inputs) && self.join(inputs);
                if !is_joined {
                    self.join(self.across_gap(inputs).unwrap_or(inputs));
                }
                self.spread_exactly();
            }
            self.join_all(self.like_users(pair, |view, user| view.op_hash(user)));
            self.join_all(self.like_awaited(pair, |view, node| view.op_hash(node)));
            self.spread_exactly();
        }
    }

    fn have_one_label(&self, pair: NodePair) -> bool {
        Both::from_fn(|side| self.views[side].labels[pair[side]]).agree()
    }

    fn have_like_inputs(&self, pair: NodePair) -> bool {
        self.steps(pair).old.inputs.len() <= MOST_INPUTS
            && Both::from_fn(|side| self.views[side].behind(pair[side], &self.views[side].labels)).agree()
    }

    /// Whether no input that is matched says that these two differ.
    fn is_consistent(&self, pair: NodePair) -> bool {
        let steps = self.steps(pair);
        let agrees = |(old, new): (&Link, &Link)| match self.partners.of(Which::Old, old.node) {
            Some(partner) => partner == new.node,
            None => self.partners.is_free(Which::New, new.node),
        };
        steps.old.inputs.iter().zip(&steps.new.inputs).take(MOST_INPUTS).all(agrees)
    }

    /// The inputs of a pair, slot by slot, where both are free.
    fn free_inputs(&self, pair: NodePair) -> Vec<NodePair> {
        let steps = self.steps(pair);
        let inputs =
            steps.old.inputs.iter().zip(&steps.new.inputs).map(|(old, new)| Both { old: old.node, new: new.node });
        inputs.filter(|&input| self.partners.are_free(input)).collect()
    }

    /// The free users of a pair that have one key, and are unique in how they use it.
    fn like_users(&self, pair: NodePair, key: impl Fn(&View, usize) -> u64) -> Vec<NodePair> {
        let candidates = Both::from_fn(|side| {
            let view = &self.views[side];
            let free = view.uses[pair[side]].iter().filter(|usage| self.partners.is_free(side, usage.user));
            free.map(|usage| Candidate { key: hash((key(view, usage.user), usage.manner)), node: usage.user }).collect()
        });
        agreeing(candidates, Ties::Leave)
    }

    /// The free nodes that a pair waits for, matched by a key.
    fn like_awaited(&self, pair: NodePair, key: impl Fn(&View, usize) -> u64) -> Vec<NodePair> {
        let candidates = Both::from_fn(|side| {
            let free = self.steps(pair)[side].after.iter().filter(|link| self.partners.is_free(side, link.node));
            free.map(|link| Candidate { key: key(&self.views[side], link.node), node: link.node }).collect()
        });
        agreeing(candidates, Ties::PairInOrder)
    }

    /// The nearest two free nodes behind a pair that look alike.
    fn across_gap(&self, pair: NodePair) -> Option<NodePair> {
        let ancestors = Both::from_fn(|side| self.free_ancestors(side, pair[side]));
        let with_twin = |(old_distance, &old): (usize, &usize)| {
            let is_twin = |&new: &usize| self.views.old.contexts[old] == self.views.new.contexts[new];
            let new_distance = ancestors.new.iter().position(is_twin)?;
            Some((old_distance + new_distance, Both { old, new: ancestors.new[new_distance] }))
        };
        ancestors.old.iter().enumerate().filter_map(with_twin).min().map(|(_, pair)| pair)
    }

    /// The free nodes with inputs among a node and those behind it, the nearest first.
    fn free_ancestors(&self, side: Which, start: usize) -> Vec<usize> {
        let view = &self.views[side];
        let mut found = vec![start];
        let mut seen = FxHashSet::default();
        let mut next = 0;
        while next < found.len() && found.len() < GAP {
            let inputs = view.nodes[found[next]].inputs.iter().take(MOST_INPUTS).map(|link| link.node);
            found.extend(inputs.filter(|&input| self.partners.is_free(side, input) && seen.insert(input)));
            next += 1;
        }
        found.retain(|&node| self.partners.is_free(side, node) && view.has_inputs(node));
        found
    }
}
