//! Extremes and roundings without branches, so that loops over them vectorise.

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

/// `minimum(maximum(x, low), high)`, if neither bound is NaN, `low` is not -0, and `high` is no zero.
#[inline(always)]
pub fn bound(x: f32, low: f32, high: f32) -> f32 {
    let raised = if x <= low { low } else { x };
    if high < raised { high } else { raised }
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

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// The integer in a sum with [`ROUNDER`].
#[inline(always)]
pub fn integer_of(rounded: f32) -> i32 {
    rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// `x as i8`, which the compiler does one lane at a time.
#[inline(always)]
pub fn truncate_to_i8(x: f32) -> i32 {
    let whole = if x.is_nan() { 0.0 } else { x.clamp(-128.0, 127.0).trunc() };
    integer_of(whole + ROUNDER)
}

/// [`maximum`] of `f64`s.
#[inline(always)]
pub fn wide_maximum(x: f64, y: f64) -> f64 {
    if (x > y) | x.is_nan() | (x == y) & x.is_sign_positive() { x } else { y }
}

#[inline(always)]
pub fn wide_minimum(x: f64, y: f64) -> f64 {
    if (x < y) | x.is_nan() | (x == y) & x.is_sign_negative() { x } else { y }
}
