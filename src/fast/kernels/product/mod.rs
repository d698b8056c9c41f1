//! Matrix products and convolutions, cut into tasks that go through an element-wise epilogue while in cache.
//!
//! The left-hand side is read where it lies, so a convolution is a product whose rows are overlapping windows.

mod pack;
mod tile;
mod vector;

use std::ops::Range;
use std::sync::OnceLock;

pub use pack::Regrouping;
pub(super) use tile::{Panels, Run};

use super::epilogue::{Chain, Epilogue};
use super::patch::{Area, Cut, Grid, Order, Patch};
use super::{Context, even_part, share};
use crate::fast::buffer::{Block, with_scratch};
use crate::fast::simd::{Geometry, Isa, Word, words, words_mut};
use crate::fast::view::{Axes, Slot, View};
use crate::tensor::DType;
use pack::Weights;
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
        Self { lhs, rhs, sums, method, blocks, geometry, grid, grid_once_packed, epilogue, packed: OnceLock::new() }
    }

    pub fn name(&self) -> &'static str {
        if self.method == Method::Tiles { "matrix product" } else { "vector product" }
    }

    pub fn rhs_slot(&self) -> Slot {
        self.rhs.slot
    }

    /// The words of one packed right-hand matrix.
    fn packed_matrix(&self) -> usize {
        self.lhs.depth.count() * self.rhs.free.count().next_multiple_of(self.geometry.lanes)
    }

    /// What [`Product::keep_packed`] would allocate; `None` if it has, or if it would not help.
    pub fn bytes_to_pack(&self) -> Option<usize> {
        let is_repeated = self.rhs.batch.inner_stride() == 0;
        let helps = self.packed.get().is_none() && self.method != Method::Dots && !is_repeated;
        helps.then(|| self.rhs.batch.count() * self.packed_matrix() * size_of::<Word>())
    }

    /// Packs the right-hand side, which must never change, for all later runs.
    pub fn keep_packed(&self, context: Context, mut block: Block) {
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

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let per_cycle = if self.method == Method::Tiles { TILED_PRODUCTS_PER_CYCLE } else { VECTOR_PRODUCTS_PER_CYCLE };
        let cost = out.len().saturating_mul(self.lhs.depth.count()) / per_cycle;
        let cost = cost.saturating_add(self.epilogue.cost(out.len()));
        let packed = self.packed.get().map(|block| words(block.bytes()));
        let grid = if packed.is_some() { &self.grid_once_packed } else { &self.grid };
        Patch::whole(out, self.rhs.free.count()).share(grid, cost, &|mut patch| {
            let batch = patch.area().rows.start / self.lhs.free.count();
            let task = Task {
                product: self,
                context,
                batch,
                lhs: &context.slots.words(self.lhs.slot)[self.lhs.offset + self.lhs.batch.offset(batch)..],
                packed: packed.map(|packed| &packed[batch * self.packed_matrix()..]),
            };
            if self.method == Method::Tiles {
                task.tiles(&mut patch);
                self.epilogue.run_after_chain(context, patch);
            } else {
                task.vector(&mut patch);
                self.epilogue.run(context, patch);
            }
        });
    }

    /// The right-hand side from this left-hand word of the depth on.
    fn weights<'a>(&self, context: Context<'a>, batch: usize, depth: usize, columns: &Range<usize>) -> Weights<'a> {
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
        let weights = self.weights(context, batch, depths.start, columns);
        match self.sums {
            Sums::Floats => weights.pack_floats(context.isa, self.geometry, out),
            Sums::Integers => weights.pack_integers(context.isa, self.geometry, out),
        }
    }
}

/// Part of one product of the stack.
struct Task<'a> {
    product: &'a Product,
    context: Context<'a>,
    batch: usize,
    lhs: &'a [Word],
    packed: Option<&'a [Word]>,
}

impl Task<'_> {
    fn vector(&self, patch: &mut Patch) {
        let Area { rows, columns } = patch.area().clone();
        let (isa, out) = (self.context.isa, patch.row(rows.start));
        let vector = &self.lhs[..self.product.lhs.depth.count()];
        if let Some(packed) = self.packed {
            let packed = &packed[columns.start * vector.len()..];
            return isa.run_vectors(vector::PackedRows { vector, packed, out });
        }
        let weights = self.product.weights(self.context, self.batch, 0, &columns);
        match self.product.method {
            Method::Dots => vector::dot_columns(isa, vector, words(weights.bytes), weights.column_stride, out),
            _ => vector::scale_rows(isa, vector, words(weights.bytes), weights.depth_stride, out),
        }
    }

    fn tiles(&self, patch: &mut Patch) {
        let Product { lhs, sums, blocks, geometry, epilogue, .. } = self.product;
        let area = patch.area().clone();
        let first_row = area.rows.start - self.batch * lhs.free.count();
        let rows = &lhs.free.offsets(first_row).take(area.rows.len()).collect::<Vec<_>>();
        let (chain, no_chain) = (epilogue.chain(self.context, &area), Chain::default());
        let is_by_strips = *sums == Sums::Integers || self.packed.is_some() && blocks.len() > 1;
        let together = if is_by_strips { STRIP } else { area.columns.len() };
        for first in area.columns.clone().step_by(together) {
            let columns = first..area.columns.end.min(first + together);
            let width = columns.len().next_multiple_of(geometry.lanes);
            for DepthBlock { depths, runs } in blocks {
                let chain = if depths.end == lhs.depth.count() { &chain } else { &no_chain };
                let mut multiply = |packed: &[Word]| {
                    let out = patch.part(Area { rows: area.rows.clone(), columns: columns.clone() });
                    let panels =
                        Panels { lhs: self.lhs, rows, runs, packed, sums: *sums, accumulates: depths.start > 0, chain };
                    panels.multiply(self.context.isa, *geometry, out);
                };
                let words = depths.len() * width;
                match self.packed {
                    Some(kept) => multiply(&kept[first * lhs.depth.count() + depths.start * width..][..words]),
                    None => with_scratch(words, |packed| {
                        self.product.pack(self.context, self.batch, depths, &columns, packed);
                        multiply(packed);
                    }),
                }
            }
        }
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
