//! Runs give the recorded outputs.

use serde_json::json;

use crate::RECORDED;
use crate::harness::Sandbox;

#[test]
fn every_fixture_gives_its_recorded_outputs() {
    for (fixture, model) in RECORDED {
        let sandbox = Sandbox::with(fixture);
        for run in 0..2 {
            let report =
                sandbox.json(&format!("tfinspect run {model} --feed inputs-{run}.npz --expect outputs-{run}.npz"));
            assert_eq!(report["comparisons"][0]["matches"], true, "{fixture}");
        }
    }
}

#[test]
fn saved_outputs_can_be_expected_again() {
    let sandbox = Sandbox::with("models/keras_mlp");
    for name in ["out.npz", "out.npy", "out.safetensors.zst"] {
        sandbox.exits(0, &format!("tfinspect run model --random --seed 1 -o {name}"));
        sandbox.exits(0, &format!("tfinspect run model --random --seed 1 --expect {name} --rtol 0 --atol 0"));
        sandbox.exits(1, &format!("tfinspect run model --random --seed 2 --expect {name}"));
    }
}

#[test]
fn a_graph_can_be_cut_at_inner_tensors() {
    let sandbox = Sandbox::with("models/frozen_graph");
    sandbox.write("hidden.json", json!([vec![0.5; 6]]).to_string());
    sandbox.write("want.json", json!([vec![0.5f64.tanh(); 6]]).to_string());
    sandbox.exits(0, "tfinspect run model.pb --inputs hidden --outputs y --feed hidden=hidden.json --expect want.json");
}

#[test]
fn repeating_reports_a_median_time() {
    let report = Sandbox::with("models/keras_mlp")
        .json("tfinspect run model --random --shape features=3,12 --repeat 3 --threads 1");
    assert_eq!(report["outputs"][0]["shape"], json!([3, 5]));
    assert!(report["median_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn both_engines_give_the_recorded_outputs_on_any_number_of_threads() {
    let sandbox = Sandbox::with("models/keras_cnn");
    for flags in ["--engine reference", "--threads 1", "--threads 3 --repeat 2"] {
        sandbox.exits(0, &format!("tfinspect run model --feed inputs-1.npz --expect outputs-1.npz {flags}"));
    }
}

#[test]
fn a_profile_names_nodes_and_their_kernels() {
    let sandbox = Sandbox::with("models/keras_cnn");
    let report = sandbox.json("tfinspect run model --feed inputs-0.npz --profile");
    let is_convolution = |row: &serde_json::Value| {
        row["kernel"] == "matrix product" && row["calls"] == 1 && row["node"].as_str().unwrap().contains("conv")
    };
    assert!(report["profile"].as_array().unwrap().iter().any(is_convolution), "{report}");
}
