//! The instruction sets that kernels are compiled for, and the choice between them at run time.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use vector::{Grouping, Vector, VectorKernel};

use portable::Portable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// Plain Rust, which the compiler vectorises with what the target always has.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// With products of bytes.
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "aarch64")]
    Neon,
    /// With products of bytes.
    #[cfg(target_arch = "aarch64")]
    NeonDot,
}

/// An instruction set that this processor has. Only [`Isa::available`] makes one, which the `unsafe` here relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

/// What code that is not generic has to know of a [`Vector`].
#[derive(Clone, Copy)]
pub struct Geometry {
    pub lanes: usize,
    /// The columns of a product's tile.
    pub panel: usize,
    pub grouping: Grouping,
}

impl VectorKernel for &mut Geometry {
    #[inline(always)]
    fn run<V: Vector>(self) {
        *self = Geometry { lanes: V::LANES, panel: V::PER_TILE_ROW * V::LANES, grouping: V::GROUPING };
    }
}

impl Isa {
    /// From the narrowest to the widest.
    pub fn available() -> Vec<Self> {
        // Each needs those before it.
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512Vnni, is_x86_feature_detected!("avx512vnni")),
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, std::arch::is_aarch64_feature_detected!("neon")),
            #[cfg(target_arch = "aarch64")]
            (Level::NeonDot, std::arch::is_aarch64_feature_detected!("dotprod")),
        ];
        levels.into_iter().map_while(|(level, is_there)| is_there.then_some(Self(level))).collect()
    }

    pub fn widest() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Portable))
    }

    /// Runs plain loops, compiled for this set. `kernel` and all that it calls must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run(self, kernel: impl FnOnce(Isa)) {
        struct Loops<F>(F);
        impl<F: FnOnce(Isa)> VectorKernel for Loops<F> {
            #[inline(always)]
            fn run<V: Vector>(self) {
                self.0(V::ISA);
            }
        }
        self.run_vectors(Loops(kernel));
    }

    /// For a kernel that multiplies no integers, and so is not compiled again for the sets that do that differently.
    #[inline(always)]
    pub fn run_vectors(self, kernel: impl VectorKernel) {
        match self.0 {
            Level::Portable => portable(kernel),
            // SAFETY: the processor has this set.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::with_avx2(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 | Level::Avx512Vnni => unsafe { x86::with_avx512(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Level::Neon | Level::NeonDot => unsafe { neon::with_neon(kernel) },
        }
    }

    #[inline(always)]
    pub fn run_integer_vectors(self, kernel: impl VectorKernel) {
        match self.0 {
            // SAFETY: the processor has this set.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512Vnni => unsafe { x86::with_avx512_vnni(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Level::NeonDot => unsafe { neon::with_dot_products(kernel) },
            _ => self.run_vectors(kernel),
        }
    }

    pub fn geometry(self) -> Geometry {
        let mut geometry = Geometry { lanes: 0, panel: 0, grouping: Grouping::Pairs };
        self.run_integer_vectors(&mut geometry);
        geometry
    }

    /// `a * b + c`, in one instruction where there is one.
    #[inline(always)]
    pub fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        let has_fma = self.0 != Level::Portable || cfg!(any(target_arch = "aarch64", target_feature = "fma"));
        if has_fma { a.mul_add(b, c) } else { a * b + c }
    }
}

#[inline(never)]
fn portable(kernel: impl VectorKernel) {
    kernel.run::<Portable>();
}

/// A 32-bit element. It has no alignment, because weights in a mapped checkpoint have none.
pub type Word = [u8; 4];

#[inline(always)]
pub fn float(word: Word) -> f32 {
    f32::from_le_bytes(word)
}

pub fn words(bytes: &[u8]) -> &[Word] {
    bytes.as_chunks().0
}

pub fn words_mut(bytes: &mut [u8]) -> &mut [Word] {
    bytes.as_chunks_mut().0
}

pub const CACHE_LINE: usize = 64;
pub const WORDS_PER_CACHE_LINE: usize = CACHE_LINE / size_of::<Word>();

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Writes element `i` of each of four equally long columns, side by side, at `out[i * stride]`. They have four or more.
#[inline(always)]
pub fn transpose_four(columns: [&[Word]; 4], out: &mut [Word], stride: usize) {
    let length = columns[0].len();
    for start in (0..length).step_by(4) {
        let start = start.min(length - 4);
        let mut square = [[[0; 4]; 4]; 4];
        for (row, column) in square.iter_mut().zip(columns) {
            row.copy_from_slice(&column[start..start + 4]);
        }
        for (line, row) in (start..).zip(&transposed(square)) {
            out[line * stride..][..4].copy_from_slice(row);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transposed(square: [[Word; 4]; 4]) -> [[Word; 4]; 4] {
    let [mut a, mut b, mut c, mut d] = bytemuck::cast(square);
    // SAFETY: SSE is part of x86-64.
    unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
    bytemuck::cast([a, b, c, d])
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transposed(square: [[Word; 4]; 4]) -> [[Word; 4]; 4] {
    std::array::from_fn(|row| std::array::from_fn(|column| square[column][row]))
}
