//! Dense linear algebra. Real and complex matrices alike are computed as complex `f64`.

mod factor;
pub mod lapack;
mod matrix;
mod spectral;

use super::call::Call;
use crate::error::Result;
use crate::ir::views::{CholeskyHalf, Transposition, TriangularSystem};
use crate::tensor::Tensor;
use factor::{Transpose, Triangle};
use matrix::{Matrix, Stack};

/// The other triangle is zero, and a matrix that is not positive definite gives NaN, as in XLA.
pub fn cholesky(call: &Call<'_>) -> Result<Tensor> {
    let stack = Stack::of(&call.operands[0])?;
    let lower = CholeskyHalf::of(&call.op).lower;
    let factors = stack.matrices.iter().map(|a| {
        factor::cholesky(a, lower).unwrap_or_else(|_| Matrix::from_fn(a.rows, a.rows, |_, _| f64::NAN.into()))
    });
    stack.tensor(call.dtype(), &[stack.rows, stack.columns], factors.map(|factor| factor.data))
}

pub fn triangular_solve(call: &Call<'_>) -> Result<Tensor> {
    let TriangularSystem { left_side, lower, unit_diagonal, transposition } = TriangularSystem::of(&call.op);
    let transpose = match transposition {
        Transposition::Plain => Transpose::Plain,
        Transposition::Adjoint => Transpose::Conjugate,
        _ => Transpose::None,
    };

    solve_stack(
        &call.operands[0],
        &call.operands[1],
        Triangle { left_side, lower, unit_diagonal, transpose },
        1.0.into(),
    )
}

/// Solves each system, for the right-hand sides `scale * b`.
fn solve_stack(a: &Tensor, b: &Tensor, triangle: Triangle, scale: num_complex::Complex64) -> Result<Tensor> {
    let systems = Stack::square(a)?;
    let sides = Stack::of(b)?;
    let order = if triangle.left_side { sides.rows } else { sides.columns };
    ensure!(systems.batch == sides.batch && systems.rows == order, "{:?} and {:?} do not fit", a.shape(), b.shape());
    let solutions = systems.matrices.iter().zip(&sides.matrices).map(|(a, b)| {
        let mut solution = factor::solve(a, b, triangle).data;
        if scale != 1.0.into() {
            solution.iter_mut().for_each(|value| *value *= scale);
        }
        solution
    });
    sides.tensor(b.dtype(), &[sides.rows, sides.columns], solutions)
}
