//! Runs the self-checking programs of the StableHLO project on the reference interpreter:
//!
//! `STABLEHLO=path/to/checkout cargo test --release --test upstream -- --ignored --nocapture`

use std::fs;
use std::path::PathBuf;
use std::process::Command;

const FOLDERS: [&str; 4] = ["tests/interpret", "tests/interpret/chlo", "testdata", "testdata/quantized"];
/// These test the flags and the printing of upstream's own tool.
const TOOL_TESTS: [&str; 3] = ["api_input_arguments.mlir", "printing.mlir", "probe.mlir"];

/// The programs of one file that upstream's interpreter runs and passes.
fn programs(text: &str) -> Vec<String> {
    let is_interpreted = text.lines().any(|line| line.contains("// RUN: ") && line.contains("--interpret"));
    let lines: Vec<&str> = text.lines().collect();
    let chunks = lines.split(|line| line.starts_with("// ") && line.trim_start_matches("// ").trim_end() == "-----");
    let has_function = |chunk: &&[&str]| chunk.iter().any(|line| line.trim_start().starts_with("func.func"));
    chunks
        .filter(has_function)
        .map(|chunk| chunk.join("\n"))
        .filter(|chunk| is_interpreted && !chunk.contains("expected-error"))
        .collect()
}

#[test]
#[ignore = "needs a checkout of openxla/stablehlo"]
fn the_reference_interpreter_passes_the_upstream_suite() {
    let checkout =
        PathBuf::from(std::env::var_os("STABLEHLO").expect("set STABLEHLO to a checkout of openxla/stablehlo"));
    let scratch = tempfile::NamedTempFile::new().unwrap();
    let (mut passed, mut failures) = (0, vec![]);
    for entry in FOLDERS.iter().flat_map(|folder| checkout.join("stablehlo").join(folder).read_dir().unwrap()) {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "mlir")
            || TOOL_TESTS.iter().any(|name| path.ends_with(name))
        {
            continue;
        }
        for (index, program) in programs(&fs::read_to_string(&path).unwrap()).into_iter().enumerate() {
            fs::write(&scratch, program).unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_tfinspect"));
            let outcome = command.args(["run", "--engine", "reference"]).arg(scratch.path()).output().unwrap();
            match outcome.status.success() {
                true => passed += 1,
                false => failures.push(format!(
                    "{}, program {index}: {}",
                    path.display(),
                    String::from_utf8_lossy(&outcome.stderr)
                )),
            }
        }
    }
    println!("{passed} of {} programs pass", passed + failures.len());
    assert!(passed > 0 && failures.is_empty(), "{}", failures.concat());
}
