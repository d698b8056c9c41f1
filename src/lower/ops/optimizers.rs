//! One step of an optimizer. The first inputs are the variable and its slots.

use super::common::*;
use super::state::{id, reference};
use crate::lower::item::Item;

pub const RULES: &[Rule] = &[
    items("ApplyGradientDescent ResourceApplyGradientDescent", |n| {
        apply(n, |[x], [rate, gradient]| Ok([x - gradient * rate]))
    })
    .writes(1),
    items("ApplyMomentum ResourceApplyMomentum", |n| {
        apply(n, |[x, sum], [rate, gradient, momentum]| {
            let sum = sum * momentum + gradient;
            Ok([x - if n.bool("use_nesterov")? { gradient * rate + sum * momentum * rate } else { sum * rate }, sum])
        })
    })
    .writes(2),
    items("ResourceApplyKerasMomentum", |n| {
        apply(n, |[x, velocity], [rate, gradient, momentum]| {
            let velocity = velocity * momentum - gradient * rate;
            Ok([x + if n.bool("use_nesterov")? { velocity * momentum - gradient * rate } else { velocity }, velocity])
        })
    })
    .writes(2),
    items("ApplyAdagrad ResourceApplyAdagrad", |n| {
        apply(n, |slots, [rate, gradient]| adagrad(n, slots, [rate, rate.like(0), gradient]))
    })
    .writes(2),
    items("ApplyAdagradV2 ResourceApplyAdagradV2", |n| apply(n, |slots, inputs| adagrad(n, slots, inputs))).writes(2),
    items("ApplyAdadelta ResourceApplyAdadelta", |n| {
        apply(n, |[x, squares, steps], [rate, decay, epsilon, gradient]| {
            let squares = average(squares, gradient.square(), decay);
            let step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * gradient;
            Ok([x - step * rate, squares, average(steps, step.square(), decay)])
        })
    })
    .writes(3),
    items("ApplyAdam ResourceApplyAdam", |n| {
        apply(n, |[x, mean, squares], [beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient]| {
            let (mean, squares) = (average(mean, gradient, beta1), average(squares, gradient.square(), beta2));
            let direction = if n.bool("use_nesterov")? { average(mean, gradient, beta1) } else { mean };
            Ok([
                x - direction * (rate * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power)) / (squares.sqrt() + epsilon),
                mean,
                squares,
            ])
        })
    })
    .writes(3),
    items("ApplyAdaMax ResourceApplyAdaMax", |n| {
        apply(n, |[x, mean, peak], [beta1_power, rate, beta1, beta2, epsilon, gradient]| {
            let (mean, peak) = (average(mean, gradient, beta1), (peak * beta2).max(gradient.abs()));
            Ok([x - rate / (1.0 - beta1_power) * (mean / (peak + epsilon)), mean, peak])
        })
    })
    .writes(3),
    items("ApplyRMSProp ResourceApplyRMSProp", |n| {
        apply(n, |[x, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
            let squares = average(squares, gradient.square(), decay);
            let velocity = velocity * momentum + gradient * rate * (squares + epsilon).rsqrt();
            Ok([x - velocity, squares, velocity])
        })
    })
    .writes(3),
    items("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", |n| {
        apply(n, |[x, mean, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
            let (mean, squares) = (average(mean, gradient, decay), average(squares, gradient.square(), decay));
            let velocity = velocity * momentum + gradient * rate * (squares - mean.square() + epsilon).rsqrt();
            Ok([x - velocity, mean, squares, velocity])
        })
    })
    .writes(4),
];

fn average<'a>(old: Expr<'a>, new: Expr<'a>, decay: Expr<'a>) -> Expr<'a> {
    old + (new - old) * (1.0 - decay)
}

fn adagrad<'a>(
    n: Site<'a>,
    [x, squares]: [Expr<'a>; 2],
    [rate, epsilon, gradient]: [Expr<'a>; 3],
) -> Result<[Expr<'a>; 2]> {
    let squares = if n.bool("update_slots")? { squares + gradient.square() } else { squares };
    Ok([x - gradient * rate / (squares.sqrt() + epsilon), squares])
}

/// Replaces the `V` variables by what `step` makes of them and of the `N` other inputs.
fn apply<'a, const V: usize, const N: usize>(
    n: Site<'a>,
    step: impl FnOnce([Expr<'a>; V], [Expr<'a>; N]) -> Result<[Expr<'a>; V]>,
) -> Result<Vec<Item>> {
    let ids: Vec<_> = (0..V).map(|position| id(n, position)).collect::<Result<_>>()?;
    let old: Vec<Item> = ids.iter().map(|&id| n.walker.read(id)).collect();
    let new = match n.walker.obstacles.join(old.iter().filter_map(Item::blocked)) {
        Some(blocked) => vec![Item::Blocked(blocked); V],
        None => super::tensors(step(
            std::array::from_fn(|slot| n.tensor_of(&old[slot])),
            std::array::from_fn(|position| n.input(V + position)),
        )?),
    };
    ids.into_iter().zip(new).for_each(|(id, item)| n.walker.variables.write(id, item));
    Ok(reference(n))
}
