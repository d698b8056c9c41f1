//! The functions that a computation reaches, and their nodes.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::modules::{CALL_MODULE, embedded};
use super::reach::{Cut, Reached, callees, functions_by_name, module_functions, ops_of, symbols};
use crate::error::Result;
use crate::ir::{Module, Value};
use crate::model::{self, Contents, Model, Selection};
use crate::tf::{Edge, Graph, MetaGraph, Node};

/// The functions that a computation reaches.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tree {
    /// Each once. The first is the root: the top-level graph, which has no name, or the entry.
    pub functions: Vec<TreeFunction>,
}

/// A function and its nodes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeFunction {
    /// Its name.
    pub name: String,
    /// Those that the computation reaches.
    pub nodes: Vec<TreeNode>,
}

/// A TensorFlow node or a StableHLO op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeNode {
    /// Its name.
    pub name: String,
    /// Its type.
    pub op: String,
    /// A name that starts with `^` is only waited for.
    pub inputs: Vec<String>,
    /// The functions that it calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
}

/// With a `depth`, only the functions that fewer than so many calls lead to.
pub fn tree(model: &Model, selection: &Selection, depth: Option<usize>) -> Result<Tree> {
    let functions = || match &model.contents {
        Contents::Checkpoint(_) => Err(model.has_no_graph()),
        Contents::StableHlo(module) => {
            Ok(of_module(module, &model::function(module, selection.signature.as_deref())?.name, ""))
        }
        Contents::TensorFlow(graphs) => of_graph(model::meta_graph(graphs, selection.tags.as_deref())?, selection),
    };
    let mut functions = functions().map_err(|error| error.in_file(&model.path))?;
    if let Some(depth) = depth {
        // A function is listed after its nearest caller.
        let mut levels: FxHashMap<String, usize> = FxHashMap::default();
        functions.retain(|function| {
            let level = levels.get(&function.name).copied().unwrap_or(0);
            for name in function.nodes.iter().flat_map(|row| &row.calls) {
                levels.entry(name.clone()).or_insert(level + 1);
            }
            level < depth
        });
    }
    Ok(Tree { functions })
}

fn of_graph(model: &MetaGraph, selection: &Selection) -> Result<Vec<TreeFunction>> {
    let mut functions = Vec::new();
    let mut in_modules = Vec::new();
    for (graph, nodes) in Reached::from_cut(model, &Cut::selected(model, selection)?)?.graphs() {
        let mut rows = Vec::new();
        for node in nodes {
            let mut row = row(model, graph, node);
            if node.op == CALL_MODULE
                && let Ok(module) = embedded(node)
            {
                let prefix = format!("{}/{}", graph.name, node.name);
                row.calls.insert(0, format!("{prefix}@main"));
                in_modules.extend(of_module(&module, "main", &prefix));
            }
            rows.push(row);
        }
        functions.push(TreeFunction { name: graph.name.clone(), nodes: rows });
    }
    functions.extend(in_modules);
    Ok(functions)
}

fn row(model: &MetaGraph, graph: &Graph, node: &Node) -> TreeNode {
    let input = |edge: &Edge| match *edge {
        Edge::Node { node, port: 0 } => graph.nodes[node].name.to_string(),
        Edge::Node { node, port } => format!("{}:{port}", graph.nodes[node].name),
        Edge::Arg(index) => graph.args[index].name.clone(),
    };
    let controls = node.controls.iter().map(|&control| format!("^{}", graph.nodes[control].name));
    TreeNode {
        name: node.name.to_string(),
        op: node.op.clone(),
        inputs: node.inputs.iter().map(input).chain(controls).collect(),
        calls: callees(model, node).into_iter().map(str::to_owned).collect(),
    }
}

fn of_module(module: &Module, entry: &str, prefix: &str) -> Vec<TreeFunction> {
    let by_name = functions_by_name(module);
    let value = |value: &Value| format!("%{}", value.index());
    let row = |op: &crate::ir::Op| {
        let results = op.results.iter().map(value).collect::<Vec<_>>().join(", ");
        let called = symbols(op).into_iter().filter(|(_, name)| by_name.contains_key(name));
        TreeNode {
            name: op.loc.name().map(|name| format!("{results} {name}")).unwrap_or(results),
            op: op.call_target().map_or(op.name().to_owned(), |target| format!("{} @{target}", op.name())),
            inputs: op.operands.iter().map(value).collect(),
            calls: called.map(|(_, name)| format!("{prefix}@{name}")).collect(),
        }
    };
    let listed = |function: &crate::ir::Function| TreeFunction {
        name: format!("{prefix}@{}", function.name),
        nodes: ops_of(function).into_iter().map(row).collect(),
    };
    module_functions(module, entry).into_iter().map(listed).collect()
}
