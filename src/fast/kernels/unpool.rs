//! The gradient of a max pooling: each window's number is added at the place of its first maximum.

use super::Context;
use crate::fast::simd::{Word, float};
use crate::fast::view::{Axes, View};

/// All three views are contiguous.
pub struct Unpooling {
    pub input: View,
    /// A number for each window.
    pub source: View,
    pub initial: View,
    /// Where in the input the windows start, and where their elements are from there.
    pub starts: Axes,
    pub taps: Vec<usize>,
    /// The elements of the last axes, along which no window reaches. They are searched side by side.
    pub lanes: usize,
}

impl Unpooling {
    pub fn run(&self, context: Context, out: &mut [Word]) {
        let elements = |view: &View| &context.slots.words(view.slot)[view.offset..][..view.count()];
        let input = elements(&self.input);
        out.fill(elements(&self.initial)[0]);
        let mut maxima = vec![0.0; self.lanes];
        let mut chosen = vec![0; self.lanes];
        context.isa.run(
            #[inline(always)]
            |_| {
                for (numbers, start) in elements(&self.source).chunks_exact(self.lanes).zip(self.starts.offsets(0)) {
                    // Nothing is at least NaN, so the first element is always taken.
                    maxima.fill(f32::NAN);
                    for (index, &tap) in (0u32..).zip(&self.taps) {
                        let candidates = &input[start + tap..][..self.lanes];
                        for ((maximum, chosen), &candidate) in maxima.iter_mut().zip(&mut chosen).zip(candidates) {
                            let stays = *maximum >= float(candidate);
                            *maximum = if stays { *maximum } else { float(candidate) };
                            *chosen = if stays { *chosen } else { index };
                        }
                    }
                    for (lane, (&index, &number)) in chosen.iter().zip(numbers).enumerate() {
                        let sum = &mut out[start + self.taps[index as usize] + lane];
                        *sum = (float(*sum) + float(number)).to_ne_bytes();
                    }
                }
            },
        );
    }
}
