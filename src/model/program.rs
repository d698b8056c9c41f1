//! A module that is ready for the engines.

use super::{Port, function_ports};
use crate::error::Result;
use crate::ir::{Function, FunctionIndex, Module};
use crate::tensor::Tensor;
use crate::{fast, passes, reference};

/// A verified module, and the function of it to call.
#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub entry: String,
    /// Whether it has the inputs that it was imported for built in, and is wrong for any others.
    pub is_for_these_values: bool,
}

impl Program {
    pub fn new(module: Module, entry: impl Into<String>) -> Self {
        Self { module, entry: entry.into(), is_for_these_values: false }
    }

    pub(super) fn main(module: Module) -> Self {
        Self::new(module, "main")
    }

    /// A function and those that it needs, as the engines take them. `index` is of `module`.
    pub fn of_function(module: &Module, index: &FunctionIndex, function: &Function) -> Result<Self> {
        Ok(Self::new(passes::decompose(&module.needed_by(function, index))?, &*function.name))
    }

    /// The entry's inputs and outputs.
    pub fn ports(&self) -> Result<(Vec<Port>, Vec<Port>)> {
        let entry = self.module.function(&self.entry);
        Ok(function_ports(entry.ok_or_else(|| error!(Internal, "the module has no @{}", self.entry))?))
    }

    /// Runs once: on the fast engine if the model or its inputs are large, else on the reference interpreter.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        const LARGE_BYTES: usize = 1 << 20;
        let mut bytes: usize = inputs.iter().map(|input| input.as_bytes().len()).sum();
        for function in &self.module.functions {
            function.body.walk(&mut |op| bytes += op.as_constant().map_or(0, |value| value.data.as_bytes().len()));
        }
        if bytes < LARGE_BYTES {
            return reference::run(&self.module, &self.entry, inputs);
        }
        fast::Executable::new(self.module.clone(), &self.entry, inputs, fast::Options::default())?.run(inputs)
    }
}

/// Runs one program many times. It keeps the plan for as long as the inputs keep their shapes.
#[derive(Default)]
pub struct Runner {
    observer: Option<reference::Observer>,
    latest: Option<(Vec<Vec<usize>>, fast::Executable)>,
}

impl Runner {
    pub fn observed_by(observer: reference::Observer) -> Self {
        Self { observer: Some(observer), latest: None }
    }

    /// `program` is asked for when the shapes are new.
    pub fn run(&mut self, inputs: &[Tensor], program: impl FnOnce() -> Result<Program>) -> Result<Vec<Tensor>> {
        let shapes: Vec<Vec<usize>> = inputs.iter().map(|input| input.shape().to_vec()).collect();
        let executable = match self.latest.take().filter(|(own, _)| *own == shapes) {
            Some((_, executable)) => executable,
            None => {
                let program = program()?;
                if program.is_for_these_values {
                    return program.run(inputs);
                }
                let options = fast::Options { observer: self.observer.clone(), ..fast::Options::default() };
                fast::Executable::new(program.module, &program.entry, inputs, options)?
            }
        };
        self.latest.insert((shapes, executable)).1.run(inputs)
    }
}
