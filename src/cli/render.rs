//! Reports as text, JSON or YAML.

use std::ffi::OsString;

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
    pub fn is_for_people(&self) -> bool {
        matches!(self.format, Format::Table)
    }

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

/// Whether a command line has `--format json`. It is not parsed, since it may be one that cannot be.
pub fn asks_for_json(arguments: &[OsString]) -> bool {
    let options: Vec<&OsString> = arguments.iter().take_while(|argument| *argument != "--").collect();
    options.iter().any(|option| option.eq_ignore_ascii_case("--format=json"))
        || options.array_windows().any(|[flag, value]| *flag == "--format" && value.eq_ignore_ascii_case("json"))
}

/// A report that is printed though its command could not answer. It stays one document.
#[derive(Serialize)]
pub struct WithError<'r, R> {
    #[serde(flatten)]
    pub report: &'r R,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<serde_json::Value>,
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
