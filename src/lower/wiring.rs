//! Which node waits for which, in a graph that is cut at its fed tensors.

use rustc_hash::FxHashMap;

use super::item::Item;
use crate::tf::{Edge, Graph};

pub struct Wiring<'a> {
    pub graph: &'a Graph,
    /// The tensors that are given, and so are not computed.
    pub fed: FxHashMap<Edge, Item>,
}

impl Wiring<'_> {
    pub fn is_fed(&self, edge: Edge) -> bool {
        self.fed.contains_key(&edge)
    }

    /// The node that computes `edge`, unless it is fed.
    pub fn producer(&self, edge: Edge) -> Option<usize> {
        edge.node().filter(|_| !self.is_fed(edge))
    }

    pub fn controls(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.nodes[node].controls.iter().copied().filter(|&node| !self.is_fed(Edge::Node { node, port: 0 }))
    }

    /// The nodes that must run before `node`.
    pub fn predecessors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.nodes[node].inputs.iter().filter_map(|&edge| self.producer(edge)).chain(self.controls(node))
    }
}
