//! Sorting, grouping and matching the entries of sparse tensors and sets by their coordinates.

use super::common::*;
use super::select::positions;
use crate::ir::builder::Padding;

/// The columns of a matrix of indices.
pub fn columns(indices: Expr) -> Result<Vec<Expr>> {
    let [_, rank] = indices.dims()?;
    let rank = rank.as_static().ok_or_else(|| error!(Unsupported, "a sparse tensor's rank is dynamic"))?;
    Ok((0..rank).map(|axis| indices.at(1, axis)).collect())
}

/// The entries whose keys are equal, with the groups in the order of their keys.
pub struct Groups<'a> {
    /// The group of each entry.
    pub ids: Expr<'a>,
    /// The first entry of each group.
    pub firsts: Expr<'a>,
}

/// The order of `count` entries by the first of `keys`, then the second, and so on.
pub fn order<'a>(n: Site<'a>, keys: &[Expr<'a>], count: &Dim) -> Expr<'a> {
    let operands = [keys, &[n.b.range(DType::I64, count)]].concat();
    let sorted = n.b.sort(&operands, 0, |args| {
        let pairs = args.as_chunks().0[..keys.len()].iter().rev();
        pairs.fold(n.b.int(DType::Bool, 0), |later_decides, &[a, b]| a.lt(b) | (a.eq(b) & later_decides))
    });
    sorted[keys.len()]
}

impl<'a> Groups<'a> {
    pub fn by(n: Site<'a>, keys: &[Expr<'a>], count: &Dim) -> Result<Self> {
        let order = order(n, keys, count);
        let places = n.b.range(DType::I64, count);
        let previous = order.take(0, places - 1);
        let starts_group =
            keys.iter().fold(places.eq(0), |starts, key| starts | key.take(0, order).ne(key.take(0, previous)));
        let ids = places.put(0, order, starts_group.convert(DType::I64).cumsum(0) - 1, None);
        Ok(Self { ids, firsts: order.take(0, positions(starts_group)?) })
    }

    /// For each group, its entries' `values` combined.
    pub fn combined(&self, values: Expr<'a>, reducer: Reducer) -> Expr<'a> {
        let shape = [&[self.firsts.dim(0)], &values.shape()[1..]].concat();
        reducer.identity(values.b, values.dtype()).broadcast_to(&shape).put(0, self.ids, values, Some(reducer))
    }
}

/// For each row of `wanted`, the value that stands at the same indices among `indices`, or zero.
pub fn values_at<'a>(n: Site<'a>, indices: Expr<'a>, values: Expr<'a>, wanted: Expr<'a>) -> Result<Expr<'a>> {
    let both = n.b.concat(&[indices, wanted], 0);
    let groups = Groups::by(n, &columns(both)?, &both.dim(0))?;
    let found = groups.combined(values.pad_axis(0, 0, Padding::edges(0, wanted.dim(0))), Reducer::Sum);
    Ok(found.take(0, groups.ids.narrow(0, indices.dim(0), wanted.dim(0))))
}

/// For ascending `rows` below `row_count`, how many earlier entries are in the same row.
pub fn places_in_rows<'a>(rows: Expr<'a>, row_count: &Dim) -> Expr<'a> {
    let places = rows.b.range(DType::I64, &rows.dim(0));
    let firsts = places.like(rows.dim(0)).broadcast_to(std::slice::from_ref(row_count));
    places - firsts.put(0, rows, places, Some(Reducer::Min)).take(0, rows)
}

/// One more than the greatest of `places`, which is known to be below their number; 0 if there are none.
pub fn width(places: Expr) -> Result<Dim> {
    Ok((places.reduce_all(Reducer::Max).max(-1) + 1).to_dim()?.within(&places.dim(0)))
}
