//! A selected computation: its inputs and outputs, and its import to the IR.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::gradients::Differentiation;
use super::shape::ShapeRequest;
use super::{Contents, Model, Port, Program, ShapeSource};
use crate::error::{Note, Result, Term, choices};
use crate::ir::{Dim, Function, FunctionIndex, Module, Symbol, Type};
use crate::lower::{self, Extensions, Extent, Form, Probes, Purpose, StateVariable};
use crate::passes;
use crate::tensor::files::position_of;
use crate::tensor::{StringTable, Tensor};
use crate::tf::MetaGraph;

#[derive(Clone, Copy)]
pub(super) enum Origin<'m> {
    Graph(&'m MetaGraph),
    Function(&'m Module, &'m Function),
}

#[derive(Clone)]
pub struct Computation {
    pub model: Model,
    /// Of its MetaGraph or its function, among the model's.
    pub(super) position: usize,
    /// In the order of the imported function's arguments.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The signature or function; `None` for a cut or a bare graph.
    pub name: Option<String>,
    /// The outputs of the signature in whose functions the names of inner tensors are looked up.
    pub anchors: Vec<String>,
    pub extensions: Extensions,
    /// The variables that are arguments after the inputs.
    pub state: Arc<[StateVariable]>,
    /// What [`Computation::prepare`] watches.
    pub probes: Probes,
    /// What [`Computation::convert`] makes.
    pub form: Form,
    /// Whether [`Computation::prepare`] also gives what enters and leaves the core of a split model.
    pub gives_core_tensors: bool,
    /// If the ports include cotangents and gradients.
    pub differentiation: Option<Arc<Differentiation>>,
    /// Shared by the clones, which import the same vocabularies.
    pub(super) first_strings: Arc<OnceLock<Arc<StringTable>>>,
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
    pub notes: Vec<Note>,
}

impl Computation {
    pub(super) fn origin(&self) -> Origin<'_> {
        match &self.model.contents {
            Contents::TensorFlow(graphs) => Origin::Graph(&graphs[self.position]),
            Contents::StableHlo(module) => Origin::Function(module, &module.functions[self.position]),
            Contents::Checkpoint(_) => unreachable!("nothing is selected from a checkpoint"),
        }
    }

    /// Refuses inputs that are neither numbers nor strings by converting, which names every obstacle rather than only their types.
    pub fn refuse_by_obstacles(&self) -> Result<()> {
        if self.inputs.iter().any(|port| port.dtype.is_none()) {
            self.convert()?;
        }
        Ok(())
    }

    /// An input that one request names is left alone by the patterns of others.
    pub(super) fn request_shapes(&mut self, requests: &[ShapeRequest]) -> Result<()> {
        let keys: Vec<String> = self.inputs.iter().map(|port| port.key.clone()).collect();
        let keys = keys.iter().map(String::as_str);
        let named: Vec<_> = requests.iter().map(|request| position_of(&request.key, keys.clone())).collect();
        for (request, own) in requests.iter().zip(&named) {
            let mut positions = request.positions(keys.clone());
            if positions.is_empty() {
                return Err(error!(Usage, "there is no input `{}`", request.key).hint(choices(&request.key, keys)));
            }
            positions.retain(|&position| own.is_some() || !named.contains(&Some(position)));
            positions.into_iter().try_for_each(|position| self.inputs[position].narrow(&request.extents))?;
        }
        Ok(())
    }

    /// Refuses an old placeholder that may have any shape. A graph without a version may as well be new, so there
    /// it is taken for a scalar, with a note.
    pub(super) fn assumed_scalars(&self, graph: &MetaGraph) -> Result<Vec<Note>> {
        let mut notes = vec![];
        for Port { key, .. } in self.inputs.iter().filter(|port| port.shape_source == ShapeSource::ScalarOrUnknown) {
            let hint = wording![
                "give it with ",
                Term::Shape.set_to(format!("{key}=?,3")),
                ", or ",
                Term::Shape.set_to(format!("{key}=")),
                " for a scalar"
            ];
            if graph.producer()? > 0 {
                return Err(error!(Usage, "the input `{key}` has an unknown rank, and StableHLO needs one").hint(hint));
            }
            let assumption =
                format!("the input `{key}` is taken for a scalar, but its empty shape may mean an unknown one; ");
            notes.push(wording![assumption, hint].into());
        }
        Ok(notes)
    }

    /// Gives the ports of a converted program the defaults of this computation's inputs.
    pub(super) fn pass_defaults_to(&self, ports: &mut [Port]) {
        for own in self.inputs.iter().filter(|own| own.default.is_some()) {
            ports.iter_mut().filter(|port| port.key == own.key).for_each(|port| port.default = own.default.clone());
        }
    }

    /// The graph, if this is a TensorFlow model.
    pub fn graph(&self) -> Option<&MetaGraph> {
        if let Origin::Graph(graph) = self.origin() { Some(graph) } else { None }
    }

    /// The name of the TensorFlow signature, if this is one.
    pub fn signature(&self) -> Option<&str> {
        self.graph().and(self.name.as_deref())
    }

    /// The name of the function that [`Computation::prepare`] leaves to be called.
    pub fn entry(&self) -> String {
        if let Origin::Function(_, function) = self.origin() { function.name.to_string() } else { "main".into() }
    }

    /// The function as the engines take it, if this is a StableHLO module.
    pub fn source_program(&self) -> Result<Option<Program>> {
        let Origin::Function(module, function) = self.origin() else { return Ok(None) };
        decomposed(module, function).map(Some).map_err(|error| error.in_file(&self.model.path))
    }

    /// Imports the computation for these inputs, with TensorFlow's checks on values in place.
    pub fn prepare(&self, inputs: &[Tensor], notes: &mut Vec<Note>) -> Result<Program> {
        let mut prepare = || {
            let mut fitted = self.clone();
            Port::fit_all(&mut fitted.inputs, inputs)?;
            if let Some(differentiation) = &self.differentiation {
                return fitted.prepare_gradient(differentiation, inputs, notes);
            }
            let mut program = match self.origin() {
                Origin::Graph(graph) => {
                    let imported = fitted.lower(graph, Purpose::Run(&self.probes), Some(inputs))?;
                    notes.extend(imported.notes);
                    Program { is_for_these_values: imported.is_for_these_values, ..Program::main(imported.module) }
                }
                Origin::Function(module, function) => decomposed(module, function)?,
            };
            if self.gives_core_tensors {
                program.give_core_tensors()?;
            }
            Ok(program)
        };
        prepare().map_err(|error: crate::Error| error.in_file(&self.model.path))
    }

    /// Imports the computation for writing, with its dynamic dimensions.
    pub fn convert(&self) -> Result<Converted> {
        let convert = || match self.origin() {
            _ if let Some(differentiation) = &self.differentiation => self.convert_gradient(differentiation),
            Origin::Graph(graph) => {
                let assumed = self.assumed_scalars(graph)?;
                let lower::Imported { module, unoptimized, state, weights, notes, .. } =
                    self.lower(graph, Purpose::Write(self.form), None)?;
                let notes = [notes, assumed].concat();
                let program = Program::main(module);
                let original = Program::main(unoptimized);
                let mut inputs = program.ports()?.0;
                inputs.truncate(inputs.len() - weights.len());
                self.pass_defaults_to(&mut inputs);
                Ok(Converted { program, original, inputs, state, weights, notes })
            }
            Origin::Function(module, function) => {
                self.model.refuse_host_parts()?;
                let options = passes::Options {
                    keep_composites: self.form.composites,
                    consumer: Some(self.form.consumer),
                    store_quantized: self.form.consumer.lacks_quantized_types(),
                    ..passes::Options::default()
                };
                let rewritten = passes::specialize(module, &function.name, &self.argument_types(function), &options)?;
                let program = Program::main(rewritten.module);
                let original = decomposed(module, function)?;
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
    pub fn make_state_explicit(computations: &mut [Self]) -> Result<()> {
        let form = computations.first().map(|first| first.form).unwrap_or_default();
        Self::find_state(computations, Purpose::Write(form))
    }

    /// Like [`Computation::make_state_explicit`], for a run, whose state may be strings and tables too.
    pub fn keep_state(&mut self) -> Result<()> {
        Self::find_state(std::slice::from_mut(self), Purpose::Run(&Probes::default()))
    }

    fn find_state(computations: &mut [Self], purpose: Purpose) -> Result<()> {
        let Some(first) = computations.first().cloned() else { return Ok(()) };
        let Origin::Graph(graph) = first.origin() else { return Ok(()) };
        let in_file = |error: crate::Error| error.in_file(&first.model.path);
        let mut changed = BTreeSet::new();
        let mut state: Arc<[StateVariable]> = Arc::default();
        // Once a variable is no constant, a branch that it decides may change further ones.
        loop {
            let mut uses = vec![];
            for computation in computations.iter_mut() {
                computation.state = state.clone();
                uses.push(computation.primal().lower(graph, purpose, None).map_err(in_file)?.variables);
            }
            changed.extend(uses.iter().flat_map(|uses| &uses.changed));
            if changed.len() == state.len() {
                for (computation, uses) in computations.iter_mut().zip(uses) {
                    computation.state = state.iter().filter(|variable| uses.touches(variable)).cloned().collect();
                }
                return Ok(());
            }
            state = lower::state_variables(graph, &changed, first.options(purpose)).map_err(in_file)?.into();
        }
    }

    pub(super) fn options<'a>(&'a self, purpose: Purpose<'a>) -> lower::Options<'a> {
        lower::Options {
            purpose,
            state: &self.state,
            trained: None,
            platform: self.model.platform.as_deref(),
            extensions: &self.extensions,
            first_strings: &self.first_strings,
            survey: None,
        }
    }

    pub(super) fn lower(
        &self,
        graph: &MetaGraph,
        purpose: Purpose,
        values: Option<&[Tensor]>,
    ) -> Result<lower::Imported> {
        lower::import(graph, &self.interface(values), self.options(purpose))
    }

    pub(super) fn interface<'a>(&'a self, values: Option<&'a [Tensor]>) -> lower::Interface<'a> {
        let input = |port: &Port| {
            let Port { key, tensor, dtype, shape, .. } = port.clone();
            lower::Input { key, tensor, dtype, shape }
        };
        let output = |port: &Port| {
            let shape = port.shape.clone().filter(|_| self.name.is_some());
            lower::Output { key: port.key.clone(), tensor: port.tensor.clone(), shape }
        };
        lower::Interface {
            inputs: self.inputs.iter().map(input).collect(),
            outputs: self.outputs.iter().map(output).collect(),
            anchors: &self.anchors,
            values,
        }
    }

    /// The function's argument types with the requested shapes. Each name is one symbol.
    pub(super) fn argument_types(&self, function: &Function) -> Vec<Type> {
        let mut names = Vec::new();
        let mut position = 0;
        let mut types = Vec::new();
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
    Program::of_function(module, &FunctionIndex::default(), function)
}
