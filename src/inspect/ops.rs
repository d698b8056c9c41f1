//! The types of op that a model uses, with counts.

use std::collections::BTreeSet;

use serde::Serialize;

use super::modules::{CALL_MODULE, embedded};
use super::reach::{Cut, Reached, all_graphs, module_functions, ops_of};
use super::tally;
use crate::error::Result;
use crate::ir::{Function, Op, OpKind};
use crate::lower;
use crate::model::{self, Contents, Model, Selection};
use crate::tf::Node;

/// The types of op that a model uses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ops {
    /// The most frequent first.
    pub ops: Vec<OpCount>,
}

/// How often one type of op is used.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpCount {
    /// A TensorFlow op type, or a name such as `stablehlo.add`.
    pub op: String,
    /// Nodes, each counted once however often its function is called.
    pub count: usize,
    /// Whether the type has a lowering. A node may still be refused for its attributes or element types.
    pub convertible: bool,
    /// Whether it runs here, as those that convert do, and those on strings and tables.
    pub runs: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counted {
    /// What the selection reaches, embedded modules included.
    Reached,
    /// Each node of the graph and the library.
    All,
}

pub fn ops(model: &Model, selection: &Selection, which: Counted) -> Result<Ops> {
    let all = which == Counted::All;
    let counted = || {
        let mut found = Vec::new();
        match &model.contents {
            Contents::Checkpoint(_) => return Err(model.has_no_graph()),
            Contents::StableHlo(module) if all => found.extend(module_ops(module.functions.iter().collect())),
            Contents::StableHlo(module) => {
                let entry = model::function(module, selection.signature.as_deref())?;
                found.extend(module_ops(module_functions(module, &entry.name)));
            }
            Contents::TensorFlow(graphs) => {
                let graph = model::meta_graph(graphs, selection.tags.as_deref())?;
                let nodes: Vec<&Node> = if all {
                    all_graphs(graph)?.into_iter().flat_map(|graph| &graph.nodes).collect()
                } else {
                    let reached = Reached::from_cut(graph, &Cut::selected(graph, selection)?)?;
                    reached.graphs().flat_map(|(_, nodes)| nodes).collect()
                };
                for node in nodes {
                    let module = (node.op == CALL_MODULE && !all).then(|| embedded(node));
                    let is_known = lower::has_lowering(&node.op) || graph.has_function(&node.op);
                    found.push((node.op.clone(), is_known && !matches!(module, Some(Err(_)))));
                    if let Some(Ok(module)) = module {
                        found.extend(module_ops(module_functions(&module, "main")));
                    }
                }
            }
        }
        Ok(found)
    };
    let found = counted().map_err(|error: crate::Error| error.in_file(&model.path))?;
    let refused: BTreeSet<String> = found.iter().filter(|(_, converts)| !converts).map(|(op, _)| op.clone()).collect();
    let counts = tally(found.into_iter().map(|(op, _)| op));
    let row = |(op, count): (String, usize)| {
        let convertible = !refused.contains(&op);
        OpCount { convertible, runs: convertible || lower::runs_on_host(&op), op, count }
    };
    Ok(Ops { ops: counts.into_iter().map(row).collect() })
}

fn module_ops(functions: Vec<&Function>) -> Vec<(String, bool)> {
    let converts = |op: &Op| op.kind != OpKind::Foreign || super::effects::of_op(op).is_none();
    functions.into_iter().flat_map(ops_of).map(|op| (op.name().to_owned(), converts(op))).collect()
}
