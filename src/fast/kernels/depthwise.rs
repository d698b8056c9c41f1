//! Depthwise convolution with the channels innermost: each channel has its own weight for each tap.

use crate::fast::simd::{Isa, Word, float};

pub struct Depthwise<'a> {
    pub input: &'a [Word],
    /// The offset of each tap from a window's start.
    pub taps: &'a [usize],
    /// A row of channels for each tap.
    pub weights: &'a [Word],
    pub weight_stride: usize,
}

impl Depthwise<'_> {
    /// Writes a row of `channels` for each window.
    pub fn run(&self, isa: Isa, windows: &[usize], channels: usize, out: &mut [Word]) {
        isa.run(
            #[inline(always)]
            |isa| {
                for (&window, out) in windows.iter().zip(out.chunks_exact_mut(channels)) {
                    let done = self.channels::<64>(isa, window, 0, out);
                    let done = self.channels::<32>(isa, window, done, out);
                    let done = self.channels::<16>(isa, window, done, out);
                    let done = self.channels::<8>(isa, window, done, out);
                    self.channels::<1>(isa, window, done, out);
                }
            },
        );
    }

    /// Computes whole groups of `WIDTH` channels from the `first` on, and returns where they end.
    #[inline(always)]
    fn channels<const WIDTH: usize>(&self, isa: Isa, window: usize, mut first: usize, out: &mut [Word]) -> usize {
        while first + WIDTH <= out.len() {
            let mut sums = [0f32; WIDTH];
            for (index, tap) in self.taps.iter().enumerate() {
                let at = window + tap + first;
                let weight = index * self.weight_stride + first;
                let values = &self.input[at..at + WIDTH];
                let weights = &self.weights[weight..weight + WIDTH];
                for lane in 0..WIDTH {
                    sums[lane] = isa.mul_add(float(values[lane]), float(weights[lane]), sums[lane]);
                }
            }
            out[first..first + WIDTH].copy_from_slice(bytemuck::cast_slice(&sums));
            first += WIDTH;
        }
        first
    }
}
