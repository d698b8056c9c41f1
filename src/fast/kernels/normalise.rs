//! Softmax, layer norm and RMS norm along contiguous rows, each of which stays in the cache between its passes.

use super::curve::Curve;
use super::{Context, Source, share};
use crate::fast::simd::{Vector, VectorKernel, Word, float};
use crate::fast::view::Slot;

const TASK_WORDS: usize = 4 << 10;
/// After so many numbers the lanes are added up in `f64`, so that a long sum stays accurate.
const SPAN: usize = 1 << 10;

pub struct Normalisation {
    /// Dense.
    pub input: Slot,
    pub row_length: usize,
    pub formula: RowFormula,
}

pub enum RowFormula {
    Softmax,
    /// The scale and the offset are as long as a row.
    Norm {
        is_centred: bool,
        epsilon: f64,
        scale: Option<Slot>,
        offset: Option<Slot>,
    },
}

impl Normalisation {
    pub fn name(&self) -> &'static str {
        if matches!(self.formula, RowFormula::Softmax) { "softmax" } else { "norm" }
    }

    pub fn run(&self, context: Context, source: Source, out: &mut [Word]) {
        let per_task = (TASK_WORDS / self.row_length).max(1) * self.row_length;
        share(out.len(), out.chunks_mut(per_task).enumerate(), |(task, rows)| {
            if source == Source::InItsSlot {
                rows.copy_from_slice(&context.slots.words(self.input)[task * per_task..][..rows.len()]);
            }
            context.isa.run_vectors(Rows { normalisation: self, context, rows });
        });
    }
}

struct Rows<'a> {
    normalisation: &'a Normalisation,
    context: Context<'a>,
    rows: &'a mut [Word],
}

/// Runs the body for each register's worth of a row. Its `$part` is the range of that.
macro_rules! each_part {
    ($length:expr, |$part:ident| $body:block) => {
        let whole = $length / V::LANES * V::LANES;
        for start in (0..whole).step_by(V::LANES) {
            let $part = start..start + V::LANES;
            $body
        }
        if whole < $length {
            let $part = whole..$length;
            $body
        }
    };
}

impl VectorKernel for Rows<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let length = self.normalisation.row_length;
        let RowFormula::Norm { is_centred, epsilon, scale, offset } = self.normalisation.formula else {
            for row in self.rows.chunks_exact_mut(length) {
                let greatest = V::of(greatest::<V>(row));
                each_part!(length, |part| {
                    V::load_first(&row[part.clone()]).sub(greatest).store_first(&mut row[part]);
                });
            }
            Curve::Exp.apply(self.context.isa, None, self.rows);
            for row in self.rows.chunks_exact_mut(length) {
                let factor = V::of(moments::<V>(row, 0.0)[0].recip() as f32);
                each_part!(length, |part| {
                    V::load_first(&row[part.clone()]).mul(factor).store_first(&mut row[part]);
                });
            }
            return;
        };
        let [scale, offset] = [scale, offset].map(|slot| slot.map(|slot| &self.context.slots.words(slot)[..length]));
        for row in self.rows.chunks_exact_mut(length) {
            // The moments about a first estimate of the mean correct that, and do not cancel.
            let estimate = if is_centred { (moments::<V>(row, 0.0)[0] / length as f64) as f32 } else { 0.0 };
            let [first, second] = moments::<V>(row, estimate).map(|sum| sum / length as f64);
            let shift = if is_centred { first } else { 0.0 };
            let variance = if second < shift * shift { 0.0 } else { second - shift * shift };
            let factor = V::of((variance + epsilon).sqrt().recip() as f32);
            let mean = V::of((f64::from(estimate) + shift) as f32);
            each_part!(length, |part| {
                let mut values = V::load_first(&row[part.clone()]).sub(mean).mul(factor);
                if let Some(scale) = scale {
                    values = values.mul(V::load_first(&scale[part.clone()]));
                }
                if let Some(offset) = offset {
                    values = values.add(V::load_first(&offset[part.clone()]));
                }
                values.store_first(&mut row[part]);
            });
        }
    }
}

/// If the row has a NaN, any number: its softmax is then all NaN.
#[inline(always)]
fn greatest<V: Vector>(row: &[Word]) -> f32 {
    if row.len() < V::LANES {
        return row.iter().map(|&word| float(word)).fold(f32::NEG_INFINITY, f32::max);
    }
    // The least of the negations, since that takes one instruction.
    let mut lanes = V::of(0.0).sub(V::load(row, row.len() - V::LANES));
    for start in (0..row.len() - V::LANES).step_by(V::LANES) {
        lanes = lanes.at_most(V::of(0.0).sub(V::load(row, start)));
    }
    -lanes.fold(|a, b| if b < a { b } else { a })
}

/// The sum of the numbers less `centre`, and that of their squares.
#[inline(always)]
fn moments<V: Vector>(row: &[Word], centre: f32) -> [f64; 2] {
    let mut totals = [0.0; 2];
    for span in row.chunks(SPAN) {
        // Two of each, so that one addition need not wait for the last.
        let mut sums = [[V::of(0.0); 2]; 2];
        let mut pairs = span.chunks_exact(2 * V::LANES);
        for pair in &mut pairs {
            for (half, [first, second]) in sums.iter_mut().enumerate() {
                let values = V::load(pair, half * V::LANES).sub(V::of(centre));
                (*first, *second) = (first.add(values), values.mul_add(values, *second));
            }
        }
        let centres = [centre.to_le_bytes(); 16];
        for (part, [first, second]) in pairs.remainder().chunks(V::LANES).zip(&mut sums) {
            let values = V::load_first(part).sub(V::load_first(&centres[..part.len()]));
            (*first, *second) = (first.add(values), values.mul_add(values, *second));
        }
        for (moment, total) in totals.iter_mut().enumerate() {
            *total += f64::from(sums[0][moment].add(sums[1][moment]).sum());
        }
    }
    totals
}
