//! A node's attributes. One that the node lacks has its op's default.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::data_type::{DataType, Shape, shape};
use super::proto::attr_value::Value;
use super::proto::{AttrDef, AttrList, AttrValue, NameAttrList, OpDef, TensorProto};
use super::{Node, constant};
use crate::error::Result;
use crate::ir::Elements;
use crate::tensor::DType;

/// Attributes sorted by name. A `BTreeMap` would take room for eleven in each node.
#[derive(Debug)]
pub struct NodeAttrs(Box<[(String, AttrValue)]>);

impl From<BTreeMap<String, AttrValue>> for NodeAttrs {
    fn from(attrs: BTreeMap<String, AttrValue>) -> Self {
        let mut sorted = Vec::with_capacity(attrs.len());
        sorted.extend(attrs);
        Self(sorted.into())
    }
}

impl NodeAttrs {
    fn get(&self, name: &str) -> Option<&AttrValue> {
        Some(&self.0[self.position(name)?].1)
    }

    /// Where the attribute comes in [`NodeAttrs::iter`].
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by(|(key, _)| key.as_str().cmp(name)).ok()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&String, &AttrValue)> {
        self.0.iter().map(|(name, value)| (name, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.iter().map(|(name, _)| name)
    }
}

impl OpDef {
    /// Whether `attribute` gives the type or the number of some inputs or outputs.
    pub fn describes_arguments_by(&self, attribute: &str) -> bool {
        let arguments = self.input_arg.iter().chain(&self.output_arg);
        arguments.flat_map(|arg| [&arg.type_attr, &arg.type_list_attr, &arg.number_attr]).any(|name| name == attribute)
    }
}

impl Node {
    fn declaration(&self, name: &str) -> Option<&AttrDef> {
        self.def.as_ref()?.attr.iter().find(|attr| attr.name == name)
    }

    fn default(&self, name: &str) -> Option<&AttrValue> {
        self.declaration(name)?.default_value.as_ref()
    }

    /// The attribute as stored, or its default.
    pub fn attr(&self, name: &str) -> Option<&Value> {
        self.attrs.get(name).or_else(|| self.default(name))?.value.as_ref()
    }

    /// Whether the op's definition has an attribute of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.declaration(name).is_some()
    }

    /// Whether the node means the same without the attribute.
    pub fn has_default_value(&self, name: &str) -> bool {
        self.attrs.get(name).is_none_or(|stored| stored.value.is_none() || self.default(name) == Some(stored))
    }

    /// Whether the attribute gives the type or the number of some inputs or outputs.
    pub fn describes_arguments(&self, name: &str) -> bool {
        self.def.as_deref().is_some_and(|def| def.describes_arguments_by(name))
    }

    /// Whether the attribute may change what the node computes, beyond what its inputs and its op's defaults say.
    pub fn may_depend_on(&self, name: &str) -> bool {
        // These are for TensorFlow's runtime and optimisers: placement, recorded shapes, compilation.
        let is_annotation = name.starts_with('_');
        // Graph editors leave this on any op, and the inputs carry their types anyway.
        let is_stray_input_type = name == "T";
        !(is_annotation || is_stray_input_type || self.has_default_value(name) || self.describes_arguments(name))
    }

    /// Such as `line 12`, if the node was read from MLIR text.
    pub fn place(&self) -> Option<&str> {
        self.string(super::dialect::PLACE).ok()
    }

    /// How a message refers to the node: by its name, and by its place if it has one.
    pub fn mentioned(&self) -> String {
        let name = &self.name;
        self.place().map_or_else(|| format!("`{name}`"), |place| format!("`{name}` on {place}"))
    }

    /// Whether the attribute is set or has a default.
    pub fn has(&self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    fn typed<'a, T>(&'a self, name: &str, kind: &str, pick: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
        let value = self.attr(name).ok_or_else(|| error!(Invalid, "the attribute `{name}` is missing"))?;
        pick(value).ok_or_else(|| error!(Invalid, "the attribute `{name}` is not {kind}"))
    }

    /// One kind of a list's items. A list that holds another kind is an error, not an empty list.
    fn list<'a, T>(&'a self, name: &str, kind: &str, pick: impl FnOnce(&'a AttrList) -> &'a [T]) -> Result<&'a [T]> {
        self.typed(name, kind, |value| {
            let Value::List(list) = value else { return None };
            let AttrList { s, i, f, b, r#type, shape, tensor, func } = &**list;
            let total = s.len() + i.len() + f.len() + b.len() + r#type.len() + shape.len() + tensor.len() + func.len();
            Some(pick(list)).filter(|items| items.len() == total)
        })
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        self.typed(name, "an integer", |value| if let Value::I(value) = value { Some(*value) } else { None })
    }

    pub fn ints(&self, name: &str) -> Result<&[i64]> {
        self.list(name, "a list of integers", |list| &list.i)
    }

    pub fn float(&self, name: &str) -> Result<f32> {
        self.typed(name, "a float", |value| if let Value::F(value) = value { Some(*value) } else { None })
    }

    pub fn floats(&self, name: &str) -> Result<&[f32]> {
        self.list(name, "a list of floats", |list| &list.f)
    }

    pub fn bool(&self, name: &str) -> Result<bool> {
        self.typed(name, "a boolean", |value| if let Value::B(value) = value { Some(*value) } else { None })
    }

    /// A string attribute that need not be text, such as a serialised module.
    pub fn bytes(&self, name: &str) -> Result<&Bytes> {
        self.typed(name, "a string", |value| if let Value::S(bytes) = value { Some(bytes) } else { None })
    }

    pub fn string(&self, name: &str) -> Result<&str> {
        text(name, self.bytes(name)?)
    }

    pub fn strings(&self, name: &str) -> Result<Vec<&str>> {
        self.list(name, "a list of strings", |list| &list.s)?.iter().map(|bytes| text(name, bytes)).collect()
    }

    /// Any type, strings, resources and variants included.
    pub fn data_type(&self, name: &str) -> Result<DataType> {
        self.typed(name, "a type", |value| if let Value::Type(ty) = value { Some(DataType::new(*ty)) } else { None })
    }

    pub fn data_types(&self, name: &str) -> Result<Vec<DataType>> {
        Ok(self.list(name, "a list of types", |list| &list.r#type)?.iter().copied().map(DataType::new).collect())
    }

    /// The length of a list of types, in constant time.
    pub(super) fn type_count(&self, name: &str) -> Result<usize> {
        Ok(self.list(name, "a list of types", |list| &list.r#type)?.len())
    }

    /// A numeric type; a quantized one gives its storage integer.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        self.data_type(name)?.dtype()
    }

    pub fn shape(&self, name: &str) -> Result<Shape> {
        self.typed(name, "a shape", |value| if let Value::Shape(proto) = value { Some(shape(proto)) } else { None })
    }

    pub fn shapes(&self, name: &str) -> Result<Vec<Shape>> {
        Ok(self.list(name, "a list of shapes", |list| &list.shape)?.iter().map(shape).collect())
    }

    pub fn tensor_proto(&self, name: &str) -> Result<&TensorProto> {
        self.typed(name, "a tensor", |value| if let Value::Tensor(tensor) = value { Some(&**tensor) } else { None })
    }

    /// A numeric constant. A splat is not expanded: see [`Elements::is_splat`].
    pub fn tensor(&self, name: &str) -> Result<Elements> {
        constant::elements(self.tensor_proto(name)?)
    }

    /// A function's name.
    pub fn func(&self, name: &str) -> Result<&str> {
        self.typed(name, "a function", |value| if let Value::Func(func) = value { Some(&*func.name) } else { None })
    }

    /// The functions in its attributes, each with the attribute's name.
    pub fn function_attrs(&self) -> Vec<(&str, &NameAttrList)> {
        let mut found = Vec::new();
        let mut pending: Vec<_> = self.attrs.iter().rev().collect();
        while let Some((name, attr)) = pending.pop() {
            let functions = match &attr.value {
                Some(Value::Func(function)) => std::slice::from_ref(function),
                Some(Value::List(list)) => &list.func,
                _ => continue,
            };
            for function in functions.iter().filter(|function| !function.name.is_empty()) {
                found.push((name.as_str(), function));
                pending.extend(&function.attr);
            }
        }
        found
    }

    /// The names of those functions.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.function_attrs().into_iter().map(|(_, function)| function.name.as_str())
    }

    pub fn funcs(&self, name: &str) -> Result<Vec<&str>> {
        Ok(self.list(name, "a list of functions", |list| &list.func)?.iter().map(|func| &*func.name).collect())
    }
}

fn text<'a>(name: &str, bytes: &'a Bytes) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| error!(Invalid, "the attribute `{name}` is not UTF-8 text"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_attribute_fits_in_a_cache_line() {
        assert!(size_of::<super::AttrValue>() <= 64);
    }
}
