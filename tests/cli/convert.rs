use crate::{RECORDED, Sandbox};

#[test]
fn every_fixture_converts_once_and_runs_at_both_batch_sizes() {
    for (fixture, model) in RECORDED {
        let sandbox = Sandbox::with(fixture);
        for name in ["m.mlir", "m.mlirbc.zst"] {
            let line = format!("tfconvert {model} -o {name} --verify --feed inputs-0.npz --expect outputs-0.npz");
            let said = sandbox.exits(0, &line).stdout;
            assert!(said.contains("compared with the outputs recorded in outputs-0.npz"), "{said}");
            sandbox.exits(0, &format!("tfinspect run {name} --feed inputs-1.npz --expect outputs-1.npz"));
        }
    }
}

#[test]
fn verifying_without_recorded_outputs_claims_no_more_than_it_checked() {
    let said = Sandbox::with("jax_mlp").exits(0, "tfconvert model -o m.mlir --verify").stdout;
    assert!(said.contains("random inputs (seed 0)") && said.contains("was not checked"), "{said}");
}

#[test]
fn an_output_that_does_not_verify_is_not_written() {
    let sandbox = Sandbox::with("keras_mlp");
    sandbox.write("m.mlir", "earlier");
    sandbox.exits(1, "tfconvert model -o m.mlir --verify --feed inputs-0.npz --expect outputs-1.npz");
    assert_eq!(sandbox.read("m.mlir"), b"earlier");
}

#[test]
fn fixed_shapes_leave_nothing_dynamic() {
    let text = Sandbox::with("jax_mlp").exits(0, "tfconvert model --shape x=3,6 --strip-locations").stdout;
    assert!(text.contains("tensor<3x4xf32>"), "{text}");
    assert!(["?", "dynamic_", "loc("].iter().all(|dynamic| !text.contains(dynamic)), "{text}");
}

#[test]
fn a_model_with_strings_is_refused_with_every_op_in_the_way() {
    let sandbox = Sandbox::with("refused_strings");
    sandbox.refuses("tfconvert model -o m.mlir", &["AsString", "StringToHashBucketFast"]);
    assert!(!sandbox.path("m.mlir").exists());
}

#[test]
fn contradictory_requests_are_refused() {
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.refuses("tfconvert model.pb --to stablehlo -o model.pb", &["overwrite an input"]);
    sandbox.refuses("tfconvert model.pb -o m.onnx", &["--to"]);
    sandbox.refuses("tfconvert model.pb -o m.mlir --expect outputs-0.npz", &["--verify"]);
    sandbox.refuses("tfconvert model.pb -o absent/m.mlir", &["absent"]);
    sandbox.refuses("tfconvert model.pb --shape x=2,5", &["[?, 4]", "[2, 5]"]);
}
