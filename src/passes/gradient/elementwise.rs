//! The rules of element-wise ops. At a tie, the first operand of `maximum` or `minimum` wins, as in TensorFlow.

use std::f64::consts::LN_2;

use super::step::{Step, no_derivative, no_derivative_in};
use crate::error::Result;
use crate::ir::OpKind::*;
use crate::ir::builder::Expr;

pub fn gradient<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let (g, y, operands) = (step.cotangent, step.result, &step.operands[..]);
    let x = operands[position];
    let is_complex = x.dtype().is_complex();
    let only_where = |is_chosen: Expr<'b>| is_chosen.select(g, 0);
    let except_where = |is_passed_over: Expr<'b>| g.replace_where(is_passed_over, 0);
    Ok(match (step.op.kind, operands, position) {
        (Add | Convert | Real, _, _) | (Subtract | Remainder, _, 0) | (Fma, _, 2) => g,
        (Subtract | Negate, _, _) => -g,
        (ReducePrecision, _, _) => step.b.op(ReducePrecision, &[g], step.op.attrs.clone(), None),
        (Imag, _, _) if is_complex => g.like(0).complex(g),
        (Imag, _, _) => x.full_like(0),
        (Complex, _, 0) => g.real(),
        (Complex, _, _) => g.imag(),
        (Abs, _, _) if is_complex => g.convert(x.dtype()) * x.sign(),
        (Sign, _, _) => {
            ((g - y * (y.conj() * g).real().convert(x.dtype())) / x.abs().convert(x.dtype())).replace_where(x.eq(0), 0)
        }
        (Select, &[choice, ..], 1) => only_where(choice),
        (Select, &[choice, ..], _) => except_where(choice),
        (Maximum | Minimum | Clamp | Atan2 | Remainder | Cbrt, _, _) if is_complex => {
            return Err(no_derivative_in(step.op, "for complex numbers"));
        }
        (Maximum, &[a, b], 0) => only_where(a.ge(b)),
        (Maximum, &[a, b], _) => except_where(a.ge(b)),
        (Minimum, &[a, b], 0) => only_where(a.le(b)),
        (Minimum, &[a, b], _) => except_where(a.le(b)),
        (Clamp, &[low, value, high], 0) => only_where(value.lt(low) & low.le(high)),
        (Clamp, &[low, value, high], 1) => only_where(value.ge(low) & value.le(high)),
        (Clamp, &[low, value, high], _) => only_where(value.max(low).gt(high)),
        (Divide, &[_, divisor], 0) => g / divisor.conj(),
        (Log, _, _) => g / x.conj(),
        _ => g * slope(step, position).ok_or_else(|| no_derivative(step.op))?.conj(),
    })
}

/// The derivative of the result with respect to one operand.
fn slope<'b>(step: &Step<'_, 'b>, position: usize) -> Option<Expr<'b>> {
    let (x, y) = (step.operands[position], step.result);
    Some(match (step.op.kind, &step.operands[..], position) {
        (Multiply | Fma, operands, _) => operands[1 - position],
        (Divide, _, _) => -y / x,
        (Remainder, &[dividend, divisor], _) => ((y - dividend) / divisor).round_even(),
        (Power, &[base, exponent], 0) => (exponent * base.pow(exponent - 1)).replace_where(exponent.eq(0), 0),
        (Power, &[base, _], _) => {
            let has_logarithm = if base.dtype().is_complex() { base.ne(0) } else { base.gt(0) };
            has_logarithm.select(y * has_logarithm.select(base, 1).log(), 0)
        }
        (Atan2, &[rise, run], 0) => run / (rise.square() + run.square()),
        (Atan2, &[rise, run], _) => -rise / (rise.square() + run.square()),
        (Abs, _, _) => x.sign(),
        (Cbrt, _, _) => 1.0 / (y.square() * 3),
        (Cosine, _, _) => -x.sin(),
        (Sine, _, _) => x.cos(),
        (Tan, _, _) => y.square() + 1,
        (Tanh, _, _) => 1.0 - y.square(),
        (Exponential, _, _) => y,
        (Exp2, _, _) => y * LN_2,
        (ExponentialMinusOne, _, _) => x.exp(),
        (Log2, _, _) => 1.0 / (x * LN_2),
        (LogPlusOne, _, _) => 1.0 / (x + 1),
        (Logistic, _, _) => y * (1.0 - y),
        (Sqrt, _, _) => 0.5 / y,
        (Rsqrt, _, _) => y * y.square() * -0.5,
        _ => return None,
    })
}
