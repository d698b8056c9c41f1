//! Activations, biases, softmax and losses, with their gradients.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::common::*;
use super::precision::{in_float32, widened};
use super::special::chlo;
use super::strict::times_mask;
use super::window::Channels;
use crate::ir::OpKind;
use crate::ir::axes::other_axes;

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

pub const RULES: &[Rule] = &[
    one("Relu", |n| Ok(relu(n.input(0)))),
    one("Relu6", |n| Ok(relu6(n.input(0)))),
    one("LeakyRelu", |n| Ok(leaky_relu(n.input(0), n.number("alpha")?))),
    one("Elu", |n| Ok(elu(n.input(0)))),
    one("Selu", |n| {
        Ok(in_float32(n.input(0), |x| x.lt(0).select(x.expm1() * (SELU_SCALE * SELU_ALPHA), x * SELU_SCALE)))
    }),
    one("Softplus", |n| Ok(in_float32(n.input(0), softplus))),
    one("Softsign", |n| Ok(n.input(0) / (n.input(0).abs() + 1))),
    one("ReluGrad", |n| Ok(times_mask(n.input(0), n.input(1).gt(0)))),
    one("Relu6Grad", |n| Ok(times_mask(n.input(0), n.input(1).gt(0) & n.input(1).lt(6)))),
    one("LeakyReluGrad", |n| Ok(n.input(1).gt(0).select(n.input(0), n.input(0) * n.number("alpha")?))),
    one("EluGrad", |n| Ok(n.input(1).lt(0).select((n.input(1) + 1) * n.input(0), n.input(0)))),
    one("SeluGrad", |n| Ok(n.input(0) * n.input(1).lt(0).select(n.input(1) + SELU_SCALE * SELU_ALPHA, SELU_SCALE))),
    one("SoftplusGrad", |n| Ok(n.input(0) * n.input(1).logistic())),
    one("SoftsignGrad", |n| Ok(n.input(0) / (n.input(1).abs() + 1).square())),
    one("BiasAdd BiasAddV1", |n| Ok(add_bias(n.input(0), n.input(1), bias_axis(n)?))),
    one("BiasAddGrad", |n| {
        let others = other_axes(n.input(0).rank(), &[&[bias_axis(n)?]]);
        Ok(in_float32(n.input(0), |x| x.sum(&others)))
    }),
    one("Softmax", |n| n.input(0).axis(-1).map(|axis| in_float32(n.input(0), |x| softmax(x, axis)))),
    one("LogSoftmax", |n| n.input(0).axis(-1).map(|axis| in_float32(n.input(0), |x| log_softmax(x, axis)))),
    one("L2Loss", |n| Ok(in_float32(n.input(0), |x| x.square().reduce_all(Reducer::Sum) * 0.5))),
    many("SoftmaxCrossEntropyWithLogits", cross_entropy),
    many("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy),
    one("InTopK", |n| in_top_k(n, n.b.int(DType::I64, n.int("k")?))),
    one("InTopKV2", |n| in_top_k(n, n.input(2).convert(DType::I64))),
];

/// At the kink the gradient is 0.
pub fn relu(x: Expr) -> Expr {
    let y = x.max(0);
    y.with_gradient(Intent::Exact, x, |gradient| y.gt(0).select(gradient, 0))
}

pub fn relu6(x: Expr) -> Expr {
    let y = x.clamp(0, 6);
    y.with_gradient(Intent::Exact, x, |gradient| (y.gt(0) & y.lt(6)).select(gradient, 0))
}

pub fn leaky_relu(x: Expr, alpha: f64) -> Expr {
    x.gt(0).select(x, x * alpha)
}

pub fn elu(x: Expr) -> Expr {
    x.lt(0).select(x.expm1(), x)
}

pub fn softplus(x: Expr) -> Expr {
    (x.max(0) + (-x.abs()).exp().log1p()).with_gradient(Intent::Exact, x, |gradient| gradient * x.logistic())
}

pub fn gelu(x: Expr, is_approximate: bool) -> Expr {
    in_float32(x, |x| {
        if is_approximate {
            x * 0.5 * (((x + x.square() * x * 0.044715) * (2.0 / PI).sqrt()).tanh() + 1)
        } else {
            x * 0.5 * (chlo(OpKind::ChloErf, &[x * FRAC_1_SQRT_2]) + 1)
        }
    })
}

fn bias_axis(n: Site) -> Result<usize> {
    n.input(0).axis(Channels::of(n, Channels::OF_IMAGES)?.axis())
}

pub fn add_bias<'a>(x: Expr<'a>, bias: Expr<'a>, axis: usize) -> Expr<'a> {
    x + bias.along(&x.shape(), axis)
}

/// Shifting by the row's maximum keeps `exp` finite, and changes no softmax.
fn shifted(logits: Expr, axis: usize) -> Expr {
    logits - logits.reduce_keep(Reducer::Max, &[axis]).without_gradient(Intent::Exact)
}

fn softmax(logits: Expr, axis: usize) -> Expr {
    let weights = shifted(logits, axis).exp();
    let y = weights / weights.reduce_keep(Reducer::Sum, &[axis]);
    y.with_gradient(Intent::Exact, logits, |gradient| {
        (gradient - (gradient * y).reduce_keep(Reducer::Sum, &[axis])) * y
    })
}

fn log_softmax(logits: Expr, axis: usize) -> Expr {
    let shifted = shifted(logits, axis);
    shifted - shifted.exp().reduce_keep(Reducer::Sum, &[axis]).log()
}

fn cross_entropy<'a>(n: Site<'a>) -> Result<Vec<Expr<'a>>> {
    let [logits, labels] = n.b.broadcast_together(n.inputs().map(widened));
    let loss = -(labels * log_softmax(logits, 1)).sum(&[1]);
    // TensorFlow's gradient takes it for granted that each row of labels adds up to 1.
    let gradients = |cotangents: &[Expr<'a>]| {
        let gradient = cotangents[0].unsqueeze(1);
        Ok(vec![gradient * (softmax(logits, 1) - labels), gradient * -log_softmax(logits, 1)])
    };
    let loss = n.b.with_gradient(Intent::Convention, &[loss], &[logits, labels], gradients)[0];
    Ok([loss, softmax(logits, 1) - labels.without_gradient(Intent::Convention)]
        .map(|x| x.convert(n.input(0).dtype()))
        .into())
}

fn sparse_cross_entropy(n: Site) -> Result<Vec<Expr>> {
    let logits = widened(n.input(0));
    let labels = n.input(1);
    n.check_range(labels, &logits.dim(1));
    let is_label = n.b.iota(labels.dtype(), &logits.shape(), 1).eq(labels.along(&logits.shape(), 0));
    let loss = -is_label.select(log_softmax(logits, 1), 0).sum(&[1]);
    Ok([loss, softmax(logits, 1) - is_label.convert(logits.dtype())].map(|x| x.convert(n.input(0).dtype())).into())
}

fn in_top_k<'a>(n: Site<'a>, k: Expr<'a>) -> Result<Expr<'a>> {
    let [scores, targets] = n.inputs();
    let own = scores.take_along(1, targets.unsqueeze(1));
    let is_answerable = targets.ge(0) & targets.lt(scores.dim(1)) & scores.is_finite().reduce(Reducer::And, &[1]);
    Ok(is_answerable & scores.gt(own).convert(DType::I64).sum(&[1]).lt(k))
}
