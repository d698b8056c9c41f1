//! Eigenvalues and singular values, by Jacobi rotations.

use super::common::*;
use super::diagonal::{main_diagonal, offsets};
use super::linalg::{identity_like, qr, reorder_rows};
use super::precision::widened;
use crate::ir::builder::{Direction, Padding};

pub const RULES: &[Rule] = &[
    many("SelfAdjointEigV2", |n| eigen(n, n.input(0), n.bool("compute_v")?)).limits("real; a vector's sign may differ"),
    many("XlaSelfAdjointEig", |n| {
        eigen(n, if n.bool("lower")? { n.input(0) } else { n.input(0).matrix_transpose() }, true)
    })
    .limits("real; a vector's sign may differ"),
    many("Svd", |n| singular(n, n.bool("compute_uv")?, n.bool("full_matrices")?))
        .limits("real, with static matrices; a vector's sign may differ"),
    many("XlaSvd", |n| singular(n, true, true)).limits("real, with static matrices; a vector's sign may differ"),
];

/// Convergence is quadratic, so this is ample for any size that is worth running.
const SWEEPS: i64 = 14;

/// The cosine and sine that make the matrix `[[a, c], [c, b]]` diagonal.
fn rotation<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>) -> [Expr<'a>; 2] {
    let ratio = (b - a) / (c * 2);
    let tangent =
        (ratio.ge(0).select(a.like(1), -1) / (ratio.abs() + (ratio.square() + 1).sqrt())).replace_where(c.eq(0), 0);
    let cosine = (tangent.square() + 1).rsqrt();
    [cosine, cosine * tangent]
}

fn rotate<'a>(x: Expr<'a>, axis: usize, [p, q]: [&Dim; 2], [cosine, sine]: [Expr<'a>; 2]) -> Expr<'a> {
    let first = x.narrow(axis, p, 1);
    let second = x.narrow(axis, q, 1);
    x.update_at(axis, p, (cosine * first - sine * second).squeeze(axis)).update_at(
        axis,
        q,
        (sine * first + cosine * second).squeeze(axis),
    )
}

/// Applies `step` to each pair of indices below `count`, sweep after sweep.
fn sweep<'a>(
    count: &Dim,
    start: [Expr<'a>; 2],
    step: impl FnOnce([&Dim; 2], [Expr<'a>; 2]) -> [Expr<'a>; 2],
) -> [Expr<'a>; 2] {
    let [matrix, vectors] = start;
    let b = matrix.b;
    let pairs = (count * (count - 1)).floor_div(2);
    let start = [b.int(DType::I64, 0), b.int(DType::I64, 1), matrix, vectors];
    let [_, _, matrix, vectors] = b.repeat(&(pairs * SWEEPS), start, |_, [p, q, matrix, vectors]| {
        let pair = [p, q].map(|index| index.to_dim().unwrap_or(Dim::ZERO));
        let wraps = (q + 1).ge(count);
        let next_p = wraps.select((p + 1) % (count - 1).greater(1), p);
        let next_q = wraps.select(next_p, q) + 1;
        let [matrix, vectors] = step(pair.each_ref(), [matrix, vectors]);
        [next_p, next_q, matrix, vectors]
    });
    [matrix, vectors]
}

fn real_matrices<'a>(n: Site<'a>, x: Expr<'a>, has_vectors: bool) -> Result<Expr<'a>> {
    if x.dtype().is_complex() {
        bail!(Unsupported, "`T` is {}", x.dtype());
    }
    if has_vectors {
        n.note(
            "eigenvectors and singular vectors are defined only up to sign, and may differ from TensorFlow's in that",
        );
    }
    Ok(widened(x))
}

fn reorder_columns<'a>(x: Expr<'a>, order: Expr<'a>) -> Expr<'a> {
    reorder_rows(x.matrix_transpose(), order).matrix_transpose()
}

/// What TensorFlow gives for an output that was not asked for.
fn unasked(like: Expr) -> Expr {
    like.b.full(like.dtype(), &[Dim::ZERO], 0.0)
}

fn eigen<'a>(n: Site<'a>, lower: Expr<'a>, has_vectors: bool) -> Result<Vec<Expr<'a>>> {
    let x = real_matrices(n, lower, has_vectors)?;
    let rows = lower.axis(-2)?;
    let x = offsets(x)?.le(0).select(x, x.matrix_transpose());
    let [diagonal, vectors] = sweep(&x.dim(rows), [x, identity_like(x)?], |pair, [a, vectors]| {
        let entry = |row: usize, column: usize| a.narrow(rows, pair[row], 1).narrow(rows + 1, pair[column], 1);
        let turn = rotation(entry(0, 0), entry(1, 1), entry(0, 1));
        [rotate(rotate(a, rows, pair, turn), rows + 1, pair, turn), rotate(vectors, rows + 1, pair, turn)]
    });
    let (values, order) = main_diagonal(diagonal)?.sorted(rows, Direction::Lt);
    Ok([values, if has_vectors { reorder_columns(vectors, order) } else { unasked(x) }]
        .map(|x| x.convert(lower.dtype()))
        .into())
}

fn singular(n: Site, has_vectors: bool, is_full: bool) -> Result<Vec<Expr>> {
    let x = real_matrices(n, n.input(0), has_vectors)?;
    let rows = n.input(0).axis(-2)?;
    let is_tall =
        x.dim(rows).at_least(&x.dim(rows + 1)).ok_or_else(|| error!(Unsupported, "the matrix's shape is dynamic"))?;
    let x = if is_tall { x } else { x.matrix_transpose() };
    let count = x.dim(rows + 1);
    let [scaled, right] = sweep(&count, [x, identity_like(x.narrow(rows, 0, &count))?], |pair, [a, right]| {
        let inner = |i: usize, j: usize| {
            (a.narrow(rows + 1, pair[i], 1) * a.narrow(rows + 1, pair[j], 1)).reduce_keep(Reducer::Sum, &[rows])
        };
        let turn = rotation(inner(0, 0), inner(1, 1), inner(0, 1));
        [a, right].map(|matrix| rotate(matrix, rows + 1, pair, turn))
    });
    let (values, order) = scaled.square().sum(&[rows]).sqrt().sorted(rows, Direction::Gt);
    let mut vectors = [unasked(x); 2];
    if has_vectors {
        // The columns are orthogonal already; QR scales them, and completes those that are zero or missing.
        let [left, lengths] = qr(reorder_columns(scaled, order), is_full)?;
        let is_flipped =
            main_diagonal(lengths)?.lt(0).pad_axis(0, rows, Padding::edges(0, left.dim(rows + 1) - &count));
        vectors = [is_flipped.unsqueeze(rows).select(-left, left), reorder_columns(right, order)];
        vectors.rotate_left(usize::from(!is_tall));
    }
    Ok([values, vectors[0], vectors[1]].map(|x| x.convert(n.input(0).dtype())).into())
}
