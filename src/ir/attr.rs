//! Attributes: the constant parameters of ops, functions and modules.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;

use super::{TensorType, Type};
use crate::error::Result;
use crate::tensor::{DType, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    Bool(bool),
    Int(i64, DType),
    /// The bits of the value as an `f64`, and its type.
    Float(u64, DType),
    /// Usually text, but a `backend_config` may hold any bytes.
    Str(Bytes),
    Ints(Vec<i64>),
    Bools(Vec<bool>),
    Dense(Elements),
    Array(Vec<Attr>),
    Dict(Attrs),
    Type(Type),
    /// A function's name, without the `@`.
    Symbol(Arc<str>),
    /// A StableHLO enum and one of its cases, as in `#stablehlo<comparison_direction LT>`.
    Enum(&'static str, &'static str),
    /// A structured attribute, as in `#stablehlo.output_operand_alias<operand_index = 0, ..>`.
    Record(&'static str, Attrs),
    /// An attribute that the IR does not model, as MLIR prints it.
    Opaque(Arc<str>),
}

/// A constant tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Elements {
    /// Always static.
    pub ty: TensorType,
    /// A scalar when all elements are the same; else of the type's shape.
    pub data: Tensor,
}

impl Elements {
    pub fn is_splat(&self) -> bool {
        self.data.shape().is_empty()
    }

    /// The number of elements, saturating.
    pub fn count(&self) -> usize {
        self.ty.static_shape().and_then(|shape| crate::tensor::element_count(&shape)).unwrap_or(usize::MAX)
    }

    /// The tensor with a splat written out. Check [`Elements::count`] first if it comes from a file.
    pub fn expand(&self) -> Result<Tensor> {
        if !self.is_splat() {
            return Ok(self.data.clone());
        }
        let shape = self.ty.static_shape().unwrap_or_default();
        Tensor::new(self.data.dtype(), shape, self.data.as_bytes().repeat(self.count()))
    }
}

impl From<Tensor> for Elements {
    fn from(data: Tensor) -> Self {
        Self { ty: TensorType::of(&data), data }
    }
}

impl Attr {
    pub fn float(value: f64, dtype: DType) -> Attr {
        Attr::Float(value.to_bits(), dtype)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Attr::Str(bytes) => std::str::from_utf8(bytes).ok(),
            Attr::Symbol(name) => Some(name),
            Attr::Enum(_, case) => Some(case),
            _ => None,
        }
    }
}

impl From<bool> for Attr {
    fn from(value: bool) -> Attr {
        Attr::Bool(value)
    }
}

impl From<i64> for Attr {
    fn from(value: i64) -> Attr {
        Attr::Int(value, DType::I64)
    }
}

impl From<usize> for Attr {
    fn from(value: usize) -> Attr {
        Attr::Int(value as i64, DType::I64)
    }
}

impl From<&str> for Attr {
    fn from(text: &str) -> Attr {
        Attr::Str(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl From<Vec<i64>> for Attr {
    fn from(values: Vec<i64>) -> Attr {
        Attr::Ints(values)
    }
}

impl From<&[usize]> for Attr {
    fn from(values: &[usize]) -> Attr {
        Attr::Ints(values.iter().map(|&value| value as i64).collect())
    }
}

impl From<Tensor> for Attr {
    fn from(tensor: Tensor) -> Attr {
        Attr::Dense(tensor.into())
    }
}

/// Named attributes, sorted by name.
///
/// An op's own attributes are flat, under the names of its newest VHLO version; an absent one has
/// its default. They are read through [`super::views`]. The getters here are for those views, the codecs and free-form
/// dictionaries, and give `None` for an attribute that is absent or of another kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Vec<(Cow<'static, str>, Attr)>);

impl Attrs {
    pub fn new() -> Self {
        Self::default()
    }

    /// The attributes of an argument or a result that has this key.
    pub fn keyed(key: &str) -> Self {
        Self::new().with("tf_saved_model.index_path", Attr::Array(vec![Attr::from(key)]))
    }

    /// The inverse of [`Attrs::keyed`].
    pub fn key(&self) -> Option<&str> {
        if let Attr::Array(path) = self.get("tf_saved_model.index_path")?
            && let [key] = &path[..]
        {
            key.as_str()
        } else {
            None
        }
    }

    pub fn with(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Attr>) -> Self {
        self.set(name, value);
        self
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(key, _)| (**key).cmp(name))
    }

    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Attr>) {
        let name = name.into();
        match self.position(&name) {
            Ok(index) => self.0[index].1 = value.into(),
            Err(index) => self.0.insert(index, (name, value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        self.position(name).ok().map(|index| self.0.remove(index).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Attr) -> bool) {
        self.0.retain(|(name, value)| keep(name, value));
    }

    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.position(name).ok().map(|index| &self.0[index].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Attr> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        if let Attr::Int(value, _) = self.get(name)? { Some(*value) } else { None }
    }

    pub fn float(&self, name: &str) -> Option<f64> {
        if let Attr::Float(bits, _) = self.get(name)? { Some(f64::from_bits(*bits)) } else { None }
    }

    /// True for `true` and for a unit attribute.
    pub fn flag(&self, name: &str) -> bool {
        matches!(self.get(name), Some(Attr::Bool(true) | Attr::Unit))
    }

    /// A string, a symbol's name or an enum's case.
    pub fn str(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// A list of integers or booleans; a dense table such as `padding` is flattened.
    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        const MOST_SPLAT_INTS: usize = 1 << 20;
        match self.get(name)? {
            Attr::Ints(values) => Some(values.clone()),
            Attr::Bools(values) => Some(values.iter().map(|&value| i64::from(value)).collect()),
            Attr::Dense(elements) if elements.count() <= MOST_SPLAT_INTS => Some(elements.expand().ok()?.to_ints()),
            _ => None,
        }
    }

    pub fn dense(&self, name: &str) -> Option<&Elements> {
        if let Attr::Dense(elements) = self.get(name)? { Some(elements) } else { None }
    }

    pub fn dict(&self, name: &str) -> Option<&Attrs> {
        if let Attr::Dict(attrs) = self.get(name)? { Some(attrs) } else { None }
    }
}
