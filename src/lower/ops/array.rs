//! Shapes, and making, reshaping, joining and splitting tensors.

use super::common::*;
use super::strict::strict;
use crate::error::Term;
use crate::ir::axes::resolve_axis;

pub const RULES: &[Rule] = &[
    one("Shape", |n| Ok(n.b.sizes(&n.input(0).shape(), n.dtype("out_type")?))),
    many("ShapeN", |n| n.inputs_from(0).into_iter().map(|x| Ok(n.b.sizes(&x.shape(), n.dtype("out_type")?))).collect()),
    one("Size", |n| Ok(n.b.size(&n.input(0).count(), n.dtype("out_type")?))),
    one("Rank", |n| Ok(n.b.int(DType::I32, n.input(0).rank() as i64))),
    one("EnsureShape", ensure_shape),
    one("Reshape", |n| reshaped(n, n.input(0))),
    one("ExpandDims", |n| Ok(n.input(0).unsqueeze(n.const_axis(1, n.input(0).rank() + 1)?))),
    one("Squeeze", squeeze).limits("without `squeeze_dims`, the shape is static"),
    one("Transpose", |n| Ok(n.input(0).transpose(&n.const_axes(1, n.input(0).rank())?))),
    one("ConjugateTranspose", |n| Ok(n.input(0).conj().transpose(&n.const_axes(1, n.input(0).rank())?))),
    one("InvertPermutation", |n| {
        n.check_range(n.input(0), &n.input(0).dim(0));
        Ok(n.input(0).full_like(0).put(0, n.input(0), n.b.range(n.input(0).dtype(), &n.input(0).dim(0)), None))
    }),
    one("BroadcastTo", |n| Ok(n.input(0).broadcast_to(&n.sizes(1)?))),
    one("BroadcastArgs", |n| Ok(n.b.sizes(&n.b.broadcast_shapes(&n.sizes(0)?, &n.sizes(1)?)?, n.input(0).dtype()))),
    one("Fill", |n| Ok(n.input(1).reshape(&[]).broadcast_to(&n.sizes(0)?))),
    one("Empty", |n| Ok(n.b.full(n.dtype("dtype")?, &n.sizes(0)?, 0.0))),
    one("ZerosLike", |n| Ok(n.input(0).full_like(0))),
    one("OnesLike", |n| Ok(n.input(0).full_like(1))),
    one("Range", range),
    one("LinSpace", lin_space),
    one("OneHot", one_hot),
    one("Concat", |n| concat(n, n.inputs_from(1), 0)),
    one("ConcatV2", |n| {
        concat(n, n.inputs_from(0).split_last().map_or(vec![], |split| split.1.to_vec()), n.items.len() - 1)
    }),
    one("ParallelConcat", |n| Ok(n.b.concat(&n.inputs_from(0), 0))),
    many("ConcatOffset", concat_offset),
    one("Pack", |n| Ok(n.b.stack(&n.inputs_from(0), resolve_axis(n.int("axis")?, n.input(0).rank() + 1)?))),
    many("Unpack", |n| {
        let axis = n.input(0).axis(n.int("axis")?)?;
        let count = n.output_types()?.len() as i64;
        n.require_equal(&count.into(), &n.input(0).dim(axis), "`num` is not the size of the axis")?;
        Ok((0..count).map(|index| n.input(0).at(axis, index)).collect())
    }),
    many("Split", split_evenly),
    many("SplitV", split),
    one("Tile", tile),
    one("UnravelIndex", unravel_index),
    one("DataFormatDimMap", |n| {
        let places = permutation(n.string("dst_format")?, n.string("src_format")?)?;
        Ok(n.b.ints(n.input(0).dtype(), &places).take(0, n.input(0).floor_mod(places.len() as i64)))
    }),
    one("DataFormatVecPermute", |n| {
        let formats = [n.string("src_format")?, n.string("dst_format")?];
        let is_spatial_only = n.input(0).dim(0).is(formats[0].len() as i64 - 2);
        let [from, to] =
            formats.map(|format| if is_spatial_only { format.replace(['N', 'C'], "") } else { format.to_owned() });
        Ok(n.input(0).take(0, n.b.ints(DType::I32, &permutation(&from, &to)?)))
    }),
];

/// The position in `from` of each letter of `to`.
fn permutation(from: &str, to: &str) -> Result<Vec<i64>> {
    let places: Option<Vec<i64>> = to.chars().map(|letter| Some(from.find(letter)? as i64)).collect();
    places.ok_or_else(|| error!(Invalid, "the formats {from} and {to} have different letters"))
}

fn ensure_shape(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let Some(wanted) = n.shape("shape")? else { return Ok(x) };
    let wanted: Vec<Dim> = wanted.into_iter().map(|size| size.map_or(Dim::Unknown, Dim::Static)).collect();
    let shape: Option<Vec<Dim>> = wanted.iter().zip(x.shape()).map(|(wanted, own)| wanted.meet(&own)).collect();
    match shape.filter(|_| wanted.len() == x.rank()) {
        Some(shape) => {
            n.require_shape(&x.shape(), &shape, "the shape is not the one that is ensured")?;
            Ok(x.reshape(&shape))
        }
        None => bail!(CheckFailed, "the shape is {:?}, not {wanted:?}", x.shape()),
    }
}

/// `x` in the shape that the node's second input gives.
pub fn reshaped<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let shape = resolve_shape(n, &x.shape(), n.dims(1)?)?;
    n.require_equal(&x.count(), &Dim::product(&shape), "the new shape has another number of elements")?;
    Ok(x.reshape(&shape))
}

/// `wanted` with its -1 replaced by the size that makes as many elements as `own`.
pub fn resolve_shape(n: Site, own: &[Dim], wanted: Vec<Dim>) -> Result<Vec<Dim>> {
    let may_be_free =
        |size: &Dim| size.range().0 < 0 && (size.is_static() || size.as_atom().is_some() || size.depends_on_values());
    ensure!(wanted.iter().all(|size| size.range().1 >= -1), "the shape {wanted:?} has a negative size");
    let has_free = wanted.iter().filter(|size| size.is(-1)).count();
    ensure!(has_free <= 1, "the shape {wanted:?} has more than one -1");
    // A size that stands alone among fixed ones has only one possible value, whether it is given as that or as -1.
    let mut unfixed = wanted.iter().enumerate().filter(|(_, size)| size.range().0 <= 0);
    if let (Some((axis, size)), None) = (unfixed.next(), unfixed.next())
        && has_free == 0
        && may_be_free(size)
    {
        let shape = resolve_shape(n, own, [&wanted[..axis], &[Dim::Static(-1)], &wanted[axis + 1..]].concat())?;
        n.require_equal(&size.if_negative(&shape[axis], size), &shape[axis], "a size does not fit the elements")?;
        return Ok(shape);
    }
    let is_free = |size: &Dim| size.is(-1) || (has_free == 0 && may_be_free(size));
    let given: Vec<Dim> =
        wanted.iter().map(|size| if is_free(size) { size.if_negative(1, size) } else { size.clone() }).collect();
    let total = Dim::product(own);
    let known = Dim::product(&given);
    let mut free = total.floor_div(&known);
    if known.range().0 <= 0 && (total.is(0) || &free * &known != total) {
        // As in TensorFlow, sizes of 0 on both sides cancel.
        let nonzero = |sizes: &[Dim]| sizes.iter().fold(Dim::ONE, |product, size| product * size.greater(1));
        free = known.if_zero(nonzero(own), total).floor_div(nonzero(&given));
    }
    wanted
        .iter()
        .map(|size| {
            if size.is(-1) {
                Ok(n.b.shortened(&free))
            } else {
                n.as_size(&if is_free(size) { n.b.shortened(&size.if_negative(&free, size)) } else { size.clone() })
            }
        })
        .collect()
}

fn squeeze(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let axes: Vec<usize> = n.ints("squeeze_dims")?.iter().map(|&axis| x.axis(axis)).collect::<Result<_>>()?;
    let mut shape = vec![];
    for (axis, size) in x.shape().into_iter().enumerate() {
        match (axes.is_empty(), size.equals(&Dim::ONE)) {
            (true, None) => {
                let error = error!(Unsupported, "the result's rank depends on whether a dynamic size is 1");
                return Err(error.hint(wording!["fix that size with ", Term::Shape]));
            }
            (true, Some(true)) => {}
            (false, _) if axes.contains(&axis) => {
                n.require_equal(&size, &Dim::ONE, &format!("axis {axis} does not have one element"))?
            }
            _ => shape.push(size),
        }
    }
    Ok(x.reshape(&shape))
}

fn range(n: Site) -> Result<Expr> {
    let [start, limit, step] = n.inputs().map(|x| x.reshape(&[]));
    let count = match [start, limit, step].map(Expr::as_whole_number) {
        [Some(start), Some(limit), Some(step)] => {
            ensure!(!step.is(0), "the step is 0");
            step.if_negative(&start - &limit, &limit - &start).ceil_div(step.if_negative(-&step, &step))
        }
        _ => ((limit - start) / step).ceil().convert(DType::I64).to_dim()?,
    };
    n.check(step.ne(0) & (step.gt(0).select(limit.ge(start), limit.le(start))), "the step leads away from the limit");
    let indices = n.b.range(start.dtype(), &count.greater(0));
    Ok(if start.as_constant().is_some_and(|known| known.to_floats() == [0.0]) {
        indices * step
    } else {
        *(strict(indices) * step + start)
    })
}

fn lin_space(n: Site) -> Result<Expr> {
    let [start, stop] = n.inputs();
    let count = n.size(2)?;
    let positions = n.b.range(DType::I64, &count);
    let last = (&count - 1).greater(1);
    Ok(((strict(stop) - start) / &last * positions.convert(start.dtype()) + start)
        .replace_where(positions.eq(last), stop))
}

fn one_hot(n: Site) -> Result<Expr> {
    let [indices, _, on, off] = n.inputs();
    let indices = if indices.dtype().bits() < 32 { indices.convert(DType::I32) } else { indices };
    let axis = resolve_axis(n.int("axis")?, indices.rank() + 1)?;
    let mut shape = indices.shape();
    shape.insert(axis, n.size(1)?);
    Ok(n.b.iota(indices.dtype(), &shape, axis).eq(indices.unsqueeze(axis)).select(on, off))
}

fn concat<'a>(n: Site<'a>, parts: Vec<Expr<'a>>, axis_input: usize) -> Result<Expr<'a>> {
    let rank = parts.first().map_or(0, |first| first.rank());
    Ok(n.b.concat(&parts, n.const_axis(axis_input, rank)?))
}

fn concat_offset(n: Site) -> Result<Vec<Expr>> {
    let mut offset = Dim::ZERO;
    let mut offsets = vec![];
    for shape in n.inputs_from(1) {
        let sizes = shape.to_dims()?;
        let axis = n.const_axis(0, sizes.len())?;
        let mut start = vec![Dim::ZERO; sizes.len()];
        start[axis] = offset.clone();
        offset = offset + &sizes[axis];
        offsets.push(n.b.sizes(&start, shape.dtype()));
    }
    Ok(offsets)
}

fn split_evenly(n: Site) -> Result<Vec<Expr>> {
    let x = n.input(1);
    let count = n.output_types()?.len() as i64;
    let axis = n.const_axis(0, x.rank())?;
    ensure!(count > 0, "`num_split` is {count}");
    let size = x.dim(axis).floor_div(count);
    n.require_equal(&x.dim(axis), &(&size * count), &format!("the axis does not split evenly into {count} parts"))?;
    Ok((0..count).map(|part| x.narrow(axis, &size * part, &size)).collect())
}

fn split(n: Site) -> Result<Vec<Expr>> {
    let x = n.input(0);
    let sizes = n.input(1).to_dims()?;
    let axis = n.const_axis(2, x.rank())?;
    let rest = sizes.iter().fold(x.dim(axis), |rest, size| rest - size.greater(0));
    let mut start = Dim::ZERO;
    let mut parts = vec![];
    for size in sizes {
        let size = n.as_size(&size.if_negative(&rest, &size))?;
        parts.push(x.narrow(axis, &start, &size));
        start = start + size;
    }
    n.require_equal(&start, &x.dim(axis), "the parts do not add up to the axis")?;
    Ok(parts)
}

fn tile(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let repeats = n.sizes(1)?;
    ensure!(repeats.len() == x.rank(), "there are {} multiples for rank {}", repeats.len(), x.rank());
    let mut spread = vec![];
    let mut axes = vec![];
    let mut shape = vec![];
    for (size, repeat) in x.shape().into_iter().zip(repeats) {
        shape.push(&size * &repeat);
        if size.is(1) || repeat.is(1) {
            spread.push(size * repeat)
        } else {
            spread.extend([repeat, size])
        }
        axes.push(spread.len() - 1);
    }
    Ok(x.broadcast_in_dim(&spread, &axes).reshape(&shape))
}

/// The coordinates of row-major `indices` in a tensor of `shape`.
pub fn coordinates<'a>(indices: Expr<'a>, shape: &[Dim]) -> Vec<Expr<'a>> {
    (0..shape.len()).map(|axis| indices.coordinate(shape, axis)).collect()
}

fn unravel_index(n: Site) -> Result<Expr> {
    let shape = n.sizes(1)?;
    n.check_range(n.input(0), &Dim::product(&shape));
    Ok(n.b.stack(&coordinates(n.input(0), &shape), 0))
}
