//! A TensorFlow model's signatures exactly as its file has them, which is what `saved_model_cli` shows.

use std::collections::{BTreeMap, BTreeSet};

use super::reach::Reached;
use crate::error::{Result, Term, choices};
use crate::model::{Contents, Model, Selection, meta_graph};
use crate::tf::MetaGraph;
use crate::tf::proto::{DataType, SignatureDef, TensorInfo, tensor_info};

/// A MetaGraph as it is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredGraph {
    /// In the order of the file.
    pub tags: Vec<String>,
    /// With those that are no computations, such as `__saved_model_init_op`.
    pub signatures: BTreeMap<String, StoredSignature>,
    /// The op types of the graph and of the functions that it reaches; empty unless they were asked for.
    pub ops: BTreeSet<String>,
}

/// A `SignatureDef`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredSignature {
    /// By key.
    pub inputs: BTreeMap<String, StoredTensor>,
    /// By key.
    pub outputs: BTreeMap<String, StoredTensor>,
    /// Such as `tensorflow/serving/predict`.
    pub method: String,
}

/// A `TensorInfo`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredTensor {
    /// Such as `DT_FLOAT`.
    pub dtype: &'static str,
    /// `None` for an unknown rank; a dynamic size is -1.
    pub shape: Option<Vec<i64>>,
    /// Empty for a sparse or composite tensor.
    pub name: String,
}

/// Every MetaGraph, sorted by tags, and every signature; or only those that `selection` names.
pub fn stored(model: &Model, selection: &Selection, with_ops: bool) -> Result<Vec<StoredGraph>> {
    let Contents::TensorFlow(graphs) = &model.contents else {
        let error = error!(Usage, "only a TensorFlow graph has stored signatures").in_file(&model.path);
        return Err(error.hint(wording![Term::Summarize, " describes any model"]));
    };
    let list = || {
        let chosen = match &selection.tags {
            Some(tags) => std::slice::from_ref(meta_graph(graphs, Some(tags))?),
            None => graphs,
        };
        chosen
            .iter()
            .map(|graph| stored_graph(graph, selection.signature.as_deref(), with_ops))
            .collect::<Result<Vec<_>>>()
    };
    let mut listed = list().map_err(|error| error.in_file(&model.path))?;
    listed.sort_by(|a, b| a.tags.cmp(&b.tags));
    Ok(listed)
}

fn stored_graph(graph: &MetaGraph, wanted: Option<&str>, with_ops: bool) -> Result<StoredGraph> {
    let definitions = &graph.proto.signature_def;
    if let Some(name) = wanted.filter(|name| !definitions.contains_key(*name)) {
        let options = choices(name, definitions.keys().map(String::as_str));
        return Err(error!(Usage, "there is no signature `{name}`").hint(options));
    }
    let chosen = definitions.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
    Ok(StoredGraph {
        tags: graph.proto.meta_info_def.as_ref().map(|info| info.tags.clone()).unwrap_or_default(),
        signatures: chosen.map(|(name, definition)| (name.clone(), stored_signature(definition))).collect(),
        ops: if with_ops { op_types(graph)? } else { BTreeSet::new() },
    })
}

fn op_types(graph: &MetaGraph) -> Result<BTreeSet<String>> {
    let reached = Reached::new(graph, vec![true; graph.graph()?.nodes.len()], &[])?;
    let nodes = reached.graphs().flat_map(|(graph, _)| &graph.nodes);
    Ok(nodes.map(|node| &node.op).filter(|op| !graph.has_function(op)).cloned().collect())
}

fn stored_signature(definition: &SignatureDef) -> StoredSignature {
    let tensors = |infos: &BTreeMap<String, TensorInfo>| {
        infos.iter().map(|(key, info)| (key.clone(), stored_tensor(info))).collect()
    };
    StoredSignature {
        inputs: tensors(&definition.inputs),
        outputs: tensors(&definition.outputs),
        method: definition.method_name.clone(),
    }
}

fn stored_tensor(info: &TensorInfo) -> StoredTensor {
    let shape = info.tensor_shape.clone().unwrap_or_default();
    StoredTensor {
        dtype: DataType::try_from(info.dtype).unwrap_or_default().as_str_name(),
        shape: (!shape.unknown_rank).then(|| shape.dim.iter().map(|dim| dim.size).collect()),
        name: if let Some(tensor_info::Value::Name(name)) = &info.value { name.clone() } else { String::new() },
    }
}
