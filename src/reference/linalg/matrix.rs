//! Matrices, and stacks of them to and from tensors.

use std::ops::{Index, IndexMut};

use num_complex::Complex64 as C;

use crate::error::Result;
use crate::reference::scalar::{Cell, Writer};
use crate::tensor::{DType, Tensor, checked_size};

#[derive(Clone, Debug)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Row-major.
    pub data: Vec<C>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, element: impl Fn(usize, usize) -> C) -> Self {
        Self {
            rows,
            columns,
            data: (0..rows * columns).map(|index| element(index / columns, index % columns)).collect(),
        }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |row, column| if row == column { C::ONE } else { C::ZERO })
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)].conj())
    }

    pub fn with_columns(&self, chosen: &[usize]) -> Self {
        Self::from_fn(self.rows, chosen.len(), |row, column| self[(row, chosen[column])])
    }

    /// The inner product of two columns, conjugating the first.
    pub fn inner(&self, first: usize, second: usize) -> C {
        (0..self.rows).map(|row| self[(row, first)].conj() * self[(row, second)]).sum()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = C;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &C {
        &self.data[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut C {
        &mut self.data[row * self.columns + column]
    }
}

/// The matrices in a tensor's last two axes. A stack of empty matrices lists none.
pub struct Stack {
    pub batch: Vec<usize>,
    pub rows: usize,
    pub columns: usize,
    pub matrices: Vec<Matrix>,
}

impl Stack {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let Some((batch, &[rows, columns])) =
            tensor.shape().split_last_chunk().filter(|_| tensor.dtype().real().is_float())
        else {
            bail!(
                Invalid,
                "a {} tensor of shape {:?} is not a stack of float matrices",
                tensor.dtype(),
                tensor.shape()
            );
        };
        checked_size(DType::C128, tensor.shape())?;
        let elements = tensor.to_complex();
        let matrices =
            elements.chunks((rows * columns).max(1)).map(|data| Matrix { rows, columns, data: data.to_vec() });
        Ok(Self { batch: batch.to_vec(), rows, columns, matrices: matrices.collect() })
    }

    pub fn square(tensor: &Tensor) -> Result<Self> {
        let stack = Self::of(tensor)?;
        ensure!(stack.rows == stack.columns, "the matrices of shape {:?} are not square", tensor.shape());
        Ok(stack)
    }

    /// A tensor with this batch shape, from one item of the shape `inner` for each matrix.
    pub fn tensor(&self, dtype: DType, inner: &[usize], items: impl Iterator<Item = Vec<C>>) -> Result<Tensor> {
        let mut result = Writer::new(dtype, &[&self.batch, inner].concat())?;
        for (index, value) in items.flatten().enumerate() {
            result.set(index, if dtype.is_integer() { Cell(value.re as i128) } else { value.into() });
        }
        Ok(result.finish())
    }
}
