//! Factorisations, and what follows from them: solving, inverses and determinants.

use super::common::*;
use super::diagonal::{main_diagonal, offsets};
use super::matmul::broadcast_stacks;
use super::precision::widened;
use crate::ir::OpKind;
use crate::ir::builder::Direction;
use crate::ir::views::{CholeskyHalf, Transposition, TriangularSystem};

pub const RULES: &[Rule] = &[
    one("Cholesky", |n| Ok(cholesky(as_symmetric(widened(n.input(0))))?.convert(n.input(0).dtype())))
        .limits("a matrix that is not positive definite gives NaN"),
    one("MatrixTriangularSolve", |n| {
        let [a, rhs] = broadcast_stacks(n.inputs().map(widened))?;
        Ok(solve_triangular(a, rhs, Triangle { lower: n.bool("lower")?, adjoint: n.bool("adjoint")?, unit: false })
            .convert(n.input(0).dtype()))
    }),
    one("MatrixSolve", |n| solve(n, adjoint_if(n, n.input(0))?, n.input(1))),
    one("MatrixInverse", |n| solve(n, adjoint_if(n, n.input(0))?, identity_like(n.input(0))?)),
    one("MatrixSolveLs", least_squares).limits("`fast` is true; the matrix's shape is static"),
    one("TridiagonalSolve", |n| {
        let [diagonals, rhs] = n.inputs();
        let axis = n.input(0).axis(-2)?;
        if n.bool("perturb_singular")? {
            bail!(Unsupported, "`perturb_singular` is true");
        }
        let rows = [0, 1, 2].map(|row| diagonals.at(axis, row).unsqueeze(axis + 1));
        let offsets = offsets(n.b.full(DType::I32, &[rhs.dim(axis), rhs.dim(axis)], 0.0))?;
        solve(n, offsets.eq(1).select(rows[0], offsets.eq(0).select(rows[1], offsets.eq(-1).select(rows[2], 0))), rhs)
    })
    .limits("solved as a dense matrix; `perturb_singular` is false"),
    one("MatrixDeterminant", |n| {
        let lu = Lu::of(widened(n.input(0)))?;
        let determinant = main_diagonal(lu.factors)?.reduce(Reducer::Product, &[lu.sign.rank()]) * lu.sign;
        Ok(as_determinant(n, determinant, determinant).convert(n.input(0).dtype()))
    }),
    many("LogMatrixDeterminant", |n| {
        let lu = Lu::of(widened(n.input(0)))?;
        let pivots = main_diagonal(lu.factors)?;
        let last = [lu.sign.rank()];
        let logarithm = pivots.abs().log().sum(&last);
        Ok([pivots.sign().reduce(Reducer::Product, &last) * lu.sign, as_determinant(n, logarithm, logarithm.like(1))]
            .map(|x| x.convert(n.input(0).dtype()))
            .into())
    }),
    many("Lu", |n| {
        let lu = Lu::of(widened(n.input(0)))?;
        Ok(vec![lu.factors.convert(n.input(0).dtype()), lu.order.convert(n.dtype("output_idx_type")?)])
    }),
    many("Qr", |n| {
        Ok(qr(widened(n.input(0)), n.bool("full_matrices")?)?.map(|x| x.convert(n.input(0).dtype())).into())
    }),
];

pub fn adjoint(x: Expr) -> Expr {
    x.conj().matrix_transpose()
}

fn adjoint_if<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(if n.bool("adjoint")? { adjoint(x) } else { x })
}

pub fn identity_like(x: Expr) -> Result<Expr> {
    Ok(offsets(x)?.eq(0).convert(x.dtype()).broadcast_to(&x.shape()))
}

/// StableHLO leaves the upper triangle undefined.
fn cholesky(x: Expr) -> Result<Expr> {
    Ok(offsets(x)?.le(0).select(x.b.op(OpKind::Cholesky, &[x], CholeskyHalf { lower: true }.attrs(), None), 0))
}

struct Triangle {
    lower: bool,
    adjoint: bool,
    unit: bool,
}

fn solve_triangular<'a>(a: Expr<'a>, rhs: Expr<'a>, triangle: Triangle) -> Expr<'a> {
    let transposition = if triangle.adjoint { Transposition::Adjoint } else { Transposition::None };
    let system =
        TriangularSystem { left_side: true, lower: triangle.lower, unit_diagonal: triangle.unit, transposition };
    a.b.op(OpKind::TriangularSolve, &[a, rhs], system.attrs(), None)
}

/// `L` and `U` in one matrix, whose row `i` comes from row `order[i]`.
struct Lu<'a> {
    factors: Expr<'a>,
    order: Expr<'a>,
    /// The permutation's determinant.
    sign: Expr<'a>,
}

/// Each matrix's rows, in its own `order`.
pub fn reorder_rows<'a>(x: Expr<'a>, order: Expr<'a>) -> Expr<'a> {
    let shape = order.shape();
    let last = order.rank().saturating_sub(1);
    x.pick(&(0..last).map(|axis| x.b.iota(DType::I32, &shape, axis)).chain([order]).collect::<Vec<_>>(), &shape)
}

impl<'a> Lu<'a> {
    /// Gaussian elimination with partial pivoting.
    fn of(x: Expr<'a>) -> Result<Self> {
        let b = x.b;
        let rows = x.axis(-2)?;
        let shape = x.shape();
        ensure!(shape[rows].meet(&shape[rows + 1]).is_some(), "{} is not square", x.ty());
        let places = b.iota(DType::I32, &shape[..=rows], rows);
        let start = [x, places, b.full(x.dtype(), &shape[..rows], 1.0)];
        let [factors, order, sign] = b.repeat(&shape[rows], start, |step, [factors, order, sign]| {
            let sizes = factors.at(rows + 1, step).abs();
            let pivot = places.ge(step).select(sizes, -1).arg_extreme(rows, Direction::Gt, DType::I32).max(step);
            let swap = places
                .eq(step)
                .select(pivot.unsqueeze(rows), places.replace_where(places.eq(pivot.unsqueeze(rows)), step));
            let a = reorder_rows(factors, swap);
            let row = a.narrow(rows, step, 1);
            let column = a.narrow(rows + 1, step, 1);
            let corner = row.narrow(rows + 1, step, 1);
            let ratios = column / corner.replace_where(corner.eq(0), 1);
            let is_below = b.iota(DType::I32, &shape, rows).gt(step);
            let columns = b.iota(DType::I32, &shape, rows + 1);
            let eliminated = columns.eq(step).select(ratios, a - ratios * row);
            [
                (is_below & columns.ge(step)).select(eliminated, a),
                order.take_along(rows, swap),
                pivot.eq(step).select(sign, -sign),
            ]
        });
        Ok(Self { factors, order, sign })
    }
}

/// `y`, whose gradient is `factor` times the adjoint of the input's inverse. That of the elimination would be wrong for a
/// singular matrix, which this one refuses, as TensorFlow's does.
fn as_determinant<'a>(n: Site<'a>, y: Expr<'a>, factor: Expr<'a>) -> Expr<'a> {
    let x = widened(n.input(0));
    let gradient = |cotangents: &[Expr<'a>]| {
        let scale = (cotangents[0] * factor.conj()).convert(x.dtype()).unsqueeze(y.rank()).unsqueeze(y.rank());
        Ok(vec![scale * solve(n, adjoint(x), identity_like(x)?)?])
    };
    n.b.with_gradient(Intent::Exact, &[y], &[x], gradient)[0]
}

fn solve<'a>(n: Site<'a>, a: Expr<'a>, rhs: Expr<'a>) -> Result<Expr<'a>> {
    let solution = eliminate(n, a, rhs)?;
    let gradients = |cotangents: &[Expr<'a>]| {
        let of_rhs = eliminate(n, adjoint(a), cotangents[0])?;
        Ok(vec![-of_rhs.matmul(adjoint(solution)), of_rhs])
    };
    Ok(n.b.with_gradient(Intent::Exact, &[solution], &[a, rhs], gradients)[0])
}

fn eliminate<'a>(n: Site<'a>, a: Expr<'a>, rhs: Expr<'a>) -> Result<Expr<'a>> {
    let lu = Lu::of(widened(a))?;
    n.check(main_diagonal(lu.factors)?.ne(0), "the matrix is not invertible");
    let halfway = solve_triangular(
        lu.factors,
        reorder_rows(widened(rhs), lu.order),
        Triangle { lower: true, adjoint: false, unit: true },
    );
    Ok(solve_triangular(lu.factors, halfway, Triangle { lower: false, adjoint: false, unit: false }).convert(a.dtype()))
}

/// Solves the regularised normal equations.
fn least_squares(n: Site) -> Result<Expr> {
    let [a, rhs, damping] = n.inputs();
    let rows = n.input(0).axis(-2)?;
    let (Some(is_tall), true) = (a.dim(rows).at_least(&a.dim(rows + 1)), n.bool("fast")?) else {
        bail!(Unsupported, "`fast` is false, or the matrix's shape is dynamic")
    };
    let gram = if is_tall { adjoint(a).matmul(a) } else { a.matmul(adjoint(a)) };
    let factor = cholesky(gram + identity_like(gram)? * damping.convert(a.dtype()))?;
    let solved = [false, true].into_iter().fold(if is_tall { adjoint(a).matmul(rhs) } else { rhs }, |rhs, adjoint| {
        solve_triangular(factor, rhs, Triangle { lower: true, adjoint, unit: false })
    });
    Ok(if is_tall { solved } else { adjoint(a).matmul(solved) })
}

/// Householder reflections, with the signs that LAPACK and Eigen choose.
pub fn qr(x: Expr, is_full: bool) -> Result<[Expr; 2]> {
    let b = x.b;
    let rows = x.axis(-2)?;
    let shape = x.shape();
    let least = shape[rows].lesser(&shape[rows + 1]);
    let square = b.full(x.dtype(), &[&shape[..=rows], &shape[rows..=rows]].concat(), 0.0);
    let places = b.iota(DType::I32, &[shape[rows].clone(), Dim::ONE], 0);
    let [q, r] = b.repeat(&least, [identity_like(square)?, x], |step, [q, r]| {
        let column = r.narrow(rows + 1, step, 1);
        let head = column.narrow(rows, step, 1);
        let tail = places.gt(step).select(column, 0);
        let rest = tail.abs().square().reduce_keep(Reducer::Sum, &[rows]);
        let length = (head.abs().square() + rest).sqrt();
        let is_done = rest.eq(0) & head.imag().eq(0);
        let top = head.real().ge(0).select(-length, length).convert(x.dtype());
        let weight = ((top - head) / top).replace_where(is_done, 0);
        let direction = (tail / (head - top).replace_where(is_done, 1)).replace_where(places.eq(step), 1);
        let q = q - q.matmul(direction) * weight * adjoint(direction);
        [q, r - weight.conj() * direction * adjoint(direction).matmul(r)]
    });
    let r = offsets(x)?.ge(0).select(r, 0);
    Ok(if is_full { [q, r] } else { [q.narrow(rows + 1, 0, &least), r.narrow(rows, 0, &least)] })
}

/// A matrix of which one triangle is read, and whose gradient TensorFlow shares between both.
fn as_symmetric(x: Expr) -> Expr {
    x.with_gradient(Intent::Convention, x, |gradient| (gradient + gradient.matrix_transpose().conj()) * 0.5)
}
