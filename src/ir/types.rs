//! The types of values.

use std::fmt;
use std::sync::Arc;

use super::Dim;
use crate::error::Result;
use crate::limits::MAX_RANK;
use crate::tensor::{DType, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Tensor(TensorType),
    Token,
    Tuple(Vec<Type>),
    /// The pending results of an asynchronous op.
    Future(Vec<Type>),
    /// Memory that custom calls share: `memref<..>`.
    Buffer(TensorType),
    /// `tensor<*x..>`, which old modules may hold; the shape is empty.
    Unranked(TensorType),
    /// A bare element type, as an attribute names one.
    Scalar(DType),
    /// Arguments and results.
    Function(Vec<Type>, Vec<Type>),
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

    /// Whether `tensor` has this element type, this rank and each static size.
    pub fn admits(&self, tensor: &Tensor) -> bool {
        let mut sizes = self.shape.iter().zip(tensor.shape());
        (self.dtype, self.rank()) == (tensor.dtype(), tensor.shape().len())
            && sizes.all(|(dim, &size)| dim.as_static().is_none_or(|fixed| fixed == size as i64))
    }

    /// Checks what all arithmetic on shapes relies on: no product of the sizes overflows, even if one is 0.
    pub fn check_sizes(&self) -> Result<()> {
        if self.rank() > MAX_RANK {
            bail!(Limit, "a tensor of rank {} is over the limit of {MAX_RANK}", self.rank());
        }
        let sizes = || self.shape.iter().filter_map(Dim::as_static);
        ensure!(sizes().all(|size| size >= 0), "{self} has a negative size");
        let bytes = sizes().try_fold(self.dtype.size() as i64, |product, size| product.checked_mul(size.max(1)));
        ensure!(bytes.is_some(), "{self} has more elements than can be counted");
        Ok(())
    }
}

impl Type {
    pub fn as_tensor(&self) -> Option<&TensorType> {
        if let Type::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn tensor(&self) -> Result<&TensorType> {
        self.as_tensor().ok_or_else(|| error!(Invalid, "expected a ranked tensor, found {self}"))
    }

    /// The type as it is written, and as another builder may take it.
    pub fn without_symbols(&self) -> Type {
        match self {
            Type::Tensor(tensor) => {
                let shape = tensor.shape.iter().map(|dim| dim.as_static().map_or(Dim::Unknown, Dim::Static)).collect();
                TensorType { shape, ..tensor.clone() }.into()
            }
            Type::Tuple(items) => Type::Tuple(items.iter().map(Type::without_symbols).collect()),
            other => other.clone(),
        }
    }
}

impl From<TensorType> for Type {
    fn from(tensor: TensorType) -> Type {
        Type::Tensor(tensor)
    }
}

/// Items between commas.
pub struct Commas<I>(pub I);

impl<I: Clone + IntoIterator<Item: fmt::Display>> fmt::Display for Commas<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        self.0.clone().into_iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", separator(index)))
    }
}

/// The shortest decimal that reads back as `value`, with the point that MLIR needs.
pub fn decimal(value: impl fmt::Debug) -> String {
    let text = format!("{value:?}");
    if text.contains('.') { text } else { text.replacen('e', ".0e", 1) }
}

impl TensorType {
    fn write_shape_and_element(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.iter().try_for_each(|dim| write!(f, "{dim}x"))?;
        let Some(quantization) = &self.quantization else { return f.write_str(self.dtype.mlir_name()) };
        let Quantization { expressed, axis, scales, zero_points, storage_min, storage_max } = &**quantization;
        write!(f, "!quant.uniform<{}{}", if self.dtype.is_signed() { 'i' } else { 'u' }, self.dtype.bits())?;
        if self.dtype.int_range() != (i128::from(*storage_min), i128::from(*storage_max)) {
            write!(f, "<{storage_min}:{storage_max}>")?;
        }
        let parameters = Commas(scales.iter().zip(zero_points).map(|(scale, zero_point)| match zero_point {
            0 => decimal(scale),
            _ => format!("{}:{zero_point}", decimal(scale)),
        }));
        match axis {
            Some(axis) => write!(f, ":{}:{axis}, {{{parameters}}}>", expressed.mlir_name()),
            None => write!(f, ":{}, {parameters}>", expressed.mlir_name()),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.write_shape_and_element(f)?;
        if !self.bounds.is_empty() {
            let bounds = self.bounds.iter().map(|bound| bound.map_or(Dim::Unknown, Dim::Static));
            write!(f, ", #stablehlo.bounds<{}>", Commas(bounds))?;
        }
        f.write_str(">")
    }
}

/// Writes the type as MLIR does.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Tensor(tensor) => tensor.fmt(f),
            Type::Token => f.write_str("!stablehlo.token"),
            Type::Tuple(items) => write!(f, "tuple<{}>", Commas(items)),
            Type::Future(items) => write!(f, "!stablehlo.future<{}>", Commas(items)),
            Type::Buffer(tensor) | Type::Unranked(tensor) => {
                f.write_str(if matches!(self, Type::Buffer(_)) { "memref<" } else { "tensor<*x" })?;
                tensor.write_shape_and_element(f)?;
                f.write_str(">")
            }
            Type::Scalar(dtype) => f.write_str(dtype.mlir_name()),
            Type::Function(args, results) => write!(f, "({}) -> ({})", Commas(args), Commas(results)),
            Type::Opaque(text) => f.write_str(text),
        }
    }
}
