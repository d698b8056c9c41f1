//! Transposes words, four by four.

use crate::fast::simd::{Word, transpose_four};
use crate::fast::view::Axes;

/// Bands of a transpose need this many rows to use all of each cache line that they read.
pub const BAND_ROWS: usize = 16;

/// A copy of words whose source is contiguous along one axis, and whose target along another.
pub struct Transposition {
    /// Where each matrix starts, in the source and in the target.
    matrices: [Axes; 2],
    /// The size of the source's contiguous axis, and its stride in the target.
    rows: (usize, usize),
    /// The size of the target's contiguous axis, and its stride in the source.
    columns: (usize, usize),
}

impl Transposition {
    pub fn of(shape: &[usize], from: &[usize], to: &[usize]) -> Option<Self> {
        // Axes that follow one another on both sides are one.
        let mut axes: Vec<[usize; 3]> = Vec::new();
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1).map(|axis| [shape[axis], from[axis], to[axis]]) {
            match axes.last_mut() {
                Some(outer) if outer[1..] == [axis[0] * axis[1], axis[0] * axis[2]] => {
                    *outer = [outer[0] * axis[0], axis[1], axis[2]]
                }
                _ => axes.push(axis),
            }
        }
        let [width, column_stride, _] = axes.pop().filter(|&[size, from, to]| size >= 4 && from > 1 && to == 1)?;
        let [height, _, row_stride] = axes.remove(axes.iter().position(|&[size, from, _]| size >= 4 && from == 1)?);
        let matrices = [1, 2].map(|side| Axes::merged(axes.iter().map(|axis| (axis[0], axis[side]))));
        Some(Self { matrices, rows: (height, row_stride), columns: (width, column_stride) })
    }

    pub fn run(&self, source: &[Word], target: &mut [Word]) {
        let ((height, row_stride), (width, column_stride), [from, to]) = (self.rows, self.columns, &self.matrices);
        for (from, to) in from.offsets(0).zip(to.offsets(0)).take(from.count()) {
            // In bands, whose lines of the target stay in the cache until they are full. The last of each may overlap.
            for row in (0..height).step_by(BAND_ROWS).map(|row| row.min(height - 4)) {
                let length = BAND_ROWS.min(height - row);
                for first in (0..width).step_by(4).map(|first| first.min(width - 4)) {
                    let column = |next: usize| &source[from + (first + next) * column_stride + row..][..length];
                    let out = &mut target[to + row * row_stride + first..];
                    transpose_four([column(0), column(1), column(2), column(3)], out, row_stride);
                }
            }
        }
    }
}
