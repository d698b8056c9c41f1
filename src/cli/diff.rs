//! `tfinspect diff`.

use std::path::{Path, PathBuf};

use comfy_table::Color;

use super::failure::{Failure, Result, reword_notes};
use super::flags::SelectionFlags;
use super::terminal::{self, Styled};
use super::{Answer, render, table};
use crate::api::report::{self, Change, ChangeKind, Diff};
use crate::api::{DiffInputs, DiffOptions, DiffSide, FailOn, Policy, Tolerance, Values, compare};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    /// For a pull request
    Markdown,
}

/// Compare two models by meaning: signatures, graph, weights, assets and, with --run, outputs
#[derive(clap::Args)]
#[command(after_help = "Exits with status 1 if they differ in a way that --fail-on names.

Examples:
  tfinspect diff old/ new/
  tfinspect diff model.yaml new/ --fail-on breaking --format markdown
  tfinspect diff model/ model.mlirbc --run")]
pub struct Args {
    /// The earlier model, checkpoint or snapshot
    a: PathBuf,
    /// The later one
    b: PathBuf,
    /// The changes that give status 1: breaking, signatures, graph, weights, assets, outputs, any, never [default: any]
    #[arg(long, value_delimiter = ',', value_name = "WHAT,..")]
    fail_on: Vec<FailOn>,
    /// Leave out changes whose name or key contains this; with `*` or `?`, matches it whole; repeatable
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// Absolute tolerance [default: 0 for weights; by dtype for outputs]
    #[arg(long, value_name = "A", value_parser = Tolerance::parse)]
    atol: Option<f64>,
    /// Relative tolerance [default: 0 for weights; by dtype for outputs]
    #[arg(long, value_name = "R", value_parser = Tolerance::parse)]
    rtol: Option<f64>,
    /// A YAML file with fail_on, ignore, atol and rtol. Flags override it, and --ignore adds to it
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Also write the report as one self-contained page, with a chart of change per layer
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Run both, compare their outputs, and find the first node at which they diverge
    #[arg(long)]
    run: bool,
    /// Inputs for the run, as `tfinspect run` takes them; the rest are made from the seed
    #[arg(long, value_name = "FILE", requires = "run")]
    feed: Vec<PathBuf>,
    /// The seed of the inputs that are not fed
    #[arg(long, default_value_t = 0, value_name = "N", requires = "run")]
    seed: u64,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Args {
    fn options(&self) -> Result<DiffOptions> {
        let mut options = DiffOptions::default();
        options.policy = self.policy()?;
        options.selection = self.selection.selection();
        if self.run {
            let mut inputs = DiffInputs::default();
            inputs.feeds = self.feed.iter().map(Values::from).collect();
            inputs.seed = self.seed;
            options.run = Some(inputs);
        } else if self.selection.shapes_a_run() {
            return Err(Failure::usage("--inputs, --outputs, --shape and --platform apply to a run", "add --run"));
        }
        Ok(options)
    }

    /// The policy file, with the flags over it.
    fn policy(&self) -> Result<Policy> {
        let mut policy = self.policy.as_deref().map(Policy::read).transpose()?.unwrap_or_default();
        if !self.fail_on.is_empty() {
            policy.fail_on = self.fail_on.clone();
        }
        policy.ignore.extend(self.ignore.iter().cloned());
        policy.atol = self.atol.or(policy.atol);
        policy.rtol = self.rtol.or(policy.rtol);
        Ok(policy)
    }

    fn open(&self, path: &Path) -> Result<DiffSide> {
        let side = DiffSide::open(path, self.selection.platform.as_deref())?;
        terminal::notes(side.notes());
        Ok(side)
    }
}

pub fn run(args: &Args) -> Result<Answer> {
    let options = args.options()?;
    let mut report = compare(&args.open(&args.a)?, &args.open(&args.b)?, &options)?;
    reword_notes(&mut report.notes);
    if let Some(path) = &args.html {
        let feeds = options.run.iter().flat_map(|run| &run.feeds).flat_map(Values::paths);
        let inputs: Vec<&Path> =
            [&args.a, &args.b].into_iter().chain(&args.policy).map(PathBuf::as_path).chain(feeds).collect();
        terminal::deliver(&report.to_html(), Some(path), &inputs)?;
    }
    terminal::notes(&report.notes);
    match args.format {
        Format::Table => terminal::print(tables(&report))?,
        Format::Json => terminal::print(render::json(&report)?)?,
        Format::Yaml => terminal::print(report::to_yaml(&report)?)?,
        Format::Markdown => terminal::print(report.to_markdown())?,
    }
    Ok((!report.failed).into())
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
    for (category, changes) in report.sections() {
        let rows = changes.iter().map(|change| (colour(change), change.cells()));
        text = text.then(table::coloured_table([category.name(), "", ""], rows)).then("\n");
    }
    if let Some(line) = report.divergence_line() {
        text = text.then(line + "\n");
    }
    text.verdict(!report.failed, &report.verdict())
}
