//! Tar and zip archives, read in place. Nothing is extracted, so no entry can reach the file system.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use zip::ZipArchive;
use zip::result::ZipError;

use super::compression::{Allowance, inflate};
use super::sparse::PaxSparse;
use super::{CHUNKED_FILE, File, Folder, SAVED_MODEL_FILES, foreign};
use crate::error::{Error, Note, Result};
use crate::limits::MAX_ARCHIVE_ENTRIES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tar,
    Zip,
}

enum Entry {
    Stored(Bytes),
    Zipped(ZipArchive<Cursor<Bytes>>, usize),
}

/// The regular files of an archive, by normalised name.
pub struct Archive {
    file: File,
    entries: BTreeMap<String, Entry>,
    pub(super) allowance: Allowance,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::damaged("the archive", cause)
}

/// Arrays keep their names, which are keys and not paths.
fn normalised(name: &str) -> String {
    if name.ends_with(".npy") {
        return name.to_owned();
    }
    name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

impl Archive {
    /// Files that are at hand, as if they were in an archive at `path`.
    pub fn of_files(path: &Path, files: Vec<(String, Bytes)>) -> Self {
        let entries = files.into_iter().map(|(name, data)| (name, Entry::Stored(data))).collect();
        let file = File { path: path.to_owned(), data: Bytes::new() };
        Self { allowance: Allowance::of(&file), file, entries }
    }

    pub fn open(file: &File, format: Format, allowance: Allowance) -> Result<Self> {
        let mut archive = Self { file: file.clone(), entries: BTreeMap::new(), allowance };
        match format {
            Format::Tar => archive.list_tar()?,
            Format::Zip => archive.list_zip()?,
        }
        Ok(archive)
    }

    fn add(&mut self, name: &str, entry: Entry) -> Result<()> {
        if self.entries.len() == MAX_ARCHIVE_ENTRIES {
            bail!(Limit, "the archive is over the limit of {MAX_ARCHIVE_ENTRIES} files");
        }
        self.entries.insert(normalised(name), entry);
        Ok(())
    }

    fn list_tar(&mut self) -> Result<()> {
        let data = self.file.data.clone();
        let mut allowance_left = self.allowance.0;
        for entry in tar::Archive::new(Cursor::new(&*data)).entries_with_seek().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let kind = entry.header().entry_type();
            if kind.is_gnu_sparse() {
                let size = entry.size();
                self.add_sparse(&name, entry, size, &mut allowance_left)?;
            } else if kind.is_file() {
                let start = entry.raw_file_position();
                let end = entry.raw_file_position().saturating_add(entry.size());
                if end > data.len() as u64 {
                    return Err(damaged(format_args!("{name} is cut short")));
                }
                let stored = data.slice(start as usize..end as usize);
                if let Some(sparse) = PaxSparse::of(&mut entry)? {
                    let content = sparse.content(&stored);
                    let content =
                        content.ok_or_else(|| damaged(format_args!("{} has a bad map of holes", sparse.name)))?;
                    self.add_sparse(&sparse.name, content, sparse.size, &mut allowance_left)?;
                } else {
                    self.add(&name, Entry::Stored(stored))?;
                }
            } else if kind.is_hard_link()
                && let Some(target) = entry.link_name_bytes()
                && let Some(Entry::Stored(data)) = self.entries.get(&normalised(&String::from_utf8_lossy(&target)))
            {
                self.add(&name, Entry::Stored(data.clone()))?;
            }
        }
        Ok(())
    }

    /// Holes are a kind of compression, so they come out of the allowance.
    fn add_sparse(&mut self, name: &str, content: impl Read, size: u64, allowance_left: &mut u64) -> Result<()> {
        *allowance_left = allowance_left.checked_sub(size).ok_or_else(|| self.allowance.exceeded())?;
        let data = inflate(content, size)?.filter(|data| data.len() as u64 == size);
        self.add(name, Entry::Stored(data.ok_or_else(|| damaged(format_args!("{name} is cut short")))?))
    }

    fn list_zip(&mut self) -> Result<()> {
        let zip = ZipArchive::new(Cursor::new(self.file.data.clone())).map_err(damaged)?;
        // Entries may share their compressed bytes, so only the sum of their sizes bounds the work.
        let mut headers = zip.clone();
        let mut total = 0u64;
        for (index, name) in zip.file_names().enumerate() {
            let name = name.map_err(damaged)?;
            total = total.saturating_add(headers.by_index_raw(index).map_err(damaged)?.size());
            if total > self.allowance.0 {
                return Err(self.allowance.exceeded());
            }
            if !name.ends_with(['/', '\\']) {
                self.add(&name, Entry::Zipped(zip.clone(), index))?;
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn read(&self, name: &str) -> Result<Bytes> {
        match self.entries.get(name).ok_or_else(|| error!(Io, "the archive has no {name}"))? {
            Entry::Stored(data) => Ok(data.clone()),
            Entry::Zipped(zip, index) => {
                let mut zip = zip.clone();
                let entry = zip.by_index(*index).map_err(|error| match error {
                    ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
                        error!(Unsupported, "{error}").hint("unpack the archive, and give the folder")
                    }
                    _ => damaged(error),
                })?;
                let size = entry.size();
                inflate(entry, size)?.ok_or_else(|| damaged(format_args!("{name} is longer than it is listed")))
            }
        }
    }
}

/// The folder of the archive's one SavedModel, or of its highest numbered version.
pub fn saved_model_folder(archive: Archive, notes: &mut Vec<Note>) -> Result<Folder> {
    let mut folders: Vec<&str> = Vec::new();
    for name in archive.names().filter(|name| !name.starts_with("__MACOSX/")) {
        let (folder, last) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        if (SAVED_MODEL_FILES.contains(&last) || last == CHUNKED_FILE) && folders.last() != Some(&folder) {
            folders.push(folder);
        }
    }
    let chosen = match *folders {
        [] => {
            let plain = || {
                error!(Invalid, "the archive holds no saved_model.pb").hint("unpack it, and give the model's own file")
            };
            return Err(foreign::named_by_its_files(&archive.names().collect::<Vec<_>>()).unwrap_or_else(plain));
        }
        [only] => only,
        _ => {
            let Some(newest) = newest_version(&folders) else {
                let listed = folders[..folders.len().min(5)].join(", ");
                let error = error!(Usage, "the archive holds {} SavedModels: {listed}", folders.len());
                return Err(error.hint("unpack it, and give one of those folders"));
            };
            notes
                .push(format!("using version {} of {}", newest.trim_end_matches('/'), archive.path().display()).into());
            newest
        }
    };
    let chosen = chosen.to_owned();
    Ok(Folder::Archived(Arc::new(archive), chosen))
}

/// The highest of these folders, if they are all numbered and share a parent.
fn newest_version<'a>(folders: &[&'a str]) -> Option<&'a str> {
    let numbered = |&folder: &&'a str| {
        let path = Path::new(folder);
        Some((path.parent()?, path.file_name()?.to_str()?.parse::<u64>().ok()?, folder))
    };
    let versions: Vec<_> = folders.iter().map(numbered).collect::<Option<_>>()?;
    let &(parent, _, newest) = versions.iter().max()?;
    versions.iter().all(|version| version.0 == parent).then_some(newest)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_entries_of_a_zip_share_one_allowance() {
        let mut zip = zip::ZipWriter::new(Cursor::new(vec![]));
        for name in ["a", "b"] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&[0; 1000]).unwrap();
        }
        let file = File { path: "x".into(), data: zip.finish().unwrap().into_inner().into() };
        assert_eq!(Archive::open(&file, Format::Zip, Allowance(2000)).unwrap().read("b").unwrap(), vec![0; 1000]);
        let refusal = Archive::open(&file, Format::Zip, Allowance(1999)).err().unwrap();
        assert_eq!(refusal.kind(), crate::ErrorKind::Limit);
    }
}
