//! The range and histogram of each tensor over many runs, as quantization needs them.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::tensor::Tensor;

#[derive(Serialize)]
pub struct TensorStats {
    pub tensor: String,
    pub elements: u64,
    pub non_finite: u64,
    /// Of the finite elements; `None` if there is none.
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Counts in equal bins from `min` to `max`.
    pub histogram: Vec<u64>,
}

/// Sees every run twice: the bins can be laid out only once the range is known.
#[derive(Default)]
pub struct Calibration {
    pub rows: Vec<TensorStats>,
    positions: FxHashMap<String, usize>,
}

impl Calibration {
    pub fn widen(&mut self, name: &str, value: &Tensor) {
        let position = *self.positions.entry(name.to_owned()).or_insert_with(|| {
            self.rows.push(TensorStats {
                tensor: name.to_owned(),
                elements: 0,
                non_finite: 0,
                min: None,
                max: None,
                histogram: vec![],
            });
            self.rows.len() - 1
        });
        let (row, mut values) = (&mut self.rows[position], value.to_floats());
        values.retain(|x| x.is_finite());
        row.elements += value.len() as u64;
        row.non_finite += (value.len() - values.len()) as u64;
        row.min = values.iter().copied().chain(row.min).reduce(f64::min);
        row.max = values.iter().copied().chain(row.max).reduce(f64::max);
    }

    pub fn count(&mut self, name: &str, value: &Tensor, bins: usize) {
        let Some(row) = self.positions.get(name).map(|&position| &mut self.rows[position]) else { return };
        let (Some(min), Some(max)) = (row.min, row.max) else { return };
        row.histogram.resize(bins, 0);
        for x in value.to_floats().into_iter().filter(|x| x.is_finite()) {
            // Halving keeps the widest range of doubles finite.
            let share = (x / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0);
            row.histogram[((share * bins as f64) as usize).min(bins - 1)] += 1;
        }
    }
}
