//! A selected computation: its inputs and outputs, and its import to the IR.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::shape::{ShapeRequest, describe_shape, narrowed};
use super::{Model, function_ports};
use crate::error::{Result, choices};
use crate::ir::{Dim, Function, Module, Symbol, Type};
use crate::lower::{self, Extent};
use crate::tensor::files::{Slot, position_of};
use crate::tensor::{DType, Tensor};
use crate::tf::MetaGraph;
use crate::{fast, passes};

/// An input or an output.
#[derive(Clone, Debug)]
pub struct Port {
    pub key: String,
    pub tensor: String,
    /// `None` for what is not a number.
    pub dtype: Option<DType>,
    pub type_name: &'static str,
    /// `None` for an unknown rank.
    pub shape: Option<Vec<Extent>>,
    /// False if the shape is only the model's guess, which a feed or a request may override.
    pub shape_is_binding: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'m> {
    Graph(&'m MetaGraph),
    Function(&'m Module, &'m Function),
}

#[derive(Clone)]
pub struct Computation<'m> {
    pub(super) model: &'m Model,
    pub(super) origin: Origin<'m>,
    /// In the order of the imported function's arguments.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The signature or function; `None` for a cut or a bare graph.
    pub name: Option<String>,
    /// How a TensorFlow graph is imported.
    pub options: lower::Options,
}

/// A verified module, and the function of it to call.
#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub entry: String,
}

/// A computation as a self-contained module.
pub struct Converted {
    pub program: Program,
    /// The same computation before the passes.
    pub original: Program,
    /// What a caller supplies: the inputs, then the state.
    pub inputs: Vec<Port>,
    /// The keys and first values of the last of those.
    pub state: Vec<(String, Tensor)>,
    /// The arguments after those.
    pub weights: Vec<(String, Tensor)>,
    pub notes: Vec<String>,
}

impl Program {
    fn main(module: Module) -> Self {
        Self { module, entry: "main".into() }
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
            function
                .body
                .walk(&mut |op| bytes += op.attrs.dense("value").map_or(0, |value| value.data.as_bytes().len()));
        }
        let options = fast::Options { reference_only: bytes < LARGE_BYTES, ..Default::default() };
        fast::Runner::new(&self.module, &self.entry, inputs, options)?.run(inputs)
    }
}

impl Port {
    pub fn slot(&self) -> Result<Slot> {
        let unsupported =
            || error!(Unsupported, "`{}` has the type {}, which StableHLO lacks", self.key, self.type_name);
        Ok(Slot { key: self.key.clone(), dtype: self.dtype.ok_or_else(unsupported)? })
    }

    fn narrow(&mut self, requested: &[Extent]) -> Result<()> {
        let shape = match (&self.shape, self.shape.as_ref().and_then(|declared| narrowed(declared, requested))) {
            (Some(declared), None) if self.shape_is_binding => {
                let hint = match declared.len() == requested.len() + 1 {
                    true => "one dimension is missing: even a single example needs its batch dimension",
                    false => "`tfinspect signatures` shows what each input takes",
                };
                let (declared, requested) = (describe_shape(declared), describe_shape(requested));
                return Err(
                    error!(Usage, "the input `{}` has the shape {declared}, not {requested}", self.key).hint(hint)
                );
            }
            (_, Some(both)) if self.shape_is_binding => both,
            _ => requested.to_vec(),
        };
        (self.shape, self.shape_is_binding) = (Some(shape), true);
        Ok(())
    }

    /// Fixes the ports' shapes to those of their values. Dimensions of one name must agree.
    pub fn fit_all(ports: &mut [Port], values: &[Tensor]) -> Result<()> {
        let mut named = BTreeMap::new();
        for (port, value) in ports.iter_mut().zip(values) {
            for (extent, &size) in port.shape.iter().flatten().zip(value.shape()) {
                if let Extent::Named(name) = extent
                    && let Some(other) = named.insert(name.clone(), size).filter(|&other| other != size)
                {
                    bail!(Usage, "the dimension `{name}` is {size} in `{}`, but {other} elsewhere", port.key);
                }
            }
            port.narrow(&value.shape().iter().map(|&size| Extent::Fixed(size as i64)).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

impl Computation<'_> {
    pub(super) fn request_shape(&mut self, request: &ShapeRequest) -> Result<()> {
        let keys = self.inputs.iter().map(|port| port.key.as_str());
        let Some(index) = position_of(&request.key, keys.clone()) else {
            return Err(error!(Usage, "there is no input `{}`", request.key).hint(choices(&request.key, keys)));
        };
        self.inputs[index].narrow(&request.extents)
    }

    /// The graph, if this is a TensorFlow model.
    pub fn graph(&self) -> Option<&MetaGraph> {
        if let Origin::Graph(graph) = self.origin { Some(graph) } else { None }
    }

    /// The name of the TensorFlow signature, if this is one.
    pub fn signature(&self) -> Option<&str> {
        self.graph().and(self.name.as_deref())
    }

    /// The name of the function that [`Computation::prepare`] leaves to be called.
    pub fn entry(&self) -> String {
        if let Origin::Function(_, function) = self.origin { function.name.to_string() } else { "main".into() }
    }

    /// The function as the engines take it, if this is a StableHLO module.
    pub fn source_program(&self) -> Result<Option<Program>> {
        let Origin::Function(module, function) = self.origin else { return Ok(None) };
        decomposed(module, function).map(Some).map_err(|error| error.in_file(&self.model.path))
    }

    /// Imports the computation for these inputs, with TensorFlow's checks on values in place.
    pub fn prepare(&self, inputs: &[Tensor], platform: Option<&str>, notes: &mut Vec<String>) -> Result<Program> {
        let mut prepare = || {
            let mut fitted = self.clone();
            Port::fit_all(&mut fitted.inputs, inputs)?;
            match self.origin {
                Origin::Graph(graph) => {
                    let imported = fitted.lower(graph, true, platform)?;
                    notes.extend(imported.notes);
                    Ok(Program::main(imported.module))
                }
                Origin::Function(module, function) => decomposed(module, function),
            }
        };
        prepare().map_err(|error: crate::Error| error.in_file(&self.model.path))
    }

    /// Imports the computation for writing, with its dynamic dimensions.
    pub fn convert(&self, platform: Option<&str>) -> Result<Converted> {
        let convert = || match self.origin {
            Origin::Graph(graph) => {
                let lower::Imported { module, unoptimized, state, weights, notes, .. } =
                    self.lower(graph, false, platform)?;
                let (program, original) = (Program::main(module), Program::main(unoptimized));
                let mut inputs = program.ports()?.0;
                inputs.truncate(inputs.len() - weights.len());
                Ok(Converted { program, original, inputs, state, weights, notes })
            }
            Origin::Function(module, function) => {
                let options = passes::Options {
                    keep_composites: self.options.composites,
                    consumer: Some(self.options.consumer),
                    store_quantized: self.options.store_quantized,
                    keep_newer_ops: false,
                };
                let rewritten = passes::specialize(module, &function.name, &self.argument_types(function), &options)?;
                let (program, original) = (Program::main(rewritten.module), decomposed(module, function)?);
                Ok(Converted {
                    inputs: program.ports()?.0,
                    program,
                    original,
                    state: vec![],
                    weights: vec![],
                    notes: rewritten.notes,
                })
            }
        };
        convert().map_err(|error: crate::Error| error.in_file(&self.model.path))
    }

    /// Makes each variable that any of the computations changes an argument of those that use it, and a result of those
    /// that change it.
    pub fn make_state_explicit(computations: &mut [Self], platform: Option<&str>) -> Result<()> {
        let Some(first) = computations.first().cloned() else { return Ok(()) };
        let Origin::Graph(graph) = first.origin else { return Ok(()) };
        let in_file = |error: crate::Error| error.in_file(&first.model.path);
        let mut changed = BTreeSet::new();
        let mut state: Arc<[lower::StateVariable]> = Arc::default();
        // Once a variable is no constant, a branch that it decides may change further ones.
        loop {
            let mut uses = vec![];
            for computation in computations.iter_mut() {
                computation.options.state = state.clone();
                uses.push(computation.lower(graph, false, platform).map_err(in_file)?.variables);
            }
            changed.extend(uses.iter().flat_map(|uses| &uses.changed));
            if changed.len() == state.len() {
                for (computation, uses) in computations.iter_mut().zip(uses) {
                    computation.options.state = state.iter().filter(|variable| uses.touches(variable)).cloned().collect();
                }
                return Ok(());
            }
            state = lower::state_variables(graph, &changed, &first.options).map_err(in_file)?.into();
        }
    }

    fn lower(&self, graph: &MetaGraph, keep_checks: bool, platform: Option<&str>) -> Result<lower::Imported> {
        let input = |port: &Port| {
            let Port { key, tensor, dtype, shape, .. } = port.clone();
            lower::Input { key, tensor, dtype, shape }
        };
        let output = |port: &Port| {
            let shape = port.shape.clone().filter(|_| self.name.is_some());
            lower::Output { key: port.key.clone(), tensor: port.tensor.clone(), shape }
        };
        let inputs: Vec<_> = self.inputs.iter().map(input).collect();
        let outputs: Vec<_> = self.outputs.iter().map(output).collect();
        let options = lower::Options { keep_checks, platform: platform.map(str::to_owned), ..self.options.clone() };
        lower::import(graph, &inputs, &outputs, &options)
    }

    /// The function's argument types with the requested shapes. Each name is one symbol.
    fn argument_types(&self, function: &Function) -> Vec<Type> {
        let (mut names, mut position, mut types) = (Vec::new(), 0, Vec::new());
        for declared in function.arg_types() {
            let mut ty = declared.clone();
            if let (Type::Tensor(tensor), Some(Port { shape: Some(extents), .. })) =
                (&mut ty, self.inputs.get(position))
            {
                for (axis, extent) in extents.iter().enumerate() {
                    match extent {
                        Extent::Fixed(size) => tensor.shape[axis] = Dim::Static(*size),
                        Extent::Dynamic => {}
                        Extent::Named(name) => {
                            names.push(name);
                            let id = names.iter().take_while(|earlier| **earlier != name).count() as u32;
                            tensor.shape[axis] = Dim::from(Symbol { id, is_size: true });
                        }
                    }
                }
                tensor
                    .bounds
                    .iter_mut()
                    .zip(&tensor.shape)
                    .for_each(|(bound, dim)| *bound = bound.filter(|_| !dim.is_static()));
                if tensor.bounds.iter().all(Option::is_none) {
                    tensor.bounds.clear();
                }
            }
            position += crate::reference::tensor_leaves(declared).len();
            types.push(ty);
        }
        types
    }
}

fn decomposed(module: &Module, function: &Function) -> Result<Program> {
    Ok(Program { module: passes::decompose(module)?, entry: function.name.to_string() })
}
