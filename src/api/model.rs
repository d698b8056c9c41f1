//! Opening a model. What can be done with one is in the files beside this.

use std::fmt;
use std::path::Path;

use crate::error::{Note, Result, with_notes};
use crate::model;
use crate::threads::on_large_stack;

/// A SavedModel, GraphDef, checkpoint, StableHLO module or TF-dialect MLIR file. Its files stay mapped and must not change.
///
/// A clone shares them.
#[derive(Clone)]
pub struct Model {
    pub(super) inner: model::Model,
    notes: Vec<Note>,
}

impl Model {
    /// Opens anything that the commands take as MODEL, recognising it by its content.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_for(path, None)
    }

    /// Like [`Model::open`]. Of what was exported for several platforms, this takes `platform`, by default the CPU.
    pub fn open_for(path: impl AsRef<Path>, platform: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        let (inner, notes) = on_large_stack(|| with_notes(|notes| model::Model::open(path, platform, notes)))?;
        Ok(Self { inner, notes })
    }

    /// What it was opened from.
    pub fn path(&self) -> &Path {
        &self.inner.path
    }

    /// What opening chose on the caller's behalf, such as the newest of several versions.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.path()).finish()
    }
}
