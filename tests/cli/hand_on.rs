//! The forms in which a conversion is handed on.

use crate::RECORDED;
use crate::harness::Sandbox;

const TOOLBOX_RECORD: &str = "--feed inputs.npz --expect outputs.npz";

#[test]
fn a_saved_model_gives_the_recorded_outputs_at_every_size() {
    for (fixture, model) in RECORDED {
        let sandbox = Sandbox::with(fixture);
        sandbox.exits(
            0,
            &format!("tfconvert {model} --to savedmodel -o out --verify --feed inputs-0.npz --expect outputs-0.npz"),
        );
        sandbox.exits(0, "tfinspect run out --feed inputs-1.npz --expect outputs-1.npz");
    }
}

#[test]
fn a_saved_model_replaces_one_like_itself() {
    let sandbox = Sandbox::with("models/jax_mlp");
    sandbox.exits(0, "tfconvert model --to savedmodel -o out");
    sandbox.exits(0, "tfconvert model --to savedmodel -o out/ --target-version 1.5.0");
    assert!(sandbox.read("out/saved_model.pb").windows(16).any(|window| window == b"StableHLO_v1.5.0"));
}

#[test]
fn weights_apart_are_named_arguments() {
    let sandbox = Sandbox::with("models/toolbox");
    sandbox.exits(0, &format!("tfconvert model -o m.mlir --weights w.safetensors --verify {TOOLBOX_RECORD}"));
    let module = sandbox.read_text("m.mlir");
    assert!(
        module.contains(r#"tensor<50x8xf32> {tf_saved_model.index_path = ["table"]}"#)
            && !module.contains("dense<\"0x")
    );
    sandbox.exits(0, &format!("tfinspect run m.mlir --feed w.safetensors {TOOLBOX_RECORD}"));
}

#[test]
fn weights_alone_have_their_authors_names() {
    let sandbox = Sandbox::with("models/toolbox");
    sandbox.exits(0, "tfconvert model -o m.mlir --weights used.safetensors");
    for name in ["w.safetensors", "w.npz"] {
        sandbox.exits(0, &format!("tfconvert model -o {name}"));
        assert!(sandbox.read(name).windows(6).any(|window| window == b"kernel"));
    }
    sandbox.exits(0, &format!("tfinspect run m.mlir --feed w.safetensors {TOOLBOX_RECORD}"));
}

#[test]
fn elided_constants_are_left_out() {
    let sandbox = Sandbox::with("models/toolbox");
    let [whole, elided] =
        ["", "--elide-constants"].map(|flag| sandbox.exits(0, &format!("tfconvert model {flag}")).stdout);
    assert!(whole.contains("dense<\"0x") && !elided.contains("dense<\"0x"));
}

#[test]
fn all_signatures_share_their_weights() {
    let sandbox = Sandbox::with("models/toolbox");
    sandbox.exits(0, &format!("tfconvert model --all-signatures -o m.mlir --verify {TOOLBOX_RECORD}"));
    let module = sandbox.read_text("m.mlir");
    assert!(["@count(", "@embed(", "@serving_default("].iter().all(|name| module.contains(name)));
    assert_eq!(
        module.lines().filter(|line| line.contains("stablehlo.constant") && line.contains("tensor<50x8xf32>")).count(),
        1
    );
    sandbox.exits(0, &format!("tfinspect run m.mlir {TOOLBOX_RECORD}"));
    sandbox.exits(0, "tfconvert model --all-signatures -o m.mlirbc --weights w.safetensors --verify");
    sandbox.exits(0, "tfinspect run m.mlirbc --signature embed --feed w.safetensors --feed inputs.npz");
    sandbox.exits(0, &format!("tfconvert model --all-signatures --to savedmodel -o out --verify {TOOLBOX_RECORD}"));
}

#[test]
fn composites_keep_high_level_ops_and_their_values() {
    let sandbox = Sandbox::with("models/toolbox");
    sandbox.exits(0, &format!("tfconvert model --composites --shape ids=2,3 -o m.mlir --verify {TOOLBOX_RECORD}"));
    let module = sandbox.read_text("m.mlir");
    for (name, count) in
        [("tf.Gelu", 2), ("tf.Softmax", 1), ("tf.Einsum", 1), ("tf.ResizeBilinear", 1), ("tf_quant.", 1)]
    {
        let is_kept = |line: &&str| line.contains(&format!("stablehlo.composite \"{name}"));
        assert_eq!(module.lines().filter(is_kept).count(), count, "{name}\n{module}");
    }
}

#[test]
fn the_suggested_cut_converts() {
    let sandbox = Sandbox::with("models/toolbox");
    let said = sandbox.exits(2, "tfconvert strings").stderr;
    let cut = said.split_once("numeric core with ").unwrap().1;
    sandbox.exits(0, &format!("tfconvert strings {cut} -o m.mlir --verify"));
}

#[test]
fn dynamic_reshapes_can_be_spelled_with_other_ops() {
    let sandbox = Sandbox::with("models/toolbox");
    assert!(sandbox.exits(0, "tfconvert model").stdout.contains("dynamic_reshape"));
    sandbox.exits(0, &format!("tfconvert model --no-dynamic-reshape -o m.mlir --verify {TOOLBOX_RECORD}"));
    assert!(!sandbox.read_text("m.mlir").contains("dynamic_reshape"));
}
