//! Builds `main` from a graph's inputs and outputs.

use std::collections::BTreeMap;

use super::item::{Item, VariableId};
use super::names::{self, CallPath, Place};
use super::obstacles::{self, Cause, Entry, Obstacle};
use super::walk::Walker;
use super::{Extent, Imported, Input, Options, Output, VariableUse};
use crate::error::{Error, Result};
use crate::ir::{Attrs, Dim, Function, TensorType, Value};
use crate::passes::{self, Linked};
use crate::tensor::{DType, Tensor};
use crate::tf::{MetaGraph, Node};

type Feed = (Place, Item);

/// What one walk of the graph gave.
struct Interface {
    inputs: Vec<String>,
    outputs: Vec<(String, Value)>,
    state: Vec<(String, Tensor)>,
    weights: Vec<(String, Tensor)>,
    changed: Vec<VariableId>,
}

pub fn import(model: &MetaGraph, inputs: &[Input], outputs: &[Output], options: &Options) -> Result<Imported> {
    let consumer = (!options.keep_checks).then_some(options.consumer);
    let (b, linked) = (consumer.unwrap_or_default().builder(), Linked::default());
    let mut walker = Walker::new(model, options, &b, &linked);
    let interface = walker.walk(inputs, outputs);
    let interface = if options.keep_checks { interface? } else { interface.map_err(passes::refusing_the_shapes)? };
    walker.take_notes(&interface.changed);

    let declared: Vec<Vec<Dim>> =
        outputs.iter().map(|output| output.shape.iter().flatten().map(Extent::size).collect()).collect();
    let Interface { inputs, outputs, state, weights, changed } = interface;
    let variables = VariableUse { read: walker.variables.read.take(), changed: changed.into_iter().collect() };
    let results: Vec<Value> = outputs.iter().map(|(_, value)| *value).collect();
    let destination = consumer.map(|consumer| passes::Destination { consumer, keeps_composites: options.composites });
    let finished = passes::finish(b, &results, &declared, destination, &linked)?;
    let as_module = |mut main: Function| {
        let extra_keys = state.iter().chain(&weights).map(|(key, _)| key);
        main.visibility = Some("public".into());
        main.arg_attrs = inputs.iter().chain(extra_keys).map(|key| Attrs::keyed(key)).collect();
        main.result_attrs = outputs.iter().map(|(key, _)| Attrs::keyed(key)).collect();
        linked.to_module(vec![main])
    };
    let (unoptimized, _) = as_module(finished.unoptimized);
    let (module, notes) = as_module(finished.function);
    Ok(Imported { module, unoptimized, state, weights, variables, notes })
}

impl Walker<'_> {
    fn walk(&mut self, inputs: &[Input], outputs: &[Output]) -> Result<Interface> {
        let (keys, feeds) = self.arguments(inputs)?;
        self.initialize()?;
        self.cut(&feeds, outputs)?;
        let state = &self.options.state;
        for variable in state.iter() {
            let argument = self.b.argument(TensorType::of(&variable.first_value).into());
            self.variables.write(variable.id, Item::Tensor(argument));
        }
        self.variables.settle();
        self.run(self.model.graph()?, CallPath::top_level(), vec![], &[], &[])?;

        let fetched = self.fetched.take();
        let mut results: Vec<(String, Item)> = outputs.iter().map(|output| output.key.clone()).zip(fetched).collect();
        let changed = self.variables.changed();
        let changed_state = state.iter().filter(|variable| changed.binary_search(&variable.id).is_ok());
        results.extend(changed_state.map(|variable| (variable.key.clone(), self.read(variable.id))));
        if results.iter().any(|(_, item)| item.blocked().is_some()) {
            return Err(self.refusal(inputs, &feeds, outputs, &results));
        }
        let as_tensor = |(key, item)| match item {
            Item::Tensor(value) => Ok((key, value)),
            _ => bail!(Unsupported, "the output `{key}` is a handle or a list, which StableHLO has no type for"),
        };
        let mut outputs: Vec<(String, Value)> = results.into_iter().map(as_tensor).collect::<Result<_>>()?;
        outputs.extend(self.tapped.take());
        let weights = self.variables.arguments.take();
        let state = state.iter().map(|variable| (variable.key.clone(), variable.first_value.clone())).collect();
        Ok(Interface { inputs: keys, outputs, state, weights, changed })
    }

    /// Tells the walk which tensors are given, and which are wanted.
    fn cut(&mut self, feeds: &[Feed], outputs: &[Output]) -> Result<()> {
        for (place, item) in feeds {
            self.cuts.entry(place.chain.clone()).or_default().fed.insert(place.edge(), item.clone());
        }
        for (position, output) in outputs.iter().enumerate() {
            let place = names::find(self.model, &output.tensor, &self.options.anchors)?.place;
            for (depth, &call) in place.chain.iter().enumerate() {
                self.cuts.entry(place.chain[..depth].to_vec()).or_default().calls.push(call);
            }
            self.cuts.entry(place.chain.clone()).or_default().fetches.push((place.edge(), position));
        }
        self.fetched.replace(vec![Item::Absent; outputs.len()]);
        Ok(())
    }

    /// Runs the ops that a loader runs, since they may give variables their values.
    pub(super) fn initialize(&self) -> Result<()> {
        let init_ops = self.model.init_ops();
        if !init_ops.is_empty() {
            self.run(self.model.graph()?, CallPath::top_level(), vec![], &[], &init_ops)?;
            self.dropped_effects.take();
            self.dropped_checks.take();
            self.tapped.take();
        }
        Ok(())
    }

    /// Makes an argument of each numeric input. Gives their keys, and what each fed tensor now is.
    fn arguments(&self, inputs: &[Input]) -> Result<(Vec<String>, Vec<Feed>)> {
        let (mut keys, mut feeds, mut named) = (vec![], vec![], BTreeMap::<&str, (Dim, &str)>::new());
        for input in inputs {
            let names::Found { place, node, .. } = names::find(self.model, &input.tensor, &self.options.anchors)?;
            let Some(dtype) = input.dtype.or_else(|| recorded_dtype(node, place.port)) else {
                let (op, calls) = (node.op.clone(), vec![]);
                let obstacle = Obstacle {
                    op,
                    node: node.name.clone(),
                    calls,
                    cause: Cause::NotNumeric(None),
                    sound_inputs: vec![],
                };
                feeds.push((
                    place,
                    Item::Blocked(self.obstacles.add(Entry { obstacle: Some(obstacle.into()), ..Entry::default() })),
                ));
                self.linked.note(format!(
                    "the input `{}` is not numeric and no output needs it, so it is left out",
                    input.key
                ));
                continue;
            };
            let Some(extents) = &input.shape else {
                let error = error!(Usage, "the input `{}` has an unknown rank, and StableHLO needs one", input.key);
                return Err(error.hint(format!("give it with --shape '{}=?,3'; a ? stays dynamic", input.key)));
            };
            let argument = self.b.expr(
                self.b.argument(TensorType::new(dtype, extents.iter().map(Extent::size).collect::<Vec<_>>()).into()),
            );
            self.b.status().map_err(|error| error.context(format_args!("the input `{}`", input.key)))?;
            for (axis, extent) in extents.iter().enumerate() {
                if let Extent::Named(name) = extent {
                    let (first, first_key) = named.entry(name).or_insert((argument.dim(axis), &input.key));
                    let message = format!("the dimension `{name}` differs between `{first_key}` and `{}`", input.key);
                    self.b.tie(argument.value, axis, first, &message);
                }
            }
            keys.push(input.key.clone());
            feeds.push((place, Item::Tensor(argument.value)));
        }
        Ok((keys, feeds))
    }

    fn refusal(&self, inputs: &[Input], feeds: &[Feed], outputs: &[Output], results: &[(String, Item)]) -> Error {
        let blocked: Vec<_> = results.iter().filter_map(|(_, item)| item.blocked()).collect();
        let error = obstacles::refusal(&self.obstacles.behind(&blocked));
        if error.kind() != crate::ErrorKind::Unsupported {
            return error;
        }
        let tensors: Vec<_> =
            outputs.iter().zip(results).map(|(output, result)| (output.tensor.clone(), result.1.blocked())).collect();
        let Some(mut cut) = self.obstacles.numeric_core(&tensors) else {
            return error.hint(
                "no cut leaves a numeric core; --op-library can define an op, and docs/ops.md lists what converts",
            );
        };
        let is_numeric = |(_, (_, item)): &(&Input, &(Place, Item))| item.blocked().is_none();
        cut.inputs.extend(inputs.iter().zip(feeds).filter(is_numeric).map(|(input, _)| input.tensor.clone()));
        let quoted = |names: Vec<String>| format!("'{}'", names.join(",").replace('\'', "'\\''"));
        error.hint(format!(
            "convert the numeric core with --inputs {} --outputs {}",
            quoted(cut.inputs.into_iter().collect()),
            quoted(cut.outputs)
        ))
    }

    fn take_notes(&self, changed: &[VariableId]) {
        if self.dropped_checks.get() {
            self.linked.note(passes::DROPPED_CHECKS.into());
        }
        let dropped: Vec<String> = self.dropped_effects.take().into_iter().collect();
        if !dropped.is_empty() {
            self.linked.note(format!("no output needs {}, so it does not run", dropped.join(", ")));
        }
        if !changed.is_empty() && self.options.state.is_empty() {
            const MOST_NAMED: usize = 12;
            let names: Vec<String> =
                changed.iter().take(MOST_NAMED).map(|&id| format!("`{}`", self.variable_name(id))).collect();
            let rest = if changed.len() > MOST_NAMED {
                format!(" and {} more", changed.len() - MOST_NAMED)
            } else {
                String::new()
            };
            self.linked.note(format!(
                "warning: each call changes {}{rest}; this is the first call only (`tfconvert --state explicit` passes the state in and out)",
                names.join(", ")
            ));
        }
    }
}

fn recorded_dtype(node: &Node, port: usize) -> Option<DType> {
    node.output_types().ok()?.get(port)?.storage()
}
