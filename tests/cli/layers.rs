//! Layers have the names, shapes and parameters that their frameworks report, and the FLOPs that arithmetic gives.

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::harness::graphs::{constant, input, node, with_graph};

fn rows(report: &Value) -> &[Value] {
    report["layers"].as_array().unwrap()
}

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    rows(report).iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no layer {name} in {report}"))
}

fn column<'a>(report: &'a Value, field: &str) -> Vec<&'a str> {
    rows(report).iter().map(|row| row[field].as_str().unwrap()).collect()
}

/// Holds the report to `NAME.json`, and gives both.
fn held_to_the_framework(name: &str) -> (Value, Vec<Value>) {
    let sandbox = Sandbox::with("models/layers");
    let report = sandbox.json(&format!("tfinspect layers {name}"));
    let recorded: Vec<Value> = serde_json::from_slice(&sandbox.read(&format!("{name}.json"))).unwrap();
    for layer in &recorded {
        let own = row(&report, layer["name"].as_str().unwrap());
        assert_eq!(own["outputs"], json!([{"dtype": "float32", "shape": layer["shape"]}]), "{layer}");
        assert_eq!(own["parameters"], layer["parameters"], "{layer}");
    }
    assert_eq!(report["parameters"], recorded.iter().map(|layer| layer["parameters"].as_u64().unwrap()).sum::<u64>());
    assert_eq!(report["flops"], sandbox.json(&format!("tfinspect cost {name}"))["flops"]);
    assert_eq!(report["flops"], rows(&report).iter().map(|row| row["flops"].as_u64().unwrap()).sum::<u64>());
    (report, recorded)
}

fn field<'a>(recorded: &'a [Value], name: &str) -> Vec<&'a str> {
    recorded.iter().map(|layer| layer[name].as_str().unwrap()).collect()
}

#[test]
fn a_keras_2_model_has_the_rows_of_its_summary() {
    let (report, recorded) = held_to_the_framework("cnn");
    assert_eq!(column(&report, "name"), [&["image"], &field(&recorded, "name")[..], &["scores"]].concat());
    assert_eq!(column(&report, "kind"), [&["input"], &field(&recorded, "class")[..], &["output"]].concat());
    assert_eq!(row(&report, "residual")["fed_by"], json!(["stem_relu", "block_depthwise"]));
    // A 3 × 3 window of 3 channels for each of 16 × 16 × 8 results, and a bias.
    assert_eq!(row(&report, "stem")["flops"], 16 * 16 * 8 * (2 * 3 * 3 * 3 + 1));
}

#[test]
fn four_lstms_are_four_loops() {
    let (report, recorded) = held_to_the_framework("lstms");
    assert_eq!(column(&report, "name"), [&["series"], &field(&recorded, "name")[..], &["output_0"]].concat());
    assert!(column(&report, "kind")[1..5].iter().all(|kind| kind.starts_with("loop")));
}

#[test]
fn a_flax_model_shows_its_modules_though_its_ops_share_their_names() {
    let (report, _) = held_to_the_framework("flax");
    assert_eq!(row(&report, "hidden")["flops"], 5 * 6 * (2 * 8 + 1));
    assert_eq!([&row(&report, "while")["kind"], &row(&report, "cond")["kind"]], ["loop of tanh", "branch"]);
    assert_eq!(row(&report, "places")["fed_by"], json!([]));
}

#[test]
fn switches_and_merges_are_a_loop_and_a_branch() {
    let report = Sandbox::with("models/layers").json("tfinspect layers frames.pb");
    assert_eq!(column(&report, "name"), ["x:0", "repeat", "Sum", "Greater", "choose", "y:0"]);
    assert_eq!([&row(&report, "repeat")["kind"], &row(&report, "choose")["kind"]], ["loop of MatMul + Tanh", "branch"]);
    assert_eq!(row(&report, "repeat")["parameters"], 16);
    // Each of three iterations has a product, a tanh, a comparison and a count.
    assert_eq!(row(&report, "repeat")["flops"], 3 * (2 * 2 * 4 * 4 + 2 * 4 + 2));
    assert_eq!(row(&report, "choose")["outputs"], json!([{"dtype": "float32", "shape": [2, 4]}]));
}

#[test]
fn a_given_shape_reaches_every_layer_and_its_flops() {
    let report = Sandbox::with("models/keras_mlp").json("tfinspect layers model --shape features=7,12");
    assert_eq!(row(&report, "dense_1")["outputs"][0]["shape"], json!([7, 5]));
    assert_eq!(row(&report, "dense")["flops"], 7 * 16 * (2 * 12 + 2));
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn what_follows_an_unknown_op_has_no_flops_and_what_precedes_it_has() {
    let sandbox = with_graph(&[
        input("x", "FLOAT", &[2, 2]),
        constant("w", "FLOAT", &[2, 2], "float_val: [1, 2, 3, 4]"),
        node("first", "MatMul", &["x", "w"], &[]),
        node("odd", "Mystery", &["first"], &[]),
        node("second", "MatMul", &["odd", "w"], &[]),
    ]);
    let report = sandbox.json("tfinspect layers g.pbtxt");
    let of = |field: &str| Value::from_iter(["first", "odd", "second"].map(|name| row(&report, name)[field].clone()));
    assert_eq!(of("flops"), json!([2 * 2 * 2 * 2, null, null]));
    assert_eq!(of("obstacles"), json!([0, 1, 0]));
    // A shared weight counts once.
    assert_eq!(of("parameters"), json!([4, 0, 0]));
    assert_eq!([&report["flops"], &report["parameters"]], [&Value::Null, &json!(4)]);
}

#[test]
fn the_marked_nodes_are_those_that_conversion_refuses() {
    let sandbox = Sandbox::with("models/toolbox");
    let report = sandbox.json("tfinspect layers strings");
    let marked: Vec<&Value> =
        rows(&report).iter().filter(|row| row["obstacles"] != 0).map(|row| &row["kind"]).collect();
    assert_eq!(marked, ["StringToHashBucketFast", "AsString"]);
    assert_eq!(row(&report, "Gather")["outputs"][0]["shape"], json!([null, 8]));
}

#[test]
fn a_function_that_is_called_twice_has_the_shapes_of_each_call() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "m.mlir",
        r#"func.func @main(%a: tensor<2xf32>, %b: tensor<5xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
          %x = stablehlo.convert %a : (tensor<2xf32>) -> tensor<?xf32>
          %y = stablehlo.convert %b : (tensor<5xf32>) -> tensor<?xf32>
          %0 = func.call @f(%x) : (tensor<?xf32>) -> tensor<?xf32>
          %1 = func.call @f(%y) : (tensor<?xf32>) -> tensor<?xf32>
          return %0, %1 : tensor<?xf32>, tensor<?xf32>
        }
        func.func private @f(%v: tensor<?xf32>) -> tensor<?xf32> {
          %0 = stablehlo.negate %v : tensor<?xf32>
          %1 = stablehlo.tanh %0 : tensor<?xf32>
          return %1 : tensor<?xf32>
        }"#,
    );
    let report = sandbox.json("tfinspect layers m.mlir");
    let calls = rows(&report).iter().filter(|row| row["name"] == "f");
    let figures: Vec<Value> = calls.map(|row| json!([row["outputs"][0]["shape"], row["flops"]])).collect();
    assert_eq!(figures, [json!([[2], 2 * 2]), json!([[5], 2 * 5])]);
}

#[test]
fn a_table_beside_the_signatures_function_does_not_hide_its_layers() {
    let report = Sandbox::with("models/served").json("tfinspect layers model");
    assert_eq!(row(&report, "Softmax")["outputs"][0]["shape"], json!([null, 2]));
}
