//! What each node of a TensorFlow graph becomes in an outline, with the functions that it calls.

use std::sync::Arc;

use super::{Builder, Instance, Work};
use crate::error::Result;
use crate::inspect::effects::may_act;
use crate::inspect::modules::{CALL_MODULE, embedded};
use crate::inspect::outline::{Enclosure, Link, Provenance, Role, Step, faults, stablehlo, text};
use crate::limits::MAX_CALL_DEPTH;
use crate::lower::names::{CallPath, callee};
use crate::tf::conduct::Conduct;
use crate::tf::proto::TensorProto;
use crate::tf::proto::attr_value::Value;
use crate::tf::{self, Edge, Graph, Node};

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
        CallPath { prefix: self.prefix.to_string(), functions, ..CallPath::default() }
            .entering(caller, 0, "")
            .prefix
            .into()
    }

    /// A use of `graph` by the node that `step` stands for, as yet without arguments or a target.
    fn inner<'m>(&self, graph: &'m Graph, node: &Node, step: &Step) -> (Instance<'m>, Enclosure) {
        let instance = Instance {
            prefix: self.prefix_inside(node),
            calls: self.calls + 1,
            bodies: self.bodies,
            site: step.provenance.site.unwrap_or_default().function(&graph.name),
            ..Instance::outermost(graph)
        };
        let enclosure = Enclosure {
            outer: self.enclosure,
            runner: step.name.clone(),
            role: None,
            function: graph.name.clone(),
            prefix_bytes: instance.prefix.len(),
        };
        (instance, enclosure)
    }
}

impl<'m> Builder<'m> {
    pub(super) fn expand(&mut self, instance: &Instance<'m>) -> Result<()> {
        let graph = instance.graph;
        if let Some(depth) = self.active.get(graph.name.as_str()) {
            let target = &mut self.draft.nodes[instance.target];
            target.op = "RecursiveCall".into();
            target.inputs = instance.args.clone();
            target.attrs.insert("levels".into(), (instance.calls - depth).to_string());
            self.draft.roles[instance.target] = Role::Computes;
            return Ok(());
        }
        let is_first_use = self.expanded.insert(&graph.name);
        self.draft.charge(graph.nodes.len(), &instance.prefix, is_first_use)?;
        self.fault = self.fault.or(is_first_use.then(|| faults::of_graph(graph)).flatten());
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

    pub(super) fn node(&mut self, instance: &Instance<'m>, base: usize, index: usize, inputs: Vec<Link>) -> Result<()> {
        let node = &instance.graph.nodes[index];
        let id = base + index;
        let mut step = Step { inputs, ..Step::new(format!("{}{}", instance.prefix, node.name), &node.op) };
        step.after = node.controls.iter().map(|&node| Link { node: base + node, port: 0 }).collect();
        step.provenance = Provenance {
            site: Some(instance.site.node(index)),
            node: Some(index),
            ..Provenance::inside(instance.enclosure)
        };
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
        self.fault = self.fault.or_else(|| faults::of_node(self.model, node, role == Role::Copies));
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
            node.function_attrs().first()?.1.attr.keys().all(is_internal)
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
        let (inner, enclosure) = outer.inner(self.model.function(name)?, node, step);
        let enclosure = Some(self.draft.enclose(enclosure));
        let args = std::mem::take(&mut step.inputs);
        self.pending.push(Work::Enter(Instance { args, target: id, gate, enclosure, ..inner }));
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
                Ok(module) => {
                    self.fault = self.fault.or(faults::of_module_call(node, &module));
                    stablehlo::embed(&mut self.draft, &module, step, instance.bodies)?
                }
                // What cannot be read is known by its bytes.
                Err(_) => {
                    self.fault = self.fault.or(Some("a module that cannot be read"));
                    step.attrs.extend(node.attr("module").map(|data| ("module".into(), text::tf_attr(model, data))))
                }
            }
        }
        let named = node.function_attrs().into_iter().filter(|(attr, _)| !attr.starts_with('_'));
        let bodies = named.map(|(attr, function)| (attr, function.name.as_str())).chain([("body", node.op.as_str())]);
        for (attr, name) in bodies.filter(|(_, name)| model.has_function(name)) {
            let graph = model.function(name)?;
            let (inner, enclosure) = instance.inner(graph, node, step);
            let enclosure = Enclosure { role: Some(attr.to_owned()), ..enclosure };
            let bodies = instance.bodies + 1;
            let body = self.draft.body(enclosure, &format!("{}/{attr}", step.name), graph.args.len(), bodies)?;
            step.inputs.push(body.result);
            let enclosure = Some(body.enclosure);
            self.pending.push(Work::Enter(Instance {
                args: body.args,
                target: body.result.node,
                bodies,
                enclosure,
                ..inner
            }));
        }
        if model.has_function(&node.op) {
            step.op = "Call".into();
        }
        let conduct = node.conduct();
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
