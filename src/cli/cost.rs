//! `tfinspect cost`.

use std::num::NonZero;

use super::failure::{Result, reword_notes};
use super::flags::{ModelPath, SelectionFlags};
use super::render::FormatFlag;
use super::{Answer, table, terminal};
use crate::api::report::{Cost, CostShare};
use crate::api::text::{self, escaped};

/// Count the FLOPs, parameter bytes and peak activation memory of one call, by op and by scope
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect cost model/ --shape image=8,224,224,3 --depth 2")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// How many parts of a name make its scope [default: about one row for each layer or block]
    #[arg(long, value_name = "N")]
    depth: Option<NonZero<usize>>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let mut report = args.model.open_for(&args.selection)?.cost(&args.selection.selection(), args.depth)?;
    reword_notes(&mut report.notes);
    terminal::notes(&report.notes);
    args.format.print(&report, for_people)?;
    Ok(Answer::Yes)
}

fn for_people(report: &Cost) -> String {
    let row = |row: &CostShare| {
        let name = if row.name.is_empty() { "(unnamed)" } else { row.name.trim_start_matches("stablehlo.") };
        let share = format!("{:.1}%", 100.0 * row.flops as f64 / report.flops.max(1) as f64);
        let [parameters, peak] = [row.parameter_bytes, row.peak_activation_bytes].map(text::bytes);
        [name.to_owned(), row.ops.to_string(), text::metric(row.flops), share, parameters, peak]
    };
    let table = |by, rows: &[CostShare]| {
        table::table([by, "ops", "FLOPs", "share", "parameters", "peak activations"], rows.iter().map(row))
    };
    let place = report.peak_node.as_ref().map(|node| format!(", at {}", escaped(node))).unwrap_or_default();
    format!(
        "{}\n{}\nFLOPs             {}\nparameters        {}\npeak activations  {}{place}\n",
        table("op", &report.by_op),
        table("scope", &report.by_scope),
        text::metric(report.flops),
        text::bytes(report.parameter_bytes),
        text::bytes(report.peak_activation_bytes),
    )
}
