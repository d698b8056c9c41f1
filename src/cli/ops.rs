//! `tfinspect ops`.

use super::failure::Result;
use super::flags::{ModelPath, SelectionFlags};
use super::render::FormatFlag;
use super::{Answer, table};
use crate::api::report::{OpCount, Ops};
use crate::api::text;

/// Count the ops that a signature reaches, through calls and into embedded modules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect ops model/ --signature predict")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Count every node of the graph and the function library instead, reached or not
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let model = args.model.open_for(&args.selection)?;
    let selection = args.selection.selection();
    let report = if args.all { model.all_ops(&selection)? } else { model.ops(&selection)? };
    args.format.print(&report, for_people)?;
    Ok(Answer::Yes)
}

fn for_people(report: &Ops) -> String {
    let row = |row: &OpCount| {
        let answer = match (row.convertible, row.runs) {
            (true, _) => "yes",
            (false, true) => "no, but runs",
            (false, false) => "no",
        };
        [row.op.clone(), row.count.to_string(), answer.into()]
    };
    let total = text::plural(report.ops.iter().map(|row| row.count).sum(), "op");
    let table = table::table(["op", "count", "convertible"], report.ops.iter().map(row));
    format!("{table}{total} of {}\n", text::plural(report.ops.len(), "type"))
}
