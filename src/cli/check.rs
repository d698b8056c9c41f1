//! `tfinspect check`.

use serde::Serialize;

use super::Answer;
use super::flags::ModelPath;
use super::render::{FormatFlag, escaped};
use crate::error::Result;
use crate::ir;
use crate::model::Contents;

/// Check a StableHLO module against the specification's constraints
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect check model.mlirbc")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    functions: usize,
    ops: usize,
    /// The first constraint that each invalid function breaks.
    problems: Vec<String>,
}

pub fn run(args: &Args) -> Result<Answer> {
    let model = args.model.open()?;
    let Contents::StableHlo(module) = &model.contents else {
        let error = error!(Unsupported, "`check` takes a StableHLO module").in_file(&model.path);
        return Err(error.hint("`tfconvert MODEL --verify` converts a TensorFlow model and checks the result"));
    };
    let mut ops = 0;
    module.functions.iter().for_each(|function| function.body.walk(&mut |_| ops += 1));
    let problems: Vec<_> = ir::verify::problems(module).iter().map(|error| error.message().to_owned()).collect();
    let report = Report { valid: problems.is_empty(), functions: module.functions.len(), ops, problems };
    args.format.print(&report, text)?;
    Ok(report.valid.into())
}

fn text(report: &Report) -> String {
    let problems: String = report.problems.iter().map(|problem| format!("{}\n", escaped(problem))).collect();
    let verdict = if report.valid { "valid" } else { "invalid" };
    format!("{problems}{verdict}: {} ops in {} functions\n", report.ops, report.functions)
}
