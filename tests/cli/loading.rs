//! Models that are loaded in unusual ways, and choosing among their inputs and outputs.

use serde_json::{Value, json};

use crate::Sandbox;
use crate::graphs::{input, node};

/// Both a run and a converted module must give what Python's loader gave.
fn gives_recorded_outputs(sandbox: &Sandbox, model: &str) {
    let recorded = format!("--feed inputs.npz --expect {model}.npz");
    sandbox.exits(0, &format!("tfinspect run {model} {recorded}"));
    sandbox.exits(0, &format!("tfconvert {model} -o {model}.mlir --verify {recorded}"));
}

fn changes(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.json(&format!("{line} --fail-on never"))["changes"].clone()
}

#[test]
fn each_way_of_loading_gives_the_outputs_of_pythons_loader() {
    let sandbox = Sandbox::with("loading");
    for model in ["keras", "keras_retrained", "local_variable", "casting_saver", "bare_signature", "default"] {
        gives_recorded_outputs(&sandbox, model);
    }
}

#[test]
fn check_says_what_tf_serving_cannot_load() {
    let sandbox = Sandbox::with("loading");
    for model in ["keras", "local_variable"] {
        assert!(sandbox.exits(1, &format!("tfinspect check {model}")).stdout.contains("TF Serving cannot load"));
    }
    sandbox.exits(0, "tfinspect check casting_saver");
}

#[test]
fn a_weight_under_an_optimizers_key_is_the_models() {
    let sandbox = Sandbox::with("loading");
    for model in ["keras", "keras/variables/variables"] {
        let report = sandbox.json(&format!("tfinspect variables {model}"));
        let own = report["variables"].as_array().unwrap().iter().filter(|row| row["optimizer_slot"] == false);
        assert_eq!(own.map(|row| &row["shape"]).collect::<Vec<_>>(), [&json!([3, 2]), &json!([2])], "{model}");
    }
    assert_eq!(sandbox.json("tfinspect summary keras")["variables"]["parameters"], 8);
    sandbox.exits(0, "tfconvert keras -o w.safetensors");
    assert_eq!(safetensors::SafeTensors::deserialize(&sandbox.read("w.safetensors")).unwrap().len(), 2);

    sandbox.exits(0, "tfinspect snapshot keras -o keras.yaml");
    for earlier in ["keras", "keras.yaml"] {
        let left = changes(&sandbox, &format!("tfinspect diff {earlier} keras_retrained --ignore optimizer/*"));
        assert_eq!(left.as_array().unwrap().len(), 2, "{left}");
    }
}

#[test]
fn a_file_of_no_weights_is_not_written() {
    let sandbox = Sandbox::with("loading");
    sandbox.write("plain.pbtxt", input("x", "FLOAT", &[2]) + &node("y", "Neg", &["x"], &[]));
    sandbox.refuses("tfconvert plain.pbtxt -o w.safetensors", &["no numeric weights"]);
    assert!(!sandbox.path("w.safetensors").exists());
}

#[test]
fn snapshots_from_before_the_first_revision_raise_no_false_alarm() {
    let sandbox = Sandbox::with("loading");
    for model in ["keras", "casting_saver", "bare_signature", "default"] {
        sandbox.exits(0, &format!("tfinspect diff {model}.snapshot-v1.yaml {model}"));
    }
    sandbox.exits(1, "tfinspect diff keras.snapshot-v1.yaml keras_retrained --fail-on weights");
}

#[test]
fn a_default_is_shown_and_a_feed_overrides_it() {
    let sandbox = Sandbox::with("loading");
    let inputs =
        &sandbox.json("tfinspect signatures default")["meta_graphs"][0]["signatures"]["serving_default"]["inputs"];
    assert_eq!((&inputs["factor"]["default"], inputs["x"].get("default")), (&json!(1.75), None));
    assert!(sandbox.exits(0, "tfinspect signatures default").stdout.contains("factor = 1.75"));
    sandbox.write("factor.json", r#"{"factor": 4.25}"#);
    sandbox.exits(0, "tfinspect run default --feed inputs.npz --feed factor.json --expect other_default.npz");
    sandbox.exits(0, "tfinspect run default --feed inputs.npz --random --expect default.npz");
    sandbox.refuses("tfinspect run no_default --feed inputs.npz", &["`factor`", "has no value"]);
    sandbox.exits(0, "tfconvert default --to savedmodel -o wrapped");
    sandbox.exits(0, "tfinspect run wrapped --feed inputs.npz --expect default.npz");
}

#[test]
fn losing_a_default_is_breaking_and_changing_or_gaining_one_is_not() {
    let sandbox = Sandbox::with("loading");
    sandbox.exits(0, "tfinspect snapshot no_default -o no_default.yaml");
    for (models, detail, is_breaking) in [
        ("default other_default", "default 1.75 → 4.25", false),
        ("default no_default", "default 1.75", true),
        ("no_default.yaml default", "default 1.75", false),
    ] {
        let found = changes(&sandbox, &format!("tfinspect diff {models}"));
        assert_eq!((&found[0]["detail"], &found[0]["breaking"]), (&json!(detail), &json!(is_breaking)), "{models}");
    }
    sandbox.exits(1, "tfinspect diff default other_default --run --fail-on outputs");
    sandbox.exits(0, "tfinspect diff no_default default --run --fail-on outputs");
    sandbox.exits(0, "tfconvert default -o default.mlir");
    sandbox.exits(0, "tfinspect diff default default.mlir --run");
}

#[test]
fn an_old_placeholders_empty_shape_is_unknown() {
    let sandbox = Sandbox::with("loading");
    let graph = input("x", "FLOAT", &[]) + &node("y", "Neg", &["x"], &[]);
    for (producer, shape) in [(21, json!(null)), (22, json!([]))] {
        sandbox.write(&format!("{producer}.pbtxt"), format!("{graph} versions {{ producer: {producer} }}"));
        let report = sandbox.json(&format!("tfinspect signatures {producer}.pbtxt"));
        assert_eq!(report["meta_graphs"][0]["signatures"]["default"]["inputs"]["x:0"]["shape"], shape);
    }
    sandbox.refuses("tfconvert 21.pbtxt", &["unknown rank", "--shape"]);
    assert!(sandbox.exits(0, "tfconvert 21.pbtxt --shape x=2,3").stdout.contains("tensor<2x3xf32>"));
    sandbox.refuses("tfconvert 22.pbtxt --shape x=2,3", &["has the shape []"]);
    sandbox.write("unversioned.pbtxt", graph);
    assert!(sandbox.exits(0, "tfconvert unversioned.pbtxt").stderr.contains("taken for a scalar"));
}

#[test]
fn a_model_without_signatures_is_called_that() {
    let sandbox = Sandbox::with("loading");
    sandbox.refuses("tfconvert no_signatures", &["saved without signatures", "signatures="]);
    sandbox.refuses("tfinspect run no_signatures --random", &["saved without signatures"]);
    let summary = sandbox.json("tfinspect summary no_signatures");
    assert_eq!((&summary["callable_from_python"], &summary["variables"]["parameters"]), (&json!(["scale"]), &json!(3)));
}

#[test]
fn a_summary_without_the_weight_files_shows_the_rest() {
    let sandbox = Sandbox::with("loading");
    for file in ["variables.data-00000-of-00001", "variables.index"] {
        std::fs::remove_file(sandbox.path("keras/variables").join(file)).unwrap();
        let said = sandbox.exits(2, "tfinspect summary keras");
        assert!(
            said.stdout.contains("serving_default") && said.stderr.contains(file),
            "{}{}",
            said.stdout,
            said.stderr
        );
        sandbox.refuses("tfinspect run keras --feed inputs.npz", &[file, "missing"]);
    }
}

#[test]
fn outputs_and_inputs_may_be_named_by_their_keys() {
    let sandbox = Sandbox::with("loading");
    for selection in ["--outputs total", "--inputs x,factor --outputs total"] {
        let outputs = &sandbox.json(&format!("tfinspect run default --feed inputs.npz {selection}"))["outputs"];
        assert_eq!(*outputs, json!([{"key": "total", "dtype": "float32", "shape": [], "first_values": ["1.25"]}]));
    }
}

#[test]
fn a_pattern_shapes_every_input_that_no_other_request_names() {
    let sandbox = Sandbox::with("loading");
    let inputs = ["past_0", "past_1", "other"].map(|name| input(name, "FLOAT", &[-1]));
    let outputs = ["past_0", "past_1", "other"].map(|name| node(&format!("minus_{name}"), "Neg", &[name], &[]));
    sandbox.write("m.pbtxt", inputs.concat() + &outputs.concat());
    let shapes = |requests: &str| {
        let report = sandbox.json(&format!("tfinspect run m.pbtxt --random {requests}"));
        report["outputs"].as_array().unwrap().iter().map(|row| row["shape"][0].clone()).collect::<Value>()
    };
    assert_eq!(shapes("--shape past_*=7"), json!([2, 7, 7]));
    assert_eq!(shapes("--shape past_0=3 --shape *=5"), json!([5, 3, 5]));
    sandbox.refuses("tfinspect run m.pbtxt --random --shape future*=1", &["no input `future*`"]);
    assert!(sandbox.exits(0, "tfconvert default --all-signatures --shape x*=7,3").stdout.contains("tensor<7x3xf32>"));
}
