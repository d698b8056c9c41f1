//! A `dot_general` of scaled or sparse operands, as the plain product of the dense values that they stand for.

use crate::error::Result;
use crate::ir::builder::Expr;
use crate::ir::op_attrs::WITH_ALGORITHM;
use crate::ir::views::{BlockScaling, Side, Sparsity};
use crate::ir::{Dim, Op, OpKind, Type};
use crate::tensor::DType;

/// Emits the plain form of a verified product whose result has the type `declared`.
pub fn plain_product<'b>(op: &Op, operands: &[Expr<'b>], declared: &Type) -> Result<Expr<'b>> {
    let b = operands[0].b;
    let declared = declared.tensor()?;
    if declared.quantization.is_some() || operands.iter().any(|operand| operand.ty().quantization.is_some()) {
        bail!(Unsupported, "{} of quantized types cannot also be scaled or sparse", op.name());
    }
    let is_scaled = Side::BOTH.iter().any(|&side| BlockScaling::of(op, side).is_some());
    let working_type = is_scaled.then(|| scaling_type(operands, declared.dtype));
    let dense_factor = |side: Side| -> Result<Expr<'b>> {
        let stored = operands[side.operand()];
        let mut factor = working_type.map_or(stored, |dtype| stored.convert(dtype));
        if let Some(scaling) = BlockScaling::of(op, side) {
            factor = scaled(factor, &scaling, operands)?;
        }
        Sparsity::of(op, side).map_or(Ok(factor), |sparsity| with_zeros(factor, &sparsity, operands))
    };
    let factors = [dense_factor(Side::Lhs)?, dense_factor(Side::Rhs)?];
    // An algorithm is for the stored values, and would round the scaled ones.
    let mut attrs = op.attrs.clone();
    attrs.retain(|name, _| op.kind.spec().attr(name).is_some_and(|attr| attr.since < WITH_ALGORITHM));
    let product_type = declared.with_dtype(working_type.unwrap_or(declared.dtype));
    let product = b.op(OpKind::DotGeneral, &factors, attrs, Some(product_type)).convert(declared.dtype);
    b.status().map(|()| product)
}

/// The type in which values are scaled and multiplied: no narrow float, whose range the scales are there to extend.
fn scaling_type(operands: &[Expr], result: DType) -> DType {
    let types = || operands.iter().map(|operand| operand.dtype()).chain([result]);
    if result.is_complex() || !types().any(DType::is_float) {
        result
    } else if types().any(|dtype| dtype == DType::F64) {
        DType::F64
    } else {
        DType::F32
    }
}

fn scaled<'b>(stored: Expr<'b>, scaling: &BlockScaling, operands: &[Expr<'b>]) -> Result<Expr<'b>> {
    let for_each_element = |position: i64| -> Result<Expr<'b>> {
        let mut values = operands[position as usize].convert(stored.dtype());
        for axis in 0..stored.rank() {
            if let Some(blocks) = blocks_along(stored, axis, &values.dim(axis), scaling)? {
                values = values.take(axis, blocks);
            }
        }
        Ok(values)
    };
    let centred = match scaling.zero_operand {
        Some(position) => stored - for_each_element(position)?,
        None => stored,
    };
    Ok(centred * for_each_element(scaling.scale_operand)?)
}

/// The block of each position along an axis that has `count` of them. `None` if each position is a block.
fn blocks_along<'b>(stored: Expr<'b>, axis: usize, count: &Dim, scaling: &BlockScaling) -> Result<Option<Expr<'b>>> {
    let size = stored.dim(axis);
    let block_size = match scaling.block_sizes.get(axis) {
        Some(&given) if given != 1 || size != *count => Dim::Static(given),
        None if size != *count => size.floor_div(count),
        _ => return Ok(None),
    };
    let positions = stored.b.range(DType::I64, &size);
    let stride = scaling.strides.get(axis).copied().unwrap_or(0);
    let step = scaling.steps.get(axis).copied().unwrap_or(0);
    if stride == 0 && step == 0 {
        return Ok(Some(positions / block_size));
    }
    // The chunks of `stride / step` blocks take turns, until each of those blocks is full.
    let turn = block_size.floor_div(step.max(1)) * stride;
    let divides = |part: &Dim, whole: &Dim| !part.is(0) && whole.floor_mod(part).is(0);
    if !(divides(&step.into(), &stride.into()) && divides(&step.into(), &block_size) && divides(&turn, &size)) {
        bail!(Unsupported, "chunks of {step} that are {stride} apart do not make blocks of {block_size} out of {size}");
    }
    Ok(Some(positions / turn * (stride / step) + positions % stride / step))
}

fn with_zeros<'b>(stored: Expr<'b>, sparsity: &Sparsity, operands: &[Expr<'b>]) -> Result<Expr<'b>> {
    let Sparsity { group_size, stride, .. } = *sparsity;
    let axis = sparsity.axis as usize;
    let indices = operands[sparsity.index_operand as usize];
    let has_one_each = indices.shape().iter().zip(stored.shape()).all(|(own, size)| own.meet(&size).is_some());
    if !indices.dtype().is_integer() || !has_one_each || !stored.dim(axis).floor_mod(stride).is(0) {
        bail!(Unsupported, "a sparse operand needs an integer index for each element, and whole strides");
    }
    let positions = stored.b.range(DType::I64, &(stored.dim(axis) * group_size));
    let groups = positions / stride / group_size * stride + positions % stride;
    let places = positions / stride % group_size;
    let candidates = stored.take(axis, groups);
    let is_kept = indices.convert(DType::I64).take(axis, groups).eq(places.along(&candidates.shape(), axis));
    Ok(is_kept.select(candidates, 0.0))
}
