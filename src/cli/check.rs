//! `tfinspect check`.

use super::Answer;
use super::failure::Result;
use super::render::FormatFlag;
use super::sweep::{ModelPaths, Report};
use super::terminal::Styled;
use crate::api::report::Check;
use crate::api::text::{escaped, plural};

/// Check that a model is whole: checksums, fingerprint, graph, variables and StableHLO modules
#[derive(clap::Args)]
#[command(after_help = "Exits with status 1 if it finds a problem.

Examples:
  tfinspect check model/
  tfinspect check registry/*")]
pub struct Args {
    #[command(flatten)]
    models: ModelPaths,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    args.models.report(&args.format, |model| Ok(model.check()?))
}

impl Report for Check {
    const YES: &str = "valid";
    const NO: &str = "invalid";

    fn for_people(&self) -> Styled {
        text(self)
    }

    fn answer(&self) -> Result<Answer> {
        Ok(self.valid.into())
    }
}

fn text(report: &Check) -> Styled {
    let problems: String = report.problems.iter().map(|problem| format!("{}\n", escaped(problem))).collect();
    let counts =
        [(report.ops, "op"), (report.functions, "function"), (report.modules, "module"), (report.tensors, "tensor")];
    let mut checked: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| plural(count, noun)).collect();
    if report.fingerprint_checked {
        checked.push("the fingerprint".to_owned());
    }
    let checked = if checked.is_empty() { String::new() } else { format!(": checked {}", checked.join(", ")) };
    let verdict = if report.valid { "valid" } else { "invalid" };
    Styled::from(problems).verdict(report.valid, &format!("{verdict}{checked}"))
}
