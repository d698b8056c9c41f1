//! Comparing as `numpy.allclose` does, with NaN equal to NaN and integers and strings exact.

use std::fmt;

use num_complex::Complex64;
use serde::Serialize;

use super::RelativeError;
use crate::error::Result;
use crate::model::Port;
use crate::tensor::files::{Role, Values, read_feeds};
use crate::tensor::{DType, FloatFormat, Tensor};

const BLOCK_ELEMENTS: usize = 1 << 12;

/// An element passes if `|got - wanted| <= atol + rtol * |wanted|`. What is absent suits the dtype.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tolerance {
    /// The relative tolerance.
    pub rtol: Option<f64>,
    /// The absolute tolerance.
    pub atol: Option<f64>,
}

impl Tolerance {
    /// `None` leaves a tolerance at what suits the dtype.
    pub fn new(rtol: Option<f64>, atol: Option<f64>) -> Self {
        Self { rtol, atol }
    }

    /// Reads an `rtol` or an `atol`. The error says what to give instead.
    pub fn parse(text: &str) -> Result<f64, &'static str> {
        let value = text.trim().parse().ok();
        value.filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("give a finite number, 0 or more")
    }

    /// The relative and the absolute tolerance for elements of this type.
    pub(crate) fn for_type(self, dtype: DType) -> (f64, f64) {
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

/// Why agreeing on a tensor shows nothing about the computation that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Vacuity {
    /// It has no elements.
    Empty,
    /// All its elements are NaN.
    AllNan,
}

impl Vacuity {
    pub(crate) fn of(tensor: &Tensor) -> Option<Self> {
        if tensor.is_empty() {
            return Some(Self::Empty);
        }
        let is_all_nan = tensor.dtype() != DType::String
            && blocks(tensor).all(|block| block.to_complex().iter().all(|element| element.is_nan()));
        is_all_nan.then_some(Self::AllNan)
    }
}

impl fmt::Display for Vacuity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Empty { "empty" } else { "all NaN" })
    }
}

/// How one output compares with its expected value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The output's key.
    pub key: String,
    /// Whether it has the expected type, and every element is within the tolerance.
    pub matches: bool,
    /// The relative tolerance that was used.
    pub rtol: f64,
    /// The absolute tolerance that was used.
    pub atol: f64,
    /// As computed.
    pub shape: Vec<usize>,
    /// As expected.
    pub expected_shape: Vec<usize>,
    /// How many were computed.
    pub elements: usize,
    /// How many of them are outside the tolerance.
    pub differing: usize,
    /// The element that is furthest outside the tolerance, or nearest to leaving it.
    pub worst: Option<WorstElement>,
    /// Set if the two match without showing anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vacuous: Option<Vacuity>,
    /// The largest error among the finite elements.
    #[serde(skip)]
    pub largest_error: Option<f64>,
    /// Set for a quantized module, whose outputs are held to this as wholes, and not to a tolerance for each element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative: Option<RelativeError>,
}

/// An element of an output, beside its expected value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstElement {
    /// Its place.
    pub index: Vec<usize>,
    /// As computed.
    pub got: String,
    /// As expected.
    pub expected: String,
}

/// Reads recorded outputs, in the types of `outputs`. The file need not have them all.
pub fn read_expected(values: &Values, outputs: &[Port]) -> Result<Vec<Option<Tensor>>> {
    let slots = outputs.iter().map(Port::slot).collect::<Result<Vec<_>>>()?;
    let mut expected = vec![None; slots.len()];
    read_feeds(std::slice::from_ref(values), &slots, Role::Output, &mut expected)?;
    if !outputs.is_empty() && expected.iter().all(Option::is_none) {
        return Err(match values {
            Values::File(path) => error!(Usage, "the file holds no array to compare with").in_file(path),
            Values::Tensors(_) => error!(Usage, "there is no expected tensor to compare with"),
        });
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

pub fn compare(key: &str, got: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Comparison {
    let (rtol, atol) = tolerance.for_type(got.dtype());
    let comparable = got.shape() == expected.shape() && got.dtype() == expected.dtype();
    let errors = if comparable { Errors::between(got, expected, rtol, atol) } else { Errors::default() };
    let matches = comparable && errors.differing == 0;
    let element = |at| WorstElement { index: got.index_of(at), got: got.show(at), expected: expected.show(at) };
    Comparison {
        key: key.to_owned(),
        matches,
        rtol,
        atol,
        shape: got.shape().to_vec(),
        expected_shape: expected.shape().to_vec(),
        elements: got.len(),
        differing: if comparable { errors.differing } else { got.len() },
        worst: errors.worst_position.map(element),
        vacuous: if matches { Vacuity::of(got) } else { None },
        largest_error: errors.largest,
        relative: None,
    }
}

/// The elements in order, in flat pieces that are cheap to widen.
fn blocks(tensor: &Tensor) -> impl Iterator<Item = Tensor> {
    let dtype = tensor.dtype();
    let block =
        move |bytes: &[u8]| Tensor::new(dtype, [bytes.len() / dtype.size()], tensor.data().slice_ref(bytes)).ok();
    tensor.as_bytes().chunks(BLOCK_ELEMENTS * dtype.size()).filter_map(block)
}

/// An element's excess is its error over what is allowed for it, so that more than 1 is a mismatch.
#[derive(Default)]
struct Errors {
    seen: usize,
    differing: usize,
    worst_excess: f64,
    worst_position: Option<usize>,
    largest: Option<f64>,
}

impl Errors {
    fn between(got: &Tensor, expected: &Tensor, rtol: f64, atol: f64) -> Self {
        let mut errors = Self::default();
        if let (Ok(got), Ok(expected)) = (got.string_list(), expected.string_list()) {
            // Strings have no distance, so the first that differs is the worst.
            let mut differing =
                got.iter().zip(expected.iter()).enumerate().filter(|(_, (got, expected))| got != expected);
            errors.worst_position = differing.next().map(|(position, _)| position);
            errors.differing = usize::from(errors.worst_position.is_some()) + differing.count();
            return errors;
        }
        for (got, expected) in blocks(got).zip(blocks(expected)) {
            if got.dtype() == DType::F32 && errors.are_no_worse(&got, &expected, rtol, atol) {
                errors.seen += got.len();
            } else if got.dtype().real().is_float() {
                for (got, expected) in got.to_complex().into_iter().zip(expected.to_complex()) {
                    errors.add_float(got, expected, rtol, atol);
                }
            } else {
                for (got, expected) in got.to_ints().into_iter().zip(expected.to_ints()) {
                    let error = got.abs_diff(expected) as f64;
                    errors.add(error, 2.0 * error);
                }
            }
        }
        errors
    }

    /// Whether these `f32`s would change nothing but the count. That is quick to see, and true of most blocks.
    fn are_no_worse(&self, got: &Tensor, expected: &Tensor, rtol: f64, atol: f64) -> bool {
        /// Keeps clear of the roundings by which a product and a quotient may disagree.
        const MARGIN: f64 = 0.999;
        let Some(largest) = self.largest else { return false };
        let share = self.worst_excess.min(1.0) * MARGIN;
        let [got, expected] = [got, expected].map(|tensor| tensor.as_bytes().as_chunks().0);
        got.iter().zip(expected).fold(true, |all, (&got, &expected)| {
            let [got, expected] = [got, expected].map(|word| f64::from(f32::from_le_bytes(word)));
            let error = (got - expected).abs();
            all & (error <= largest) & ((error == 0.0) | (error < share * (atol + rtol * expected.abs())))
        })
    }

    fn add_float(&mut self, got: Complex64, expected: Complex64, rtol: f64, atol: f64) {
        if got == expected || (got.is_nan() && expected.is_nan()) {
            self.add(if got.is_finite() { 0.0 } else { f64::NAN }, 0.0);
        } else if got.is_finite() && expected.is_finite() {
            let error = (got - expected).norm();
            self.add(error, error / (atol + rtol * expected.norm()));
        } else {
            self.add(f64::NAN, f64::INFINITY);
        }
    }

    fn add(&mut self, error: f64, excess: f64) {
        self.differing += usize::from(excess > 1.0);
        if excess > 0.0 && excess >= self.worst_excess {
            self.worst_excess = excess;
            self.worst_position = Some(self.seen);
        }
        if error.is_finite() {
            self.largest = Some(self.largest.map_or(error, |largest| largest.max(error)));
        }
        self.seen += 1;
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, rtol, atol, shape, expected_shape, elements, differing, .. } = self;
        let bounds =
            if (*rtol, *atol) == (0.0, 0.0) { "exact".into() } else { format!("rtol {rtol:e}, atol {atol:e}") };
        match &self.worst {
            _ if shape != expected_shape => write!(f, "{key}: the shape is {shape:?}, not {expected_shape:?}"),
            _ if let Some(vacuity) = self.vacuous => write!(f, "{key}: {vacuity} on both sides, which shows nothing"),
            _ if let Some(RelativeError { error, most }) = self.relative => {
                let side = if self.matches { "within" } else { "over" };
                write!(
                    f,
                    "{key}: the relative error of its {elements} elements is {error:.2e}, {side} the limit of {most}"
                )
            }
            _ if self.matches => write!(f, "{key}: all {elements} elements match ({bounds})"),
            Some(WorstElement { index, got, expected }) => write!(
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
    fn only_a_match_of_nothing_but_nan_or_of_nothing_is_vacuous() {
        let mut values = vec![f64::NAN; BLOCK_ELEMENTS + 1];
        assert_eq!(compared(DType::F32, &values, &values).vacuous, Some(Vacuity::AllNan));
        values[BLOCK_ELEMENTS] = 1.0;
        assert_eq!(compared(DType::F32, &values, &values).vacuous, None);
        assert_eq!(compared(DType::I32, &[], &[]).vacuous, Some(Vacuity::Empty));
        assert_eq!(compared(DType::F32, &[f64::NAN], &[1.0]).vacuous, None);
    }

    #[test]
    fn the_worst_element_is_found_beyond_the_first_block() {
        let expected = vec![1.0; 2 * BLOCK_ELEMENTS + 3];
        let mut got = expected.clone();
        got[5] = 2.0;
        got[BLOCK_ELEMENTS + 7] = 4.0;
        let comparison = compared(DType::F32, &got, &expected);
        assert_eq!((comparison.differing, comparison.largest_error), (2, Some(3.0)));
        assert_eq!(comparison.worst.unwrap().index, [0, BLOCK_ELEMENTS + 7]);
    }

    #[test]
    fn a_mismatch_counts_after_a_worse_one() {
        let mut expected = vec![1.0; 5 * BLOCK_ELEMENTS];
        let mut got = expected.clone();
        got[5] = 9.0;
        got[BLOCK_ELEMENTS] = 1.000_12;
        got[2 * BLOCK_ELEMENTS] = f64::NAN;
        expected[3 * BLOCK_ELEMENTS] = f64::INFINITY;
        got[4 * BLOCK_ELEMENTS] = 1.000_1;
        assert_eq!(compared(DType::F32, &got, &expected).differing, 4);
    }

    #[test]
    fn the_report_counts_and_finds_the_worst() {
        let report = compared(DType::I32, &[1.0, 100_001.0, 9.0], &[1.0, 100_000.0, 3.0]).to_string();
        assert_eq!(report, "y: 2 of 3 elements differ (exact); the worst, at [0, 2], is 9, not 3");
    }
}
