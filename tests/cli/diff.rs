//! `diff` and `snapshot`.

use serde_json::{Value, json};

use crate::Sandbox;

/// `y = op(x * weight)`, with a batch of that size.
fn graph(op: &str, weight: [f64; 2], batch: i64) -> String {
    let float = "attr { key: 'T' value { type: DT_FLOAT } }";
    let dtype = "attr { key: 'dtype' value { type: DT_FLOAT } }";
    let shape = format!("attr {{ key: 'shape' value {{ shape {{ dim {{ size: {batch} }} dim {{ size: 2 }} }} }} }}");
    let tensor = format!("dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} float_val: {weight:?}");
    format!(
        "node {{ name: 'x' op: 'Placeholder' {dtype} {shape} }}
         node {{ name: '<w>' op: 'Const' {dtype} attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}
         node {{ name: 'scaled' op: 'Mul' input: 'x' input: '<w>' {float} }}
         node {{ name: 'y' op: '{op}' input: 'scaled' {float} }}"
    )
}

fn pair(op: &str, weight: [f64; 2], batch: i64) -> Sandbox {
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("a", graph("Tanh", [3.0, 4.0], -1));
    sandbox.write("b", graph(op, weight, batch));
    sandbox
}

fn differing(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.exits(1, &format!("{line} --format json")).stdout).unwrap()
}

#[test]
fn a_changed_weight_is_measured_and_can_be_tolerated_or_ignored() {
    let sandbox = pair("Tanh", [3.0, 4.5], -1);
    let report = differing(&sandbox, "tfinspect diff a b --html page.html");
    assert_eq!(report["changed"], json!(["weights"]));
    assert_eq!(report["changes"][0]["largest_change"], 0.5);
    assert!((report["changes"][0]["relative_change"].as_f64().unwrap() - 0.1).abs() < 1e-12);
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(page.contains("&lt;w&gt;") && !page.contains("<w>"), "{page}");
    sandbox.exits(1, "tfinspect diff a b --atol 0.4");
    for flags in ["--atol 0.5", "--rtol 0.125", "--ignore <w*", "--fail-on breaking,graph"] {
        sandbox.exits(0, &format!("tfinspect diff a b {flags}"));
    }
}

#[test]
fn a_narrower_input_breaks_callers_and_a_wider_one_does_not() {
    let sandbox = pair("Tanh", [3.0, 4.0], 2);
    assert_eq!(differing(&sandbox, "tfinspect diff a b --fail-on breaking")["breaking"], true);
    assert_eq!(sandbox.json("tfinspect diff b a --fail-on breaking")["changed"], json!(["signatures"]));
}

#[test]
fn a_run_finds_the_first_node_that_diverges_in_either_format() {
    let sandbox = pair("Tanh", [3.0, 4.5], -1);
    assert_eq!(differing(&sandbox, "tfinspect diff a b --run")["divergence"]["a"], "scaled:0");
    sandbox.exits(0, "tfconvert b -o b.mlir");
    sandbox.exits(0, "tfinspect diff b b.mlir --run");
    assert_eq!(differing(&sandbox, "tfinspect diff a b.mlir --run")["divergence"]["b"], "scaled");
    sandbox.refuses("tfinspect diff a b.mlir", &["--run"]);
    sandbox.refuses("tfinspect diff a b --fail-on outputs", &["--run"]);
}

#[test]
fn policies_and_snapshots_read_the_same_from_windows() {
    let sandbox = pair("Relu", [3.0, 4.0], -1);
    let snapshot = sandbox.exits(0, "tfinspect snapshot a").stdout;
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        sandbox.write("a.yaml", encode(&snapshot.replace('\n', "\r\n")));
        sandbox.write("policy", encode("# Only weights matter.\r\nfail_on: [weights]\r\n"));
        assert_eq!(sandbox.json("tfinspect diff a.yaml b --policy policy")["changes"][0]["detail"], "Tanh → Relu");
    }
    sandbox.write("policy", "atol: 1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.refuses("tfinspect diff a b --policy policy", &["policy", "byte-order mark", "save it as UTF-8"]);
    sandbox.write("policy", "failon: [graph]");
    sandbox.refuses("tfinspect diff a b --policy policy", &["policy", "failon", "fail_on"]);
}

/// These files stand for those that users have committed: they are never written again.
#[test]
fn version_1_snapshots_still_match_their_models() {
    for fixture in ["keras_cnn", "jax_mlp", "tf1_partitioned", "effects"] {
        Sandbox::with(fixture).exits(0, "tfinspect diff snapshot-v1.yaml model");
    }
}

#[test]
fn a_snapshot_that_is_newer_or_cut_short_is_refused() {
    let sandbox = Sandbox::with("jax_mlp");
    let text = String::from_utf8(sandbox.read("snapshot-v1.yaml")).unwrap();
    sandbox.write("newer", "tfinspect_snapshot: 2\n");
    sandbox.refuses("tfinspect diff newer model", &["version 2", "upgrade"]);
    sandbox.write("cut", text.split("weights:").next().unwrap());
    sandbox.refuses("tfinspect diff cut model", &["cut", "weights"]);
    sandbox.refuses("tfinspect ops snapshot-v1.yaml", &["snapshot"]);
}

#[test]
fn assets_and_bare_checkpoints_are_compared() {
    let sandbox = Sandbox::with("effects");
    sandbox.write("model/assets/words.txt", "red\nblue!\n");
    assert_eq!(differing(&sandbox, "tfinspect diff snapshot-v1.yaml model")["changed"], json!(["assets"]));
    assert_eq!(sandbox.json("tfinspect diff model model/variables/variables")["compared"], json!(["weights"]));
}

#[test]
fn meta_graphs_with_one_tag_set_correspond_in_order() {
    let sandbox = Sandbox::with("frozen_graph");
    let meta_graph = |op: &str| {
        format!("meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {} }} }}\n", graph(op, [3.0, 4.0], -1))
    };
    sandbox.write("a", meta_graph("Tanh") + &meta_graph("Relu"));
    sandbox.write("b", meta_graph("Tanh") + &meta_graph("Neg"));
    sandbox.exits(0, "tfinspect diff a a");
    assert_eq!(differing(&sandbox, "tfinspect diff a b")["changes"][0]["detail"], "Relu → Neg");
}
