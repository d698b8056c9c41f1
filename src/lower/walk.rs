//! The walk: lowers each node that the targets need, after its inputs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Options;
use super::dataflow::Dataflow;
use super::demand::{self, Demand};
use super::item::Item;
use super::names::CallPath;
use super::obstacles::Obstacles;
use super::variables::Variables;
use crate::error::Result;
use crate::ir::Value;
use crate::ir::builder::Builder;
use crate::limits::MAX_CALL_DEPTH;
use crate::passes::Linked;
use crate::tf::{Edge, Graph, MetaGraph};

/// What all calls of one import share.
pub struct Walker<'a> {
    pub model: &'a MetaGraph,
    pub options: &'a Options,
    pub b: &'a Builder,
    pub linked: &'a Linked,
    pub variables: Variables,
    pub obstacles: Obstacles,
    /// By the chain of calls that leads to each graph.
    pub cuts: FxHashMap<Vec<usize>, Cuts>,
    /// The value of each output, once the walk has passed it.
    pub fetched: RefCell<Vec<Item>>,
    /// The tensors that [`Options::taps`] asks for, by name.
    pub tapped: RefCell<Vec<(String, Value)>>,
    /// Ops that were left out because they compute no value that is needed.
    pub dropped_effects: RefCell<BTreeSet<String>>,
    pub dropped_checks: Cell<bool>,
}

/// Where the inputs and outputs cut one graph.
#[derive(Clone, Default)]
pub struct Cuts {
    pub fed: FxHashMap<Edge, Item>,
    /// Each with its position among the outputs.
    pub fetches: Vec<(Edge, usize)>,
    /// The calls inside which an output is.
    pub calls: Vec<usize>,
}

/// One run of a graph or of a function's body.
pub struct Activation<'a> {
    pub graph: &'a Graph,
    pub path: CallPath,
    pub demand: Demand,
    pub dataflow: Dataflow,
    args: Vec<Item>,
    fed: FxHashMap<Edge, Item>,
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

impl Activation<'_> {
    pub fn is_done(&self, node: usize) -> bool {
        self.outputs[node].is_some()
    }

    pub fn is_fed(&self, edge: Edge) -> bool {
        self.fed.contains_key(&edge)
    }

    pub fn set(&mut self, node: usize, outputs: impl Into<Rc<[Item]>>) {
        self.outputs[node] = Some(outputs.into());
        self.trail.push(node);
    }

    /// Runs `inside`, and then forgets the values and decisions that it made.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (values, decisions) = (self.trail.len(), self.dataflow.decision_count());
        let result = inside(self);
        self.trail.drain(values..).for_each(|node| self.outputs[node] = None);
        self.dataflow.forget_decisions(decisions);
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

    /// The node that computes `edge`, unless it is fed.
    pub fn producer(&self, edge: Edge) -> Option<usize> {
        edge.node().filter(|_| !self.is_fed(edge))
    }

    pub fn controls(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.nodes[node].controls.iter().copied().filter(|&node| !self.is_fed(Edge::Node { node, port: 0 }))
    }

    /// The nodes that must run before `node`.
    pub fn predecessors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.nodes[node].inputs.iter().filter_map(|&edge| self.producer(edge)).chain(self.controls(node))
    }

    pub fn unfinished(&self, nodes: impl IntoIterator<Item = usize>) -> Option<Step> {
        let missing: Vec<usize> = nodes.into_iter().filter(|&node| !self.is_done(node)).collect();
        (!missing.is_empty()).then_some(Step::After(missing))
    }
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a MetaGraph, options: &'a Options, b: &'a Builder, linked: &'a Linked) -> Self {
        let (variables, obstacles, cuts, fetched, tapped, dropped_effects, dropped_checks) = Default::default();
        Self { model, options, b, linked, variables, obstacles, cuts, fetched, tapped, dropped_effects, dropped_checks }
    }

    /// Runs `graph` far enough to give `edges` and to run `nodes`.
    pub fn run(
        &self,
        graph: &'a Graph,
        path: CallPath,
        args: Vec<Item>,
        edges: &[Edge],
        nodes: &[usize],
    ) -> Result<Vec<Item>> {
        let Cuts { fed, fetches, calls } =
            path.chain.as_ref().and_then(|chain| self.cuts.get(chain)).cloned().unwrap_or_default();
        let nodes = [nodes, &calls].concat();
        let all_edges: Vec<Edge> = edges.iter().copied().chain(fetches.iter().map(|fetch| fetch.0)).collect();
        let count = graph.nodes.len();
        let demand = Demand::of(graph, &all_edges, &nodes, |edge| fed.contains_key(&edge));
        let (outputs, waiting) = (vec![None; count], vec![false; count]);
        let mut activation = Activation {
            graph,
            path,
            demand,
            dataflow: Dataflow::default(),
            args,
            fed,
            outputs,
            trail: vec![],
            waiting,
        };
        activation.dataflow = Dataflow::of(&activation)?;
        let targets: Vec<usize> = all_edges.iter().filter_map(|&edge| activation.producer(edge)).chain(nodes).collect();
        self.evaluate(&mut activation, &targets)?;
        for (edge, position) in fetches {
            self.fetched.borrow_mut()[position] = self.dereferenced(activation.item(edge)?);
        }
        edges.iter().map(|&edge| Ok(self.dereferenced(activation.item(edge)?))).collect()
    }

    /// Inlines a function. A result that is not `wanted` is absent.
    pub fn call(&self, name: &str, path: CallPath, args: Vec<Item>, wanted: &[bool]) -> Result<Vec<Item>> {
        if path.functions.len() > MAX_CALL_DEPTH {
            bail!(Limit, "calls nest deeper than the limit of {MAX_CALL_DEPTH}; `{name}` may be recursive");
        }
        let function = self.model.function(name)?;
        let (takes, gives) = (function.args.len(), function.returns.len());
        ensure!(args.len() == takes, "the function `{name}` takes {takes} arguments, not {}", args.len());
        ensure!(wanted.len() == gives, "the function `{name}` gives {gives} results, not {}", wanted.len());
        self.b.charge_bytes(path.bytes());
        self.charge_for_scanning(function);
        let returns = demand::wanted_returns(function, wanted);
        let mut results = self.run(function, path, args, &returns, &demand::effects(function))?.into_iter();
        Ok(wanted.iter().map(|&wanted| wanted.then(|| results.next()).flatten().unwrap_or(Item::Absent)).collect())
    }

    /// Counts a pass over all of a function, which may be far larger than the part that is lowered.
    pub fn charge_for_scanning(&self, function: &Graph) {
        self.b.charge((function.nodes.len() + function.args.len() + function.returns.len()) / 64);
    }

    /// Gives each of `targets` its outputs. Uses a stack of its own, as graphs are deep.
    pub fn evaluate(&self, activation: &mut Activation<'a>, targets: &[usize]) -> Result<()> {
        let mut stack: Vec<usize> = targets.iter().rev().copied().collect();
        while let Some(&node) = stack.last() {
            self.b.spend()?;
            activation.waiting[node] = false;
            if activation.is_done(node) {
                stack.pop();
            } else if let Step::After(missing) = self.step(activation, node)? {
                activation.waiting[node] = true;
                if let Some(&again) = missing.iter().find(|&&other| activation.waiting[other]) {
                    bail!(Invalid, "the graph has a cycle through `{}`", activation.graph.nodes[again].name);
                }
                stack.extend(missing.into_iter().rev());
            }
        }
        Ok(())
    }

    fn step(&self, activation: &mut Activation<'a>, node: usize) -> Result<Step> {
        match &*activation.graph.nodes[node].op {
            "Merge" | "RefMerge" | "ControlTrigger" => return self.merge(activation, node),
            "Exit" | "RefExit" => return self.exit(activation, node),
            _ => {}
        }
        if let Some(step) = activation.unfinished(activation.predecessors(node)) {
            return Ok(step);
        }
        let outputs = self.lower_node(activation, node)?;
        self.b.charge((outputs.len() + activation.graph.nodes[node].inputs.len()) / 4);
        activation.set(node, outputs);
        Ok(Step::Done)
    }
}
