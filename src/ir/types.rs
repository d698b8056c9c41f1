//! The types of values.

use std::fmt;
use std::sync::Arc;

use super::Dim;
use crate::error::Result;
use crate::tensor::{DType, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Tensor(TensorType),
    Token,
    Tuple(Vec<Type>),
    /// A type that the IR does not model, as MLIR prints it.
    Opaque(Arc<str>),
}

/// A ranked tensor type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    /// For a quantized tensor, the storage type.
    pub dtype: DType,
    pub shape: Vec<Dim>,
    pub quantization: Option<Arc<Quantization>>,
    /// An upper bound for each dynamic dimension that has one; empty if the type has no bounds.
    pub bounds: Vec<Option<i64>>,
}

/// How stored integers stand for real numbers: `(stored - zero_point) * scale`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub expressed: DType,
    /// `None` for one scale and zero point over the whole tensor.
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
    pub storage_min: i64,
    pub storage_max: i64,
}

impl Eq for Quantization {}

impl std::hash::Hash for Quantization {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.expressed, self.axis, &self.zero_points).hash(state);
    }
}

impl TensorType {
    pub fn new(dtype: DType, shape: impl Into<Vec<Dim>>) -> Self {
        Self { dtype, shape: shape.into(), quantization: None, bounds: Vec::new() }
    }

    pub fn fixed(dtype: DType, shape: &[usize]) -> Self {
        Self::new(dtype, shape.iter().map(|&size| Dim::Static(size as i64)).collect::<Vec<_>>())
    }

    pub fn of(tensor: &Tensor) -> Self {
        Self::fixed(tensor.dtype(), tensor.shape())
    }

    /// The same element type, quantization included, in another shape.
    pub fn with_shape(&self, shape: impl Into<Vec<Dim>>) -> Self {
        Self { quantization: self.quantization.clone(), ..Self::new(self.dtype, shape) }
    }

    /// The same shape with a plain element type.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, quantization: None, ..self.clone() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_static(&self) -> bool {
        self.shape.iter().all(Dim::is_static)
    }

    pub fn static_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|dim| usize::try_from(dim.as_static()?).ok()).collect()
    }
}

impl Type {
    pub fn as_tensor(&self) -> Option<&TensorType> {
        if let Type::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn tensor(&self) -> Result<&TensorType> {
        self.as_tensor().ok_or_else(|| error!(Invalid, "expected a ranked tensor, found {self}"))
    }
}

impl From<TensorType> for Type {
    fn from(tensor: TensorType) -> Type {
        Type::Tensor(tensor)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.shape.iter().try_for_each(|dim| write!(f, "{dim}x"))?;
        write!(f, "{}>", self.dtype.mlir_name())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Tensor(tensor) => tensor.fmt(f),
            Type::Token => f.write_str("!stablehlo.token"),
            Type::Tuple(items) => {
                write!(f, "tuple<{}>", items.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            }
            Type::Opaque(text) => f.write_str(text),
        }
    }
}
