//! `tfinspect run`.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use indicatif::ProgressBar;
use serde::Serialize;

use super::Answer;
use super::custom_ops::CustomOpFlags;
use super::debug::{self, DebugFlags};
use super::engine::{EngineFlags, profile_tables};
use super::flags::{ModelPath, SelectionFlags, ValueFlags};
use super::progress::Progress;
use super::render::{self, FormatFlag};
use super::terminal::{self, Styled};
use crate::error::Result;
use crate::fast::{NodeTime, Runner};
use crate::model::{Computation, Port, Program};
use crate::source::{Output, is_stdout};
use crate::tensor::{Tensor, files};
use crate::verify::{self, Bisection, Calibration, Comparison, Recording, Sizes, TensorStats};

const SHOWN_VALUES: usize = 6;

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

#[derive(Serialize)]
struct Report {
    outputs: Vec<OutputRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparisons: Option<Vec<Comparison>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    median_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Vec<NodeTime>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bisection: Option<Bisection>,
}

#[derive(Serialize)]
struct StatsReport {
    runs: usize,
    stats: Vec<TensorStats>,
}

struct Ran {
    results: Vec<Tensor>,
    median_ms: Option<f64>,
    profile: Option<Vec<NodeTime>>,
}

#[derive(Serialize)]
struct OutputRow {
    key: String,
    dtype: &'static str,
    shape: Vec<usize>,
    first_values: Vec<String>,
}

pub fn run(args: &Args) -> Result<Answer> {
    let recording = match args.values.recordings.all() {
        [] => &Recording::default(),
        [only] => only,
        _ => return Err(error!(Usage, "a run has one --expect").hint("run once for each")),
    };
    args.engine.start_threads()?;
    let model = args.model.open_for(&args.selection)?;
    let mut protected = args.values.files_with(&args.model);
    protected.extend(args.debug.bisect.iter().chain(&args.custom_ops.op_library).map(PathBuf::as_path));
    if args.output.as_ref().is_some_and(|path| path == "-") {
        return Err(error!(Usage, "standard output is for the report").hint("give -o a file name"));
    }
    let output = args.output.as_deref().map(|path| Output::create(path, &protected)).transpose()?;
    let mut computation = model.select(&args.selection.selection())?;
    args.custom_ops.apply(&mut computation.options)?;
    let recorded = args.debug.apply(&mut computation)?;
    if computation.inputs.iter().any(|port| port.dtype.is_none()) {
        // No feed could help, and converting names every obstacle rather than only the input's type.
        computation.convert(args.selection.platform.as_deref())?;
    }
    let fed = verify::read_inputs(&recording.feeds, &computation.inputs, computation.signature())?;
    if args.debug.stats.is_some() {
        return calibrate(args, &computation, &fed).map_err(|error| error.in_file(&model.path));
    }
    let (program, inputs, notes) = prepare(args, &computation, fed)?;
    terminal::notes(&notes);
    let (mut ports, own) = (program.ports()?.1, computation.outputs.len());
    if ports.len() == own && !args.debug.dump.is_empty() {
        return Err(no_such_node());
    }
    let expected = recording.expect.as_deref().map(|path| verify::read_expected(path, &ports[..own])).transpose()?;
    let Ran { mut results, median_ms, profile } =
        execute(args, &program, &inputs).map_err(|error| error.in_file(&model.path))?;

    let mut bisection = None;
    if let (Some(path), Some(graph)) = (&args.debug.bisect, computation.graph()) {
        let (names, values) = (ports.split_off(own), results.split_off(own));
        let computed: Vec<_> = names.iter().map(|port| &*port.key).zip(&values).collect();
        let found = verify::bisect(graph, &computation.options.anchors, &computed, &recorded, args.values.tolerance());
        bisection = Some(found.map_err(|error| error.in_file(path))?);
    }
    if let (Some(output), Some(path)) = (output, &args.output) {
        save(output, files::Format::of(path), &ports, &results)?;
    }
    let report = Report {
        outputs: ports.iter().zip(&results).take(own).map(|(port, value)| OutputRow::new(port, value)).collect(),
        comparisons: expected.map(|expected| verify::compare_all(&ports, &results, &expected, args.values.tolerance())),
        median_ms,
        profile,
        bisection,
    };
    if args.output.as_deref().is_some_and(is_stdout) {
        terminal::aside(args.format.render(&report, Report::for_people)?);
    } else {
        args.format.print(&report, Report::for_people)?;
    }
    let bisects_clean = report.bisection.is_none_or(|bisection| bisection.first_mismatch.is_none());
    Ok((bisects_clean && report.comparisons.iter().flatten().all(|comparison| comparison.matches)).into())
}

fn no_such_node() -> crate::Error {
    error!(Usage, "no node outside loops and branches matches the pattern").hint("`tfinspect graph` lists the names")
}

/// The program for the shapes of `fed`, its inputs, and the notes of its import.
fn prepare(
    args: &Args,
    computation: &Computation,
    fed: Vec<Option<Tensor>>,
) -> Result<(Program, Vec<Tensor>, Vec<String>)> {
    let fed = verify::with_defaults(&computation.inputs, fed)?;
    let seed = args.random.then_some(args.values.seed);
    let mut inputs = verify::complete_inputs(&computation.inputs, &fed, seed, Sizes::default())?;
    let (_importing, mut notes) = (Progress::spinner("importing"), Vec::new());
    let program = computation.prepare(&inputs, args.selection.platform.as_deref(), &mut notes)?;
    if let Some(seed) = seed {
        verify::spread_indices(&mut inputs, &fed, &program, seed);
    }
    Ok((program, inputs, notes))
}

/// Runs every sample twice: for the ranges, and then for the histograms.
fn calibrate(args: &Args, computation: &Computation, fed: &[Option<Tensor>]) -> Result<Answer> {
    let (samples, mut calibration) = (args.debug.samples()?, Calibration::default());
    // A pipe can be read only once.
    let mut from_pipes = BTreeMap::new();
    for (round, sample) in samples.iter().chain(&samples).enumerate() {
        let fed = match from_pipes.remove(sample) {
            Some(fed) => fed,
            None => {
                verify::read_more_inputs(sample.as_slice(), &computation.inputs, computation.signature(), fed.to_vec())?
            }
        };
        if sample.as_ref().is_some_and(|path| !path.is_file()) {
            from_pipes.insert(sample, fed.clone());
        }
        let (program, inputs, notes) = prepare(args, computation, fed)?;
        if round == 0 {
            terminal::notes(&notes);
        }
        let (ports, results) = (program.ports()?.1, execute(args, &program, &inputs)?.results);
        for (port, value) in
            first_of_each_name(&ports[computation.outputs.len()..], &results[computation.outputs.len()..])
        {
            match round < samples.len() {
                true => calibration.widen(port, value),
                false => calibration.count(port, value, args.debug.bins.get().into()),
            }
        }
    }
    if calibration.rows.is_empty() {
        return Err(no_such_node());
    }
    args.format.print(&StatsReport { runs: samples.len(), stats: calibration.rows }, |report| {
        debug::describe_stats(&report.stats)
    })?;
    Ok(Answer::Yes)
}

fn first_of_each_name<'a>(ports: &'a [Port], values: &'a [Tensor]) -> Vec<(&'a str, &'a Tensor)> {
    let mut seen = BTreeSet::new();
    ports.iter().map(|port| port.key.as_str()).zip(values).filter(|(name, _)| seen.insert(*name)).collect()
}

fn execute(args: &Args, program: &Program, inputs: &[Tensor]) -> Result<Ran> {
    let bar = ProgressBar::hidden();
    let progress = Progress::start(bar.clone(), "{spinner} running: {percent}% of the steps ({elapsed})");
    let mut runner = Runner::new(&program.module, &program.entry, inputs, args.engine.options(&bar)?)?;
    let results = runner.run(inputs)?;
    let median_ms = args.repeat.map(|count| median_ms(count, || runner.run(inputs))).transpose()?;
    drop(progress);
    let profile = args.engine.profile.then(|| runner.profile());
    if matches!(profile, Some(None)) {
        terminal::notes(&["the reference interpreter ran this module, so there is no profile".to_owned()]);
    }
    Ok(Ran { results, median_ms, profile: profile.flatten() })
}

fn save(mut output: Output, format: files::Format, ports: &[Port], results: &[Tensor]) -> Result<()> {
    let named = first_of_each_name(ports, results);
    terminal::with_notes(|notes| output.write(|out| files::write(format, &named, out, notes)))?;
    output.commit()
}

fn median_ms(count: NonZero<usize>, mut run: impl FnMut() -> Result<Vec<Tensor>>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..count.get() {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok((times[(times.len() - 1) / 2] + times[times.len() / 2]).as_secs_f64() * 500.0)
}

impl OutputRow {
    fn new(port: &Port, value: &Tensor) -> Self {
        let first_values = (0..value.len().min(SHOWN_VALUES)).map(|index| value.show(index)).collect();
        Self { key: port.key.clone(), dtype: value.dtype().name(), shape: value.shape().to_vec(), first_values }
    }
}

impl Report {
    fn for_people(&self) -> Styled {
        let row = |row: &OutputRow| {
            let more = if row.shape.iter().product::<usize>() > SHOWN_VALUES { ", ..." } else { "" };
            [row.key.clone(), row.dtype.into(), format!("{:?}", row.shape), row.first_values.join(", ") + more]
        };
        let mut text = Styled::from(match self.outputs.as_slice() {
            [] => "the run finished, and has no outputs\n".to_owned(),
            outputs => render::table(["output", "dtype", "shape", "values"], outputs.iter().map(row)),
        });
        let mut rest = String::new();
        if let Some(comparisons) = &self.comparisons {
            for comparison in comparisons {
                text = match comparison.vacuous {
                    Some(_) => text.then(terminal::escaped(&comparison.to_string()) + "\n"),
                    None => text.verdict(comparison.matches, &comparison.to_string()),
                };
            }
            let compared: BTreeSet<&String> = comparisons.iter().map(|comparison| &comparison.key).collect();
            for row in self.outputs.iter().filter(|row| !compared.contains(&row.key)) {
                rest += &format!("{}: not compared, as nothing is recorded for it\n", terminal::escaped(&row.key));
            }
        }
        rest.extend(self.profile.as_deref().map(profile_tables));
        rest.extend(self.bisection.as_ref().map(debug::describe_bisection));
        rest.extend(self.median_ms.map(|median| format!("{{\"median_ms\": {median:.4}}}\n")));
        text.then(rest)
    }
}
