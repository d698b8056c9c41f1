//! The reference interpreter: every op and element type of the StableHLO specification.
//!
//! It runs verified IR. Where a type is dynamic, the op is checked again with its actual shapes.

mod call;
mod checks;
mod collective;
mod custom_call;
mod grid;
mod kernels;
mod linalg;
mod machine;
mod padding;
mod quantized;
mod scalar;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::error::Result;
use crate::ir::{Module, Op, TensorType, Type};
use crate::tensor::{StringTable, Tensor};
use grid::Grid;
pub use kernels::sort::merge_sort;
pub use machine::endless_loop;
use machine::{Datum, Frame, Machine};
pub use padding::{Padding, Placement};
pub use scalar::{Cell, Codec, Rule, total_order_key};

/// Is shown the point and the operands of each [`Op::observation`] that runs.
pub type Observer = Arc<dyn Fn(usize, &[Tensor]) + Send + Sync>;

/// Calls a function. Tuples are flattened in the inputs and the results, and tokens are left out.
pub fn run(module: &Module, function: &str, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    run_observed(module, function, inputs, None)
}

pub fn run_observed(
    module: &Module,
    function: &str,
    inputs: &[Tensor],
    observer: Option<Observer>,
) -> Result<Vec<Tensor>> {
    let grid = Grid::single();
    let mut machine = Machine::new(Some(module), grid.process(0));
    machine.observer = observer;
    let function = machine.function(function)?;
    let wanted: usize = function.arg_types().map(|ty| tensor_leaves(ty).len()).sum();
    if wanted != inputs.len() {
        bail!(Usage, "@{} takes {wanted} tensors, not {}", function.name, inputs.len());
    }
    let mut strings = StringTable::continuing(&module.strings);
    let inputs: Vec<Tensor> = inputs.iter().map(|input| strings.ids_of(input.clone())).collect::<Result<_>>()?;
    machine.strings.replace(strings);
    let mut inputs = inputs.into_iter();
    let args = function.arg_types().map(|ty| Datum::of_type(ty, &mut inputs)).collect::<Result<_>>()?;
    let results = Datum::tensors(machine.call(function, args)?);
    let strings = machine.strings.take();
    results.into_iter().map(|result| strings.to_strings(result)).collect()
}

/// Computes one op whose regions use no outer value. `types` is its function's arena.
pub fn evaluate(op: &Op, types: &[Type], operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let grid = Grid::single();
    let machine = Machine::new(None, grid.process(0));
    let operands = operands.iter().cloned().map(Datum::Tensor).collect();
    let results = machine.execute(op, operands, &mut Frame::new(types))?;
    results.into_iter().map(Datum::into_tensor).collect()
}

/// What the ops of one run share.
#[derive(Default)]
pub struct RunState {
    /// How many times `rng` has run, so that each gives other numbers.
    pub draws: u64,
    pub strings: StringTable,
    pub observer: Option<Observer>,
}

/// Like [`evaluate`], for an op of a running module. An operand that nothing else holds may be updated in place.
pub fn evaluate_in(
    module: &Module,
    op: &Op,
    types: &[Type],
    operands: Vec<Tensor>,
    run: &mut RunState,
) -> Result<Vec<Tensor>> {
    let grid = Grid::single();
    let mut machine = Machine::new(Some(module), grid.process(0));
    machine.observer = run.observer.clone();
    machine.draws.set(run.draws);
    machine.strings.replace(std::mem::take(&mut run.strings));
    let results = machine.execute(op, operands.into_iter().map(Datum::Tensor).collect(), &mut Frame::new(types))?;
    run.draws = machine.draws.get();
    run.strings = machine.strings.take();
    results.into_iter().map(Datum::into_tensor).collect()
}

/// The tensors in a type, in the order in which [`run`] takes or gives them.
pub fn tensor_leaves(ty: &Type) -> Vec<&TensorType> {
    match ty {
        Type::Tuple(items) | Type::Future(items) => items.iter().flat_map(tensor_leaves).collect(),
        Type::Tensor(tensor) | Type::Unranked(tensor) => vec![tensor],
        _ => Vec::new(),
    }
}
