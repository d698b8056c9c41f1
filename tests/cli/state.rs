//! `--state explicit` across signatures, branches and the init op.

use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::graphs::{constant, input, node};

fn scalar(name: &str, value: f32) -> String {
    constant(name, "FLOAT", &[], &format!("float_val: {value}"))
}

/// A variable that the init op, `init`, sets to `first`.
fn variable(name: &str, first: &str) -> String {
    let assign = node(&format!("{name}_init"), "Assign", &[name, first], &[]);
    node(name, "VariableV2", &[], &[("shape", "shape {}")]) + &assign
}

fn signature(name: &str, output: &str) -> String {
    let info = |key: &str, tensor: &str| {
        format!("{{ key: '{key}' value {{ name: '{tensor}:0' dtype: DT_FLOAT tensor_shape {{}} }} }}")
    };
    format!("signature_def {{ key: '{name}' value {{ inputs {} outputs {} }} }}", info("x", "x"), info("y", output))
}

/// `w` starts at 2 + 3 and `late` at 2. `train` adds x to `w`, `infer` gives w * x, and `other` gives -x.
/// `guarded` adds x to `w` and, if `w` was over 5, to `late`.
fn model() -> Sandbox {
    let nodes = [
        input("x", "FLOAT", &[]),
        scalar("two", 2.0),
        scalar("three", 3.0),
        node("five", "Add", &["two", "three"], &[]),
        variable("w", "five"),
        variable("late", "two"),
        "node { name: 'init' op: 'NoOp' input: ['^w_init', '^late_init'] }".into(),
        node("trained", "AssignAdd", &["w", "x"], &[]),
        node("inferred", "Mul", &["w", "x"], &[]),
        node("negated", "Neg", &["x"], &[]),
        node("is_late", "Greater", &["w", "five"], &[]),
        node("switch", "Switch", &["x", "is_late"], &[]),
        node("added", "AssignAdd", &["late", "switch:1"], &[]),
        node("merged", "Merge", &["switch:0", "added"], &[("N", "i: 2")]),
        node("guarded", "AssignAdd", &["w", "x", "^merged"], &[]),
    ];
    let signatures = [("train", "trained"), ("infer", "inferred"), ("other", "negated"), ("guarded", "guarded")];
    let signatures = signatures.map(|(name, output)| signature(name, output)).concat();
    let init = "collection_def { key: 'saved_model_main_op' value { node_list { value: 'init' } } }";
    let sandbox = Sandbox::empty();
    let graph = format!("meta_info_def {{ tags: 'serve' }} graph_def {{ {} }}", nodes.concat());
    sandbox.write("m/saved_model.pbtxt", format!("meta_graphs {{ {graph} {signatures} {init} }}"));
    sandbox
}

fn gives(sandbox: &Sandbox, command: &str, inputs: serde_json::Value, outputs: serde_json::Value) {
    sandbox.write("in.json", inputs.to_string());
    sandbox.write("out.json", outputs.to_string());
    sandbox.exits(0, &format!("tfinspect run {command} --feed in.json --expect out.json"));
}

#[test]
fn a_signature_takes_the_variables_that_another_changes() {
    let sandbox = model();
    sandbox.exits(0, "tfconvert m --all-signatures --state explicit -o m.mlir --verify");
    gives(&sandbox, "m.mlir --signature train", json!({"x": 1, "state/w": 7}), json!({"y": 8, "state/w": 8}));
    gives(&sandbox, "m.mlir --signature infer", json!({"x": 3, "state/w": 8}), json!({"y": 24}));
    gives(&sandbox, "m.mlir --signature other", json!({"x": 3}), json!({"y": -3}));
}

#[test]
fn a_variable_that_only_a_later_call_changes_is_state_too() {
    let sandbox = model();
    sandbox.exits(0, "tfconvert m --signature guarded --state explicit -o m.mlir");
    let later = json!({"x": 1, "state/w": 6, "state/late": 10});
    gives(&sandbox, "m.mlir", later, json!({"y": 7, "state/w": 7, "state/late": 11}));
}

#[test]
fn the_weights_hold_what_the_init_op_leaves() {
    let sandbox = model();
    sandbox.exits(0, "tfconvert m --signature train --state explicit -o m.mlir --weights w.safetensors --verify");
    gives(&sandbox, "m.mlir --feed w.safetensors", json!({"x": 1}), json!({"y": 6, "state/w": 6}));
}
