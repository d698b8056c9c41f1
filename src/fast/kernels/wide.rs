//! Element-wise operations that take or give 64-bit numbers. In their lanes, a boolean or an integer is the `i64` of the
//! same value, and a float the `f64`.

use super::lanes::MOST_OPERANDS;
use super::math::{wide_maximum, wide_minimum};
use crate::fast::simd::Word;
use crate::ir::views::{Comparison, Direction, Order};
use crate::ir::{Op, OpKind};
use crate::reference::{Cell, Codec, Rule};
use crate::tensor::DType;

pub type Lane = [u8; 8];

#[derive(Clone, Copy)]
pub enum Wide {
    Copy,
    Select,
    /// The op of this kind on `f64`.
    Float(OpKind),
    /// The op of this kind on `i64`.
    Int(OpKind),
    CompareFloats(Direction),
    CompareInts(Direction),
    IntToFloat,
    RoundToF32,
    WrapToI32,
    /// Any other, computed as the reference interpreter does, with the type of its result.
    ByRule(Rule, Codec),
}

impl Wide {
    /// `operand` is the type of the last operand. `None` if there is no kernel.
    pub fn of(op: &Op, operand: DType, result: DType) -> Option<Self> {
        use DType::{Bool, F32, F64, I32, I64};
        use OpKind::*;
        if !op.is_elementwise() || ![operand, result].iter().all(|dtype| [Bool, I32, I64, F32, F64].contains(dtype)) {
            return None;
        }
        Some(match (op.kind, operand, result) {
            (Select, ..) => Self::Select,
            (Convert, Bool | I32 | I64, I64) | (Convert, F32 | F64, F64) => Self::Copy,
            (Convert, Bool | I32 | I64, F64) => Self::IntToFloat,
            (Convert, F64, F32) => Self::RoundToF32,
            (Convert, I64, I32) => Self::WrapToI32,
            (Compare, I64, _) => Self::CompareInts(Comparison::of(op).direction),
            (Compare, F64, _) if !matches!(Comparison::of(op).order, Order::Total | Order::Weak) => {
                Self::CompareFloats(Comparison::of(op).direction)
            }
            (Add | Subtract | Multiply | Divide | Maximum | Minimum | Negate | Abs | Sqrt | Floor, F64, _) => {
                Self::Float(op.kind)
            }
            (Add | Subtract | Multiply | Divide | Remainder | Maximum | Minimum | And | Or | Xor, I64, _) => {
                Self::Int(op.kind)
            }
            _ => Self::ByRule(Rule::of(op, operand, result)?, Codec::of(result)),
        })
    }

    /// Roughly the cycles that eight lanes take.
    pub fn cost(self) -> usize {
        match self {
            Self::ByRule(..) => 200,
            Self::Int(OpKind::Divide | OpKind::Remainder) => 80,
            _ => 4,
        }
    }

    /// Operands beyond the operation's own are empty.
    #[inline(always)]
    pub fn apply(&self, operands: [&[Word]; MOST_OPERANDS], out: &mut [Word]) {
        use OpKind::*;
        let out: &mut [Lane] = out.as_flattened_mut().as_chunks_mut().0;
        let operands: [&[Lane]; MOST_OPERANDS] = operands.map(|words| words.as_flattened().as_chunks().0);
        macro_rules! each {
            ($($lanes:tt)+) => { super::lanes::each_lane!(operands, out, $($lanes)+) };
        }
        match *self {
            Self::Copy => each!(i64, |x| x),
            Self::Select => each!(i64, |choice, yes, no| if choice != 0 { yes } else { no }),
            Self::CompareFloats(direction) => super::lanes::compare_lanes!(f64 => i64, direction),
            Self::CompareInts(direction) => super::lanes::compare_lanes!(i64 => i64, direction),
            Self::IntToFloat => each!(i64, |x| x as f64),
            Self::RoundToF32 => each!(f64, |x| f64::from(x as f32)),
            Self::WrapToI32 => each!(i64, |x| i64::from(x as i32)),
            Self::Float(Add) => each!(f64, |x, y| x + y),
            Self::Float(Subtract) => each!(f64, |x, y| x - y),
            Self::Float(Multiply) => each!(f64, |x, y| x * y),
            Self::Float(Divide) => each!(f64, |x, y| x / y),
            Self::Float(Maximum) => each!(f64, |x, y| wide_maximum(x, y)),
            Self::Float(Minimum) => each!(f64, |x, y| wide_minimum(x, y)),
            Self::Float(Negate) => each!(f64, |x| -x),
            Self::Float(Abs) => each!(f64, |x| x.abs()),
            Self::Float(Sqrt) => each!(f64, |x| x.sqrt()),
            Self::Float(Floor) => each!(f64, |x| x.floor()),
            Self::Int(Add) => each!(i64, |x, y| x.wrapping_add(y)),
            Self::Int(Subtract) => each!(i64, |x, y| x.wrapping_sub(y)),
            Self::Int(Multiply) => each!(i64, |x, y| x.wrapping_mul(y)),
            Self::Int(Divide) => each!(i64, |x, y| if y == 0 { -1 } else { x.wrapping_div(y) }),
            Self::Int(Remainder) => each!(i64, |x, y| if y == 0 { x } else { x.wrapping_rem(y) }),
            Self::Int(Maximum) => each!(i64, |x, y| x.max(y)),
            Self::Int(Minimum) => each!(i64, |x, y| x.min(y)),
            Self::Int(And) => each!(i64, |x, y| x & y),
            Self::Int(Or) => each!(i64, |x, y| x | y),
            Self::Int(Xor) => each!(i64, |x, y| x ^ y),
            Self::Float(_) | Self::Int(_) => unreachable!("`Wide::of` admits no other kind"),
            Self::ByRule(ref rule, ref codec) => {
                for (index, lane) in out.iter_mut().enumerate() {
                    let cell =
                        |at: usize| Cell(operands[at].get(index).map_or(0, |&lane| i64::from_le_bytes(lane).into()));
                    *lane = (codec.round(rule.apply(cell(0), cell(1), cell(2))).0 as i64).to_le_bytes();
                }
            }
        }
    }
}
