//! A folder on disk or inside an archive.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::File;
use super::archive::Archive;
use crate::error::{Error, Result};
use crate::limits::MAX_NESTING;

#[derive(Clone)]
pub enum Folder {
    Disk(PathBuf),
    /// The entries whose names start with the prefix, which is empty or ends in `/`.
    Archived(Arc<Archive>, String),
}

/// Whether a name goes up, or starts at a root or, on Windows, a drive.
fn leads_outside(name: &str) -> bool {
    let is_rooted = matches!(Path::new(name).components().next(), Some(Component::Prefix(_) | Component::RootDir));
    is_rooted || name.starts_with('\\') || name.split(['/', '\\']).any(|part| part == "..")
}

/// Whether nothing is there, as opposed to something that cannot be reached.
fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// The names in a folder on disk. One that does not exist has none.
fn listed(folder: &Path) -> Result<Vec<OsString>> {
    let names = folder.join(".").read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    match names {
        Err(error) if is_absence(&error) => Ok(vec![]),
        names => names.map_err(|error| Error::from(error).context("cannot read the folder").in_file(folder)),
    }
}

impl Folder {
    pub fn child(&self, name: &str) -> Folder {
        match self {
            Self::Disk(path) => Self::Disk(path.join(name)),
            Self::Archived(archive, prefix) => Self::Archived(archive.clone(), format!("{prefix}{name}/")),
        }
    }

    /// How messages name one of this folder's files.
    pub fn path_of(&self, name: &str) -> PathBuf {
        match self {
            Self::Disk(path) => path.join(name),
            Self::Archived(archive, prefix) => archive.path().join(prefix).join(name),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        match self {
            _ if leads_outside(name) => false,
            Self::Disk(path) => path.join(name).is_file(),
            Self::Archived(archive, prefix) => archive.contains(&format!("{prefix}{name}")),
        }
    }

    /// Reads a regular file. `name` may come from a model, so it cannot lead out of the folder.
    pub fn read(&self, name: &str) -> Result<File> {
        ensure!(!leads_outside(name), "the file name `{name}` leads outside the model's folder");
        let path = self.path_of(name);
        if let Self::Disk(_) = self
            && let Err(error) = path.metadata()
            && !is_absence(&error)
        {
            return Err(Error::from(error).in_file(path));
        }
        if !self.contains(name) {
            return Err(error!(Io, "the file is missing").in_file(path).hint("copy the model's whole folder"));
        }
        match self {
            Self::Disk(_) => File::open(&path),
            Self::Archived(archive, prefix) => match archive.read(&format!("{prefix}{name}")) {
                Ok(data) => Ok(File { path, data }),
                Err(error) => Err(error.in_file(path)),
            },
        }
    }

    /// The files and folders directly inside, sorted. A folder that does not exist has none.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        match self {
            Self::Disk(path) => names.extend(listed(path)?.iter().map(|name| name.to_string_lossy().into_owned())),
            Self::Archived(archive, prefix) => {
                let inside = archive.names().filter_map(|name| name.strip_prefix(prefix.as_str())?.split('/').next());
                names.extend(inside.map(str::to_owned));
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The path from here of everything at any depth but folders, sorted. Nothing is opened and no link is followed.
    ///
    /// A folder that cannot be listed stands for what it holds, with a `/` at its end.
    pub fn all_paths(&self) -> Vec<String> {
        let mut pending = match self {
            Self::Disk(path) => vec![(path.clone(), String::new())],
            Self::Archived(archive, prefix) => {
                return archive.names().filter_map(|name| name.strip_prefix(prefix)).map(str::to_owned).collect();
            }
        };
        let mut paths = Vec::new();
        while let Some((folder, prefix)) = pending.pop() {
            let Ok(names) = listed(&folder) else {
                paths.push(if prefix.is_empty() { "./".to_owned() } else { prefix });
                continue;
            };
            for name in names {
                let shown = format!("{prefix}{}", name.to_string_lossy());
                let path = folder.join(name);
                if path.is_dir() && !path.is_symlink() {
                    pending.push((path, shown + "/"));
                } else {
                    paths.push(shown);
                }
            }
        }
        paths.sort();
        paths
    }

    /// Shows `visit` each file at any depth, with its path from here. A link to a folder is not followed.
    pub fn visit_files(&self, mut visit: impl FnMut(&str, File)) -> Result<()> {
        let mut pending = match self {
            Self::Disk(path) => vec![(path.clone(), String::new(), 0)],
            Self::Archived(archive, prefix) => {
                for name in archive.names().filter_map(|name| name.strip_prefix(prefix.as_str())) {
                    if !leads_outside(name) {
                        visit(name, self.read(name)?);
                    }
                }
                return Ok(());
            }
        };
        while let Some((folder, prefix, depth)) = pending.pop() {
            for name in listed(&folder)? {
                // A name need not be UTF-8, so the text is only for showing.
                let shown = format!("{prefix}{}", name.to_string_lossy());
                let path = folder.join(name);
                if path.is_file() {
                    visit(&shown, File::open(&path)?);
                } else if depth < MAX_NESTING && !path.is_symlink() {
                    pending.push((path, shown + "/", depth + 1));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn what_cannot_be_reached_is_not_called_missing() {
        let base = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("variables", base.path().join("variables")).unwrap();
        let endless_link = Folder::Disk(base.path().join("variables"));
        assert!(endless_link.names().unwrap_err().message().starts_with("cannot read the folder"));
        assert_ne!(endless_link.read("variables.index").err().unwrap().message(), "the file is missing");
    }

    #[test]
    fn names_cannot_leave_the_folder() {
        for name in ["../Cargo.toml", "/absolute", "a/../../b"] {
            let error = Folder::Disk("src".into()).read(name).err().unwrap();
            assert!(error.to_string().contains("outside"), "{error}");
            assert!(!Folder::Disk("src".into()).contains(name));
        }
    }
}
