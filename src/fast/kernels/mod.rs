//! The kernels. Each writes one dense buffer, and computes every element of it in an order that
//! depends only on the shapes, never on how the work is shared between threads.

pub mod append;
pub mod assemble;
pub mod bottleneck;
pub mod curve;
pub mod epilogue;
pub mod formula;
pub mod gather;
pub mod lanes;
pub mod math;
pub mod normalise;
pub mod order;
mod patch;
pub mod product;
pub mod program;
pub mod reduce;
pub mod rework;
pub mod rows;
pub mod scalar;
pub mod stencil;
pub mod sweep;
mod transpose;
pub mod unpool;
pub mod wide;
pub mod wide_reduce;
pub mod winograd;

use std::sync::{Mutex, PoisonError};

use super::buffer::{Block, Slots};
use super::simd::{Isa, Word};
use super::team;
use super::view::Slot;

/// Bounds the memory that describes tasks.
const MOST_PENDING_TASKS: usize = 4096;

/// What a kernel reads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub isa: Isa,
    pub slots: &'a Slots,
}

/// Where the input of a kernel that can work in place is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    InItsSlot,
    InTheResult,
}

/// A kernel that lays its weights out anew in each run, unless it has been told to keep them so.
pub trait Packing {
    fn weights(&self) -> Slot;
    /// What [`Packing::keep_packed`] needs; `None` if it has been called, or would not help.
    fn bytes_to_pack(&self) -> Option<usize>;
    /// The weights must never change after this.
    fn keep_packed(&self, context: Context, block: Block);
}

/// The words of a buffer from the `start` on, as far as a task needs them.
#[derive(Clone, Copy)]
pub struct Band<'a> {
    words: &'a [Word],
    start: usize,
}

/// Runs the tasks, on several threads if together they take about `cycles` and that is worth it.
fn share<T: Send>(cycles: usize, mut tasks: impl Iterator<Item = T>, run: impl Fn(T) + Sync) {
    if team::is_too_little(cycles) {
        return tasks.for_each(run);
    }
    loop {
        let pending: Vec<_> = tasks.by_ref().take(MOST_PENDING_TASKS).map(|task| Mutex::new(Some(task))).collect();
        team::for_each(pending.len(), cycles, &|index| {
            let task = pending[index].lock().unwrap_or_else(PoisonError::into_inner).take();
            task.into_iter().for_each(&run);
        });
        if pending.len() < MOST_PENDING_TASKS {
            return;
        }
    }
}

/// The size of each part when `total` is cut into equal parts of about `most`, in multiples of `unit`.
fn even_part(total: usize, most: usize, unit: usize) -> usize {
    total.div_ceil(total.div_ceil(most.max(1))).next_multiple_of(unit)
}
