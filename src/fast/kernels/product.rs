//! Matrix products and convolutions, cut into tiles that go through an element-wise epilogue while in cache.
//!
//! The left-hand side is read where it lies, so a convolution is a product whose rows are overlapping windows.

use std::ops::Range;
use std::sync::OnceLock;

use super::depthwise::Depthwise;
use super::sweep::{Area, Expression, Sweep, Target, Tile};
use super::tile::{Panels, Run, TILE_ROWS, panel_width};
use super::{Context, even_part, share, vector};
use crate::fast::buffer::{Block, with_scratch};
use crate::fast::simd::{Isa, Word, float, prefetch, transpose_four, words, words_mut};
use crate::fast::view::{Axes, Slot, View};
use crate::tensor::DType;

/// A packed block of this depth and width stays in the second-level cache beside its tile of results.
const BLOCK_DEPTH: usize = 384;
const BLOCK_COLUMNS: usize = 128;
const BLOCK_ROWS: usize = 258;
const DEPTHWISE_TILE: usize = 4096;
const VECTOR_COLUMNS: usize = 2048;
const TASKS_PER_THREAD: usize = 4;
/// Rough speeds, by which a product is found worth sharing between threads.
const TILED_PRODUCTS_PER_CYCLE: usize = 12;
const OTHER_PRODUCTS_PER_CYCLE: usize = 4;

/// One side of a stack of products.
pub struct Factor {
    pub slot: Slot,
    pub offset: usize,
    pub batch: Axes,
    /// The rows of the left-hand side, or the columns of the right-hand side.
    pub free: Axes,
    pub depth: Axes,
}

/// What a product adds up. Its factors are `f32`s in either case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sums {
    Floats,
    /// The factors hold the values of `i8`s, and the results are `i32`s.
    Integers,
}

impl Sums {
    /// So many products of two `i8`s add up exactly in an `f32`.
    pub const MOST_EXACT_DEPTH: usize = 1 << 10;

    pub fn dtype(self) -> DType {
        if self == Self::Integers { DType::I32 } else { DType::F32 }
    }
}

const _: () = assert!(BLOCK_DEPTH <= Sums::MOST_EXACT_DEPTH);

enum Method {
    /// The runs of a left-hand row, in blocks, each with the part of the depth that it covers.
    Tiles(Vec<(Range<usize>, Vec<Run>)>),
    Vector,
    /// The offsets of the taps.
    Depthwise(Vec<usize>),
}

pub struct Product {
    lhs: Factor,
    rhs: Factor,
    method: Method,
    sums: Sums,
    /// The rows and columns of one task.
    height: usize,
    width: usize,
    panel: usize,
    epilogue: Sweep,
    /// A constant right-hand side, once packing it has been found worth while.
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

    fn matrix<'a>(&self, context: Context<'a>, batch: usize) -> &'a [Word] {
        &context.slots.words(self.slot)[self.offset + self.batch.offset(batch)..]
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
    pub fn matrices(isa: Isa, lhs: Factor, rhs: Factor, sums: Sums) -> Self {
        let batches = lhs.batch.count();
        let rows = lhs.free.count();
        let columns = rhs.free.count();
        let panel = panel_width(isa);
        let threads = rayon::current_num_threads();
        let is_contiguous = |axes: &Axes| axes.single_stride() == Some(1);
        let is_vector =
            rows == 1 && is_contiguous(&lhs.depth) && (is_contiguous(&rhs.free) || is_contiguous(&rhs.depth));
        if is_vector && (sums == Sums::Floats || lhs.depth.count() <= Sums::MOST_EXACT_DEPTH) {
            let most = columns.div_ceil(threads.div_ceil(batches)).clamp(4 * panel, VECTOR_COLUMNS);
            return Self::new(lhs, rhs, sums, Method::Vector, 1, even_part(columns, most, panel), 1);
        }
        let mut height = even_part(rows, BLOCK_ROWS, TILE_ROWS);
        let mut width = even_part(columns, BLOCK_COLUMNS, panel);
        while threads > 1 && batches * rows.div_ceil(height) * columns.div_ceil(width) < TASKS_PER_THREAD * threads {
            if width > 2 * panel && 2 * width > height {
                width = (width / 2).next_multiple_of(panel);
            } else if height > 4 * TILE_ROWS {
                height = (height / 2).next_multiple_of(TILE_ROWS);
            } else {
                break;
            }
        }
        let method = Method::Tiles(depth_blocks(&lhs.depth, lhs.run_length()));
        Self::new(lhs, rhs, sums, method, height, width, panel)
    }

    /// `windows` has a contiguous row of channels at each of its places, and `weights` has one for each tap.
    /// Integers have at most [`Sums::MOST_EXACT_DEPTH`] taps.
    pub fn depthwise(windows: Factor, weights: Factor, sums: Sums) -> Self {
        let width = even_part(weights.free.count(), DEPTHWISE_TILE, 1);
        let taps = windows.depth.offsets(0).take(windows.depth.count()).collect();
        Self::new(windows, weights, sums, Method::Depthwise(taps), DEPTHWISE_TILE / width, width, 1)
    }

    fn new(lhs: Factor, rhs: Factor, sums: Sums, method: Method, height: usize, width: usize, panel: usize) -> Self {
        let stand_in = lhs.slot;
        let columns = rhs.free.count();
        let epilogue =
            Expression::identity(View::dense(stand_in, DType::F32, &[columns])).sweep(columns, Some(stand_in));
        let epilogue = epilogue.expect("a dense row is evenly spaced");
        Self { lhs, rhs, method, sums, height, width, panel, epilogue, packed: OnceLock::new() }
    }

    pub fn columns(&self) -> usize {
        self.rhs.free.count()
    }

    pub fn set_epilogue(&mut self, epilogue: Sweep) {
        self.epilogue = epilogue;
    }

    pub fn name(&self) -> &'static str {
        match self.method {
            Method::Tiles(_) => "matrix product",
            Method::Vector => "vector product",
            Method::Depthwise(_) => "depthwise convolution",
        }
    }

    pub fn rhs_slot(&self) -> Slot {
        self.rhs.slot
    }

    /// The words of one packed right-hand matrix.
    fn packed_matrix(&self) -> usize {
        self.rhs.depth.count() * self.columns().next_multiple_of(self.panel)
    }

    /// What [`Product::keep_packed`] would allocate; `None` if it has, or if it would not help.
    pub fn bytes_to_pack(&self) -> Option<usize> {
        let is_repeated = self.rhs.batch.inner_stride() == 0;
        let is_read_in_order = match self.method {
            Method::Tiles(_) => false,
            Method::Vector => self.rhs.depth.inner_stride() == 1,
            Method::Depthwise(_) => true,
        };
        let helps = !is_read_in_order && !is_repeated && self.packed.get().is_none();
        helps.then(|| self.rhs.batch.count() * self.packed_matrix() * size_of::<Word>())
    }

    /// Packs the right-hand side, which must never change, for all later runs.
    pub fn keep_packed(&self, context: Context, mut block: Block) {
        let depth = self.rhs.depth.count();
        let cost = block.bytes().len();
        let tasks =
            words_mut(block.bytes_mut()).chunks_mut(self.packed_matrix()).enumerate().flat_map(|(batch, out)| {
                out.chunks_mut(depth * self.width).enumerate().map(move |(part, out)| (batch, part * self.width, out))
            });
        share(cost, tasks, |(batch, column, out)| {
            let columns = column..self.columns().min(column + self.width);
            let width = out.len() / depth;
            let Method::Tiles(blocks) = &self.method else {
                let matrix = &self.rhs.matrix(context, batch)[column..];
                let stride = self.rhs.depth.inner_stride();
                let rows = out.chunks_mut(width).enumerate();
                return rows.for_each(|(row, out)| out.copy_from_slice(&matrix[row * stride..][..width]));
            };
            for (depths, _) in blocks {
                let out = &mut out[depths.start * width..depths.end * width];
                self.pack(context.isa, self.rhs.matrix(context, batch), depths, &columns, out);
            }
        });
        let _packed_once = self.packed.set(block);
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let rows = self.lhs.free.count();
        let columns = self.columns();
        let depth = self.rhs.depth.count();
        let per_cycle =
            if matches!(self.method, Method::Tiles(_)) { TILED_PRODUCTS_PER_CYCLE } else { OTHER_PRODUCTS_PER_CYCLE };
        let cost = (out.len().saturating_mul(depth) / per_cycle).saturating_add(self.epilogue.cost(out.len()));
        let bands = out.chunks_mut(rows * columns).enumerate().flat_map(|(batch, out)| {
            let bands = out.chunks_mut(self.height * columns).enumerate();
            bands.map(move |(band, out)| (batch, band * self.height, out))
        });
        let tasks = bands.flat_map(|(batch, row, out)| {
            let rows = row..row + out.len() / columns;
            (0..).step_by(self.width).zip(self.targets(out)).map(move |(column, target)| {
                (batch, Area { rows: rows.clone(), columns: column..columns.min(column + self.width) }, target)
            })
        });
        share(cost, tasks, |(batch, area, target)| {
            let stride = area.columns.len().next_multiple_of(self.panel);
            with_scratch(area.rows.len() * stride, |values| {
                self.compute(context, batch, &area, values);
                let area = Area { rows: batch * rows + area.rows.start..batch * rows + area.rows.end, ..area };
                let tile = Tile { values, stride };
                self.epilogue.with_evaluator(context, |evaluator| evaluator.fill(&area, tile, target));
            });
        });
    }

    /// Cuts a band of whole rows into the part of each task.
    fn targets<'a>(&self, band: &'a mut [Word]) -> Vec<Target<'a>> {
        let columns = self.columns();
        let height = band.len() / self.columns();
        if height == 1 || self.width >= columns {
            return band.chunks_mut(height * self.width).map(Target::Contiguous).collect();
        }
        let mut parts: Vec<_> = (0..columns.div_ceil(self.width)).map(|_| Vec::with_capacity(height)).collect();
        for row in band.chunks_mut(columns) {
            parts.iter_mut().zip(row.chunks_mut(self.width)).for_each(|(part, piece)| part.push(piece));
        }
        parts.into_iter().map(Target::Rows).collect()
    }

    fn compute(&self, context: Context, batch: usize, area: &Area, out: &mut [Word]) {
        let isa = context.isa;
        let lhs = self.lhs.matrix(context, batch);
        let rhs = self.rhs.matrix(context, batch);
        let depth = self.rhs.depth.count();
        let first = area.columns.start;
        let depth_stride = self.rhs.depth.inner_stride();
        let column_stride = self.rhs.free.inner_stride();
        let rows = || self.lhs.free.offsets(area.rows.start).take(area.rows.len()).collect::<Vec<_>>();
        match &self.method {
            Method::Vector if depth_stride == 1 => {
                vector::dot_columns(isa, &lhs[..depth], &rhs[first * column_stride..], column_stride, out);
            }
            Method::Vector if let Some(kept) = self.packed.get() => {
                let strip = &words(kept.bytes())[batch * self.packed_matrix() + first * depth..];
                vector::scale_rows(isa, &lhs[..depth], strip, out.len(), out);
            }
            Method::Vector => vector::scale_rows(isa, &lhs[..depth], &rhs[first..], depth_stride, out),
            Method::Depthwise(taps) => {
                let kernel =
                    Depthwise { input: &lhs[first..], taps, weights: &rhs[first..], weight_stride: depth_stride };
                kernel.run(isa, &rows(), area.columns.len(), out);
            }
            Method::Tiles(blocks) => {
                let rows = &rows();
                let width = out.len() / area.rows.len();
                for (depths, runs) in blocks {
                    let is_first = depths.start == 0;
                    let mut multiply = |packed: &[Word]| match self.sums {
                        Sums::Floats => Panels { lhs, rows, runs, packed, accumulates: !is_first }.multiply(isa, out),
                        Sums::Integers => with_scratch(out.len(), |part| {
                            Panels { lhs, rows, runs, packed, accumulates: false }.multiply(isa, part);
                            add_as_integers(isa, part, is_first, out);
                        }),
                    };
                    let start = batch * self.packed_matrix() + first * depth + depths.start * width;
                    match self.packed.get() {
                        Some(kept) => multiply(&words(kept.bytes())[start..][..depths.len() * width]),
                        None => with_scratch(depths.len() * width, |packed| {
                            self.pack(isa, rhs, depths, &area.columns, packed);
                            multiply(packed);
                        }),
                    }
                }
                return;
            }
        }
        if self.sums == Sums::Integers {
            out.iter_mut().for_each(|sum| *sum = (float(*sum) as i32).to_le_bytes());
        }
    }

    /// Copies a block of a right-hand matrix into panels, the last of them filled up with zeros.
    fn pack(&self, isa: Isa, matrix: &[Word], depths: &Range<usize>, columns: &Range<usize>, out: &mut [Word]) {
        /// How many rows ahead of the copy to ask for, since the processor does not foresee long strides.
        const AHEAD: usize = 6;
        let depth_stride = self.rhs.depth.inner_stride();
        let column_stride = self.rhs.free.inner_stride();
        let matrix = &matrix[depths.start * depth_stride + columns.start * column_stride..];
        let depth = depths.len();
        let width = columns.len();
        isa.run(
            #[inline(always)]
            |isa| {
                let panel = panel_width(isa);
                let copied = if column_stride == 1 { width / panel * panel } else { 0 };
                for line in 0..if copied > 0 { depth } else { 0 } {
                    for (index, values) in matrix[line * depth_stride..][..copied].chunks_exact(panel).enumerate() {
                        prefetch(values.as_ptr().wrapping_add(AHEAD * depth_stride));
                        out[(index * depth + line) * panel..][..panel].copy_from_slice(values);
                    }
                }
                for (first, out) in (copied..).step_by(panel).zip(out[copied * depth..].chunks_mut(depth * panel)) {
                    let present = panel.min(width - first);
                    if present < panel {
                        out.fill([0; 4]);
                    }
                    let transposed = if depth_stride == 1 && depth >= 4 { present / 4 * 4 } else { 0 };
                    for lane in (0..transposed).step_by(4) {
                        let column = |index| &matrix[(first + lane + index) * column_stride..][..depth];
                        transpose_four([column(0), column(1), column(2), column(3)], &mut out[lane..], panel);
                    }
                    for lane in transposed..present {
                        let column = &matrix[(first + lane) * column_stride..][..=(depth - 1) * depth_stride];
                        for (line, out) in out.chunks_exact_mut(panel).enumerate() {
                            out[lane] = column[line * depth_stride];
                        }
                    }
                }
            },
        );
    }
}

/// Adds whole `f32`s to `i32`s, or starts those.
fn add_as_integers(isa: Isa, part: &[Word], is_first: bool, out: &mut [Word]) {
    isa.run(
        #[inline(always)]
        |_| {
            for (sum, &part) in out.iter_mut().zip(part) {
                let before = if is_first { 0 } else { i32::from_le_bytes(*sum) };
                *sum = before.wrapping_add(float(part) as i32).to_le_bytes();
            }
        },
    );
}

/// Cuts the contiguous runs of a row into blocks of about [`BLOCK_DEPTH`] elements.
fn depth_blocks(depth: &Axes, length: usize) -> Vec<(Range<usize>, Vec<Run>)> {
    let most = even_part(depth.count(), BLOCK_DEPTH, 4);
    let piece = even_part(length, most, 4);
    let mut blocks: Vec<(Range<usize>, Vec<Run>)> = Vec::new();
    for start in (0..depth.count()).step_by(length) {
        for skipped in (0..length).step_by(piece) {
            let run = Run { offset: depth.offset(start) + skipped, length: piece.min(length - skipped) };
            let covered = start + skipped..start + skipped + run.length;
            match blocks.last_mut() {
                Some((depths, runs)) if depths.len() + run.length <= most => {
                    depths.end = covered.end;
                    runs.push(run);
                }
                _ => blocks.push((covered, vec![run])),
            }
        }
    }
    blocks
}
