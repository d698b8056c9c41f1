//! `tfinspect variables`.

use super::Answer;
use super::flags::{ModelPath, TagsFlag};
use super::render::{self, FormatFlag, plural};
use super::terminal::{self, escaped};
use crate::error::Result;
use crate::inspect::stats::{Number, Stats};
use crate::inspect::variables::{Row, Values, Variables, values, variables};

/// List the weights: a checkpoint's variables, and the constants of a frozen graph or a module
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect variables model/ --stats --filter 'dense*/kernel'
  tfinspect variables model/ --print dense/bias")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Read the values, and add their range, mean, deviation, zeros, NaNs, infinities and histogram
    #[arg(long)]
    stats: bool,
    /// Only names or keys that contain this; with `*` or `?`, that match it whole; repeatable
    #[arg(long, value_name = "PATTERN")]
    filter: Vec<String>,
    /// Print the values of the weight with this name or key
    #[arg(long, value_name = "NAME", conflicts_with_all = ["stats", "filter"])]
    print: Option<String>,
    /// The most values to print
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "print")]
    limit: usize,
    #[command(flatten)]
    tags: TagsFlag,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    let (model, tags) = (args.model.open()?, args.tags.tags());
    if let Some(name) = &args.print {
        let report = values(&model, tags, name, args.limit)?;
        args.format.print(&report, rows_of_values)?;
        if (report.values.len() as u64) < report.row.elements {
            terminal::notes(&[format!("these are the first of {} values; --limit shows more", report.row.elements)]);
        }
    } else {
        args.format.print(&variables(&model, tags, &args.filter, args.stats)?, |report| table(report, args.stats))?;
    }
    Ok(Answer::Yes)
}

/// One line for each run along the last dimension, led by its index.
fn rows_of_values(Values { row, values }: &Values) -> String {
    let mut text = format!("{}: {} {:?}\n", escaped(&row.name), row.dtype, row.shape);
    let (width, outer) = row.shape.split_last().map_or((1, &[][..]), |(last, outer)| (*last.max(&1), outer));
    for (mut position, line) in values.chunks(width).enumerate() {
        let mut index = vec![0; outer.len()];
        for (coordinate, size) in index.iter_mut().zip(outer).rev() {
            (*coordinate, position) = (position % size, position / size);
        }
        let lead = if outer.is_empty() { String::new() } else { format!("{index:?} ") };
        text += &format!("{lead}{}\n", line.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
    }
    text
}

fn table(report: &Variables, with_stats: bool) -> String {
    let rows: Vec<&Row> = report.variables.iter().chain(&report.constants).collect();
    if rows.is_empty() {
        return "no weights\n".into();
    }
    let kind = |index: usize, row: &Row| match row.trainable {
        _ if index >= report.variables.len() => "constant",
        _ if row.optimizer_slot => "optimizer",
        Some(false) => "non-trainable",
        _ => "variable",
    };
    let plain = |(index, row): (usize, &&Row)| {
        let key = row.key.trim_end_matches("/.ATTRIBUTES/VARIABLE_VALUE");
        let (key, shape) = (if key == row.name { "" } else { key }, format!("{:?}", row.shape));
        [&row.name, kind(index, row), row.dtype, &shape, &render::bytes(row.bytes), key].map(str::to_owned)
    };
    let detailed = |row: &&Row| {
        let Stats { min, max, mean, std, zeros, nans, infinities, histogram: bins } =
            row.stats.clone().unwrap_or_default();
        let [min, max, mean, std] =
            [min, max, mean, std].map(|x| x.as_ref().map(Number::to_string).unwrap_or_default());
        let [zeros, nans, infinities] =
            [zeros, nans, infinities].map(|count| row.stats.as_ref().map(|_| count.to_string()).unwrap_or_default());
        let ty = format!("{} {:?}", row.dtype, row.shape);
        [row.name.clone(), ty, min, max, mean, std, zeros, nans, infinities, render::bars(&bins)]
    };
    let table = if with_stats {
        let header = ["name", "type", "min", "max", "mean", "std", "zeros", "NaN", "Inf", "histogram"];
        render::table(header, rows.iter().map(detailed))
    } else {
        render::table(["name", "kind", "dtype", "shape", "size", "key"], rows.iter().enumerate().map(plain))
    };
    let sum = |field: fn(&Row) -> u64| rows.iter().map(|row| field(row)).fold(0, u64::saturating_add);
    let (parameters, bytes) = (render::count(sum(|row| row.elements)), render::bytes(sum(|row| row.bytes)));
    format!("{table}{}, {parameters} parameters, {bytes}\n", plural(rows.len(), "tensor"))
}
