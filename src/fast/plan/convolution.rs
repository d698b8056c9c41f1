//! Convolutions on `f32` and `i8`: which kernel takes each, and the views that it reads.

use super::planner::Planner;
use super::product::Matrices;
use super::steps::Kernel;
use super::window::{is_moderate, scaled, with_axes};
use crate::error::Result;
use crate::fast::kernels::assemble::Piece;
use crate::fast::kernels::product::{Factor, Sums};
use crate::fast::kernels::stencil::Combination;
use crate::fast::kernels::winograd::{self, Images, Winograd};
use crate::fast::view::View;
use crate::ir::Op;
use crate::ir::axes::pick;
use crate::ir::views::{ConvDims, WindowAxis};
use crate::reference::Padding;
use crate::tensor::strided::Layout;
use crate::tensor::{DType, element_count};

/// So many products of two `i8`s add up exactly in an `f32`.
const MOST_EXACT_TAPS: usize = 1 << 10;
/// A transposed convolution with more phases than this multiplies its zeros.
const MOST_PHASES: usize = 64;
/// With fewer channels, Winograd's evaluations cost more than they save. With fewer tiles, so does reading its filters.
const LEAST_WINOGRAD_CHANNELS: usize = 32;
const LEAST_WINOGRAD_TILES: usize = 12;
/// A convolution with fewer products is quick anyway, and is spared the larger error.
const LEAST_WINOGRAD_PRODUCTS: usize = 1 << 24;
/// Bounds the working memory of a thread.
const MOST_WINOGRAD_INPUTS: usize = 1024;

#[derive(Clone)]
struct Convolution {
    /// As `[batch, spatial.., feature]`.
    input: View,
    /// As `[output, spatial.., input]`.
    kernel: View,
    moves: Vec<WindowAxis>,
    /// The result's, in the order of the input's.
    sizes: Vec<usize>,
    groups: usize,
    sums: Sums,
}

impl Convolution {
    fn window(&self) -> &[usize] {
        &self.kernel.shape[1..self.sizes.len() - 1]
    }

    fn is_transposed(&self) -> bool {
        let spreads: Vec<usize> = self.moves.iter().map(|axis| axis.input_dilation as usize).collect();
        let moves_by_one =
            |axis: &WindowAxis| axis.input_dilation == 1 || axis.stride == 1 && axis.window_dilation == 1;
        element_count(&spreads).is_some_and(|phases| (2..=MOST_PHASES).contains(&phases))
            && self.moves.iter().all(moves_by_one)
    }

    /// What gives every so many results of a transposed convolution, from these on. The window meets the inserted zeros
    /// with the same taps at all of them, so it does without those. `None` if no taps are left.
    fn phase(&self, starts: &[usize]) -> Option<Self> {
        let mut phase = self.clone();
        let (mut first_taps, mut steps) = (vec![0; starts.len()], vec![1; starts.len()]);
        let mut kernel_shape = self.kernel.shape.clone();
        for (axis, moves) in (1..).zip(&mut phase.moves).filter(|(_, moves)| moves.input_dilation > 1) {
            let (spread, start) = (moves.input_dilation, starts[axis] as i64);
            let first_tap = (moves.low - start).rem_euclid(spread);
            (first_taps[axis], steps[axis]) = (first_tap as usize, spread as usize);
            kernel_shape[axis] = kernel_shape[axis].saturating_sub(first_taps[axis]).div_ceil(steps[axis]);
            phase.sizes[axis] = (self.sizes[axis] - starts[axis]).div_ceil(steps[axis]);
            let low = (moves.low - start - first_tap) / spread;
            let high = (phase.sizes[axis] + kernel_shape[axis]) as i64 - 1 - self.input.shape[axis] as i64 - low;
            *moves = WindowAxis { low, high, input_dilation: 1, ..*moves };
        }
        phase.kernel = self.kernel.slice(&first_taps, &steps, &kernel_shape);
        (!kernel_shape.contains(&0)).then_some(phase)
    }

    fn suits_winograd(&self) -> bool {
        let (&[batch, height, width, outputs], &[_, 3, 3, inputs]) = (&self.sizes[..], &self.kernel.shape[..]) else {
            return false;
        };
        let tiles = batch * height.div_ceil(winograd::SIDE) * width.div_ceil(winograd::SIDE);
        let has_room =
            |channels: usize| channels >= LEAST_WINOGRAD_CHANNELS && channels.is_multiple_of(winograd::CHANNEL_UNIT);
        let taps = batch * height * width * winograd::WINDOW.pow(2);
        self.moves.iter().all(|axis| [axis.stride, axis.input_dilation, axis.window_dilation] == [1; 3])
            && (self.groups, self.sums) == (1, Sums::Floats)
            && has_room(inputs)
            && has_room(outputs)
            && tiles >= LEAST_WINOGRAD_TILES
            && 2 * tiles * winograd::PAIRS <= taps
            && taps.saturating_mul(inputs * outputs) >= LEAST_WINOGRAD_PRODUCTS
            && inputs <= MOST_WINOGRAD_INPUTS
    }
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
        let convolution = Convolution {
            input: lhs.select(&dims.input_order()),
            kernel: rhs.select(&[&[dims.kernel_output], &dims.kernel_spatial[..], &[dims.kernel_input]].concat()),
            moves: WindowAxis::all_of(op),
            sizes: pick(shape, &dims.output_order()),
            groups: dims.feature_groups,
            sums,
        };
        let is_plain = |axis: &WindowAxis| {
            !axis.is_reversed && i32::try_from(axis.low).is_ok() && i32::try_from(axis.high).is_ok()
        };
        if dims.batch_groups > 1 || !convolution.moves.iter().all(is_plain) || !is_moderate(convolution.window()) {
            return Ok(None);
        }
        Ok(Some(self.convolve(&convolution)?.broadcast(shape, &dims.output_order())))
    }

    fn convolve(&mut self, convolution: &Convolution) -> Result<View> {
        let Convolution { input, kernel, groups, sums, .. } = convolution;
        let is_exact = *sums == Sums::Floats || convolution.window().iter().product::<usize>() <= MOST_EXACT_TAPS;
        if *sums == Sums::Floats && *groups == 1 && input.shape[0] > 1 && input.strides[0] == 1 {
            self.filter_gradient(convolution)
        } else if convolution.is_transposed() {
            self.by_phases(convolution)
        } else if *groups > 1 && kernel.shape.last() == Some(&1) && is_exact {
            self.depthwise(convolution)
        } else if convolution.suits_winograd() {
            self.winograd(convolution)
        } else {
            self.as_product(convolution)
        }
    }

    fn as_product(&mut self, convolution: &Convolution) -> Result<View> {
        let Convolution { mut input, mut kernel, ref moves, ref sizes, groups, sums } = convolution.clone();
        let last = sizes.len() - 1;
        if sums == Sums::Integers {
            let places = &convolution.input.shape[..last];
            let by_group = self.reshape(&input, &[places, &[groups, kernel.shape[last]]].concat())?;
            let by_group = self.in_whole_groups(&by_group)?;
            kernel = self.in_whole_groups(&kernel)?;
            input = self.reshape(&by_group, &[places, &[groups * kernel.shape[last]]].concat())?;
        }
        let unpadded = [Padding::default()];
        input = self.pad_with_zeros(&input, &[&unpadded[..], &Padding::of_window(moves), &unpadded].concat())?;
        input = if sums == Sums::Integers { self.grouped(&input)? } else { self.with_channels_together(input)? };
        let (depth, per_group) = (input.shape[last] / groups, sizes[last] / groups);
        let batch = [(sizes[0], input.strides[0])];
        let places = scaled(&sizes[1..last], &input.strides[1..], moves, |axis| axis.stride);
        let taps = scaled(convolution.window(), &input.strides[1..], moves, |axis| axis.window_dilation);
        let windows = with_axes(&input, &[&[(groups, depth)], &batch, &places, &taps, &[(depth, 1)]]);
        let mut grouped = kernel.select(&[&[0][..], &Vec::from_iter(0..=last)].concat());
        grouped.shape[..2].copy_from_slice(&[groups, per_group]);
        grouped.strides[0] = per_group * kernel.strides[0];
        let by_group = [&[groups], &sizes[..last], &[per_group]].concat();
        let windows = Matrices { view: windows, batch_rank: 1, free_rank: last };
        let by_group =
            self.product(windows, Matrices { view: grouped, batch_rank: 1, free_rank: 1 }, &by_group, sums)?;
        self.reshape(&by_group.select(&[Vec::from_iter(1..=last), vec![0, last + 1]].concat()), sizes)
    }

    /// Integers are summed as floats.
    fn depthwise(&mut self, Convolution { input, kernel, moves, sizes, groups, sums }: &Convolution) -> Result<View> {
        let last = sizes.len() - 1;
        let mut input = self.convert(input.clone(), DType::F32)?;
        if sizes[last] > *groups {
            let repeated =
                input.broadcast(&[&input.shape[..], &[sizes[last] / groups]].concat(), &Vec::from_iter(0..=last));
            input = self.reshape(&repeated, &[&input.shape[..last], &[sizes[last]]].concat())?;
        }
        let weights = self.convert(kernel.select(&Vec::from_iter((1..=last).chain([0]))), DType::F32)?;
        // In a mapped file they may straddle cache lines.
        let weights = self.copy(&weights)?;
        let windows = self.windows(input, 0.0, &kernel.shape[1..last], moves.clone(), sizes)?;
        let result = self.stencil(windows, Combination::WeightedSum(weights.slot), sizes)?;
        self.convert(result, sums.dtype())
    }

    fn winograd(&mut self, Convolution { input, kernel, moves, sizes, .. }: &Convolution) -> Result<View> {
        let mut moves = moves.clone();
        let input = self.before_padding(input.clone(), &mut 0.0, &mut moves, |fill| fill.to_bits() == 0);
        let input = self.with_channels_together(input)?;
        let kernel = self.whole(&kernel.select(&[1, 2, 3, 0]))?;
        let images = Images {
            input: input.clone(),
            padding: [moves[0].low, moves[1].low],
            result_shape: [sizes[0], sizes[1], sizes[2], sizes[3]],
            kernel: kernel.slot,
        };
        let winograd = Kernel::Winograd(Box::new(Winograd::new(self.isa, images)));
        self.compute(winograd, &[input, kernel], DType::F32, sizes)
    }

    /// A transposed convolution as plain ones, whose results are interleaved.
    fn by_phases(&mut self, convolution: &Convolution) -> Result<View> {
        let Convolution { moves, sizes, sums, .. } = convolution;
        let spreads = moves.iter().map(|axis| axis.input_dilation as usize);
        let steps: Vec<usize> = [1].into_iter().chain(spreads).chain([1]).collect();
        let counts: Vec<usize> = steps.iter().zip(sizes).map(|(&step, &size)| step.min(size)).collect();
        let strides = Layout::dense(&counts).strides;
        let (mut pieces, mut has_gaps) = (Vec::new(), false);
        for index in 0..counts.iter().product() {
            let starts: Vec<usize> =
                counts.iter().zip(&strides).map(|(count, &stride)| index / stride as usize % count).collect();
            match convolution.phase(&starts) {
                Some(phase) => pieces.push(Piece { source: self.convolve(&phase)?, starts, steps: steps.clone() }),
                None => has_gaps = true,
            }
        }
        if has_gaps {
            pieces.insert(0, Piece::at_origin(self.number(sums.dtype(), 0.0).broadcast(sizes, &[])));
        }
        self.assemble(pieces, sums.dtype(), sizes)
    }

    /// A convolution whose batch is the contiguous axis. The gradient of a filter is one: its batch is an image's
    /// channels, and its window is as large as the image, so a window's rows make the long runs.
    fn filter_gradient(&mut self, Convolution { input, kernel, moves, sizes, .. }: &Convolution) -> Result<View> {
        /// Windows with shorter runs than this are copied out.
        const LEAST_RUN: usize = 4;
        let last = sizes.len() - 1;
        let features_second: Vec<usize> = [0, last].into_iter().chain(1..last).collect();
        let (planes, kernel) = (input.select(&features_second), kernel.select(&features_second));
        let planes =
            self.pad_with_zeros(&planes, &[&[Padding::default(); 2][..], &Padding::of_window(moves)].concat())?;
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
}
