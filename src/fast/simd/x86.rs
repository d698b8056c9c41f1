//! The registers of AVX2 and AVX-512.

use std::arch::x86_64::*;

use super::vector::intrinsics;
use super::{Grouping, Isa, Level, Vector, VectorKernel, Word};

#[target_feature(enable = "avx2,fma")]
pub fn with_avx2(kernel: impl VectorKernel) {
    kernel.run::<Avx2>();
}

#[target_feature(enable = "avx512bw,avx512dq,avx2,fma")]
pub fn with_avx512(kernel: impl VectorKernel) {
    kernel.run::<Avx512<false>>();
}

#[target_feature(enable = "avx512vnni,avx512bw,avx512dq,avx2,fma")]
pub fn with_avx512_vnni(kernel: impl VectorKernel) {
    kernel.run::<Avx512<true>>();
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx2(__m256);

impl Avx2 {
    #[inline(always)]
    fn mask(count: usize) -> __m256i {
        // SAFETY: only a kernel that was given this type gets here.
        unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
    }
}

impl Vector for Avx2 {
    const ISA: Isa = Isa(Level::Avx2);
    const LANES: usize = 8;
    const PER_TILE_ROW: usize = 2;
    const GROUPING: Grouping = Grouping::Pairs;

    intrinsics! {
        add(x, y) = _mm256_add_ps(x, y);
        sub(x, y) = _mm256_sub_ps(x, y);
        mul(x, y) = _mm256_mul_ps(x, y);
        mul_add(x, y, z) = _mm256_fmadd_ps(x, y, z);
        maximum(x, y) =
            _mm256_or_ps(_mm256_and_ps(_mm256_max_ps(x, y), _mm256_max_ps(y, x)), _mm256_cmp_ps::<_CMP_UNORD_Q>(x, y));
        at_least(x, low) = _mm256_blendv_ps(x, low, _mm256_cmp_ps::<_CMP_LE_OQ>(x, low));
        at_most(x, high) = _mm256_min_ps(high, x);
        add_ints(x, y) = _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(x), _mm256_castps_si256(y)));
        sub_ints(x, y) = _mm256_castsi256_ps(_mm256_sub_epi32(_mm256_castps_si256(x), _mm256_castps_si256(y)));
        mul_ints(x, y) = _mm256_castsi256_ps(_mm256_mullo_epi32(_mm256_castps_si256(x), _mm256_castps_si256(y)));
        ints_to_floats(x) = _mm256_cvtepi32_ps(_mm256_castps_si256(x));
        add_products(sum, x, y) = {
            let products = _mm256_madd_epi16(_mm256_castps_si256(x), _mm256_castps_si256(y));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), products))
        };
    }

    #[inline(always)]
    fn splat(word: Word) -> Self {
        // SAFETY: only a kernel that was given this type gets here.
        Self(unsafe { _mm256_set1_ps(f32::from_le_bytes(word)) })
    }

    #[inline(always)]
    unsafe fn read_first(from: *const Word, count: usize) -> Self {
        // SAFETY: lanes beyond the mask are not touched.
        Self(unsafe { _mm256_maskload_ps(from.cast(), Self::mask(count)) })
    }

    #[inline(always)]
    unsafe fn write_first(self, to: *mut Word, count: usize) {
        // SAFETY: lanes beyond the mask are not touched. A masked store is slow on AMD's processors.
        unsafe { if count == 8 { self.write(to) } else { _mm256_maskstore_ps(to.cast(), Self::mask(count), self.0) } }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx512<const VNNI: bool>(__m512);

#[inline(always)]
fn first_bits(count: usize) -> u16 {
    ((1u32 << count) - 1) as u16
}

impl<const VNNI: bool> Vector for Avx512<VNNI> {
    const ISA: Isa = Isa(if VNNI { Level::Avx512Vnni } else { Level::Avx512 });
    const LANES: usize = 16;
    const PER_TILE_ROW: usize = 4;
    const GROUPING: Grouping = if VNNI { Grouping::RaisedQuads } else { Grouping::Pairs };

    intrinsics! {
        add(x, y) = _mm512_add_ps(x, y);
        sub(x, y) = _mm512_sub_ps(x, y);
        mul(x, y) = _mm512_mul_ps(x, y);
        mul_add(x, y, z) = _mm512_fmadd_ps(x, y, z);
        maximum(x, y) = {
            /// The greater of the two, with the sign that it has.
            const GREATER: i32 = 0b0101;
            _mm512_mask_range_ps::<GREATER>(_mm512_set1_ps(f32::NAN), _mm512_cmp_ps_mask::<_CMP_ORD_Q>(x, y), x, y)
        };
        at_least(x, low) = _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(x, low), x, low);
        at_most(x, high) = _mm512_min_ps(high, x);
        add_ints(x, y) = _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(x), _mm512_castps_si512(y)));
        sub_ints(x, y) = _mm512_castsi512_ps(_mm512_sub_epi32(_mm512_castps_si512(x), _mm512_castps_si512(y)));
        mul_ints(x, y) = _mm512_castsi512_ps(_mm512_mullo_epi32(_mm512_castps_si512(x), _mm512_castps_si512(y)));
        ints_to_floats(x) = _mm512_cvtepi32_ps(_mm512_castps_si512(x));
        add_products(sum, x, y) = {
            let (sum, x, y) = (_mm512_castps_si512(sum), _mm512_castps_si512(x), _mm512_castps_si512(y));
            let sum = if VNNI { _mm512_dpbusd_epi32(sum, x, y) } else { _mm512_add_epi32(sum, _mm512_madd_epi16(x, y)) };
            _mm512_castsi512_ps(sum)
        };
    }

    #[inline(always)]
    fn splat(word: Word) -> Self {
        // SAFETY: only a kernel that was given this type gets here.
        Self(unsafe { _mm512_set1_ps(f32::from_le_bytes(word)) })
    }

    #[inline(always)]
    unsafe fn read_first(from: *const Word, count: usize) -> Self {
        // SAFETY: lanes beyond the mask are not touched.
        Self(unsafe { _mm512_maskz_loadu_ps(first_bits(count), from.cast()) })
    }

    #[inline(always)]
    unsafe fn write_first(self, to: *mut Word, count: usize) {
        // SAFETY: lanes beyond the mask are not touched.
        unsafe { _mm512_mask_storeu_ps(to.cast(), first_bits(count), self.0) }
    }
}
