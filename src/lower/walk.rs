//! The walk: lowers each node that the targets need, after its inputs.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::activation::{Activation, Step};
use super::context::{Context, Walk};
use super::demand::{self, Demand};
use super::item::Item;
use super::names::{CallPath, Place};
use super::options::{Form, Options, Purpose};
use super::wiring::Wiring;
use super::{conditionals, frames, node, survey};
use crate::error::Result;
use crate::ir::Value;
use crate::ir::builder::Builder;
use crate::limits::MAX_CALL_DEPTH;
use crate::tf::{Edge, Graph, MetaGraph};

/// Passing on this many inputs and outputs takes about as long as emitting an op.
const ITEMS_PER_OP: usize = 4;

struct Walker<'a> {
    context: &'a Context<'a>,
    /// By the chain of calls that leads to each graph.
    cuts: FxHashMap<Vec<usize>, Cuts>,
    /// The value of each output, once the walk has passed it.
    fetched: RefCell<Vec<Item>>,
}

/// Where the inputs and outputs cut one graph.
#[derive(Clone, Default)]
struct Cuts {
    fed: FxHashMap<Edge, Item>,
    /// Each with its position among the outputs.
    fetches: Vec<(Edge, usize)>,
    /// The calls inside which an output is.
    calls: Vec<usize>,
}

/// A tensor that is given, and what it now stands for.
pub struct Feed {
    pub place: Place,
    pub item: Item,
}

/// Runs the ops that a loader runs, since they may give variables their values.
pub fn initialize(context: &Context) -> Result<()> {
    let init_ops = context.model.init_ops();
    if !init_ops.is_empty() {
        Walker::new(context).run(context.model.graph()?, CallPath::top_level(), vec![], &[], &init_ops)?;
        // What loading meets says nothing of a call.
        context.take_findings();
    }
    Ok(())
}

/// What the tensors at `outputs` stand for, given `feeds`.
pub fn fetch(context: &Context, feeds: &[Feed], outputs: &[Place]) -> Result<Vec<Item>> {
    let mut cuts = FxHashMap::<Vec<usize>, Cuts>::default();
    for Feed { place, item } in feeds {
        cuts.entry(place.chain.clone()).or_default().fed.insert(place.edge(), item.clone());
    }
    for (position, place) in outputs.iter().enumerate() {
        for (depth, &call) in place.chain.iter().enumerate() {
            cuts.entry(place.chain[..depth].to_vec()).or_default().calls.push(call);
        }
        cuts.entry(place.chain.clone()).or_default().fetches.push((place.edge(), position));
    }
    let walker = Walker { context, cuts, fetched: RefCell::new(vec![Item::Absent; outputs.len()]) };
    walker.run(context.model.graph()?, CallPath::top_level(), vec![], &[], &[])?;
    Ok(walker.fetched.into_inner())
}

impl<'a> Walker<'a> {
    /// A walk that no input or output cuts.
    fn new(context: &'a Context<'a>) -> Self {
        Self { context, cuts: FxHashMap::default(), fetched: RefCell::default() }
    }

    /// Runs `graph` far enough to give `edges` and to run `nodes`.
    fn run(
        &self,
        graph: &Graph,
        path: CallPath,
        args: Vec<Item>,
        edges: &[Edge],
        nodes: &[usize],
    ) -> Result<Vec<Item>> {
        let Cuts { fed, fetches, calls } =
            path.chain.as_ref().and_then(|chain| self.cuts.get(chain)).cloned().unwrap_or_default();
        let wiring = Wiring { graph, fed };
        let nodes = [nodes, &calls].concat();
        let all_edges: Vec<Edge> = edges.iter().copied().chain(fetches.iter().map(|&(edge, _)| edge)).collect();
        let captured = (0..graph.nodes.len()).flat_map(|node| self.read_by_gradient(graph, node));
        let demand =
            Demand::of(graph, &[all_edges.clone(), captured.collect()].concat(), &nodes, |edge| wiring.is_fed(edge));
        let targets: Vec<usize> = all_edges.iter().filter_map(|&edge| wiring.producer(edge)).chain(nodes).collect();

        let mut activation = Activation::new(wiring, path, args, demand)?;
        self.evaluate(&mut activation, &targets)?;
        for (edge, position) in fetches {
            self.fetched.borrow_mut()[position] = self.context.value_of(&activation, edge)?;
        }
        edges.iter().map(|&edge| self.context.value_of(&activation, edge)).collect()
    }

    /// The tensors that a node needs beyond its inputs, if the graph is going to be differentiated.
    fn read_by_gradient(&self, graph: &Graph, node: usize) -> Vec<Edge> {
        if !self.context.b.records_gradients() {
            return vec![];
        }
        self.context.custom_gradients.captured_edges(graph, &graph.nodes[node])
    }

    fn step(&self, activation: &mut Activation, node: usize) -> Result<Step> {
        match &*activation.graph.nodes[node].op {
            "Merge" | "RefMerge" | "ControlTrigger" => return conditionals::merge(self, activation, node),
            "Exit" | "RefExit" => return frames::exit(self, activation, node),
            _ => {}
        }
        let captured =
            self.read_by_gradient(activation.graph, node).into_iter().filter_map(|edge| activation.producer(edge));
        if let Some(step) = activation.unfinished(activation.predecessors(node).chain(captured)) {
            return Ok(step);
        }
        let outputs = node::lower(self, activation, node)?;
        self.context.b.charge((outputs.len() + activation.graph.nodes[node].inputs.len()) / ITEMS_PER_OP);
        activation.set(node, outputs);
        Ok(Step::Done)
    }
}

impl Walk for Walker<'_> {
    fn context(&self) -> &Context<'_> {
        self.context
    }

    /// Uses a stack of its own, as graphs are deep.
    fn evaluate(&self, activation: &mut Activation, targets: &[usize]) -> Result<()> {
        let mut stack: Vec<usize> = targets.iter().rev().copied().collect();
        while let Some(&node) = stack.last() {
            self.context.b.spend()?;
            activation.waiting[node] = false;
            if activation.is_done(node) {
                survey::record(self.context.b, activation, node);
                stack.pop();
            } else if let Step::After(missing) = self.step(activation, node)? {
                activation.waiting[node] = true;
                if let Some(&again) = missing.iter().find(|&&other| activation.waiting[other]) {
                    bail!(Invalid, "the graph has a cycle through {}", activation.graph.nodes[again].mentioned());
                }
                stack.extend(missing.into_iter().rev());
            }
        }
        Ok(())
    }

    fn call(&self, name: &str, path: CallPath, args: Vec<Item>, wanted: &[bool]) -> Result<Vec<Item>> {
        if path.functions.len() > MAX_CALL_DEPTH {
            bail!(Limit, "calls nest deeper than the limit of {MAX_CALL_DEPTH}; `{name}` may be recursive");
        }
        let function = self.context.model.function(name)?;
        let takes = function.args.len();
        let gives = function.returns.len();
        ensure!(args.len() == takes, "the function `{name}` takes {takes} arguments, not {}", args.len());
        ensure!(wanted.len() == gives, "the function `{name}` gives {gives} results, not {}", wanted.len());
        self.context.b.charge_bytes(path.bytes());
        self.context.charge_for_scanning(function);
        let returns = demand::wanted_returns(function, wanted);
        let mut results = self.run(function, path, args, &returns, &demand::effects(function))?.into_iter();
        let result = |&is_wanted: &bool| if is_wanted { results.next().unwrap_or(Item::Absent) } else { Item::Absent };
        Ok(wanted.iter().map(result).collect())
    }

    fn call_on_tensors(&self, name: &str, path: CallPath, args: &[Value]) -> Result<Vec<Value>> {
        let wanted = vec![true; self.context.model.function(name)?.returns.len()];
        let results = self.call(name, path, args.iter().copied().map(Item::Tensor).collect(), &wanted)?;
        let blocked: Vec<_> = results.iter().filter_map(Item::blocked).collect();
        if !blocked.is_empty() {
            return Err(self.context.obstacles.refusal(&blocked));
        }
        results.iter().map(Item::tensor).collect()
    }

    fn call_apart(&self, b: &Builder, name: &str, path: CallPath, args: &[Value]) -> Result<Vec<Value>> {
        let Context { model, options, linked, .. } = *self.context;
        // The other function's arguments are fixed, so it keeps its weights.
        let purpose = Purpose::Write(Form { weights_apart: false, ..options.form() });
        let context = Context::new(model, Options { purpose, ..options }, b, linked);
        Walker::new(&context).call_on_tensors(name, path, args)
    }

    fn call_definition(
        &self,
        op: &str,
        library: &MetaGraph,
        name: &str,
        path: CallPath,
        args: &[Value],
    ) -> Result<Vec<Value>> {
        self.context.inside_definition(op, library, |context| Walker::new(context).call_on_tensors(name, path, args))
    }
}
