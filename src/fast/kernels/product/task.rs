//! What one thread computes of a product at a time.

use std::ops::Range;

use super::pack::Weights;
use super::{DepthBlock, Method, Panels, Product, STRIP, Sums, Upcoming, vector};
use crate::fast::buffer::with_scratch;
use crate::fast::kernels::Context;
use crate::fast::kernels::epilogue::Chain;
use crate::fast::kernels::patch::{Area, Patch};
use crate::fast::simd::{Word, words};

/// Part of one product of the stack.
pub struct Task<'a> {
    pub product: &'a Product,
    pub context: Context<'a>,
    pub batch: usize,
    pub lhs: &'a [Word],
    /// Where in that the first row would start. Before its start, that wraps around.
    pub origin: usize,
    pub packed: Option<&'a [Word]>,
}

impl Task<'_> {
    pub fn vector(&self, is_backwards: bool, patch: &mut Patch) {
        let Area { rows, columns } = patch.area().clone();
        let (isa, out) = (self.context.isa, patch.row(rows.start));
        let vector = &self.lhs[self.origin..][..self.product.lhs.depth.count()];
        if let Some(packed) = self.packed {
            let packed = &packed[columns.start * vector.len()..];
            return isa.run_vectors(vector::PackedRows { vector, packed, is_backwards, out });
        }
        let weights = self.product.block(self.context, self.batch, 0, &columns);
        match self.product.method {
            Method::Dots => vector::dot_columns(isa, vector, words(weights.bytes), weights.column_stride, out),
            _ => vector::scale_rows(isa, vector, words(weights.bytes), weights.depth_stride, out),
        }
    }

    /// Where the floats are that a thread is likely to pack after this block.
    fn upcoming(&self, depths: &Range<usize>, columns: &Range<usize>) -> Option<Upcoming> {
        let Weights { bytes, depth_stride, column_stride, .. } =
            self.product.block(self.context, self.batch, 0, columns);
        let (corner, depth) = (words(bytes).as_ptr(), self.product.lhs.depth.count());
        let next_columns = corner.wrapping_add(columns.len() * column_stride);
        if self.product.sums == Sums::Integers {
            None
        } else if column_stride == 1 {
            let start = if depths.end < depth { corner.wrapping_add(depths.end * depth_stride) } else { next_columns };
            Some(Upcoming::Rows { start, stride: depth_stride, width: columns.len() })
        } else {
            (column_stride == depth)
                .then(|| Upcoming::Contiguous(next_columns.wrapping_add(depths.start * columns.len())))
        }
    }

    pub fn tiles(&self, patch: &mut Patch) {
        let Product { lhs, sums, blocks, geometry, epilogue, .. } = self.product;
        let area = patch.area().clone();
        let first_row = area.rows.start - self.batch * lhs.free.count();
        let rows =
            &Vec::from_iter(lhs.free.offsets(first_row).take(area.rows.len()).map(|row| self.origin.wrapping_add(row)));
        let (chain, no_chain) = (epilogue.chain(self.context, &area), Chain::default());
        let is_by_strips = *sums == Sums::Integers || self.packed.is_some() && blocks.len() > 1;
        let together = if is_by_strips { STRIP } else { area.columns.len() };
        for first in area.columns.clone().step_by(together) {
            let columns = first..area.columns.end.min(first + together);
            let width = columns.len().next_multiple_of(geometry.lanes);
            for DepthBlock { depths, runs } in blocks {
                let chain = if depths.end == lhs.depth.count() { &chain } else { &no_chain };
                let mut multiply = |packed: &[Word], upcoming| {
                    let out = patch.part(Area { rows: area.rows.clone(), columns: columns.clone() });
                    let panels = Panels {
                        lhs: self.lhs,
                        rows,
                        runs,
                        packed,
                        sums: *sums,
                        accumulates: depths.start > 0,
                        chain,
                        upcoming,
                    };
                    panels.multiply(self.context.isa, *geometry, out);
                };
                let words = depths.len() * width;
                match self.packed {
                    Some(kept) => {
                        let packed = &kept[first * lhs.depth.count() + depths.start * width..][..words];
                        multiply(packed, Upcoming::after(packed));
                    }
                    None => with_scratch(words, |packed| {
                        self.product.pack(self.context, self.batch, depths, &columns, packed);
                        multiply(packed, self.upcoming(depths, &columns).unwrap_or(Upcoming::after(packed)));
                    }),
                }
            }
        }
    }
}
