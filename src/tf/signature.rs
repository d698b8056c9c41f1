//! Signatures: the named inputs and outputs of a MetaGraph.

use std::collections::BTreeMap;

use super::data_type::{DataType, Shape, shape};
use super::proto::tensor_info::Value;
use super::proto::{self, SignatureDef, TensorInfo, TensorProto, TypeSpecClass, TypeSpecProto};

/// One input or output.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorSpec {
    /// `node:port`; `None` for a sparse, ragged or other composite value.
    pub tensor: Option<String>,
    /// The tensors that a composite value is made of.
    pub components: Vec<String>,
    /// For a composite value: `sparse`, `ragged` or `composite`.
    pub encoding: Option<&'static str>,
    pub data_type: DataType,
    pub shape: Shape,
    /// False if the signature leaves the shape to the graph, as hand-written ones do.
    pub states_shape: bool,
    /// What an input is if a caller leaves it out.
    pub default: Option<TensorProto>,
}

/// Inputs and outputs, sorted bytewise by key.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub inputs: BTreeMap<String, TensorSpec>,
    pub outputs: BTreeMap<String, TensorSpec>,
    pub method: String,
}

impl Signature {
    pub(super) fn new(def: &SignatureDef) -> Self {
        let specs = |infos: &BTreeMap<String, TensorInfo>| -> BTreeMap<String, TensorSpec> {
            infos.iter().map(|(key, info)| (key.clone(), TensorSpec::new(info))).collect()
        };
        let mut inputs = specs(&def.inputs);
        for (key, spec) in &mut inputs {
            spec.default = def.defaults.get(key).cloned();
        }
        Self { inputs, outputs: specs(&def.outputs), method: def.method_name.clone() }
    }
}

impl TensorSpec {
    fn new(info: &TensorInfo) -> Self {
        let tensor = if let Some(Value::Name(name)) = &info.value { Some(name.clone()) } else { None };
        let mut spec = Self {
            components: if tensor.is_some() { Vec::new() } else { tensors_of(info) },
            encoding: matches!(info.value, Some(Value::CooSparse(_))).then_some("sparse"),
            tensor,
            data_type: DataType::new(info.dtype),
            shape: info.tensor_shape.as_ref().and_then(shape),
            states_shape: info.tensor_shape.is_some(),
            default: None,
        };
        if let Some(Value::CompositeTensor(composite)) = &info.value {
            spec.describe_composite(proto::decode(&composite.type_spec).unwrap_or_default());
        }
        spec
    }

    /// The state of a sparse or ragged tensor's type starts with its shape and its element type.
    fn describe_composite(&mut self, ty: TypeSpecProto) {
        use proto::structured_value::Value as State;
        self.shape = None;
        self.encoding = Some(match ty.type_spec_class() {
            TypeSpecClass::SparseTensorSpec => "sparse",
            TypeSpecClass::RaggedTensorSpec => "ragged",
            _ => "composite",
        });
        if let Some(State::TupleValue(state)) = ty.type_state.and_then(|state| state.value)
            && let [first, second, ..] = &state.values[..]
            && let (Some(State::TensorShapeValue(dims)), Some(State::TensorDtypeValue(dtype))) =
                (&first.value, &second.value)
        {
            self.shape = shape(dims);
            self.data_type = DataType::new(*dtype);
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
