//! A file's bytes, mapped where possible.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::{Error, Result};

#[derive(Clone)]
pub struct File {
    /// For messages; it may lead into an archive.
    pub path: PathBuf,
    pub data: Bytes,
}

impl File {
    /// Maps a regular file, and reads a pipe or `-` to its end.
    pub fn open(path: &Path) -> Result<Self> {
        let read = || {
            if path == Path::new("-") {
                return read_all(io::stdin().lock());
            }
            let file = fs::File::open(path)?;
            if file.metadata()?.is_file() { map(&file).or_else(|_| read_all(&file)) } else { read_all(&file) }
        };
        match read() {
            Ok(data) => Ok(Self { path: path.to_owned(), data }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(error!(Io, "no such file or folder").in_file(path))
            }
            Err(error) => Err(Error::from(error).in_file(path)),
        }
    }

    /// Drops a byte-order mark and converts UTF-16. Any other file is returned as it is.
    pub fn into_utf8(self) -> Result<Self> {
        let (mark, unit): (usize, fn([u8; 2]) -> u16) = match *self.data {
            [0xef, 0xbb, 0xbf, ..] => return Ok(Self { data: self.data.slice(3..), ..self }),
            [0xff, 0xfe, ..] => (2, u16::from_le_bytes),
            [0xfe, 0xff, ..] => (2, u16::from_be_bytes),
            [1..=255, 0, 1..=255, 0, 1..=255, 0, 1..=255, 0, ..] => (0, u16::from_le_bytes),
            [0, 1..=255, 0, 1..=255, 0, 1..=255, 0, 1..=255, ..] => (0, u16::from_be_bytes),
            _ => return Ok(self),
        };
        let units: Vec<u16> = self.data[mark..].as_chunks().0.iter().copied().map(unit).collect();
        match String::from_utf16(&units) {
            Ok(text) => Ok(Self { data: text.into(), ..self }),
            Err(_) => Err(error!(Invalid, "the text is not valid UTF-16").in_file(self.path).hint("save it as UTF-8")),
        }
    }
}

pub(super) fn map(file: &fs::File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and is only ever seen as plain bytes. As with any mapped file,
    // another process must not shorten it meanwhile; our own outputs replace files by renaming.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?))
}

fn read_all(mut reader: impl Read) -> io::Result<Bytes> {
    let mut data = Vec::new();
    reader.read_to_end(&mut data)?;
    Ok(data.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_become_utf8() {
        for data in [&b"\xef\xbb\xbfnode"[..], b"\xff\xfen\0o\0d\0e\0", b"\xfe\xff\0n\0o\0d\0e", b"n\0o\0d\0e\0"] {
            let file = File { path: "x".into(), data: Bytes::from_static(data) };
            assert_eq!(file.into_utf8().unwrap().data, "node");
        }
    }
}
