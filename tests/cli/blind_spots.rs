//! Differences that are easy to overlook. `diff` must name each, against the model and against its snapshot.

use crate::harness::Sandbox;
use crate::harness::graphs::{constant, input, node, vector_input};

/// `make` gives the model for either of two values, and the report has the words.
#[track_caller]
fn assert_seen<T: AsRef<[u8]>>(file: &str, make: impl Fn(&str) -> T, [old, new]: [&str; 2], words: &str) {
    let sandbox = Sandbox::empty();
    sandbox.write(&format!("a/{file}"), make(old));
    sandbox.write(&format!("b/{file}"), make(new));
    sandbox.exits(0, &format!("tfinspect snapshot a/{file} -o a.yaml"));
    sandbox.exits(0, &format!("tfinspect diff a.yaml a/{file}"));
    for earlier in [&format!("a/{file}"), "a.yaml"] {
        let outcome = sandbox.exits(1, &format!("tfinspect diff {earlier} b/{file}"));
        assert!(outcome.stdout.contains(words), "wanted `{words}`:\n{outcome}");
    }
}

/// A SavedModel in text, from `x` to `y`, with more fields of its MetaGraph.
fn saved_model(nodes: &[String], more: &str) -> String {
    let port = |name| {
        format!("key: '{name}' value {{ name: '{name}:0' dtype: DT_FLOAT tensor_shape {{ dim {{ size: -1 }} }} }}")
    };
    let signature =
        format!("key: 'serving_default' value {{ inputs {{ {} }} outputs {{ {} }} }}", port("x"), port("y"));
    format!("meta_graphs {{ graph_def {{ {} }} signature_def {{ {signature} }} {more} }}", nodes.concat())
}

#[test]
fn a_constant_that_nothing_uses() {
    let graph = |value: &str| constant("version", "INT32", &[], &format!("int_val: {value}"));
    assert_seen("g.pbtxt", graph, ["1", "2"], "int32 1 → int32 2");
}

#[test]
fn the_sign_of_a_zero() {
    let weight = |zero: &str| {
        let weight = constant("w", "FLOAT", &[2], &format!("float_val: [{zero}, 1]"));
        [vector_input(), weight, node("y", "RealDiv", &["x", "w"], &[])].concat()
    };
    assert_seen("g.pbtxt", weight, ["0.0", "-0.0"], "[0] 0.0 → -0.0");
    let attribute = |zero: &str| {
        [vector_input(), node("y", "QuantizeAndDequantize", &["x"], &[("input_min", &format!("f: {zero}"))])].concat()
    };
    assert_seen("g.pbtxt", attribute, ["0.0", "-0.0"], "input_min none → -0.0");
}

#[test]
fn one_item_of_a_long_attribute() {
    let graph = |middle: &str| {
        let boundaries = (0..100).map(|at| if at == 70 { middle.into() } else { at.to_string() }).collect::<Vec<_>>();
        let list = format!("list {{ f: [{}] }}", boundaries.join(", "));
        [vector_input(), node("y", "Bucketize", &["x"], &[("boundaries", &list)])].concat()
    };
    assert_seen("g.pbtxt", graph, ["70", "70.5"], "boundaries: [70] 70.0 → 70.5");
}

#[test]
fn a_placeholder_that_takes_less_than_its_signature_says() {
    let model =
        |size: &str| saved_model(&[input("x", "FLOAT", &[size.parse().unwrap()]), node("y", "Neg", &["x"], &[])], "");
    assert_seen("saved_model.pbtxt", model, ["-1", "2"], "placeholder none → float32 [2]");
}

#[test]
fn an_output_that_names_no_tensor() {
    let model = saved_model(&[vector_input(), node("y", "Neg", &["x"], &[])], "");
    assert_seen("saved_model.pbtxt", |name| model.replace("name: 'y:0'", name), ["name: 'y:0'", ""], "y:0 → no tensor");
}

#[test]
fn what_only_pythons_loader_runs() {
    let model = |value: &str| {
        let nodes = [
            vector_input(),
            node("v", "VariableV2", &[], &[("shape", "shape {}")]),
            constant("first", "FLOAT", &[], &format!("float_val: {value}")),
            node("assign", "Assign", &["v", "first"], &[]),
            node("y", "Mul", &["x", "v"], &[]),
        ];
        saved_model(&nodes, "collection_def { key: 'table_initializer' value { node_list { value: 'assign' } } }")
    };
    assert_seen("saved_model.pbtxt", model, ["2", "3"], "float32 2.0 → float32 3.0");
}

#[test]
fn the_default_of_an_op_that_the_model_defines() {
    let model = |value: &str| {
        let ends = "input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT }";
        let op = format!("name: 'Scale' {ends} attr {{ name: 'by' type: 'float' default_value {{ f: {value} }} }}");
        saved_model(
            &[vector_input(), node("y", "Scale", &["x"], &[])],
            &format!("meta_info_def {{ stripped_op_list {{ op {{ {op} }} }} }}"),
        )
    };
    assert_seen("saved_model.pbtxt", model, ["2", "3"], "default of by 2.0 → 3.0");
}

#[test]
fn a_cycle_of_control_edges() {
    let graph = |awaited: &str| {
        [
            vector_input(),
            node("a", "Neg", &["x", awaited], &[]),
            node("b", "Abs", &["a"], &[]),
            node("y", "Exp", &["b"], &[]),
        ]
        .concat()
    };
    assert_seen("g.pbtxt", graph, ["^x", "^b"], "fault none → a cycle");
}

#[test]
fn a_field_that_is_not_known() {
    // A node with a name, an op, and one byte in the field 15.
    let graph = |value: &str| [b"\x0a\x0b\x0a\x01n\x12\x04NoOp\x78", value.as_bytes()].concat();
    assert_seen("g.pb", graph, ["1", "2"], "NodeDef.15");
}

#[test]
fn the_order_of_a_modules_arguments() {
    let module = |order: &str| {
        let argument = |key| format!("%{key}: tensor<f32> {{tf_saved_model.index_path = [\"{key}\"]}}");
        let arguments = order.chars().map(argument).collect::<Vec<_>>().join(", ");
        format!(
            "func.func @main({arguments}) -> tensor<f32> {{ %y = stablehlo.subtract %a, %b : tensor<f32>\n return %y : tensor<f32> }}"
        )
    };
    assert_seen(
        "m.mlir",
        module,
        ["ab", "ba"],
        "rewired, breaking  main: arguments  reordered: a arg0 → arg1, b arg1 → arg0",
    );
}

#[test]
fn the_scale_of_a_quantized_constant_or_argument() {
    let dequantized = |arguments: &str, definition: &str, ty: &str| {
        let last =
            format!("%y = stablehlo.uniform_dequantize %q : ({ty}) -> tensor<2xf32>\n return %y : tensor<2xf32>");
        format!("func.func @main({arguments}) -> tensor<2xf32> {{ {definition}\n {last} }}")
    };
    let ty = |scale: &str| format!("tensor<2x!quant.uniform<i8:f32, {scale}>>");
    let of_constant = |scale: &str| {
        let value = "stablehlo.constant() {value = dense<[1, 2]> : tensor<2xi8>}";
        dequantized("", &format!("%q = {value} : () -> {}", ty(scale)), &ty(scale))
    };
    assert_seen("m.mlir", of_constant, ["0.5", "0.25"], "f32, 0.5>> → tensor<2x!quant.uniform<i8:f32, 0.25>>");
    let of_argument = |scale: &str| dequantized(&format!("%q: {}", ty(scale)), "", &ty(scale));
    assert_seen("m.mlir", of_argument, ["0.5", "0.25"], "f32, 0.5>> → tensor<2x!quant.uniform<i8:f32, 0.25>>");
}

#[test]
fn a_modules_attribute_and_its_private_entry() {
    let function = |visibility, op: &str| {
        format!(
            "func.func {visibility} @main(%x: tensor<f32>) -> tensor<f32> {{ %y = stablehlo.{op} %x : tensor<f32>\n return %y : tensor<f32> }}"
        )
    };
    let module =
        |count: &str| format!("module attributes {{mhlo.num_replicas = {count} : i32}} {{ {} }}", function("", "abs"));
    assert_seen("m.mlir", module, ["1", "2"], "mhlo.num_replicas none → 2");
    assert_seen("m.mlir", |op| function("private", op), ["abs", "negate"], "changed  main");
}

#[test]
fn random_ids_reach_across_the_smaller_of_two_tables() {
    let sandbox = Sandbox::empty();
    for (file, rows, later_rows) in [("a", 50, 1), ("b", 40, 2)] {
        let table = constant("table", "FLOAT", &[rows], &format!("float_val: [0, 0, {later_rows}]"));
        let types = [("Tparams", "type: DT_FLOAT"), ("Tindices", "type: DT_INT32")];
        let gather =
            node("y", "Gather", &["table", "ids"], &types).replace(r#"attr { key: "T" value { type: DT_FLOAT } }"#, "");
        sandbox.write(file, [input("ids", "INT32", &[32]), table, gather].concat());
    }
    sandbox.exits(1, "tfinspect diff a b --run --fail-on outputs");
    sandbox.exits(1, "tfinspect diff b a --run --fail-on outputs");
}
