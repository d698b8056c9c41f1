//! A vector times a matrix. Each weight is used once, so the speed is that of reading the matrix.

use crate::fast::simd::{Isa, Word, float};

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
