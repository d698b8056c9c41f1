//! Constants as MLIR stores them, in bytecode and in hexadecimal text.

use bytes::Bytes;

use super::Budget;
use crate::error::{Error, Result};
use crate::ir::{Elements, TensorType};
use crate::tensor::{DType, Tensor, element_count};

/// The shape and number of elements of a constant's type.
pub fn extent(ty: &TensorType) -> Result<(Vec<usize>, usize)> {
    let shape = ty.static_shape().ok_or_else(|| error!(Invalid, "a constant's type must be static, not {ty}"))?;
    let count = element_count(&shape).ok_or_else(|| error!(Invalid, "{ty} has more elements than can be counted"))?;
    Ok((shape, count))
}

/// Takes one element for a splat, or all of them. Types of 8 bits or more are not copied.
pub fn from_raw(ty: TensorType, raw: Bytes) -> Result<Elements> {
    let (shape, count) = extent(&ty)?;
    let dtype = ty.dtype;
    let mut is_splat = raw.len() == dtype.size() && count > 0;
    let data = match dtype {
        // MLIR keeps a splat's value even if it has no elements.
        _ if count == 0 && raw.len() == dtype.size() => Bytes::new(),
        // Booleans are packed as bits, except that a splat is a whole byte.
        DType::Bool if raw.len() == count.div_ceil(8) && count > 1 && raw[..] != [0] && raw[..] != [0xff] => {
            is_splat = false;
            (0..count).map(|index| raw[index / 8] >> (index % 8) & 1).collect()
        }
        DType::Bool => raw.iter().map(|&byte| u8::from(byte != 0)).collect(),
        _ if dtype.bits() < 8 => {
            let unused = 8 - dtype.bits();
            let extend = |byte: u8| if dtype.is_signed() { (byte as i8 >> unused) as u8 } else { byte >> unused };
            raw.iter().map(|&byte| extend(byte << unused)).collect()
        }
        _ => raw,
    };
    Ok(Elements { data: Tensor::new(dtype, if is_splat { Vec::new() } else { shape }, data)?, ty })
}

/// [`from_raw`] for a resource, which any number of constants may name. Repacking it is charged each time.
pub(super) fn from_shared(ty: TensorType, raw: Bytes, budget: &mut Budget) -> Result<Elements> {
    if ty.dtype.bits() < 8 {
        budget.spend(raw.len() / 16)?;
    }
    from_raw(ty, raw)
}

/// The error for a resource without data.
pub fn left_out() -> Error {
    let error = error!(Invalid, "the values of this constant were left out when the module was written");
    error.hint("export the module again with its constants")
}

/// The inverse of [`from_raw`].
pub fn to_raw(elements: &Elements) -> Bytes {
    let dtype = elements.data.dtype();
    let data = elements.data.data();
    match dtype {
        _ if elements.count() == 0 => Bytes::new(),
        DType::Bool if data.len() == 1 => vec![if data[0] == 0 { 0 } else { 0xff }].into(),
        DType::Bool => {
            data.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit != 0))).collect()
        }
        _ if dtype.is_signed() && dtype.bits() < 8 => {
            data.iter().map(|byte| byte & ((1 << dtype.bits()) - 1)).collect()
        }
        _ => data.clone(),
    }
}

/// The value of an integer type that has these low bits.
pub fn wrap_integer(bits: i64, dtype: DType) -> i64 {
    let unused = 64 - dtype.bits().min(64);
    if dtype.is_signed() { bits << unused >> unused } else { ((bits as u64) << unused >> unused) as i64 }
}
