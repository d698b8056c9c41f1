//! The only way to standard output and standard error, so that nothing from a model can steer the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anstyle::AnsiColor;

use crate::error::{Error, ErrorKind, Result};
use crate::source::Output;

/// Text whose only control characters are line breaks and our own colours.
#[derive(Default)]
pub struct Styled(String);

impl Styled {
    /// For what was laid out from [`escaped`] parts.
    pub(super) fn trusted(text: String) -> Self {
        Self(text)
    }

    pub fn then(mut self, more: impl Into<Styled>) -> Self {
        self.0 += &more.into().0;
        self
    }

    /// Adds a line that is green if it is good news, and red if not.
    pub fn verdict(mut self, is_good: bool, line: &str) -> Self {
        let style = if is_good { AnsiColor::Green } else { AnsiColor::Red }.on_default();
        self.0 += &format!("{style}{}{style:#}\n", escaped(line));
        self
    }
}

impl<T: Display> From<T> for Styled {
    fn from(text: T) -> Self {
        Self(escaped_lines(text))
    }
}

/// Writes text to a file, whole or not at all, or else to standard output. It cannot replace one of `inputs`.
pub fn deliver(text: &str, path: Option<&Path>, inputs: &[&Path]) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else { return print(text) };
    let mut output = Output::create(path, inputs)?;
    output.write(|out| Ok(out.write_all(escaped_lines(text).as_bytes())?))?;
    output.commit()
}

/// Writes to standard output. A reader that has gone away is not an error.
///
/// Colours reach only a terminal, and not under `NO_COLOR`.
pub fn print(text: impl Into<Styled>) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.into().0.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).in_file("standard output")),
        _ => Ok(()),
    }
}

/// Writes to standard error, where a failure has nowhere left to be reported.
pub fn aside(text: impl Into<Styled>) {
    let _ = anstream::stderr().write_all(text.into().0.as_bytes());
}

/// The lines of an error or a note. Its own further lines are indented, so any other line break comes from a name.
pub fn message_lines(message: &str) -> impl Iterator<Item = String> {
    message.split("\n  ").map(escaped)
}

fn labelled(label: &str, colour: AnsiColor, text: impl Display) {
    let style = colour.on_default().bold();
    let lines: Vec<String> = message_lines(&text.to_string()).collect();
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
