//! An output folder that appears whole or not at all.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::output::{folder_of, temporary_names};
use super::{Archive, Folder, Output};
use crate::error::{Error, Result, Term};

/// Its files have no names until [`FolderOutput::commit`].
pub struct FolderOutput {
    destination: PathBuf,
    files: Vec<(&'static str, Output)>,
    /// Whether the commit waits for the disk before it names each file.
    pub syncs: bool,
}

/// Whether every file under `folder` is one of `names`.
fn holds_only(folder: &Path, names: &[PathBuf]) -> bool {
    let is_expected = |entry: std::io::Result<fs::DirEntry>| match entry.map(|entry| entry.path()) {
        Ok(path) if path.is_symlink() => false,
        Ok(path) if path.is_dir() => names.iter().any(|name| name.starts_with(&path)) && holds_only(&path, names),
        Ok(path) => names.contains(&path),
        Err(_) => false,
    };
    folder.read_dir().is_ok_and(|mut entries| entries.all(is_expected))
}

impl FolderOutput {
    /// Starts a folder that may get the files `names`. It replaces only a folder that has no others.
    pub fn create(path: &Path, names: &[&str], inputs: &[&Path]) -> Result<Self> {
        let destination = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let is_input = |input: &&Path| {
            input.canonicalize().is_ok_and(|input| {
                input.starts_with(&destination) || (destination.exists() && destination.starts_with(input))
            })
        };
        let problem = if inputs.iter().any(is_input) {
            "the output would overwrite an input"
        } else if destination.exists()
            && !holds_only(&destination, &names.iter().map(|name| destination.join(name)).collect::<Vec<_>>())
        {
            "the output exists, and holds files that this would not write"
        } else {
            return Ok(Self { destination, files: vec![], syncs: false });
        };
        Err(error!(Usage, "{problem}").hint(wording!["give ", Term::Destination, " a new folder"]).in_file(path))
    }

    pub fn write(&mut self, name: &'static str, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut output = Output::beside(&self.destination)?;
        output.syncs = self.syncs;
        output.write(content)?;
        self.files.push((name, output));
        Ok(())
    }

    /// What was written.
    pub fn read_back(&self) -> Result<Folder> {
        let files = self.files.iter().map(|(name, output)| Ok(((*name).to_owned(), output.read_back_raw()?)));
        Ok(Folder::Archived(
            Arc::new(Archive::of_files(&self.destination, files.collect::<Result<_>>()?)),
            String::new(),
        ))
    }

    pub fn commit(self) -> Result<()> {
        let Self { destination, files, .. } = self;
        let publish = || {
            let staging = temporary_names().tempdir_in(folder_of(&destination))?;
            let new = staging.path().join("new");
            let old = staging.path().join("old");
            for (name, output) in files {
                fs::create_dir_all(folder_of(&new.join(name)))?;
                output.commit_as(new.join(name))?;
            }
            if destination.exists() {
                fs::rename(&destination, &old)?;
            }
            fs::rename(&new, &destination).inspect_err(|_| drop(fs::rename(&old, &destination)))?;
            Ok(())
        };
        publish().map_err(|error: Error| error.in_file(&destination))
    }
}
