//! The `UniformQuantized` ops, in the integer arithmetic of TensorFlow's kernels.

use super::common::*;
use super::fake_quant::per_slice;
use super::strict::strict;
use super::window::{per_axis, slide};
use crate::ir::TensorType;
use crate::ir::axes::other_axes;
use crate::ir::builder::Padding;
use crate::ir::builder::{ConvAxes, Convolution};
use crate::tf::proto;

pub const RULES: &[Rule] = &[
    one("UniformQuantize", |n| {
        let [scale, zero] = parameters(n, 1, "", n.input(0))?;
        let x = n.input(0);
        Ok(stored(n, (1.0 / strict(scale) * x + 0.5).floor().convert(DType::I32) + zero, "")?.convert(n.dtype("Tout")?))
    }),
    one("UniformDequantize", |n| {
        let [scale, zero] = parameters(n, 1, "", n.input(0))?;
        Ok((centred(n.input(0), zero).convert(DType::F32) * scale).convert(n.dtype("Tout")?))
    }),
    one("UniformRequantize", |n| {
        let [scale, zero] = parameters(n, 1, "input_", n.input(0))?;
        requantized(n, centred(n.input(0), zero), scale.convert(DType::F64), 3)
    }),
    one("UniformQuantizedClipByValue", |n| {
        let bound = |position| per_slice(n.input(position), n.input(0), n.int("quantization_axis")?);
        Ok(n.input(0).max(bound(1)?).min(bound(2)?))
    }),
    one("UniformQuantizedAdd", add),
    one("UniformQuantizedDot", |n| product(n, 1, |a, b| Ok(a.matmul(b)))),
    one("UniformQuantizedConvolution", |n| product(n, axes(n)?[2].inner, |a, b| convolve(n, a, b))),
    one("UniformQuantizedDotHybrid", |n| hybrid(n, 0, [0, 1], |a, b| Ok(a.matmul(b)))),
    one("UniformQuantizedConvolutionHybrid", |n| {
        let [input, _, output] = axes(n)?;
        if n.int("batch_group_count")? != 1 {
            bail!(Unsupported, "`batch_group_count` is not 1");
        }
        hybrid(n, input.outer, [output.outer, output.inner], |a, b| convolve(n, a, b))
    })
    .limits("`batch_group_count` is 1"),
];

/// The scales and zero points at `first`, shaped to broadcast against `x`.
fn parameters<'a>(n: Site<'a>, first: usize, side: &str, x: Expr<'a>) -> Result<[Expr<'a>; 2]> {
    let axis = n.int(&format!("{side}quantization_axis"))?;
    Ok([per_slice(n.input(first), x, axis)?, per_slice(n.input(first + 1), x, axis)?])
}

fn centred<'a>(x: Expr<'a>, zero: Expr<'a>) -> Expr<'a> {
    x.convert(DType::I32) - zero
}

fn stored<'a>(n: Site<'a>, x: Expr<'a>, side: &str) -> Result<Expr<'a>> {
    Ok(x.clamp(n.int(&format!("{side}quantization_min_val"))?, n.int(&format!("{side}quantization_max_val"))?))
}

/// Multiplies by a `float64` ratio that is first rounded to 31 bits, and rounds the product half up.
fn rescaled<'a>(x: Expr<'a>, ratio: Expr<'a>) -> Expr<'a> {
    let bits = ratio.bitcast(DType::I64);
    let shift = (1053.0 - bits.shift_right_logical(52)).clamp(1, 62);
    let multiplier = (((bits & ((1i64 << 52) - 1)) | (1i64 << 52)) + (1i64 << 21)).shift_right_logical(22);
    let multiplier = multiplier.replace_where(ratio.lt(0.5f64.powi(32)), 0);
    let product = x.convert(DType::I64) * multiplier + shift.like(1).shift_left(shift - 1);
    product.binary(crate::ir::OpKind::ShiftRightArithmetic, shift).clamp(i32::MIN, i32::MAX).convert(DType::I32)
}

/// `x`, in units of `scale`, stored with the output's parameters, which are the inputs at `first`.
fn requantized<'a>(n: Site<'a>, x: Expr<'a>, scale: Expr<'a>, first: usize) -> Result<Expr<'a>> {
    let [output_scale, zero] = parameters(n, first, "output_", x)?;
    Ok(stored(n, rescaled(x, *(strict(scale) / output_scale.convert(DType::F64))) + zero, "output_")?
        .convert(n.dtype("Tout")?))
}

fn add(n: Site) -> Result<Expr> {
    let sum_like = n.input(0) + n.input(1);
    let [output_scale, output_zero] = parameters(n, 6, "output_", sum_like)?;
    let term = |position: usize, side: &str| {
        let [scale, zero] = parameters(n, 2 + 2 * position, side, n.input(position))?;
        Ok::<_, crate::Error>(rescaled(
            centred(n.input(position), zero),
            *(strict(scale.convert(DType::F64)) / output_scale.convert(DType::F64)),
        ))
    };
    stored(n, term(0, "lhs_")? + term(1, "rhs_")? + output_zero, "output_")
}

/// `feature` is the result's axis along which the right side's scales run.
fn product<'a>(
    n: Site<'a>,
    feature: usize,
    multiply: impl FnOnce(Expr<'a>, Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    let [lhs, rhs] = n.inputs();
    let [lhs_scale, lhs_zero] = parameters(n, 2, "lhs_", lhs)?;
    let [_, rhs_zero] = parameters(n, 4, "rhs_", rhs)?;
    let sums = multiply(centred(lhs, lhs_zero), centred(rhs, rhs_zero))?;
    requantized(
        n,
        sums,
        lhs_scale.convert(DType::F64) * per_slice(n.input(4), sums, feature as i64)?.convert(DType::F64),
        6,
    )
}

/// Quantizes each batch entry of the float side to `int8` over its own range, and multiplies in integers.
fn hybrid<'a>(
    n: Site<'a>,
    batch: usize,
    result: [usize; 2],
    multiply: impl FnOnce(Expr<'a>, Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    let [lhs, rhs] = n.inputs();
    let others = other_axes(lhs.rank(), &[&[batch]]);
    let min = lhs.reduce(Reducer::Min, &others).min(0).convert(DType::F64);
    let max = lhs.reduce(Reducer::Max, &others).max(0).convert(DType::F64);
    let range = strict((max - min).replace_where(max.eq(min), 255));
    let scale = (range / 255).convert(DType::F32);
    let inverse = (255.0 / range).convert(DType::F32);
    let [below, above] = [min, max].map(|end| *(strict(end) / scale.convert(DType::F64)));
    let zero = (below.abs() + 128)
        .lt(above.abs() + 127)
        .select(-128.0 - below, 127.0 - above)
        .clamp(-128, 127)
        .round_away()
        .convert(DType::I32);
    let zero = zero.along(&lhs.shape(), batch);
    let levels =
        ((strict(lhs) * inverse.along(&lhs.shape(), batch) + 0.5).floor().convert(DType::I32) + zero).clamp(-128, 127);
    let sums = multiply(levels - zero, centred(rhs, parameters(n, 2, "rhs_", rhs)?[1]))?.convert(DType::F32);
    Ok(sums * scale.along(&sums.shape(), result[0]) * n.input(2).along(&sums.shape(), result[1]))
}

/// The axes of the input, the kernel and the output. By default each is batch or output feature, feature, space.
fn axes(n: Site) -> Result<[ConvAxes; 3]> {
    let encoded = n.bytes("dimension_numbers")?;
    if encoded.is_empty() {
        return Ok([(); 3].map(|()| ConvAxes { outer: 0, inner: 1, spatial: (2..n.input(0).rank()).collect() }));
    }
    let d: proto::QuantizedConvolutionAxes = proto::decode(encoded)?;
    Ok([
        ConvAxes::new(d.input_batch, d.input_feature, &d.input_spatial),
        ConvAxes::new(d.kernel_output_feature, d.kernel_input_feature, &d.kernel_spatial),
        ConvAxes::new(d.output_batch, d.output_feature, &d.output_spatial),
    ])
}

fn convolve<'a>(n: Site<'a>, x: Expr<'a>, filter: Expr<'a>) -> Result<Expr<'a>> {
    let [input, kernel, output] = axes(n)?;
    let rank = input.spatial.len();
    let gaps = per_axis(n, "lhs_dilation", rank)?;
    let dilated: Vec<Dim> = input.spatial.iter().zip(&gaps).map(|(&axis, &gap)| (x.dim(axis) - 1) * gap + 1).collect();
    let sizes: Option<Vec<i64>> = kernel.spatial.iter().map(|&axis| filter.dim(axis).as_static()).collect();
    let sizes = sizes.ok_or_else(|| error!(Unsupported, "the filter's shape is dynamic"))?;
    let window =
        slide(n, &dilated, sizes, per_axis(n, "window_strides", rank)?, per_axis(n, "rhs_dilation", rank)?)?.window;
    let padding = window
        .padding
        .into_iter()
        .zip(gaps)
        .map(|(edges, gap)| Padding { interior: Dim::Static(gap) - 1, ..edges })
        .collect();
    let feature_groups = n.int("feature_group_count")?;
    let batch_groups = n.int("batch_group_count")?;
    let convolution = Convolution {
        input,
        kernel,
        output,
        strides: window.strides,
        padding,
        kernel_dilations: window.dilations,
        feature_groups,
        batch_groups,
    };
    Ok(convolution.apply(x, filter, TensorType::new(DType::I32, vec![Dim::Unknown; x.rank()])))
}
