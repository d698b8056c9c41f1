//! Merges steps, so that what one writes for the next stays in the cache.

use rustc_hash::FxHashMap;

use super::steps::{Kernel, SlotInfo, Step};
use crate::fast::kernels::bottleneck::Bottleneck;
use crate::fast::kernels::epilogue::Taken;
use crate::fast::kernels::rework::Rework;
use crate::fast::kernels::stencil::Stencil;
use crate::fast::kernels::sweep::Expression;
use crate::fast::view::Slot;

/// A smaller tensor stays in the caches of two cores anyway.
const LEAST_BOTTLENECK_BYTES: usize = 1 << 20;
const LEAST_REWORKED_BYTES: usize = 32 << 10;

/// How many steps read each slot. A result counts as read.
type Readers = FxHashMap<Slot, usize>;

fn readers(steps: &[Step], results: &[Slot]) -> Readers {
    let mut readers = Readers::default();
    for &slot in steps.iter().flat_map(|step| &step.reads).chain(results) {
        *readers.entry(slot).or_default() += 1;
    }
    readers
}

pub fn merged(mut steps: Vec<Step>, results: &[Slot], slots: &[SlotInfo]) -> Vec<Step> {
    let all_readers = readers(&steps, results);
    // A slice is left unread when its product has been moved out of the loop, and padding when a window has taken it over.
    steps.retain(|step| {
        !matches!(step.kernel, Kernel::DynamicSlice(_) | Kernel::Assemble(_))
            || all_readers.contains_key(&step.writes[0])
    });
    let readers = readers(&steps, results);
    let mut steps = with_bottlenecks(with_epilogues(steps, &readers, slots), &readers, slots);
    for step in &mut steps {
        if let Kernel::Map(expression, _) = &step.kernel
            && let Some(rework) = as_rework(expression, slots)
        {
            step.kernel = Kernel::Rework(Box::new(rework));
        }
    }
    steps
}

/// Whether the expression reads the slot only as a whole, in order.
fn reads_whole(expression: &Expression, slot: Slot, slots: &[SlotInfo]) -> bool {
    let mut uses = expression.inputs.iter().filter(|input| input.slot == slot);
    uses.all(|input| slots[slot.0].is_filled_by(input))
}

/// For a large tensor with rows that fill a register.
fn as_rework(expression: &Expression, slots: &[SlotInfo]) -> Option<Rework> {
    let is_worth_it = expression.inputs[0].bytes() >= LEAST_REWORKED_BYTES && expression.longest_row() >= 16;
    let mut sources =
        expression.inputs.iter().filter(|input| is_worth_it && reads_whole(expression, input.slot, slots));
    sources.find_map(|source| Rework::new(expression, source.slot))
}

/// Moves what it can of each element-wise step into a product or convolution whose result only that step reads, in order.
fn with_epilogues(steps: Vec<Step>, readers: &Readers, slots: &[SlotInfo]) -> Vec<Step> {
    let mut merged: Vec<Option<Step>> = Vec::new();
    // Where in `merged` each step with an epilogue and a single reader is.
    let mut hosts: FxHashMap<Slot, usize> = FxHashMap::default();
    for mut step in steps {
        if let Kernel::Map(expression, sweep) = &mut step.kernel
            && let Some((position, own)) = step.reads.iter().filter_map(|slot| Some((*hosts.get(slot)?, slot.0))).max()
            && reads_whole(expression, Slot(own), slots)
            && let Some(epilogue) = merged[position].as_mut().and_then(|host| host.kernel.epilogue())
            && let taken @ (Taken::Part(_) | Taken::All) = epilogue.take_over(expression, Slot(own))
            && let Some(mut host) = merged[position].take()
        {
            host.reads.extend(step.reads.iter().filter(|read| **read != Slot(own)));
            if let Taken::Part(left) = taken {
                (*sweep, *expression) = (left.sweep_by_longest_rows(), left);
                merged.push(Some(host));
            } else {
                step = Step { writes: step.writes, ..host };
            }
        }
        if step.kernel.epilogue().is_some() && readers.get(&step.writes[0]) == Some(&1) {
            hosts.insert(step.writes[0], merged.len());
        }
        merged.push(Some(step));
    }
    merged.into_iter().flatten().collect()
}

/// Joins a stencil with the product whose large result only it reads, and with the one that alone reads its own.
fn with_bottlenecks(steps: Vec<Step>, readers: &Readers, slots: &[SlotInfo]) -> Vec<Step> {
    let mut merged: Vec<Option<Step>> = Vec::new();
    // Where in `merged` the writer of each large slot with a single reader is.
    let mut writers: FxHashMap<Slot, usize> = FxHashMap::default();
    for mut step in steps {
        let between = match &step.kernel {
            Kernel::Stencil(stencil) => Some(stencil.windows.input),
            Kernel::Product(product) => Some(product.lhs_slot()),
            _ => None,
        };
        if let Some(between) = between
            && let Some(&position) = writers.get(&between)
            && let Some(earlier) = merged[position].take_if(|earlier| can_join(&earlier.kernel, between, &step.kernel))
        {
            let reads = earlier.reads.into_iter().chain(step.reads).filter(|&read| read != between).collect();
            let loc = if matches!(step.kernel, Kernel::Stencil(_)) { step.loc } else { earlier.loc };
            step = Step { kernel: joined(earlier.kernel, step.kernel), reads, loc, ..step };
        }
        if let [own] = step.writes[..]
            && readers.get(&own) == Some(&1)
            && slots[own.0].bytes >= LEAST_BOTTLENECK_BYTES
        {
            writers.insert(own, merged.len());
        }
        merged.push(Some(step));
    }
    merged.into_iter().flatten().collect()
}

fn can_join(earlier: &Kernel, between: Slot, later: &Kernel) -> bool {
    match (earlier, later) {
        (Kernel::Product(expand), Kernel::Stencil(stencil)) => {
            Bottleneck::suits(stencil)
                && stencil.reads_only_windows_of(between)
                && expand.has_bands_of(stencil.windows.channels)
        }
        (
            Kernel::Stencil(stencil) | Kernel::Bottleneck(Bottleneck { stencil, project: None, .. }),
            Kernel::Product(project),
        ) => {
            Bottleneck::suits(stencil)
                && project.has_bands_of(project.columns())
                && project.rows() == stencil.windows.starts.count()
                && project.reads_only_rows_of(between, stencil.windows.channels)
        }
        _ => false,
    }
}

fn joined(earlier: Kernel, later: Kernel) -> Kernel {
    let around = |stencil: Box<Stencil>| Bottleneck { expand: None, stencil, project: None };
    Kernel::Bottleneck(match (earlier, later) {
        (Kernel::Product(expand), Kernel::Stencil(stencil)) => Bottleneck { expand: Some(expand), ..around(stencil) },
        (Kernel::Stencil(stencil), Kernel::Product(project)) => {
            Bottleneck { project: Some(project), ..around(stencil) }
        }
        (Kernel::Bottleneck(begun), Kernel::Product(project)) => Bottleneck { project: Some(project), ..begun },
        _ => unreachable!("`can_join` admits no other pair"),
    })
}
