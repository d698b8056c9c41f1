//! A register as an array, for any processor.

use super::vector::lane_by_lane;
use super::{Grouping, Isa, Level, Vector, Word};
use crate::fast::kernels::math;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Portable([f32; 4]);

impl Portable {
    #[inline(always)]
    fn with(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Self([combine(a, e), combine(b, f), combine(c, g), combine(d, h)])
    }

    #[inline(always)]
    fn with_ints(self, other: Self, combine: impl Fn(i32, i32) -> i32) -> Self {
        self.with(other, |x, y| f32::from_bits(combine(x.to_bits() as i32, y.to_bits() as i32) as u32))
    }
}

macro_rules! lanewise {
    ($($name:ident = $with:ident($combine:expr);)+) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            self.$with(other, $combine)
        }
    )+};
}

impl Vector for Portable {
    const ISA: Isa = Isa(Level::Portable);
    const LANES: usize = 4;
    const PER_TILE_ROW: usize = 2;
    const GROUPING: Grouping = Grouping::Pairs;

    lanewise! {
        add = with(|x, y| x + y);
        sub = with(|x, y| x - y);
        mul = with(|x, y| x * y);
        maximum = with(math::maximum);
        at_least = with(|x, low| if x <= low { low } else { x });
        at_most = with(|x, high| if high < x { high } else { x });
        add_ints = with_ints(i32::wrapping_add);
        sub_ints = with_ints(i32::wrapping_sub);
        mul_ints = with_ints(i32::wrapping_mul);
    }

    lane_by_lane!();

    #[inline(always)]
    fn splat(word: Word) -> Self {
        Self([f32::from_le_bytes(word); 4])
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        let lane = |lane: usize| Self::ISA.mul_add(self.0[lane], factor.0[lane], addend.0[lane]);
        Self([lane(0), lane(1), lane(2), lane(3)])
    }

    #[inline(always)]
    fn ints_to_floats(self) -> Self {
        self.with(self, |x, _| x.to_bits() as i32 as f32)
    }

    #[inline(always)]
    fn add_products(self, left: Self, right: Self) -> Self {
        self.add_ints(left.with_ints(right, |x, y| i32::from(x as i16) * i32::from(y as i16) + (x >> 16) * (y >> 16)))
    }
}
