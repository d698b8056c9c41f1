use serde_json::json;

use crate::Sandbox;

#[test]
fn a_saved_model_lists_its_tags_and_tensors() {
    let report = Sandbox::with("tf1_partitioned").json("tfinspect signatures model");
    let graph = &report["meta_graphs"][0];
    assert_eq!(graph["tags"], json!(["serve"]));
    let signature = &graph["signatures"]["serving_default"];
    assert_eq!(signature["inputs"], json!({"x": {"dtype": "float32", "shape": [null, 4], "tensor": "x:0"}}));
    assert_eq!(signature["outputs"], json!({"y": {"dtype": "float32", "shape": [null, 6], "tensor": "y:0"}}));
}

#[test]
fn all_three_formats_show_the_same_report() {
    let sandbox = Sandbox::with("keras_cnn");
    let yaml = sandbox.exits(0, "tfinspect signatures model --format yaml").stdout;
    assert_eq!(serde_yaml::from_str::<serde_json::Value>(&yaml).unwrap(), sandbox.json("tfinspect signatures model"));
    let table = sandbox.exits(0, "tfinspect signatures model").stdout;
    assert!(table.contains("[?, 8, 8, 3]") && !table.contains("__saved_model_init_op"), "{table}");
}

#[test]
fn a_bare_graph_lists_its_placeholders() {
    let report = Sandbox::with("frozen_graph").json("tfinspect signatures model.pb");
    assert_eq!(report["meta_graphs"][0]["signatures"]["default"]["inputs"]["x:0"]["shape"], json!([null, 4]));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with("keras_mlp");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = sandbox.command("tfinspect signatures model").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
