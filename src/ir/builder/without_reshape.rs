//! Other spellings of dynamic reshapes, for a compiler that has no `dynamic_reshape`, as IREE has not.

use super::Expr;
use crate::ir::Dim;
use crate::tensor::DType;

impl Expr<'_> {
    /// A broadcast if the reshape only adds axes of size 1, else a gather of every element.
    pub(super) fn reshape_by_indexing(self, shape: &[Dim]) -> Self {
        let (b, own) = (self.b, self.shape());
        let mut targets = shape.iter().enumerate();
        let axes: Option<Vec<usize>> =
            own.iter().map(|size| Some(targets.find(|target| target.1 == size)?.0)).collect();
        if let Some(axes) = axes.filter(|axes| {
            own.is_empty() || shape.iter().enumerate().all(|(axis, size)| size.is(1) || axes.contains(&axis))
        }) {
            return self.broadcast_in_dim(shape, &axes);
        }
        // Leading axes that stay as they are need no arithmetic.
        let kept = own.iter().zip(shape).take_while(|(a, b)| a == b).count();
        let grid = [shape, &[Dim::ONE]].concat();
        let place = |axis: usize| b.iota(DType::I64, &grid, axis);
        let flat =
            (kept..shape.len()).fold(b.full(DType::I64, &grid, 0.0), |flat, axis| flat * &shape[axis] + place(axis));
        let coordinate = |axis: usize| match axis < kept {
            true => place(axis),
            false => flat / Dim::product(&own[axis + 1..]).greater(1) % own[axis].greater(1),
        };
        self.gather_nd(b.concat(&(0..own.len()).map(coordinate).collect::<Vec<_>>(), shape.len()), own.len())
    }

    /// Makes the first free axis a batch axis: without one, the compiler reshapes both sides to matrices.
    pub(super) fn batched_dot(self, dtype: DType, other: Self, contracting: [&[usize]; 2]) -> Option<Self> {
        let free = (0..self.rank()).find(|axis| !contracting[0].contains(axis))?;
        let repeated = other.broadcast_to(&[vec![self.dim(free)], other.shape()].concat());
        let shifted: Vec<usize> = contracting[1].iter().map(|axis| axis.saturating_add(1)).collect();
        Some(self.dot_as(dtype, repeated, [&[free], &[0]], [contracting[0], &shifted]))
    }
}
