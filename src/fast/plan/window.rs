//! Convolutions and pooling on `f32`, each arranged as strided views for one kernel.

use super::planner::Planner;
use super::product::Matrices;
use super::steps::Kernel;
use crate::error::Result;
use crate::fast::kernels::product::{Factor, Product, Sums};
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::sweep::Expression;
use crate::fast::kernels::unpool::Unpooling;
use crate::fast::view::{Axes, View};
use crate::ir::axes::pick;
use crate::ir::views::{Comparison, ConvDims, Direction, Order, PoolWindow, WindowAxis};
use crate::ir::{Op, OpKind};
use crate::limits::MAX_WINDOW_TAPS;
use crate::reference::Padding;
use crate::tensor::{DType, Tensor, element_count};

/// Wider padding is that of a cumulative op, which the reference interpreter does in linear time.
const MOST_POOLING_PADDING: i64 = 16;

/// The size and stride of axes along which each step is `factor` times one of `strides`.
fn scaled(
    sizes: &[usize],
    strides: &[usize],
    window: &[WindowAxis],
    factor: fn(&WindowAxis) -> i64,
) -> Vec<(usize, usize)> {
    let stride = |axis: usize| if sizes[axis] > 1 { strides[axis] * factor(&window[axis]) as usize } else { 0 };
    (0..sizes.len()).map(|axis| (sizes[axis], stride(axis))).collect()
}

fn with_axes(view: &View, axes: &[&[(usize, usize)]]) -> View {
    let (shape, strides) = axes.concat().into_iter().unzip();
    View { shape, strides, ..*view }
}

fn is_moderate(window: &[usize]) -> bool {
    element_count(window).is_some_and(|taps| taps <= MAX_WINDOW_TAPS as usize)
}

impl Planner<'_> {
    pub(super) fn convolution(
        &mut self,
        op: &Op,
        lhs: &View,
        rhs: &View,
        shape: &[usize],
        sums: Sums,
    ) -> Result<Option<View>> {
        let dims = ConvDims::of(op);
        let moves = WindowAxis::all_of(op);
        let output_axes = dims.output_order();
        // [batch, spatial.., feature] for the input and the result, and [output, spatial.., input] for the kernel.
        let mut input = lhs.select(&dims.input_order());
        let kernel = rhs.select(&[&[dims.kernel_output], &dims.kernel_spatial[..], &[dims.kernel_input]].concat());
        let sizes = pick(shape, &output_axes);
        let groups = dims.feature_groups;
        let last = shape.len() - 1;
        let window = &kernel.shape[1..last];
        if dims.batch_groups > 1 || moves.iter().any(|axis| axis.is_reversed) || !is_moderate(window) {
            return Ok(None);
        }

        if sums == Sums::Floats && groups == 1 && input.shape[0] > 1 && input.strides[0] == 1 {
            let result = self.filter_gradient(&input, &kernel, &moves, &sizes)?;
            return Ok(Some(result.broadcast(shape, &output_axes)));
        }

        let per_group = sizes[last] / groups;
        let depth = kernel.shape[last];
        let is_exact = sums == Sums::Floats || window.iter().product::<usize>() <= Sums::MOST_EXACT_DEPTH;
        let is_depthwise = groups > 1 && depth == 1 && is_exact;
        if is_depthwise && per_group > 1 {
            let repeated = input.broadcast(&[&input.shape[..], &[per_group]].concat(), &Vec::from_iter(0..=last));
            input = self.reshape(&repeated, &[&input.shape[..last], &[sizes[last]]].concat())?;
        }
        let unpadded = [Padding::default()];
        let zero = self.constant(Tensor::from_floats(DType::F32, [], &[0.0]));
        input = self.pad(&input, &zero, &[&unpadded[..], &Padding::of_window(&moves), &unpadded].concat())?;
        if input.shape[last] > 1 && input.strides[last] != 1 {
            input = self.copy(&input)?;
        }
        let batch = [(sizes[0], input.strides[0])];
        let places = scaled(&sizes[1..last], &input.strides[1..], &moves, |axis| axis.stride);
        let taps = scaled(window, &input.strides[1..], &moves, |axis| axis.window_dilation);

        let result = if is_depthwise {
            self.depthwise(with_axes(&input, &[&batch, &places, &taps]), kernel, &sizes, sums)?
        } else {
            let windows = with_axes(&input, &[&[(groups, depth)], &batch, &places, &taps, &[(depth, 1)]]);
            let mut grouped = kernel.select(&[&[0][..], &Vec::from_iter(0..=last)].concat());
            grouped.shape[..2].copy_from_slice(&[groups, per_group]);
            grouped.strides[0] = per_group * kernel.strides[0];
            let by_group = [&[groups], &sizes[..last], &[per_group]].concat();
            let windows = Matrices { view: windows, batch_rank: 1, free_rank: last };
            let by_group =
                self.product(windows, Matrices { view: grouped, batch_rank: 1, free_rank: 1 }, &by_group, sums)?;
            self.reshape(&by_group.select(&[Vec::from_iter(1..=last), vec![0, last + 1]].concat()), &sizes)?
        };
        Ok(Some(result.broadcast(shape, &output_axes)))
    }

    /// A convolution whose batch is the contiguous axis. The gradient of a filter is one: its batch is an image's
    /// channels, and its window is as large as the image, so a window's rows make the long runs.
    fn filter_gradient(&mut self, input: &View, kernel: &View, moves: &[WindowAxis], sizes: &[usize]) -> Result<View> {
        /// Windows with shorter runs than this are copied out.
        const LEAST_RUN: usize = 4;
        let last = sizes.len() - 1;
        let features_second: Vec<usize> = [0, last].into_iter().chain(1..last).collect();
        let (planes, kernel) = (input.select(&features_second), kernel.select(&features_second));
        let zero = self.constant(Tensor::from_floats(DType::F32, [], &[0.0]));
        let planes = self.pad(&planes, &zero, &[&[Padding::default(); 2][..], &Padding::of_window(moves)].concat())?;
        let is_dilated = moves.last().is_some_and(|axis| axis.window_dilation > 1);
        let planes = if is_dilated { planes } else { self.whole(&planes)? };

        let [batch, features] = [0, 1].map(|axis| [(planes.shape[axis], planes.strides[axis])]);
        let places = scaled(&sizes[1..last], &planes.strides[2..], moves, |axis| axis.stride);
        let taps = scaled(&kernel.shape[2..], &planes.strides[2..], moves, |axis| axis.window_dilation);
        let mut windows = with_axes(&planes, &[&places, &batch, &features, &taps]);
        if Factor::new(&windows, 0, last).run_length() < LEAST_RUN {
            windows = self.copy(&windows)?;
        }
        let windows = Matrices { view: windows, batch_rank: 0, free_rank: last };
        let places_first = [&sizes[1..last], &[sizes[0], sizes[last]]].concat();
        let result =
            self.product(windows, Matrices { view: kernel, batch_rank: 0, free_rank: 1 }, &places_first, Sums::Floats)?;
        Ok(result.select(&Vec::from_iter([last - 1].into_iter().chain(0..last - 1).chain([last]))))
    }

    /// A `select_and_scatter` without padding that adds at each window's first maximum.
    pub(super) fn unpooling(&mut self, op: &Op, operands: &[View]) -> Result<Option<View>> {
        let window: Vec<usize> = PoolWindow::of(op).sizes.into_iter().map(|size| size as usize).collect();
        let moves = WindowAxis::all_of(op);
        let [select, scatter] = &op.regions[..] else { return Ok(None) };
        let keeps_maximum =
            select.as_binary_op().filter(|only| only.kind == OpKind::Compare && only.operands == select.args);
        let keeps_maximum = keeps_maximum.map(Comparison::of).is_some_and(|comparison| {
            comparison.direction == Direction::Ge && matches!(comparison.order, Order::Natural | Order::Float)
        });
        let is_plain = keeps_maximum
            && scatter.as_binary_op().is_some_and(|only| only.kind == OpKind::Add)
            && op.operands.iter().chain(&scatter.args).all(|&value| self.dtype(value) == Some(DType::F32))
            && moves.iter().all(|axis| axis.low == 0 && axis.high == 0);
        if !is_plain || !is_moderate(&window) {
            return Ok(None);
        }
        let (input, source, initial) = (self.whole(&operands[0])?, self.whole(&operands[1])?, operands[2].clone());
        let moving =
            (0..window.len()).rposition(|axis| window[axis] > 1 || moves[axis].stride > 1).map_or(0, |axis| axis + 1);
        let taps = Axes::merged(scaled(&window, &input.strides, &moves, |_| 1));
        let unpooling = Unpooling {
            starts: Axes::merged(scaled(&source.shape[..moving], &input.strides, &moves, |axis| axis.stride)),
            taps: taps.offsets(0).take(taps.count()).collect(),
            lanes: input.shape[moving..].iter().product(),
            input: input.clone(),
            source: source.clone(),
            initial: initial.clone(),
        };
        let shape = input.shape.clone();
        self.compute(Kernel::Unpool(unpooling), &[input, source, initial], DType::F32, &shape).map(Some)
    }

    fn depthwise(&mut self, windows: View, mut kernel: View, shape: &[usize], sums: Sums) -> Result<View> {
        let weights = Factor::new(&kernel, 0, 1);
        let rank = kernel.shape.len();
        if !weights.suits_the_right() || kernel.strides[0] != 1 {
            let channels_last = self.copy(&kernel.select(&Vec::from_iter((1..rank).chain([0]))))?;
            kernel = channels_last.select(&Vec::from_iter([rank - 1].into_iter().chain(0..rank - 1)));
        }
        let product = Product::depthwise(Factor::new(&windows, 0, rank - 1), Factor::new(&kernel, 0, 1), sums);
        self.compute(Kernel::Product(Box::new(product)), &[windows, kernel], sums.dtype(), shape)
    }

    pub(super) fn pooling(
        &mut self,
        op: &Op,
        reducer: Reducer,
        input: &View,
        initial: &View,
        shape: &[usize],
    ) -> Result<Option<View>> {
        let window: Vec<usize> = PoolWindow::of(op).sizes.into_iter().map(|size| size as usize).collect();
        let moves = WindowAxis::all_of(op);
        let rank = shape.len();
        let padding = Padding::of_window(&moves);
        let is_narrow = padding.iter().all(|axis| axis.low.max(axis.high) <= MOST_POOLING_PADDING);
        if !is_narrow || !is_moderate(&window) {
            return Ok(None);
        }
        let padded = self.pad(input, initial, &padding)?;
        let places = scaled(shape, &padded.strides, &moves, |axis| axis.stride);
        let taps = scaled(&window, &padded.strides, &moves, |axis| axis.window_dilation);
        let (outer, inner) = places.split_at(shape.iter().rposition(|&size| size > 1).unwrap_or(rank));
        let windows = Expression::identity(with_axes(&padded, &[outer, &taps, inner]));
        self.reduce(windows, &Vec::from_iter(outer.len()..outer.len() + rank), reducer, initial.clone()).map(Some)
    }
}
