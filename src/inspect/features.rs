//! The features that a signature parses from an input of serialized tf.Examples.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::defaults;
use crate::limits::MAX_CALL_DEPTH;
use crate::tensor::Tensor;
use crate::tf::{self, CALL_OPS, Edge, FeatureOrigin, Graph, Layout, MetaGraph, Node, PARSE_OPS};

/// What a signature reads from each serialized Example under one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Feature {
    /// `float32`, `int64` or `string`.
    pub dtype: String,
    /// Of one example's values. A size that may differ between examples is `None`.
    pub shape: Vec<Option<i64>>,
    /// `fixed`, `variable` or `ragged`.
    pub kind: String,
    /// Whether an example without it is rejected.
    pub required: bool,
    /// What an example without it gets: one value, or a flat list. Absent if it has over 64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// Ops that hand on the strings of their first input.
const PASSING_OPS: [&str; 8] = [
    "Identity",
    "Reshape",
    "Squeeze",
    "ExpandDims",
    "EnsureShape",
    "StridedSlice",
    "PlaceholderWithDefault",
    "StopGradient",
];

/// By name. A graph that cannot be read has none: signatures are shown without it.
pub fn features(model: &MetaGraph, tensor: &str) -> BTreeMap<String, Feature> {
    let mut search = Search { model, found: BTreeMap::new(), seen: FxHashSet::default() };
    if let Ok(graph) = model.graph()
        && let Ok(edge) = graph.tensor(tensor)
    {
        search.follow(graph, edge, 0);
    }
    search.found
}

struct Search<'m> {
    model: &'m MetaGraph,
    found: BTreeMap<String, Feature>,
    /// Each with the name of its graph.
    seen: FxHashSet<(&'m str, Edge)>,
}

impl<'m> Search<'m> {
    fn follow(&mut self, graph: &'m Graph, edge: Edge, depth: usize) {
        if depth > MAX_CALL_DEPTH || !self.seen.insert((&graph.name, edge)) {
            return;
        }
        for (index, node) in graph.nodes.iter().enumerate() {
            for position in (0..node.inputs.len()).filter(|&position| node.inputs[position] == edge) {
                let called = if CALL_OPS.contains(&&*node.op) { node.func("f").unwrap_or_default() } else { &node.op };
                if self.model.has_function(called)
                    && let Ok(function) = self.model.function(called)
                {
                    self.follow(function, Edge::Arg(position), depth + 1);
                } else if position == 0 && PASSING_OPS.contains(&&*node.op) {
                    self.follow(graph, Edge::Node { node: index, port: 0 }, depth + 1);
                } else if position == 0 && PARSE_OPS.split_whitespace().any(|op| op == node.op) {
                    self.add(graph, node);
                }
            }
        }
    }

    fn add(&mut self, graph: &Graph, node: &Node) {
        let constant = |position| graph.constant_input(node, position);
        for feature in node.features(&constant).unwrap_or_default() {
            let described = describe(&feature, feature.default.and_then(constant).as_ref());
            // Of two nodes that parse one feature, the stricter decides.
            let entry =
                self.found.entry(String::from_utf8_lossy(&feature.key).into_owned()).or_insert(described.clone());
            if described.required {
                *entry = described;
            }
        }
    }
}

fn describe(feature: &tf::Feature, default: Option<&Tensor>) -> Feature {
    let lacks_default = default.is_some_and(Tensor::is_empty);
    let has_steps = feature.origin == FeatureOrigin::Steps;
    let (kind, row) = match &feature.layout {
        Layout::Fixed(shape) if !has_steps => ("fixed", &shape[..]),
        Layout::Fixed(shape) | Layout::Padded(shape) => ("variable", &shape[..]),
        Layout::Sparse => ("variable", &[][..]),
        Layout::Ragged(_) => ("ragged", &[][..]),
    };
    let is_fixed = matches!(feature.layout, Layout::Fixed(_));
    let varying_axes = usize::from(has_steps) + usize::from(!is_fixed);
    Feature {
        dtype: feature.dtype.name().into(),
        shape: std::iter::repeat_n(None, varying_axes).chain(row.iter().map(|&size| Some(size as i64))).collect(),
        kind: kind.into(),
        required: is_fixed && if has_steps { !feature.may_lack_steps } else { lacks_default },
        default: default.and_then(defaults::flat),
    }
}
