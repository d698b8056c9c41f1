//! Reductions over segments, and histograms.

use super::common::*;
use super::entries::Groups;
use super::gather::previous;
use super::precision::in_float32;
use super::strict::strict;
use crate::tensor::FloatFormat;

const SIZED_BY_IDS: &str = "the result's size depends on the ids' values";

pub const RULES: &[Rule] = &[
    one("UnsortedSegmentSum SegmentSumV2", |n| counted(n, Reducer::Sum)),
    one("UnsortedSegmentProd SegmentProdV2", |n| counted(n, Reducer::Product)),
    one("UnsortedSegmentMax SegmentMaxV2", |n| counted(n, Reducer::Max)),
    one("UnsortedSegmentMin SegmentMinV2", |n| counted(n, Reducer::Min)),
    one("SegmentSum", |n| sorted(n, Reducer::Sum)).limits(SIZED_BY_IDS),
    one("SegmentProd", |n| sorted(n, Reducer::Product)).limits(SIZED_BY_IDS),
    one("SegmentMax", |n| sorted(n, Reducer::Max)).limits(SIZED_BY_IDS),
    one("SegmentMin", |n| sorted(n, Reducer::Min)).limits(SIZED_BY_IDS),
    one("SegmentMean", |n| {
        let count = segment_count(n.input(1))?;
        Ok(in_float32(n.input(0), |x| {
            let sums = combined(x, n.input(1), &count, Reducer::Sum, x.like(0));
            sums / members(n.input(1), &count).max(1).convert(x.dtype()).along(&sums.shape(), 0)
        }))
    })
    .limits(SIZED_BY_IDS),
    one("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", |n| sparse(n, segment_count(n.input(2))?))
        .limits(SIZED_BY_IDS),
    one("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments", |n| {
        sparse(n, n.size(3)?)
    }),
    one("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", |n| {
        let [gradient, indices, ids] = n.inputs();
        let count = n.size(3)?;
        Ok(in_float32(gradient, |x| {
            combined(normalised(n, x, ids).take(0, ids), indices, &count, Reducer::Sum, x.like(0))
        }))
    }),
    many("SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2", |n| {
        let [gradient, indices, ids] = n.inputs();
        n.check_range(indices, &n.size(3)?);
        n.check_range(ids, &gradient.dim(0));
        let groups = Groups::by(n, &[indices], &indices.dim(0))?;
        let sums = in_float32(gradient, |x| groups.combined(normalised(n, x, ids).take(0, ids), Reducer::Sum));
        Ok(vec![sums, indices.take(0, groups.firsts)])
    }),
    one("HistogramFixedWidth", histogram),
];

/// Combines the rows of `x` into `count` segments that start at `init`. Negative ids are dropped.
fn combined<'a>(x: Expr<'a>, ids: Expr<'a>, count: &Dim, reducer: Reducer, init: Expr<'a>) -> Expr<'a> {
    let shape: Vec<Dim> = [count.clone()].into_iter().chain(x.shape().into_iter().skip(ids.rank())).collect();
    init.broadcast_to(&shape).put(0, ids, x, Some(reducer))
}

fn members<'a>(ids: Expr<'a>, count: &Dim) -> Expr<'a> {
    combined(ids.b.full(DType::I32, &ids.shape(), 1.0), ids, count, Reducer::Sum, ids.b.int(DType::I32, 0))
}

fn segment_count(ids: Expr) -> Result<Dim> {
    Ok((ids.reduce_all(Reducer::Max).max(-1) + 1).to_dim()?.greater(0))
}

fn counted(n: Site, reducer: Reducer) -> Result<Expr> {
    let [x, ids] = n.inputs();
    let count = n.size(2)?;
    n.check(ids.convert(DType::I64).lt(&count), "a segment id is out of range");
    let identity = reducer.identity(n.b, x.dtype());
    let largest = FloatFormat::of(x.dtype()).max();
    // An empty segment holds the type's finite extreme.
    let init = if x.dtype().is_float() { identity.clamp(-largest, largest) } else { identity };
    Ok(in_float32(x, |x| combined(x, ids, &count, reducer, init.convert(x.dtype()))))
}

fn sorted(n: Site, reducer: Reducer) -> Result<Expr> {
    let [x, ids] = n.inputs();
    let count = segment_count(n.input(1))?;
    n.check(ids.ge(0), "a segment id is negative");
    let result = in_float32(x, |x| combined(x, ids, &count, reducer, reducer.identity(n.b, x.dtype())));
    let is_empty = members(ids, &count).eq(0).along(&result.shape(), 0);
    Ok(if matches!(reducer, Reducer::Max | Reducer::Min) { result.replace_where(is_empty, 0) } else { result })
}

/// Divides each segment's row by what the op's name says: its size, the root of that, or nothing.
fn normalised<'a>(n: Site<'a>, rows: Expr<'a>, ids: Expr<'a>) -> Expr<'a> {
    let sizes = members(ids, &rows.dim(0)).max(1).convert(rows.dtype());
    match () {
        () if n.op.contains("Mean") => rows / sizes.along(&rows.shape(), 0),
        () if n.op.contains("SqrtN") => rows / sizes.sqrt().along(&rows.shape(), 0),
        () => rows,
    }
}

fn sparse(n: Site, count: Dim) -> Result<Expr> {
    let [x, indices, ids] = n.inputs();
    n.check_range(indices, &x.dim(0));
    n.check_range(ids, &count);
    n.check(ids.ge(previous(ids, 0)), "the segment ids are not in order");
    Ok(in_float32(x.take(0, indices), |rows| {
        normalised(n, combined(rows, ids, &count, Reducer::Sum, rows.like(0)), ids)
    }))
}

fn histogram(n: Site) -> Result<Expr> {
    let x = n.input(0).flatten();
    let range = n.input(1);
    let count = n.size(2)?;
    let low = range.at(0, 0);
    let high = range.at(0, 1);
    let step = strict(high.convert(DType::F64)) / &count - strict(low.convert(DType::F64)) / &count;
    let bins =
        ((strict(x.max(low).convert(DType::F64)) - low.convert(DType::F64)) / step).min(&count - 1).convert(DType::I32);
    Ok(members(bins, &count).convert(n.dtype("dtype")?))
}
