//! Sparse tensors, which are three tensors: indices, values and the dense shape.

use super::array::{coordinates, resolve_shape};
use super::common::*;
use super::entries::{Groups, columns, order, values_at};
use super::precision::in_float32;
use super::select::positions;
use crate::ir::axes::{other_axes, pick, resolve_axis};
use crate::ir::builder::{Direction, Padding};

const CONSTANT_AXES: &str = "the axes are constant";

pub const RULES: &[Rule] = &[
    many("SparseReorder", |n| Ok(Sparse::at(n, 0)?.in_order(n)?.outputs()[..2].to_vec())),
    many("SparseReshape", reshape),
    many("SparseConcat", concat),
    many("SparseSlice", |n| Ok(Sparse::at(n, 0)?.slice(&n.sizes(3)?, &n.sizes(4)?)?.outputs())),
    one("SparseSliceGrad", |n| values_at(n, n.input(3) + n.input(2), n.input(0), n.input(1))),
    many("SparseSplit", split).limits("the axis is constant"),
    many("SparseAdd", add),
    many("SparseAddGrad", |n| {
        [1, 2].map(|side| values_at(n, n.input(3), n.input(0), n.input(side))).into_iter().collect()
    }),
    many("SparseSparseMaximum", |n| Union::of(n).map(|both| vec![both.indices, both.left.max(both.right)])),
    many("SparseSparseMinimum", |n| Union::of(n).map(|both| vec![both.indices, both.left.min(both.right)])),
    one("SparseDenseCwiseAdd", |n| Ok(n.input(1) + dense_values(n)?)),
    one("SparseDenseCwiseMul", |n| Ok(n.input(1) * dense_values(n)?)),
    one("SparseDenseCwiseDiv", |n| Ok(n.input(1) / dense_values(n)?)),
    one("SparseReduceSum", |n| Ok(reduce(n, Reducer::Sum)?.dense())).limits(CONSTANT_AXES),
    one("SparseReduceMax", |n| Ok(reduce(n, Reducer::Max)?.dense())).limits(CONSTANT_AXES),
    many("SparseReduceSumSparse", |n| Ok(reduce(n, Reducer::Sum)?.outputs())).limits(CONSTANT_AXES),
    many("SparseReduceMaxSparse", |n| Ok(reduce(n, Reducer::Max)?.outputs())).limits(CONSTANT_AXES),
    one("SparseSoftmax", softmax),
    many("SparseFillEmptyRows", |n| {
        let Sparse { indices, values, shape } = Sparse::at(n, 0)?;
        fill_empty_rows(n, indices, values, shape.first().unwrap_or(&Dim::ZERO))
    }),
    many("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", |n| {
        let [places, gradient] = n.inputs();
        n.check_range(places, &gradient.dim(0));
        let of_defaults = gradient.put(0, places, gradient.like(0).broadcast_to(&places.shape()), None);
        Ok(vec![gradient.take(0, places), of_defaults.sum(&[0])])
    }),
];

pub struct Sparse<'a> {
    pub indices: Expr<'a>,
    pub values: Expr<'a>,
    pub shape: Vec<Dim>,
}

impl<'a> Sparse<'a> {
    /// From three inputs in a row.
    pub fn at(n: Site<'a>, first: usize) -> Result<Self> {
        Self::from_inputs(n, [first, first + 1, first + 2])
    }

    fn from_inputs(n: Site<'a>, [indices, values, shape]: [usize; 3]) -> Result<Self> {
        let values = n.input(values);
        let shape = n.sizes(shape)?;
        let [count] = values.dims()?;
        let wanted = [count, Dim::Static(shape.len() as i64)];
        n.require_shape(&n.input(indices).shape(), &wanted, "the indices do not fit the values and the shape")?;
        Ok(Self { indices: n.input(indices).reshape(&wanted), values, shape })
    }

    pub fn outputs(&self) -> Vec<Expr<'a>> {
        vec![self.indices, self.values, self.values.b.sizes(&self.shape, DType::I64)]
    }

    fn with_entries(&self, entries: Expr<'a>) -> Self {
        Self { indices: self.indices.take(0, entries), values: self.values.take(0, entries), shape: self.shape.clone() }
    }

    fn in_order(&self, n: Site<'a>) -> Result<Self> {
        Ok(self.with_entries(order(n, &columns(self.indices)?, &self.values.dim(0))))
    }

    fn slice(&self, starts: &[Dim], sizes: &[Dim]) -> Result<Self> {
        let b = self.values.b;
        let rank = self.shape.len();
        ensure!(starts.len() == rank && sizes.len() == rank, "`start` and `size` need {rank} entries");
        let indices = self.indices - b.sizes(starts, DType::I64);
        let is_inside = (indices.ge(0) & indices.lt(b.sizes(sizes, DType::I64))).reduce(Reducer::And, &[1]);
        let shape = (0..rank).map(|axis| (&self.shape[axis] - &starts[axis]).greater(0).lesser(&sizes[axis])).collect();
        Ok(Self { indices, values: self.values, shape }.with_entries(positions(is_inside)?))
    }

    /// For entries whose indices all differ.
    fn dense(&self) -> Expr<'a> {
        let zeros = self.values.like(0).broadcast_to(&self.shape);
        if self.shape.is_empty() {
            return self.values.sum(&[0]);
        }
        zeros.scatter_nd(self.indices, self.shape.len(), self.values, None)
    }
}

fn reshape(n: Site) -> Result<Vec<Expr>> {
    let own = n.sizes(1)?;
    let shape = resolve_shape(n, &own, n.dims(2)?)?;
    n.require_equal(&Dim::product(&own), &Dim::product(&shape), "the new shape has another number of elements")?;
    let strides: Vec<Dim> = (0..own.len()).map(|axis| Dim::product(&own[axis + 1..])).collect();
    let flat = (n.input(0) * n.b.sizes(&strides, DType::I64)).sum(&[1]);
    Ok(vec![n.b.stack(&coordinates(flat, &shape), 1), n.b.sizes(&shape, DType::I64)])
}

fn concat(n: Site) -> Result<Vec<Expr>> {
    let count = n.items.len() / 3;
    let mut shape = n.sizes(2 * count)?;
    let axis = resolve_axis(n.int("concat_dim")?, shape.len())?;
    let mut offset = vec![Dim::ZERO; shape.len()];
    let mut indices = vec![];
    let mut values = vec![];
    for at in 0..count {
        let part = Sparse::from_inputs(n, [at, count + at, 2 * count + at])?;
        ensure!(part.shape.len() == shape.len(), "the tensors differ in rank");
        shape[axis] = part.shape[axis].clone();
        n.require_shape(&part.shape, &shape, "the shapes differ along another axis")?;
        indices.push(part.indices + n.b.sizes(&offset, DType::I64));
        values.push(part.values);
        offset[axis] = &offset[axis] + &part.shape[axis];
    }
    shape[axis] = offset[axis].clone();
    Ok(Sparse { indices: n.b.concat(&indices, 0), values: n.b.concat(&values, 0), shape }.in_order(n)?.outputs())
}

fn split(n: Site) -> Result<Vec<Expr>> {
    let whole = Sparse::at(n, 1)?;
    let axis = n.const_axis(0, whole.shape.len())?;
    let count = n.positive("num_split")?;
    n.require_at_least(&whole.shape[axis], &count.into(), "there are more parts than the axis has elements")?;
    // The first parts are one longer than the others.
    let start = |part: i64| whole.shape[axis].floor_div(count) * part + whole.shape[axis].floor_mod(count).lesser(part);
    let mut parts = vec![];
    for part in 0..count {
        n.b.spend()?;
        let mut starts = vec![Dim::ZERO; whole.shape.len()];
        let mut sizes = whole.shape.clone();
        starts[axis] = start(part);
        sizes[axis] = start(part + 1) - start(part);
        parts.push(whole.slice(&starts, &sizes)?.outputs());
    }
    Ok((0..3).flat_map(|component| parts.iter().map(move |part| part[component])).collect())
}

/// The indices that either of two sparse tensors has, with each one's values there.
struct Union<'a> {
    indices: Expr<'a>,
    left: Expr<'a>,
    right: Expr<'a>,
    is_in_both: Expr<'a>,
}

impl<'a> Union<'a> {
    fn of(n: Site<'a>) -> Result<Self> {
        let [left, right] = [Sparse::at(n, 0)?, Sparse::at(n, 3)?];
        n.require_shape(&left.shape, &right.shape, "the dense shapes differ")?;
        let indices = n.b.concat(&[left.indices, right.indices], 0);
        let groups = Groups::by(n, &columns(indices)?, &indices.dim(0))?;
        let spread = |values: Expr<'a>, edges| groups.combined(values.pad_axis(0, 0, edges), Reducer::Sum);
        Ok(Self {
            indices: indices.take(0, groups.firsts),
            left: spread(left.values, Padding::edges(0, right.values.dim(0))),
            right: spread(right.values, Padding::edges(left.values.dim(0), 0)),
            is_in_both: groups.combined(groups.ids.full_like(1), Reducer::Sum).gt(1),
        })
    }
}

fn add(n: Site) -> Result<Vec<Expr>> {
    let Union { indices, left, right, is_in_both } = Union::of(n)?;
    let values = left + right;
    let magnitudes = if values.dtype().is_unsigned() { values } else { values.abs() };
    let kept = positions(!is_in_both | magnitudes.ge(n.input(6)))?;
    Ok(Sparse { indices, values, shape: n.sizes(2)? }.with_entries(kept).outputs())
}

/// What the dense input holds at each entry, once it is broadcast to the sparse shape.
fn dense_values(n: Site) -> Result<Expr> {
    let sparse = Sparse::at(n, 0)?;
    let dense = n.input(3);
    let Some(first) = sparse.shape.len().checked_sub(dense.rank()) else {
        bail!(Invalid, "the dense side has more axes than the sparse one")
    };
    for (size, whole) in dense.shape().iter().zip(&sparse.shape[first..]) {
        n.require_equal(
            &(size - 1).if_zero(whole, size),
            whole,
            "the dense side does not broadcast to the sparse one",
        )?;
    }
    // A gather clamps the coordinates along an axis of one element.
    Ok(if dense.rank() == 0 { dense } else { dense.pick(&columns(sparse.indices)?[first..], &sparse.values.shape()) })
}

fn reduce(n: Site, reducer: Reducer) -> Result<Sparse> {
    let Sparse { indices, values, shape } = Sparse::at(n, 0)?;
    let axes = n.const_axes(3, shape.len())?;
    let kept = other_axes(shape.len(), &[&axes]);
    let groups = Groups::by(n, &pick(&columns(indices)?, &kept), &values.dim(0))?;
    let values = in_float32(values, |values| groups.combined(values, reducer));
    let indices = indices.take(0, groups.firsts);
    if !n.bool("keep_dims")? {
        let columns: Vec<i64> = kept.iter().map(|&axis| axis as i64).collect();
        return Ok(Sparse {
            indices: indices.take(1, n.b.ints(DType::I64, &columns)),
            values,
            shape: pick(&shape, &kept),
        });
    }
    let is_kept: Vec<i64> = (0..shape.len()).map(|axis| kept.contains(&axis).into()).collect();
    let shape = shape.into_iter().zip(&is_kept).map(|(size, &is_kept)| if is_kept == 1 { size } else { Dim::ONE });
    Ok(Sparse { indices: indices * n.b.ints(DType::I64, &is_kept), values, shape: shape.collect() })
}

/// The values come out in the order of their indices, whatever order they came in.
fn softmax(n: Site) -> Result<Expr> {
    let Sparse { indices, values, shape } = Sparse::at(n, 0)?.in_order(n)?;
    ensure!(shape.len() >= 2, "the tensor has rank {}", shape.len());
    let rows = Groups::by(n, &columns(indices)?[..shape.len() - 1], &values.dim(0))?;
    Ok(in_float32(values, |values| {
        let powers = (values - rows.combined(values, Reducer::Max).take(0, rows.ids)).exp();
        powers / rows.combined(powers, Reducer::Sum).take(0, rows.ids)
    }))
}

/// The default value is input 3.
pub fn fill_empty_rows<'a>(n: Site<'a>, indices: Expr<'a>, values: Expr<'a>, row_count: &Dim) -> Result<Vec<Expr<'a>>> {
    let rows = indices.at(1, 0);
    n.check_range(rows, row_count);
    let all_empty = n.b.full(DType::Bool, std::slice::from_ref(row_count), 1.0);
    let is_empty = all_empty.put(0, rows, n.b.full(DType::Bool, &rows.shape(), 0.0), None);
    let added = positions(is_empty)?.convert(DType::I64);
    let indices = n.b.concat(&[indices, added.unsqueeze(1).pad_axis(0, 1, Padding::edges(0, indices.dim(1) - 1))], 0);
    let values = n.b.concat(&[values, n.input(3).broadcast_to(&added.shape())], 0);
    let order = indices.at(1, 0).sorted(0, Direction::Lt).1;
    let places = n.b.range(DType::I64, &order.dim(0));
    let new_places = places.put(0, order, places, None).narrow(0, 0, rows.dim(0));
    Ok(vec![indices.take(0, order), values.take(0, order), is_empty, new_places])
}
