//! `tfinspect diff`.

mod html;
mod text;

use std::path::{Path, PathBuf};

use super::flags::{SelectionFlags, feed_files};
use super::terminal;
use super::{Answer, render};
use crate::diff::{FailOn, Opened, Options, Policy, Run, diff};
use crate::error::{ErrorKind, Result};
use crate::verify::Tolerance;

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
    fn options(&self) -> Result<Options> {
        let written = self.policy.as_deref().map(Policy::read).transpose()?.unwrap_or_default();
        let policy = Policy {
            fail_on: if self.fail_on.is_empty() { written.fail_on } else { self.fail_on.clone() },
            ignore: [written.ignore, self.ignore.clone()].concat(),
            atol: self.atol.or(written.atol),
            rtol: self.rtol.or(written.rtol),
        };
        let (selection, platform) = (self.selection.selection(), self.selection.platform.clone());
        let cuts = selection.inputs.is_some() || selection.outputs.is_some();
        if !self.run && (cuts || !selection.shapes.is_empty() || platform.is_some()) {
            return Err(error!(Usage, "--inputs, --outputs, --shape and --platform apply to a run").hint("add --run"));
        }
        let run = self.run.then(|| Run { feeds: self.feed.clone(), seed: self.seed, platform });
        Ok(Options { policy, selection, run })
    }
}

pub fn run(args: &Args) -> Result<Answer> {
    let open = |path| terminal::with_notes(|notes| Opened::open(path, args.selection.platform.as_deref(), notes));
    let (options, a, b) = (args.options()?, open(&args.a)?, open(&args.b)?);
    // Status 1 says that the models differ, which a model that rejects its inputs leaves unanswered.
    let report = diff(a.side(), b.side(), &options).map_err(|error| match error.kind() {
        ErrorKind::CheckFailed => error.with_kind(ErrorKind::Usage).hint("give inputs that it accepts with --feed"),
        _ => error,
    })?;
    if let Some(path) = &args.html {
        let inputs = [&args.a, &args.b].into_iter().chain(&args.policy).map(PathBuf::as_path);
        let inputs: Vec<&Path> = inputs.chain(feed_files(args.feed.iter())).collect();
        terminal::deliver(&html::page(&report), Some(path), &inputs)?;
    }
    terminal::notes(&report.notes);
    match args.format {
        Format::Table => terminal::print(text::table(&report))?,
        Format::Json => terminal::print(render::json(&report)?)?,
        Format::Yaml => terminal::print(crate::yaml::write(&report)?)?,
        Format::Markdown => terminal::print(text::markdown(&report))?,
    }
    Ok((!report.failed).into())
}
