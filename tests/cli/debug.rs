//! Finding where a run goes wrong.

use serde_json::json;

use super::Sandbox;
use super::graphs::{node, vector_input};

const GELU_INPUT: &str = "hidden/MatMul:0";

/// `y = log(x * x - x)`.
fn logarithm() -> Sandbox {
    let sandbox = Sandbox::with("toolbox");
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
    let report = Sandbox::with("toolbox").json("tfinspect run model --feed inputs.npz --bisect intermediates.npz");
    assert!(report["bisection"]["compared"].as_u64().unwrap() >= 10, "{report}");
    assert!(report["bisection"]["first_mismatch"].is_null());
}

#[test]
fn bisection_names_the_node_with_a_planted_value() {
    let sandbox = Sandbox::with("toolbox");
    let line = "tfinspect run model --feed inputs.npz --bisect planted.npz";
    let report: serde_json::Value =
        serde_json::from_str(&sandbox.exits(1, &format!("{line} --format json")).stdout).unwrap();
    let mismatch = &report["bisection"]["first_mismatch"];
    assert_eq!(
        [&mismatch["key"], &mismatch["op"], &mismatch["differing"]],
        [&json!(GELU_INPUT), &json!("MatMul"), &json!(1)]
    );
    assert_eq!(mismatch["worst"]["index"], json!([1, 2]));
    assert!((mismatch["max_abs_error"].as_f64().unwrap() - 0.5).abs() < 1e-5);
    assert_eq!(mismatch["inputs"][0], json!({"tensor": "pooled:0", "matches": true}));
    assert!(sandbox.exits(1, line).stdout.contains(GELU_INPUT));
    sandbox.refuses(
        "tfinspect run model --feed inputs.npz --bisect outputs.npz",
        &["outputs.npz", "none of the recorded names"],
    );
}

#[test]
fn a_dump_holds_the_matching_tensors() {
    let sandbox = logarithm();
    sandbox.write("x.json", "[2, 3]");
    sandbox.exits(0, "tfinspect run log.pbtxt --feed x.json --dump sq* --dump less -o dump.npz");
    sandbox.write("want.json", r#"{"square:0": [4, 9], "less:0": [2, 6], "y:0": [0.693147, 1.791759]}"#);
    sandbox.write(
        "echo.mlir",
        r#"func.func @main(%a: tensor<2xf32> {tf_saved_model.index_path = ["square:0"]},
                           %b: tensor<2xf32> {tf_saved_model.index_path = ["less:0"]},
                           %c: tensor<2xf32> {tf_saved_model.index_path = ["y:0"]})
             -> (tensor<2xf32> {tf_saved_model.index_path = ["square:0"]},
                 tensor<2xf32> {tf_saved_model.index_path = ["less:0"]},
                 tensor<2xf32> {tf_saved_model.index_path = ["y:0"]}) {
             return %a, %b, %c : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
           }"#,
    );
    sandbox.exits(0, "tfinspect run echo.mlir --feed dump.npz --expect want.json");
    sandbox.refuses("tfinspect run log.pbtxt --feed x.json --dump absent -o dump.npz", &["no node"]);
    sandbox.refuses("tfinspect run echo.mlir --feed dump.npz --trap-nan", &["TensorFlow graph"]);
}

#[test]
fn the_first_node_to_make_a_nan_or_an_infinity_is_named() {
    let sandbox = logarithm();
    for (x, words) in [
        ("[0.5]", "`y`: this Log is the first to make a NaN"),
        ("[1e30]", "`square`: this Square is the first to make an infinity"),
    ] {
        sandbox.write("x.json", x);
        for engine in ["fast", "reference"] {
            let said =
                sandbox.exits(1, &format!("tfinspect run log.pbtxt --feed x.json --trap-nan --engine {engine}")).stderr;
            assert!(said.contains(words), "{said}");
        }
    }
    sandbox.write("x.json", "[2]");
    sandbox.exits(0, "tfinspect run log.pbtxt --feed x.json --trap-nan");
}

#[test]
fn stats_cover_all_the_samples() {
    let sandbox = logarithm();
    std::fs::create_dir(sandbox.path("samples")).unwrap();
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
    let sandbox = Sandbox::with("toolbox");
    // The table has 50 rows, and 1,200 draws miss an end with a chance under 1e-10.
    let report = sandbox.json("tfinspect run model --random --shape ids=400,3 --stats=tokens");
    assert_eq!([&report["stats"][0]["min"], &report["stats"][0]["max"]], [0.0, 49.0]);
}

#[test]
fn the_warm_up_file_is_evidence() {
    let sandbox = Sandbox::with("toolbox");
    let said = sandbox.exits(0, "tfconvert model -o m.mlir --verify").stdout;
    let lines: Vec<&str> = said.lines().collect();
    assert!(lines[0].ends_with("warm-up request 1") && lines[1].contains("tf_serving_warmup_requests"), "{said}");
    assert!(lines[3].ends_with("warm-up request 2") && lines[4].contains("own IR"), "{said}");
    assert!(sandbox.exits(0, "tfconvert model -o m.mlir --verify --shape ids=9,3").stdout.contains("used 0 of the 2"));

    let path = "model/assets.extra/tf_serving_warmup_requests";
    sandbox.write(path, sandbox.read("wrong_warmup"));
    assert!(sandbox.exits(1, "tfconvert model -o wrong.mlir --verify").stdout.contains("elements differ"));
    assert!(!sandbox.path("wrong.mlir").exists());
    sandbox.write(path, &sandbox.read("wrong_warmup")[..30]);
    sandbox.refuses("tfconvert model -o m.mlir --verify", &["tf_serving_warmup_requests", "truncated"]);
}

#[test]
fn the_recorder_is_the_script_that_made_the_fixture() {
    let printed = Sandbox::with("toolbox").exits(0, "tfinspect recorder").stdout;
    assert_eq!(printed, include_str!("../../scripts/record.py"));
}
