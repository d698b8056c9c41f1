//! The StableHLO modules that `XlaCallModule` nodes hold.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use serde::Serialize;

use super::reach::{all_graphs, ops_of};
use crate::error::{Error, Result, Term};
use crate::ir::Module;
use crate::mlir;
use crate::model::{self, Contents, Model};
use crate::source::write_whole;
use crate::tf::{Graph, MetaGraph, Node};

pub const CALL_MODULE: &str = "XlaCallModule";

/// The StableHLO modules that `XlaCallModule` nodes hold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Modules {
    /// Those of the graph and of the whole library.
    pub modules: Vec<EmbeddedModule>,
}

/// The module of one `XlaCallModule` node.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EmbeddedModule {
    /// The node's name.
    pub node: String,
    /// The function that the node is in; `None` at the top level.
    pub function: Option<String>,
    /// The version of the op's calling convention.
    pub version: i64,
    /// `None` for a module that is text, or older than portable artifacts.
    pub stablehlo_version: Option<String>,
    /// Those that it was exported for.
    pub platforms: Vec<String>,
    /// The safety checks that its producer turned off.
    pub disabled_checks: Vec<String>,
    /// Its size.
    pub bytes: usize,
    /// The types that `@main` takes.
    pub inputs: Vec<String>,
    /// The types that it gives.
    pub outputs: Vec<String>,
    /// How often each op occurs.
    pub ops: BTreeMap<String, usize>,
    /// How often each target is called.
    pub custom_calls: BTreeMap<String, usize>,
    /// Why the module could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The file that it was extracted to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The module, byte for byte.
    #[serde(skip)]
    pub data: Bytes,
}

impl Modules {
    /// Writes each module, byte for byte, to a numbered file in `folder`.
    pub(crate) fn extract(&mut self, folder: &Path, model: &Path) -> Result<()> {
        const LONGEST_STEM: usize = 80;
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        for (index, module) in self.modules.iter_mut().enumerate() {
            // A node's name may hold anything, and must not choose where the file goes.
            let stem = module.node.chars().take(LONGEST_STEM).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
            let extension = if mlir::is_bytecode(&module.data) { "mlirbc" } else { "mlir" };
            let path = folder.join(format!("{index}-{}.{extension}", stem.collect::<String>()));
            write_whole(&path, &module.data, &[model])?;
            module.file = Some(path.display().to_string());
        }
        Ok(())
    }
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
            return Err(error.hint(wording![Term::Summarize, " and ", Term::ListOps, " describe it"]));
        }
    };
    Ok(Modules { modules: module_nodes(graph)?.into_iter().map(|(graph, node)| row(graph, node)).collect() })
}

fn row(graph: &Graph, node: &Node) -> EmbeddedModule {
    let strings = |name| node.strings(name).unwrap_or_default().into_iter().map(str::to_owned).collect();
    let data = node.bytes("module").cloned().unwrap_or_default();
    let mut row = EmbeddedModule {
        node: node.name.to_string(),
        function: Some(graph.name.clone()).filter(|name| !name.is_empty()),
        version: node.int("version").unwrap_or(0),
        stablehlo_version: mlir::artifact_version(&data).map(|version| version.to_string()),
        platforms: strings("platforms"),
        disabled_checks: strings("disabled_checks"),
        bytes: data.len(),
        data,
        ..EmbeddedModule::default()
    };
    let module = match embedded(node) {
        Ok(module) => module,
        Err(error) => return EmbeddedModule { error: Some(error.message().to_owned()), ..row },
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
