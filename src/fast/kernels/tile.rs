//! The innermost loop of matrix products: six rows times a packed panel two vectors wide, in registers.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::fast::simd::{Isa, Level, Word, prefetch};

pub const TILE_ROWS: usize = 6;
const UNROLLED: usize = 4;

/// The columns of one packed panel.
pub fn panel_width(isa: Isa) -> usize {
    match isa.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => 2 * <__m512 as Vector>::LANES,
        _ => 2 * <[f32; 8] as Vector>::LANES,
    }
}

/// Consecutive elements of a left-hand row, at an offset from the row's start.
#[derive(Clone, Copy)]
pub struct Run {
    pub offset: usize,
    pub length: usize,
}

/// Rows of the left-hand side, read where they lie, times panels of the right-hand side.
pub struct Panels<'a> {
    pub lhs: &'a [Word],
    pub rows: &'a [usize],
    pub runs: &'a [Run],
    /// For each panel, a line of its width for each element of the runs.
    pub packed: &'a [Word],
    /// Whether to add to the output, or else to overwrite it.
    pub accumulates: bool,
}

impl Panels<'_> {
    /// `out` has a row as wide as all panels for each of `rows`.
    pub fn multiply(&self, isa: Isa, out: &mut [Word]) {
        let depth: usize = self.runs.iter().map(|run| run.length).sum();
        let reach = self.runs.iter().map(|run| run.offset + run.length).max().unwrap_or(0);
        let width = self.packed.len() / depth;
        assert!(width.is_multiple_of(panel_width(isa)) && out.len() >= self.rows.len() * width);
        assert!(self.rows.iter().all(|row| row + reach <= self.lhs.len()));
        isa.run(
            #[inline(always)]
            // SAFETY: `isa` vouches for the instructions, and the assertions keep every access in its slice.
            |isa| unsafe {
                match isa.level() {
                    Level::Baseline => self.tiles::<[f32; 8]>(isa, depth, width, out),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx2 => self.tiles::<__m256>(isa, depth, width, out),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => self.tiles::<__m512>(isa, depth, width, out),
                }
            },
        );
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the assertions of [`Self::multiply`] must hold.
    #[inline(always)]
    unsafe fn tiles<V: Vector>(&self, isa: Isa, depth: usize, width: usize, out: &mut [Word]) {
        // The panels that follow these come from memory, so they are fetched bit by bit meanwhile.
        let step = (UNROLLED * 2 * V::LANES).div_ceil(self.rows.len().div_ceil(TILE_ROWS)).min(16);
        let mut ahead = Ahead { address: self.packed.as_ptr_range().end, step };
        for (rows, out) in self.rows.chunks(TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * width)) {
            for column in (0..width).step_by(2 * V::LANES) {
                let panel = self.packed[column * depth..].as_ptr();
                let out = out[column..].as_mut_ptr();
                // SAFETY: the panel has `depth` lines, and `out` has `rows.len()` rows `width` apart.
                unsafe {
                    match rows.len() {
                        1 => self.tile::<V, 1>(isa, rows, panel, out, width, &mut ahead),
                        2 => self.tile::<V, 2>(isa, rows, panel, out, width, &mut ahead),
                        3 => self.tile::<V, 3>(isa, rows, panel, out, width, &mut ahead),
                        4 => self.tile::<V, 4>(isa, rows, panel, out, width, &mut ahead),
                        5 => self.tile::<V, 5>(isa, rows, panel, out, width, &mut ahead),
                        _ => self.tile::<V, TILE_ROWS>(isa, rows, panel, out, width, &mut ahead),
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::tiles`]; `panel` has a line for each element of the runs, and `out` has `ROWS` rows.
    #[inline(always)]
    unsafe fn tile<V: Vector, const ROWS: usize>(
        &self,
        isa: Isa,
        rows: &[usize],
        mut panel: *const Word,
        out: *mut Word,
        stride: usize,
        ahead: &mut Ahead,
    ) {
        // SAFETY: each read is within a run of a row or a line of the panel, and each write within a row of `out`.
        unsafe {
            let mut sums = [[V::splat(0.0); 2]; ROWS];
            for run in self.runs {
                let mut starts = [self.lhs.as_ptr(); ROWS];
                for (start, row) in starts.iter_mut().zip(rows) {
                    *start = start.add(row + run.offset);
                }
                macro_rules! step {
                    ($index:expr) => {
                        let line = [V::load(panel), V::load(panel.add(V::LANES))];
                        for row in 0..ROWS {
                            let factor = V::splat(starts[row].add($index).cast::<f32>().read_unaligned());
                            sums[row][0] = factor.mul_add(isa, line[0], sums[row][0]);
                            sums[row][1] = factor.mul_add(isa, line[1], sums[row][1]);
                        }
                        panel = panel.add(2 * V::LANES);
                    };
                }
                let mut index = 0;
                while index + UNROLLED <= run.length {
                    prefetch(ahead.address);
                    ahead.address = ahead.address.wrapping_add(ahead.step);
                    step!(index);
                    step!(index + 1);
                    step!(index + 2);
                    step!(index + 3);
                    index += UNROLLED;
                }
                while index < run.length {
                    step!(index);
                    index += 1;
                }
            }
            for (row, pair) in sums.into_iter().enumerate() {
                for (half, sum) in pair.into_iter().enumerate() {
                    let place = out.add(row * stride + half * V::LANES);
                    if self.accumulates { sum.add(V::load(place)) } else { sum }.store(place);
                }
            }
        }
    }
}

/// What to prefetch next, and how far to move on each time.
struct Ahead {
    address: *const Word,
    step: usize,
}

/// A register of `f32`. Each method needs the processor to have it, and `LANES` valid words at its pointer.
trait Vector: Copy {
    const LANES: usize;
    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(from: *const Word) -> Self;
    unsafe fn store(self, to: *mut Word);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul_add(self, isa: Isa, factor: Self, addend: Self) -> Self;
}

macro_rules! vector {
    ($ty:ty, $lanes:literal, $splat:expr, $add:expr, $mul_add:expr) => {
        #[allow(unused_unsafe, reason = "the portable operations are safe")]
        impl Vector for $ty {
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn splat(value: f32) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn load(from: *const Word) -> Self {
                // SAFETY: the caller vouches for the pointer, and any bits are a valid vector.
                unsafe { from.cast::<Self>().read_unaligned() }
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut Word) {
                // SAFETY: the caller vouches for the pointer.
                unsafe { to.cast::<Self>().write_unaligned(self) }
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $add(self, other) }
            }

            #[inline(always)]
            unsafe fn mul_add(self, isa: Isa, factor: Self, addend: Self) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $mul_add(isa, self, factor, addend) }
            }
        }
    };
}

/// Inlined with the instruction set's intrinsics, which a closure would not be.
#[cfg(target_arch = "x86_64")]
macro_rules! without_isa {
    ($ty:ty, $intrinsic:ident) => {{
        #[inline(always)]
        unsafe fn call(_: Isa, a: $ty, b: $ty, c: $ty) -> $ty {
            // SAFETY: the caller vouches for the instruction set.
            unsafe { $intrinsic(a, b, c) }
        }
        call
    }};
}

vector!(
    [f32; 8],
    8,
    |value| [value; 8],
    |a: Self, b: Self| std::array::from_fn(|lane| a[lane] + b[lane]),
    |isa: Isa, a: Self, b: Self, c: Self| std::array::from_fn(|lane| isa.mul_add(a[lane], b[lane], c[lane]))
);
#[cfg(target_arch = "x86_64")]
vector!(__m256, 8, _mm256_set1_ps, _mm256_add_ps, without_isa!(__m256, _mm256_fmadd_ps));
#[cfg(target_arch = "x86_64")]
vector!(__m512, 16, _mm512_set1_ps, _mm512_add_ps, without_isa!(__m512, _mm512_fmadd_ps));
