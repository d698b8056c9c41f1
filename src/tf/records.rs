//! TFRecord files. Each record is its length and then its content, each followed by a checksum.

use std::io::{Read, Write};

use super::bundle::masked;
use crate::error::{Error, Result};
use crate::limits::MAX_RECORD_BYTES;

/// The length and its checksum.
pub const HEADER_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

fn checksum(data: &[u8]) -> [u8; CHECKSUM_BYTES] {
    masked(crc32c::crc32c(data)).to_le_bytes()
}

/// What is before a checksum, if that holds.
fn checked(data: &[u8]) -> Option<&[u8]> {
    data.split_last_chunk().filter(|(content, stored)| checksum(content) == **stored).map(|(content, _)| content)
}

pub fn starts_with_record(data: &[u8]) -> bool {
    data.get(..HEADER_BYTES).and_then(checked).is_some()
}

pub fn write_record(content: &[u8], out: &mut dyn Write) -> Result<()> {
    let length = (content.len() as u64).to_le_bytes();
    Ok([&length[..], &checksum(&length), content, &checksum(content)]
        .into_iter()
        .try_for_each(|part| out.write_all(part))?)
}

pub struct Records<R> {
    source: R,
    /// How many have been read.
    count: usize,
    buffer: Vec<u8>,
}

impl<R: Read> Records<R> {
    pub fn new(source: R) -> Self {
        Self { source, count: 0, buffer: vec![] }
    }

    /// An error names the record by its number, from 0.
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        let what = || format!("record {}", self.count);
        let mut read = |length: usize, buffer: &mut Vec<u8>| {
            buffer.clear();
            // Memory is taken as the bytes arrive, and not on the word of a length.
            (&mut self.source).take(length as u64).read_to_end(buffer).map_err(|cause| Error::damaged(&what(), cause))
        };
        if read(HEADER_BYTES, &mut self.buffer)? == 0 {
            return Ok(None);
        }
        let length = checked(&self.buffer).and_then(|length| length.try_into().ok()).map(u64::from_le_bytes);
        let length = length.ok_or_else(|| Error::damaged(&what(), "its length does not match its checksum"))?;
        if length > MAX_RECORD_BYTES as u64 {
            bail!(Limit, "{} is over the limit of {} MiB", what(), MAX_RECORD_BYTES >> 20);
        }
        let wanted = length as usize + CHECKSUM_BYTES;
        if read(wanted, &mut self.buffer)? < wanted {
            return Err(Error::damaged(&what(), "the file ends inside it"));
        }
        let content = checked(&self.buffer).ok_or_else(|| Error::damaged(&what(), "it does not match its checksum"))?;
        self.count += 1;
        Ok(Some(content))
    }
}
