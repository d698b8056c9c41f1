//! How one output of two models agrees, gathered an example at a time.

use serde::Serialize;

use crate::diff::Kind;
use crate::diff::both::Both;
use crate::diff::delta::{Delta, Sums};
use crate::diff::values::between_texts;
use crate::inspect::outline::element_text;
use crate::inspect::stats::Number;
use crate::tensor::{DType, Tensor};
use crate::verify::{Tolerance, Vacuity, argmax};

const WORST_EXAMPLES: usize = 5;

/// How one output of both models agrees over the samples.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputAgreement {
    /// Whose output it is.
    pub signature: String,
    /// The output's key.
    pub key: String,
    /// How many were run.
    pub examples: usize,
    /// Those with an element outside the tolerance.
    pub differing_examples: usize,
    /// The share of the examples with the same argmax over the last axis; for strings and integers, the same values.
    pub top1_agreement: f64,
    /// False for floats that are one number for each example, whose argmax always agrees.
    pub has_classes: bool,
    /// Of the examples' errors.
    pub error: Percentiles,
    /// The differing examples with the largest errors, the worst first.
    pub worst: Vec<WorstExample>,
}

/// They interpolate linearly.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Number,
    /// The 99th.
    pub p99: Number,
    /// The largest.
    pub max: Number,
}

/// An example on which two models differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstExample {
    /// Counted from 0, over all the samples.
    pub example: usize,
    /// Its largest absolute difference: 1 for other strings, and infinite for another shape or a NaN.
    pub error: Number,
    /// Its file, and its line or record.
    pub place: String,
}

/// How two computed tensors differ.
pub enum Difference {
    /// Perhaps in no element.
    Numbers(Sums),
    /// With the first of them.
    Strings(String),
    Types(String),
    None,
}

impl Difference {
    /// The coarser of their types sets the default tolerance.
    pub fn of(tensors: Both<&Tensor>, tolerance: Tolerance) -> Self {
        let Both { old, new } = tensors;
        let [(old_rtol, old_atol), (new_rtol, new_atol)] = [old, new].map(|tensor| tolerance.for_type(tensor.dtype()));
        if let Some(sums) = Sums::of(old, new, old_rtol.max(new_rtol), old_atol.max(new_atol)) {
            return Self::Numbers(sums);
        }
        match (old.string_list(), new.string_list()) {
            (Ok(before), Ok(after)) if old.shape() == new.shape() => {
                let first = before.iter().zip(after.iter()).position(|(before, after)| before != after);
                first.map_or(Self::None, |at| {
                    Self::Strings(between_texts(&element_text(old, at), &element_text(new, at)))
                })
            }
            _ => Self::Types(format!("{} {:?} → {} {:?}", old.dtype(), old.shape(), new.dtype(), new.shape())),
        }
    }

    /// What happened and how, unless they agree.
    pub fn described(&self) -> Option<(Kind, String)> {
        match self {
            Self::Numbers(sums) => {
                Some(sums.delta()).filter(|delta| delta.differing > 0).map(|delta| (Kind::Changed, delta.to_string()))
            }
            Self::Strings(first) => Some((Kind::Changed, format!("other strings, first {first}"))),
            Self::Types(types) => Some((Kind::Reshaped, types.clone())),
            Self::None => None,
        }
    }
}

/// All that is kept of the examples so far.
#[derive(Default)]
pub struct Tally {
    errors: Vec<f64>,
    differing: usize,
    agreeing: usize,
    has_classes: bool,
    worst: Vec<WorstExample>,
    sums: Option<Sums>,
    /// The first difference that is not one of numbers.
    other: Option<(Kind, String)>,
    /// Why the last example showed nothing, and how many did.
    vacuous: Option<(Vacuity, usize)>,
}

impl Tally {
    /// Takes the next example, and says whether it is now the worst.
    pub fn add(&mut self, tensors: Both<&Tensor>, tolerance: Tolerance, place: impl FnOnce() -> String) -> bool {
        let difference = Difference::of(tensors, tolerance);
        let (differs, error) = match &difference {
            Difference::Numbers(sums) => {
                self.sums.get_or_insert_default().include(sums);
                let delta = sums.delta();
                (delta.differing > 0, if delta.differs_in_nonfinite { f64::INFINITY } else { delta.largest_change.0 })
            }
            Difference::Strings(_) => (true, 1.0),
            Difference::Types(_) => (true, f64::INFINITY),
            Difference::None => (false, 0.0),
        };
        if self.other.is_none() && !matches!(difference, Difference::Numbers(_)) {
            self.other = difference.described();
        }
        let has_floats = tensors.any(|tensor| tensor.dtype().is_float());
        let classes = tensors.new.shape().last().copied().unwrap_or(1);
        let agrees =
            if has_floats { error.is_finite() && tensors.map(|own| argmaxes(own, classes)).agree() } else { !differs };
        self.agreeing += usize::from(agrees);
        self.has_classes |= !has_floats || classes > 1;
        self.differing += usize::from(differs);
        if let Some(vacuity) = Vacuity::of(tensors.old).filter(|_| !differs) {
            self.vacuous = Some((vacuity, self.vacuous.map_or(0, |(_, count)| count) + 1));
        }
        let example = self.errors.len();
        self.errors.push(error);
        let rank = self.worst.partition_point(|other| other.error.0 >= error);
        if differs && rank < WORST_EXAMPLES {
            self.worst.insert(rank, WorstExample { example, error: Number(error), place: place() });
            self.worst.truncate(WORST_EXAMPLES);
        }
        differs && rank == 0
    }

    /// Why no example shows anything, if that is so.
    pub fn vacuity(&self) -> Option<Vacuity> {
        self.vacuous.filter(|(_, count)| *count == self.errors.len()).map(|(vacuity, _)| vacuity)
    }

    /// Over all the elements of the examples that are numbers.
    pub fn delta(&self) -> Option<Delta> {
        self.sums.as_ref().map(Sums::delta)
    }

    /// What happened and how, unless all examples agree.
    pub fn described(&self) -> Option<(Kind, String)> {
        self.other.clone().or_else(|| Difference::Numbers(self.sums.clone()?).described())
    }

    /// There must be an example.
    pub fn agreement(&mut self, signature: &str, key: &str) -> OutputAgreement {
        self.errors.sort_unstable_by(f64::total_cmp);
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| Number(percentile(&self.errors, share)));
        OutputAgreement {
            signature: signature.to_owned(),
            key: key.to_owned(),
            examples: self.errors.len(),
            differing_examples: self.differing,
            top1_agreement: self.agreeing as f64 / self.errors.len() as f64,
            has_classes: self.has_classes,
            error: Percentiles { p50, p99, max },
            worst: self.worst.clone(),
        }
    }
}

/// The first largest of each row.
fn argmaxes(tensor: &Tensor, classes: usize) -> Vec<usize> {
    if tensor.dtype() == DType::String {
        return vec![];
    }
    tensor.to_floats().chunks(classes.max(1)).map(argmax).collect()
}

fn percentile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let [below, above] = [position.floor(), position.ceil()].map(|at| sorted[at as usize]);
    if below == above { below } else { below + (above - below) * position.fract() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(examples: &[[[f64; 2]; 2]]) -> OutputAgreement {
        let mut tally = Tally::default();
        for example in examples {
            let tensors = Both::from(example.map(|row| Tensor::from_floats(DType::F32, [1, 2], &row)));
            tally.add(tensors.as_ref(), Tolerance::default(), String::new);
        }
        tally.agreement("", "")
    }

    #[test]
    fn errors_interpolate_and_the_worst_comes_first() {
        let found = tally(&[[[1., 0.], [1., 0.]], [[1., 0.], [1., 4.]], [[1., 0.], [2., 0.]], [[1., 0.], [3., 0.]]]);
        assert_eq!((found.differing_examples, found.top1_agreement), (3, 0.75));
        assert_eq!([found.error.p50.0, found.error.max.0], [1.5, 4.0]);
        assert!((found.error.p99.0 - 3.94).abs() < 1e-12);
        assert_eq!(Vec::from_iter(found.worst.iter().map(|worst| worst.example)), [1, 3, 2]);
    }

    #[test]
    fn a_new_nan_never_agrees() {
        let found = tally(&[[[1., 0.], [f64::NAN, f64::NAN]]]);
        assert_eq!((found.top1_agreement, found.error.p50.0), (0.0, f64::INFINITY));
    }
}
