//! Contractions, each arranged as a stack of matrix products.

use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::elementwise::convert;
use super::layout::zeros;

use crate::error::Result;

use crate::ir::axes::pick;
use crate::ir::views::{DotDims, Equation, Side};
use crate::reference::call::Call;
use crate::tensor::strided::Layout;
use crate::tensor::{Class, DType, Tensor, checked_size, filled};

/// Multiply-adds in one thread's share of a product.
const WORK_PER_TASK: usize = 1 << 25;
/// Each task packs the right-hand matrix anew, which fewer rows would not repay.
const LEAST_ROWS_PER_TASK: usize = 128;
/// Elements of a right-hand matrix below which packing it for GEMM costs more than it saves.
const LEAST_PACKED: usize = 32;

/// The sizes of `batch` products of an `m` by `k` and a `k` by `n` matrix.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub batch: usize,
    pub m: usize,
    pub k: usize,
    pub n: usize,
}

/// The type in which a product is accumulated. Narrow floats round once, at the end.
pub fn accumulation_type(lhs: DType, rhs: DType, result: DType) -> DType {
    let is_double = [lhs, rhs, result].iter().any(|dtype| dtype.real() == DType::F64);
    match result.class() {
        Class::Complex if is_double => DType::C128,
        Class::Complex => DType::C64,
        Class::Float if is_double => DType::F64,
        Class::Float => DType::F32,
        _ => DType::I64,
    }
}

/// Multiplies row-major stacks of matrices, giving `[batch, m, n]`.
pub fn matmul(lhs: &Tensor, rhs: &Tensor, sizes: Sizes, dtype: DType) -> Result<Tensor> {
    let shape = [sizes.batch, sizes.m, sizes.n];
    let wide = accumulation_type(lhs.dtype(), rhs.dtype(), dtype);
    let count = checked_size(wide, &shape)? / wide.size();
    if count == 0 || sizes.k == 0 {
        return zeros(dtype, &shape);
    }
    let lhs = convert(lhs, wide)?;
    let rhs = convert(rhs, wide)?;
    let product = match wide {
        DType::F32 => stacked(&lhs, &rhs, sizes, |a, b, c, sizes| real(matrixmultiply::sgemm, a, b, c, sizes)),
        DType::F64 => stacked(&lhs, &rhs, sizes, |a, b, c, sizes| real(matrixmultiply::dgemm, a, b, c, sizes)),
        DType::C64 => stacked(&lhs, &rhs, sizes, plain::<Complex32>),
        DType::C128 => stacked(&lhs, &rhs, sizes, plain::<Complex64>),
        _ => stacked(&lhs, &rhs, sizes, plain::<Wrapping<i64>>),
    }?;
    convert(&product, dtype)
}

/// Runs `kernel` on each product, splitting the rows of a large one between threads.
fn stacked<T: Pod + Send + Sync>(
    lhs: &Tensor,
    rhs: &Tensor,
    sizes: Sizes,
    kernel: fn(&[T], &[T], &mut [T], Sizes),
) -> Result<Tensor> {
    let dtype = lhs.dtype();
    let lhs = lhs.pods::<T>();
    let rhs = rhs.pods::<T>();
    let Sizes { batch, m, k, n } = sizes;
    let mut result = filled(T::zeroed(), batch * m * n)?;
    let rows = (WORK_PER_TASK / (k * n)).max(LEAST_ROWS_PER_TASK);
    for ((a, b), c) in lhs.chunks(m * k).zip(rhs.chunks(k * n)).zip(result.chunks_mut(m * n)) {
        if m > rows {
            let tasks = a.par_chunks(rows * k).zip(c.par_chunks_mut(rows * n));
            tasks.for_each(|(a, c)| kernel(a, b, c, Sizes { m: a.len() / k, ..sizes }));
        } else {
            kernel(a, b, c, sizes);
        }
    }
    Ok(Tensor::from_pods(dtype, [batch, m, n], result))
}

fn plain<T: Copy + Mul<Output = T> + AddAssign>(a: &[T], b: &[T], c: &mut [T], Sizes { k, n, .. }: Sizes) {
    for (a_row, c_row) in a.chunks(k).zip(c.chunks_mut(n)) {
        for (&factor, b_row) in a_row.iter().zip(b.chunks(n)) {
            c_row.iter_mut().zip(b_row).for_each(|(sum, &term)| *sum += factor * term);
        }
    }
}

type Gemm<T> =
    unsafe fn(usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize);

fn real<T: Copy + From<f32> + Mul<Output = T> + AddAssign>(gemm: Gemm<T>, a: &[T], b: &[T], c: &mut [T], sizes: Sizes) {
    let Sizes { m, k, n, .. } = sizes;
    if k * n < LEAST_PACKED {
        return plain(a, b, c, sizes);
    }
    assert!(a.len() == m * k && b.len() == k * n && c.len() == m * n);
    let a = a.as_ptr();
    let b = b.as_ptr();
    let c = c.as_mut_ptr();
    let one = T::from(1.0);
    let zero = T::from(0.0);
    // SAFETY: the slices hold exactly these row-major matrices, and `c` is borrowed mutably, so it aliases neither.
    unsafe { gemm(m, k, n, one, a, k as isize, 1, b, n as isize, 1, zero, c, n as isize, 1) }
}

pub fn dot_general(call: &Call<'_>) -> Result<Tensor> {
    let [lhs, rhs] = &call.operands[..] else { bail!(Internal, "a scaled or sparse product was not decomposed") };
    let dims = DotDims::of_any_dot(&call.op, lhs.shape().len());
    let lhs_free = dims.free(Side::Lhs, lhs.shape().len());
    let rhs_free = dims.free(Side::Rhs, rhs.shape().len());
    let count = |tensor: &Tensor, axes: &[usize]| pick(tensor.shape(), axes).iter().product();
    let sizes = Sizes {
        batch: count(lhs, &dims.lhs_batching),
        m: count(lhs, &lhs_free),
        k: count(lhs, &dims.lhs_contracting),
        n: count(rhs, &rhs_free),
    };
    let lhs = lhs.transposed(&[dims.lhs_batching, lhs_free, dims.lhs_contracting].concat())?;
    let rhs = rhs.transposed(&[dims.rhs_batching, dims.rhs_contracting, rhs_free].concat())?;
    matmul(&lhs, &rhs, sizes, call.dtype())?.reshaped(call.shape()?)
}

/// `einsum`, and `unary_einsum` as the same with a scalar 1. Labels that the result lacks are summed over.
pub fn einsum(call: &Call<'_>) -> Result<Tensor> {
    let config = Equation::of(&call.op).text.replace(' ', "");
    let wrong = || error!(Invalid, "`{config}` does not fit the operands");
    let (inputs, output) = config.split_once("->").ok_or_else(wrong)?;
    let (left, right) = inputs.split_once(',').unwrap_or((inputs, ""));
    let one = Tensor::from_ints(call.dtype(), [], &[1]);
    let operands = [(left, &call.operands[0]), (right, call.operands.get(1).unwrap_or(&one))];
    let mut sizes = std::collections::BTreeMap::new();
    for (labels, operand) in operands {
        let mut pairs = labels.chars().zip(operand.shape());
        let agrees = pairs.all(|(label, &size)| label != '.' && *sizes.entry(label).or_insert(size) == size);
        if !agrees || labels.chars().count() != operand.shape().len() {
            return Err(wrong());
        }
    }
    let kept = |in_left, in_right| -> String {
        output.chars().filter(|&label| (left.contains(label), right.contains(label)) == (in_left, in_right)).collect()
    };
    let batch = kept(true, true);
    let rows = kept(true, false);
    let columns = kept(false, true);
    let summed: String = sizes.keys().filter(|&&label| !output.contains(label)).collect();
    if output.chars().count() + summed.chars().count() != sizes.len() || !kept(false, false).is_empty() {
        return Err(wrong());
    }
    let shape = |labels: &str| labels.chars().map(|label| sizes[&label]).collect::<Vec<_>>();
    // A repeated label takes a diagonal, and one that the tensor lacks repeats it.
    let arrange = |(labels, tensor): (&str, &Tensor), wanted: &str| {
        let strides = tensor.layout().strides;
        let stride =
            |label| labels.chars().zip(&strides).filter(|(own, _)| *own == label).map(|(_, stride)| stride).sum();
        tensor.view(&shape(wanted), &Layout { offset: 0, strides: wanted.chars().map(stride).collect() })
    };
    let lhs = arrange(operands[0], &format!("{batch}{rows}{summed}"))?;
    let rhs = arrange(operands[1], &format!("{batch}{summed}{columns}"))?;
    let order = format!("{batch}{rows}{columns}");
    let [batch, m, k, n] = [batch, rows, summed, columns].map(|labels| shape(&labels).iter().product());
    let product = matmul(&lhs, &rhs, Sizes { batch, m, k, n }, call.dtype())?.reshaped(shape(&order))?;
    arrange((&order, &product), output)
}
