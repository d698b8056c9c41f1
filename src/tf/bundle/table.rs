//! The sorted table of a `.index` file, in LevelDB's layout.

use bytes::Bytes;
use prost::encoding::decode_varint;

use crate::error::{Error, Result};
use crate::limits::MAX_INDEX_BYTES;

pub const FOOTER_BYTES: usize = 48;
pub const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
/// A compression type and a checksum follow each block.
const TRAILER_BYTES: usize = 5;

/// A CRC-32C as it is stored: rotated and offset, so that data may hold its own checksum.
pub fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

fn damaged(cause: &str) -> Error {
    Error::damaged("the index", cause)
}

fn number(data: &mut &[u8]) -> Result<usize> {
    decode_varint(data).ok().and_then(|number| number.try_into().ok()).ok_or_else(|| damaged("a number is cut short"))
}

/// Every key and value. The keys rise strictly.
pub fn entries(file: &Bytes) -> Result<Vec<(Vec<u8>, Bytes)>> {
    if file.len() < FOOTER_BYTES || !file.ends_with(&MAGIC.to_le_bytes()) {
        return Err(damaged("it does not end in a table's footer"));
    }
    let mut footer = &file[file.len() - FOOTER_BYTES..];
    let _unused_meta_index = (number(&mut footer)?, number(&mut footer)?);
    let mut budget = MAX_INDEX_BYTES;
    let mut handles = Vec::new();
    let mut entries = Vec::new();
    read_block(file, &mut footer, &mut 0, &mut budget, &mut handles)?;
    let mut end = 0;
    for (_, handle) in handles {
        read_block(file, &mut &*handle, &mut end, &mut budget, &mut entries)?;
    }
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        return Err(damaged("its keys are out of order"));
    }
    Ok(entries)
}

/// Appends the entries of the block that `handle` points to. It must start at or after `end`, which moves past it.
fn read_block(
    file: &Bytes,
    handle: &mut &[u8],
    end: &mut usize,
    budget: &mut usize,
    entries: &mut Vec<(Vec<u8>, Bytes)>,
) -> Result<()> {
    let offset = number(handle)?;
    let size = number(handle)?;
    let stored = file.get(offset..).and_then(|rest| rest.get(..size.checked_add(TRAILER_BYTES)?));
    let Some((checked, checksum)) = stored.filter(|_| offset >= *end).and_then(<[u8]>::split_last_chunk) else {
        return Err(damaged("a block is out of place"));
    };
    *end = offset + size;
    // A fuzzer cannot guess a checksum, though an attacker can compute one.
    if !cfg!(fuzzing) && masked(crc32c::crc32c(checked)) != u32::from_le_bytes(*checksum) {
        return Err(damaged("a block's checksum is wrong").at_offset(offset as u64));
    }
    let mut spend = |bytes: usize| {
        let left = budget.checked_sub(bytes);
        *budget = left.ok_or_else(|| error!(Limit, "the index is over the limit of {} MiB", MAX_INDEX_BYTES >> 20))?;
        Ok::<(), Error>(())
    };
    let block = match checked[size] {
        0 => file.slice(offset..offset + size),
        1 => {
            let snappy = |_| damaged("a block is not valid Snappy").at_offset(offset as u64);
            spend(snap::raw::decompress_len(&checked[..size]).map_err(snappy)?)?;
            snap::raw::Decoder::new().decompress_vec(&checked[..size]).map_err(snappy)?.into()
        }
        _ => return Err(damaged("a block has an unknown compression").at_offset(offset as u64)),
    };
    // A block ends with a list of restart offsets and their count, which only a search needs.
    let records = block
        .split_last_chunk()
        .and_then(|(rest, &restarts)| rest.get(..rest.len().checked_sub(u32::from_le_bytes(restarts) as usize * 4)?));
    let mut records = records.ok_or_else(|| damaged("a block is too short"))?;
    let mut key = Vec::new();
    while !records.is_empty() {
        let shared = number(&mut records)?;
        let fresh = number(&mut records)?;
        let length = number(&mut records)?;
        let parts = records.split_off(..fresh).zip(records.split_off(..length)).filter(|_| shared <= key.len());
        let (suffix, value) = parts.ok_or_else(|| damaged("an entry runs past its block"))?;
        key.truncate(shared);
        key.extend_from_slice(suffix);
        spend(key.len())?;
        entries.push((key.clone(), block.slice_ref(value)));
    }
    Ok(())
}
