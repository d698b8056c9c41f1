//! Decompression, bounded in size. Large results go to a nameless temporary file and are mapped.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bytes::Bytes;
use tempfile::{SpooledData, SpooledTempFile};

use super::File;
use crate::error::{Error, Result};
use crate::limits::{ALWAYS_ALLOWED_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO};

const KEPT_IN_MEMORY: usize = 64 << 20;
/// As zstd writes it with its longest window. Only as much of the window is touched as the data fills.
const LARGEST_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

/// How many bytes a user's file may expand to. What is nested in it shares this, so that layers do not multiply it.
#[derive(Clone, Copy)]
pub struct Allowance(pub(super) u64);

impl Allowance {
    pub fn of(file: &File) -> Self {
        Self(ALWAYS_ALLOWED_DECOMPRESSED_BYTES.max(file.data.len() as u64 * MAX_COMPRESSION_RATIO))
    }

    pub(super) fn exceeded(self) -> Error {
        let error = error!(Limit, "the compressed data expands beyond the limit of {} MiB for its size", self.0 >> 20);
        error.hint("if you trust the file, decompress it first")
    }
}

#[derive(Clone, Copy)]
enum Compression {
    Zstd,
    Gzip,
    Zlib,
}

impl Compression {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            // The second form is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            _ => None,
        }
    }

    fn undone<'a>(self, compressed: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(LARGEST_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
        })
    }
}

/// A file's content as it is read, with zstd, gzip or zlib undone unless its start `is_plain`. Little is in memory at once.
pub fn streamed(path: &Path, is_plain: fn(&[u8]) -> bool) -> Result<Box<dyn BufRead>> {
    const BUFFER_BYTES: usize = 1 << 16;
    let mut file = BufReader::with_capacity(BUFFER_BYTES, std::fs::File::open(path)?);
    let start = file.fill_buf()?;
    // Only TFRecord files come as bare zlib, whose mark is too short to look for in any other.
    let zlib = matches!(start, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]).then_some(Compression::Zlib);
    Ok(match Compression::of(start).or(zlib).filter(|_| !is_plain(start)) {
        Some(compression) => Box::new(BufReader::with_capacity(BUFFER_BYTES, compression.undone(file)?)),
        None => Box::new(file),
    })
}

/// Undoes zstd or gzip. Any other file is returned as it is.
pub fn decompressed(file: File) -> Result<File> {
    let allowance = Allowance::of(&file);
    decompressed_within(file, allowance)
}

pub(super) fn decompressed_within(file: File, allowance: Allowance) -> Result<File> {
    let Some(compression) = Compression::of(&file.data) else { return Ok(file) };
    let data = inflate(compression.undone(&*file.data)?, allowance.0);
    let data = data.and_then(|data| data.ok_or_else(|| allowance.exceeded()));
    Ok(File { data: data.map_err(|error| error.in_file(&file.path))?, ..file })
}

/// Reads a decompressor to its end, unless it gives more than `most` bytes.
pub(super) fn inflate(reader: impl Read, most: u64) -> Result<Option<Bytes>> {
    let mut spool = SpooledTempFile::new(KEPT_IN_MEMORY);
    let size = io::copy(&mut reader.take(most + 1), &mut spool).map_err(|error| match error.raw_os_error() {
        Some(_) => {
            error!(Io, "cannot decompress to a temporary file: {error}").hint("point TMPDIR at a folder with room")
        }
        None => Error::damaged("the compressed data", error),
    })?;
    if size > most {
        return Ok(None);
    }
    Ok(Some(match spool.into_inner() {
        SpooledData::InMemory(cursor) => cursor.into_inner().into(),
        SpooledData::OnDisk(file) => super::file::map(&file)?,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_is_the_most_that_is_expanded() {
        let file = File { path: "x".into(), data: zstd::encode_all(&[0; 1000][..], 0).unwrap().into() };
        assert_eq!(decompressed_within(file.clone(), Allowance(1000)).unwrap().data, vec![0; 1000]);
        assert_eq!(decompressed_within(file, Allowance(999)).err().unwrap().kind(), crate::ErrorKind::Limit);
    }
}
