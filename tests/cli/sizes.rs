//! Conditions on sizes: TensorFlow's own, and those of tied dimensions.

use serde_json::{Value, json};

use super::Sandbox;
use super::graphs::{constant, input, ints, node};

/// A graph of the vectors `x` and `z`, of any lengths, whose output is `y`.
fn graph(nodes: &[String]) -> Sandbox {
    let sandbox = Sandbox::with("frozen_graph");
    let axis = constant("axis", "INT32", &[], "int_val: 0");
    sandbox.write("g.pbtxt", [input("x", "FLOAT", &[-1]), input("z", "FLOAT", &[-1]), axis, nodes.concat()].concat());
    sandbox
}

const MODEL: &str = "g.pbtxt --inputs x,z --outputs y";

/// The graph and its module both give `wanted` for `good`, and refuse `bad` with these words.
fn holds_only_for(nodes: &[String], good: Value, wanted: Value, bad: Value, words: &str) {
    let sandbox = graph(nodes);
    sandbox.write("good.json", good.to_string());
    sandbox.write("wanted.json", json!({"y": wanted}).to_string());
    sandbox.write("bad.json", bad.to_string());
    assert_eq!(sandbox.exits(0, &format!("tfconvert {MODEL} -o m.mlirbc")).stderr, "");
    sandbox.exits(0, &format!("tfconvert {MODEL} --for xla -o xla.mlir"));
    for model in [MODEL, "m.mlirbc", "m.mlirbc --engine reference", "xla.mlir"] {
        sandbox.exits(0, &format!("tfinspect run {model} --feed good.json --expect wanted.json"));
        let output = sandbox.command(&format!("tfinspect run {model} --feed bad.json")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "{model}: {said}");
    }
}

#[test]
fn ops_that_do_not_broadcast_refuse_a_single_element() {
    let (good, bad) = (json!({"x": [1, 2], "z": [3, -4]}), json!({"x": [1, 2], "z": [3]}));
    let sum = node("y", "AddN", &["x", "z"], &[("N", "i: 2")]);
    holds_only_for(&[sum], good.clone(), json!([4, -2]), bad.clone(), "input 1");
    holds_only_for(&[node("y", "ReluGrad", &["x", "z"], &[])], good.clone(), json!([1, 0]), bad.clone(), "input 1");
    let biased = [node("row", "ExpandDims", &["x", "axis"], &[]), node("y", "BiasAdd", &["row", "z"], &[])];
    holds_only_for(&biased, good, json!([[4, -2]]), bad, "input 1");
}

#[test]
fn splits_and_slices_must_fit_their_axis() {
    let (good, bad) = (json!({"x": [1, 2], "z": []}), json!({"x": [1, 2, 3], "z": []}));
    let halves = node("y", "Split", &["axis", "x"], &[("num_split", "i: 2")]);
    holds_only_for(&[halves], good.clone(), json!([1]), bad.clone(), "split evenly");
    holds_only_for(&[node("y", "Unpack", &["x"], &[("num", "i: 2")])], good, json!(1), bad.clone(), "`num`");
    let types = [("Index", "type: DT_INT32")];
    let third = [ints("begin", &[2]), ints("size", &[1]), node("y", "Slice", &["x", "begin", "size"], &types)];
    holds_only_for(&third, bad, json!([3]), json!({"x": [1, 2], "z": []}), "beyond the tensor");
}

#[test]
fn tied_sizes_are_recorded_and_checked() {
    let sandbox = graph(&[node("y", "Mean", &["z", "axis"], &[])]);
    let convert = format!("tfconvert {MODEL} --shape x=n --shape z=n");
    sandbox.exits(0, &format!("{convert} -o m.mlir"));
    sandbox.write("even.json", r#"{"x": [1, 1], "z": [2, 4]}"#);
    sandbox.write("mean.json", r#"{"y": 3}"#);
    sandbox.write("uneven.json", r#"{"x": [1, 1], "z": [3, 3, 3, 3]}"#);
    sandbox.exits(0, "tfinspect run m.mlir --feed even.json --expect mean.json");
    let said = sandbox.exits(1, "tfinspect run m.mlir --feed uneven.json").stderr;
    assert!(said.contains("the dimension `n` differs between `x` and `z`"), "{said}");
    sandbox.refuses("tfconvert m.mlir --shape x=2 --shape z=4", &["the dimension `n`"]);

    assert!(!String::from_utf8(sandbox.read("m.mlir")).unwrap().contains("custom_call"));
    assert!(sandbox.exits(0, &format!("{convert} --for xla")).stdout.contains("@shape_assertion"));
    assert!(sandbox.exits(0, "tfconvert m.mlir --for xla").stdout.contains("@shape_assertion"));
}

#[test]
fn a_condition_in_a_branch_holds_only_where_that_is_taken() {
    let integers = [("T", "type: DT_INT32")];
    let nodes = [
        node("count", "Size", &["z"], &[]),
        node("is_given", "Greater", &["count", "axis"], &integers),
        node("switch", "Switch", &["x", "is_given"], &[]),
        node("sum", "AddN", &["switch:1", "z"], &[("N", "i: 2")]),
        node("y", "Merge", &["switch:0", "sum"], &[("N", "i: 2")]),
    ];
    holds_only_for(&nodes, json!({"x": [1, 2], "z": []}), json!([1, 2]), json!({"x": [1, 2], "z": [3]}), "input 1");
}

#[test]
fn what_iree_cannot_take_is_refused_with_its_node() {
    let nodes =
        [ints("shape", &[2, 2]), node("m", "Reshape", &["x", "shape"], &[]), node("y", "Cholesky", &["m"], &[])];
    let sandbox = graph(&nodes);
    sandbox.refuses(&format!("tfconvert {MODEL} --for iree"), &["IREE", "stablehlo.cholesky (node `y`)"]);
    assert!(!sandbox.exits(0, &format!("tfconvert {MODEL} --no-dynamic-reshape")).stdout.contains("dynamic_reshape"));
}
