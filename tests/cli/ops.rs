//! Random graphs from the differential tester, with TensorFlow's outputs. `fixtures/ops/seeds.txt` lists them.

use super::Sandbox;
use super::graphs::{node, vector_input};

fn holds(name: &str, tolerances: &str) {
    let sandbox = Sandbox::with(&format!("../ops/{name}"));
    let cut = String::from_utf8(sandbox.read("cut.txt")).unwrap();
    let recorded = format!("--feed inputs.npz.zst --expect outputs.npz.zst {tolerances}");
    sandbox.exits(0, &format!("tfinspect run model.pb.zst {cut} {recorded}"));
    sandbox.exits(0, &format!("tfconvert model.pb.zst {cut} -o model.mlirbc"));
    sandbox.exits(0, &format!("tfinspect run model.mlirbc --engine reference {recorded}"));
}

#[test]
fn graphs_of_wide_types_give_tensorflows_outputs() {
    holds("wide", "--rtol 2e-4 --atol 2e-4");
}

#[test]
fn graphs_with_16_bit_floats_give_tensorflows_outputs() {
    holds("halves", "--rtol 4e-2 --atol 4e-2");
}

#[test]
fn a_reference_variables_snapshot_shows_a_later_assignment() {
    let shape = [("shape", "shape { dim { size: 1 } }")];
    let nodes = [
        vector_input(),
        node("v", "VariableV2", &[], &shape),
        node("set", "Assign", &["v", "x"], &[]),
        node("read", "Identity", &["v", "^set"], &[]),
        node("add", "AssignAdd", &["v", "x", "^read"], &[]),
        node("y", "Neg", &["read", "^add"], &[]),
    ];
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("g.pbtxt", nodes.concat());
    sandbox.write("x.json", "[3]");
    // TensorFlow 2.21's answer.
    sandbox.write("y.json", "[-6]");
    sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json");
}

#[test]
fn variables_with_one_shared_name_see_each_others_assignments() {
    let shared = [("shape", "shape { dim { size: 1 } }"), ("shared_name", "s: 'v'")];
    let float = [("dtype", "type: DT_FLOAT")];
    let nodes = [
        vector_input(),
        node("a", "VarHandleOp", &[], &shared),
        node("b", "VarHandleOp", &[], &shared),
        node("minus", "Neg", &["x"], &[]),
        node("first", "AssignVariableOp", &["a", "x"], &float),
        node("second", "AssignVariableOp", &["b", "minus", "^first"], &float),
        node("y", "ReadVariableOp", &["a", "^second"], &float),
    ];
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("g.pbtxt", nodes.concat());
    sandbox.write("x.json", "[3]");
    // TensorFlow 2.21's answer.
    sandbox.write("y.json", "[-3]");
    sandbox.exits(0, "tfinspect run g.pbtxt --outputs y --feed x.json --expect y.json");
}
