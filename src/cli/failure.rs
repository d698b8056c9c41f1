//! Why a command could not answer, in the command line's own words.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Answer;
use crate::api::{Error, ErrorKind, Note, Place, Term, Wording};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    pub kind: ErrorKind,
    /// The file, the place and the cause.
    pub text: String,
    pub hint: Option<String>,
    /// What the work had noted before it failed.
    pub notes: Vec<Note>,
    /// Boxed, to keep every `Result` small.
    location: Box<Location>,
    /// Whether clap or the panic hook has written its text already.
    pub is_on_stderr: bool,
    /// Whether a report has held its JSON already.
    pub is_in_report: bool,
}

#[derive(Default)]
struct Location {
    file: Option<PathBuf>,
    place: Option<Place>,
}

impl Failure {
    pub fn new(kind: ErrorKind, text: String) -> Self {
        Self {
            kind,
            text,
            hint: None,
            notes: vec![],
            location: Box::default(),
            is_on_stderr: false,
            is_in_report: false,
        }
    }

    /// For arguments that make no sense together.
    pub fn usage(cause: &str, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..Self::new(ErrorKind::Usage, cause.to_owned()) }
    }

    /// For arguments that clap has refused, and has said so.
    pub fn refused_arguments(error: &clap::Error) -> Self {
        let rendered = error.to_string();
        let cause = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let tips: Vec<&str> = rendered.lines().filter_map(|line| line.strip_prefix("  tip: ")).collect();
        Self {
            hint: (!tips.is_empty()).then(|| tips.join("; ")),
            is_on_stderr: true,
            ..Self::new(ErrorKind::Usage, cause.lines().map(str::trim).collect::<Vec<_>>().join(" "))
        }
    }

    /// For a panic, which the hook has reported.
    fn panicked(payload: &(dyn Any + Send)) -> Self {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self { is_on_stderr: true, ..Self::new(ErrorKind::Internal, cause.unwrap_or("a panic").to_owned()) }
    }

    /// A model's own assertion that fails is an answer.
    pub(super) fn answer(&self) -> Answer {
        if self.kind == ErrorKind::CheckFailed { Answer::No } else { Answer::Unknown }
    }

    /// The value of `error` in JSON: `kind`, `message` and `hint`, then the file and the place if they are known.
    pub fn to_json(&self) -> Value {
        let mut error = json!({"kind": self.kind, "message": self.text, "hint": self.hint});
        if let Some(file) = &self.location.file {
            error["file"] = file.to_string_lossy().into();
        }
        match self.location.place {
            Some(Place::Offset(offset)) => error["place"] = json!({"offset": offset}),
            Some(Place::Line { line, column, .. }) => error["place"] = json!({"line": line, "column": column}),
            _ => {}
        }
        error
    }

    /// Marks that a report has held [`Failure::to_json`], so that only the text and the exit status are left to give.
    pub fn already_in_report(self) -> Self {
        Self { is_in_report: true, ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            hint: error.next_step().map(|hint| with_flags(hint).to_string()),
            notes: error.notes().to_vec(),
            location: Box::new(Location { file: error.file().map(PathBuf::from), place: error.place().cloned() }),
            ..Self::new(error.kind(), without_hint(&error))
        }
    }
}

fn without_hint(error: &Error) -> String {
    let whole = error.to_string();
    let hint_line = error.next_step().map(|hint| format!("\n  hint: {hint}")).unwrap_or_default();
    whole.strip_suffix(&hint_line).unwrap_or(&whole).to_owned()
}

/// Turns a panic of `work` into an internal error.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(Failure::panicked(&*payload)))
}

/// A hint or a note with flags and commands in place of the library's terms.
pub fn with_flags(wording: &Wording) -> Wording {
    wording.reworded(as_typed)
}

/// For the notes of a report, which its JSON shows.
pub fn reword_notes(notes: &mut [Note]) {
    for note in notes {
        note.wording = with_flags(&note.wording);
    }
}

/// What a user types for a term of the library, and its value.
pub fn as_typed(term: Term, value: Option<&str>) -> String {
    let name = match term {
        Term::Tags => "--tags",
        Term::Signature => "--signature",
        Term::Inputs => "--inputs",
        Term::Outputs => "--outputs",
        Term::Shape => "--shape",
        Term::Platform => "--platform",
        Term::Feed => "--feed",
        Term::Expect => "--expect",
        Term::Random => "--random",
        Term::MaxMemory => "--max-memory",
        Term::Taps => "`tfinspect run --dump`",
        Term::OpLibrary => "--op-library",
        Term::ResultTypes => "--result-types",
        Term::AllSignatures => "--all-signatures",
        Term::State => "`tfconvert --state explicit`",
        Term::TargetVersion => "--target-version",
        Term::Destination => "-o",
        Term::WeightsFile => "--weights",
        Term::RunBoth => "--run",
        Term::FailOn => "--fail-on",
        Term::Depth => "--depth",
        Term::Dot => "--format dot",
        Term::ListSignatures => "`tfinspect signatures`",
        Term::ListVariables => "`tfinspect variables`",
        Term::ListOps => "`tfinspect ops`",
        Term::ListNodes => "`tfinspect graph`",
        Term::Summarize => "`tfinspect summary`",
        Term::Snapshot => "`tfinspect snapshot`",
        Term::Compare => "`tfinspect diff`",
        Term::Convert => "tfconvert",
        Term::Run => "`tfinspect run`",
        Term::Recorder => "`tfinspect recorder`",
        Term::Split => "`tfconvert --split`",
        Term::Samples => "--samples",
        Term::MaxDrift => "--max-drift",
        Term::MinAgreement => "--min-agreement",
        Term::ServingOnly => "--serving-only",
        Term::Gradients => "--grad",
        Term::CheckGradients => "--check-gradients",
        Term::Quantize => "--quantize",
        Term::Calibrate => "--calibrate",
        Term::Ranges => "--ranges",
        Term::SaveRanges => "--save-ranges",
        Term::QuantizeSkip => "--quantize-skip",
        Term::QuantizedTypes => "--quantized-types",
        Term::MeasuredSamples => "--samples",
        Term::MaxError => "--max-error",
        Term::Viewer => "--format html",
        #[expect(unreachable_patterns, reason = "a term that lacks its flag above makes this a warning")]
        _ => return term.to_string(),
    };
    let Some(value) = value else { return name.to_owned() };
    // Lists of names are always quoted, so that a script can cut them out of the hint in one way.
    let is_list = matches!(term, Term::Inputs | Term::Outputs | Term::Tags);
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-.,:/=".contains(character);
    if is_list || value.is_empty() || !value.chars().all(is_plain) {
        format!("{name} '{}'", value.replace('\'', r"'\''"))
    } else {
        format!("{name} {value}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_internal_error_with_its_message() {
        let failure = catching_panics::<()>(|| panic!("out of bounds")).err().unwrap();
        assert_eq!(failure.to_json(), json!({"kind": "internal", "message": "out of bounds", "hint": null}));
    }

    #[test]
    fn a_suggested_value_stays_one_word_for_the_shell() {
        assert_eq!(as_typed(Term::Signature, Some("predict")), "--signature predict");
        assert_eq!(as_typed(Term::Shape, Some("x=?,3")), "--shape 'x=?,3'");
        assert_eq!(as_typed(Term::Signature, Some("it's; ls")), r"--signature 'it'\''s; ls'");
    }
}
