//! Rebuilds `Switch` and `Merge` as branches.
//!
//! A `Merge` with one live input passes it on. Otherwise one of its predicates is decided: by its
//! constant value, or by opening a region for each branch and asking the `Merge` again in there.
//! A `ControlTrigger` is treated alike: it runs those of its control inputs that are in a branch that is taken.

use rustc_hash::{FxHashMap, FxHashSet};

use super::activation::{Activation, Step};
use super::context::{Context, Walk};
use super::dataflow::{Guard, input_from, is_trigger, port_taken, predicate};
use super::item::Item;
use super::obstacles::Cause;
use super::regions;
use super::survey;
use crate::error::{Error, Result};
use crate::tensor::DType;
use crate::tf::{Edge, Node};

/// A `Merge` gives the chosen value, and its position among the inputs.
const MERGE_PORTS: [usize; 2] = [0, 1];

/// Takes the next step towards the outputs of a `Merge`.
pub fn merge(walk: &dyn Walk, activation: &mut Activation, merge: usize) -> Result<Step> {
    let context = walk.context();
    if input_from(activation.graph, merge, "NextIteration").is_some() {
        let error = error!(Unsupported, "a tensor inside a loop is needed outside it");
        return Ok(refuse(context, activation, &[merge], error));
    }
    let Some(predicate) = next_predicate(activation, merge) else {
        return pass_on_the_live_input(context, activation, merge);
    };
    if let Some(step) = activation.unfinished(activation.producer(predicate)) {
        return Ok(step);
    }
    let branch_count =
        activation.dataflow.conditionals.get(&predicate).map_or(2, |conditional| conditional.branch_count);
    let mut selector = context.value_of(activation, predicate)?;
    if let Item::Tensor(value) = selector {
        let scalar = context.b.expr(value).reshape(&[]);
        context.b.status()?;
        if let Some(known) = scalar.as_int() {
            activation.dataflow.decide(predicate, port_taken(known, branch_count));
            return Ok(Step::After(vec![]));
        }
        selector = Item::Tensor(scalar.value);
    }

    // Looking for siblings costs more, and is in vain while an earlier conditional is still to come.
    if let Some(step) = activation.unfinished(Frontier::of(activation, &[merge]).outside) {
        return Ok(step);
    }
    let merges = siblings(activation, merge, predicate);
    let Frontier { outside, inside } = Frontier::of(activation, &merges);
    if let Some(step) = activation.unfinished(outside) {
        return Ok(step);
    }
    let choice = Choice { predicate, selector, branch_count, merges };
    match choice.claim_effects(activation, &inside) {
        Ok(()) => choice.lower(walk, activation).map(|()| Step::Done),
        Err(error) => Ok(refuse(context, activation, &choice.merges, error)),
    }
}

fn refuse(context: &Context, activation: &mut Activation, merges: &[usize], error: Error) -> Step {
    for &merge in merges {
        activation.set(merge, context.block(activation, merge, Some(Cause::Failed(error.clone())), vec![]));
    }
    Step::Done
}

/// For a `Merge` whose predicates are all decided.
fn pass_on_the_live_input(context: &Context, activation: &mut Activation, merge: usize) -> Result<Step> {
    let controls: Vec<usize> = activation.controls(merge).filter(|&node| activation.dataflow.is_live(node)).collect();
    if is_trigger(&activation.graph.nodes[merge]) {
        if let Some(step) = activation.unfinished(controls) {
            return Ok(step);
        }
        activation.set(merge, MERGE_PORTS.map(|_| Item::Absent));
        return Ok(Step::Done);
    }
    let [Candidate { position, edge, .. }] = candidates(activation, merge)[..] else {
        let error = error!(Unsupported, "no predicate chooses exactly one of its inputs");
        return Ok(refuse(context, activation, &[merge], error));
    };
    if let Some(step) = activation.unfinished(activation.producer(edge).into_iter().chain(controls)) {
        return Ok(step);
    }
    let chosen = context.value_of(activation, edge)?;
    activation.set(merge, [chosen, Item::Tensor(context.b.int(DType::I32, position as i64).value)]);
    Ok(Step::Done)
}

/// The `Merge` nodes on one predicate that become one branching op.
struct Choice {
    predicate: Edge,
    /// The predicate's value.
    selector: Item,
    branch_count: usize,
    /// The first is the one that was asked for.
    merges: Vec<usize>,
}

impl Choice {
    /// Makes sure that no node among `inside` that changes state is also lowered for another choice.
    fn claim_effects(&self, activation: &mut Activation, inside: &[usize]) -> Result<()> {
        let graph = activation.graph;
        let members: FxHashSet<usize> = self.merges.iter().copied().collect();
        for &node in inside.iter().filter(|&&node| changes_state(&graph.nodes[node])) {
            let owner = activation.dataflow.owners.entry((node, self.predicate)).or_insert(self.merges[0]);
            if !members.contains(owner) {
                bail!(Unsupported, "two conditionals share the stateful node `{}`", graph.nodes[node].name);
            }
        }
        Ok(())
    }

    /// Asks the `Merge` nodes again in a region for each branch, and gives them the op's results.
    fn lower(&self, walk: &dyn Walk, activation: &mut Activation) -> Result<()> {
        let context = walk.context();
        let first = &activation.graph.nodes[self.merges[0]];
        let is_index = matches!(self.selector, Item::Tensor(value) if context.b.expr(value).dtype() != DType::Bool);
        let outer = survey::locate(context.b, activation, self.merges[0]);
        let merged = regions::branches(context, &self.selector, self.branch_count, |branch| {
            activation.scoped(|activation| {
                // An `if` has its true branch first, and a `Switch` its true port last.
                let port = if is_index { branch } else { self.branch_count - 1 - branch };
                activation.dataflow.decide(self.predicate, port);
                walk.evaluate(activation, &self.merges)?;
                let outputs = |&node: &usize| MERGE_PORTS.map(|port| activation.item(Edge::Node { node, port }));
                self.merges.iter().flat_map(outputs).collect()
            })
        });
        context.b.locate(outer);
        let merged = context
            .b
            .status()
            .and(merged)
            .map_err(|error| error.context(format_args!("Merge node {}", first.mentioned())))?;
        for (&node, outputs) in self.merges.iter().zip(merged.chunks(MERGE_PORTS.len())) {
            activation.set(node, outputs);
        }
        Ok(())
    }
}

fn changes_state(node: &Node) -> bool {
    let only_reads = matches!(&*node.op, "ReadVariableOp" | "ResourceGather" | "Assert");
    (node.is_stateful() && !only_reads) || node.op.starts_with("Assign")
}

/// An input of a `Merge` that no decision rules out.
struct Candidate {
    position: usize,
    edge: Edge,
    undecided: Vec<Guard>,
}

fn candidates(activation: &Activation, merge: usize) -> Vec<Candidate> {
    let dataflow = &activation.dataflow;
    let node = &activation.graph.nodes[merge];
    let waited_for = activation.controls(merge).filter(|_| is_trigger(node)).map(|node| Edge::Node { node, port: 0 });
    let mut candidates = vec![];
    for (position, edge) in node.inputs.iter().copied().chain(waited_for).enumerate() {
        let mut guards = match edge.node().filter(|_| is_trigger(node)) {
            Some(control) => dataflow.node_guards(control).to_vec(),
            None => dataflow.guards_of(activation, edge),
        };
        if !dataflow.is_dead(&guards) {
            guards.retain(|guard| !dataflow.is_taken(guard));
            candidates.push(Candidate { position, edge, undecided: guards });
        }
    }
    candidates
}

/// The outermost undecided predicate of a `Merge`: one that can be computed here, and guards most inputs.
fn next_predicate(activation: &Activation, merge: usize) -> Option<Edge> {
    let guards = candidates(activation, merge).into_iter().flat_map(|candidate| candidate.undecided);
    let predicates: Vec<Edge> = guards.map(|guard| guard.predicate).collect();
    let is_ready = |edge: &Edge| activation.producer(*edge).is_none_or(|node| activation.dataflow.is_live(node));
    let mut counts = FxHashMap::<Edge, usize>::default();
    predicates.iter().for_each(|&edge| *counts.entry(edge).or_default() += 1);
    predicates.into_iter().filter(is_ready).max_by_key(|edge| counts[edge])
}

/// The unfinished nodes that some `Merge` nodes need, on either side of their conditional's border.
#[derive(Default)]
struct Frontier {
    outside: Vec<usize>,
    inside: Vec<usize>,
}

impl Frontier {
    fn of(activation: &Activation, merges: &[usize]) -> Self {
        let dataflow = &activation.dataflow;
        let mut frontier = Self::default();
        let mut seen = FxHashSet::default();
        let mut pending: Vec<usize> = merges.iter().flat_map(|&merge| activation.predecessors(merge)).collect();
        while let Some(node) = pending.pop() {
            if activation.is_done(node) || dataflow.is_dead(dataflow.node_guards(node)) || !seen.insert(node) {
                continue;
            }
            if dataflow.is_live(node) && predicate(activation, node).is_none() {
                frontier.outside.push(node);
            } else {
                frontier.inside.push(node);
                pending.extend(activation.predecessors(node));
            }
        }
        frontier
    }
}

/// `merge`, and the other `Merge` nodes on `predicate` that can be lowered with it.
fn siblings(activation: &Activation, merge: usize, predicate: Edge) -> Vec<usize> {
    /// Comparing every pair is quadratic. TensorFlow writes a conditional's nodes together, so where there would be
    /// more pairs than this, the search stops after some misses. A sibling that it misses gets its own branch.
    const MOST_PAIRS: usize = 1 << 20;
    const LEAST_MISSES: usize = 16;

    let all = activation.dataflow.conditionals.get(&predicate).map_or(&[][..], |conditional| &conditional.merges);
    let is_open = |other: usize| !activation.is_done(other) && activation.dataflow.is_live(other);
    // A sibling must not wait for another, for a node that waits for `merge`, or for a loop that is not running.
    let holds_up = |node: usize| {
        activation.waiting[node]
            || activation.dataflow.is_live(node)
                && (all.binary_search(&node).is_ok() || input_from(activation.graph, node, "NextIteration").is_some())
    };
    let mut group = vec![merge];
    let mut is_late = FxHashMap::default();
    let position = all.partition_point(|&other| other < merge);
    let mut earlier = all[..position].iter().rev();
    let mut later = all[position..].iter();
    for side in [&mut earlier as &mut dyn Iterator<Item = &usize>, &mut later] {
        let mut misses = 0;
        for &other in side.filter(|&&other| other != merge) {
            if is_open(other)
                && !activation.waiting[other]
                && next_predicate(activation, other) == Some(predicate)
                && !waits_for(activation, other, holds_up, &mut is_late)
            {
                group.push(other);
                misses = 0;
            } else if misses < LEAST_MISSES.max(MOST_PAIRS / all.len()) {
                misses += 1;
            } else {
                break;
            }
        }
    }
    group
}

/// Whether an unfinished node that `start` needs satisfies `test`. `known` keeps the answers for those nodes.
fn waits_for(
    activation: &Activation,
    start: usize,
    test: impl Fn(usize) -> bool,
    known: &mut FxHashMap<usize, bool>,
) -> bool {
    let any_input = |node, known: &FxHashMap<usize, bool>| {
        activation.predecessors(node).any(|input| known.get(&input) == Some(&true))
    };
    let mut stack: Vec<(usize, bool)> = activation.predecessors(start).map(|node| (node, false)).collect();
    while let Some((node, inputs_are_known)) = stack.pop() {
        if inputs_are_known {
            known.insert(node, any_input(node, known));
        } else if !activation.is_done(node) && !known.contains_key(&node) {
            let satisfies = test(node);
            known.insert(node, satisfies);
            if !satisfies {
                stack.push((node, true));
                stack.extend(activation.predecessors(node).map(|input| (input, false)));
            }
        }
    }
    any_input(start, known)
}
