//! Gathers, scatters, sorts and products.

use super::{Builder, Direction, Expr, Padding, Reducer, values};
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{DotDims, GatherDims, ScatterDims, SliceSizes, Sorting};
use crate::ir::{Dim, Op, OpKind, TensorType};
use crate::tensor::DType;

impl Builder {
    /// Sorts all of `operands` along `axis`, stably. `before` gets each one's two elements in turn.
    pub fn sort<'b>(
        &'b self,
        operands: &[Expr<'b>],
        axis: usize,
        before: impl FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Vec<Expr<'b>> {
        let dtypes: Vec<DType> = operands.iter().flat_map(|operand| [operand.dtype(); 2]).collect();
        let mut op = Op::new(OpKind::Sort, values(operands), Sorting { axis: axis as i64, is_stable: true }.attrs());
        op.regions = vec![self.scalar_region(&dtypes, |args| vec![before(args)])];
        self.many(op, &[], operands.len())
    }
}

impl<'b> Expr<'b> {
    pub fn gather(self, indices: Self, dims: &GatherDims, slice_sizes: &[Dim]) -> Self {
        let mut shape = pick(&indices.shape(), &other_axes(indices.rank(), &[&[dims.index_vector_dim]]));
        for (&position, axis) in dims.offset_dims.iter().zip(dims.window_axes(slice_sizes.len())) {
            shape.insert(position.min(shape.len()), slice_sizes[axis].clone());
        }
        let ty = self.ty().with_shape(shape);
        if ty.quantization.is_none() && ty.shape.iter().chain(&self.shape()).any(|size| size.is(0)) {
            // A slice of size 1 does not fit an empty axis, even if no index asks for one.
            return self.b.full(ty.dtype, &ty.shape, 0.0);
        }
        let may_be_empty = ty.is_static() || self.b.spelling.is_some_and(|spelling| spelling.gathers_from_empty_axes);
        let dropped = [&dims.collapsed_slice_dims[..], &dims.operand_batching_dims].concat();
        let operand = if may_be_empty { self } else { self.never_empty(&dropped) };
        match slice_sizes.iter().map(Dim::as_static).collect::<Option<Vec<i64>>>() {
            Some(sizes) => {
                self.b.op(OpKind::Gather, &[operand, indices], SliceSizes { sizes }.added_to(dims.attrs()), Some(ty))
            }
            None => {
                let operands = [operand, indices, self.b.sizes(slice_sizes, DType::I64)];
                self.b.op(OpKind::DynamicGather, &operands, dims.attrs(), Some(ty))
            }
        }
    }

    /// Pads each of `axes` to one element if it turns out to have none, so that gathering nothing from it is valid.
    fn never_empty(self, axes: &[usize]) -> Self {
        let filler = |(axis, size): (usize, Dim)| {
            Padding::edges(0, if axes.contains(&axis) { size.if_zero(1, 0) } else { Dim::ZERO })
        };
        if self.ty().quantization.is_some() {
            self
        } else {
            self.pad(0, &self.shape().into_iter().enumerate().map(filler).collect::<Vec<_>>())
        }
    }

    /// Replaces `axis` by the axes of `indices`, which are clamped to it.
    pub fn take(self, axis: usize, indices: Self) -> Self {
        let count = indices.rank();
        let mut sizes = self.shape();
        self.dim(axis);
        sizes.iter_mut().skip(axis).take(1).for_each(|size| *size = Dim::ONE);
        let offset_dims = (0..axis).chain(axis + count..(self.rank() + count).saturating_sub(1)).collect();
        let dims = GatherDims {
            offset_dims,
            collapsed_slice_dims: vec![axis],
            start_index_map: vec![axis],
            index_vector_dim: count,
            ..GatherDims::default()
        };
        self.gather(indices, &dims, &sizes)
    }

    /// The last axis of `indices` holds `depth` coordinates into this tensor's first axes.
    pub fn gather_nd(self, indices: Self, depth: usize) -> Self {
        let outer = indices.rank().saturating_sub(1);
        let sizes: Vec<Dim> = self
            .shape()
            .into_iter()
            .enumerate()
            .map(|(axis, size)| if axis < depth { Dim::ONE } else { size })
            .collect();
        let dims = GatherDims {
            offset_dims: (outer..outer + self.rank().saturating_sub(depth)).collect(),
            collapsed_slice_dims: (0..depth).collect(),
            start_index_map: (0..depth).collect(),
            index_vector_dim: outer,
            ..GatherDims::default()
        };
        self.gather(indices, &dims, &sizes)
    }

    /// Picks by one coordinate tensor for each of the first axes; they broadcast to `shape`.
    pub fn pick(self, coordinates: &[Self], shape: &[Dim]) -> Self {
        let columns: Vec<Self> = coordinates.iter().map(|coordinate| coordinate.broadcast_to(shape)).collect();
        self.gather_nd(self.b.stack(&columns, shape.len()), coordinates.len())
    }

    /// Where these row-major positions in a tensor of `shape` are along `axis`.
    pub fn coordinate(self, shape: &[Dim], axis: usize) -> Self {
        // The sizes are multiplied as tensors, since their product may be too long an expression.
        let nonzero = |size: &Dim| self.like(size).max(1);
        let outer = self / shape[axis + 1..].iter().fold(self.like(1), |stride, size| stride * nonzero(size));
        if axis == 0 { outer } else { outer % nonzero(&shape[axis]) }
    }

    /// NumPy's `take_along_axis`: `indices` has this tensor's shape, but for `axis`.
    pub fn take_along(self, axis: usize, indices: Self) -> Self {
        let shape = indices.shape();
        let coordinate = |other| if other == axis { indices } else { self.b.iota(indices.dtype(), &shape, other) };
        self.pick(&(0..shape.len()).map(coordinate).collect::<Vec<_>>(), &shape)
    }

    /// Combines `updates` into this tensor; `None` overwrites. Updates out of range are dropped.
    pub fn scatter(self, indices: Self, updates: Self, dims: &ScatterDims, combine: Option<Reducer>) -> Self {
        if self.count().is(0) || updates.count().is(0) {
            return self;
        }
        let mut op = Op::new(OpKind::Scatter, values(&[self, indices, updates]), dims.attrs());
        let body = |old, update| combine.map_or(update, |reducer| reducer.apply(old, update));
        op.regions = vec![self.b.binary_region(self.dtype(), body)];
        self.b.many(op, &[], 1)[0]
    }

    /// The inverse of [`Expr::gather_nd`].
    pub fn scatter_nd(self, indices: Self, depth: usize, updates: Self, combine: Option<Reducer>) -> Self {
        let outer = indices.rank().saturating_sub(1);
        let dims = ScatterDims {
            update_window_dims: (outer..updates.rank()).collect(),
            inserted_window_dims: (0..depth).collect(),
            scatter_dims_to_operand_dims: (0..depth).collect(),
            index_vector_dim: outer,
            ..ScatterDims::default()
        };
        self.scatter(indices, updates, &dims, combine)
    }

    /// The inverse of [`Expr::take`].
    pub fn put(self, axis: usize, indices: Self, updates: Self, combine: Option<Reducer>) -> Self {
        let dims = ScatterDims {
            update_window_dims: (0..axis).chain(axis + indices.rank()..updates.rank()).collect(),
            inserted_window_dims: vec![axis],
            scatter_dims_to_operand_dims: vec![axis],
            index_vector_dim: indices.rank(),
            ..ScatterDims::default()
        };
        self.scatter(indices, updates, &dims, combine)
    }

    /// The values in order along `axis`, and the `int32` indices that they had. Ties keep their order,
    /// and NaN is the greatest.
    pub fn sorted(self, axis: usize, direction: Direction) -> (Self, Self) {
        let indices = self.b.iota(DType::I32, &self.shape(), axis);
        let sorted = self.b.sort(&[self, indices], axis, |args| {
            let first = args[0];
            let second = args[1];
            let (greater, lesser) = if direction == Direction::Gt { (first, second) } else { (second, first) };
            let before = first.compare(direction, second);
            if self.dtype().is_float() { before | (greater.is_nan() & lesser.eq(lesser)) } else { before }
        });
        (sorted[0], sorted[1])
    }

    /// `dot_general`, with each side's batching axes and then its contracting axes.
    pub fn dot(self, other: Self, batching: [&[usize]; 2], contracting: [&[usize]; 2]) -> Self {
        self.dot_as(self.dtype(), other, batching, contracting)
    }

    pub fn dot_as(self, dtype: DType, other: Self, batching: [&[usize]; 2], contracting: [&[usize]; 2]) -> Self {
        let [lhs_batching, rhs_batching] = batching.map(<[usize]>::to_vec);
        let [lhs_contracting, rhs_contracting] = contracting.map(<[usize]>::to_vec);
        let rank = (self.rank() + other.rank()).saturating_sub(lhs_batching.len() + 2 * lhs_contracting.len());
        let dims = DotDims { lhs_batching, rhs_batching, lhs_contracting, rhs_contracting };
        self.b.op(
            OpKind::DotGeneral,
            &[self, other],
            dims.attrs(),
            Some(TensorType::new(dtype, vec![Dim::Unknown; rank])),
        )
    }

    /// The product of two stacks of matrices with the same leading axes.
    pub fn matmul(self, other: Self) -> Self {
        let batch: Vec<usize> = (0..self.rank().saturating_sub(2)).collect();
        self.dot(other, [&batch, &batch], [&[batch.len() + 1], &[batch.len()]])
    }
}
