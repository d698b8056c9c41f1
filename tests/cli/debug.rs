//! Finding where a run goes wrong.

use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::graphs::{node, vector_input};

const GELU_INPUT: &str = "hidden/MatMul:0";

/// `y = log(x * x - x)`.
fn logarithm() -> Sandbox {
    let sandbox = Sandbox::empty();
    let nodes = [
        node("square", "Square", &["x"], &[]),
        node("less", "Sub", &["square", "x"], &[]),
        node("y", "Log", &["less"], &[]),
    ];
    sandbox.write("log.pbtxt", vector_input() + &nodes.concat());
    sandbox
}

#[test]
fn every_tensor_that_tensorflow_recorded_matches() {
    let report =
        Sandbox::with("models/toolbox").json("tfinspect run model --feed inputs.npz --bisect intermediates.npz");
    assert!(report["bisection"]["compared"].as_u64().unwrap() >= 10, "{report}");
    assert!(report["bisection"]["first_mismatch"].is_null());
}

#[test]
fn bisection_names_the_node_with_a_planted_value() {
    let sandbox = Sandbox::with("models/toolbox");
    let report = sandbox.exits(1, "tfinspect run model --feed inputs.npz --bisect planted.npz --format json").json();
    let mismatch = &report["bisection"]["first_mismatch"];
    assert_eq!(
        [&mismatch["key"], &mismatch["op"], &mismatch["differing"]],
        [&json!(GELU_INPUT), &json!("MatMul"), &json!(1)]
    );
    assert_eq!(mismatch["worst"]["index"], json!([1, 2]));
    assert!((mismatch["max_abs_error"].as_f64().unwrap() - 0.5).abs() < 1e-5);
    assert_eq!(mismatch["inputs"][0], json!({"tensor": "pooled:0", "matches": true}));
}

#[test]
fn stats_cover_all_the_samples() {
    let sandbox = logarithm();
    sandbox.write("samples/a.json", "[0, 1, 2]");
    sandbox.write("samples/b.json", "[4]");
    let report = sandbox.json("tfinspect run log.pbtxt --stats --bins 4 --samples samples");
    assert_eq!(report["runs"], 2);
    let squares = json!({"tensor": "square:0", "elements": 4, "non_finite": 0, "min": 0.0, "max": 16.0, "histogram": [2, 1, 0, 1]});
    assert_eq!(report["stats"][0], squares);
    assert_eq!(report["stats"][2]["non_finite"], 2);
}

#[test]
fn random_token_ids_span_their_embedding() {
    let sandbox = Sandbox::with("models/toolbox");
    // The table has 50 rows, and 1,200 draws miss an end with a chance under 1e-10.
    let report = sandbox.json("tfinspect run model --random --shape ids=400,3 --stats=tokens");
    assert_eq!([&report["stats"][0]["min"], &report["stats"][0]["max"]], [0.0, 49.0]);
}

#[test]
fn the_recorder_is_the_script_that_made_the_fixture() {
    let printed = Sandbox::empty().exits(0, "tfinspect recorder").stdout;
    assert_eq!(printed, include_str!("../../scripts/record.py"));
}
