//! `tfinspect layers`.

use std::num::NonZero;

use super::failure::{Result, reword_notes};
use super::flags::{ModelPath, SelectionFlags};
use super::render::FormatFlag;
use super::{Answer, table, terminal};
use crate::api::report::{LayerRow, Layers};
use crate::api::text::{count, metric, plural};

const SHOWN_OUTPUTS: usize = 3;

/// List the layers with their kinds, output shapes, parameters and FLOPs, as Keras's summary does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect layers model/ --shape image=1,224,224,3 --depth 2")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Levels of layers inside layers [default: 1]
    #[arg(long, value_name = "N")]
    depth: Option<NonZero<usize>>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let mut report = args.model.open_for(&args.selection)?.layers(&args.selection.selection(), args.depth)?;
    reword_notes(&mut report.notes);
    terminal::notes(&report.notes);
    args.format.print(&report, for_people)?;
    Ok(Answer::Yes)
}

fn for_people(report: &Layers) -> String {
    let flops = |flops: Option<u64>| flops.map_or("?".into(), metric);
    let row = |row: &LayerRow| {
        let mut outputs: Vec<String> = row.outputs.iter().take(SHOWN_OUTPUTS).map(ToString::to_string).collect();
        if row.outputs.len() > SHOWN_OUTPUTS {
            outputs.push(format!("and {} more", row.outputs.len() - SHOWN_OUTPUTS));
        }
        let mark = if row.obstacles > 0 { " (!)" } else { "" };
        [row.name.clone(), format!("{}{mark}", row.kind), outputs.join(", "), count(row.parameters), flops(row.flops)]
    };
    let table = table::table(["layer", "kind", "output", "parameters", "FLOPs"], report.layers.iter().map(row));
    let mut text = format!("{table}{} parameters, {} FLOPs\n", count(report.parameters), flops(report.flops));
    let obstacles: usize = report.layers.iter().map(|row| row.obstacles).sum();
    if obstacles > 0 {
        text += &format!("(!) in the way of conversion: {}\n", plural(obstacles, "node"));
    }
    text
}
