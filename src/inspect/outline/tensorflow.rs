//! The outline of a TensorFlow graph.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::resources::Resources;
use super::{ASSET, Draft, FETCHABLE, INPUT, Link, ON_LOAD, ON_PYTHON_LOAD, OUTPUT, Outline, RETURN, Role, Step};
use super::{CAPTURES, stablehlo, text};
use crate::error::Result;
use crate::inspect::effects::{Conduct, conduct, may_act};
use crate::inspect::exported::{Capture, Trace};
use crate::inspect::modules::{CALL_MODULE, embedded};
use crate::inspect::reach::{Cut, function_attrs, saver_nodes};
use crate::limits::MAX_CALL_DEPTH;
use crate::lower::names::{CallPath, callee};
use crate::model::Selection;
use crate::tf::proto::TensorProto;
use crate::tf::proto::attr_value::Value;
use crate::tf::{self, Edge, Graph, MetaGraph, Node, Signature};

/// Attributes that hold generated names or hints for placement, or that repeat what the inputs say.
const MEANINGLESS: [&str; 9] = [
    "shared_name",
    "container",
    "debug_name",
    "allowed_devices",
    "use_node_name_sharing",
    "frame_name",
    "tensor_array_name",
    "stack_name",
    "use_cudnn_on_gpu",
];
/// What an `XlaCallModule` says about the encoding of its module, or repeats from it.
const MODULE_ENCODING: [&str; 7] =
    ["module", "version", "Sout", "Tin", "Tout", "has_token_input_output", "use_shardy_partitioner"];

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
    let instance = Instance { graph, args, target, gate: None, prefix: "".into(), calls: 1, bodies: 0 };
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

impl Instance<'_> {
    /// `base` is the index in the outline of the graph's first node.
    fn link(&self, base: usize, edge: Edge) -> Result<Link> {
        match edge {
            Edge::Node { node, port } => Ok(Link { node: base + node, port }),
            Edge::Arg(index) => self
                .args
                .get(index)
                .copied()
                .ok_or_else(|| error!(Invalid, "the function `{}` is called with too few inputs", self.graph.name)),
        }
    }

    fn prefix_inside(&self, caller: &Node) -> Arc<str> {
        if self.calls >= MAX_CALL_DEPTH {
            return self.prefix.clone();
        }
        let functions = vec![String::new(); self.calls.min(1)];
        CallPath { prefix: self.prefix.to_string(), functions, chain: None }.entering(caller, 0, "").prefix.into()
    }
}

impl<'m> Builder<'m> {
    fn new(model: &'m MetaGraph) -> Self {
        let (draft, pending, active, expanded, resources, fed) = Default::default();
        Self { model, draft, pending, active, expanded, resources, fed, is_added: vec![], is_compiled: false }
    }

    fn of_cut(model: &'m MetaGraph, cut: &Cut, on_load: &[usize]) -> Result<Self> {
        let graph = model.graph()?;
        let mut builder = Self::new(model);
        builder.draft.reserve(graph.nodes.len())?;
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

    fn top_level(&self) -> Result<Instance<'m>> {
        let graph = self.model.graph()?;
        Ok(Instance { graph, args: vec![], target: 0, gate: None, prefix: "".into(), calls: 0, bodies: 0 })
    }

    fn top_level_link(&self, edge: Edge) -> Result<Link> {
        match (self.fed.get(&edge), edge) {
            (Some(input), _) => Ok(*input),
            (None, Edge::Node { node, port }) => Ok(Link { node, port }),
            (None, Edge::Arg(_)) => bail!(Internal, "the top-level graph has no arguments"),
        }
    }

    fn add_top_level(&mut self, needed: &[bool]) -> Result<()> {
        let top = self.top_level()?;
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
        for &root in self.draft.roots.iter().filter(|_| self.is_compiled) {
            self.draft.nodes[root].add_detail("jit_compile", true);
        }
        self.draft.simplified()
    }

    fn expand(&mut self, instance: &Instance<'m>) -> Result<()> {
        let graph = instance.graph;
        if let Some(depth) = self.active.get(graph.name.as_str()) {
            let target = &mut self.draft.nodes[instance.target];
            target.op = "RecursiveCall".into();
            target.inputs = instance.args.clone();
            target.attrs.insert("levels".into(), (instance.calls - depth).to_string());
            self.draft.roles[instance.target] = Role::Computes;
            return Ok(());
        }
        self.draft.charge(graph.nodes.len(), &instance.prefix, self.expanded.insert(&graph.name))?;
        self.active.insert(&graph.name, instance.calls);
        self.pending.push(Work::Leave(&graph.name));
        let base = self.draft.reserve(graph.nodes.len())?;
        let links = |edges: &[Edge]| edges.iter().map(|&edge| instance.link(base, edge)).collect::<Result<Vec<_>>>();
        for (index, node) in graph.nodes.iter().enumerate() {
            self.node(instance, base, index, links(&node.inputs)?)?;
        }
        let acting = (0..graph.nodes.len()).filter(|&node| may_act(&graph.nodes[node]));
        let waited = acting.chain(graph.control_returns.iter().copied());
        let target = &mut self.draft.nodes[instance.target];
        target.inputs = links(&graph.returns)?;
        target.after.extend(waited.map(|node| Link { node: base + node, port: 0 }));
        Ok(())
    }

    fn node(&mut self, instance: &Instance<'m>, base: usize, index: usize, inputs: Vec<Link>) -> Result<()> {
        let node = &instance.graph.nodes[index];
        let id = base + index;
        let mut step = Step { inputs, ..Step::new(format!("{}{}", instance.prefix, node.name), &node.op) };
        step.after = node.controls.iter().map(|&node| Link { node: base + node, port: 0 }).collect();
        let twin = self.resources.meet(node, id);
        self.is_compiled |= node.attr("_XlaMustCompile") == Some(&Value::B(true));
        let role = match node.op.as_str() {
            _ if let Some(name) = self.plain_callee(node) => self.call(instance, node, name, id, &mut step)?,
            _ if let Some(first) = twin => {
                step.op = "Identity".into();
                step.inputs = vec![Link { node: first, port: 0 }];
                Role::Copies
            }
            "Identity" | "IdentityN" | "NoOp" | "XlaSharding" => Role::Copies,
            "Const" if let Ok(proto) = node.tensor_proto("value") => self.constant(node, proto, &mut step),
            _ => self.operation(instance, node, &mut step)?,
        };
        self.draft.nodes[id] = step;
        self.draft.roles[id] = role;
        Ok(())
    }

    fn constant(&mut self, node: &Node, proto: &TensorProto, step: &mut Step) -> Role {
        if node.data_type("dtype").ok() != Some(tf::DataType::new(proto.dtype)) {
            step.add_detail("declared", text::declaration(self.model, node));
        }
        let numbers = node.tensor("value").ok();
        step.constant = numbers.as_ref().and_then(text::as_weight);
        if step.constant.is_some() {
            return Role::Computes;
        }
        if let Some(numbers) = &numbers {
            step.add_bits_of_nan(&numbers.data);
        }
        Role::Literal(self.draft.listed(text::tensor(proto), || text::tensor_listing(proto)))
    }

    /// The function that the node calls without giving it attributes.
    fn plain_callee(&self, node: &'m Node) -> Option<&'m str> {
        let name = callee(self.model, node).filter(|name| self.model.has_function(name))?;
        let is_internal = |attr: &String| attr.starts_with('_');
        let is_plain = if name == node.op {
            node.attrs.keys().all(is_internal)
        } else {
            function_attrs(node).first()?.1.attr.keys().all(is_internal)
        };
        is_plain.then_some(name)
    }

    fn call(&mut self, outer: &Instance<'m>, node: &Node, name: &str, id: usize, step: &mut Step) -> Result<Role> {
        let mut gate = outer.gate;
        if !step.after.is_empty() {
            let after = step.after.iter().copied().chain(gate).collect();
            gate = Some(self.draft.add(Step { after, ..Step::new(&step.name, "NoOp") }, Role::Copies)?);
        }
        step.op = "IdentityN".into();
        self.pending.push(Work::Enter(Instance {
            graph: self.model.function(name)?,
            args: std::mem::take(&mut step.inputs),
            target: id,
            gate,
            prefix: outer.prefix_inside(node),
            calls: outer.calls + 1,
            bodies: outer.bodies,
        }));
        Ok(Role::Copies)
    }

    fn attributes(&mut self, node: &Node, step: &mut Step) {
        let model = self.model;
        let declared = node.def.iter().flat_map(|def| &def.attr);
        let defaults =
            declared.filter_map(|attr| Some((attr.name.as_str(), attr.default_value.as_ref()?.value.as_ref()?)));
        for (name, value) in node.attrs.iter().filter_map(|(name, attr)| Some((name.as_str(), attr.value.as_ref()?))) {
            let is_ignored = name.starts_with('_')
                || MEANINGLESS.contains(&name)
                || (node.op == CALL_MODULE && MODULE_ENCODING.contains(&name))
                // The messages of checks quote the names of nodes.
                || node.op == "Assert"
                || (node.op.starts_with("CheckNumerics") && name == "message");
            let is_default = || defaults.clone().any(|default| default == (name, value));
            let is_negative_zero = matches!(value, Value::F(number) if *number == 0.0 && number.is_sign_negative());
            if !is_ignored && !is_default() {
                let text = self.draft.listed(text::tf_attr(model, value), || text::tf_listing(model, value));
                step.attrs.insert(name.to_owned(), text);
            } else if is_negative_zero || name == "_kernel" {
                step.add_detail(name, text::tf_attr(model, value));
            }
        }
        // The defaults of an op that TensorFlow lacks are the model's own.
        if !tf::is_registered(&node.op) {
            for (name, value) in defaults {
                step.add_detail(&format!("default of {name}"), text::tf_attr(model, value));
            }
        }
    }

    fn operation(&mut self, instance: &Instance<'m>, node: &'m Node, step: &mut Step) -> Result<Role> {
        let model = self.model;
        self.attributes(node, step);
        if node.op == "Assert" {
            step.inputs.truncate(1);
        }
        if node.op == CALL_MODULE {
            match embedded(node) {
                Ok(module) => stablehlo::embed(&mut self.draft, &module, step, instance.bodies)?,
                // What cannot be read is known by its bytes.
                Err(_) => {
                    step.attrs.extend(node.attr("module").map(|data| ("module".into(), text::tf_attr(model, data))))
                }
            }
        }
        let named = function_attrs(node).into_iter().filter(|(attr, _)| !attr.starts_with('_'));
        let bodies = named.map(|(attr, function)| (attr, function.name.as_str())).chain([("body", node.op.as_str())]);
        for (attr, name) in bodies.filter(|(_, name)| model.has_function(name)) {
            let graph = model.function(name)?;
            let bodies = instance.bodies + 1;
            let owner = format!("{}/{attr}", step.name);
            let args = self.draft.arguments(&owner, graph.args.len(), bodies)?;
            let result = self.draft.add(Step::new(owner, RETURN), Role::Computes)?;
            step.inputs.push(result);
            let prefix = instance.prefix_inside(node);
            let calls = instance.calls + 1;
            let body = Instance { graph, args, target: result.node, gate: None, prefix, calls, bodies };
            self.pending.push(Work::Enter(body));
        }
        if model.has_function(&node.op) {
            step.op = "Call".into();
        }
        let conduct = conduct(node);
        step.after.extend(instance.gate.filter(|_| conduct != Conduct::Pure));
        Ok(match conduct {
            Conduct::Pure if matches!(&*node.op, "Switch" | "RefSwitch" | "_SwitchN" | "Merge") => Role::Guards,
            Conduct::Pure => Role::Computes,
            Conduct::Reads => Role::Reads,
            Conduct::Checks => Role::Guards,
            Conduct::Writes => Role::Writes,
        })
    }
}
