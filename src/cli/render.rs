//! Reports as tables, JSON or YAML, and numbers as people read them.

use comfy_table::{Cell, Color, ContentArrangement, Table, presets};
use serde::Serialize;

use super::terminal::{Styled, escaped, print};
use crate::error::Result;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct FormatFlag {
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl FormatFlag {
    /// Prints a report to standard output. `for_people` makes the text of the table format.
    pub fn print<R: Serialize, T: Into<Styled>>(&self, report: &R, for_people: impl FnOnce(&R) -> T) -> Result<()> {
        match self.format {
            Format::Table => print(for_people(report)),
            Format::Json => print(json(report)?),
            Format::Yaml => print(crate::yaml::write(report)?),
        }
    }
}

pub fn json(report: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report).map_err(|cause| error!(Internal, "cannot print the report: {cause}"))?
        + "\n")
}

/// Aligned columns, wrapped to the terminal's width.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    laid_out(header, rows.into_iter().map(|row| (None, row)))
}

/// A [`table`] in which each row's first cell has a colour.
pub fn coloured_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = (Color, [String; COLUMNS])>,
) -> Styled {
    Styled::trusted(laid_out(header, rows.into_iter().map(|(colour, row)| (Some(colour), row))))
}

fn laid_out<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = (Option<Color>, [String; COLUMNS])>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    table.enforce_styling();
    for (mut colour, row) in rows {
        table.add_row(row.map(|text| colour.take().into_iter().fold(Cell::new(escaped(&text)), Cell::fg)));
    }
    table.trim_fmt() + "\n"
}

/// A histogram in one line. Only an empty bin is blank.
pub fn bars(counts: &[u64]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    counts.iter().map(|count| BARS[(count * 8).div_ceil(most) as usize]).collect()
}

/// Text for an element or a quoted attribute of HTML or SVG.
pub fn markup(text: &str) -> String {
    let text = escaped(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// `25,636,712`.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `1 tensor`, `2 tensors`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// A count in the largest of the units that it reaches, each `step` times the one before.
fn scaled(count: u64, step: u64, units: &[&str]) -> String {
    match count.max(1).ilog(step) {
        0 => format!("{count}{}", units[0]),
        power => format!("{:.1}{}", count as f64 / step.pow(power) as f64, units[power as usize]),
    }
}

/// `25.6M`.
pub fn metric(count: u64) -> String {
    scaled(count, 1000, &["", "k", "M", "G", "T", "P", "E"])
}

pub fn bytes(count: u64) -> String {
    scaled(count, 1024, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"])
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_do_not_reach_a_table() {
        let table = super::table(["name"], [["a\x1b[2J\nb".to_owned()]]);
        assert!(table.contains(r"a\u001b[2J\u000ab"), "{table}");
    }
}
