//! Makes a part of each step that a call needs.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::nesting::{Nesting, Tree};
use super::visibility::Visibility;
use super::wiring::{Role, Source, Wiring};
use super::{
    Flow, Kind, Mark, Node, Operand, Outlet, Part, PartId, ROOT, Structure, UsedWeight, ValueType, WeightDetail,
};
use super::{describe, tidy};
use crate::error::Result;
use crate::inspect::outline::{Link, Outline, Step, operand_slot};
use crate::inspect::stats::stats_in_bins;
use crate::inspect::variables::Weight;
use crate::model::{Model, Selection};
use crate::tensor::element_count;
use crate::tf;

const HISTOGRAM_BINS: usize = 32;

/// A structure that still has a level for each part of each name, and that knows its steps. A comparison marks it.
pub struct Assembly {
    /// Its parts are in the tree until it is finished.
    pub(super) structure: Structure,
    pub(super) tree: Tree,
    /// The part of each step. For a weight or a copy, that of the step which it is folded into.
    pub(super) part_of_step: Vec<Option<PartId>>,
    /// The class of each layer that Keras has described, by its name.
    keras_classes: FxHashMap<String, String>,
}

/// What is known of an outline before its parts are made.
struct Plan<'a> {
    outline: &'a Outline,
    wiring: &'a Wiring<'a>,
    visibility: Visibility,
    facts: &'a Facts,
    nodes: Vec<Option<&'a tf::Node>>,
}

impl Assembly {
    /// `outline` is of the selected computation, and its weights have their keys.
    pub fn new(
        model: &Model,
        selection: &Selection,
        outline: &Outline,
        weights: &[Weight],
        detail: WeightDetail,
    ) -> Result<Self> {
        let facts = Facts::of(model, selection, outline)?;
        let wiring = Wiring::of(outline);
        let plan = Plan {
            outline,
            wiring: &wiring,
            visibility: Visibility::of(outline, &wiring, |step| facts.obstacle(step).is_some()),
            facts: &facts,
            nodes: outline.nodes.iter().map(|step| tensorflow_node(facts.graph()?, outline, step)).collect(),
        };
        let mut assembly = Self {
            structure: Structure {
                path: model.path.clone(),
                signature: facts.computation.as_ref().and_then(|computation| computation.name.clone()),
                parts: vec![],
                weights: vec![],
                flows: vec![],
                counted_inputs: facts.counted_inputs.clone(),
                notes: facts.notes.clone(),
            },
            tree: Tree::new(),
            part_of_step: vec![None; outline.nodes.len()],
            keras_classes: facts.graph().map(describe::keras_classes).unwrap_or_default(),
        };
        assembly.add_boxes(&plan);
        assembly.add_folded(&plan);
        let used = assembly.add_operands(&plan, weights);
        assembly.add_flows(&plan);
        if detail == WeightDetail::Statistics {
            assembly.add_statistics(&used);
        }
        Ok(assembly)
    }

    fn add_boxes(&mut self, plan: &Plan) {
        let mut nesting = Nesting::new(plan.outline, plan.wiring, &plan.nodes);
        let mut states = FxHashMap::<PartId, usize>::default();
        for index in (0..plan.outline.nodes.len()).filter(|&step| plan.visibility.has_box(step)) {
            let step = &plan.outline.nodes[index];
            let own = plan.part(index);
            let tree = &mut self.tree;
            self.part_of_step[index] = Some(match plan.wiring.roles[index] {
                Role::Input => tree.add(ROOT, Part { kind: Kind::Input, label: own.name.clone(), ..own }),
                Role::Output => tree.add(ROOT, Part { kind: Kind::Output, label: own.name.clone(), ..own }),
                Role::Loop | Role::Module | Role::Composite => {
                    let part = nesting.runner_part(tree, index);
                    let Part { node, flops, obstacles, sequence, .. } = own;
                    tree.parts[part] =
                        Part { node, flops, obstacles, sequence, ..std::mem::take(&mut tree.parts[part]) };
                    part
                }
                Role::Branch => {
                    let branch = nesting.runner_part(tree, index);
                    tree.add(branch, Part { label: "result".into(), ..own })
                }
                Role::State => {
                    let runner = step.provenance.enclosure.and_then(|enclosure| plan.wiring.runners[enclosure]);
                    let parent = match runner.filter(|_| plan.wiring.last_values.contains_key(&index)) {
                        Some(runner) => nesting.runner_part(tree, runner),
                        None => nesting.place(tree, index).0,
                    };
                    let count = states.entry(parent).or_default();
                    *count += 1;
                    tree.add(parent, Part { kind: Kind::State, label: format!("state {count}"), ..own })
                }
                _ => {
                    let (parent, label) = nesting.place(tree, index);
                    // TensorFlow 1 has no node for a conditional, only a scope in which the branches merge.
                    if matches!(&*step.op, "Merge" | "RefMerge")
                        && parent != ROOT
                        && tree.parts[parent].kind == Kind::Scope
                    {
                        tree.parts[parent].kind = Kind::Branch;
                    }
                    tree.add(parent, Part { label: label.to_owned(), ..own })
                }
            });
        }
    }

    fn add_folded(&mut self, plan: &Plan) {
        for (index, host) in
            plan.visibility.hosts.iter().enumerate().filter(|(index, _)| !plan.visibility.has_box(*index))
        {
            let Some(host) = host.and_then(|host| self.part_of_step[host]) else { continue };
            if matches!(plan.wiring.roles[index], Role::Weight | Role::Plumbing) {
                let own = plan.facts.flops(&plan.outline.nodes[index]).unwrap_or(0);
                let part = &mut self.tree.parts[host];
                part.flops = part.flops.map(|flops| flops.saturating_add(own));
                // No box can show it, and it must not go unseen.
                if let (Some(why), Some(node)) = (plan.facts.obstacle(&plan.outline.nodes[index]), &mut part.node) {
                    node.obstacle.get_or_insert_with(|| format!("`{}`: {why}", plan.outline.nodes[index].own_name()));
                    part.obstacles = 1;
                }
                self.part_of_step[index] = Some(host);
            } else {
                self.part_of_step[index] = Some(self.tree.fold(host, plan.part(index)));
            }
        }
    }

    /// Also counts each weight for its first user. Gives the weights that are used, in the structure's order.
    fn add_operands<'w>(&mut self, plan: &Plan, weights: &'w [Weight]) -> Vec<&'w Weight<'w>> {
        let by_key: FxHashMap<&str, &Weight> = weights.iter().map(|weight| (weight.key.as_str(), weight)).collect();
        let mut positions = FxHashMap::default();
        let mut used = vec![];
        for (index, sources) in plan.wiring.operands.iter().enumerate() {
            let Some(user) = self.part_of_step[index].filter(|_| plan.wiring.roles[index].takes_operands()) else {
                continue;
            };
            let mut operands = vec![];
            for source in sources {
                let weight = source.step().and_then(|step| plan.outline.nodes[step].weight.as_deref());
                operands.push(match (source, weight.map(|key| by_key.get(key))) {
                    (_, Some(Some(&weight))) => Operand::Weight(*positions.entry(&weight.key).or_insert_with(|| {
                        let described = used_weight(weight);
                        let counted = &mut self.tree.parts[user].parameters;
                        *counted = counted.saturating_add(described.elements);
                        self.structure.weights.push(described);
                        used.push(weight);
                        used.len() - 1
                    })),
                    (Source::Step(link), None) => self.outlet(*link).map_or(Operand::Unknown, Operand::Tensor),
                    (Source::Literal(text), _) => Operand::Literal((*text).to_owned()),
                    _ => Operand::Unknown,
                });
            }
            if let Some(node) = &mut self.tree.parts[user].node {
                node.operands = operands;
            }
        }
        used
    }

    pub(super) fn outlet(&self, link: Link) -> Option<Outlet> {
        Some(Outlet { part: self.part_of_step[link.node]?, port: link.port })
    }

    fn add_flows(&mut self, plan: &Plan) {
        for Wire { from, to, is_carried } in wires(plan.wiring, &plan.visibility) {
            let flow = self.outlet(from).zip(self.part_of_step[to]).map(|(from, to)| Flow { from, to, is_carried });
            self.structure.flows.extend(flow);
        }
    }

    fn add_statistics(&mut self, used: &[&Weight]) {
        let of = |weight: &&Weight| Ok(weight.tensor()?.map(|tensor| stats_in_bins(&tensor, HISTOGRAM_BINS)));
        let all: Vec<Result<_>> = used.par_iter().with_max_len(1).map(of).collect();
        if let Some(error) = all.iter().find_map(|stats| stats.as_ref().err()) {
            self.structure.notes.push(format!("some weights cannot be read: {}", error.message()).into());
        }
        self.structure.weights.iter_mut().zip(all).for_each(|(weight, stats)| weight.stats = stats.ok().flatten());
    }

    /// Says what a comparison found of a step. One without a part of its own changes the one that it is folded into.
    pub fn mark_step(&mut self, step: usize, name: &str, mark: Mark, detail: Option<&str>) {
        let Some(part) = self.part_of_step[step].map(|part| &mut self.tree.parts[part]) else { return };
        if part.name == name && mark == Mark::Added {
            part.mark = Some(mark);
        } else {
            part.mark.get_or_insert(Mark::Changed);
        }
        part.changes.extend(detail.map(str::to_owned));
    }

    /// Marks each user of the weights that `change_of` says something of, given their keys. An added node is new
    /// with all its weights, even if one of them has taken over the key of another.
    pub fn mark_weights(&mut self, change_of: impl Fn(&str) -> Option<String>) {
        let changes: Vec<Option<String>> = self.structure.weights.iter().map(|weight| change_of(&weight.key)).collect();
        for part in self.tree.parts.iter_mut().filter(|part| part.mark != Some(Mark::Added)) {
            for operand in part.node.iter().flat_map(|node| &node.operands) {
                if let Operand::Weight(weight) = operand
                    && let Some(change) = &changes[*weight]
                {
                    part.mark.get_or_insert(Mark::Changed);
                    part.changes.push(change.clone());
                }
            }
        }
    }

    pub fn finish(mut self) -> Structure {
        self.tree.reunite_namesakes();
        let mut structure = Structure { parts: self.tree.parts, ..self.structure };
        tidy::tidy(&mut structure);
        describe::describe(&mut structure, &self.keras_classes);
        structure
    }
}

/// An edge that is drawn, between two steps that have boxes.
pub(super) struct Wire {
    pub from: Link,
    pub to: usize,
    pub is_carried: bool,
}

pub(super) fn wires(wiring: &Wiring, visibility: &Visibility) -> Vec<Wire> {
    let mut wires = vec![];
    for (user, sources) in wiring.operands.iter().enumerate() {
        let role = wiring.roles[user];
        let Some(host) = visibility.hosts[user] else { continue };
        if !role.takes_operands() {
            continue;
        }
        for (slot, source) in sources.iter().enumerate() {
            let Source::Step(from) = *source else { continue };
            // A folded step that reads data only wants its size, or checks it.
            let is_drawn = host == user || !visibility.carries_data[from.node];
            if is_drawn && visibility.has_box(from.node) && from.node != host {
                wires.push(Wire { from, to: host, is_carried: role == Role::State && slot > 0 });
            }
        }
    }
    wires
}

fn tensorflow_node<'m>(model: &'m tf::MetaGraph, outline: &Outline, step: &Step) -> Option<&'m tf::Node> {
    let index = step.provenance.node?;
    let graph = match step.provenance.enclosure {
        Some(enclosure) => model.function(&outline.enclosures[enclosure].function),
        None => model.graph(),
    };
    graph.ok()?.nodes.get(index).filter(|node| node.op == step.op)
}

fn used_weight(weight: &Weight) -> UsedWeight {
    let shape = weight.shape.iter().map(|&size| Some(size as i64)).collect();
    UsedWeight {
        name: weight.naming.name.clone(),
        key: weight.key.clone(),
        r#type: ValueType { dtype: weight.dtype.to_owned(), shape: Some(shape) },
        elements: element_count(&weight.shape).map_or(u64::MAX, |count| count as u64),
        stats: None,
    }
}

/// The part of a step as far as the step itself says.
pub(super) fn plain_part(step: &Step, sequence: usize) -> Part {
    let attributes = step.attrs.iter().filter(|(name, _)| operand_slot(name).is_none());
    let attributes = attributes.map(|(name, value)| (name.clone(), value.clone())).collect();
    let name = step.own_name();
    Part {
        label: name.rsplit('/').next().unwrap_or(name).to_owned(),
        name: name.to_owned(),
        node: Some(Node { name: name.to_owned(), op: step.op.clone(), attributes, ..Node::default() }),
        flops: Some(0),
        sequence,
        ..Part::default()
    }
}

impl Plan<'_> {
    fn part(&self, index: usize) -> Part {
        let step = &self.outline.nodes[index];
        let mut part = plain_part(step, index);
        let obstacle = self.facts.obstacle(step).cloned();
        part.obstacles = usize::from(obstacle.is_some());
        part.flops = self.facts.flops(step);
        let function = step.provenance.enclosure.map(|own| self.outline.enclosures[own].function.clone());
        let outputs = match self.wiring.last_values.get(&index) {
            Some(last) => vec![self.outputs(last.node).get(last.port).cloned().flatten()],
            None => self.outputs(index),
        };
        part.node = part.node.map(|node| Node { function, outputs, obstacle, ..node });
        part
    }

    fn outputs(&self, step: usize) -> Vec<Option<ValueType>> {
        self.facts.outputs(&self.outline.nodes[step], self.nodes[step])
    }
}
