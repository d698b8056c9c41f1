//! The outline of a TensorFlow graph.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Draft, INPUT, Link, ON_LOAD, OUTPUT, Outline, RETURN, Role, Step, stablehlo, text};
use crate::error::Result;
use crate::inspect::effects::{Conduct, conduct, may_act};
use crate::inspect::modules::{CALL_MODULE, embedded};
use crate::inspect::reach::{Cut, function_attrs};
use crate::limits::MAX_CALL_DEPTH;
use crate::lower::names::{CallPath, callee};
use crate::tf::{Edge, Graph, MetaGraph, Node, VARIABLE_OPS};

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
    /// The first node with each container and shared name.
    resources: FxHashMap<(&'m str, &'m str, &'m str), usize>,
}

/// The outline between the tensors of a cut. The nodes `on_load` run before it.
pub fn cut(model: &MetaGraph, cut: &Cut, on_load: &[usize]) -> Result<Outline> {
    let graph = model.graph()?;
    let mut builder = Builder::new(model);
    builder.draft.reserve(graph.nodes.len())?;
    let mut fed = FxHashMap::default();
    for (key, edge) in &cut.inputs {
        fed.insert(*edge, builder.draft.port(INPUT, key, vec![])?);
    }
    let top = Instance { graph, args: vec![], target: 0, gate: None, prefix: "".into(), calls: 0, bodies: 0 };
    let link = |edge: &Edge| fed.get(edge).copied().map_or_else(|| top.link(0, *edge), Ok);
    let needed = cut.needed(graph, on_load);
    let assets = model.asset_nodes()?;
    for (index, node) in graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
        match assets.get(&index) {
            // The node holds the path that the file had when the model was saved.
            Some(file) => builder.draft.nodes[index] = Step::new(&*node.name, "Asset").with("file", file),
            None => builder.node(&top, 0, index, node.inputs.iter().map(link).collect::<Result<_>>()?)?,
        }
    }
    builder.name_weights(graph)?;
    for (key, edge) in &cut.outputs {
        builder.draft.port(OUTPUT, key, vec![link(edge)?])?;
    }
    let after = on_load.iter().map(|&node| Link { node, port: 0 }).collect();
    let load = builder.draft.add(Step { after, ..Step::new(ON_LOAD, ON_LOAD) }, Role::Computes)?;
    builder.draft.roots.push(load.node);
    builder.finish()
}

/// The outline of a function of the library, whose inputs and outputs are keyed by position.
pub fn function(model: &MetaGraph, name: &str) -> Result<Outline> {
    let graph = model.function(name)?;
    let mut builder = Builder::new(model);
    let args = (0..graph.args.len()).map(|index| builder.draft.port(INPUT, &format!("arg{index}"), vec![]));
    let args = args.collect::<Result<_>>()?;
    let target = builder.draft.port(OUTPUT, "results", vec![])?.node;
    let instance = Instance { graph, args, target, gate: None, prefix: "".into(), calls: 1, bodies: 0 };
    builder.pending.push(Work::Enter(instance));
    builder.finish()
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
        let (draft, pending, active, expanded, resources) = Default::default();
        Self { model, draft, pending, active, expanded, resources }
    }

    fn finish(mut self) -> Result<Outline> {
        while let Some(work) = self.pending.pop() {
            match work {
                Work::Enter(instance) => self.expand(&instance)?,
                Work::Leave(name) => drop(self.active.remove(name)),
            }
        }
        Ok(self.draft.simplified())
    }

    /// Gives each variable node its checkpoint key. Its type and shape are then the weight's business.
    fn name_weights(&mut self, graph: &Graph) -> Result<()> {
        for (index, _) in graph.nodes.iter().enumerate().filter(|(_, node)| VARIABLE_OPS.contains(&&*node.op)) {
            let node = &graph.nodes[index];
            let first = resource_name(node).and_then(|name| self.resources.get(&name)).copied().unwrap_or(index);
            if let Some((key, slice)) = self.model.variable_key(index)? {
                let step = &mut self.draft.nodes[first];
                step.weight = Some(key.to_owned());
                step.attrs = [("slice".into(), slice.into())].into_iter().filter(|_| !slice.is_empty()).collect();
            }
        }
        Ok(())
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
        let first_of_name = resource_name(node).map(|name| *self.resources.entry(name).or_insert(id));
        let role = match node.op.as_str() {
            _ if let Some(name) = self.plain_callee(node) => self.call(instance, node, name, id, &mut step)?,
            _ if let Some(first) = first_of_name.filter(|&first| first != id) => {
                step.op = "Identity".into();
                step.inputs = vec![Link { node: first, port: 0 }];
                Role::Copies
            }
            "Identity" | "IdentityN" | "NoOp" | "XlaSharding" => Role::Copies,
            "Const" if let Ok(proto) = node.tensor_proto("value") => {
                step.constant = node.tensor("value").ok().as_ref().and_then(text::as_weight);
                if step.constant.is_some() { Role::Computes } else { Role::Literal(text::tensor(proto)) }
            }
            _ => self.operation(instance, node, &mut step)?,
        };
        self.draft.nodes[id] = step;
        self.draft.roles[id] = role;
        Ok(())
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

    fn operation(&mut self, instance: &Instance<'m>, node: &'m Node, step: &mut Step) -> Result<Role> {
        let model = self.model;
        for (name, value) in node.attrs.iter().filter_map(|(name, attr)| Some((name.as_str(), attr.value.as_ref()?))) {
            let is_ignored = name.starts_with('_')
                || MEANINGLESS.contains(&name)
                || (node.op == CALL_MODULE && MODULE_ENCODING.contains(&name))
                // The messages of checks quote the names of nodes.
                || node.op == "Assert"
                || (node.op.starts_with("CheckNumerics") && name == "message");
            let default = node.def.as_ref().and_then(|def| def.attr.iter().find(|attr| attr.name == name));
            let default = default.and_then(|attr| attr.default_value.as_ref()?.value.as_ref());
            if !is_ignored && default != Some(value) {
                step.attrs.insert(name.to_owned(), text::tf_attr(model, value));
            }
        }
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

/// Nodes of one type with the same container and shared name stand for one resource.
fn resource_name(node: &Node) -> Option<(&str, &str, &str)> {
    let (container, name) = node.shared_name().filter(|_| node.inputs.is_empty())?;
    Some((&node.op, container, name))
}
