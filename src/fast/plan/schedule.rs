//! Finishing a sequence: epilogues for its products, the last use of each buffer, and its peak memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::steps::{Kernel, Plan, Sequence, SlotInfo, Step};
use crate::fast::simd::Word;
use crate::fast::view::Slot;

impl Sequence {
    pub(super) fn new(args: Vec<Slot>, steps: Vec<Step>, results: Vec<Slot>, slots: &[SlotInfo]) -> Self {
        let mut steps = with_epilogues(steps, &results, slots);
        let mut unclaimed: FxHashSet<Slot> =
            args.iter().chain(steps.iter().flat_map(|step| &step.writes)).copied().collect();
        let mut frees: Vec<Slot> = results.iter().copied().filter(|slot| unclaimed.remove(slot)).collect();
        for step in steps.iter_mut().rev() {
            step.frees = step.reads.iter().chain(&step.writes).copied().filter(|slot| unclaimed.remove(slot)).collect();
        }
        frees.extend(unclaimed);
        Self { args, steps, results, frees }
    }

    /// The slots that it reads but does not define.
    pub(super) fn captured(&self) -> Vec<Slot> {
        let mut seen: FxHashSet<Slot> =
            self.args.iter().chain(self.steps.iter().flat_map(|step| &step.writes)).copied().collect();
        let read = self.steps.iter().flat_map(|step| &step.reads).chain(&self.results);
        read.copied().filter(|&slot| seen.insert(slot)).collect()
    }

    /// The most bytes that its own slots hold at once.
    fn peak_bytes(&self, slots: &[SlotInfo]) -> usize {
        let bytes = |some: &[Slot]| total_bytes(some, slots);
        let mut live = bytes(&self.args);
        let mut peak = 0;
        for step in &self.steps {
            let inner = step.kernel.sequences().iter().map(|inner| inner.peak_bytes(slots)).max().unwrap_or(0);
            let reused = match &step.kernel {
                Kernel::DynamicUpdate { target, may_overwrite: true, .. } if step.frees.contains(target) => {
                    bytes(&[*target])
                }
                _ => 0,
            };
            peak = peak.max(live.saturating_add(inner.max(bytes(&step.writes) - reused)));
            live = live + bytes(&step.writes) - bytes(&step.frees);
        }
        peak.max(live)
    }
}

fn total_bytes(some: &[Slot], slots: &[SlotInfo]) -> usize {
    some.iter().map(|slot| slots[slot.0].bytes).sum()
}

impl Plan {
    /// The most bytes of inputs and computed values that are live at once. Stored weights do not count.
    pub fn peak_bytes(&self) -> usize {
        let kept = total_bytes(&self.setup.frees, &self.slots);
        self.setup.peak_bytes(&self.slots).max(kept.saturating_add(self.main.peak_bytes(&self.slots)))
    }
}

/// Merges each product whose result only one element-wise step reads, in order, into that step.
fn with_epilogues(steps: Vec<Step>, results: &[Slot], slots: &[SlotInfo]) -> Vec<Step> {
    let mut readers: FxHashMap<Slot, usize> = FxHashMap::default();
    for &slot in steps.iter().flat_map(|step| &step.reads).chain(results) {
        *readers.entry(slot).or_default() += 1;
    }
    let mut merged: Vec<Option<Step>> = Vec::new();
    // Where in `merged` each product with a single reader is.
    let mut products: FxHashMap<Slot, usize> = FxHashMap::default();
    // A slice is left unread when its product has been moved out of the loop.
    let is_needed =
        |step: &Step| !matches!(step.kernel, Kernel::DynamicSlice(_)) || readers.contains_key(&step.writes[0]);
    for mut step in steps.into_iter().filter(is_needed) {
        if matches!(step.kernel, Kernel::Product(_)) && readers.get(&step.writes[0]) == Some(&1) {
            products.insert(step.writes[0], merged.len());
        }
        if let Kernel::Map(expression, _) = &step.kernel
            && expression.dtype.size() == size_of::<Word>()
            && let Some((position, slot)) =
                step.reads.iter().filter_map(|slot| Some((*products.get(slot)?, slot.0))).max()
            && let mut uses = expression.inputs.iter().filter(|input| input.slot == Slot(slot))
            && uses.all(|input| input.is_contiguous() && input.bytes() == slots[slot].bytes)
            && let Some(Step { kernel: Kernel::Product(product), .. }) = &mut merged[position]
            && let Some(epilogue) = expression.sweep(product.columns(), Some(Slot(slot)))
        {
            product.set_epilogue(epilogue);
            if let Some(mut product) = merged[position].take() {
                product.reads.extend(step.reads.iter().filter(|read| **read != Slot(slot)));
                step = Step { writes: step.writes, ..product };
            }
        }
        merged.push(Some(step));
    }
    merged.into_iter().flatten().collect()
}
