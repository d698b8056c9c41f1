//! Contractions and sliding windows on `f32`, each arranged as strided views for one kernel.

use super::Kernel;

use super::planner::Planner;
use crate::error::Result;
use crate::fast::kernels::product::{Factor, Product};
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::sweep::Expression;
use crate::fast::view::View;
use crate::ir::axes::{other_axes, pick};
use crate::ir::{Op, OpKind};
use crate::limits::MAX_WINDOW_TAPS;
use crate::reference::Padding;
use crate::tensor::{DType, Tensor, element_count};

/// A left-hand side whose contiguous runs are shorter than this is copied first.
const LEAST_RUN: usize = 16;
/// Wider padding is that of a cumulative op, which the reference interpreter does in linear time.
const MOST_POOLING_PADDING: i64 = 16;

/// Axes of these sizes, along which each step is so many `strides`.
fn scaled(sizes: &[usize], strides: &[usize], steps: &[i64]) -> Vec<(usize, usize)> {
    let axis = |axis: usize| (sizes[axis], if sizes[axis] > 1 { strides[axis] * steps[axis] as usize } else { 0 });
    (0..sizes.len()).map(axis).collect()
}

fn with_axes(view: &View, axes: &[&[(usize, usize)]]) -> View {
    let (shape, strides) = axes.concat().into_iter().unzip();
    View { shape, strides, ..*view }
}

fn is_moderate(window: &[usize]) -> bool {
    element_count(window).is_some_and(|taps| taps <= MAX_WINDOW_TAPS as usize)
}

impl Planner<'_> {
    pub(super) fn dot(&mut self, op: &Op, lhs: &View, rhs: &View, shape: &[usize]) -> Result<View> {
        let arranged = |view: &View, side: &str, contracted_by_dot: usize| {
            let batch = op.attrs.axes(&format!("{side}_batching_dimensions"));
            let summed = match op.kind {
                OpKind::Dot => vec![contracted_by_dot],
                _ => op.attrs.axes(&format!("{side}_contracting_dimensions")),
            };
            let free = other_axes(view.shape.len(), &[&batch, &summed]);
            (view.select(&[&batch[..], &free, &summed].concat()), batch.len(), free.len())
        };
        let (mut lhs, mut batch, mut lhs_free) = arranged(lhs, "lhs", lhs.shape.len().saturating_sub(1));
        let (mut rhs, _, mut rhs_free) = arranged(rhs, "rhs", 0);
        if Factor::new(&rhs, batch, rhs_free).batch.single_stride() == Some(0) {
            // One matrix for the whole batch makes one taller product.
            rhs = rhs.select(&Vec::from_iter(batch..rhs.shape.len()));
            (lhs_free, batch) = (lhs_free + batch, 0);
        }
        if batch == 0
            && let Some(projected) = self.project(&lhs, &rhs, rhs_free, shape)?
        {
            return Ok(projected);
        }
        if Factor::new(&rhs, batch, rhs_free).free.count() == 1 {
            // A column of results has the layout of a row of them.
            (lhs, lhs_free, rhs, rhs_free) = (rhs, rhs_free, lhs, lhs_free);
        }
        let left = Factor::new(&lhs, batch, lhs_free);
        if left.run_length() < LEAST_RUN.min(left.depth.count()) {
            lhs = self.copy(&lhs)?;
        }
        self.product(lhs, lhs_free, rhs, [batch, rhs_free], shape)
    }

    /// Both sides have their batch axes, then their free axes, then those that are summed over.
    pub(super) fn product(
        &mut self,
        lhs: View,
        lhs_free: usize,
        mut rhs: View,
        ranks: [usize; 2],
        shape: &[usize],
    ) -> Result<View> {
        let [batch, rhs_free] = ranks;
        if !Factor::new(&rhs, batch, rhs_free).suits_the_right() {
            rhs = self.copy(&rhs)?;
        }
        let product =
            Product::matrices(self.isa, Factor::new(&lhs, batch, lhs_free), Factor::new(&rhs, batch, rhs_free));
        self.compute(Kernel::Product(Box::new(product)), &[lhs, rhs], DType::F32, shape)
    }

    pub(super) fn convolution(&mut self, op: &Op, lhs: &View, rhs: &View, shape: &[usize]) -> Result<Option<View>> {
        let (axis, spatial) = (|name| op.attrs.int(name).unwrap_or(0) as usize, shape.len() - 2);
        let around = |first, spatial, last| [vec![axis(first)], op.attrs.axes(spatial), vec![axis(last)]].concat();
        let output_axes = around("output_batch_dimension", "output_spatial_dimensions", "output_feature_dimension");
        // [batch, spatial.., feature] for the input and the result, and [output, spatial.., input] for the kernel.
        let mut input =
            lhs.select(&around("input_batch_dimension", "input_spatial_dimensions", "input_feature_dimension"));
        let kernel = rhs.select(&around(
            "kernel_output_feature_dimension",
            "kernel_spatial_dimensions",
            "kernel_input_feature_dimension",
        ));
        let sizes = pick(shape, &output_axes);
        let (groups, window, last) = (axis("feature_group_count").max(1), &kernel.shape[1..=spatial], spatial + 1);
        if axis("batch_group_count") > 1
            || op.attrs.ints_or("window_reversal", spatial, 0).contains(&1)
            || !is_moderate(window)
        {
            return Ok(None);
        }

        let (per_group, depth) = (sizes[last] / groups, kernel.shape[last]);
        let is_depthwise = groups > 1 && depth == 1;
        if is_depthwise && per_group > 1 {
            let repeated = input.broadcast(&[&input.shape[..], &[per_group]].concat(), &Vec::from_iter(0..=last));
            input = self.reshape(&repeated, &[&input.shape[..last], &[sizes[last]]].concat())?;
        }
        let unpadded = [Padding::default()];
        let zero = self.constant(Tensor::from_floats(DType::F32, [], &[0.0]));
        input = self.pad(
            &input,
            &zero,
            &[&unpadded[..], &Padding::of_window(&op.attrs, spatial, "lhs_dilation"), &unpadded].concat(),
        )?;
        if input.shape[last] > 1 && input.strides[last] != 1 {
            input = self.copy(&input)?;
        }
        let batch = [(sizes[0], input.strides[0])];
        let places = scaled(&sizes[1..last], &input.strides[1..], &op.attrs.ints_or("window_strides", spatial, 1));
        let taps = scaled(window, &input.strides[1..], &op.attrs.ints_or("rhs_dilation", spatial, 1));

        let result = if is_depthwise {
            self.depthwise(with_axes(&input, &[&batch, &places, &taps]), kernel, &sizes)?
        } else {
            let windows = with_axes(&input, &[&[(groups, depth)], &batch, &places, &taps, &[(depth, 1)]]);
            let mut grouped = kernel.select(&[&[0][..], &Vec::from_iter(0..=last)].concat());
            (grouped.shape[0], grouped.shape[1], grouped.strides[0]) =
                (groups, per_group, per_group * kernel.strides[0]);
            let by_group = [&[groups], &sizes[..last], &[per_group]].concat();
            let by_group = self.product(windows, last, grouped, [1, 1], &by_group)?;
            self.reshape(&by_group.select(&[Vec::from_iter(1..=last), vec![0, last + 1]].concat()), &sizes)?
        };
        Ok(Some(result.broadcast(shape, &output_axes)))
    }

    fn depthwise(&mut self, windows: View, mut kernel: View, shape: &[usize]) -> Result<View> {
        let (weights, rank) = (Factor::new(&kernel, 0, 1), kernel.shape.len());
        if !weights.suits_the_right() || kernel.strides[0] != 1 {
            let channels_last = self.copy(&kernel.select(&Vec::from_iter((1..rank).chain([0]))))?;
            kernel = channels_last.select(&Vec::from_iter([rank - 1].into_iter().chain(0..rank - 1)));
        }
        let product = Product::depthwise(Factor::new(&windows, 0, rank - 1), Factor::new(&kernel, 0, 1));
        self.compute(Kernel::Product(Box::new(product)), &[windows, kernel], DType::F32, shape)
    }

    pub(super) fn pooling(
        &mut self,
        op: &Op,
        reducer: Reducer,
        input: &View,
        initial: &View,
        shape: &[usize],
    ) -> Result<Option<View>> {
        let (window, rank) = (op.attrs.axes("window_dimensions"), shape.len());
        let padding = Padding::of_window(&op.attrs, rank, "base_dilations");
        let is_narrow = padding.iter().all(|axis| axis.low.max(axis.high) <= MOST_POOLING_PADDING);
        if !is_narrow || !is_moderate(&window) {
            return Ok(None);
        }
        let padded = self.pad(input, initial, &padding)?;
        let places = scaled(shape, &padded.strides, &op.attrs.ints_or("window_strides", rank, 1));
        let taps = scaled(&window, &padded.strides, &op.attrs.ints_or("window_dilations", rank, 1));
        let (outer, inner) = places.split_at(shape.iter().rposition(|&size| size > 1).unwrap_or(rank));
        let windows = Expression::identity(with_axes(&padded, &[outer, &taps, inner]));
        self.reduce(windows, &Vec::from_iter(outer.len()..outer.len() + rank), reducer, initial.clone()).map(Some)
    }
}
