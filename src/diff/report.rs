//! The result of a comparison.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Policy;
use super::delta::Delta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Signatures,
    Graph,
    Weights,
    Assets,
    Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Added,
    Removed,
    Renamed,
    Reshaped,
    Retyped,
    /// A value or an attribute.
    Changed,
    /// Some ops gave way to others.
    Replaced,
    /// An op takes an input from elsewhere.
    Rewired,
}

impl Category {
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
#[derive(Debug, Serialize)]
pub struct Change {
    pub category: Category,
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
    #[serde(flatten)]
    pub delta: Option<Delta>,
}

impl Change {
    pub(super) fn new(category: Category, kind: Kind, name: &str, detail: String) -> Self {
        let (name, (breaking, key, signatures, places, delta)) = (name.to_owned(), Default::default());
        Self { category, kind, name, detail, breaking, key, is_models_own: false, signatures, places, delta }
    }

    pub(super) fn within(self, signature: &str) -> Self {
        Self { signatures: [signature.to_owned()].into(), ..self }
    }
}

/// The first tensor, in the order of execution, on which two runs disagree.
#[derive(Debug, Serialize)]
pub struct Divergence {
    /// Its name in each model.
    pub a: String,
    pub b: String,
    pub detail: String,
}

/// How far the weights of one name scope moved.
#[derive(Debug)]
pub struct Layer {
    pub name: String,
    /// The largest relative change of one of them; `None` if that has no number, as for a new weight or a NaN.
    pub relative_change: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub a: String,
    pub b: String,
    /// The categories that were looked at, and those of them with a change.
    pub compared: Vec<Category>,
    pub changed: Vec<Category>,
    pub breaking: bool,
    /// Whether the policy counts the changes as a failure.
    pub failed: bool,
    pub changes: Vec<Change>,
    /// How many changes the policy's patterns left out.
    pub ignored: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    pub notes: Vec<String>,
    /// In the order of use, unchanged ones included.
    #[serde(skip)]
    pub layers: Vec<Layer>,
}

impl Diff {
    pub(super) fn new(a: &str, b: &str, compared: Vec<Category>) -> Self {
        let (changed, breaking, failed, changes, ignored, divergence, notes, layers) = Default::default();
        let (a, b) = (a.to_owned(), b.to_owned());
        Self { a, b, compared, changed, breaking, failed, changes, ignored, divergence, notes, layers }
    }

    /// Drops what the policy ignores, folds repetitions of one graph edit into one change, and gives the verdict.
    pub(super) fn concluded(mut self, changes: Vec<Change>, policy: &Policy) -> Self {
        let (mut edits, mut placed) = (FxHashMap::default(), BTreeSet::new());
        for mut change in changes {
            if policy.ignores(&change) {
                self.ignored += 1;
            } else if change.category == Category::Graph {
                let index = *edits.entry((change.kind, change.detail.clone())).or_insert(self.changes.len());
                let (place, signatures) = (change.name.clone(), std::mem::take(&mut change.signatures));
                self.changes.extend((index == self.changes.len()).then_some(change));
                self.changes[index].signatures.extend(signatures);
                self.changes[index].places.extend(placed.insert((index, place.clone())).then_some(place));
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
