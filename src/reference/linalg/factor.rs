//! Cholesky, triangular solves, LU and QR, with LAPACK's conventions.

use num_complex::Complex64 as C;

use super::matrix::Matrix;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transpose {
    None,
    Plain,
    Conjugate,
}

/// How a triangular matrix takes part in a system.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transpose: Transpose,
}

/// Divides so that real operands give exactly the real quotient, infinities included.
fn divide(x: C, y: C) -> C {
    match (x.im == 0.0, y.im == 0.0) {
        (true, true) => (x.re / y.re).into(),
        (false, true) => x / y.re,
        _ => x.fdiv(y),
    }
}

fn multiply(x: C, y: C) -> C {
    if x.im == 0.0 && y.im == 0.0 { (x.re * y.re).into() } else { x * y }
}

/// Reads one triangle only. The error is the order of the first leading minor that is not positive.
pub fn cholesky(a: &Matrix, lower: bool) -> Result<Matrix, usize> {
    if !lower {
        return cholesky(&a.adjoint(), true).map(|factor| factor.adjoint());
    }
    let mut factor = Matrix::from_fn(a.rows, a.rows, |_, _| C::ZERO);
    for column in 0..a.rows {
        for row in column..a.rows {
            let rest = a[(row, column)] - (0..column).map(|k| factor[(row, k)] * factor[(column, k)].conj()).sum::<C>();
            factor[(row, column)] = match row == column {
                true if rest.re > 0.0 => rest.re.sqrt().into(),
                true => return Err(column + 1),
                false => rest / factor[(column, column)].re,
            };
        }
    }
    Ok(factor)
}

/// Solves `op(a) x = b`, or `x op(a) = b` on the right side.
pub fn solve(a: &Matrix, b: &Matrix, triangle: Triangle) -> Matrix {
    // A system on the right side is the transpose of one on the left.
    let flipped = (triangle.transpose != Transpose::None) == triangle.left_side;
    let coefficient = |row, column| {
        let value = a[if flipped { (column, row) } else { (row, column) }];
        if triangle.transpose == Transpose::Conjugate { value.conj() } else { value }
    };
    let mut x = if triangle.left_side { b.clone() } else { b.transposed() };
    let order = a.rows;
    let forward = triangle.lower != flipped;
    for step in 0..order {
        let (row, solved) = if forward { (step, 0..step) } else { (order - 1 - step, order - step..order) };
        for column in 0..x.columns {
            let known: C = solved.clone().map(|k| multiply(coefficient(row, k), x[(k, column)])).sum();
            let rest = x[(row, column)] - known;
            x[(row, column)] = if triangle.unit_diagonal { rest } else { divide(rest, coefficient(row, row)) };
        }
    }
    if triangle.left_side { x } else { x.transposed() }
}

/// Both factors in one matrix, the pivot rows counted from 1, and the first zero pivot or else 0.
pub fn lu(a: &Matrix) -> (Matrix, Vec<usize>, usize) {
    let mut a = a.clone();
    let mut pivots = Vec::new();
    let mut singular = 0;
    for step in 0..a.rows.min(a.columns) {
        let larger =
            |best: usize, row: usize| if a[(row, step)].l1_norm() > a[(best, step)].l1_norm() { row } else { best };
        let pivot = (step..a.rows).fold(step, larger);
        pivots.push(pivot + 1);
        (0..a.columns).for_each(|column| a.data.swap(step * a.columns + column, pivot * a.columns + column));
        if a[(step, step)] == C::ZERO {
            singular = if singular == 0 { step + 1 } else { singular };
            continue;
        }
        for row in step + 1..a.rows {
            a[(row, step)] = divide(a[(row, step)], a[(step, step)]);
            for column in step + 1..a.columns {
                a[(row, column)] = a[(row, column)] - multiply(a[(row, step)], a[(step, column)]);
            }
        }
    }
    (a, pivots, singular)
}

/// The Householder vector stored below the diagonal in column `step`, with its implicit leading 1.
fn reflector(packed: &Matrix, step: usize) -> Vec<C> {
    (step..packed.rows).map(|row| if row == step { C::ONE } else { packed[(row, step)] }).collect()
}

/// Multiplies the columns from `first` on by `I - tau v v*`, where `v` covers the last rows.
fn reflect(a: &mut Matrix, v: &[C], tau: C, first: usize) {
    let top = a.rows - v.len();
    for column in first..a.columns {
        let amount = tau * (top..).zip(v).map(|(row, v)| v.conj() * a[(row, column)]).sum::<C>();
        (top..).zip(v).for_each(|(row, v)| a[(row, column)] -= amount * v);
    }
}

/// `R` with the Householder vectors below it, and their scalar factors.
pub fn qr(a: &Matrix) -> (Matrix, Vec<C>) {
    let mut a = a.clone();
    let mut taus = Vec::new();
    for step in 0..a.rows.min(a.columns) {
        let alpha = a[(step, step)];
        let below = (step + 1..a.rows).fold(0.0, |norm, row| a[(row, step)].norm().hypot(norm));
        if below == 0.0 && alpha.im == 0.0 {
            taus.push(C::ZERO);
            continue;
        }
        let beta = -alpha.norm().hypot(below).copysign(alpha.re);
        (step + 1..a.rows).for_each(|row| a[(row, step)] = divide(a[(row, step)], alpha - beta));
        a[(step, step)] = beta.into();
        let v = reflector(&a, step);
        let tau = (beta - alpha) / beta;
        reflect(&mut a, &v, tau.conj(), step + 1);
        taus.push(tau);
    }
    (a, taus)
}

/// The first `columns` columns of the product of the reflectors that [`qr`] packed.
pub fn householder_product(packed: &Matrix, taus: &[C], columns: usize) -> Matrix {
    let mut q = Matrix::identity(packed.rows, columns);
    for (step, &tau) in taus.iter().enumerate().rev() {
        reflect(&mut q, &reflector(packed, step), tau, 0);
    }
    q
}
