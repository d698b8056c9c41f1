//! Converted modules give the recorded outputs.

use crate::RECORDED;
use crate::harness::{Sandbox, assert_expected};

#[test]
fn every_fixture_converts_once_and_runs_at_both_batch_sizes() {
    let mut verdicts = vec![];
    for (fixture, model) in RECORDED {
        let sandbox = Sandbox::with(fixture);
        for name in ["m.mlir", "m.mlirbc.zst"] {
            let line = format!("tfconvert {model} -o {name} --verify --feed inputs-0.npz --expect outputs-0.npz");
            verdicts.push(sandbox.exits(0, &line));
            sandbox.exits(0, &format!("tfinspect run {name} --feed inputs-1.npz --expect outputs-1.npz"));
        }
    }
    assert_expected("verified_fixtures", verdicts);
}

#[test]
fn fixed_shapes_leave_nothing_dynamic() {
    let text = Sandbox::with("models/jax_mlp").exits(0, "tfconvert model --shape x=3,6 --strip-locations").stdout;
    assert!(text.contains("tensor<3x4xf32>"), "{text}");
    assert!(["?", "dynamic_", "loc("].iter().all(|dynamic| !text.contains(dynamic)), "{text}");
}
