//! Which node of one flow is which of the other.
//!
//! Matches start where the evidence is strongest (ports, weights, unique structure) and spread along edges, weaker
//! rules waiting until the stronger have nothing left. Each pair is visited once by each rule, so the time is linear.
//! A poor match can only lengthen a report: `graph` compares every attribute and edge of whatever is matched here.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::description::{Description, Record};
use crate::inspect::flow::{Flow, INPUT, Link, ON_LOAD, OUTPUT, Step, mix};

/// How many nodes behind an edit are searched for the place where both sides agree again.
const GAP: usize = 64;

/// For each side, the node of the other side that each node is.
pub struct Alignment(pub [Vec<Option<usize>>; 2]);

/// Nodes of both sides, each with a key that says which may match.
type Candidates = [Vec<(u64, usize)>; 2];

struct View<'f> {
    nodes: &'f [Step],
    labels: Vec<u64>,
    /// Hashes of each node with one level of its inputs.
    contexts: Vec<u64>,
    /// Each user, with a hash of the slot and the port.
    users: Vec<Vec<(usize, u64)>>,
}

struct Aligner<'f> {
    views: [View<'f>; 2],
    partners: [Vec<Option<usize>>; 2],
    /// The pairs from which the exact rules, and the lenient ones, have yet to spread.
    exact: VecDeque<[usize; 2]>,
    lenient: VecDeque<[usize; 2]>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub fn align(sides: [&Description; 2], flows: [&Flow; 2]) -> Alignment {
    let [a, b] = flows.map(|flow| &flow.nodes);
    let is_alike = |(a, b): (&Step, &Step)| a.op == b.op && a.inputs == b.inputs && a.after == b.after;
    if a.len() == b.len() && a.iter().zip(b).all(is_alike) {
        return Alignment([0, 1].map(|_| (0..a.len()).map(Some).collect()));
    }
    let mut aligner = Aligner {
        views: flows.map(View::new),
        partners: flows.map(|flow| vec![None; flow.nodes.len()]),
        exact: VecDeque::new(),
        lenient: VecDeque::new(),
    };
    let weight = |side: usize, node: &Step| sides[side].weight_of(node).map(|index| &sides[side].records[index]);
    let by_weight = |aligner: &mut Aligner, key: fn(&Record) -> u64| {
        aligner.anchor(|side, view, node| {
            weight(side, &view.nodes[node]).map(|record| hash((key(record), &view.nodes[node].attrs)))
        });
    };
    by_weight(&mut aligner, |record| hash(record.content()));
    by_weight(&mut aligner, |record| hash((&record.name, &record.shape)));
    aligner.follow_weights(flows.map(Flow::varying));
    let is_port = |node: &Step| [INPUT, OUTPUT, ON_LOAD].contains(&node.op.as_str());
    aligner.anchor(|_, view, node| is_port(&view.nodes[node]).then(|| view.labels[node]));
    aligner.anchor(|_, view, node| is_port(&view.nodes[node]).then(|| hash(&view.nodes[node].op)));
    // Like layers are first told apart by their weights' values, which need not be unique, and then by structure alone.
    let plain = [0, 1].map(|side| aligner.views[side].labels.clone());
    for (side, view) in aligner.views.iter_mut().enumerate() {
        let (mut labels, varying) = (view.labels.clone(), flows[side].varying());
        for (index, node) in view.nodes.iter().enumerate() {
            let fixed = node.inputs.iter().filter(|link| !varying[link.node]).map(|link| labels[link.node]);
            labels[index] = mix(labels[index], fixed.chain(weight(side, node).map(|record| hash(record.content()))));
        }
        view.relabel(labels);
    }
    aligner.match_like_structure();
    aligner.match_like_inputs();
    aligner.views.iter_mut().zip(plain).for_each(|(view, labels)| view.relabel(labels));
    aligner.exact = aligner.lenient.clone();
    aligner.match_like_structure();
    aligner.anchor(|_, view, node| (!view.nodes[node].inputs.is_empty()).then(|| view.contexts[node]));
    aligner.spread_leniently();
    by_weight(&mut aligner, |record| hash(&record.key));
    aligner.spread_leniently();
    Alignment(aligner.partners)
}

impl<'f> View<'f> {
    fn new(flow: &'f Flow) -> Self {
        let (nodes, mut users) = (&flow.nodes, vec![Vec::new(); flow.nodes.len()]);
        for (user, node) in nodes.iter().enumerate() {
            node.inputs
                .iter()
                .enumerate()
                .for_each(|(slot, link)| users[link.node].push((user, hash((slot, link.port)))));
        }
        Self { nodes, labels: nodes.iter().map(Step::label).collect(), contexts: Vec::new(), users }
    }

    fn relabel(&mut self, labels: Vec<u64>) {
        self.labels = labels;
        self.contexts = self.widened(&self.labels);
    }

    fn behind(&self, node: usize, hashes: &[u64]) -> u64 {
        mix(0, self.nodes[node].inputs.iter().flat_map(|link| [hashes[link.node], link.port as u64]))
    }

    /// Hashes that take in one more level of inputs.
    fn widened(&self, hashes: &[u64]) -> Vec<u64> {
        (0..self.nodes.len()).map(|node| mix(self.labels[node], [self.behind(node, hashes)])).collect()
    }
}

/// The pairs of candidates whose key is unique on each side; with `ties`, also equally long runs of a key, in order.
fn agreeing(mut candidates: Candidates, ties: bool) -> Vec<[usize; 2]> {
    candidates.iter_mut().for_each(|side| side.sort_unstable());
    let [old, new] = &candidates;
    let (mut pairs, mut runs) = (Vec::new(), new.chunk_by(|a, b| a.0 == b.0).peekable());
    for run in old.chunk_by(|a, b| a.0 == b.0) {
        while runs.next_if(|other| other[0].0 < run[0].0).is_some() {}
        if let Some(other) = runs.next_if(|other| other[0].0 == run[0].0)
            && run.len() == other.len()
            && (ties || run.len() == 1)
        {
            pairs.extend(run.iter().zip(other).map(|(a, b)| [a.1, b.1]));
        }
    }
    pairs.sort_unstable();
    pairs
}

impl Aligner<'_> {
    fn is_free(&self, side: usize, node: usize) -> bool {
        self.partners[side][node].is_none()
    }

    fn steps(&self, [a, b]: [usize; 2]) -> [&Step; 2] {
        [&self.views[0].nodes[a], &self.views[1].nodes[b]]
    }

    fn join(&mut self, pair @ [a, b]: [usize; 2]) -> bool {
        let [old, new] = self.steps(pair);
        let joins = self.is_free(0, a) && self.is_free(1, b) && old.op == new.op;
        if joins {
            (self.partners[0][a], self.partners[1][b]) = (Some(b), Some(a));
            self.exact.push_back(pair);
            self.lenient.push_back(pair);
        }
        joins
    }

    fn join_all(&mut self, pairs: Vec<[usize; 2]>) {
        for pair in pairs {
            self.join(pair);
        }
    }

    /// Matches the free nodes whose key is unique on both sides.
    fn anchor(&mut self, key: impl Fn(usize, &View, usize) -> Option<u64>) {
        let candidates = [0, 1].map(|side| {
            let free = (0..self.partners[side].len()).filter(|&node| self.is_free(side, node));
            free.filter_map(|node| Some((key(side, &self.views[side], node)?, node))).collect()
        });
        self.join_all(agreeing(candidates, false));
    }

    /// The free users of a pair that are alike, and unique in how they use it.
    fn like_users(&self, pair: [usize; 2], key: impl Fn(&View, usize) -> u64) -> Vec<[usize; 2]> {
        let candidates = [0, 1].map(|side| {
            let view = &self.views[side];
            let free = view.users[pair[side]].iter().filter(|(user, _)| self.is_free(side, *user));
            free.map(|&(user, usage)| (hash((key(view, user), usage)), user)).collect()
        });
        agreeing(candidates, false)
    }

    /// Goes from each matched weight to the first op that combines it with the inputs.
    fn follow_weights(&mut self, varying: [Vec<bool>; 2]) {
        let mut pending: Vec<[usize; 2]> = self.exact.iter().copied().collect();
        while let Some(pair) = pending.pop() {
            for users in self.like_users(pair, |view, user| hash(&view.nodes[user].op)) {
                if self.join(users) && !varying[0][users[0]] {
                    pending.push(users);
                }
            }
        }
    }

    /// Matches the nodes whose whole ancestry is unique, then those whose near ancestry is, and spreads from both.
    fn match_like_structure(&mut self) {
        let ancestries = [0, 1].map(|side| self.ancestries(side));
        self.anchor(|side, view, node| (!view.nodes[node].inputs.is_empty()).then(|| ancestries[side][node]));
        self.spread_exactly();
        let wide = self.views.each_ref().map(|view| (0..3).fold(view.contexts.clone(), |near, _| view.widened(&near)));
        self.anchor(|side, view, node| (!view.nodes[node].inputs.is_empty()).then(|| wide[side][node]));
        self.spread_exactly();
    }

    /// Matches the like inputs of matched nodes even if their own inputs disagree, as they do just after an insertion.
    fn match_like_inputs(&mut self) {
        let mut next = 0;
        while let Some(&pair) = self.lenient.get(next) {
            let mut inputs = self.input_pairs(pair);
            inputs.retain(|&[a, b]| self.views[0].labels[a] == self.views[1].labels[b]);
            self.join_all(inputs);
            self.spread_exactly();
            next += 1;
        }
    }

    /// A hash of all that each node depends on, back to the nodes that are matched.
    fn ancestries(&self, side: usize) -> Vec<u64> {
        let view = &self.views[side];
        let mut hashes = vec![0; view.nodes.len()];
        for node in 0..view.nodes.len() {
            hashes[node] = match self.partners[side][node] {
                Some(partner) => mix(1, [if side == 0 { node } else { partner } as u64]),
                None => mix(view.labels[node], [view.behind(node, &hashes)]),
            };
        }
        hashes
    }

    /// Whether no input that is matched says that these two differ. A wide node is judged by its first inputs.
    fn is_consistent(&self, pair: [usize; 2]) -> bool {
        let [old, new] = self.steps(pair);
        let agrees = |(a, b): (&Link, &Link)| match self.partners[0][a.node] {
            Some(partner) => partner == b.node,
            None => self.is_free(1, b.node),
        };
        old.inputs.iter().zip(&new.inputs).take(GAP).all(agrees)
    }

    fn input_pairs(&self, pair: [usize; 2]) -> Vec<[usize; 2]> {
        let [old, new] = self.steps(pair);
        let pairs = old.inputs.iter().zip(&new.inputs).map(|(a, b)| [a.node, b.node]);
        pairs.filter(|&[a, b]| self.is_free(0, a) && self.is_free(1, b)).collect()
    }

    /// The free nodes that a pair waits for, matched by a key.
    fn like_awaited(&self, pair: [usize; 2], key: impl Fn(&View, usize) -> u64) -> Vec<[usize; 2]> {
        let candidates = [0, 1].map(|side| {
            let free = self.steps(pair)[side].after.iter().filter(|link| self.is_free(side, link.node));
            free.map(|link| (key(&self.views[side], link.node), link.node)).collect()
        });
        agreeing(candidates, true)
    }

    fn spread_exactly(&mut self) {
        while let Some(pair) = self.exact.pop_front() {
            let mut near = self.like_users(pair, |view, user| view.labels[user]);
            near.extend(self.input_pairs(pair));
            near.extend(self.like_awaited(pair, |view, node| view.contexts[node]));
            for next @ [a, b] in near {
                if self.views[0].labels[a] == self.views[1].labels[b] && self.is_consistent(next) {
                    self.join(next);
                }
            }
        }
    }

    fn spread_leniently(&mut self) {
        self.spread_exactly();
        let op = |view: &View, node: usize| hash(&view.nodes[node].op);
        while let Some(pair) = self.lenient.pop_front() {
            for inputs @ [a, b] in self.input_pairs(pair) {
                let [old, new] = &self.views;
                let has_like_inputs =
                    old.nodes[a].inputs.len() <= GAP && old.behind(a, &old.labels) == new.behind(b, &new.labels);
                if !(has_like_inputs && self.join(inputs)) {
                    self.join(self.across_gap(inputs).unwrap_or(inputs));
                }
                self.spread_exactly();
            }
            self.join_all(self.like_users(pair, op));
            self.join_all(self.like_awaited(pair, op));
            self.spread_exactly();
        }
    }

    /// The nearest two free nodes behind a pair that look alike.
    fn across_gap(&self, pair: [usize; 2]) -> Option<[usize; 2]> {
        let [old, new] = [0, 1].map(|side| {
            let (mut found, mut seen, mut next) = (vec![pair[side]], FxHashSet::default(), 0);
            while let Some(&node) = found.get(next).filter(|_| found.len() < GAP) {
                let inputs = self.views[side].nodes[node].inputs.iter().take(GAP).map(|link| link.node);
                found.extend(inputs.filter(|&input| self.is_free(side, input) && seen.insert(input)));
                next += 1;
            }
            found.retain(|&node| self.is_free(side, node) && !self.views[side].nodes[node].inputs.is_empty());
            found
        });
        let alike = |(near, &a): (usize, &usize)| {
            let far = new.iter().position(|&b| self.views[0].contexts[a] == self.views[1].contexts[b])?;
            Some((near + far, [a, new[far]]))
        };
        old.iter().enumerate().filter_map(alike).min().map(|(_, pair)| pair)
    }
}
