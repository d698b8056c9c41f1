//! A file's bytes, mapped where possible.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use encoding_rs::Encoding;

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
            match file.metadata()? {
                // The files of /proc cannot be mapped, and some have no end.
                found if found.is_file() => map(&file).or_else(|_| read_all((&file).take(found.len()))),
                _ => read_all(&file),
            }
        };
        match read() {
            Ok(data) => Ok(Self { path: path.to_owned(), data }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let is_address = path.to_string_lossy().contains("://");
                let hint = if is_address { "download it first: only local files are read" } else { "check the path" };
                Err(error!(Io, "no such file or folder").in_file(path).hint(hint))
            }
            Err(error) => Err(Error::from(error).in_file(path)),
        }
    }

    /// Decodes a text that starts with a byte-order mark. Any other file is returned as it is.
    pub fn into_utf8(self) -> Result<Self> {
        let Some((encoding, mark)) = Encoding::for_bom(&self.data) else { return Ok(self) };
        let data = match encoding.decode_without_bom_handling_and_without_replacement(&self.data[mark..]) {
            Some(Cow::Borrowed(_)) => self.data.slice(mark..),
            Some(Cow::Owned(text)) => text.into(),
            None => {
                let error = error!(Invalid, "the text is not valid {}", encoding.name());
                return Err(error.in_file(self.path).hint("save it as UTF-8"));
            }
        };
        Ok(Self { data, ..self })
    }

    /// Ends the lines of a text with line feeds if they end with carriage returns alone, which close no comment.
    pub(super) fn with_line_feeds(self) -> Self {
        let Some(return_at) = self.data.iter().position(|byte| matches!(byte, b'\n' | b'\r')) else { return self };
        if self.data[return_at] == b'\n' || self.data.get(return_at + 1) == Some(&b'\n') {
            return self;
        }
        Self { data: self.data.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect(), ..self }
    }

    /// The content as text.
    pub fn text(&self) -> Result<&str> {
        let offset = match str::from_utf8(&self.data) {
            Ok(text) if let Some(zero) = text.find('\0') => zero,
            Ok(text) => return Ok(text),
            Err(error) => error.valid_up_to(),
        };
        let error = error!(Invalid, "the text is not UTF-8, nor UTF-16 with a byte-order mark");
        Err(error.at_offset(offset as u64).in_file(&self.path).hint("save it as UTF-8"))
    }
}

pub(super) fn map(file: &fs::File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and is only ever seen as plain bytes. As with any mapped file,
    // another process must not shorten it meanwhile; our own outputs replace files by renaming.
    Ok(Bytes::from_owner(Mapping(unsafe { memmap2::Mmap::map(file) }?)))
}

struct Mapping(memmap2::Mmap);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(target_os = "linux")]
impl Drop for Mapping {
    /// Linux unmaps one file at a time, but lets threads give up their pages side by side.
    fn drop(&mut self) {
        // SAFETY: nothing borrows the bytes any more.
        let _only_advice = unsafe { self.0.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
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
        for data in [&b"\xef\xbb\xbfnode"[..], b"\xff\xfen\0o\0d\0e\0", b"\xfe\xff\0n\0o\0d\0e"] {
            let file = File { path: "x".into(), data: Bytes::from_static(data) };
            assert_eq!(file.into_utf8().unwrap().data, "node");
        }
    }
}
