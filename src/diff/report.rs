//! The result of a comparison.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::delta::Delta;
use super::outputs::OutputAgreement;
use super::{MarkedGraph, Policy};
use crate::error::{Error, Note};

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
    /// What its lookup tables map.
    Tables,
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
            Self::Tables => "tables",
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
    /// The signature, input, output, feature, node, weight, table or file; as in the second model, if it is there.
    pub name: String,
    /// What happened, for people.
    pub detail: String,
    /// Whether a call that worked, or an output that it gave, is lost.
    pub breaking: bool,
    /// Whether the policy counts it as a failure.
    pub failed: bool,
    /// What it may have in common with other changes, such as `optimizer state changed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// A weight's checkpoint key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether it is to a weight that is no optimizer's state.
    #[serde(skip)]
    pub(super) is_models_own: bool,
    /// Whether a weight has a NaN or an infinity where it had none.
    #[serde(skip)]
    pub(super) gains_nonfinite: bool,
    /// Whether it is beyond the policy's limit on drift or on agreement.
    #[serde(skip)]
    pub(super) is_over_limit: bool,
    /// Whether the models have other signatures that it could be in.
    #[serde(skip)]
    pub(crate) is_among_signatures: bool,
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
            failed: false,
            cause: None,
            key: None,
            is_models_own: false,
            gains_nonfinite: false,
            is_over_limit: false,
            is_among_signatures: false,
            signatures: BTreeSet::new(),
            places: Vec::new(),
            delta: None,
        }
    }

    pub(super) fn within(self, signature: &str) -> Self {
        Self { signatures: [signature.to_owned()].into(), ..self }
    }

    /// What matters most sorts first: what breaks callers, outputs, and the rest. In each, what is over a limit leads.
    fn rank(&self) -> impl Ord + use<> {
        use Category::*;
        let place = [Outputs, Signatures, Tables, Graph, Weights, Assets].iter().position(|own| *own == self.category);
        let is_optimizers = self.category == Weights && !self.is_models_own;
        (!self.breaking, place, !(self.is_over_limit || self.gains_nonfinite), is_optimizers)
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
    /// The signature that was run.
    pub signature: String,
    /// With samples: the example that was run, which is the worst one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<usize>,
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
    /// Whether the policy counts the changes as a failure, or is left `unanswered`.
    pub failed: bool,
    /// Those that break callers, then outputs, then the rest by category.
    pub changes: Vec<Change>,
    /// How many changes the policy's patterns left out.
    pub ignored: usize,
    /// If both were run over samples: every output that they have in common, changed or not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputAgreement>,
    /// The signatures whose outputs were to be compared, and could not be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    /// If both were run, and an output differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    /// What could not be compared, and why.
    pub notes: Vec<Note>,
    /// Set if the policy depends on something that could not be compared. The rest of the report stands.
    #[serde(skip)]
    pub unanswered: Option<Error>,
    /// How far each layer moved, in the order of use, unchanged ones included.
    #[serde(skip)]
    pub layers: Vec<Layer>,
    /// If it was asked for, and the newer side is a model with a computation that both have.
    #[serde(skip)]
    pub graph: Option<MarkedGraph>,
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
        self.changes.iter_mut().for_each(|change| change.failed = policy.fails_on(change));
        self.changes.sort_by_key(Change::rank);
        let has_change = |category: &Category| self.changes.iter().any(|change| change.category == *category);
        self.changed = self.compared.iter().copied().filter(has_change).collect();
        self.breaking = self.changes.iter().any(|change| change.breaking);
        self.failed = self.unanswered.is_some() || self.changes.iter().any(|change| change.failed);
        self
    }
}
