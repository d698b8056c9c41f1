//! The fused ops that Grappler, with or without oneDNN, and `optimize_for_inference` leave in a graph.

use super::activation::{add_bias, elu, gelu, leaky_relu, softplus};
use super::common::*;
use super::convolution::convolve;
use super::matmul::{batch_mat_mul, mat_mul};
use super::normalization::{batch_norm, batch_norm_gradient, normalise};
use super::precision::in_float32;
use super::reduce::mean;
use super::resize::{Alignment, Axis, bilinear};
use super::rule::Body;
use super::slice::mirror_pad;
use super::strict::times_mask;
use super::window::channel_axis;
use super::{activation, math, special};
use crate::ir::axes::other_axes;
use crate::lower::item::Item;

const FOR_INFERENCE: &str = "the filter's shape and the channel count are static; no stride that TensorFlow's kernel \
                             shifts the window for; each image is computed, where that kernel may repeat the first";

pub const RULES: &[Rule] = &[
    one("_FusedMatMul", |n| epilogue(n, mat_mul(n)?, 1, n.inputs_from(2))),
    one("_MklFusedBatchMatMulV2", |n| {
        let product = batch_mat_mul(n)?;
        epilogue(n, product, product.axis(-1)?, n.inputs_from(2))
    }),
    one("_FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative", |n| {
        if n.has("filter_format") {
            n.require_one_of("filter_format", &["HWIO"])?;
        }
        epilogue(n, convolve(n, n.input(0), n.input(1))?, channel_axis(n, n.input(0).rank())?, n.inputs_from(2))
    })
    .limits("not the int8 forms; a fused `Pad` only with `VALID` padding"),
    one("FusedPadConv2D", |n| convolve_padded(n, mirror_pad(n, n.input(0), 1)?, n.input(2))).limits(FOR_INFERENCE),
    one("FusedResizeAndPadConv2D", |n| {
        let axes = Axis::both(n, Alignment::of(n)?)?;
        convolve_padded(n, mirror_pad(n, in_float32(n.input(0), |x| bilinear(x, &axes)), 2)?, n.input(3))
    })
    .limits(FOR_INFERENCE),
    many("_FusedBatchNormEx", |n| {
        let mut outputs = batch_norm(n)?;
        let y = n.inputs_from(5).into_iter().fold(outputs[0], |sum, side| sum + side);
        outputs[0] = if ends_in_relu(n)? { y.max(0) } else { y };
        Ok(outputs)
    }),
    many("_FusedBatchNormGradEx", |n| {
        let [gradient, .., y] = n.inputs::<8>();
        let gradient = if ends_in_relu(n)? { times_mask(gradient, y.gt(0)) } else { gradient };
        let mut outputs = batch_norm_gradient(n, gradient)?;
        // Each side input was added to the normalised values.
        outputs.resize(n.output_types()?.len(), gradient);
        Ok(outputs)
    }),
    one("_MklLayerNorm", |n| {
        let last = n.input(0).axis(-1)?;
        standardised(n, &[last], last)
    }),
    one("_MklFusedInstanceNorm", instance_norm),
    one("_MklSwish", |n| Ok(swish(n.input(0)))),
    one("_MklFusedMish", |n| Ok(mish(n.input(0)))),
    one("_UnaryOpsComposition", |n| n.strings("op_names")?.into_iter().try_fold(n.input(0), |x, op| unary(n, op, x))),
];

/// The convolution that `optimize_for_inference` fused, whose kernel departs from `Conv2D`'s in two ways.
fn convolve_padded<'a>(n: Site<'a>, x: Expr<'a>, filter: Expr<'a>) -> Result<Expr<'a>> {
    let result = convolve(n, x, filter)?;
    let is_valid = n.string("padding")? == "VALID";
    // The kernel centres the windows on the image, which moves them once more pixels than this lie past the last.
    let harmless = if is_valid { 2 } else { 1 };
    for (axis, &stride) in n.ints("strides")?.iter().enumerate().skip(1).take(2) {
        let window = filter.dim(axis - 1);
        let past_last = x.dim(axis) - (result.dim(axis) - 1) * stride - &window;
        let most_possible = if is_valid { stride - 1 } else { stride - window.range().0 };
        if past_last.as_static().unwrap_or(most_possible) > harmless {
            bail!(Unsupported, "with a stride of {stride}, TensorFlow's kernel shifts the window");
        }
    }
    if x.dim(0).range().1 > 1 {
        n.note(format!("{} computes each image of a batch, where TensorFlow's kernel may repeat the first", n.op));
    }
    Ok(result)
}

fn ends_in_relu(n: Site) -> Result<bool> {
    n.choice("activation_mode", &[("Identity", false), ("Relu", true)])
}

fn swish(x: Expr) -> Expr {
    in_float32(x, |x| x * x.logistic())
}

fn mish(x: Expr) -> Expr {
    in_float32(x, |x| x * softplus(x).tanh())
}

/// Input 0 with mean 0 and variance 1 over `axes`, then scaled and shifted along `channel` by inputs 1 and 2.
fn standardised<'a>(n: Site<'a>, axes: &[usize], channel: usize) -> Result<Expr<'a>> {
    let epsilon = n.number("epsilon")?;
    Ok(in_float32(n.input(0), |x| {
        let kept = other_axes(x.rank(), &[axes]);
        let centred = x - mean(x, axes).broadcast_in_dim(&x.shape(), &kept);
        let precision = (mean(centred.square(), axes) + epsilon).rsqrt().broadcast_in_dim(&x.shape(), &kept);
        let [scale, offset] =
            [1, 2].map(|input| n.input(input).flatten().convert(x.dtype()).along(&x.shape(), channel));
        centred * precision * scale + offset
    }))
}

fn instance_norm(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let axes: Vec<usize> = n.ints("reduction_axes")?.iter().map(|&axis| x.axis(axis)).collect::<Result<_>>()?;
    let [0, channel] = other_axes(x.rank(), &[&axes])[..] else {
        bail!(Invalid, "`reduction_axes` is {axes:?}, which does not leave the batch and one other axis")
    };
    epilogue(n, standardised(n, &axes, channel)?, channel, vec![])
}

/// The ops that Grappler composes. Each has one input and no attributes.
const FUSIBLE: &str = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log Log1p Neg \
                       Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh";

/// Applies the lowering of another op.
fn unary<'a>(n: Site<'a>, op: &str, x: Expr<'a>) -> Result<Expr<'a>> {
    let mut rules = [math::RULES, special::RULES, activation::RULES].into_iter().flatten();
    match rules.find(|rule| rule.is_for(op)).map(|rule| rule.body) {
        Some(Body::One(lower)) if FUSIBLE.split_whitespace().any(|fusible| fusible == op) => {
            Ok(n.b.expr(lower(n.moved_to(n.b, &[Item::from(x)]))?.value))
        }
        _ => bail!(Unsupported, "it fuses {op}"),
    }
}

/// Applies the ops of `fused_ops` to `x`. They take their other operands from `arguments`, in order.
fn epilogue<'a>(n: Site<'a>, mut x: Expr<'a>, channel: usize, arguments: Vec<Expr<'a>>) -> Result<Expr<'a>> {
    let mut arguments = arguments.into_iter();
    let too_few = || n.b.fail(error!(Invalid, "`fused_ops` needs more inputs than there are"));
    let mut argument = || arguments.next().unwrap_or_else(too_few);
    for op in n.strings("fused_ops")? {
        x = match op {
            "BiasAdd" => add_bias(x, argument().flatten(), channel),
            "FusedBatchNorm" => normalise(x, channel, [(); 4].map(|()| argument()), n.number("epsilon")?),
            "Add" | "AddV2" => x + argument(),
            "Mul" => x * argument(),
            "LeakyRelu" => leaky_relu(x, n.number("leakyrelu_alpha")?),
            "Elu" => elu(x),
            "GeluExact" => gelu(x, false),
            "GeluApproximate" => gelu(x, true),
            "_MklSwish" => swish(x),
            "_FusedHardSwish" => in_float32(x, |x| x * (x + 3).clamp(0, 6) / 6),
            "Mish" | "_MklFusedMish" => mish(x),
            "Relu" | "Relu6" | "Tanh" | "Sigmoid" => unary(n, op, x)?,
            _ => bail!(Unsupported, "`fused_ops` has {op}"),
        };
    }
    if arguments.len() > 0 {
        bail!(Unsupported, "`fused_ops` leaves {} of the inputs unused", arguments.len());
    }
    Ok(x)
}
