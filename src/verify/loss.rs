//! How far an approximation is from a model, over any number of runs: by norms, and not element by element.

use serde::Serialize;

use super::{Comparison, Vacuity};
use crate::tensor::{DType, Tensor};

/// An output's error, beside the most that is allowed.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct RelativeError {
    /// The norm of the difference over that of the expected values. For integers, the share that differ.
    pub error: f64,
    /// [`crate::VerifyOptions::max_error`].
    pub most: f64,
}

/// What a relative error is the quotient of.
#[derive(Clone, Copy, Default)]
pub struct Squares {
    of_errors: f64,
    of_values: f64,
    pairs: usize,
}

impl Squares {
    /// Equal infinities, and NaN on both sides, count for nothing.
    pub fn add(&mut self, got: f64, wanted: f64) {
        if got.is_finite() && wanted.is_finite() {
            self.of_errors += (got - wanted).powi(2);
            self.of_values += wanted.powi(2);
        } else if got == wanted || (got.is_nan() && wanted.is_nan()) {
            return;
        } else {
            self.of_errors = f64::INFINITY;
        }
        self.pairs += 1;
    }

    /// `None` if no numbers were compared.
    pub fn relative_error(&self) -> Option<f64> {
        let quotient = if self.of_errors == 0.0 { 0.0 } else { self.of_errors / self.of_values };
        (self.pairs > 0).then_some(quotient.sqrt())
    }
}

/// The loss of one output.
#[derive(Default)]
pub struct Loss {
    elements: usize,
    floats: Squares,
    /// Integers are labels or indices, between which a distance means nothing.
    labels: Share,
    top1: Share,
    /// As computed and as expected: the first that differ, or else the latest.
    shapes: [Vec<usize>; 2],
    has_other_type: bool,
}

#[derive(Default)]
struct Share {
    agreeing: usize,
    all: usize,
}

impl Share {
    fn add(&mut self, agrees: bool) {
        self.agreeing += usize::from(agrees);
        self.all += 1;
    }

    fn agreement(&self) -> Option<f64> {
        (self.all > 0).then(|| self.agreeing as f64 / self.all as f64)
    }

    fn disagreement(&self) -> Option<f64> {
        (self.all > 0).then(|| (self.all - self.agreeing) as f64 / self.all as f64)
    }
}

/// The first place of the greatest number.
pub fn argmax(row: &[f64]) -> usize {
    (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
}

impl Loss {
    pub fn add(&mut self, got: &Tensor, wanted: &Tensor) {
        if self.has_other_type {
            return;
        }
        self.elements += got.len();
        self.shapes = [got, wanted].map(|tensor| tensor.shape().to_vec());
        self.has_other_type = got.shape() != wanted.shape() || got.dtype() != wanted.dtype();
        match got.dtype() {
            _ if self.has_other_type => {}
            DType::String => {
                let (Ok(got), Ok(wanted)) = (got.string_list(), wanted.string_list()) else { return };
                got.iter().zip(wanted.iter()).for_each(|(got, wanted)| self.labels.add(got == wanted));
            }
            dtype if dtype.is_float() => self.add_floats(&got.to_floats(), &wanted.to_floats()),
            dtype if dtype.real().is_float() => {
                for (got, wanted) in got.to_complex().into_iter().zip(wanted.to_complex()) {
                    self.floats.add(got.re, wanted.re);
                    self.floats.add(got.im, wanted.im);
                }
            }
            _ => {
                got.to_ints().into_iter().zip(wanted.to_ints()).for_each(|(got, wanted)| self.labels.add(got == wanted))
            }
        }
    }

    fn add_floats(&mut self, got: &[f64], wanted: &[f64]) {
        got.iter().zip(wanted).for_each(|(&got, &wanted)| self.floats.add(got, wanted));
        let has_nan = |row: &[f64]| row.iter().any(|value| value.is_nan());
        // A vector may as well be one number for each example.
        if let [_, .., classes @ (2..)] = self.shapes[0][..] {
            for (got, wanted) in got.chunks(classes).zip(wanted.chunks(classes)) {
                if !has_nan(wanted) {
                    self.top1.add(!has_nan(got) && argmax(got) == argmax(wanted));
                }
            }
        }
    }

    /// `None` if there was nothing to compare.
    pub fn error(&self) -> Option<f64> {
        if self.has_other_type {
            Some(f64::INFINITY)
        } else {
            self.floats.relative_error().or(self.labels.disagreement())
        }
    }

    pub fn top1_agreement(&self) -> Option<f64> {
        self.top1.agreement().filter(|_| !self.has_other_type)
    }

    pub fn comparison(self, key: &str, most: f64) -> Comparison {
        let error = self.error();
        let [shape, expected_shape] = self.shapes;
        Comparison {
            key: key.to_owned(),
            matches: !self.has_other_type && error.is_none_or(|error| error <= most),
            rtol: 0.0,
            atol: 0.0,
            shape,
            expected_shape,
            elements: self.elements,
            differing: self.labels.all - self.labels.agreeing,
            worst: None,
            vacuous: error.is_none().then_some(if self.elements == 0 { Vacuity::Empty } else { Vacuity::AllNan }),
            largest_error: None,
            relative: Some(RelativeError { error: error.unwrap_or(0.0), most }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(dtype: DType, runs: &[[&[f64]; 2]]) -> Loss {
        let tensor = |values: &[f64]| Tensor::from_floats(dtype, [1, values.len()], values);
        let mut loss = Loss::default();
        runs.iter().for_each(|[got, wanted]| loss.add(&tensor(got), &tensor(wanted)));
        loss
    }

    #[test]
    fn norms_and_rows_are_taken_over_all_runs() {
        let floats = loss(DType::F32, &[[&[1.0, 2.0], &[1.0, 2.0]], [&[4.0, 2.0], &[2.0, 4.0]]]);
        assert_eq!((floats.error(), floats.top1_agreement()), (Some((8.0f64 / 25.0).sqrt()), Some(0.5)));
        let labels = loss(DType::I32, &[[&[7.0, 1000.0], &[7.0, 1001.0]], [&[0.0, 0.0], &[0.0, 0.0]]]);
        assert_eq!((labels.error(), labels.top1_agreement()), (Some(0.25), None));
    }

    #[test]
    fn what_has_no_distance_never_passes() {
        let runs: [[&[f64]; 2]; 4] =
            [[&[f64::NAN], &[1.0]], [&[1.0], &[f64::INFINITY]], [&[1.0], &[1.0, 1.0]], [&[1.0], &[0.0]]];
        for run in runs {
            assert!(!loss(DType::F32, &[run, [&[0.0], &[0.0]]]).comparison("y", 1e9).matches, "{run:?}");
        }
        let nothing = loss(DType::F32, &[[&[f64::NAN], &[f64::NAN]]]).comparison("y", 0.1);
        assert_eq!(nothing.vacuous, Some(Vacuity::AllNan));
    }
}
