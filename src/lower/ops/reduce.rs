//! Reductions, running sums and top-k.

use super::common::*;
use super::precision::in_float32;
use crate::ir::builder::{Direction, Padding};

pub const RULES: &[Rule] = &[
    one("Sum", |n| reduce(n, |x, axes| in_float32(x, |x| x.sum(axes)))),
    one("Prod", |n| reduce(n, |x, axes| in_float32(x, |x| x.reduce(Reducer::Product, axes)))),
    one("Max", |n| reduce(n, |x, axes| x.reduce(Reducer::Max, axes))),
    one("Min", |n| reduce(n, |x, axes| x.reduce(Reducer::Min, axes))),
    one("All", |n| reduce(n, |x, axes| x.reduce(Reducer::And, axes))),
    one("Any", |n| reduce(n, |x, axes| x.reduce(Reducer::Or, axes))),
    one("Mean", |n| reduce(n, mean)),
    one("EuclideanNorm", |n| {
        reduce(n, |x, axes| {
            let squares = in_float32(x, |x| (x * x.conj()).sum(axes));
            if x.dtype().is_integer() { squares.convert(DType::F64).sqrt().convert(x.dtype()) } else { squares.sqrt() }
        })
    }),
    one("ArgMax", |n| arg_extreme(n, Direction::Gt)),
    one("ArgMin", |n| arg_extreme(n, Direction::Lt)),
    one("Cumsum", |n| scan(n, 0.0, |a, b| a + b)),
    one("Cumprod", |n| scan(n, 1.0, |a, b| a * b)),
    one("CumulativeLogsumexp", |n| {
        scan(n, f64::NEG_INFINITY, |a, b| {
            let high = a.max(b);
            let low = a.min(b);
            high.is_finite().select(high + (low - high).exp().log1p(), high)
        })
    }),
    many("TopK", |n| top_k(n, n.int("k")?.into(), DType::I32)).limits("always sorted; NaN is the greatest"),
    many("TopKV2", |n| top_k(n, n.input(1).to_dim()?, n.dtype("index_type")?))
        .limits("always sorted; NaN is the greatest"),
    many("ApproxTopK", approximate_top_k).limits("exact; `aggregate_to_topk` is true"),
    one("NthElement", |n| {
        let axis = n.input(0).axis(-1)?;
        let index = n.size(1)?;
        n.require_at_least(&(n.input(0).dim(axis) - 1), &index, "`n` is past the end")?;
        let x = n.input(0);
        let y = x.sorted(axis, if n.bool("reverse")? { Direction::Gt } else { Direction::Lt }).0.at(axis, index);
        Ok(y.with_gradient(Intent::Exact, x, |gradient| {
            let is_equal = x.eq(y.unsqueeze(axis));
            is_equal.select((gradient / is_equal.convert(x.dtype()).sum(&[axis])).unsqueeze(axis), 0)
        }))
    }),
];

fn reduce<'a>(n: Site<'a>, over: impl FnOnce(Expr<'a>, &[usize]) -> Expr<'a>) -> Result<Expr<'a>> {
    let x = n.input(0);
    let mut axes = n.const_axes(1, x.rank())?;
    axes.sort_unstable();
    ensure!(axes.is_sorted_by(|a, b| a < b), "the axes {axes:?} repeat one");
    let kept: Vec<Dim> = (0..x.rank()).map(|axis| if axes.contains(&axis) { Dim::ONE } else { x.dim(axis) }).collect();
    let reduced = over(x, &axes);
    Ok(if n.bool("keep_dims")? { reduced.reshape(&kept) } else { reduced })
}

pub fn mean<'a>(x: Expr<'a>, axes: &[usize]) -> Expr<'a> {
    let count = axes.iter().fold(Dim::ONE, |count, &axis| count * x.dim(axis));
    if !x.dtype().is_integer() {
        return in_float32(x, |x| x.sum(axes) / count);
    }
    (x.convert(if x.dtype().is_signed() { DType::I64 } else { DType::U64 }).sum(axes) / count.greater(1))
        .convert(x.dtype())
}

fn arg_extreme(n: Site, direction: Direction) -> Result<Expr> {
    let x = n.input(0);
    let dtype = n.dtype("output_type")?;
    let axis = n.const_axis(1, x.rank())?;
    n.require_at_least(&x.dim(axis), &Dim::ONE, "the axis is empty")?;
    Ok(x.arg_extreme(axis, direction, DType::I32).convert(dtype))
}

fn scan<'a>(n: Site<'a>, identity: f64, combine: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Result<Expr<'a>> {
    let axis = n.const_axis(1, n.input(0).rank())?;
    let exclusive = n.bool("exclusive")?;
    let reversed = &[axis][..usize::from(n.bool("reverse")?)];
    Ok(in_float32(n.input(0), |x| {
        let forward = x.reverse(reversed);
        let shifted = if exclusive {
            forward.pad_axis(identity, axis, Padding::edges(1, 0)).narrow(axis, 0, x.dim(axis))
        } else {
            forward
        };
        shifted.cumulative(axis, x.like(identity), combine).reverse(reversed)
    }))
}

fn top_k(n: Site, k: Dim, index_type: DType) -> Result<Vec<Expr>> {
    let axis = n.input(0).axis(-1)?;
    let k = n.as_size(&k)?;
    n.require_at_least(&n.input(0).dim(axis), &k, "`k` is more than the axis holds")?;
    let k = if k.depends_on_values() { k.within(&n.input(0).dim(axis)) } else { k };
    let (values, indices) = n.input(0).sorted(axis, Direction::Gt);
    Ok(vec![values.narrow(axis, 0, &k), indices.narrow(axis, 0, &k).convert(index_type)])
}

fn approximate_top_k(n: Site) -> Result<Vec<Expr>> {
    if !n.bool("aggregate_to_topk")? {
        bail!(Unsupported, "`aggregate_to_topk` is false");
    }
    let axis = n.input(0).axis(n.int("reduction_dimension")?)?;
    let k = n.int("k")?;
    let (values, indices) = n.input(0).sorted(axis, if n.bool("is_max_k")? { Direction::Gt } else { Direction::Lt });
    Ok(vec![values.narrow(axis, 0, k), indices.narrow(axis, 0, k)])
}
