//! The ops of recent opsets, spelled with older ones so that older consumers can read a module.

use std::f64::consts::{LN_2, LOG2_E};

use super::chlo::widened;
use super::dot_operands::plain_product;
use crate::error::Result;
use crate::ir::builder::{Direction, Expr};
use crate::ir::op_spec::{Opset, WEAK_ORDER};
use crate::ir::views::FloatBits;
use crate::ir::{Attrs, Op, OpKind, Type};
use crate::tensor::{DType, FloatFormat};

/// The opset that an op needs, if it has an older form.
pub fn introduced_in(op: &Op) -> Option<Opset> {
    let versions = op.kind.spec().versions;
    match op.kind {
        OpKind::Exp2 | OpKind::Log2 | OpKind::Fma => versions.first().copied(),
        OpKind::Compare if op.compares_weakly() => Some(WEAK_ORDER),
        _ if op.is_scaled_or_sparse_dot() => versions.last().copied(),
        _ => None,
    }
}

/// Emits the older form of a verified op whose result has the type `declared`.
pub fn older_form<'b>(op: &Op, operands: &[Expr<'b>], declared: &Type) -> Result<Expr<'b>> {
    if op.is_scaled_or_sparse_dot() {
        return plain_product(op, operands, declared);
    }
    let b = operands[0].b;
    // The operands have one shape, which their types may not show, so nothing is to be broadcast.
    let shape = operands[0].shape();
    let real = |operand: &Expr<'b>| match operand.ty().quantization {
        Some(_) => operand.unary(OpKind::UniformDequantize).assume_shape(&shape),
        None => operand.assume_shape(&shape),
    };
    let result = match (op.kind, operands.iter().map(real).collect::<Vec<_>>().as_slice()) {
        (OpKind::Exp2, &[x]) => widened([x], |[x]| exp2(x)),
        (OpKind::Log2, &[x]) => widened([x], |[x]| log2(x)),
        (OpKind::Fma, &[x, y, addend]) => fma(x, y, addend),
        (OpKind::Compare, &[x, y]) if let Some(direction) = op.direction() => compare_weakly(direction, x, y),
        _ => bail!(Internal, "{} has no older form", op.name()),
    };
    let declared = declared.tensor()?;
    let result = match declared.quantization {
        Some(_) => b.op(OpKind::UniformQuantize, &[result], Attrs::new(), Some(declared.clone())),
        None => result,
    };
    b.status().map(|()| result)
}

/// Unlike `exp(x ln 2)`, a power is exact for whole numbers.
fn exp2(x: Expr<'_>) -> Expr<'_> {
    if x.dtype().is_complex() { (x * LN_2).exp() } else { x.like(2.0).pow(x) }
}

/// Exact for powers of two, since a floor or a ceiling often follows.
fn log2(x: Expr<'_>) -> Expr<'_> {
    let log = x.log();
    if x.dtype().is_complex() {
        return (log.real() * LOG2_E).complex(log.imag() * LOG2_E);
    }
    let estimate = log * LOG2_E;
    let whole = estimate.round_even();
    exp2(whole).eq(x).select(whole, estimate)
}

/// The product is not rounded, which programs rely on to find the error of another product.
fn fma<'b>(x: Expr<'b>, y: Expr<'b>, addend: Expr<'b>) -> Expr<'b> {
    let dtype = x.dtype();
    if dtype == DType::F64 {
        return fma_of_doubles(x, y, addend);
    }
    let twice_as_precise = if dtype == DType::F32 { DType::F64 } else { DType::F32 };
    let [x, y, addend] = [x, y, addend].map(|operand| operand.convert(twice_as_precise));
    (x * y + addend).convert(dtype)
}

/// There is no wider type, so this adds up the exact products of the factors' halves, and what each addition loses.
fn fma_of_doubles<'b>(x: Expr<'b>, y: Expr<'b>, addend: Expr<'b>) -> Expr<'b> {
    let [(x_high, x_low), (y_high, y_low)] = [x, y].map(halves);
    let mut sum = addend;
    let mut lost = addend.like(0.0);
    for term in [x_high * y_high, x_high * y_low, x_low * y_high, x_low * y_low] {
        let next = sum + term;
        let from_sum = next - term;
        lost = lost + ((sum - from_sum) + (term - (next - from_sum)));
        sum = next;
    }
    let precise = sum + lost;
    // The halves of an infinity are no numbers, and their products lose the sign of a zero.
    (precise.is_finite() & x.ne(0.0) & y.ne(0.0)).select(precise, x * y + addend)
}

/// Two doubles that add up to `x`, each with half its precision.
fn halves(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let format = FloatFormat::of(DType::F64);

    // One more bit is implied by the format.
    let attrs =
        FloatBits { exponent_bits: format.exponent_bits.into(), mantissa_bits: (format.mantissa_bits / 2 - 1).into() }
            .attrs();
    let high = x.b.op(OpKind::ReducePrecision, &[x], attrs, None);
    (high, x - high)
}

/// Compares as NumPy sorts: all NaNs are equal, and greater than any number.
pub fn compare_weakly<'b>(direction: Direction, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    if !x.dtype().is_float() {
        return x.compare(direction, y);
    }
    let at_most = |x: Expr<'b>, y: Expr<'b>| x.le(y) | y.is_nan();
    let equal = || x.eq(y) | (x.is_nan() & y.is_nan());
    match direction {
        Direction::Eq => equal(),
        Direction::Ne => !equal(),
        Direction::Le => at_most(x, y),
        Direction::Ge => at_most(y, x),
        Direction::Gt => !at_most(x, y),
        Direction::Lt => !at_most(y, x),
    }
}
