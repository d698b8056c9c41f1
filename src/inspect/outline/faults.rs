//! Faults in the parts of a graph that an outline leaves out. A model with one does not equal a model that loads.
//!
//! Snapshots store these words, so they are fixed.

use crate::inspect::check::on_cycle;
use crate::ir::{Module, Type};
use crate::lower::names::callee;
use crate::tf::{CALL_OPS, Graph, MetaGraph, Node};

/// Control edges that order nothing are left out, even if they close a cycle.
pub fn of_graph(graph: &Graph) -> Option<&'static str> {
    let has_control_edges = graph.nodes.iter().any(|node| !node.controls.is_empty());
    (has_control_edges && on_cycle(graph).is_some()).then_some("a cycle")
}

/// `is_skipped` for a copy or a call, whose attributes are left out.
pub fn of_node(model: &MetaGraph, node: &Node, is_skipped: bool) -> Option<&'static str> {
    if node.attrs.iter().any(|(name, attr)| attr.value.is_none() && !name.starts_with('_')) {
        return Some("an attribute without a value");
    }
    if is_skipped && node.input_count().ok() != Some(node.inputs.len()) {
        return Some("a call or a copy with other inputs than it declares");
    }
    let called = callee(model, node).filter(|_| is_skipped && CALL_OPS.contains(&&*node.op));
    let results = model.function(called?).ok()?.returns.len();
    (node.output_count().ok() != Some(results)).then_some("a call with other results than its function gives")
}

/// The op's inputs are the last tensors that `main` takes.
pub fn of_module_call(node: &Node, module: &Module) -> Option<&'static str> {
    let taken: Vec<_> = module.function("main")?.arg_types().filter_map(Type::as_tensor).collect();
    let given = node.data_types("Tin").unwrap_or_default();
    let mut pairs = given.iter().rev().zip(taken.iter().rev());
    let are_alike =
        given.len() == node.inputs.len() && pairs.all(|(given, taken)| given.dtype().ok() == Some(taken.dtype));
    (!are_alike).then_some("a module that takes other types than it is given")
}
