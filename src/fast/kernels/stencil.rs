//! Depthwise convolution and max pooling with the channels innermost. Padding is never written out.

use std::ops::Range;

use super::epilogue::{Chain, Corner, Epilogue};
use super::patch::{Cut, Grid, Order, Patch};
use super::{Band, Context};
use crate::fast::simd::{Vector, VectorKernel, Word};
use crate::fast::view::{Axes, Slot};

/// A window with more taps cannot reach into padding.
pub const MOST_PADDED_TAPS: usize = u64::BITS as usize;
/// The windows whose sums are in registers at once.
const TILE_ROWS: usize = 4;
const TASK_WORDS: usize = 8 << 10;
const TASK_CHANNELS: usize = 1 << 11;
/// The words of the widest tile.
const WIDEST: usize = 64;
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
    /// Set if the input is the whole of its slot, as dense images.
    pub lines: Option<Lines>,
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
    grid: Grid,
    pub epilogue: Epilogue,
}

impl Stencil {
    pub fn new(windows: Windows, combination: Combination) -> Self {
        let channels = windows.channels;
        let rows = Cut::new(windows.starts.count(), TILE_ROWS, TASK_WORDS / channels.min(TASK_CHANNELS));
        let columns = Cut::new(channels, WIDEST, TASK_CHANNELS);
        let grid = Grid { matrices: 1, rows, columns, order: Order::ByRows }.for_all_threads(TILE_ROWS, WIDEST);
        Self { windows, combination, grid, epilogue: Epilogue::empty(channels) }
    }

    pub fn name(&self) -> &'static str {
        match self.combination {
            Combination::WeightedSum(_) => "depthwise convolution",
            Combination::Maximum(_) => "pooling",
        }
    }

    /// Whether it reads this slot as dense images, and in no other way.
    pub fn has_lines_of(&self, slot: Slot) -> bool {
        let has_weights_there = matches!(self.combination, Combination::WeightedSum(weights) if weights == slot);
        self.windows.lines.is_some() && !has_weights_there && !self.epilogue.reads(slot)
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
        match self.combination {
            Combination::WeightedSum(_) => context.isa.run_vectors(Rows::<true>(task, &mut patch)),
            Combination::Maximum(_) => context.isa.run_vectors(Rows::<false>(task, &mut patch)),
        }
        self.epilogue.run_after_chain(context, patch);
    }
}

#[derive(Clone, Copy)]
struct Task<'a> {
    windows: &'a Windows,
    input: &'a [Word],
    origin: usize,
    padding: &'a [Word; WIDEST],
    weights: &'a [Word],
    initial: f32,
    chain: &'a Chain<'a>,
}

#[derive(Clone, Copy, Default)]
struct Window {
    start: usize,
    inside: u64,
}

struct Rows<'a, 'p, const WEIGHTED: bool>(Task<'a>, &'a mut Patch<'p>);

impl<const WEIGHTED: bool> VectorKernel for Rows<'_, '_, WEIGHTED> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(task, patch) = self;
        let Windows { starts, inside, .. } = task.windows;
        assert!(task.chain.covers(patch.area()));
        let rows = patch.area().rows.clone();
        let mut starts = starts.offsets(rows.start);
        let mut masks = inside[rows.start % inside.len().max(1)..].iter().chain(inside.iter().cycle());
        for row in rows.clone().step_by(TILE_ROWS) {
            let mut windows = [Window::default(); TILE_ROWS];
            let count = TILE_ROWS.min(rows.end - row);
            for (window, start) in windows[..count].iter_mut().zip(&mut starts) {
                *window = Window { start: task.origin.wrapping_add(start), inside: *masks.next().unwrap_or(&u64::MAX) };
            }
            if count == TILE_ROWS {
                task.channels::<V, TILE_ROWS, WEIGHTED>(windows, row, patch);
            } else {
                for (row, &window) in (row..).zip(&windows[..count]) {
                    task.channels::<V, 1, WEIGHTED>([window], row, patch);
                }
            }
        }
    }
}

impl Task<'_> {
    /// Writes the rows of the patch from `row` on, which are those of these windows.
    #[inline(always)]
    fn channels<V: Vector, const ROWS: usize, const WEIGHTED: bool>(
        self,
        windows: [Window; ROWS],
        row: usize,
        patch: &mut Patch,
    ) {
        let columns = patch.area().columns.clone();
        let mut corner = Corner { row, column: columns.start, last_lanes: V::LANES };
        // SAFETY: each tile ends within the patch's columns.
        unsafe {
            while V::PER_TILE_ROW == 4 && corner.column + 4 * V::LANES <= columns.end {
                self.tile::<V, ROWS, 4, WEIGHTED>(windows, corner, patch);
                corner.column += 4 * V::LANES;
            }
            while corner.column + 2 * V::LANES <= columns.end {
                self.tile::<V, ROWS, 2, WEIGHTED>(windows, corner, patch);
                corner.column += 2 * V::LANES;
            }
            while corner.column < columns.end {
                corner.last_lanes = V::LANES.min(columns.end - corner.column);
                self.tile::<V, ROWS, 1, WEIGHTED>(windows, corner, patch);
                corner.column += V::LANES;
            }
        }
    }

    /// # Safety
    /// The tile is inside the patch, which the chain covers.
    #[inline(always)]
    unsafe fn tile<V: Vector, const ROWS: usize, const WIDTH: usize, const WEIGHTED: bool>(
        self,
        windows: [Window; ROWS],
        corner: Corner,
        patch: &mut Patch,
    ) {
        #[inline(always)]
        fn load<V: Vector, const WIDTH: usize>(words: &[Word], at: usize) -> V {
            if WIDTH == 1 { V::load_first(words) } else { V::load(words, at * V::LANES) }
        }
        let count = if WIDTH == 1 { corner.last_lanes } else { WIDTH * V::LANES };
        let mut sums = [[V::of(self.initial); WIDTH]; ROWS];
        for (index, tap) in self.windows.taps.iter().enumerate() {
            let mut weights = [V::of(0.0); WIDTH];
            if WEIGHTED {
                let row = &self.weights[index * self.windows.channels + corner.column..][..count];
                for (at, weights) in weights.iter_mut().enumerate() {
                    *weights = load::<V, WIDTH>(row, at);
                }
            }
            for (window, sums) in windows.iter().zip(&mut sums) {
                let is_inside = window.inside.wrapping_shr(index as u32) & 1 == 1;
                let start = window.start.wrapping_add(tap + corner.column);
                let values = if is_inside { &self.input[start..][..count] } else { &self.padding[..count] };
                for (at, sum) in sums.iter_mut().enumerate() {
                    let values = load::<V, WIDTH>(values, at);
                    *sum = if WEIGHTED { values.mul_add(weights[at], *sum) } else { sum.maximum(values) };
                }
            }
        }
        // SAFETY: the caller vouches for it.
        unsafe { self.chain.finish::<V, ROWS, WIDTH, false>(sums, corner, patch) }
    }
}
