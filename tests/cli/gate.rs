//! `diff` as the gate of a release, on the candidates in `fixtures/models/releases`.

use serde_json::Value;

use crate::harness::Sandbox;

#[test]
fn agreement_over_samples_is_tensorflows_at_any_batch_size() {
    let sandbox = Sandbox::with("models/releases");
    let wanted: Value = serde_json::from_str(&sandbox.read_text("agreement.json")).unwrap();
    for size in [1, 7, 1000] {
        let run = format!("tfinspect diff live drifted --run --samples tickets.tfrecord --batch-size {size}");
        let report = sandbox.json(&format!("{run} --fail-on never"));
        let [scores, team] = [&report["outputs"][0], &report["outputs"][1]];
        assert_eq!((&scores["key"], &scores["examples"]), (&"scores".into(), &150.into()));
        assert_eq!([&scores["top1_agreement"], &team["top1_agreement"]], [&wanted["top1_agreement"]; 2]);
        for name in ["p50", "p99", "max"] {
            assert!((scores["error"][name].as_f64().unwrap() - wanted["error"][name].as_f64().unwrap()).abs() < 1e-5);
        }
        let worst: Value = scores["worst"].as_array().unwrap().iter().map(|worst| worst["example"].clone()).collect();
        assert_eq!(worst, wanted["worst"]);
        assert_eq!(report["divergence"]["example"], wanted["worst"][0]);
    }
}

#[test]
fn a_snapshot_leads_to_the_same_verdict_as_its_model() {
    let sandbox = Sandbox::with("models/releases");
    for candidate in ["live", "retrained", "diverged", "reworded", "relabelled", "demanding", "crossed", "rescaled"] {
        for flags in ["", "--serving-only", "--fail-on nonfinite,breaking,tables"] {
            let verdict = |earlier| {
                let report = sandbox.run(&format!("tfinspect diff {earlier} {candidate} {flags} --format json")).json();
                ["changed", "breaking", "failed"].map(|field| report[field].clone())
            };
            assert_eq!(verdict("live.snapshot-v2.yaml"), verdict("live"), "{candidate} {flags}");
        }
    }
}

#[cfg(unix)]
#[test]
fn the_recipe_in_the_manual_passes_only_the_retrained_model() {
    use std::path::Path;

    let manual = include_str!("../../docs/diff.md");
    let (_, from_recipe) = manual.split_once("## A recipe for CI").unwrap();
    let script = from_recipe.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_tfinspect")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let sandbox = Sandbox::with("models/releases");
    let bad = ["drifted", "diverged", "permuted", "halved", "reworded", "relabelled", "demanding", "crossed"];
    for (candidate, status) in bad.map(|name| (name, 1)).into_iter().chain([("retrained", 0)]) {
        let mut shell = std::process::Command::new("sh");
        let output =
            shell.args(["-c", script]).current_dir(sandbox.path("")).env("PATH", &path).env("NEW", candidate).output();
        assert_eq!(output.as_ref().unwrap().status.code(), Some(status), "{candidate}: {output:?}");
        assert!(
            sandbox.read_text("report.md").contains(candidate) && sandbox.read_text("report.html").contains(candidate)
        );
    }
}

#[test]
fn a_damaged_weight_is_refused_though_its_checksum_is_that_of_the_other_side() {
    let sandbox = Sandbox::with("models/releases");
    let shard = "relabelled/variables/variables.data-00000-of-00001";
    let mut data = sandbox.read(shard);
    data[0] ^= 1;
    sandbox.write(shard, data);
    assert!(sandbox.exits(2, "tfinspect diff live relabelled").stderr.contains("does not match its checksum"));
}
