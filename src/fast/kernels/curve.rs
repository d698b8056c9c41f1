//! The exponential function and the activations that are made of it, in `f32` and without branches.
//!
//! The coefficients are minimax fits. `docs/engines.md` has each function's error.

use std::f32::consts::LOG2_E;

use super::math::{ROUNDER, integer_of};
use crate::fast::simd::{Isa, Word};

/// `(exp(r) - 1 - r) / r²` for `|r| <= ln(2) / 2`, from the highest power down.
const EXP_SERIES: [f32; 5] = [0.0013882518, 0.008366538, 0.0416672, 0.16666543, 0.49999997];
/// `ln(2)` in two parts, of which the first has so few bits that its multiples are exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.1219444e-4];
/// `exp` is zero from the first down, and infinite from the second up.
const EXP_RANGE: [f32; 2] = [-104.0, 89.0];
/// Beyond this, adding 1 to `exp` changes nothing.
const ONE_IS_LOST: f32 = 20.0;

/// The normal distribution's tail beyond `a` is `exp(-a² / 2) * t * series(t)`, where `t = 1 / (1 + rate * a)`.
const TAIL_RATE: f32 = 0.3125;
const TAIL_SERIES: [f32; 8] =
    [0.030262614, -0.113626435, 0.10010157, 0.034582026, 0.08356226, 0.11664189, 0.12373505, 0.12474106];
/// `2 √(2 / π)`, and 0.044715 times that.
const TANH_GELU: [f32; 2] = [1.595_769_2, 0.071_354_814];

/// So many lanes are computed at a time, so that their long chains of arithmetic overlap.
const GROUP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    Exp,
    ExpMinusOne,
    Logistic,
    Tanh,
    /// `x * logistic(x)`.
    Swish,
    Gelu,
    TanhGelu,
}

impl Curve {
    /// Writes the function's value of each number of `input`, or else of those that `out` has.
    pub fn apply(self, isa: Isa, input: Option<&[Word]>, out: &mut [Word]) {
        let (groups, rest) = out.as_chunks_mut();
        let input = input.map(<[Word]>::as_chunks);
        self.apply_to_groups(isa, input.map_or(&[], |(groups, _)| groups), groups);
        if !rest.is_empty() {
            let mut padded = [[[0; 4]; GROUP]];
            padded[0][..rest.len()].copy_from_slice(input.map_or(rest, |(_, rest)| rest));
            self.apply_to_groups(isa, &[], &mut padded);
            rest.copy_from_slice(&padded[0][..rest.len()]);
        }
    }

    fn apply_to_groups(self, isa: Isa, input: &[[Word; GROUP]], groups: &mut [[Word; GROUP]]) {
        macro_rules! each {
            (|$x:ident| $value:expr) => {
                for (index, group) in groups.iter_mut().enumerate() {
                    let mut lanes: [f32; GROUP] = bytemuck::cast(*input.get(index).unwrap_or(group));
                    for lane in &mut lanes {
                        let $x = *lane;
                        *lane = $value;
                    }
                    // Opaque, so that the lanes are vectorised and not the groups.
                    *std::hint::black_box(group) = bytemuck::cast(lanes);
                }
            };
        }
        isa.run(
            #[inline(always)]
            |isa| match self {
                Self::Exp => each!(|x| exp(isa, x)),
                Self::ExpMinusOne => each!(|x| if x > ONE_IS_LOST { exp(isa, x) } else { small_exp_m1(isa, x) }),
                Self::Logistic => each!(|x| logistic(isa, x)),
                Self::Tanh => each!(|x| tanh(isa, x)),
                Self::Swish => each!(|x| x * logistic(isa, x)),
                Self::Gelu => each!(|x| x * normal_distribution(isa, x)),
                Self::TanhGelu => each!(|x| x * logistic(isa, x * isa.mul_add(x * x, TANH_GELU[1], TANH_GELU[0]))),
            },
        );
    }
}

#[inline(always)]
fn horner<const COUNT: usize>(isa: Isa, coefficients: [f32; COUNT], x: f32) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = isa.mul_add(sum, x, *coefficient);
    }
    sum
}

/// An integer and a small number, such that `exp(x) = 2^integer * (1 + small)`.
#[inline(always)]
fn exp_parts(isa: Isa, x: f32) -> (i32, f32) {
    let rounded = isa.mul_add(x, LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = isa.mul_add(whole, -LN_2[1], isa.mul_add(whole, -LN_2[0], x));
    (integer_of(rounded), isa.mul_add(horner(isa, EXP_SERIES, rest), rest * rest, rest))
}

/// For the exponent of a normal number.
#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

#[inline(always)]
fn exp(isa: Isa, x: f32) -> f32 {
    let (integer, small) = exp_parts(isa, if EXP_RANGE[1] < x { EXP_RANGE[1] } else { x });
    // In two factors, as the result may be subnormal or just short of infinite.
    let half = power_of_two(integer >> 1);
    let result = isa.mul_add(half, small, half) * power_of_two(integer - (integer >> 1));
    if x <= EXP_RANGE[0] { 0.0 } else { result }
}

/// `exp(x)` for an `x` that is not positive.
#[inline(always)]
fn decay(isa: Isa, x: f32) -> f32 {
    const RAISED: i32 = 32;
    let (integer, small) = exp_parts(isa, x);
    let raised = power_of_two(integer.wrapping_add(RAISED));
    let result = isa.mul_add(raised, small, raised) * power_of_two(-RAISED);
    if x <= EXP_RANGE[0] { 0.0 } else { result }
}

/// `exp(x) - 1`, for an `x` up to [`ONE_IS_LOST`].
#[inline(always)]
fn small_exp_m1(isa: Isa, x: f32) -> f32 {
    let (integer, small) = exp_parts(isa, x.clamp(-ONE_IS_LOST, ONE_IS_LOST));
    let power = power_of_two(integer);
    isa.mul_add(power, small, power - 1.0).copysign(x)
}

#[inline(always)]
fn logistic(isa: Isa, x: f32) -> f32 {
    let decayed = decay(isa, -x.abs());
    (if x < 0.0 { decayed } else { 1.0 }) / (1.0 + decayed)
}

#[inline(always)]
fn tanh(isa: Isa, x: f32) -> f32 {
    let grown = small_exp_m1(isa, 2.0 * x.abs());
    (grown / (grown + 2.0)).copysign(x)
}

#[inline(always)]
fn normal_distribution(isa: Isa, x: f32) -> f32 {
    let t = 1.0 / isa.mul_add(x.abs(), TAIL_RATE, 1.0);
    let tail = decay(isa, -0.5 * x * x) * (t * horner(isa, TAIL_SERIES, t));
    if x < 0.0 { tail } else { 1.0 - tail }
}
