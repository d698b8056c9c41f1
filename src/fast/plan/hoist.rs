//! Moving work out of loops: what no iteration changes, and the input projections of recurrent layers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::planner::Planner;
use super::{Kernel, Step};
use crate::error::Result;
use crate::fast::kernels::assemble::MovingBox;
use crate::fast::view::{Slot, View};
use crate::tensor::{DType, checked_size};

/// A loop may stop early, so the products that are computed ahead of it are bounded.
const MOST_PROJECTED_BYTES: usize = 32 << 20;

/// The loop whose condition or body is being planned.
#[derive(Default)]
pub struct LoopScope {
    /// Earlier slots are defined outside the loop.
    first_slot: usize,
    hoisted: FxHashSet<Slot>,
    /// The steps to run before the loop.
    pub before: Vec<Step>,
    /// For each slot with one item of an unchanging sequence: the sequence, with its items outermost, and the index.
    items: FxHashMap<Slot, (View, View)>,
}

impl LoopScope {
    pub fn new(first_slot: usize) -> Self {
        Self { first_slot, ..Self::default() }
    }

    pub fn hoist(&mut self, step: Step) {
        self.hoisted.extend(&step.writes);
        self.before.push(step);
    }
}

impl Planner<'_> {
    /// Whether a loop is being planned, and the slot is the same in all its iterations.
    pub(super) fn is_invariant(&self, slot: Slot) -> bool {
        let is_outside = |scope: &LoopScope| slot.0 < scope.first_slot || scope.hoisted.contains(&slot);
        self.scope.as_ref().is_some_and(|scope| is_outside(scope) || self.slots[slot.0].is_constant)
    }

    /// Remembers a `dynamic_slice` if it takes one item of a sequence.
    pub(super) fn note_slice(&mut self, slice: &View, source: &View, starts: &[View]) {
        let (cut, whole): (Vec<usize>, Vec<usize>) =
            (0..starts.len()).partition(|&axis| slice.shape[axis] != source.shape[axis]);
        if let [axis] = cut[..]
            && slice.shape[axis] == 1
            && self.is_invariant(source.slot)
            && let Some(scope) = &mut self.scope
        {
            scope.items.insert(slice.slot, (source.select(&[cut, whole].concat()), starts[axis].clone()));
        }
    }

    /// An item times unchanging weights, taken from one product over the whole sequence, which reads the
    /// weights once rather than in every iteration. Each side has its free axes before those summed over.
    pub(super) fn project(
        &mut self,
        item: &View,
        weights: &View,
        rank: usize,
        shape: &[usize],
    ) -> Result<Option<View>> {
        let Some((sequence, index)) = self.scope.as_ref().and_then(|scope| scope.items.get(&item.slot)).cloned() else {
            return Ok(None);
        };
        let (length, item_rank) = (sequence.shape[0], item.shape.len() + rank - weights.shape.len());
        let all_shape = [&[length], shape].concat();
        let is_whole = item.is_contiguous() && item.bytes() == self.slots[item.slot.0].bytes;
        let is_modest = checked_size(DType::F32, &all_shape).is_ok_and(|bytes| bytes <= MOST_PROJECTED_BYTES);
        if !is_whole || !is_modest || !self.is_invariant(weights.slot) {
            return Ok(None);
        }
        let items = self.whole(&sequence)?;
        let items = View::dense(items.slot, DType::F32, &[&[length], &item.shape[..]].concat());
        let all = self.product(items, 1 + item_rank, weights.clone(), [0, rank], &all_shape)?;
        let slice = MovingBox::reading(all.clone(), vec![index.clone()], &[&[1], shape].concat());
        self.compute(Kernel::DynamicSlice(slice), &[all, index], DType::F32, shape).map(Some)
    }
}
