//! Ops that move elements. Each picks the static op or its dynamic twin, and skips what changes nothing.

use super::{Builder, Expr, Origin, POISON};
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{
    AlongAxes, AlongAxis, BroadcastDims, IotaAxis, PadAmounts, Permutation, SliceBounds, SliceSizes,
};
use crate::ir::{Attrs, Dim, OpKind, TensorType};
use crate::tensor::DType;

/// The indices `start..limit` of one axis, in positive steps.
#[derive(Clone)]
pub struct SliceRange {
    pub start: Dim,
    pub limit: Dim,
    pub stride: Dim,
    /// How many indices that is; given, because the caller often has a simpler form of it.
    pub count: Dim,
}

impl SliceRange {
    pub fn new(start: impl Into<Dim>, count: impl Into<Dim>) -> Self {
        let start = start.into();
        let count = count.into();
        Self { limit: &start + &count, start, stride: Dim::ONE, count }
    }

    pub fn strided(start: impl Into<Dim>, limit: impl Into<Dim>, stride: impl Into<Dim>) -> Self {
        let start = start.into();
        let limit = limit.into();
        let stride = stride.into();
        Self { count: (&limit - &start).ceil_div(&stride), start, limit, stride }
    }
}

/// Elements to add before, after and between those of one axis. The edges may be negative.
#[derive(Clone, PartialEq)]
pub struct Padding {
    pub low: Dim,
    pub high: Dim,
    pub interior: Dim,
}

impl Padding {
    pub const NONE: Padding = Padding { low: Dim::ZERO, high: Dim::ZERO, interior: Dim::ZERO };

    pub fn edges(low: impl Into<Dim>, high: impl Into<Dim>) -> Self {
        Self { low: low.into(), high: high.into(), interior: Dim::ZERO }
    }

    /// The two edges of each axis, if all are static.
    pub fn static_edges(padding: &[Self]) -> Option<Vec<[i64; 2]>> {
        padding.iter().map(|axis| Some([axis.low.as_static()?, axis.high.as_static()?])).collect()
    }

    /// What fills up or cuts off the end of each axis of `from`, so that it has the size in `to`.
    pub fn between(from: &[Dim], to: &[Dim]) -> Vec<Self> {
        to.iter().zip(from).map(|(size, own)| Self::edges(0, size - own)).collect()
    }

    /// From a flat list of each axis's two edges.
    pub fn pairs(edges: &[Dim]) -> Vec<Self> {
        edges.as_chunks().0.iter().map(|[low, high]| Self::edges(low, high)).collect()
    }
}

fn statics(dims: &[Dim]) -> Option<Vec<i64>> {
    dims.iter().map(Dim::as_static).collect()
}

fn column<T>(rows: &[T], field: fn(&T) -> &Dim) -> Vec<Dim> {
    rows.iter().map(field).cloned().collect()
}

impl Builder {
    pub fn iota(&self, dtype: DType, shape: &[Dim], axis: usize) -> Expr<'_> {
        let ty = TensorType::new(dtype, shape);
        let attrs = IotaAxis { axis }.attrs();
        if ty.is_static() {
            return self.op(OpKind::Iota, &[], attrs, Some(ty));
        }
        self.op(OpKind::DynamicIota, &[self.sizes(shape, DType::I64)], attrs, Some(ty))
    }

    /// The vector `0, 1, .. count - 1`.
    pub fn range(&self, dtype: DType, count: &Dim) -> Expr<'_> {
        self.iota(dtype, std::slice::from_ref(count), 0).with_origin(Origin::Range)
    }

    pub fn concat<'b>(&'b self, parts: &[Expr<'b>], axis: usize) -> Expr<'b> {
        let mut filled: Vec<Expr> = parts.iter().copied().filter(|part| !part.dim(axis).is(0)).collect();
        if filled.is_empty() {
            filled.extend(parts.first());
        }
        match filled[..] {
            [only] => only,
            _ => self.op(OpKind::Concatenate, &filled, AlongAxis { axis }.attrs(), None),
        }
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Expr<'b>], axis: usize) -> Expr<'b> {
        self.concat(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Vec<_>>(), axis)
    }
}

impl<'b> Expr<'b> {
    pub(super) fn with_origin(self, origin: Origin) -> Self {
        if self.value != POISON && self.facts().constant.is_none() {
            self.b.state.borrow_mut().facts[self.value.index()].origin = Some(origin);
        }
        self
    }

    /// A result of `shape`, in which a per-axis quantization follows its axis to `moved(axis)`.
    fn retyped(self, shape: &[Dim], moved: impl Fn(usize) -> Option<usize>) -> TensorType {
        let mut ty = self.ty().with_shape(shape);
        if let Some(quantization) = ty.quantization.as_mut().filter(|quantization| quantization.axis.is_some()) {
            let quantization = std::sync::Arc::make_mut(quantization);
            quantization.axis = quantization.axis.and_then(moved).or(quantization.axis);
        }
        ty
    }

    pub fn reshape(self, shape: &[Dim]) -> Self {
        if self.shape() == shape {
            return self;
        }
        if let Some(Origin::Reshape(source)) = self.facts().origin {
            return self.b.expr(source).reshape(shape);
        }
        let ty = self.ty().with_shape(shape);
        if ty.is_static() {
            self.b.op(OpKind::Reshape, &[self], Attrs::new(), Some(ty))
        } else {
            self.b.op(OpKind::DynamicReshape, &[self, self.b.sizes(shape, DType::I64)], Attrs::new(), Some(ty))
        }
        .with_origin(Origin::Reshape(self.value))
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.count()])
    }

    /// Replaces the axes `axes` by ones of sizes `with`.
    pub fn reshape_axes(self, axes: std::ops::Range<usize>, with: &[Dim]) -> Self {
        let shape = self.shape();
        match (shape.get(..axes.start), shape.get(axes.end..)) {
            (Some(before), Some(after)) => self.reshape(&[before, with, after].concat()),
            _ => self.b.fail(error!(Invalid, "{} has too few axes", self.ty())),
        }
    }

    /// Joins the axes `axes` into one.
    pub fn merge_axes(self, axes: std::ops::Range<usize>) -> Self {
        let sizes: Vec<Dim> = axes.clone().map(|axis| self.dim(axis)).collect();
        self.reshape_axes(axes, &[Dim::product(&sizes)])
    }

    pub fn unsqueeze(self, axis: usize) -> Self {
        self.reshape_axes(axis..axis, &[Dim::ONE])
    }

    pub fn squeeze(self, axis: usize) -> Self {
        self.reshape_axes(axis..axis.saturating_add(1), &[])
    }

    /// Axis `i` of this tensor becomes axis `axes[i]` of a result of `shape`.
    pub fn broadcast_in_dim(self, shape: &[Dim], axes: &[usize]) -> Self {
        let own = self.shape();
        if own == shape && axes.iter().copied().eq(0..shape.len()) {
            return self;
        }
        let fits = own.len() == axes.len()
            && own.iter().zip(axes).all(|(size, &axis)| size.is(1) || shape.get(axis) == Some(size));
        match self.facts().origin {
            Some(Origin::Broadcast(source, inner)) if fits => {
                return self.b.expr(source).broadcast_in_dim(shape, &pick(axes, &inner));
            }
            Some(Origin::Reshape(source)) if fits => {
                let kept: Vec<usize> = (0..own.len()).filter(|&axis| !own[axis].is(1)).collect();
                if pick(&own, &kept) == self.b.expr(source).shape() {
                    return self.b.expr(source).broadcast_in_dim(shape, &pick(axes, &kept));
                }
            }
            _ => {}
        }
        let ty = self.retyped(shape, |axis| axes.get(axis).copied());
        let mut dims = BroadcastDims { axes: axes.to_vec(), ..BroadcastDims::default() };
        if ty.is_static() {
            self.b.op(OpKind::BroadcastInDim, &[self], dims.attrs(), Some(ty))
        } else {
            // Compilers that keep shapes dynamic need to know which dynamic axes cannot stretch.
            let same = |axis: &usize| axes.get(*axis).and_then(|&to| shape.get(to)) == Some(&own[*axis]);
            let steady: Vec<usize> = (0..own.len()).filter(same).collect();
            if steady.iter().any(|&axis| !own[axis].is_static()) {
                dims.known_nonexpanding = steady;
            }
            self.b.op(OpKind::DynamicBroadcastInDim, &[self, self.b.sizes(shape, DType::I64)], dims.attrs(), Some(ty))
        }
        .with_origin(Origin::Broadcast(self.value, axes.to_vec()))
    }

    /// Broadcasts as NumPy does, aligning the last axes.
    pub fn broadcast_to(self, shape: &[Dim]) -> Self {
        match shape.len().checked_sub(self.rank()) {
            Some(first) => self.broadcast_in_dim(shape, &(first..shape.len()).collect::<Vec<_>>()),
            None => self.b.fail(error!(Invalid, "{} cannot be broadcast to {shape:?}", self.ty())),
        }
    }

    /// Repeats this vector or scalar to `shape`, laying a vector along `axis`.
    pub fn along(self, shape: &[Dim], axis: usize) -> Self {
        self.broadcast_in_dim(shape, &[axis][..self.rank().min(1)])
    }

    /// Axis `i` of the result is axis `permutation[i]` of this tensor.
    pub fn transpose(self, permutation: &[usize]) -> Self {
        if permutation.iter().copied().eq(0..self.rank()) {
            return self;
        }
        if let Some(Origin::Transpose(source, inner)) = self.facts().origin
            && let Some(composed) = permutation.iter().map(|&axis| inner.get(axis).copied()).collect::<Option<Vec<_>>>()
        {
            return self.b.expr(source).transpose(&composed);
        }
        let attrs = Permutation { axes: permutation.to_vec() }.attrs();
        self.b
            .op(OpKind::Transpose, &[self], attrs, None)
            .with_origin(Origin::Transpose(self.value, permutation.to_vec()))
    }

    pub fn move_axis(self, from: usize, to: usize) -> Self {
        let mut permutation = other_axes(self.rank(), &[&[from]]);
        permutation.insert(to.min(permutation.len()), from);
        self.transpose(&permutation)
    }

    /// Swaps the last two axes.
    pub fn matrix_transpose(self) -> Self {
        self.move_axis(self.rank().saturating_sub(1), self.rank().saturating_sub(2))
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        if axes.iter().all(|&axis| self.dim(axis).is(1)) {
            return self;
        }
        self.b.op(OpKind::Reverse, &[self], AlongAxes { axes: axes.to_vec() }.attrs(), None)
    }

    /// Takes one range of each axis. The ranges must lie inside the tensor.
    pub fn slice(self, ranges: &[SliceRange]) -> Self {
        let starts = column(ranges, |range| &range.start);
        let limits = column(ranges, |range| &range.limit);
        let strides = column(ranges, |range| &range.stride);
        let shape = column(ranges, |range| &range.count);
        let unit_strides = strides.iter().all(|stride| stride.is(1));
        if unit_strides && shape == self.shape() && starts.iter().all(|start| start.is(0)) {
            return self;
        }
        if let (Some(starts), Some(limits), Some(strides)) = (statics(&starts), statics(&limits), statics(&strides)) {
            let attrs = SliceBounds { starts, limits, strides }.attrs();
            return self.b.op(OpKind::Slice, &[self], attrs, None);
        }
        let from_data = starts.iter().any(|start| start.depends_on_values());
        let starts_i64 = || starts.iter().map(|start| self.b.size(start, DType::I64)).collect::<Vec<_>>();
        if let (true, Some(sizes)) = (unit_strides, statics(&shape)) {
            let operands = [vec![self], starts_i64()].concat();
            return self.b.op(OpKind::DynamicSlice, &operands, SliceSizes { sizes }.attrs(), None);
        }
        let vector = |dims: &[Dim]| self.b.sizes(dims, DType::I64);
        // Upstream refines a slice at a run-time offset only if its limit is spelled `start + size`.
        let limits = if unit_strides && from_data { vector(&starts) + vector(&shape) } else { vector(&limits) };
        let operands = [self, vector(&starts), limits, vector(&strides)];
        self.b.op(OpKind::RealDynamicSlice, &operands, Attrs::new(), Some(self.ty().with_shape(shape)))
    }

    pub fn slice_axis(self, axis: usize, range: SliceRange) -> Self {
        self.dim(axis);
        let of_axis = |(index, size)| if index == axis { range.clone() } else { SliceRange::new(0, size) };
        self.slice(&self.shape().into_iter().enumerate().map(of_axis).collect::<Vec<_>>())
    }

    /// `count` indices of `axis`, from `start`.
    pub fn narrow(self, axis: usize, start: impl Into<Dim>, count: impl Into<Dim>) -> Self {
        self.slice_axis(axis, SliceRange::new(start, count))
    }

    /// One index of `axis`, without that axis.
    pub fn at(self, axis: usize, index: impl Into<Dim>) -> Self {
        self.narrow(axis, index, 1).squeeze(axis)
    }

    /// This tensor with `update` written at the offsets `starts`.
    pub fn update_slice(self, update: Self, starts: &[Dim]) -> Self {
        let operands: Vec<Self> =
            [self, update].into_iter().chain(starts.iter().map(|start| self.b.size(start, DType::I64))).collect();
        self.b.op(OpKind::DynamicUpdateSlice, &operands, Attrs::new(), None)
    }

    /// This tensor with one index of `axis` replaced by `item`, which lacks that axis.
    pub fn update_at(self, axis: usize, index: impl Into<Dim>, item: Self) -> Self {
        let index = index.into();
        let starts: Vec<Dim> =
            (0..self.rank()).map(|other| if other == axis { index.clone() } else { Dim::ZERO }).collect();
        self.update_slice(item.unsqueeze(axis), &starts)
    }

    pub fn pad(self, value: impl super::Operand<'b>, padding: &[Padding]) -> Self {
        if padding.len() == self.rank() && padding.iter().all(|axis| *axis == Padding::NONE) {
            return self;
        }
        let low = column(padding, |axis| &axis.low);
        let high = column(padding, |axis| &axis.high);
        let interior = column(padding, |axis| &axis.interior);
        let value = self.like(value);
        if let (Some(low), Some(high), Some(interior)) = (statics(&low), statics(&high), statics(&interior)) {
            return self.b.op(OpKind::Pad, &[self, value], PadAmounts { low, high, interior }.attrs(), None);
        }
        let padded =
            |(size, axis): (&Dim, &Padding)| size + &axis.low + &axis.high + (size - 1).greater(0) * &axis.interior;
        let ty = self.ty().with_shape(self.shape().iter().zip(padding).map(padded).collect::<Vec<_>>());
        // Shape refinement cannot see that edges which depend on values add up to a size that does not.
        let is_shifted = |&axis: &usize| low[axis].depends_on_values() && !ty.shape[axis].depends_on_values();
        if let Some(axis) = (0..ty.rank()).find(is_shifted).filter(|_| padding.len() == self.rank()) {
            let mut others = padding.to_vec();
            others[axis] = Padding::NONE;
            return self.pad_by_gathering(value, axis, &padding[axis], &ty.shape[axis]).pad(value, &others);
        }
        let [low, high, interior] = [low, high, interior].map(|dims| self.b.sizes(&dims, DType::I64));
        self.b.op(OpKind::DynamicPad, &[self, value, low, high, interior], Attrs::new(), Some(ty))
    }

    /// This tensor, cut off or filled up with zeros at the end of each axis.
    pub fn pad_or_cut(self, shape: &[Dim]) -> Self {
        self.pad(0, &Padding::between(&self.shape(), shape))
    }

    /// Pads one axis to `size` without a dynamic pad. The high edge is whatever remains.
    pub fn pad_by_gathering(self, value: Self, axis: usize, edges: &Padding, size: &Dim) -> Self {
        let offsets = self.b.range(DType::I64, size) - &edges.low;
        let step = &edges.interior + 1;
        let is_copied = if step.is(1) { offsets.ge(0) } else { offsets.ge(0) & (offsets % &step).eq(0) };
        // A place past the end is clamped to the value that is put there.
        self.pad_axis(value, axis, Padding::edges(0, 1)).take(axis, is_copied.select(offsets / &step, self.dim(axis)))
    }

    pub fn pad_axis(self, value: impl super::Operand<'b>, axis: usize, padding: Padding) -> Self {
        self.dim(axis);
        let of_axis = |index| if index == axis { padding.clone() } else { Padding::NONE };
        self.pad(value, &(0..self.rank()).map(of_axis).collect::<Vec<_>>())
    }
}
