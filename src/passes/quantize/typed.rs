//! A quantized layer in StableHLO's `!quant.uniform` types.

use std::sync::Arc;

use super::spot::Placed;
use super::{Grid, LayerKind, Method};
use crate::ir::builder::{Builder, Expr, Padding};
use crate::ir::views::Side;
use crate::ir::{Attrs, Elements, OpKind, Quantization, TensorType};
use crate::tensor::DType;

/// The scales go along `axis` if there are several.
fn quantization(grids: &[Grid], axis: Option<usize>) -> Quantization {
    Quantization {
        expressed: DType::F32,
        axis,
        scales: grids.iter().map(|grid| grid.scale.into()).collect(),
        zero_points: grids.iter().map(|grid| grid.zero_point.into()).collect(),
        storage_min: grids[0].least.into(),
        storage_max: grids[0].most.into(),
    }
}

fn quantized(ty: TensorType, storage: DType, quantization: Quantization) -> TensorType {
    TensorType { quantization: Some(Arc::new(quantization)), ..ty.with_dtype(storage) }
}

fn dequantized(x: Expr) -> Expr {
    x.b.op(OpKind::UniformDequantize, &[x], Attrs::new(), Some(x.ty().with_dtype(DType::F32)))
}

/// The grids along the last axis of the channels. `None` if they vary along another, as learnt ones may.
fn grids_along_one_axis<'a>(placed: &Placed<'a>) -> Option<&'a [Grid]> {
    let grids = &placed.spot.stored.grids;
    let distinct = &grids[..placed.spot.layer.weights.channel_shape().last().copied().unwrap_or(1)];
    grids.chunks(distinct.len()).all(|chunk| chunk == distinct).then_some(distinct)
}

/// The weights as a constant of a quantized type, if one can express them.
pub fn weights<'b>(placed: &Placed, b: &'b Builder) -> Option<Expr<'b>> {
    let levels = &placed.spot.stored.levels;
    let axis = placed.spot.layer.weights.channels.own.last().copied();
    let ty = quantized(TensorType::of(levels), DType::I8, quantization(grids_along_one_axis(placed)?, axis));
    Some(placed.named(b, "", || b.constant(Elements { ty, data: levels.clone() })))
}

/// Whether the specification has a product of a quantized input with these weights.
pub fn can_multiply(kind: LayerKind, has_zero_points: bool) -> bool {
    kind.weights_side() == Side::Rhs && !has_zero_points
}

/// The layer's op, without its tail, for the constant that [`weights`] gave.
pub fn product<'b>(placed: &Placed, input: Expr<'b>, weights: Expr<'b>) -> Expr<'b> {
    let (Method::Static(grid), Some(weight_grids)) = (placed.spot.method, grids_along_one_axis(placed)) else {
        return placed.apply_in_floats(input, dequantized(weights));
    };
    let rounded = |x: Expr<'b>| {
        let ty = quantized(x.ty(), DType::I8, quantization(&[grid], None));
        x.b.op(OpKind::UniformQuantize, &[x.convert(DType::F32)], Attrs::new(), Some(ty))
    };
    let scale_of_sums = |own: &Grid| f64::from((grid.scale * own.scale).max(f32::MIN_POSITIVE));
    let of_sums = Quantization {
        scales: weight_grids.iter().map(scale_of_sums).collect(),
        storage_min: i32::MIN.into(),
        storage_max: i32::MAX.into(),
        ..quantization(weight_grids, placed.spot.layer.weights.channels.in_result.last().copied())
    };
    let result = quantized(placed.result.clone(), DType::I32, of_sums);
    dequantized(match Padding::static_edges(&placed.padding) {
        Some(_) => placed.apply(rounded(input), placed.arranged(weights), result),
        None => placed.apply_to_padded(rounded(placed.padded(input, 0)), placed.arranged(weights), result),
    })
}
