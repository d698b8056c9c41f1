//! Matrix products on `f32` and `i8`, arranged as strided views for one kernel.

use super::planner::Planner;
use super::scope::Item;
use super::steps::Kernel;
use crate::error::Result;
use crate::fast::kernels::assemble::MovingBox;
use crate::fast::kernels::product::{Factor, Product, Regrouping, Sums};
use crate::fast::view::View;
use crate::ir::Op;
use crate::ir::views::{DotDims, Side};
use crate::reference::Padding;
use crate::tensor::{DType, checked_size};

/// A left-hand side whose contiguous runs are shorter than this is copied first.
const LEAST_RUN: usize = 16;
/// A loop may stop early, so the products that are computed ahead of it are bounded.
const MOST_PROJECTED_BYTES: usize = 32 << 20;

/// One side of a product. The view has its batch axes, then its free axes, then those that are summed over.
#[derive(Clone)]
pub struct Matrices {
    pub view: View,
    pub batch_rank: usize,
    pub free_rank: usize,
}

impl Matrices {
    fn arranged(view: &View, dims: &DotDims, side: Side) -> Self {
        let free = dims.free(side, view.shape.len());
        let view = view.select(&[dims.batching(side), &free, dims.contracting(side)].concat());
        Self { view, batch_rank: dims.batching(side).len(), free_rank: free.len() }
    }

    fn factor(&self) -> Factor {
        Factor::new(&self.view, self.batch_rank, self.free_rank)
    }
}

impl Planner<'_> {
    pub(super) fn dot(&mut self, op: &Op, lhs: &View, rhs: &View, shape: &[usize], sums: Sums) -> Result<View> {
        let dims = DotDims::of_any_dot(op, lhs.shape.len());
        let mut lhs = Matrices::arranged(lhs, &dims, Side::Lhs);
        let mut rhs = Matrices::arranged(rhs, &dims, Side::Rhs);
        if rhs.factor().batch.single_stride() == Some(0) {
            // One matrix for the whole batch makes one taller product.
            let only = rhs.view.select(&Vec::from_iter(rhs.batch_rank..rhs.view.shape.len()));
            rhs = Matrices { view: only, batch_rank: 0, ..rhs };
            lhs = Matrices { batch_rank: 0, free_rank: lhs.batch_rank + lhs.free_rank, ..lhs };
        }
        if lhs.batch_rank == 0
            && sums == Sums::Floats
            && let Some(projected) = self.project(&lhs, &rhs, shape)?
        {
            return Ok(projected);
        }
        if rhs.factor().free.count() == 1 {
            // A column of results has the layout of a row of them.
            std::mem::swap(&mut lhs, &mut rhs);
        }
        if sums == Sums::Integers {
            for side in [&mut lhs, &mut rhs] {
                let (outer, depth) = side.view.shape.split_at(side.batch_rank + side.free_rank);
                let flat = self.reshape(&side.view, &[outer, &[depth.iter().product()]].concat())?;
                side.view = self.in_whole_groups(&flat)?;
            }
            lhs.view = self.grouped(&lhs.view)?;
        }
        let left = lhs.factor();
        if left.run_length() < LEAST_RUN.min(left.depth.count()) {
            lhs.view = self.copy(&lhs.view)?;
        }
        self.product(lhs, rhs, shape, sums)
    }

    /// The `i8`s, with zeros that make their last axis fill whole words.
    pub(super) fn in_whole_groups(&mut self, view: &View) -> Result<View> {
        let last = view.shape.len() - 1;
        let mut padding = vec![Padding::default(); last + 1];
        let filled = view.shape[last].next_multiple_of(self.isa.geometry().grouping.per_word());
        padding[last].high = (filled - view.shape[last]) as i64;
        self.pad_with_zeros(view, &padding)
    }

    /// Such `i8`s as the words that a product takes on its left.
    pub(super) fn grouped(&mut self, view: &View) -> Result<View> {
        let (source, grouping) = (self.whole(view)?, self.isa.geometry().grouping);
        let mut shape = view.shape.clone();
        shape[view.shape.len() - 1] /= grouping.per_word();
        self.compute(Kernel::Regroup(Regrouping { source: source.slot, grouping }), &[source], DType::I32, &shape)
    }

    pub(super) fn product(&mut self, lhs: Matrices, mut rhs: Matrices, shape: &[usize], sums: Sums) -> Result<View> {
        if !rhs.factor().suits_the_right() {
            rhs.view = self.copy(&rhs.view)?;
        }
        let product = Product::new(self.isa, lhs.factor(), rhs.factor(), sums);
        self.compute(Kernel::Product(Box::new(product)), &[lhs.view, rhs.view], sums.dtype(), shape)
    }

    /// In a loop, an item of a sequence times unchanging weights, as in a recurrent layer. It is taken from one product
    /// over the whole sequence, which reads the weights once rather than in every iteration.
    fn project(&mut self, item: &Matrices, weights: &Matrices, shape: &[usize]) -> Result<Option<View>> {
        let known = self.scope.as_ref().and_then(|scope| scope.items.get(&item.view.slot));
        let Some(Item { sequence, index }) = known.cloned() else { return Ok(None) };
        let length = sequence.shape[0];
        let all_shape = [&[length], shape].concat();
        let fits = checked_size(DType::F32, &all_shape).is_ok_and(|bytes| bytes <= MOST_PROJECTED_BYTES);
        if !self.is_whole(&item.view) || !fits || !self.is_invariant(weights.view.slot) {
            return Ok(None);
        }
        let view = View::dense(self.whole(&sequence)?.slot, DType::F32, &[&[length], &item.view.shape[..]].concat());
        let items = Matrices { view, batch_rank: 0, free_rank: 1 + item.free_rank };
        let all = self.product(items, weights.clone(), &all_shape, Sums::Floats)?;
        let slice = MovingBox::reading(all.clone(), vec![index.clone()], &[&[1], shape].concat());
        self.compute(Kernel::Item(slice), &[all, index], DType::F32, shape).map(Some)
    }
}
