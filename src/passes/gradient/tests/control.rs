use super::{Part, Recorded, Target, differentiate, holds};
use crate::ir::builder::{LoopPart, values};
use crate::ir::{Attrs, Dim, Module, TensorType};
use crate::passes;
use crate::tensor::DType;

#[test]
fn branches() {
    holds("if and case", |draw| {
        let (b, x, y) = (draw.b, draw.batched(&[3]), draw.real(&[]));
        let selector = if draw.flag() { y.gt(0) } else { draw.indices(&[], -1, 2) };
        let branch = |index: usize| {
            b.enter(&[], false);
            let results = if index == 0 { [x.sin() * y, y] } else { [x, y.exp()] };
            (b.leave(), values(&results))
        };
        b.exprs(&b.branch(selector.value, vec![branch(0), branch(1)]).unwrap())
    });
}

#[test]
fn counted_loops() {
    holds("a recurrence over a sequence", |draw| {
        let (sequence, weights) = (draw.batched(&[4, 2]), draw.real(&[2]));
        let start = [draw.real(&[2]), sequence.full_like(0)];
        let [_, states] = draw.b.repeat(&sequence.dim(0), start, |step, [state, states]| {
            let next = (state * weights + sequence.at(0, step)).tanh();
            [next, states.update_at(0, step, next)]
        });
        vec![states]
    });
    holds("nested loops, some of which take no step", |draw| {
        let rate = draw.real(&[]);
        let inner = |outer: &Dim, state| draw.b.repeat(outer, state, |_, [x]: [_; 1]| [(x * rate).sin() + x]);
        draw.b.repeat(&Dim::Static(3), [draw.real(&[2])], inner).into()
    });
}

#[test]
fn loops_that_data_ends() {
    holds("more steps than checkpoints", |draw| {
        let (rate, steps) = (draw.real(&[]) * 0.01, draw.indices(&[], -20, 80));
        let start = [steps, draw.real(&[2])];
        vec![draw.b.while_loop(start, |[left, _]| left.gt(0), |[left, x]| [left - 1, x + x.cos() * rate])[1]]
    });
    holds("a tensor that grows", |draw| {
        let b = draw.b;
        let inits = values(&[draw.indices(&[], 0, 3), draw.real(&[2])]);
        let results = b.loop_with_any_shapes(&inits, &mut |part, args| {
            let (left, x) = (b.expr(args[0]), b.expr(args[1]));
            Ok(values(&match part {
                LoopPart::Condition => vec![left.gt(0)],
                LoopPart::Body => vec![left - 1, b.concat(&[x.sin(), x * x], 0)],
            }))
        });
        vec![b.expr(results.unwrap()[1])]
    });
}

/// The elements of the largest tensor in the gradient of a recurrence that also fills a list.
fn largest_tensor(steps: usize) -> i64 {
    let b = passes::builder();
    let sequence = b.expr(b.argument(TensorType::fixed(DType::F32, &[steps, 8]).into()));
    let start = [sequence.at(0, 0), sequence.full_like(0)];
    let [_, states] = b.repeat(&sequence.dim(0), start, |step, [state, states]| {
        let next = (state * sequence.at(0, step)).tanh();
        [next, states.update_at(0, step, next)]
    });
    let (argument_types, result) = (b.argument_types(), states.value);
    let mut function = b.finish("main", &[result]).unwrap();
    (function.arg_attrs, function.result_attrs) = (vec![Attrs::keyed("x")], vec![Attrs::keyed("y")]);
    let recorded = Recorded {
        module: Module { functions: vec![function], ..Module::default() },
        argument_types,
        inputs: 1,
        outputs: 1,
        cotangents: vec![("cotangent/y".into(), 0)],
        targets: vec![Target { key: "gradient/x".into(), parts: vec![Part { argument: 0, margins: vec![] }] }],
        bound: vec![],
    };
    let gradient = differentiate(&recorded, None).unwrap().module.functions.remove(0);
    let mut largest = 0;
    gradient.body.walk(&mut |op| {
        let count = |&result| Dim::product(&gradient.ty(result).tensor().unwrap().shape).as_static().unwrap();
        largest = op.results.iter().map(count).fold(largest, i64::max);
    });
    largest
}

#[test]
fn a_tape_has_one_state_for_each_step() {
    assert_eq!([100, 1000].map(largest_tensor), [800, 8000]);
}
