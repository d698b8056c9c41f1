//! Reversing, rolling, and moving blocks between axes.

use super::common::*;
use super::slice::edges;
use crate::ir::axes::{inverse, other_axes};

pub const RULES: &[Rule] = &[
    one("ReverseV2", |n| Ok(n.input(0).reverse(&n.const_axes(1, n.input(0).rank())?))),
    one("Reverse", |n| {
        let flags = n.const_ints(1)?;
        Ok(n.input(0).reverse(&(0..flags.len()).filter(|&axis| flags[axis] != 0).collect::<Vec<_>>()))
    }),
    one("ReverseSequence", reverse_sequence),
    one("Roll", roll),
    one("SpaceToBatchND", |n| space_to_batch(n, &n.sizes(1)?, 2)),
    one("SpaceToBatch", |n| space_to_batch(n, &vec![n.positive("block_size")?.into(); 2], 1)),
    one("BatchToSpaceND", |n| batch_to_space(n, &n.sizes(1)?, 2)),
    one("BatchToSpace", |n| batch_to_space(n, &vec![n.positive("block_size")?.into(); 2], 1)),
    one("SpaceToDepth", |n| {
        in_channels_last(n, |x, [batch, height, width, depth], block| {
            let (rows, columns) = (height.floor_div(&block), width.floor_div(&block));
            let blocks = x.reshape(&[&batch, &rows, &block, &columns, &block, &depth].map(Dim::clone));
            blocks.transpose(&[0, 1, 3, 2, 4, 5]).merge_axes(3..6)
        })
    })
    .limits("not `NCHW_VECT_C`"),
    one("DepthToSpace", |n| {
        in_channels_last(n, |x, [.., depth], block| {
            let blocks = x.reshape_axes(3..4, &[block.clone(), block.clone(), depth.floor_div(&block * &block)]);
            blocks.transpose(&[0, 1, 3, 2, 4, 5]).merge_axes(3..5).merge_axes(1..3)
        })
    })
    .limits("not `NCHW_VECT_C`"),
];

fn reverse_sequence(n: Site) -> Result<Expr> {
    let (x, lengths) = (n.input(0), n.input(1));
    let (time, batch) = (x.axis(n.int("seq_dim")?)?, x.axis(n.int("batch_dim")?)?);
    ensure!(time != batch, "`seq_dim` and `batch_dim` are the same");
    n.require_shape(&lengths.shape(), &[x.dim(batch)], "the lengths do not fit the batch")?;
    n.check_range(lengths, &(x.dim(time) + 1));
    let order = [vec![batch, time], other_axes(x.rank(), &[&[batch, time]])].concat();
    let grid = [x.dim(batch), x.dim(time)];
    let (steps, lengths) = (n.b.iota(lengths.dtype(), &grid, 1), lengths.along(&grid, 0));
    let sources = [n.b.iota(lengths.dtype(), &grid, 0), steps.lt(lengths).select(lengths - steps - 1, steps)];
    Ok(x.transpose(&order).pick(&sources, &grid).transpose(&inverse(&order)))
}

fn roll(n: Site) -> Result<Expr> {
    let mut x = n.input(0);
    for (shift, axis) in n.input(1).to_dims()?.into_iter().zip(n.const_axes(2, x.rank())?) {
        let size = x.dim(axis);
        x = match shift.floor_mod(size.greater(1)) {
            Dim::Static(0) => x,
            shift @ Dim::Static(_) => {
                n.b.concat(&[x.narrow(axis, &size - &shift, &shift), x.narrow(axis, 0, &size - &shift)], axis)
            }
            _ => x.take(axis, (n.b.range(DType::I64, &size) - shift).floor_mod(size.greater(1))),
        };
    }
    Ok(x)
}

fn space_to_batch<'a>(n: Site<'a>, blocks: &[Dim], position: usize) -> Result<Expr<'a>> {
    let (mut x, spatial) = (n.input(0), blocks.len());
    for (axis, padding) in edges(n, position)?.into_iter().enumerate() {
        x = x.pad_axis(0, axis + 1, padding);
    }
    let rank = x.rank();
    let split: Vec<Dim> =
        blocks.iter().enumerate().flat_map(|(axis, block)| [x.dim(axis + 1).floor_div(block), block.clone()]).collect();
    let inside = (0..spatial).map(|axis| 2 + 2 * axis);
    let order: Vec<usize> =
        inside.chain([0]).chain((0..spatial).map(|axis| 1 + 2 * axis)).chain(1 + 2 * spatial..rank + spatial).collect();
    Ok(x.reshape_axes(1..1 + spatial, &split).transpose(&order).merge_axes(0..spatial + 1))
}

fn batch_to_space<'a>(n: Site<'a>, blocks: &[Dim], position: usize) -> Result<Expr<'a>> {
    let (x, spatial) = (n.input(0), blocks.len());
    let split = x.reshape_axes(0..1, &[blocks, &[x.dim(0).floor_div(Dim::product(blocks))]].concat());
    let pairs = (0..spatial).flat_map(|axis| [spatial + 1 + axis, axis]);
    let order: Vec<usize> = [spatial].into_iter().chain(pairs).chain(1 + 2 * spatial..split.rank()).collect();
    let sizes: Vec<Dim> = blocks.iter().enumerate().map(|(axis, block)| x.dim(axis + 1) * block).collect();
    let mut x = split.transpose(&order).reshape_axes(1..1 + 2 * spatial, &sizes);
    for (axis, crop) in edges(n, position)?.into_iter().enumerate() {
        x = x.narrow(axis + 1, &crop.low, x.dim(axis + 1) - &crop.low - crop.high);
    }
    Ok(x)
}

fn in_channels_last<'a>(n: Site<'a>, rearrange: impl FnOnce(Expr<'a>, [Dim; 4], Dim) -> Expr<'a>) -> Result<Expr<'a>> {
    let channel = [3, 1][n.choice("data_format", &["NHWC", "NCHW"])?];
    let x = n.input(0).move_axis(channel, 3);
    Ok(rearrange(x, x.dims()?, n.positive("block_size")?.into()).move_axis(3, channel))
}
