//! MLIR text in TensorFlow's dialects, as a model and as an op library.

use serde_json::json;

use crate::harness::Sandbox;

/// One model, as each of TensorFlow's importers writes it.
const FORMS: [&str; 6] = ["signatures", "regions", "initializer", "frames", "islands", "graph"];

#[test]
fn each_form_gives_tensorflows_outputs() {
    let sandbox = Sandbox::with("dialect");
    for form in FORMS {
        let recorded = format!("--feed {form}-inputs.npz --expect {form}-outputs.npz");
        sandbox.exits(0, &format!("tfinspect run {form}.mlir {recorded}"));
        sandbox.exits(0, &format!("tfconvert {form}.mlir -o out.mlirbc --verify {recorded}"));
    }
}

#[test]
fn global_tensors_have_tensorflows_gradients() {
    let sandbox = Sandbox::with("dialect");
    for form in ["signatures", "regions"] {
        let recorded = format!("--feed {form}-inputs.npz --feed cotangents.npz --expect gradients.npz");
        sandbox.exits(0, &format!("tfinspect run {form}.mlir --grad all {recorded}"));
    }
}

#[test]
fn each_form_has_every_report_and_equals_its_snapshot() {
    let sandbox = Sandbox::with("dialect");
    for form in FORMS {
        for command in ["summary", "signatures", "variables", "ops", "graph", "check", "audit"] {
            sandbox.exits(0, &format!("tfinspect {command} {form}.mlir"));
        }
        sandbox.exits(0, &format!("tfinspect snapshot {form}.mlir -o {form}.yaml"));
        sandbox.exits(0, &format!("tfinspect diff {form}.yaml {form}.mlir"));
    }
}

#[test]
fn diff_sees_each_edit_and_not_the_lines() {
    let sandbox = Sandbox::with("dialect");
    let text = sandbox.read_text("regions.mlir");
    let changed_by = |old: &str, new: &str| {
        assert!(text.contains(old), "{old}");
        sandbox.write("edited.mlir", text.replacen(old, new, 1));
        sandbox.json("tfinspect diff regions.mlir edited.mlir --fail-on never")["changed"].clone()
    };
    assert_eq!(changed_by("\n", "\n\n// A comment.\n"), json!([]));
    assert_eq!(changed_by("tf.Tanh", "tf.Sigmoid"), json!(["graph"]));
    assert_eq!(changed_by("transpose_b = false", "transpose_b = true"), json!(["graph"]));
    assert_eq!(changed_by("[[0.1", "[[0.2"), json!(["weights"]));
    assert_eq!(changed_by("[\"y\"]", "[\"z\"]")[0], "signatures");
}

#[test]
fn a_long_chain_of_calls_is_read_without_recursion() {
    const LENGTH: usize = 5000;
    let link = |index: usize| {
        let call = format!("\"tf.LegacyCall\"(%x) {{f = @f{}}} : (tensor<f32>) -> tensor<f32>", (index + 1) % LENGTH);
        let visibility = if index == 0 { "public" } else { "private" };
        format!(
            "func.func {visibility} @f{index}(%x: tensor<f32>) -> tensor<f32> {{ %y = {call} return %y : tensor<f32> }}\n"
        )
    };
    let sandbox = Sandbox::empty();
    sandbox.write("m.mlir", (0..LENGTH).map(link).collect::<String>());
    assert_eq!(sandbox.json("tfinspect check m.mlir")["functions"], LENGTH);
    assert!(sandbox.exits(2, "tfconvert m.mlir").stderr.contains("calls nest deeper"));
}

/// Runs the shell blocks of a page of the manual, which stop at the first command that fails.
#[cfg(unix)]
fn follow(page: &str) -> Sandbox {
    let script: String = page.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_tfinspect")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let sandbox = Sandbox::empty();
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-ec", &script]).current_dir(sandbox.path("")).env("PATH", path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    sandbox
}

#[cfg(unix)]
#[test]
fn the_manuals_model_runs_and_converts() {
    let sandbox = follow(include_str!("../../docs/dialect.md"));
    assert!(!sandbox.read_text("stablehlo.mlir").contains("\"tf."));
}

#[cfg(unix)]
#[test]
fn the_manuals_composed_op_follows_its_attributes() {
    let sandbox = follow(include_str!("../../docs/custom-ops.md"));
    let graph = sandbox.read_text("graph.pbtxt");
    let with_attrs = |attrs: &str| {
        sandbox.write("other.pbtxt", graph.replace(r#"attr { key: "act" value { s: "RELU" } }"#, attrs));
    };
    let run = "tfinspect run other.pbtxt --op-library ops.mlir --feed inputs.json";
    let transposed = r#"attr { key: "transpose_w" value { b: true } }"#;
    for (attrs, y) in [("", "[[6, -1]]"), (transposed, "[[-4, 4]]")] {
        with_attrs(attrs);
        sandbox.write("y.json", y);
        sandbox.exits(0, &format!("{run} --expect y.json"));
    }
    with_attrs(r#"attr { key: "act" value { s: "GELU" } }"#);
    assert!(sandbox.exits(2, run).stderr.contains("no body for act = \"GELU\""));

    let model = "graph.pbtxt --op-library ops.mlir --shape x:0=1,2 --shape w:0=2,2 --shape b:0=2";
    let recorded = "--feed inputs.json --feed cotangents.json --expect gradients.json";
    sandbox.exits(0, &format!("tfconvert {model} --grad inputs -o gradient.mlir --verify {recorded}"));
}
