//! How far the elements of one tensor are from another's.

use serde::Serialize;

use crate::inspect::stats::{Number, blocks};
use crate::tensor::{DType, Tensor};

/// How far the elements of a tensor `b` are from those of `a`.
/// The norms are over the elements that are finite on both sides.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// How many each has.
    pub elements: u64,
    /// Those outside the tolerance.
    pub differing: u64,
    /// The largest `|b - a|`.
    pub largest_change: Number,
    /// `‖b - a‖ / ‖a‖`.
    pub relative_change: Number,
    /// `None` if a side is all zeros.
    pub cosine: Option<Number>,
    /// Elements that are NaN only in `b`.
    pub new_nans: u64,
    /// Elements that are infinite only in `b`.
    pub new_infinities: u64,
    /// Whether some element differs and is not finite on a side, which the norms do not show.
    #[serde(skip)]
    pub(super) differs_in_nonfinite: bool,
    /// Whether `‖a‖` is about `‖b‖`, as it is if elements only moved.
    #[serde(skip)]
    pub(super) keeps_norm: bool,
}

/// What a [`Delta`] is made from. Those of several tensors add up.
#[derive(Clone, Default)]
pub struct Sums {
    elements: u64,
    /// Of the squares of `a`, `b` and `b - a`.
    squares: [f64; 3],
    largest: f64,
    differing: u64,
    differing_nonfinite: u64,
    new_nans: u64,
    new_infinities: u64,
}

impl Sums {
    fn add(&mut self, a: &Tensor, b: &Tensor, rtol: f64, atol: f64) {
        // Large integers that differ may be one `f64`, and no tolerance applies to them.
        let is_exact = !a.dtype().is_float() && !b.dtype().is_float();
        if is_exact {
            self.differing += a.to_ints().into_iter().zip(b.to_ints()).filter(|(a, b)| a != b).count() as u64;
        }
        for (a, b) in a.to_floats().into_iter().zip(b.to_floats()) {
            if a.is_finite() && b.is_finite() {
                self.squares.iter_mut().zip([a, b, b - a]).for_each(|(sum, value)| *sum += value * value);
                self.largest = self.largest.max((b - a).abs());
                self.differing += u64::from(!is_exact && (b - a).abs() > atol + rtol * a.abs());
            } else if a != b && !(a.is_nan() && b.is_nan()) {
                self.differing += 1;
                self.differing_nonfinite += 1;
                self.new_nans += u64::from(b.is_nan());
                self.new_infinities += u64::from(b.is_infinite());
            }
        }
    }

    /// Adds a block of `f32`s that is compared exactly, in lanes that vectorise. Declines what `f32` sums would spoil.
    fn add_quickly(&mut self, a: &[u8], b: &[u8]) -> bool {
        const LANES: usize = 8;
        let ((a, []), (b, [])) = (a.as_chunks::<{ 4 * LANES }>(), b.as_chunks::<{ 4 * LANES }>()) else { return false };
        let mut squares = [[0f32; LANES]; 3];
        let mut largest = [0f32; LANES];
        let mut differing = [0u32; LANES];
        for (a, b) in a.iter().zip(b) {
            let [a, b]: [[f32; LANES]; 2] = [a, b].map(|bytes| bytemuck::cast(*bytes));
            for lane in 0..LANES {
                let change = (b[lane] - a[lane]).abs();
                squares[0][lane] += a[lane] * a[lane];
                squares[1][lane] += b[lane] * b[lane];
                squares[2][lane] += change * change;
                largest[lane] = if change > largest[lane] { change } else { largest[lane] };
                differing[lane] += u32::from(a[lane] != b[lane]);
            }
        }
        let squares = squares.map(|lanes| lanes.into_iter().map(f64::from).sum::<f64>());
        let differing: u32 = differing.into_iter().sum();
        let is_sound = |sum: &f64| sum.is_finite() && *sum > 1e-30;
        if !squares[..if differing == 0 { 2 } else { 3 }].iter().all(is_sound) || squares[2].is_nan() {
            return false;
        }
        self.squares.iter_mut().zip(squares).for_each(|(sum, part)| *sum += part);
        self.largest = largest.into_iter().map(f64::from).fold(self.largest, f64::max);
        self.differing += u64::from(differing);
        true
    }

    /// `None` unless the two have one shape and are both real or both complex. A complex number counts as two elements.
    pub fn of(a: &Tensor, b: &Tensor, rtol: f64, atol: f64) -> Option<Self> {
        let has_strings = [a.dtype(), b.dtype()].contains(&DType::String);
        if a.shape() != b.shape() || a.dtype().is_complex() != b.dtype().is_complex() || has_strings {
            return None;
        }
        let is_plain = [a.dtype(), b.dtype()] == [DType::F32; 2] && [rtol, atol] == [0.0; 2];
        let mut sums = Self::default();
        for (a, b) in blocks(a).zip(blocks(b)) {
            if !(is_plain && sums.add_quickly(a.as_bytes(), b.as_bytes())) {
                sums.add(&a, &b, rtol, atol);
            }
            sums.elements += a.len() as u64;
        }
        Some(sums)
    }

    pub fn include(&mut self, other: &Self) {
        self.elements += other.elements;
        self.squares.iter_mut().zip(other.squares).for_each(|(sum, part)| *sum += part);
        self.largest = self.largest.max(other.largest);
        self.differing += other.differing;
        self.differing_nonfinite += other.differing_nonfinite;
        self.new_nans += other.new_nans;
        self.new_infinities += other.new_infinities;
    }

    pub fn delta(&self) -> Delta {
        let [old, new, change] = self.squares;
        let cosine = (old + new - change) / (2.0 * old.sqrt() * new.sqrt());
        Delta {
            elements: self.elements,
            differing: self.differing,
            largest_change: Number(self.largest),
            relative_change: Number(if change == 0.0 { 0.0 } else { (change / old).sqrt() }),
            cosine: cosine.is_finite().then(|| Number(cosine.clamp(-1.0, 1.0))),
            new_nans: self.new_nans,
            new_infinities: self.new_infinities,
            differs_in_nonfinite: self.differing_nonfinite > 0,
            keeps_norm: (old - new).abs() <= 1e-5 * old,
        }
    }
}

/// As [`Sums::of`].
pub fn delta(a: &Tensor, b: &Tensor, rtol: f64, atol: f64) -> Option<Delta> {
    Sums::of(a, b, rtol, atol).as_ref().map(Sums::delta)
}

impl std::fmt::Display for Delta {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} elements", self.differing, self.elements)?;
        for (count, what) in [(self.new_nans, "NaN"), (self.new_infinities, "infinite")] {
            if count > 0 {
                write!(f, ", {count} now {what}")?;
            }
        }
        if self.largest_change.0 > 0.0 {
            write!(f, ", largest {}, relative {}", self.largest_change, self.relative_change)?;
            self.cosine.iter().try_for_each(|cosine| write!(f, ", cosine {:.6}", cosine.0))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(dtype: DType, a: &[f64], b: &[f64], atol: f64) -> Delta {
        let tensor = |values: &[f64]| Tensor::from_floats(dtype, [values.len()], values);
        delta(&tensor(a), &tensor(b), 0.0, atol).unwrap()
    }

    #[test]
    fn both_paths_measure_a_rotation_at_any_scale() {
        for (dtype, scale) in
            [(DType::F64, 1.0), (DType::F32, 1.0), (DType::F32, 2f64.powi(-90)), (DType::F32, 2f64.powi(90))]
        {
            let [a, b] = [[3.0, 4.0], [4.0, 3.0]].map(|pair| pair.map(|value| value * scale).repeat(8));
            let delta = between(dtype, &a, &b, 0.0);
            assert_eq!((delta.differing, delta.largest_change), (16, Number(scale)));
            assert!((delta.relative_change.0 - 2f64.sqrt() / 5.0).abs() < 1e-12);
            assert!((delta.cosine.unwrap().0 - 24.0 / 25.0).abs() < 1e-12);
        }
    }

    #[test]
    fn no_tolerance_covers_a_new_nan_or_an_integer() {
        let delta = between(DType::F32, &[1.0, f64::NAN, 1.0].repeat(8), &[f64::NAN, f64::NAN, 2.0].repeat(8), 5.0);
        assert_eq!((delta.differing, delta.new_nans), (8, 8));
        let [a, b] = [1 << 60, (1 << 60) + 1].map(|value| Tensor::from_ints(DType::I64, [1], &[value]));
        assert_eq!(super::delta(&a, &b, 1.0, 1.0).unwrap().differing, 1);
    }
}
