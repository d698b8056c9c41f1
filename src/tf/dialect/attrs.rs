//! The attributes of the text, as the values that a node has.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::bindings::{Bindings, as_tensor};
use super::types::{ValueType, partial_shape_proto};
use crate::error::Result;
use crate::ir::{Attr, Attrs};
use crate::mlir::Style;
use crate::mlir::tensorflow::DialectAttr;
use crate::tensor::{DType, Tensor};
use crate::tf::data_type::{shape_proto, static_shape};
use crate::tf::proto::attr_value::Value;
use crate::tf::proto::{self, AttrList, AttrValue, NameAttrList, TensorProto};
use crate::tf::{DataType, constant, text};

pub type NodeAttrs = BTreeMap<String, Value>;

pub fn string(text: &str) -> Value {
    Value::S(Bytes::copy_from_slice(text.as_bytes()))
}

pub fn function(name: &str) -> Value {
    Value::Func(NameAttrList { name: name.to_owned(), ..Default::default() })
}

pub fn shapes(types: &[ValueType]) -> Value {
    Value::List(AttrList { shape: types.iter().map(ValueType::shape_proto).collect(), ..Default::default() }.into())
}

/// `None` if an item is of a kind that no list holds.
pub fn list(items: impl IntoIterator<Item = Value>) -> Option<Value> {
    let mut list = AttrList::default();
    for item in items {
        match item {
            Value::S(bytes) => list.s.push(bytes),
            Value::I(number) => list.i.push(number),
            Value::F(number) => list.f.push(number),
            Value::B(flag) => list.b.push(flag),
            Value::Type(number) => list.r#type.push(number),
            Value::Shape(shape) => list.shape.push(shape),
            Value::Tensor(tensor) => list.tensor.push(*tensor),
            Value::Func(function) => list.func.push(function),
            Value::List(_) | Value::Placeholder(_) => return None,
        }
    }
    Some(Value::List(list.into()))
}

pub fn as_proto(attrs: NodeAttrs) -> BTreeMap<String, AttrValue> {
    attrs.into_iter().map(|(name, value)| (name, AttrValue { value: Some(value) })).collect()
}

pub fn values(attrs: &Attrs, bindings: &Bindings) -> Result<NodeAttrs> {
    let named = |(name, attr): (&str, &Attr)| {
        let converted = value(attr, bindings).map_err(|error| error.context(format_args!("the attribute `{name}`")))?;
        Ok((name.to_owned(), converted))
    };
    attrs.iter().map(named).collect()
}

/// What TensorFlow has no value for is kept as its text, so that it is still compared, and refused where it is read.
fn value(attr: &Attr, bindings: &Bindings) -> Result<Value> {
    let known = match attr {
        Attr::Unit => Some(Value::B(true)),
        Attr::Bool(flag) => Some(Value::B(*flag)),
        Attr::Int(number, _) => Some(Value::I(*number)),
        Attr::Float(bits, _) => Some(Value::F(f64::from_bits(*bits) as f32)),
        Attr::Str(bytes) => Some(demangled(bytes).unwrap_or_else(|| Value::S(bytes.clone()))),
        Attr::Ints(numbers) => list(numbers.iter().copied().map(Value::I)),
        Attr::Bools(flags) => list(flags.iter().copied().map(Value::B)),
        Attr::Dense(elements) => Some(Value::Tensor(constant::from_elements(elements)?.into())),
        Attr::Array(items) => list(items.iter().map(|item| value(item, bindings)).collect::<Result<Vec<_>>>()?),
        Attr::Type(ty) => ValueType::of(ty, bindings).ok().map(|ty| Value::Type(ty.data_type.number())),
        Attr::Symbol(name) => Some(function(name)),
        Attr::Opaque(text) if let Some(attr) = DialectAttr::of(text)? => dialect_value(attr, bindings)?,
        Attr::Opaque(_) | Attr::Dict(_) | Attr::Enum(..) | Attr::Record(..) => None,
    };
    Ok(known.unwrap_or_else(|| string(&Style::default().attr(attr).to_string())))
}

fn dialect_value(attr: DialectAttr, bindings: &Bindings) -> Result<Option<Value>> {
    Ok(match attr {
        DialectAttr::Shape(shape) => Some(Value::Shape(partial_shape_proto(&shape))),
        DialectAttr::Function(name, attrs) => {
            Some(Value::Func(NameAttrList { name: name.to_string(), attr: as_proto(values(&attrs, bindings)?) }))
        }
        DialectAttr::Placeholder(name) => Some(bindings.attr(&name)?),
        DialectAttr::MangledTensor(mangled) => {
            let message = str::from_utf8(&mangled).ok().and_then(|text| text.strip_prefix("tftensor$"));
            let message = message.ok_or_else(|| error!(Invalid, "the bytes of this constant are no TensorProto"))?;
            Some(Value::Tensor(parsed::<TensorProto>(message, "tensorflow.TensorProto")?.into()))
        }
        DialectAttr::Strings(shape, string_val) => {
            let tensor_shape = Some(shape_proto(shape.into_iter()));
            let dtype = DataType::STRING.number();
            Some(Value::Tensor(TensorProto { dtype, tensor_shape, string_val, ..Default::default() }.into()))
        }
        DialectAttr::Ints(numbers) => list(numbers.into_iter().map(Value::I)),
    })
}

/// Older text writes types and shapes as strings.
fn demangled(bytes: &[u8]) -> Option<Value> {
    if let Some(name) = bytes.strip_prefix(b"tfdtype$") {
        return Some(Value::Type(proto::DataType::from_str_name(str::from_utf8(name).ok()?)?.into()));
    }
    let message = str::from_utf8(bytes.strip_prefix(b"tfshape$")?).ok()?;
    parsed(message, "tensorflow.TensorShapeProto").ok().map(Value::Shape)
}

fn parsed<M: prost::Message + Default>(message: &str, name: &str) -> Result<M> {
    // A place in that message is none in the file.
    let damaged = |error: crate::Error| error!(Invalid, "{}", error.message());
    proto::decode(&text::encoded(message, proto::descriptor_named(name)?).map_err(damaged)?)
}

/// The value of a constant, which must fit the type that is declared for it.
pub fn tensor_of_type(attr: &Attr, declared: &ValueType, bindings: &Bindings) -> Result<TensorProto> {
    let tensor = tensor(attr, declared.data_type, bindings)?;
    let own = DataType::new(tensor.dtype);
    let wanted = declared.data_type;
    // Plain integers may stand for quantized ones.
    let is_alike = own == wanted || (own.storage().is_some() && own.storage() == wanted.storage());
    ensure!(is_alike, "its value is {own}, but is declared {wanted}");
    let shape = static_shape(tensor.tensor_shape.as_ref())?;
    let admits = |sizes: &Vec<Option<i64>>| {
        let mut pairs = sizes.iter().zip(&shape);
        sizes.len() == shape.len() && pairs.all(|(size, &own)| size.is_none_or(|size| size == own as i64))
    };
    ensure!(declared.shape.as_ref().is_none_or(admits), "its value has the shape {shape:?}, but is declared another");
    Ok(TensorProto { dtype: wanted.number(), ..tensor })
}

/// A tensor, for `arith` a bare number, or in an op's definition an attribute of the node.
fn tensor(attr: &Attr, wanted: DataType, bindings: &Bindings) -> Result<TensorProto> {
    let scalar = match *attr {
        Attr::Bool(flag) => Tensor::from_ints(DType::Bool, [], &[flag.into()]),
        Attr::Int(number, dtype) => Tensor::from_ints(dtype, [], &[number]),
        Attr::Float(bits, dtype) => Tensor::from_floats(dtype, [], &[f64::from_bits(bits)]),
        Attr::Opaque(ref text) if let Some(DialectAttr::Placeholder(name)) = DialectAttr::of(text)? => {
            let constant = as_tensor(bindings.attr(&name)?, wanted);
            return constant.map_err(|error| error.context(format_args!("the attribute `{name}`")));
        }
        _ if let Value::Tensor(tensor) = value(attr, bindings)? => return Ok(*tensor),
        _ => bail!(Unsupported, "its value is no dense tensor"),
    };
    constant::from_elements(&scalar.into())
}
