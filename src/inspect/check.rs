//! Whether a model is whole and well formed.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::modules::{CALL_MODULE, embedded};
use super::reach::{Cut, ops_of};
use super::variables::checkpoint_of;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{self, Module};
use crate::model::{Contents, Model};
use crate::source::Message;
use crate::tf::{self, Bundle, Edge, Graph, MetaGraph, Node, VARIABLE_OPS};

/// Whether a model is whole and well formed, and how much was checked.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Whether there is no problem.
    pub valid: bool,
    /// In the library, and in modules.
    pub functions: usize,
    /// TensorFlow nodes and StableHLO ops.
    pub ops: usize,
    /// Tensors of the checkpoint.
    pub tensors: usize,
    /// Embedded modules.
    pub modules: usize,
    /// Whether there was a fingerprint to compare the checkpoint with.
    pub fingerprint_checked: bool,
    /// Each names the damaged tensor, node or function.
    pub problems: Vec<String>,
}

pub fn check(model: &Model) -> Check {
    let mut check = Check::default();
    match &model.contents {
        Contents::StableHlo(module) => check.module(module, ""),
        Contents::Checkpoint(bundle) => drop(check.checkpoint(bundle)),
        Contents::TensorFlow(graphs) => {
            // The MetaGraphs of a model share its checkpoint.
            let damaged = check.files(&graphs[0]);
            for graph in graphs.iter() {
                check.meta_graph(graph, damaged.as_ref());
            }
        }
    }
    let mut seen = FxHashSet::default();
    check.problems.retain(|problem| seen.insert(problem.clone()));
    Check { valid: check.problems.is_empty(), ..check }
}

impl Check {
    fn record<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let first_line = |error: Error| error.to_string().split("\n  hint: ").next().unwrap_or_default().to_owned();
        outcome.map_err(|error| self.problems.push(first_line(error))).ok()
    }

    fn module(&mut self, module: &Module, place: &str) {
        self.functions += module.functions.len();
        self.ops += module.functions.iter().map(|function| ops_of(function).len()).sum::<usize>();
        self.problems.extend(ir::verify::problems(module).iter().map(|error| format!("{place}{}", error.message())));
    }

    /// Gives the keys of the damaged tensors.
    fn checkpoint<'b>(&mut self, bundle: &'b Bundle) -> FxHashSet<&'b str> {
        self.record(bundle.object_graph());
        let keys: Vec<&str> = bundle.entries().map(|(key, _)| key).collect();
        let outcomes: Vec<_> = keys.par_iter().map(|key| bundle.stored_parts(key).map(drop)).collect();
        self.tensors += keys.len();
        keys.into_iter()
            .zip(outcomes)
            .filter_map(|(key, outcome)| self.record(outcome).is_none().then_some(key))
            .collect()
    }

    /// Checks the checkpoint and the fingerprint. Gives the damaged keys, if there is a checkpoint to read.
    fn files<'m>(&mut self, model: &'m MetaGraph) -> Option<FxHashSet<&'m str>> {
        let fingerprint = self.record(model.fingerprint()).flatten().filter(|recorded| recorded.checkpoint_hash != 0);
        let damaged = self.record(checkpoint_of(model))?.map(|bundle| self.checkpoint(bundle))?;
        if let (Some(fingerprint), Some(index)) = (fingerprint, self.record(model.checkpoint_index())) {
            self.fingerprint_checked = true;
            if tf::fingerprint64(&index.data) != fingerprint.checkpoint_hash {
                let cause = "the checkpoint is not the one that fingerprint.pb records";
                self.problems.push(format!("{}: {cause}", index.path.display()));
            }
        }
        Some(damaged)
    }

    fn meta_graph(&mut self, model: &MetaGraph, damaged: Option<&FxHashSet<&str>>) -> Option<()> {
        let top = self.record(model.graph())?;
        self.graph(model, top, "");
        for name in self.record(model.function_names())? {
            self.functions += 1;
            if let Some(function) = self.record(model.function(name)) {
                self.graph(model, function, &format!("function `{name}`: "));
            }
        }
        for (name, signature) in &model.signatures {
            let cut = Cut::of_signature(model, signature);
            let Some(cut) = self.record(cut.map_err(|error| error.context(format_args!("signature `{name}`")))) else {
                continue;
            };
            for (key, edge) in cut.inputs.iter().chain(&cut.outputs) {
                self.problems
                    .extend(missing_port(top, *edge).map(|cause| format!("signature `{name}`: `{key}` {cause}")));
            }
        }
        let mut files: Vec<String> = self.record(model.asset_nodes())?.into_values().collect();
        files.sort();
        for file in files.iter().filter(|_| model.message == Message::SavedModel || model.dialect.is_some()) {
            self.record(model.folder.child("assets").read(file));
        }
        self.serving(model, top);
        let damaged = damaged?;
        let bundle = model.checkpoint().ok()?;
        for (index, node) in top.nodes.iter().enumerate().filter(|(_, node)| VARIABLE_OPS.contains(&&*node.op)) {
            match self.record(model.variable_key(index))? {
                Some((key, _)) if bundle.entry(key).is_none() => {
                    self.problems
                        .push(format!("the variable `{}` is missing from the checkpoint: no `{key}`", node.name));
                }
                Some((key, _)) if !damaged.contains(key) => match model.variable(index) {
                    // A variable of strings or variants has no numeric value to compare with its node.
                    Err(error) if error.kind() == ErrorKind::Unsupported => {}
                    outcome => drop(self.record(outcome)),
                },
                _ => {}
            }
        }
        Some(())
    }

    /// Finds the variables that a signature reads and TF Serving leaves without a value.
    fn serving(&mut self, model: &MetaGraph, top: &Graph) -> Option<()> {
        let mut unset = self.record(model.variables_that_need_python())?;
        let needed = Cut::of_all_signatures(model).needed(top, &[]);
        unset.retain(|&node| needed[node]);
        let first = &top.nodes[*unset.first()?].name;
        let others = if unset.len() > 1 { format!(" and {} more", unset.len() - 1) } else { String::new() };
        let remedy = match model.proto.object_graph_def.is_empty() {
            true => "save it with a main_op that initializes local variables",
            false => "write it with Keras's model.export",
        };
        self.problems.push(format!(
            "TF Serving cannot load this model: its signatures read `{first}`{others}, which only Python's loader gives a value; {remedy}"
        ));
        Some(())
    }

    fn graph(&mut self, model: &MetaGraph, graph: &Graph, place: &str) {
        self.ops += graph.nodes.len();
        for node in &graph.nodes {
            let faults = node_faults(model, graph, node).into_iter();
            self.problems.extend(faults.map(|fault| format!("{place}{} ({}) {fault}", node.mentioned(), node.op)));
            if node.op == CALL_MODULE {
                self.modules += 1;
                match embedded(node) {
                    Ok(module) => self.module(&module, &format!("{place}the module of `{}`: ", node.name)),
                    Err(error) => self.problems.push(format!("{place}{}", error.message())),
                }
            }
        }
        let results = graph.returns.iter().filter_map(|&edge| missing_port(graph, edge));
        self.problems.extend(results.map(|cause| format!("{place}a result {cause}")));
        self.problems.extend(on_cycle(graph).map(|node| format!("{place}`{}` is on a cycle", node.name)));
    }
}

fn missing_port(graph: &Graph, edge: Edge) -> Option<String> {
    let Edge::Node { node, port } = edge else { return None };
    let node = &graph.nodes[node];
    let count = node.output_count().ok()?;
    // A signature may name an op without outputs, to have it run.
    (port >= count.max(1)).then(|| format!("uses `{}:{port}`, but that node has {count} outputs", node.name))
}

fn node_faults(model: &MetaGraph, graph: &Graph, node: &Node) -> Vec<String> {
    let mut faults: Vec<String> = node.inputs.iter().filter_map(|&edge| missing_port(graph, edge)).collect();
    if let Some(count) = node.input_count().ok().filter(|&count| count != node.inputs.len()) {
        faults.push(format!("has {} inputs, not {count}", node.inputs.len()));
    }
    let named = node.function_attrs().into_iter().filter(|(attr, _)| !attr.starts_with('_'));
    let absent = named.map(|(_, function)| &function.name).filter(|f| !model.has_function(f) && !tf::is_registered(f));
    faults.extend(absent.map(|function| format!("calls the missing function `{function}`")));
    // A custom op is described in a SavedModel's list of ops, and a function in the library.
    if node.def.is_none() && node.op.starts_with("__") {
        faults.push(format!("calls the missing function `{}`", node.op));
    }
    faults
}

/// A node that depends on itself other than through a loop's `NextIteration`.
pub(super) fn on_cycle(graph: &Graph) -> Option<&Node> {
    let before = |node: usize| {
        let continues = graph.nodes[node].op.ends_with("NextIteration");
        graph.nodes[node].predecessors().filter(move |_| !continues)
    };
    let mut open = vec![false; graph.nodes.len()];
    let mut done = vec![false; graph.nodes.len()];
    let mut pending: Vec<(usize, bool)> = (0..graph.nodes.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, leaving)) = pending.pop() {
        if leaving {
            open[node] = false;
            done[node] = true;
        } else if open[node] {
            return Some(&graph.nodes[node]);
        } else if !done[node] {
            open[node] = true;
            pending.push((node, true));
            pending.extend(before(node).map(|earlier| (earlier, false)));
        }
    }
    None
}
