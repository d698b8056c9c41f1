use super::{Draw, holds};
use crate::ir::axes::{inverse, pick};
use crate::ir::builder::Expr;
use crate::ir::views::{CholeskyHalf, ConvDims, ConvWindow, FftKind, Fourier, Transposition, TriangularSystem};
use crate::ir::{Dim, OpKind, TensorType};
use crate::tensor::DType;

/// A tensor with the axes of `shape` in any order, and where each of those now is.
fn shuffled<'b>(draw: &Draw<'b>, is_complex: bool, shape: &[i64]) -> (Expr<'b>, Vec<usize>) {
    let order = draw.permutation(shape.len());
    (draw.real_or_complex(is_complex, &pick(shape, &order)), inverse(&order))
}

#[test]
fn products() {
    holds("dot_general", |draw| {
        let is_complex = draw.flag();
        let (lhs, left) = shuffled(draw, is_complex, &[2, 1, 3, 2, 2]);
        let (rhs, right) = shuffled(draw, is_complex, &[2, 1, 3, 2, 4, 2]);
        vec![lhs.dot(rhs, [&left[..2], &right[..2]], [&left[2..4], &right[2..4]])]
    });
    holds("a batch", |draw| vec![draw.batched(&[3, 2]).matmul(draw.real(&[2, 4]))]);
}

#[test]
fn convolutions() {
    for (feature_groups, batch_groups, most_dilation) in [(1, 1, 1), (1, 1, 2), (2, 1, 2), (1, 2, 2)] {
        holds("convolution", |draw| {
            let (x, input) = shuffled(draw, false, &[2 * batch_groups, 2 * feature_groups, 7, 8]);
            let (kernel, filter) = shuffled(draw, false, &[6, 2, 2, 3]);
            let output = draw.permutation(4);
            let dims = ConvDims {
                input_batch: input[0],
                input_feature: input[1],
                input_spatial: input[2..].to_vec(),
                kernel_output: filter[0],
                kernel_input: filter[1],
                kernel_spatial: filter[2..].to_vec(),
                output_batch: output[0],
                output_feature: output[1],
                output_spatial: output[2..].to_vec(),
                feature_groups: feature_groups as usize,
                batch_groups: batch_groups as usize,
            };
            let window = ConvWindow {
                strides: draw.ints(2, 1, 3),
                padding: vec![[draw.int(-1, 3), draw.int(-1, 3)], [draw.int(-1, 3), draw.int(-1, 3)]],
                input_dilations: draw.ints(2, 1, most_dilation),
                window_dilations: draw.ints(2, 1, most_dilation),
                is_reversed: vec![draw.flag(), draw.flag()],
            };
            let result = TensorType::new(DType::F64, vec![Dim::Unknown; 4]);
            vec![draw.b.op(OpKind::Convolution, &[x, kernel], window.added_to(dims.attrs()), Some(result))]
        });
    }
}

/// Two matrices with a heavy, real diagonal.
fn well_conditioned<'b>(draw: &Draw<'b>, is_complex: bool) -> Expr<'b> {
    let x = draw.real_or_complex(is_complex, &[2, 3, 3]);
    let [rows, columns] = [1, 2].map(|axis| draw.b.iota(DType::I32, &x.shape(), axis));
    rows.eq(columns).select(x.real().convert(x.dtype()) + 5, x)
}

#[test]
fn factorisations() {
    holds("cholesky", |draw| {
        let (x, lower) = (well_conditioned(draw, draw.flag()), draw.flag());
        let [rows, columns] = [1, 2].map(|axis| draw.b.iota(DType::I32, &x.shape(), axis));
        let is_defined = if lower { rows.ge(columns) } else { rows.le(columns) };
        vec![is_defined.select(draw.b.op(OpKind::Cholesky, &[x], CholeskyHalf { lower }.attrs(), None), 0)]
    });
    for transposition in [Transposition::None, Transposition::Plain, Transposition::Adjoint] {
        holds("triangular_solve", |draw| {
            let is_complex = draw.flag();
            let system = TriangularSystem {
                left_side: draw.flag(),
                lower: draw.flag(),
                unit_diagonal: draw.flag(),
                transposition,
            };
            let right = draw.real_or_complex(is_complex, if system.left_side { &[2, 3, 2] } else { &[2, 2, 3] });
            vec![draw.b.op(OpKind::TriangularSolve, &[well_conditioned(draw, is_complex), right], system.attrs(), None)]
        });
    }
}

#[test]
fn fourier_transforms() {
    for kind in [FftKind::Forward, FftKind::Inverse, FftKind::FromReal, FftKind::ToReal] {
        holds("fft", |draw| {
            let lengths = draw.ints(draw.int(1, 3) as usize, 2, 5);
            let mut shape = [&[2], &lengths[..]].concat();
            if kind == FftKind::ToReal {
                shape[lengths.len()] = shape[lengths.len()] / 2 + 1;
            }
            let x = draw.real_or_complex(kind != FftKind::FromReal, &shape);
            vec![draw.b.op(OpKind::Fft, &[x], Fourier { kind, lengths }.attrs(), None)]
        });
    }
}
