//! The structure hidden in TensorFlow 1's control flow: which branch and which loop a node is in.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::attributes::AttributesRead;
use super::demand::{Demand, origin};
use super::wiring::Wiring;
use crate::error::Result;
use crate::limits::MAX_NESTING;
use crate::tf::{Edge, Graph, Node};

/// One branch of a conditional.
#[derive(Clone, Copy, PartialEq)]
pub struct Guard {
    pub predicate: Edge,
    /// Of a `Switch` on that predicate.
    pub port: usize,
}

#[derive(Clone, Default)]
pub struct Frame {
    pub enters: Vec<usize>,
    /// One for each value that the loop carries.
    pub merges: Vec<usize>,
    /// Each `Exit`, with the position of its `Merge`.
    pub exits: Vec<(usize, usize)>,
    pub condition: Option<Edge>,
}

/// The `Switch` and `Merge` nodes on one predicate.
#[derive(Default)]
pub struct Conditional {
    pub branch_count: usize,
    /// Sorted.
    pub merges: Vec<usize>,
}

#[derive(Default)]
pub struct Dataflow {
    /// For each node, the branches that it runs in, sorted. Empty if the graph has no `Switch`.
    guards: Vec<Rc<[Guard]>>,
    /// By predicate.
    pub conditionals: FxHashMap<Edge, Conditional>,
    pub frames: FxHashMap<String, Frame>,
    pub frame_of_exit: FxHashMap<usize, String>,
    /// The branches that the current region is in, or that a constant has chosen.
    decided: FxHashMap<Edge, usize>,
    /// Their predicates, in the order of the decisions.
    decision_order: Vec<Edge>,
    /// For a stateful node under a predicate, the `Merge` for which it was lowered.
    pub owners: FxHashMap<(usize, Edge), usize>,
}

/// The op's name, without the `Ref` that marks its twin for reference variables.
pub fn role(node: &Node) -> &str {
    match node.op.strip_prefix("Ref") {
        Some(op @ ("Switch" | "Merge" | "Enter" | "Exit" | "NextIteration" | "Identity")) => op,
        _ if node.op == "_SwitchN" => "Switch",
        _ => &node.op,
    }
}

/// Whether the node runs even if the nodes that it waits for are in a branch that is not taken.
pub fn is_trigger(node: &Node) -> bool {
    node.op == "ControlTrigger"
}

/// The first input of `node` that comes from an op of this role.
pub fn input_from(graph: &Graph, node: usize, wanted: &str) -> Option<usize> {
    graph.nodes[node].inputs.iter().filter_map(|edge| edge.node()).find(|&input| role(&graph.nodes[input]) == wanted)
}

/// The predicate of a conditional's `Switch`.
pub fn predicate(wiring: &Wiring, node: usize) -> Option<Edge> {
    let graph = wiring.graph;
    if role(&graph.nodes[node]) != "Switch" || input_from(graph, node, "LoopCond").is_some() {
        return None;
    }
    Some(origin(graph, *graph.nodes[node].inputs.get(1)?, |edge, op| {
        matches!(op, "Identity" | "Switch") && !wiring.is_fed(edge)
    }))
}

impl Dataflow {
    pub fn of(wiring: &Wiring, demand: &Demand) -> Result<Self> {
        let graph = wiring.graph;
        let needed = || (0..graph.nodes.len()).filter(|&node| demand.nodes[node]);
        let mut dataflow = Self::default();
        if needed().any(|node| role(&graph.nodes[node]) == "Switch") {
            dataflow.find_frames(graph, needed())?;
            dataflow.find_guards(wiring, needed())?;
        }
        Ok(dataflow)
    }

    fn find_frames(&mut self, graph: &Graph, nodes: impl Iterator<Item = usize>) -> Result<()> {
        let frame_of_merge = |merge| graph.nodes[input_from(graph, merge, "Enter")?].string("frame_name").ok();
        let mut exits = vec![];
        for node in nodes {
            // No rule sees these ops when their branch or loop is rebuilt.
            if matches!(role(&graph.nodes[node]), "Enter" | "Merge" | "Switch" | "NextIteration" | "Exit") {
                let of_node =
                    |error: crate::Error| error.context(format_args!("node {}", graph.nodes[node].mentioned()));
                AttributesRead::default().require_all(&graph.nodes[node]).map_err(of_node)?;
            }
            match role(&graph.nodes[node]) {
                "Enter" => {
                    self.frames.entry(graph.nodes[node].string("frame_name")?.to_owned()).or_default().enters.push(node)
                }
                "Merge" if input_from(graph, node, "NextIteration").is_some() => {
                    let name = frame_of_merge(node)
                        .ok_or_else(|| error!(Invalid, "{} has no Enter", graph.nodes[node].mentioned()))?;
                    self.frames.entry(name.to_owned()).or_default().merges.push(node);
                }
                "Exit" => exits.push(node),
                _ => {}
            }
        }
        for exit in exits {
            let Some(switch) = input_from(graph, exit, "Switch") else { continue };
            let Some((merge, name)) =
                input_from(graph, switch, "Merge").and_then(|merge| Some((merge, frame_of_merge(merge)?)))
            else {
                continue;
            };
            if let Some(frame) = self.frames.get_mut(name)
                && let Ok(slot) = frame.merges.binary_search(&merge)
            {
                frame.exits.push((exit, slot));
                frame.condition = graph.nodes[switch].inputs.get(1).copied();
                self.frame_of_exit.insert(exit, name.to_owned());
            }
        }
        Ok(())
    }

    fn find_guards(&mut self, wiring: &Wiring, nodes: impl Iterator<Item = usize>) -> Result<()> {
        let graph = wiring.graph;
        let is_forward = |node: &usize| role(&graph.nodes[*node]) != "NextIteration";
        self.guards = vec![Rc::default(); graph.nodes.len()];
        let mut seen = vec![false; graph.nodes.len()];
        let mut stack: Vec<(usize, bool)> = nodes.map(|node| (node, false)).collect();
        while let Some((node, inputs_are_done)) = stack.pop() {
            if !inputs_are_done {
                if !std::mem::replace(&mut seen[node], true) {
                    stack.push((node, true));
                    stack.extend(wiring.predecessors(node).filter(is_forward).map(|input| (input, false)));
                }
                continue;
            }
            let inputs =
                graph.nodes[node].inputs.iter().filter(|&&edge| edge.node().is_none_or(|input| is_forward(&input)));
            let inputs: Vec<Vec<Guard>> = inputs.map(|&edge| self.guards_of(wiring, edge)).collect();
            let mut guards = inputs.concat();
            guards.sort_by_key(|guard| (guard.predicate.node(), edge_number(guard.predicate), guard.port));
            guards.dedup();
            if role(&graph.nodes[node]) == "Merge" {
                for ended in guards.extract_if(.., |guard| !inputs.iter().all(|input| input.contains(guard))) {
                    self.conditionals.entry(ended.predicate).or_default().merges.push(node);
                }
            }
            let controls = wiring.controls(node).filter(|_| !is_trigger(&graph.nodes[node]));
            for guard in controls.flat_map(|control| self.guards[control].iter()) {
                if guards.len() <= MAX_NESTING && !guards.contains(guard) {
                    guards.push(*guard);
                }
            }
            if guards.len() > MAX_NESTING {
                let name = &graph.nodes[node].name;
                bail!(Limit, "the conditionals around `{name}` nest deeper than the limit of {MAX_NESTING}");
            }
            self.guards[node] = guards.into();
            if let Some(predicate) = predicate(wiring, node) {
                self.conditionals.entry(predicate).or_default().branch_count =
                    graph.nodes[node].output_count().unwrap_or(2);
            }
        }
        for Conditional { merges, .. } in self.conditionals.values_mut() {
            merges.sort_unstable();
            merges.dedup();
        }
        Ok(())
    }

    pub fn node_guards(&self, node: usize) -> &[Guard] {
        self.guards.get(node).map_or(&[], |guards| guards)
    }

    /// The branches in which `edge` carries a value.
    pub fn guards_of(&self, wiring: &Wiring, edge: Edge) -> Vec<Guard> {
        let Some(node) = wiring.producer(edge) else { return vec![] };
        self.node_guards(node)
            .iter()
            .copied()
            .chain(predicate(wiring, node).map(|predicate| Guard { predicate, port: edge_number(edge) }))
            .collect()
    }

    pub fn decision(&self, predicate: Edge) -> Option<usize> {
        self.decided.get(&predicate).copied()
    }

    /// Takes one branch of a predicate that is undecided.
    pub fn decide(&mut self, predicate: Edge, port: usize) {
        self.decided.insert(predicate, port);
        self.decision_order.push(predicate);
    }

    pub fn decision_count(&self) -> usize {
        self.decision_order.len()
    }

    /// Keeps only the first `count` decisions.
    pub fn forget_decisions(&mut self, count: usize) {
        for predicate in self.decision_order.drain(count..) {
            self.decided.remove(&predicate);
        }
    }

    pub fn is_taken(&self, guard: &Guard) -> bool {
        self.decision(guard.predicate) == Some(guard.port)
    }

    /// Whether a decision rules one of `guards` out.
    pub fn is_dead(&self, guards: &[Guard]) -> bool {
        guards.iter().any(|guard| self.decision(guard.predicate).is_some_and(|taken| taken != guard.port))
    }

    /// Whether the current region runs only where `node` does.
    pub fn is_live(&self, node: usize) -> bool {
        self.node_guards(node).iter().all(|guard| self.is_taken(guard))
    }
}

/// The port of a `Switch` with `count` ports that a selector chooses. Any selector out of range chooses the last.
pub fn port_taken(selector: i64, count: usize) -> usize {
    usize::try_from(selector).unwrap_or(count).min(count.saturating_sub(1))
}

fn edge_number(edge: Edge) -> usize {
    let (Edge::Node { port: number, .. } | Edge::Arg(number)) = edge;
    number
}
