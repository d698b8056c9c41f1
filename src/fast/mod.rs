//! The fast engine: it plans a function for its inputs' shapes, and runs the plan on SIMD kernels and threads.
//!
//! An op that has no kernel goes to the reference interpreter, and so does a function that cannot be planned.

mod buffer;
mod execute;
mod kernels;
mod memory;
mod plan;
mod profile;
mod simd;
#[cfg(test)]
mod tests;
mod view;

use std::borrow::Cow;

use execute::{Execution, State};
use plan::Plan;
pub use profile::NodeTime;
use simd::Isa;

use crate::error::Result;
use crate::ir::{Function, Module, OpKind, TensorType, Type};
use crate::tensor::Tensor;
use crate::{passes, reference};

/// Is told how many of a run's steps are done, and how many there are.
pub type Progress = Box<dyn Fn(usize, usize) + Send + Sync>;

#[derive(Default)]
pub struct Options {
    /// Leave everything to the reference interpreter.
    pub reference_only: bool,
    /// The most bytes for inputs and computed tensors. Weights that are read from their file do not count.
    pub max_memory: Option<usize>,
    /// Time each step.
    pub profile: bool,
    pub progress: Option<Progress>,
}

/// A function that is ready to be run, again and again, on inputs of the same types.
pub struct Runner<'m> {
    module: &'m Module,
    entry: &'m str,
    options: Options,
    planned: Option<Planned<'m>>,
}

struct Planned<'m> {
    module: Cow<'m, Module>,
    /// The position of the function in that module.
    function: usize,
    isa: Isa,
    plan: Plan,
    state: State,
}

impl<'m> Runner<'m> {
    /// `module` must be verified. A run that would pass the memory limit is refused here.
    pub fn new(module: &'m Module, entry: &'m str, inputs: &[Tensor], options: Options) -> Result<Self> {
        let mut runner = Self { module, entry, options, planned: None };
        if runner.options.reference_only && runner.options.max_memory.is_none() {
            return Ok(runner);
        }
        let flat = flattened(module, entry, inputs);
        if let Some((module, function)) = flat.as_ref().filter(|_| !runner.options.reference_only)
            && let Ok(plan) = plan::plan(&module.functions[*function], Isa::widest())
        {
            runner.options.max_memory.map_or(Ok(()), |limit| memory::check(plan.peak_bytes(), limit))?;
            let state = State::new(&plan, &runner.options);
            runner.planned =
                flat.map(|(module, function)| Planned { module, function, isa: Isa::widest(), plan, state });
        } else if let Some(limit) = runner.options.max_memory {
            let functions = &flat.as_ref().map_or(module, |(flat, _)| flat).functions;
            let peaks = functions.iter().map(|function| memory::unfused_peak(function, &function.body));
            memory::check(peaks.max().unwrap_or(0), limit)?;
        }
        Ok(runner)
    }

    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let takes_inputs = |planned: &&mut Planned| takes(&planned.module.functions[planned.function], inputs);
        match self.planned.as_mut().filter(takes_inputs) {
            Some(Planned { module, function, isa, plan, state }) => {
                let (types, options) = (&module.functions[*function].types, &self.options);
                Execution { module, types, plan, isa: *isa, options, state, draws: 0, iterations: 0 }.run(inputs)
            }
            None => reference::run(self.module, self.entry, inputs),
        }
    }

    /// Where the latest run spent its time, the slowest first; `None` if the reference interpreter ran it all.
    pub fn profile(&self) -> Option<Vec<NodeTime>> {
        self.planned.as_ref().map(|planned| profile::by_node(&planned.plan, &planned.state.tallies))
    }
}

/// Whether the function's arguments are tensors that these inputs fit.
fn takes(function: &Function, inputs: &[Tensor]) -> bool {
    let mut pairs = function.arg_types().zip(inputs);
    function.body.args.len() == inputs.len()
        && pairs.all(|(ty, input)| ty.as_tensor().is_some_and(|ty| ty.admits(input)))
}

/// A module with `entry` as one function without calls, for the shapes of the inputs, and its position there.
fn flattened<'m>(module: &'m Module, entry: &str, inputs: &[Tensor]) -> Option<(Cow<'m, Module>, usize)> {
    let position = module.functions.iter().position(|function| &*function.name == entry)?;
    let function =
        Some(&module.functions[position]).filter(|function| !function.is_declaration && takes(function, inputs))?;
    let mut is_flat = function.arg_types().all(|ty| ty.as_tensor().is_some_and(TensorType::is_static));
    function.body.walk(&mut |op| is_flat &= !matches!(op.kind, OpKind::Call | OpKind::Composite));
    if is_flat {
        return Some((Cow::Borrowed(module), position));
    }
    let actual = |(ty, input): (&Type, &Tensor)| Some(ty.as_tensor()?.with_shape(TensorType::of(input).shape).into());
    let types: Vec<Type> = function.arg_types().zip(inputs).map(actual).collect::<Option<_>>()?;
    let options = passes::Options { keep_newer_ops: true, ..Default::default() };
    let specialized = passes::specialize(module, entry, &types, &options).ok()?;
    Some((Cow::Owned(specialized.module), 0))
}
