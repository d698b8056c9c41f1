//! A computation together with its gradient: its further ports, and its import.

use std::sync::Arc;

use prost::Message;

use super::computation::Origin;
use super::ports::DEFAULT_ATTRIBUTE;
use super::{Computation, Converted, Port, Program, ShapeSource};
use crate::error::{Note, Result, Term};
use crate::ir::{Attr, Attrs, Module, Type};
use crate::lower::{self, Extent, Purpose, Trainable};
use crate::passes::gradient::{self, Part, Recorded, Target};
use crate::passes::{self, Destination};
use crate::tensor::{DType, Tensor};
use crate::tf::{self, DataType};

/// What a model's outputs are differentiated with respect to.
///
/// Each floating-point output `KEY` adds an input `cotangent/KEY`, and each of these an output `gradient/KEY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gradients {
    /// The floating-point inputs.
    Inputs,
    /// The trainable floating-point variables that the computation reads, by their checkpoint keys.
    Variables,
    /// Both.
    All,
}

/// How the ports of a differentiated computation stand to those of the model.
pub struct Differentiation {
    /// Where each of the model's own inputs now is.
    pub own_inputs: Vec<usize>,
    own_outputs: Vec<Port>,
    pub cotangents: Vec<Cotangent>,
    /// The key of each input's gradient, and that input's key.
    of_inputs: Vec<(String, String)>,
    /// The keys of the gradients of `trained`.
    of_variables: Vec<String>,
    trained: Vec<Trainable>,
}

pub struct Cotangent {
    /// Its position among the inputs.
    pub input: usize,
    /// The position of its output among the model's own.
    pub output: usize,
}

/// A computation as it is before it is differentiated.
pub struct Recording {
    pub recorded: Recorded,
    state: Vec<(String, Tensor)>,
    weights: Vec<(String, Tensor)>,
    is_for_these_values: bool,
    notes: Vec<Note>,
}

fn is_float(port: &Port) -> bool {
    port.dtype.is_some_and(DType::is_float)
}

/// `cotangent/` and `gradient/`, with a number if the model is itself a gradient and has such keys.
fn prefixes(inputs: &[Port], outputs: &[Port]) -> [String; 2] {
    let numbered = |order: usize| {
        ["cotangent", "gradient"].map(|stem| if order == 1 { format!("{stem}/") } else { format!("{stem}{order}/") })
    };
    let has_any = |ports: &[Port], prefix: &str| ports.iter().any(|port| port.key.starts_with(prefix));
    let mut order = 1;
    while has_any(inputs, &numbered(order)[0]) || has_any(outputs, &numbered(order)[1]) {
        order += 1;
    }
    numbered(order)
}

impl Computation {
    /// Adds the cotangents to the inputs and the gradients to the outputs, and sorts both by key.
    pub fn differentiate(&mut self, gradients: Gradients) -> Result<()> {
        let path = self.model.path.clone();
        self.add_gradient_ports(gradients).map_err(|error| error.in_file(path))
    }

    fn add_gradient_ports(&mut self, gradients: Gradients) -> Result<()> {
        let trained = match self.graph().filter(|_| gradients != Gradients::Inputs) {
            Some(graph) => lower::trainable_variables(graph, &self.interface(None))?,
            None => vec![],
        };
        let varied: Vec<&Port> =
            self.inputs.iter().filter(|port| is_float(port) && gradients != Gradients::Variables).collect();
        let seeded: Vec<usize> = (0..self.outputs.len()).filter(|&output| is_float(&self.outputs[output])).collect();
        refuse_if_empty(gradients, seeded.len(), varied.len() + trained.len())?;

        let [cotangent, gradient] = prefixes(&self.inputs, &self.outputs);
        let like = |prefix: &str, port: &Port| {
            let key = format!("{prefix}{}", port.key);
            Port { tensor: key.clone(), key, default: None, shape_source: ShapeSource::Inferred, ..port.clone() }
        };
        let mut cotangents: Vec<Port> = seeded.iter().map(|&output| like(&cotangent, &self.outputs[output])).collect();
        if let [only] = &mut cotangents[..]
            && only.shape.as_ref().is_some_and(Vec::is_empty)
        {
            let dtype = only.element_type()?;
            only.default = DataType::of(dtype).ok().map(|ty| tf::to_proto(&Tensor::from_floats(dtype, [], &[1.0]), ty));
        }
        let of_inputs: Vec<Port> = varied.iter().map(|port| like(&gradient, port)).collect();
        let of_variables: Vec<Port> = trained.iter().map(|variable| like(&gradient, &port_of(variable))).collect();
        let sorted = |lists: &[&[Port]]| {
            let mut ports = lists.concat();
            ports.sort_by(|a, b| a.key.cmp(&b.key));
            match ports.windows(2).find(|pair| pair[0].key == pair[1].key) {
                Some(twins) => Err(error!(Unsupported, "two tensors would have the key `{}`", twins[0].key)),
                None => Ok(ports),
            }
        };
        let inputs = sorted(&[&self.inputs, &cotangents])?;
        let outputs = sorted(&[&self.outputs, &of_inputs, &of_variables])?;

        let position = |port: &Port| inputs.partition_point(|other| other.key < port.key);
        self.differentiation = Some(Arc::new(Differentiation {
            own_inputs: self.inputs.iter().map(position).collect(),
            cotangents: cotangents
                .iter()
                .zip(seeded)
                .map(|(port, output)| Cotangent { input: position(port), output })
                .collect(),
            of_inputs: of_inputs.into_iter().zip(varied).map(|(port, own)| (port.key, own.key.clone())).collect(),
            of_variables: of_variables.into_iter().map(|port| port.key).collect(),
            own_outputs: std::mem::replace(&mut self.outputs, outputs),
            trained,
        }));
        self.inputs = inputs;
        Ok(())
    }

    pub fn is_cotangent(&self, key: &str) -> bool {
        let mut cotangents = self.differentiation.iter().flat_map(|differentiation| &differentiation.cotangents);
        cotangents.any(|cotangent| self.inputs[cotangent.input].key == key)
    }

    pub fn is_gradient(&self, key: &str) -> bool {
        self.differentiation.as_ref().is_some_and(|differentiation| {
            differentiation
                .of_inputs
                .iter()
                .map(|(own, _)| own)
                .chain(&differentiation.of_variables)
                .any(|own| own == key)
        })
    }

    /// The computation without its gradient.
    pub fn primal(&self) -> Self {
        let Some(differentiation) = &self.differentiation else { return self.clone() };
        let inputs = differentiation.own_inputs.iter().map(|&position| self.inputs[position].clone()).collect();
        Self { inputs, outputs: differentiation.own_outputs.clone(), differentiation: None, ..self.clone() }
    }

    /// `values` are those of all the inputs, if this is for one call.
    pub fn record(
        &self,
        differentiation: &Differentiation,
        purpose: Purpose,
        values: Option<&[Tensor]>,
    ) -> Result<Recording> {
        let primal = self.primal();
        let mut recording = match primal.origin() {
            Origin::Graph(graph) => {
                let own: Option<Vec<Tensor>> = values.map(|values| {
                    differentiation.own_inputs.iter().map(|&position| values[position].clone()).collect()
                });
                let options = lower::Options { trained: Some(&differentiation.trained), ..primal.options(purpose) };
                let imported = lower::import(graph, &primal.interface(own.as_deref()), options)?;
                if imported.is_for_these_values && !differentiation.of_inputs.is_empty() {
                    bail!(Unsupported, "a rank depends on the inputs' values, so they cannot be varied");
                }
                let keeps_weights_apart = matches!(purpose, Purpose::Write(form) if form.weights_apart);
                of_graph(imported, differentiation, keeps_weights_apart)
            }
            Origin::Function(module, function) => {
                self.model.refuse_host_parts()?;
                let argument_types = primal.argument_types(function);
                if argument_types.iter().chain(&function.result_types).any(|ty| ty.as_tensor().is_none()) {
                    bail!(Unsupported, "a function that takes or gives a tuple or a token cannot be differentiated");
                }
                let options = passes::Options { records_gradients: true, ..passes::Options::default() };
                of_function(
                    passes::specialize(module, &function.name, &argument_types, &options)?,
                    &primal,
                    argument_types,
                )
            }
        };
        let recorded = &mut recording.recorded;
        for (key, input) in &differentiation.of_inputs {
            let found = recorded.function().arg_attrs.iter().position(|attrs| attrs.key() == Some(input));
            let parts = found.map(|argument| Part { argument, margins: vec![] }).into_iter().collect();
            recorded.targets.push(Target { key: key.clone(), parts });
        }
        let keyed = |cotangent: &Cotangent| (self.inputs[cotangent.input].key.clone(), cotangent.output);
        recorded.cotangents = differentiation.cotangents.iter().map(keyed).collect();
        Ok(recording)
    }

    /// [`Computation::prepare`], once the ports have the shapes of `inputs`.
    pub(super) fn prepare_gradient(
        &self,
        differentiation: &Differentiation,
        inputs: &[Tensor],
        notes: &mut Vec<Note>,
    ) -> Result<Program> {
        let recording = self.record(differentiation, Purpose::Run(&self.probes), Some(inputs))?;
        notes.extend(recording.notes);
        let module = gradient::differentiate(&recording.recorded, None)?.module;
        let program = Program { is_for_these_values: recording.is_for_these_values, ..Program::main(module) };
        Port::fit_all(&mut program.ports()?.0, inputs)
            .map_err(|error| error.hint("a cotangent has the shape of its output"))?;
        Ok(program)
    }

    /// [`Computation::convert`].
    pub(super) fn convert_gradient(&self, differentiation: &Differentiation) -> Result<Converted> {
        let assumed = self.graph().map(|graph| self.primal().assumed_scalars(graph)).transpose()?;
        let Recording { recorded, state, weights, notes, .. } =
            self.record(differentiation, Purpose::Write(self.form), None)?;
        let destination = Destination { consumer: self.form.consumer, keeps_composites: self.form.composites };
        let mut differentiated = gradient::differentiate(&recorded, Some(destination))?;
        self.write_default_cotangent(differentiation, &mut differentiated.module);
        let program = Program::main(differentiated.module);
        let mut inputs = program.ports()?.0;
        inputs.truncate(inputs.len() - weights.len());
        self.pass_defaults_to(&mut inputs);
        let notes = [notes, assumed.unwrap_or_default(), differentiated.notes].concat();
        Ok(Converted { program, original: Program::main(differentiated.unoptimized), inputs, state, weights, notes })
    }

    fn write_default_cotangent(&self, differentiation: &Differentiation, module: &mut Module) {
        for port in differentiation.cotangents.iter().map(|cotangent| &self.inputs[cotangent.input]) {
            let own = module.functions[0].arg_attrs.iter_mut().find(|attrs| attrs.key() == Some(&port.key));
            if let (Some(attrs), Some(default)) = (own, &port.default) {
                attrs.set(DEFAULT_ATTRIBUTE, Attr::Str(default.encode_to_vec().into()));
            }
        }
    }
}

fn refuse_if_empty(gradients: Gradients, outputs: usize, targets: usize) -> Result<()> {
    if outputs == 0 {
        let error = error!(Usage, "no output is a float, so there is nothing to differentiate");
        return Err(error.hint(wording!["choose one that is, with ", Term::Outputs]));
    }
    let (cause, hint) = match gradients {
        _ if targets > 0 => return Ok(()),
        Gradients::Inputs => ("no input is a float", wording!["try ", Term::Gradients.set_to("variables")]),
        Gradients::Variables => (
            "the computation reads no trainable float variable",
            wording!["a frozen graph or a module has only constants; try ", Term::Gradients.set_to("inputs")],
        ),
        Gradients::All => {
            ("no input or trainable variable is a float", wording!["feed an inner tensor with ", Term::Inputs])
        }
    };
    Err(error!(Usage, "{cause}, so there is no gradient to give").hint(hint))
}

fn port_of(variable: &Trainable) -> Port {
    Port {
        key: variable.key.clone(),
        tensor: variable.key.clone(),
        dtype: Some(variable.dtype),
        type_name: variable.dtype.name(),
        shape: Some(variable.shape.iter().map(|&size| Extent::Fixed(size as i64)).collect()),
        shape_source: ShapeSource::Declared,
        default: None,
    }
}

fn of_graph(imported: lower::Imported, differentiation: &Differentiation, keeps_weights_apart: bool) -> Recording {
    let lower::Imported { module, argument_types, state, mut weights, trained, is_for_these_values, notes, .. } =
        imported;
    let target = |(key, parts): (&String, Vec<Part>)| Target { key: key.clone(), parts };
    let recorded = Recorded {
        inputs: argument_types.len() - state.len() - weights.len(),
        outputs: differentiation.own_outputs.len(),
        cotangents: vec![],
        targets: differentiation.of_variables.iter().zip(trained).map(target).collect(),
        bound: if keeps_weights_apart { vec![] } else { weights.drain(..).map(|(_, value)| value).collect() },
        module,
        argument_types,
    };
    Recording { recorded, state, weights, is_for_these_values, notes }
}

fn of_function(specialized: passes::Rewritten, primal: &Computation, argument_types: Vec<Type>) -> Recording {
    let passes::Rewritten { mut module, notes } = specialized;
    // Sorting moves the arguments, so each needs its key.
    let keyed = |ports: &[Port]| ports.iter().map(|port| Attrs::keyed(&port.key)).collect();
    module.functions[0].arg_attrs = keyed(&primal.inputs);
    module.functions[0].result_attrs = keyed(&primal.outputs);
    let (inputs, outputs) = (primal.inputs.len(), primal.outputs.len());
    let recorded =
        Recorded { module, argument_types, inputs, outputs, cotangents: vec![], targets: vec![], bound: vec![] };
    Recording { recorded, state: vec![], weights: vec![], is_for_these_values: false, notes }
}
