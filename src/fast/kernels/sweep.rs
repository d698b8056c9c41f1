//! Running an element-wise program over strided inputs, a block at a time so that it stays in the first cache.

use std::ops::Range;

use half::f16;

use super::lanes::MOST_OPERANDS;
use super::program::{Program, Term};
use super::{Context, share};
use crate::fast::buffer::with_scratch;
use crate::fast::simd::{Word, float, words, words_mut};
use crate::fast::view::{Axes, Slot, View};
use crate::tensor::DType;

/// The most elements that one instruction works on.
pub const BLOCK: usize = 512;
/// Registers are a cache line further apart than their size, so that they spread over the cache's sets.
const REGISTER: usize = BLOCK + 16;
const TASK_ELEMENTS: usize = 16 * BLOCK;

/// A program and its inputs, which all have the same shape. Without instructions it gives its only input.
#[derive(Clone)]
pub struct Expression {
    pub program: Program,
    pub inputs: Vec<View>,
    pub dtype: DType,
}

/// An input, seen as a matrix.
struct Source {
    /// `None` for the tile that a product has just computed.
    slot: Option<Slot>,
    dtype: DType,
    offset: usize,
    rows: Axes,
    column_stride: usize,
}

/// An expression over a matrix.
pub struct Sweep {
    program: Program,
    sources: Vec<Source>,
    pub columns: usize,
}

/// Part of a matrix.
#[derive(Clone)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Where an area's results go.
pub enum Target<'a> {
    Contiguous(&'a mut [Word]),
    Rows(Vec<&'a mut [Word]>),
}

/// Computed values of an area, from some row and column of it on.
#[derive(Clone, Copy, Default)]
pub struct Tile<'a> {
    pub values: &'a [Word],
    pub stride: usize,
}

impl Expression {
    pub fn identity(input: View) -> Self {
        Self { program: Program::default(), dtype: input.dtype, inputs: vec![input] }
    }

    /// The most trailing elements that are evenly spaced in every input.
    pub fn longest_row(&self) -> usize {
        self.inputs.iter().map(|input| input.axes().innermost().0).min().unwrap_or(1)
    }

    /// `None` if some input's rows of this length are not evenly spaced. `tile` is the slot that tiles stand for.
    pub fn sweep(&self, columns: usize, tile: Option<Slot>) -> Option<Sweep> {
        let source = |input: &View| {
            let (rows, column_stride) = input.axes().split(columns)?;
            let slot = Some(input.slot).filter(|&slot| Some(slot) != tile);
            Some(Source { slot, dtype: input.dtype, offset: input.offset, rows, column_stride })
        };
        let sources = self.inputs.iter().map(source).collect::<Option<_>>()?;
        Some(Sweep { program: self.program.clone(), sources, columns })
    }
}

impl Area {
    pub fn count(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Areas of at most [`BLOCK`] elements that cover this one in row-major order.
    pub fn blocks(&self) -> impl Iterator<Item = Area> + use<> {
        let Self { rows, columns } = self.clone();
        let height = (BLOCK / self.columns.len()).max(1);
        let cut = |range: Range<usize>, size| range.clone().step_by(size).map(move |at| at..range.end.min(at + size));
        cut(rows, height)
            .flat_map(move |rows| cut(columns.clone(), BLOCK).map(move |columns| Area { rows: rows.clone(), columns }))
    }
}

impl Sweep {
    pub fn cost(&self, count: usize) -> usize {
        self.program.cost(count)
    }

    pub fn with_evaluator<T>(&self, context: Context, work: impl FnOnce(&mut Evaluator) -> T) -> T {
        with_scratch((self.sources.len() + self.program.registers) * REGISTER, |scratch| {
            let (staging, registers) = scratch.split_at_mut(self.sources.len() * REGISTER);
            let feed = |source: &Source| Feed {
                bytes: source.slot.map_or(&[], |slot| context.slots.bytes(slot)),
                in_place: None,
                staged: None,
            };
            let feeds = self.sources.iter().map(feed).collect();
            work(&mut Evaluator { sweep: self, context, feeds, staging, registers })
        })
    }

    /// Computes the whole matrix.
    pub fn run(&self, context: Context, dtype: DType, out: &mut [u8]) {
        let width = dtype.size();
        let columns = self.columns;
        let cost = self.cost(out.len() / width);
        let height = (TASK_ELEMENTS / columns).max(1);
        let tasks = out.chunks_mut(height * columns * width).enumerate().flat_map(|(band, out)| {
            let rows = band * height..band * height + out.len() / width / columns;
            out.chunks_mut(TASK_ELEMENTS * width).enumerate().map(move |(part, out)| {
                let first = part * TASK_ELEMENTS;
                (Area { rows: rows.clone(), columns: first..columns.min(first + TASK_ELEMENTS) }, out)
            })
        });
        share(cost, tasks, |(area, mut out)| {
            self.with_evaluator(context, |evaluator| {
                if width == size_of::<Word>() {
                    return evaluator.fill(&area, Tile::default(), Target::Contiguous(words_mut(out)));
                }
                for block in area.blocks() {
                    let bytes = out.split_off_mut(..block.count() * width).unwrap_or_default();
                    store(dtype, evaluator.values(&block, Tile::default()), bytes);
                }
            });
        });
    }
}

/// Where one input's elements for the current block are.
struct Feed<'a> {
    bytes: &'a [u8],
    /// Their offset, if they can be read where they lie. Else they are in the input's staging register.
    in_place: Option<usize>,
    /// What that register holds, so that a broadcast is written out once.
    staged: Option<Staged>,
}

#[derive(Clone, Copy, PartialEq)]
struct Staged {
    offset: usize,
    height: usize,
    width: usize,
}

pub struct Evaluator<'a> {
    sweep: &'a Sweep,
    context: Context<'a>,
    feeds: Vec<Feed<'a>>,
    staging: &'a mut [Word],
    registers: &'a mut [Word],
}

impl Evaluator<'_> {
    /// Computes an area of any size, of which `tile` has the product.
    pub fn fill(&mut self, area: &Area, tile: Tile, mut target: Target) {
        for block in area.blocks() {
            let row = block.rows.start - area.rows.start;
            let column = block.columns.start - area.columns.start;
            let tile = Tile { values: tile.values.get(row * tile.stride + column..).unwrap_or_default(), ..tile };
            match &mut target {
                Target::Contiguous(out) => {
                    self.compute(&block, tile, Some(&mut out[row * area.columns.len() + column..][..block.count()]));
                }
                Target::Rows(rows) => {
                    for (values, out) in self.values(&block, tile).chunks(block.columns.len()).zip(&mut rows[row..]) {
                        out[column..][..values.len()].copy_from_slice(values);
                    }
                }
            }
        }
    }

    /// The results for a block, in row-major order.
    pub fn values<'b>(&'b mut self, block: &Area, tile: Tile<'b>) -> &'b [Word] {
        self.compute(block, tile, None);
        match self.sweep.program.instructions.last() {
            Some((_, register)) => &self.registers[register * REGISTER..][..block.count()],
            None => &input(self.sweep, &self.feeds, self.staging, tile, 0)[..block.count()],
        }
    }

    fn compute(&mut self, block: &Area, tile: Tile, mut out: Option<&mut [Word]>) {
        let feeds = self.feeds.iter_mut().zip(self.staging.chunks_mut(REGISTER));
        for (source, (feed, register)) in self.sweep.sources.iter().zip(feeds) {
            source.stage(feed, block, tile, &mut register[..block.count()]);
        }
        let input = |index| input(self.sweep, &self.feeds, self.staging, tile, index);
        let instructions = &self.sweep.program.instructions;
        if let (Some(out), []) = (&mut out, &instructions[..]) {
            out.copy_from_slice(&input(0)[..block.count()]);
        }
        for (position, (node, register)) in instructions.iter().enumerate() {
            let (below, rest) = self.registers.split_at_mut(register * REGISTER);
            let (own, above) = rest.split_at_mut(REGISTER);
            let mut operands: [&[Word]; MOST_OPERANDS] = Default::default();
            for (operand, term) in operands.iter_mut().zip(&node.operands) {
                *operand = match *term {
                    Term::Input(index) => input(index),
                    Term::Computed(other) if other < *register => &below[other * REGISTER..],
                    Term::Computed(other) => &above[(other - register - 1) * REGISTER..],
                };
            }
            let result = out.take_if(|_| position + 1 == instructions.len()).unwrap_or(&mut own[..block.count()]);
            node.operation.apply(self.context.isa, operands, result);
        }
    }
}

#[inline]
fn input<'a>(sweep: &Sweep, feeds: &[Feed<'a>], staging: &'a [Word], tile: Tile<'a>, index: usize) -> &'a [Word] {
    match (feeds[index].in_place, sweep.sources[index].slot) {
        (Some(_), None) => tile.values,
        (Some(offset), Some(_)) => &words(feeds[index].bytes)[offset..],
        (None, _) => &staging[index * REGISTER..],
    }
}

impl Source {
    #[inline]
    fn stage(&self, feed: &mut Feed, block: &Area, tile: Tile, register: &mut [Word]) {
        let height = block.rows.len();
        let width = block.columns.len();
        if self.slot.is_none() {
            feed.in_place = (height == 1 || tile.stride == width).then_some(0);
            if feed.in_place.is_none() {
                let rows = register.chunks_exact_mut(width).zip(tile.values.chunks(tile.stride));
                rows.for_each(|(lanes, row)| lanes.copy_from_slice(&row[..width]));
            }
            return;
        }
        let corner = self.offset + block.columns.start * self.column_stride;
        let (row, evenly_spaced) = self.rows.run(block.rows.start);
        let is_even = height <= evenly_spaced;
        let is_contiguous =
            (width == 1 || self.column_stride == 1) && (height == 1 || is_even && self.rows.inner_stride() == width);
        feed.in_place = (is_contiguous && self.dtype.size() == size_of::<Word>()).then_some(corner + row);
        let wanted = is_even.then_some(Staged { offset: corner + row, height, width });
        if feed.in_place.is_some() || wanted.is_some() && feed.staged == wanted {
            return;
        }
        feed.staged = wanted;
        for (lanes, row) in register.chunks_exact_mut(width).zip(self.rows.offsets(block.rows.start)) {
            self.read_row(feed.bytes, corner + row, lanes);
        }
    }

    #[inline]
    fn read_row(&self, bytes: &[u8], start: usize, lanes: &mut [Word]) {
        let stride = self.column_stride;
        match self.dtype {
            DType::Bool | DType::U8 => load(bytes, start, stride, lanes, |[byte]| [byte, 0, 0, 0]),
            DType::I8 => load(bytes, start, stride, lanes, |byte| i32::from(i8::from_le_bytes(byte)).to_le_bytes()),
            DType::BF16 => {
                load(bytes, start, stride, lanes, |half| (u32::from(u16::from_le_bytes(half)) << 16).to_le_bytes())
            }
            DType::F16 => {
                load(bytes, start, stride, lanes, |half| f16::from_le_bytes(half).to_f32_const().to_le_bytes())
            }
            _ => load(bytes, start, stride, lanes, |word| word),
        }
    }
}

/// Fills lanes from elements of `WIDTH` bytes that are `stride` apart.
#[inline]
fn load<const WIDTH: usize>(
    bytes: &[u8],
    start: usize,
    stride: usize,
    lanes: &mut [Word],
    widen: impl Fn([u8; WIDTH]) -> Word,
) {
    let elements = &bytes.as_chunks().0[start..][..=(lanes.len() - 1) * stride];
    match stride {
        0 => lanes.fill(widen(elements[0])),
        1 => lanes.iter_mut().zip(elements).for_each(|(lane, &element)| *lane = widen(element)),
        _ => lanes.iter_mut().enumerate().for_each(|(index, lane)| *lane = widen(elements[index * stride])),
    }
}

/// Writes lanes as elements of a narrower type, which has their values exactly.
fn store(dtype: DType, lanes: &[Word], out: &mut [u8]) {
    let halves = out.as_chunks_mut::<2>().0.iter_mut().zip(lanes);
    match dtype {
        DType::BF16 => halves.for_each(|(out, &lane)| *out = ((u32::from_le_bytes(lane) >> 16) as u16).to_le_bytes()),
        DType::F16 => halves.for_each(|(out, &lane)| *out = f16::from_f32_const(float(lane)).to_le_bytes()),
        _ => out.iter_mut().zip(lanes).for_each(|(out, lane)| *out = lane[0]),
    }
}
