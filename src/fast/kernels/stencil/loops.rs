//! The innermost loops of a stencil: a few windows times a few registers of channels.

use super::Windows;
use crate::fast::kernels::epilogue::{Chain, Corner};
use crate::fast::kernels::patch::{Area, Patch};
use crate::fast::simd::{Vector, VectorKernel, Word};

/// The windows whose sums are in registers at once.
pub const TILE_ROWS: usize = 4;
/// Those of a line that share their loads. The widths of the usual networks are multiples of this.
pub const SLIDING_ROWS: usize = 7;
/// The words of the widest tile.
pub const WIDEST: usize = 64;

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub windows: &'a Windows,
    pub input: &'a [Word],
    pub origin: usize,
    pub padding: &'a [Word; WIDEST],
    pub weights: &'a [Word],
    pub initial: f32,
    pub chain: &'a Chain<'a>,
}

#[derive(Clone, Copy, Default)]
struct Window {
    start: usize,
    inside: u64,
}

pub struct Rows<'a, 'p, const WEIGHTED: bool>(pub Task<'a>, pub &'a mut Patch<'p>);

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

/// One of the registers of a tile's row. Only a tile that has one may have too few words for it.
#[inline(always)]
fn load<V: Vector, const WIDTH: usize>(words: &[Word], at: usize) -> V {
    if WIDTH == 1 { V::load_first(words) } else { V::load(words, at * V::LANES) }
}

/// The same sums as [`Rows`], for windows of so many taps along a line, so many apart.
pub struct Sliding<'a, 'p, const TAPS: usize, const STRIDE: usize>(pub Task<'a>, pub &'a mut Patch<'p>);

impl<const TAPS: usize, const STRIDE: usize> VectorKernel for Sliding<'_, '_, TAPS, STRIDE> {
    #[inline(always)]
    fn run<V: Vector>(mut self) {
        let Windows { starts, inside, slide, .. } = self.0.windows;
        let Area { rows, columns } = self.1.area().clone();
        assert!(self.0.chain.covers(self.1.area()) && rows.len().is_multiple_of(slide.windows));
        for line in rows.step_by(slide.windows) {
            let origin = self.0.origin.wrapping_add(starts.offset(line));
            let masks = inside.get(line % inside.len().max(1)..).and_then(|masks| masks.get(..slide.windows));
            // The last tile of a line may overlap the one before it.
            for first in (0..slide.windows).step_by(SLIDING_ROWS).map(|first| first.min(slide.windows - SLIDING_ROWS)) {
                let start = origin.wrapping_add(first * STRIDE * slide.step);
                let masks = masks.and_then(|masks| masks[first..].first_chunk()).unwrap_or(&[u64::MAX; SLIDING_ROWS]);
                let mut corner = Corner { row: line + first, column: columns.start, last_lanes: V::LANES };
                // SAFETY: each tile is within a line of the patch, and ends within its columns.
                unsafe {
                    while V::PER_TILE_ROW == 4 && corner.column + 2 * V::LANES <= columns.end {
                        self.tile::<V, 2>(start, masks, corner);
                        corner.column += 2 * V::LANES;
                    }
                    while corner.column < columns.end {
                        corner.last_lanes = V::LANES.min(columns.end - corner.column);
                        self.tile::<V, 1>(start, masks, corner);
                        corner.column += V::LANES;
                    }
                }
            }
        }
    }
}

impl<const TAPS: usize, const STRIDE: usize> Sliding<'_, '_, TAPS, STRIDE> {
    /// # Safety
    /// The tile is inside the patch, which the chain covers.
    #[inline(always)]
    unsafe fn tile<V: Vector, const WIDTH: usize>(
        &mut self,
        start: usize,
        masks: &[u64; SLIDING_ROWS],
        corner: Corner,
    ) {
        let Task { windows, input, padding, weights, chain, .. } = self.0;
        let count = if WIDTH == 1 { corner.last_lanes } else { WIDTH * V::LANES };
        let mut sums = [[V::of(0.0); WIDTH]; SLIDING_ROWS];
        for first_tap in (0..windows.taps.len()).step_by(TAPS) {
            let mut factors = [[V::of(0.0); WIDTH]; TAPS];
            for (tap, factors) in (first_tap..).zip(&mut factors) {
                let row = &weights[tap * windows.channels + corner.column..][..count];
                for (at, factor) in factors.iter_mut().enumerate() {
                    *factor = load::<V, WIDTH>(row, at);
                }
            }
            let line = start.wrapping_add(windows.taps[first_tap] + corner.column);
            // Spelled out, since the sums stay in registers only if every index is a constant.
            macro_rules! each_place {
                ($($place:literal)+) => {$(
                    if const { $place < (SLIDING_ROWS - 1) * STRIDE + TAPS } {
                        let window = ($place / STRIDE).min(SLIDING_ROWS - 1);
                        let is_inside = masks[window].wrapping_shr((first_tap + $place - window * STRIDE) as u32) & 1 == 1;
                        let from = line.wrapping_add($place * windows.slide.step);
                        let words = if is_inside { &input[from..][..count] } else { &padding[..count] };
                        add_to_windows::<V, WIDTH, TAPS, STRIDE>($place, words, &factors, &mut sums);
                    }
                )+};
            }
            each_place!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        }
        // SAFETY: the caller vouches for it.
        unsafe { chain.finish::<V, SLIDING_ROWS, WIDTH, false>(sums, corner, self.1) }
    }
}

/// Adds the words at a place of the line to each window that has a tap there.
#[inline(always)]
fn add_to_windows<V: Vector, const WIDTH: usize, const TAPS: usize, const STRIDE: usize>(
    place: usize,
    words: &[Word],
    factors: &[[V; WIDTH]; TAPS],
    sums: &mut [[V; WIDTH]; SLIDING_ROWS],
) {
    for at in 0..WIDTH {
        let values = load::<V, WIDTH>(words, at);
        for (window, sums) in sums.iter_mut().enumerate() {
            if let Some(factors) = factors.get(place.wrapping_sub(window * STRIDE)) {
                sums[at] = values.mul_add(factors[at], sums[at]);
            }
        }
    }
}
