//! Attributes as text. Everything streams, so a large constant is never held twice.

use std::fmt::{self, Display, Formatter, Write};

use crate::ir::{Attr, Attrs, Commas, Elements, decimal};
use crate::mlir::groups::{self, CONV, CONV_LAYOUTS, SUB_AXIS};
use crate::tensor::{DType, FloatFormat};

/// Constants with more elements are written in hexadecimal.
const MOST_DECIMAL_ELEMENTS: usize = 100;

/// Constants with more elements are left out when eliding.
const MOST_ELEMENTS_WHEN_ELIDING: usize = 16;

/// A string in quotes, with all but printable ASCII escaped.
pub fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b'\\' => f.write_str("\\\\"),
            b' '..=b'~' if byte != b'"' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    })
}

/// A name, in quotes unless it is an identifier.
pub fn name(text: &str) -> impl Display {
    let is_bare = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_$.".contains(c));
    fmt::from_fn(move |f| if is_bare { f.write_str(text) } else { quoted(text.as_bytes()).fmt(f) })
}

/// How attributes are written.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub elide_constants: bool,
    /// CHLO has its own copies of StableHLO's enums.
    pub is_chlo: bool,
}

impl Style {
    pub fn attr(self, attr: &Attr) -> impl Display {
        fmt::from_fn(move |f| self.write_attr(f, attr))
    }

    pub fn dict(self, attrs: &Attrs) -> impl Display {
        fmt::from_fn(move |f| {
            f.write_char('{')?;
            for (index, (key, value)) in attrs.iter().enumerate() {
                write!(f, "{}{}", if index == 0 { "" } else { ", " }, name(key))?;
                if *value != Attr::Unit {
                    f.write_str(" = ")?;
                    self.write_attr(f, value)?;
                }
            }
            f.write_char('}')
        })
    }

    /// `prefix` and a dictionary; nothing if that is empty.
    pub fn optional_dict(self, prefix: &str, attrs: &Attrs) -> impl Display {
        fmt::from_fn(move |f| if attrs.is_empty() { Ok(()) } else { write!(f, "{prefix}{}", self.dict(attrs)) })
    }

    /// A value without its type or enum, as records and readable forms give it.
    pub fn bare(self, attr: &Attr) -> impl Display {
        fmt::from_fn(move |f| self.write_bare(f, attr))
    }

    fn write_bare(self, f: &mut Formatter, attr: &Attr) -> fmt::Result {
        match attr {
            Attr::Int(value, DType::U64) => write!(f, "{}", *value as u64),
            Attr::Int(value, _) => write!(f, "{value}"),
            Attr::Float(bits, dtype) => write_scalar(f, FloatFormat::of(*dtype).encode(f64::from_bits(*bits)), *dtype),
            Attr::Ints(values) => write!(f, "[{}]", Commas(values)),
            Attr::Bools(values) => write!(f, "[{}]", Commas(values)),
            Attr::Enum(_, case) => f.write_str(case),
            Attr::Array(items) => write!(f, "[{}]", Commas(items.iter().map(|item| self.bare(item)))),
            Attr::Record(SUB_AXIS, members) => {
                write!(f, "({}){}", members.int("pre_size").unwrap_or(1), members.int("size").unwrap_or(1))
            }
            Attr::Record(record, members) => self.write_fields(f, record, members),
            _ => self.write_attr(f, attr),
        }
    }

    fn write_fields(self, f: &mut Formatter, record: &str, members: &Attrs) -> fmt::Result {
        if let Some(layouts) = conv_layouts(members).filter(|_| record == CONV) {
            return write!(f, "<{layouts}>");
        }
        f.write_str(if record == CONV { "<raw " } else { "<" })?;
        let present = groups::fields(record).filter_map(|field| Some((field, members.get(field)?)));
        for (index, (field, value)) in present.enumerate() {
            write!(f, "{}{field} = ", if index == 0 { "" } else { ", " })?;
            match field {
                "mode" | "mesh" => self.write_attr(f, value)?,
                "axes" if record != groups::MESH => self.write_attr(f, value)?,
                _ => self.write_bare(f, value)?,
            }
        }
        f.write_char('>')
    }

    fn write_attr(self, f: &mut Formatter, attr: &Attr) -> fmt::Result {
        match attr {
            Attr::Unit => f.write_str("unit"),
            Attr::Bool(value) => write!(f, "{value}"),
            Attr::Int(_, dtype) | Attr::Float(_, dtype) => write!(f, "{} : {}", self.bare(attr), dtype.mlir_name()),
            Attr::Str(bytes) => quoted(bytes).fmt(f),
            Attr::Ints(values) if values.is_empty() => f.write_str("array<i64>"),
            Attr::Ints(values) => write!(f, "array<i64: {}>", Commas(values)),
            Attr::Bools(values) if values.is_empty() => f.write_str("array<i1>"),
            Attr::Bools(values) => write!(f, "array<i1: {}>", Commas(values)),
            Attr::Dense(elements) => self.write_dense(f, elements),
            Attr::Array(items) => write!(f, "[{}]", Commas(items.iter().map(|item| self.attr(item)))),
            Attr::Dict(attrs) => self.dict(attrs).fmt(f),
            Attr::Type(ty) => ty.fmt(f),
            Attr::Symbol(symbol) => write!(f, "@{}", name(symbol)),
            Attr::Enum(of @ "result_accuracy_mode", case) => write!(f, "#stablehlo.{of}<{case}>"),
            Attr::Enum(of, case) => write!(f, "#{}<{of} {case}>", if self.is_chlo { "chlo" } else { "stablehlo" }),
            Attr::Record(record, _) => write!(f, "#{record}{}", self.bare(attr)),
            Attr::Opaque(text) => f.write_str(text),
        }
    }

    fn write_dense(self, f: &mut Formatter, elements: &Elements) -> fmt::Result {
        let dtype = elements.data.dtype();
        let bytes = elements.data.as_bytes();
        let ty = &elements.ty;
        let is_uniform = || bytes.chunks(dtype.size()).all(|element| *element == bytes[..dtype.size()]);
        if elements.count() == 0 {
            return write!(f, "dense<> : {ty}");
        }
        if is_uniform() {
            f.write_str("dense<")?;
            write_rows(f, &bytes[..dtype.size()], &[], dtype)?;
        } else if self.elide_constants && elements.count() > MOST_ELEMENTS_WHEN_ELIDING {
            f.write_str("dense_resource<__elided__")?;
        } else if elements.count() > MOST_DECIMAL_ELEMENTS && dtype != DType::Bool {
            // Versions of MLIR differ on how booleans are packed, so those are always spelled out.
            f.write_str("dense<\"0x")?;
            write_hex(f, bytes, if dtype.bits() < 8 { (1 << dtype.bits()) - 1 } else { 0xff })?;
            f.write_char('"')?;
        } else {
            f.write_str("dense<")?;
            write_rows(f, bytes, elements.data.shape(), dtype)?;
        }
        write!(f, "> : {ty}")
    }
}

fn write_hex(f: &mut Formatter, bytes: &[u8], mask: u8) -> fmt::Result {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    const BYTES_AT_ONCE: usize = 4096;
    let mut pairs = [[0; 2]; BYTES_AT_ONCE];
    for chunk in bytes.chunks(pairs.len()) {
        for (pair, byte) in pairs.iter_mut().zip(chunk) {
            *pair = [(byte & mask) >> 4, byte & mask & 15].map(|digit| DIGITS[usize::from(digit)]);
        }
        f.write_str(std::str::from_utf8(pairs[..chunk.len()].as_flattened()).map_err(|_| fmt::Error)?)?;
    }
    Ok(())
}

/// Nested lists of a tensor that is not empty.
fn write_rows(f: &mut Formatter, bytes: &[u8], shape: &[usize], dtype: DType) -> fmt::Result {
    let (rows, inner, dtype, brackets) = match shape.split_first() {
        Some((&rows, inner)) => (rows, inner, dtype, ['[', ']']),
        None if dtype.is_complex() => (2, shape, dtype.real(), ['(', ')']),
        None => return write_scalar(f, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), dtype),
    };
    f.write_char(brackets[0])?;
    for (index, row) in bytes.chunks(bytes.len() / rows).enumerate() {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write_rows(f, row, inner, dtype)?;
    }
    f.write_char(brackets[1])
}

fn write_scalar(f: &mut Formatter, bits: u64, dtype: DType) -> fmt::Result {
    if dtype == DType::Bool {
        return write!(f, "{}", bits != 0);
    } else if dtype.is_signed() {
        return write!(f, "{}", crate::mlir::elements::wrap_integer(bits as i64, dtype));
    } else if dtype.is_unsigned() {
        return write!(f, "{bits}");
    }
    let format = FloatFormat::of(dtype);
    let value = format.decode(bits);
    if !value.is_finite() {
        return write!(f, "0x{bits:0width$X}", width = 2 * dtype.size());
    }
    // MLIR reads a decimal as a double and then rounds it, so the short form is checked that way.
    let short = decimal(value as f32);
    let reads_back = short.parse().is_ok_and(|read: f64| read.is_finite() && format.encode(read) == bits);
    f.write_str(&if reads_back { short } else { decimal(value) })
}

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, if the dimension numbers are permutations.
pub fn conv_layouts(members: &Attrs) -> Option<String> {
    let [input, kernel, output] = CONV_LAYOUTS.map(|(letters, spatial)| {
        let spatial = members.ints(spatial).unwrap_or_default();
        let mut labels: Vec<_> = spatial.into_iter().zip((0..).map(|index: usize| index.to_string())).collect();
        for (letter, field) in letters {
            labels.push((members.int(field)?, letter.to_owned()));
        }
        labels.sort();
        let is_permutation = labels.iter().map(|(axis, _)| *axis).eq(0..labels.len() as i64);
        is_permutation.then(|| Commas(labels.iter().map(|(_, label)| label)).to_string())
    });
    Some(format!("[{}]x[{}]->[{}]", input?, kernel?, output?))
}
