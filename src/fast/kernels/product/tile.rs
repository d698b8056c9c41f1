//! The innermost loop of matrix products: up to six rows times a packed panel, in registers.

use std::ops::Range;

use super::{STRIP, Sums};
use crate::fast::kernels::epilogue::{Chain, Corner};
use crate::fast::kernels::patch::Patch;
use crate::fast::simd::{Geometry, Grouping, Isa, Vector, VectorKernel, WORDS_PER_CACHE_LINE, Word, prefetch};

pub const TILE_ROWS: usize = 6;
const UNROLLED: usize = 4;

/// Consecutive words of a left-hand row, at an offset from the row's start.
#[derive(Clone, Copy)]
pub struct Run {
    pub offset: usize,
    pub length: usize,
}

/// Rows of the left-hand side, read where they lie, times panels of the right-hand side.
pub struct Panels<'a> {
    pub lhs: &'a [Word],
    /// Where each starts.
    pub rows: &'a [usize],
    pub runs: &'a [Run],
    /// For each panel, a line for each word of the runs. The last panel has only as many registers as it needs.
    /// Integers have no more than a [`STRIP`].
    pub packed: &'a [Word],
    pub sums: Sums,
    /// Whether to add to the output, or else to overwrite it.
    pub accumulates: bool,
    /// What is done to the sums after that.
    pub chain: &'a Chain<'a>,
    pub upcoming: Upcoming,
}

/// The weights of the next product. They come from memory, so they are fetched bit by bit meanwhile.
#[derive(Clone, Copy)]
pub enum Upcoming {
    /// As many words as the panels have.
    Contiguous(*const Word),
    /// As many rows as the panels have lines.
    Rows { start: *const Word, stride: usize, width: usize },
}

impl Upcoming {
    pub fn after(packed: &[Word]) -> Self {
        Self::Contiguous(packed.as_ptr_range().end)
    }
}

impl Panels<'_> {
    pub fn multiply(&self, isa: Isa, geometry: Geometry, mut out: Patch) {
        let depth: usize = self.runs.iter().map(|run| run.length).sum();
        let reach = self.runs.iter().map(|run| run.offset + run.length).max().unwrap_or(0);
        let (height, width) = (out.area().rows.len(), out.area().columns.len());
        assert!(self.rows.len() == height && self.packed.len() == depth * width.next_multiple_of(geometry.lanes));
        assert!(self.rows.iter().max().is_some_and(|row| row.saturating_add(reach) <= self.lhs.len()));
        assert!(self.chain.covers(out.area()) && (self.sums == Sums::Floats || width <= STRIP));

        let mut origins = [[0; 4]; STRIP];
        if self.sums == Sums::Integers && geometry.grouping == Grouping::RaisedQuads {
            isa.run_integer_vectors(Origins { packed: self.packed, depth, origins: &mut origins });
        }
        // Tiles of nearly equal heights, as a low one cannot keep the processor busy.
        let tiles = height.div_ceil(TILE_ROWS);
        let (low, in_high_tiles) = (height / tiles, height % tiles * (height / tiles + 1));
        let in_whole_panels = width / geometry.panel * geometry.panel;
        let mut ahead = Prefetching { upcoming: self.upcoming, done: 0 };
        for columns in [0..in_whole_panels, in_whole_panels..width] {
            for (rows, tile_rows) in [(0..in_high_tiles, low + 1), (in_high_tiles..height, low)] {
                if !rows.is_empty() && !columns.is_empty() {
                    let registers = columns.len().min(geometry.panel).div_ceil(geometry.lanes);
                    let (columns, out, ahead, origins) = (columns.clone(), &mut out, &mut ahead, &origins);
                    Block { panels: self, depth, rows, columns, out, ahead, tiles, origins }
                        .run(isa, tile_rows, registers);
                }
            }
        }
    }
}

/// What each column's sum starts from, to make up for the 128 by which each left-hand factor is raised.
struct Origins<'a> {
    /// One panel.
    packed: &'a [Word],
    depth: usize,
    origins: &'a mut [Word; STRIP],
}

impl VectorKernel for Origins<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let mut sums = [V::of(0.0); 4];
        for line in self.packed.chunks_exact(self.packed.len() / self.depth) {
            for (at, sum) in sums.iter_mut().enumerate().filter(|(at, _)| (at + 1) * V::LANES <= line.len()) {
                *sum = sum.add_products(V::splat([128; 4]), V::load(line, at * V::LANES));
            }
        }
        for (at, sum) in sums.into_iter().enumerate() {
            V::of(0.0).sub_ints(sum).store(self.origins, at * V::LANES);
        }
    }
}

/// Tiles of one size, in a product that [`Panels::multiply`] has checked. Rows and columns count from the patch's first.
struct Block<'a, 'p> {
    panels: &'a Panels<'a>,
    depth: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    out: &'a mut Patch<'p>,
    ahead: &'a mut Prefetching,
    /// How many use each panel.
    tiles: usize,
    origins: &'a [Word; STRIP],
}

struct Tiles<'a, 'p, const ROWS: usize, const WIDTH: usize, const INTEGERS: bool>(Block<'a, 'p>);

impl Block<'_, '_> {
    fn run(self, isa: Isa, rows: usize, registers: usize) {
        match registers {
            1 => self.run_of_width::<1>(isa, rows),
            2 => self.run_of_width::<2>(isa, rows),
            3 => self.run_of_width::<3>(isa, rows),
            _ => self.run_of_width::<4>(isa, rows),
        }
    }

    fn run_of_width<const WIDTH: usize>(self, isa: Isa, rows: usize) {
        match rows {
            1 => self.run_of_size::<1, WIDTH>(isa),
            2 => self.run_of_size::<2, WIDTH>(isa),
            3 => self.run_of_size::<3, WIDTH>(isa),
            4 => self.run_of_size::<4, WIDTH>(isa),
            5 => self.run_of_size::<5, WIDTH>(isa),
            _ => self.run_of_size::<TILE_ROWS, WIDTH>(isa),
        }
    }

    fn run_of_size<const ROWS: usize, const WIDTH: usize>(self, isa: Isa) {
        match self.panels.sums {
            Sums::Floats => isa.run_vectors(Tiles::<ROWS, WIDTH, false>(self)),
            Sums::Integers => isa.run_integer_vectors(Tiles::<ROWS, WIDTH, true>(self)),
        }
    }
}

impl<const ROWS: usize, const WIDTH: usize, const INTEGERS: bool> VectorKernel
    for Tiles<'_, '_, ROWS, WIDTH, INTEGERS>
{
    #[inline(always)]
    fn run<V: Vector>(self) {
        if const { WIDTH > V::PER_TILE_ROW } {
            unreachable!("no panel is wider than its geometry says");
        }
        let Block { panels, depth, rows, columns, out, ahead, tiles, origins } = self.0;
        let line = WIDTH * V::LANES;
        let (first_row, first_column) = (out.area().rows.start, out.area().columns.start);
        let (prefetches, pace) = (depth / UNROLLED * Ahead::count(line), Ahead::pace(line, tiles));
        for (row, starts) in rows.clone().step_by(ROWS).zip(panels.rows[rows].as_chunks::<ROWS>().0) {
            for column in columns.clone().step_by(line) {
                let last_lanes = (columns.end - column).min(line) - (line - V::LANES);
                let corner = Corner { row: first_row + row, column: first_column + column, last_lanes };
                let panel = &panels.packed[column * depth..][..line * depth];
                let mut next = ahead.for_a_tile(depth, prefetches, pace);
                let mut sums = [[V::of(0.0); WIDTH]; ROWS];
                for at in 0..if INTEGERS { WIDTH } else { 0 } {
                    sums.iter_mut().for_each(|sums| sums[at] = V::load(origins, column + at * V::LANES));
                }
                // SAFETY: `multiply` has checked that each row has its runs, and that the chain covers the patch. The
                // panel has a line for each of their words, and the tile is inside the patch.
                unsafe {
                    add_products::<V, ROWS, WIDTH, INTEGERS>(panels, starts, panel.as_ptr(), &mut next, &mut sums);
                    if panels.accumulates {
                        for (row, sums) in sums.iter_mut().enumerate() {
                            for (at, sum) in sums.iter_mut().enumerate() {
                                let before = corner.read::<V, WIDTH>(out.origin(), out.stride(), [row, at]);
                                *sum = if INTEGERS { sum.add_ints(before) } else { sum.add(before) };
                            }
                        }
                    }
                    panels.chain.finish::<V, ROWS, WIDTH, INTEGERS>(sums, corner, out);
                }
            }
        }
    }
}

struct Prefetching {
    upcoming: Upcoming,
    /// The words that are contiguous, or else the tiles.
    done: usize,
}

impl Prefetching {
    /// For a tile that makes so many prefetches.
    #[inline(always)]
    fn for_a_tile(&mut self, depth: usize, prefetches: usize, pace: usize) -> Ahead {
        let before = self.done;
        match self.upcoming {
            Upcoming::Contiguous(start) => {
                self.done += prefetches * pace;
                Ahead { address: start.wrapping_add(before), step: pace }
            }
            // Each tile goes down part of a column of cache lines.
            Upcoming::Rows { start, stride, width } => {
                self.done += 1;
                let per_column = if 2 * prefetches > depth { 1 } else { UNROLLED };
                let (word, row) = (before / per_column * WORDS_PER_CACHE_LINE, before % per_column * prefetches);
                let address = start.wrapping_add(row * stride + word.min(width));
                Ahead { address, step: if word <= width { stride } else { 0 } }
            }
        }
    }
}

/// What to prefetch next, and how many words to move on each time.
struct Ahead {
    address: *const Word,
    step: usize,
}

impl Ahead {
    /// How many prefetches go with the unrolled lines of a panel of this width.
    const fn count(line: usize) -> usize {
        if line * UNROLLED >= 8 * WORDS_PER_CACHE_LINE { UNROLLED } else { 1 }
    }

    /// At this pace, so many tiles fetch as much as they share.
    fn pace(line: usize, tiles: usize) -> usize {
        (line * UNROLLED).div_ceil(Self::count(line) * tiles).min(WORDS_PER_CACHE_LINE)
    }
}

/// # Safety
/// The row at each of `starts` has all the runs, and `panel` has a line for each of their words.
#[inline(always)]
unsafe fn add_products<V: Vector, const ROWS: usize, const WIDTH: usize, const INTEGERS: bool>(
    panels: &Panels,
    starts: &[usize; ROWS],
    mut panel: *const Word,
    ahead: &mut Ahead,
    sums: &mut [[V; WIDTH]; ROWS],
) {
    // SAFETY: each read is within a run of a row or a line of the panel.
    unsafe {
        for run in panels.runs {
            let mut rows = [panels.lhs.as_ptr(); ROWS];
            for (row, start) in rows.iter_mut().zip(starts) {
                *row = row.add(start + run.offset);
            }
            macro_rules! step {
                ($index:expr, $prefetches:expr) => {
                    if $prefetches {
                        prefetch(ahead.address);
                        ahead.address = ahead.address.wrapping_add(ahead.step);
                    }
                    let mut line = [V::of(0.0); WIDTH];
                    for (at, weights) in line.iter_mut().enumerate() {
                        *weights = V::read(panel.add(at * V::LANES));
                    }
                    for (row, sums) in rows.iter().zip(sums.iter_mut()) {
                        let factor = V::splat(row.add($index).read());
                        for (sum, &weights) in sums.iter_mut().zip(&line) {
                            *sum = if INTEGERS {
                                sum.add_products(factor, weights)
                            } else {
                                factor.mul_add(weights, *sum)
                            };
                        }
                    }
                    panel = panel.add(WIDTH * V::LANES);
                };
            }
            let at_each_line = Ahead::count(WIDTH * V::LANES) == UNROLLED;
            let mut index = 0;
            while index + UNROLLED <= run.length {
                step!(index, true);
                step!(index + 1, at_each_line);
                step!(index + 2, at_each_line);
                step!(index + 3, at_each_line);
                index += UNROLLED;
            }
            while index < run.length {
                step!(index, false);
                index += 1;
            }
        }
    }
}
