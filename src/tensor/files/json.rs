//! Feeds in JSON: `{key: nested lists}`, or the body of a TF Serving request or response.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::feed::{Role, Slot, position_of};
use crate::error::{Result, Term};
use crate::limits::MAX_RANK;
use crate::tensor::{DType, StringList, Tensor};

/// The only key of an object that stands for a string of any bytes.
pub const BINARY: &str = "b64";

pub fn is_binary(object: &Map<String, Value>) -> bool {
    object.len() == 1 && object.contains_key(BINARY)
}

/// Each value with its key, or with none if it is meant for the only slot.
pub fn read(text: &str, slots: &[Slot], role: Role) -> Result<Vec<(Option<String>, Value)>> {
    let mut root = match parse(text)? {
        Value::Object(root)
            if !is_binary(&root) || position_of(BINARY, slots.iter().map(|slot| &*slot.key)).is_some() =>
        {
            root
        }
        other => return Ok(vec![(None, other)]),
    };
    let is_key = |name: &str| position_of(name, slots.iter().map(|slot| slot.key.as_str())).is_some();
    if !is_key("signature_name")
        && let Some(Value::String(named)) = root.remove("signature_name")
        && let Role::Input { signature: Some(selected) } = role
        && !["", selected].contains(&named.as_str())
    {
        let error = error!(Usage, "the request is for the signature `{named}`, and `{selected}` is selected");
        return Err(error.hint(wording!["give ", Term::Signature.set_to(named), ", or remove signature_name"]));
    }
    let only = root.keys().next().filter(|_| root.len() == 1);
    let body = only.or_else(|| body_key(&root, slots, role)).map(|name| (name.as_str(), &root[name]));
    Ok(match body {
        Some(("instances" | "predictions", Value::Array(rows)))
            if rows.first().and_then(Value::as_object).is_some_and(|row| !is_binary(row)) =>
        {
            keyed(columns(rows)?)
        }
        Some(("inputs" | "outputs", Value::Object(columns))) if !is_binary(columns) => keyed(columns.clone()),
        Some((name @ ("instances" | "predictions" | "inputs" | "outputs"), value))
            if !is_key(name) || slots.len() == 1 =>
        {
            vec![(None, value.clone())]
        }
        _ => keyed(root),
    })
}

/// Where the values of a request or a response are. TF Serving passes over any other keys, and so does this, unless
/// one is a slot's: that value would be lost.
fn body_key<'a>(root: &'a Map<String, Value>, slots: &[Slot], role: Role) -> Option<&'a String> {
    let candidates = if role == Role::Output { ["predictions", "outputs"] } else { ["instances", "inputs"] };
    let (bodies, others): (Vec<&String>, Vec<&String>) = root.keys().partition(|name| candidates.contains(&&***name));
    let is_key = |name: &&String| position_of(name, slots.iter().map(|slot| slot.key.as_str())).is_some();
    if bodies.len() == 1 && !others.iter().any(is_key) { Some(bodies[0]) } else { None }
}

pub fn parse(text: &str) -> Result<Value> {
    let text = &*quote_non_finite(text);
    serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text)).map_err(|cause| {
        let line_start: usize = text.split_inclusive('\n').take(cause.line().saturating_sub(1)).map(str::len).sum();
        let message = cause.to_string();
        let error =
            error!(Invalid, "bad JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |parts| parts.0));
        let error = error.in_text(text, line_start + cause.column().saturating_sub(1));
        error.hint(r#"write it as {"KEY": [[1, 2], [3, 4]]}, without comments or trailing commas"#)
    })
}

/// Any JSON in which no object repeats a key. A `Value` would silently keep the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = BTreeSet::<String>::new();
        while let Some((key, Self)) = entries.next_entry()? {
            if let Some(key) = keys.replace(key) {
                return Err(serde::de::Error::custom(format_args!("`{key}` is given twice")));
            }
        }
        Ok(self)
    }
}

fn keyed(object: Map<String, Value>) -> Vec<(Option<String>, Value)> {
    object.into_iter().map(|(key, value)| (Some(key), value)).collect()
}

/// Turns one object for each example into one list for each key.
fn columns(rows: &[Value]) -> Result<Map<String, Value>> {
    let keys = rows[0].as_object().into_iter().flat_map(Map::keys);
    let width = |row: &Value| row.as_object().map(Map::len);
    let column = |key: &String| {
        let cells = rows.iter().map(|row| row.get(key).filter(|_| width(row) == width(&rows[0])).cloned());
        Some((key.clone(), cells.collect::<Option<Value>>()?))
    };
    keys.map(column)
        .collect::<Option<_>>()
        .ok_or_else(|| error!(Invalid, "the instances do not all have the same keys"))
}

/// Python and TF Serving write `NaN` and `Infinity` bare, which JSON does not allow.
fn quote_non_finite(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_string = false;
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escape = if first == '\\' { rest[1..].chars().next().map_or(0, char::len_utf8) } else { 0 };
        let (token, after) = rest.split_at(word.map_or(first.len_utf8() + escape, str::len));
        let quote = if word.is_some() { "\"" } else { "" };
        quoted.extend([quote, token, quote]);
        in_string ^= first == '"';
        rest = after;
    }
    quoted
}

pub fn tensor(value: &Value, dtype: DType) -> Result<Tensor> {
    let mut shape = Vec::new();
    let mut level = vec![value];
    while let Some(Value::Array(first)) = level.first() {
        if shape.len() == MAX_RANK {
            bail!(Limit, "the lists nest deeper than the limit of {MAX_RANK}");
        }
        let lists = level.iter().map(|item| item.as_array().filter(|list| list.len() == first.len()));
        let Some(lists) = lists.collect::<Option<Vec<_>>>() else {
            bail!(Invalid, "the lists at depth {} are not all of length {}", shape.len(), first.len());
        };
        shape.push(first.len());
        level = lists.into_iter().flatten().collect();
    }
    let wrong = |item: &Value| {
        let shown: String = item.to_string().chars().take(40).collect();
        error!(Invalid, "{shown} is not a {dtype} value")
    };
    if dtype == DType::String {
        let mut strings = StringList::default();
        for item in level {
            match item {
                Value::String(text) => strings.push(text.as_bytes())?,
                Value::Object(object) if is_binary(object) => strings.push(&from_base64(&object[BINARY])?)?,
                _ => return Err(wrong(item).hint(r#"write text in quotes, and other bytes as {"b64": ".."}"#)),
            }
        }
        return strings.into_tensor(shape);
    }
    if dtype.is_float() || dtype.is_complex() {
        let values = level.iter().map(|item| float(item).ok_or_else(|| wrong(item))).collect::<Result<Vec<_>>>()?;
        return Ok(Tensor::from_floats(dtype, shape, &values));
    }
    let (least, greatest) = dtype.int_range();
    let fitting = |item: &Value| integer(item).filter(|value| (least..=greatest).contains(value));
    let values = level.iter().map(|item| fitting(item).map(|value| value as i64).ok_or_else(|| wrong(item)));
    Ok(Tensor::from_ints(dtype, shape, &values.collect::<Result<Vec<_>>>()?))
}

/// A number may be quoted, as JavaScript and protobuf's JSON write large and non-finite ones.
fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn integer(value: &Value) -> Option<i128> {
    let whole = || value.as_f64().filter(|value| value.fract() == 0.0).map(|value| value as i128);
    let quoted = || value.as_str()?.parse().ok();
    value.as_bool().map(i128::from).or_else(|| value.as_number()?.as_i128()).or_else(whole).or_else(quoted)
}

/// Takes the standard and the web-safe alphabet, as protocol buffers do.
pub fn from_base64(value: &Value) -> Result<Vec<u8>> {
    let decoded =
        value.as_str().and_then(|text| STANDARD_PAD_INDIFFERENT.decode(text.replace('-', "+").replace('_', "/")).ok());
    decoded.ok_or_else(|| error!(Invalid, "{:.40} is not base64", value.to_string()))
}
