//! Properties of the comparison, on random graphs.

use proptest::prelude::*;
use proptest::sample::Index;

use super::{Category, Diff, DiffOptions, Kind, Snapshot, diff, snapshot};
use crate::model::{Contents, Model};
use crate::source::File;

pub fn seeded() -> ProptestConfig {
    crate::seeded::seeded(64, 5)
}

/// A node that takes the one before it. `Sub` and `Guarded` also take an earlier one; the latter waits for a check.
#[derive(Clone, Debug)]
enum Layer {
    Plain(&'static str),
    Leaky(u8),
    Scale(u8),
    Sub(usize),
    Guarded(usize),
}

fn layers() -> impl Strategy<Value = Vec<Layer>> {
    let layer = |position: usize, (kind, value, source): (u8, u8, Index)| match kind {
        0 => Layer::Plain(["Tanh", "Relu"][usize::from(value % 2)]),
        1 => Layer::Leaky(value),
        2 => Layer::Scale(value),
        3 => Layer::Sub(source.index(position + 1)),
        _ => Layer::Guarded(source.index(position + 1)),
    };
    let choices = prop::collection::vec((0..5u8, 0..3u8, any::<Index>()), 1..40);
    choices.prop_map(move |choices| choices.into_iter().enumerate().map(|(at, choice)| layer(at, choice)).collect())
}

/// The graph with its nodes named and ordered by `salt`.
fn model(layers: &[Layer], salt: u64) -> Model {
    let scrambled = |number: usize| crate::inspect::outline::mix(salt, [number as u64]);
    let name = |tensor: usize| if tensor == 0 { "x".to_owned() } else { format!("n{:x}", scrambled(tensor)) };
    let float = r#"attr { key: "dtype" value { type: DT_FLOAT } }"#;
    let mut nodes = vec![format!(r#"name: "x" op: "Placeholder" {float}"#)];
    for (before, layer) in layers.iter().enumerate() {
        let own = name(before + 1);
        let rest = match layer {
            Layer::Plain(op) => format!(r#"op: "{op}""#),
            Layer::Leaky(alpha) => format!(r#"op: "LeakyRelu" attr {{ key: "alpha" value {{ f: {alpha} }} }}"#),
            Layer::Sub(source) => format!(r#"op: "Sub" input: "{}""#, name(*source)),
            Layer::Scale(value) => {
                let tensor = format!("dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} float_val: [9, {value}]");
                nodes.push(format!(
                    r#"name: "{own}w" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }}"#
                ));
                format!(r#"op: "Mul" input: "{own}w""#)
            }
            Layer::Guarded(source) => {
                nodes.push(format!(r#"name: "{own}a" op: "Assert" input: "{}""#, name(*source)));
                nodes.push(format!(r#"name: "{own}b" op: "CheckNumerics" input: "{}""#, name(*source)));
                let [first, second] = if salt.is_multiple_of(2) { ["a", "b"] } else { ["b", "a"] };
                format!(r#"op: "Neg" input: "^{own}{first}" input: "^{own}{second}""#)
            }
        };
        nodes.push(format!(r#"name: "{own}" input: "{}" {rest}"#, name(before)));
    }
    nodes.push(format!(r#"name: "y" op: "Identity" input: "{}""#, name(layers.len())));
    let mut nodes: Vec<_> = nodes.into_iter().enumerate().map(|(index, node)| (scrambled(index), node)).collect();
    nodes.sort();
    let text: String = nodes.iter().map(|(_, node)| format!("node {{ {node} }}\n")).collect();
    Model::new("graph", Contents::TensorFlow([crate::tf::read_text_graph(&text).unwrap()].into()))
}

/// Compares the graphs, and checks that a snapshot of the first leads to the same verdict.
fn compared(a: &[Layer], b: &[Layer], salt: u64) -> Diff {
    let a = model(a, 0);
    let b = model(b, salt);
    let recorded = Snapshot::read(&File { path: "snapshot".into(), data: snapshot(&a).unwrap().into() }).unwrap();
    let report = diff(&a, &b, &DiffOptions::default()).unwrap();
    assert_eq!(diff(&recorded, &b, &DiffOptions::default()).unwrap().changed, report.changed);
    report
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_renamed_and_reordered_copy_never_differs(layers in layers(), salt: u64) {
        let report = compared(&layers, &layers, salt);
        prop_assert!(report.changes.is_empty(), "{report:?}");
    }

    #[test]
    fn one_changed_op_attribute_edge_or_weight_always_does(layers in layers(), place: Index, salt: u64) {
        let mut edited = layers.clone();
        let position = place.index(layers.len());
        let (layer, category) = match layers[position] {
            Layer::Leaky(alpha) => (Layer::Leaky(alpha + 1), Category::Graph),
            Layer::Scale(value) => (Layer::Scale(value + 1), Category::Weights),
            Layer::Sub(source) if position > 0 => (Layer::Sub((source + 1) % (position + 1)), Category::Graph),
            Layer::Guarded(source) if position > 0 => (Layer::Guarded((source + 1) % (position + 1)), Category::Graph),
            _ => (Layer::Plain("Sigmoid"), Category::Graph),
        };
        edited[position] = layer;
        let report = compared(&layers, &edited, salt);
        prop_assert_eq!(&report.changed, &[category]);
        // A guarded layer has two checks that move.
        prop_assert!(report.changes.len() <= 2, "{report:?}");
    }

    #[test]
    fn one_inserted_layer_is_one_change(layers in layers(), place: Index, salt: u64) {
        let position = place.index(layers.len() + 1);
        let shifted = |source: usize| source + usize::from(source > position);
        let mut edited: Vec<_> = layers.iter().map(|layer| match layer {
            Layer::Sub(source) => Layer::Sub(shifted(*source)),
            Layer::Guarded(source) => Layer::Guarded(shifted(*source)),
            other => other.clone(),
        }).collect();
        edited.insert(position, Layer::Scale(7));
        let report = compared(&layers, &edited, salt);
        let found: Vec<_> = report.changes.iter().map(|change| (change.category, change.kind)).collect();
        prop_assert_eq!(found, [(Category::Graph, Kind::Added), (Category::Weights, Kind::Added)], "{:?}", report);
    }
}
