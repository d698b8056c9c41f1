//! The instruction sets that kernels are compiled for, and the choice between them at run time.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What the target always has: NEON on AArch64, SSE2 on x86-64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    /// From the narrowest to the widest.
    pub fn available() -> Vec<Self> {
        #[allow(unused_mut, reason = "only x86-64 has a choice")]
        let mut found = vec![Self(Level::Baseline)];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            found.push(Self(Level::Avx2));
            if is_x86_feature_detected!("avx512f") {
                found.push(Self(Level::Avx512));
            }
        }
        found
    }

    pub fn widest() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Baseline))
    }

    #[inline(always)]
    pub fn level(self) -> Level {
        self.0
    }

    /// Runs `kernel` compiled for this set. It and all that it calls must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, kernel: impl FnOnce(Isa) -> T) -> T {
        match self.0 {
            Level::Baseline => baseline(kernel),
            // SAFETY: only `available` makes an `Isa`, after it has detected these features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(kernel) },
        }
    }

    #[inline(always)]
    fn has_fma(self) -> bool {
        self.0 != Level::Baseline || cfg!(any(target_arch = "aarch64", target_feature = "fma"))
    }

    /// `a * b + c`, in one instruction where there is one.
    #[inline(always)]
    pub fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        if self.has_fma() { a.mul_add(b, c) } else { a * b + c }
    }

    #[inline(always)]
    pub fn wide_mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.has_fma() { a.mul_add(b, c) } else { a * b + c }
    }
}

#[inline(never)]
fn baseline<T>(kernel: impl FnOnce(Isa) -> T) -> T {
    kernel(Isa(Level::Baseline))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2<T>(kernel: impl FnOnce(Isa) -> T) -> T {
    kernel(Isa(Level::Avx2))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma")]
fn avx512<T>(kernel: impl FnOnce(Isa) -> T) -> T {
    kernel(Isa(Level::Avx512))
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
