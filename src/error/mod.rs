//! The one error type: what went wrong, where, and what to try.

#[macro_use]
mod wording;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
pub use wording::{Note, Term, Wording};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The next step for a file that did not arrive whole.
pub(crate) const FETCH_AGAIN: &str = "copy or download it again";

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// The input is damaged or breaks its format's rules.
    Invalid,
    /// The input is sound, but uses something that has no support here.
    Unsupported,
    /// The request is wrong: an unknown signature, a missing feed.
    Usage,
    /// The input is over one of the documented limits.
    Limit,
    /// An assertion inside the model failed while it ran.
    CheckFailed,
    /// A fault of this crate's own.
    Internal,
    /// The caller stopped the work, through [`crate::interruptible`].
    Interrupted,
}

/// Where in its file an [`Error`] is. A node, an op or a tensor is named by the message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// A byte of a binary file.
    Offset(u64),
    /// A character of a text.
    Line {
        /// From 1.
        line: usize,
        /// From 1, in characters.
        column: usize,
        /// What stands around it.
        text: String,
    },
}

/// A failure, with its file, place, cause and next step.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<PathBuf>,
    place: Option<Place>,
    hint: Option<Wording>,
    notes: Vec<Note>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), file: None, place: None, hint: None, notes: vec![] }))
    }

    /// For a file, or a part of one, that does not hold what its format promises.
    pub(crate) fn damaged(what: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, format!("{what} is truncated or damaged ({cause})")).hint(FETCH_AGAIN)
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without file, place or next step.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// Where in that file.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// The hint: what to try next.
    pub fn next_step(&self) -> Option<&Wording> {
        self.0.hint.as_ref()
    }

    /// What the work had noted before it failed.
    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }

    /// The same error, with the terms of its hint written as `name` writes them.
    pub fn reworded(mut self, name: impl Fn(Term, Option<&str>) -> String) -> Self {
        self.0.hint = self.0.hint.map(|hint| hint.reworded(name));
        self
    }

    /// For a thread that could not be started with a stack of this size.
    pub(crate) fn no_thread(cause: impl fmt::Display, stack_bytes: usize) -> Self {
        let message = format!("cannot start a thread with a stack of {} MiB: {cause}", stack_bytes >> 20);
        Self::new(ErrorKind::Io, message).hint("raise the limit on memory or on processes")
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Names the file, unless an inner call already named a more exact one.
    pub(crate) fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.0.file.get_or_insert_with(|| path.as_ref().to_owned());
        self
    }

    pub(crate) fn at_offset(mut self, offset: u64) -> Self {
        self.0.place.get_or_insert(Place::Offset(offset));
        self
    }

    /// Points at a byte of a text, and quotes what stands around it.
    pub(crate) fn in_text(mut self, text: &str, offset: usize) -> Self {
        const QUOTED_EACH_WAY: usize = 70;
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let line = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        let column = line.chars().count();
        let head = line.chars().skip(column.saturating_sub(QUOTED_EACH_WAY));
        let tail = after.chars().take_while(|c| !matches!(c, '\n' | '\r')).take(QUOTED_EACH_WAY);
        let quoted: String = head.chain(tail).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let line = before.matches('\n').count() + 1;
        self.0.place.get_or_insert(Place::Line { line, column: column + 1, text: quoted.trim().to_owned() });
        self
    }

    /// For an error about one line of a file, which was read by itself.
    pub(crate) fn on_line(mut self, number: usize) -> Self {
        match &mut self.0.place {
            Some(Place::Line { line, .. }) => *line = number,
            _ => self = self.context(format_args!("line {number}")),
        }
        self
    }

    /// Puts what was being done (a node, an op, a function) before the cause.
    pub(crate) fn context(mut self, what: impl fmt::Display) -> Self {
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    /// Gives the next step, unless an inner call already did.
    pub(crate) fn hint(mut self, hint: impl Into<Wording>) -> Self {
        self.0.hint.get_or_insert(hint.into());
        self
    }

    /// Gives a next step, after any that an inner call gave.
    pub(crate) fn or_else_try(mut self, hint: Wording) -> Self {
        self.0.hint = Some(match self.0.hint.take() {
            Some(first) => wording![first, "; otherwise, ", hint],
            None => hint,
        });
        self
    }
}

/// Gives the notes that `work` leaves with its result or, if it fails, with its error.
pub(crate) fn with_notes<T>(work: impl FnOnce(&mut Vec<Note>) -> Result<T>) -> Result<(T, Vec<Note>)> {
    let mut notes = Vec::new();
    match work(&mut notes) {
        Ok(value) => Ok((value, notes)),
        Err(mut error) => {
            error.0.notes.splice(..0, notes);
            Err(error)
        }
    }
}

/// A hint for a wrong name: all the options if they are few, else those nearest to it.
pub(crate) fn choices<'a>(wrong: &str, options: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 12;
    const NEAREST: usize = 5;
    let mut options: Vec<&str> = options.into_iter().collect();
    if options.len() <= LISTED {
        return if options.is_empty() {
            "there are none".into()
        } else {
            format!("choose from: {}", options.join(", "))
        };
    }
    let wrong = wrong.to_lowercase();
    options.sort_by_cached_key(|option| {
        let option = option.to_lowercase();
        (!option.contains(&wrong), strsim::levenshtein(&option, &wrong))
    });
    format!("the nearest of {} are: {}", options.len(), options[..NEAREST].join(", "))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, file, place, hint, .. } = &*self.0;
        match (file.as_deref().map(Path::display), place) {
            (Some(file), Some(Place::Line { line, column, .. })) => write!(f, "{file}:{line}:{column}: ")?,
            (None, Some(Place::Line { line, column, .. })) => write!(f, "line {line}, column {column}: ")?,
            (Some(file), _) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if let Some(Place::Offset(offset)) = place {
            write!(f, "offset {offset:#x}: ")?;
        }
        f.write_str(message)?;
        if let Some(Place::Line { text, .. }) = place {
            write!(f, "\n  | {text}")?;
        }
        if let Some(hint) = hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let reported = Self::new(ErrorKind::Io, error.to_string());
        match error.kind() {
            StorageFull | QuotaExceeded => reported.hint("free some space, or write to another disk"),
            PermissionDenied | ReadOnlyFilesystem => reported.hint("check its permissions, or use another path"),
            _ => reported,
        }
    }
}

/// `error!(Usage, "no signature {name}")` makes an [`Error`] of that [`ErrorKind`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns what [`error!`] makes.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err(error!($($error)+))
    };
}

/// Returns an `Invalid` error unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            bail!(Invalid, $($message)+);
        }
    }};
}
