//! Matrix products.

use super::common::*;

pub const RULES: &[Rule] = &[
    one("MatMul", mat_mul),
    one("SparseMatMul", |n| {
        product(n.inputs().map(|x| x.convert(DType::F32)), [n.bool("transpose_a")?, n.bool("transpose_b")?])
    }),
    one("BatchMatMul BatchMatMulV2 BatchMatMulV3", |n| {
        let (adjoint, dtype) =
            ([n.bool("adj_x")?, n.bool("adj_y")?], n.dtype(if n.has("Tout") { "Tout" } else { "T" })?);
        product(
            [0, 1].map(|side| if adjoint[side] { n.input(side).conj() } else { n.input(side) }.convert(dtype)),
            adjoint,
        )
    }),
    one("SparseTensorDenseMatMul", sparse_product),
];

pub fn mat_mul(n: Site) -> Result<Expr> {
    product(n.inputs(), [n.bool("transpose_a")?, n.bool("transpose_b")?])
}

/// Multiplies two stacks of matrices whose leading axes broadcast.
fn product([a, b]: [Expr; 2], transposed: [bool; 2]) -> Result<Expr> {
    let (rows_a, rows_b) = (a.axis(-2)?, b.axis(-2)?);
    let (inner_a, inner_b) = (usize::from(!transposed[0]), usize::from(transposed[1]));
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
    let ([indices, mut values, _, mut dense], shape) = (n.inputs(), n.sizes(2)?);
    ensure!(shape.len() == 2, "the sparse matrix has rank {}", shape.len());
    let row_axis = usize::from(n.bool("adjoint_a")?);
    if row_axis == 1 {
        values = values.conj();
    }
    if n.bool("adjoint_b")? {
        dense = dense.conj().matrix_transpose();
    }
    let (rows, columns) = (indices.at(1, row_axis as i64), indices.at(1, 1 - row_axis as i64));
    n.check_range(rows, &shape[row_axis]);
    n.check_range(columns, &dense.dim(0));
    let zeros = n.b.full(dense.dtype(), &[shape[row_axis].clone(), dense.dim(1)], 0.0);
    Ok(zeros.put(0, rows, dense.take(0, columns) * values.unsqueeze(1), Some(Reducer::Sum)))
}
