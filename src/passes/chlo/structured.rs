//! The CHLO ops that are not element-wise.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ir::axes::other_axes;
use crate::ir::builder::{Builder, Direction, Expr, values};
use crate::ir::views::{DotDims, RaggedDims, Scanning};
use crate::ir::{Dim, Op, Region, Type, Value};
use crate::tensor::DType;

/// The groups of a ragged product are unrolled.
const MOST_GROUPS: i64 = 1 << 16;

pub fn top_k(x: Expr<'_>, k: i64) -> Vec<Expr<'_>> {
    let axis = x.rank().saturating_sub(1);
    let indices = x.b.iota(DType::I32, &x.shape(), axis);
    let sorted = x.b.sort(&[x, indices], axis, |args| args[0].compare_total(Direction::Gt, args[1]));
    sorted.into_iter().map(|tensor| tensor.narrow(axis, 0, k)).collect()
}

/// A loop over one axis. The body takes a slice of each input and the carries, and gives outputs and carries.
pub fn scan<'b>(b: &'b Builder, op: &Op, operands: &[Expr<'b>]) -> Result<Vec<Expr<'b>>> {
    let body = &op.regions[0];
    let Scanning { axis, is_reverse, operand_counts } = Scanning::of(op);
    let (inputs, carries) = operands.split_at(operand_counts.first().copied().unwrap_or(0));
    let length = inputs.first().map(|input| input.dim(axis)).or(Scanning::stated_length(op).map(Dim::Static));
    let length = length.ok_or_else(|| error!(Invalid, "chlo.scan has neither an input nor a scan_dim_size"))?;
    let mut outputs = Vec::new();
    for item in b.exprs(&body.results[..body.results.len() - carries.len()]) {
        let mut shape = item.shape();
        ensure!(axis <= shape.len(), "chlo.scan cannot stack {} along dimension {axis}", item.ty());
        if !item.ty().is_static() {
            // The sizes of a dynamic output are only known outside the body if they are an input's.
            let twin = body.args.iter().zip(inputs).find(|(arg, _)| b.expr(**arg).shape() == shape);
            let (_, input) = twin.ok_or_else(|| error!(Unsupported, "the size of chlo.scan's output is unknown"))?;
            shape = input.shape();
            shape.remove(axis);
        }
        shape.insert(axis, length.clone());
        outputs.push(b.full(item.dtype(), &shape, 0.0));
    }
    Ok(b.repeat(&length, [&outputs, carries].concat(), |step, state| {
        let index = if is_reverse { &length - step - 1 } else { step.clone() };
        let (stacked, carries) = state.split_at(outputs.len());
        let args: Vec<Expr<'b>> = inputs.iter().map(|input| input.at(axis, &index)).chain(carries.to_vec()).collect();
        let mut results = match replay(b, body, &values(&args), &mut FxHashMap::default()) {
            Ok(results) => b.exprs(&results),
            Err(error) => return vec![b.fail(error); state.len()],
        };
        results.iter_mut().zip(stacked).for_each(|(item, stack)| *item = stack.update_at(axis, &index, *item));
        results
    }))
}

/// Emits a closed region of this builder again, on other arguments.
fn replay(b: &Builder, region: &Region, args: &[Value], renamed: &mut FxHashMap<Value, Value>) -> Result<Vec<Value>> {
    let types = |values: &[Value]| -> Vec<Type> { values.iter().map(|&value| b.ty(value).without_symbols()).collect() };
    let current = |values: &[Value], renamed: &FxHashMap<Value, Value>| -> Vec<Value> {
        values.iter().map(|value| *renamed.get(value).unwrap_or(value)).collect()
    };
    renamed.extend(region.args.iter().copied().zip(args.iter().copied()));
    for op in &region.ops {
        let mut copy = Op { operands: current(&op.operands, renamed), results: vec![], regions: vec![], ..op.clone() };
        for inner in &op.regions {
            let args = b.enter(&types(&inner.args), !op.is_control_flow());
            let results = replay(b, inner, &args, renamed);
            copy.regions.push(b.leave().close(results?));
        }
        let results = match op.as_constant() {
            Some(value) => vec![b.constant(value.clone()).value],
            _ => b.emit(copy, &types(&op.results))?,
        };
        renamed.extend(op.results.iter().copied().zip(results));
    }
    Ok(current(&region.results, renamed))
}

/// A `dot_general` in which one axis of `lhs` is cut into groups of the given sizes.
pub fn ragged_dot<'b>(op: &Op, lhs: Expr<'b>, rhs: Expr<'b>, group_sizes: Expr<'b>) -> Result<Expr<'b>> {
    let DotDims { lhs_batching: batching, lhs_contracting: contracting, rhs_batching, rhs_contracting } =
        DotDims::of(op);
    let RaggedDims { lhs_ragged, rhs_group } = RaggedDims::of(op);
    let free = other_axes(lhs.rank(), &[&batching, &contracting]);
    let (ragged, sizes_axis) = match (&lhs_ragged[..], group_sizes.rank()) {
        (&[ragged], rank @ 1..) if ragged < lhs.rank() => (ragged, rank - 1),
        _ => bail!(Invalid, "chlo.ragged_dot needs one ragged dimension of lhs, and a list of group sizes"),
    };
    let dot = |lhs: Expr<'b>, rhs: Expr<'b>, without: Option<usize>| {
        let shifted = |axes: &[usize]| -> Vec<usize> {
            axes.iter().map(|&axis| axis - usize::from(without.is_some_and(|removed| axis > removed))).collect()
        };
        lhs.dot(rhs, [&batching, &shifted(&rhs_batching)], [&contracting, &shifted(&rhs_contracting)])
    };
    if batching.contains(&ragged) {
        return Ok(dot(lhs, rhs, None));
    }
    let Some(groups @ 1..=MOST_GROUPS) = group_sizes.dim(sizes_axis).as_static() else {
        bail!(Unsupported, "chlo.ragged_dot needs a fixed number of groups, from 1 to {MOST_GROUPS}");
    };
    let sizes = group_sizes.convert(DType::I64);
    let ends = group_sizes.convert(DType::I64).cumsum(sizes_axis);
    // `order` starts with the axes of `tensor` that the leading axes of the sizes run along.
    let masked = |tensor: Expr<'b>, order: &[usize], axis: usize, group: i64, otherwise: Expr<'b>| {
        let spread = |bound: Expr<'b>| {
            bound.at(sizes_axis, group).broadcast_in_dim(&tensor.shape(), &order[..sizes_axis.min(order.len())])
        };
        let position = tensor.b.iota(DType::I64, &tensor.shape(), axis);
        (position.ge(spread(ends - sizes)) & position.lt(spread(ends))).select(tensor, otherwise)
    };
    match (free.iter().position(|&axis| axis == ragged), &rhs_group[..]) {
        (Some(position), &[group_axis]) => Ok((0..groups).fold(lhs.like(0), |result, group| {
            let product = dot(lhs, rhs.at(group_axis, group), Some(group_axis));
            masked(product, &(0..product.rank()).collect::<Vec<_>>(), batching.len() + position, group, result)
        })),
        (None, []) => {
            let order = [&batching[..], &contracting].concat();
            let product = |group| dot(masked(lhs, &order, ragged, group, lhs.like(0)), rhs, None);
            Ok(lhs.b.stack(&(0..groups).map(product).collect::<Vec<_>>(), 0))
        }
        _ => bail!(Invalid, "rhs of chlo.ragged_dot has a group dimension just when the ragged one is not contracted"),
    }
}
