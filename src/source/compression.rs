//! Decompression, bounded in size. Large results go to a nameless temporary file and are mapped.

use std::io::{self, Read};

use bytes::Bytes;
use tempfile::{SpooledData, SpooledTempFile};

use super::File;
use crate::error::Result;
use crate::limits::{ALWAYS_ALLOWED_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO};

const KEPT_IN_MEMORY: usize = 64 << 20;

/// Undoes zstd or gzip. Any other file is returned as it is.
pub fn decompressed(file: File) -> Result<File> {
    let data = match *file.data {
        [0x28, 0xb5, 0x2f, 0xfd, ..] => inflate(zstd::Decoder::with_buffer(&*file.data)?, file.data.len()),
        [0x1f, 0x8b, 8, ..] => inflate(flate2::bufread::MultiGzDecoder::new(&*file.data), file.data.len()),
        _ => return Ok(file),
    };
    Ok(File { data: data.map_err(|error| error.in_file(&file.path))?, ..file })
}

/// Reads a decompressor to its end. `stored` is the size of what it decompresses.
pub fn inflate(reader: impl Read, stored: usize) -> Result<Bytes> {
    let limit = ALWAYS_ALLOWED_DECOMPRESSED_BYTES.max(stored as u64 * MAX_COMPRESSION_RATIO);
    let mut spool = SpooledTempFile::new(KEPT_IN_MEMORY);
    let size = io::copy(&mut reader.take(limit + 1), &mut spool).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull => error!(Io, "cannot decompress: {error}").hint("point TMPDIR at a larger disk"),
        _ => error!(Invalid, "the compressed data is truncated or damaged ({error})").hint("copy or download it again"),
    })?;
    if size > limit {
        let error = error!(Limit, "{stored} compressed bytes expand beyond the limit of {} MiB", limit >> 20);
        return Err(error.hint("if you trust the file, decompress it first"));
    }
    match spool.into_inner() {
        SpooledData::InMemory(cursor) => Ok(cursor.into_inner().into()),
        SpooledData::OnDisk(file) => Ok(super::file::map(&file)?),
    }
}
