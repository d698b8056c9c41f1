//! Comparing as `numpy.allclose` does, with NaN equal to NaN and integers exact.

use std::fmt;

use serde::Serialize;

use crate::error::Result;
use crate::model::Port;
use crate::tensor::files::{Role, read_feeds};
use crate::tensor::{DType, FloatFormat, Tensor};

/// An element passes if `|got - wanted| <= atol + rtol * |wanted|`. What is absent suits the dtype.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

impl Tolerance {
    /// Reads an `rtol` or an `atol`.
    pub fn parse(text: &str) -> Result<f64, &'static str> {
        let value = text.trim().parse().ok();
        value.filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("give a finite number, 0 or more")
    }

    /// The relative and the absolute tolerance for elements of this type.
    pub fn for_type(self, dtype: DType) -> (f64, f64) {
        let (rtol, atol) = match dtype.real() {
            DType::F64 => (1e-7, 1e-9),
            DType::F32 => (1e-4, 1e-5),
            DType::F16 | DType::TF32 => (1e-2, 1e-3),
            DType::BF16 => (5e-2, 1e-2),
            narrow if narrow.is_float() => (FloatFormat::of(narrow).epsilon(), 0.0),
            _ => return (0.0, 0.0),
        };
        (self.rtol.unwrap_or(rtol), self.atol.unwrap_or(atol))
    }
}

/// How one output compares with its expected value.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub key: String,
    pub matches: bool,
    pub rtol: f64,
    pub atol: f64,
    pub shape: Vec<usize>,
    pub expected_shape: Vec<usize>,
    pub elements: usize,
    pub differing: usize,
    /// The element that is furthest outside the tolerance, or nearest to leaving it.
    pub worst: Option<Element>,
}

#[derive(Debug, Serialize)]
pub struct Element {
    pub index: Vec<usize>,
    pub got: String,
    pub expected: String,
}

/// Reads recorded outputs, in the types of `outputs`. The file need not have them all.
pub fn read_expected(argument: &str, outputs: &[Port]) -> Result<Vec<Option<Tensor>>> {
    let slots = outputs.iter().map(Port::slot).collect::<Result<Vec<_>>>()?;
    let expected = read_feeds(&[argument.to_owned()], &slots, Role::Output)?;
    if !outputs.is_empty() && expected.iter().all(Option::is_none) {
        return Err(error!(Usage, "the file holds no array to compare with").in_file(argument));
    }
    Ok(expected)
}

/// Compares each output that has an expected value.
pub fn compare_all(
    outputs: &[Port],
    got: &[Tensor],
    expected: &[Option<Tensor>],
    tolerance: Tolerance,
) -> Vec<Comparison> {
    let triples = outputs.iter().zip(got).zip(expected);
    triples.filter_map(|((port, got), expected)| Some(compare(&port.key, got, expected.as_ref()?, tolerance))).collect()
}

pub(super) fn compare(key: &str, got: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Comparison {
    let (rtol, atol) = tolerance.for_type(got.dtype());
    let comparable = got.shape() == expected.shape() && got.dtype() == expected.dtype();
    let excesses = if comparable { excesses(got, expected, rtol, atol) } else { Vec::new() };
    let differing = if comparable { excesses.iter().filter(|&&excess| excess > 1.0).count() } else { got.len() };
    let worst = excesses.iter().enumerate().filter(|(_, excess)| **excess > 0.0).max_by(|a, b| a.1.total_cmp(b.1));
    Comparison {
        key: key.to_owned(),
        matches: comparable && differing == 0,
        rtol,
        atol,
        shape: got.shape().to_vec(),
        expected_shape: expected.shape().to_vec(),
        elements: got.len(),
        differing,
        worst: worst.map(|(at, _)| Element { index: got.index_of(at), got: got.show(at), expected: expected.show(at) }),
    }
}

/// Each element's error over what is allowed for it, so that more than 1 is a mismatch.
fn excesses(got: &Tensor, expected: &Tensor, rtol: f64, atol: f64) -> Vec<f64> {
    if !got.dtype().is_float() && !got.dtype().is_complex() {
        let excess = |(a, b): (i64, i64)| 2.0 * a.abs_diff(b) as f64;
        return got.to_ints().into_iter().zip(expected.to_ints()).map(excess).collect();
    }
    let excess = |(a, b): (num_complex::Complex64, num_complex::Complex64)| {
        if a == b || (a.is_nan() && b.is_nan()) {
            0.0
        } else if a.is_finite() && b.is_finite() {
            (a - b).norm() / (atol + rtol * b.norm())
        } else {
            f64::INFINITY
        }
    };
    got.to_complex().into_iter().zip(expected.to_complex()).map(excess).collect()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, rtol, atol, shape, expected_shape, elements, differing, .. } = self;
        let bounds =
            if (*rtol, *atol) == (0.0, 0.0) { "exact".into() } else { format!("rtol {rtol:e}, atol {atol:e}") };
        match &self.worst {
            _ if shape != expected_shape => write!(f, "{key}: the shape is {shape:?}, not {expected_shape:?}"),
            _ if self.matches => write!(f, "{key}: all {elements} elements match ({bounds})"),
            Some(Element { index, got, expected }) => write!(
                f,
                "{key}: {differing} of {elements} elements differ ({bounds}); the worst, at {index:?}, is {got}, not {expected}"
            ),
            None => write!(f, "{key}: the element types differ"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(dtype: DType, got: &[f64], expected: &[f64]) -> Comparison {
        let tensor = |values: &[f64]| Tensor::from_floats(dtype, [1, values.len()], values);
        compare("y", &tensor(got), &tensor(expected), Tolerance::default())
    }

    #[test]
    fn floats_are_close_and_special_values_equal() {
        assert!(compared(DType::F32, &[f64::NAN, f64::INFINITY, 100.005], &[f64::NAN, f64::INFINITY, 100.0]).matches);
        assert!(!compared(DType::F32, &[1.0], &[f64::INFINITY]).matches);
        assert!(!compared(DType::F32, &[f64::NAN], &[1.0]).matches);
        assert!(!compared(DType::F32, &[1.0], &[1.0, 1.0]).matches);
    }

    #[test]
    fn the_report_counts_and_finds_the_worst() {
        let report = compared(DType::I32, &[1.0, 100_001.0, 9.0], &[1.0, 100_000.0, 3.0]).to_string();
        assert_eq!(report, "y: 2 of 3 elements differ (exact); the worst, at [0, 2], is 9, not 3");
    }
}
