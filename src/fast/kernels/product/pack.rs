//! Lays out the factors of a product as its innermost loop reads them.

use crate::fast::kernels::{Context, share};
use crate::fast::simd::{
    Geometry, Grouping, Isa, Vector, VectorKernel, WORDS_PER_CACHE_LINE, Word, prefetch, transpose_four, words,
};
use crate::fast::view::Slot;

/// How many rows or columns ahead of a copy to ask for, since the processor does not foresee long strides.
const AHEAD: usize = 6;

/// Part of a right-hand matrix. Strides count elements.
pub struct Weights<'a> {
    /// From its first element on.
    pub bytes: &'a [u8],
    pub depth_stride: usize,
    pub column_stride: usize,
    pub columns: usize,
}

impl Weights<'_> {
    /// The columns of each panel that are the matrix's own, the words of its lines, and the panel.
    fn panels<'o>(
        &self,
        geometry: Geometry,
        out: &'o mut [Word],
    ) -> impl Iterator<Item = (std::ops::Range<usize>, usize, &'o mut [Word])> {
        let lines = out.len() / self.columns.next_multiple_of(geometry.lanes);
        let starts = (0..self.columns).step_by(geometry.panel);
        starts.zip(out.chunks_mut(lines * geometry.panel)).map(move |(first, panel)| {
            let present = first..self.columns.min(first + geometry.panel);
            let width = panel.len() / lines;
            if present.len() < width {
                panel.fill([0; 4]);
            }
            (present, width, panel)
        })
    }

    /// Copies `f32`s into panels, the last of them filled up with zeros.
    pub fn pack_floats(&self, isa: Isa, geometry: Geometry, out: &mut [Word]) {
        if self.column_stride == 1 {
            return isa.run_vectors(RowCopy { weights: self, out });
        }
        let matrix = words(self.bytes);
        for (present, width, panel) in self.panels(geometry, out) {
            let depth = panel.len() / width;
            let column =
                |lane| &matrix[(present.start + lane) * self.column_stride..][..=(depth - 1) * self.depth_stride];
            let transposed = if self.depth_stride == 1 && depth >= 4 { present.len() / 4 * 4 } else { 0 };
            for lane in (0..transposed).step_by(4) {
                for next in lane + AHEAD..lane + AHEAD + 4 {
                    let start = matrix.as_ptr().wrapping_add((present.start + next) * self.column_stride);
                    (0..depth).step_by(WORDS_PER_CACHE_LINE).for_each(|word| prefetch(start.wrapping_add(word)));
                }
                transpose_four([0, 1, 2, 3].map(|next| column(lane + next)), &mut panel[lane..], width);
            }
            for lane in transposed..present.len() {
                let column = column(lane);
                for (line, out) in panel.chunks_exact_mut(width).enumerate() {
                    out[lane] = column[line * self.depth_stride];
                }
            }
        }
    }

    /// Copies `i8`s into panels whose words each have a group from one column.
    pub fn pack_integers(&self, isa: Isa, geometry: Geometry, out: &mut [Word]) {
        let per_word = geometry.grouping.per_word();
        for (present, width, panel) in self.panels(geometry, out) {
            isa.run(
                #[inline(always)]
                |_| {
                    for (line, out) in panel.chunks_exact_mut(width).enumerate() {
                        let start = line * per_word * self.depth_stride + present.start * self.column_stride;
                        let out = &mut out[..present.len()];
                        match self.column_stride {
                            1 => self.group_line(per_word, start, 1, out),
                            stride => self.group_line(per_word, start, stride, out),
                        }
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn group_line(&self, per_word: usize, start: usize, stride: usize, out: &mut [Word]) {
        let reach = (out.len() - 1) * stride + 1;
        let row = |row: usize| {
            let row = &self.bytes[start + row * self.depth_stride..][..reach];
            prefetch(row.as_ptr().wrapping_add(AHEAD * per_word * self.depth_stride));
            row
        };
        if per_word == 2 {
            let (low, high) = (row(0), row(1));
            let widened = |byte: u8| u32::from(byte as i8 as u16);
            for (lane, out) in out.iter_mut().enumerate() {
                *out = (widened(low[lane * stride]) | widened(high[lane * stride]) << 16).to_le_bytes();
            }
        } else {
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            for (lane, out) in out.iter_mut().enumerate() {
                let byte = |row: &[u8]| u32::from(row[lane * stride]);
                *out = (byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24).to_le_bytes();
            }
        }
    }
}

/// Packs a matrix whose rows are contiguous, reading one row after the other.
struct RowCopy<'a> {
    weights: &'a Weights<'a>,
    out: &'a mut [Word],
}

impl VectorKernel for RowCopy<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Weights { bytes, depth_stride, columns, .. } = *self.weights;
        let panel = V::PER_TILE_ROW * V::LANES;
        let padded = columns.next_multiple_of(V::LANES);
        let depth = self.out.len() / padded;
        for line in 0..depth {
            let row = &words(bytes)[line * depth_stride..][..columns];
            for (first, values) in (0..).step_by(panel).zip(row.chunks(panel)) {
                let start = first * depth + line * panel.min(padded - first);
                for (lane, values) in (start..).step_by(V::LANES).zip(values.chunks(V::LANES)) {
                    prefetch(values.as_ptr().wrapping_add(AHEAD * depth_stride));
                    V::load_first(values).store(self.out, lane);
                }
            }
        }
    }
}

/// Turns a buffer of `i8`s into the words that are the left-hand side of their product.
pub struct Regrouping {
    pub source: Slot,
    pub grouping: Grouping,
}

impl Regrouping {
    pub fn run(&self, context: Context, out: &mut [Word]) {
        const TASK_WORDS: usize = 8 << 10;
        let bytes = context.slots.bytes(self.source).chunks(TASK_WORDS * self.grouping.per_word());
        share(out.len() / 4, out.chunks_mut(TASK_WORDS).zip(bytes), |(out, bytes)| {
            let out = out.as_flattened_mut();
            context.isa.run(
                #[inline(always)]
                |_| match self.grouping {
                    Grouping::Pairs => {
                        let halves = out.as_chunks_mut().0.iter_mut().zip(bytes);
                        halves.for_each(|(half, &byte)| *half = i16::from(byte as i8).to_le_bytes());
                    }
                    Grouping::Quads => out.copy_from_slice(bytes),
                    Grouping::RaisedQuads => out.iter_mut().zip(bytes).for_each(|(out, byte)| *out = byte ^ 128),
                },
            );
        });
    }
}
