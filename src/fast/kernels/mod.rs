//! The kernels. Each writes one dense buffer, and computes every element of it in an order that
//! depends only on the shapes, never on how the work is shared between threads.

pub mod assemble;
mod depthwise;
pub mod lanes;
mod math;
pub mod product;
pub mod program;
pub mod reduce;
pub mod rows;
pub mod sweep;
mod tile;
pub mod unpool;
mod vector;

use rayon::prelude::*;

use super::buffer::Slots;
use super::simd::Isa;

/// Roughly the processor cycles below which handing work to another thread costs more than it saves.
const LEAST_SHARED_WORK: usize = 20_000;
/// Bounds the memory that describes tasks.
const MOST_PENDING_TASKS: usize = 1024;

/// What a kernel reads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub isa: Isa,
    pub slots: &'a Slots,
}

/// Runs the tasks, on all threads if together they take about `cycles` and that is worth it.
fn share<T: Send>(cycles: usize, tasks: impl Iterator<Item = T>, run: impl Fn(T) + Sync + Send) {
    if cycles < LEAST_SHARED_WORK || rayon::current_num_threads() == 1 {
        return tasks.for_each(run);
    }
    let mut tasks = tasks.peekable();
    while tasks.peek().is_some() {
        tasks.by_ref().take(MOST_PENDING_TASKS).collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(&run);
    }
}

/// The size of each part when `total` is cut into equal parts of about `most`, in multiples of `unit`.
fn even_part(total: usize, most: usize, unit: usize) -> usize {
    total.div_ceil(total.div_ceil(most.max(1))).next_multiple_of(unit)
}
