//! The trainable variables that a computation reads.

use std::collections::BTreeMap;

use super::demand::Demand;
use super::interface::Interface;
use super::names;
use crate::error::Result;
use crate::ir::builder::Padding;
use crate::tensor::{DType, Tensor};
use crate::tf::{Edge, MetaGraph, VARIABLE_OPS};

/// One tensor of the checkpoint.
pub struct Trainable {
    pub key: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// Several if it is partitioned, or declared more than once.
    pub(super) parts: Vec<TrainablePart>,
}

pub(super) struct TrainablePart {
    /// In the top-level graph.
    pub node: usize,
    pub name: String,
    pub value: Tensor,
    /// What lies around it in the whole. Empty if it is the whole.
    pub margins: Vec<Padding>,
}

/// Those of a float type, sorted by key.
pub fn trainable_variables(model: &MetaGraph, interface: &Interface) -> Result<Vec<Trainable>> {
    let graph = model.graph()?;
    let place_of = |tensor: &str| names::find(model, tensor, interface.anchors).map(|found| found.place);
    let mut fed = vec![];
    for input in &interface.inputs {
        fed.extend(Some(place_of(&input.tensor)?).filter(|place| place.chain.is_empty()).map(|place| place.edge()));
    }
    let mut fetched = vec![];
    for output in &interface.outputs {
        let place = place_of(&output.tensor)?;
        fetched.push(place.chain.first().map_or(place.edge(), |&node| Edge::Node { node, port: 0 }));
    }
    let demand = Demand::of(graph, &fetched, &[], |edge| fed.contains(&edge));

    let keys = model.trainable_keys()?;
    let mut found = BTreeMap::new();
    for node in
        (0..graph.nodes.len()).filter(|&node| demand.nodes[node] && VARIABLE_OPS.contains(&&*graph.nodes[node].op))
    {
        if model.variable_key(node)?.is_none_or(|(key, _)| !keys.contains(key)) {
            continue;
        }
        let Some(saved) = model.variable(node)?.filter(|saved| saved.value.dtype().is_float()) else { continue };
        let (mut shape, mut margins) = (saved.value.shape().to_vec(), vec![]);
        if let Some(partition) = model.partition(node)? {
            let around = partition.ranges.iter().zip(&partition.whole);
            margins =
                around.map(|(range, &size)| Padding::edges(range.start as i64, (size - range.end) as i64)).collect();
            shape = partition.whole;
        }
        let whole = Trainable { key: saved.key.clone(), dtype: saved.value.dtype(), shape, parts: vec![] };
        // As an argument it is called as its gradient is, so that a caller can pair the two.
        let name = if margins.is_empty() { saved.key.clone() } else { saved.name };
        let part = TrainablePart { node, name, value: saved.value, margins };
        found.entry(saved.key).or_insert(whole).parts.push(part);
    }
    Ok(found.into_values().collect())
}
