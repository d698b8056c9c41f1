//! Lets a new model pass if only its weights changed, and stayed finite. Either side may be a snapshot.
//!
//!     cd fixtures/models/loading
//!     cargo run --example gate_diff keras keras_retrained

use std::error::Error;
use std::process::ExitCode;

use tfinspect::{DiffOptions, DiffSide, FailOn, compare};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [older, newer] = arguments.as_slice() else { return Err("usage: gate_diff OLD NEW".into()) };

    let mut options = DiffOptions::default();
    options.policy.fail_on = vec![FailOn::Signatures, FailOn::Graph, FailOn::Assets, FailOn::Nonfinite];
    let diff = compare(&DiffSide::open(older, None)?, &DiffSide::open(newer, None)?, &options)?;

    for note in &diff.notes {
        eprintln!("{note}");
    }
    print!("{}", diff.to_markdown());
    Ok(if diff.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
