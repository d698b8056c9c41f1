//! Signatures in short.

use std::collections::BTreeMap;

use crate::inspect::signatures::{Signatures, Spec};
use crate::inspect::structure::ValueType;
use crate::model::Port;

/// A named computation of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The tags of its MetaGraph; none for a StableHLO function.
    pub tags: Vec<String>,
    /// What [`crate::Selection::signature`] takes.
    pub name: String,
    /// The inputs, by key.
    pub inputs: BTreeMap<String, TensorSpec>,
    /// The outputs, by key.
    pub outputs: BTreeMap<String, TensorSpec>,
}

/// The declared type of an input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorSpec {
    /// TensorFlow's Python name for it, such as `float32` or `string`.
    pub dtype: String,
    /// `None` for an unknown rank; a dynamic dimension is `None`.
    pub shape: Option<Vec<Option<i64>>>,
}

impl TensorSpec {
    /// With the port's key.
    pub(super) fn of_port(port: &Port) -> (String, Self) {
        let ValueType { dtype, shape } = ValueType::of_port(port);
        (port.key.clone(), Self { dtype, shape })
    }
}

impl Signature {
    pub(super) fn all_of(report: Signatures) -> Vec<Self> {
        let specs = |specs: BTreeMap<String, Spec>| {
            specs.into_iter().map(|(key, spec)| (key, TensorSpec { dtype: spec.dtype, shape: spec.shape })).collect()
        };
        let mut all = vec![];
        for graph in report.meta_graphs {
            for (name, signature) in graph.signatures {
                all.push(Self {
                    tags: graph.tags.clone(),
                    name,
                    inputs: specs(signature.inputs),
                    outputs: specs(signature.outputs),
                });
            }
        }
        all
    }
}
