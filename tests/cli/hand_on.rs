//! The forms in which a conversion is handed on.

use super::graphs::{node, vector_input};
use super::{RECORDED, Sandbox};

const TOOLBOX_RECORD: &str = "--feed inputs.npz --expect outputs.npz";

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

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
fn a_saved_model_replaces_only_one_like_itself() {
    let sandbox = Sandbox::with("jax_mlp");
    sandbox.exits(0, "tfconvert model --to savedmodel -o out");
    sandbox.exits(0, "tfconvert model --to savedmodel -o out/ --target-version 1.5.0");
    assert!(sandbox.read("out/saved_model.pb").windows(16).any(|window| window == b"StableHLO_v1.5.0"));
    sandbox.refuses("tfconvert out --to savedmodel -o out", &["overwrite an input"]);
    sandbox.write("out/notes.txt", "mine");
    sandbox.refuses("tfconvert model --to savedmodel -o out", &["holds files"]);
    assert_eq!(sandbox.read("out/notes.txt"), b"mine");
}

#[test]
fn weights_apart_are_named_arguments() {
    let sandbox = Sandbox::with("toolbox");
    sandbox.exits(0, &format!("tfconvert model -o m.mlir --weights w.safetensors --verify {TOOLBOX_RECORD}"));
    let module = text(&sandbox, "m.mlir");
    assert!(
        module.contains(r#"tensor<50x8xf32> {tf_saved_model.index_path = ["table"]}"#)
            && !module.contains("dense<\"0x")
    );
    sandbox.exits(0, &format!("tfinspect run m.mlir --feed w.safetensors {TOOLBOX_RECORD}"));
}

#[test]
fn weights_alone_have_their_authors_names() {
    let sandbox = Sandbox::with("toolbox");
    sandbox.exits(0, "tfconvert model -o m.mlir --weights used.safetensors");
    for name in ["w.safetensors", "w.npz"] {
        sandbox.exits(0, &format!("tfconvert model -o {name}"));
        assert!(sandbox.read(name).windows(6).any(|window| window == b"kernel"));
    }
    sandbox.exits(0, &format!("tfinspect run m.mlir --feed w.safetensors {TOOLBOX_RECORD}"));
    sandbox.refuses("tfconvert model -o w.npz --signature count", &["all of the model's weights"]);
}

#[test]
fn elided_constants_are_left_out() {
    let sandbox = Sandbox::with("toolbox");
    let [whole, elided] =
        ["", "--elide-constants"].map(|flag| sandbox.exits(0, &format!("tfconvert model {flag}")).stdout);
    assert!(whole.contains("dense<\"0x") && !elided.contains("dense<\"0x"));
}

#[test]
fn all_signatures_share_their_weights() {
    let sandbox = Sandbox::with("toolbox");
    sandbox.exits(0, &format!("tfconvert model --all-signatures -o m.mlir --verify {TOOLBOX_RECORD}"));
    let module = text(&sandbox, "m.mlir");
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
    let sandbox = Sandbox::with("toolbox");
    sandbox.exits(0, &format!("tfconvert model --composites --shape ids=2,3 -o m.mlir --verify {TOOLBOX_RECORD}"));
    let module = text(&sandbox, "m.mlir");
    for (name, count) in
        [("tf.Gelu", 2), ("tf.Softmax", 1), ("tf.Einsum", 1), ("tf.ResizeBilinear", 1), ("tf_quant.", 1)]
    {
        let is_kept = |line: &&str| line.contains("stablehlo.composite") && line.contains(&format!("\"{name}"));
        assert_eq!(module.lines().filter(is_kept).count(), count, "{name}\n{module}");
    }
    assert!(sandbox.exits(0, "tfconvert model --composites -o m.mlir").stderr.contains("--shape makes them static"));
}

#[test]
fn state_is_the_first_call_or_explicit() {
    // `count` adds the sum of x to a variable that was saved as 10.
    let sandbox = Sandbox::with("toolbox");
    assert!(
        sandbox
            .exits(0, "tfconvert model --signature count -o m.mlir")
            .stderr
            .contains("warning: each call changes `total`")
    );
    let said = sandbox.exits(0, "tfconvert model --signature count --state explicit -o m.mlir --verify").stderr;
    assert!(!said.contains("warning"), "{said}");
    sandbox.write("in.json", r#"{"x": [1, 2], "state/total": 100}"#);
    sandbox.write("out.json", r#"{"total": 103, "state/total": 103}"#);
    sandbox.exits(0, "tfinspect run m.mlir --feed in.json --expect out.json");
}

fn with_custom_op() -> Sandbox {
    let sandbox = Sandbox::with("toolbox");
    sandbox.write(
        "g.pbtxt",
        vector_input() + &node("twice", "Twice", &["x"], &[("mode", "s: 'fast'")]) + &node("y", "Neg", &["twice"], &[]),
    );
    sandbox.write("x.json", "[1, 2.5]");
    sandbox
}

#[test]
fn an_op_library_defines_an_unknown_op() {
    let sandbox = with_custom_op();
    sandbox.refuses("tfconvert g.pbtxt -o m.mlir", &["Twice", "`twice`"]);
    sandbox.write("defs.mlir", "func.func @Twice(%x: tensor<?xf32>) -> tensor<?xf32> {\n%y = stablehlo.add %x, %x : tensor<?xf32>\nreturn %y : tensor<?xf32>\n}");
    sandbox.write("y.json", "[-2, -5]");
    sandbox.exits(0, "tfconvert g.pbtxt --op-library defs.mlir -o m.mlir --verify --feed x.json --expect y.json");
    sandbox.exits(0, "tfinspect run g.pbtxt --op-library defs.mlir --feed x.json --expect y.json");
}

#[test]
fn an_unknown_op_can_stay_as_a_custom_call() {
    let sandbox = with_custom_op();
    sandbox.refuses("tfconvert g.pbtxt --unknown-ops custom-call", &["--result-types"]);
    let line = "tfconvert g.pbtxt --unknown-ops custom-call --result-types Twice=float32[?]";
    let outcome = sandbox.exits(0, line);
    assert!(
        outcome.stdout.contains("custom_call @Twice")
            && outcome.stdout.contains("mode = \"fast\"")
            && outcome.stderr.contains("@Twice")
    );
    sandbox.exits(0, &format!("{line} -o m.mlirbc"));
    sandbox.refuses("tfinspect run m.mlirbc --feed x.json", &["Twice"]);
}

#[test]
fn the_suggested_cut_converts() {
    let sandbox = Sandbox::with("toolbox");
    let said = sandbox.exits(2, "tfconvert strings").stderr;
    let cut = said.split_once("numeric core with ").unwrap().1.replace('\'', "");
    assert!(said.contains("StringToHashBucketFast") && said.contains("AsString"), "{said}");
    sandbox.exits(0, &format!("tfconvert strings {cut} -o m.mlir --verify"));
}

#[test]
fn a_failed_check_on_values_fires_in_a_run_and_is_dropped_by_conversion() {
    let sandbox = Sandbox::with("toolbox");
    sandbox.write("ids.json", "[[1, 50, 2]]");
    assert!(sandbox.exits(1, "tfinspect run model --feed ids.json").stderr.contains("out of range"));
    assert!(sandbox.exits(0, "tfconvert model -o m.mlir").stderr.contains("are dropped"));
}

#[test]
fn dynamic_reshapes_can_be_spelled_with_other_ops() {
    let sandbox = Sandbox::with("toolbox");
    assert!(sandbox.exits(0, "tfconvert model").stdout.contains("dynamic_reshape"));
    sandbox.exits(0, &format!("tfconvert model --no-dynamic-reshape -o m.mlir --verify {TOOLBOX_RECORD}"));
    assert!(!text(&sandbox, "m.mlir").contains("dynamic_reshape"));
}
