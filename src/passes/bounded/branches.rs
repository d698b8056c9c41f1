//! Branches whose results differ in size.

use super::Pass;
use super::no_bound;
use super::padded::{Padded, is_data, resized};
use crate::error::Result;
use crate::ir::builder::{Builder, Expr};
use crate::ir::{Dim, Op, Value};
use crate::tensor::DType;

/// Whether two sizes can differ in a run that the model means to work.
///
/// Unrelated sizes, such as the batches of two inputs, are taken to be two names for one size. If they are not, shape
/// refinement fails; no wrong value comes of it.
pub fn really_differ(b: &Builder, first: &Dim, second: &Dim) -> bool {
    let (least, most) = (first - second).range();
    first != second && (is_data(b, first) || is_data(b, second) || least >= 0 || most <= 0)
}

/// How one axis of one result leaves the branches.
enum Exit {
    /// All branches agree on the size.
    Agreed,
    /// With this capacity, and with a size that is known outside.
    Padded { room: Dim, size: Dim },
    /// With this capacity, and with its size as one more result.
    Varying { room: Dim },
}

impl<'b> Pass<'b> {
    pub(super) fn branch(&mut self, op: &'b Op, selector: Expr<'b>) -> Result<Vec<Padded<'b>>> {
        let b = self.b;
        let mut branches = vec![];
        for region in &op.regions {
            b.enter(&[], false);
            let results = self.region(region, vec![]);
            branches.push((b.leave(), results?));
        }
        // The builder itself reconciles the shapes where sizes decide an `if`.
        let is_decided_by_sizes = selector.dtype() == DType::Bool && selector.follows_from_sizes();
        let mut exits: Vec<Vec<Exit>> = vec![];
        for slot in 0..op.results.len() {
            let results: Vec<&Padded> = branches.iter().map(|(_, results)| &results[slot]).collect();
            let of_axis = |axis| exit(&results, axis, is_decided_by_sizes);
            exits.push((0..results[0].sizes.len()).map(of_axis).collect::<Result<_>>()?);
        }

        let mut closed = vec![];
        for (region, results) in branches {
            b.reenter(region);
            let results = packed(b, &results, &exits);
            closed.push((b.leave(), results));
        }

        unpacked(&b.exprs(&b.branch(selector.value, closed)?), exits)
    }
}

/// What one branch returns: each result with its agreed capacities, and then the varying sizes.
fn packed(b: &Builder, results: &[Padded], exits: &[Vec<Exit>]) -> Vec<Value> {
    let mut stored = vec![];
    let mut sizes = vec![];
    for (result, exits) in results.iter().zip(exits) {
        let mut shape = Padded::whole(result.stored).sizes;
        for (axis, exit) in exits.iter().enumerate() {
            if let Exit::Padded { room, .. } | Exit::Varying { room } = exit {
                shape[axis] = room.clone();
            }
            if let Exit::Varying { .. } = exit {
                sizes.push(b.size(&result.sizes[axis], DType::I64).value);
            }
        }
        stored.push(if shape.is_empty() { result.stored } else { resized(result.stored, &shape) }.value);
    }
    [stored, sizes].concat()
}

/// The inverse of [`packed`], outside the branches.
fn unpacked<'b>(results: &[Expr<'b>], exits: Vec<Vec<Exit>>) -> Result<Vec<Padded<'b>>> {
    let mut passed_sizes = results[exits.len()..].iter();
    let mut padded = vec![];
    for (&stored, exits) in results.iter().zip(exits) {
        let mut result = Padded::whole(stored);
        for (size, exit) in result.sizes.iter_mut().zip(exits) {
            match exit {
                Exit::Agreed => {}
                Exit::Padded { size: known, .. } => *size = known,
                Exit::Varying { room } => *size = passed_sizes.next().ok_or_else(no_bound)?.to_dim()?.within(&room),
            }
        }
        padded.push(result);
    }
    Ok(padded)
}

fn exit(results: &[&Padded], axis: usize, is_decided_by_sizes: bool) -> Result<Exit> {
    let b = results[0].b();
    let first = &results[0].sizes[axis];
    let is_padded = results.iter().any(|result| result.is_padded_along(axis));
    let differs = results.iter().any(|result| really_differ(b, first, &result.sizes[axis]));
    if !is_padded && (is_decided_by_sizes || !differs) {
        return Ok(Exit::Agreed);
    }
    let room = results.iter().fold(Dim::ZERO, |room, result| room.greater(result.stored.dim(axis)));
    if !b.can_compute(&room) {
        return Err(no_bound());
    }
    Ok(if differs || !b.can_compute(first) {
        Exit::Varying { room }
    } else {
        Exit::Padded { room, size: first.clone() }
    })
}
