//! A SIMD register, for the kernels that have to keep their values in registers.

use super::{Isa, Word};

/// How the `i8` factors of a product lie in a word, for [`Vector::add_products`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Two, each widened to an `i16`.
    Pairs,
    /// Four.
    #[allow(dead_code, reason = "only AArch64 has it")]
    Quads,
    /// Four, of which those on the left are raised by 128 to fit a `u8`.
    #[allow(dead_code, reason = "only x86-64 has it")]
    RaisedQuads,
}

impl Grouping {
    pub fn per_word(self) -> usize {
        if self == Self::Pairs { 2 } else { 4 }
    }
}

/// Work that is compiled for each kind of register. `run` and all that it calls must be `#[inline(always)]`.
pub trait VectorKernel {
    fn run<V: Vector>(self);
}

/// Lanes of 32 bits, which are `f32`s unless a method's name says otherwise.
///
/// The types cannot be named outside this module, and a kernel is given one only if the processor has its instructions.
/// That is why the arithmetic is safe.
pub trait Vector: Copy {
    const ISA: Isa;
    const LANES: usize;
    /// How many lie side by side in a product's tile, which fills three quarters of the registers.
    const PER_TILE_ROW: usize;
    const GROUPING: Grouping;

    fn splat(word: Word) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// IEEE 754's `maximum`: NaN wins, and +0 is greater than -0.
    fn maximum(self, other: Self) -> Self;
    /// `maximum` with a number that is not -0.
    fn at_least(self, low: Self) -> Self;
    /// `minimum` with a number that is no zero.
    fn at_most(self, high: Self) -> Self;
    fn add_ints(self, other: Self) -> Self;
    fn sub_ints(self, other: Self) -> Self;
    fn mul_ints(self, other: Self) -> Self;
    fn ints_to_floats(self) -> Self;
    /// Adds to each `i32` the products of the groups in its lane.
    fn add_products(self, left: Self, right: Self) -> Self;

    /// The first `count` lanes, and zeros.
    ///
    /// # Safety
    /// `count` words are readable there, and there are so many lanes.
    unsafe fn read_first(from: *const Word, count: usize) -> Self;

    /// # Safety
    /// `count` words are writable there, and there are so many lanes.
    unsafe fn write_first(self, to: *mut Word, count: usize);

    /// # Safety
    /// A word for each lane is readable there.
    #[inline(always)]
    unsafe fn read(from: *const Word) -> Self {
        // SAFETY: the caller vouches for the pointer, and any bits are a valid vector.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// A word for each lane is writable there.
    #[inline(always)]
    unsafe fn write(self, to: *mut Word) {
        // SAFETY: the caller vouches for the pointer.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn of(number: f32) -> Self {
        Self::splat(number.to_le_bytes())
    }

    #[inline(always)]
    fn load(words: &[Word], start: usize) -> Self {
        // SAFETY: the slice has a word for each lane.
        unsafe { Self::read(words[start..start + Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, words: &mut [Word], start: usize) {
        // SAFETY: the slice has a word for each lane.
        unsafe { self.write(words[start..start + Self::LANES].as_mut_ptr()) }
    }

    /// As many of the words as there are lanes for, and then zeros.
    #[inline(always)]
    fn load_first(words: &[Word]) -> Self {
        // SAFETY: the count is within both.
        unsafe { Self::read_first(words.as_ptr(), words.len().min(Self::LANES)) }
    }

    #[inline(always)]
    fn store_first(self, words: &mut [Word]) {
        // SAFETY: the count is within both.
        unsafe { self.write_first(words.as_mut_ptr(), words.len().min(Self::LANES)) }
    }

    /// Combines the lanes, halving their number each time.
    #[inline(always)]
    fn fold(self, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let mut lanes = [0.0; 16];
        self.store(bytemuck::cast_slice_mut(&mut lanes), 0);
        for halving in 1..=Self::LANES.ilog2() {
            let half = Self::LANES >> halving;
            for lane in 0..half {
                lanes[lane] = combine(lanes[lane], lanes[lane + half]);
            }
        }
        lanes[0]
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        self.fold(|a, b| a + b)
    }
}

/// Methods of a [`Vector`] whose bodies are intrinsics on the registers inside.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($name:ident($own:ident $(, $other:ident)*) = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            let ($own, $($other,)*) = (self.0, $($other.0,)*);
            // SAFETY: a value of this type exists only where the processor has its instructions.
            Self(unsafe { $body })
        }
    )+};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use intrinsics;

/// [`Vector::read_first`] and [`Vector::write_first`] of four lanes, for a processor that has no masks.
macro_rules! lane_by_lane {
    () => {
        #[inline(always)]
        unsafe fn read_first(from: *const Word, count: usize) -> Self {
            // SAFETY: no more than `count` words of `from` are read.
            unsafe {
                if count == 4 {
                    return Self::read(from);
                }
                let lane = |lane| if lane < count { from.add(lane).read() } else { [0; 4] };
                Self::read([lane(0), lane(1), lane(2), [0; 4]].as_ptr())
            }
        }

        #[inline(always)]
        unsafe fn write_first(self, to: *mut Word, count: usize) {
            // SAFETY: no more than `count` words of `to` are written.
            unsafe {
                if count == 4 {
                    return self.write(to);
                }
                let mut lanes = [[0; 4]; 4];
                self.write(lanes.as_mut_ptr());
                // Volatile, so that this does not become a call, around which all registers would be saved.
                (0..count).for_each(|lane| to.add(lane).write_volatile(lanes[lane]));
            }
        }
    };
}
pub(super) use lane_by_lane;
