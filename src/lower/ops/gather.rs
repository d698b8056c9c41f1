//! Gathers, scatters and searches.

use super::common::*;
use crate::ir::builder::Padding;

pub const RULES: &[Rule] = &[
    one("Gather", |n| gather(n, n.input(0), n.input(1), None, 0)),
    one("GatherV2", |n| gather(n, n.input(0), n.input(1), Some(n.const_axis(2, n.input(0).rank())?), n.int("batch_dims")?)),
    one("GatherNd", |n| gather_nd(n, n.input(0), n.input(1))),
    one("ScatterNd", |n| scatter_nd(n, n.b.full(n.input(1).dtype(), &n.sizes(2)?, 0.0), n.input(0), n.input(1), Some(Reducer::Sum))),
    one("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax ScatterNdNonAliasingAdd", |n| {
        scatter_by_name(n, n.input(0))
    })
    .limits("of several updates to one element, any may win"),
    one("InplaceUpdate", |n| Ok(n.input(0).put(0, wrapped(n), n.input(2), None))),
    one("InplaceAdd", |n| Ok(n.input(0).put(0, wrapped(n), n.input(2), Some(Reducer::Sum)))),
    one("InplaceSub", |n| Ok(n.input(0).put(0, wrapped(n), -n.input(2), Some(Reducer::Sum)))),
    one("SparseToDense", sparse_to_dense),
    one("SparseTensorDenseAdd", |n| scatter_nd(n, n.input(3), n.input(0), n.input(1), Some(Reducer::Sum))),
    one("DynamicStitch ParallelDynamicStitch", dynamic_stitch).limits("rows that no index names are zeros"),
    one("LowerBound", |n| Ok(count_before(n.input(0), n.input(1), Expr::lt, n.dtype("out_type")?))),
    one("UpperBound", |n| Ok(count_before(n.input(0), n.input(1), Expr::le, n.dtype("out_type")?))),
];

fn wrapped(n: Site) -> Expr {
    n.input(1).floor_mod(n.input(0).dim(0))
}

pub fn gather<'a>(
    n: Site<'a>,
    x: Expr<'a>,
    indices: Expr<'a>,
    axis: Option<usize>,
    batch_dims: i64,
) -> Result<Expr<'a>> {
    let batch = if batch_dims < 0 { batch_dims + indices.rank() as i64 } else { batch_dims };
    ensure!(
        (0..=indices.rank() as i64).contains(&batch),
        "`batch_dims` is {batch_dims}, for indices of rank {}",
        indices.rank()
    );
    let batch = batch as usize;
    let axis = axis.filter(|&axis| axis != 0).unwrap_or(batch);
    ensure!(
        batch <= axis && axis < x.rank(),
        "axis {axis} cannot be gathered from {} after {batch} batch axes",
        x.ty()
    );
    n.require_shape(&indices.shape()[..batch], &x.shape()[..batch], "the batch axes differ")?;
    // TensorFlow does not look at the indices of an empty result.
    if (0..x.rank()).all(|other| other == axis || !x.dim(other).is(0)) {
        n.check_range(indices, &x.dim(axis));
    }
    if batch == 0 {
        let inside =
            indices.as_int().filter(|&index| indices.rank() == 0 && index >= 0 && x.dim(axis).range().0 > index);
        return Ok(inside.map_or_else(|| x.take(axis, indices), |index| x.at(axis, index)));
    }
    let shape = indices.shape();
    let indices = if indices.dtype().bits() < 32 { indices.convert(DType::I32) } else { indices };
    let coordinates: Vec<Expr> =
        (0..batch).map(|axis| n.b.iota(indices.dtype(), &shape, axis)).chain([indices]).collect();
    // The axes between the batch and `axis` come out after the indices' own, and belong before them.
    let picked = x.move_axis(axis, batch).pick(&coordinates, &shape);
    let own = shape.len();
    let between = shape.len() + axis - batch;
    Ok(picked
        .transpose(&(0..batch).chain(own..between).chain(batch..own).chain(between..picked.rank()).collect::<Vec<_>>()))
}

/// The number of coordinates in each index, and where all of them are in range.
fn index_depth<'a>(n: Site<'a>, x: Expr<'a>, indices: Expr<'a>) -> Result<(usize, Option<Expr<'a>>)> {
    let last = indices.axis(-1)?;
    let depth =
        indices.dim(last).as_static().ok_or_else(|| error!(Unsupported, "the last axis of the indices is dynamic"))?
            as usize;
    ensure!(depth <= x.rank(), "indices of {depth} coordinates do not fit {}", x.ty());
    let wide = indices.convert(DType::I64);
    let inside = wide.ge(0) & wide.lt(n.b.sizes(&x.shape()[..depth], DType::I64));
    let is_ignoring = [("IGNORE", true), ("", false), ("DEFAULT", false), ("ERROR", false)];
    if n.has("bad_indices_policy") && n.choice("bad_indices_policy", &is_ignoring)? {
        return Ok((depth, Some(inside.reduce(Reducer::And, &[last]))));
    }
    n.check(inside, "an index is out of range");
    Ok((depth, None))
}

pub fn gather_nd<'a>(n: Site<'a>, x: Expr<'a>, indices: Expr<'a>) -> Result<Expr<'a>> {
    let (depth, inside) = index_depth(n, x, indices)?;
    let outer: Vec<usize> = (0..indices.rank() - 1).collect();
    if depth == 0 {
        return Ok(x.broadcast_to(&[&indices.shape()[..outer.len()], &x.shape()].concat()));
    }
    let picked = x.gather_nd(indices, depth);
    Ok(inside.map_or(picked, |inside| inside.broadcast_in_dim(&picked.shape(), &outer).select(picked, 0)))
}

fn scatter_nd<'a>(
    n: Site<'a>,
    x: Expr<'a>,
    indices: Expr<'a>,
    updates: Expr<'a>,
    combine: Option<Reducer>,
) -> Result<Expr<'a>> {
    // A vector of indices is read as a column.
    let indices = if indices.rank() == 1 && updates.rank() == x.rank() { indices.unsqueeze(1) } else { indices };
    let combine = if x.dtype() == DType::Bool && combine == Some(Reducer::Sum) { Some(Reducer::Or) } else { combine };
    let depth = index_depth(n, x, indices)?.0;
    let wanted = [&indices.shape()[..indices.rank() - 1], &x.shape()[depth..]].concat();
    n.require_shape(&updates.shape(), &wanted, "the updates do not fit the indices and the tensor")?;
    // Padding must see that a row of updates is as long as a row of the tensor.
    let updates = if updates.count().depends_on_values() { updates.reshape(&wanted) } else { updates };
    Ok(x.scatter_nd(indices, depth, updates, combine))
}

/// A scatter of inputs 1 and 2 into `x`, which combines as the end of the op's name says.
pub fn scatter_by_name<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let endings = [("Add", Reducer::Sum), ("Sub", Reducer::Sum), ("Min", Reducer::Min), ("Max", Reducer::Max)];
    let combine = endings.into_iter().find(|ending| n.op.ends_with(ending.0)).map(|ending| ending.1);
    scatter_nd(n, x, n.input(1), if n.op.ends_with("Sub") { -n.input(2) } else { n.input(2) }, combine)
}

fn sparse_to_dense(n: Site) -> Result<Expr> {
    let [indices, _, values, default] = n.inputs();
    let indices = if indices.rank() < 2 { indices.reshape(&[indices.count(), Dim::ONE]) } else { indices };
    let values = if values.rank() == 0 { values.broadcast_to(&[indices.dim(0)]) } else { values };
    let shape = n.sizes(1)?;
    if n.bool("validate_indices")? && n.context.options.runs_here() {
        let strides: Vec<Dim> = (0..shape.len()).map(|axis| Dim::product(&shape[axis + 1..])).collect();
        let places = (indices.convert(DType::I64) * n.b.sizes(&strides, DType::I64)).sum(&[1]);
        n.check(places.gt(previous(places, -1)), "the indices are out of order, repeated or negative");
    }
    scatter_nd(n, default.broadcast_to(&shape), indices, values, None)
}

/// For each element of a vector, the one before it.
pub fn previous(x: Expr, before_first: i64) -> Expr {
    x.pad_axis(before_first, 0, Padding::edges(1, -1))
}

fn dynamic_stitch(n: Site) -> Result<Expr> {
    let inputs = n.inputs_from(0);
    let (indices, data) = inputs.split_at(inputs.len() / 2);
    for (indices, data) in indices.iter().zip(data) {
        n.require_shape(
            &data.shape()[..indices.rank().min(data.rank())],
            &indices.shape(),
            "data do not fit their indices",
        )?;
    }
    let rows: Vec<Expr> = indices.iter().zip(data).map(|(indices, data)| data.merge_axes(0..indices.rank())).collect();
    let rows = n.b.concat(&rows, 0);
    let targets = n.b.concat(&indices.iter().map(|indices| indices.flatten()).collect::<Vec<_>>(), 0);
    n.check(targets.ge(0), "an index is negative");
    let count = (targets.reduce_all(Reducer::Max).max(-1) + 1).to_dim()?.greater(0);
    // Later rows win, which a scatter of the rows themselves would not promise.
    let sources =
        n.b.full(DType::I32, &[count], -1.0).put(0, targets, n.b.range(DType::I32, &rows.dim(0)), Some(Reducer::Max));
    let stitched = rows.take(0, sources);
    Ok(sources.ge(0).along(&stitched.shape(), 0).select(stitched, 0))
}

/// Counts, by bisection, the elements of each sorted row that come `before` each value of that row.
pub fn count_before<'a>(
    sorted: Expr<'a>,
    values: Expr<'a>,
    before: fn(Expr<'a>, Expr<'a>) -> Expr<'a>,
    dtype: DType,
) -> Expr<'a> {
    let b = sorted.b;
    let size = sorted.dim(1);
    let start =
        [b.size(&size, dtype), b.full(dtype, &values.shape(), 0.0), b.size(&size, dtype).broadcast_to(&values.shape())];
    let halve = |[width, low, high]: [Expr<'a>; 3]| {
        let middle = low + (high - low) / 2;
        let goes_up = low.lt(high) & before(sorted.take_along(1, middle), values);
        [width / 2, goes_up.select(middle + 1, low), goes_up.select(high, middle)]
    };
    let [_, count, _] = b.while_loop(start, |[width, ..]| width.gt(0), halve);
    count
}
