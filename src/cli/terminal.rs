//! The only way to standard output and standard error, so that nothing from a model can steer the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::AnsiColor;

use super::failure::{Failure, Result, with_flags};
use crate::api::text::escaped;
use crate::api::{Error, ErrorKind, Note, files};

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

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
    Ok(files::write_whole(path, escaped_lines(text).as_bytes(), inputs)?)
}

/// Writes to standard output. A reader that has gone away is not an error.
///
/// Colours reach only a terminal, and not under `NO_COLOR`.
pub fn print(text: impl Into<Styled>) -> Result<()> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let mut out = anstream::stdout().lock();
    match out.write_all(text.into().0.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(io_failure("standard output", error)),
        _ => Ok(()),
    }
}

/// Whether anything has gone to standard output.
pub fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

pub fn io_failure(file: impl Display, cause: io::Error) -> Failure {
    let mut failure = Failure::from(Error::from(cause));
    failure.text = format!("{file}: {}", failure.text);
    failure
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

pub fn notes(notes: &[Note]) {
    for note in notes {
        match note.is_warning {
            true => labelled("warning", AnsiColor::Yellow, with_flags(&note.wording)),
            false => labelled("note", AnsiColor::Cyan, with_flags(&note.wording)),
        }
    }
}

pub fn failure(failure: &Failure) {
    notes(&failure.notes);
    if failure.is_on_stderr {
        return;
    }
    let mut text = failure.text.clone();
    text.extend(failure.hint.iter().map(|hint| format!("\n  hint: {hint}")));
    match failure.kind {
        ErrorKind::Internal => internal_error(text),
        _ => labelled("error", AnsiColor::Red, text),
    }
}

pub fn internal_error(cause: impl Display) {
    labelled(
        "internal error",
        AnsiColor::Red,
        format_args!("{cause}\n  This is a fault in tfinspect, not in your model. Please report it."),
    );
}

fn escaped_lines(text: impl Display) -> String {
    text.to_string().split('\n').map(escaped).collect::<Vec<_>>().join("\n")
}
