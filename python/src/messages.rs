//! Errors as exceptions and notes as warnings, with Python's names for the options that they mention.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfinspect::{Error, Note, Place, Term, Wording};

/// Writes control characters so that a name from a model cannot steer a terminal.
#[pyfunction]
pub fn escaped(text: &str) -> String {
    tfinspect::text::escaped(text)
}

/// A message's own lines are indented, and so differ from a line break in a name.
fn escaped_message(message: &str) -> String {
    message.split("\n  ").map(escaped).collect::<Vec<_>>().join("\n  ")
}

fn raise(py: Python<'_>, fill: impl FnOnce(&Bound<PyDict>) -> PyResult<()>) -> PyErr {
    let make = || {
        let fields = PyDict::new(py);
        fill(&fields)?;
        py.import("tfinspect.errors")?.call_method("_of_kind", (), Some(&fields))
    };
    make().map_or_else(|failure| failure, PyErr::from_value)
}

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let error = error.clone().reworded(in_python);
    raise(py, |fields| {
        fields.set_item("kind", pythonize::pythonize(py, &error.kind())?)?;
        fields.set_item("text", escaped_message(&error.to_string()))?;
        fields.set_item("message", error.message())?;
        fields.set_item("hint", error.next_step().map(ToString::to_string))?;
        fields.set_item("file", error.file())?;
        fields.set_item("notes", error.notes().iter().map(|note| reworded(&note.wording)).collect::<Vec<_>>())?;
        match error.place() {
            Some(Place::Offset(offset)) => fields.set_item("offset", offset),
            Some(Place::Line { line, column, .. }) => {
                fields.set_item("line", line).and(fields.set_item("column", column))
            }
            _ => Ok(()),
        }
    })
}

fn plain_error(py: Python<'_>, kind: &str, message: &str, hint: &str) -> PyErr {
    raise(py, |fields| {
        fields.set_item("kind", kind)?;
        fields.set_item("text", format!("{}\n  hint: {hint}", escaped_message(message)))?;
        fields.set_item("message", message)?;
        fields.set_item("hint", hint)
    })
}

pub fn usage_error(py: Python<'_>, message: &str, hint: &str) -> PyErr {
    plain_error(py, "usage", message, hint)
}

pub fn internal_error(py: Python<'_>, cause: &str) -> PyErr {
    plain_error(py, "internal", &format!("internal error: {cause}"), "this is a fault of tfinspect; please report it")
}

/// The warnings point at the line that called the public method which called this.
pub fn warn(py: Python<'_>, notes: &[Note]) -> PyResult<()> {
    const CALLER_OF_THE_WRAPPER: usize = 2;
    for note in notes {
        let class =
            py.import("tfinspect.errors")?.getattr(if note.is_warning { "ResultWarning" } else { "NoteWarning" })?;
        let text = escaped_message(&reworded(&note.wording));
        py.import("warnings")?.call_method1("warn", (text, class, CALLER_OF_THE_WRAPPER))?;
    }
    Ok(())
}

pub fn reworded(wording: &Wording) -> String {
    wording.reworded(in_python).to_string()
}

/// For the notes that a report keeps.
pub fn reword_notes(notes: &mut [Note]) {
    notes.iter_mut().for_each(|note| note.wording = note.wording.reworded(in_python));
}

/// What a Python user writes for a term of the library, and its value.
fn in_python(term: Term, value: Option<&str>) -> String {
    let name = match term {
        Term::Tags => "tags=",
        Term::Signature => "signature=",
        Term::Inputs => "inputs=",
        Term::Outputs => "outputs=",
        Term::Shape => "shapes=",
        Term::Platform => "platform=",
        Term::Feed => "the feed",
        Term::Expect => "expect=",
        Term::Random => "Model.evaluate(random_seed=0)",
        Term::MaxMemory => "max_memory=",
        Term::Taps => "taps=",
        Term::OpLibrary => "op_library=",
        Term::ResultTypes => "result_types=",
        Term::AllSignatures => "all_signatures=",
        Term::State => "explicit_state=True in a conversion, or keep_variables=True in a session,",
        Term::TargetVersion => "target_version=",
        Term::Destination => "the path",
        Term::WeightsFile => "weights=",
        Term::RunBoth => "run=True",
        Term::FailOn => "fail_on=",
        Term::Depth => "depth=",
        Term::Dot => "Model.to_dot()",
        Term::Viewer => "Model.to_html()",
        Term::ListSignatures => "Model.signatures()",
        Term::ListVariables => "Model.variables()",
        Term::ListOps => "Model.ops()",
        Term::ListNodes => "Model.functions()",
        Term::Summarize => "Model.summary()",
        Term::Snapshot => "Model.snapshot()",
        Term::Compare => "tfinspect.diff()",
        Term::Convert => "Model.export()",
        Term::Run => "Model.run()",
        Term::Recorder => "tfinspect.RECORDER_SCRIPT",
        Term::Split => "Model.export(format=\"split\")",
        Term::Samples | Term::MeasuredSamples => "samples=",
        Term::MaxDrift => "max_drift=",
        Term::MinAgreement => "min_agreement=",
        Term::ServingOnly => "serving_only=",
        Term::Gradients => "gradients=",
        Term::CheckGradients => "check_gradients=",
        Term::Quantize => "quantize=",
        Term::Calibrate => "calibrate=",
        Term::Ranges => "ranges=",
        Term::SaveRanges => "save_ranges=",
        Term::QuantizeSkip => "quantize_skip=",
        Term::QuantizedTypes => "quantized_types=",
        Term::MaxError => "max_error=",
        _ => return term.to_string(),
    };
    let Some(value) = value else { return name.to_owned() };
    let literal = match (term, value.rsplit_once('=')) {
        (Term::Inputs | Term::Outputs | Term::Tags, _) => {
            format!("{:?}", value.split_terminator(',').collect::<Vec<_>>())
        }
        (Term::Shape, Some((key, sizes))) => {
            format!("{{{key:?}: [{}]}}", sizes.replace('?', "None").replace(',', ", "))
        }
        (Term::ResultTypes, Some((key, types))) => format!("{{{key:?}: {types:?}}}"),
        _ => format!("{value:?}"),
    };
    match name {
        _ if name.ends_with('=') => format!("{name}{literal}"),
        _ => format!("{name} ({literal})"),
    }
}
