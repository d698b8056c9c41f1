//! The rules of ops that read or write at run-time indices.

use super::step::{Step, no_derivative_in};
use crate::error::Result;
use crate::ir::axes::other_axes;
use crate::ir::builder::{Expr, Padding, Reducer, SliceRange};
use crate::ir::views::{GatherDims, ScatterDims, SliceSizes};
use crate::ir::{Attrs, Dim, OpKind, Region};
use crate::tensor::DType;

/// `sum` plus the gradient of a `dynamic_slice` or a gather. That touches only what was read, as a loop's step must.
pub fn added_to<'b>(step: &Step<'_, 'b>, sum: Expr<'b>) -> Result<Expr<'b>> {
    let (op, g, indices) = (step.op, step.cotangent, &step.operands[1..]);
    if op.kind == OpKind::DynamicSlice {
        return Ok(written(sum, window(sum, indices, &g.shape())? + g, indices));
    }
    let sizes = match op.kind {
        OpKind::Gather => SliceSizes::of(op).sizes.into_iter().map(Dim::Static).collect(),
        _ => indices[1].to_dims()?,
    };
    let gather = GatherDims::of(op);
    let last_starts: Vec<Dim> = gather.start_index_map.iter().map(|&axis| sum.dim(axis) - &sizes[axis]).collect();
    let starts = index_vectors(indices[0], gather.index_vector_dim);
    let scatter = ScatterDims {
        indices_batching_dims: among_the_others(&gather.indices_batching_dims, gather.index_vector_dim),
        update_window_dims: gather.offset_dims,
        inserted_window_dims: gather.collapsed_slice_dims,
        input_batching_dims: gather.operand_batching_dims,
        scatter_dims_to_operand_dims: gather.start_index_map,
        index_vector_dim: starts.rank() - 1,
        ..ScatterDims::default()
    };
    // A gather clamps its indices, where a scatter would drop them.
    let clamped = starts.min(step.b.sizes(&last_starts, starts.dtype())).max(0);
    Ok(sum.scatter(clamped, g, &scatter, Some(Reducer::Sum)))
}

pub fn update_slice<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let (g, update, starts) = (step.cotangent, step.operands[1], &step.operands[2..]);
    if position == 0 { Ok(written(g, update.full_like(0), starts)) } else { window(g, starts, &update.shape()) }
}

fn written<'b>(x: Expr<'b>, update: Expr<'b>, starts: &[Expr<'b>]) -> Expr<'b> {
    x.b.op(OpKind::DynamicUpdateSlice, &[&[x, update], starts].concat(), Attrs::new(), None)
}

/// The part of `x` that an update of `shape` would replace.
fn window<'b>(x: Expr<'b>, starts: &[Expr<'b>], shape: &[Dim]) -> Result<Expr<'b>> {
    if let Some(sizes) = shape.iter().map(Dim::as_static).collect() {
        return Ok(x.b.op(OpKind::DynamicSlice, &[&[x], starts].concat(), SliceSizes { sizes }.attrs(), None));
    }
    let range = |(axis, (start, size)): (usize, (&Expr, &Dim))| {
        Ok(SliceRange::new(start.to_dim()?.lesser(x.dim(axis) - size).greater(0), size))
    };
    Ok(x.slice(&starts.iter().zip(shape).enumerate().map(range).collect::<Result<Vec<_>>>()?))
}

/// The indices with their vectors along the last axis, in a type that holds any size.
fn index_vectors(indices: Expr, vector_axis: usize) -> Expr {
    let last = indices.rank().saturating_sub(1);
    let moved = if vector_axis == indices.rank() {
        indices.unsqueeze(vector_axis)
    } else {
        indices.move_axis(vector_axis, last)
    };
    if moved.dtype() == DType::I32 { moved } else { moved.convert(DType::I64) }
}

/// Where these axes are once `removed` is gone.
fn among_the_others(axes: &[usize], removed: usize) -> Vec<usize> {
    axes.iter().map(|&axis| axis - usize::from(axis > removed)).collect()
}

/// The places that a scatter writes to.
struct Places<'b> {
    indices: Expr<'b>,
    dims: ScatterDims,
    /// Of the updates.
    shape: Vec<Dim>,
}

impl<'b> Places<'b> {
    fn write(&self, into: Expr<'b>, updates: Expr<'b>, combine: Option<Reducer>) -> Expr<'b> {
        into.scatter(self.indices, updates, &self.dims, combine)
    }

    /// For each update, the element of `x` at its place, or 0 if that is out of range.
    fn read(&self, x: Expr<'b>) -> Expr<'b> {
        let dims = &self.dims;
        let mut sizes = vec![Dim::ONE; x.rank()];
        for (axis, &update_axis) in dims.window_axes(x.rank()).into_iter().zip(&dims.update_window_dims) {
            sizes[axis] = self.shape[update_axis].clone();
        }
        // A window may hang over an edge, and still write what is inside.
        let mut padding = vec![Padding::NONE; x.rank()];
        let mut overhangs = vec![];
        let mut ends = vec![];
        for &axis in &dims.scatter_dims_to_operand_dims {
            let overhang = (&sizes[axis] - 1).greater(0);
            padding[axis] = Padding::edges(&overhang, &overhang);
            ends.push(x.dim(axis) + &overhang);
            overhangs.push(overhang);
        }
        let starts = index_vectors(self.indices, dims.index_vector_dim);
        let starts = starts + x.b.sizes(&overhangs, starts.dtype());
        let vector_axis = starts.rank() - 1;
        let gather = GatherDims {
            offset_dims: dims.update_window_dims.clone(),
            collapsed_slice_dims: dims.inserted_window_dims.clone(),
            operand_batching_dims: dims.input_batching_dims.clone(),
            indices_batching_dims: among_the_others(&dims.indices_batching_dims, dims.index_vector_dim),
            start_index_map: dims.scatter_dims_to_operand_dims.clone(),
            index_vector_dim: vector_axis,
            indices_are_sorted: None,
        };
        let is_inside =
            (starts.ge(0) & starts.lt(x.b.sizes(&ends, starts.dtype()))).reduce(Reducer::And, &[vector_axis]);
        let outer_axes = other_axes(self.shape.len(), &[&dims.update_window_dims]);
        let found = x.pad(0, &padding).gather(starts, &gather, &sizes).reshape(&self.shape);
        is_inside.broadcast_in_dim(&self.shape, &outer_axes).select(found, 0)
    }
}

pub fn scatter<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let &[x, indices, updates] = &step.operands[..] else {
        return Err(no_derivative_in(step.op, "for several tensors at once"));
    };
    let (g, y, is_for_updates) = (step.cotangent, step.result, position != 0);
    let places = Places { indices, dims: ScatterDims::of(step.op), shape: updates.shape() };
    let count = |in_x: Expr<'b>, in_updates: Expr<'b>| {
        places.write(in_x.convert(DType::I32), in_updates.convert(DType::I32), Some(Reducer::Sum))
    };
    let Region { args, results, .. } = &step.op.regions[0];
    Ok(match step.op.regions[0].as_binary_op().map(|combine| combine.kind) {
        Some(OpKind::Add) if is_for_updates => places.read(g),
        Some(OpKind::Add) => g,
        Some(OpKind::Subtract) if step.op.regions[0].ops[0].operands == *args => {
            if is_for_updates {
                -places.read(g)
            } else {
                g
            }
        }
        Some(OpKind::Maximum | OpKind::Minimum) => {
            let is_extreme = updates.eq(places.read(y));
            let share = g / count(x.eq(y), is_extreme).max(1).convert(g.dtype());
            if is_for_updates { is_extreme.select(places.read(share), 0) } else { x.eq(y).select(share, 0) }
        }
        Some(OpKind::Multiply) if is_for_updates => {
            // The product of the other factors. Zeros are counted apart, as they cannot be divided out.
            let nonzero = |factor: Expr<'b>| factor.replace_where(factor.eq(0), 1);
            let product = places.write(nonzero(x), nonzero(updates), Some(Reducer::Product));
            let has_other_zero = places.read(count(x.eq(0), updates.eq(0))).gt(updates.eq(0).convert(DType::I32));
            (places.read(g * product.conj()) / nonzero(updates).conj()).replace_where(has_other_zero, 0)
        }
        Some(OpKind::Multiply) => places.write(g, updates.conj(), Some(Reducer::Product)),
        None if results[..] == args[1..] && is_for_updates => {
            // Of the updates to one place, only that which stays has any effect.
            let numbers = step.b.range(DType::I64, &updates.count()).reshape(&places.shape) + 1;
            let staying = places.write(step.b.full(DType::I64, &x.shape(), 0.0), numbers, None);
            places.read(staying).eq(numbers).select(places.read(g), 0)
        }
        None if results[..] == args[1..] => places.write(g, updates.full_like(0), None),
        _ => return Err(no_derivative_in(step.op, "with this way of combining updates")),
    })
}
