//! Data movement for any element type: copies of views, padding, concatenation and dynamic slices.

use super::transpose::{BAND_ROWS, Transposition};
use super::{Context, share};
use crate::fast::buffer::Data;
use crate::fast::simd::{CACHE_LINE, Word, prefetch, words, words_mut};
use crate::fast::view::{View, dense_strides};
use crate::reference::Codec;
use crate::tensor::strided::BoxCopy;

/// Small enough that a band is still in the cache when its pieces overwrite the padding.
const BAND_BYTES: usize = 32 << 10;
const BYTES_PER_PIECE: usize = 256;
const MOST_PREFETCHED_BYTES: usize = 8 << 10;

/// A view, and its place in the result.
pub struct Piece {
    pub source: View,
    pub starts: Vec<usize>,
    pub steps: Vec<usize>,
}

/// A result that is made of pieces, of which the later overwrite the earlier.
pub struct Assembly {
    pub shape: Vec<usize>,
    pub pieces: Vec<Piece>,
}

impl Piece {
    pub fn at_origin(source: View) -> Self {
        Self { starts: vec![0; source.shape.len()], steps: vec![1; source.shape.len()], source }
    }
}

pub fn signed(strides: &[usize]) -> Vec<isize> {
    strides.iter().map(|&stride| stride as isize).collect()
}

impl Assembly {
    pub fn run(&self, context: Context, out: &mut [u8]) {
        let Some(axis) = self.shape.iter().position(|&size| size > 1) else {
            return self.paste(context, None, out);
        };
        let is_transpose = self.pieces.iter().any(|piece| piece.source.strides[axis] == 1);
        let row_bytes = out.len() / self.shape[axis];
        // Each band looks at every piece, so it must have room for many to make that worth while.
        let band_bytes = BAND_BYTES.max(self.pieces.len() * BYTES_PER_PIECE);
        let height = (band_bytes / row_bytes).max(if is_transpose { BAND_ROWS } else { 1 });
        share(out.len() / 8, out.chunks_mut(height * row_bytes).enumerate(), |(band, out)| {
            self.paste(context, Some((axis, band * height, out.len() / row_bytes)), out);
        });
    }

    /// Writes a band of the result: along an axis, from a first index on, so many.
    fn paste(&self, context: Context, band: Option<(usize, usize, usize)>, out: &mut [u8]) {
        let dense = dense_strides(&self.shape);
        for Piece { source, starts, steps } in &self.pieces {
            let mut shape = source.shape.clone();
            let mut from = source.offset;
            let mut starts = starts.clone();
            if let Some((axis, first, height)) = band {
                let before = |index: usize| index.saturating_sub(starts[axis]).div_ceil(steps[axis]).min(shape[axis]);
                let inside = before(first)..before(first + height);
                if inside.is_empty() {
                    continue;
                }
                from += inside.start * source.strides[axis];
                shape[axis] = inside.len();
                starts[axis] = starts[axis] + inside.start * steps[axis] - first;
            }
            let to = starts.iter().zip(&dense).map(|(start, stride)| start * stride).sum();
            let strides: Vec<usize> = dense.iter().zip(steps).map(|(stride, step)| stride * step).collect();
            let bytes = context.slots.bytes(source.slot);
            let is_of_words = source.dtype.size() == size_of::<Word>();
            match is_of_words.then(|| Transposition::of(&shape, &source.strides, &strides)).flatten() {
                Some(transposition) => transposition.run(&words(bytes)[from..], &mut words_mut(out)[to..]),
                None => BoxCopy::new(&shape, &signed(&source.strides), &signed(&strides), source.dtype.size())
                    .run(bytes, from, out, to),
            }
        }
    }
}

/// A box whose place in a larger tensor is known only at run time.
pub struct MovingBox {
    /// For each axis that it can move along: its start, the most that this may be, and its stride.
    starts: Vec<(View, usize, usize)>,
    copy: BoxCopy,
    source: View,
}

impl MovingBox {
    /// For `dynamic_slice`.
    pub fn reading(source: View, starts: Vec<View>, shape: &[usize]) -> Self {
        let copy = BoxCopy::new(shape, &signed(&source.strides), &signed(&dense_strides(shape)), source.dtype.size());
        Self { starts: Self::bounded(starts, &source, shape), copy, source }
    }

    /// For `dynamic_update_slice`.
    pub fn writing(update: View, starts: Vec<View>, target: &View) -> Self {
        let copy = BoxCopy::new(&update.shape, &signed(&update.strides), &signed(&target.strides), update.dtype.size());
        Self { starts: Self::bounded(starts, target, &update.shape), copy, source: update }
    }

    fn bounded(starts: Vec<View>, outer: &View, shape: &[usize]) -> Vec<(View, usize, usize)> {
        let bound = |(axis, start): (usize, View)| (start, outer.shape[axis] - shape[axis], outer.strides[axis]);
        starts.into_iter().enumerate().map(bound).filter(|&(_, most, _)| most > 0).collect()
    }

    fn offset(&self, context: Context) -> usize {
        let along = |(start, most, stride): &(View, usize, usize)| {
            integer(context, start).clamp(0, *most as i128) as usize * stride
        };
        self.starts.iter().map(along).sum()
    }

    pub fn read(&self, context: Context, out: &mut [u8]) {
        self.copy.run(context.slots.bytes(self.source.slot), self.source.offset + self.offset(context), out, 0);
    }

    /// For a box that is contiguous and has `length` bytes: the same as [`Self::read`], without a copy.
    pub fn share(&self, context: Context, length: usize) -> Data {
        let start = (self.source.offset + self.offset(context)) * self.source.dtype.size();
        let part = context.slots.get(self.source.slot).part(start..start + length);
        part.bytes().iter().take(MOST_PREFETCHED_BYTES).step_by(CACHE_LINE).for_each(|byte| prefetch(byte));
        part
    }

    pub fn write(&self, context: Context, target: &mut [u8]) {
        self.copy.run(context.slots.bytes(self.source.slot), self.source.offset, target, self.offset(context));
    }
}

/// The value of an integer or boolean scalar.
pub fn integer(context: Context, scalar: &View) -> i128 {
    Codec::of(scalar.dtype).load(context.slots.bytes(scalar.slot), scalar.offset).0
}
