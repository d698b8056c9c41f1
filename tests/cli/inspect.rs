//! The commands that describe one model. `keras_mlp` is Dense(12 → 16, ReLU), Dropout, Dense(16 → 5, softmax).

use serde_json::{Value, json};

use crate::Sandbox;

/// The report of a command that finds something.
fn findings(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.exits(1, &format!("{line} --format json")).stdout).unwrap()
}

fn row<'a>(rows: &'a Value, field: &str, value: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row[field] == value).unwrap_or(&Value::Null)
}

#[test]
fn a_bare_model_is_summarised_even_if_it_does_not_convert() {
    let report = Sandbox::with("keras_mlp").json("tfinspect model");
    // The dropout layer's seed has two elements.
    assert_eq!(report["variables"]["parameters"], 12 * 16 + 16 + 16 * 5 + 5 + 2);
    assert_eq!(report["conversion"]["serving_default"]["converts"], true);
    let text = Sandbox::with("refused_strings").exits(0, "tfinspect model").stdout;
    assert!(text.contains("does not convert") && text.contains("AsString"), "{text}");
}

#[test]
fn variables_have_their_authors_names_statistics_and_values() {
    let sandbox = Sandbox::with("effects");
    let rows = &sandbox.json("tfinspect variables model --stats --filter sc*")["variables"];
    assert_eq!([&rows[0]["name"], &rows[0]["mean"], &rows[0]["max"]], [&json!("scale"), &json!(3.0), &json!(6.0)]);
    assert_eq!(sandbox.json("tfinspect variables model --print scale")["values"], json!([1.0, 2.0, 6.0]));
    sandbox.refuses("tfinspect variables model --print scal", &["no weight `scal`", "scale"]);
    let frozen = Sandbox::with("frozen_graph").json("tfinspect variables model.pb");
    assert_eq!(row(&frozen["constants"], "name", "bias")["shape"], json!([6]));
}

#[test]
fn composite_tensors_are_named_and_shown_as_saved_model_cli_does() {
    let sandbox = Sandbox::with("effects");
    let outputs = &sandbox.json("tfinspect signatures model")["meta_graphs"][0]["signatures"]["printing"]["outputs"];
    assert_eq!(
        [&outputs["y"]["encoding"], &outputs["y"]["dtype"], &outputs["z"]["encoding"]],
        ["ragged", "float32", "sparse"]
    );
    let shown = sandbox.exits(0, "tfinspect show --dir model --tag_set serve --signature_def printing").stdout;
    assert_eq!(shown, String::from_utf8(sandbox.read("show.txt")).unwrap().replace('\r', ""));
}

#[test]
fn ops_follow_a_signature_into_its_module_which_can_be_extracted() {
    let sandbox = Sandbox::with("jax_mlp");
    let (reached, all) = (sandbox.json("tfinspect ops model"), sandbox.json("tfinspect ops model --all"));
    assert_eq!(row(&reached["ops"], "op", "stablehlo.dot_general")["count"], 2);
    assert!(row(&reached["ops"], "op", "SaveV2").is_null());
    assert_eq!(row(&all["ops"], "op", "SaveV2")["convertible"], false);
    let module = &sandbox.json("tfinspect modules model --extract out")["modules"][0];
    sandbox.exits(0, &format!("tfinspect check {}", module["file"].as_str().unwrap()));
}

#[test]
fn cost_counts_two_flops_for_each_multiply_add() {
    let report = Sandbox::with("keras_mlp").json("tfinspect cost model --shape features=3,12");
    assert_eq!(row(&report["by_op"], "name", "stablehlo.dot_general")["flops"], 2 * 3 * (12 * 16 + 16 * 5));
    assert_eq!(report["parameter_bytes"], 4 * (12 * 16 + 16 + 16 * 5 + 5));
    assert_eq!(row(&report["by_scope"], "name", "sequential/dense")["parameter_bytes"], 4 * (12 * 16 + 16));
}

#[test]
fn audit_passes_over_plumbing_but_not_a_signature_that_saves() {
    Sandbox::with("tf1_partitioned").exits(0, "tfinspect audit model");
    let report = findings(&Sandbox::with("effects"), "tfinspect audit model");
    assert_eq!(report["findings"].as_array().unwrap().len(), 2, "{report}");
    assert_eq!(row(&report["findings"], "op", "SaveV2")["signatures"], json!(["saving"]));
    assert_eq!(row(&report["findings"], "op", "PrintV2")["effect"], "prints");
}

#[test]
fn check_names_the_damaged_tensor_and_a_swapped_checkpoint() {
    let (sandbox, shard) = (Sandbox::with("keras_mlp"), "model/variables/variables.data-00000-of-00001");
    assert_eq!(sandbox.json("tfinspect check model")["fingerprint_checked"], true);
    let mut data = sandbox.read(shard);
    data[0] ^= 1;
    sandbox.write(shard, data);
    assert!(findings(&sandbox, "tfinspect check model")["problems"][0].as_str().unwrap().contains("variables/0/"));
    let other = Sandbox::with("jax_mlp");
    for file in [shard, "model/variables/variables.index"] {
        sandbox.write(file, other.read(file));
    }
    let text = sandbox.exits(1, "tfinspect check model").stdout;
    assert!(text.contains("fingerprint.pb") && text.contains("missing from the checkpoint"), "{text}");
}

#[test]
fn check_names_cycles_dangling_inputs_and_missing_functions() {
    let sandbox = Sandbox::with("frozen_graph");
    for (graph, problem) in [
        ("node { name: 'a' op: 'Neg' input: 'b' } node { name: 'b' op: 'Neg' input: 'a' }", "is on a cycle"),
        ("node { name: 'a' op: 'Neg' input: 'gone' }", "no node `gone`"),
        ("node { name: 'a' op: 'PartitionedCall' attr { key: 'f' value { func { name: 'f' } } } }", "function `f`"),
    ] {
        sandbox.write("g.pbtxt", graph);
        assert!(sandbox.exits(1, "tfinspect check g.pbtxt").stdout.contains(problem), "{problem}");
    }
}

#[test]
fn a_picture_has_a_box_for_each_layer_and_keeps_names_as_text() {
    let sandbox = Sandbox::with("keras_mlp");
    let dot = sandbox.exits(0, "tfinspect graph model --format dot --depth 2").stdout;
    assert_eq!((dot.matches("fillcolor").count(), dot.matches("->").count()), (4, 3), "{dot}");
    sandbox.write("g.pbtxt", r#"node { name: 'x' op: 'Placeholder' } node { name: '<b>"&' op: 'Neg' input: 'x' }"#);
    sandbox.exits(0, "tfinspect graph g.pbtxt -o g.svg");
    let svg = String::from_utf8(sandbox.read("g.svg")).unwrap();
    assert!(svg.contains("&lt;b&gt;&quot;&amp;") && !svg.contains("<b>"), "{svg}");
    assert!(sandbox.exits(0, "tfinspect graph g.pbtxt --format dot").stdout.contains(r#"<b>\"&amp;"#));
}
