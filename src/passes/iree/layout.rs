//! Reshapes, pads and updates of dynamic shapes, as gathers.

use super::indexing::{Coordinate, gather_at, scatter_rows};
use crate::ir::builder::{Expr, Padding};
use crate::ir::{Dim, Op};
use crate::tensor::DType;

/// A broadcast if the reshape only adds axes of size 1, else a gather.
pub fn reshape<'b>(x: Expr<'b>, shape: &[Dim]) -> Expr<'b> {
    let (b, own) = (x.b, x.shape());
    let mut targets = shape.iter().enumerate();
    let axes: Option<Vec<usize>> = own.iter().map(|size| Some(targets.find(|target| target.1 == size)?.0)).collect();
    let only_adds_ones =
        |axes: &Vec<usize>| shape.iter().enumerate().all(|(axis, size)| size.is(1) || axes.contains(&axis));
    if let Some(axes) = axes.filter(|axes| own.is_empty() || only_adds_ones(axes)) {
        return x.broadcast_in_dim(shape, &axes);
    }
    // Static axes that stay at the end are copied as windows; other axes that stay need no arithmetic.
    let pairs_from_the_end = || own[1..].iter().rev().zip(shape.iter().rev());
    let window = pairs_from_the_end().take_while(|(a, b)| a == b && a.is_static()).count();
    let old = &own[..own.len() - window];
    let new = &shape[..shape.len() - window];
    let place = |axis: usize| b.iota(DType::I64, new, axis);
    let zeros = b.full(DType::I64, new, 0.0);
    let long_axes = |sizes: &[Dim]| (0..sizes.len()).filter(|&axis| !sizes[axis].is(1)).collect::<Vec<_>>();
    let (old_axes, new_axes) = (long_axes(old), long_axes(new));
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

/// IREE cannot measure a tensor of unsigned integers.
pub fn size_of_unsigned<'b>(op: &Op, x: Expr<'b>) -> Option<Expr<'b>> {
    x.dtype().is_unsigned().then(|| x.b.op(op.kind, &[x.convert(DType::F32)], op.attrs.clone(), None))
}

/// A broadcast to a static shape takes a dynamic axis to have the full size, though it may have one element.
pub fn broadcast<'b>(op: &Op, x: Expr<'b>, shape: &[Dim]) -> Option<Expr<'b>> {
    let axes = op.attrs.axes("broadcast_dimensions");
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
    let (b, shape) = (x.b, x.shape());
    let start = |axis: usize| starts[axis].convert(DType::I64).min(&shape[axis] - update.dim(axis)).max(0);
    let partial: Vec<usize> = (0..shape.len()).filter(|&axis| update.dim(axis) != shape[axis]).collect();
    if partial == [0] {
        // The write of a loop's step into its list must not cost as much as the whole list.
        let rows = b.range(DType::I64, &update.dim(0)) + start(0);
        return scatter_rows(x, rows.unsqueeze(1), update, b.scalar_region(&[x.dtype(); 2], |args| vec![args[1]]));
    }
    let mut moved = update;
    let mut is_covered = b.int(DType::Bool, 1);
    for axis in partial {
        let offsets = b.range(DType::I64, &shape[axis]) - start(axis);
        is_covered = is_covered & (offsets.ge(0) & offsets.lt(update.dim(axis))).along(&shape, axis);
        moved = moved.take(axis, offsets);
    }
    is_covered.select(moved, x)
}
