//! The names by which users know nodes, inside functions too.

use std::collections::VecDeque;
use std::sync::Arc;

use super::demand::Demand;
use crate::error::Result;
use crate::ir::survey::Site;
use crate::limits::MAX_CALL_DEPTH;
use crate::tf::{Edge, Graph, MetaGraph, Node};

/// The calls that lead to a function's body.
#[derive(Clone, Default)]
pub struct CallPath {
    /// What goes before the names of the body's nodes.
    pub prefix: String,
    pub functions: Vec<String>,
    /// Each calling node's index in its graph; `None` once one of them is a branch or a loop.
    pub chain: Option<Vec<usize>>,
    pub site: Site,
}

impl CallPath {
    pub fn top_level() -> Self {
        Self { chain: Some(vec![]), ..Self::default() }
    }

    /// The path of `function` when `caller`, a node at `index` in this path's graph, runs it.
    pub fn entering(&self, caller: &Node, index: usize, function: &str) -> Self {
        // TensorFlow gives this name to every wrapper, and numbers those of the signatures.
        let is_top_level = self.functions.is_empty();
        let name = caller.name.trim_end_matches(|c: char| is_top_level && (c == '_' || c.is_ascii_digit()));
        let scope =
            ["StatefulPartitionedCall", "PartitionedCall"].iter().find_map(|wrapper| name.strip_suffix(wrapper));
        let scope = scope
            .filter(|scope| scope.is_empty() || scope.ends_with('/'))
            .map_or_else(|| format!("{}/", caller.name), str::to_owned);
        let is_plain = matches!(&*caller.op, "PartitionedCall" | "StatefulPartitionedCall") || caller.op == function;
        Self {
            prefix: format!("{}{scope}", self.prefix),
            functions: [&self.functions[..], &[function.to_owned()]].concat(),
            chain: self.chain.as_ref().filter(|_| is_plain).map(|chain| [chain, &[index][..]].concat()),
            site: self.site.node(index).function(function),
        }
    }

    /// The memory that a copy takes.
    pub fn bytes(&self) -> usize {
        self.prefix.len() + self.functions.iter().map(|name| size_of::<String>() + name.len()).sum::<usize>()
    }

    pub fn name_of_edge(&self, graph: &Graph, edge: Edge) -> String {
        match edge {
            Edge::Arg(index) => graph.args[index].name.clone(),
            Edge::Node { node, port } => format!("{}:{port}", self.name_of(&graph.nodes[node])),
        }
    }

    pub fn name_of(&self, node: &Node) -> Arc<str> {
        if self.prefix.is_empty() { node.name.clone() } else { format!("{}{}", self.prefix, node.name).into() }
    }
}

/// A tensor of the top-level graph, or of a function that it calls.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub chain: Vec<usize>,
    pub node: usize,
    pub port: usize,
}

impl Place {
    pub fn edge(&self) -> Edge {
        Edge::Node { node: self.node, port: self.port }
    }
}

pub struct Found<'m> {
    pub place: Place,
    pub node: &'m Node,
    pub graph: &'m Graph,
    pub path: CallPath,
}

/// The function that `node` calls unconditionally.
pub fn callee<'m>(model: &MetaGraph, node: &'m Node) -> Option<&'m str> {
    match &*node.op {
        "PartitionedCall" | "StatefulPartitionedCall" => node.func("f").ok(),
        op => model.has_function(op).then_some(op),
    }
}

/// Finds `node` or `node:port`. Of several nodes with that name, the outermost is meant.
///
/// `anchors` are a signature's outputs: signatures have like names inside, so only their calls are searched.
pub fn find<'m>(model: &'m MetaGraph, name: &str, anchors: &[String]) -> Result<Found<'m>> {
    let top = model.graph()?;
    let reached = std::cell::LazyCell::new(|| {
        let anchors: Vec<Edge> = anchors.iter().filter_map(|anchor| top.tensor(anchor).ok()).collect();
        (!anchors.is_empty()).then(|| Demand::of(top, &anchors, &[], |_| false).nodes)
    });
    let mut pending: VecDeque<(CallPath, &Graph)> = [(CallPath::top_level(), top)].into();
    let mut searched = std::collections::BTreeSet::new();
    while let Some((path, graph)) = pending.pop_front() {
        if let Some(Ok(Edge::Node { node, port })) = name.strip_prefix(&path.prefix).map(|rest| graph.tensor(rest)) {
            let place = Place { chain: path.chain.clone().unwrap_or_default(), node, port };
            return Ok(Found { place, node: &graph.nodes[node], graph, path });
        }
        for (index, node) in graph.nodes.iter().enumerate().filter(|_| path.functions.len() < MAX_CALL_DEPTH) {
            let is_searched = || !path.functions.is_empty() || reached.as_ref().is_none_or(|reached| reached[index]);
            let Some(function) = callee(model, node).filter(|_| is_searched()) else { continue };
            let inner = path.entering(node, index, function);
            if name.starts_with(&inner.prefix) && searched.insert((inner.prefix.clone(), function)) {
                pending.push_back((inner, model.function(function)?));
            }
        }
    }
    bail!(Usage, "there is no tensor `{name}`")
}
