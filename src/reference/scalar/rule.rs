//! What each element-wise op does to one element.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use num_complex::Complex64 as C;

use super::{Cell, Codec, complex};
use crate::ir::views::{Comparison, Direction, FloatBits, Order};
use crate::ir::{Op, OpKind};
use crate::tensor::{Class, DType, FloatFormat};

/// An op for one element type. Its result is exact or an `f64`; storing it rounds or wraps.
#[derive(Clone, Copy)]
pub enum Rule {
    /// With the type's width in bits.
    Int(fn(i128, i128, u32) -> i128, u32),
    Real(fn(f64, f64) -> f64),
    Complex(fn(C, C) -> C),
    Cells(fn(Cell, Cell, Cell) -> Cell),
    /// With the order that it goes by, in which NaNs may have no place.
    Compare(fn(Cell, Cell) -> Option<Ordering>, Direction),
    Convert(Class, DType),
    Bitcast(Codec, Codec),
    ReducePrecision {
        format: FloatFormat,
        exponent_bits: i64,
        mantissa_bits: i64,
    },
}

impl Rule {
    /// `operand` is the type of the last operand. `None` if the op is not element-wise on that type.
    pub fn of(op: &Op, operand: DType, result: DType) -> Option<Self> {
        let kind = op.kind;
        let class = operand.class();
        Some(match (kind, class) {
            (OpKind::Select, _) => Self::Cells(|choice, yes, no| if choice.is_true() { yes } else { no }),
            (OpKind::Convert, _) => Self::Convert(class, result),
            (OpKind::BitcastConvert, _) if operand.bits() == result.bits() => {
                Self::Bitcast(Codec::of(operand), Codec::of(result))
            }
            (OpKind::Compare, _) => comparison(Comparison::of(op), class),
            (OpKind::Clamp, Class::Float) => {
                Self::Cells(|low, x, high| minimum(maximum(x.real(), low.real()), high.real()).into())
            }
            (OpKind::Clamp, Class::Complex) => {
                Self::Cells(|low, x, high| least(greatest(x.complex(), low.complex()), high.complex()).into())
            }
            (OpKind::Clamp, _) => Self::Cells(|low, x, high| Cell(x.0.max(low.0).min(high.0))),
            (OpKind::Fma, Class::Float) if operand == DType::F64 => {
                Self::Cells(|a, b, c| a.real().mul_add(b.real(), c.real()).into())
            }
            (OpKind::Fma, Class::Float) => Self::Cells(|a, b, c| sum_to_odd(a.real() * b.real(), c.real()).into()),
            (OpKind::IsFinite, Class::Float) => Self::Cells(|x, _, _| x.real().is_finite().into()),
            (OpKind::Complex, Class::Float) => Self::Complex(|re, im| C::new(re.re, im.re)),
            (OpKind::ReducePrecision, Class::Float) => {
                let FloatBits { exponent_bits, mantissa_bits } = FloatBits::of(op);
                Self::ReducePrecision { format: FloatFormat::of(operand), exponent_bits, mantissa_bits }
            }
            (OpKind::Add, Class::Bool) => Self::Int(|x, y, _| x | y, 1),
            (_, Class::Float) => Self::Real(real_rule(kind)?),
            (_, Class::Complex) => Self::Complex(complex_rule(kind)?),
            _ => Self::Int(integer_rule(kind)?, operand.bits()),
        })
    }

    /// Operands beyond the op's own are ignored.
    #[inline(always)]
    pub fn apply(&self, a: Cell, b: Cell, c: Cell) -> Cell {
        match self {
            Self::Int(rule, bits) => Cell(rule(a.0, b.0, *bits)),
            Self::Real(rule) => rule(a.real(), b.real()).into(),
            Self::Complex(rule) => rule(a.complex(), b.complex()).into(),
            Self::Cells(rule) => rule(a, b, c),
            Self::Compare(order, direction) => direction.accepts(order(a, b)).into(),
            Self::Convert(from, to) => convert(a, *from, *to),
            Self::Bitcast(from, to) => to.decode(from.encode(a)),
            Self::ReducePrecision { format, exponent_bits, mantissa_bits } => {
                reduce_precision(a.real(), *format, *exponent_bits, *mantissa_bits).into()
            }
        }
    }
}

/// Division by zero and shifts beyond the width give what XLA gives.
fn integer_rule(kind: OpKind) -> Option<fn(i128, i128, u32) -> i128> {
    fn unsigned(x: i128, bits: u32) -> i128 {
        x & ((1 << bits) - 1)
    }
    fn distance(y: i128, bits: u32) -> u32 {
        unsigned(y, bits).min(bits.into()) as u32
    }
    Some(match kind {
        OpKind::Abs => |x, _, _| x.abs(),
        OpKind::Add => |x, y, _| x.wrapping_add(y),
        OpKind::And => |x, y, _| x & y,
        OpKind::CountLeadingZeros => |x, _, bits| (unsigned(x, bits).leading_zeros() + bits - u128::BITS).into(),
        OpKind::Divide => |x, y, _| x.checked_div(y).unwrap_or(-1),
        OpKind::Maximum => |x, y, _| x.max(y),
        OpKind::Minimum => |x, y, _| x.min(y),
        OpKind::Multiply => |x, y, _| x.wrapping_mul(y),
        OpKind::Negate => |x, _, _| -x,
        OpKind::Not => |x, _, _| !x,
        OpKind::Or => |x, y, _| x | y,
        OpKind::Popcnt => |x, _, bits| unsigned(x, bits).count_ones().into(),
        OpKind::Power => |x, y, _| integer_power(x, y),
        OpKind::Remainder => |x, y, _| x.checked_rem(y).unwrap_or(x),
        OpKind::ShiftLeft => |x, y, bits| x << distance(y, bits),
        OpKind::ShiftRightArithmetic => {
            |x, y, bits| x << (i128::BITS - bits) >> (i128::BITS - bits) >> distance(y, bits)
        }
        OpKind::ShiftRightLogical => |x, y, bits| unsigned(x, bits) >> distance(y, bits),
        OpKind::Sign => |x, _, _| x.signum(),
        OpKind::Subtract => |x, y, _| x - y,
        OpKind::Xor => |x, y, _| x ^ y,
        _ => return None,
    })
}

fn integer_power(mut base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let mut result = 1i128;
    let mut exponent = exponent.unsigned_abs();
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}

fn real_rule(kind: OpKind) -> Option<fn(f64, f64) -> f64> {
    Some(match kind {
        OpKind::Abs => |x, _| x.abs(),
        OpKind::Add => |x, y| x + y,
        OpKind::Atan2 => f64::atan2,
        OpKind::Cbrt => |x, _| x.cbrt(),
        OpKind::Ceil => |x, _| x.ceil(),
        OpKind::Cosine => |x, _| x.cos(),
        OpKind::Divide => |x, y| x / y,
        OpKind::Exp2 => |x, _| x.exp2(),
        OpKind::Exponential => |x, _| x.exp(),
        OpKind::ExponentialMinusOne => |x, _| x.exp_m1(),
        OpKind::Floor => |x, _| x.floor(),
        OpKind::Imag => |_, _| 0.0,
        OpKind::Log => |x, _| x.ln(),
        OpKind::Log2 => |x, _| x.log2(),
        OpKind::LogPlusOne => |x, _| x.ln_1p(),
        OpKind::Logistic => |x, _| 1.0 / (1.0 + (-x).exp()),
        OpKind::Maximum => maximum,
        OpKind::Minimum => minimum,
        OpKind::Multiply => |x, y| x * y,
        OpKind::Negate => |x, _| -x,
        OpKind::Power => f64::powf,
        OpKind::Real => |x, _| x,
        OpKind::Remainder => |x, y| x % y,
        OpKind::RoundNearestAfz => |x, _| x.round(),
        OpKind::RoundNearestEven => |x, _| x.round_ties_even(),
        OpKind::Rsqrt => |x, _| 1.0 / x.sqrt(),
        OpKind::Sign => |x, _| if x == 0.0 { x } else { x.signum() },
        OpKind::Sine => |x, _| x.sin(),
        OpKind::Sqrt => |x, _| x.sqrt(),
        OpKind::Subtract => |x, y| x - y,
        OpKind::Tan => |x, _| x.tan(),
        OpKind::Tanh => |x, _| x.tanh(),
        _ => return None,
    })
}

fn complex_rule(kind: OpKind) -> Option<fn(C, C) -> C> {
    Some(match kind {
        OpKind::Abs => |z, _| z.norm().into(),
        OpKind::Add => |x, y| x + y,
        OpKind::Atan2 => complex::atan2,
        OpKind::Cbrt => |z, _| C::from_polar(z.norm().cbrt(), z.arg() / 3.0),
        OpKind::Cosine => |z, _| z.cos(),
        OpKind::Divide => complex::divide,
        OpKind::Exp2 => |z, _| complex::exp(z * LN_2),
        OpKind::Exponential => |z, _| complex::exp(z),
        OpKind::ExponentialMinusOne => |z, _| complex::exp_m1(z),
        OpKind::Imag => |z, _| z.im.into(),
        OpKind::Log => |z, _| z.ln(),
        OpKind::Log2 => |z, _| z.ln() / LN_2,
        OpKind::LogPlusOne => |z, _| complex::ln_1p(z),
        OpKind::Logistic => |z, _| complex::divide(C::ONE, complex::exp(-z) + 1.0),
        OpKind::Maximum => greatest,
        OpKind::Minimum => least,
        OpKind::Multiply => |x, y| x * y,
        OpKind::Negate => |z, _| -z,
        OpKind::Power => complex::power,
        OpKind::Real => |z, _| z.re.into(),
        OpKind::Rsqrt => |z, _| complex::divide(C::ONE, complex::sqrt(z)),
        OpKind::Sign => |z, _| complex::sign(z),
        OpKind::Sine => |z, _| z.sin(),
        OpKind::Sqrt => |z, _| complex::sqrt(z),
        OpKind::Subtract => |x, y| x - y,
        OpKind::Tan => |z, _| complex::tan(z),
        OpKind::Tanh => |z, _| complex::tanh(z),
        _ => return None,
    })
}

/// `x + y`, with its last bit set if it is inexact, so that rounding it to a narrower type rounds only once.
fn sum_to_odd(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let from_y = sum - x;
    let lost = (x - (sum - from_y)) + (y - from_y);
    match lost.partial_cmp(&0.0) {
        _ if sum.to_bits() & 1 == 1 => sum,
        Some(Ordering::Greater) => sum.next_up(),
        Some(Ordering::Less) => sum.next_down(),
        _ => sum,
    }
}

/// IEEE 754's `maximum`: NaN wins, and +0 is greater than -0.
fn maximum(x: f64, y: f64) -> f64 {
    if x > y || x.is_nan() || (x == y && x.is_sign_positive()) { x } else { y }
}

fn minimum(x: f64, y: f64) -> f64 {
    if x < y || x.is_nan() || (x == y && x.is_sign_negative()) { x } else { y }
}

fn greatest(x: C, y: C) -> C {
    if (x.re, x.im) > (y.re, y.im) { x } else { y }
}

fn least(x: C, y: C) -> C {
    if (x.re, x.im) < (y.re, y.im) { x } else { y }
}

/// An integer that orders floats as IEEE 754's `totalOrder` does.
pub fn total_order_key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn comparison(written: Comparison, class: Class) -> Rule {
    let order: fn(Cell, Cell) -> Option<Ordering> = match class {
        Class::Float if written.order == Order::Total => |x, y| Some(x.real().total_cmp(&y.real())),
        Class::Float if written.order == Order::Weak => |x, y| {
            let x = x.real();
            let y = y.real();
            x.partial_cmp(&y).or(Some(x.is_nan().cmp(&y.is_nan())))
        },
        Class::Float => |x, y| x.real().partial_cmp(&y.real()),
        Class::Complex => |x, y| (x.real(), x.complex().im).partial_cmp(&(y.real(), y.complex().im)),
        _ => |x, y| Some(x.0.cmp(&y.0)),
    };
    Rule::Compare(order, written.direction)
}

/// A float saturates to an integer type and NaN becomes 0, as in XLA.
fn convert(cell: Cell, from: Class, to: DType) -> Cell {
    match (matches!(from, Class::Float | Class::Complex), to.class()) {
        (true, Class::Bool) => (cell.real() != 0.0).into(),
        (false, Class::Bool) => cell.is_true().into(),
        (true, Class::Complex) | (false, Class::Signed | Class::Unsigned) => cell,
        (true, Class::Float) => cell.real().into(),
        (true, _) => {
            let (least, greatest) = to.int_range();
            Cell((cell.real() as i128).clamp(least, greatest))
        }
        (false, _) if cell.0.unsigned_abs() >> 53 == 0 => (cell.0 as i64 as f64).into(),
        (false, _) if to.real() == DType::F64 => (cell.0 as f64).into(),
        (false, _) => {
            // Folding the low bits into one keeps the `f64` exact, so that only storing it rounds.
            let magnitude = cell.0.unsigned_abs();
            let exact = magnitude & !0xfff | u128::from(magnitude & 0xfff != 0) << 11;
            (exact as f64 * cell.0.signum() as f64).into()
        }
    }
}

fn reduce_precision(value: f64, format: FloatFormat, exponent_bits: i64, mantissa_bits: i64) -> f64 {
    if !value.is_finite() || value == 0.0 {
        return if value.is_nan() && mantissa_bits == 0 { f64::INFINITY } else { value };
    }
    let mut rounded = value;
    if mantissa_bits < format.mantissa_bits.into() {
        let exponent = libm::ilogb(value.abs().max(format.min_normal()));
        let steps = libm::scalbn(value, mantissa_bits as i32 - exponent);
        // With no mantissa, a tie goes to the even exponent field.
        let keeps_exponent = mantissa_bits == 0 && steps.abs() == 1.5 && exponent % 2 != 0;
        let steps = if keeps_exponent { steps.trunc() } else { steps.round_ties_even() };
        rounded = libm::scalbn(steps, exponent - mantissa_bits as i32);
    }
    if exponent_bits < format.exponent_bits.into() {
        let bias = (1 << (exponent_bits - 1)) - 1;
        if rounded.abs() >= libm::scalbn(1.0, bias + 1) {
            return f64::INFINITY.copysign(value);
        }
        if rounded.abs() < libm::scalbn(1.0, 1 - bias) {
            return 0f64.copysign(value);
        }
    }
    rounded
}
