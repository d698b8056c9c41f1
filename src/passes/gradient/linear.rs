//! The rules of products, factorisations and transforms.

use super::step::Step;
use crate::ir::axes::{inverse, pick};
use crate::ir::builder::{Expr, Padding};
use crate::ir::views::{CholeskyHalf, DotDims, FftKind, Fourier, Side, Transposition, TriangularSystem};
use crate::ir::{Dim, OpKind};
use crate::tensor::DType;

pub fn dot<'b>(step: &Step<'_, 'b>, position: usize) -> Expr<'b> {
    let side = Side::BOTH[position];
    let (g, x) = (step.cotangent, step.operands[position]);
    let other = step.operands[side.other().operand()].convert(g.dtype()).conj();
    let dims = DotDims::of_any_dot(step.op, step.operands[0].rank());
    let (own_free, other_free) = (dims.free(side, x.rank()), dims.free(side.other(), other.rank()));

    let batch: Vec<usize> = (0..dims.lhs_batching.len()).collect();
    let first_of_other = batch.len() + if side == Side::Lhs { own_free.len() } else { 0 };
    let of_other: Vec<usize> = (first_of_other..).take(other_free.len()).collect();
    // What remains of the other factor is its contracting axes, in its own order.
    let summed = pick(dims.contracting(side), &inverse(dims.contracting(side.other())));
    let other_batch = dims.batching(side.other());
    // The factors keep their sides, so that in a plain matrix product nothing is transposed.
    let (product, axes) = match side {
        Side::Lhs => (g.dot(other, [&batch, other_batch], [&of_other, &other_free]), [own_free, summed]),
        Side::Rhs => (other.dot(g, [other_batch, &batch], [&other_free, &of_other]), [summed, own_free]),
    };
    product.transpose(&inverse(&[dims.batching(side), &axes.concat()].concat()))
}

fn adjoint(x: Expr) -> Expr {
    x.matrix_transpose().conj()
}

/// For each element of a stack of matrices, how far it is right of the diagonal.
fn offsets(x: Expr) -> Expr {
    let index = |from_end: usize| x.b.iota(DType::I32, &x.shape(), x.rank().saturating_sub(from_end));
    index(1) - index(2)
}

fn solved<'b>(matrix: Expr<'b>, right: Expr<'b>, system: &TriangularSystem) -> Expr<'b> {
    matrix.b.op(OpKind::TriangularSolve, &[matrix, right], system.attrs(), None)
}

pub fn triangular_solve<'b>(step: &Step<'_, 'b>, position: usize) -> Expr<'b> {
    let system = TriangularSystem::of(step.op);
    let (matrix, transposition) = match (step.operands[0], system.transposition) {
        (matrix, Transposition::Adjoint) => (matrix, Transposition::None),
        (matrix, Transposition::Plain) => (matrix.conj(), Transposition::None),
        (matrix, _) => (matrix, Transposition::Adjoint),
    };
    let of_right = solved(matrix, step.cotangent, &TriangularSystem { transposition, ..system });
    if position == 1 {
        return of_right;
    }
    let solution = adjoint(step.result);
    let as_applied = -if system.left_side { of_right.matmul(solution) } else { solution.matmul(of_right) };
    let whole = match system.transposition {
        Transposition::Adjoint => adjoint(as_applied),
        Transposition::Plain => as_applied.matrix_transpose(),
        _ => as_applied,
    };
    let into_triangle = if system.lower { -offsets(whole) } else { offsets(whole) };
    into_triangle.ge(i64::from(system.unit_diagonal)).select(whole, 0)
}

/// Only the triangle that is read gets a gradient.
pub fn cholesky<'b>(step: &Step<'_, 'b>) -> Expr<'b> {
    let as_lower = |x: Expr<'b>| if CholeskyHalf::of(step.op).lower { x } else { adjoint(x) };
    let lower_part = |x: Expr<'b>| offsets(x).le(0).select(x, 0);
    let half_diagonal = |x: Expr<'b>| lower_part(offsets(x).eq(0).select(x * 0.5, x));
    let factor = lower_part(as_lower(step.result));
    let system =
        |left_side, transposition| TriangularSystem { left_side, lower: true, unit_diagonal: false, transposition };
    let middle = half_diagonal(adjoint(factor).matmul(lower_part(as_lower(step.cotangent))));
    let from_left = solved(factor, middle, &system(true, Transposition::Adjoint));
    let both = solved(factor, from_left, &system(false, Transposition::None));
    as_lower(half_diagonal(both + adjoint(both)))
}

pub fn fourier<'b>(step: &Step<'_, 'b>) -> Expr<'b> {
    let Fourier { kind, lengths } = Fourier::of(step.op);
    let g = step.cotangent;
    let count: f64 = lengths.iter().map(|&length| length as f64).product();
    let (last, length) = (g.rank().saturating_sub(1), lengths.last().copied().unwrap_or(0));
    let transform =
        |x: Expr<'b>, kind| step.b.op(OpKind::Fft, &[x], Fourier { kind, lengths: lengths.clone() }.attrs(), None);
    match kind {
        FftKind::Forward => transform(g, FftKind::Inverse) * count,
        FftKind::Inverse => transform(g, FftKind::Forward) / count,
        FftKind::FromReal => {
            let all_bins = g.pad_axis(0, last, Padding::edges(0, Dim::Static(length) - g.dim(last)));
            transform(all_bins, FftKind::Inverse).real() * count
        }
        FftKind::ToReal => {
            // Each bin but the first and the middle one also stands for its mirror image.
            let spectrum = transform(g, FftKind::FromReal);
            let bins = step.b.range(DType::I64, &spectrum.dim(last));
            let copies = (bins.eq(0) | (bins * 2).eq(length)).select(g.like(1.0 / count), 2.0 / count);
            spectrum * copies.convert(spectrum.dtype())
        }
    }
}
