//! Depthwise convolution and max pooling with the channels innermost. Padding is never written out.

mod loops;

use std::ops::Range;

use super::epilogue::Epilogue;
use super::patch::{Cut, Grid, Order, Patch};
use super::{Band, Context};
use crate::fast::simd::Word;
use crate::fast::view::{Axes, Slot};
use loops::{Rows, SLIDING_ROWS, Sliding, TILE_ROWS, Task, WIDEST};

/// A window with more taps cannot reach into padding.
pub const MOST_PADDED_TAPS: usize = u64::BITS as usize;
const TASK_WORDS: usize = 8 << 10;
const TASK_CHANNELS: usize = 1 << 11;
/// A rough speed, by which the work is found worth sharing between threads.
const TAPS_PER_CYCLE: usize = 8;

/// Windows over an input that has a contiguous row of channels at each place.
pub struct Windows {
    pub input: Slot,
    /// Where the first starts. In the padding, that wraps around.
    pub origin: usize,
    /// Where each starts, from the first.
    pub starts: Axes,
    /// The offset of each tap from a window's start.
    pub taps: Vec<usize>,
    /// For each window of one example, a bit for each tap that is not in the padding. Empty if there is none.
    pub inside: Vec<u64>,
    /// What the padding holds.
    pub fill: f32,
    pub channels: usize,
    /// Along the last spatial axis.
    pub slide: Slide,
    /// Set if the input is the whole of its slot, as dense images.
    pub lines: Option<Lines>,
}

#[derive(Clone, Copy, Default)]
pub struct Slide {
    /// The windows of a line, and the taps of one.
    pub windows: usize,
    pub taps: usize,
    /// From one window to the next. Zero if the taps are spread out.
    pub stride: usize,
    /// The offset from one tap to the next.
    pub step: usize,
}

/// Which lines of the input each line of results reads. Lines are counted through all images.
#[derive(Clone, Copy)]
pub struct Lines {
    /// The height and width of an image.
    pub input: [usize; 2],
    pub result: [usize; 2],
    pub stride: usize,
    pub padding_above: usize,
    /// The lines that a window spans.
    pub extent: usize,
}

impl Lines {
    pub fn read_by(&self, results: &Range<usize>) -> Range<usize> {
        let from_top = |line: usize, below: usize| {
            let within = (line % self.result[0] * self.stride + below).saturating_sub(self.padding_above);
            line / self.result[0] * self.input[0] + within.min(self.input[0])
        };
        from_top(results.start, 0)..from_top(results.end - 1, self.extent)
    }
}

#[derive(Clone, Copy)]
pub enum Combination {
    /// The slot has a row of channels for each tap.
    WeightedSum(Slot),
    /// With the initial value.
    Maximum(f32),
}

pub struct Stencil {
    pub windows: Windows,
    combination: Combination,
    /// Whether neighbouring windows share their loads. Tasks then have whole lines.
    slides: bool,
    grid: Grid,
    pub epilogue: Epilogue,
}

impl Stencil {
    pub fn new(windows: Windows, combination: Combination) -> Self {
        let channels = windows.channels;
        let Slide { taps, stride, .. } = windows.slide;
        let is_weighted = matches!(combination, Combination::WeightedSum(_));
        let slides = is_weighted && windows.slide.windows >= SLIDING_ROWS && matches!((taps, stride), (3 | 5, 1 | 2));
        let unit = if slides { windows.slide.windows } else { TILE_ROWS };
        let rows = Cut::new(windows.starts.count(), unit, TASK_WORDS / channels.min(TASK_CHANNELS));
        let columns = Cut::new(channels, WIDEST, TASK_CHANNELS);
        let grid = Grid { matrices: 1, rows, columns, order: Order::ByRows }.for_all_threads(TILE_ROWS, WIDEST);
        Self { windows, combination, slides, grid, epilogue: Epilogue::empty(channels) }
    }

    pub fn name(&self) -> &'static str {
        match self.combination {
            Combination::WeightedSum(_) => "depthwise convolution",
            Combination::Maximum(_) => "pooling",
        }
    }

    /// Whether its weights and its epilogue are elsewhere than in this slot.
    pub fn reads_only_windows_of(&self, slot: Slot) -> bool {
        let has_weights_there = matches!(self.combination, Combination::WeightedSum(weights) if weights == slot);
        !has_weights_there && !self.epilogue.reads(slot)
    }

    /// Roughly the cycles that it takes.
    pub(super) fn cost(&self) -> usize {
        let count = self.windows.starts.count() * self.windows.channels;
        (count.saturating_mul(self.windows.taps.len()) / TAPS_PER_CYCLE).saturating_add(self.epilogue.cost(count))
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let input = Band { words: context.slots.words(self.windows.input), start: 0 };
        Patch::whole(out, self.windows.channels)
            .share(&self.grid, self.cost(), &|patch| self.fill(context, input, patch));
    }

    pub(super) fn fill(&self, context: Context, input: Band, mut patch: Patch) {
        let (weights, initial) = match self.combination {
            Combination::WeightedSum(weights) => (context.slots.words(weights), 0.0),
            Combination::Maximum(initial) => (&[][..], initial),
        };
        let task = Task {
            windows: &self.windows,
            input: input.words,
            origin: self.windows.origin.wrapping_sub(input.start),
            padding: &[self.windows.fill.to_le_bytes(); WIDEST],
            weights,
            initial,
            chain: &self.epilogue.chain(context, patch.area()),
        };
        let Slide { taps, stride, .. } = self.windows.slide;
        match self.combination {
            _ if self.slides => match (taps, stride) {
                (3, 1) => context.isa.run_vectors(Sliding::<3, 1>(task, &mut patch)),
                (3, _) => context.isa.run_vectors(Sliding::<3, 2>(task, &mut patch)),
                (_, 1) => context.isa.run_vectors(Sliding::<5, 1>(task, &mut patch)),
                _ => context.isa.run_vectors(Sliding::<5, 2>(task, &mut patch)),
            },
            Combination::WeightedSum(_) => context.isa.run_vectors(Rows::<true>(task, &mut patch)),
            Combination::Maximum(_) => context.isa.run_vectors(Rows::<false>(task, &mut patch)),
        }
        self.epilogue.run_after_chain(context, patch);
    }
}
