//! Element-wise operations on blocks of 32-bit lanes. A boolean is a lane of 0 or 1.

use super::math;
use crate::fast::simd::{Isa, Word};
use crate::ir::{Op, OpKind};
use crate::tensor::DType;

pub const MOST_OPERANDS: usize = 4;

/// Which of less, equal, greater and unordered operands a comparison accepts.
#[derive(Clone, Copy, Debug)]
pub struct Accepted([bool; 4]);

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Copy,
    Select,
    /// The op of this kind on `f32`.
    Float(OpKind),
    /// The op of this kind on `i32`, or a bitwise one on booleans.
    Int(OpKind),
    /// A function that has no vector form, computed as the reference interpreter does.
    Scalar(fn(f64) -> f64),
    CompareFloats(Accepted),
    CompareInts(Accepted),
    IntToFloat,
    FloatToInt,
    LogicalNot,
    /// Keeps a number between two constants, as activations do.
    Bound(f32, f32),
    Square,
    Cube,
    /// `a * b + c`, rounded after each step.
    MulAdd,
    /// `(a - b) * c + d`, rounded after each step, as in batch and layer normalisation.
    Normalise,
}

impl Operation {
    /// `operand` is the type of the last operand. `None` if there is no kernel.
    pub fn of(op: &Op, operand: DType, result: DType) -> Option<Self> {
        use DType::{Bool, F32, I32, U8};
        use OpKind::*;
        Some(match (op.kind, operand, result) {
            (Select, F32 | I32 | Bool, _) => Self::Select,
            (Convert, I32 | Bool | U8, F32) => Self::IntToFloat,
            (Convert, F32, I32) => Self::FloatToInt,
            (Convert, Bool | U8, I32) | (Convert, F32, F32) | (BitcastConvert, F32 | I32, F32 | I32) => Self::Copy,
            (Compare, F32, _) if op.attrs.str("compare_type") != Some("TOTALORDER") => {
                Self::CompareFloats(Accepted::of(op)?)
            }
            (Compare, I32 | Bool, _) => Self::CompareInts(Accepted::of(op)?),
            (Not, Bool, _) => Self::LogicalNot,
            (And | Or | Xor, Bool | I32, _) => Self::Int(op.kind),
            (Add | Subtract | Multiply | Maximum | Minimum | Negate | Clamp, I32, _) => Self::Int(op.kind),
            (Add | Subtract | Multiply | Divide | Maximum | Minimum | Negate | Clamp | Abs | Sign, F32, _)
            | (Floor | Ceil | RoundNearestEven | RoundNearestAfz | Sqrt | Rsqrt | Power | IsFinite, F32, _)
            | (Exponential | ExponentialMinusOne | Logistic | Tanh, F32, _) => Self::Float(op.kind),
            (Log, F32, _) => Self::Scalar(f64::ln),
            (LogPlusOne, F32, _) => Self::Scalar(f64::ln_1p),
            (Sine, F32, _) => Self::Scalar(f64::sin),
            (Cosine, F32, _) => Self::Scalar(f64::cos),
            _ => return None,
        })
    }

    /// Roughly the cycles that eight lanes take.
    pub fn cost(self) -> usize {
        use OpKind::*;
        match self {
            Self::Scalar(_) | Self::Float(Power) => 200,
            Self::Float(Exponential | ExponentialMinusOne | Logistic | Tanh | Rsqrt) => 24,
            _ => 2,
        }
    }

    /// Operands beyond the operation's own are ignored.
    pub fn apply(self, isa: Isa, operands: [&[Word]; MOST_OPERANDS], out: &mut [Word]) {
        isa.run(
            #[inline(always)]
            |isa| self.apply_inline(isa, operands, out),
        );
    }

    #[inline(always)]
    fn apply_inline(self, isa: Isa, operands: [&[Word]; MOST_OPERANDS], out: &mut [Word]) {
        use OpKind::*;
        macro_rules! each {
            ($ty:ident, |$($name:ident),+| $value:expr) => {{
                let [$($name,)+ ..] = operands;
                $(let $name = &$name[..out.len()];)+
                for (index, lane) in out.iter_mut().enumerate() {
                    $(let $name = $ty::from_le_bytes($name[index]);)+
                    *lane = $value.to_le_bytes();
                }
            }};
        }
        match self {
            Self::Copy => out.copy_from_slice(&operands[0][..out.len()]),
            Self::Select => each!(u32, |choice, yes, no| if choice != 0 { yes } else { no }),
            Self::Scalar(function) => each!(f32, |x| function(x.into()) as f32),
            Self::CompareFloats(accepted) => each!(f32, |x, y| accepted.test(x < y, x == y, x > y)),
            Self::CompareInts(accepted) => each!(i32, |x, y| accepted.test(x < y, x == y, x > y)),
            Self::IntToFloat => each!(i32, |x| x as f32),
            Self::FloatToInt => each!(f32, |x| x as i32),
            Self::LogicalNot => each!(u32, |x| x ^ 1),
            Self::Bound(low, high) => each!(f32, |x| {
                let raised = if x <= low { low } else { x };
                if high < raised { high } else { raised }
            }),
            Self::Square => each!(f32, |x| x * x),
            Self::Cube => each!(f32, |x| f64::from(x).powi(3) as f32),
            Self::MulAdd => each!(f32, |a, b, c| a * b + c),
            Self::Normalise => each!(f32, |a, b, c, d| (a - b) * c + d),
            Self::Float(Add) => each!(f32, |x, y| x + y),
            Self::Float(Subtract) => each!(f32, |x, y| x - y),
            Self::Float(Multiply) => each!(f32, |x, y| x * y),
            Self::Float(Divide) => each!(f32, |x, y| x / y),
            Self::Float(Maximum) => each!(f32, |x, y| math::maximum(x, y)),
            Self::Float(Minimum) => each!(f32, |x, y| math::minimum(x, y)),
            Self::Float(Clamp) => each!(f32, |low, x, high| math::minimum(math::maximum(x, low), high)),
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
            Self::Float(Exponential) => each!(f32, |x| math::exp(isa, x)),
            Self::Float(ExponentialMinusOne) => each!(f32, |x| math::exp_m1(isa, x)),
            Self::Float(Logistic) => each!(f32, |x| math::logistic(isa, x)),
            Self::Float(Tanh) => each!(f32, |x| math::tanh(isa, x)),
            Self::Int(Add) => each!(i32, |x, y| x.wrapping_add(y)),
            Self::Int(Subtract) => each!(i32, |x, y| x.wrapping_sub(y)),
            Self::Int(Multiply) => each!(i32, |x, y| x.wrapping_mul(y)),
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

impl Accepted {
    fn of(op: &Op) -> Option<Self> {
        Some(Self(match op.attrs.str("comparison_direction")? {
            "EQ" => [false, true, false, false],
            "NE" => [true, false, true, true],
            "LT" => [true, false, false, false],
            "LE" => [true, true, false, false],
            "GT" => [false, false, true, false],
            "GE" => [false, true, true, false],
            _ => return None,
        }))
    }

    #[inline(always)]
    fn test(self, less: bool, equal: bool, greater: bool) -> u32 {
        let [if_less, if_equal, if_greater, if_unordered] = self.0;
        u32::from(less & if_less | equal & if_equal | greater & if_greater | !(less | equal | greater) & if_unordered)
    }
}
