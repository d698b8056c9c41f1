//! The rule of convolutions, with any layout, dilation, padding and grouping.

use super::layout::span;
use super::step::Step;
use crate::error::Result;
use crate::ir::axes::inverse;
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

    let is_undilated = axes.iter().all(|axis| axis.window.input_dilation == 1 && axis.window.window_dilation == 1);
    let is_strided = axes.iter().any(|axis| axis.window.stride > 1);
    if is_strided && is_undilated && feature_groups * batch_groups == 1 && x.ty().is_static() && kernel.ty().is_static()
    {
        let kernel = kernel.reverse(&kernel_axes_where(true)).transpose(&ConvDims::of(step.op).kernel_order());
        let gradient = by_phases(g.transpose(&ConvDims::of(step.op).output_order()), kernel, &axes);
        return Ok(gradient.transpose(&inverse(&ConvDims::of(step.op).input_order())));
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

/// The input's gradient under strides, without the products with the zeros that would fill their gaps.
///
/// Input elements that are a stride apart meet the same taps of the kernel. So each such phase is a smaller convolution
/// without strides, and all are computed at once as further features. `g` and the result are `[batch, spatial.., feature]`,
/// and `kernel` is `[spatial.., input, output]`.
fn by_phases<'b>(g: Expr<'b>, mut kernel: Expr<'b>, axes: &[Extents]) -> Expr<'b> {
    let count = axes.len();
    let phases: Vec<Dim> = axes.iter().map(|axis| axis.kernel.lesser(axis.window.stride).greater(1)).collect();
    let taps: Vec<Dim> = axes.iter().zip(&phases).map(|(axis, phases)| axis.kernel.ceil_div(phases)).collect();
    let features = kernel.dim(count);
    // Each axis is split into its taps and its phases, and the phases then join the input features.
    for axis in (0..count).rev() {
        let missing = &taps[axis] * &phases[axis] - &axes[axis].kernel;
        let split = [taps[axis].clone(), phases[axis].clone()];
        kernel = kernel.pad_axis(0, axis, Padding::edges(0, missing)).reshape_axes(axis..axis + 1, &split);
    }
    let taps_first: Vec<usize> = (0..2).flat_map(|part| (0..count).map(move |axis| 2 * axis + part)).collect();
    let kernel = kernel.transpose(&[&taps_first[..], &[2 * count, 2 * count + 1]].concat());
    let kernel = kernel.merge_axes(count..2 * count + 1).reverse(&Vec::from_iter(0..count));

    let data = ConvAxes { outer: 0, inner: count + 1, spatial: (1..=count).collect() };
    let convolution = Convolution {
        input: data.clone(),
        kernel: ConvAxes { outer: count, inner: count + 1, spatial: (0..count).collect() },
        output: data,
        strides: vec![1; count],
        padding: taps.iter().map(|taps| Padding::edges(taps - 1, taps - 1)).collect(),
        kernel_dilations: vec![1; count],
        feature_groups: 1,
        batch_groups: 1,
    };
    let lengths = (0..count).map(|axis| g.dim(axis + 1) + &taps[axis] - 1);
    let shape: Vec<Dim> = [g.dim(0)].into_iter().chain(lengths).chain([kernel.dim(count)]).collect();
    let by_phase = convolution.apply(g, kernel, g.ty().with_shape(shape));

    let interleaved = (0..count).flat_map(|axis| [1 + axis, 1 + count + axis]);
    let mut gradient = by_phase
        .reshape_axes(count + 1..count + 2, &[&phases[..], &[features]].concat())
        .transpose(&Vec::from_iter([0].into_iter().chain(interleaved).chain([2 * count + 1])));
    // A kernel that is shorter than its stride passes over some phases.
    let mut padding = vec![Padding::NONE; 2 * count + 2];
    for (axis, extents) in axes.iter().enumerate() {
        padding[2 * axis + 2] = Padding::edges(0, -&phases[axis] + extents.window.stride);
    }
    gradient = gradient.pad(0, &padding);
    let mut edges = vec![Padding::NONE; count + 2];
    for (axis, extents) in (1..).zip(axes) {
        gradient = gradient.merge_axes(axis..axis + 2);
        edges[axis] = Padding::edges(-&extents.low, &extents.input + &extents.low - gradient.dim(axis));
    }
    gradient.pad(0, &edges)
}

/// Cuts the axis `from` into so many parts, and lays those end to end along the axis `to`.
fn regrouped(x: Expr, groups: i64, from: usize, to: usize) -> Expr {
    if groups == 1 {
        return x;
    }
    let split = x.reshape_axes(from..from + 1, &[groups.into(), x.dim(from).floor_div(groups)]);
    split.move_axis(from, to).merge_axes(to..to + 2)
}
