//! NumPy's `.npy` format.

use std::io::Write;

use bytes::Bytes;

use super::npy_strings;
use crate::error::Result;
use crate::limits::MAX_RANK;
use crate::tensor::{DType, Tensor, checked_size};

pub const MAGIC: &[u8] = b"\x93NUMPY";

const CODES: [(&str, DType); 14] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
];

fn code(dtype: DType) -> Option<&'static str> {
    CODES.iter().find(|row| row.1 == dtype).map(|row| row.0)
}

pub fn holds(dtype: DType) -> bool {
    code(dtype).is_some() || dtype == DType::String
}

/// The bytes of an array, without its header.
pub fn body_bytes(tensor: &Tensor) -> usize {
    tensor
        .string_list()
        .map_or(tensor.as_bytes().len(), |strings| strings.len().saturating_mul(npy_strings::width(strings)))
}

pub fn read(data: &Bytes) -> Result<Tensor> {
    let damaged = || error!(Invalid, "the .npy header is truncated or damaged").hint("save it with numpy.save");
    let (header, body) = split(data).ok_or_else(damaged)?;
    let descr = field(header, "descr").ok_or_else(damaged)?;
    let descr = descr.split(['\'', '"']).nth(1).filter(|_| !descr.starts_with('[')).unwrap_or("structured");
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let units = npy_strings::units(code);
    let Some(dtype) = CODES.iter().find(|row| row.0 == code).map(|row| row.1).or(units.map(|(unit, _)| unit)) else {
        let error = error!(Unsupported, "the array's type `{descr}` is not a plain number or a string of type S or U");
        return Err(
            error.hint("for Python objects use .astype(bytes); for bfloat16, .astype(numpy.float32) or safetensors")
        );
    };
    let mut shape = shape(header).ok_or_else(damaged)?;
    if shape.len() > MAX_RANK {
        bail!(Limit, "an array of rank {} is over the limit of {MAX_RANK}", shape.len());
    }
    let rank = shape.len();
    let column_major = field(header, "fortran_order").ok_or_else(damaged)?.starts_with("True");
    if column_major {
        shape.reverse();
    }
    shape.extend(units.map(|(_, width)| width));
    let size = checked_size(dtype, &shape)?;
    ensure!(size <= body.len(), "the array is truncated: it has {} of its {size} bytes", body.len());
    let mut tensor = Tensor::from_stored(dtype, shape, data.slice_ref(&body[..size]))?;
    if column_major {
        tensor = tensor.transposed(&(0..rank).rev().chain(rank..tensor.shape().len()).collect::<Vec<_>>())?;
    }
    if descr.starts_with('>') {
        tensor = tensor.byte_swapped();
    }
    if units.is_some() { npy_strings::from_units(&tensor) } else { Ok(tensor) }
}

fn split(data: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match data.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (header, body) = rest.split_at_checked(length as usize)?;
    Some((str::from_utf8(header).ok()?, body))
}

/// The header from one key's value on. The header is a Python dict.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let (sizes, _) = field(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote an `L` after each size.
    let sizes = sizes.split(',').map(|size| size.trim().trim_end_matches('L'));
    sizes.filter(|size| !size.is_empty()).map(|size| size.parse().ok()).collect()
}

pub fn write(tensor: &Tensor, out: &mut dyn Write) -> Result<()> {
    let code = match tensor.string_list() {
        Ok(strings) => format!("|S{}", npy_strings::width(strings)),
        Err(_) => {
            format!("<{}", code(tensor.dtype()).ok_or_else(|| error!(Unsupported, "NumPy has no {}", tensor.dtype()))?)
        }
    };
    let sizes: String = tensor.shape().iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // The data starts at a multiple of 64 bytes, after ten of preamble and a newline.
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    out.write_all(&[MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes()].concat())?;
    writeln!(out, "{header:width$}")?;
    match tensor.string_list() {
        Ok(strings) => npy_strings::write(strings, out),
        Err(_) => Ok(out.write_all(tensor.as_bytes())?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, body: &[u8]) -> Bytes {
        [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), body].concat().into()
    }

    #[test]
    fn big_endian_column_major_arrays_are_read() {
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }";
        let tensor = read(&file(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6])).unwrap();
        assert_eq!(tensor, Tensor::from_ints(DType::I16, [2, 3], &[1, 2, 3, 4, 5, 6]));
    }

    #[test]
    fn short_data_and_objects_are_refused() {
        let refusal = |descr| {
            let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (9,), }}");
            read(&file(&header, &[0; 4])).unwrap_err().to_string()
        };
        assert!(refusal("<f4").contains("truncated"));
        assert!(refusal("|O").contains("not a plain number"));
    }
}
