//! Random graphs from the differential tester, with TensorFlow's outputs. `fixtures/ops/seeds.txt` lists them.

use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::graphs::{constant, input, node, vector_input, with_graph};

fn holds(name: &str, tolerances: &str) {
    let sandbox = Sandbox::with(&format!("ops/{name}"));
    let cut = sandbox.read_text("cut.txt");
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
fn edge_cases_and_ops_with_recipes_of_their_own_give_the_recorded_outputs() {
    holds("standalone_wide", "--rtol 2e-4 --atol 2e-4");
}

#[test]
fn standalone_graphs_with_16_bit_floats_give_tensorflows_outputs() {
    holds("standalone_halves", "--rtol 4e-2 --atol 4e-2");
}

#[test]
fn a_fused_sum_and_hard_swish_follow_their_definitions() {
    let fused = [("num_args", "i: 2"), ("fused_ops", "list { s: ['BiasAdd', 'Add', '_FusedHardSwish'] }")];
    let sandbox = with_graph(&[
        input("x", "FLOAT", &[3, 1]),
        constant("weight", "FLOAT", &[1, 1], "float_val: 2"),
        constant("bias", "FLOAT", &[1], "float_val: -2"),
        node("y", "_FusedMatMul", &["x", "weight", "bias", "x"], &fused),
    ]);
    sandbox.write("x.json", "[[-1], [1], [2]]");
    // With s = 3x − 2, that is s × relu6(s + 3) / 6.
    sandbox.write("y.json", json!([[0], [4.0 / 6.0], [4]]).to_string());
    sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json");
}

/// XLA would multiply by the reciprocal of a constant, and for some multiples of it that product is just too small.
#[test]
fn a_division_that_is_floored_has_no_constant_divisor() {
    let nodes = [
        input("x", "FLOAT", &[]),
        constant("divisor", "FLOAT", &[], "float_val: 49"),
        node("y", "FloorDiv", &["x", "divisor"], &[]),
    ];
    let sandbox = with_graph(&nodes);
    let module = sandbox.exits(0, "tfconvert g.pbtxt").stdout;
    let operands = module.split_once("stablehlo.divide ").unwrap().1;
    let divisor = operands.split_whitespace().nth(1).unwrap();
    assert!(module.contains(&format!("{divisor} = stablehlo.select")), "{module}");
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
    let sandbox = with_graph(&nodes);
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
    let sandbox = with_graph(&nodes);
    sandbox.write("x.json", "[3]");
    // TensorFlow 2.21's answer.
    sandbox.write("y.json", "[-3]");
    sandbox.exits(0, "tfinspect run g.pbtxt --outputs y --feed x.json --expect y.json");
}

#[test]
fn hundreds_of_inputs_with_sizes_of_their_own_broadcast() {
    let (mut nodes, mut feed) = (vec![vector_input(), node("s0", "Identity", &["x"], &[])], json!({"x": [1]}));
    for index in 1..=300 {
        let name = format!("x{index}");
        nodes.push(input(&name, "FLOAT", &[-1]));
        nodes.push(node(&format!("s{index}"), "AddV2", &[&format!("s{}", index - 1), &name], &[]));
        feed[name] = if index % 100 == 50 { json!([1, 2]) } else { json!([1]) };
    }
    let sandbox = with_graph(&nodes);
    sandbox.write("x.json", feed.to_string());
    sandbox.write("y.json", "[301, 304]");
    sandbox.exits(0, "tfconvert g.pbtxt --outputs s300 -o m.mlirbc");
    sandbox.exits(0, "tfinspect run m.mlirbc --engine reference --feed x.json --expect y.json");
}

#[test]
fn thousands_of_conditionals_may_share_a_predicate() {
    const COUNT: usize = 1001;
    let mut nodes = vec![input("p", "BOOL", &[]), input("a0", "FLOAT", &[]), input("b0", "FLOAT", &[])];
    // Each conditional turns (a, b) into (-a, a + b), so each two of them leave b as it was.
    for index in 0..COUNT {
        let at = |stem: &str| format!("{stem}{index}");
        let next = |stem: &str| format!("{stem}{}", index + 1);
        let [a, b] = [at("sa") + ":1", at("sb") + ":1"];
        nodes.extend([
            node(&at("sa"), "Switch", &[&at("a"), "p"], &[]),
            node(&at("sb"), "Switch", &[&at("b"), "p"], &[]),
            node(&at("minus"), "Neg", &[&a], &[]),
            node(&at("sum"), "AddV2", &[&a, &b], &[]),
            node(&next("a"), "Merge", &[&at("sa"), &at("minus")], &[("N", "i: 2")]),
            node(&next("b"), "Merge", &[&at("sb"), &at("sum")], &[("N", "i: 2")]),
        ]);
    }
    let sandbox = with_graph(&nodes);
    sandbox.exits(0, &format!("tfconvert g.pbtxt --outputs b{COUNT} -o m.mlir"));
    assert_eq!(sandbox.read_text("m.mlir").matches("stablehlo.if").count(), COUNT);
    for (taken, wanted) in [(true, "13"), (false, "10")] {
        sandbox.write("x.json", json!({"p": taken, "a0": 3, "b0": 10}).to_string());
        sandbox.write("y.json", wanted);
        sandbox.exits(0, "tfinspect run m.mlir --feed x.json --expect y.json");
    }
}

#[test]
fn a_hash_of_a_dynamic_size_wraps_as_int32_does() {
    let int = [("T", "type: DT_INT32")];
    let mut nodes = vec![input("x", "FLOAT", &[-1]), node("size", "Size", &["x"], &[])];
    for (name, value) in [("prime", 65599), ("buckets", 1000)] {
        nodes.push(constant(name, "INT32", &[], &format!("int_val: {value}")));
    }
    nodes.push(node("hash", "Mul", &["size", "prime"], &int));
    nodes.extend(["FloorMod", "FloorDiv", "Maximum", "Greater"].map(|op| node(op, op, &["hash", "buckets"], &int)));
    let sandbox = with_graph(&nodes);
    sandbox.write("x.json", json!(vec![0; 40_000]).to_string());
    // 40,000 × 65,599 − 2³² = −1,671,007,296.
    let wanted = json!({"FloorMod": 704, "FloorDiv": -1_671_008, "Maximum": 1000, "Greater": false});
    sandbox.write("y.json", wanted.to_string());
    sandbox.exits(0, "tfconvert g.pbtxt -o g.mlir");
    sandbox.exits(0, "tfinspect run g.mlir --feed x.json --expect y.json");
}
