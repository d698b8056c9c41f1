//! The ops that the builder has a better form for, once their shape operands are known.

use crate::error::Result;
use crate::ir::builder::{Builder, Expr, Padding, SliceRange, Window};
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
        (Constant, []) => return Ok(op.attrs.dense("value").map(|value| b.constant(value.clone()))),
        (DynamicReshape, [x, shape]) if is_per_axis => {
            let ty = declared.with_shape(shape_from(*shape)?);
            return Ok(ty.is_static().then(|| b.op(Reshape, &[*x], attrs, Some(ty))));
        }
        _ if is_per_axis => return Ok(None),
        (Convert, [x]) if declared.quantization.is_none() && x.ty().quantization.is_none() => x.convert(declared.dtype),
        (Reshape, [x]) => x.reshape(&declared.shape),
        (DynamicReshape, [x, shape]) => x.reshape(&shape_from(*shape)?),
        (Transpose, [x]) => x.transpose(&attrs.axes("permutation")),
        (Broadcast, [x]) if declared.is_static() => x.broadcast_to(&declared.shape),
        (BroadcastInDim, [x]) if declared.is_static() => {
            x.broadcast_in_dim(&declared.shape, &attrs.axes("broadcast_dimensions"))
        }
        (DynamicBroadcastInDim, [x, shape]) => {
            x.broadcast_in_dim(&shape_from(*shape)?, &attrs.axes("broadcast_dimensions"))
        }
        (DynamicIota, [shape]) if declared.quantization.is_none() => {
            b.iota(declared.dtype, &shape_from(*shape)?, attrs.int("iota_dimension").unwrap_or(0) as usize)
        }
        (Dot, [x, y]) if declared.quantization.is_none() && attrs.get("precision_config").is_none() => {
            x.dot_as(declared.dtype, *y, [&[], &[]], [&[x.rank().saturating_sub(1)], &[0]])
        }
        (RealDynamicSlice, [x, ..]) => x.slice(&slice_ranges(op, operands, declared)?),
        (DynamicPad, [x, value, ..]) => x.pad(*value, &pad_edges(op, operands)?),
        (DynamicGather, [x, indices, sizes]) => x.gather_with(*indices, attrs, &sizes.to_dims()?),
        (DynamicConv, [x, kernel, padding]) => {
            let edges = Padding::pairs(&padding.to_dims()?);
            let Some(padding) = Window::padding_attr(&edges) else { return Ok(None) };
            b.op(Convolution, &[*x, *kernel], attrs.with("padding", padding), Some(declared.clone()))
        }
        _ => return Ok(None),
    }))
}

/// For each axis, its entries in three lists: the op's last three operands, or the attributes `names` of its static twin.
fn per_axis(op: &Op, operands: &[Expr], names: [&str; 3]) -> Result<Vec<[Dim; 3]>> {
    let list = |position: usize| match op.attrs.ints(names[position]) {
        Some(ints) => Ok(ints.into_iter().map(Dim::Static).collect()),
        None => operands[operands.len() - 3 + position].to_dims(),
    };
    Ok(list(0)?.into_iter().zip(list(1)?).zip(list(2)?).map(|((a, b), c)| [a, b, c]).collect())
}

/// What a `slice` or a `real_dynamic_slice` takes of each axis.
pub fn slice_ranges(op: &Op, operands: &[Expr], declared: &TensorType) -> Result<Vec<SliceRange>> {
    let mut ranges = vec![];
    let axes = per_axis(op, operands, ["start_indices", "limit_indices", "strides"])?;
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
    let axes = per_axis(op, operands, ["edge_padding_low", "edge_padding_high", "interior_padding"])?;
    Ok(axes.into_iter().map(|[low, high, interior]| Padding { low, high, interior }).collect())
}
