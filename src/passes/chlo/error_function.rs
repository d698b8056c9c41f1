//! `erf`, `erfc` and `erf_inv`, for `f32` and `f64`.

use super::coefficients::*;
use super::polynomial;
use crate::ir::builder::Expr;
use crate::tensor::{DType, FloatFormat};

pub fn erf(x: Expr<'_>) -> Expr<'_> {
    if x.dtype() == DType::F64 {
        return x.abs().lt(1.0).select(erf_near_zero(x), 1.0 - erfc_away_from_zero(x));
    }
    // Beyond 4, the result rounds to 1.
    let x = x.clamp(-4.0, 4.0);
    (x * polynomial(x * x, ERF32_NUMERATOR) / polynomial(x * x, ERF32_DENOMINATOR)).clamp(-1.0, 1.0)
}

pub fn erfc(x: Expr<'_>) -> Expr<'_> {
    x.abs().lt(1.0).select(1.0 - erf_near_zero(x), erfc_away_from_zero(x))
}

fn erf_near_zero(x: Expr<'_>) -> Expr<'_> {
    match x.dtype() {
        DType::F64 => x * polynomial(x * x, ERF64_NUMERATOR) / polynomial(x * x, ERF64_DENOMINATOR),
        _ => x * polynomial(x * x, ERF32_NEAR_ZERO),
    }
}

fn erfc_away_from_zero(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    let exponent = -(x * x);
    let tail = if x.dtype() == DType::F64 {
        let ratio =
            |numerator, denominator| exponent.exp() * polynomial(size, numerator) / polynomial(size, denominator);
        let near = ratio(ERFC64_NEAR_NUMERATOR, ERFC64_NEAR_DENOMINATOR);
        size.lt(8.0).select(near, ratio(ERFC64_FAR_NUMERATOR, ERFC64_FAR_DENOMINATOR))
    } else {
        let series = |coefficients| polynomial(1.0 / (x * x), coefficients);
        exponent.exp() * (1.0 / size) * size.lt(2.0).select(series(ERFC32_NEAR), series(ERFC32_FAR))
    };
    let tail = tail.replace_where(exponent.lt(-FloatFormat::of(x.dtype()).max().ln()), 0.0);
    x.lt(0.0).select(2.0 - tail, tail)
}

pub fn erf_inv(x: Expr<'_>) -> Expr<'_> {
    let w = -(x * -x).log1p();
    let ratio = if x.dtype() == DType::F64 {
        let outer = w
            .lt(16.0)
            .select(polynomial(w.sqrt() - 3.25, ERF_INV64_MIDDLE), polynomial(w.sqrt() - 5.0, ERF_INV64_TAIL));
        w.lt(6.25).select(polynomial(w - 3.125, ERF_INV64_CENTRAL), outer)
    } else {
        w.lt(5.0).select(polynomial(w - 2.5, ERF_INV32_CENTRAL), polynomial(w.sqrt() - 3.0, ERF_INV32_TAIL))
    };
    ratio.replace_where(x.abs().eq(1.0), f64::INFINITY) * x
}
