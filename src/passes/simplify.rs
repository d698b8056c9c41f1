//! The ops that the builder has a better form for, once their shape operands are known.

use crate::error::Result;
use crate::ir::builder::{Builder, Expr, Padding, SliceRange};
use crate::ir::views::{
    BroadcastDims, ConvWindow, GatherDims, IotaAxis, PadAmounts, Permutation, Precisions, SliceBounds,
};
use crate::ir::{Dim, Op, OpKind, TensorType, Type};

/// The result of `op` on `operands`, which has the type in `declared`. `None` if the op is best emitted as it is.
pub fn simplified<'b>(b: &'b Builder, op: &Op, operands: &[Expr<'b>], declared: &[Type]) -> Result<Option<Expr<'b>>> {
    use OpKind::*;
    let [Type::Tensor(declared)] = declared else { return Ok(None) };
    let is_per_axis = declared.quantization.as_ref().is_some_and(|quantization| quantization.axis.is_some());
    let shape_from = |operand: Expr| -> Result<Vec<Dim>> {
        let sizes = operand.to_dims()?;
        let shape: Option<Vec<Dim>> = sizes.iter().zip(&declared.shape).map(|(size, known)| size.meet(known)).collect();
        shape.ok_or_else(|| error!(Invalid, "{}: the shape {sizes:?} does not fit {declared}", op.name()))
    };
    let mut attrs = op.attrs.clone();
    attrs.retain(|name, _| !name.contains('.'));
    Ok(Some(match (op.kind, operands) {
        (Constant, []) => return Ok(op.as_constant().map(|value| b.constant(value.clone()))),
        (DynamicReshape, [x, shape]) if is_per_axis => {
            let ty = declared.with_shape(shape_from(*shape)?);
            return Ok(ty.is_static().then(|| b.op(Reshape, &[*x], attrs, Some(ty))));
        }
        _ if is_per_axis => return Ok(None),
        (Convert, [x]) if declared.quantization.is_none() && x.ty().quantization.is_none() => x.convert(declared.dtype),
        (Reshape, [x]) => x.reshape(&declared.shape),
        (DynamicReshape, [x, shape]) => x.reshape(&shape_from(*shape)?),
        (Transpose, [x]) => x.transpose(&Permutation::of(op).axes),
        (Broadcast, [x]) if declared.is_static() => x.broadcast_to(&declared.shape),
        (BroadcastInDim, [x]) if declared.is_static() => {
            x.broadcast_in_dim(&declared.shape, &BroadcastDims::of(op).axes)
        }
        (DynamicBroadcastInDim, [x, shape]) => x.broadcast_in_dim(&shape_from(*shape)?, &BroadcastDims::of(op).axes),
        (DynamicIota, [shape]) if declared.quantization.is_none() => {
            b.iota(declared.dtype, &shape_from(*shape)?, IotaAxis::of(op).axis)
        }
        (Dot, [x, y]) if declared.quantization.is_none() && attrs.get(Precisions::PER_OPERAND).is_none() => {
            x.dot_as(declared.dtype, *y, [&[], &[]], [&[x.rank().saturating_sub(1)], &[0]])
        }
        (RealDynamicSlice, [x, ..]) => x.slice(&slice_ranges(op, operands, declared)?),
        (DynamicPad, [x, value, ..]) => x.pad(*value, &pad_edges(op, operands)?),
        (DynamicGather, [x, indices, sizes]) => x.gather(*indices, &GatherDims::of(op), &sizes.to_dims()?),
        (DynamicConv, [x, kernel, padding]) => {
            let edges = Padding::pairs(&padding.to_dims()?);
            let Some(padding) = Padding::static_edges(&edges) else { return Ok(None) };
            let window = ConvWindow { padding, ..ConvWindow::of(op) };
            b.op(Convolution, &[*x, *kernel], window.added_to(attrs), Some(declared.clone()))
        }
        _ => return Ok(None),
    }))
}

/// For each axis, its entries in three lists: those of a static op, or else the last three operands of its dynamic twin.
fn per_axis(written: Option<[Vec<i64>; 3]>, operands: &[Expr]) -> Result<Vec<[Dim; 3]>> {
    let [first, second, third] = match (written, operands) {
        (Some(lists), _) => lists.map(|list| list.into_iter().map(Dim::Static).collect()),
        (None, [.., first, second, third]) => [first.to_dims()?, second.to_dims()?, third.to_dims()?],
        (None, _) => bail!(Internal, "a dynamic slice or pad has too few operands"),
    };
    Ok(first.into_iter().zip(second).zip(third).map(|((a, b), c)| [a, b, c]).collect())
}

/// What a `slice` or a `real_dynamic_slice` takes of each axis.
pub fn slice_ranges(op: &Op, operands: &[Expr], declared: &TensorType) -> Result<Vec<SliceRange>> {
    let mut ranges = vec![];
    let written = (op.kind == OpKind::Slice).then(|| SliceBounds::of(op));
    let axes = per_axis(written.map(|bounds| [bounds.starts, bounds.limits, bounds.strides]), operands)?;
    for ([start, limit, stride], known) in axes.into_iter().zip(&declared.shape) {
        ensure!(stride.range().1 > 0, "{}: a stride is {stride}", op.name());
        let mut range = SliceRange::strided(start, limit, stride);
        range.count = known.meet(&range.count).unwrap_or(range.count);
        ranges.push(range);
    }
    // JAX spells a slice at a run-time offset as `start` to `start + size`.
    if let [_, starts, limits, _] = operands
        && let Some(sizes) = limits.addend_beside(*starts)
        && ranges.iter().all(|range| range.stride.is(1))
    {
        return Ok(ranges
            .into_iter()
            .zip(sizes.to_dims()?)
            .map(|(range, size)| SliceRange::new(range.start, size))
            .collect());
    }
    Ok(ranges)
}

/// What a `pad` or a `dynamic_pad` adds to each axis.
pub fn pad_edges(op: &Op, operands: &[Expr]) -> Result<Vec<Padding>> {
    let written = (op.kind == OpKind::Pad).then(|| PadAmounts::of(op));
    let axes = per_axis(written.map(|amounts| [amounts.low, amounts.high, amounts.interior]), operands)?;
    Ok(axes.into_iter().map(|[low, high, interior]| Padding { low, high, interior }).collect())
}
