//! Convolutions and their gradients.

use super::common::*;
use super::window::{channel_axis, padding_mode, per_axis, refuse_shifted_windows};
use crate::ir::builder::{ConvLayer, ConvSettings};

const STATIC_FILTER: &str = "the filter's shape and the channel count are static";

pub const RULES: &[Rule] = &[
    one("Conv2D Conv3D DepthwiseConv2dNative", |n| convolve(n, n.input(0), n.input(1))).limits(STATIC_FILTER),
    one("Conv", |n| {
        let x = n.input(0);
        let batch = n.positive("batch_dims")? as usize;
        ensure!(batch < x.rank(), "`batch_dims` is {batch}, for rank {}", x.rank());
        Ok(convolve(n, x.merge_axes(0..batch), n.input(1))?.reshape_axes(0..1, &x.shape()[..batch]))
    })
    .limits(STATIC_FILTER),
    one("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", |n| {
        input_gradient(n, n.sizes(0)?)
    })
    .limits(STATIC_FILTER),
    one("Conv2DBackpropInputV2 Conv3DBackpropInput", |n| input_gradient(n, n.input(0).shape())).limits(STATIC_FILTER),
    one("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", |n| {
        filter_gradient(n, n.sizes(1)?)
    })
    .limits(STATIC_FILTER),
    one("Conv2DBackpropFilterV2 Conv3DBackpropFilter", |n| filter_gradient(n, n.input(1).shape()))
        .limits(STATIC_FILTER),
];

/// What the node's attributes say about a convolution of these shapes.
fn layer(n: Site, input: &[Dim], filter: &[Dim]) -> Result<ConvLayer> {
    let rank = input.len();
    let settings = ConvSettings {
        channel_axis: channel_axis(n, rank)?,
        is_depthwise: n.op.contains("Depthwise"),
        strides: per_axis(n, "strides", rank)?,
        dilations: per_axis(n, "dilations", rank)?,
        padding: padding_mode(n, rank)?,
    };
    let layer = ConvLayer::new(input, filter, settings)?;
    refuse_shifted_windows(n, &layer.geometry)?;
    let declared = if n.has("groups") { n.int("groups")? } else { 1 };
    ensure!([1, layer.groups].contains(&declared), "`groups` is {declared}, but the shapes make {}", layer.groups);
    Ok(layer)
}

pub fn convolve<'a>(n: Site<'a>, x: Expr<'a>, filter: Expr<'a>) -> Result<Expr<'a>> {
    Ok(layer(n, &x.shape(), &filter.shape())?.apply(x, filter))
}

fn input_gradient(n: Site, mut shape: Vec<Dim>) -> Result<Expr> {
    let [_, filter, gradient] = n.inputs();
    let has_only_height_and_width = shape.len() == 2 && filter.rank() == 4;
    if has_only_height_and_width {
        shape.insert(0, gradient.dim(0));
        shape.insert(channel_axis(n, filter.rank())?, filter.dim(2));
    }
    layer(n, &shape, &filter.shape())?.input_gradient(filter, gradient)
}

fn filter_gradient(n: Site, shape: Vec<Dim>) -> Result<Expr> {
    let [x, _, gradient] = n.inputs();
    Ok(layer(n, &x.shape(), &shape)?.filter_gradient(x, gradient))
}
