//! The default of a signature's input or feature, as reports and snapshots show it.

use prost::Message as _;
use serde_json::Value;

use super::stats::digest;
use crate::tensor::{Tensor, element_count};
use crate::tf::proto::TensorProto;
use crate::tf::{self, DataType};

const MOST_SHOWN_ELEMENTS: usize = 64;

/// An element as a JSON number or boolean, or as text where JSON has no form for it.
pub fn element(tensor: &Tensor, index: usize) -> Value {
    let text = tensor.show(index);
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

/// One element, or the list of a few.
pub fn flat(tensor: &Tensor) -> Option<Value> {
    let shown = |index| match tensor.string_list() {
        Ok(strings) => String::from_utf8_lossy(strings.get(index)).into(),
        Err(_) => element(tensor, index),
    };
    match tensor.len() {
        1 => Some(shown(0)),
        count @ 2..=MOST_SHOWN_ELEMENTS => Some((0..count).map(shown).collect()),
        _ => None,
    }
}

/// Nested lists. A value that is large, empty or unreadable is a text that differs whenever the value does.
pub fn shown(default: &TensorProto) -> Value {
    let sizes: Vec<i64> = default.tensor_shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size).collect();
    let listed = || {
        let shape: Vec<usize> = sizes.iter().map(|&size| size.try_into().ok()).collect::<Option<_>>()?;
        let count = element_count(&shape).filter(|count| (1..=MOST_SHOWN_ELEMENTS).contains(count))?;
        let mut items = elements(default, count)?;
        for &size in shape.iter().rev() {
            items = items.chunks(size).map(Value::from).collect();
        }
        items.pop()
    };
    let is_shallow = sizes.len() <= crate::limits::MAX_RANK;
    let listed = if is_shallow { listed() } else { None };
    listed.unwrap_or_else(|| format!("{sizes:?} with the hash {}", digest(&default.encode_to_vec())).into())
}

fn elements(default: &TensorProto, count: usize) -> Option<Vec<Value>> {
    if DataType::new(default.dtype) == DataType::STRING {
        let text = |index| Some(str::from_utf8(&tf::constant_string(default, index)).ok()?.into());
        return (0..count).map(text).collect();
    }
    let tensor = tf::constant_elements(default).ok()?.expand().ok()?;
    Some((0..count).map(|index| element(&tensor, index)).collect())
}
