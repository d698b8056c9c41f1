//! The rule of convolutions, with any layout, dilation, padding and grouping.

use super::layout::span;
use super::step::Step;
use crate::error::Result;
use crate::ir::builder::{ConvAxes, Convolution, Expr, Padding};
use crate::ir::views::{ConvDims, WindowAxis};
use crate::ir::{Dim, OpKind};

/// One spatial axis. The lengths count the gaps that dilations and strides leave.
struct Extents {
    window: WindowAxis,
    low: Dim,
    input: Dim,
    kernel: Dim,
    output: Dim,
}

pub fn gradient<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let dims = ConvDims::of(step.op);
    let data = ConvAxes { outer: dims.input_batch, inner: dims.input_feature, spatial: dims.input_spatial };
    let filter = ConvAxes { outer: dims.kernel_output, inner: dims.kernel_input, spatial: dims.kernel_spatial };
    let output = ConvAxes { outer: dims.output_batch, inner: dims.output_feature, spatial: dims.output_spatial };
    let (feature_groups, batch_groups) = (dims.feature_groups as i64, dims.batch_groups as i64);
    let g = step.cotangent;
    let [x, kernel] = [0, 1].map(|operand| step.operands[operand].convert(g.dtype()).conj());

    let edges = if step.op.kind == OpKind::DynamicConv { step.operands[2].to_dims()? } else { vec![] };
    let extents = |(axis, window): (usize, WindowAxis)| Extents {
        low: edges.get(2 * axis).cloned().unwrap_or(Dim::Static(window.low)),
        input: span(&x.dim(data.spatial[axis]), &window.input_dilation.into()),
        kernel: span(&kernel.dim(filter.spatial[axis]), &window.window_dilation.into()),
        output: span(&g.dim(output.spatial[axis]), &window.stride.into()),
        window,
    };
    let axes: Vec<Extents> = WindowAxis::all_of(step.op).into_iter().enumerate().map(extents).collect();
    let each = |factor: fn(&WindowAxis) -> i64| axes.iter().map(|axis| factor(&axis.window)).collect();
    let kernel_axes_where = |is_reversed: bool| -> Vec<usize> {
        let chosen = filter.spatial.iter().zip(&axes).filter(|(_, axis)| axis.window.is_reversed == is_reversed);
        chosen.map(|(&axis, _)| axis).collect()
    };

    if position == 1 {
        let around = |axis: &Extents| Padding {
            low: axis.low.clone(),
            high: &axis.output + &axis.kernel - &axis.input - &axis.low - 1,
            interior: (axis.window.input_dilation - 1).into(),
        };
        let convolution = Convolution {
            input: data.swapped(),
            kernel: output.swapped(),
            output: filter.swapped(),
            strides: each(|window| window.window_dilation),
            padding: axes.iter().map(around).collect(),
            kernel_dilations: each(|window| window.stride),
            feature_groups: batch_groups,
            batch_groups: feature_groups,
        };
        return Ok(convolution.apply(x, g, kernel.ty()).reverse(&kernel_axes_where(true)));
    }

    let around = |axis: &Extents| Padding {
        low: &axis.kernel - &axis.low - 1,
        high: &axis.input + &axis.low - &axis.output,
        interior: (axis.window.stride - 1).into(),
    };
    let groups = feature_groups.max(batch_groups);
    let convolution = Convolution {
        input: output.clone(),
        kernel: filter.swapped(),
        output: data.clone(),
        strides: each(|window| window.input_dilation),
        padding: axes.iter().map(around).collect(),
        kernel_dilations: each(|window| window.window_dilation),
        feature_groups: groups,
        batch_groups: 1,
    };
    let mirrored = regrouped(kernel, groups, filter.outer, filter.inner).reverse(&kernel_axes_where(false));
    let mut shape = x.shape();
    shape[data.outer] = g.dim(output.outer);
    shape[data.inner] = &shape[data.inner] * batch_groups;
    Ok(regrouped(convolution.apply(g, mirrored, x.ty().with_shape(shape)), batch_groups, data.inner, data.outer))
}

/// Cuts the axis `from` into so many parts, and lays those end to end along the axis `to`.
fn regrouped(x: Expr, groups: i64, from: usize, to: usize) -> Expr {
    if groups == 1 {
        return x;
    }
    let split = x.reshape_axes(from..from + 1, &[groups.into(), x.dim(from).floor_div(groups)]);
    split.move_axis(from, to).merge_axes(to..to + 2)
}
