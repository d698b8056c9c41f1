//! The StableHLO modules that `XlaCallModule` nodes hold.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;

use super::reach::{all_graphs, ops_of};
use crate::error::Result;
use crate::ir::Module;
use crate::mlir;
use crate::model::{self, Contents, Model};
use crate::tf::{Graph, MetaGraph, Node};

pub const CALL_MODULE: &str = "XlaCallModule";

#[derive(Serialize)]
pub struct Modules {
    pub modules: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub node: String,
    /// The function that the node is in; `None` at the top level.
    pub function: Option<String>,
    /// The version of the op's calling convention.
    pub version: i64,
    /// `None` for a module that is text, or older than portable artifacts.
    pub stablehlo_version: Option<String>,
    pub platforms: Vec<String>,
    pub disabled_checks: Vec<String>,
    pub bytes: usize,
    /// The types of `@main`.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub ops: BTreeMap<String, usize>,
    pub custom_calls: BTreeMap<String, usize>,
    /// Why the module could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The file that it was extracted to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip)]
    pub data: Bytes,
}

/// The module of an `XlaCallModule` node, not verified.
pub fn embedded(node: &Node) -> Result<Module> {
    let module = node.bytes("module").and_then(mlir::read);
    module.map_err(|error| error.context(format_args!("the module of `{}`", node.name)))
}

/// Every `XlaCallModule` node of the graph and the library.
pub fn module_nodes(model: &MetaGraph) -> Result<Vec<(&Graph, &Node)>> {
    let nodes = all_graphs(model)?.into_iter().flat_map(|graph| graph.nodes.iter().map(move |node| (graph, node)));
    Ok(nodes.filter(|(_, node)| node.op == CALL_MODULE).collect())
}

pub fn modules(model: &Model, tags: Option<&[String]>) -> Result<Modules> {
    let graph = match &model.contents {
        Contents::TensorFlow(graphs) => model::meta_graph(graphs, tags).map_err(|error| error.in_file(&model.path))?,
        Contents::Checkpoint(_) => return Err(model.has_no_graph()),
        Contents::StableHlo(_) => {
            let error = error!(Usage, "this is a StableHLO module itself, and embeds none").in_file(&model.path);
            return Err(error.hint("`tfinspect summary` and `tfinspect ops` describe it"));
        }
    };
    Ok(Modules { modules: module_nodes(graph)?.into_iter().map(|(graph, node)| row(graph, node)).collect() })
}

fn row(graph: &Graph, node: &Node) -> Row {
    let strings = |name| node.strings(name).unwrap_or_default().into_iter().map(str::to_owned).collect();
    let data = node.bytes("module").cloned().unwrap_or_default();
    let mut row = Row {
        node: node.name.to_string(),
        function: Some(graph.name.clone()).filter(|name| !name.is_empty()),
        version: node.int("version").unwrap_or(0),
        stablehlo_version: mlir::artifact_version(&data).map(|version| version.to_string()),
        platforms: strings("platforms"),
        disabled_checks: strings("disabled_checks"),
        bytes: data.len(),
        data,
        ..Row::default()
    };
    let module = match embedded(node) {
        Ok(module) => module,
        Err(error) => return Row { error: Some(error.message().to_owned()), ..row },
    };
    if let Some(main) = module.function("main") {
        row.inputs = main.arg_types().map(ToString::to_string).collect();
        row.outputs = main.result_types.iter().map(ToString::to_string).collect();
    }
    for op in module.functions.iter().flat_map(ops_of) {
        *row.ops.entry(op.name().to_owned()).or_default() += 1;
        if let Some(target) = op.call_target() {
            *row.custom_calls.entry(target.to_owned()).or_default() += 1;
        }
    }
    row
}
