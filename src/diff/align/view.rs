//! One side's nodes with the hashes by which they are told apart, and the pairing of equal hashes.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::diff::both::Both;
use crate::inspect::outline::{Outline, Step, mix};

pub fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub struct View<'f> {
    pub nodes: &'f [Step],
    /// Whether each node depends on an input.
    pub varying: Vec<bool>,
    /// A hash of each node by itself.
    pub labels: Vec<u64>,
    /// A hash of each node with one level of its inputs.
    pub contexts: Vec<u64>,
    pub uses: Vec<Vec<Use>>,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub user: usize,
    /// A hash of which input takes which output.
    pub manner: u64,
}

impl<'f> View<'f> {
    pub fn new(outline: &'f Outline) -> Self {
        let mut uses = vec![Vec::new(); outline.nodes.len()];
        for (user, node) in outline.nodes.iter().enumerate() {
            for (slot, link) in node.inputs.iter().enumerate() {
                uses[link.node].push(Use { user, manner: hash((slot, link.port)) });
            }
        }
        let labels = outline.nodes.iter().map(Step::label).collect();
        Self { nodes: &outline.nodes, varying: outline.varying(), labels, contexts: Vec::new(), uses }
    }

    /// Gives the labels that it had.
    pub fn relabel(&mut self, labels: Vec<u64>) -> Vec<u64> {
        let before = std::mem::replace(&mut self.labels, labels);
        self.contexts = self.widened(&self.labels);
        before
    }

    pub fn has_inputs(&self, node: usize) -> bool {
        !self.nodes[node].inputs.is_empty()
    }

    pub fn op_hash(&self, node: usize) -> u64 {
        hash(&self.nodes[node].op)
    }

    /// The `hashes` of a node's inputs, as one.
    pub fn behind(&self, node: usize, hashes: &[u64]) -> u64 {
        mix(0, self.nodes[node].inputs.iter().flat_map(|link| [hashes[link.node], link.port as u64]))
    }

    /// Hashes that take in one more level of inputs.
    pub fn widened(&self, hashes: &[u64]) -> Vec<u64> {
        (0..self.nodes.len()).map(|node| mix(self.labels[node], [self.behind(node, hashes)])).collect()
    }
}

/// A node that may match those of the same key on the other side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub key: u64,
    pub node: usize,
}

/// What to do with a key that both sides have equally often, but more than once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ties {
    Leave,
    PairInOrder,
}

/// The pairs of candidates that have one key, in the order of the old nodes.
pub fn agreeing(mut candidates: Both<Vec<Candidate>>, ties: Ties) -> Vec<Both<usize>> {
    candidates.old.sort_unstable();
    candidates.new.sort_unstable();
    let same_key = |a: &Candidate, b: &Candidate| a.key == b.key;
    let mut new_groups = candidates.new.chunk_by(same_key).peekable();
    let mut pairs = Vec::new();
    for old_group in candidates.old.chunk_by(same_key) {
        let key = old_group[0].key;
        while new_groups.next_if(|group| group[0].key < key).is_some() {}
        if let Some(new_group) = new_groups.next_if(|group| group[0].key == key)
            && old_group.len() == new_group.len()
            && (ties == Ties::PairInOrder || old_group.len() == 1)
        {
            pairs.extend(old_group.iter().zip(new_group).map(|(old, new)| Both { old: old.node, new: new.node }));
        }
    }
    pairs.sort_unstable();
    pairs
}
