//! Builds `main` from a graph's inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::context::{Context, Findings, InputValues};
use super::interface::{Extent, Input, Interface};
use super::item::{Item, VariableId};
use super::names::{self, Found, Place};
use super::obstacles::Cause;
use super::ops;
use super::options::{Options, Purpose, StateVariable};
use super::state::VariableUse;
use super::trainable::TrainablePart;
use super::walk::{self, Feed};
use crate::error::{Error, ErrorKind, Note, Result, Term};
use crate::ir::builder::{Builder, Expr, KnownSizes};
use crate::ir::{Attrs, Dim, Function, Module, TensorType, Type, Value};
use crate::passes::gradient::Part;
use crate::passes::quantize::Learnt;
use crate::passes::{self, Destination, Linked};
use crate::tensor::{DType, Tensor};
use crate::tf::{DataType, MetaGraph, Node};

pub struct Imported {
    /// Holds `main`, whose arguments and results carry their keys as `tf_saved_model.index_path`.
    pub module: Module,
    /// The same computation before the clean-up passes, to verify against.
    pub unoptimized: Module,
    /// The keys and first values of the arguments after the inputs.
    pub state: Vec<(String, Tensor)>,
    /// The names and values of the arguments after those.
    pub weights: Vec<(String, Tensor)>,
    pub variables: VariableUse,
    /// Whether the inputs were taken for constants, so that the module is wrong for any others.
    pub is_for_these_values: bool,
    /// Of the values of `main`, if it is to be split.
    pub sizes: Option<KnownSizes>,
    /// Of `main`, with a symbol for each dynamic size.
    pub argument_types: Vec<Type>,
    /// For each of [`Options::trained`], the arguments that it is made of.
    pub trained: Vec<Vec<Part>>,
    /// The tensors that the model rounds to eight bits, if it is to be quantized.
    pub learnt: Vec<Learnt>,
    /// For each output, the sizes that the model promises.
    pub promised: Vec<Vec<Dim>>,
    pub notes: Vec<Note>,
}

/// What one walk of the graph gave.
struct Walked {
    /// Of the inputs that became arguments.
    input_keys: Vec<String>,
    /// By key: the outputs, the state that changed, and the tapped tensors.
    results: Vec<(String, Value)>,
    weights: Vec<(String, Tensor)>,
    variables: VariableUse,
    trained: Vec<Vec<Part>>,
    learnt: Vec<Learnt>,
}

pub fn import(model: &MetaGraph, interface: &Interface, options: Options) -> Result<Imported> {
    let mut input_values = if interface.values.is_some() { InputValues::Available } else { InputValues::Unknown };
    match import_with(model, interface, options, &mut input_values) {
        Err(_) if input_values == InputValues::Wanted => {
            import_with(model, interface, options, &mut InputValues::AreConstants)
        }
        imported => imported,
    }
}

fn import_with(
    model: &MetaGraph,
    interface: &Interface,
    options: Options,
    input_values: &mut InputValues,
) -> Result<Imported> {
    let is_recorded = options.trained.is_some();
    let is_final = !is_recorded && !options.form().is_to_be_quantized;
    let b = if is_final { options.form().consumer.builder() } else { passes::builder() };
    let b = if is_recorded { b.recording_gradients() } else { b };
    let b = b.surveying(options.survey.cloned());
    let linked = Linked::default();
    let destination = match options.purpose {
        Purpose::Write(form) => Some(Destination { consumer: form.consumer, keeps_composites: form.composites }),
        Purpose::Run(_) | Purpose::Split => None,
    };
    let context = Context::new(model, options, &b, &linked);
    context.input_values.set(*input_values);
    let walked = walk_graph(&context, interface);
    *input_values = context.input_values.get();
    let strings = context.take_strings();
    drop(context);
    let Walked { input_keys, results, weights, variables, trained, learnt } = match walked {
        Err(error) if destination.is_some() => return Err(passes::refusing_the_shapes(error)),
        walked => walked?,
    };
    let is_for_these_values = *input_values == InputValues::AreConstants;
    if options.runs_here() && !is_for_these_values {
        options.first_strings.get_or_init(|| strings.clone());
    }
    let sizes = matches!(options.purpose, Purpose::Split).then(|| b.known_sizes());
    let state: Vec<(String, Tensor)> =
        options.state.iter().map(|variable| (variable.key.clone(), variable.first_value.clone())).collect();

    let promised: Vec<Vec<Dim>> =
        interface.outputs.iter().map(|output| output.shape.iter().flatten().map(Extent::size).collect()).collect();
    let values: Vec<Value> = results.iter().map(|(_, value)| *value).collect();
    let argument_types = b.argument_types();
    let finished = passes::finish(b, &values, &promised, destination.filter(|_| is_final), &linked)?;
    let as_module = |mut main: Function| {
        let extra_keys = state.iter().chain(&weights).map(|(key, _)| key);
        main.visibility = Some("public".into());
        main.arg_attrs = input_keys.iter().chain(extra_keys).map(|key| Attrs::keyed(key)).collect();
        main.result_attrs = results.iter().map(|(key, _)| Attrs::keyed(key)).collect();
        let (module, notes) = linked.to_module(vec![main]);
        (Module { strings: strings.clone(), ..module }, notes)
    };
    let (unoptimized, _) = as_module(finished.unoptimized);
    let (module, notes) = as_module(finished.function);
    Ok(Imported {
        module,
        unoptimized,
        state,
        weights,
        variables,
        is_for_these_values,
        sizes,
        argument_types,
        trained,
        learnt,
        promised,
        notes,
    })
}

fn walk_graph(context: &Context, interface: &Interface) -> Result<Walked> {
    let Context { model, variables, .. } = context;
    let feeds = feed_inputs(context, interface)?;
    // Loading may make arguments of weights, and those come last.
    let as_argument =
        |variable: &StateVariable| (variable.id, context.b.argument(TensorType::of(&variable.first_value).into()));
    let state: BTreeMap<VariableId, Value> = context.options.state.iter().map(as_argument).collect();
    walk::initialize(context)?;
    let place_of = |tensor| names::find(model, tensor, interface.anchors).map(|found| found.place);
    let places: Vec<Place> = interface.outputs.iter().map(|output| place_of(&output.tensor)).collect::<Result<_>>()?;
    let trained = feed_trained(context, state.clone())?;
    state.into_iter().for_each(|(id, argument)| variables.write(id, Item::Tensor(argument)));
    variables.settle();
    let fetched = walk::fetch(context, &feeds, &places)?;

    let mut items: Vec<(String, Item)> =
        interface.outputs.iter().map(|output| output.key.clone()).zip(fetched).collect();
    let changed = variables.changed();
    let changed_state = context.options.state.iter().filter(|variable| changed.binary_search(&variable.id).is_ok());
    items.extend(changed_state.map(|variable| (variable.key.clone(), variables.read(variable.id))));
    let blocked: Vec<_> = items.iter().filter_map(|(_, item)| item.blocked()).collect();
    if let Some(survey) = context.b.survey() {
        context.obstacles.tell(survey, &blocked);
    }
    if context.b.survey().is_some() && context.options.runs_here() {
        items.retain(|(_, item)| item.blocked().is_none());
    } else if !blocked.is_empty() {
        return Err(refusal(context, interface, &feeds, &items));
    }
    let variants = variant_outputs(context, interface);
    let as_tensor = |(key, item): (String, Item)| match item {
        Item::Tensor(value) if !variants.contains(key.as_str()) => Ok((key, value)),
        _ => bail!(Unsupported, "the output `{key}` is a handle or a list, which StableHLO has no type for"),
    };
    let mut results: Vec<(String, Value)> = items.into_iter().map(as_tensor).collect::<Result<_>>()?;

    let findings = context.take_findings();
    note_omissions(context.linked, &findings);
    if context.options.state.is_empty() {
        warn_of_lost_changes(context, &changed);
    }
    results.extend(findings.tapped);
    if !blocked.is_empty() {
        results.extend(findings.stranded.into_iter().map(|value| (String::new(), value)));
    }
    Ok(Walked {
        input_keys: numeric_inputs(interface, &feeds).map(|input| input.key.clone()).collect(),
        results,
        weights: variables.take_arguments(),
        variables: VariableUse { read: variables.take_read(), changed: changed.into_iter().collect() },
        trained,
        learnt: findings.learnt,
    })
}

/// Makes an argument of each trained variable that is not among `arguments` yet.
fn feed_trained(context: &Context, mut arguments: BTreeMap<VariableId, Value>) -> Result<Vec<Vec<Part>>> {
    let Context { model, variables, b, .. } = context;
    let set_by_loading = variables.changed();
    let mut trained = vec![];
    for variable in context.options.trained.unwrap_or_default() {
        let mut parts = BTreeMap::new();
        for TrainablePart { node, name, value, margins } in &variable.parts {
            let id = variables.declared(&model.graph()?.nodes[*node], Some(*node))?;
            if set_by_loading.contains(&id) && !arguments.contains_key(&id) {
                bail!(
                    Unsupported,
                    "the init op assigns the trainable variable `{name}`, so its saved value has no gradient"
                );
            }
            let argument = *arguments.entry(id).or_insert_with(|| variables.make_argument(id, name, value.clone()));
            let argument = b.argument_position(argument).ok_or_else(|| error!(Internal, "`{name}` is no argument"))?;
            parts.insert(id, Part { argument, margins: margins.clone() });
        }
        trained.push(parts.into_values().collect());
    }
    Ok(trained)
}

/// The keys of the outputs that are ragged or sparse tensors inside variants, whose encoding is only ours.
fn variant_outputs<'i>(context: &Context, interface: &'i Interface) -> BTreeSet<&'i str> {
    let is_variant = |tensor: &str| {
        let found = names::find(context.model, tensor, interface.anchors);
        found.is_ok_and(|found| recorded_type(found.node, found.place.port) == Some(DataType::VARIANT))
    };
    interface.outputs.iter().filter(|output| is_variant(&output.tensor)).map(|output| output.key.as_str()).collect()
}

/// The first dimension that has some name.
struct NamedSize<'i> {
    size: Dim,
    input_key: &'i str,
}

/// Makes an argument of each input that the module has a type for, and blocks each other one.
fn feed_inputs(context: &Context, interface: &Interface) -> Result<Vec<Feed>> {
    let mut feeds = vec![];
    let mut named_sizes = BTreeMap::new();
    for (position, input) in interface.inputs.iter().enumerate() {
        let Found { place, node, .. } = names::find(context.model, &input.tensor, interface.anchors)?;
        let dtype = input.dtype.or_else(|| recorded_type(node, place.port)?.element_type());
        let item = match dtype.filter(|&dtype| dtype != DType::String || context.options.runs_here()) {
            Some(dtype) => {
                let argument = argument(context.b, input, dtype, &mut named_sizes)?.value;
                match interface.values.filter(|_| context.input_values.get() == InputValues::AreConstants) {
                    Some(values) => Item::Tensor(context.constant(values[position].clone())?),
                    None => Item::Tensor(argument),
                }
            }
            None => {
                let key = &input.key;
                context
                    .linked
                    .note(format!("the input `{key}` is not numeric and no output needs it, so it is left out"));
                let cause = match recorded_type(node, place.port) {
                    Some(DataType::RESOURCE) if context.model.dialect.is_some() => Cause::Failed(unbound_resource(key)),
                    _ => Cause::NotNumeric(None),
                };
                Item::Blocked(context.obstacles.add_root(&node.op, node.name.clone(), cause))
            }
        };
        feeds.push(Feed { place, item });
    }
    Ok(feeds)
}

fn unbound_resource(key: &str) -> Error {
    let error = error!(Unsupported, "the input `{key}` is a variable or a table, whose value the text does not have");
    error.hint("bind it to a tf_saved_model.global_tensor, or freeze the variables before writing the text")
}

fn argument<'b, 'i>(
    b: &'b Builder,
    input: &'i Input,
    dtype: DType,
    named_sizes: &mut BTreeMap<&'i str, NamedSize<'i>>,
) -> Result<Expr<'b>> {
    let key = &input.key;
    let Some(extents) = &input.shape else {
        let error = error!(Usage, "the input `{key}` has an unknown rank, and StableHLO needs one");
        return Err(error.hint(wording![
            "give it with ",
            Term::Shape.set_to(format!("{key}=?,3")),
            "; a ? stays dynamic"
        ]));
    };
    let shape: Vec<Dim> = extents.iter().map(Extent::size).collect();
    let argument = b.expr(b.argument(TensorType::new(dtype, shape).into()));
    b.status().map_err(|error| error.context(format_args!("the input `{key}`")))?;
    for (axis, extent) in extents.iter().enumerate() {
        if let Extent::Named(name) = extent {
            let first = named_sizes.entry(name).or_insert(NamedSize { size: argument.dim(axis), input_key: key });
            let message = format!("the dimension `{name}` differs between `{}` and `{key}`", first.input_key);
            b.tie(argument.value, axis, &first.size, &message);
        }
    }
    Ok(argument)
}

fn recorded_type(node: &Node, port: usize) -> Option<DataType> {
    node.output_types().ok()?.get(port).copied()
}

fn numeric_inputs<'i>(interface: &'i Interface, feeds: &[Feed]) -> impl Iterator<Item = &'i Input> {
    interface.inputs.iter().zip(feeds).filter(|(_, feed)| feed.item.blocked().is_none()).map(|(input, _)| input)
}

/// Names all that blocks `results`, and where to cut the graph to leave it out.
fn refusal(context: &Context, interface: &Interface, feeds: &[Feed], results: &[(String, Item)]) -> Error {
    let blocked: Vec<_> = results.iter().filter_map(|(_, item)| item.blocked()).collect();
    let mut error = context.obstacles.refusal(&blocked);
    if error.kind() != ErrorKind::Unsupported {
        return error;
    }
    if context.obstacles.need_only_the_host(&blocked, |op| ops::on_host(op).is_some()) && !context.options.runs_here() {
        let splits = " writes any dense core as StableHLO, and ";
        error = error.or_else_try(wording![Term::Split, splits, Term::Run, " runs the whole model"]);
    }
    let outputs = interface.outputs.iter().zip(results);
    let tensors: Vec<_> = outputs.map(|(output, (_, item))| (output.tensor.clone(), item.blocked())).collect();
    let Some(mut cut) = context.obstacles.numeric_core(&tensors) else {
        let others = " can define an op, and docs/ops.md lists what converts";
        return error.hint(wording!["no cut leaves a numeric core; ", Term::OpLibrary, others]);
    };
    cut.inputs.extend(numeric_inputs(interface, feeds).map(|input| input.tensor.clone()));
    let inputs = Term::Inputs.set_to(Vec::from_iter(cut.inputs).join(","));
    let outputs = Term::Outputs.set_to(cut.outputs.join(","));
    error.or_else_try(wording!["convert the numeric core with ", inputs, " ", outputs])
}

fn note_omissions(linked: &Linked, findings: &Findings) {
    if findings.has_dropped_checks {
        linked.note(passes::DROPPED_CHECKS);
    }
    let dropped: Vec<&str> = findings.dropped_effects.iter().map(String::as_str).collect();
    if !dropped.is_empty() {
        linked.note(format!("no output needs {}, so it does not run", dropped.join(", ")));
    }
}

fn warn_of_lost_changes(context: &Context, changed: &[VariableId]) {
    const MOST_NAMED: usize = 12;
    if changed.is_empty() {
        return;
    }
    let table_of = |id| context.variables.table_node(id);
    let name_of = |&id| table_of(id).map_or_else(|| context.variables.name(id), |table| table.name.to_string());
    let mut seen = BTreeSet::new();
    let all: Vec<String> = changed.iter().map(name_of).filter(|name| seen.insert(name.clone())).collect();
    let mut names = all.iter().take(MOST_NAMED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if all.len() > MOST_NAMED {
        names += &format!(" and {} more", all.len() - MOST_NAMED);
    }
    let fact = format!("each call changes {names}; this is the first call only");
    // A table that changes does not convert.
    context.linked.note(if changed.iter().any(|&id| table_of(id).is_some()) {
        Note::warning(fact)
    } else {
        Note::warning(wording![fact, " (", Term::State, " passes the state in and out)"])
    });
}
