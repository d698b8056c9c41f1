//! Assertions, and the `check` ops of StableHLO's test suite with its tolerances.

use super::call::Call;
use super::kernels::layout::constant;
use super::scalar::{Cell, Codec, Reader};
use crate::error::Result;
use crate::ir::views::{Conventions, Tolerance, UlpRange};
use crate::ir::{OpKind as K, TensorType};
use crate::tensor::{Class, DType, Tensor};

const OP_TOLERANCE: f64 = 1e-4;
const CALL_TOLERANCE: f64 = 1e-3;
const CALL_ULPS: u64 = 3;

#[derive(Clone, Copy)]
enum Closeness {
    Equal,
    Within(f64),
    /// The least and most units in the last place.
    Ulps(u64, u64),
}

pub fn assert(call: &Call<'_>) -> Result<Vec<Tensor>> {
    if call.operands[0].as_bytes().contains(&0) {
        bail!(CheckFailed, "{}", call.op.assertion_message().unwrap_or("an assertion failed"));
    }
    Ok(Vec::new())
}

/// JAX's check on dimension sizes. Its message has `{0}`, `{1}` and so on for the other operands.
pub fn shape_assertion(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let Some((holds, values)) = call.operands.split_first() else { bail!(Invalid, "there is nothing to assert") };
    if holds.to_ints().contains(&0) {
        let mut message = Conventions::of(&call.op).error_message().unwrap_or("a shape assertion failed").to_owned();
        for (index, value) in values.iter().enumerate().filter(|(_, value)| !value.is_empty()) {
            message = message.replace(&format!("{{{index}}}"), &value.show(0));
        }
        bail!(CheckFailed, "{message}");
    }
    Ok(Vec::new())
}

pub fn check_op(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let closeness = match call.op.kind {
        K::CheckExpectEq | K::CheckExpectEqConst => Closeness::Equal,
        K::CheckExpectAlmostEq | K::CheckExpectAlmostEqConst => {
            Closeness::Within(Tolerance::of(&call.op).absolute.unwrap_or(OP_TOLERANCE))
        }
        K::CheckExpectClose => {
            let UlpRange { least, most } = UlpRange::of(&call.op);
            Closeness::Ulps(least as u64, most as u64)
        }
        _ => bail!(Unsupported, "this check needs the files of the upstream tool's probes"),
    };
    let expected = call.operands.get(1).cloned().map_or_else(|| constant(call.op.literal()), Ok)?;
    expect(&call.operands[0], &expected, closeness).map(|()| Vec::new())
}

/// `custom_call @check.NAME`; `None` if there is no such check.
pub fn check_call(name: &str, operands: &[Tensor]) -> Option<Result<Vec<Tensor>>> {
    let closeness = match name {
        "expect_eq" => Closeness::Equal,
        "expect_almost_eq" => Closeness::Within(CALL_TOLERANCE),
        "expect_close" => Closeness::Ulps(0, CALL_ULPS),
        "eq" => Closeness::Within(OP_TOLERANCE),
        _ => return None,
    };
    let [actual, expected] = operands else { return Some(Err(error!(Invalid, "a check takes two operands"))) };
    Some(expect(actual, expected, closeness).map(|()| vec![Tensor::from_ints(DType::Bool, [], &[1])]))
}

fn expect(actual: &Tensor, expected: &Tensor, closeness: Closeness) -> Result<()> {
    if TensorType::of(actual) != TensorType::of(expected) {
        bail!(CheckFailed, "the value is a {}, not a {}", TensorType::of(actual), TensorType::of(expected));
    }
    let dtype = actual.dtype();
    let got = Reader::new(actual);
    let wanted = Reader::new(expected);
    let part = Codec::of(dtype.real());
    let passes = |a: Cell, b: Cell| {
        let x = a.complex();
        let y = b.complex();
        let within = |x: f64, y: f64, tolerance| x == y || (x.is_nan() && y.is_nan()) || (x - y).abs() <= tolerance;
        match closeness {
            _ if !matches!(dtype.class(), Class::Float | Class::Complex) => a == b,
            Closeness::Equal => x == y,
            Closeness::Within(tolerance) => within(x.re, y.re, tolerance) && within(x.im, y.im, tolerance),
            Closeness::Ulps(least, most) => {
                (least..=most).contains(&ulps(&part, x.re, y.re).max(ulps(&part, x.im, y.im)))
            }
        }
    };
    let mut failing = (0..actual.len()).filter(|&index| !passes(got.get(index), wanted.get(index)));
    match failing.next() {
        None => Ok(()),
        Some(first) => {
            let count = failing.count() + 1;
            let at = actual.index_of(first);
            let got = actual.show(first);
            let wanted = expected.show(first);
            bail!(CheckFailed, "{count} of {} elements differ; at {at:?}: {got}, not {wanted}", actual.len())
        }
    }
}

/// How many representable values lie between two floats.
fn ulps(codec: &Codec, x: f64, y: f64) -> u64 {
    let rank = |value: f64| codec.encode(value.abs().into()) as i128 * if value < 0.0 { -1 } else { 1 };
    match x.is_finite() && y.is_finite() {
        true => rank(x).abs_diff(rank(y)) as u64,
        false if x == y || (x.is_nan() && y.is_nan()) => 0,
        false => u64::MAX,
    }
}
