//! `tfinspect cost`.

use std::num::NonZero;

use super::Answer;
use super::flags::{ModelPath, SelectionFlags};
use super::render::{self, FormatFlag};
use super::terminal::{self, escaped};
use crate::error::Result;
use crate::inspect::cost::{Cost, Row, cost};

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
    let (model, platform) = (args.model.open_for(&args.selection)?, args.selection.platform.as_deref());
    let report = cost(&model, &args.selection.selection(), platform, args.depth.map(NonZero::get))?;
    terminal::notes(&report.notes);
    args.format.print(&report, text)?;
    Ok(Answer::Yes)
}

fn text(report: &Cost) -> String {
    let row = |row: &Row| {
        let name = if row.name.is_empty() { "(unnamed)" } else { row.name.trim_start_matches("stablehlo.") };
        let share = format!("{:.1}%", 100.0 * row.flops as f64 / report.flops.max(1) as f64);
        let [parameters, peak] = [row.parameter_bytes, row.peak_activation_bytes].map(render::bytes);
        [name.to_owned(), row.ops.to_string(), render::metric(row.flops), share, parameters, peak]
    };
    let table = |by, rows: &[Row]| {
        render::table([by, "ops", "FLOPs", "share", "parameters", "peak activations"], rows.iter().map(row))
    };
    let place = report.peak_node.as_ref().map(|node| format!(", at {}", escaped(node))).unwrap_or_default();
    format!(
        "{}\n{}\nFLOPs             {}\nparameters        {}\npeak activations  {}{place}\n",
        table("op", &report.by_op),
        table("scope", &report.by_scope),
        render::metric(report.flops),
        render::bytes(report.parameter_bytes),
        render::bytes(report.peak_activation_bytes),
    )
}
