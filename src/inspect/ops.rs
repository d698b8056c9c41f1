//! The types of op that a model uses, with counts.

use serde::Serialize;

use super::modules::{CALL_MODULE, embedded};
use super::reach::{Cut, Reached, all_graphs, module_functions, ops_of};
use super::tally;
use crate::error::Result;
use crate::ir::{Function, Op, OpKind};
use crate::lower;
use crate::model::{self, Contents, Model, Selection};
use crate::tf::Node;

#[derive(Serialize)]
pub struct Ops {
    /// The most frequent first.
    pub ops: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub op: String,
    /// Nodes, each counted once however often its function is called.
    pub count: usize,
    /// Whether the type has a lowering. A node may still be refused for its attributes or element types.
    pub convertible: bool,
}

/// What the selection reaches, embedded modules included; with `all`, each node of the graph and the library.
pub fn ops(model: &Model, selection: &Selection, all: bool) -> Result<Ops> {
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
                    found.push((node.op.clone(), lower::has_lowering(&node.op) || graph.has_function(&node.op)));
                    if node.op == CALL_MODULE && !all {
                        found.extend(module_ops(module_functions(&embedded(node)?, "main")));
                    }
                }
            }
        }
        Ok(tally(found))
    };
    let counts = counted().map_err(|error: crate::Error| error.in_file(&model.path))?;
    Ok(Ops { ops: counts.into_iter().map(|((op, convertible), count)| Row { op, count, convertible }).collect() })
}

fn module_ops(functions: Vec<&Function>) -> Vec<(String, bool)> {
    let converts = |op: &Op| op.kind != OpKind::Foreign || super::effects::of_op(op).is_none();
    functions.into_iter().flat_map(ops_of).map(|op| (op.name().to_owned(), converts(op))).collect()
}
