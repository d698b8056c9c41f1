//! Running both models on the same inputs.

use super::delta::{Delta, delta};
use super::{Category, Change, Kind, Options, Policy, Run};
use crate::error::Result;
use crate::model::{Computation, Contents, Model, Port, Program, Selection};
use crate::tensor::Tensor;
use crate::verify::{self, Sizes, Tolerance, Vacuity};

pub struct Runner<'m> {
    pub models: [&'m Model; 2],
    pub computations: [Computation<'m>; 2],
    pub inputs: [Vec<Tensor>; 2],
    platform: Option<String>,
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
fn select<'m>(model: &'m Model, other: &Model, selection: &Selection) -> Result<Computation<'m>> {
    let (Contents::StableHlo(module), Contents::TensorFlow(_)) = (&model.contents, &other.contents) else {
        return model.select(selection);
    };
    let signature = selection.signature.clone().filter(|name| module.function(name).is_some());
    model.select(&Selection { signature, shapes: selection.shapes.clone(), ..Selection::default() })
}

impl<'m> Runner<'m> {
    pub fn new(models @ [a, b]: [&'m Model; 2], options: &Options, run: &Run) -> Result<Self> {
        let computations = [select(a, b, &options.selection)?, select(b, a, &options.selection)?];
        for computation in computations.iter().filter(|side| side.inputs.iter().any(|port| port.dtype.is_none())) {
            // No feed could help, and converting names every obstacle.
            computation.convert(run.platform.as_deref())?;
        }
        let [old, new] = computations.each_ref().map(|computation| &computation.inputs);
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
        let fed = verify::read_inputs(&run.feeds, old, computations[0].signature())?;
        let first = complete(&shared, &verify::with_defaults(&shared, fed.clone())?)?;
        let passed = |port: &Port| {
            // A caller who leaves an input out gets each model's own default.
            let position = counterpart(port, new, old).filter(|&index| fed[index].is_some() || port.default.is_none());
            let Some(value) = position.map(|index| &first[index]) else { return port.default_value() };
            Ok(Some(match port.slot()?.dtype {
                dtype if dtype == value.dtype() => value.clone(),
                dtype => Tensor::from_floats(dtype, value.shape(), &value.to_floats()),
            }))
        };
        let second = complete(new, &new.iter().map(passed).collect::<Result<Vec<_>>>()?)?;
        Ok(Self { models, computations, inputs: [first, second], platform: run.platform.clone() })
    }

    pub fn prepare(&self, computation: &Computation, side: usize, notes: &mut Vec<String>) -> Result<Program> {
        computation.prepare(&self.inputs[side], self.platform.as_deref(), notes)
    }

    fn results(&self, side: usize, notes: &mut Vec<String>) -> Result<(Vec<Port>, Vec<Tensor>)> {
        let program = self.prepare(&self.computations[side], side, notes)?;
        let results = program.run(&self.inputs[side]).map_err(|error| error.in_file(&self.models[side].path))?;
        Ok((program.ports()?.1, results))
    }

    pub fn compare(&self, policy: &Policy, notes: &mut Vec<String>) -> Result<Findings> {
        let ((old, before), (new, after)) = (self.results(0, notes)?, self.results(1, notes)?);
        notes.dedup();
        let common =
            new.iter().zip(&after).filter_map(|(port, b)| Some((port, &before[counterpart(port, &new, &old)?], b)));
        let common: Vec<_> = common.collect();
        if common.is_empty() {
            let error = error!(Usage, "the two have no output in common to compare");
            return Err(error.hint("choose the same tensors in both with --outputs, or leave out --run"));
        }
        let mut findings = Findings { differing: vec![], shows_nothing: true };
        for (port, a, b) in common {
            match (disagreement(a, b, policy), Vacuity::of(a)) {
                (None, Some(vacuity)) => {
                    notes.push(format!("warning: the output `{}` is {vacuity} in both, which shows nothing", port.key));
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
    match delta(a, b, old.0.max(new.0), old.1.max(new.1)) {
        Some(delta) => (delta.differing > 0).then(|| (Kind::Changed, delta.to_string(), Some(delta))),
        None => Some((Kind::Reshaped, format!("{} {:?} → {} {:?}", a.dtype(), a.shape(), b.dtype(), b.shape()), None)),
    }
}
