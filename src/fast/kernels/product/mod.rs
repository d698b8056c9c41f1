//! Matrix products and convolutions, cut into tasks that go through an element-wise epilogue while in cache.
//!
//! The left-hand side is read where it lies, so a convolution is a product whose rows are overlapping windows.

mod pack;
mod task;
mod tile;
mod vector;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub use pack::Regrouping;
pub(super) use tile::{Panels, Run, Upcoming};

use super::epilogue::Epilogue;
use super::patch::{Area, Cut, Grid, Order, Patch};
use super::{Band, Context, Packing, even_part, share};
use crate::fast::buffer::Block;
use crate::fast::simd::{Geometry, Isa, Word, words, words_mut};
use crate::fast::team::Apart;
use crate::fast::view::{Axes, Slot, View};
use crate::tensor::DType;
use pack::Weights;
use task::Task;
use tile::TILE_ROWS;

/// The columns that are packed together. It is whole panels for every instruction set.
pub(super) const STRIP: usize = 64;
/// A packed block of this depth stays in the second-level cache beside its rows, and the next block.
const BLOCK_DEPTH: usize = 512;
const BLOCK_WORDS: usize = BLOCK_DEPTH * STRIP;
const BLOCK_ROWS: usize = 258;
/// Weights that are not packed are read faster in longer pieces.
const UNPACKED_COLUMNS: usize = 2 * STRIP;
const VECTOR_COLUMNS: usize = 2048;
/// The epilogue of a vector product with no more results stays on one thread.
const MOST_UNSHARED_RESULTS: usize = 4096;
/// Rough speeds, by which a product is found worth sharing between threads.
const TILED_PRODUCTS_PER_CYCLE: usize = 12;
const VECTOR_PRODUCTS_PER_CYCLE: usize = 4;

/// One side of a stack of products.
pub struct Factor {
    pub slot: Slot,
    pub offset: usize,
    pub batch: Axes,
    /// The rows of the left-hand side, or the columns of the right-hand side.
    pub free: Axes,
    pub depth: Axes,
}

/// What a product adds up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sums {
    Floats,
    /// The right-hand side has `i8`s, and the left-hand side words of them from a [`Regrouping`]. The results are `i32`s.
    Integers,
}

impl Sums {
    pub fn dtype(self) -> DType {
        if self == Self::Integers { DType::I32 } else { DType::F32 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Tiles,
    /// One row, times a matrix whose rows are contiguous.
    ScaledRows,
    /// One row, times a matrix whose columns are contiguous.
    Dots,
}

/// Part of the depth, in left-hand words, and the runs of a row that make it up.
struct DepthBlock {
    depths: Range<usize>,
    runs: Vec<Run>,
}

pub struct Product {
    lhs: Factor,
    rhs: Factor,
    sums: Sums,
    method: Method,
    blocks: Vec<DepthBlock>,
    geometry: Geometry,
    grid: Grid,
    grid_once_packed: Grid,
    pub epilogue: Epilogue,
    /// A constant right-hand side, once packing it has been found worth while: by strips, and in each by blocks.
    packed: OnceLock<Block>,
    /// A vector product takes turns in its direction, so that it starts on the weights that are still in the cache.
    ran_forwards: Box<Apart<AtomicBool>>,
}

impl Factor {
    /// `view`'s axes are its batch axes, then its free axes, then those that are summed over.
    pub fn new(view: &View, batch_rank: usize, free_rank: usize) -> Self {
        let part = |axes: Range<usize>| view.select(&axes.collect::<Vec<_>>()).axes();
        let batch = part(0..batch_rank);
        let free = part(batch_rank..batch_rank + free_rank);
        Self {
            slot: view.slot,
            offset: view.offset,
            batch,
            free,
            depth: part(batch_rank + free_rank..view.shape.len()),
        }
    }

    /// How many of the elements that are summed over follow one another in memory.
    pub fn run_length(&self) -> usize {
        if let (length, 1) = self.depth.innermost() { length } else { 1 }
    }

    pub fn suits_the_right(&self) -> bool {
        self.depth.single_stride().is_some() && self.free.single_stride().is_some()
    }
}

impl Product {
    pub fn new(isa: Isa, lhs: Factor, rhs: Factor, sums: Sums) -> Self {
        let (matrices, rows, columns, depth) =
            (lhs.batch.count(), lhs.free.count(), rhs.free.count(), lhs.depth.count());
        let is_contiguous = |axes: &Axes| axes.single_stride() == Some(1);
        let method = match rows {
            1 if sums == Sums::Integers || !is_contiguous(&lhs.depth) => Method::Tiles,
            1 if is_contiguous(&rhs.depth) => Method::Dots,
            1 if is_contiguous(&rhs.free) => Method::ScaledRows,
            _ => Method::Tiles,
        };
        // Each thread reads all of one side. A thread that keeps to its rows also finds them in its cache.
        let order = if depth * columns > rows * (depth + columns) { Order::ByColumns } else { Order::ByRows };
        let grid = |most_columns| {
            let rows = Cut::new(rows, if rows > BLOCK_ROWS { TILE_ROWS } else { 1 }, BLOCK_ROWS);
            Grid { matrices, rows, columns: Cut::new(columns, STRIP, most_columns), order }
        };
        let (blocks, grid, grid_once_packed) = if method == Method::Tiles {
            let once_packed = if order == Order::ByRows { BLOCK_WORDS / depth } else { STRIP };
            let unpacked = grid(UNPACKED_COLUMNS).for_all_threads(4 * TILE_ROWS, STRIP);
            let once_packed = grid(once_packed).for_all_threads(2 * TILE_ROWS, STRIP);
            (depth_blocks(&lhs.depth, lhs.run_length()), unpacked, once_packed)
        } else {
            let per_thread = columns.div_ceil(rayon::current_num_threads().div_ceil(matrices)).next_multiple_of(STRIP);
            let most = per_thread.min(VECTOR_COLUMNS);
            (vec![DepthBlock { depths: 0..depth, runs: Vec::new() }], grid(most), grid(most))
        };
        let (geometry, epilogue) = (isa.geometry(), Epilogue::empty(columns));
        Self {
            lhs,
            rhs,
            sums,
            method,
            blocks,
            geometry,
            grid,
            grid_once_packed,
            epilogue,
            packed: OnceLock::new(),
            ran_forwards: Box::default(),
        }
    }

    pub fn name(&self) -> &'static str {
        if self.method == Method::Tiles { "matrix product" } else { "vector product" }
    }

    /// The words of one packed right-hand matrix.
    fn packed_matrix(&self) -> usize {
        self.lhs.depth.count() * self.rhs.free.count().next_multiple_of(self.geometry.lanes)
    }

    /// Roughly the cycles that it takes.
    pub(super) fn cost(&self) -> usize {
        let count = self.lhs.batch.count() * self.lhs.free.count() * self.rhs.free.count();
        let per_cycle = if self.method == Method::Tiles { TILED_PRODUCTS_PER_CYCLE } else { VECTOR_PRODUCTS_PER_CYCLE };
        (count.saturating_mul(self.lhs.depth.count()) / per_cycle).saturating_add(self.epilogue.cost(count))
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let grid = if self.packed.get().is_some() { &self.grid_once_packed } else { &self.grid };
        let lhs = Band { words: context.slots.words(self.lhs.slot), start: 0 };
        let (columns, cost) = (self.columns(), self.cost());
        if self.method == Method::Tiles {
            return Patch::whole(out, columns).share(grid, cost, &|patch| self.fill(context, lhs, patch));
        }
        let is_backwards = self.ran_forwards.fetch_not(Ordering::Relaxed);
        // In a recurrent layer, fetching the epilogue's operands from this thread's cache would hold the others up.
        let is_short = out.len() <= MOST_UNSHARED_RESULTS;
        Patch::whole(out, columns).share(grid, cost, &move |mut patch| {
            self.task(context, lhs, patch.area()).vector(is_backwards, &mut patch);
            if !is_short {
                self.epilogue.run(context, patch);
            }
        });
        if is_short {
            self.epilogue.run(context, Patch::whole(out, columns));
        }
    }

    /// Whether it is one product of floats with these columns, whose rows can be computed in bands of any height.
    pub fn has_bands_of(&self, columns: usize) -> bool {
        (self.method, self.sums, self.lhs.batch.count(), self.columns()) == (Method::Tiles, Sums::Floats, 1, columns)
    }

    /// Whether its left-hand side is the start of this slot, as dense rows of this length, and nothing else is there.
    pub fn reads_only_rows_of(&self, slot: Slot, length: usize) -> bool {
        let Factor { free, depth, .. } = &self.lhs;
        (self.lhs.slot, self.lhs.offset, free.single_stride()) == (slot, 0, Some(length))
            && (depth.count(), depth.single_stride()) == (length, Some(1))
            && self.rhs.slot != slot
            && !self.epilogue.reads(slot)
    }

    pub fn lhs_slot(&self) -> Slot {
        self.lhs.slot
    }

    pub fn rows(&self) -> usize {
        self.lhs.free.count()
    }

    pub fn columns(&self) -> usize {
        self.rhs.free.count()
    }

    /// Computes part of one product of the stack, by tiles.
    pub(super) fn fill(&self, context: Context, lhs: Band, mut patch: Patch) {
        self.task(context, lhs, patch.area()).tiles(&mut patch);
        self.epilogue.run_after_chain(context, patch);
    }

    fn task<'a>(&'a self, context: Context<'a>, lhs: Band<'a>, area: &Area) -> Task<'a> {
        let batch = area.rows.start / self.rows();
        Task {
            product: self,
            context,
            batch,
            lhs: lhs.words,
            origin: (self.lhs.offset + self.lhs.batch.offset(batch)).wrapping_sub(lhs.start),
            packed: self.packed.get().map(|packed| &words(packed.bytes())[batch * self.packed_matrix()..]),
        }
    }

    /// The right-hand side from this left-hand word of the depth on.
    fn block<'a>(&self, context: Context<'a>, batch: usize, depth: usize, columns: &Range<usize>) -> Weights<'a> {
        let (depth_stride, column_stride) = (self.rhs.depth.inner_stride(), self.rhs.free.inner_stride());
        let (per_word, size) = match self.sums {
            Sums::Floats => (1, size_of::<Word>()),
            Sums::Integers => (self.geometry.grouping.per_word(), 1),
        };
        let corner = self.rhs.batch.offset(batch) + depth * per_word * depth_stride + columns.start * column_stride;
        let bytes = &context.slots.bytes(self.rhs.slot)[(self.rhs.offset + corner) * size..];
        Weights { bytes, depth_stride, column_stride, columns: columns.len() }
    }

    fn pack(&self, context: Context, batch: usize, depths: &Range<usize>, columns: &Range<usize>, out: &mut [Word]) {
        let weights = self.block(context, batch, depths.start, columns);
        match self.sums {
            Sums::Floats => weights.pack_floats(context.isa, self.geometry, out),
            Sums::Integers => weights.pack_integers(context.isa, self.geometry, out),
        }
    }
}

impl Packing for Product {
    fn weights(&self) -> Slot {
        self.rhs.slot
    }

    fn bytes_to_pack(&self) -> Option<usize> {
        let is_repeated = self.rhs.batch.inner_stride() == 0;
        let helps = self.packed.get().is_none() && self.method != Method::Dots && !is_repeated;
        helps.then(|| self.rhs.batch.count() * self.packed_matrix() * size_of::<Word>())
    }

    fn keep_packed(&self, context: Context, mut block: Block) {
        let depth = self.lhs.depth.count();
        let cost = block.bytes().len();
        let matrices = words_mut(block.bytes_mut()).chunks_mut(self.packed_matrix()).enumerate();
        let strips = matrices.flat_map(|(batch, out)| {
            out.chunks_mut(depth * STRIP).enumerate().map(move |(strip, out)| (batch, strip * STRIP, out))
        });
        share(cost, strips, |(batch, column, out)| {
            let columns = column..self.rhs.free.count().min(column + STRIP);
            let width = out.len() / depth;
            for DepthBlock { depths, .. } in &self.blocks {
                self.pack(context, batch, depths, &columns, &mut out[depths.start * width..depths.end * width]);
            }
        });
        let _packed_once = self.packed.set(block);
    }
}

/// Cuts the contiguous runs of a row into blocks of about [`BLOCK_DEPTH`] words.
fn depth_blocks(depth: &Axes, length: usize) -> Vec<DepthBlock> {
    let most = even_part(depth.count(), BLOCK_DEPTH, 4);
    let piece = even_part(length, most, 4);
    let mut blocks: Vec<DepthBlock> = Vec::new();
    for start in (0..depth.count()).step_by(length) {
        for skipped in (0..length).step_by(piece) {
            let run = Run { offset: depth.offset(start) + skipped, length: piece.min(length - skipped) };
            let covered = start + skipped..start + skipped + run.length;
            match blocks.last_mut() {
                Some(DepthBlock { depths, runs }) if depths.len() + run.length <= most => {
                    depths.end = covered.end;
                    runs.push(run);
                }
                _ => blocks.push(DepthBlock { depths: covered, runs: vec![run] }),
            }
        }
    }
    blocks
}
