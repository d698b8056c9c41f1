//! A model taken apart for mutation, and put together again in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::fields::{FieldMutator, Words, reflected};
use super::graphs::Graphs;
use super::modules::{self, Home};
use super::random::Random;
use super::stored::Checkpoint;
use crate::error::Result;
use crate::ir::Module;
use crate::model::{Contents, Model};
use crate::source::{self, Archive, CheckpointFiles, File, Folder, GraphFile, Source};
use crate::{mlir, tf};

/// The file of the graph or the module.
pub const MAIN_FILE: &str = "main";
const CHECKPOINT_PREFIX: &str = "variables";

pub type Files = BTreeMap<String, Bytes>;

pub struct Mutant {
    /// Only those that differ from the original's.
    pub files: Files,
    /// What was changed where.
    pub change: String,
}

impl Mutant {
    pub fn of_file(name: &str, data: impl Into<Bytes>, change: String) -> Self {
        Self { files: [(name.to_owned(), data.into())].into(), change }
    }
}

#[derive(Default)]
pub struct Original {
    pub files: Files,
    /// `None` for a bare module.
    pub graphs: Option<Graphs>,
    pub checkpoint: Option<Checkpoint>,
    pub modules: Vec<(Home, Module)>,
    words: Words,
}

impl Original {
    pub fn read(path: &Path) -> Option<Self> {
        let mut original = Self::default();
        match source::open(path, &mut vec![]).ok()? {
            Source::Graph(source) => original.read_tensorflow(&source)?,
            Source::Module(file) => {
                let home = if mlir::is_bytecode(&file.data) { Home::BytecodeFile } else { Home::TextFile };
                original.modules.push((home, mlir::read(&file.data).ok()?));
            }
            _ => return None,
        }
        Some(original)
    }

    fn read_tensorflow(&mut self, source: &GraphFile) -> Option<()> {
        let graphs = Graphs::read(source)?;
        self.words.gather(&reflected(&graphs.saved_model)?);
        self.modules = modules::embedded_in(&graphs);
        self.files.insert(MAIN_FILE.into(), graphs.encoded(graphs.saved_model.clone()));
        self.graphs = Some(graphs);
        for folder in ["assets", "assets.extra"] {
            let keep = |name: &str, file: File| drop(self.files.insert(format!("{folder}/{name}"), file.data));
            source.folder.child(folder).visit_files(keep).ok()?;
        }
        if source.checkpoint.exists() {
            let checkpoint = Checkpoint::read(&source.checkpoint, &mut self.words)?;
            self.files.extend(checkpoint.files(CHECKPOINT_PREFIX));
            self.checkpoint = Some(checkpoint);
        }
        Some(())
    }

    pub fn fields<'a>(&'a self, random: &'a mut Random) -> FieldMutator<'a> {
        FieldMutator { words: &self.words, random }
    }

    pub fn with_checkpoint(checkpoint: &Checkpoint, change: String) -> Mutant {
        Mutant { files: checkpoint.files(CHECKPOINT_PREFIX), change }
    }

    /// The model through each of the writers that mutants pass through, with nothing changed.
    pub fn unchanged_copies(&self) -> Vec<Mutant> {
        let change = || "nothing".to_owned();
        let mut copies = Vec::new();
        copies.extend(self.graphs.iter().filter_map(|graphs| {
            let saved_model = reflected(&graphs.saved_model)?.transcode_to().ok()?;
            Some(Mutant::of_file(MAIN_FILE, graphs.encoded(saved_model), change()))
        }));
        copies.extend(self.modules.iter().filter_map(|(home, module)| home.write(self, module, change())));
        copies
    }

    pub fn open(&self, mutant: &Mutant) -> Result<Model> {
        let path = PathBuf::from("mutant");
        let mut files = self.files.clone();
        files.extend(mutant.files.clone());
        let file = File { path: path.clone(), data: files[MAIN_FILE].clone() };
        let Some(Graphs { message, .. }) = self.graphs else {
            return Ok(Model::new(path, Contents::StableHlo(mlir::read(&file.data)?.into())));
        };
        let folder = Folder::Archived(Arc::new(Archive::of_files(&path, files.into_iter().collect())), String::new());
        let checkpoint = CheckpointFiles { folder: folder.clone(), prefix: CHECKPOINT_PREFIX.into() };
        let graphs = tf::read(&GraphFile { file, message, is_text: false, folder, checkpoint })?;
        Ok(Model::new(path, Contents::TensorFlow(graphs.into())))
    }
}

/// The SavedModels, graphs and modules at `path` or below it, sorted.
pub fn models_under(path: &Path) -> Vec<PathBuf> {
    let is_saved_model = ["saved_model.pb", "saved_model.pbtxt"].iter().any(|name| path.join(name).is_file());
    if path.is_dir() && !is_saved_model {
        let names = Folder::Disk(path.to_owned()).names().unwrap();
        return names.iter().flat_map(|name| models_under(&path.join(name))).collect();
    }
    let is_model_file = ["pb", "pbtxt", "meta", "mlir", "mlirbc"].contains(&&*source::extension(path));
    if is_saved_model || is_model_file { vec![path.to_owned()] } else { vec![] }
}
