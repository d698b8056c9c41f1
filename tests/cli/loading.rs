//! Models that are loaded in unusual ways, and choosing among their inputs and outputs.

use serde_json::{Value, json};

use crate::harness::Sandbox;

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
    let sandbox = Sandbox::with("models/loading");
    for model in ["keras", "keras_retrained", "local_variable", "casting_saver", "bare_signature", "default"] {
        gives_recorded_outputs(&sandbox, model);
    }
}

#[test]
fn a_weight_under_an_optimizers_key_is_the_models() {
    let sandbox = Sandbox::with("models/loading");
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
fn outputs_and_inputs_may_be_named_by_their_keys() {
    let sandbox = Sandbox::with("models/loading");
    for selection in ["--outputs total", "--inputs x,factor --outputs total"] {
        let outputs = &sandbox.json(&format!("tfinspect run default --feed inputs.npz {selection}"))["outputs"];
        assert_eq!(*outputs, json!([{"key": "total", "dtype": "float32", "shape": [], "first_values": ["1.25"]}]));
    }
}
