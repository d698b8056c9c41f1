//! What the library finds, as plain data. Those that serialise have the fields of the commands' JSON.

pub use crate::convert::Export;
pub use crate::diff::{
    Category, Change, Delta, Diff, Divergence, Kind as ChangeKind, Layer, MarkedGraph, OutputAgreement, Percentiles,
    WorstExample,
};
pub use crate::fast::NodeTime;
pub use crate::inspect::Effect;
pub use crate::inspect::assets::Asset;
pub use crate::inspect::audit::{Audit, Finding};
pub use crate::inspect::check::Check;
pub use crate::inspect::cost::{Cost, CostShare};
pub use crate::inspect::features::Feature;
pub use crate::inspect::layers::{LayerRow, Layers};
pub use crate::inspect::modules::{EmbeddedModule, Modules};
pub use crate::inspect::ops::{OpCount, Ops};
pub use crate::inspect::scopes::{Group, GroupKind, Scopes};
pub use crate::inspect::signatures::{Signature, Signatures, Spec, TagSet};
pub use crate::inspect::stats::{Number, Stats};
pub use crate::inspect::stored::{StoredGraph, StoredSignature, StoredTensor};
pub use crate::inspect::structure::ValueType;
pub use crate::inspect::summary::{Conversion, Summary, Total};
pub use crate::inspect::tables::{Table, TableEntries, Tables};
pub use crate::inspect::tree::{Tree, TreeFunction, TreeNode};
pub use crate::inspect::variables::{Variable, VariableValues, Variables};
pub use crate::quantize::{LayerLoss, OutputLoss, Quantization};
pub use crate::render::{Section, Viewer};
pub use crate::run::{Calibration, OutputSample, Run, SamplesRun, TensorStats};
pub use crate::verify::{
    Bisection, Comparison, Evidence, GradientCheck, GradientOutcome, Mismatch, NodeInput, RelativeError, Slope, Trial,
    Vacuity, Verdict, Verification, WorstElement,
};

/// A report as YAML that readers of YAML 1.1 and 1.2 understand alike.
pub fn to_yaml(report: &impl serde::Serialize) -> crate::Result<String> {
    crate::yaml::write(report)
}
