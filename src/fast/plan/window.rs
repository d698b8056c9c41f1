//! Windows that slide over `f32`s: pooling, and what it shares with convolutions.

use super::planner::{Padded, Planner};
use super::steps::Kernel;
use crate::error::Result;
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::stencil::{Combination, Lines, MOST_PADDED_TAPS, Slide, Stencil, Windows};
use crate::fast::kernels::sweep::Expression;
use crate::fast::kernels::unpool::Unpooling;
use crate::fast::view::{Axes, View, dense_strides};
use crate::ir::views::{Comparison, Direction, Order, PoolWindow, WindowAxis};
use crate::ir::{Op, OpKind};
use crate::limits::MAX_WINDOW_TAPS;
use crate::reference::Padding;
use crate::tensor::{DType, element_count};

/// Wider padding is that of a cumulative op, which the reference interpreter does in linear time.
const MOST_POOLING_PADDING: i64 = 16;

/// The size and stride of axes along which each step is `factor` times one of `strides`.
pub fn scaled(
    sizes: &[usize],
    strides: &[usize],
    window: &[WindowAxis],
    factor: fn(&WindowAxis) -> i64,
) -> Vec<(usize, usize)> {
    let stride = |axis: usize| if sizes[axis] > 1 { strides[axis] * factor(&window[axis]) as usize } else { 0 };
    (0..sizes.len()).map(|axis| (sizes[axis], stride(axis))).collect()
}

pub fn with_axes(view: &View, axes: &[&[(usize, usize)]]) -> View {
    let (shape, strides) = axes.concat().into_iter().unzip();
    View { shape, strides, ..*view }
}

pub fn is_moderate(window: &[usize]) -> bool {
    element_count(window).is_some_and(|taps| taps <= MAX_WINDOW_TAPS as usize)
}

/// For each place of the window, row-major, a bit for each of its taps that is inside an input of these sizes.
fn taps_inside(sizes: &[usize], window: &[usize], moves: &[WindowAxis], places: &[usize]) -> Vec<u64> {
    let (taps, tap_strides) = (window.iter().product::<usize>(), dense_strides(window));
    let mut masks = vec![u64::MAX];
    for (axis, moves) in moves.iter().enumerate() {
        let at_place = |place: usize| {
            let is_inside = |tap: &usize| {
                let along = (tap / tap_strides[axis] % window[axis]) as i128 * i128::from(moves.window_dilation);
                let index = place as i128 * i128::from(moves.stride) + along - i128::from(moves.low);
                (0..sizes[axis] as i128).contains(&index)
            };
            (0..taps).filter(is_inside).fold(0u64, |mask, tap| mask | 1 << tap)
        };
        let along: Vec<u64> = (0..places[axis]).map(at_place).collect();
        masks = masks.iter().flat_map(|outer| along.iter().map(move |inner| outer & inner)).collect();
    }
    masks
}

impl Planner<'_> {
    pub(super) fn with_channels_together(&mut self, input: View) -> Result<View> {
        let last = input.shape.len() - 1;
        if input.shape[last] > 1 && input.strides[last] != 1 { self.copy(&input) } else { Ok(input) }
    }

    /// If a `pad` made the images, and the windows' own padding can do its work, then what it padded.
    pub(super) fn before_padding(
        &self,
        images: View,
        fill: &mut f32,
        moves: &mut [WindowAxis],
        may_fill: impl Fn(f32) -> bool,
    ) -> View {
        let Some(Padded { source, fill: own, padding }) = self.pads.get(&images) else { return images };
        let [batch, spatial @ .., channels] = &padding[..] else { return images };
        let own_padding = Padding::of_window(moves);
        let only_widens =
            spatial.iter().chain(&own_padding).all(|axis| axis.low.min(axis.high) >= 0 && axis.interior == 0);
        let has_one_fill =
            own.to_bits() == fill.to_bits() || own_padding.iter().all(|axis| *axis == Padding::default());
        if [*batch, *channels] != [Padding::default(); 2] || !only_widens || !has_one_fill || !may_fill(*own) {
            return images;
        }
        *fill = *own;
        for (moves, padding) in moves.iter_mut().zip(spatial) {
            (moves.low, moves.high) = (moves.low.saturating_add(padding.low), moves.high.saturating_add(padding.high));
        }
        source.clone()
    }

    /// The windows over `[batch, spatial.., channels]` that give a result of this shape.
    pub(super) fn windows(
        &mut self,
        images: View,
        mut fill: f32,
        window: &[usize],
        mut moves: Vec<WindowAxis>,
        shape: &[usize],
    ) -> Result<Windows> {
        /// Offsets into padding that is no wider than this cannot overflow.
        const MOST_UNWRITTEN: i64 = 1 << 12;
        /// Unwritten padding takes a mask for each window of an example.
        const MOST_MASKS: usize = 1 << 22;
        let last = shape.len() - 1;
        let mut input = self.before_padding(images, &mut fill, &mut moves, |_| true);
        let padding = Padding::of_window(&moves);
        let is_slight = |axis: &Padding| {
            axis.interior == 0 && [axis.low, axis.high].iter().all(|edge| (0..MOST_UNWRITTEN).contains(edge))
        };
        let [taps, masks] = [window, &shape[1..last]].map(|sizes| sizes.iter().product::<usize>());
        if taps > MOST_PADDED_TAPS || masks > MOST_MASKS || !padding.iter().all(is_slight) {
            let (fill, unpadded) = (self.number(DType::F32, fill), [Padding::default()]);
            input = self.pad(&input, &fill, &[&unpadded[..], &padding, &unpadded].concat())?;
            moves.iter_mut().for_each(|axis| *axis = WindowAxis { low: 0, high: 0, input_dilation: 1, ..*axis });
        }
        let input = self.with_channels_together(input)?;
        let before: usize =
            moves.iter().zip(&input.strides[1..]).map(|(axis, stride)| axis.low as usize * stride).sum();
        let places = scaled(&shape[1..last], &input.strides[1..], &moves, |axis| axis.stride);
        let taps = Axes::merged(scaled(window, &input.strides[1..], &moves, |axis| axis.window_dilation));
        let is_padded = moves.iter().any(|axis| axis.low > 0 || axis.high > 0);
        let lines = match (&input.shape[..], shape) {
            (&[_, height, width, _], &[_, result_height, result_width, _]) if self.is_whole(&input) => Some(Lines {
                input: [height, width],
                result: [result_height, result_width],
                stride: if result_height > 1 { moves[0].stride as usize } else { 1 },
                padding_above: moves[0].low as usize,
                extent: (window[0] - 1) * moves[0].window_dilation as usize + 1,
            }),
            _ => None,
        };
        let slide = moves.last().map_or(Slide::default(), |axis| Slide {
            windows: shape[last - 1],
            taps: window[last - 2],
            stride: if axis.window_dilation == 1 { axis.stride as usize } else { 0 },
            step: input.strides[last - 1],
        });
        Ok(Windows {
            slide,
            lines,
            input: input.slot,
            origin: input.offset.wrapping_sub(before),
            starts: Axes::merged([(shape[0], input.strides[0])].into_iter().chain(places)),
            taps: taps.offsets(0).take(taps.count()).collect(),
            inside: if is_padded { taps_inside(&input.shape[1..], window, &moves, &shape[1..]) } else { Vec::new() },
            fill,
            channels: shape[last],
        })
    }

    pub(super) fn stencil(&mut self, windows: Windows, combination: Combination, shape: &[usize]) -> Result<View> {
        let mut reads = vec![windows.input];
        if let Combination::WeightedSum(weights) = combination {
            reads.push(weights);
        }
        let result = self.buffer(DType::F32, shape)?;
        self.emit(Kernel::Stencil(Box::new(Stencil::new(windows, combination))), reads, vec![result.slot]);
        Ok(result)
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
        if let Some(result) = self.max_pooling(reducer, input, initial, &window, &moves, shape)? {
            return Ok(Some(result));
        }
        let padded = self.pad(input, initial, &padding)?;
        let places = scaled(shape, &padded.strides, &moves, |axis| axis.stride);
        let taps = scaled(&window, &padded.strides, &moves, |axis| axis.window_dilation);
        let (outer, inner) = places.split_at(shape.iter().rposition(|&size| size > 1).unwrap_or(rank));
        let windows = Expression::identity(with_axes(&padded, &[outer, &taps, inner]));
        self.reduce(windows, &Vec::from_iter(outer.len()..outer.len() + rank), reducer, initial.clone()).map(Some)
    }

    /// Pooling of images that have their channels last, and enough of them to fill a register.
    fn max_pooling(
        &mut self,
        reducer: Reducer,
        input: &View,
        initial: &View,
        window: &[usize],
        moves: &[WindowAxis],
        shape: &[usize],
    ) -> Result<Option<View>> {
        const LEAST_CHANNELS: usize = 8;
        let (Reducer::Max, Some(initial), [_, .., channels]) = (reducer, self.known_number(initial), shape) else {
            return Ok(None);
        };
        let last = shape.len() - 1;
        let padding = Padding::of_window(moves);
        let stays = |axis: usize| window[axis] == 1 && moves[axis].stride == 1 && padding[axis] == Padding::default();
        if !stays(0) || !stays(last) || *channels < LEAST_CHANNELS || input.strides[last] != 1 {
            return Ok(None);
        }
        let windows = self.windows(input.clone(), initial, &window[1..last], moves[1..last].to_vec(), shape)?;
        self.stencil(windows, Combination::Maximum(initial), shape).map(Some)
    }
}
