//! Says in a few words what each part does.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Kind, Part, PartId, ROOT, Structure};
use crate::text::plural;
use crate::tf::{MetaGraph, keras};

/// A kind of op that characterises a layer. An earlier one says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Convolution,
    Product,
    Normalization,
    Lookup,
    Reduction,
    Activation,
}

/// An op is of the first family that has a word of its name.
const WORDS: [(Family, &[&str]); 6] = [
    (Family::Convolution, &["conv"]),
    (Family::Product, &["matmul", "einsum", "dot", "rnn", "lstm", "gru"]),
    (Family::Normalization, &["batchnorm", "batch_norm", "lrn", "rsqrt"]),
    (Family::Lookup, &["gather", "lookup"]),
    (Family::Reduction, &["pool", "reduce", "mean"]),
    (Family::Activation, &["relu", "elu", "tanh", "sigmoid", "softmax", "softplus", "erf", "logistic"]),
];

/// Words in the names of ops that only rearrange or route their operands.
const MOVES: [&str; 10] =
    ["reshape", "transpose", "broadcast", "cast", "convert", "expand", "squeeze", "slice", "pack", "switch"];

impl Family {
    pub fn of(op: &str) -> Option<Self> {
        let op = op.to_lowercase().replace("convert", "");
        WORDS.iter().find(|(_, words)| words.iter().any(|word| op.contains(word))).map(|(family, _)| *family)
    }
}

/// The class of each layer that Keras 2 has described, by the layer's name. What cannot be read is `audit`'s to report.
pub fn keras_classes(model: &MetaGraph) -> FxHashMap<String, String> {
    #[derive(Deserialize)]
    struct Layer {
        name: String,
        class_name: String,
    }
    let records =
        [keras::records_in_file(model), keras::records_in_object_graph(model)].into_iter().flatten().flatten();
    let layers = records.filter_map(|record| serde_json::from_str::<Layer>(&record.json).ok());
    layers.map(|layer| (layer.name, layer.class_name)).collect()
}

/// What is inside a part.
#[derive(Default)]
struct Contents {
    /// The op types of its boxes, each with its FLOPs.
    ops: BTreeMap<String, u64>,
    boxes: usize,
    /// A normalization's root is often computed from weights alone, and so has no box.
    normalizes: bool,
    has_loop: bool,
}

impl Contents {
    fn of_box(structure: &Structure, part: &Part) -> Self {
        let op = part.node.as_ref().filter(|_| part.kind == Kind::Op).map(|node| short_op(&node.op).to_owned());
        let nodes =
            part.folded.iter().map(|&folded| &structure.parts[folded]).chain([part]).flat_map(|part| &part.node);
        let normalizes = nodes.into_iter().any(|node| short_op(&node.op).eq_ignore_ascii_case("rsqrt"));
        Self {
            ops: op.map(|op| (op, part.flops.unwrap_or(0))).into_iter().collect(),
            boxes: 1,
            normalizes,
            has_loop: false,
        }
    }

    fn add(&mut self, inner: Self) {
        for (op, flops) in inner.ops {
            let total = self.ops.entry(op).or_default();
            *total = total.saturating_add(flops);
        }
        self.boxes += inner.boxes;
        self.normalizes |= inner.normalizes;
        self.has_loop |= inner.has_loop;
    }

    fn family(&self) -> Option<Family> {
        let families = self.ops.keys().filter_map(|op| Family::of(op));
        families.chain(self.normalizes.then_some(Family::Normalization)).min()
    }

    /// The op that says the most, and the activation after it or the op that says the most after that.
    fn principal_ops(&self) -> String {
        let is_move = |op: &str| MOVES.iter().any(|word| op.to_lowercase().contains(word));
        let mut ops: Vec<(&String, &u64)> = self.ops.iter().collect();
        ops.sort_by_cached_key(|(op, flops)| {
            (Family::of(op).is_none(), Family::of(op), is_move(op), std::cmp::Reverse(**flops))
        });
        let Some(((first, _), rest)) = ops.split_first() else { return String::new() };
        let mut rest = rest.iter().map(|(op, _)| op);
        let second = match Family::of(first) {
            Some(_) => rest.find(|op| Family::of(op) == Some(Family::Activation)),
            None => rest.find(|op| !is_move(op)),
        };
        second.map_or_else(|| (*first).clone(), |second| format!("{first} + {second}"))
    }
}

fn short_op(op: &str) -> &str {
    op.strip_prefix("stablehlo.").unwrap_or(op)
}

pub fn describe(structure: &mut Structure, keras_classes: &FxHashMap<String, String>) {
    let mut finished = FxHashMap::<PartId, Contents>::default();
    for id in structure.family_of(ROOT).into_iter().rev() {
        let part = &structure.parts[id];
        let mut contents =
            if part.children.is_empty() { Contents::of_box(structure, part) } else { Contents::default() };
        part.children.iter().filter_map(|child| finished.remove(child)).for_each(|inner| contents.add(inner));
        contents.has_loop |= part.kind == Kind::Loop;
        let is_layer = !part.kind.is_port() && !part.kind.is_made_up();
        let class = keras_classes.get(part.label.rsplit('/').next().unwrap_or_default()).filter(|_| is_layer);
        let description = class.cloned().unwrap_or_else(|| description(structure, part, &contents));
        structure.parts[id].description = description;
        structure.parts[id].family = contents.family();
        structure.parts[id].has_loop = contents.has_loop;
        finished.insert(id, contents);
    }
}

fn description(structure: &Structure, part: &Part, contents: &Contents) -> String {
    let weighted = part.children.iter().map(|&child| &structure.parts[child]);
    let layers = weighted.filter(|child| child.parameters > 0 && !child.children.is_empty()).count();
    let with_ops = |what: &str| format!("{what} of {}", contents.principal_ops()).trim_end_matches(" of ").to_owned();
    match part.kind {
        Kind::Input => "input".into(),
        Kind::Output => "output".into(),
        Kind::State => "carried by the loop".into(),
        Kind::Op => part.node.as_ref().map(|node| short_op(&node.op).to_owned()).unwrap_or_default(),
        Kind::Range => plural(contents.boxes, "node"),
        Kind::Branch => "branch".into(),
        Kind::Module => "StableHLO module".into(),
        _ if contents.has_loop => with_ops("loop"),
        _ if layers > 1 && contents.family() != Some(Family::Normalization) => "block".into(),
        _ if contents.family() == Some(Family::Normalization) && contents.normalizes => "normalization".into(),
        _ => contents.principal_ops(),
    }
}
