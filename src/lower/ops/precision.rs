//! The precision in which TensorFlow's kernels compute.

use super::common::*;

/// Computes on 16-bit floats in `float32` and rounds once, as TensorFlow's kernels do.
pub fn in_float32<'a>(x: Expr<'a>, compute: impl FnOnce(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    compute(widened(x)).convert(x.dtype())
}

pub fn widened(x: Expr) -> Expr {
    if x.dtype().is_float() && x.dtype().bits() < 32 { x.convert(DType::F32) } else { x }
}
