//! Whatever the graph, its structure is a tree that holds each node once, and that every view can be made of.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::model::Contents;

const OPS: [&str; 12] = [
    "Neg",
    "AddV2",
    "MatMul",
    "Identity",
    "Shape",
    "Enter",
    "Exit",
    "Merge",
    "Switch",
    "NextIteration",
    "LoopCond",
    "Odd",
];
const SCOPES: [&str; 7] = ["", "a/", "a/b/", "b/", "b//", "é/", "/"];

/// Any ops in any scopes. An input may be a later node, so most have cycles that TensorFlow would refuse.
fn graphs() -> impl Strategy<Value = String> {
    let node = (0..OPS.len(), 0..SCOPES.len(), prop::collection::vec(0..14usize, 0..3));
    prop::collection::vec(node, 1..14).prop_map(|nodes| {
        let name =
            |index: usize| nodes.get(index).map_or("x".into(), |(_, scope, _)| format!("{}n{index}", SCOPES[*scope]));
        let mut text = r#"node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
            attr { key: "shape" value { shape { dim { size: 2 } dim { size: 2 } } } } }"#
            .to_owned();
        for (index, (op, scope, inputs)) in nodes.iter().enumerate() {
            let inputs: String = inputs.iter().map(|&input| format!("input: \"{}\" ", name(input))).collect();
            let frame = format!(r#"attr {{ key: "frame_name" value {{ s: "{}" }} }}"#, SCOPES[*scope]);
            let frame = if OPS[*op] == "Enter" { &frame } else { "" };
            let float = r#"attr { key: "T" value { type: DT_FLOAT } }"#;
            text += &format!(r#"node {{ name: "{}" op: "{}" {inputs} {float} {frame} }}"#, name(index), OPS[*op]);
        }
        text
    })
}

fn structure_of(text: &str) -> Result<Structure> {
    let model = Model::new("g.pbtxt", Contents::TensorFlow([crate::tf::read_text_graph(text)?].into()));
    structure(&model, &Selection::default(), WeightDetail::Shapes)
}

proptest! {
    #![proptest_config(crate::seeded::seeded(400, 19))]

    #[test]
    fn any_graph_gives_a_tree(text in graphs()) {
        let structure = match structure_of(&text) {
            Ok(structure) => structure,
            Err(error) => {
                prop_assert_ne!(error.kind(), crate::ErrorKind::Internal);
                return Ok(());
            }
        };
        let all = structure.family_of(ROOT);
        prop_assert_eq!(BTreeSet::from_iter(&all).len(), all.len());
        for &id in &all {
            let part = &structure.parts[id];
            prop_assert!(part.children.iter().chain(&part.folded).all(|&inner| structure.parts[inner].parent == Some(id)));
        }
        prop_assert!(structure.flows.iter().all(|flow| all.contains(&flow.from.part) && all.contains(&flow.to)));
        for (id, level) in structure.levels().iter().enumerate() {
            let mut inside = level.keys().flat_map(|&(from, to)| [from, to]);
            let is_child = |end| !matches!(end, Neighbour::Inside(part) if structure.parts[part].parent != Some(id));
            prop_assert!(inside.all(is_child));
        }
    }
}

#[test]
fn a_long_level_is_divided_into_ranges_in_order() {
    let mut text = r#"node { name: "n0" op: "Placeholder" }"#.to_owned();
    for index in 1..1200 {
        text += &format!(r#"node {{ name: "n{index}" op: "Neg" input: "n{}" }}"#, index - 1);
    }
    let structure = structure_of(&text).unwrap();
    let ranges = &structure.parts[ROOT].children;
    assert_eq!(ranges.len(), 13);
    assert_eq!(structure.parts[ranges[1]].label, "n100 … n199");
    assert_eq!(structure.levels()[ROOT].len(), 12);
    assert_eq!(structure.slice(Depth::Levels(1)).groups.len(), 1201);
}
