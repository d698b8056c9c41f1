//! Functions without branches, so that loops over them vectorise.
//!
//! Each of the exponential family is computed in `f64` to about 36 bits and rounded once. So it is within one unit in the last
//! place of the reference interpreter's result, and nearly always the same.

use std::f64::consts::{LN_2, LOG2_E};

use crate::fast::simd::Isa;

/// `1 / n!` from n = 9 down to 2.
const TAYLOR: [f64; 8] =
    [1.0 / 362_880.0, 1.0 / 40_320.0, 1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5];
/// Adding this rounds to an integer, and leaves that integer plus the exponent bias in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
/// Beyond this, `exp` is zero or infinite in `f32`.
const SATURATED: f32 = 128.0;

/// A power of two and a small number, such that `exp(x) = power * (1 + small)`.
#[inline(always)]
fn exp_parts(isa: Isa, x: f32) -> (f64, f64) {
    let x = f64::from(x.clamp(-SATURATED, SATURATED));
    let rounded = isa.wide_mul_add(x, LOG2_E, ROUNDER);
    let rest = isa.wide_mul_add(rounded - ROUNDER, -LN_2, x);
    let mut series = TAYLOR[0];
    for coefficient in &TAYLOR[1..] {
        series = isa.wide_mul_add(series, rest, *coefficient);
    }
    (f64::from_bits(rounded.to_bits() << 52), isa.wide_mul_add(series, rest * rest, rest))
}

#[inline(always)]
fn wide_exp_m1(isa: Isa, x: f32) -> f64 {
    let (power, small) = exp_parts(isa, x);
    isa.wide_mul_add(power, small, power - 1.0)
}

#[inline(always)]
pub fn exp(isa: Isa, x: f32) -> f32 {
    let (power, small) = exp_parts(isa, x);
    isa.wide_mul_add(power, small, power) as f32
}

#[inline(always)]
pub fn exp_m1(isa: Isa, x: f32) -> f32 {
    (wide_exp_m1(isa, x) as f32).copysign(x)
}

#[inline(always)]
pub fn logistic(isa: Isa, x: f32) -> f32 {
    let (power, small) = exp_parts(isa, -x);
    (1.0 / isa.wide_mul_add(power, small, power + 1.0)) as f32
}

#[inline(always)]
pub fn tanh(isa: Isa, x: f32) -> f32 {
    let grown = wide_exp_m1(isa, 2.0 * x.abs());
    ((grown / (grown + 2.0)) as f32).copysign(x)
}

/// IEEE 754's `maximum`: NaN wins, and +0 is greater than -0.
#[inline(always)]
pub fn maximum(x: f32, y: f32) -> f32 {
    let one = if x > y { x } else { y };
    let other = if y > x { y } else { x };
    if x.is_nan() | y.is_nan() { f32::NAN } else { f32::from_bits(one.to_bits() & other.to_bits()) }
}

#[inline(always)]
pub fn minimum(x: f32, y: f32) -> f32 {
    let one = if x < y { x } else { y };
    let other = if y < x { y } else { x };
    if x.is_nan() | y.is_nan() { f32::NAN } else { f32::from_bits(one.to_bits() | other.to_bits()) }
}

#[inline(always)]
pub fn round_to_bf16(x: f32) -> f32 {
    let just_under_half_unless_odd = 0x7fff + (x.to_bits() >> 16 & 1);
    if x.is_nan() { f32::NAN } else { f32::from_bits(x.to_bits().wrapping_add(just_under_half_unless_odd) & !0xffff) }
}

#[inline(always)]
pub fn round_to_f16(x: f32) -> f32 {
    const OVERFLOW: f32 = 65536.0;
    const LEAST_NORMAL: f32 = 1.0 / 16384.0;
    let size = x.abs().clamp(0.0, OVERFLOW);
    // Adding a power of two that is 13 binary places larger pushes out the bits that `f16` lacks.
    let larger = f32::from_bits((size.to_bits() & f32::INFINITY.to_bits()).max(LEAST_NORMAL.to_bits())) * 8192.0;
    let rounded = size + larger - larger;
    if rounded >= OVERFLOW { f32::INFINITY } else { rounded }.copysign(x)
}
