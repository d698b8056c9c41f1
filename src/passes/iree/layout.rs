//! Reshapes, slices, pads and updates, as gathers.

use super::indexing::{Coordinate, gather_at};
use crate::ir::axes::{other_axes, pick};
use crate::ir::builder::{Expr, Padding, Reducer, SliceRange};
use crate::ir::views::BroadcastDims;
use crate::ir::{Dim, Op, OpKind, TensorType};
use crate::passes::simplify::slice_ranges;
use crate::tensor::DType;

/// The axes that are not known to have one element.
fn long_axes(shape: &[Dim]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| !shape[axis].is(1)).collect()
}

/// A reduction and a broadcast if the reshape only drops and adds axes of size 1, else a gather.
pub fn reshape<'b>(x: Expr<'b>, shape: &[Dim]) -> Expr<'b> {
    let b = x.b;
    let own = x.shape();
    if pick(&own, &long_axes(&own)) == pick(shape, &long_axes(shape)) {
        return without_unit_axes(x).broadcast_in_dim(shape, &long_axes(shape));
    }
    if own.is_empty() {
        return x.broadcast_to(shape);
    }
    // Static axes that stay at the end are copied as windows; other axes that stay need no arithmetic.
    let pairs_from_the_end = || own[1..].iter().rev().zip(shape.iter().rev());
    let window = pairs_from_the_end().take_while(|(a, b)| a == b && a.is_static()).count();
    let old = &own[..own.len() - window];
    let new = &shape[..shape.len() - window];
    let place = |axis: usize| b.iota(DType::I64, new, axis);
    let zeros = b.full(DType::I64, new, 0.0);
    let old_axes = long_axes(old);
    let new_axes = long_axes(new);
    let kept = old_axes.iter().zip(&new_axes).take_while(|&(&from, &to)| old[from] == new[to]).count();
    let flat = new_axes[kept..].iter().fold(zeros, |flat, &axis| flat * &new[axis] + place(axis));
    let coordinate = |axis: usize| Coordinate {
        axis,
        values: match old_axes.iter().position(|&other| other == axis) {
            None => zeros,
            Some(at) if at < kept => place(new_axes[at]),
            Some(_) => flat.coordinate(old, axis),
        },
    };
    let coordinates: Vec<Coordinate> = (0..old.len()).map(coordinate).collect();
    let windows: Vec<Option<Dim>> =
        own.iter().enumerate().map(|(axis, size)| (axis >= old.len()).then(|| size.clone())).collect();
    gather_at(x, &coordinates, &windows, (new.len()..shape.len()).collect())
}

fn without_unit_axes(x: Expr) -> Expr {
    let units = other_axes(x.rank(), &[&long_axes(&x.shape())]);
    if units.is_empty() {
        return x;
    }
    // A sum would turn -0 into +0, but complex numbers have no maximum.
    let reducer = if x.dtype().is_complex() { Reducer::Sum } else { Reducer::Max };
    let reducer = if x.dtype() == DType::Bool { Reducer::Or } else { reducer };
    x.emit_reduce(reducer, &units)
}

/// IREE cannot gather from a column that it has sliced off a tensor, so the column is gathered instead.
pub fn slice<'b>(op: &Op, operands: &[Expr<'b>], ty: &TensorType) -> Option<Expr<'b>> {
    let x = operands[0];
    let first_long = *long_axes(&ty.shape).first()?;
    let axis = (first_long..ty.rank()).find(|&axis| ty.shape[axis].is(1) && !x.dim(axis).is(1))?;
    let mut ranges = match op.kind {
        OpKind::DynamicSlice => {
            let range = |(axis, start): (usize, &Expr)| {
                let size = &ty.shape[axis];
                Some(SliceRange::new(start.to_dim().ok()?.lesser(x.dim(axis) - size).greater(0), size))
            };
            operands[1..].iter().enumerate().map(range).collect::<Option<_>>()?
        }
        _ => slice_ranges(op, operands, ty).ok()?,
    };
    ranges.iter_mut().zip(&ty.shape).for_each(|(range, size)| range.count = size.clone());
    let column = std::mem::replace(&mut ranges[axis], SliceRange::new(0, 1)).start;
    Some(x.take(axis, x.b.sizes(&[column], DType::I64)).slice(&ranges))
}

/// IREE cannot measure a tensor of unsigned integers.
pub fn size_of_unsigned<'b>(op: &Op, x: Expr<'b>) -> Option<Expr<'b>> {
    x.dtype().is_unsigned().then(|| x.b.op(op.kind, &[x.convert(DType::F32)], op.attrs.clone(), None))
}

/// A broadcast to a static shape takes a dynamic axis to have the full size, though it may have one element.
pub fn broadcast<'b>(op: &Op, x: Expr<'b>, shape: &[Dim]) -> Option<Expr<'b>> {
    let axes = BroadcastDims::of(op).axes;
    let axis = (0..axes.len()).find(|&axis| !x.dim(axis).is_static())?;
    let places = x.b.range(DType::I64, &shape[axes[axis]]);
    // The gather clamps each place to the last one that there is.
    Some(x.take(axis, places).broadcast_in_dim(shape, &axes))
}

/// `None` if all amounts are static and none is negative.
pub fn pad<'b>(x: Expr<'b>, value: Expr<'b>, padding: &[Padding], shape: &[Dim]) -> Option<Expr<'b>> {
    let is_plain = |edges: &Padding| {
        [&edges.low, &edges.high, &edges.interior].iter().all(|amount| amount.as_static().is_some_and(|n| n >= 0))
    };
    if padding.iter().all(is_plain) {
        return None;
    }
    let plain: Vec<Padding> =
        padding.iter().map(|edges| if is_plain(edges) { edges.clone() } else { Padding::NONE }).collect();
    let mut padded = x.pad(value, &plain);
    for (axis, edges) in padding.iter().enumerate().filter(|(_, edges)| !is_plain(edges)) {
        padded = padded.pad_by_gathering(value, axis, edges, &shape[axis]);
    }
    Some(padded)
}

pub fn update_slice<'b>(x: Expr<'b>, update: Expr<'b>, starts: &[Expr<'b>]) -> Expr<'b> {
    let b = x.b;
    let shape = x.shape();
    let start = |axis: usize| starts[axis].convert(DType::I64).min(&shape[axis] - update.dim(axis)).max(0);
    let partial: Vec<usize> = (0..shape.len()).filter(|&axis| update.dim(axis) != shape[axis]).collect();
    let mut moved = update;
    let mut is_covered = b.int(DType::Bool, 1);
    for axis in partial {
        let offsets = b.range(DType::I64, &shape[axis]) - start(axis);
        is_covered = is_covered & (offsets.ge(0) & offsets.lt(update.dim(axis))).along(&shape, axis);
        moved = moved.take(axis, offsets);
    }
    is_covered.select(moved, x)
}
