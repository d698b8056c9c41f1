//! Sums, maxima and minima of `f64`s and `i64`s, in the order of the reference interpreter.

use super::math::{wide_maximum, wide_minimum};
use super::reduce::Reducer;
use super::wide::Lane;
use super::{Context, share};
use crate::fast::view::View;
use crate::tensor::DType;

pub struct WideReduction {
    /// Dense, as `[_, length, inner]`, of which the middle axis is reduced.
    pub input: View,
    pub initial: View,
    pub length: usize,
    pub inner: usize,
    pub reducer: Reducer,
}

impl WideReduction {
    pub fn run(&self, context: Context, out: &mut [u8]) {
        const TASK_ELEMENTS: usize = 8 << 10;
        let lanes = |view: &View| &context.slots.bytes(view.slot).as_chunks().0[view.offset..];
        let (input, initial): (&[Lane], Lane) = (lanes(&self.input), lanes(&self.initial)[0]);
        let groups = (TASK_ELEMENTS / (self.length * self.inner)).max(1);
        let tasks =
            out.as_chunks_mut().0.chunks_mut(groups * self.inner).zip(input.chunks(groups * self.length * self.inner));
        share(self.input.count(), tasks, |(out, input)| {
            out.fill(initial);
            macro_rules! fold {
                ($ty:ident, $combine:expr) => {
                    self.fold(input, out, |x, y| $combine($ty::from_le_bytes(x), $ty::from_le_bytes(y)).to_le_bytes())
                };
            }
            match (self.input.dtype, self.reducer) {
                (DType::F64, Reducer::Sum) => fold!(f64, <f64 as std::ops::Add>::add),
                (DType::F64, Reducer::Max) => fold!(f64, wide_maximum),
                (DType::F64, Reducer::Min) => fold!(f64, wide_minimum),
                (_, Reducer::Sum) => fold!(i64, i64::wrapping_add),
                (_, Reducer::Max) => fold!(i64, i64::max),
                (_, Reducer::Min) => fold!(i64, i64::min),
            }
        });
    }

    fn fold(&self, input: &[Lane], out: &mut [Lane], combine: impl Fn(Lane, Lane) -> Lane) {
        for (totals, group) in out.chunks_mut(self.inner).zip(input.chunks(self.length * self.inner)) {
            if let [total] = totals {
                *total = group.iter().copied().fold(*total, &combine);
                continue;
            }
            for row in group.chunks(self.inner) {
                totals.iter_mut().zip(row).for_each(|(total, &lane)| *total = combine(*total, lane));
            }
        }
    }
}
