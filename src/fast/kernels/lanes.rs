//! Element-wise operations on blocks of 32-bit lanes. A boolean is a lane of 0 or 1, a byte the `i32` of the same value,
//! and a 16-bit float is the `f32` of the same value.

use super::curve::Curve;
use super::math;
use super::wide::Wide;
use crate::fast::simd::{Isa, Word};
use crate::ir::views::{Comparison, Direction, Order};
use crate::ir::{Op, OpKind};
use crate::tensor::DType;

pub const MOST_OPERANDS: usize = 4;

pub const MOST_COEFFICIENTS: usize = 16;

#[derive(Clone, Copy)]
pub enum Operation {
    Copy,
    Select,
    /// The op of this kind on `f32`.
    Float(OpKind),
    /// The op of this kind on `i32`, or a bitwise one on booleans.
    Int(OpKind),
    Curve(Curve),
    /// On lanes of two words. A program has these alone, or none of them.
    Wide(Wide),
    /// A function that has no vector form, computed as the reference interpreter does.
    Scalar(fn(f64) -> f64),
    CompareFloats(Direction),
    CompareInts(Direction),
    IntToFloat,
    FloatToInt,
    FloatToI8,
    LogicalNot,
    RoundToBf16,
    RoundToF16,
    /// Keeps a number between two constants, as activations do.
    Bound(f32, f32),
    Square,
    Cube,
    /// `a * b + c`, rounded after each step.
    MulAdd,
    /// So many coefficients, from the highest power down, by Horner's rule and rounded after each step.
    Polynomial(usize, [f32; MOST_COEFFICIENTS]),
    /// `(a - b) * c + d`, rounded after each step, as in batch and layer normalisation.
    Normalise,
    /// `round(a * b) + c`, kept between two constants and converted to `i8`.
    Quantize(f32, f32),
}

pub fn is_narrow_float(dtype: DType) -> bool {
    matches!(dtype, DType::BF16 | DType::F16)
}

/// Sets each lane of `out` to a value of the operands' lanes, which are read as `$ty`.
macro_rules! each_lane {
    ($operands:ident, $out:ident, $ty:ident, |$($name:ident),+| $value:expr) => {{
        let [$($name,)+ ..] = $operands;
        $(let $name = &$name[..$out.len()];)+
        for (index, lane) in $out.iter_mut().enumerate() {
            $(let $name = $ty::from_le_bytes($name[index]);)+
            *lane = $value.to_le_bytes();
        }
    }};
}
pub(super) use each_lane;

/// For a function that has an `each!` of its own operands.
macro_rules! compare_lanes {
    ($ty:ident => $flag:ident, $direction:expr) => {
        match $direction {
            Direction::Eq => each!($ty, |x, y| $flag::from(x == y)),
            Direction::Ne => each!($ty, |x, y| $flag::from(x != y)),
            Direction::Lt => each!($ty, |x, y| $flag::from(x < y)),
            Direction::Le => each!($ty, |x, y| $flag::from(x <= y)),
            Direction::Gt => each!($ty, |x, y| $flag::from(x > y)),
            Direction::Ge => each!($ty, |x, y| $flag::from(x >= y)),
        }
    };
}
pub(super) use compare_lanes;

impl Operation {
    /// What must follow an operation whose result has this type.
    pub fn rounding(dtype: DType) -> Option<Self> {
        is_narrow_float(dtype).then_some(if dtype == DType::BF16 { Self::RoundToBf16 } else { Self::RoundToF16 })
    }

    /// `operand` is the type of the last operand. `None` if there is no kernel.
    pub fn of(op: &Op, operand: DType, result: DType) -> Option<Self> {
        use DType::{Bool, F32, I8, I32, U8};
        use OpKind::*;
        if operand.size() == 8 || result.size() == 8 {
            return Wide::of(op, operand, result).map(Self::Wide);
        }
        let has_narrow_float = is_narrow_float(operand) || is_narrow_float(result);
        let lane = |dtype| if is_narrow_float(dtype) { F32 } else { dtype };
        Some(match (op.kind, lane(operand), lane(result)) {
            // The lanes have other bits, and an integer or a fused sum would be rounded twice.
            (BitcastConvert | Fma, ..) | (Convert, I32, _) if has_narrow_float => return None,
            (Select, F32 | I32 | Bool, _) => Self::Select,
            (Convert, I32 | Bool | I8 | U8, F32) => Self::IntToFloat,
            (Convert, F32, I32) => Self::FloatToInt,
            (Convert, F32, I8) => Self::FloatToI8,
            (Convert, Bool | I8 | U8, I32) | (Convert, F32, F32) | (BitcastConvert, F32 | I32, F32 | I32) => Self::Copy,
            (Compare, F32, _) if !matches!(Comparison::of(op).order, Order::Total | Order::Weak) => {
                Self::CompareFloats(Comparison::of(op).direction)
            }
            (Compare, I32 | Bool, _) => Self::CompareInts(Comparison::of(op).direction),
            (Not, Bool, _) => Self::LogicalNot,
            (And | Or | Xor, Bool | I32, _) => Self::Int(op.kind),
            (Add | Subtract | Multiply | Divide | Remainder | Maximum | Minimum | Negate | Clamp, I32, _) => {
                Self::Int(op.kind)
            }
            (Add | Subtract | Multiply | Divide | Maximum | Minimum | Negate | Clamp | Abs | Sign, F32, _)
            | (Floor | Ceil | RoundNearestEven | RoundNearestAfz | Sqrt | Rsqrt | Power | IsFinite | Fma, F32, _) => {
                Self::Float(op.kind)
            }
            (Exponential, F32, _) => Self::Curve(Curve::Exp),
            (ExponentialMinusOne, F32, _) => Self::Curve(Curve::ExpMinusOne),
            (Logistic, F32, _) => Self::Curve(Curve::Logistic),
            (Tanh, F32, _) => Self::Curve(Curve::Tanh),
            (Exp2, F32, _) => Self::Scalar(f64::exp2),
            (Log2, F32, _) => Self::Scalar(f64::log2),
            (Log, F32, _) => Self::Scalar(f64::ln),
            (LogPlusOne, F32, _) => Self::Scalar(f64::ln_1p),
            (Sine, F32, _) => Self::Scalar(f64::sin),
            (Cosine, F32, _) => Self::Scalar(f64::cos),
            _ => return None,
        })
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Wide(_))
    }

    /// Roughly the cycles that eight lanes take.
    pub fn cost(self) -> usize {
        use OpKind::*;
        match self {
            Self::Scalar(_) | Self::Float(Power) => 200,
            Self::Wide(wide) => wide.cost(),
            Self::Int(Divide | Remainder) => 50,
            Self::Float(Rsqrt) => 24,
            Self::Curve(_) => 10,
            Self::Polynomial(count, _) => count,
            _ => 2,
        }
    }

    /// Operands beyond the operation's own are ignored.
    pub fn apply(&self, isa: Isa, operands: [&[Word]; MOST_OPERANDS], out: &mut [Word]) {
        isa.run(
            #[inline(always)]
            |isa| self.apply_inline(isa, operands, out),
        );
    }

    #[inline(always)]
    fn apply_inline(&self, isa: Isa, operands: [&[Word]; MOST_OPERANDS], out: &mut [Word]) {
        use OpKind::*;
        macro_rules! each {
            ($($lanes:tt)+) => { each_lane!(operands, out, $($lanes)+) };
        }
        match *self {
            Self::Copy => out.copy_from_slice(&operands[0][..out.len()]),
            Self::Curve(curve) => curve.apply(isa, Some(&operands[0][..out.len()]), out),
            Self::Wide(ref wide) => wide.apply(operands, out),
            Self::Select => each!(u32, |choice, yes, no| if choice != 0 { yes } else { no }),
            Self::Scalar(function) => each!(f32, |x| function(x.into()) as f32),
            Self::CompareFloats(direction) => compare_lanes!(f32 => u32, direction),
            Self::CompareInts(direction) => compare_lanes!(i32 => u32, direction),
            Self::IntToFloat => each!(i32, |x| x as f32),
            Self::FloatToInt => each!(f32, |x| x as i32),
            Self::FloatToI8 => each!(f32, |x| math::truncate_to_i8(x)),
            Self::LogicalNot => each!(u32, |x| x ^ 1),
            Self::Bound(low, high) => each!(f32, |x| math::bound(x, low, high)),
            Self::Quantize(low, high) => {
                each!(f32, |a, b, c| math::truncate_to_i8(math::bound((a * b).round_ties_even() + c, low, high)))
            }
            Self::RoundToBf16 => each!(f32, |x| math::round_to_bf16(x)),
            Self::RoundToF16 => each!(f32, |x| math::round_to_f16(x)),
            Self::Square => each!(f32, |x| x * x),
            Self::Cube => each!(f32, |x| f64::from(x).powi(3) as f32),
            Self::MulAdd => each!(f32, |a, b, c| a * b + c),
            Self::Polynomial(count, ref all) => in_groups::<64>(
                operands[0],
                out,
                #[inline(always)]
                |x| horner(&all[..count], x),
            ),
            Self::Normalise => each!(f32, |a, b, c, d| (a - b) * c + d),
            Self::Float(Add) => each!(f32, |x, y| x + y),
            Self::Float(Subtract) => each!(f32, |x, y| x - y),
            Self::Float(Multiply) => each!(f32, |x, y| x * y),
            Self::Float(Divide) => each!(f32, |x, y| x / y),
            Self::Float(Maximum) => each!(f32, |x, y| math::maximum(x, y)),
            Self::Float(Minimum) => each!(f32, |x, y| math::minimum(x, y)),
            Self::Float(Clamp) => each!(f32, |low, x, high| math::minimum(math::maximum(x, low), high)),
            Self::Float(Fma) => each!(f32, |a, b, c| a.mul_add(b, c)),
            Self::Float(Negate) => each!(f32, |x| -x),
            Self::Float(Abs) => each!(f32, |x| x.abs()),
            Self::Float(Sign) => each!(f32, |x| if x == 0.0 { x } else { x.signum() }),
            Self::Float(Floor) => each!(f32, |x| x.floor()),
            Self::Float(Ceil) => each!(f32, |x| x.ceil()),
            Self::Float(RoundNearestEven) => each!(f32, |x| x.round_ties_even()),
            Self::Float(RoundNearestAfz) => each!(f32, |x| x.round()),
            Self::Float(Sqrt) => each!(f32, |x| x.sqrt()),
            Self::Float(Rsqrt) => each!(f32, |x| (1.0 / f64::from(x).sqrt()) as f32),
            Self::Float(Power) => each!(f32, |x, y| f64::from(x).powf(y.into()) as f32),
            Self::Float(IsFinite) => each!(f32, |x| u32::from(x.is_finite())),
            Self::Int(Add) => each!(i32, |x, y| x.wrapping_add(y)),
            Self::Int(Subtract) => each!(i32, |x, y| x.wrapping_sub(y)),
            Self::Int(Multiply) => each!(i32, |x, y| x.wrapping_mul(y)),
            Self::Int(Divide) => each!(i32, |x, y| if y == 0 { -1 } else { x.wrapping_div(y) }),
            Self::Int(Remainder) => each!(i32, |x, y| if y == 0 { x } else { x.wrapping_rem(y) }),
            Self::Int(Maximum) => each!(i32, |x, y| x.max(y)),
            Self::Int(Minimum) => each!(i32, |x, y| x.min(y)),
            Self::Int(Clamp) => each!(i32, |low, x, high| x.max(low).min(high)),
            Self::Int(Negate) => each!(i32, |x| x.wrapping_neg()),
            Self::Int(And) => each!(i32, |x, y| x & y),
            Self::Int(Or) => each!(i32, |x, y| x | y),
            Self::Int(Xor) => each!(i32, |x, y| x ^ y),
            Self::Float(_) | Self::Int(_) => unreachable!("`Operation::of` admits no other kind"),
        }
    }
}

/// Applies `function` to so many lanes at a time that their long chains of arithmetic overlap.
#[inline(always)]
fn in_groups<const LANES: usize>(input: &[Word], out: &mut [Word], function: impl Fn([f32; LANES]) -> [f32; LANES])
where
    [f32; LANES]: bytemuck::Pod,
{
    let (groups, rest) = input[..out.len()].as_chunks::<LANES>();
    let (out_groups, out_rest) = out.as_chunks_mut::<LANES>();
    for (group, out) in groups.iter().zip(out_groups) {
        out.copy_from_slice(bytemuck::cast_slice(&function(bytemuck::pod_read_unaligned(group.as_flattened()))));
    }
    if !rest.is_empty() {
        let mut padded = [0.0; LANES];
        bytemuck::cast_slice_mut(&mut padded[..rest.len()]).copy_from_slice(rest);
        out_rest.copy_from_slice(bytemuck::cast_slice(&function(padded)[..rest.len()]));
    }
}

#[inline(always)]
fn horner<const LANES: usize>(coefficients: &[f32], x: [f32; LANES]) -> [f32; LANES] {
    let mut sums = [coefficients[0]; LANES];
    for &coefficient in &coefficients[1..] {
        for lane in 0..LANES {
            sums[lane] = sums[lane] * x[lane] + coefficient;
        }
    }
    sums
}
