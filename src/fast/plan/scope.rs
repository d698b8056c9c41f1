//! What is known of the loop that is being planned, so that work can be moved out of it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::steps::Step;
use crate::fast::view::{Slot, View};

/// The loop whose condition or body is being planned.
#[derive(Default)]
pub struct LoopScope {
    /// Earlier slots are defined outside the loop.
    first_slot: usize,
    hoisted: FxHashSet<Slot>,
    /// The steps to run before the loop.
    pub before: Vec<Step>,
    /// The slots that hold one item of a sequence that no iteration changes.
    pub items: FxHashMap<Slot, Item>,
}

impl LoopScope {
    pub fn new(first_slot: usize) -> Self {
        Self { first_slot, ..Self::default() }
    }

    /// Whether the slot is written before the loop starts.
    pub fn is_outside(&self, slot: Slot) -> bool {
        slot.0 < self.first_slot || self.hoisted.contains(&slot)
    }

    pub fn hoist(&mut self, step: Step) {
        self.hoisted.extend(&step.writes);
        self.before.push(step);
    }
}

#[derive(Clone)]
pub struct Item {
    /// With its items outermost.
    pub sequence: View,
    pub index: View,
}
