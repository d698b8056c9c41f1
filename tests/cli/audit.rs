//! `audit` on metadata that Keras would read but does not write today, and on what surrounds a model.

use prost::encoding::bytes;
use serde_json::{Value, json};

use crate::harness::Sandbox;

/// One field of a protobuf message that holds text or another message.
fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(number, &content.into(), &mut encoded);
    encoded
}

/// A model whose `keras_metadata.pb` has these records.
fn with_metadata(records: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with("models/keras_python");
    let record = |json: &&str| field(1, [field(3, "root.layer"), field(5, *json)].concat());
    sandbox.write("model/keras_metadata.pb", records.iter().flat_map(record).collect::<Vec<u8>>());
    sandbox
}

/// Each as `op, layer, detail`.
fn findings(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.run("tfinspect audit model --format json").json();
    let line = |finding: &Value| ["op", "node", "detail"].map(|key| finding[key].as_str().unwrap()).join(", ");
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

fn findings_in_layer(setting: Value) -> Vec<String> {
    let layer = json!({"class_name": "Dense", "config": {"name": "dense", "setting": setting}});
    findings(&with_metadata(&[&layer.to_string()]))
}

#[test]
fn the_object_graph_of_an_older_model_is_searched_even_beside_the_file() {
    let layer = json!({"name": "old", "config": {"function": ["4wEA", null, null], "function_type": "lambda"}});
    let object = field(4, [field(1, "_tf_keras_layer"), field(3, layer.to_string())].concat());
    let meta_graph = field(7, field(1, object));
    let sandbox = with_metadata(&[]);
    sandbox.write("model/saved_model.pb", [vec![0x08, 1], field(2, meta_graph)].concat());
    assert_eq!(findings(&sandbox), ["Lambda, old, `function` is bytecode"]);
}

#[test]
fn any_setting_may_hold_bytecode_or_an_import() {
    let bytecode = json!({"class_name": "__lambda__", "config": {"value": ["4wEA", null, null]}});
    assert_eq!(findings_in_layer(bytecode), ["Lambda, dense, its config holds bytecode"]);
    for (module, name) in [("scaling", "rescale"), ("keras.utils", "get_file"), ("keras_extras", "Scale")] {
        let wanted = [format!("NamedPython, dense, imports {module}.{name}")];
        assert_eq!(findings_in_layer(json!({"module": module, "class_name": "function", "config": name})), wanted);
        assert_eq!(findings_in_layer(json!({"module": module, "class_name": name, "config": {}})), wanted);
    }
    let fallback = json!({"module": "keras.utils", "class_name": "Gone", "registered_name": "get_file", "config": {}});
    assert_eq!(findings_in_layer(fallback).len(), 1);
}

#[test]
fn what_is_keras_s_own_or_only_looks_like_code_is_no_finding() {
    let harmless = json!([
        {"module": "keras.initializers", "class_name": "Zeros", "config": {}, "registered_name": null},
        {"module": "keras.activations", "class_name": "function", "config": "relu"},
        {"class_name": "TFOpLambda", "config": {"function": "compat.v1.transpose"}},
        {"penalty_type": "lambda", "module": "encoder"},
    ]);
    assert_eq!(findings_in_layer(harmless), [""; 0]);
}

#[test]
fn an_op_layer_may_name_only_what_computes() {
    let layer = json!({"class_name": "TFOpLambda", "config": {"name": "op", "function": "io.write_file"}});
    assert_eq!(findings_in_layer(layer), ["NamedPython, op, calls tf.io.write_file"]);
}

#[test]
fn a_record_that_cannot_be_read_is_reported_and_hides_no_other() {
    let layer = r#"{"name": "next", "config": {"mask": "4wEA", "mask_\u0074ype": "lambda"}}"#;
    for unreadable in ["", "{", r#"{"name": "a", "name": "b"}"#, &"[".repeat(100_000)] {
        let found = findings(&with_metadata(&[unreadable, layer]));
        assert!(found[0].starts_with("KerasMetadata, root.layer, bad JSON"), "{found:?}");
        assert_eq!(found[1..], ["Lambda, next, `mask` is bytecode"]);
    }
}

#[test]
fn a_cut_file_or_a_folder_in_its_place_is_reported() {
    for path in ["model/keras_metadata.pb", "model/keras_metadata.pb/inside"] {
        let sandbox = Sandbox::with("models/keras_mlp");
        sandbox.write(path, &field(1, field(5, "{}"))[..4]);
        assert!(findings(&sandbox)[0].starts_with("KerasMetadata, keras_metadata.pb"), "{path}");
    }
}

#[test]
fn a_layer_can_neither_pass_for_an_allowed_op_nor_forge_a_line() {
    let config = json!({"name": "a\x1b[2J\nforged", "function": "4wEA", "function_type": "lambda"});
    let sandbox = with_metadata(&[&json!({"class_name": "PrintV2", "config": config}).to_string()]);
    if cfg!(unix) {
        sandbox.write("model/b\x1b[2J\nforged", "");
    }
    let shown = sandbox.exits(1, "tfinspect audit model --allow PrintV2").stdout;
    assert!(!shown.contains('\x1b') && !shown.contains("\nforged"), "{shown}");
}

#[test]
fn an_archive_is_searched_and_what_surrounds_a_model_is_named() {
    let sandbox = Sandbox::empty();
    sandbox.add_fixture("models/keras_python/model", "base/7");
    sandbox.write("base/7/assets/scaler.pkl", "");
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("base", sandbox.path("base")).unwrap();
    sandbox.write("base.tar", archive.into_inner().unwrap());
    for (model, around) in [("base", "other versions"), ("base.tar", "the archive's links")] {
        let report = sandbox.exits(1, &format!("tfinspect audit {model} --format json")).json();
        assert_eq!(report["findings"][0]["node"], "doubler");
        assert_eq!(report["unread_files"], json!(["assets/scaler.pkl"]));
        assert!(report["not_examined"][1].as_str().unwrap().starts_with(around), "{report}");
    }
}
