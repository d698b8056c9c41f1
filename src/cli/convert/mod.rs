//! `tfconvert`.

mod args;
mod quantize;

pub use args::Args;
use args::Target;

use super::Answer;
use super::failure::{Failure, Result, with_flags};
use super::progress::ProgressLine;
use super::terminal;
use crate::api::report::{Verdict, Verification};
use crate::api::text::escaped;
use crate::api::{Format, Model, WeightsFormat, WeightsOptions};

pub fn run(args: &Args) -> Result<Answer> {
    let target = args.target()?;
    let model = args.model.open_for(&args.selection)?;
    match target {
        Target::Stablehlo if args.split => export(args, &model, Format::Split),
        Target::Stablehlo => export(args, &model, Format::Text),
        Target::StablehloBytecode => export(args, &model, Format::Bytecode),
        Target::Savedmodel => export(args, &model, Format::SavedModel),
        Target::Safetensors => export_weights(args, &model, WeightsFormat::Safetensors),
        Target::Npz => export_weights(args, &model, WeightsFormat::Npz),
    }
}

fn export_weights(args: &Args, model: &Model, format: WeightsFormat) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = WeightsOptions::default();
    options.format = format;
    options.sync = args.sync;
    options.watcher = progress.watcher();
    terminal::notes(&model.export_weights(&args.selection.selection(), args.destination(), &options)?);
    Ok(Answer::Yes)
}

fn export(args: &Args, model: &Model, format: Format) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = args.export_options();
    options.format = format;
    options.watcher = progress.watcher();
    let export = model.export(&args.selection.selection(), args.destination(), &options)?;
    terminal::notes(&export.notes);
    if !export.quantization.is_empty() {
        let gap = if export.verification.is_some() { "\n" } else { "" };
        show(args, quantize::describe(&export.quantization) + gap)?;
    }
    if let Some(verification) = &export.verification {
        report(args, verification, export.is_written)?;
    }
    Ok(export.is_written.into())
}

/// Keeps a report out of an output that goes to standard output.
fn show(args: &Args, text: String) -> Result<()> {
    if !args.writes_to_stdout() {
        return terminal::print(text);
    }
    terminal::aside(text);
    Ok(())
}

fn report(args: &Args, verification: &Verification, is_written: bool) -> Result<()> {
    let mut text: String =
        verification.lines().iter().map(|line| escaped(&with_flags(line).to_string()) + "\n").collect();
    if !is_written {
        text += "nothing was written\n";
    }
    show(args, text)?;
    if verification.verdict() == Verdict::Inconclusive {
        let mut checks = verification.evidence.iter().filter_map(|evidence| evidence.gradient_check.as_ref());
        let (cause, hint) = if checks.any(|check| !check.holds()) {
            ("central differences say nothing of these gradients", "give TensorFlow's, with --feed and --expect")
        } else {
            ("every output was empty or all NaN", "give inputs that lead to numbers, with --feed")
        };
        return Err(Failure::usage(&format!("{}: cannot verify: {cause}", args.model.path.display()), hint));
    }
    Ok(())
}
