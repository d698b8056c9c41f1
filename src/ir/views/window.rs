//! The attributes of ops that slide a window: convolutions, `reduce_window` and `select_and_scatter`.

use crate::ir::{Op, OpKind};

view! {
    ConvDims for Convolution | DynamicConv {
        input_batch: usize, INPUT_BATCH = "input_batch_dimension";
        input_feature: usize, INPUT_FEATURE = "input_feature_dimension";
        input_spatial: Vec<usize>, INPUT_SPATIAL = "input_spatial_dimensions";
        kernel_input: usize, KERNEL_INPUT = "kernel_input_feature_dimension";
        kernel_output: usize, KERNEL_OUTPUT = "kernel_output_feature_dimension";
        kernel_spatial: Vec<usize>, KERNEL_SPATIAL = "kernel_spatial_dimensions";
        output_batch: usize, OUTPUT_BATCH = "output_batch_dimension";
        output_feature: usize, OUTPUT_FEATURE = "output_feature_dimension";
        output_spatial: Vec<usize>, OUTPUT_SPATIAL = "output_spatial_dimensions";
        feature_groups: usize, FEATURE_GROUPS = "feature_group_count";
        batch_groups: usize, BATCH_GROUPS = "batch_group_count";
    }
}

impl ConvDims {
    /// The input's axes as `[batch, spatial.., feature]`.
    pub fn input_order(&self) -> Vec<usize> {
        [&[self.input_batch], &self.input_spatial[..], &[self.input_feature]].concat()
    }

    /// The kernel's axes as `[spatial.., input feature, output feature]`.
    pub fn kernel_order(&self) -> Vec<usize> {
        [&self.kernel_spatial[..], &[self.kernel_input, self.kernel_output]].concat()
    }

    /// The result's axes as `[batch, spatial.., feature]`.
    pub fn output_order(&self) -> Vec<usize> {
        [&[self.output_batch], &self.output_spatial[..], &[self.output_feature]].concat()
    }
}

view! {
    /// A convolution's window as it is written: an empty list stands for the default. [`WindowAxis`] fills those in.
    ConvWindow for Convolution | DynamicConv {
        strides: Vec<i64>, STRIDES = "window_strides";
        padding: Vec<[i64; 2]>, PADDING = "padding";
        input_dilations: Vec<i64>, INPUT_DILATIONS = "lhs_dilation";
        window_dilations: Vec<i64>, WINDOW_DILATIONS = "rhs_dilation";
        is_reversed: Vec<bool>, IS_REVERSED = "window_reversal";
    }
}

view! {
    /// A reduction's window as it is written: an empty list stands for the default. [`WindowAxis`] fills those in.
    PoolWindow for ReduceWindow | SelectAndScatter {
        sizes: Vec<i64>, SIZES = "window_dimensions";
        strides: Vec<i64>, STRIDES = "window_strides";
        padding: Vec<[i64; 2]>, PADDING = "padding";
        input_dilations: Vec<i64>, INPUT_DILATIONS = "base_dilations";
        window_dilations: Vec<i64>, WINDOW_DILATIONS = "window_dilations";
    }
}

/// Strides or dilations in their shortest written form.
pub fn unless_all_ones(factors: &[i64]) -> Vec<i64> {
    if factors.iter().all(|&factor| factor == 1) { vec![] } else { factors.to_vec() }
}

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    pub stride: i64,
    /// The padding before and after the input. Either may be negative.
    pub low: i64,
    pub high: i64,
    pub input_dilation: i64,
    pub window_dilation: i64,
    pub is_reversed: bool,
}

impl WindowAxis {
    /// One for each spatial axis of a convolution, or for each axis of another op with a window.
    pub fn all_of(op: &Op) -> Vec<Self> {
        match op.kind {
            OpKind::Convolution | OpKind::DynamicConv => ConvWindow::of(op).axes(ConvDims::of(op).input_spatial.len()),
            _ => PoolWindow::of(op).axes(),
        }
    }
}

impl ConvWindow {
    fn axes(&self, count: usize) -> Vec<WindowAxis> {
        // A list of another length counts as absent.
        fn entry<T: Copy>(list: &[T], axis: usize, count: usize) -> Option<T> {
            (list.len() == count).then(|| list[axis])
        }
        let along = |axis| {
            let [low, high] = entry(&self.padding, axis, count).unwrap_or([0, 0]);
            WindowAxis {
                stride: entry(&self.strides, axis, count).unwrap_or(1),
                low,
                high,
                input_dilation: entry(&self.input_dilations, axis, count).unwrap_or(1),
                window_dilation: entry(&self.window_dilations, axis, count).unwrap_or(1),
                is_reversed: entry(&self.is_reversed, axis, count).unwrap_or(false),
            }
        };
        (0..count).map(along).collect()
    }
}

impl PoolWindow {
    pub fn axes(self) -> Vec<WindowAxis> {
        let Self { sizes, strides, padding, input_dilations, window_dilations } = self;
        ConvWindow { strides, padding, input_dilations, window_dilations, is_reversed: vec![] }.axes(sizes.len())
    }
}
