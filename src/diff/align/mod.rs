//! Which node of one outline is which of the other.
//!
//! Matches start where the evidence is strongest (ports, weights, unique structure) and spread along edges, weaker
//! rules waiting until the stronger have nothing left. Each pair is visited once by each rule, so the time is linear.
//! A poor match can only lengthen a report: `graph` compares every attribute and edge of whatever is matched here.

mod spread;
mod view;

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::both::{Both, Partners, Which};
use super::description::{Description, Record};
use crate::inspect::outline::{INPUT, ON_LOAD, OUTPUT, Outline, Step, mix};
use view::{Candidate, Ties, View, agreeing, hash};

/// The levels of inputs, beyond the first, that make a node's near ancestry.
const NEAR_LEVELS: usize = 3;

/// A node of each outline, by position.
type NodePair = Both<usize>;

struct Aligner<'f> {
    descriptions: Both<&'f Description<'f>>,
    views: Both<View<'f>>,
    partners: Partners,
    /// The pairs from which the exact rules have yet to spread.
    exact: VecDeque<NodePair>,
    /// The same for the lenient rules. Until they start, it holds every pair.
    lenient: VecDeque<NodePair>,
}

pub fn align(descriptions: Both<&Description>, outlines: Both<&Outline>) -> Partners {
    let mut partners = Partners::unpaired(outlines.map(|outline| outline.nodes.len()));
    if have_one_structure(outlines) {
        for node in 0..outlines.old.nodes.len() {
            partners.join(Both { old: node, new: node });
        }
        return partners;
    }
    let views = outlines.map(View::new);
    let mut aligner = Aligner { descriptions, views, partners, exact: VecDeque::new(), lenient: VecDeque::new() };
    aligner.match_weights();
    aligner.match_ports();
    aligner.match_layers_by_their_weights();
    aligner.match_layers_by_structure();
    aligner.match_what_is_left();
    aligner.part_strays();
    aligner.partners
}

fn have_one_structure(Both { old, new }: Both<&Outline>) -> bool {
    let is_alike = |(old, new): (&Step, &Step)| {
        let is_same_port = ![INPUT, OUTPUT].contains(&old.op.as_str()) || old.attrs.get("key") == new.attrs.get("key");
        old.op == new.op && old.inputs == new.inputs && old.after == new.after && is_same_port
    };
    old.nodes.len() == new.nodes.len() && old.nodes.iter().zip(&new.nodes).all(is_alike)
}

fn weight_of<'d>(description: &'d Description, node: &Step) -> Option<&'d Record> {
    description.weight_of(node).map(|index| &description.records[index])
}

impl Aligner<'_> {
    fn match_weights(&mut self) {
        self.anchor_weights(|record| hash(record.content()));
        self.anchor_weights(|record| hash((&record.name, &record.shape)));
        self.follow_weights();
    }

    /// By key, and then an only input or output whatever its key.
    fn match_ports(&mut self) {
        let is_port = |node: &Step| [INPUT, OUTPUT, ON_LOAD].contains(&node.op.as_str());
        self.anchor(|_, view, node| is_port(&view.nodes[node]).then(|| view.labels[node]));
        self.anchor(|_, view, node| is_port(&view.nodes[node]).then(|| view.op_hash(node)));
    }

    /// Tells like layers apart by the values of their weights, which need not be unique.
    fn match_layers_by_their_weights(&mut self) {
        let plain_labels = Both::from_fn(|side| {
            let labels = self.labels_with_weights(side);
            self.views[side].relabel(labels)
        });
        self.match_like_structure();
        self.match_like_inputs();
        self.views.old.relabel(plain_labels.old);
        self.views.new.relabel(plain_labels.new);
    }

    /// Labels that take in a node's weight, and those of its inputs that depend on no input of the model.
    fn labels_with_weights(&self, side: Which) -> Vec<u64> {
        let view = &self.views[side];
        let mut labels = view.labels.clone();
        for (index, node) in view.nodes.iter().enumerate() {
            let fixed_inputs = node.inputs.iter().filter(|link| !view.varying[link.node]).map(|link| labels[link.node]);
            let own_weight = weight_of(self.descriptions[side], node).map(|record| hash(record.content()));
            labels[index] = mix(labels[index], fixed_inputs.chain(own_weight));
        }
        labels
    }

    /// With the plain labels, every pair so far may have more to spread to.
    fn match_layers_by_structure(&mut self) {
        self.exact = self.lenient.clone();
        self.match_like_structure();
        self.anchor(|_, view, node| view.has_inputs(node).then(|| view.contexts[node]));
    }

    fn match_what_is_left(&mut self) {
        self.spread_leniently();
        self.anchor_weights(|record| hash(&record.key));
        self.spread_leniently();
    }

    /// Keras numbers its checkpoint keys, so a key may lead from a layer that is gone to one that is new elsewhere. This
    /// parts the ops of different scopes that have neither an input nor a user in common.
    fn part_strays(&mut self) {
        let old = &self.views.old;
        let is_stray = |pair: &NodePair| {
            let steps = self.steps(*pair);
            let scopes = steps.map(|step| Some(step.name.rsplit_once('/')?.0)).transpose();
            let have_one_in_common = |neighbours: Both<Vec<usize>>| {
                let theirs: FxHashSet<usize> = neighbours.new.into_iter().collect();
                neighbours
                    .old
                    .iter()
                    .filter_map(|&node| self.partners.of(Which::Old, node))
                    .any(|own| theirs.contains(&own))
            };
            let inputs = |side| {
                steps[side].inputs.iter().map(|link| link.node).filter(|&node| self.views[side].varying[node]).collect()
            };
            let users = |side| self.views[side].uses[pair[side]].iter().map(|usage| usage.user).collect();
            old.varying[pair.old]
                && ![INPUT, OUTPUT].contains(&steps.old.op.as_str())
                && scopes.is_some_and(|scopes| !scopes.agree())
                && !have_one_in_common(Both::from_fn(inputs))
                && !have_one_in_common(Both::from_fn(users))
        };
        let pairs = (0..old.nodes.len()).filter_map(|old| Some(Both { old, new: self.partners.of(Which::Old, old)? }));
        let strays: Vec<NodePair> = pairs.filter(is_stray).collect();
        strays.into_iter().for_each(|pair| self.partners.part(pair));
    }

    /// Matches the nodes whose whole ancestry is unique, then those whose near ancestry is, and spreads from both.
    fn match_like_structure(&mut self) {
        let whole = Both::from_fn(|side| self.ancestries(side));
        self.anchor(|side, view, node| view.has_inputs(node).then(|| whole[side][node]));
        self.spread_exactly();
        let near = Both::from_fn(|side| {
            let view = &self.views[side];
            (0..NEAR_LEVELS).fold(view.contexts.clone(), |hashes, _| view.widened(&hashes))
        });
        self.anchor(|side, view, node| view.has_inputs(node).then(|| near[side][node]));
        self.spread_exactly();
    }

    /// A hash of all that each node depends on, back to the nodes that are matched.
    fn ancestries(&self, side: Which) -> Vec<u64> {
        let view = &self.views[side];
        let mut hashes = vec![0; view.nodes.len()];
        for node in 0..view.nodes.len() {
            hashes[node] = match self.partners.of(side, node) {
                // Both nodes of a pair go by the old one's position.
                Some(partner) => mix(1, [if side == Which::Old { node } else { partner } as u64]),
                None => mix(view.labels[node], [view.behind(node, &hashes)]),
            };
        }
        hashes
    }

    /// Matches the free nodes whose key is unique on both sides.
    fn anchor(&mut self, key: impl Fn(Which, &View, usize) -> Option<u64>) {
        let candidates = Both::from_fn(|side| {
            let candidate = |node| Some(Candidate { key: key(side, &self.views[side], node)?, node });
            self.partners.free(side).filter_map(candidate).collect()
        });
        self.join_all(agreeing(candidates, Ties::Leave));
    }

    fn anchor_weights(&mut self, key: fn(&Record) -> u64) {
        let descriptions = self.descriptions;
        self.anchor(|side, view, node| {
            let node = &view.nodes[node];
            weight_of(descriptions[side], node).map(|record| hash((key(record), &node.attrs)))
        });
    }

    fn steps(&self, pair: NodePair) -> Both<&Step> {
        Both::from_fn(|side| &self.views[side].nodes[pair[side]])
    }

    /// Matches two nodes if they are free and of one op, and says whether it did.
    fn join(&mut self, pair: NodePair) -> bool {
        let is_joined = self.steps(pair).map(|step| &step.op).agree() && self.partners.join(pair);
        if is_joined {
            self.exact.push_back(pair);
            self.lenient.push_back(pair);
        }
        is_joined
    }

    fn join_all(&mut self, pairs: Vec<NodePair>) {
        for pair in pairs {
            self.join(pair);
        }
    }
}
