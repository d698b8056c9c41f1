use crate::diff;

/// How two models differ.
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
    /// `signatures`, `graph`, `weights` or `assets`.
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
        Self { changes: report.changes.into_iter().map(change).collect(), notes: report.notes }
    }

    /// Whether any change is breaking.
    pub fn is_breaking(&self) -> bool {
        self.changes.iter().any(|change| change.breaking)
    }
}
