//! Which nodes, results and arguments some targets depend on.

use rustc_hash::FxHashSet;

use crate::tf::{Edge, Graph};

#[derive(Default)]
pub struct Demand {
    pub nodes: Vec<bool>,
    pub edges: FxHashSet<Edge>,
}

impl Demand {
    /// Follows inputs back from `edges` and `nodes`, and stops at what `is_fed`.
    pub fn of(graph: &Graph, edges: &[Edge], nodes: &[usize], is_fed: impl Fn(Edge) -> bool) -> Self {
        let mut demand = Self { nodes: vec![false; graph.nodes.len()], edges: FxHashSet::default() };
        let mut edges = edges.to_vec();
        let mut nodes = nodes.to_vec();
        loop {
            for edge in edges.drain(..).filter(|&edge| !is_fed(edge)) {
                demand.edges.insert(edge);
                nodes.extend(edge.node());
            }
            let Some(index) = nodes.pop() else { return demand };
            if !std::mem::replace(&mut demand.nodes[index], true) {
                edges.extend(&graph.nodes[index].inputs);
                nodes.extend(graph.nodes[index].controls.iter().filter(|&&node| !is_fed(Edge::Node { node, port: 0 })));
            }
        }
    }

    /// What a call of the function needs in order to give the `wanted` results.
    pub fn of_call(function: &Graph, wanted: &[bool]) -> Self {
        Self::of(function, &wanted_returns(function, wanted), &effects(function), |_| false)
    }
}

pub fn wanted_returns(function: &Graph, wanted: &[bool]) -> Vec<Edge> {
    function.returns.iter().zip(wanted).filter(|(_, wanted)| **wanted).map(|(edge, _)| *edge).collect()
}

/// The nodes that run on every call. A function that lists none runs all its stateful nodes.
pub fn effects(function: &Graph) -> Vec<usize> {
    if !function.control_returns.is_empty() {
        return function.control_returns.clone();
    }
    (0..function.nodes.len()).filter(|&index| function.nodes[index].is_stateful()).collect()
}

/// Where `edge` comes from, through the ops named in `through`, which pass on their first input.
pub fn origin(graph: &Graph, mut edge: Edge, through: impl Fn(Edge, &str) -> bool) -> Edge {
    for _ in 0..graph.nodes.len() {
        match edge.node().map(|index| &graph.nodes[index]) {
            Some(node) if !node.inputs.is_empty() && through(edge, &node.op) => edge = node.inputs[0],
            _ => break,
        }
    }
    edge
}
