//! Checking a computation's gradients, and finding the first node at fault.

use std::collections::BTreeSet;

use serde::Serialize;

use super::differences::{GradientOutcome, Slope, Subject, uniform};
use crate::error::{Error, Result};
use crate::ir::{Op, Value};
use crate::lower::{Probes, Purpose};
use crate::model::{Computation, Port};
use crate::passes::gradient::{Recorded, Widened, wide_tensor, widened};
use crate::passes::remove_dead_code;
use crate::tensor::{DType, Tensor};

/// How a computation's gradients compare with central differences, both in `float64`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GradientCheck {
    /// One for each gradient, the worst first.
    pub slopes: Vec<Slope>,
    /// If one differs, the first node whose gradient is not its derivative. For a node in a loop or a branch, that.
    pub first_fault: Option<String>,
    /// The nodes whose gradient departs from their derivative on purpose, such as `StopGradient`. The check takes their
    /// derivative, and says nothing of what they do in its place.
    pub taken_as_plain: Vec<String>,
}

impl GradientCheck {
    /// The worst outcome. It is [`GradientOutcome::Zero`] only if all are, so that nothing was shown.
    pub fn outcome(&self) -> GradientOutcome {
        let telling = self.slopes.iter().map(|slope| slope.outcome).filter(|&outcome| outcome != GradientOutcome::Zero);
        telling.max().unwrap_or(GradientOutcome::Zero)
    }

    /// Whether some gradient was shown to be right, and none is wrong or in doubt.
    pub fn holds(&self) -> bool {
        self.outcome() < GradientOutcome::Zero
    }

    /// The report for people, line by line. Names from the model are not escaped.
    pub fn lines(&self) -> Vec<String> {
        const MOST_NAMED: usize = 5;
        let verdict = match self.outcome() {
            GradientOutcome::Differs => "the gradients do NOT agree with central differences in float64:",
            GradientOutcome::Undecided => "no evidence: central differences in float64 give no slope to compare with:",
            GradientOutcome::Zero => "no evidence: all gradients and their central differences are 0:",
            _ => "the gradients agree with central differences in float64:",
        };
        let mut lines = vec![verdict.to_owned()];
        lines.extend(self.slopes.iter().map(|slope| format!("  {}: {}", slope.key, described(slope))));
        lines.extend(self.first_fault.iter().map(|node| format!("the first node at fault is `{node}`")));
        if !self.taken_as_plain.is_empty() {
            let mut names: Vec<String> =
                self.taken_as_plain.iter().take(MOST_NAMED).map(|name| format!("`{name}`")).collect();
            names.extend(
                self.taken_as_plain.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1)),
            );
            lines.push(format!("checked as if these had their plain derivatives: {}", names.join(", ")));
        }
        lines
    }
}

fn described(slope: &Slope) -> String {
    let Slope { by_gradient, by_differences, error, .. } = slope;
    match slope.outcome {
        GradientOutcome::Agrees => "agrees".to_owned(),
        GradientOutcome::AgreesBesideKink => "agrees close by; these inputs lie on a kink".to_owned(),
        GradientOutcome::Zero => "is 0, and so are the differences".to_owned(),
        GradientOutcome::Undecided => {
            "undecided, as the outputs have kinks, jumps or NaNs here and close by".to_owned()
        }
        GradientOutcome::Differs => {
            format!(
                "gives the slope {by_gradient:.5e}, where differences give {by_differences:.5e} (off by {error:.1e})"
            )
        }
    }
}

/// `inputs` are those of the differentiated `computation`, with its cotangents.
pub fn check_gradients(computation: &Computation, inputs: &[Tensor], seed: u64) -> Result<GradientCheck> {
    let check = || {
        let differentiation =
            computation.differentiation.as_deref().ok_or_else(|| error!(Internal, "there is no gradient"))?;
        let mut fitted = computation.clone();
        Port::fit_all(&mut fitted.inputs, inputs)?;
        let recorded = fitted.record(differentiation, Purpose::Run(&Probes::default()), Some(inputs))?.recorded;
        let own = differentiation.own_inputs.iter().map(|&position| &inputs[position]);
        let state = computation.state.iter().map(|variable| &variable.first_value);
        let arguments: Vec<Tensor> = own.chain(state).chain(&recorded.bound).map(wide_tensor).collect();
        let cotangents = differentiation.cotangents.iter().map(|cotangent| wide_tensor(&inputs[cotangent.input]));
        check_recorded(&recorded, &arguments, cotangents.collect(), seed)
    };
    check().map_err(|error: Error| error.context("checking the gradients").in_file(&computation.model.path))
}

fn check_recorded(
    recorded: &Recorded,
    arguments: &[Tensor],
    cotangents: Vec<Tensor>,
    seed: u64,
) -> Result<GradientCheck> {
    let Widened { recorded, made_plain } = widened(recorded);
    let whole = giving(&recorded, recorded.function().body.ops.len(), recorded.seeded());
    let mut slopes = Subject::new(&whole, arguments, seed, |_| cotangents)?.slopes()?;
    let rank = |slope: &Slope| (slope.outcome > GradientOutcome::Zero).then_some(slope.outcome);
    slopes.sort_by(|a, b| {
        rank(b).cmp(&rank(a)).then(if rank(a).is_some() { b.error.total_cmp(&a.error) } else { a.key.cmp(&b.key) })
    });
    // A partitioned variable is as good as its worst part.
    let mut seen = BTreeSet::new();
    slopes.retain(|slope| seen.insert(slope.key.clone()));

    let mut first_fault = None;
    if let Some(worst) = slopes.first().filter(|slope| slope.outcome == GradientOutcome::Differs) {
        let targets = whole.targets.iter().filter(|target| target.key == worst.key).cloned().collect();
        first_fault = find_first_fault(&Recorded { targets, ..whole }, arguments, seed)?;
    }
    Ok(GradientCheck { slopes, first_fault, taken_as_plain: made_plain.into_iter().collect() })
}

/// The first `count` ops of the function, as a function with these results.
fn giving(recorded: &Recorded, count: usize, results: Vec<Value>) -> Recorded {
    let mut recorded = recorded.clone();
    recorded.cotangents = (0..results.len()).map(|position| (String::new(), position)).collect();
    let main = &mut recorded.module.functions[0];
    main.body.ops.truncate(count);
    main.result_types = results.iter().map(|&result| main.ty(result).clone()).collect();
    main.body.results = results;
    remove_dead_code(main);
    recorded
}

/// Bisects the function: up to its first fault, all that the rest of it reads has the right gradient.
fn find_first_fault(recorded: &Recorded, arguments: &[Tensor], seed: u64) -> Result<Option<String>> {
    let (function, activity) = (recorded.function(), recorded.activity());
    let ops = &function.body.ops;
    let is_wrong_after = |count: usize| -> Result<bool> {
        let (before, after) = ops.split_at(count);
        let differentiated = |op: &Op| op.own_gradient().map_or_else(|| op.inputs(), |marker| marker.sources.to_vec());
        let read: BTreeSet<Value> =
            after.iter().flat_map(differentiated).chain(function.body.results.clone()).collect();
        let is_float = |value: Value| function.ty(value).as_tensor().is_some_and(|ty| ty.dtype.is_float());
        let defined = before.iter().flat_map(|op| op.results.iter().copied());
        let handed_on = defined.filter(|&value| activity.has(value) && is_float(value) && read.contains(&value));
        let random = |(stream, output): (u64, &Tensor)| {
            Tensor::from_floats(DType::F64, output.shape(), &uniform(!seed, stream, output.len()))
        };
        let cotangents = |outputs: &[Tensor]| (0..).zip(outputs).map(random).collect();
        let slopes =
            Subject::new(&giving(recorded, count, handed_on.collect()), arguments, seed, cotangents)?.slopes()?;
        Ok(slopes.iter().any(|slope| slope.outcome == GradientOutcome::Differs))
    };
    // Only a whole node need have the right gradient, and not each op of it.
    let ends: Vec<usize> = (1..=ops.len())
        .filter(|&end| ops.get(end).is_none_or(|next| next.loc != ops[end - 1].loc || next.loc.name().is_none()))
        .collect();
    let (mut first, mut past) = (0, ends.len());
    while first < past {
        let middle = first.midpoint(past);
        if is_wrong_after(ends[middle])? { past = middle } else { first = middle + 1 }
    }
    Ok(ends.get(first).map(|&end| &ops[end - 1]).map(|op| op.loc.name().unwrap_or(op.name()).to_owned()))
}
