//! The gradients that a model saved for its own nodes, and the tensors of the forward pass that they read.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::error::Result;
use crate::tf::{Capture, Edge, Graph, MetaGraph, Node, SavedGradient};

/// The attribute through which a node asks for another gradient than its op's.
pub const GRADIENT_TYPE: &str = "_gradient_op_type";

pub struct CustomGradients<'a> {
    model: &'a MetaGraph,
    saved: OnceCell<Result<BTreeMap<String, SavedGradient>>>,
}

impl<'a> CustomGradients<'a> {
    pub fn new(model: &'a MetaGraph) -> Self {
        Self { model, saved: OnceCell::new() }
    }

    pub fn of(&self, node: &Node) -> Result<Option<&SavedGradient>> {
        let Ok(op_type) = node.string(GRADIENT_TYPE) else { return Ok(None) };
        Ok(self.saved.get_or_init(|| self.model.saved_gradients()).as_ref().map_err(Clone::clone)?.get(op_type))
    }

    /// The tensors of `graph` that the gradient of one of its nodes reads.
    pub fn captured_edges(&self, graph: &Graph, node: &Node) -> Vec<Edge> {
        let captures = self.of(node).ok().flatten().into_iter().flat_map(|saved| &saved.captures);
        captures.filter_map(|capture| edge_of(graph, capture)).collect()
    }
}

/// `None` unless the capture is a tensor of `graph`.
pub fn edge_of(graph: &Graph, capture: &Capture) -> Option<Edge> {
    let Capture::Tensor { function, name } = capture else { return None };
    if *function != graph.name {
        return None;
    }
    // An argument's name is that of its placeholder, in lower case and with `_` for other characters.
    let placeholder = name.strip_suffix(":0").unwrap_or(name).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let argument = || graph.args.iter().position(|arg| arg.name.eq_ignore_ascii_case(&placeholder)).map(Edge::Arg);
    graph.tensor(name).ok().or_else(argument)
}
