//! Rebuilds `Switch` and `Merge` as branches.
//!
//! A `Merge` with one live input passes it on. Otherwise one of its predicates is decided: by its
//! constant value, or by opening a region for each branch and asking the `Merge` again in there.
//! A `ControlTrigger` is treated alike: it runs those of its control inputs that are in a branch that is taken.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dataflow::{Guard, input_from, is_trigger, predicate};
use super::item::Item;
use super::obstacles::Cause;
use super::site::Site;
use super::walk::{Activation, Step, Walker};
use crate::error::Result;
use crate::tensor::DType;
use crate::tf::Edge;

/// Gives the input to the port that is taken.
pub fn switch(n: Site) -> Result<Vec<Item>> {
    let count = n.output_types()?.len();
    let Some(predicate) = predicate(n.activation, n.index) else { return Ok(vec![n.items[0].clone(); count]) };
    let known = || {
        if let Item::Tensor(value) = n.items[1] {
            n.b.expr(value).as_int().map(|port| port_taken(port, count))
        } else {
            None
        }
    };
    let taken = n.activation.dataflow.decision(predicate).or_else(known);
    let cause = Cause::Failed(error!(Unsupported, "a tensor inside a conditional is needed outside its branch"));
    let mut outputs = n.walker.block(n.activation, n.index, Some(cause), vec![]);
    if let Some(output) = taken.and_then(|port| outputs.get_mut(port)) {
        *output = n.items[0].clone();
    }
    Ok(outputs)
}

fn port_taken(selector: i64, count: usize) -> usize {
    usize::try_from(selector).unwrap_or(count).min(count.saturating_sub(1))
}

/// The inputs of a `Merge` that no decision rules out, each with its position and its undecided guards.
fn candidates(activation: &Activation, merge: usize) -> Vec<(usize, Edge, Vec<Guard>)> {
    let dataflow = &activation.dataflow;
    let node = &activation.graph.nodes[merge];
    let waited_for = activation.controls(merge).filter(|_| is_trigger(node)).map(|node| Edge::Node { node, port: 0 });
    let candidate = |(position, edge): (usize, Edge)| {
        let mut guards = match edge.node().filter(|_| is_trigger(node)) {
            Some(control) => dataflow.node_guards(control).to_vec(),
            None => dataflow.guards_of(activation, edge),
        };
        (!dataflow.is_dead(&guards)).then(|| {
            guards.retain(|guard| !dataflow.is_taken(guard));
            (position, edge, guards)
        })
    };
    node.inputs.iter().copied().chain(waited_for).enumerate().filter_map(candidate).collect()
}

/// The outermost undecided predicate of a `Merge`: one that can be computed here, and guards most inputs.
fn next_predicate(activation: &Activation, merge: usize) -> Option<Edge> {
    let predicates: Vec<Edge> =
        candidates(activation, merge).into_iter().flat_map(|candidate| candidate.2).map(|guard| guard.0).collect();
    let is_ready = |edge: &Edge| activation.producer(*edge).is_none_or(|node| activation.dataflow.is_live(node));
    let mut counts = FxHashMap::<Edge, usize>::default();
    predicates.iter().for_each(|&edge| *counts.entry(edge).or_default() += 1);
    predicates.into_iter().filter(is_ready).max_by_key(|edge| counts[edge])
}

/// The nodes outside the conditional that `merges` need, and the nodes inside it.
fn frontier(activation: &Activation, merges: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let (mut outside, mut inside, mut seen) = (vec![], vec![], FxHashSet::default());
    let mut pending: Vec<usize> = merges.iter().flat_map(|&merge| activation.predecessors(merge)).collect();
    while let Some(node) = pending.pop() {
        if activation.is_done(node)
            || activation.dataflow.is_dead(activation.dataflow.node_guards(node))
            || !seen.insert(node)
        {
            continue;
        }
        if activation.dataflow.is_live(node) && predicate(activation, node).is_none() {
            outside.push(node);
        } else {
            inside.push(node);
            pending.extend(activation.predecessors(node));
        }
    }
    (outside, inside)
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
    let (mut group, mut is_late) = (vec![merge], FxHashMap::default());
    let position = all.partition_point(|&other| other < merge);
    let (mut earlier, mut later) = (all[..position].iter().rev(), all[position..].iter());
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

impl<'a> Walker<'a> {
    pub fn merge(&self, activation: &mut Activation<'a>, merge: usize) -> Result<Step> {
        let refuse = |activation: &mut Activation, merges: &[usize], error: crate::Error| {
            for &merge in merges {
                activation.set(merge, self.block(activation, merge, Some(Cause::Failed(error.clone())), vec![]));
            }
            Ok(Step::Done)
        };
        if input_from(activation.graph, merge, "NextIteration").is_some() {
            return refuse(activation, &[merge], error!(Unsupported, "a tensor inside a loop is needed outside it"));
        }
        let Some(predicate) = next_predicate(activation, merge) else {
            let controls: Vec<usize> =
                activation.controls(merge).filter(|&node| activation.dataflow.is_live(node)).collect();
            if is_trigger(&activation.graph.nodes[merge]) {
                return Ok(activation.unfinished(controls).unwrap_or_else(|| {
                    activation.set(merge, [Item::Absent, Item::Absent]);
                    Step::Done
                }));
            }
            let [(position, edge, _)] = candidates(activation, merge)[..] else {
                return refuse(
                    activation,
                    &[merge],
                    error!(Unsupported, "no predicate chooses exactly one of its inputs"),
                );
            };
            if let Some(step) = activation.unfinished(activation.producer(edge).into_iter().chain(controls)) {
                return Ok(step);
            }
            let chosen = self.dereferenced(activation.item(edge)?);
            activation.set(merge, [chosen, Item::Tensor(self.b.int(DType::I32, position as i64).value)]);
            return Ok(Step::Done);
        };
        if let Some(step) = activation.unfinished(activation.producer(predicate)) {
            return Ok(step);
        }
        let count = activation.dataflow.conditionals.get(&predicate).map_or(2, |conditional| conditional.branch_count);
        let mut selector = self.dereferenced(activation.item(predicate)?);
        let mut is_boolean = true;
        if let Item::Tensor(value) = &mut selector {
            let scalar = self.b.expr(*value).reshape(&[]);
            (*value, is_boolean) = (scalar.value, scalar.dtype() == DType::Bool);
            self.b.status()?;
            if let Some(known) = scalar.as_int() {
                activation.dataflow.decide(predicate, port_taken(known, count));
                return Ok(Step::After(vec![]));
            }
        }

        // Looking for siblings costs more, and is in vain while an earlier conditional is still to come.
        if let Some(step) = activation.unfinished(frontier(activation, &[merge]).0) {
            return Ok(step);
        }
        let group = siblings(activation, merge, predicate);
        let (outside, inside) = frontier(activation, &group);
        if let Some(step) = activation.unfinished(outside) {
            return Ok(step);
        }
        let members: FxHashSet<usize> = group.iter().copied().collect();
        for node in inside {
            let op = &activation.graph.nodes[node];
            let acts = op.is_stateful() && !matches!(&*op.op, "ReadVariableOp" | "ResourceGather" | "Assert")
                || op.op.starts_with("Assign");
            if acts && !members.contains(activation.dataflow.owners.entry((node, predicate)).or_insert(merge)) {
                return refuse(
                    activation,
                    &group,
                    error!(Unsupported, "two conditionals share the stateful node `{}`", op.name),
                );
            }
        }
        let outer = self.b.locate(crate::ir::Loc::Name(activation.path.name_of(&activation.graph.nodes[merge])));
        let merged = self.branches(&selector, count, |branch| {
            activation.scoped(|activation| {
                activation.dataflow.decide(predicate, if is_boolean { count - 1 - branch } else { branch });
                self.evaluate(activation, &group)?;
                group.iter().flat_map(|&node| [0, 1].map(|port| activation.item(Edge::Node { node, port }))).collect()
            })
        });
        self.b.locate(outer);
        match self.b.status().and(merged) {
            Ok(items) => group.iter().zip(items.chunks(2)).for_each(|(&node, outputs)| activation.set(node, outputs)),
            Err(error) => {
                return Err(error.context(format_args!("Merge node `{}`", activation.graph.nodes[merge].name)));
            }
        }
        Ok(Step::Done)
    }
}
