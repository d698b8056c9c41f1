//! Convolutions and their gradients.

use super::common::*;
use super::window::{Geometry, channel_axis, per_axis};
use crate::ir::axes::pick;
use crate::ir::builder::{Padding, Window};
use crate::ir::views::{ConvDims, ConvWindow, unless_all_ones};
use crate::ir::{OpKind, TensorType};

const STATIC_FILTER: &str = "the filter's shape and the channel count are static";

pub const RULES: &[Rule] = &[
    one("Conv2D Conv3D DepthwiseConv2dNative", |n| convolve(n, n.input(0), n.input(1))).limits(STATIC_FILTER),
    one("Conv", |n| {
        let (x, batch) = (n.input(0), n.positive("batch_dims")? as usize);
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

/// Which axis is which: for a kernel, `outer` is its output feature and `inner` its input feature.
#[derive(Clone)]
pub struct Axes {
    pub outer: usize,
    pub inner: usize,
    pub spatial: Vec<usize>,
}

impl Axes {
    pub fn new(outer: i64, inner: i64, spatial: &[i64]) -> Self {
        Self { outer: outer as usize, inner: inner as usize, spatial: super::xla::positions(spatial) }
    }

    fn swapped(&self) -> Self {
        Self { outer: self.inner, inner: self.outer, spatial: self.spatial.clone() }
    }

    fn of<T: Clone>(&self, per_axis: &[T]) -> Vec<T> {
        pick(per_axis, &self.spatial)
    }
}

/// A `stablehlo.convolution`. The lists have an entry for each spatial axis.
pub struct Convolution {
    pub input: Axes,
    pub kernel: Axes,
    pub output: Axes,
    pub strides: Vec<i64>,
    /// Interior padding dilates the input.
    pub padding: Vec<Padding>,
    pub kernel_dilations: Vec<i64>,
    pub feature_groups: i64,
    pub batch_groups: i64,
}

impl Convolution {
    /// `result` may leave its sizes unknown.
    pub fn apply<'a>(&self, mut x: Expr<'a>, kernel: Expr<'a>, result: TensorType) -> Expr<'a> {
        if result.shape.iter().chain(&x.shape()).chain(&kernel.shape()).any(|size| size.is(0))
            && !result.shape.iter().any(Dim::is_unknown)
        {
            return x.b.full(result.dtype, &result.shape, 0.0);
        }
        let mut window = ConvWindow {
            strides: unless_all_ones(&self.strides),
            window_dilations: unless_all_ones(&self.kernel_dilations),
            ..ConvWindow::default()
        };
        match Padding::static_edges(&self.padding) {
            Some(edges) => {
                let dilation = |axis: &Padding| axis.interior.as_static().unwrap_or(0).saturating_add(1);
                window.input_dilations = unless_all_ones(&self.padding.iter().map(dilation).collect::<Vec<_>>());
                window.padding = edges;
            }
            None => {
                let of_axis = |axis| {
                    self.input
                        .spatial
                        .iter()
                        .zip(&self.padding)
                        .find(|pair| *pair.0 == axis)
                        .map_or(Padding::NONE, |pair| pair.1.clone())
                };
                x = x.pad(0, &(0..x.rank()).map(of_axis).collect::<Vec<_>>());
            }
        }
        x.b.op(OpKind::Convolution, &[x, kernel], window.added_to(self.dims().attrs()), Some(result))
    }

    fn dims(&self) -> ConvDims {
        ConvDims {
            input_batch: self.input.outer,
            input_feature: self.input.inner,
            input_spatial: self.input.spatial.clone(),
            kernel_input: self.kernel.inner,
            kernel_output: self.kernel.outer,
            kernel_spatial: self.kernel.spatial.clone(),
            output_batch: self.output.outer,
            output_feature: self.output.inner,
            output_spatial: self.output.spatial.clone(),
            feature_groups: self.feature_groups as usize,
            batch_groups: self.batch_groups as usize,
        }
    }
}

/// What the node's attributes say about a convolution of these shapes.
struct Layout {
    data: Axes,
    filter: Axes,
    /// A depthwise filter, `[.., channels, multiplier]`, is one of `channels` groups.
    filter_shape: Vec<Dim>,
    groups: i64,
    geometry: Geometry,
}

impl Layout {
    fn new(n: Site, input: &[Dim], filter: &[Dim]) -> Result<Self> {
        let rank = input.len();
        ensure!(
            rank >= 3 && filter.len() == rank,
            "an input of rank {rank} does not fit a filter of rank {}",
            filter.len()
        );
        let channel = channel_axis(n, rank)?;
        let data = Axes { outer: 0, inner: channel, spatial: (1..rank).filter(|&axis| axis != channel).collect() };
        let mut filter_shape = filter.to_vec();
        let mut channels = input[channel].clone();
        if n.op.contains("Depthwise") {
            channels = filter[rank - 2].clone();
            (filter_shape[rank - 2], filter_shape[rank - 1]) = (Dim::ONE, Dim::product(&filter[rank - 2..]));
        }
        let fixed = |size: &Dim| {
            size.as_static()
                .ok_or_else(|| error!(Unsupported, "the filter's shape or the input's channel count is dynamic"))
        };
        let groups = fixed(&channels.floor_div(filter_shape[rank - 2].greater(1)))?.max(1);
        let declared_groups = if n.has("groups") { n.int("groups")? } else { 1 };
        ensure!([1, groups].contains(&declared_groups), "`groups` is {declared_groups}, but the shapes make {groups}");
        let mut sizes = vec![1; rank];
        for (&axis, size) in data.spatial.iter().zip(filter) {
            sizes[axis] = fixed(size)?;
        }
        let mut geometry =
            Geometry::new(n, input, sizes, per_axis(n, "strides", rank)?, per_axis(n, "dilations", rank)?)?;
        let Window { strides, dilations, padding, .. } = &geometry.window;
        let is_still = |axis: usize| strides[axis] == 1 && dilations[axis] == 1 && padding[axis] == Padding::NONE;
        ensure!(is_still(0) && is_still(channel), "the batch and channel axes cannot be strided, dilated or padded");
        geometry.output[channel] = filter_shape[rank - 1].clone();
        Ok(Self {
            data,
            filter: Axes { outer: rank - 1, inner: rank - 2, spatial: (0..rank - 2).collect() },
            filter_shape,
            groups,
            geometry,
        })
    }
}

pub fn convolve<'a>(n: Site<'a>, x: Expr<'a>, filter: Expr<'a>) -> Result<Expr<'a>> {
    let Layout { data, filter: kernel, filter_shape, groups, geometry } = Layout::new(n, &x.shape(), &filter.shape())?;
    let Window { strides, dilations, padding, .. } = &geometry.window;
    let (strides, padding, kernel_dilations) = (data.of(strides), data.of(padding), data.of(dilations));
    let convolution = Convolution {
        input: data.clone(),
        kernel,
        output: data,
        strides,
        padding,
        kernel_dilations,
        feature_groups: groups,
        batch_groups: 1,
    };
    Ok(convolution.apply(x, filter.reshape(&filter_shape), TensorType::new(x.dtype(), geometry.output)))
}

fn input_gradient(n: Site, mut shape: Vec<Dim>) -> Result<Expr> {
    let [_, filter, gradient] = n.inputs();
    if shape.len() == 2 && filter.rank() == 4 {
        shape.insert(0, gradient.dim(0));
        shape.insert(channel_axis(n, 4)?, filter.dim(2));
    }
    let Layout { data, filter: kernel, filter_shape, groups, geometry } = Layout::new(n, &shape, &filter.shape())?;
    let fits = gradient.rank() == shape.len()
        && gradient.shape().iter().zip(&geometry.output).all(|(a, b)| a.meet(b).is_some());
    ensure!(fits, "the gradient is {:?}, but an input of {shape:?} gives {:?}", gradient.shape(), geometry.output);
    // Each group's outputs become its inputs: [.., in, groups * out] to [.., groups * in, out].
    let (inner, outer) = (kernel.inner, kernel.outer);
    let split = [&filter_shape[..outer], &[groups.into(), filter_shape[outer].floor_div(groups)]].concat();
    let regrouped = if groups == 1 {
        filter.reshape(&filter_shape)
    } else {
        filter.reshape(&split).move_axis(outer, inner).merge_axes(inner..outer + 1)
    };
    let convolution = Convolution {
        strides: vec![1; data.spatial.len()],
        padding: data.spatial.iter().map(|&axis| geometry.transposed_padding(axis, &shape[axis])).collect(),
        kernel_dilations: data.of(&geometry.window.dilations),
        input: data.clone(),
        kernel: kernel.swapped(),
        output: data,
        feature_groups: groups,
        batch_groups: 1,
    };
    Ok(convolution.apply(gradient, regrouped.reverse(&kernel.spatial), TensorType::new(gradient.dtype(), shape)))
}

/// Convolves the input with the gradient, summing over the batch.
fn filter_gradient(n: Site, shape: Vec<Dim>) -> Result<Expr> {
    let [x, _, gradient] = n.inputs();
    let Layout { data, filter, filter_shape, groups, geometry } = Layout::new(n, &x.shape(), &shape)?;
    let Window { sizes, strides, dilations, padding } = &geometry.window;
    let around = |&axis: &usize| {
        let needed = geometry.strided_output(axis) + (sizes[axis] - 1) * dilations[axis];
        Padding::edges(&padding[axis].low, needed - x.dim(axis) - &padding[axis].low)
    };
    let convolution = Convolution {
        input: data.swapped(),
        kernel: data.swapped(),
        output: filter.swapped(),
        strides: data.of(dilations),
        padding: data.spatial.iter().map(around).collect(),
        kernel_dilations: data.of(strides),
        feature_groups: 1,
        batch_groups: groups,
    };
    Ok(convolution.apply(x, gradient, TensorType::new(x.dtype(), filter_shape)).reshape(&shape))
}
