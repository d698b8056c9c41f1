//! Attribute values as short text that is equal just when their meaning is.

use bytes::Bytes;

use super::listing::{Listing, string_text};
use crate::inspect::stats::digest;
use crate::ir::{Attr, Elements};
use crate::mlir::Style;
use crate::tensor::{Tensor, digest_of_strings};
use crate::tf::proto::attr_value::Value;
use crate::tf::proto::{AttrList, NameAttrList, StructuredValue, TensorProto, TensorShapeProto, structured_value};
use crate::tf::{self, DataType, MetaGraph, Node};

/// Longer values are written as a hash.
const MOST_ELEMENTS: usize = 16;
const MOST_BYTES: usize = 200;

/// An integer constant with fewer elements is a shape or a list of axes, not a weight.
const LEAST_INTEGER_WEIGHT: usize = 64;
/// A larger constant whose elements are all equal is not written out to serve as a weight.
const MOST_SPLAT_WEIGHT: usize = 1 << 16;

/// The constant's value, if it counts as a weight: several floats, or many integers.
pub fn as_weight(elements: &Elements) -> Option<Tensor> {
    let dtype = elements.data.dtype();
    let least = if dtype.real().is_float() { 2 } else { LEAST_INTEGER_WEIGHT };
    let count = elements.count();
    if count < least || (count > MOST_SPLAT_WEIGHT && is_uniform(&elements.data)) {
        return None;
    }
    elements.expand().ok()
}

pub fn is_uniform(tensor: &Tensor) -> bool {
    let bytes = tensor.as_bytes();
    let width = tensor.dtype().size();
    !bytes.is_empty() && bytes[width..] == bytes[..bytes.len() - width]
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn shortened(text: String) -> String {
    if text.len() <= MOST_BYTES {
        return text;
    }
    format!("{}… #{}", text.chars().take(40).collect::<String>(), digest(text.as_bytes()))
}

pub fn elements(elements: &Elements) -> String {
    let data = &elements.data;
    let shape = elements.ty.static_shape().unwrap_or_default();
    let values = match data.len() {
        _ if is_uniform(data) => data.show(0),
        length @ ..=MOST_ELEMENTS => list((0..length).map(|index| data.show(index))),
        _ => format!("#{}", digest(data.as_bytes())),
    };
    if shape.is_empty() { format!("{} {values}", data.dtype()) } else { format!("{}{shape:?} {values}", data.dtype()) }
}

fn string(bytes: &Bytes) -> String {
    if bytes.len() > MOST_BYTES { format!("#{}", digest(bytes)) } else { format!("'{}'", bytes.escape_ascii()) }
}

fn shape(proto: &TensorShapeProto) -> String {
    let size = |size: i64| if size < 0 { "?".to_owned() } else { size.to_string() };
    if proto.unknown_rank { "unknown".into() } else { list(proto.dim.iter().map(|dim| size(dim.size))) }
}

pub fn tensor(proto: &TensorProto) -> String {
    if let Ok(numbers) = tf::constant_elements(proto) {
        return elements(&numbers);
    }
    let data_type = DataType::new(proto.dtype);
    let sizes = proto.tensor_shape.as_ref().filter(|shape| !shape.dim.is_empty()).map(shape).unwrap_or_default();
    if data_type != DataType::STRING || !proto.tensor_content.is_empty() {
        return format!("{data_type}{sizes} #{}", digest(&prost::Message::encode_to_vec(proto)));
    }
    // The last string that is listed repeats to fill the shape.
    let mut strings = proto.string_val.as_slice();
    while let [.., before, last] = strings
        && before == last
    {
        strings = &strings[..strings.len() - 1];
    }
    match strings {
        [] => format!("string{sizes} ''"),
        [only] => format!("string{sizes} {}", string(only)),
        _ if strings.len() <= MOST_ELEMENTS => shortened(format!("string{sizes} {}", list(strings.iter().map(string)))),
        _ => format!("string{sizes} #{}", digest_of_strings(strings)),
    }
}

/// The elements of a constant, unless it is longer than what the file lists.
pub fn tensor_listing(proto: &TensorProto) -> Option<Listing> {
    if let Ok(numbers) = tf::constant_elements(proto) {
        return Some(Listing::Tensor(numbers.data));
    }
    if proto.tensor_content.is_empty() {
        let bytes = proto.string_val.iter().map(|string| &string[..]);
        return Tensor::from_strings([proto.string_val.len()], bytes).ok().map(Listing::Tensor);
    }
    tf::constant_tensor(proto).ok().map(Listing::Tensor)
}

/// The items of an attribute. Anything but a list or a tensor is one item.
pub fn tf_listing(model: &MetaGraph, value: &Value) -> Option<Listing> {
    match value {
        Value::Tensor(proto) => tensor_listing(proto),
        Value::S(bytes) => Some(Listing::Texts(vec![string_text(bytes)])),
        Value::List(list) => Some(Listing::Texts(items(model, list))),
        _ => None,
    }
}

pub fn ir_listing(attr: &Attr) -> Option<Listing> {
    Some(match attr {
        Attr::Dense(dense) => Listing::Tensor(dense.data.clone()),
        Attr::Ints(values) => Listing::Texts(values.iter().map(i64::to_string).collect()),
        Attr::Str(bytes) => Listing::Texts(vec![string_text(bytes)]),
        other => Listing::Texts(vec![Style::default().attr(other).to_string()]),
    })
}

/// A function of the library is written without its generated name: its body is part of the outline.
fn function(model: &MetaGraph, function: &NameAttrList) -> String {
    let name = if model.has_function(&function.name) { "function" } else { &function.name };
    let set = function.attr.iter().filter(|(name, _)| !name.starts_with('_'));
    let attrs = set.filter_map(|(name, attr)| Some(format!(" {name}={}", tf_attr(model, attr.value.as_ref()?))));
    format!("{name}{}", attrs.collect::<String>())
}

fn items(model: &MetaGraph, list: &AttrList) -> Vec<String> {
    let AttrList { s, i, f, b, r#type, shape: shapes, tensor: tensors, func } = list;
    (s.iter().map(string))
        .chain(i.iter().map(i64::to_string))
        .chain(f.iter().map(|value| format!("{value:?}")))
        .chain(b.iter().map(bool::to_string))
        .chain(r#type.iter().map(|&number| DataType::new(number).to_string()))
        .chain(shapes.iter().map(shape))
        .chain(tensors.iter().map(tensor))
        .chain(func.iter().map(|named| function(model, named)))
        .collect()
}

pub fn tf_attr(model: &MetaGraph, value: &Value) -> String {
    match value {
        Value::S(bytes) => string(bytes),
        Value::I(value) => value.to_string(),
        Value::F(value) => format!("{value:?}"),
        Value::B(value) => value.to_string(),
        Value::Type(number) => DataType::new(*number).to_string(),
        Value::Shape(proto) => shape(proto),
        Value::Tensor(proto) => tensor(proto),
        Value::Placeholder(name) => format!("${name}"),
        Value::Func(named) => function(model, named),
        Value::List(listed) => shortened(list(items(model, listed).into_iter())),
    }
}

/// The type and the shape that a variable, a placeholder or a constant states.
pub fn declaration(model: &MetaGraph, node: &Node) -> String {
    let stated = ["dtype", "shape"].into_iter().filter_map(|name| node.attr(name));
    stated.map(|value| tf_attr(model, value)).collect::<Vec<_>>().join(" ")
}

/// The values and specs that a Python function takes or gives, without the names of its tensors, which are generated.
pub fn structure(value: &StructuredValue) -> String {
    use structured_value::Value::*;
    let of = |value: Option<&StructuredValue>| value.map(structure).unwrap_or_default();
    let spec =
        |dtype, sizes: &Option<_>| format!("{}{}", DataType::new(dtype), sizes.as_ref().map(shape).unwrap_or_default());
    match &value.value {
        None | Some(NoneValue(_)) => "None".into(),
        Some(Float64Value(number)) => format!("{number:?}"),
        Some(Int64Value(number)) => number.to_string(),
        Some(StringValue(text)) => string_text(text.as_bytes()),
        Some(BoolValue(flag)) => flag.to_string(),
        Some(TensorShapeValue(sizes)) => shape(sizes),
        Some(TensorDtypeValue(dtype)) => DataType::new(*dtype).to_string(),
        Some(TensorSpecValue(own)) => spec(own.dtype, &own.shape),
        Some(BoundedTensorSpecValue(own)) => {
            spec(own.dtype, &own.shape) + &list(own.minimum.iter().chain(&own.maximum).map(tensor))
        }
        Some(TypeSpecValue(own)) => own.type_spec_class_name.clone() + &of(own.type_state.as_deref()),
        Some(ListValue(items) | TupleValue(items)) => list(items.values.iter().map(structure)),
        Some(DictValue(dict)) => list(dict.fields.iter().map(|(key, value)| format!("{key}={}", structure(value)))),
        Some(NamedTupleValue(tuple)) => {
            list(tuple.values.iter().map(|pair| format!("{}={}", pair.key, of(pair.value.as_ref()))))
        }
        Some(TensorValue(proto) | NumpyValue(proto)) => tensor(proto),
    }
}

/// As with [`tf_attr`], a function's name is left out.
pub fn ir_attr(attr: &Attr, is_function: &dyn Fn(&str) -> bool) -> String {
    match attr {
        Attr::Dense(dense) => elements(dense),
        Attr::Ints(values) => shortened(format!("{values:?}")),
        Attr::Int(value, _) => value.to_string(),
        Attr::Str(bytes) => string(bytes),
        Attr::Enum(_, case) => (*case).to_owned(),
        Attr::Symbol(name) if is_function(name) => "function".into(),
        Attr::Array(items) => shortened(list(items.iter().map(|item| ir_attr(item, is_function)))),
        Attr::Dict(attrs) | Attr::Record(_, attrs) => {
            // `called_func` is the generated name of a TensorFlow function that `called_index` also gives.
            let kept = attrs.iter().filter(|(name, _)| *name != "called_func" || attrs.get("called_index").is_none());
            shortened(list(kept.map(|(name, value)| format!("{name}={}", ir_attr(value, is_function)))))
        }
        other => shortened(Style::default().attr(other).to_string()),
    }
}
