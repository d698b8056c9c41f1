//! 3×3 convolutions by Winograd's F(4×4, 3×3), which takes 36 products for a tile of results where the sums take 144.
//!
//! Tiles of the input and the filters are evaluated, as polynomials, at six points along each axis. One matrix product
//! for each pair of points sums over the channels, and the results are interpolated from those.

mod points;

use std::ops::Range;
use std::sync::OnceLock;

use super::epilogue::{Chain, Epilogue};
use super::patch::{Area, Cut, Grid, Order, Patch};
use super::product::{Panels, Run, STRIP, Sums, Upcoming};
use super::{Context, Packing, even_part, share};
use crate::fast::buffer::{Block, with_scratch};
use crate::fast::simd::{Geometry, Isa, Vector, VectorKernel, WORDS_PER_CACHE_LINE, Word, words, words_mut};
use crate::fast::view::{Slot, View};
use points::{POINTS, evaluate_filter, evaluate_input, interpolate};

pub const PAIRS: usize = POINTS * POINTS;
/// The results along each side of a tile.
pub const SIDE: usize = 4;
pub const WINDOW: usize = 3;
/// Channels come in whole registers of every instruction set.
pub const CHANNEL_UNIT: usize = 16;
/// The evaluated tiles that a task keeps at once: about so many words, so that they stay in the second-level cache.
const TILE_WORDS: usize = 192 << 10;
/// With fewer, the products would wait for their filters.
const LEAST_TILES: usize = 24;
const PRODUCTS_PER_CYCLE: usize = 8;

/// Evaluates the filters of a strip of outputs, into the packed panels of one product after the other.
struct FilterStrip<'a> {
    /// Dense, as `[3, 3, inputs, outputs]`, from the strip's first output on.
    kernel: &'a [Word],
    inputs: usize,
    outputs: usize,
    out: &'a mut [Word],
}

impl VectorKernel for FilterStrip<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self { inputs, outputs, .. } = self;
        let (panel, per_pair) = (V::PER_TILE_ROW * V::LANES, self.out.len() / PAIRS);
        let width = per_pair / inputs;
        for input in 0..inputs {
            for column in (0..width).step_by(V::LANES) {
                let first = column / panel * panel;
                let place = first * inputs + input * panel.min(width - first) + column - first;
                let mut columns = [[V::of(0.0); WINDOW]; POINTS];
                for y in 0..WINDOW {
                    let mut taps = [V::of(0.0); WINDOW];
                    for (x, tap) in taps.iter_mut().enumerate() {
                        *tap = V::load(self.kernel, ((y * WINDOW + x) * inputs + input) * outputs + column);
                    }
                    for (column, value) in columns.iter_mut().zip(evaluate_filter(taps)) {
                        column[y] = value;
                    }
                }
                for (x, column) in columns.into_iter().enumerate() {
                    for (y, value) in evaluate_filter(column).into_iter().enumerate() {
                        value.store(self.out, (y * POINTS + x) * per_pair + place);
                    }
                }
            }
        }
    }
}

/// A convolution of images, as `[batch, height, width, channels]`.
pub struct Images {
    /// Its channels are contiguous.
    pub input: View,
    /// The zeros above it and to its left.
    pub padding: [i64; 2],
    pub result_shape: [usize; 4],
    /// Dense, as `[3, 3, inputs, outputs]`.
    pub kernel: Slot,
}

pub struct Winograd {
    images: Images,
    geometry: Geometry,
    grid: Grid,
    /// How many a task keeps at once.
    most_tiles: usize,
    zeros: Vec<Word>,
    pub epilogue: Epilogue,
    /// The evaluated filters, strip by strip.
    packed: OnceLock<Block>,
}

/// Where a tile's first result is.
#[derive(Clone, Copy)]
struct Tile {
    image: usize,
    y: usize,
    x: usize,
}

impl Winograd {
    pub fn new(isa: Isa, images: Images) -> Self {
        let [batch, height, width, outputs] = images.result_shape;
        let inputs = images.input.shape[3];
        let most_tiles = (TILE_WORDS / PAIRS / (inputs + STRIP)).max(LEAST_TILES);
        let (per_band, per_image) = (width.div_ceil(SIDE), height.div_ceil(SIDE) * width.div_ceil(SIDE));
        // A task has whole bands of tiles. Cutting the outputs evaluates the input again, so that is the last resort.
        let (matrices, rows) = if per_image < most_tiles {
            (1, Cut::new(batch * height * width, height * width, most_tiles / per_image * height * width))
        } else {
            (batch, Cut::new(height * width, SIDE * width, most_tiles / per_band * SIDE * width))
        };
        let columns = Cut::new(outputs, STRIP, outputs.next_multiple_of(STRIP));
        let grid = Grid { matrices, rows, columns, order: Order::ByColumns }.balanced();
        let (geometry, zeros) = (isa.geometry(), vec![[0; 4]; inputs]);
        Self { images, geometry, grid, most_tiles, zeros, epilogue: Epilogue::empty(outputs), packed: OnceLock::new() }
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let [_, height, width, outputs] = self.images.result_shape;
        let cost = out.len().saturating_mul(self.zeros.len() * PAIRS / (SIDE * SIDE)) / PRODUCTS_PER_CYCLE;
        Patch::whole(out, outputs).share(&self.grid, cost, &|mut patch| {
            let lines = patch.area().rows.start / width..patch.area().rows.end / width;
            let band = |line| (0..width).step_by(SIDE).map(move |x| Tile { image: line / height, y: line % height, x });
            let tiles: Vec<Tile> = lines.filter(|line| (line % height).is_multiple_of(SIDE)).flat_map(band).collect();
            for tiles in tiles.chunks(even_part(tiles.len(), self.most_tiles, 1)) {
                self.convolve(context, tiles, &mut patch);
            }
            self.epilogue.run(context, patch);
        });
    }

    fn convolve(&self, context: Context, tiles: &[Tile], patch: &mut Patch) {
        let (isa, inputs, all_columns) = (context.isa, self.zeros.len(), patch.area().columns.clone());
        let source = Source { winograd: self, context, tiles };
        // A cache line further apart than their size, so that they spread over the cache's sets.
        let (input_plane, product_plane) =
            (tiles.len() * inputs + WORDS_PER_CACHE_LINE, tiles.len() * STRIP + WORDS_PER_CACHE_LINE);
        with_scratch(PAIRS * (input_plane + product_plane), |scratch| {
            let (evaluated, products) = scratch.split_at_mut(PAIRS * input_plane);
            isa.run_vectors(Evaluation { source, out: evaluated });
            let rows = &Vec::from_iter((0..tiles.len()).map(|tile| tile * inputs));
            let (runs, chain) = (&[Run { offset: 0, length: inputs }], &Chain::default());
            for first in all_columns.clone().step_by(STRIP) {
                let columns = first..all_columns.end.min(first + STRIP);
                self.with_filters(context, &columns, |filters| {
                    let planes = evaluated.chunks(input_plane).zip(products.chunks_mut(product_plane));
                    for ((lhs, out), packed) in planes.zip(filters.chunks(inputs * columns.len())) {
                        let (sums, upcoming) = (Sums::Floats, Upcoming::after(packed));
                        let panels = Panels { lhs, rows, runs, packed, sums, accumulates: false, chain, upcoming };
                        let out = Patch::whole(&mut out[..tiles.len() * columns.len()], columns.len());
                        panels.multiply(isa, self.geometry, out);
                    }
                });
                let out = patch.part(Area { rows: patch.area().rows.clone(), columns: columns.clone() });
                isa.run_vectors(Interpolation { source, products, columns, out });
            }
        });
    }

    fn with_filters(&self, context: Context, strip: &Range<usize>, work: impl FnOnce(&[Word])) {
        let per_output = PAIRS * self.zeros.len();
        match self.packed.get() {
            Some(kept) => work(&words(kept.bytes())[strip.start * per_output..strip.end * per_output]),
            None => with_scratch(strip.len() * per_output, |filters| {
                self.evaluate_filters(context, strip.start, filters);
                work(filters);
            }),
        }
    }

    fn evaluate_filters(&self, context: Context, first: usize, out: &mut [Word]) {
        let kernel = &context.slots.words(self.images.kernel)[first..];
        context.isa.run_vectors(FilterStrip {
            kernel,
            inputs: self.zeros.len(),
            outputs: self.images.result_shape[3],
            out,
        });
    }
}

impl Packing for Winograd {
    fn weights(&self) -> Slot {
        self.images.kernel
    }

    fn bytes_to_pack(&self) -> Option<usize> {
        self.packed.get().is_none().then(|| PAIRS * self.zeros.len() * self.images.result_shape[3] * size_of::<Word>())
    }

    fn keep_packed(&self, context: Context, mut block: Block) {
        let out = words_mut(block.bytes_mut());
        share(out.len(), out.chunks_mut(PAIRS * self.zeros.len() * STRIP).enumerate(), |(strip, out)| {
            self.evaluate_filters(context, strip * STRIP, out);
        });
        let _packed_once = self.packed.set(block);
    }
}

/// Some tiles of the input.
#[derive(Clone, Copy)]
struct Source<'a> {
    winograd: &'a Winograd,
    context: Context<'a>,
    tiles: &'a [Tile],
}

impl<'a> Source<'a> {
    /// The channels at each place of a tile.
    #[inline(always)]
    fn places(self, tile: Tile) -> [[&'a [Word]; POINTS]; POINTS] {
        let Winograd { images: Images { input, padding, .. }, zeros, .. } = self.winograd;
        let image = &self.context.slots.words(input.slot)[input.offset + tile.image * input.strides[0]..];
        let offset = |axis: usize, padded: usize| {
            let index = usize::try_from(padded as i64 - padding[axis]).ok()?;
            (index < input.shape[1 + axis]).then(|| index * input.strides[1 + axis])
        };
        let mut places = [[&zeros[..]; POINTS]; POINTS];
        for (y, row) in (tile.y..).zip(&mut places) {
            for (x, place) in (tile.x..).zip(row) {
                if let (Some(down), Some(along)) = (offset(0, y), offset(1, x)) {
                    *place = &image[down + along..][..zeros.len()];
                }
            }
        }
        places
    }

    /// One register of results for each place of a tile, by the plain sums.
    #[inline(always)]
    fn summed<V: Vector>(self, tile: Tile, column: usize) -> [[V; SIDE]; SIDE] {
        let (places, outputs) = (self.places(tile), self.winograd.images.result_shape[3]);
        let mut lines = self.context.slots.words(self.winograd.images.kernel).chunks(outputs);
        let mut sums = [[V::of(0.0); SIDE]; SIDE];
        for tap in 0..WINDOW * WINDOW {
            for (input, line) in (0..self.winograd.zeros.len()).zip(&mut lines) {
                let weights = V::load(line, column);
                for (places, sums) in places[tap / WINDOW..].iter().zip(&mut sums) {
                    for (place, sum) in places[tap % WINDOW..].iter().zip(sums) {
                        *sum = V::splat(place[input]).mul_add(weights, *sum);
                    }
                }
            }
        }
        sums
    }
}

struct Evaluation<'a> {
    source: Source<'a>,
    /// For each pair of points, a row of channels for each tile.
    out: &'a mut [Word],
}

impl VectorKernel for Evaluation<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let (inputs, plane) = (self.source.winograd.zeros.len(), self.out.len() / PAIRS);
        for (index, &tile) in self.source.tiles.iter().enumerate() {
            let places = self.source.places(tile);
            for channel in (0..inputs).step_by(V::LANES) {
                let mut columns = [[V::of(0.0); POINTS]; POINTS];
                for (y, places) in places.iter().enumerate() {
                    let mut row = [V::of(0.0); POINTS];
                    for (value, place) in row.iter_mut().zip(places) {
                        *value = V::load(place, channel);
                    }
                    for (column, value) in columns.iter_mut().zip(evaluate_input(row)) {
                        column[y] = value;
                    }
                }
                for (x, column) in columns.into_iter().enumerate() {
                    for (y, value) in evaluate_input(column).into_iter().enumerate() {
                        value.store(self.out, (y * POINTS + x) * plane + index * inputs + channel);
                    }
                }
            }
        }
    }
}

struct Interpolation<'a, 'p> {
    source: Source<'a>,
    /// For each pair of points, a row of `columns` for each tile.
    products: &'a [Word],
    columns: Range<usize>,
    out: Patch<'p>,
}

impl VectorKernel for Interpolation<'_, '_> {
    #[inline(always)]
    fn run<V: Vector>(mut self) {
        let [_, height, width, _] = self.source.winograd.images.result_shape;
        let plane = self.products.len() / PAIRS;
        for (index, &tile) in self.source.tiles.iter().enumerate() {
            for lane in (0..self.columns.len()).step_by(V::LANES) {
                let mut rows = [[V::of(0.0); POINTS]; SIDE];
                for x in 0..POINTS {
                    let mut column = [V::of(0.0); POINTS];
                    for (y, value) in column.iter_mut().enumerate() {
                        *value = V::load(self.products, (y * POINTS + x) * plane + index * self.columns.len() + lane);
                    }
                    for (row, value) in rows.iter_mut().zip(interpolate(column)) {
                        row[x] = value;
                    }
                }
                let mut results = [[V::of(0.0); SIDE]; SIDE];
                for (results, row) in results.iter_mut().zip(rows) {
                    *results = interpolate(row);
                }
                // An infinity or a NaN spreads to results whose windows do not have it, and evaluating may overflow.
                let mut total = V::of(0.0);
                for [a, b, c, d] in results {
                    total = total.add(a.add(b).add(c.add(d)));
                }
                if !total.sum().is_finite() {
                    results = self.source.summed(tile, self.columns.start + lane);
                }
                for (y, results) in (tile.y..height).zip(results) {
                    for (x, result) in (tile.x..width).zip(results) {
                        result.store(self.out.row((tile.image * height + y) * width + x), lane);
                    }
                }
            }
        }
    }
}
