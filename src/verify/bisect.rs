//! Finding the first node whose value differs from a recorded one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::compare::compare;
use super::{Comparison, Tolerance};
use crate::error::{Result, Term};
use crate::lower::names;
use crate::tensor::Tensor;
use crate::tf::{Edge, MetaGraph};

/// How a graph's inner tensors compare with recorded ones.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bisection {
    /// How many recorded tensors agree before the first that does not, or in all.
    pub agreeing: usize,
    /// How many recorded tensors the run also computed.
    pub compared: usize,
    /// In the order of computation.
    pub first_mismatch: Option<Mismatch>,
}

/// A node whose value differs from the recorded one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The node's op type.
    pub op: String,
    /// How it differs.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Among the finite elements.
    pub max_abs_error: Option<f64>,
    /// What the node was computed from.
    pub inputs: Vec<NodeInput>,
}

/// An input of a node that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeInput {
    /// `node:port`.
    pub tensor: String,
    /// `None` if it was not recorded.
    pub matches: Option<bool>,
}

/// `computed` is in the order of computation. A name that stands for several tensors is passed over.
pub fn bisect(
    model: &MetaGraph,
    anchors: &[String],
    computed: &[(&str, &Tensor)],
    recorded: &BTreeMap<String, Tensor>,
    tolerance: Tolerance,
) -> Result<Bisection> {
    let mut uses = BTreeMap::<&str, usize>::new();
    computed.iter().for_each(|(name, _)| *uses.entry(name).or_default() += 1);
    let pair = |&(name, got): &(&'_ str, &'_ Tensor)| {
        let want = recorded.get(name).or_else(|| recorded.get(name.strip_suffix(":0")?)).filter(|_| uses[name] == 1)?;
        // An .npz file holds narrow floats widened.
        let is_widened = got.dtype() != want.dtype() && got.dtype().is_float() && want.dtype().is_float();
        Some((
            name.to_owned(),
            got.clone(),
            if is_widened { Tensor::from_floats(got.dtype(), want.shape(), &want.to_floats()) } else { want.clone() },
        ))
    };
    let pairs: Vec<(String, Tensor, Tensor)> = computed.iter().filter_map(pair).collect();
    if pairs.is_empty() {
        let error = error!(Usage, "none of the recorded names is a tensor that this run computes");
        return Err(error.hint(wording!["record them with ", Term::Recorder, ", or with ", Term::Taps]));
    }
    let mismatch = pairs
        .iter()
        .map(|(name, got, want)| compare(name, got, want, tolerance))
        .enumerate()
        .find(|(_, comparison)| !comparison.matches);
    let Some((agreeing, comparison)) = mismatch else {
        return Ok(Bisection { agreeing: pairs.len(), compared: pairs.len(), first_mismatch: None });
    };

    let name = &pairs[agreeing].0;
    let found = names::find(model, name, anchors).ok();
    let input = |found: &names::Found, edge: &Edge| {
        let tensor = found.path.name_of_edge(found.graph, *edge);
        NodeInput { matches: pairs[..agreeing].iter().any(|pair| pair.0 == tensor).then_some(true), tensor }
    };
    let first_mismatch = Some(Mismatch {
        op: found.as_ref().map_or_else(String::new, |found| found.node.op.clone()),
        max_abs_error: comparison.largest_error,
        inputs: found.iter().flat_map(|found| found.node.inputs.iter().map(|edge| input(found, edge))).collect(),
        comparison,
    });
    Ok(Bisection { agreeing, compared: pairs.len(), first_mismatch })
}
