//! `tfinspect diff`.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread::{self, ScopedJoinHandle};

use comfy_table::Color;

use super::failure::{Failure, Result, reword_notes};
use super::flags::SelectionFlags;
use super::policy::PolicyFlags;
use super::terminal::{self, Styled};
use super::{Answer, render, table};
use crate::api::report::{self, Change, ChangeKind, Diff, OutputAgreement, Section};
use crate::api::{DiffInputs, DiffOptions, DiffSide, Values, compare};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    /// For a pull request
    Markdown,
}

/// Compare two models by meaning: signatures, graph, weights, assets, tables and, with --run, outputs
#[derive(clap::Args)]
#[command(after_help = "Exits with status 1 if they differ in a way that the policy fails on, and with 2 if the
policy depends on something that could not be compared.

Examples:
  tfinspect diff old/ new/
  tfinspect diff model.yaml new/ --fail-on breaking --format markdown
  tfinspect diff old/ new/ --run --samples eval.tfrecord --fail-on breaking,nonfinite --min-agreement 0.99
  tfinspect diff model/ model.mlirbc --run")]
pub struct Args {
    /// The earlier model, checkpoint or snapshot
    a: PathBuf,
    /// The later one
    b: PathBuf,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Also write the report as one self-contained page, with the graph and a chart of change per layer
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Run every common signature of both, compare the outputs, and find the first node at which they diverge
    #[arg(long)]
    run: bool,
    /// Run over these examples: a .jsonl file, a TFRecord file, or a folder of feeds; repeatable
    #[arg(long, value_name = "PATH", requires = "run")]
    samples: Vec<PathBuf>,
    /// The samples that run at once [default: 64]
    #[arg(long, value_name = "N", requires = "samples")]
    batch_size: Option<NonZero<usize>>,
    /// Inputs for the run, as `tfinspect run` takes them; the rest are made from the seed
    #[arg(long, value_name = "FILE", requires = "run")]
    feed: Vec<PathBuf>,
    /// The seed of the inputs that are not fed
    #[arg(long, default_value_t = 0, value_name = "N", requires = "run")]
    seed: u64,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Args {
    fn options(&self) -> Result<DiffOptions> {
        let mut options = DiffOptions::default();
        options.policy = self.policy.policy()?;
        options.selection = self.selection.selection();
        options.marks_graph = self.html.is_some();
        if self.run {
            let mut inputs = DiffInputs::default();
            inputs.feeds = self.feed.iter().map(Values::from).collect();
            inputs.seed = self.seed;
            inputs.samples = self.samples.clone();
            inputs.batch_size = self.batch_size;
            options.run = Some(inputs);
        } else if self.selection.shapes_a_run() {
            return Err(Failure::usage("--inputs, --outputs, --shape and --platform apply to a run", "add --run"));
        }
        Ok(options)
    }

    /// The older side and the newer, which are opened at the same time.
    fn open(&self) -> Result<(DiffSide, DiffSide)> {
        let open = |path| DiffSide::open(path, self.selection.platform.as_deref());
        // Opening may wait for rayon's workers, so it must not run on them.
        let (older, newer) = thread::scope(|scope| {
            let other = thread::Builder::new().spawn_scoped(scope, || open(&self.b));
            let joined = |other: ScopedJoinHandle<_>| other.join().unwrap_or_else(|panic| resume_unwind(panic));
            (open(&self.a), other.map_or_else(|_| open(&self.b), joined))
        });
        let announce = |side: &DiffSide| terminal::notes(side.notes());
        Ok((older.inspect(announce)?, newer.inspect(announce)?))
    }
}

pub fn run(args: &Args) -> Result<Answer> {
    let options = args.options()?;
    let (older, newer) = args.open()?;
    let mut report = compare(&older, &newer, &options)?;
    // Unmapping two large models one after the other takes a sixth of the whole time.
    rayon::join(|| drop(older), || drop(newer));
    reword_notes(&mut report.notes);
    if let Some(path) = &args.html {
        report.graph.iter_mut().for_each(|graph| reword_notes(&mut graph.notes));
        let feeds = options.run.iter().flat_map(|run| &run.feeds).flat_map(Values::paths);
        let inputs: Vec<&Path> = [&args.a, &args.b]
            .into_iter()
            .chain(&args.policy.file)
            .chain(&args.samples)
            .map(PathBuf::as_path)
            .chain(feeds)
            .collect();
        terminal::deliver(&report.to_html(), Some(path), &inputs)?;
    }
    terminal::notes(&report.notes);
    let failure = report.unanswered.clone().map(Failure::from);
    let document = render::WithError { report: &report, error: failure.as_ref().map(Failure::to_json) };
    match args.format {
        Format::Table => terminal::print(tables(&report))?,
        Format::Json => terminal::print(render::json(&document)?)?,
        Format::Yaml => terminal::print(report::to_yaml(&document)?)?,
        Format::Markdown => terminal::print(report.to_markdown())?,
    }
    failure.map_or(Ok((!report.failed).into()), |failure| Err(failure.already_in_report()))
}

fn colour(change: &Change) -> Color {
    match change.kind {
        _ if change.breaking => Color::DarkRed,
        ChangeKind::Removed => Color::DarkRed,
        ChangeKind::Added => Color::DarkGreen,
        _ => Color::DarkYellow,
    }
}

fn tables(report: &Diff) -> Styled {
    let mut text = Styled::default();
    for section in report.sections() {
        let table = match section {
            Section::Changes(category, changes) => table::coloured_table(
                [category.name(), "", ""],
                changes.iter().map(|change| (colour(change), change.cells())),
            ),
            Section::Agreement(outputs) => {
                table::table(OutputAgreement::HEADINGS, outputs.iter().map(OutputAgreement::cells)).into()
            }
            #[expect(unreachable_patterns, reason = "a section that lacks its table above makes this a warning")]
            _ => continue,
        };
        text = text.then(table).then("\n");
    }
    if let Some(line) = report.divergence_line() {
        text = text.then(line + "\n");
    }
    text.verdict(!report.failed, &report.verdict())
}
