//! The outline of a TensorFlow graph: where it starts and ends, and what loading adds.

mod nodes;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::resources::Resources;
use super::{ASSET, CAPTURES, FETCHABLE, INPUT, ON_LOAD, ON_PYTHON_LOAD, OUTPUT};
use super::{Draft, Link, Outline, Role, Step, faults, text};
use crate::error::Result;
use crate::inspect::exported::{Capture, Trace};
use crate::inspect::reach::{Cut, saver_nodes};
use crate::ir::survey::Site;
use crate::model::Selection;
use crate::tf::{Edge, Graph, MetaGraph, Node, Signature};

/// One use of a graph.
struct Instance<'m> {
    graph: &'m Graph,
    args: Vec<Link>,
    /// The node that takes the function's results and waits for its effects.
    target: usize,
    /// What the ops with state wait for.
    gate: Option<Link>,
    prefix: Arc<str>,
    /// How many calls, and how many loop or branch bodies, are around it.
    calls: usize,
    bodies: usize,
    site: Site,
    enclosure: Option<usize>,
}

impl<'m> Instance<'m> {
    fn outermost(graph: &'m Graph) -> Self {
        let site = Site::default();
        Self {
            graph,
            args: vec![],
            target: 0,
            gate: None,
            prefix: "".into(),
            calls: 0,
            bodies: 0,
            site,
            enclosure: None,
        }
    }
}

enum Work<'m> {
    Enter(Instance<'m>),
    Leave(&'m str),
}

struct Builder<'m> {
    model: &'m MetaGraph,
    draft: Draft,
    pending: Vec<Work<'m>>,
    /// The functions that are being expanded, each with its depth.
    active: FxHashMap<&'m str, usize>,
    /// The functions that were expanded at least once.
    expanded: FxHashSet<&'m str>,
    resources: Resources<'m>,
    /// The `Input` node that stands for each tensor that is fed.
    fed: FxHashMap<Edge, Link>,
    /// Which top-level nodes were added. Each has its own index as its position in the draft.
    is_added: Vec<bool>,
    /// Whether some function is compiled by XLA, whose arithmetic is not that of TensorFlow's kernels.
    is_compiled: bool,
    /// The first sign, in what the outline leaves out, that the model cannot be loaded.
    fault: Option<&'static str>,
}

/// The outline between the tensors of a cut. The nodes `on_load` run before it.
pub fn cut(model: &MetaGraph, cut: &Cut, on_load: &[usize]) -> Result<Outline> {
    Builder::of_cut(model, cut, on_load)?.finish()
}

/// The outline of a signature, and of what loading runs.
pub fn signature(model: &MetaGraph, signature: &Signature) -> Result<Outline> {
    let cut = Cut::of_signature(model, signature)?;
    let init_op = model.init_op();
    let mut builder = Builder::of_cut(model, &cut, init_op.as_slice())?;
    builder.describe_placeholders(&cut, signature)?;
    if init_op.is_none() {
        let initializers = model.init_ops();
        let after = initializers.iter().map(|&node| Link { node, port: 0 }).collect();
        builder.add_later(&initializers, [Step { after, ..Step::new(ON_PYTHON_LOAD, ON_PYTHON_LOAD) }])?;
    }
    builder.finish()
}

/// The outline of all that a graph without signatures does, but for its saver.
pub fn whole_graph(model: &MetaGraph) -> Result<Outline> {
    let graph = model.graph()?;
    let cut = Cut::selected(model, &Selection::default())?;
    let mut is_root = vec![true; graph.nodes.len()];
    let consumed = graph.nodes.iter().flat_map(|node| node.predecessors());
    let outputs = cut.outputs.iter().filter_map(|(_, edge)| edge.node());
    consumed.chain(saver_nodes(model)?).chain(outputs).for_each(|node| is_root[node] = false);
    let mut others: Vec<usize> = (0..is_root.len()).filter(|&node| is_root[node]).collect();
    let mut builder = Builder::of_cut(model, &cut, &others)?;

    let is_source = |node: &Node| node.op != "Placeholder" && node.output_types().is_ok_and(|types| !types.is_empty());
    others.retain(|&node| is_source(&graph.nodes[node]));
    others.sort_by_key(|&node| &graph.nodes[node].name);
    let fetchable = |&node: &usize| {
        let key = format!("{}:0", graph.nodes[node].name);
        Step { inputs: vec![Link { node, port: 0 }], ..Step::new(&key, FETCHABLE).with("key", &key) }
    };
    builder.add_later(&[], others.iter().map(fetchable))?;
    builder.finish()
}

/// The outline of a function of the library, whose inputs and outputs are keyed by position.
pub fn function(model: &MetaGraph, name: &str, trace: Option<&Trace>) -> Result<Outline> {
    let graph = model.function(name)?;
    let mut builder = Builder::new(model);
    let args = (0..graph.args.len()).map(|index| builder.draft.port(INPUT, &format!("arg{index}"), vec![]));
    let args: Vec<Link> = args.collect::<Result<_>>()?;
    let target = builder.draft.port(OUTPUT, "results", vec![])?.node;
    if let Some(trace) = trace {
        describe_trace(trace, &args, target, &mut builder.draft);
    }
    let instance = Instance { args, target, calls: 1, ..Instance::outermost(graph) };
    builder.pending.push(Work::Enter(instance));
    builder.expand_all()?;
    Ok(builder.simplified())
}

/// Adds what Python's loader passes as a function's last arguments, and how it is called.
fn describe_trace(trace: &Trace, args: &[Link], output: usize, draft: &mut Draft) {
    for (arg, capture) in args.iter().rev().zip(trace.captures.iter().rev()) {
        let text = match capture {
            Capture::Object(path) => path.clone(),
            Capture::Constant(proto) => draft.listed(text::tensor(proto), || text::tensor_listing(proto)),
        };
        draft.nodes[arg.node].add_detail(CAPTURES, text);
    }
    for (name, structure) in [("parameters", &trace.parameters), ("takes", &trace.takes), ("gives", &trace.gives)] {
        draft.nodes[output].add_detail(name, text::structure(structure));
    }
}

impl<'m> Builder<'m> {
    fn new(model: &'m MetaGraph) -> Self {
        let (draft, pending, active, expanded, resources, fed) = Default::default();
        Self {
            model,
            draft,
            pending,
            active,
            expanded,
            resources,
            fed,
            is_added: vec![],
            is_compiled: false,
            fault: None,
        }
    }

    fn of_cut(model: &'m MetaGraph, cut: &Cut, on_load: &[usize]) -> Result<Self> {
        let graph = model.graph()?;
        let mut builder = Self::new(model);
        builder.draft.reserve(graph.nodes.len())?;
        builder.fault = faults::of_graph(graph);
        builder.is_added = vec![false; graph.nodes.len()];
        for (key, edge) in &cut.inputs {
            builder.fed.insert(*edge, builder.draft.port(INPUT, key, vec![])?);
        }
        builder.add_top_level(&cut.needed(graph, on_load))?;
        builder.resources.name_weights(model, &mut builder.draft)?;
        for (key, edge) in &cut.outputs {
            builder.draft.port(OUTPUT, key, vec![builder.top_level_link(*edge)?])?;
        }
        let after = on_load.iter().map(|&node| Link { node, port: 0 }).collect();
        let load = builder.draft.add(Step { after, ..Step::new(ON_LOAD, ON_LOAD) }, Role::Computes)?;
        builder.draft.roots.push(load.node);
        builder.expand_all()?;
        Ok(builder)
    }

    fn top_level_link(&self, edge: Edge) -> Result<Link> {
        match (self.fed.get(&edge), edge) {
            (Some(input), _) => Ok(*input),
            (None, Edge::Node { node, port }) => Ok(Link { node, port }),
            (None, Edge::Arg(_)) => bail!(Internal, "the top-level graph has no arguments"),
        }
    }

    fn add_top_level(&mut self, needed: &[bool]) -> Result<()> {
        let top = Instance::outermost(self.model.graph()?);
        let assets = self.model.asset_nodes()?;
        for (index, node) in top.graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
            if std::mem::replace(&mut self.is_added[index], true) {
                continue;
            }
            // The node of an asset holds the path that the file had when the model was saved.
            if let Some(file) = assets.get(&index) {
                self.draft.nodes[index] = Step::new(&*node.name, ASSET).with("file", file);
            } else {
                let inputs = node.inputs.iter().map(|&edge| self.top_level_link(edge)).collect::<Result<_>>()?;
                self.node(&top, 0, index, inputs)?;
            }
        }
        Ok(())
    }

    /// Adds roots that version 1 of snapshots lacks, and the top-level nodes that they need, leaving the rest as it is.
    fn add_later(&mut self, needed: &[usize], roots: impl IntoIterator<Item = Step>) -> Result<()> {
        self.draft.changes_state = Some(self.draft.roles.contains(&Role::Writes));
        if !needed.is_empty() {
            self.add_top_level(&Cut::default().needed(self.model.graph()?, needed))?;
        }
        for root in roots {
            let root = self.draft.add(root, Role::Computes)?;
            self.draft.roots.push(root.node);
        }
        self.expand_all()
    }

    /// A placeholder checks what it is fed, so its own type and shape count where the signature states others.
    fn describe_placeholders(&mut self, cut: &Cut, signature: &Signature) -> Result<()> {
        let graph = self.model.graph()?;
        for (key, edge) in &cut.inputs {
            let Some(node) = edge.node().map(|node| &graph.nodes[node]) else { continue };
            let is_as_stated = signature.inputs.get(key).is_some_and(|spec| {
                node.data_type("dtype").ok() == Some(spec.data_type)
                    && node.shape("shape").is_ok_and(|own| own == spec.shape)
            });
            if node.op.starts_with("Placeholder") && !is_as_stated {
                self.draft.nodes[self.fed[edge].node].add_detail("placeholder", text::declaration(self.model, node));
            }
        }
        Ok(())
    }

    fn expand_all(&mut self) -> Result<()> {
        while let Some(work) = self.pending.pop() {
            match work {
                Work::Enter(instance) => self.expand(&instance)?,
                Work::Leave(name) => drop(self.active.remove(name)),
            }
        }
        Ok(())
    }

    /// For a draft that starts with the top-level graph.
    fn finish(mut self) -> Result<Outline> {
        self.resources.describe_variables(self.model, &mut self.draft)?;
        self.resources.name_tables(self.model, &mut self.draft)?;
        Ok(self.simplified())
    }

    fn simplified(mut self) -> Outline {
        for &root in &self.draft.roots {
            if self.is_compiled {
                self.draft.nodes[root].add_detail("jit_compile", true);
            }
            if let Some(fault) = self.fault {
                self.draft.nodes[root].add_detail("fault", fault);
            }
        }
        self.draft.simplified()
    }
}
