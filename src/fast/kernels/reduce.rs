//! Sums, maxima and minima of an element-wise expression, which is never written out. Pooling is one too.

use super::patch::Area;
use super::sweep::{BLOCK, Expression, Sweep};
use super::{Context, even_part, math, share};
use crate::fast::simd::{Word, float};
use crate::fast::view::View;

const TASK_ELEMENTS: usize = 16 * BLOCK;
/// A sum down a few long columns is cut into parts, for threads to share.
const MOST_PARTS: usize = 8;
const LEAST_PART_ROWS: usize = 16;
/// Independent accumulators along a row.
const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    /// In `f64`, and rounded once, as in the reference interpreter.
    Sum,
    Max,
    Min,
}

pub struct Reduction {
    sweep: Sweep,
    reducer: Reducer,
    initial: View,
    /// How many consecutive rows of the sweep are reduced together.
    rows: usize,
    /// Whether those rows give a result for each column, or one in all.
    keeps_columns: bool,
}

impl Reduction {
    /// Reduces the middle axis of `expression` seen as `[_, length, inner]`. `inner` must be evenly spaced.
    pub fn new(expression: &Expression, length: usize, inner: usize, reducer: Reducer, initial: View) -> Option<Self> {
        let keeps_columns = inner > 1;
        let columns = if keeps_columns { inner } else { expression.longest_row().min(length) };
        let rows = if keeps_columns { length } else { length / columns };
        Some(Self { sweep: expression.sweep(columns, None)?, reducer, initial, rows, keeps_columns })
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let columns = self.sweep.columns;
        let groups_per_task = (TASK_ELEMENTS / (self.rows * columns)).max(1);
        if !self.keeps_columns {
            let cost = self.sweep.cost(out.len() * self.rows * columns);
            return share(cost, out.chunks_mut(groups_per_task).enumerate(), |(task, out)| {
                self.along_rows(context, task * groups_per_task, out);
            });
        }
        let cost = self.sweep.cost(out.len() * self.rows);
        let width = even_part(columns, BLOCK, 1);
        let parts = (self.rows * columns / TASK_ELEMENTS).min(self.rows / LEAST_PART_ROWS).min(MOST_PARTS);
        if self.reducer == Reducer::Sum && out.len() / width < MOST_PARTS && parts > 1 {
            return self.sum_in_parts(context, parts, cost, out);
        }
        if width == columns {
            return share(cost, out.chunks_mut(groups_per_task * columns).enumerate(), |(task, out)| {
                self.down_columns(context, task * groups_per_task, 0, out);
            });
        }
        let tasks = out.chunks_mut(columns).enumerate().flat_map(|(group, row)| {
            row.chunks_mut(width).enumerate().map(move |(part, out)| (group, part * width, out))
        });
        share(cost, tasks, |(group, column, out)| self.down_columns(context, group, column, out));
    }

    fn initial(&self, context: Context) -> f32 {
        float(context.slots.words(self.initial.slot)[self.initial.offset])
    }

    fn along_rows(&self, context: Context, first: usize, out: &mut [Word]) {
        let initial = self.initial(context);
        let length = self.rows * self.sweep.columns;
        let columns = 0..self.sweep.columns;
        let area = Area { rows: first * self.rows..(first + out.len()) * self.rows, columns };
        let mut total = f64::from(initial);
        let mut left = length;
        let mut done = 0;
        self.sweep.with_evaluator(context, |evaluator| {
            for block in area.blocks(BLOCK) {
                let mut values = evaluator.values(&block);
                // Folding a row at a time keeps the order of additions apart from where blocks end.
                while let Some(row) = values.split_off(..block.columns.len()) {
                    context.isa.run(
                        #[inline(always)]
                        |_| total = self.reducer.fold(total, row),
                    );
                    left -= row.len();
                    if left == 0 {
                        out[done] = (total as f32).to_le_bytes();
                        total = initial.into();
                        left = length;
                        done += 1;
                    }
                }
            }
        });
    }

    fn sum_in_parts(&self, context: Context, parts: usize, cost: usize, out: &mut [Word]) {
        let columns = self.sweep.columns;
        let mut partial = vec![-0.0; out.len() * parts];
        share(cost, partial.chunks_mut(columns).enumerate(), |(part, sums)| {
            let area = Area { rows: part * self.rows / parts..(part + 1) * self.rows / parts, columns: 0..columns };
            self.sweep.with_evaluator(context, |evaluator| {
                for block in area.blocks(BLOCK) {
                    let (values, sums) = (evaluator.values(&block), &mut sums[block.columns.clone()]);
                    context.isa.run(
                        #[inline(always)]
                        |_| add_rows(values, sums),
                    );
                }
            });
        });
        let initial = f64::from(self.initial(context));
        for (out, partial) in out.chunks_mut(columns).zip(partial.chunks(parts * columns)) {
            for (column, out) in out.iter_mut().enumerate() {
                *out = (partial[column..].iter().step_by(columns).fold(initial, |total, sum| total + sum) as f32)
                    .to_le_bytes();
            }
        }
    }

    fn down_columns(&self, context: Context, first: usize, column: usize, out: &mut [Word]) {
        let initial = self.initial(context);
        let width = out.len().min(self.sweep.columns);
        let mut sums = [0.0; BLOCK];
        self.sweep.with_evaluator(context, |evaluator| {
            for (group, out) in (first..).zip(out.chunks_mut(width)) {
                let area = Area { rows: group * self.rows..(group + 1) * self.rows, columns: column..column + width };
                let sums = &mut sums[..if self.reducer == Reducer::Sum { width } else { 0 }];
                sums.fill(initial.into());
                out.fill(initial.to_le_bytes());
                for block in area.blocks(BLOCK) {
                    let values = evaluator.values(&block);
                    context.isa.run(
                        #[inline(always)]
                        |_| self.reducer.accumulate(values, sums, out),
                    );
                }
                out.iter_mut().zip(sums).for_each(|(out, sum)| *out = (*sum as f32).to_le_bytes());
            }
        });
    }
}

impl Reducer {
    #[inline(always)]
    fn fold(self, total: f64, values: &[Word]) -> f64 {
        match self {
            Self::Sum => sum(total, values),
            Self::Max => extreme(total as f32, values, i32::max).into(),
            Self::Min => extreme(total as f32, values, i32::min).into(),
        }
    }

    /// Takes rows of values into `sums`, or into `extremes`.
    #[inline(always)]
    fn accumulate(self, values: &[Word], sums: &mut [f64], extremes: &mut [Word]) {
        macro_rules! take {
            ($extreme:path) => {
                for row in values.chunks_exact(extremes.len()) {
                    for (extreme, &value) in extremes.iter_mut().zip(row) {
                        *extreme = $extreme(float(*extreme), float(value)).to_le_bytes();
                    }
                }
            };
        }
        match self {
            Self::Sum => add_rows(values, sums),
            Self::Max => take!(math::maximum),
            Self::Min => take!(math::minimum),
        }
    }
}

#[inline(always)]
fn add_rows(values: &[Word], sums: &mut [f64]) {
    for row in values.chunks_exact(sums.len()) {
        let ((groups, rest), (sum_groups, sum_rest)) = (row.as_chunks::<LANES>(), sums.as_chunks_mut::<LANES>());
        for (sums, group) in sum_groups.iter_mut().zip(groups) {
            // Opaque, so that the lanes are vectorised and not the groups.
            let (before, group) = (*sums, *group);
            *std::hint::black_box(sums) = std::array::from_fn(|lane| before[lane] + f64::from(float(group[lane])));
        }
        sum_rest.iter_mut().zip(rest).for_each(|(sum, &value)| *sum += f64::from(float(value)));
    }
}

#[inline(always)]
fn sum(mut total: f64, values: &[Word]) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    if !chunks.is_empty() {
        let mut lanes = [-0.0; LANES];
        for chunk in chunks {
            for lane in 0..LANES {
                lanes[lane] += f64::from(float(chunk[lane]));
            }
        }
        // Opaque, so that the loop above is vectorised on its own.
        total = std::hint::black_box(lanes).into_iter().fold(total, |total, lane| total + lane);
    }
    rest.iter().fold(total, |total, &value| total + f64::from(float(value)))
}

/// IEEE 754's `maximum` or `minimum`, by way of integers that are in the same order, since those vectorise.
#[inline(always)]
fn extreme(initial: f32, values: &[Word], choose: impl Fn(i32, i32) -> i32) -> f32 {
    // This is its own inverse.
    let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let start = initial.to_bits() as i32;
    let (mut chosen, mut largest_size) = (ordered(start), start & i32::MAX);
    for &value in values {
        chosen = choose(chosen, ordered(i32::from_le_bytes(value)));
        largest_size = largest_size.max(i32::from_le_bytes(value) & i32::MAX);
    }
    if f32::from_bits(largest_size as u32).is_nan() { f32::NAN } else { f32::from_bits(ordered(chosen) as u32) }
}
