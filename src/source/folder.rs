//! A folder on disk or inside an archive.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::File;
use super::archive::Archive;
use crate::error::Result;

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
            Self::Disk(path) if !path.join(".").is_dir() => {}
            Self::Disk(path) => {
                for entry in path.join(".").read_dir()? {
                    names.push(entry?.file_name().to_string_lossy().into_owned());
                }
            }
            Self::Archived(archive, prefix) => {
                let inside = archive.names().filter_map(|name| name.strip_prefix(prefix.as_str())?.split('/').next());
                names.extend(inside.map(str::to_owned));
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_the_folder() {
        for name in ["../Cargo.toml", "/absolute", "a/../../b"] {
            let error = Folder::Disk("src".into()).read(name).err().unwrap();
            assert!(error.to_string().contains("outside"), "{error}");
            assert!(!Folder::Disk("src".into()).contains(name));
        }
    }
}
