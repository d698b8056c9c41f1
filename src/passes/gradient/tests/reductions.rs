use super::holds;
use crate::ir::builder::{Expr, Reducer, values};
use crate::ir::views::{AlongAxes, BatchNorm, PoolWindow};
use crate::ir::{Op, OpKind};
use crate::tensor::DType;

const REDUCERS: [Reducer; 4] = [Reducer::Sum, Reducer::Product, Reducer::Max, Reducer::Min];

fn log_add_exp<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    (a.exp() + b.exp()).log()
}

#[test]
fn over_axes() {
    for reducer in REDUCERS {
        holds("reduce", |draw| {
            let axes = &draw.permutation(3)[..draw.int(1, 3) as usize];
            vec![draw.batched(&[3, 2, 3]).reduce(reducer, axes).sin()]
        });
    }
    holds("a product with zeros", |draw| {
        let x = draw.real(&[4, 3]);
        let present = draw.b.constant(draw.inputs.borrow()[0].clone());
        vec![draw.indices(&[4, 3], 0, 2).eq(0).select(x - present, x).reduce(Reducer::Product, &[1])]
    });
    holds("any reducer, and its initial value", |draw| {
        draw.b.reduce_many(&[draw.real(&[3, 2, 5])], &[draw.real(&[])], &[0, 2], |args| {
            vec![log_add_exp(args[0], args[1])]
        })
    });
    holds("two tensors at once", |draw| {
        let inits = [-2.0, 0.0].map(|value| draw.b.scalar(DType::F64, value));
        draw.b.reduce_many(&[draw.real(&[2, 5]), draw.real(&[2, 5])], &inits, &[1], |args| {
            vec![args[0].max(args[2]), args[0].gt(args[2]).select(args[1], args[3])]
        })
    });
}

#[test]
fn over_windows() {
    for reducer in REDUCERS {
        holds("reduce_window", |draw| {
            let most_dilation = draw.int(1, 2);
            let window = PoolWindow {
                sizes: draw.ints(2, 2, 3),
                strides: draw.ints(2, 1, 3),
                padding: vec![[draw.int(-1, 1), draw.int(0, 1)], [draw.int(0, 1), draw.int(-1, 1)]],
                input_dilations: draw.ints(2, 1, most_dilation),
                window_dilations: draw.ints(2, 1, most_dilation),
            };
            let start = [0.0, 1.0, -0.5, 0.5][REDUCERS.iter().position(|&own| own == reducer).unwrap()];
            let operands = values(&[draw.real(&[6, 7]), draw.b.scalar(DType::F64, start)]);
            let regions = vec![draw.b.reducer_region(reducer, DType::F64)];
            vec![
                draw.b.many(Op { regions, ..Op::new(OpKind::ReduceWindow, operands, window.attrs()) }, &[], 1)[0].sin(),
            ]
        });
    }
    holds("scans", |draw| {
        let x = draw.batched(&[5, 2]);
        vec![x.cumsum(0), x.cumulative(0, x.like(1), |a, b| a * b)]
    });
}

#[test]
fn maps_and_norms() {
    holds("map", |draw| {
        let op = Op::new(OpKind::Map, values(&[draw.real(&[3]), draw.real(&[3])]), AlongAxes { axes: vec![0] }.attrs());
        draw.b.many(Op { regions: vec![draw.b.binary_region(DType::F64, log_add_exp)], ..op }, &[], 1)
    });
    holds("batch norms", |draw| {
        let attrs = BatchNorm { epsilon: 0.25, feature_axis: 1 }.attrs();
        let [x, gradient] = [(); 2].map(|()| draw.real(&[3, 2, 2]));
        let [scale, offset, mean, spread] = [(); 4].map(|()| draw.real(&[2]));
        let norm =
            |kind, operands: &[Expr], count| draw.b.many(Op::new(kind, values(operands), attrs.clone()), &[], count);
        let inference = norm(OpKind::BatchNormInference, &[x, scale, offset, mean, spread + 2], 1);
        let backward = norm(OpKind::BatchNormGrad, &[x, scale, mean, spread + 2, gradient], 3);
        [inference, norm(OpKind::BatchNormTraining, &[x, scale, offset], 3), backward].concat()
    });
}
