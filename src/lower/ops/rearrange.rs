//! Reversing, rolling, and moving blocks between axes.

use super::common::*;
use super::slice::edges;
use super::window::Channels;
use crate::ir::axes::{inverse, other_axes};
use crate::ir::builder::Padding;

pub const RULES: &[Rule] = &[
    one("ReverseV2", |n| Ok(n.input(0).reverse(&n.const_axes(1, n.input(0).rank())?))),
    one("Reverse", |n| {
        let flags = n.const_ints(1)?;
        Ok(n.input(0).reverse(&(0..flags.len()).filter(|&axis| flags[axis] != 0).collect::<Vec<_>>()))
    }),
    one("ReverseSequence", reverse_sequence),
    one("Roll", roll),
    one("SpaceToBatchND", |n| Ok(space_to_batch(n.input(0), &n.sizes(1)?, &edges(n, 2)?))),
    one("SpaceToBatch", |n| Ok(space_to_batch(n.input(0), &square_block(n)?, &edges(n, 1)?))),
    one("BatchToSpaceND", |n| Ok(batch_to_space(n.input(0), &n.sizes(1)?, &edges(n, 2)?))),
    one("BatchToSpace", |n| Ok(batch_to_space(n.input(0), &square_block(n)?, &edges(n, 1)?))),
    one("SpaceToDepth", |n| in_channels_last(n, space_to_depth)).limits("not `NCHW_VECT_C`"),
    one("DepthToSpace", |n| in_channels_last(n, depth_to_space)).limits("not `NCHW_VECT_C`"),
];

fn reverse_sequence(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let lengths = n.input(1);
    let time = x.axis(n.int("seq_dim")?)?;
    let batch = x.axis(n.int("batch_dim")?)?;
    ensure!(time != batch, "`seq_dim` and `batch_dim` are the same");
    n.require_shape(&lengths.shape(), &[x.dim(batch)], "the lengths do not fit the batch")?;
    n.check_range(lengths, &(x.dim(time) + 1));
    let order = [vec![batch, time], other_axes(x.rank(), &[&[batch, time]])].concat();
    let grid = [x.dim(batch), x.dim(time)];
    let steps = n.b.iota(lengths.dtype(), &grid, 1);
    let lengths = lengths.along(&grid, 0);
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

fn square_block(n: Site) -> Result<[Dim; 2]> {
    Ok([n.positive("block_size")?; 2].map(Dim::Static))
}

/// Pads the spatial axes, which follow the batch, and makes each place in a block an image of its own.
fn space_to_batch<'a>(mut x: Expr<'a>, block: &[Dim], padding: &[Padding]) -> Expr<'a> {
    for (axis, edges) in (1..).zip(padding) {
        x = x.pad_axis(0, axis, edges.clone());
    }
    let spatial = 1..1 + block.len();
    let counts_and_sizes = |(axis, size): (usize, &Dim)| [x.dim(axis).floor_div(size), size.clone()];
    let split_sizes: Vec<Dim> = spatial.clone().zip(block).flat_map(counts_and_sizes).collect();
    let split = x.reshape_axes(spatial, &split_sizes);

    // `split` is [batch, blocks, place, blocks, place, .., rest..].
    let end = 1 + split_sizes.len();
    let block_axes = (1..end).step_by(2);
    let place_axes = (2..end).step_by(2);
    let order: Vec<usize> = place_axes.chain([0]).chain(block_axes).chain(end..split.rank()).collect();
    split.transpose(&order).merge_axes(0..block.len() + 1)
}

/// The inverse of [`space_to_batch`].
fn batch_to_space<'a>(x: Expr<'a>, block: &[Dim], crops: &[Padding]) -> Expr<'a> {
    let images = x.dim(0).floor_div(Dim::product(block));
    let split = x.reshape_axes(0..1, &[block, &[images]].concat());

    // `split` is [places.., batch, blocks.., rest..].
    let batch_axis = block.len();
    let end = 1 + 2 * block.len();
    let interleaved = (0..batch_axis).flat_map(|place_axis| [batch_axis + 1 + place_axis, place_axis]);
    let order: Vec<usize> = [batch_axis].into_iter().chain(interleaved).chain(end..split.rank()).collect();
    let sizes: Vec<Dim> = (1..).zip(block).map(|(axis, size)| x.dim(axis) * size).collect();
    let mut whole = split.transpose(&order).reshape_axes(1..end, &sizes);
    for (axis, crop) in (1..).zip(crops) {
        whole = whole.narrow(axis, &crop.low, whole.dim(axis) - &crop.low - &crop.high);
    }
    whole
}

/// Between `[batch, rows, row in block, columns, column in block, depth]` and the same with the blocks' axes together.
const SWAP_MIDDLE_AXES: [usize; 6] = [0, 1, 3, 2, 4, 5];

fn space_to_depth(x: Expr, block: Dim) -> Result<Expr> {
    let [batch, height, width, depth] = x.dims()?;
    let blocks = x.reshape(&[batch, height.floor_div(&block), block.clone(), width.floor_div(&block), block, depth]);
    Ok(blocks.transpose(&SWAP_MIDDLE_AXES).merge_axes(3..6))
}

fn depth_to_space(x: Expr, block: Dim) -> Result<Expr> {
    let [batch, rows, columns, depth] = x.dims()?;
    let depth = depth.floor_div(&block * &block);
    let blocks = x.reshape(&[batch, rows, columns, block.clone(), block, depth]);
    Ok(blocks.transpose(&SWAP_MIDDLE_AXES).merge_axes(3..5).merge_axes(1..3))
}

/// Applies `rearrange`, which takes images `[batch, height, width, depth]` and the size of a block.
fn in_channels_last(n: Site, rearrange: fn(Expr, Dim) -> Result<Expr>) -> Result<Expr> {
    let x = n.input(0);
    let channel = x.axis(Channels::of(n, Channels::OF_IMAGES)?.axis())?;
    let last = x.axis(-1)?;
    Ok(rearrange(x.move_axis(channel, last), n.positive("block_size")?.into())?.move_axis(last, channel))
}
