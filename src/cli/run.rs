//! `tfinspect run`.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;

use super::custom_ops::CustomOpFlags;
use super::debug::{self, DebugFlags};
use super::engine::{EngineFlags, profile_tables};
use super::failure::{Failure, Result};
use super::flags::{ModelPath, SelectionFlags, ValueFlags};
use super::progress::ProgressLine;
use super::render::FormatFlag;
use super::terminal::{self, Styled};
use super::{Answer, table};
use crate::api::report::{OutputSample, Run};
use crate::api::text::escaped;
use crate::api::{CalibrationOptions, Model, Recording, RunOptions, SessionOptions, Values, files, with_threads};

/// Run a signature, and save or check its outputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect run model/ --feed in.npz -o out.npz
  tfinspect run model/ --feed in.npz --expect want.npz
  tfinspect run model.mlir --random --shape x=8,224,224,3 --repeat 10
  tfinspect run model/ --feed in.npz --bisect intermediates.npz
  tfinspect run model/ --stats --samples calibration/ --format json")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Write the outputs to this .npz, .safetensors or .npy file
    #[arg(short, long, value_name = "OUT.npz")]
    output: Option<PathBuf>,
    /// Make up the inputs that are not fed
    #[arg(long)]
    random: bool,
    #[command(flatten)]
    engine: EngineFlags,
    /// Run this many more times, and report the median time
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<usize>>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    debug: DebugFlags,
    #[command(flatten)]
    custom_ops: CustomOpFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let recording = match args.values.recordings.all() {
        [] => Recording::default(),
        [only] => only.clone(),
        _ => return Err(Failure::usage("a run has one --expect", "run once for each")),
    };
    if args.output.as_ref().is_some_and(|path| path == "-") {
        return Err(Failure::usage("standard output is for the report", "give -o a file name"));
    }
    with_threads(args.engine.threads, || {
        let model = args.model.open_for(&args.selection)?;
        if args.debug.stats.is_some() { calibrate(args, &model, recording) } else { evaluate(args, &model, recording) }
    })?
}

impl Args {
    fn session_options(&self, progress: &ProgressLine) -> Result<SessionOptions> {
        let mut options = self.engine.options()?;
        options.taps = self.debug.dump.iter().chain(&self.debug.stats).cloned().collect();
        options.trap_nan = self.debug.trap_nan;
        options.custom_ops = self.custom_ops.options();
        options.watcher = progress.watcher();
        Ok(options)
    }

    fn random_seed(&self) -> Option<u64> {
        self.random.then_some(self.values.seed)
    }
}

fn evaluate(args: &Args, model: &Model, recording: Recording) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = RunOptions::default();
    options.session = args.session_options(&progress)?;
    options.feeds = recording.feeds;
    options.random_seed = args.random_seed();
    options.expect = recording.expect;
    options.tolerance = args.values.tolerance();
    options.bisect = args.debug.bisect.clone();
    options.repeat = args.repeat;
    options.output = args.output.clone();
    let report = model.evaluate(&args.selection.selection(), &options)?;
    terminal::notes(&report.notes);
    if args.output.as_deref().is_some_and(files::is_stdout) {
        terminal::aside(args.format.render(&report, for_people)?);
    } else {
        args.format.print(&report, for_people)?;
    }
    Ok(report.matches().into())
}

fn calibrate(args: &Args, model: &Model, recording: Recording) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = CalibrationOptions::default();
    options.session = args.session_options(&progress)?;
    options.samples = args.debug.samples.iter().map(Values::from).collect();
    options.feeds = recording.feeds;
    options.random_seed = args.random_seed();
    options.bins = args.debug.bins;
    let report = model.calibrate(&args.selection.selection(), &options)?;
    drop(progress);
    terminal::notes(&report.notes);
    args.format.print(&report, |report| debug::describe_stats(&report.stats))?;
    Ok(Answer::Yes)
}

fn for_people(report: &Run) -> Styled {
    let mut text = Styled::from(outputs_table(&report.outputs));
    if let Some(comparisons) = &report.comparisons {
        for comparison in comparisons {
            text = match comparison.vacuous {
                Some(_) => text.then(escaped(&comparison.to_string()) + "\n"),
                None => text.verdict(comparison.matches, &comparison.to_string()),
            };
        }
        let compared: BTreeSet<&String> = comparisons.iter().map(|comparison| &comparison.key).collect();
        for output in report.outputs.iter().filter(|output| !compared.contains(&output.key)) {
            text = text.then(format!("{}: not compared, as nothing is recorded for it\n", escaped(&output.key)));
        }
    }
    if let Some(nodes) = &report.profile {
        text = text.then(profile_tables(nodes));
    }
    if let Some(bisection) = &report.bisection {
        text = text.then(debug::describe_bisection(bisection));
    }
    if let Some(median) = report.median_ms {
        text = text.then(format!("{{\"median_ms\": {median:.4}}}\n"));
    }
    text
}

fn outputs_table(outputs: &[OutputSample]) -> String {
    if outputs.is_empty() {
        return "the run finished, and has no outputs\n".to_owned();
    }
    let row = |output: &OutputSample| {
        let more = if output.shape.iter().product::<usize>() > output.first_values.len() { ", ..." } else { "" };
        [output.key.clone(), output.dtype.into(), format!("{:?}", output.shape), output.first_values.join(", ") + more]
    };
    table::table(["output", "dtype", "shape", "values"], outputs.iter().map(row))
}
