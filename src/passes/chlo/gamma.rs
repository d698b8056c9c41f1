//! The gamma function's relatives, for `f32` and `f64`.

use std::f64::consts::PI;

use super::coefficients::{EULER_MACLAURIN, LANCZOS};
use super::is_infinite;
use crate::ir::builder::Expr;
use crate::tensor::FloatFormat;

const LANCZOS_G: f64 = 7.0;
const LANCZOS_BASE: f64 = 0.999_999_999_999_809_9;
/// Terms of the zeta function's series that are summed before its tail is estimated.
const DIRECT_TERMS: usize = 10;

/// The parts of `gamma(z + 1) = sqrt(2 pi) t^(z + 1/2) exp(-t) series`, where `t = z + g + 1/2`.
///
/// It holds from `x = 1/2` on; below that `z + 1` is `1 - x`, for Euler's reflection formula.
struct Lanczos<'b> {
    is_reflected: Expr<'b>,
    z: Expr<'b>,
    t: Expr<'b>,
    log_t: Expr<'b>,
    series: Expr<'b>,
}

impl<'b> Lanczos<'b> {
    fn at(x: Expr<'b>) -> Self {
        let is_reflected = x.lt(0.5);
        let shift = LANCZOS_G + 0.5;
        let z = is_reflected.select(-x, x - 1.0);
        let series =
            LANCZOS.iter().zip(1..).fold(x.like(LANCZOS_BASE), |sum, (&term, k)| sum + term / (z + f64::from(k)));
        Self { is_reflected, z, t: shift + z, log_t: shift.ln() + (z / shift).log1p(), series }
    }
}

pub fn lgamma(x: Expr<'_>) -> Expr<'_> {
    let Lanczos { is_reflected, z, t, log_t, series } = Lanczos::at(x);
    // Factoring `log t` out keeps a large `z` from overflowing early.
    let direct = (2.0 * PI).ln() / 2.0 + (z + 0.5 - t / log_t) * log_t + series.log();
    // `|sin(pi x)|` is exact only for an argument reduced to [0, 1/2].
    let fraction = x.abs() - x.abs().floor();
    let log_sine = (PI * fraction.gt(0.5).select(1.0 - fraction, fraction)).sin().log();
    let reflected = log_sine.is_finite().select(PI.ln() - log_sine - direct, -log_sine);
    is_reflected.select(reflected, direct).replace_where(is_infinite(x), f64::INFINITY)
}

pub fn digamma(x: Expr<'_>) -> Expr<'_> {
    let Lanczos { is_reflected, z, t, log_t, series } = Lanczos::at(x);
    let slope = LANCZOS.iter().zip(1..).fold(x.like(0.0), |sum, (&term, k)| sum - term / (z + f64::from(k)).square());
    let direct = log_t + slope / series - LANCZOS_G / t;
    let angle = PI * (x + (x + 0.5).floor().abs());
    let reflected = direct - PI * angle.cos() / angle.sin();
    is_reflected.select(reflected, direct).replace_where(x.le(0.0) & is_whole(x), f64::NAN)
}

fn is_whole(x: Expr<'_>) -> Expr<'_> {
    x.eq(x.floor())
}

/// Hurwitz's zeta function, by the Euler-Maclaurin formula.
pub fn zeta<'b>(x: Expr<'b>, q: Expr<'b>) -> Expr<'b> {
    let mut base = q;
    let mut head = q.pow(-x);
    for _ in 1..DIRECT_TERMS {
        base = base + 1.0;
        head = head + base.pow(-x);
    }
    let base = base + 1.0;
    let next_term = base.pow(-x);
    let inverse_square = 1.0 / base.square();
    let mut corrections = x.like(0.0);
    for (&divisor, k) in EULER_MACLAURIN.iter().zip((1..EULER_MACLAURIN.len()).rev()) {
        let rising = (x + 2.0 * k as f64) * (x + (2.0 * k as f64 - 1.0));
        corrections = rising * (inverse_square * (corrections + 1.0 / divisor));
    }
    let corrections = x / base * (1.0 / EULER_MACLAURIN[EULER_MACLAURIN.len() - 1] + corrections);
    let whole = head + next_term * base / (x - 1.0) + next_term * (0.5 + corrections);
    let format = FloatFormat::of(x.dtype());
    let is_tail_negligible = next_term.abs().lt(head.abs() * (format.min_normal() * format.epsilon()));
    let at_pole = (is_whole(x) & (x % 2.0).eq(0.0)).select(x.like(f64::INFINITY), f64::NAN);
    whole
        .replace_where(is_tail_negligible, head)
        .replace_where(x.lt(1.0) | (q.le(0.0) & !is_whole(x)), f64::NAN)
        .replace_where(q.le(0.0) & is_whole(q), at_pole)
        .replace_where(x.eq(1.0), f64::INFINITY)
}

/// `(-1)^(n + 1) n! zeta(n + 1, x)`, for a natural number `n`.
pub fn polygamma<'b>(n: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    let general = (2.0 * (n % 2.0) - 1.0) * lgamma(n + 1.0).exp() * zeta(n + 1.0, x);
    n.eq(0.0).select(digamma(x), general).replace_where(!is_whole(n) | n.lt(0.0), f64::NAN)
}
