//! `tfinspect variables`.

use super::failure::Result;
use super::flags::{ModelPath, TagsFlag};
use super::render::{self, FormatFlag};
use super::{Answer, table, terminal};
use crate::api::VariablesOptions;
use crate::api::report::{Number, Stats, Variable, VariableValues, Variables};
use crate::api::text::{self, escaped, plural};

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
    let model = args.model.open()?;
    if let Some(name) = &args.print {
        let report = model.variable_values(&args.tags.selection(), name, args.limit)?;
        args.format.print(&report, rows_of_values)?;
        let elements = report.variable.elements;
        if (report.values.len() as u64) < elements {
            terminal::notes(&[format!("these are the first of {elements} values; --limit shows more").into()]);
        }
    } else {
        let mut options = VariablesOptions::default();
        options.filter = args.filter.clone();
        options.stats = args.stats;
        args.format
            .print(&model.variables(&args.tags.selection(), &options)?, |report| for_people(report, args.stats))?;
    }
    Ok(Answer::Yes)
}

/// One line for each run along the last dimension, led by its index.
fn rows_of_values(VariableValues { variable: row, values, .. }: &VariableValues) -> String {
    let mut text = format!("{}: {} {:?}\n", escaped(&row.name), row.dtype, row.shape);
    let (width, outer) = row.shape.split_last().map_or((1, &[][..]), |(last, outer)| (*last.max(&1), outer));
    for (mut position, line) in values.chunks(width).enumerate() {
        let mut index = vec![0; outer.len()];
        for (coordinate, size) in index.iter_mut().zip(outer).rev() {
            *coordinate = position % size;
            position /= size;
        }
        let lead = if outer.is_empty() { String::new() } else { format!("{index:?} ") };
        text += &format!("{lead}{}\n", line.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
    }
    text
}

fn for_people(report: &Variables, with_stats: bool) -> String {
    let rows: Vec<&Variable> = report.variables.iter().chain(&report.constants).collect();
    if rows.is_empty() {
        return "no weights\n".into();
    }
    let kind = |index: usize, row: &Variable| match row.trainable {
        _ if index >= report.variables.len() => "constant",
        _ if row.optimizer_slot => "optimizer",
        Some(false) => "non-trainable",
        _ => "variable",
    };
    let plain = |(index, row): (usize, &&Variable)| {
        let key = row.key.trim_end_matches("/.ATTRIBUTES/VARIABLE_VALUE");
        let key = if key == row.name { "" } else { key };
        let shape = format!("{:?}", row.shape);
        [&row.name, kind(index, row), row.dtype, &shape, &text::bytes(row.bytes), key].map(str::to_owned)
    };
    let detailed = |row: &&Variable| {
        let Stats { min, max, mean, std, zeros, nans, infinities, histogram: bins, .. } =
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
        table::table(header, rows.iter().map(detailed))
    } else {
        table::table(["name", "kind", "dtype", "shape", "size", "key"], rows.iter().enumerate().map(plain))
    };
    let sum = |field: fn(&Variable) -> u64| rows.iter().map(|row| field(row)).fold(0, u64::saturating_add);
    let parameters = text::count(sum(|row| row.elements));
    let bytes = text::bytes(sum(|row| row.bytes));
    format!("{table}{}, {parameters} parameters, {bytes}\n", plural(rows.len(), "tensor"))
}
