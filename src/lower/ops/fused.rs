//! The fused ops that Grappler leaves in an optimised graph.

use super::activation::{add_bias, elu, gelu, leaky_relu, softplus};
use super::common::*;
use super::convolution::convolve;
use super::matmul::mat_mul;
use super::normalization::{batch_norm, normalise};
use super::window::channel_axis;
use super::{Body, built_in};
use crate::lower::item::Item;

pub const RULES: &[Rule] = &[
    one("_FusedMatMul", |n| epilogue(n, mat_mul(n)?, 1)),
    one("_FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative", |n| {
        if n.has("filter_format") {
            n.choice("filter_format", &["HWIO"])?;
        }
        epilogue(n, convolve(n, n.input(0), n.input(1))?, channel_axis(n, n.input(0).rank())?)
    })
    .limits("not the int8 forms"),
    many("_FusedBatchNormEx", |n| {
        let mut outputs = batch_norm(n)?;
        let y = n.inputs_from(5).into_iter().fold(outputs[0], |sum, side| sum + side);
        outputs[0] = if n.choice("activation_mode", &["Identity", "Relu"])? == 1 { y.max(0) } else { y };
        Ok(outputs)
    }),
    one("_UnaryOpsComposition", |n| n.strings("op_names")?.into_iter().try_fold(n.input(0), |x, op| unary(n, op, x))),
];

/// The ops that Grappler composes. Each has one input and no attributes.
const FUSIBLE: &str = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log Log1p Neg \
                       Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh";

/// Applies the lowering of another op.
fn unary<'a>(n: Site<'a>, op: &str, x: Expr<'a>) -> Result<Expr<'a>> {
    match built_in(op).map(|rule| rule.body) {
        Some(Body::One(lower)) if FUSIBLE.split_whitespace().any(|fusible| fusible == op) => {
            Ok(n.b.expr(lower(Site { items: &[Item::Tensor(x.value)], ..n })?.value))
        }
        _ => bail!(Unsupported, "it fuses {op}"),
    }
}

fn epilogue<'a>(n: Site<'a>, mut x: Expr<'a>, channel: usize) -> Result<Expr<'a>> {
    let mut next_input = 2..;
    let mut argument = || n.input(next_input.next().unwrap_or_default());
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
            "_MklSwish" => x * x.logistic(),
            "Mish" | "_MklFusedMish" => x * softplus(x).tanh(),
            "Relu" | "Relu6" | "Tanh" | "Sigmoid" => unary(n, op, x)?,
            _ => bail!(Unsupported, "`fused_ops` has {op}"),
        };
    }
    Ok(x)
}
