//! `tfinspect run`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use super::Answer;
use super::flags::{ModelPath, SelectionFlags, ValueFlags};
use super::render::{self, FormatFlag};
use crate::error::Result;
use crate::model::{Port, Program};
use crate::source::Output;
use crate::tensor::{Tensor, files};
use crate::verify::{self, Comparison};

const SHOWN_VALUES: usize = 6;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    /// The quickest engine there is, which for now is the reference one
    Fast,
    /// The interpreter that follows the specification op by op
    Reference,
}

/// Run a signature, and save or check its outputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect run model/ --feed in.npz -o out.npz
  tfinspect run model/ --feed in.npz --expect want.npz
  tfinspect run model.mlir --random --shape x=8,224,224,3 --repeat 10")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Write the outputs to this .npz, .safetensors or .npy file
    #[arg(short, long, value_name = "OUT.npz")]
    output: Option<PathBuf>,
    /// Make up the inputs that are not fed
    #[arg(long)]
    random: bool,
    /// What computes the outputs
    #[arg(long, value_enum, default_value = "fast")]
    engine: Engine,
    /// The most threads to compute on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Run this many more times, and report the median time
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<usize>>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Serialize)]
struct Report {
    outputs: Vec<OutputRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparisons: Option<Vec<Comparison>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    median_ms: Option<f64>,
}

#[derive(Serialize)]
struct OutputRow {
    key: String,
    dtype: &'static str,
    shape: Vec<usize>,
    first_values: Vec<String>,
}

pub fn run(args: &Args) -> Result<Answer> {
    if let Some(threads) = args.threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get());
        pool.build_global().map_err(|error| error!(Usage, "cannot start {threads} threads: {error}"))?;
    }
    let model = args.model.open()?;
    let protected = args.values.files_with(&args.model);
    let output = args.output.as_deref().map(|path| Output::create(path, &protected)).transpose()?;
    let (computation, platform) = (model.select(&args.selection.selection())?, args.selection.platform.as_deref());
    if computation.inputs.iter().any(|port| port.dtype.is_none()) {
        // No feed could help, and converting names every obstacle rather than only the input's type.
        computation.convert(platform)?;
    }
    let fed = verify::read_inputs(&args.values.feed, &computation.inputs)?;
    let seed = args.random.then_some(args.values.seed);
    let inputs = verify::complete_inputs(&computation.inputs, &fed, seed, verify::FIRST_DYNAMIC_SIZE)?;
    let mut notes = Vec::new();
    let program = computation.prepare(&inputs, platform, &mut notes)?;
    render::notes(&notes);
    let (_, ports) = program.ports()?;
    let expected = args.values.expect.as_deref().map(|path| verify::read_expected(path, &ports)).transpose()?;
    let results = execute(args.engine, &program, &inputs).map_err(|error| error.in_file(&model.path))?;
    if let (Some(output), Some(path)) = (output, &args.output) {
        save(output, files::Format::of(path), &ports, &results)?;
    }
    let report = Report {
        outputs: ports.iter().zip(&results).map(|(port, value)| OutputRow::new(port, value)).collect(),
        comparisons: expected.map(|expected| verify::compare_all(&ports, &results, &expected, args.values.tolerance())),
        median_ms: args.repeat.map(|count| median_ms(count, || execute(args.engine, &program, &inputs))).transpose()?,
    };
    args.format.print(&report, Report::for_people)?;
    Ok(report.comparisons.iter().flatten().all(|comparison| comparison.matches).into())
}

fn execute(engine: Engine, program: &Program, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    match engine {
        Engine::Fast | Engine::Reference => program.run(inputs),
    }
}

fn save(mut output: Output, format: files::Format, ports: &[Port], results: &[Tensor]) -> Result<()> {
    let named: Vec<_> = ports.iter().map(|port| port.key.as_str()).zip(results).collect();
    let mut notes = Vec::new();
    output.write(|out| files::write(format, &named, out, &mut notes))?;
    render::notes(&notes);
    output.commit()
}

fn median_ms(count: NonZero<usize>, run: impl Fn() -> Result<Vec<Tensor>>) -> Result<f64> {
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
    fn for_people(&self) -> String {
        let row = |row: &OutputRow| {
            let more = if row.shape.iter().product::<usize>() > SHOWN_VALUES { ", ..." } else { "" };
            [row.key.clone(), row.dtype.into(), format!("{:?}", row.shape), row.first_values.join(", ") + more]
        };
        let mut text = match self.outputs.as_slice() {
            [] => "the run finished, and has no outputs\n".to_owned(),
            outputs => render::table(["output", "dtype", "shape", "values"], outputs.iter().map(row)),
        };
        if let Some(comparisons) = &self.comparisons {
            text.extend(comparisons.iter().map(|comparison| render::escaped(&comparison.to_string()) + "\n"));
            for row in self.outputs.iter().filter(|row| comparisons.iter().all(|compared| compared.key != row.key)) {
                text += &format!("{}: not compared, as nothing is recorded for it\n", render::escaped(&row.key));
            }
        }
        text.extend(self.median_ms.map(|median| format!("{{\"median_ms\": {median:.4}}}\n")));
        text
    }
}
