//! Signatures: the named inputs and outputs of a MetaGraph.

use std::collections::BTreeMap;

use super::data_type::{DataType, Shape, shape};
use super::proto::tensor_info::Value;
use super::proto::{SignatureDef, TensorInfo};

/// One input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// `node:port`; `None` for a sparse, ragged or other composite value.
    pub tensor: Option<String>,
    /// The tensors that a composite value is made of.
    pub components: Vec<String>,
    pub data_type: DataType,
    pub shape: Shape,
}

/// Inputs and outputs, sorted bytewise by key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub inputs: BTreeMap<String, TensorSpec>,
    pub outputs: BTreeMap<String, TensorSpec>,
    pub method: String,
}

impl Signature {
    pub(super) fn new(def: &SignatureDef) -> Self {
        let specs = |infos: &BTreeMap<String, TensorInfo>| {
            infos.iter().map(|(key, info)| (key.clone(), TensorSpec::new(info))).collect()
        };
        Self { inputs: specs(&def.inputs), outputs: specs(&def.outputs), method: def.method_name.clone() }
    }
}

impl TensorSpec {
    fn new(info: &TensorInfo) -> Self {
        let tensor = if let Some(Value::Name(name)) = &info.value { Some(name.clone()) } else { None };
        Self {
            components: if tensor.is_some() { Vec::new() } else { tensors_of(info) },
            tensor,
            data_type: DataType::new(info.dtype),
            shape: info.tensor_shape.as_ref().map_or(Some(Vec::new()), shape),
        }
    }
}

fn tensors_of(info: &TensorInfo) -> Vec<String> {
    match info.value.clone() {
        Some(Value::Name(name)) => vec![name],
        Some(Value::CooSparse(coo)) => {
            vec![coo.indices_tensor_name, coo.values_tensor_name, coo.dense_shape_tensor_name]
        }
        Some(Value::CompositeTensor(composite)) => composite.components.iter().flat_map(tensors_of).collect(),
        None => Vec::new(),
    }
}
