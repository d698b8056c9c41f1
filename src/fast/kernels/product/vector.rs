//! A vector times a matrix. Each weight is used once, so the speed is that of reading the matrix.

use crate::fast::simd::{Isa, Vector, VectorKernel, Word, float};

/// Rows of the matrix that are read side by side.
const STREAMS: usize = 8;
const LANES: usize = 32;

/// For a matrix whose rows are contiguous and `stride` apart.
pub fn scale_rows(isa: Isa, vector: &[Word], matrix: &[Word], stride: usize, out: &mut [Word]) {
    out.fill([0; 4]);
    isa.run(
        #[inline(always)]
        |isa| {
            let (groups, rest) = vector.as_chunks::<STREAMS>();
            for (group, factors) in groups.iter().enumerate() {
                add_rows(isa, factors, &matrix[group * STREAMS * stride..], stride, out);
            }
            for (row, &factor) in (groups.len() * STREAMS..).zip(rest) {
                add_rows(isa, &[factor], &matrix[row * stride..], stride, out);
            }
        },
    );
}

#[inline(always)]
fn add_rows<const ROWS: usize>(isa: Isa, factors: &[Word; ROWS], matrix: &[Word], stride: usize, out: &mut [Word]) {
    let mut rows = [(0.0, &matrix[..out.len()]); ROWS];
    for (row, entry) in rows.iter_mut().enumerate() {
        *entry = (float(factors[row]), &matrix[row * stride..][..out.len()]);
    }
    for column in 0..out.len() {
        let mut sum = 0.0;
        for (factor, row) in rows {
            sum = isa.mul_add(factor, float(row[column]), sum);
        }
        out[column] = (float(out[column]) + sum).to_le_bytes();
    }
}

/// The same sums as [`scale_rows`], from packed panels.
pub struct PackedRows<'a> {
    pub vector: &'a [Word],
    pub packed: &'a [Word],
    /// Whether to start with the last panel.
    pub is_backwards: bool,
    pub out: &'a mut [Word],
}

impl VectorKernel for PackedRows<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let width = V::PER_TILE_ROW * V::LANES;
        let mut panels = self.out.chunks_mut(width).zip(self.packed.chunks(width * self.vector.len()));
        while let Some((out, panel)) = if self.is_backwards { panels.next_back() } else { panels.next() } {
            match out.len().div_ceil(V::LANES) {
                1 => scale_panel::<V, 1>(self.vector, panel, out),
                2 => scale_panel::<V, 2>(self.vector, panel, out),
                3 => scale_panel::<V, 3>(self.vector, panel, out),
                _ => scale_panel::<V, 4>(self.vector, panel, out),
            }
        }
    }
}

#[inline(always)]
fn scale_panel<V: Vector, const WIDTH: usize>(vector: &[Word], panel: &[Word], out: &mut [Word]) {
    #[inline(always)]
    fn add_lines<V: Vector, const WIDTH: usize>(factors: &[Word], lines: &[Word], totals: &mut [V; WIDTH]) {
        let mut sums = [V::of(0.0); WIDTH];
        for (line, &factor) in factors.iter().enumerate() {
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum = V::splat(factor).mul_add(V::load(lines, (line * WIDTH + at) * V::LANES), *sum);
            }
            // The compiler would finish one sum after the other, and memory is slower out of order.
            std::hint::black_box(());
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = total.add(sum);
        }
    }
    let line = WIDTH * V::LANES;
    let mut totals = [V::of(0.0); WIDTH];
    let (groups, rest) = vector.as_chunks::<STREAMS>();
    for (factors, lines) in groups.iter().zip(panel.chunks_exact(STREAMS * line)) {
        add_lines(factors, lines, &mut totals);
    }
    for (&factor, lines) in rest.iter().zip(panel[groups.len() * STREAMS * line..].chunks_exact(line)) {
        add_lines(&[factor], lines, &mut totals);
    }
    for (at, total) in totals.into_iter().enumerate() {
        total.store_first(&mut out[at * V::LANES..]);
    }
}

/// For a matrix whose columns are contiguous and `stride` apart.
pub fn dot_columns(isa: Isa, vector: &[Word], matrix: &[Word], stride: usize, out: &mut [Word]) {
    /// Products after which the lanes are added up in `f64`, so that a long sum stays accurate.
    const SPAN: usize = 256 * LANES;
    isa.run(
        #[inline(always)]
        |isa| {
            for (column, out) in out.iter_mut().enumerate() {
                let mut total = 0.0;
                for (left, right) in vector.chunks(SPAN).zip(matrix[column * stride..][..vector.len()].chunks(SPAN)) {
                    total += f64::from(dot(isa, left, right));
                }
                *out = (total as f32).to_le_bytes();
            }
        },
    );
}

#[inline(always)]
fn dot(isa: Isa, left: &[Word], right: &[Word]) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut total = 0.0;
    if !left.is_empty() {
        let mut lanes = [0.0; LANES];
        for (left, right) in left.iter().zip(right) {
            for lane in 0..LANES {
                lanes[lane] = isa.mul_add(float(left[lane]), float(right[lane]), lanes[lane]);
            }
        }
        // Opaque, so that the loop above is vectorised on its own.
        let lanes = std::hint::black_box(lanes);
        for lane in 0..LANES / 4 {
            total += (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 16] + lanes[lane + 24]);
        }
    }
    for (&left, &right) in left_rest.iter().zip(right_rest) {
        total = isa.mul_add(float(left), float(right), total);
    }
    total
}
