//! Everything that reaches the terminal: reports as tables, JSON or YAML, notes and errors.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anstyle::AnsiColor;
use comfy_table::{ContentArrangement, Table, presets};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::source::Output;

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
    pub fn print<R: Serialize>(&self, report: &R, for_people: impl FnOnce(&R) -> String) -> Result<()> {
        print(match self.format {
            Format::Table => for_people(report),
            Format::Json => json(report)?,
            Format::Yaml => crate::yaml::write(report)?,
        })
    }
}

pub fn json(report: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report).map_err(|cause| error!(Internal, "cannot print the report: {cause}"))?
        + "\n")
}

/// Writes text to a file, whole or not at all, or else to standard output. It cannot replace one of `inputs`.
pub fn deliver(text: &str, path: Option<&Path>, inputs: &[&Path]) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else { return print(text) };
    let mut output = Output::create(path, inputs)?;
    output.write(|out| Ok(out.write_all(escaped_lines(text).as_bytes())?))?;
    output.commit()
}

/// Writes to standard output. A reader that has gone away is not an error.
pub fn print(text: impl Display) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(escaped_lines(text).as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).in_file("standard output")),
        _ => Ok(()),
    }
}

/// Writes to standard error, where a failure has nowhere left to be reported.
pub fn aside(text: impl Display) {
    let _ = io::stderr().write_all(escaped_lines(text).as_bytes());
}

/// Writes a line to standard error. Its label has colour only on a terminal, and not under `NO_COLOR`.
fn labelled(label: &str, colour: AnsiColor, text: impl Display) {
    let style = colour.on_default().bold();
    // Our own further lines are indented, so any other line break comes from a name.
    let lines: Vec<String> = text.to_string().split("\n  ").map(escaped).collect();
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", lines.join("\n  "));
}

pub fn notes(notes: &[String]) {
    for note in notes {
        match note.strip_prefix("warning: ") {
            Some(warning) => labelled("warning", AnsiColor::Yellow, warning),
            None => labelled("note", AnsiColor::Cyan, note),
        }
    }
}

/// Shows the notes that some work leaves, even if it fails.
pub fn with_notes<T>(work: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut left = Vec::new();
    let outcome = work(&mut left);
    notes(&left);
    outcome
}

pub fn error(error: &Error) {
    match error.kind() {
        ErrorKind::Internal => internal_error(error),
        _ => labelled("error", AnsiColor::Red, error),
    }
}

pub fn internal_error(cause: impl Display) {
    labelled(
        "internal error",
        AnsiColor::Red,
        format_args!("{cause}\n  This is a fault in tfinspect, not in your model. Please report it."),
    );
}

/// Writes control characters and direction overrides as JSON would, so that a name cannot steer the terminal.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

fn escaped_lines(text: impl Display) -> String {
    text.to_string().split('\n').map(escaped).collect::<Vec<_>>().join("\n")
}

/// Aligned columns, wrapped to the terminal's width.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| escaped(&cell))));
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
