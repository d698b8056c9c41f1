//! Hyperbolic and inverse trigonometric functions, real and complex.

use std::f64::consts::{PI, SQRT_2};

use super::is_infinite;
use crate::ir::builder::Expr;
use crate::tensor::FloatFormat;

/// `exp(x) / 2` and `exp(-x) / 2`. Halving inside the exponential puts off its overflow.
fn half_exponentials(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let log_half = x.like(0.5f64.ln());
    ((x + log_half).exp(), (log_half - x).exp())
}

pub fn cosh(x: Expr<'_>) -> Expr<'_> {
    let (rising, falling) = half_exponentials(x);
    rising + falling
}

pub fn sinh(x: Expr<'_>) -> Expr<'_> {
    let (rising, falling) = half_exponentials(x);
    if x.dtype().is_complex() {
        return rising - falling;
    }
    // Near zero the difference cancels.
    let growth = x.expm1();
    x.abs().lt(1.0).select(0.5 * (growth + growth / (growth + 1.0)), rising - falling)
}

fn negated_where<'b>(condition: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    condition.select(-x, x)
}

fn parts(z: Expr<'_>) -> Option<(Expr<'_>, Expr<'_>)> {
    z.dtype().is_complex().then(|| (z.real(), z.imag()))
}

/// `sqrt(1 - x²)`, without the cancellation near 1.
fn complement(x: Expr<'_>) -> Expr<'_> {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

pub fn asin(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else {
        let half = z.atan2(1.0 + complement(z));
        return half + half;
    };
    let (adjacent, height) = asin_acos_kernel(x, y);
    x.atan2(adjacent).complex(negated_where(y.lt(0.0), height))
}

pub fn acos(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else { return complement(z).atan2(z) };
    let (adjacent, height) = asin_acos_kernel(x, y);
    adjacent.atan2(x).complex(negated_where(y.lt(0.0), -height))
}

pub fn asinh(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else {
        let size = z.abs();
        let limit = FloatFormat::of(z.dtype()).max().sqrt();
        let moderate = (size + size.square() / (1.0 + (1.0 + size.square()).sqrt())).log1p();
        return z.sign() * size.ge(limit).select(2f64.ln() + size.log(), moderate);
    };
    let (adjacent, height) = asin_acos_kernel(-y, x);
    negated_where(x.lt(0.0), height).complex(y.atan2(adjacent))
}

pub fn acosh(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else {
        let root = (z - 1.0).sqrt();
        let limit = FloatFormat::of(z.dtype()).max() / 2.0;
        return z.ge(limit).select(2f64.ln() + z.log(), (root * ((z + 1.0).sqrt() + root)).log1p());
    };
    let (adjacent, height) = asin_acos_kernel(x, y);
    height.complex(negated_where(y.lt(0.0), adjacent.atan2(x)))
}

pub fn atan(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else { return z.atan2(1.0) };
    let (real, imaginary) = complex_atanh(-y, x);
    imaginary.complex(-real)
}

pub fn atanh(z: Expr<'_>) -> Expr<'_> {
    let Some((x, y)) = parts(z) else {
        return ((z.log1p() - (-z).log1p()) * 0.5).replace_where(z.abs().gt(1.0), f64::NAN);
    };
    let (real, imaginary) = complex_atanh(x, y);
    real.complex(imaginary)
}

/// The real part is `log1p(4|x| / ((1 - |x|)² + y²)) / 4`, whose ratio has simpler forms where the squares overflow.
fn complex_atanh<'b>(x: Expr<'b>, y: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    let size = x.abs();
    let dominance = 2.0 / FloatFormat::of(x.dtype()).epsilon() + 2.0;
    let is_moderate = size.lt(dominance * dominance) & y.abs().lt(dominance * dominance);
    let gap = 1.0 - size;
    let balanced = (1.0 / (size / y + y / size) / y).replace_where(is_infinite(x) | is_infinite(y), 0.0);
    let large = (y.abs() * dominance).lt(size).select(1.0 / size, balanced);
    let ratio = is_moderate.select(size / (gap.square() + y.square()), large);
    let angle = is_moderate.select((y + y).atan2(gap * (1.0 + size) - y.square()), y.ge(0.0).select(y.like(PI), -PI));
    (negated_where(x.lt(0.0), (4.0 * ratio).log1p()) * 0.25, angle * 0.5)
}

/// `sqrt(a² + b²)` for operands that are not negative, without overflow.
fn hypot<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let larger = a.max(b);
    let smaller = a.min(b);
    let ratio = (smaller / larger).square();
    let factor = (1.0 + ratio).sqrt();
    let unequal = (factor.eq(1.0) & ratio.gt(0.0)).select(larger + larger * ratio / 2.0, larger * factor);
    larger.eq(smaller).select(SQRT_2 * larger, unequal)
}

/// For `asin(x + iy)`: the side against which `x` gives the real part's tangent, and the imaginary part's size.
///
/// This follows Hull, Fairgrieve and Tang, "Implementing the complex arcsine and arccosine functions using
/// exception handling" (1997). With `a` the mean distance to 1 and -1, the two are `sqrt(a² - x²)` and `acosh(a)`.
pub fn asin_acos_kernel<'b>(x: Expr<'b>, y: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    let format = FloatFormat::of(x.dtype());
    let [x, y] = [x, y].map(Expr::abs);
    let safe_max = format.max().sqrt() / 8.0;
    let safe_min = format.min_normal().sqrt() * 4.0;
    let above = x + 1.0;
    let below = x - 1.0;
    let far = hypot(above, y);
    let near = hypot(below.abs(), y);
    let a = 0.5 * (far + near);

    // `a - x` and `a - 1` would cancel, so they are rewritten as sums of positive terms.
    let half_sum = 0.5 * (a + x);
    let half_y2 = 0.5 * y.square();
    let inside = (half_sum * (y.square() / (far + above) + (near - below))).sqrt();
    let outside = y * (half_sum / (far + above) + half_sum / (near + below)).sqrt();
    let adjacent = x.max(y).ge(safe_max).select(y, x.le(1.0).select(inside, outside));

    let shared = half_y2 / (far + above);
    let excess_inside = a.le(1.5).select(shared + half_y2 / (near - below), a - 1.0);
    let excess = x.ge(1.0).select(shared + 0.5 * (near + below), excess_inside);
    let moderate = (excess + (excess * (a + 1.0)).sqrt()).log1p();
    let nearly_real = y / (-(above * below)).sqrt();
    let height = (y.lt(safe_min) & x.lt(1.0)).select(nearly_real, moderate);

    // Far out, `a` is `|z|` and `acosh(a)` is `log(2a)`.
    let is_y_large = y.ge(x.lt(safe_max * 1e12).select(x.like(safe_max * 1e-6), safe_max * 100.0));
    let slope = (is_y_large & y.is_finite()).select(x / y, 0.0);
    let distant = 2f64.ln() + is_y_large.select(y, x).log() + 0.5 * slope.square().log1p();
    (adjacent, (is_y_large | x.ge(safe_max)).select(distant, height))
}
