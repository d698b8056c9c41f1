//! Writing tensors as JSON, in the form that is read as a feed.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::json::BINARY;
use crate::error::{Error, Result};
use crate::tensor::{Class, DType, StringList, Tensor};

/// A tensor's elements in the widest type of their class.
enum Elements<'a> {
    Strings(&'a StringList),
    Integers(Vec<i64>, Class),
    Floats(Vec<f64>, DType),
}

/// The elements from `first` on, as nested lists of this shape.
struct Lists<'a> {
    elements: &'a Elements<'a>,
    shape: &'a [usize],
    first: usize,
}

impl<'a> Elements<'a> {
    fn of(key: &str, tensor: &'a Tensor) -> Result<Self> {
        Ok(match (tensor.string_list(), tensor.dtype().class()) {
            (Ok(strings), _) => Self::Strings(strings),
            (_, Class::Complex) => {
                return Err(error!(Unsupported, "`{key}` is {}, which JSON lacks", tensor.dtype()).hint("use .npz"));
            }
            (_, Class::Float) => Self::Floats(tensor.to_floats(), tensor.dtype()),
            (_, class) => Self::Integers(tensor.to_ints(), class),
        })
    }
}

impl Lists<'_> {
    fn row(&self, index: usize) -> Self {
        let shape = &self.shape[1..];
        Self { elements: self.elements, shape, first: self.first + index * shape.iter().product::<usize>() }
    }
}

impl Serialize for Lists<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(&size) = self.shape.first() {
            return out.collect_seq((0..size).map(|index| self.row(index)));
        }
        match self.elements {
            Elements::Strings(strings) => match str::from_utf8(strings.get(self.first)) {
                Ok(text) => out.serialize_str(text),
                Err(_) => out.collect_map([(BINARY, STANDARD.encode(strings.get(self.first)))]),
            },
            Elements::Integers(values, Class::Bool) => out.serialize_bool(values[self.first] != 0),
            Elements::Integers(values, Class::Signed) => out.serialize_i64(values[self.first]),
            Elements::Integers(values, _) => out.serialize_u64(values[self.first] as u64),
            Elements::Floats(values, dtype) => match values[self.first] {
                value if value.is_nan() => out.serialize_str("NaN"),
                f64::INFINITY => out.serialize_str("Infinity"),
                f64::NEG_INFINITY => out.serialize_str("-Infinity"),
                value if *dtype == DType::F64 => out.serialize_f64(value),
                value => out.serialize_f32(value as f32),
            },
        }
    }
}

/// An element as JSON has it.
pub fn element(tensor: &Tensor, index: usize) -> Result<serde_json::Value> {
    let scalar = tensor.element(index);
    serde_json::to_value(Lists { elements: &Elements::of("a value", &scalar)?, shape: &[], first: 0 }).map_err(failed)
}

fn failed(error: serde_json::Error) -> Error {
    std::io::Error::from(error).into()
}

/// Writes `{KEY: nested lists}` on one line or, with `rows`, a line for each position along the tensors' first axis.
pub fn write_lines(tensors: &[(&str, &Tensor)], rows: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let elements: Vec<Elements> =
        tensors.iter().map(|(key, tensor)| Elements::of(key, tensor)).collect::<Result<_>>()?;
    let mut out = std::io::BufWriter::new(out);
    for row in 0..rows.unwrap_or(1) {
        let mut serializer = serde_json::Serializer::new(&mut out);
        let mut object = serializer.serialize_map(None).map_err(failed)?;
        for ((key, tensor), elements) in tensors.iter().zip(&elements) {
            let whole = Lists { elements, shape: tensor.shape(), first: 0 };
            object.serialize_entry(key, &if rows.is_some() { whole.row(row) } else { whole }).map_err(failed)?;
        }
        object.end().map_err(failed)?;
        out.write_all(b"\n")?;
    }
    // Flushing `out` itself would end a block of a compressed file at every batch.
    out.into_inner().map(drop).map_err(|error| error.into_error().into())
}
