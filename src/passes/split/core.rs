//! Building the core.
//!
//! A compiler refines the core's shapes from those of its arguments, so no size may enter as a number. One that the host
//! knows is read off an argument that has it or, if none does, off an empty argument that is there for its shape.

use std::collections::{BTreeMap, BTreeSet};

use super::stages::{Stage, Stages, contains, is_check};
use crate::error::{Note, Result};
use crate::ir::builder::{Builder, KnownSizes};
use crate::ir::{Atom, Attrs, Dim, Function, Module, Op, OpKind, Region, TensorType, Type, Value};
use crate::passes::{DROPPED_CHECKS, Destination, Inliner, Linked, arguments, finish};
use crate::tensor::DType;

#[derive(Clone, Copy)]
pub enum Input {
    Tensor(Value),
    /// An empty matrix with as many rows as this element of a value says.
    Size(Value, usize),
}

/// The host's values that enter and leave the core, in the order of its arguments and results.
pub struct Boundary {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Value>,
}

pub fn size_carrier() -> TensorType {
    TensorType::new(DType::I32, [Dim::Unknown, Dim::ZERO])
}

struct Plan<'a> {
    stages: &'a Stages<'a>,
    sizes: &'a KnownSizes,
    /// The positions of the ops that the core computes.
    ops: BTreeSet<usize>,
    tensor_inputs: BTreeSet<Value>,
    /// Small tensors of sizes that the host knows.
    size_values: BTreeSet<Value>,
}

pub fn build(
    module: &Module,
    stages: &Stages,
    sizes: &KnownSizes,
    destination: Destination,
) -> Result<(Module, Boundary, Vec<Note>)> {
    let function = stages.function;
    let outputs = outputs(stages);
    let mut plan =
        Plan { stages, sizes, ops: BTreeSet::new(), tensor_inputs: BTreeSet::new(), size_values: BTreeSet::new() };
    plan.need(outputs.clone());

    let b = destination.consumer.builder();
    let mut inputs: Vec<Input> = plan.tensor_inputs.iter().copied().map(Input::Tensor).collect();
    let given = plan.arguments(&b, &mut inputs);
    let ops = plan.ops.iter().map(|&position| without_checks(&function.body.ops[position])).collect();
    let region = Region { args: given.keys().copied().collect(), ops, results: outputs.clone() };
    let linked = Linked::default();
    let args: Vec<Value> = given.into_values().collect();
    let results =
        b.status().and_then(|()| Inliner::new(&b, module, &linked).inline_region(function, &region, &args))?;
    let mut main = finish(b, &results, &[], Some(destination), &linked)?.function;

    let mut all_ops = function.body.ops.iter().zip(&stages.stages);
    if all_ops.any(|(op, stage)| *stage == Stage::Core && contains(op, &is_check)) {
        linked.note(format!("inside the core, {DROPPED_CHECKS}"));
    }
    let boundary = name_and_sort(&mut main, stages, Boundary { inputs, outputs });
    let (core, notes) = linked.to_module(vec![main]);
    Ok((core, boundary, notes))
}

/// The values of the core's ops that the function gives, or that the host goes on with.
fn outputs(stages: &Stages) -> Vec<Value> {
    let later = stages.reads.iter().zip(&stages.stages).filter(|(_, stage)| **stage == Stage::After);
    let used = later.flat_map(|(reads, _)| reads).chain(&stages.function.body.results);
    Vec::from_iter(used.copied().filter(|&value| stages.stage_of(value) == Stage::Core).collect::<BTreeSet<_>>())
}

fn without_checks(op: &Op) -> Op {
    let kept = |region: &Region| Region {
        args: region.args.clone(),
        ops: region.ops.iter().filter(|inner| inner.kind != OpKind::Assert).map(without_checks).collect(),
        results: region.results.clone(),
    };
    Op { regions: op.regions.iter().map(kept).collect(), ..op.clone() }
}

impl Plan<'_> {
    /// The elements of a value that the host has, if they are sizes.
    fn host_sizes(&self, value: Value) -> Option<&[Dim]> {
        let elements = self.sizes.elements[value.index()].as_deref()?;
        let is_size =
            |size: &Dim| !size.is_unknown() && !size.mentions(&|symbol| !self.stages.shape_symbols.contains(&symbol));
        let is_the_hosts = matches!(self.stages.stage_of(value), Stage::Before | Stage::Either);
        (is_the_hosts && elements.iter().all(is_size)).then_some(elements)
    }

    /// Adds what it takes to have these values in the core.
    fn need(&mut self, mut pending: Vec<Value>) {
        while let Some(value) = pending.pop() {
            match self.stages.producer(value).filter(|_| self.stages.stage_of(value) != Stage::Before) {
                _ if self.host_sizes(value).is_some() => drop(self.size_values.insert(value)),
                Some(op) if self.ops.insert(op) => pending.extend(&self.stages.reads[op]),
                Some(_) => {}
                None => drop(self.tensor_inputs.insert(value)),
            }
        }
    }

    /// Makes the arguments, and gives what stands in the core for each value that it does not compute.
    fn arguments(&mut self, b: &Builder, inputs: &mut Vec<Input>) -> BTreeMap<Value, Value> {
        let types: Vec<Type> = self.tensor_inputs.iter().map(|value| self.sizes.types[value.index()].clone()).collect();
        let tensors = arguments(b, &types);
        let mut known = BTreeMap::new();
        for (ty, &tensor) in types.iter().filter_map(Type::as_tensor).zip(&tensors) {
            known.extend(ty.shape.iter().cloned().zip(b.expr(tensor).shape()));
        }
        let mut given: BTreeMap<Value, Value> = self.tensor_inputs.iter().copied().zip(tensors).collect();
        // Later values come first, so that one which is computed in the core adds only earlier ones.
        while let Some(value) = self.size_values.pop_last() {
            let elements = self.host_sizes(value).unwrap_or_default().to_vec();
            if elements.iter().any(|size| translated(size, &known).is_none())
                && let Some(op) = self.stages.producer(value).filter(|&op| self.is_arithmetic_on_sizes(op))
            {
                self.ops.insert(op);
                self.need(self.stages.reads[op].clone());
                continue;
            }
            let mut in_the_core = |(index, size): (usize, &Dim)| {
                translated(size, &known).unwrap_or_else(|| {
                    inputs.push(Input::Size(value, index));
                    known.entry(size.clone()).or_insert(b.expr(b.argument(size_carrier().into())).dim(0)).clone()
                })
            };
            let sizes: Vec<Dim> = elements.iter().enumerate().map(&mut in_the_core).collect();
            if let Type::Tensor(ty) = self.stages.function.ty(value) {
                given.insert(value, b.sizes(&sizes, ty.dtype).reshape(&ty.shape).value);
            }
        }
        given
    }

    fn is_arithmetic_on_sizes(&self, op: usize) -> bool {
        let is_size =
            |&value: &Value| self.stages.stage_of(value) == Stage::Constant || self.host_sizes(value).is_some();
        let own = &self.stages.function.body.ops[op];
        own.is_deterministic() && own.regions.is_empty() && own.operands.iter().all(is_size)
    }
}

/// A size of the host's in terms of the core's, if those that are `known` suffice.
fn translated(size: &Dim, known: &BTreeMap<Dim, Dim>) -> Option<Dim> {
    if let Some(same) = known.get(size) {
        return Some(same.clone());
    }
    let of = |size: &Dim| translated(size, known);
    let factor = |atom: &Atom| match (known.get(&Dim::from_terms([(vec![atom.clone()], 1)])), atom) {
        (Some(same), _) => Some(same.clone()),
        (None, Atom::Symbol(_)) => None,
        (None, Atom::FloorDiv(a, b)) => Some(of(a)?.floor_div(of(b)?)),
        (None, Atom::FloorMod(a, b)) => Some(of(a)?.floor_mod(of(b)?)),
        (None, Atom::Min(a, b)) => Some(of(a)?.lesser(of(b)?)),
        (None, Atom::Max(a, b)) => Some(of(a)?.greater(of(b)?)),
        (None, Atom::IfZero(test, a, b)) => Some(of(test)?.if_zero(of(a)?, of(b)?)),
        (None, Atom::IfNegative(test, a, b)) => Some(of(test)?.if_negative(of(a)?, of(b)?)),
    };
    let mut sum = Dim::ZERO;
    for (atoms, coefficient) in size.terms() {
        sum = sum + atoms.iter().try_fold(Dim::Static(coefficient), |product, atom| Some(product * factor(atom)?))?;
    }
    Some(sum).filter(|sum| !sum.is_unknown())
}

/// Gives each argument and result a key, and puts them in the order of those.
fn name_and_sort(main: &mut Function, stages: &Stages, boundary: Boundary) -> Boundary {
    let input_name = |input: &Input| match *input {
        Input::Tensor(value) => name_of(stages, value),
        Input::Size(value, _) => format!("size_of/{}", name_of(stages, value)),
    };
    let inputs = with_distinct_keys(boundary.inputs.iter().map(input_name));
    let outputs = with_distinct_keys(boundary.outputs.iter().map(|&value| name_of(stages, value)));
    fn sorted<T: Clone>(items: &[T], order: &BTreeMap<String, usize>) -> Vec<T> {
        order.values().map(|&position| items[position].clone()).collect()
    }
    main.visibility = Some("public".into());
    main.arg_attrs = inputs.keys().map(|key| Attrs::keyed(key)).collect();
    main.result_attrs = outputs.keys().map(|key| Attrs::keyed(key)).collect();
    main.body.args = sorted(&main.body.args, &inputs);
    main.body.results = sorted(&main.body.results, &outputs);
    main.result_types = sorted(&main.result_types, &outputs);
    Boundary { inputs: sorted(&boundary.inputs, &inputs), outputs: sorted(&boundary.outputs, &outputs) }
}

/// The key of the input or output that the value is, or else the name of its node.
fn name_of(stages: &Stages, value: Value) -> String {
    let Function { body, arg_attrs, result_attrs, .. } = stages.function;
    let mut ends = body.args.iter().zip(arg_attrs).chain(body.results.iter().zip(result_attrs));
    let key = ends.find(|(end, _)| **end == value).and_then(|(_, attrs)| attrs.key());
    let node = || body.ops[stages.producer(value)?].loc.name();
    key.or_else(node).unwrap_or("tensor").to_owned()
}

/// The position of each name, under that name or a numbered one.
fn with_distinct_keys(names: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut keys = BTreeMap::new();
    for (position, name) in names.enumerate() {
        let mut key = name;
        while keys.contains_key(&key) {
            key = format!("{key}_{position}");
        }
        keys.insert(key, position);
    }
    keys
}
