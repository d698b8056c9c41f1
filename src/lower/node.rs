//! Lowers one node whose inputs are ready, or records why it cannot be.

use rustc_hash::FxHashSet;

use super::activation::Activation;
use super::attributes::AttributesRead;
use super::context::{Context, Walk};
use super::item::{Item, VariableId};
use super::obstacles::{Blocked, Cause};
use super::ops::{self, Body, Rule};
use super::options::Purpose;
use super::site::Site;
use super::{probes, survey};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::DType;
use crate::tf::{DataType, Node};

/// The node's outputs. What goes wrong blocks them, and is an error only once an output of the model needs them.
pub fn lower(walk: &dyn Walk, activation: &Activation, index: usize) -> Result<Vec<Item>> {
    let context = walk.context();
    let node = &activation.graph.nodes[index];
    let given: Vec<Item> = node.inputs.iter().map(|&edge| activation.item(edge)).collect::<Result<_>>()?;
    let ordinary_rule = ops::rule_for(context, node);
    let inputs = with_references_read(context, &given, ordinary_rule);
    let rule = ops::rule_for_items(node, &inputs, |id| context.variables.is_gradient(id)).or(ordinary_rule);
    let blocked_inputs: Vec<Blocked> = inputs.iter().filter_map(Item::blocked).collect();

    let attributes_read = AttributesRead::default();
    let site = Site::new(walk, activation, index, &inputs, &attributes_read);
    let outer = survey::locate(context.b, activation, index);
    let runnable = rule.filter(|rule| blocked_inputs.is_empty() || rule.is_relay());
    let lowered = runnable.map(|rule| apply(rule, site));
    context.b.locate(outer);

    let cause = match (rule, lowered) {
        (_, Some(Ok(outputs))) => return Ok(outputs),
        (Some(rule), Some(Err(error))) if ends_the_walk(&error, rule, activation) => return Err(error),
        (_, Some(Err(error))) => Some(Cause::Failed(error)),
        (Some(_), None) => None,
        (None, None) => Some(Cause::NoLowering),
    };
    if rule.is_none() && node.is_stateful() {
        context.record_dropped_effect(&node.op);
    }
    let outputs = context.block(activation, index, cause, blocked_inputs);
    block_written_variables(context, node, rule, &given, &outputs[0]);
    for id in named_by_its_functions(context, node) {
        context.variables.write(id, outputs[0].clone());
    }
    Ok(outputs)
}

/// The inputs as `rule` takes them: a reference variable stands for its value, unless the op assigns it.
fn with_references_read(context: &Context, given: &[Item], rule: Option<&Rule>) -> Vec<Item> {
    let written = rule.map_or(0, |rule| rule.written_inputs);
    let input = |(position, item): (usize, &Item)| {
        if position < written { item.clone() } else { context.variables.dereferenced(item.clone()) }
    };
    given.iter().enumerate().map(input).collect()
}

/// Going on would meet a limit again, and keep a record of it, on each path through a recursion.
fn ends_the_walk(error: &Error, rule: &Rule, activation: &Activation) -> bool {
    error.kind() == ErrorKind::Limit && rule.is_relay() && !activation.path.functions.is_empty()
}

/// A variable that a blocked node may have assigned has no known value from here on.
fn block_written_variables(context: &Context, node: &Node, rule: Option<&Rule>, inputs: &[Item], blocked: &Item) {
    for (position, input) in inputs.iter().enumerate() {
        let (Item::Resource(id) | Item::Ref(id)) = *input else { continue };
        let is_written = match rule {
            Some(rule) if !rule.is_relay() => position < rule.written_inputs,
            _ => matches!(input, Item::Resource(_)) || may_assign_reference(node, position),
        };
        if is_written {
            context.variables.write(id, blocked.clone());
        }
    }
}

/// The variables and tables that a node's functions reach through shared names, and so without taking them.
fn named_by_its_functions(context: &Context, node: &Node) -> Vec<VariableId> {
    let mut pending: Vec<&str> = node.functions().collect();
    let mut seen = FxHashSet::default();
    let mut names = FxHashSet::default();
    while let Some(name) = pending.pop() {
        let Some(function) = seen.insert(name).then(|| context.model.function(name).ok()).flatten() else { continue };
        context.charge_for_scanning(function);
        pending.extend(function.nodes.iter().flat_map(Node::functions));
        names.extend(function.nodes.iter().filter_map(Node::shared_name));
    }
    let Some(top_level) = context.model.graph().ok().filter(|_| !names.is_empty()) else { return vec![] };
    context.charge_for_scanning(top_level);
    let is_named = |&index: &usize| top_level.nodes[index].shared_name().is_some_and(|name| names.contains(&name));
    (0..top_level.nodes.len()).filter(is_named).collect()
}

/// A guess from the op's name, which errs towards yes.
fn may_assign_reference(node: &Node, position: usize) -> bool {
    let is_unknown = node.def.is_none();
    let assigns_first = is_unknown || ["Assign", "Scatter", "CountUpTo"].iter().any(|word| node.op.contains(word));
    node.op.contains("Apply") || (assigns_first && position == 0)
}

/// Runs the rule, and holds the node and the result to the op's definition.
fn apply(rule: &Rule, site: Site) -> Result<Vec<Item>> {
    require_input_count(site)?;
    let assigned = ops::assigned_variables(site, rule);
    let lowered = run_body(rule, site);
    let mut outputs = site.b.status().and(lowered)?;
    if site.b.records_gradients() {
        ops::pass_gradients_over_assignments(site, assigned);
        outputs = ops::with_tensorflows_gradient(site, outputs)?;
    }
    require_attributes_read(rule, site)?;
    if !rule.is_relay() {
        require_declared_outputs(site, &outputs)?;
    }
    if let Purpose::Run(probes) = site.context.options.purpose {
        probes::observe(probes, site, &outputs);
    }
    site.b.status().map(|()| outputs)
}

fn run_body(rule: &Rule, site: Site) -> Result<Vec<Item>> {
    if !rule.takes_any_attributes {
        ops::require_input_shapes(site)?;
    }
    ops::as_composite(rule, site).unwrap_or_else(|| rule.body.lower(site))
}

fn require_input_count(site: Site) -> Result<()> {
    if site.def.is_some() {
        let expected = site.input_count()?;
        ensure!(site.items.len() == expected, "it has {} inputs, not {expected}", site.items.len());
    }
    Ok(())
}

fn require_attributes_read(rule: &Rule, site: Site) -> Result<()> {
    if rule.takes_any_attributes {
        return Ok(());
    }
    match site.require_attributes_read() {
        // A lowering stops at such a variable, before it reads its attributes, and only passes the obstacle on.
        Err(_) if matches!(rule.body, Body::Items(_)) && has_blocked_variable(site) => Ok(()),
        verdict => verdict,
    }
}

fn has_blocked_variable(site: Site) -> bool {
    site.items.iter().any(|item| match *item {
        Item::Resource(id) | Item::Ref(id) => site.context.variables.read(id).blocked().is_some(),
        _ => false,
    })
}

fn require_declared_outputs(site: Site, outputs: &[Item]) -> Result<()> {
    if site.def.is_none() {
        return Ok(());
    }
    let declared = site.output_types()?;
    ensure!(outputs.len() == declared.len(), "it gives {} outputs, not {}", outputs.len(), declared.len());
    for (port, (output, declared)) in outputs.iter().zip(declared).enumerate() {
        if let Item::Tensor(value) = output {
            let dtype = site.b.expr(*value).dtype();
            // A variant that is no list is kept as the string that encodes it.
            let expected = if declared == DataType::VARIANT { Some(DType::String) } else { declared.element_type() };
            ensure!(expected == Some(dtype), "output {port} is {dtype}, but is declared {declared}");
        }
    }
    Ok(())
}
