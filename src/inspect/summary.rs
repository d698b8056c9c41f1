//! A model at a glance.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::assets::{Asset, assets};
use super::exported::exported_functions;
use super::modules::module_nodes;
use super::reach::{all_graphs, ops_of};
use super::signatures::{DEFAULT_NAMES, Signature, add_features, from_meta_graph, signatures};
use super::variables::{Variable, any_meta_graph, variables};
use crate::error::{Error, ErrorKind, Result};
use crate::mlir;
use crate::model::{Contents, Model, Selection};
use crate::source::Message;
use crate::tf::MetaGraph;

/// Each conversion takes time in proportion to the whole model.
const MOST_CONVERTED: usize = 32;

/// A model at a glance.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// `saved_model`, `meta_graph`, `graph_def`, `tf_dialect`, `checkpoint` or `stablehlo`.
    pub kind: &'static str,
    /// Of the program that wrote it.
    pub tensorflow_version: Option<String>,
    /// The GraphDef version of the program that wrote it.
    pub producer: Option<i32>,
    /// Of every MetaGraph.
    pub tag_sets: Vec<Vec<String>>,
    /// Of the MetaGraph that the rest describes.
    pub tags: Vec<String>,
    /// By name.
    pub signatures: BTreeMap<String, Signature>,
    /// Without signatures: the attributes that Python can call after loading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callable_from_python: Vec<String>,
    /// Whether each signature converts, for at most the first 32.
    pub conversion: BTreeMap<String, Conversion>,
    /// TensorFlow nodes or StableHLO ops.
    pub nodes: usize,
    /// In the library or the module.
    pub functions: usize,
    /// Without the optimizer's.
    pub variables: Total,
    /// The optimizer's variables.
    pub optimizer_slots: Total,
    /// Those large enough to be weights.
    pub constants: Total,
    /// The files beside the graph and the weights.
    pub assets: Vec<Asset>,
    /// The four hashes of TensorFlow's `Fingerprint.singleprint()`.
    pub fingerprint: Option<String>,
    /// How many embedded modules there are of each StableHLO version.
    pub modules: BTreeMap<String, usize>,
    /// Why the weights could not be counted. Their totals are then zero.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    pub weights_error: Option<Error>,
}

fn as_text<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::to_string).serialize(serializer)
}

/// The size of some weights together.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// How many they are.
    pub tensors: usize,
    /// Their elements.
    pub parameters: u64,
    /// The size of those.
    pub bytes: u64,
}

/// Whether a signature converts to StableHLO, splits, or only runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Conversion {
    /// With the default options.
    pub converts: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// If it does not convert: whether it has a dense core that [`crate::Format::Split`] writes.
    pub splits: bool,
    /// Whether it is known to run. That may take inputs to tell, if a rank is unknown.
    pub runs: bool,
}

impl Conversion {
    fn of(model: &Model, selection: &Selection) -> Result<Self> {
        fn unless_ours<T>(outcome: Result<T>) -> Result<Result<T>> {
            match outcome {
                Err(error) if error.kind() == ErrorKind::Internal => Err(error),
                outcome => Ok(outcome),
            }
        }
        let computation = model.select(selection);
        let reason = unless_ours(computation.clone().and_then(|computation| computation.convert()))?.err();
        let refused = computation.ok().filter(|_| reason.is_some());
        let splits = refused
            .as_ref()
            .map(|computation| unless_ours(computation.split()))
            .transpose()?
            .is_some_and(|split| split.is_ok());
        let runs = match refused {
            Some(computation) if !splits => unless_ours(computation.general_program(None))?.is_ok(),
            _ => splits || reason.is_none(),
        };
        Ok(Self { converts: reason.is_none(), reason: reason.map(|error| error.message().to_owned()), splits, runs })
    }
}

pub fn kind(model: &Model) -> &'static str {
    match &model.contents {
        Contents::Checkpoint(_) => "checkpoint",
        Contents::StableHlo(_) => "stablehlo",
        Contents::TensorFlow(graphs) if graphs[0].dialect.is_some() => "tf_dialect",
        Contents::TensorFlow(graphs) => match graphs[0].message {
            Message::SavedModel => "saved_model",
            Message::MetaGraph => "meta_graph",
            Message::Graph => "graph_def",
        },
    }
}

fn total<'a>(rows: impl Iterator<Item = &'a Variable>) -> Total {
    rows.fold(Total::default(), |total, row| Total {
        tensors: total.tensors + 1,
        parameters: total.parameters.saturating_add(row.elements),
        bytes: total.bytes.saturating_add(row.bytes),
    })
}

pub fn summary(model: &Model, tags: Option<&[String]>) -> Result<Summary> {
    let mut summary = Summary { kind: kind(model), ..Summary::default() };
    match variables(model, tags, &[], false) {
        Ok(weights) => {
            summary.variables = total(weights.variables.iter().filter(|row| !row.optimizer_slot));
            summary.optimizer_slots = total(weights.variables.iter().filter(|row| row.optimizer_slot));
            summary.constants = total(weights.constants.iter());
        }
        // A clone without its large files still has a graph and signatures to show.
        Err(error) => summary.weights_error = Some(error),
    }
    let mut selection = Selection::default();
    let mut has_names = true;
    match &model.contents {
        Contents::Checkpoint(_) => {}
        Contents::StableHlo(module) => {
            summary.signatures = signatures(model)?.meta_graphs.remove(0).signatures;
            summary.functions = module.functions.len();
            summary.nodes = module.functions.iter().map(|function| ops_of(function).len()).sum();
        }
        Contents::TensorFlow(graphs) => {
            let graph = any_meta_graph(model, graphs, tags)?;
            summary.tag_sets = graphs.iter().map(|graph| graph.tags.clone()).collect();
            summary.describe(graph)?;
            selection.tags = Some(graph.tags.clone());
            has_names = !graph.signatures.is_empty();
        }
    }
    for name in summary.foremost_signatures().into_iter().take(MOST_CONVERTED).map(str::to_owned).collect::<Vec<_>>() {
        selection.signature = has_names.then(|| name.clone());
        summary.conversion.insert(name, Conversion::of(model, &selection)?);
    }
    Ok(summary)
}

impl Summary {
    /// The name of the default signature, and then the others in order.
    pub fn foremost_signatures(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.signatures.keys().map(String::as_str).collect();
        names.sort_by_key(|name| !DEFAULT_NAMES.contains(name));
        names
    }

    fn describe(&mut self, graph: &MetaGraph) -> Result<()> {
        let graphs = all_graphs(graph)?;
        self.tensorflow_version = Some(graph.tensorflow_version.clone()).filter(|version| !version.is_empty());
        self.producer = Some(graph.producer()?);
        self.tags = graph.tags.clone();
        self.signatures = from_meta_graph(graph)?.signatures;
        add_features(graph, &mut self.signatures);
        if self.signatures.is_empty() {
            let exported = exported_functions(graph)?;
            // Each trace of a function is also listed, as `f#1` or `f.trace_1`.
            let is_trace =
                |path: &str| path.rsplit_once(['#', '.']).is_some_and(|(owner, _)| exported.contains_key(owner));
            self.callable_from_python = exported.keys().filter(|path| !is_trace(path)).cloned().collect();
        }
        self.nodes = graphs.iter().map(|graph| graph.nodes.len()).sum();
        self.functions = graphs.len() - 1;
        self.assets = assets(graph)?;
        self.fingerprint = graph.fingerprint()?.map(|hashes| {
            let program = hashes.graph_def_program_hash;
            let signature = hashes.signature_def_hash;
            format!("{program}/{signature}/{}/{}", hashes.saved_object_graph_hash, hashes.checkpoint_hash)
        });
        for (_, node) in module_nodes(graph)? {
            let version = node.bytes("module").ok().and_then(|data| mlir::artifact_version(data));
            *self.modules.entry(version.map_or("unversioned".into(), |version| version.to_string())).or_default() += 1;
        }
        Ok(())
    }
}
