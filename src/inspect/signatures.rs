//! What a model takes and gives.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Result;
use crate::lower::Extent;
use crate::model::{Contents, Model, Port, Selection, function_ports, graph_ports};
use crate::tf::{self, MetaGraph};

/// The name under which a bare GraphDef's placeholders and unconsumed nodes are listed.
const BARE_GRAPH: &str = "default";

#[derive(Serialize)]
pub struct Signatures {
    pub meta_graphs: Vec<TagSet>,
}

#[derive(Serialize)]
pub struct TagSet {
    pub tags: Vec<String>,
    pub signatures: BTreeMap<String, Signature>,
}

#[derive(Serialize)]
pub struct Signature {
    pub inputs: BTreeMap<String, Spec>,
    pub outputs: BTreeMap<String, Spec>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub method: String,
}

#[derive(Serialize)]
pub struct Spec {
    pub dtype: &'static str,
    pub shape: tf::Shape,
    /// `None` for a composite value, which has `components`.
    pub tensor: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
}

pub fn signatures(model: &Model) -> Result<Signatures> {
    let meta_graphs = match &model.contents {
        Contents::TensorFlow(graphs) => graphs.iter().map(tag_set).collect::<Result<_>>()?,
        Contents::StableHlo(module) => {
            let public = module.functions.iter().filter(|function| function.is_public());
            let signatures = public.map(|function| (function.name.to_string(), from_ports(function_ports(function))));
            vec![TagSet { tags: Vec::new(), signatures: signatures.collect() }]
        }
        Contents::Checkpoint(_) => return Err(model.has_no_graph()),
    };
    Ok(Signatures { meta_graphs })
}

fn tag_set(graph: &MetaGraph) -> Result<TagSet> {
    let spec = |(key, spec): (&String, &tf::TensorSpec)| {
        let tf::TensorSpec { tensor, components, data_type, shape } = spec.clone();
        let dtype = if data_type == tf::DataType::INVALID && tensor.is_none() { "composite" } else { data_type.name() };
        (key.clone(), Spec { dtype, shape, tensor, components })
    };
    let mut signatures = BTreeMap::new();
    for (name, tf::Signature { inputs, outputs, method }) in &graph.signatures {
        let (inputs, outputs) = (inputs.iter().map(spec).collect(), outputs.iter().map(spec).collect());
        signatures.insert(name.clone(), Signature { inputs, outputs, method: method.clone() });
    }
    if signatures.is_empty() && graph.proto.meta_info_def.is_none() {
        signatures.insert(BARE_GRAPH.into(), from_ports(graph_ports(graph, &Selection::default())?));
    }
    Ok(TagSet { tags: graph.tags.clone(), signatures })
}

fn from_ports((inputs, outputs): (Vec<Port>, Vec<Port>)) -> Signature {
    let size = |extent: Extent| if let Extent::Fixed(size) = extent { Some(size) } else { None };
    let spec = |port: Port| {
        let shape = port.shape.map(|extents| extents.into_iter().map(size).collect());
        (port.key, Spec { dtype: port.type_name, shape, tensor: Some(port.tensor), components: Vec::new() })
    };
    let (inputs, outputs) = (inputs.into_iter().map(spec).collect(), outputs.into_iter().map(spec).collect());
    Signature { inputs, outputs, method: String::new() }
}
