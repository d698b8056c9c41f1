//! The rules of reductions by one well-known op, over axes and over windows.

use super::expansions::{as_geometry, on_tensors};
use super::layout::{span, unpad};
use super::step::{Step, no_derivative_in};
use crate::error::Result;
use crate::ir::axes::{inverse, other_axes};
use crate::ir::builder::{Expr, Padding, Reducer, Window, values};
use crate::ir::views::{AlongAxes, Direction, PoolWindow};
use crate::ir::{Op, OpKind};
use crate::tensor::DType;

/// The reducer of a `reduce` or a `reduce_window` that has a rule here for its tensor.
pub fn reducer_of(op: &Op) -> Option<Reducer> {
    let reducer = match op.regions[0].as_binary_op()?.kind {
        OpKind::Add => Reducer::Sum,
        OpKind::Multiply => Reducer::Product,
        OpKind::Maximum => Reducer::Max,
        OpKind::Minimum => Reducer::Min,
        _ => return None,
    };
    let is_undilated = || PoolWindow::of(op).axes().iter().all(|axis| axis.input_dilation * axis.window_dilation == 1);
    let has_rule =
        op.kind == OpKind::Reduce || reducer == Reducer::Sum || (reducer != Reducer::Product && is_undilated());
    has_rule.then_some(reducer)
}

/// Equal extremes share the gradient evenly, as in TensorFlow.
pub fn reduce<'b>(step: &Step<'_, 'b>, reducer: Reducer) -> Expr<'b> {
    let axes = AlongAxes::of(step.op).axes;
    let (g, x) = (step.cotangent, step.operands[0].convert(step.result.dtype()));
    let kept = other_axes(x.rank(), &[&axes]);
    let spread = |reduced: Expr<'b>| reduced.broadcast_in_dim(&x.shape(), &kept);
    match reducer {
        Reducer::Product => {
            let order = [&kept[..], &axes].concat();
            let moved = x.transpose(&order);
            let others = product_of_the_others(moved.merge_axes(kept.len()..x.rank()));
            spread(g * step.operands[1].conj()) * others.reshape(&moved.shape()).transpose(&inverse(&order)).conj()
        }
        Reducer::Max | Reducer::Min => {
            let is_extreme = x.eq(spread(step.result));
            is_extreme.select(spread(g / is_extreme.convert(DType::I32).sum(&axes).max(1).convert(g.dtype())), 0)
        }
        _ => spread(g),
    }
}

/// Along the last axis, without dividing, so that zeros do no harm.
fn product_of_the_others<'b>(x: Expr<'b>) -> Expr<'b> {
    let last = x.rank() - 1;
    let of_earlier = |x: Expr<'b>| x.pad_axis(1, last, Padding::edges(1, -1)).cumulative(last, x.like(1), |a, b| a * b);
    of_earlier(x) * of_earlier(x.reverse(&[last])).reverse(&[last])
}

/// A window's gradient goes to its first extreme, as in TensorFlow's pooling.
pub fn reduce_window<'b>(step: &Step<'_, 'b>, reducer: Reducer) -> Expr<'b> {
    let (b, g, x) = (step.b, step.cotangent, step.operands[0]);
    let geometry = as_geometry(step.op, x);
    let Window { sizes, strides, dilations, padding } = geometry.window;
    if reducer == Reducer::Sum {
        let spread = |axis: usize| {
            let reach = (sizes[axis] - 1) * dilations[axis];
            let padded = span(&x.dim(axis), &(&padding[axis].interior + 1)) + &padding[axis].low + &padding[axis].high;
            let high = padded - span(&g.dim(axis), &strides[axis].into());
            Padding { low: reach.into(), high, interior: (strides[axis] - 1).into() }
        };
        let spread: Vec<Padding> = (0..x.rank()).map(spread).collect();
        let window = Window { sizes, dilations, strides: vec![1; x.rank()], padding: vec![Padding::NONE; x.rank()] };
        return unpad(g.pad(0, &spread).reduce_window(Reducer::Sum, &window), &x.shape(), &padding);
    }
    // The padding takes part, since it may be the extreme.
    let padded = x.pad(step.operands[1], &padding);
    let keeps_earlier = if reducer == Reducer::Max { Direction::Ge } else { Direction::Le };
    let window = PoolWindow { sizes, strides, ..PoolWindow::default() };
    let reached = if step.operands[1].value == reducer.identity(b, x.dtype()).value {
        g
    } else {
        // The initial value may exceed the whole window.
        g.replace_where(step.result.eq(step.operands[1]), 0)
    };
    let mut op = Op::new(OpKind::SelectAndScatter, values(&[padded, reached, g.like(0)]), window.attrs());
    op.regions = vec![
        b.binary_region(x.dtype(), |earlier, later| earlier.compare(keeps_earlier, later)),
        b.reducer_region(Reducer::Sum, x.dtype()),
    ];
    unpad(b.many(op, &[], 1)[0], &x.shape(), &padding)
}

pub fn select_and_scatter<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let (g, x, source) = (step.cotangent, step.operands[0], step.operands[1]);
    if step.op.regions[1].as_binary_op().is_none_or(|combine| combine.kind != OpKind::Add) {
        return Err(no_derivative_in(step.op, "unless it adds"));
    }
    match position {
        0 => return Ok(x.full_like(0)),
        2 => return Ok(g.reduce_all(Reducer::Sum)),
        _ => {}
    }
    let geometry = as_geometry(step.op, x);
    let shape = &geometry.output;
    let (mut selected, mut gradient) = (step.b.full(x.dtype(), shape, 0.0), source.full_like(0));
    let mut is_found = step.b.full(DType::Bool, shape, 0.0);
    let taps = geometry.taps(x, 0)?.into_iter().zip(geometry.taps(g, 0)?).zip(geometry.taps_inside(x)?);
    for ((candidate, cotangent), is_inside) in taps {
        let stays = on_tensors(&step.op.regions[0], step.types, &[selected, candidate])?[0];
        let wins = is_inside & !(is_found & stays);
        selected = wins.select(candidate, selected);
        gradient = wins.select(cotangent, gradient);
        is_found = is_found | is_inside;
    }
    Ok(gradient)
}
