//! What `--verify`, `run --expect` and `diff --run` count as evidence.

use serde_json::json;

use crate::Sandbox;
use crate::graphs::{constant, input, ints, node, vector_input};

/// `log(x - offset)`, which is NaN for every random input if the offset is 2.
fn logarithm(offset: f32) -> String {
    let offset = constant("offset", "FLOAT", &[], &format!("float_val: {offset}"));
    vector_input() + &offset + &node("shifted", "Sub", &["x", "offset"], &[]) + &node("y", "Log", &["shifted"], &[])
}

/// `x[start:]`, which is empty up to that length.
fn tail(start: i64) -> String {
    let attrs = [("Index", "type: DT_INT32"), ("end_mask", "i: 1")];
    let slice = node("y", "StridedSlice", &["x", "start", "end", "step"], &attrs);
    vector_input() + &ints("start", &[start]) + &ints("end", &[0]) + &ints("step", &[1]) + &slice
}

fn sandbox_with(graph: String) -> Sandbox {
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("m.pbtxt", graph);
    sandbox
}

/// The ends of the lines that start with `verdict`.
fn sizes_called<'a>(verdict: &str, report: &'a str) -> Vec<&'a str> {
    report.lines().filter(|line| line.starts_with(verdict)).filter_map(|line| line.rsplit(", with ").next()).collect()
}

#[test]
fn outputs_that_are_always_nan_or_empty_verify_nothing() {
    for (graph, what) in [(logarithm(2.0), "all NaN on both sides"), (tail(100), "empty on both sides")] {
        let sandbox = sandbox_with(graph);
        let report = sandbox.exits(2, "tfconvert m.pbtxt -o m.mlir --verify").stdout;
        assert!(report.contains(what) && !report.contains("verified"), "{report}");
        assert!(!sandbox.path("m.mlir").exists());
    }
}

#[test]
fn a_recorded_nan_matches_but_is_not_called_verified() {
    let sandbox = sandbox_with(logarithm(2.0));
    sandbox.write("x.json", "[0, 1]");
    sandbox.write("y.json", "[NaN, NaN]");
    let report = sandbox.exits(0, "tfconvert m.pbtxt -o m.mlir --verify --feed x.json --expect y.json").stdout;
    assert!(report.starts_with("no evidence") && report.contains("all NaN"), "{report}");
    let run = sandbox.json("tfinspect run m.pbtxt --feed x.json --expect y.json");
    assert_eq!(run["comparisons"][0]["vacuous"], "all_nan");
}

#[test]
fn random_inputs_are_made_positive_if_that_gives_numbers() {
    let least = node("least", "Min", &["x", "axes"], &[]);
    let sandbox =
        sandbox_with(input("x", "FLOAT", &[64]) + &ints("axes", &[0]) + &least + &node("y", "Sqrt", &["least"], &[]));
    let report = sandbox.exits(0, "tfconvert m.pbtxt -o m.mlir --verify").stdout;
    assert!(report.starts_with("verified") && report.contains("made positive"), "{report}");
}

#[test]
fn a_dynamic_module_is_tried_until_three_sizes_give_outputs() {
    let report = sandbox_with(tail(2)).exits(0, "tfconvert m.pbtxt -o m.mlir --verify").stdout;
    assert_eq!(sizes_called("verified", &report), ["x:0 [3]", "x:0 [8]", "x:0 [12]"]);
    assert_eq!(sizes_called("no evidence", &report), ["x:0 [2]", "x:0 [1]"]);
}

#[test]
fn a_size_that_the_model_rejects_is_skipped_and_named() {
    let sandbox = sandbox_with(vector_input() + &ints("pairs", &[-1, 2]) + &node("y", "Reshape", &["x", "pairs"], &[]));
    let report = sandbox.exits(0, "tfconvert m.pbtxt -o m.mlir --verify").stdout;
    assert_eq!(sizes_called("verified", &report), ["x:0 [2]", "x:0 [8]", "x:0 [12]"]);
    assert!(report.contains("skipped x:0 [3]: ") && report.contains("skipped x:0 [1]: "), "{report}");
    sandbox.write("m.pbtxt", vector_input() + &ints("rows", &[-1, 7]) + &node("y", "Reshape", &["x", "rows"], &[]));
    sandbox.refuses("tfconvert m.pbtxt -o other.mlir --verify", &["cannot verify", "--feed"]);
}

#[test]
fn each_expectation_goes_with_the_feeds_before_it() {
    let sandbox = Sandbox::with("keras_mlp");
    let verify = "tfconvert model -o m.mlir --verify --feed inputs-0.npz --expect outputs-0.npz --feed inputs-1.npz";
    let report = sandbox.exits(0, &format!("{verify} --expect outputs-1.npz")).stdout;
    assert_eq!(report.matches("compared with the outputs recorded").count(), 2, "{report}");
    sandbox.exits(1, &format!("{verify} --expect outputs-0.npz"));
    sandbox.refuses(&format!("{verify} --expect outputs-1.npz --feed inputs-0.npz"), &["after the last --expect"]);
    sandbox.refuses("tfinspect run model --random --expect outputs-0.npz --expect outputs-1.npz", &["one --expect"]);
}

#[test]
fn a_diff_does_not_count_outputs_that_show_nothing() {
    for (graph, what) in [(logarithm(2.0), "all NaN"), (tail(100), "empty")] {
        let sandbox = sandbox_with(graph);
        let report = sandbox.json("tfinspect diff m.pbtxt m.pbtxt --run");
        assert_eq!(report["compared"], json!(["signatures", "graph", "weights", "assets"]));
        assert!(report["notes"][0].as_str().unwrap().contains(what), "{report}");
        sandbox.refuses("tfinspect diff m.pbtxt m.pbtxt --run --fail-on outputs", &["shows nothing"]);
        sandbox.exits(0, "tfconvert m.pbtxt -o m.mlir");
        sandbox.refuses("tfinspect diff m.pbtxt m.mlir --run", &["shows nothing"]);
    }
}
