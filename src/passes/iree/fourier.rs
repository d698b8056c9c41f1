//! Fourier transforms as real matrix products. IREE's own takes only a static real input whose length is a power of two.

use std::f64::consts::TAU;

use crate::ir::builder::Expr;
use crate::ir::views::{FftKind, Fourier};
use crate::ir::{Dim, Op, TensorType};
use crate::tensor::DType;

/// The longest axis that is transformed by a product, whose matrix has the square of that many elements.
const LONGEST: i64 = 4096;

/// Whether IREE compiles this transform as it is.
pub fn is_native(op: &Op, input: &TensorType) -> bool {
    let Fourier { kind, lengths } = Fourier::of(op);
    let is_power_of_two = matches!(lengths[..], [length] if length.unsigned_abs().is_power_of_two());
    kind == FftKind::FromReal && is_power_of_two && input.is_static() && input.dtype == DType::F32
}

#[derive(Clone, Copy)]
struct Parts<'b> {
    real: Expr<'b>,
    imaginary: Expr<'b>,
}

pub fn transform<'b>(op: &Op, x: Expr<'b>, ty: &TensorType) -> Option<Expr<'b>> {
    let Fourier { kind, lengths } = Fourier::of(op);
    if is_native(op, &x.ty()) || lengths.iter().any(|length| !(1..=LONGEST).contains(length)) {
        return None;
    }
    let is_inverse = kind.is_inverse();
    let is_to_real = !ty.dtype.is_complex();
    let mut parts = match x.dtype().is_complex() {
        true => Parts { real: x.real(), imaginary: x.imag() },
        false => Parts { real: x, imaginary: x.full_like(0) },
    };
    // The last axis comes last, so that a real result's symmetry is used only when it holds.
    for (axis, &length) in (x.rank() - lengths.len()..).zip(&lengths) {
        let grid = [x.dim(axis), ty.shape[axis].clone()];
        let [from, to] = [0, 1].map(|side| x.b.iota(DType::I64, &grid, side));
        let angles = ((from * to) % length).convert(parts.real.dtype()) * (TAU / length as f64);
        let mut scale = angles.full_like(if is_inverse { 1.0 / length as f64 } else { 1.0 });
        if is_to_real && axis == x.rank() - 1 {
            // Each frequency but the first and the middle one also stands for its mirror image.
            scale = (from.eq(0) | (from * 2).eq(Dim::Static(length))).select(scale, scale * 2.0);
        }
        let cosines = angles.cos() * scale;
        let sines = if is_inverse { angles.sin() } else { -angles.sin() } * scale;
        let times = |x: Expr<'b>, matrix| x.dot(matrix, [&[], &[]], [&[axis], &[0]]).move_axis(x.rank() - 1, axis);
        parts = Parts {
            real: times(parts.real, cosines) - times(parts.imaginary, sines),
            imaginary: times(parts.real, sines) + times(parts.imaginary, cosines),
        };
    }
    Some(if is_to_real { parts.real } else { parts.real.complex(parts.imaginary) })
}
