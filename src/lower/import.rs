//! Builds `main` from a graph's inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::item::{Item, VariableId};
use super::names::{self, CallPath, Place};
use super::obstacles::{self, Cause, Entry, Obstacle};
use super::walk::Walker;
use super::{Extent, Imported, Input, Options, Output};
use crate::error::{Error, Result};
use crate::ir::{Attrs, Dim, Module, TensorType, Value};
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
    let (imported, changed) = build(model, inputs, outputs, options, &[])?;
    // Which variables change is known only after a walk.
    if options.explicit_state && !changed.is_empty() {
        Ok(build(model, inputs, outputs, options, &changed)?.0)
    } else {
        Ok(imported)
    }
}

fn build(
    model: &MetaGraph,
    inputs: &[Input],
    outputs: &[Output],
    options: &Options,
    state: &[VariableId],
) -> Result<(Imported, Vec<VariableId>)> {
    let (mut b, linked) = (passes::builder(), Linked::default());
    b.avoids_dynamic_reshape = options.avoid_dynamic_reshape;
    let mut walker = Walker::new(model, options, &b, &linked);
    let interface = walker.walk(inputs, outputs, state);
    let interface = if options.keep_checks { interface? } else { interface.map_err(passes::refusing_the_shapes)? };
    walker.take_notes(&interface.changed);

    let mut main = b.finish("main", &interface.outputs.iter().map(|output| output.1).collect::<Vec<_>>())?;
    let Interface { inputs, outputs, state, weights, changed } = interface;
    main.visibility = Some("public".into());
    let extra_keys = state.iter().chain(&weights).map(|(key, _)| key);
    main.arg_attrs = inputs.iter().chain(extra_keys).map(|key| Attrs::keyed(key)).collect();
    main.result_attrs = outputs.iter().map(|(key, _)| Attrs::keyed(key)).collect();
    let (unoptimized, _) = linked.to_module(vec![main.clone()]);
    passes::remove_dead_code(&mut main);
    let (module, notes): (Module, _) = linked.to_module(vec![main]);
    Ok((Imported { module, unoptimized, state, weights, notes }, changed))
}

impl Walker<'_> {
    fn walk(&mut self, inputs: &[Input], outputs: &[Output], state: &[VariableId]) -> Result<Interface> {
        let (keys, feeds) = self.arguments(inputs)?;
        self.initialize()?;
        self.cut(&feeds, outputs)?;
        let (mut carried, mut state_keys) = (vec![], BTreeSet::new());
        for &id in state {
            let saved = self.model.variable(id)?.map(|variable| (variable.name, variable.value));
            let (name, value) = saved.ok_or_else(|| {
                error!(Unsupported, "the variable `{}` is not in the checkpoint", self.variable_name(id))
            })?;
            let key = (0..)
                .map(|repeat| format!("state/{name}{}", "_".repeat(repeat)))
                .find(|key| state_keys.insert(key.clone()));
            self.variables.write(id, Item::Tensor(self.b.argument(TensorType::of(&value).into())));
            carried.push((key.unwrap_or_default(), value));
        }
        self.variables.settle();
        self.run(self.model.graph()?, CallPath::top_level(), vec![], &[], &[])?;

        let fetched = self.fetched.take();
        let mut results: Vec<(String, Item)> = outputs.iter().map(|output| output.key.clone()).zip(fetched).collect();
        results.extend(carried.iter().zip(state).map(|((key, _), &id)| (key.clone(), self.read(id))));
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
        Ok(Interface { inputs: keys, outputs, state: carried, weights, changed: self.variables.changed() })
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

    /// Runs the op that a loader runs, since it may give variables their values.
    fn initialize(&self) -> Result<()> {
        if let Some(init) = self.model.init_op() {
            self.run(self.model.graph()?, CallPath::top_level(), vec![], &[], &[init])?;
            self.dropped_effects.take();
            self.dropped_checks.take();
            self.tapped.take();
        }
        Ok(())
    }

    /// Makes an argument of each numeric input. Gives their keys, and what each fed tensor now is.
    fn arguments(&self, inputs: &[Input]) -> Result<(Vec<String>, Vec<Feed>)> {
        let (mut keys, mut feeds, mut named) = (vec![], vec![], BTreeMap::<&str, Dim>::new());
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
            let size = |extent: &Extent| match extent {
                Extent::Fixed(size) => Dim::Static(*size),
                Extent::Dynamic => Dim::Unknown,
                Extent::Named(name) => named.get(&**name).cloned().unwrap_or(Dim::Unknown),
            };
            let argument = self
                .b
                .expr(self.b.argument(TensorType::new(dtype, extents.iter().map(size).collect::<Vec<_>>()).into()));
            self.b.status().map_err(|error| error.context(format_args!("the input `{}`", input.key)))?;
            for (axis, extent) in extents.iter().enumerate() {
                if let Extent::Named(name) = extent {
                    let first = named.entry(name).or_insert(argument.dim(axis));
                    self.b.tie(argument.value, axis, first);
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
            self.linked.note("TensorFlow's checks on values (Assert, CheckNumerics, index ranges) have no StableHLO form and are dropped".into());
        }
        let dropped: Vec<String> = self.dropped_effects.take().into_iter().collect();
        if !dropped.is_empty() {
            self.linked.note(format!("no output needs {}, so it does not run", dropped.join(", ")));
        }
        if !changed.is_empty() && !self.options.explicit_state {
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
