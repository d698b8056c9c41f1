//! `tfinspect run`.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;

use super::custom_ops::CustomOpFlags;
use super::debug::{self, DebugFlags};
use super::engine::{EngineFlags, profile_tables};
use super::failure::{Failure, Result};
use super::flags::{GradientFlag, ModelPath, SelectionFlags, ValueFlags};
use super::progress::ProgressLine;
use super::render::FormatFlag;
use super::terminal::{self, Styled};
use super::{Answer, table};
use crate::api::report::{OutputSample, Run};
use crate::api::text::{escaped, plural};
use crate::api::{
    CalibrationOptions, Model, Recording, RunOptions, SamplesOptions, SessionOptions, Values, files, with_threads,
};

/// Run a signature, and save or check its outputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect run model/ --feed in.npz -o out.npz
  tfinspect run model/ --feed in.npz --expect want.npz
  tfinspect run model.mlir --random --shape x=8,224,224,3 --repeat 10
  tfinspect run model/ --samples examples.tfrecord -o out.jsonl
  tfinspect run model/ --feed in.npz --grad all --check-gradients
  tfinspect run model/ --feed in.npz --bisect intermediates.npz
  tfinspect run model/ --stats --samples calibration/ --format json")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Write the outputs to this .npz, .safetensors, .npy or .json file; with --samples, .jsonl
    #[arg(short, long, value_name = "OUT.npz")]
    output: Option<PathBuf>,
    /// Make up the inputs that are not fed
    #[arg(long)]
    random: bool,
    /// Run many examples: .jsonl files with an instance on each line, TFRecord files, feeds, or folders of those
    #[arg(long, value_name = "PATH", num_args = 1..,
        conflicts_with_all = ["dump", "bisect", "expect", "repeat", "profile", "core_inputs", "core_outputs"])]
    samples: Vec<PathBuf>,
    /// For --samples: the examples that run at once [default: 1024]
    #[arg(long, value_name = "N", requires = "samples", conflicts_with = "stats")]
    batch_size: Option<NonZero<usize>>,
    /// For a split folder: write what enters its core
    #[arg(long, value_name = "IN.npz", conflicts_with = "stats")]
    core_inputs: Option<PathBuf>,
    /// For a split folder: write what leaves its core
    #[arg(long, value_name = "OUT.npz", conflicts_with = "stats")]
    core_outputs: Option<PathBuf>,
    #[command(flatten)]
    grad: GradientFlag,
    /// Compare the gradients with central differences in float64, and name the first node at fault
    #[arg(long, requires = "grad")]
    check_gradients: bool,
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
        match (&args.debug.stats, &args.samples[..]) {
            (Some(_), _) => calibrate(args, &model, recording),
            (None, []) => evaluate(args, &model, recording),
            (None, _) => run_samples(args, &model, recording),
        }
    })?
}

impl Args {
    fn session_options(&self, progress: &ProgressLine) -> Result<SessionOptions> {
        let mut options = self.engine.options()?;
        options.taps = self.debug.dump.iter().chain(&self.debug.stats).cloned().collect();
        options.trap_nan = self.debug.trap_nan;
        options.custom_ops = self.custom_ops.options();
        options.gradients = self.grad.gradients();
        options.watcher = progress.watcher();
        Ok(options)
    }

    /// The report gives way to an output that takes standard output.
    fn print<R: serde::Serialize>(&self, report: &R, for_people: fn(&R) -> Styled) -> Result<()> {
        if [&self.output, &self.core_inputs, &self.core_outputs]
            .into_iter()
            .flatten()
            .any(|path| files::is_stdout(path))
        {
            terminal::aside(self.format.render(report, for_people)?);
            return Ok(());
        }
        self.format.print(report, for_people)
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
    options.check_gradients = args.check_gradients.then_some(args.values.seed);
    options.repeat = args.repeat;
    options.output = args.output.clone();
    options.core_inputs = args.core_inputs.clone();
    options.core_outputs = args.core_outputs.clone();
    let report = model.evaluate(&args.selection.selection(), &options)?;
    terminal::notes(&report.notes);
    args.print(&report, for_people)?;
    Ok(report.matches().into())
}

fn run_samples(args: &Args, model: &Model, recording: Recording) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = SamplesOptions::default();
    options.session = args.session_options(&progress)?;
    options.samples = args.samples.clone();
    options.feeds = recording.feeds;
    options.random_seed = args.random_seed();
    options.batch_size = args.batch_size.unwrap_or(options.batch_size);
    options.output = args.output.clone();
    let report = model.run_samples(&args.selection.selection(), &options)?;
    terminal::notes(&report.notes);
    args.print(&report, |report| {
        let count = plural(report.examples, "example");
        format!(
            "{}{count} in {:.2} s; these are the outputs of the first batch\n",
            outputs_table(&report.outputs),
            report.seconds
        )
        .into()
    })?;
    Ok(Answer::Yes)
}

fn calibrate(args: &Args, model: &Model, recording: Recording) -> Result<Answer> {
    let progress = ProgressLine::start();
    let mut options = CalibrationOptions::default();
    options.session = args.session_options(&progress)?;
    options.samples = args.samples.iter().map(Values::from).collect();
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
    if let Some(check) = &report.gradient_check {
        text = text.then(check.lines().iter().map(|line| escaped(line) + "\n").collect::<String>());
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
