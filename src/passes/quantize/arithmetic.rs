//! A quantized layer as plain arithmetic on integers, which any compiler takes.

use super::spot::{Placed, spread};
use super::{Grid, LayerKind, Method};
use crate::ir::Dim;
use crate::ir::axes::other_axes;
use crate::ir::builder::{Builder, Expr, Reducer};
use crate::ir::views::{ConvDims, DotDims};
use crate::tensor::DType;

/// The layer's op, without its tail. `levels` and `scales` are those of the stored weights.
pub fn product<'b>(placed: &Placed, input: Expr<'b>, levels: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    match placed.spot.method {
        _ if placed.spot.layer.kind == LayerKind::Lookup => lookup(placed, input, levels, scales),
        Method::Weights => with_float_weights(placed, input, levels, scales),
        Method::Dynamic => with_measured_grids(placed, input.convert(DType::F32), levels, scales),
        Method::Static(grid) => with_fixed_grid(placed, input.convert(DType::F32), grid, levels, scales),
    }
}

/// Those of the weights, in the shape of the channels. Only learnt grids have any.
fn zero_points<'b>(placed: &Placed, b: &'b Builder, dtype: DType) -> Option<Expr<'b>> {
    let stored = &placed.spot.stored;
    let numbers: Vec<f64> = stored.grids.iter().map(|grid| grid.zero_point.into()).collect();
    stored.has_zero_points().then(|| placed.per_channel(b, "/zero_point", dtype, &numbers))
}

/// `beside` turns a tensor in the shape of the channels into one that broadcasts against `levels`.
fn dequantized<'b>(
    placed: &Placed,
    levels: Expr<'b>,
    scales: Expr<'b>,
    beside: impl Fn(Expr<'b>) -> Expr<'b>,
) -> Expr<'b> {
    let mut steps = levels.convert(DType::F32);
    if let Some(zero_points) = zero_points(placed, levels.b, DType::F32) {
        steps = steps - beside(zero_points);
    }
    steps * beside(scales)
}

fn with_float_weights<'b>(placed: &Placed, input: Expr<'b>, levels: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    let beside = |per_channel| spread(per_channel, &levels.shape(), &placed.spot.layer.weights.channels.own);
    placed.apply_in_floats(input, dequantized(placed, levels, scales, beside))
}

/// Only the rows that are looked up become floats.
fn lookup<'b>(placed: &Placed, indices: Expr<'b>, levels: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    let row_axes = &placed.spot.layer.weights.channels.own;
    let size = |axis| if row_axes.contains(&axis) { levels.dim(axis) } else { Dim::ONE };
    let one_per_row: Vec<Dim> = (0..levels.rank()).map(size).collect();
    let look_up = |table: Expr<'b>| placed.apply(indices, table, placed.result.clone());
    dequantized(placed, look_up(levels), scales, |per_row| look_up(per_row.reshape(&one_per_row)))
}

fn with_fixed_grid<'b>(placed: &Placed, x: Expr<'b>, grid: Grid, levels: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    let zero_point = f64::from(grid.zero_point);
    // XLA would turn a division into this product, which rounds in another way.
    let steps = (x * f64::from(grid.scale.recip())).round_even();
    let rounded = (steps + zero_point).clamp(f64::from(grid.least), f64::from(grid.most)).convert(DType::I8);
    let sums = integer_product(placed, placed.padded(rounded, grid.zero_point.into()), levels);
    let offsets: Vec<f64> = placed.spot.stored.sums.iter().map(|&sum| -zero_point * sum as f64).collect();
    let centred = sums + placed.over_result(placed.per_channel(x.b, "/offset", DType::I32, &offsets));
    centred.convert(DType::F32) * placed.over_result(placed.named(x.b, "/scale", || scales * f64::from(grid.scale)))
}

/// Each row of a product's input, or each example of a convolution's, gets a grid from its least and greatest element.
fn with_measured_grids<'b>(placed: &Placed, x: Expr<'b>, levels: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    let [least, most] = [i8::MIN, i8::MAX].map(f64::from);
    let rows = &placed.spot.layer.rows;
    let summed = other_axes(x.rank(), &[&rows.own]);
    let low = x.reduce(Reducer::Min, &summed).min(0);
    let high = x.reduce(Reducer::Max, &summed).max(0);
    let scale = ((high - low) * Grid::STEPS.recip()).max(f64::from(f32::MIN_POSITIVE));
    let zero_point = (least - low / scale).round_even();

    let x = placed.padded(x, 0);
    let over_input = |per_row| spread(per_row, &x.shape(), &rows.own);
    let steps = (x * over_input(1.0 / scale)).round_even();
    let rounded = (steps + over_input(zero_point)).clamp(least, most).convert(DType::I8);

    let over_result = |per_row| spread(per_row, &placed.result.shape, &rows.in_result);
    let weight_sums: Vec<f64> = placed.spot.stored.sums.iter().map(|&sum| sum as f64).collect();
    let weight_sums = placed.over_result(placed.per_channel(x.b, "/sum", DType::I32, &weight_sums));
    let centred = integer_product(placed, rounded, levels) - over_result(zero_point.convert(DType::I32)) * weight_sums;
    centred.convert(DType::F32) * over_result(scale) * placed.over_result(scales)
}

/// The product of the input's levels with the weights' less their zero points, in `i32`.
fn integer_product<'b>(placed: &Placed, input: Expr<'b>, levels: Expr<'b>) -> Expr<'b> {
    let weights = placed.arranged(levels);
    let sums = placed.apply_to_padded(input, weights, placed.result.with_dtype(DType::I32));
    match zero_points(placed, input.b, DType::I32) {
        Some(zero_points) => sums - placed.over_result(zero_points) * input_sums(placed, input, weights.shape()),
        None => sums,
    }
}

/// The product with weights that are all one. It has size 1 along the channels that read the same inputs.
fn input_sums<'b>(placed: &Placed, input: Expr<'b>, mut weights_shape: Vec<Dim>) -> Expr<'b> {
    let layer = &placed.spot.layer;
    let alike = match layer.kind {
        LayerKind::Product { weights } => {
            let lhs_rank = if weights.operand() == 0 { weights_shape.len() } else { input.rank() };
            DotDims::of_any_dot(&layer.op, lhs_rank).free(weights, weights_shape.len())
        }
        LayerKind::Convolution if ConvDims::of(&layer.op).feature_groups == 1 => {
            vec![ConvDims::of(&layer.op).kernel_output]
        }
        LayerKind::Convolution | LayerKind::Lookup => vec![],
    };
    let mut result = placed.result.with_dtype(DType::I32);
    let channels = &layer.weights.channels;
    for (&own, &in_result) in channels.own.iter().zip(&channels.in_result) {
        let axis = layer.weights.operand_axes[own];
        if alike.contains(&axis) {
            weights_shape[axis] = Dim::ONE;
            result.shape[in_result] = Dim::ONE;
        }
    }
    placed.apply_to_padded(input, input.b.full(DType::I8, &weights_shape, 1.0), result)
}
