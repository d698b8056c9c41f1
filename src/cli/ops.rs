//! `tfinspect ops`.

use super::Answer;
use super::flags::{ModelPath, SelectionFlags};
use super::render::{self, FormatFlag};
use crate::error::Result;
use crate::inspect::ops::{Ops, Row, ops};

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
    args.format.print(&ops(&args.model.open_for(&args.selection)?, &args.selection.selection(), args.all)?, table)?;
    Ok(Answer::Yes)
}

fn table(report: &Ops) -> String {
    let row = |row: &Row| [row.op.clone(), row.count.to_string(), if row.convertible { "yes" } else { "no" }.into()];
    let total = render::plural(report.ops.iter().map(|row| row.count).sum(), "op");
    let table = render::table(["op", "count", "convertible"], report.ops.iter().map(row));
    format!("{table}{total} of {}\n", render::plural(report.ops.len(), "type"))
}
