//! Reports as text, JSON or YAML.

use serde::Serialize;

use super::failure::{Failure, Result};
use super::terminal::{Styled, print};
use crate::api::{ErrorKind, report};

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
            Format::Yaml => report::to_yaml(report)?.into(),
        })
    }
}

pub fn json(report: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(report);
    Ok(text.map_err(|cause| Failure::new(ErrorKind::Internal, format!("cannot print the report: {cause}")))? + "\n")
}

/// A histogram in one line. Only an empty bin is blank.
pub fn bars(counts: &[u64]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    counts.iter().map(|count| BARS[(count * 8).div_ceil(most) as usize]).collect()
}
