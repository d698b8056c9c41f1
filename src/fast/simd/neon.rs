//! The registers of AArch64.

use std::arch::aarch64::*;
use std::arch::asm;

use super::vector::{intrinsics, lane_by_lane};
use super::{Grouping, Isa, Level, Vector, VectorKernel, Word};

#[target_feature(enable = "neon")]
#[inline(never)]
pub fn with_neon(kernel: impl VectorKernel) {
    kernel.run::<Neon<false>>();
}

#[target_feature(enable = "neon,dotprod")]
pub fn with_dot_products(kernel: impl VectorKernel) {
    kernel.run::<Neon<true>>();
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Neon<const DOT: bool>(float32x4_t);

/// Stable Rust has no intrinsic for this instruction.
#[target_feature(enable = "neon,dotprod")]
#[inline]
fn add_products_of_quads(mut sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
    // SAFETY: it only computes in the registers that it is given.
    unsafe {
        asm!(
            "sdot {sum:v}.4s, {left:v}.16b, {right:v}.16b",
            sum = inout(vreg) sum,
            left = in(vreg) left,
            right = in(vreg) right,
            options(pure, nomem, nostack),
        );
    }
    sum
}

#[target_feature(enable = "neon")]
#[inline]
fn add_products_of_pairs(sum: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
    let (left, right) = (vreinterpretq_s16_f32(left), vreinterpretq_s16_f32(right));
    let products = vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right));
    vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(sum), products))
}

impl<const DOT: bool> Vector for Neon<DOT> {
    const ISA: Isa = Isa(if DOT { Level::NeonDot } else { Level::Neon });
    const LANES: usize = 4;
    const PER_TILE_ROW: usize = 4;
    const GROUPING: Grouping = if DOT { Grouping::Quads } else { Grouping::Pairs };

    intrinsics! {
        add(x, y) = vaddq_f32(x, y);
        sub(x, y) = vsubq_f32(x, y);
        mul(x, y) = vmulq_f32(x, y);
        mul_add(x, y, z) = vfmaq_f32(z, x, y);
        maximum(x, y) = vmaxq_f32(x, y);
        at_least(x, low) = vmaxq_f32(x, low);
        at_most(x, high) = vminq_f32(x, high);
        add_ints(x, y) = vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(x), vreinterpretq_s32_f32(y)));
        sub_ints(x, y) = vreinterpretq_f32_s32(vsubq_s32(vreinterpretq_s32_f32(x), vreinterpretq_s32_f32(y)));
        mul_ints(x, y) = vreinterpretq_f32_s32(vmulq_s32(vreinterpretq_s32_f32(x), vreinterpretq_s32_f32(y)));
        ints_to_floats(x) = vcvtq_f32_s32(vreinterpretq_s32_f32(x));
        add_products(sum, x, y) = if DOT { add_products_of_quads(sum, x, y) } else { add_products_of_pairs(sum, x, y) };
    }

    lane_by_lane!();

    #[inline(always)]
    fn splat(word: Word) -> Self {
        // SAFETY: only a kernel that was given this type gets here.
        Self(unsafe { vdupq_n_f32(f32::from_le_bytes(word)) })
    }
}
