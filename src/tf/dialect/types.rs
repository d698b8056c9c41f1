//! The types of the text, as TensorFlow's element types and shapes.

use super::bindings::Bindings;
use crate::error::Result;
use crate::ir::{Dim, TensorType, Type};
use crate::mlir::tensorflow::DialectType;
use crate::text::plural;
use crate::tf::data_type::shape_proto;
use crate::tf::proto::TensorShapeProto;
use crate::tf::{DataType, Shape};

/// The type of a tensor.
#[derive(Clone)]
pub struct ValueType {
    pub data_type: DataType,
    pub shape: Shape,
    /// Whether it is a variable of TensorFlow 1, which each op that takes it reads.
    pub is_reference: bool,
    /// What a resource or a list holds, if the text says.
    pub contents: Option<Box<ValueType>>,
}

impl ValueType {
    pub fn new(data_type: DataType, shape: Shape) -> Self {
        Self { data_type, shape, is_reference: false, contents: None }
    }

    pub fn scalar(data_type: DataType) -> Self {
        Self::new(data_type, Some(vec![]))
    }

    /// A bare element type, which `arith` also computes with, is a scalar.
    pub fn of(ty: &Type, bindings: &Bindings) -> Result<Self> {
        let lacking = || error!(Unsupported, "TensorFlow has no type like {ty}");
        match ty {
            Type::Tensor(tensor) if tensor.quantization.is_none() => Self::stored(tensor),
            Type::Unranked(tensor) if tensor.quantization.is_none() => Ok(Self::new(DataType::of(tensor.dtype)?, None)),
            Type::Scalar(dtype) => Ok(Self::scalar(DataType::of(*dtype)?)),
            Type::Opaque(text) => {
                let DialectType { shape, name, contents } = DialectType::of(text).ok_or_else(lacking)?;
                if let Some(variable) = type_variable(ty) {
                    return Ok(Self::new(bindings.data_type(variable)?, shape));
                }
                let name = name.strip_prefix("tf_type.").ok_or_else(lacking)?;
                let referred = name.strip_suffix("ref");
                Ok(Self {
                    data_type: data_type_named(referred.unwrap_or(name)).ok_or_else(lacking)?,
                    shape,
                    is_reference: referred.is_some(),
                    contents: contents.and_then(|contents| Self::of(&contents, bindings).ok()).map(Box::new),
                })
            }
            _ => Err(lacking()),
        }
    }

    /// A quantized tensor is its stored integers.
    pub fn stored(tensor: &TensorType) -> Result<Self> {
        Ok(Self::new(DataType::of(tensor.dtype)?, Some(tensor.shape.iter().map(Dim::as_static).collect())))
    }

    /// The same shape with another element type.
    pub fn with_data_type(&self, data_type: DataType) -> Self {
        Self::new(data_type, self.shape.clone())
    }

    pub fn shape_proto(&self) -> TensorShapeProto {
        partial_shape_proto(&self.shape)
    }
}

/// `noun` says what the values are.
pub fn require_element_types<'a>(
    noun: &str,
    given: impl IntoIterator<Item = &'a ValueType>,
    declared: &[ValueType],
) -> Result<()> {
    let given: Vec<DataType> = given.into_iter().map(|ty| ty.data_type).collect();
    ensure!(given.len() == declared.len(), "expected {}, found {}", plural(declared.len(), noun), given.len());
    for (position, (given, declared)) in given.into_iter().zip(declared).enumerate() {
        ensure!(given == declared.data_type, "{noun} {position} is {given}, but is declared {}", declared.data_type);
    }
    Ok(())
}

/// The `T` of `tensor<*x!any.T>`.
pub fn type_variable(ty: &Type) -> Option<&str> {
    let Type::Opaque(text) = ty else { return None };
    DialectType::of(text)?.name.strip_prefix("any.")
}

pub fn partial_shape_proto(shape: &Shape) -> TensorShapeProto {
    match shape {
        Some(sizes) => shape_proto(sizes.iter().map(|size| size.unwrap_or(-1))),
        None => TensorShapeProto { dim: vec![], unknown_rank: true },
    }
}

fn data_type_named(name: &str) -> Option<DataType> {
    DataType::named(match name {
        "half" => "float16",
        "f32" => "float32",
        "f64" => "float64",
        other => other,
    })
}
