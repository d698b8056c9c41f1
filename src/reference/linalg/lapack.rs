//! The LAPACK and BLAS routines that JAX calls on the CPU.
//!
//! An `_ffi` call has its settings in a dictionary. An older one has them as leading scalar operands,
//! and gives workspaces as trailing results.

use num_complex::Complex64 as C;

use super::factor::{self, Transpose, Triangle};
use super::matrix::{Matrix, Stack};
use super::{solve_stack, spectral};
use crate::error::Result;
use crate::ir::views::Conventions;
use crate::reference::call::Call;
use crate::reference::kernels::layout::zeros;
use crate::tensor::{DType, Tensor, checked_size};

struct Routine<'a> {
    call: &'a Call<'a>,
    is_ffi: bool,
    /// The operands that are not scalars.
    arrays: Vec<&'a Tensor>,
}

/// `None` if the target is not one of the routines here.
pub fn run(target: &str, call: &Call<'_>) -> Option<Result<Vec<Tensor>>> {
    let typed_name = target.strip_prefix("lapack_").or(target.strip_prefix("blas_"))?;
    let name = typed_name.strip_prefix(['s', 'd', 'c', 'z'])?;
    let compute = match name.trim_end_matches("_ffi") {
        "potrf" => Routine::cholesky,
        "trsm" => Routine::triangular_solve,
        "getrf" => Routine::lu,
        "geqrf" => Routine::qr,
        "orgqr" | "ungqr" => Routine::householder_product,
        "syevd" | "heevd" => Routine::eigh,
        "gesdd" | "gesvd" => Routine::svd,
        _ => return None,
    };
    let arrays = call.operands.iter().filter(|operand| !operand.shape().is_empty()).collect();
    Some(
        compute(&Routine { call, is_ffi: name.ends_with("_ffi"), arrays })
            .and_then(|results| with_workspaces(call, results)),
    )
}

/// Fills the results that a routine did not compute with zeros, which for a status means success.
fn with_workspaces(call: &Call<'_>, mut results: Vec<Tensor>) -> Result<Vec<Tensor>> {
    for ty in call.results.iter().skip(results.len()) {
        results
            .push(zeros(ty.dtype, &ty.static_shape().ok_or_else(|| error!(Invalid, "a result's shape is unknown"))?)?);
    }
    Ok(results)
}

fn reals(values: impl IntoIterator<Item = f64>) -> Vec<C> {
    values.into_iter().map(C::from).collect()
}

fn not_a_number(rows: usize, columns: usize) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| f64::NAN.into())
}

impl Routine<'_> {
    fn array(&self, index: usize) -> Result<&Tensor> {
        self.arrays.get(index).copied().ok_or_else(|| error!(Invalid, "an array operand is missing"))
    }

    /// A setting's letter. An older call has its position among `letters` as the operand at `index`.
    fn setting(&self, name: &str, index: usize, letters: &[u8]) -> Result<u8> {
        let letter = if self.is_ffi {
            Conventions::of(&self.call.op).settings().and_then(|config| config.int(name)).map(|code| code as u8)
        } else {
            let position = self.call.operands.get(index).and_then(|operand| operand.to_ints().pop());
            position.and_then(|position| letters.get(position as usize).copied())
        };
        letter
            .filter(|letter| letters.contains(letter))
            .ok_or_else(|| error!(Invalid, "the setting `{name}` is missing or wrong"))
    }

    fn statuses(stack: &Stack, statuses: impl Iterator<Item = usize>) -> Result<Tensor> {
        stack.tensor(DType::I32, &[], statuses.map(|status| reals([status as f64])))
    }

    fn cholesky(&self) -> Result<Vec<Tensor>> {
        let a = self.array(0)?;
        let lower = self.setting("uplo", 0, b"UL")? == b'L';
        let stack = Stack::square(a)?;
        let factors: Vec<_> = stack.matrices.iter().map(|a| factor::cholesky(a, lower)).collect();
        // The other triangle is left as it was.
        let overwritten = stack.matrices.iter().zip(&factors).map(|(a, factor)| {
            let source =
                |row, column| factor.as_ref().ok().filter(|_| row == column || (row > column) == lower).unwrap_or(a);
            Matrix::from_fn(a.rows, a.rows, |row, column| source(row, column)[(row, column)]).data
        });
        let statuses = factors.iter().map(|factor| factor.as_ref().err().copied().unwrap_or(0));
        Ok(vec![stack.tensor(a.dtype(), &[stack.rows; 2], overwritten)?, Self::statuses(&stack, statuses)?])
    }

    fn triangular_solve(&self) -> Result<Vec<Tensor>> {
        let triangle = Triangle {
            left_side: self.setting("side", 0, b"RL")? == b'L',
            lower: self.setting("uplo", 1, b"UL")? == b'L',
            transpose: match self.setting("trans_x", 2, b"NTC")? {
                b'N' => Transpose::None,
                b'T' => Transpose::Plain,
                _ => Transpose::Conjugate,
            },
            unit_diagonal: self.setting("diag", 3, b"NU")? == b'U',
        };
        let alpha =
            self.call.operands.iter().find(|operand| operand.shape().is_empty() && !operand.dtype().is_integer());
        Ok(vec![solve_stack(
            self.array(0)?,
            self.array(1)?,
            triangle,
            alpha.map_or(C::ONE, |alpha| alpha.to_complex()[0]),
        )?])
    }

    fn lu(&self) -> Result<Vec<Tensor>> {
        let dtype = self.array(0)?.dtype();
        let stack = Stack::of(self.array(0)?)?;
        let factors: Vec<_> = stack.matrices.iter().map(factor::lu).collect();
        let pivots = factors.iter().map(|(_, pivots, _)| reals(pivots.iter().map(|&pivot| pivot as f64)));
        Ok(vec![
            stack.tensor(
                dtype,
                &[stack.rows, stack.columns],
                factors.iter().map(|(packed, ..)| packed.data.clone()),
            )?,
            stack.tensor(DType::I32, &[stack.rows.min(stack.columns)], pivots)?,
            Self::statuses(&stack, factors.iter().map(|&(.., singular)| singular))?,
        ])
    }

    fn qr(&self) -> Result<Vec<Tensor>> {
        let dtype = self.array(0)?.dtype();
        let stack = Stack::of(self.array(0)?)?;
        let (packed, taus): (Vec<_>, Vec<_>) = stack.matrices.iter().map(factor::qr).unzip();
        Ok(vec![
            stack.tensor(dtype, &[stack.rows, stack.columns], packed.into_iter().map(|packed| packed.data))?,
            stack.tensor(dtype, &[stack.rows.min(stack.columns)], taus.into_iter())?,
        ])
    }

    fn householder_product(&self) -> Result<Vec<Tensor>> {
        let dtype = self.array(0)?.dtype();
        let stack = Stack::of(self.array(0)?)?;
        let taus = self.array(1)?;
        let count = match taus.shape().split_last() {
            Some((&count, batch)) if batch == stack.batch && count <= stack.columns && stack.columns <= stack.rows => {
                count
            }
            _ => bail!(Invalid, "reflectors of shape {:?} do not fit the matrices", taus.shape()),
        };
        let taus = taus.to_complex();
        let product = |(index, a): (usize, &Matrix)| {
            factor::householder_product(a, &taus[index * count..][..count], a.columns).data
        };
        Ok(vec![stack.tensor(dtype, &[stack.rows, stack.columns], stack.matrices.iter().enumerate().map(product))?])
    }

    fn eigh(&self) -> Result<Vec<Tensor>> {
        let dtype = self.array(0)?.dtype();
        let stack = Stack::square(self.array(0)?)?;
        let lower = self.setting("uplo", 0, b"UL")? == b'L';
        let order = stack.rows;
        let solve = |a| spectral::eigh(a, lower).unwrap_or_else(|| (vec![f64::NAN; order], not_a_number(order, order)));
        let (values, vectors): (Vec<_>, Vec<_>) = stack.matrices.iter().map(solve).unzip();
        Ok(vec![
            stack.tensor(dtype, &[order, order], vectors.into_iter().map(|vectors| vectors.data))?,
            stack.tensor(dtype.real(), &[order], values.into_iter().map(reals))?,
        ])
    }

    fn svd(&self) -> Result<Vec<Tensor>> {
        let a = self.array(0)?;
        let stack = Stack::of(self.array(0)?)?;
        let mode = match self.is_ffi {
            false if self.setting("compute_uv", 1, b"NY")? == b'N' => b'N',
            _ => self.setting("mode", 0, b"SAN")?,
        };
        let rows = stack.rows;
        let columns = stack.columns;
        let rank = stack.rows.min(stack.columns);
        let (u_columns, v_columns) = if mode == b'A' { (rows, columns) } else { (rank, rank) };
        checked_size(DType::C128, &[&stack.batch[..], &[rows.max(columns), u_columns.max(v_columns)]].concat())?;
        let failed = || (not_a_number(rows, u_columns), vec![f64::NAN; rank], not_a_number(columns, v_columns));
        let factors: Vec<_> =
            stack.matrices.iter().map(|a| spectral::svd(a, mode == b'A').unwrap_or_else(failed)).collect();
        let values =
            stack.tensor(a.dtype().real(), &[rank], factors.iter().map(|(_, values, _)| reals(values.clone())))?;
        let mut results = vec![a.clone(), values];
        if mode != b'N' {
            results.push(stack.tensor(a.dtype(), &[rows, u_columns], factors.iter().map(|(u, ..)| u.data.clone()))?);
            results.push(stack.tensor(
                a.dtype(),
                &[v_columns, columns],
                factors.iter().map(|(.., v)| v.adjoint().data),
            )?);
        }
        Ok(results)
    }
}
