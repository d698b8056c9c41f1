//! Why a command could not answer, in the command line's own words.

use crate::api::{Error, ErrorKind, Note, Term, Wording};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    pub kind: ErrorKind,
    /// The cause and, on an indented line, the hint.
    pub text: String,
    /// What the work had noted before it failed.
    pub notes: Vec<Note>,
}

impl Failure {
    pub fn new(kind: ErrorKind, text: String) -> Self {
        Self { kind, text, notes: vec![] }
    }

    /// For arguments that make no sense together.
    pub fn usage(cause: &str, hint: &str) -> Self {
        Self::new(ErrorKind::Usage, format!("{cause}\n  hint: {hint}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: error.kind(), notes: error.notes().to_vec(), text: error.reworded(as_typed).to_string() }
    }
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
    fn a_suggested_value_stays_one_word_for_the_shell() {
        assert_eq!(as_typed(Term::Signature, Some("predict")), "--signature predict");
        assert_eq!(as_typed(Term::Shape, Some("x=?,3")), "--shape 'x=?,3'");
        assert_eq!(as_typed(Term::Signature, Some("it's; ls")), r"--signature 'it'\''s; ls'");
    }
}
