//! One step of an optimizer. The first inputs are the variable and its slots.

use super::common::*;
use super::state::{id, reference};
use crate::lower::item::Item;

pub const RULES: &[Rule] = &[
    items("ApplyGradientDescent ResourceApplyGradientDescent", |n| {
        apply(n, |[x], [rate, gradient]| Ok([x - gradient * rate]))
    })
    .writes(1),
    items("ApplyMomentum ResourceApplyMomentum SparseApplyMomentum ResourceSparseApplyMomentum", |n| {
        apply(n, |[x, sum], [rate, gradient, momentum]| {
            let sum = sum * momentum + gradient;
            Ok([x - if n.bool("use_nesterov")? { gradient * rate + sum * momentum * rate } else { sum * rate }, sum])
        })
    })
    .writes(2),
    items("ResourceApplyKerasMomentum ResourceSparseApplyKerasMomentum", |n| {
        apply(n, |[x, velocity], [rate, gradient, momentum]| {
            let velocity = velocity * momentum - gradient * rate;
            Ok([x + if n.bool("use_nesterov")? { velocity * momentum - gradient * rate } else { velocity }, velocity])
        })
    })
    .writes(2),
    items("ApplyAdagrad ResourceApplyAdagrad SparseApplyAdagrad ResourceSparseApplyAdagrad", |n| {
        apply(n, |slots, [rate, gradient]| adagrad(n, slots, [rate, rate.like(0), gradient]))
    })
    .writes(2),
    items("ApplyAdagradV2 ResourceApplyAdagradV2 SparseApplyAdagradV2 ResourceSparseApplyAdagradV2", |n| apply(n, |slots, inputs| adagrad(n, slots, inputs))).writes(2),
    items("ApplyAdadelta ResourceApplyAdadelta SparseApplyAdadelta ResourceSparseApplyAdadelta", |n| {
        apply(n, |[x, squares, steps], [rate, decay, epsilon, gradient]| {
            let squares = average(squares, gradient.square(), decay);
            let step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * gradient;
            Ok([x - step * rate, squares, average(steps, step.square(), decay)])
        })
    })
    .writes(3),
    items("ApplyAdam ResourceApplyAdam", |n| {
        apply(n, |[x, mean, squares], [beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient]| {
            let mean = average(mean, gradient, beta1);
            let squares = average(squares, gradient.square(), beta2);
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
            let mean = average(mean, gradient, beta1);
            let peak = (peak * beta2).max(gradient.abs());
            Ok([x - rate / (1.0 - beta1_power) * (mean / (peak + epsilon)), mean, peak])
        })
    })
    .writes(3),
    items("ApplyRMSProp ResourceApplyRMSProp SparseApplyRMSProp ResourceSparseApplyRMSProp", |n| {
        apply(n, |[x, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
            let squares = average(squares, gradient.square(), decay);
            let velocity = velocity * momentum + gradient * rate * (squares + epsilon).rsqrt();
            Ok([x - velocity, squares, velocity])
        })
    })
    .writes(3),
    items("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp SparseApplyCenteredRMSProp ResourceSparseApplyCenteredRMSProp", |n| {
        apply(n, |[x, mean, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
            let mean = average(mean, gradient, decay);
            let squares = average(squares, gradient.square(), decay);
            let velocity = velocity * momentum + gradient * rate * (squares - mean.square() + epsilon).rsqrt();
            Ok([x - velocity, mean, squares, velocity])
        })
    })
    .writes(4),
    items("ApplyFtrl ResourceApplyFtrl SparseApplyFtrl ResourceSparseApplyFtrl", |n| {
        apply(n, |slots, [gradient, rate, l1, l2, power]| ftrl(n, slots, [gradient, rate, l1, l2, power], None))
    })
    .writes(3),
    items("ApplyFtrlV2 ResourceApplyFtrlV2 SparseApplyFtrlV2 ResourceSparseApplyFtrlV2", |n| {
        apply(n, |slots, [gradient, rate, l1, l2, shrinkage, power]| {
            ftrl(n, slots, [gradient, rate, l1, l2, power], Some(shrinkage))
        })
    })
    .writes(3),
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

/// Follow the regularised leader.
fn ftrl<'a>(
    n: Site<'a>,
    [x, squares, linear]: [Expr<'a>; 3],
    [gradient, rate, l1, l2, power]: [Expr<'a>; 5],
    shrinkage: Option<Expr<'a>>,
) -> Result<[Expr<'a>; 3]> {
    // The slot `linear` may be kept times the rate, and so then is all that meets it.
    let (unit, divisor) = if n.bool("multiply_linear_by_lr")? { (rate, rate.like(1)) } else { (rate.like(1), rate) };
    let new_squares = squares + gradient.square();
    let [old_root, root] = [squares, new_squares].map(|sum| power.eq(-0.5).select(sum.sqrt(), sum.pow(-power)));
    let shrunk = shrinkage.map_or(gradient, |shrinkage| gradient + shrinkage * 2 * x);
    let linear = linear + (shrunk * unit - (root - old_root) / divisor * x);
    let solution = (l1 * unit * linear.sign() - linear) / (root / divisor + l2 * unit * 2);
    Ok([linear.abs().gt(l1 * unit).select(solution, 0), new_squares, linear])
}

/// Replaces the `V` variables by what `step` makes of them and of the `N` other inputs, not counting `indices`.
fn apply<'a, const V: usize, const N: usize>(
    n: Site<'a>,
    step: impl FnOnce([Expr<'a>; V], [Expr<'a>; N]) -> Result<[Expr<'a>; V]>,
) -> Result<Vec<Item>> {
    let ids: Vec<_> = (0..V).map(|position| id(n, position)).collect::<Result<_>>()?;
    let old: Vec<Item> = ids.iter().map(|&id| n.context.variables.read(id)).collect();
    let new = if let Some(blocked) = n.context.obstacles.join(old.iter().filter_map(Item::blocked)) {
        vec![Item::Blocked(blocked); V]
    } else {
        let variables = std::array::from_fn(|slot| n.tensor_of(&old[slot]));
        let mut inputs = n.inputs_from(V);
        let indices = n.def.iter().flat_map(|def| &def.input_arg[V..]).position(|arg| arg.name == "indices");
        let indices = indices.map(|position| inputs.remove(position));
        let inputs = inputs.try_into().map_err(|_| error!(Invalid, "it has {} inputs", n.items.len()))?;
        tensors(match indices {
            Some(indices) => apply_to_rows(n, variables, indices, |rows| step(rows, inputs))?,
            None => step(variables, inputs)?,
        })
    };
    ids.into_iter().zip(new).for_each(|(id, item)| n.context.variables.write(id, item));
    Ok(reference(n))
}

/// Takes `step` on the rows `indices` of the variables.
///
/// A row that is named twice takes two steps, in order. So each round of a loop serves each row's first waiting index.
fn apply_to_rows<'a, const V: usize>(
    n: Site<'a>,
    variables: [Expr<'a>; V],
    indices: Expr<'a>,
    step: impl FnOnce([Expr<'a>; V]) -> Result<[Expr<'a>; V]>,
) -> Result<[Expr<'a>; V]> {
    let [count] = indices.dims()?;
    let row_count = variables[0].dim(0);
    n.check_range(indices, &row_count);
    let places = n.b.range(DType::I32, &count);
    let no_place = places.like(&count).broadcast_to(std::slice::from_ref(&row_count));
    // The loop carries the variables, and then which indices are waiting.
    let round = |mut variables: Vec<Expr<'a>>| {
        let is_waiting = variables.remove(V);
        let first_places = no_place.put(0, indices, is_waiting.select(places, &count), Some(Reducer::Min));
        let is_served = first_places.take(0, indices).eq(places);
        // A scatter drops what is out of range.
        let targets = is_served.select(indices, &row_count);
        let rows = step(std::array::from_fn(|slot| variables[slot].take(0, indices)));
        let rows = rows.unwrap_or_else(|error| [n.b.fail(error); V]);
        let updated = variables.iter().zip(rows).map(|(variable, rows)| variable.put(0, targets, rows, None));
        updated.chain([is_waiting & !is_served]).collect()
    };
    let start = [&variables[..], &[indices.ge(0) & indices.lt(&row_count)]].concat();
    let end = n.b.while_loop(start, |carried| carried[V].reduce_all(Reducer::Or), round);
    Ok(std::array::from_fn(|slot| end[slot]))
}
