//! Which nodes and functions a signature, or any other starting point, leads to.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Result;
use crate::ir::{Attr, Function, Module, Op};
use crate::model::{self, Port, Selection};
use crate::tf::{Edge, Graph, MetaGraph, Node, Signature, TensorSpec};

/// The fed and fetched tensors of the top-level graph, by key. A composite value's parts are `key/0`, `key/1`…
#[derive(Default)]
pub struct Cut {
    pub inputs: Vec<(String, Edge)>,
    pub outputs: Vec<(String, Edge)>,
}

impl Cut {
    pub fn of_signature(model: &MetaGraph, signature: &Signature) -> Result<Self> {
        let graph = model.graph()?;
        let edges = |specs: &BTreeMap<String, TensorSpec>| {
            let mut edges = Vec::new();
            for (key, spec) in specs {
                let parts = spec.components.iter().enumerate().map(|(index, name)| (format!("{key}/{index}"), name));
                for (key, name) in spec.tensor.iter().map(|name| (key.clone(), name)).chain(parts) {
                    let edge = graph.tensor(name).map_err(|error| error.context(format_args!("`{key}`")));
                    edges.push((key, edge.map_err(|error| error.in_file(&model.path))?));
                }
            }
            Ok::<_, crate::Error>(edges)
        };
        Ok(Self { inputs: edges(&signature.inputs)?, outputs: edges(&signature.outputs)? })
    }

    /// The outputs of every signature that is well formed, with nothing fed.
    pub fn of_all_signatures(model: &MetaGraph) -> Self {
        let cuts = model.signatures.values().filter_map(|signature| Self::of_signature(model, signature).ok());
        Self { inputs: vec![], outputs: cuts.flat_map(|cut| cut.outputs).collect() }
    }

    /// The selected signature or tensors; without signatures, the placeholders and unconsumed nodes.
    pub fn selected(model: &MetaGraph, selection: &Selection) -> Result<Self> {
        let select = || {
            if selection.inputs.is_none() && selection.outputs.is_none() && !model.signatures.is_empty() {
                return Self::of_signature(model, model::signature(model, selection.signature.as_deref())?);
            }
            let graph = model.graph()?;
            let (inputs, outputs) = model::graph_ports(model, selection)?;
            let edge = |port: Port| match graph.tensor(&port.tensor) {
                Ok(edge) => Ok((port.key, edge)),
                Err(_) => Err(error!(Usage, "`{}` is inside a function", port.key)
                    .hint("this command cuts only the top-level graph")),
            };
            let edges = |ports: Vec<Port>| ports.into_iter().map(edge).collect::<Result<Vec<_>>>();
            let mut cut = Self { inputs: edges(inputs)?, outputs: edges(outputs)? };
            if selection.outputs.is_none() && model.signatures.is_empty() {
                let saver = saver_nodes(model)?;
                cut.outputs.retain(|(_, edge)| !edge.node().is_some_and(|node| saver.contains(&node)));
            }
            Ok(cut)
        };
        select().map_err(|error: crate::Error| error.in_file(&model.path))
    }

    /// Which top-level nodes run for the outputs and for the nodes in `also`.
    pub fn needed(&self, graph: &Graph, also: &[usize]) -> Vec<bool> {
        let fed: FxHashSet<Edge> = self.inputs.iter().map(|(_, edge)| *edge).collect();
        let outputs = self.outputs.iter().filter(|(_, edge)| !fed.contains(edge)).filter_map(|(_, edge)| edge.node());
        ancestors(graph, outputs.chain(also.iter().copied()).collect(), &fed)
    }
}

/// The nodes through which a saver is run: those that the MetaGraph names, and any that waits for a save.
pub fn saver_nodes(model: &MetaGraph) -> Result<FxHashSet<usize>> {
    let graph = model.graph()?;
    let named = model.proto.saver_def.iter().flat_map(|saver| [&saver.save_tensor_name, &saver.restore_op_name]);
    let saves = |&node: &usize| super::effects::is_save(&graph.nodes[node].op);
    let waits = |&node: &usize| graph.nodes[node].op == "Identity" && graph.nodes[node].controls.iter().any(saves);
    Ok(named.filter_map(|name| graph.tensor(name).ok()?.node()).chain((0..graph.nodes.len()).filter(waits)).collect())
}

fn ancestors(graph: &Graph, mut pending: Vec<usize>, fed: &FxHashSet<Edge>) -> Vec<bool> {
    let mut needed = vec![false; graph.nodes.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut needed[index], true) {
            let node = &graph.nodes[index];
            pending.extend(node.inputs.iter().filter(|edge| !fed.contains(edge)).filter_map(|edge| edge.node()));
            pending.extend(&node.controls);
        }
    }
    needed
}

/// The functions of the library that a node may run.
pub fn callees<'m>(model: &MetaGraph, node: &'m Node) -> Vec<&'m str> {
    let named = node.functions();
    named.chain([node.op.as_str()]).filter(|name| model.has_function(name)).collect()
}

/// The top-level graph, then every function of the library by name.
pub fn all_graphs(model: &MetaGraph) -> Result<Vec<&Graph>> {
    [model.graph()].into_iter().chain(model.function_names()?.map(|name| model.function(name))).collect()
}

/// For the top-level graph and each function that is reached, which of its nodes may run.
pub struct Reached<'m> {
    /// In the order of discovery.
    graphs: Vec<(&'m Graph, Vec<bool>)>,
    functions: FxHashMap<&'m str, usize>,
}

impl<'m> Reached<'m> {
    /// Starts from some top-level nodes and some functions.
    pub fn new(model: &'m MetaGraph, top_level: Vec<bool>, functions: &[&str]) -> Result<Self> {
        let mut reached = Self { graphs: vec![(model.graph()?, top_level)], functions: FxHashMap::default() };
        functions.iter().try_for_each(|name| reached.enter(model, name))?;
        let mut next = 0;
        while let Some((graph, needed)) = reached.graphs.get(next) {
            let called: Vec<_> = marked(graph, needed).flat_map(|node| callees(model, node)).collect();
            called.into_iter().try_for_each(|name| reached.enter(model, name))?;
            next += 1;
        }
        Ok(reached)
    }

    pub fn from_cut(model: &'m MetaGraph, cut: &Cut) -> Result<Self> {
        Self::new(model, cut.needed(model.graph()?, &[]), &[])
    }

    fn enter(&mut self, model: &'m MetaGraph, name: &str) -> Result<()> {
        if self.functions.contains_key(name) {
            return Ok(());
        }
        let graph = model.function(name)?;
        // TensorFlow keeps a function's ops with effects even if no result needs them.
        let effects = (0..graph.nodes.len()).filter(|&node| super::effects::may_act(&graph.nodes[node]));
        let roots = graph.returns.iter().filter_map(|edge| edge.node()).chain(graph.control_returns.iter().copied());
        self.functions.insert(&graph.name, self.graphs.len());
        self.graphs.push((graph, ancestors(graph, roots.chain(effects).collect(), &FxHashSet::default())));
        Ok(())
    }

    /// Each graph with its nodes that may run.
    pub fn graphs(&self) -> impl Iterator<Item = (&'m Graph, Vec<&'m Node>)> {
        self.graphs.iter().map(|(graph, needed)| (*graph, marked(graph, needed).collect()))
    }

    pub fn contains(&self, graph: &Graph, node: usize) -> bool {
        let is_top_level = std::ptr::eq(graph, self.graphs[0].0);
        let position = if is_top_level { Some(&0) } else { self.functions.get(graph.name.as_str()) };
        position.is_some_and(|&position| self.graphs[position].1[node])
    }
}

fn marked<'m>(graph: &'m Graph, marks: &[bool]) -> impl Iterator<Item = &'m Node> {
    graph.nodes.iter().zip(marks).filter(|(_, marked)| **marked).map(|(node, _)| node)
}

/// Every op of a function, those in regions included.
pub fn ops_of(function: &Function) -> Vec<&Op> {
    let mut ops = Vec::new();
    function.body.walk(&mut |op| ops.push(op));
    ops
}

/// The symbols in an op's attributes, each with the attribute's name.
pub fn symbols(op: &Op) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for (name, attr) in op.attrs.iter() {
        let items = if let Attr::Array(items) = attr { items.iter().collect() } else { vec![attr] };
        // The programs of `interpreter.run_parallel` are a list of lists.
        for item in items.into_iter().flat_map(|item| match item {
            Attr::Array(inner) => inner.as_slice(),
            item => std::slice::from_ref(item),
        }) {
            if let Attr::Symbol(symbol) = item {
                found.push((name, &**symbol));
            }
        }
    }
    found
}

pub fn functions_by_name(module: &Module) -> FxHashMap<&str, &Function> {
    module.functions.iter().map(|function| (&*function.name, function)).collect()
}

/// The function named `entry` and all that it may call, in the order of discovery.
pub fn module_functions<'m>(module: &'m Module, entry: &str) -> Vec<&'m Function> {
    reached_functions(&functions_by_name(module), entry)
}

pub fn reached_functions<'m>(by_name: &FxHashMap<&str, &'m Function>, entry: &str) -> Vec<&'m Function> {
    let mut found: Vec<&Function> = by_name.get(entry).copied().into_iter().collect();
    let mut seen = BTreeSet::from([entry]);
    let mut next = 0;
    while let Some(&function) = found.get(next) {
        let called = ops_of(function).into_iter().flat_map(symbols).filter(|(_, name)| seen.insert(name));
        found.extend(called.filter_map(|(_, name)| by_name.get(name)));
        next += 1;
    }
    found
}
