//! Each pattern as producers spell it, and near misses of it.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, SQRT_2};

use super::keep_patterns;
use crate::ir::builder::{Builder, Expr, Reducer, values};
use crate::ir::views::CompositeLabel;
use crate::ir::{Attr, Attrs, Dim, Module, Op, OpKind, TensorType, verify};
use crate::passes::{Linked, builder, chlo, remove_dead_code};
use crate::reference;
use crate::tensor::{DType, Tensor};

type Labels = Vec<(String, Attrs)>;

/// The composites of a function of `f32` arguments, which must give the same results with them as without.
fn labels(shapes: &[&[usize]], body: impl for<'b> Fn(&'b Builder, &[Expr<'b>]) -> Vec<Expr<'b>>) -> Labels {
    let b = builder();
    let args: Vec<Expr> =
        shapes.iter().map(|shape| b.expr(b.argument(TensorType::fixed(DType::F32, shape).into()))).collect();
    let results = values(&body(&b, &args));
    let mut main = b.finish("main", &results).unwrap();
    remove_dead_code(&mut main);
    let plain = Module { functions: vec![main.clone()], ..Module::default() };
    let linked = Linked::default();
    keep_patterns(&mut main, &linked);
    let (kept, _) = linked.to_module(vec![main]);
    verify::module(&kept).unwrap();

    let wave = |(phase, shape): (usize, &&[usize])| {
        let numbers: Vec<f64> = (0..shape.iter().product()).map(|at: usize| ((at * 7 + phase) as f64).sin()).collect();
        Tensor::from_floats(DType::F32, *shape, &numbers)
    };
    let inputs: Vec<Tensor> = shapes.iter().enumerate().map(wave).collect();
    assert_eq!(reference::run(&kept, "main", &inputs).unwrap(), reference::run(&plain, "main", &inputs).unwrap());
    let mut found = vec![];
    kept.functions[0].body.walk(&mut |op| {
        if op.kind == OpKind::Composite {
            let CompositeLabel { name, attributes, .. } = CompositeLabel::of(op);
            found.push((name, attributes));
        }
    });
    found
}

/// The composites of a function of one square matrix, in which a wrong axis still fits.
fn labels_of(body: impl for<'b> Fn(Expr<'b>) -> Expr<'b>) -> Labels {
    labels(&[&[4, 4]], |_, args| vec![body(args[0])])
}

fn one(name: &str, attrs: Attrs) -> Labels {
    vec![(name.into(), attrs)]
}

fn float(value: f32) -> Attr {
    Attr::float(value.into(), DType::F32)
}

fn special(kind: OpKind, x: Expr) -> Expr {
    x.b.expr(chlo::decompose(x.b, &Op::new(kind, [x.value], Attrs::new()), &[x.value]).unwrap()[0])
}

fn erf(x: Expr) -> Expr {
    special(OpKind::ChloErf, x)
}

fn tanh_gelu(x: Expr, coefficient: f64) -> Expr {
    x * (0.5 * (1.0 + (FRAC_2_PI.sqrt() * (x + coefficient * x.pow(3.0))).tanh()))
}

#[test]
fn gelu_is_found_in_each_spelling() {
    let gelu = |is_approximate: bool| one("tf.Gelu", Attrs::new().with("approximate", is_approximate));
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(x / SQRT_2))), gelu(false));
    assert_eq!(labels_of(|x| x * (0.5 + 0.5 * erf(x * FRAC_1_SQRT_2))), gelu(false));
    assert_eq!(labels_of(|x| 0.5 * x * special(OpKind::ChloErfc, -x * FRAC_1_SQRT_2)), gelu(false));
    assert_eq!(labels_of(|x| tanh_gelu(x, 0.044715)), gelu(true));
    assert_eq!(labels_of(|x| tanh_gelu(x * x * 3.0, 0.044715)), gelu(true));
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + (x * FRAC_2_PI.sqrt() * (1.0 + 0.044715 * x * x)).tanh())), gelu(true));
    for dtype in [DType::BF16, DType::F16, DType::F64] {
        assert_eq!(labels_of(|x| tanh_gelu(x.convert(dtype), 0.044715)), gelu(true), "{dtype}");
        assert_eq!(
            labels_of(|x| 0.5 * x.convert(dtype) * (1.0 + erf(x.convert(dtype) / SQRT_2))),
            gelu(false),
            "{dtype}"
        );
    }
}

#[test]
fn two_gelus_may_share_half_their_input() {
    let found = labels_of(|x| {
        let tanh_gate = 1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.pow(3.0))).tanh();
        (0.5 * x * (1.0 + erf(x / SQRT_2))) - (0.5 * x * tanh_gate)
    });
    assert_eq!(found, [false, true].map(|is_tanh| ("tf.Gelu".to_owned(), Attrs::new().with("approximate", is_tanh))));
}

#[test]
fn what_is_nearly_gelu_is_left() {
    assert_eq!(labels_of(|x| tanh_gelu(x, 0.0447)), []);
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(x * 0.707))), []);
    assert_eq!(labels_of(|x| 0.501 * x * (1.0 + erf(x / SQRT_2))), []);
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(-x / SQRT_2))), []);
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(x.matrix_transpose() / SQRT_2))), []);
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(x / SQRT_2).replace_where((x / SQRT_2).gt(5000.0), 0.0))), []);
    assert_eq!(labels_of(|x| 0.5 * x * (1.0 + erf(x / SQRT_2)) + erf(x / SQRT_2)), []);
}

fn softmax(x: Expr, max_axis: usize, sum_axis: usize) -> Expr {
    let weights = (x - x.reduce_keep(Reducer::Max, &[max_axis])).exp();
    weights / weights.reduce_keep(Reducer::Sum, &[sum_axis])
}

#[test]
fn softmax_has_one_axis_for_both_reductions() {
    assert_eq!(labels_of(|x| softmax(x, 1, 1)), one("tf.Softmax", Attrs::new().with("T", "float32")));
    assert_eq!(labels_of(|x| softmax(x, 0, 0)), one("tfinspect.softmax", Attrs::new().with("axis", 0i64)));
    assert_eq!(labels_of(|x| softmax(x, 0, 1)), []);
    // Without the kept axis, each row's sum divides a column.
    let sums_misplaced = labels_of(|x| {
        let weights = (x - x.reduce_keep(Reducer::Max, &[1])).exp();
        weights / weights.sum(&[1])
    });
    assert_eq!(sums_misplaced, []);
    assert_eq!(labels_of(|x| softmax(x, 1, 1) + x.reduce_keep(Reducer::Max, &[1])), []);
}

fn mean(x: Expr, axis: usize) -> Expr {
    x.reduce_keep(Reducer::Sum, &[axis]) / x.dim(axis)
}

fn variance(x: Expr, axis: usize) -> Expr {
    mean((x - mean(x, axis)).square(), axis)
}

fn norm_attrs(axis: i64, has_scale: bool) -> Attrs {
    Attrs::new().with("axes", Attr::Array(vec![axis.into()])).with("epsilon", float(1e-5)).with("has_scale", has_scale)
}

fn layer_norm(axis: i64, has_scale: bool, has_offset: bool) -> Labels {
    one("tfinspect.layer_norm", norm_attrs(axis, has_scale).with("has_offset", has_offset))
}

/// The composites of a function of a tensor, a scale and an offset.
fn norm_labels(body: impl for<'b> Fn(Expr<'b>, Expr<'b>, Expr<'b>) -> Expr<'b>) -> Labels {
    labels(&[&[2, 4, 4], &[4], &[4]], |_, args| vec![body(args[0], args[1], args[2])])
}

#[test]
fn layer_norm_is_found_in_each_spelling() {
    let plain = norm_labels(|x, scale, offset| (x - mean(x, 2)) / (variance(x, 2) + 1e-5).sqrt() * scale + offset);
    let multiplied_out = norm_labels(|x, scale, offset| {
        let factor = (variance(x, 2) + 1e-5).rsqrt() * scale;
        x * factor + (offset - mean(x, 2) * factor)
    });
    let from_moments = norm_labels(|x, scale, offset| {
        let variance = (mean(x.square(), 2) - mean(x, 2).square()).max(0.0);
        (x - mean(x, 2)) * ((variance + 1e-5).rsqrt() * scale) + offset
    });
    let corrected = norm_labels(|x, scale, offset| {
        let centred = x - mean(x, 2);
        let variance = (mean(centred.square(), 2) - mean(centred, 2).square()).max(0.0);
        centred * ((variance + 1e-5).rsqrt() * scale) + offset
    });
    let between_reshapes = norm_labels(|x, scale, offset| {
        let rows = x.reshape(&[1, 8, 4, 1].map(Dim::Static));
        ((rows - mean(rows, 2)) * (variance(rows, 2) + 1e-5).rsqrt()).reshape(&x.shape()) * scale + offset
    });
    for found in [plain, multiplied_out, from_moments, corrected, between_reshapes] {
        assert_eq!(found, layer_norm(2, true, true));
    }
}

#[test]
fn a_scale_along_another_axis_stays_outside_the_norm() {
    let found = norm_labels(|x, scale, offset| (x - mean(x, 1)) * (variance(x, 1) + 1e-5).rsqrt() * scale + offset);
    assert_eq!(found, layer_norm(1, false, false));
}

#[test]
fn what_is_nearly_a_layer_norm_is_left() {
    assert_eq!(labels_of(|x| (x - mean(x, 0)) * (variance(x, 1) + 1e-5).rsqrt()), []);
    assert_eq!(labels_of(|x| x * (variance(x, 1) + 1e-5).rsqrt()), []);
    assert_eq!(labels_of(|x| (x - mean(x, 1)) / (variance(x, 1).sqrt() + 1e-5)), []);
    assert_eq!(labels_of(|x| (x - mean(x, 1)) * (variance(x, 1) + 1e-5).rsqrt() + variance(x, 1)), []);
    let unbiased = labels_of(|x| {
        let centred = x - mean(x, 1);
        centred * (centred.square().reduce_keep(Reducer::Sum, &[1]) / 3.0 + 1e-5).rsqrt()
    });
    assert_eq!(unbiased, []);
}

#[test]
fn rms_norm_divides_what_it_measures() {
    let rms = |has_scale| one("tfinspect.rms_norm", norm_attrs(2, has_scale));
    assert_eq!(norm_labels(|x, scale, _| scale * (x * (mean(x.square(), 2) + 1e-5).rsqrt())), rms(true));
    assert_eq!(norm_labels(|x, _, _| x / (mean(x.pow(2.0), 2) + 1e-5).sqrt()), rms(false));
    assert_eq!(norm_labels(|x, _, _| x.abs() * (mean(x.square(), 2) + 1e-5).rsqrt()), []);
    assert_eq!(norm_labels(|x, _, _| x * (x.square().reduce_keep(Reducer::Sum, &[2]) + 1e-5).rsqrt()), []);
}

/// The composites of a function of a query, a key and a value of two heads, and of a bias.
fn attention_labels(body: impl for<'b> Fn([Expr<'b>; 4]) -> Vec<Expr<'b>>) -> Labels {
    labels(&[&[2, 4, 3], &[2, 4, 3], &[2, 4, 5], &[4, 4]], |_, args| body([args[0], args[1], args[2], args[3]]))
}

fn scores<'b>(query: Expr<'b>, key: Expr<'b>) -> Expr<'b> {
    query.dot(key, [&[0], &[0]], [&[2], &[2]])
}

fn attention(result: &str, scale: f32, adjustments: &[Attrs]) -> Labels {
    let attrs = Attrs::new().with("query", "aqd").with("key", "akd").with("value", "ake").with("result", result);
    let adjustments = Attr::Array(adjustments.iter().cloned().map(Attr::Dict).collect());
    one("tfinspect.attention", attrs.with("scale", float(scale)).with("adjustments", adjustments))
}

#[test]
fn attention_states_its_layout_scale_and_masks() {
    let plain = attention_labels(|[q, k, v, _]| vec![softmax(scores(q, k), 2, 2).matmul(v)]);
    assert_eq!(plain, attention("aqe", 1.0, &[]));
    let scaled_first =
        attention_labels(|[q, k, v, _]| vec![softmax(scores(q * 0.5, k), 2, 2).matmul(v).transpose(&[1, 0, 2])]);
    assert_eq!(scaled_first, attention("qae", 0.5, &[]));
    let masked = attention_labels(|[q, k, v, bias]| {
        let logits = bias.gt(-0.5).select(scores(q, k) / 4.0 + bias.matrix_transpose(), -1e9);
        vec![v.dot(softmax(logits, 2, 2), [&[0], &[0]], [&[1], &[2]])]
    });
    let bias = Attrs::new().with("op", "add").with("axes", "kq");
    let mask = Attrs::new().with("op", "keep").with("axes", "qk").with("fill", float(-1e9));
    assert_eq!(masked, attention("aeq", 0.25, &[bias, mask]));
}

#[test]
fn a_mask_may_be_added_with_the_heads_split_off() {
    let found = labels(&[&[6, 4, 3], &[6, 4, 3], &[6, 4, 5], &[2, 1, 4, 4]], |_, args| {
        let &[q, k, v, mask] = args else { unreachable!() };
        let masked = (scores(q, k).reshape_axes(0..1, &[2.into(), 3.into()]) + mask).merge_axes(0..2);
        vec![softmax(masked + 1e-9, 2, 2).matmul(v)]
    });
    assert_eq!(found, attention("aqe", 1.0, &[Attrs::new().with("op", "add").with("axes", "aaqk")]));
}

#[test]
fn a_mask_after_the_softmax_is_stated() {
    let found = attention_labels(|[q, k, v, bias]| {
        vec![softmax(scores(q, k), 2, 2).replace_where(bias.gt(0.0), 0.0).matmul(v)]
    });
    let mask = Attrs::new().with("op", "drop").with("axes", "qk").with("fill", float(0.0));
    let mut wanted = attention("aqe", 1.0, &[]);
    wanted[0].1.set("after_softmax", Attr::Dict(mask));
    assert_eq!(found, wanted);
}

#[test]
fn what_is_nearly_attention_keeps_only_its_softmax() {
    let names = |labels: Labels| labels.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let over_queries = attention_labels(|[q, k, v, _]| vec![softmax(scores(q, k), 1, 1).matmul(v)]);
    assert_eq!(names(over_queries), ["tfinspect.softmax"]);
    let capped = attention_labels(|[q, k, v, _]| vec![softmax(scores(q, k).tanh(), 2, 2).matmul(v)]);
    assert_eq!(names(capped), ["tf.Softmax"]);
    let weights_returned = attention_labels(|[q, k, v, _]| {
        let weights = softmax(scores(q, k), 2, 2);
        vec![weights.matmul(v), weights]
    });
    assert_eq!(names(weights_returned), ["tf.Softmax"]);
}

#[test]
fn a_pattern_in_a_loop_takes_its_constants_along() {
    let found =
        labels(&[&[4]], |b, args| b.repeat(&Dim::Static(2), [args[0]], |_, [x]| [tanh_gelu(x, 0.044715)]).into());
    assert_eq!(found, one("tf.Gelu", Attrs::new().with("approximate", true)));
}
