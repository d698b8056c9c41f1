//! Running both models on the same inputs.

use super::delta::{Delta, delta};
use super::{Category, Change, DiffInputs, DiffOptions, Kind, Policy};
use crate::error::{Note, Result, Term};
use crate::model::{Computation, Contents, Model, Port, Selection};
use crate::run::{Session, SessionOptions};
use crate::tensor::{DType, Tensor};
use crate::verify::{self, Sizes, Tolerance, Vacuity, WorstElement};

pub struct Runner {
    pub sessions: [Session; 2],
    pub inputs: [Vec<Tensor>; 2],
}

pub struct Findings {
    pub differing: Vec<Change>,
    /// Whether all outputs agree only in being empty or all NaN.
    pub shows_nothing: bool,
}

/// The position among `others` of the port with this one's key; of the only port, if each side has just one.
fn counterpart(port: &Port, own: &[Port], others: &[Port]) -> Option<usize> {
    others.iter().position(|other| other.key == port.key).or((own.len() == 1 && others.len() == 1).then_some(0))
}

/// Across formats, the choice of a computation is the TensorFlow model's: its converted module has just one.
fn select(model: &Model, other: &Model, selection: &Selection) -> Result<Computation> {
    let (Contents::StableHlo(module), Contents::TensorFlow(_)) = (&model.contents, &other.contents) else {
        return model.select(selection);
    };
    let signature = selection.signature.clone().filter(|name| module.function(name).is_some());
    model.select(&Selection { signature, shapes: selection.shapes.clone(), ..Selection::default() })
}

impl Runner {
    pub fn new([a, b]: [&Model; 2], options: &DiffOptions, run: &DiffInputs) -> Result<Self> {
        let session =
            |model, other| Session::new(select(model, other, &options.selection)?, &SessionOptions::default());
        let sessions = [session(a, b)?, session(b, a)?];
        let [old, new] = sessions.each_ref().map(|session| &session.computation().inputs);
        let mut shared = old.clone();
        for port in &mut shared {
            let Some(theirs) = counterpart(port, old, new).map(|index| &new[index]) else { continue };
            if port.default.is_none() && port.dtype == theirs.dtype {
                port.default = theirs.default.clone();
            }
            // A seeded input has to suit both.
            let Some(theirs) = &theirs.shape else { continue };
            let both = port.shape.as_ref().and_then(|own| crate::model::narrowed(own, theirs));
            port.shape = both.or(port.shape.take()).or(Some(theirs.clone()));
        }
        let complete = |ports: &[Port], fed: &[Option<Tensor>]| {
            verify::complete_inputs(ports, fed, Some(run.seed), Sizes::default())
        };
        let fed = verify::read_inputs(&run.feeds, old, sessions[0].computation().signature())?;
        let given = verify::with_defaults(&shared, fed.clone())?;
        let mut first = complete(&shared, &given)?;
        sessions[0].recipes(&first, &given).redraw(&mut first, &given, run.seed)?;
        let passed = |port: &Port| {
            // A caller who leaves an input out gets each model's own default.
            let position = counterpart(port, new, old).filter(|&index| fed[index].is_some() || port.default.is_none());
            let Some(value) = position.map(|index| &first[index]) else { return port.default_value() };
            Ok(Some(match port.element_type()? {
                dtype if dtype == value.dtype() => value.clone(),
                dtype if [dtype, value.dtype()].contains(&DType::String) => {
                    bail!(Usage, "the input `{}` is {} in one model and {dtype} in the other", port.key, value.dtype())
                }
                dtype => Tensor::from_floats(dtype, value.shape(), &value.to_floats()),
            }))
        };
        let second = complete(new, &new.iter().map(passed).collect::<Result<Vec<_>>>()?)?;
        Ok(Self { sessions, inputs: [first, second] })
    }

    pub fn compare(&self, policy: &Policy, notes: &mut Vec<Note>) -> Result<Findings> {
        let before = self.sessions[0].call(&self.inputs[0])?.outputs;
        let after = self.sessions[1].call(&self.inputs[1])?.outputs;
        let [old, new] = self.sessions.each_ref().map(|session| &session.computation().outputs);
        notes.extend(self.sessions.iter().flat_map(Session::notes));
        notes.dedup();
        let common =
            new.iter().zip(&after).filter_map(|(port, b)| Some((port, &before[counterpart(port, new, old)?], b)));
        let common: Vec<_> = common.collect();
        if common.is_empty() {
            let error = error!(Usage, "the two have no output in common to compare");
            return Err(error.hint(wording![
                "choose the same tensors in both with ",
                Term::Outputs,
                ", or leave out ",
                Term::RunBoth
            ]));
        }
        let mut findings = Findings { differing: vec![], shows_nothing: true };
        for (port, a, b) in common {
            match (disagreement(a, b, policy), Vacuity::of(a)) {
                (None, Some(vacuity)) => {
                    notes.push(Note::warning(format!(
                        "the output `{}` is {vacuity} in both, which shows nothing",
                        port.key
                    )));
                    continue;
                }
                (None, None) => {}
                (Some((kind, detail, delta)), _) => {
                    findings
                        .differing
                        .push(Change { delta, ..Change::new(Category::Outputs, kind, &port.key, detail) });
                }
            }
            findings.shows_nothing = false;
        }
        Ok(findings)
    }
}

/// How two computed tensors differ, if they do. The coarser of their types sets the default tolerance.
pub fn disagreement(a: &Tensor, b: &Tensor, policy: &Policy) -> Option<(Kind, String, Option<Delta>)> {
    let tolerance = Tolerance { rtol: policy.rtol, atol: policy.atol };
    let [old, new] = [a, b].map(|tensor| tolerance.for_type(tensor.dtype()));
    let has_strings = [a, b].iter().any(|tensor| tensor.dtype() == DType::String);
    if has_strings && (a.dtype(), a.shape()) == (b.dtype(), b.shape()) {
        let comparison = verify::compare("", b, a, tolerance);
        let WorstElement { index, got, expected } = comparison.worst?;
        let detail =
            format!("{} of {} strings differ; at {index:?}, {expected} → {got}", comparison.differing, a.len());
        return Some((Kind::Changed, detail, None));
    }
    match if has_strings { None } else { delta(a, b, old.0.max(new.0), old.1.max(new.1)) } {
        Some(delta) => (delta.differing > 0).then(|| (Kind::Changed, delta.to_string(), Some(delta))),
        None => Some((Kind::Reshaped, format!("{} {:?} → {} {:?}", a.dtype(), a.shape(), b.dtype(), b.shape()), None)),
    }
}
