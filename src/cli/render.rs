//! Reports as text, JSON or YAML, and numbers as people read them.

use serde::Serialize;

pub use super::table::{coloured_table, table};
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
        print(self.render(report, for_people)?)
    }

    /// What [`FormatFlag::print`] prints.
    pub fn render<R: Serialize, T: Into<Styled>>(
        &self,
        report: &R,
        for_people: impl FnOnce(&R) -> T,
    ) -> Result<Styled> {
        Ok(match self.format {
            Format::Table => for_people(report).into(),
            Format::Json => json(report)?.into(),
            Format::Yaml => crate::yaml::write(report)?.into(),
        })
    }
}

pub fn json(report: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report).map_err(|cause| error!(Internal, "cannot print the report: {cause}"))?
        + "\n")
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
