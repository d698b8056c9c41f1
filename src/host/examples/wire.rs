//! The fields of a protocol buffer, read in place. Building messages would take most of the time of a tabular model.

use prost::encoding::decode_varint;

use crate::error::{Error, Result};

pub enum Field<'a> {
    Varint(u64),
    Fixed32([u8; 4]),
    /// A message, a string or a packed list.
    Bytes(&'a [u8]),
    Other,
}

pub fn damaged() -> Error {
    error!(Invalid, "its encoding is damaged")
}

#[inline(always)]
pub fn varint(rest: &mut &[u8]) -> Result<u64> {
    // Nearly every tag and length is one byte.
    if let &[byte @ ..0x80, ref after @ ..] = *rest {
        *rest = after;
        return Ok(byte.into());
    }
    long_varint(rest)
}

#[inline(never)]
fn long_varint(rest: &mut &[u8]) -> Result<u64> {
    decode_varint(rest).map_err(|_| damaged())
}

/// Shows `visit` each field with its number.
pub fn for_each_field<'a>(mut rest: &'a [u8], mut visit: impl FnMut(u64, Field<'a>) -> Result<()>) -> Result<()> {
    while !rest.is_empty() {
        let tag = varint(&mut rest)?;
        let field = match tag & 7 {
            0 => Some(Field::Varint(varint(&mut rest)?)),
            1 => rest.split_off(..8).map(|_| Field::Other),
            2 => usize::try_from(varint(&mut rest)?).ok().and_then(|length| rest.split_off(..length)).map(Field::Bytes),
            5 => rest.split_off(..4).and_then(|bytes| bytes.try_into().ok()).map(Field::Fixed32),
            _ => None,
        };
        visit(tag >> 3, field.ok_or_else(damaged)?)?;
    }
    Ok(())
}

/// Like [`for_each_field`], passing over numbers.
pub fn for_each_message<'a>(message: &'a [u8], mut visit: impl FnMut(u64, &'a [u8]) -> Result<()>) -> Result<()> {
    for_each_field(message, |number, field| if let Field::Bytes(bytes) = field { visit(number, bytes) } else { Ok(()) })
}

/// The key and the value of one entry of a map.
pub fn map_entry(entry: &[u8]) -> Result<(&[u8], &[u8])> {
    let mut parts: (&[u8], &[u8]) = (b"", b"");
    for_each_message(entry, |number, bytes| {
        match number {
            1 => parts.0 = bytes,
            2 => parts.1 = bytes,
            _ => {}
        }
        Ok(())
    })?;
    Ok(parts)
}
