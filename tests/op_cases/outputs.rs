//! Every case gives its recorded outputs. A family runs as one graph, and each node's name starts with its case's.

use std::process::{Command, Output};

use rayon::prelude::*;
use serde_json::Value;

use crate::family::Family;

/// One tolerance for the floats of every case. Integers and booleans are compared exactly.
const TOLERANCE: [&str; 4] = ["--rtol", "1e-5", "--atol", "1e-5"];

#[test]
fn on_the_fast_engine() {
    require_no_faults(|family| faults_of_run(family, &graph_arguments(family), "fast"));
}

#[test]
fn on_the_reference_engine() {
    require_no_faults(|family| faults_of_run(family, &graph_arguments(family), "reference"));
}

#[test]
fn once_converted() {
    require_no_faults(|family| {
        // Its ops have strings, which StableHLO lacks.
        if family.folder.ends_with("hosted") {
            return vec![];
        }
        let folder = tempfile::tempdir().unwrap();
        let module = folder.path().join("model.mlirbc").display().to_string();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tfconvert"));
        command.current_dir(&family.folder).args(graph_arguments(family)).args(["-o", &module]);
        let output = command.output().unwrap();
        if output.status.success() { faults_of_run(family, &[module], "reference") } else { vec![refusal(&output)] }
    });
}

fn require_no_faults(faults_of: impl Fn(&Family) -> Vec<String> + Sync) {
    let faults: Vec<String> = Family::all().par_iter().flat_map(&faults_of).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn graph_arguments(family: &Family) -> [String; 3] {
    ["model.pb.zst".into(), "--outputs".into(), family.results().join(",")]
}

/// A line for each result that does not match its recording.
fn faults_of_run(family: &Family, model: &[String], engine: &str) -> Vec<String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tfinspect"));
    command.current_dir(&family.folder).arg("run").args(model).args(["--engine", engine, "--format", "json"]);
    command.args(["--feed", "inputs.npz.zst", "--expect", "outputs.npz.zst"]).args(TOLERANCE);
    let output = command.output().unwrap();
    let Ok(report) = serde_json::from_slice::<Value>(&output.stdout) else {
        return vec![format!("{}: {}", family.folder.display(), refusal(&output))];
    };
    let comparisons = report["comparisons"].as_array().unwrap();
    let fault = |result: &str| match comparisons.iter().find(|row| row["key"] == result) {
        Some(row) if row["matches"] == true && row["vacuous"].is_null() => None,
        Some(row) => Some(format!("{result}: {row}")),
        None => Some(format!("{result}: not compared")),
    };
    family.results().into_iter().filter_map(fault).collect()
}

fn refusal(output: &Output) -> String {
    format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
}
