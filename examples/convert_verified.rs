//! Converts a model to a portable StableHLO artifact, and keeps that only if it gives the recorded outputs.
//!
//!     cd fixtures/models/keras_mlp
//!     cargo run --example convert_verified model inputs-0.npz outputs-0.npz /tmp/mlp.mlirbc

use std::error::Error;
use std::process::ExitCode;

use tfinspect::{ExportOptions, Format, Model, Recording, Selection, VerifyOptions};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, inputs, outputs, destination] = arguments.as_slice() else {
        return Err("usage: convert_verified MODEL INPUTS.npz OUTPUTS.npz OUT.mlirbc".into());
    };

    let mut verify = VerifyOptions::default();
    verify.recordings.push(Recording::new(inputs, outputs));
    let mut options = ExportOptions::default();
    options.format = Format::Bytecode;
    options.verify = Some(verify);

    let export = Model::open(model)?.export(&Selection::new(), destination, &options)?;
    for note in &export.notes {
        eprintln!("{note}");
    }
    for line in export.verification.iter().flat_map(|verification| verification.lines()) {
        println!("{}", tfinspect::text::escaped(&line.to_string()));
    }
    Ok(if export.is_written { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
