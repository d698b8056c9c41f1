//! The outline of a StableHLO function.

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::Body;
use super::{Draft, Enclosure, INPUT, Link, Listing, OUTPUT, Outline, Provenance, RESULT_TYPE, Role, Step, text};
use crate::error::Result;
use crate::inspect::reach::{functions_by_name, ops_of, symbols};
use crate::ir::survey::Site;
use crate::ir::{Attr, Attrs, Function, Module, Op, OpKind, Region, Type, Value};
use crate::limits::MAX_CALL_DEPTH;
use crate::model::function_ports;

/// Attributes that say where a tensor is kept, and not what it is.
const PLACEMENT_HINTS: [&str; 3] = ["mhlo.sharding", "mhlo.frontend_attributes", "sdy.sharding"];
/// The starts of the names of attributes that only label, or repeat what the signature, the types or an asset says.
const LABELS: [&str; 9] = [
    "jax.arg_info",
    "jax.result_info",
    "jax.uses_shape_polymorphism",
    "mhlo.layout_mode",
    "tf._",
    "tf.entry_function",
    "tf_saved_model.index_path",
    "tfinspect.default",
    "tfinspect.strings",
];

type Functions<'m> = FxHashMap<&'m str, &'m Function>;

/// One use of a function.
struct Instance<'m> {
    function: &'m Function,
    args: Vec<Link>,
    /// The node that takes the function's results and waits for its effects.
    target: usize,
    prefix: String,
    /// How many calls are around it.
    calls: usize,
    /// Of the op that calls it.
    site: Site,
    nesting: Nesting,
}

/// What is around some ops.
#[derive(Clone, Copy, Default)]
struct Nesting {
    /// How many regions.
    depth: usize,
    enclosure: Option<usize>,
}

enum Work<'m> {
    Enter(Instance<'m>),
    Leave(&'m str),
}

struct Builder<'a, 'm> {
    draft: &'a mut Draft,
    functions: &'a Functions<'m>,
    pending: Vec<Work<'m>>,
    /// What each value of the function that is being expanded is.
    links: Vec<Option<Link>>,
}

pub fn entry(module: &Module, functions: &Functions, function: &Function) -> Result<Outline> {
    let mut draft = Draft::default();
    let (inputs, outputs) = function_ports(function);
    // With tuples or tokens, ports and values do not correspond.
    let keys = |ports: Vec<crate::model::Port>, count: usize, stem: &str| -> Vec<String> {
        if ports.len() == count {
            return ports.into_iter().map(|port| port.key).collect();
        }
        (0..count).map(|index| format!("{stem}{index}")).collect()
    };
    let inputs = keys(inputs, function.body.args.len(), "arg");
    let args: Vec<Link> = inputs.iter().map(|key| draft.port(INPUT, key, vec![])).collect::<Result<_>>()?;
    for (index, (arg, ty)) in args.iter().zip(function.arg_types()).enumerate() {
        let input = &mut draft.nodes[arg.node];
        describe_attrs(input, "", function.arg_attrs.get(index));
        // The signature has no more of a type than the elements and the shape of each tensor in it.
        if !ty.as_tensor().is_some_and(|ty| ty.quantization.is_none() && ty.bounds.is_empty()) {
            input.add_detail("type", ty);
        }
    }
    let target = draft.add(Step::new(&*function.name, "IdentityN"), Role::Copies)?.node;
    for (port, key) in keys(outputs, function.result_types.len(), "result").iter().enumerate() {
        let output = draft.port(OUTPUT, key, vec![Link { node: target, port }])?;
        describe_attrs(&mut draft.nodes[output.node], "", function.result_attrs.get(port));
    }
    if function.result_types.is_empty() {
        draft.roots.push(target);
    }
    for &root in &draft.roots {
        describe_attrs(&mut draft.nodes[root], "", [&module.attrs, &function.attrs]);
    }
    let site = Site::default();
    let entry = Instance { function, args, target, prefix: String::new(), calls: 0, site, nesting: Nesting::default() };
    expand(&mut draft, functions, entry)?;
    Ok(draft.simplified())
}

/// Adds the attributes of a module, a function, an argument or a result, except hints and what gives keys and defaults.
fn describe_attrs<'a>(step: &mut Step, owner: &str, attrs: impl IntoIterator<Item = &'a Attrs>) {
    for (name, value) in attrs.into_iter().flat_map(Attrs::iter) {
        let is_one_device = matches!((name, value), ("mhlo.num_replicas" | "mhlo.num_partitions", Attr::Int(1, _)));
        if !is_one_device && !PLACEMENT_HINTS.iter().chain(&LABELS).any(|start| name.starts_with(start)) {
            step.add_detail(&format!("{owner}{name}"), text::ir_attr(value, &|_| false));
        }
    }
}

/// Feeds the inputs of an `XlaCallModule` step to the module's `main`, and makes its results the step's only input.
pub(super) fn embed(draft: &mut Draft, module: &Module, step: &mut Step, bodies: usize) -> Result<()> {
    let function =
        module.function("main").ok_or_else(|| error!(Invalid, "the module of `{}` has no @main", step.name))?;
    let prefix = format!("{}/", step.name);
    let enclosure = enclosure_of(step, Some("main"), function, &prefix);
    let Body { enclosure, mut args, result } =
        draft.body(enclosure, &step.name, function.body.args.len(), bodies + 1)?;
    // The op's inputs are the last tensors; a platform's index, sizes and tokens come before them.
    let tensors = args.iter_mut().zip(function.arg_types().collect::<Vec<_>>()).filter(|(_, ty)| **ty != Type::Token);
    tensors.rev().zip(step.inputs.iter().rev()).for_each(|((arg, _), input)| *arg = *input);
    describe_attrs(step, "", [&module.attrs, &function.attrs]);
    for (index, ty) in function.arg_types().enumerate() {
        describe_attrs(step, &format!("argument {index} "), function.arg_attrs.get(index));
        if ty.as_tensor().is_some_and(|ty| ty.quantization.is_some()) {
            step.add_detail(&format!("argument {index} type"), ty);
        }
    }
    step.inputs = vec![result];
    let site = step.provenance.site.unwrap_or_default();
    let nesting = Nesting { depth: bodies + 1, enclosure: Some(enclosure) };
    let instance = Instance { function, args, target: result.node, prefix, calls: 1, site, nesting };
    expand(draft, &functions_by_name(module), instance)
}

/// For ops of `function` that `runner` runs, whose names start with `prefix`.
fn enclosure_of(runner: &Step, role: Option<&str>, function: &Function, prefix: &str) -> Enclosure {
    Enclosure {
        outer: runner.provenance.enclosure,
        runner: runner.name.clone(),
        role: role.map(str::to_owned),
        function: function.name.to_string(),
        prefix_bytes: prefix.len(),
    }
}

fn expand<'m>(draft: &mut Draft, functions: &Functions<'m>, first: Instance<'m>) -> Result<()> {
    let mut builder = Builder { draft, functions, pending: vec![Work::Enter(first)], links: Vec::new() };
    let mut active = FxHashMap::default();
    let mut expanded = FxHashSet::default();
    while let Some(work) = builder.pending.pop() {
        let instance = match work {
            Work::Enter(instance) => instance,
            Work::Leave(name) => {
                active.remove(name);
                continue;
            }
        };
        let function = instance.function;
        let levels = active.get(&*function.name).map(|depth| instance.calls - depth);
        if levels.is_some() || function.is_declaration {
            let Step { name, provenance, .. } = &builder.draft.nodes[instance.target];
            let step = match levels {
                Some(levels) => Step::new(name, "RecursiveCall").with("levels", levels),
                None => Step::new(name, "ExternalCall").with("callee", &function.name),
            };
            builder.draft.nodes[instance.target] = Step { inputs: instance.args, provenance: *provenance, ..step };
            builder.draft.roles[instance.target] = Role::Guards;
            continue;
        }
        builder.draft.charge(ops_of(function).len(), &instance.prefix, expanded.insert(&*function.name))?;
        active.insert(&*function.name, instance.calls);
        builder.pending.push(Work::Leave(&function.name));
        builder.links = vec![None; function.types.len()];
        builder.region(&instance, &function.body, &instance.args, instance.target, instance.nesting)?;
    }
    Ok(())
}

/// Whether the op only says how its operands are spread over devices.
fn is_annotation(op: &Op) -> bool {
    let is_named = matches!(op.name(), "sdy.sharding_constraint" | "sdy.reshard")
        || matches!(op.call_target(), Some("Sharding" | "xla.sdy.FuncResultSharding"));
    is_named && op.operands.len() == op.results.len()
}

impl<'m> Builder<'_, 'm> {
    fn links(&self, values: &[Value]) -> Result<Vec<Link>> {
        let links: Option<_> = values.iter().map(|value| *self.links.get(value.index())?).collect();
        links.ok_or_else(|| error!(Invalid, "a value is used before it is defined"))
    }

    fn define(&mut self, values: &[Value], links: impl Iterator<Item = Link>) {
        values.iter().zip(links).for_each(|(value, link)| self.links[value.index()] = Some(link));
    }

    fn region(
        &mut self,
        at: &Instance<'m>,
        region: &'m Region,
        args: &[Link],
        target: usize,
        nesting: Nesting,
    ) -> Result<()> {
        self.define(&region.args, args.iter().copied());
        let mut previous_effect = None;
        for op in &region.ops {
            let node = self.op(at, op, nesting)?;
            self.define(&op.results, (0..).map(|port| Link { node, port }));
            if self.draft.roles[node] == Role::Guards {
                self.draft.nodes[node].after.extend(previous_effect.replace(Link { node, port: 0 }));
            } else if !op.regions.is_empty() || op.has_side_effect() {
                // Only the expansion of what it runs will show whether this has an effect.
                self.draft.nodes[target].after.push(Link { node, port: 0 });
            }
        }
        self.draft.nodes[target].after.extend(previous_effect);
        self.draft.nodes[target].inputs = self.links(&region.results)?;
        Ok(())
    }

    fn op(&mut self, at: &Instance<'m>, op: &'m Op, nesting: Nesting) -> Result<usize> {
        let local = op.loc.name().unwrap_or(op.name());
        let mut step =
            Step { inputs: self.links(&op.operands)?, ..Step::new(format!("{}{local}", at.prefix), op.name()) };
        step.value = op.results.first().copied().filter(|_| at.calls == 0 && nesting.depth == 0);
        let site = at.site.op(op);
        step.provenance = Provenance { site: Some(site), ..Provenance::inside(nesting.enclosure) };
        let functions = self.functions;
        let called: Vec<_> =
            symbols(op).into_iter().filter_map(|(attr, name)| Some((attr, *functions.get(name)?))).collect();
        let prefix = if at.calls < MAX_CALL_DEPTH { format!("{}/", step.name) } else { at.prefix.clone() };
        let instance = |function, args, target, nesting| {
            Work::Enter(Instance { function, args, target, prefix: prefix.clone(), calls: at.calls + 1, site, nesting })
        };
        if let (OpKind::Call, &[(_, function)]) = (op.kind, called.as_slice()) {
            let enclosure = Some(self.draft.enclose(enclosure_of(&step, None, function, &prefix)));
            let call = Step { provenance: step.provenance, ..Step::new(step.name, "IdentityN") };
            let target = self.draft.add(call, Role::Copies)?.node;
            self.pending.push(instance(function, step.inputs, target, Nesting { enclosure, ..nesting }));
            return Ok(target);
        }
        if is_annotation(op) {
            return Ok(self.draft.add(Step { op: "IdentityN".into(), ..step }, Role::Copies)?.node);
        }
        if let Some(value) = op.as_constant() {
            // A constant with one value throughout is how a module writes a scalar operand.
            step.constant = text::as_weight(value).filter(|tensor| !text::is_uniform(tensor));
            let is_quantized = value.ty.quantization.is_some();
            // The value of a quantized constant is usually written as plain integers.
            for ty in op.results.iter().map(|&result| at.function.ty(result)) {
                if !is_quantized && ty.as_tensor().is_some_and(|ty| ty.quantization.is_some()) {
                    step.add_detail("type", ty);
                }
            }
            if step.constant.is_none() && !is_quantized {
                step.add_bits_of_nan(&value.data);
                let text = self.draft.listed(text::elements(value), || Some(Listing::Tensor(value.data.clone())));
                return Ok(self.draft.add(step, Role::Literal(text))?.node);
            } else if !is_quantized {
                return Ok(self.draft.add(step, Role::Computes)?.node);
            }
        }
        for (name, value) in op.attrs.iter() {
            let is_default = op.kind.spec().attr(name).is_some_and(|spec| spec.is_default(value));
            let text = || text::ir_attr(value, &|name| functions.contains_key(name));
            if !(is_default || PLACEMENT_HINTS.contains(&name) || step.constant.is_some()) {
                step.attrs.insert(name.to_owned(), self.draft.listed(text(), || text::ir_listing(value)));
            } else if op.kind == OpKind::CustomCall && name == "mhlo.frontend_attributes" {
                // Its target may read them.
                step.add_detail(name, text());
            }
        }
        let types: Vec<String> = op.results.iter().map(|&result| at.function.ty(result).to_string()).collect();
        step.attrs.insert(RESULT_TYPE.into(), types.join(", "));
        let depth = nesting.depth + 1;
        for (index, region) in op.regions.iter().enumerate() {
            let role = format!("region{index}");
            let enclosure = enclosure_of(&step, Some(&role), at.function, &at.prefix);
            let body = self.draft.body(enclosure, &format!("{}/{role}", step.name), region.args.len(), depth)?;
            self.region(at, region, &body.args, body.result.node, Nesting { depth, enclosure: Some(body.enclosure) })?;
            step.inputs.push(body.result);
        }
        for (attr, function) in called {
            let enclosure = enclosure_of(&step, Some(attr), function, &prefix);
            let body = self.draft.body(enclosure, &format!("{}/{attr}", step.name), function.body.args.len(), depth)?;
            let nesting = Nesting { depth, enclosure: Some(body.enclosure) };
            self.pending.push(instance(function, body.args, body.result.node, nesting));
            step.inputs.push(body.result);
        }
        let is_inert =
            op.kind == OpKind::Composite || (op.kind == OpKind::Foreign && op.name().starts_with("builtin."));
        let role = if op.has_side_effect() && !is_inert { Role::Guards } else { Role::Computes };
        Ok(self.draft.add(step, role)?.node)
    }
}
