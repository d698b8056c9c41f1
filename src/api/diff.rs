//! Comparing models.

use std::path::Path;

use super::{DiffOptions, Model, report};
use crate::diff::{self, Opened};
use crate::error::{Note, Result, with_notes};
use crate::threads::{on_large_stack, on_reading_stack};

/// One side of a comparison: a model, or a snapshot of one.
pub struct DiffSide {
    opened: Opened,
    notes: Vec<Note>,
}

impl DiffSide {
    /// Opens whichever of the two the path holds. `platform` is as for [`Model::open_for`].
    pub fn open(path: impl AsRef<Path>, platform: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        let (opened, notes) = on_reading_stack(|| with_notes(|notes| Opened::open(path, platform, notes)))?;
        Ok(Self { opened, notes })
    }

    /// What opening chose on the caller's behalf.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

impl From<&Model> for DiffSide {
    fn from(model: &Model) -> Self {
        Self { opened: Opened::Model(model.inner.clone()), notes: model.notes().to_vec() }
    }
}

/// Says what changed in meaning from `older` to `newer`, and whether a policy lets that pass.
pub fn compare(older: &DiffSide, newer: &DiffSide, options: &DiffOptions) -> Result<report::Diff> {
    on_large_stack(|| diff::diff(older.opened.side(), newer.opened.side(), options))
}

impl Model {
    /// Compares this model's meaning with a newer one's: signatures, graph, weights, assets and tables. [`compare`] takes
    /// options, and reports more.
    ///
    /// ```
    /// use tfinspect::Model;
    ///
    /// let (mlp, cnn) = (Model::open("fixtures/models/keras_mlp/model")?, Model::open("fixtures/models/keras_cnn/model")?);
    /// assert!(mlp.diff(&mlp)?.changes.is_empty());
    /// assert!(mlp.diff(&cnn)?.is_breaking());
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn diff(&self, newer: &Model) -> Result<Diff> {
        compare(&self.into(), &newer.into(), &DiffOptions::default()).map(Diff::new)
    }

    /// The model as YAML to commit: signatures, structure, weight hashes and statistics. [`DiffSide::open`] reads it.
    pub fn snapshot(&self) -> Result<String> {
        on_large_stack(|| diff::snapshot(&self.inner))
    }
}

/// How two models differ, in short.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// One for each changed weight or edit; none if the models mean the same.
    pub changes: Vec<Change>,
    /// What could not be compared, and why.
    pub notes: Vec<String>,
}

/// One difference.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// `signatures`, `graph`, `weights`, `assets` or `tables`.
    pub category: &'static str,
    /// What happened, as `kind` in the JSON report has it.
    pub kind: &'static str,
    /// The input, node, weight or file.
    pub name: String,
    /// The change in words.
    pub detail: String,
    /// Whether a caller of the old model may fail on the new one.
    pub breaking: bool,
}

impl Diff {
    pub(super) fn new(report: diff::Diff) -> Self {
        let change = |diff::Change { category, kind, name, detail, breaking, .. }| Change {
            category: category.name(),
            kind: kind.name(),
            name,
            detail,
            breaking,
        };
        let notes = report.notes.iter().map(Note::to_string).collect();
        Self { changes: report.changes.into_iter().map(change).collect(), notes }
    }

    /// Whether any change is breaking.
    pub fn is_breaking(&self) -> bool {
        self.changes.iter().any(|change| change.breaking)
    }
}
