//! Ops that move elements, on padded tensors.

use super::padded::{Padded, align, capacities, capacity, is_data, resized};
use crate::error::Result;
use crate::ir::axes::pick;
use crate::ir::builder::{Expr, Padding, SliceRange};
use crate::ir::views::{AlongAxes, AlongAxis, BroadcastDims, IotaAxis, Permutation};
use crate::ir::{Dim, Op, OpKind, TensorType};
use crate::passes::simplify::{pad_edges, slice_ranges};
use crate::tensor::DType;

/// The result of `op`, or `None` if it is not one of this file's.
pub fn rearranged<'b>(op: &Op, operands: &[Padded<'b>], declared: &TensorType) -> Result<Option<Padded<'b>>> {
    use OpKind::*;
    let stored: Vec<Expr> = operands.iter().map(|operand| operand.stored).collect();
    let x = &operands[0];
    let b = operands[0].b();
    let shape_from = |position: usize| -> Result<Vec<Dim>> {
        let known = |(size, declared): (Dim, &Dim)| if declared.is_static() { declared.clone() } else { size };
        Ok(stored[position].to_dims()?.into_iter().zip(&declared.shape).map(known).collect())
    };
    let scalars_from = |first: usize| stored[first..].iter().map(|start| start.to_dim()).collect::<Result<Vec<_>>>();
    Ok(Some(match op.kind {
        Transpose => {
            let permutation = Permutation::of(op).axes;
            Padded { stored: x.stored.transpose(&permutation), sizes: pick(&x.sizes, &permutation) }
        }
        Reverse => AlongAxes::of(op).axes.into_iter().fold(x.clone(), reversed),
        Reshape => reshaped(x, declared.shape.clone())?,
        DynamicReshape => reshaped(x, shape_from(1)?)?,
        BroadcastInDim => broadcast(x, declared.shape.clone(), BroadcastDims::of(op))?,
        DynamicBroadcastInDim => broadcast(x, shape_from(1)?, BroadcastDims::of(op))?,
        DynamicIota => {
            let sizes = shape_from(0)?;
            let axis = IotaAxis::of(op).axis;
            Padded::new(b.iota(declared.dtype, &capacities(b, &sizes)?, axis), sizes)
        }
        Rng => {
            let sizes = shape_from(2)?;
            let shape = capacities(b, &sizes)?;
            let operands = [stored[0], stored[1], b.sizes(&shape, DType::I64)];
            Padded::new(b.op(Rng, &operands, op.attrs.clone(), Some(declared.with_shape(shape))), sizes)
        }
        Slice | RealDynamicSlice => sliced(x, &slice_ranges(op, &stored, declared)?),
        DynamicSlice => {
            let starts = clamped_starts(scalars_from(1)?, &x.sizes, &declared.shape);
            let range = |(start, size): (Dim, &Dim)| SliceRange::new(start, size);
            sliced(x, &starts.into_iter().zip(&declared.shape).map(range).collect::<Vec<_>>())
        }
        DynamicUpdateSlice => updated(x, &operands[1], clamped_starts(scalars_from(2)?, &x.sizes, &operands[1].sizes)),
        Pad | DynamicPad => {
            let mut result = x.clone();
            for (axis, padding) in pad_edges(op, &stored)?.iter().enumerate() {
                result = with_edges(&result, stored[1], axis, padding, &declared.shape[axis])?;
            }
            result
        }
        Concatenate => joined(operands.to_vec(), AlongAxis::of(op).axis)?,
        _ => return Ok(None),
    }))
}

/// Where a window of the shape `window` starts, once it is moved inside `whole`.
fn clamped_starts(starts: Vec<Dim>, whole: &[Dim], window: &[Dim]) -> Vec<Dim> {
    starts.iter().zip(whole).zip(window).map(|((start, whole), size)| start.lesser(whole - size).greater(0)).collect()
}

fn reversed(x: Padded, axis: usize) -> Padded {
    let stored = match x.is_padded_along(axis) {
        true => x.stored.take(axis, -x.places(axis) + (&x.sizes[axis] - 1)),
        false => x.stored.reverse(&[axis]),
    };
    Padded { stored, ..x }
}

fn reshaped<'b>(x: &Padded<'b>, sizes: Vec<Dim>) -> Result<Padded<'b>> {
    let b = x.b();
    // Only the axes between those that stay as they are at both ends are rearranged.
    let front = x.sizes.iter().zip(&sizes).take_while(|(own, new)| own == new).count();
    let pairs_from_the_end = x.sizes[front..].iter().rev().zip(sizes[front..].iter().rev());
    let back = pairs_from_the_end.take_while(|(own, new)| own == new).count();
    let old_axes = front..x.sizes.len() - back;
    let old = &x.sizes[old_axes.clone()];
    let new = &sizes[front..sizes.len() - back];
    let old_room = &x.stored.shape()[old_axes.clone()];
    let new_room: Vec<Dim> = new.iter().map(|size| capacity(b, size).unwrap_or(Dim::product(old_room))).collect();

    let flat = x.stored.merge_axes(old_axes);
    let is_prefix = |sizes: &[Dim]| !sizes.iter().skip_while(|size| size.is(1)).skip(1).any(|size| is_data(b, size));
    if is_prefix(old) && is_prefix(new) {
        // The real elements come first in row-major order, before and after.
        let mut shape = flat.shape();
        shape[front] = Dim::product(&new_room);
        return Ok(Padded::new(resized(flat, &shape).reshape_axes(front..front + 1, &new_room), sizes));
    }
    let zeros = b.full(DType::I64, &new_room, 0.0);
    let position = (0..new.len()).fold(zeros, |outer, axis| outer * &new[axis] + b.iota(DType::I64, &new_room, axis));
    let stored_position =
        (0..old.len()).fold(zeros, |outer, axis| outer * &old_room[axis] + position.coordinate(old, axis));
    Ok(Padded::new(flat.take(front, stored_position), sizes))
}

fn broadcast<'b>(x: &Padded<'b>, sizes: Vec<Dim>, dims: BroadcastDims) -> Result<Padded<'b>> {
    let b = x.b();
    let BroadcastDims { axes, known_nonexpanding: steady, .. } = dims;
    let mut shape: Vec<Result<Dim>> = sizes.iter().map(|size| capacity(b, size)).collect();
    let mut stored = x.stored;
    for (axis, &target) in axes.iter().enumerate() {
        let own = &x.sizes[axis];
        let size = &sizes[target];
        if own.is(1) || !(is_data(b, own) || is_data(b, size)) {
            continue;
        }
        if own == size || steady.contains(&axis) || own.equals(&Dim::ONE) == Some(false) {
            let room = if is_data(b, size) { stored.dim(axis) } else { size.clone() };
            stored = Padded::whole(stored).with_capacity(axis, &room).stored;
            shape[target] = Ok(room);
        } else {
            // Only the run knows whether the axis has one element and is repeated.
            let room = shape[target].clone()?;
            stored = stored.take(axis, b.range(DType::I64, &room) * (own - 1).if_zero(0, 1));
        }
    }
    let shape: Vec<Dim> = shape.into_iter().collect::<Result<_>>()?;
    Ok(Padded::new(stored.broadcast_in_dim(&shape, &axes), sizes))
}

fn sliced<'b>(x: &Padded<'b>, ranges: &[SliceRange]) -> Padded<'b> {
    let b = x.b();
    let mut stored = x.stored;
    for (axis, range) in ranges.iter().enumerate() {
        let own_room = stored.dim(axis);
        if !x.is_padded_along(axis) && !is_data(b, &range.count) && (range.stride.is(1) || !is_data(b, &range.start)) {
            stored = stored.slice_axis(axis, range.clone());
            continue;
        }
        let room = match capacity(b, &range.count) {
            Ok(room) if is_data(b, &range.count) => room.lesser(&own_room),
            room => room.unwrap_or(own_room),
        };
        stored = match range.start.is(0) && range.stride.is(1) {
            true => Padded::whole(stored).with_capacity(axis, &room).stored,
            false => stored.take(axis, b.range(DType::I64, &room) * &range.stride + &range.start),
        };
    }
    Padded::new(stored, ranges.iter().map(|range| range.count.clone()).collect())
}

fn updated<'b>(x: &Padded<'b>, update: &Padded<'b>, mut starts: Vec<Dim>) -> Padded<'b> {
    let shape = x.stored.shape();
    let fits = |axis: usize| shape[axis].covers(&update.sizes[axis]);
    let mut patch = update.stored;
    let mut is_covered = x.b().int(DType::Bool, 1);
    for (axis, start) in starts.iter_mut().enumerate() {
        if !update.is_padded_along(axis) && (fits(axis) || !x.is_padded_along(axis)) {
            continue;
        }
        // The patch is moved into place along the whole axis, and the target shows through where it has nothing.
        let offsets = x.places(axis) - &*start;
        patch = patch.take(axis, offsets);
        is_covered = is_covered & (offsets.ge(0) & offsets.lt(&update.sizes[axis])).along(&shape, axis);
        *start = Dim::ZERO;
    }
    Padded { stored: is_covered.select(x.stored.update_slice(patch, &starts), x.stored), sizes: x.sizes.clone() }
}

fn with_edges<'b>(x: &Padded<'b>, value: Expr<'b>, axis: usize, edges: &Padding, declared: &Dim) -> Result<Padded<'b>> {
    let b = x.b();
    if *edges == Padding::NONE {
        return Ok(x.clone());
    }
    let Padding { low, high, interior } = edges;
    let own = &x.sizes[axis];
    let mut sizes = x.sizes.clone();
    if ![own, low, high, interior].iter().any(|size| is_data(b, size)) {
        let stored = x.stored.pad_axis(value, axis, edges.clone());
        sizes[axis] = stored.dim(axis);
        return Ok(Padded { stored, sizes });
    }
    sizes[axis] =
        if declared.is_static() { declared.clone() } else { own + low + high + (own - 1).greater(0) * interior };
    let room = capacity(b, &sizes[axis])?;
    let masked = x.masked(&[axis], value);
    let stored = match low.is(0) && interior.is(0) {
        true => masked.pad_axis(value, axis, Padding::edges(0, room - masked.dim(axis))),
        false => masked.pad_by_gathering(value, axis, edges, &room),
    };
    Ok(Padded::new(stored, sizes))
}

fn joined(mut parts: Vec<Padded>, axis: usize) -> Result<Padded> {
    let b = parts[0].b();
    for other in (0..parts[0].sizes.len()).filter(|&other| other != axis) {
        let axes: Vec<(usize, usize)> = (0..parts.len()).map(|at| (at, other)).collect();
        align(&mut parts, &axes);
    }
    let mut sizes = parts[0].sizes.clone();
    sizes[axis] = parts.iter().fold(Dim::ZERO, |total, part| total + &part.sizes[axis]);
    if !parts.iter().any(|part| part.is_padded_along(axis)) {
        let stored = b.concat(&parts.iter().map(|part| part.stored).collect::<Vec<_>>(), axis);
        return Ok(Padded::new(stored, sizes));
    }
    // Each part is written after the real places of those before it, over their spare ones.
    let mut whole = parts[0].stored;
    let mut starts = vec![Dim::ZERO; sizes.len()];
    for (earlier, part) in parts.iter().zip(&parts[1..]) {
        starts[axis] = &starts[axis] + &earlier.sizes[axis];
        let room = capacity(b, &starts[axis])? + part.stored.dim(axis);
        whole = Padded::whole(whole).with_capacity(axis, &room).stored.update_slice(part.stored, &starts);
    }
    Ok(Padded::new(whole, sizes))
}
