//! Convolutions and their gradients.

use super::{Expr, Geometry, Padding, PaddingMode, Sliding, Window};
use crate::error::Result;
use crate::ir::axes::pick;
use crate::ir::views::{ConvDims, ConvWindow, unless_all_ones};
use crate::ir::{Dim, OpKind, TensorType};

/// Which axis is which: for a kernel, `outer` is its output feature and `inner` its input feature.
#[derive(Clone)]
pub struct ConvAxes {
    pub outer: usize,
    pub inner: usize,
    pub spatial: Vec<usize>,
}

impl ConvAxes {
    pub fn new(outer: i64, inner: i64, spatial: &[i64]) -> Self {
        Self {
            outer: outer as usize,
            inner: inner as usize,
            spatial: spatial.iter().map(|&axis| axis as usize).collect(),
        }
    }

    pub fn swapped(&self) -> Self {
        Self { outer: self.inner, inner: self.outer, spatial: self.spatial.clone() }
    }

    fn of<T: Clone>(&self, per_axis: &[T]) -> Vec<T> {
        pick(per_axis, &self.spatial)
    }
}

/// A `stablehlo.convolution`. The lists have an entry for each spatial axis.
pub struct Convolution {
    pub input: ConvAxes,
    pub kernel: ConvAxes,
    pub output: ConvAxes,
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

/// How a network's layer convolves. The lists have an entry for every axis of the input.
pub struct ConvSettings {
    pub channel_axis: usize,
    /// Whether the filter is `[.., channels, multiplier]`, with a group for each channel.
    pub is_depthwise: bool,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: PaddingMode,
}

/// The convolution of a batch-first input with a filter `[spatial.., inputs, outputs]`, for given shapes.
pub struct ConvLayer {
    data: ConvAxes,
    filter: ConvAxes,
    /// As the caller has it.
    filter_shape: Vec<Dim>,
    /// With a depthwise filter as one of `channels` groups.
    grouped_filter_shape: Vec<Dim>,
    pub groups: i64,
    pub geometry: Geometry,
}

fn fixed(size: &Dim) -> Result<i64> {
    size.as_static().ok_or_else(|| error!(Unsupported, "the filter's shape or the input's channel count is dynamic"))
}

impl ConvLayer {
    pub fn new(input: &[Dim], filter_shape: &[Dim], settings: ConvSettings) -> Result<Self> {
        let ConvSettings { channel_axis, is_depthwise, strides, dilations, padding } = settings;
        let rank = input.len();
        let filter_rank = filter_shape.len();
        ensure!(
            rank >= 3 && filter_rank == rank,
            "an input of rank {rank} does not fit a filter of rank {filter_rank}"
        );
        let spatial = (1..rank).filter(|&axis| axis != channel_axis).collect();
        let data = ConvAxes { outer: 0, inner: channel_axis, spatial };
        let filter = ConvAxes { outer: rank - 1, inner: rank - 2, spatial: (0..rank - 2).collect() };

        let mut grouped = filter_shape.to_vec();
        let mut channels = &input[channel_axis];
        if is_depthwise {
            channels = &filter_shape[filter.inner];
            grouped[filter.inner] = Dim::ONE;
            grouped[filter.outer] = Dim::product(&filter_shape[filter.inner..]);
        }
        let groups = fixed(&channels.floor_div(grouped[filter.inner].greater(1)))?.max(1);

        let mut sizes = vec![1; rank];
        for (&axis, size) in data.spatial.iter().zip(filter_shape) {
            sizes[axis] = fixed(size)?;
        }
        let mut geometry = Geometry::new(input, Sliding { sizes, strides, dilations, padding })?;
        let Window { strides, dilations, padding, .. } = &geometry.window;
        let is_still = |axis: usize| strides[axis] == 1 && dilations[axis] == 1 && padding[axis] == Padding::NONE;
        ensure!(
            is_still(0) && is_still(channel_axis),
            "the batch and channel axes cannot be strided, dilated or padded"
        );
        geometry.output[channel_axis] = grouped[filter.outer].clone();
        Ok(Self { data, filter, filter_shape: filter_shape.to_vec(), grouped_filter_shape: grouped, groups, geometry })
    }

    pub fn apply<'b>(&self, x: Expr<'b>, filter: Expr<'b>) -> Expr<'b> {
        let Window { strides, dilations, padding, .. } = &self.geometry.window;
        let convolution = Convolution {
            input: self.data.clone(),
            kernel: self.filter.clone(),
            output: self.data.clone(),
            strides: self.data.of(strides),
            padding: self.data.of(padding),
            kernel_dilations: self.data.of(dilations),
            feature_groups: self.groups,
            batch_groups: 1,
        };
        let result = TensorType::new(x.dtype(), self.geometry.output.clone());
        convolution.apply(x, filter.reshape(&self.grouped_filter_shape), result)
    }

    /// Convolves the output's gradient, with its strides' gaps put back, with the mirrored filter.
    pub fn input_gradient<'b>(&self, filter: Expr<'b>, gradient: Expr<'b>) -> Result<Expr<'b>> {
        let Geometry { input, window, output } = &self.geometry;
        let given = gradient.shape();
        let fits = given.len() == output.len() && given.iter().zip(output).all(|(a, b)| a.meet(b).is_some());
        ensure!(fits, "the gradient is {given:?}, but an input of {input:?} gives {output:?}");
        let convolution = Convolution {
            input: self.data.clone(),
            kernel: self.filter.swapped(),
            output: self.data.clone(),
            strides: vec![1; self.data.spatial.len()],
            padding: self.data.spatial.iter().map(|&axis| self.geometry.transposed_padding(axis)).collect(),
            kernel_dilations: self.data.of(&window.dilations),
            feature_groups: self.groups,
            batch_groups: 1,
        };
        let mirrored = self.regrouped(filter).reverse(&self.filter.spatial);
        Ok(convolution.apply(gradient, mirrored, TensorType::new(gradient.dtype(), input.clone())))
    }

    /// Each group's outputs become its inputs: `[.., in, groups * out]` to `[.., groups * in, out]`.
    fn regrouped<'b>(&self, filter: Expr<'b>) -> Expr<'b> {
        let shape = &self.grouped_filter_shape;
        if self.groups == 1 {
            return filter.reshape(shape);
        }
        let ConvAxes { inner, outer, .. } = self.filter;
        let split = [&shape[..outer], &[self.groups.into(), shape[outer].floor_div(self.groups)]].concat();
        filter.reshape(&split).move_axis(outer, inner).merge_axes(inner..outer + 1)
    }

    /// Convolves the input with the output's gradient, summing over the batch.
    pub fn filter_gradient<'b>(&self, x: Expr<'b>, gradient: Expr<'b>) -> Expr<'b> {
        let Window { sizes, strides, dilations, padding } = &self.geometry.window;
        let around = |&axis: &usize| {
            let needed = self.geometry.strided_output(axis) + (sizes[axis] - 1) * dilations[axis];
            Padding::edges(&padding[axis].low, needed - x.dim(axis) - &padding[axis].low)
        };
        let convolution = Convolution {
            input: self.data.swapped(),
            kernel: self.data.swapped(),
            output: self.filter.swapped(),
            strides: self.data.of(dilations),
            padding: self.data.spatial.iter().map(around).collect(),
            kernel_dilations: self.data.of(strides),
            feature_groups: 1,
            batch_groups: self.groups,
        };
        let result = TensorType::new(x.dtype(), self.grouped_filter_shape.clone());
        convolution.apply(x, gradient, result).reshape(&self.filter_shape)
    }
}
