//! The values that one tensor took over the samples, in a fixed amount of memory, and the range that they call for.

use super::CalibrationMethod;
use crate::passes::quantize::Grid;

/// A bin holds the floats that differ only in so many last bits, which is less than 1% of their size. Such bins need no
/// range beforehand, so one pass over the samples is enough.
const BIN_BITS: u32 = 16;
/// The search for the least error shrinks each end by up to 2^8, in steps of about 4%.
const SHRINKING_STEPS: u8 = 128;
const STEPS_PER_HALVING: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

pub struct Statistics {
    method: CalibrationMethod,
    /// Of the running sample, which a loop may show many times.
    current: Option<Extremes>,
    overall: Option<Extremes>,
    /// Of the extremes of each sample that reached the tensor.
    sums: Range,
    samples: usize,
    /// Empty unless the method needs them.
    bins: Vec<u64>,
}

/// As [`rank`]s, in which NaN is beyond the infinities.
#[derive(Clone, Copy)]
struct Extremes {
    least: u32,
    most: u32,
}

/// Orders floats as their values are ordered.
fn rank(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_sign_negative() { !bits } else { bits | 1 << 31 }
}

fn of_rank(rank: u32) -> f64 {
    f32::from_bits(if rank >> 31 == 1 { rank ^ 1 << 31 } else { !rank }).into()
}

impl Extremes {
    fn with(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self { least: self.least.min(other.least), most: self.most.max(other.most) })
    }

    fn range(self) -> Range {
        Range { min: of_rank(self.least), max: of_rank(self.most) }
    }
}

/// The values that fell in one bin.
struct Bin {
    bounds: Range,
    count: u64,
}

impl Statistics {
    pub fn new(method: CalibrationMethod) -> Self {
        let needs_bins = matches!(method, CalibrationMethod::Percentile(_) | CalibrationMethod::Mse);
        let bins = vec![0; if needs_bins { 1 << (u32::BITS - BIN_BITS) } else { 0 }];
        Self { method, current: None, overall: None, sums: Range { min: 0.0, max: 0.0 }, samples: 0, bins }
    }

    pub fn add(&mut self, values: &[f32]) {
        let ranks = || values.iter().copied().map(rank);
        if let Some((least, most)) = ranks().min().zip(ranks().max()) {
            self.current = Some(Extremes { least, most }.with(self.current));
        }
        if !self.bins.is_empty() {
            ranks().for_each(|rank| self.bins[(rank >> BIN_BITS) as usize] += 1);
        }
    }

    pub fn end_sample(&mut self) {
        let Some(current) = self.current.take() else { return };
        self.overall = Some(current.with(self.overall));
        self.sums.min += current.range().min;
        self.sums.max += current.range().max;
        self.samples += 1;
    }

    pub fn is_finite(&self) -> bool {
        self.overall.map(Extremes::range).is_none_or(|range| range.min.is_finite() && range.max.is_finite())
    }

    /// `None` if the tensor never had an element. Its elements must have been finite.
    pub fn range(&self) -> Option<Range> {
        let whole = self.overall?.range();
        let samples = self.samples as f64;
        Some(match self.method {
            CalibrationMethod::MinMax => whole,
            CalibrationMethod::Average => Range { min: self.sums.min / samples, max: self.sums.max / samples },
            CalibrationMethod::Percentile(percent) => within_percentile(&self.filled_bins(whole), percent)?,
            CalibrationMethod::Mse => of_least_error(&self.filled_bins(whole), whole),
        })
    }

    /// In ascending order.
    fn filled_bins(&self, whole: Range) -> Vec<Bin> {
        let bin = |(&count, position): (&u64, u32)| {
            let least = position << BIN_BITS;
            let Range { min, max } = Extremes { least, most: least | ((1 << BIN_BITS) - 1) }.range();
            Bin { bounds: Range { min: min.max(whole.min), max: max.min(whole.max) }, count }
        };
        self.bins.iter().zip(0..).filter(|(count, _)| **count > 0).map(bin).collect()
    }
}

fn within_percentile(bins: &[Bin], percent: f64) -> Option<Range> {
    let total: u64 = bins.iter().map(|bin| bin.count).sum();
    let outside = (total as f64 * (100.0 - percent) / 100.0).round() as u64;
    let first_inside = |bins: &mut dyn Iterator<Item = &Bin>| {
        let mut passed = 0;
        let reaches_inside = |bin: &&Bin| {
            passed += bin.count;
            passed > outside
        };
        bins.filter(reaches_inside).map(|bin| bin.bounds).next()
    };
    Some(Range { min: first_inside(&mut bins.iter())?.min, max: first_inside(&mut bins.iter().rev())?.max })
}

/// Moves one end at a time, each twice.
fn of_least_error(bins: &[Bin], whole: Range) -> Range {
    let whole = Range { min: whole.min.min(0.0), max: whole.max.max(0.0) };
    let best = |shrunk: &dyn Fn(f64) -> Range| {
        let candidates = (0..=SHRINKING_STEPS).map(|step| shrunk((-f64::from(step) / STEPS_PER_HALVING).exp2()));
        let scored = candidates.map(|range| (squared_error(bins, range), range));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(whole, |(_, range)| range)
    };
    (0..2).fold(whole, |range, _| {
        let range = best(&|factor| Range { max: whole.max * factor, ..range });
        best(&|factor| Range { min: whole.min * factor, ..range })
    })
}

fn squared_error(bins: &[Bin], range: Range) -> f64 {
    // The variance of an error that is spread evenly over one step.
    let rounding = ((range.max - range.min) / Grid::STEPS).powi(2) / 12.0;
    let of_bin = |bin: &Bin| {
        let value = bin.bounds.min.midpoint(bin.bounds.max);
        let clipping = (value - value.clamp(range.min, range.max)).powi(2);
        // Zero is on every grid, so what is nearer to it than to any other level loses only itself.
        bin.count as f64 * (clipping + rounding).min(value.powi(2))
    };
    bins.iter().map(of_bin).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(method: CalibrationMethod, samples: &[&[f32]]) -> Statistics {
        let mut statistics = Statistics::new(method);
        for sample in samples {
            // As a loop would show them.
            sample.chunks(2).for_each(|part| statistics.add(part));
            statistics.end_sample();
        }
        statistics
    }

    #[test]
    fn extremes_are_taken_over_all_or_averaged_over_the_samples_that_have_any() {
        let samples: [&[f32]; 3] = [&[-1.0, 0.5, 2.0], &[], &[6.0, 1.0, -3.0]];
        assert_eq!(gathered(CalibrationMethod::MinMax, &samples).range(), Some(Range { min: -3.0, max: 6.0 }));
        assert_eq!(gathered(CalibrationMethod::Average, &samples).range(), Some(Range { min: -2.0, max: 4.0 }));
        assert_eq!(gathered(CalibrationMethod::Mse, &[&[]]).range(), None);
    }

    #[test]
    fn a_percentile_is_found_to_within_a_bin() {
        let values = Vec::from_iter((-4999..=5000).map(|value| value as f32));
        let Range { min, max } = gathered(CalibrationMethod::Percentile(90.0), &[&values]).range().unwrap();
        assert!((-4040.0..=-3999.0).contains(&min) && (4000.0..=4040.0).contains(&max), "{min} {max}");
        let all = gathered(CalibrationMethod::Percentile(100.0), &[&values]).range();
        assert_eq!(all, Some(Range { min: -4999.0, max: 5000.0 }));
    }

    #[test]
    fn the_least_error_clips_an_outlier_as_far_as_calculus_says() {
        // n (m / 255)² / 12 + (10 - m)² is least at m = 10 / (1 + n / 780300), which is 5 for this n.
        let mut values = vec![1.0; 780_300];
        values.push(10.0);
        let Range { min, max } = gathered(CalibrationMethod::Mse, &[&values]).range().unwrap();
        assert_eq!((min, max), (0.0, 5.0));
    }

    #[test]
    fn nan_of_either_sign_and_infinity_are_noticed() {
        assert!(gathered(CalibrationMethod::MinMax, &[&[f32::MAX, f32::MIN]]).is_finite());
        for bad in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert!(!gathered(CalibrationMethod::Average, &[&[1.0, bad, 2.0], &[3.0]]).is_finite());
        }
    }
}
