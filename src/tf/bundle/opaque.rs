//! Strings and variants, whose elements are stored with their lengths.
//!
//! A length is stored as a varint, but enters the checksum as an integer in the writer's byte order.

use bytes::Bytes;
use crc32c::crc32c_append;
use prost::encoding::{decode_varint, encode_varint};

use super::masked;
use crate::tf::proto::Endianness;

const CHECKSUM_BYTES: usize = 4;

/// The elements, and the checksum that the index should have for them. `None` if the lengths do not fit the data.
pub type Decoded = Option<(Vec<Bytes>, u32)>;

fn append_length(crc: u32, length: u64, width: usize, order: Endianness) -> u32 {
    match order {
        Endianness::Little => crc32c_append(crc, &length.to_le_bytes()[..width]),
        Endianness::Big => crc32c_append(crc, &length.to_be_bytes()[8 - width..]),
    }
}

/// All the lengths, a checksum of those, and then all the bytes.
pub fn strings(data: &Bytes, count: usize, order: Endianness) -> Decoded {
    let mut rest = &**data;
    let mut lengths = Vec::new();
    let mut crc = 0;
    for _ in 0..count {
        let length = decode_varint(&mut rest).ok()?;
        crc = append_length(crc, length, if u32::try_from(length).is_ok() { 4 } else { 8 }, order);
        lengths.push(usize::try_from(length).ok()?);
    }
    crc = crc32c_append(crc, rest);
    rest.split_off(..CHECKSUM_BYTES)?;
    let strings = lengths.into_iter().map(|length| Some(data.slice_ref(rest.split_off(..length)?)));
    Some((strings.collect::<Option<_>>()?, crc))
}

/// The inverse of [`strings`], in little-endian order.
pub fn encode_strings(strings: &[&[u8]]) -> (Bytes, u32) {
    let mut data = Vec::new();
    let mut crc = 0;
    for string in strings {
        encode_varint(string.len() as u64, &mut data);
        crc = append_length(crc, string.len() as u64, 4, Endianness::Little);
    }
    let after_lengths = data.len();
    data.extend(masked(crc).to_le_bytes());
    data.extend(strings.concat());
    let crc = crc32c_append(crc, &data[after_lengths..]);
    (data.into(), crc)
}

/// For each element its length, its encoded `VariantTensorDataProto` and a checksum.
pub fn variants(data: &Bytes, count: usize, order: Endianness) -> Decoded {
    let mut rest = &**data;
    let mut variants = Vec::new();
    let mut crc = 0;
    for _ in 0..count {
        let length = decode_varint(&mut rest).ok()?;
        let variant = rest.split_off(..usize::try_from(length).ok()?)?;
        crc = crc32c_append(append_length(crc, length, 8, order), variant);
        crc = crc32c_append(crc, rest.split_off(..CHECKSUM_BYTES)?);
        variants.push(data.slice_ref(variant));
    }
    Some((variants, crc))
}
