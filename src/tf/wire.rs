//! The fields of an encoded message, read in place. For passes over a whole file, which decoding would make slow.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::proto::damaged;
use crate::error::Result;

pub struct Field<'a> {
    pub number: u32,
    /// Whether it is a string or a message.
    pub is_delimited: bool,
    /// Without the length, if it has one.
    pub value: &'a [u8],
}

/// Ends after the first error.
pub fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<Field<'_>>> {
    std::iter::from_fn(move || {
        // Nearly every field of a graph is a short string or message, whose key and length take a byte each.
        if let [key @ 8..128, length @ ..128, after @ ..] = rest
            && key & 7 == WireType::LengthDelimited as u8
            && let Some((value, later)) = after.split_at_checked(usize::from(*length))
        {
            let number = u32::from(key >> 3);
            rest = later;
            return Some(Ok(Field { number, is_delimited: true, value }));
        }
        let field = (!rest.is_empty()).then(|| next_field(&mut rest).map_err(damaged))?;
        if field.is_err() {
            rest = &[];
        }
        Some(field)
    })
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, prost::DecodeError> {
    let (number, wire_type) = decode_key(rest)?;
    let start = *rest;
    skip_field(wire_type, number, rest, DecodeContext::default())?;
    let mut value = &start[..start.len() - rest.len()];
    let is_delimited = wire_type == WireType::LengthDelimited;
    if is_delimited {
        decode_varint(&mut value)?;
    }
    Ok(Field { number, is_delimited, value })
}

/// The values of the fields with this number, up to any damage.
pub fn values(encoded: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    fields(encoded).map_while(Result::ok).filter(move |field| field.number == number).map(|field| field.value)
}

/// The value of a field that is not repeated: its last, or else the empty one.
pub fn value(encoded: &[u8], number: u32) -> &[u8] {
    values(encoded, number).last().unwrap_or_default()
}
