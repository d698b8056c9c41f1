//! One run of a graph or of a function's body: what its nodes have given so far.

use std::ops::Deref;
use std::rc::Rc;

use super::dataflow::Dataflow;
use super::demand::Demand;
use super::item::Item;
use super::names::CallPath;
use super::wiring::Wiring;
use crate::error::Result;
use crate::tf::Edge;

/// Dereferences to its graph's wiring.
pub struct Activation<'a> {
    wiring: Wiring<'a>,
    pub path: CallPath,
    pub demand: Demand,
    pub dataflow: Dataflow,
    args: Vec<Item>,
    outputs: Vec<Option<Rc<[Item]>>>,
    /// The nodes in the order in which they got their outputs, so that a region's can be forgotten.
    trail: Vec<usize>,
    /// The nodes that wait for their inputs.
    pub waiting: Vec<bool>,
}

/// What a node needs next.
pub enum Step {
    /// These nodes first, and then to be asked again.
    After(Vec<usize>),
    Done,
}

impl<'a> Deref for Activation<'a> {
    type Target = Wiring<'a>;

    fn deref(&self) -> &Wiring<'a> {
        &self.wiring
    }
}

impl<'a> Activation<'a> {
    pub fn new(wiring: Wiring<'a>, path: CallPath, args: Vec<Item>, demand: Demand) -> Result<Self> {
        let dataflow = Dataflow::of(&wiring, &demand)?;
        let outputs = vec![None; wiring.graph.nodes.len()];
        let waiting = vec![false; wiring.graph.nodes.len()];
        Ok(Self { wiring, path, demand, dataflow, args, outputs, trail: vec![], waiting })
    }

    pub fn is_done(&self, node: usize) -> bool {
        self.outputs[node].is_some()
    }

    /// Empty until the node is done.
    pub fn outputs_of(&self, node: usize) -> &[Item] {
        self.outputs[node].as_deref().unwrap_or_default()
    }

    pub fn set(&mut self, node: usize, outputs: impl Into<Rc<[Item]>>) {
        self.outputs[node] = Some(outputs.into());
        self.trail.push(node);
    }

    /// Runs `inside`, and then forgets the values and decisions that it made.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let done_before = self.trail.len();
        let decided_before = self.dataflow.decision_count();
        let result = inside(self);
        for node in self.trail.drain(done_before..) {
            self.outputs[node] = None;
        }
        self.dataflow.forget_decisions(decided_before);
        result
    }

    pub fn item(&self, edge: Edge) -> Result<Item> {
        let item = self.fed.get(&edge).or_else(|| match edge {
            Edge::Arg(index) => self.args.get(index),
            Edge::Node { node, port } => {
                let outputs = self.outputs[node].as_deref()?;
                // An unknown op has any number of outputs, all blocked.
                outputs.get(port).or(outputs.first().filter(|first| first.blocked().is_some()))
            }
        });
        item.cloned().ok_or_else(|| error!(Invalid, "there is no tensor `{}`", self.name_of(edge)))
    }

    pub fn name_of(&self, edge: Edge) -> String {
        self.path.name_of_edge(self.graph, edge)
    }

    /// The step that finishes `nodes`, unless they all are finished.
    pub fn unfinished(&self, nodes: impl IntoIterator<Item = usize>) -> Option<Step> {
        let missing: Vec<usize> = nodes.into_iter().filter(|&node| !self.is_done(node)).collect();
        (!missing.is_empty()).then_some(Step::After(missing))
    }
}
