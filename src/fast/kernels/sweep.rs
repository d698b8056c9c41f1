//! Running an element-wise program over strided inputs, a block at a time so that it stays in the first cache.

use std::ops::Range;

use half::f16;

use super::lanes::MOST_OPERANDS;
use super::patch::{Area, Patch};
use super::program::{Program, Term};
use super::wide::Lane;
use super::{Context, share};
use crate::fast::buffer::with_scratch;
use crate::fast::simd::{Isa, Word, float, words, words_mut};
use crate::fast::view::{Axes, Slot, View};
use crate::tensor::DType;

/// The most words that one instruction works on.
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
    /// `None` for the results that an epilogue works on.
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
    /// One, or two in a wide program.
    lane_words: usize,
    pub columns: usize,
}

impl Expression {
    pub fn identity(input: View) -> Self {
        Self { program: Program::default(), dtype: input.dtype, inputs: vec![input] }
    }

    /// The most trailing elements that are evenly spaced in every input.
    pub fn longest_row(&self) -> usize {
        self.inputs.iter().map(|input| input.axes().innermost().0).min().unwrap_or(1)
    }

    pub fn sweep_by_longest_rows(&self) -> Sweep {
        let sweep = self.sweep(self.longest_row(), None);
        sweep.expect("the innermost loops of inputs of one shape are made of the same axes")
    }

    /// `None` if some input's rows of this length are not evenly spaced. `own` is the slot of an epilogue's results.
    pub fn sweep(&self, columns: usize, own: Option<Slot>) -> Option<Sweep> {
        let source = |input: &View| {
            let (rows, column_stride) = input.axes().split(columns)?;
            let slot = Some(input.slot).filter(|&slot| Some(slot) != own);
            Some(Source { slot, dtype: input.dtype, offset: input.offset, rows, column_stride })
        };
        let sources = self.inputs.iter().map(source).collect::<Option<_>>()?;
        let lane_words = if self.program.is_wide() { 2 } else { 1 };
        Some(Sweep { program: self.program.clone(), sources, lane_words, columns })
    }
}

impl Area {
    /// Areas of at most so many elements that cover this one in row-major order.
    pub fn blocks(&self, most: usize) -> impl Iterator<Item = Area> + use<> {
        let Self { rows, columns } = self.clone();
        let height = (most / self.columns.len()).max(1);
        let cut = |range: Range<usize>, size| range.clone().step_by(size).map(move |at| at..range.end.min(at + size));
        cut(rows, height)
            .flat_map(move |rows| cut(columns.clone(), most).map(move |columns| Area { rows: rows.clone(), columns }))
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
                for block in area.blocks(BLOCK / self.lane_words) {
                    let bytes = out.split_off_mut(..block.count() * width).unwrap_or_default();
                    match self.lane_words {
                        words if width == words * size_of::<Word>() => {
                            evaluator.compute(&block, Some(words_mut(bytes)))
                        }
                        1 => store(context.isa, dtype, evaluator.values(&block), bytes),
                        _ => store_wide(dtype, evaluator.values(&block).as_flattened().as_chunks().0, bytes),
                    }
                }
            });
        });
    }
}

/// Where one input's elements for the current block are.
struct Feed<'a> {
    bytes: &'a [u8],
    /// Their offset in words, if they can be read where they lie. Else they are in the input's staging register.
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
    /// Replaces a kernel's results by the expression's values of them.
    pub(super) fn update(&mut self, patch: &mut Patch) {
        for block in patch.area().blocks(BLOCK) {
            let mut part = patch.part(block.clone());
            for (source, mut register) in self.sweep.sources.iter().zip(self.staging.chunks_mut(REGISTER)) {
                for run in part.runs().take_while(|_| source.slot.is_none()) {
                    register.split_off_mut(..run.len()).unwrap_or_default().copy_from_slice(run);
                }
            }
            let mut values = self.values(&block);
            part.runs().for_each(|run| run.copy_from_slice(values.split_off(..run.len()).unwrap_or_default()));
        }
    }

    /// The results for a block, in row-major order.
    pub fn values(&mut self, block: &Area) -> &[Word] {
        self.compute(block, None);
        let words = match self.sweep.program.instructions.last() {
            Some((_, register)) => &self.registers[register * REGISTER..],
            None => self.feeds[0].words(self.staging),
        };
        &words[..block.count() * self.sweep.lane_words]
    }

    fn compute(&mut self, block: &Area, mut out: Option<&mut [Word]>) {
        let Sweep { program, sources, lane_words, .. } = self.sweep;
        let count = block.count() * lane_words;
        let feeds = self.feeds.iter_mut().zip(self.staging.chunks_mut(REGISTER));
        for (source, (feed, register)) in sources.iter().zip(feeds).filter(|(source, _)| source.slot.is_some()) {
            source.stage(feed, block, *lane_words, &mut register[..count]);
        }
        let input = |index: usize| self.feeds[index].words(&self.staging[index * REGISTER..]);
        if let (Some(out), []) = (&mut out, &program.instructions[..]) {
            out.copy_from_slice(&input(0)[..count]);
        }
        for (position, (node, register)) in program.instructions.iter().enumerate() {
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
            let result = out.take_if(|_| position + 1 == program.instructions.len()).unwrap_or(&mut own[..count]);
            node.operation.apply(self.context.isa, operands, result);
        }
    }
}

impl<'a> Feed<'a> {
    #[inline]
    fn words(&self, register: &'a [Word]) -> &'a [Word] {
        self.in_place.map_or(register, |offset| &words(self.bytes)[offset..])
    }
}

impl Source {
    #[inline]
    fn stage(&self, feed: &mut Feed, block: &Area, lane_words: usize, register: &mut [Word]) {
        let height = block.rows.len();
        let width = block.columns.len();
        let corner = self.offset + block.columns.start * self.column_stride;
        let (row, evenly_spaced) = self.rows.run(block.rows.start);
        let is_even = height <= evenly_spaced;
        let is_contiguous =
            (width == 1 || self.column_stride == 1) && (height == 1 || is_even && self.rows.inner_stride() == width);
        let fills_lanes = self.dtype.size() == lane_words * size_of::<Word>();
        feed.in_place = (is_contiguous && fills_lanes).then_some((corner + row) * lane_words);
        let wanted = is_even.then_some(Staged { offset: corner + row, height, width });
        if feed.in_place.is_some() || wanted.is_some() && feed.staged == wanted {
            return;
        }
        feed.staged = wanted;
        for (lanes, row) in register.chunks_exact_mut(width * lane_words).zip(self.rows.offsets(block.rows.start)) {
            match lane_words {
                1 => self.read_row(feed.bytes, corner + row, lanes),
                _ => self.read_wide_row(feed.bytes, corner + row, lanes.as_flattened_mut().as_chunks_mut().0),
            }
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

    fn read_wide_row(&self, bytes: &[u8], start: usize, lanes: &mut [Lane]) {
        let stride = self.column_stride;
        match self.dtype {
            DType::Bool => load(bytes, start, stride, lanes, |[byte]| i64::from(byte).to_le_bytes()),
            DType::I32 => load(bytes, start, stride, lanes, |word| i64::from(i32::from_le_bytes(word)).to_le_bytes()),
            DType::F32 => load(bytes, start, stride, lanes, |word| f64::from(float(word)).to_le_bytes()),
            _ => load(bytes, start, stride, lanes, |lane| lane),
        }
    }
}

/// Fills lanes from elements of `WIDTH` bytes that are `stride` apart.
#[inline]
fn load<const WIDTH: usize, L: Copy>(
    bytes: &[u8],
    start: usize,
    stride: usize,
    lanes: &mut [L],
    widen: impl Fn([u8; WIDTH]) -> L,
) {
    let elements = &bytes.as_chunks().0[start..][..=(lanes.len() - 1) * stride];
    match stride {
        0 => lanes.fill(widen(elements[0])),
        1 => lanes.iter_mut().zip(elements).for_each(|(lane, &element)| *lane = widen(element)),
        _ => lanes.iter_mut().enumerate().for_each(|(index, lane)| *lane = widen(elements[index * stride])),
    }
}

/// Writes lanes as elements of a narrower type, which has their values exactly.
fn store(isa: Isa, dtype: DType, lanes: &[Word], out: &mut [u8]) {
    let halves = out.as_chunks_mut::<2>().0.iter_mut().zip(lanes);
    match dtype {
        DType::BF16 => halves.for_each(|(out, &lane)| *out = ((u32::from_le_bytes(lane) >> 16) as u16).to_le_bytes()),
        DType::F16 => halves.for_each(|(out, &lane)| *out = f16::from_f32_const(float(lane)).to_le_bytes()),
        _ => isa.run(
            #[inline(always)]
            |_| out.iter_mut().zip(lanes).for_each(|(out, &lane)| *out = u32::from_le_bytes(lane) as u8),
        ),
    }
}

fn store_wide(dtype: DType, lanes: &[Lane], out: &mut [u8]) {
    let words = words_mut(out).iter_mut().zip(lanes);
    match dtype {
        DType::F32 => words.for_each(|(out, &lane)| *out = (f64::from_le_bytes(lane) as f32).to_le_bytes()),
        DType::I32 => words.for_each(|(out, &lane)| *out = (i64::from_le_bytes(lane) as i32).to_le_bytes()),
        _ => out.iter_mut().zip(lanes).for_each(|(out, lane)| *out = lane[0]),
    }
}
