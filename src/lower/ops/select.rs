//! Ops that keep some elements, so that the result's size depends on values.

use super::array::coordinates;
use super::common::*;
use super::host_call::sortable;
use crate::ir::builder::Direction;

pub const RULES: &[Rule] = &[
    one("Where", |n| {
        let x = n.input(0);
        let shape = n.input(0).shape();
        let found = positions(x.flatten().ne(0))?.convert(DType::I64);
        Ok(if shape.is_empty() {
            n.b.full(DType::I64, &[found.dim(0), Dim::ZERO], 0.0)
        } else {
            n.b.stack(&coordinates(found, &shape), 1)
        })
    }),
    many("Unique UniqueWithCounts", unique),
    many("UniqueV2 UniqueWithCountsV2", unique).limits("the input is a vector"),
    many("ListDiff", |n| {
        let kept = positions(!n.input(0).unsqueeze(1).eq(n.input(1)).reduce(Reducer::Or, &[1]))?;
        Ok(vec![n.input(0).take(0, kept), kept.convert(n.dtype("out_idx")?)])
    }),
    many("DynamicPartition", |n| {
        let parts = n.input(1).flatten();
        let count = n.output_types()?.len() as i64;
        let leading: Vec<Dim> = n.input(0).shape().into_iter().take(n.input(1).rank()).collect();
        n.require_shape(&leading, &n.input(1).shape(), "the data do not fit the partitions")?;
        let rows = n.input(0).merge_axes(0..n.input(1).rank());
        n.check_range(parts, &count.into());
        (0..count).map(|part| Ok(rows.take(0, positions(parts.eq(part))?))).collect()
    }),
];

/// The positions at which a boolean vector is true, in order.
pub fn positions(mask: Expr) -> Result<Expr> {
    let flags = mask.convert(DType::I32);
    Ok(flags.sorted(0, Direction::Gt).1.narrow(0, 0, flags.sum(&[0]).to_dim()?.within(&mask.dim(0))))
}

fn unique(n: Site) -> Result<Vec<Expr>> {
    let x = n.input(0);
    let dtype = n.dtype("out_idx")?;
    if x.rank() != 1 {
        bail!(Unsupported, "the input has rank {}", x.rank());
    }
    let all = n.b.range(DType::I32, &x.dim(0));
    // A stable sort puts each value's first occurrence at the start of its run.
    let (sorted, order) = sortable(n, x)?.sorted(0, Direction::Lt);
    let starts_run = sorted.ne(sorted.take(0, all - 1));
    let run_start = starts_run.select(all, 0).cumulative(0, all.like(0), |a, b| a.max(b));
    let first = all.put(0, order, order.take(0, run_start), None);
    let is_first = first.eq(all);
    let kept = positions(first.eq(all))?;
    let slots = (is_first.convert(DType::I32).cumsum(0) - 1).take(0, first);
    // The clamp changes nothing, but gives a bound to a size that is computed from the slots.
    let slots = slots.clamp(0, (x.dim(0) - 1).greater(0));
    let mut outputs = vec![x.take(0, kept), slots.convert(dtype)];
    if n.op.contains("Counts") {
        outputs.push(kept.full_like(0).put(0, slots, slots.full_like(1), Some(Reducer::Sum)).convert(dtype));
    }
    Ok(outputs)
}
