//! `diff` and `snapshot`.

use serde_json::json;

use crate::harness::{Sandbox, assert_expected};

/// `y = op(x * weight)`.
fn graph(op: &str, weight: [f64; 2]) -> String {
    let float = "attr { key: 'T' value { type: DT_FLOAT } }";
    let dtype = "attr { key: 'dtype' value { type: DT_FLOAT } }";
    let shape = "attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 2 } } } }";
    let tensor = format!("dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} float_val: {weight:?}");
    format!(
        "node {{ name: 'x' op: 'Placeholder' {dtype} {shape} }}
         node {{ name: '<w>' op: 'Const' {dtype} attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}
         node {{ name: 'scaled' op: 'Mul' input: 'x' input: '<w>' {float} }}
         node {{ name: 'y' op: '{op}' input: 'scaled' {float} }}"
    )
}

fn pair(op: &str, weight: [f64; 2]) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("a", graph("Tanh", [3.0, 4.0]));
    sandbox.write("b", graph(op, weight));
    sandbox
}

#[test]
fn a_changed_weight_is_measured() {
    let sandbox = pair("Tanh", [3.0, 4.5]);
    let report = sandbox.exits(1, "tfinspect diff a b --format json").json();
    assert_eq!(report["changed"], json!(["weights"]));
    assert_eq!(report["changes"][0]["largest_change"], 0.5);
    assert!((report["changes"][0]["relative_change"].as_f64().unwrap() - 0.1).abs() < 1e-12);
}

#[test]
fn policies_and_snapshots_read_the_same_from_windows() {
    let sandbox = pair("Relu", [3.0, 4.0]);
    let snapshot = sandbox.exits(0, "tfinspect snapshot a").stdout;
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        sandbox.write("a.yaml", encode(&snapshot.replace('\n', "\r\n")));
        sandbox.write("policy", encode("# Only weights matter.\r\nfail_on: [weights]\r\n"));
        assert_eq!(sandbox.json("tfinspect diff a.yaml b --policy policy")["changes"][0]["detail"], "Tanh → Relu");
    }
    sandbox.write("policy", "atol: 1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_expected("utf16_without_mark", [sandbox.exits(2, "tfinspect diff a b --policy policy")]);
}

#[test]
fn a_layer_that_goes_and_one_that_comes_elsewhere_are_not_taken_for_one() {
    let report = Sandbox::with("models/layers").exits(1, "tfinspect diff cnn edited_cnn --format json").json();
    let edits = report["changes"].as_array().unwrap().iter().filter(|change| change["category"] == "graph");
    let mut edits: Vec<_> =
        edits.map(|edit| [&edit["name"], &edit["kind"]].map(|text| text.as_str().unwrap())).collect();
    edits.sort();
    let removed = ["net/block_depthwise/depthwise", "removed"];
    assert_eq!(edits, [["net/adapter/MatMul", "added"], removed, ["net/pool/MaxPool", "changed"]]);
}
