//! The result of a comparison.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Policy;
use super::delta::Delta;
use crate::error::Note;

/// The part of a model that a change is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// What it takes and gives.
    Signatures,
    /// Its ops, their attributes and their wiring.
    Graph,
    /// Its variables and large constants.
    Weights,
    /// The files beside it.
    Assets,
    /// What it computed in a run.
    Outputs,
}

/// What happened to something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Only the second model has it.
    Added,
    /// Only the first model has it.
    Removed,
    /// It has another name.
    Renamed,
    /// It has another shape.
    Reshaped,
    /// It has another element type.
    Retyped,
    /// A value or an attribute.
    Changed,
    /// Some ops gave way to others.
    Replaced,
    /// An op takes an input from elsewhere.
    Rewired,
}

impl Category {
    /// As in the JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Signatures => "signatures",
            Self::Graph => "graph",
            Self::Weights => "weights",
            Self::Assets => "assets",
            Self::Outputs => "outputs",
        }
    }
}

impl Kind {
    /// As in the JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Renamed => "renamed",
            Self::Reshaped => "reshaped",
            Self::Retyped => "retyped",
            Self::Changed => "changed",
            Self::Replaced => "replaced",
            Self::Rewired => "rewired",
        }
    }
}

/// One changed weight, or one edit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What it is in.
    pub category: Category,
    /// What happened.
    pub kind: Kind,
    /// The signature, input, output, node, weight or file; as in the second model, if it is there.
    pub name: String,
    /// What happened, for people.
    pub detail: String,
    /// Whether a call that worked, or an output that it gave, is lost.
    pub breaking: bool,
    /// A weight's checkpoint key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether it is to a weight that is no optimizer's state.
    #[serde(skip)]
    pub(super) is_models_own: bool,
    /// The signatures that it is in.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub signatures: BTreeSet<String>,
    /// Each place in the graph at which this same edit was made; `name` is the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<String>,
    /// For a tensor whose shape stayed: how far its elements moved.
    #[serde(flatten)]
    pub delta: Option<Delta>,
}

impl Change {
    pub(super) fn new(category: Category, kind: Kind, name: &str, detail: String) -> Self {
        Self {
            category,
            kind,
            name: name.to_owned(),
            detail,
            breaking: false,
            key: None,
            is_models_own: false,
            signatures: BTreeSet::new(),
            places: Vec::new(),
            delta: None,
        }
    }

    pub(super) fn within(self, signature: &str) -> Self {
        Self { signatures: [signature.to_owned()].into(), ..self }
    }
}

/// The first tensor, in the order of execution, on which two runs disagree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// Its name in the first model.
    pub a: String,
    /// Its name in the second.
    pub b: String,
    /// How it differs, for people.
    pub detail: String,
}

/// How far the weights of one name scope moved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// The scope.
    pub name: String,
    /// The largest relative change of one of them; `None` if that has no number, as for a new weight or a NaN.
    pub relative_change: Option<f64>,
}

/// How two models differ.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The path of the earlier model.
    pub a: String,
    /// The path of the later one.
    pub b: String,
    /// The categories that were looked at.
    pub compared: Vec<Category>,
    /// Those of them with a change.
    pub changed: Vec<Category>,
    /// Whether any change is breaking.
    pub breaking: bool,
    /// Whether the policy counts the changes as a failure.
    pub failed: bool,
    /// By category.
    pub changes: Vec<Change>,
    /// How many changes the policy's patterns left out.
    pub ignored: usize,
    /// If both were run, and an output differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    /// What could not be compared, and why.
    pub notes: Vec<Note>,
    /// How far each layer moved, in the order of use, unchanged ones included.
    #[serde(skip)]
    pub layers: Vec<Layer>,
}

impl Diff {
    pub(super) fn new(a: &str, b: &str, compared: Vec<Category>) -> Self {
        Self { a: a.to_owned(), b: b.to_owned(), compared, ..Self::default() }
    }

    /// Drops what the policy ignores, folds repetitions of one graph edit into one change, and gives the verdict.
    pub(super) fn concluded(mut self, changes: Vec<Change>, policy: &Policy) -> Self {
        let mut edits = FxHashMap::default();
        let mut placed = BTreeSet::new();
        for mut change in changes {
            if policy.ignores(&change) {
                self.ignored += 1;
            } else if change.category == Category::Graph {
                let index = *edits.entry((change.kind, change.detail.clone())).or_insert(self.changes.len());
                let place = change.name.clone();
                let signatures = std::mem::take(&mut change.signatures);
                if index == self.changes.len() {
                    self.changes.push(change);
                }
                self.changes[index].signatures.extend(signatures);
                if placed.insert((index, place.clone())) {
                    self.changes[index].places.push(place);
                }
            } else {
                self.changes.push(change);
            }
        }
        self.changed = self.changes.iter().map(|change| change.category).collect();
        self.changed.dedup();
        self.breaking = self.changes.iter().any(|change| change.breaking);
        self.failed = self.changes.iter().any(|change| policy.fails_on(change));
        self
    }
}
