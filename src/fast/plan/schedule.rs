//! Finishing a sequence: the last use of each buffer, and its peak memory.

use rustc_hash::FxHashSet;

use super::merge;
use super::steps::{Kernel, Plan, Sequence, SlotInfo, Step};
use crate::fast::view::Slot;

impl Sequence {
    pub(super) fn new(args: Vec<Slot>, steps: Vec<Step>, results: Vec<Slot>, slots: &[SlotInfo]) -> Self {
        let steps = merge::merged(steps, &results, slots);
        let own = args.iter().chain(steps.iter().flat_map(|step| &step.writes)).copied().collect();
        let mut sequence = Self { args, steps, results, frees: Vec::new() };
        sequence.free_at_last_use(own);
        sequence
    }

    /// A branch is also handed what it is the last to use, so that it can update a list in place.
    fn free_at_last_use(&mut self, mut unclaimed: FxHashSet<Slot>) {
        self.frees.extend(self.results.iter().filter(|slot| unclaimed.remove(slot)));
        for step in self.steps.iter_mut().rev() {
            let last_read: Vec<Slot> = step.reads.iter().copied().filter(|slot| unclaimed.remove(slot)).collect();
            if let Kernel::Case(_, branches) = &mut step.kernel {
                for branch in branches {
                    branch.args.extend(&last_read);
                    branch.free_at_last_use(last_read.iter().copied().collect());
                }
            }
            step.frees.extend(last_read);
            step.frees.extend(step.writes.iter().filter(|slot| unclaimed.remove(slot)));
        }
        self.frees.extend(unclaimed);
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
        let mut peak = live;
        for step in &self.steps {
            let inner = step.kernel.sequences().iter().map(|inner| inner.peak_bytes(slots)).max().unwrap_or(0);
            let inner = match &step.kernel {
                Kernel::Case(_, branches) => inner - bytes(&branches[0].args),
                _ => inner,
            };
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
