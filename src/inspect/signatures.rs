//! What a model takes and gives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::defaults;
use super::features::{Feature, features};
use super::reach::Cut;
use crate::error::Result;
use crate::lower::Extent;
use crate::model::{Contents, Model, Port, Selection, ShapeSource, describe_shape, function_ports, graph_ports};
use crate::source::Message;
use crate::tf::{self, MetaGraph};

/// The name under which a bare GraphDef's placeholders and unconsumed nodes are listed.
pub const BARE_GRAPH: &str = "default";
/// What a computation is called that is taken without being asked for.
pub const DEFAULT_NAMES: [&str; 2] = ["serving_default", "main"];

/// What a model takes and gives.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Signatures {
    /// One for each MetaGraph, or one for a whole StableHLO module.
    pub meta_graphs: Vec<TagSet>,
}

/// The signatures of one MetaGraph.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TagSet {
    /// Sorted.
    pub tags: Vec<String>,
    /// By name.
    pub signatures: BTreeMap<String, Signature>,
}

/// The inputs and outputs of a signature or a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// By key.
    pub inputs: BTreeMap<String, Spec>,
    /// By key.
    pub outputs: BTreeMap<String, Spec>,
    /// Such as `tensorflow/serving/predict`; may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub method: String,
}

/// An input or an output, as it is declared.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spec {
    /// TensorFlow's Python name for its element type.
    pub dtype: String,
    /// `None` for an unknown rank; a dynamic dimension is `None`.
    pub shape: Option<Vec<Option<i64>>>,
    /// `None` for a composite value, which has `components`.
    pub tensor: Option<String>,
    /// The tensors that a composite value is made of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// For a composite value: `sparse`, `ragged` or `composite`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// What an input is if it is not fed: nested lists or, for a large value, a text with its shape and hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// For an input that is parsed as a tf.Example: what is read from it, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub features: BTreeMap<String, Feature>,
}

impl Spec {
    /// `[?, 224, 3]`, unless the rank is unknown.
    pub fn shape_text(&self) -> Option<String> {
        let extents = self.shape.as_ref()?.iter().map(|size| size.map_or(Extent::Dynamic, Extent::Fixed));
        Some(describe_shape(&extents.collect::<Vec<_>>()))
    }

    /// `float32`, or `ragged float32`.
    pub fn type_name(&self) -> String {
        let encoding = self.encoding.as_ref().filter(|encoding| **encoding != self.dtype);
        encoding.map_or(self.dtype.clone(), |encoding| format!("{encoding} {}", self.dtype))
    }
}

pub fn signatures(model: &Model) -> Result<Signatures> {
    let meta_graphs = match &model.contents {
        Contents::TensorFlow(graphs) => graphs.iter().map(from_meta_graph).collect::<Result<_>>()?,
        Contents::StableHlo(module) => {
            let public = module.functions.iter().filter(|function| function.is_public());
            let signatures = public.map(|function| (function.name.to_string(), from_ports(function_ports(function))));
            vec![TagSet { tags: Vec::new(), signatures: signatures.collect() }]
        }
        Contents::Checkpoint(_) => return Err(model.has_no_graph()),
    };
    Ok(Signatures { meta_graphs })
}

/// Like [`signatures`], with the features of Examples. Only a model that takes strings has its graph read for that.
pub fn with_features(model: &Model) -> Result<Signatures> {
    let mut report = signatures(model)?;
    if let Contents::TensorFlow(graphs) = &model.contents {
        graphs.iter().zip(&mut report.meta_graphs).for_each(|(graph, own)| add_features(graph, &mut own.signatures));
    }
    Ok(report)
}

pub fn add_features(graph: &MetaGraph, signatures: &mut BTreeMap<String, Signature>) {
    for spec in signatures.values_mut().flat_map(|signature| signature.inputs.values_mut()) {
        if let Some(tensor) = spec.tensor.as_ref().filter(|_| spec.dtype == tf::DataType::STRING.name()) {
            spec.features = features(graph, tensor);
        }
    }
}

pub fn from_meta_graph(graph: &MetaGraph) -> Result<TagSet> {
    let spec = |(key, spec): (&String, &tf::TensorSpec)| {
        let tf::TensorSpec { tensor, components, encoding, data_type, shape, default, .. } = spec.clone();
        let dtype = if data_type == tf::DataType::INVALID && tensor.is_none() { "composite" } else { data_type.name() };
        let default = default.as_ref().map(defaults::shown);
        let encoding = encoding.map(str::to_owned);
        (
            key.clone(),
            Spec { dtype: dtype.into(), shape, tensor, components, encoding, default, features: BTreeMap::new() },
        )
    };
    let mut signatures = BTreeMap::new();
    for (name, tf::Signature { inputs, outputs, method }) in &graph.signatures {
        let inputs = inputs.iter().map(spec).collect();
        let outputs = outputs.iter().map(spec).collect();
        signatures.insert(name.clone(), Signature { inputs, outputs, method: method.clone() });
    }
    if signatures.is_empty() && graph.message != Message::SavedModel {
        let (inputs, mut outputs) = graph_ports(graph, &Selection::default())?;
        // A saver's result is no part of the computation.
        let top = graph.graph()?;
        let cut = Cut::selected(graph, &Selection::default())?;
        let needed = cut.needed(top, &[]);
        let is_needed =
            |port: &Port| top.tensor(&port.tensor).ok().and_then(tf::Edge::node).is_some_and(|node| needed[node]);
        outputs.retain(is_needed);
        signatures.insert(BARE_GRAPH.into(), from_ports((inputs, outputs)));
    }
    Ok(TagSet { tags: graph.tags.clone(), signatures })
}

fn from_ports((inputs, outputs): (Vec<Port>, Vec<Port>)) -> Signature {
    let size = |extent: Extent| if let Extent::Fixed(size) = extent { Some(size) } else { None };
    let spec = |port: Port| {
        let known = port.shape.filter(|_| port.shape_source != ShapeSource::ScalarOrUnknown);
        let shape = known.map(|extents| extents.into_iter().map(size).collect());
        (
            port.key,
            Spec {
                dtype: port.type_name.into(),
                shape,
                tensor: Some(port.tensor),
                components: Vec::new(),
                encoding: None,
                default: port.default.as_ref().map(defaults::shown),
                features: BTreeMap::new(),
            },
        )
    };
    let inputs = inputs.into_iter().map(spec).collect();
    let outputs = outputs.into_iter().map(spec).collect();
    Signature { inputs, outputs, method: String::new() }
}
