//! The figures in reports about one model follow from its definition.
//!
//! `keras_mlp` is Dense(12 → 16, ReLU), Dropout, Dense(16 → 5, softmax).

use serde_json::{Value, json};

use crate::harness::Sandbox;

fn row<'a>(rows: &'a Value, field: &str, value: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row[field] == value).unwrap_or(&Value::Null)
}

#[test]
fn a_summary_counts_every_parameter() {
    let report = Sandbox::with("models/keras_mlp").json("tfinspect model");
    // The dropout layer's seed has two elements.
    assert_eq!(report["variables"]["parameters"], 12 * 16 + 16 + 16 * 5 + 5 + 2);
    assert_eq!(report["conversion"]["serving_default"]["converts"], true);
}

#[test]
fn variables_have_their_authors_names_statistics_and_values() {
    let sandbox = Sandbox::with("models/effects");
    let rows = &sandbox.json("tfinspect variables model --stats --filter sc*")["variables"];
    assert_eq!([&rows[0]["name"], &rows[0]["mean"], &rows[0]["max"]], [&json!("scale"), &json!(3.0), &json!(6.0)]);
    assert_eq!(sandbox.json("tfinspect variables model --print scale")["values"], json!([1.0, 2.0, 6.0]));
}

#[test]
fn composite_tensors_are_shown_as_saved_model_cli_does() {
    let sandbox = Sandbox::with("models/effects");
    let shown = sandbox.exits(0, "tfinspect show --dir model --tag_set serve --signature_def printing").stdout;
    assert_eq!(shown, sandbox.read_text("show.txt").replace('\r', ""));
}

#[test]
fn ops_follow_a_signature_into_its_module_which_can_be_extracted() {
    let sandbox = Sandbox::with("models/jax_mlp");
    let (reached, all) = (sandbox.json("tfinspect ops model"), sandbox.json("tfinspect ops model --all"));
    assert_eq!(row(&reached["ops"], "op", "stablehlo.dot_general")["count"], 2);
    assert!(row(&reached["ops"], "op", "SaveV2").is_null());
    assert_eq!(row(&all["ops"], "op", "SaveV2")["convertible"], false);
    let module = &sandbox.json("tfinspect modules model --extract out")["modules"][0];
    sandbox.exits(0, &format!("tfinspect check {}", module["file"].as_str().unwrap()));
}

#[test]
fn cost_counts_two_flops_for_each_multiply_add() {
    let report = Sandbox::with("models/keras_mlp").json("tfinspect cost model --shape features=3,12");
    assert_eq!(row(&report["by_op"], "name", "stablehlo.dot_general")["flops"], 2 * 3 * (12 * 16 + 16 * 5));
    assert_eq!(report["parameter_bytes"], 4 * (12 * 16 + 16 + 16 * 5 + 5));
    assert_eq!(row(&report["by_scope"], "name", "sequential/dense")["parameter_bytes"], 4 * (12 * 16 + 16));
}

#[test]
fn yaml_and_json_hold_the_same_report() {
    let sandbox = Sandbox::with("models/keras_cnn");
    let yaml = sandbox.exits(0, "tfinspect signatures model --format yaml").stdout;
    assert_eq!(serde_yaml::from_str::<Value>(&yaml).unwrap(), sandbox.json("tfinspect signatures model"));
}

#[test]
fn a_summary_without_weights_is_one_document_that_holds_the_error() {
    let sandbox = Sandbox::with("models/keras_mlp");
    std::fs::remove_file(sandbox.path("model/variables/variables.index")).unwrap();
    let alone = sandbox.exits(2, "tfinspect model --format json").json();
    assert_eq!([&alone["kind"], &alone["error"]["kind"]], ["saved_model", "io"]);
    let sweep = sandbox.exits(2, "tfinspect model model --format json").json();
    assert_eq!(sweep["models"][1], json!({"path": "model", "status": 2, "error": alone["error"]}));
}
