//! Matrix products.

use super::common::*;

pub const RULES: &[Rule] = &[
    one("MatMul", mat_mul),
    one("SparseMatMul", product_skipping_zeros),
    one("BatchMatMul BatchMatMulV2 BatchMatMulV3", batch_mat_mul),
    one("SparseTensorDenseMatMul", sparse_product),
];

pub fn mat_mul(n: Site) -> Result<Expr> {
    product(n.inputs(), [n.bool("transpose_a")?, n.bool("transpose_b")?])
}

pub fn batch_mat_mul(n: Site) -> Result<Expr> {
    let adjoint = [n.bool("adj_x")?, n.bool("adj_y")?];
    let dtype = n.dtype(if n.has("Tout") { "Tout" } else { "T" })?;
    product([0, 1].map(|side| if adjoint[side] { n.input(side).conj() } else { n.input(side) }.convert(dtype)), adjoint)
}

/// TensorFlow skips the zeros of a side that is called sparse, so they make no NaN of the other side's infinities.
fn product_skipping_zeros<'a>(n: Site<'a>) -> Result<Expr<'a>> {
    let [a, b] = n.inputs().map(|x| x.convert(DType::F32));
    let transposed = [n.bool("transpose_a")?, n.bool("transpose_b")?];
    let a_is_sparse = n.bool("a_is_sparse")?;
    let b_is_sparse = n.bool("b_is_sparse")?;
    if !a_is_sparse && !b_is_sparse {
        return product([a, b], transposed);
    }
    let (sparse, dense) = if a_is_sparse { (a, b) } else { (b, a) };
    let multiply = |sparse, dense| product(if a_is_sparse { [sparse, dense] } else { [dense, sparse] }, transposed);
    let is_finite = dense.is_finite();
    let infinite_signs = (is_finite | dense.is_nan()).select(dense.like(0), dense.sign());
    let finite_part = multiply(sparse, is_finite.select(dense, infinite_signs))?;
    // The terms that are not finite sum to an infinity if all are infinities of one sign, and else to NaN.
    let count = multiply(sparse.ne(0).convert(DType::F32), (!is_finite).convert(DType::F32))?;
    let balance = multiply(sparse.sign(), infinite_signs)?;
    let other_part = balance.abs().eq(count).select(balance * f64::INFINITY, f64::NAN);
    Ok(count.eq(0).select(finite_part, finite_part + other_part))
}

/// Multiplies two stacks of matrices whose leading axes broadcast.
fn product([a, b]: [Expr; 2], transposed: [bool; 2]) -> Result<Expr> {
    let rows_a = a.axis(-2)?;
    let rows_b = b.axis(-2)?;
    let inner_a = usize::from(!transposed[0]);
    let inner_b = usize::from(transposed[1]);
    if rows_b == 0 {
        return Ok(a.dot(b, [&[], &[]], [&[rows_a + inner_a], &[inner_b]]));
    }
    let [a, b] = broadcast_stacks([a, b])?;
    let batch: Vec<usize> = (0..a.rank().saturating_sub(2)).collect();
    Ok(a.dot(b, [&batch, &batch], [&[batch.len() + inner_a], &[batch.len() + inner_b]]))
}

/// Broadcasts all but the last two axes.
pub fn broadcast_stacks([a, b]: [Expr; 2]) -> Result<[Expr; 2]> {
    let batch = a.b.broadcast_shapes(&a.shape()[..a.axis(-2)?], &b.shape()[..b.axis(-2)?])?;
    Ok([a, b].map(|x| x.broadcast_to(&[&batch, &x.shape()[x.rank() - 2..]].concat())))
}

fn sparse_product(n: Site) -> Result<Expr> {
    let [indices, mut values, _, mut dense] = n.inputs();
    let shape = n.sizes(2)?;
    ensure!(shape.len() == 2, "the sparse matrix has rank {}", shape.len());
    let row_axis = usize::from(n.bool("adjoint_a")?);
    if row_axis == 1 {
        values = values.conj();
    }
    if n.bool("adjoint_b")? {
        dense = dense.conj().matrix_transpose();
    }
    let rows = indices.at(1, row_axis as i64);
    let columns = indices.at(1, 1 - row_axis as i64);
    n.check_range(rows, &shape[row_axis]);
    n.check_range(columns, &dense.dim(0));
    let zeros = n.b.full(dense.dtype(), &[shape[row_axis].clone(), dense.dim(1)], 0.0);
    Ok(zeros.put(0, rows, dense.take(0, columns) * values.unsqueeze(1), Some(Reducer::Sum)))
}
