//! Arithmetic and memory that one call takes, counted on the converted module.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{parent_scope, scope_of};
use crate::error::{Note, Result, Term};
use crate::ir::views::{Comparison, ConvDims, ConvWindow, Direction, DotDims, Fourier, PoolWindow};
use crate::ir::{Function, Op, OpKind, Region, Value};
use crate::lower::Extent;
use crate::model::{Computation, Model, Selection, describe_shape};
use crate::tensor::Tensor;

/// The most rows by scope that the default depth gives.
const MOST_SCOPES: usize = 40;
const DEEPEST_DEFAULT: usize = 16;

/// The arithmetic and memory that one call takes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The shape of each input that the figures are for.
    pub inputs: BTreeMap<String, Vec<i64>>,
    /// A multiply-add counts as two.
    pub flops: u64,
    /// Of the weights that it uses.
    pub parameter_bytes: u64,
    /// The most bytes of inputs and results that are alive at once, without fusion or reuse in place.
    pub peak_activation_bytes: u64,
    /// The node at which that peak is reached.
    pub peak_node: Option<String>,
    /// The costliest first.
    pub by_op: Vec<CostShare>,
    /// In the order of first use.
    pub by_scope: Vec<CostShare>,
    /// What was assumed or could not be counted.
    pub notes: Vec<Note>,
}

/// The cost of one op type or name scope.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CostShare {
    /// The op type or the scope.
    pub name: String,
    /// How many ops it has.
    pub ops: usize,
    /// A multiply-add counts as two.
    pub flops: u64,
    /// Of the weights that these ops are the first to use.
    pub parameter_bytes: u64,
    /// The most bytes alive while one of these ops runs.
    pub peak_activation_bytes: u64,
}

pub struct Item<'f> {
    pub op: &'f Op,
    pub flops: u64,
    parameter_bytes: u64,
    alive_bytes: u64,
}

pub fn cost(model: &Model, selection: &Selection, depth: Option<usize>) -> Result<Cost> {
    let mut computation = model.select(selection)?;
    let mut notes = Vec::new();
    let inputs = assume_sizes(&mut computation, &mut notes);
    let converted = computation.convert();
    let program = converted
        .map_err(|error| match notes.is_empty() {
            true => error,
            false => error.hint(wording!["dynamic dimensions were taken as 1; give real sizes with ", Term::Shape]),
        })?
        .program;
    let main = program.module.function(&program.entry).ok_or_else(|| error!(Internal, "the module has no entry"))?;
    let items = count(main, &mut notes);
    let scopes: Vec<&str> = items.iter().map(|item| parent_scope(node_of(item.op))).collect();
    let depth = depth.unwrap_or_else(|| automatic_depth(&scopes));
    let peak = items.iter().rev().max_by_key(|item| item.alive_bytes);
    let mut by_op = rows(&items, |op| op.name());
    by_op.sort_by_key(|row| std::cmp::Reverse(row.flops));
    Ok(Cost {
        inputs,
        flops: items.iter().map(|item| item.flops).fold(0, u64::saturating_add),
        parameter_bytes: items.iter().map(|item| item.parameter_bytes).fold(0, u64::saturating_add),
        peak_activation_bytes: peak.map_or(0, |item| item.alive_bytes),
        peak_node: peak.map(|item| node_of(item.op).to_owned()).filter(|name| !name.is_empty()),
        by_op,
        by_scope: rows(&items, |op| scope_of(parent_scope(node_of(op)), depth)),
        notes,
    })
}

/// Takes each dynamic size of the inputs for 1, with a note, and gives their shapes.
pub fn assume_sizes(computation: &mut Computation, notes: &mut Vec<Note>) -> BTreeMap<String, Vec<i64>> {
    let mut inputs = BTreeMap::new();
    for port in &mut computation.inputs {
        let Some(extents) = &mut port.shape else { continue };
        let sizes: Vec<i64> = extents.iter().map(|dim| if let Extent::Fixed(size) = dim { *size } else { 1 }).collect();
        let fixed: Vec<Extent> = sizes.iter().copied().map(Extent::Fixed).collect();
        if *extents != fixed {
            notes.push(
                wording![format!("`{}` is taken as {}; set it with ", port.key, describe_shape(&fixed)), Term::Shape]
                    .into(),
            );
        }
        *extents = fixed;
        inputs.insert(port.key.clone(), sizes);
    }
    inputs
}

/// The cost of each op of a function that calls no other, but for its constants.
pub fn count<'f>(function: &'f Function, notes: &mut Vec<Note>) -> Vec<Item<'f>> {
    let mut counter = Counter {
        function,
        items: vec![],
        producers: FxHashMap::default(),
        unpaid: FxHashMap::default(),
        notes: vec![],
    };
    counter.region(&function.body, 1, 0);
    notes.extend(counter.notes);
    counter.items
}

fn node_of(op: &Op) -> &str {
    op.loc.name().unwrap_or_default()
}

/// The depth that splits the names into the most scopes that stay readable; a deeper one if that leaves hardly any.
fn automatic_depth(names: &[&str]) -> usize {
    const HARDLY_ANY: usize = 2;
    let scopes = |depth| names.iter().map(|name| scope_of(name, depth)).collect::<FxHashSet<_>>().len();
    let mut best = 1;
    let mut count = scopes(1);
    for depth in 2..=DEEPEST_DEFAULT {
        match scopes(depth) {
            deeper if deeper > MOST_SCOPES && count > HARDLY_ANY => break,
            deeper if deeper > count => (best, count) = (depth, deeper),
            _ => {}
        }
    }
    best
}

/// In the order of first use.
fn rows<'f>(items: &[Item<'f>], name_of: impl Fn(&'f Op) -> &'f str) -> Vec<CostShare> {
    let mut rows = Vec::new();
    let mut positions = FxHashMap::default();
    for item in items {
        let name = name_of(item.op);
        let position = *positions.entry(name).or_insert_with(|| {
            rows.push(CostShare { name: name.to_owned(), ..CostShare::default() });
            rows.len() - 1
        });
        let row = &mut rows[position];
        row.ops += 1;
        row.flops = row.flops.saturating_add(item.flops);
        row.parameter_bytes = row.parameter_bytes.saturating_add(item.parameter_bytes);
        row.peak_activation_bytes = row.peak_activation_bytes.max(item.alive_bytes);
    }
    rows
}

struct Counter<'f> {
    function: &'f Function,
    items: Vec<Item<'f>>,
    producers: FxHashMap<Value, &'f Op>,
    /// The bytes of each constant that no op has used yet.
    unpaid: FxHashMap<Value, u64>,
    notes: Vec<Note>,
}

/// A constant's bytes without the repetitions that a folded broadcast leaves. One that is a single value has none.
fn parameter_bytes(constant: &Tensor) -> u64 {
    let data = constant.as_bytes();
    let mut distinct = data.len();
    let mut span = data.len();
    for &size in constant.shape().iter().filter(|_| !data.is_empty()) {
        let step = span / size;
        if size > 1 && data.chunks(span).all(|block| block[step..] == block[..span - step]) {
            distinct /= size;
        }
        span = step;
    }
    if distinct > constant.dtype().size() { distinct as u64 } else { 0 }
}

fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}

impl<'f> Counter<'f> {
    /// A size that depends on values counts as 1.
    fn sizes(&self, value: Value) -> Vec<u64> {
        let dims = self.function.ty(value).as_tensor().map(|ty| ty.shape.as_slice()).unwrap_or_default();
        dims.iter().map(|dim| dim.as_static().map_or(1, |size| size as u64)).collect()
    }

    fn elements(&self, value: Option<&Value>) -> u64 {
        value.map_or(0, |&value| product(self.sizes(value)))
    }

    fn bytes(&self, value: Value) -> u64 {
        let width = self.function.ty(value).as_tensor().map_or(0, |ty| ty.dtype.size() as u64);
        product(self.sizes(value)).saturating_mul(width)
    }

    /// Counts a region that runs `times` times while `outer_bytes` are alive around it.
    fn region(&mut self, region: &'f Region, times: u64, outer_bytes: u128) {
        let mut last_use = FxHashMap::default();
        for (index, op) in region.ops.iter().enumerate() {
            let mut used = |values: &[Value]| last_use.extend(values.iter().map(|&value| (value, index)));
            used(&op.results);
            used(&op.operands);
            for inner in &op.regions {
                used(&inner.results);
                inner.walk(&mut |op| {
                    used(&op.operands);
                    op.regions.iter().for_each(|region| used(&region.results));
                });
            }
        }
        last_use.extend(region.results.iter().map(|&value| (value, region.ops.len())));
        let mut freed_at = vec![0; region.ops.len() + 1];
        let mut alive = outer_bytes;
        let hold = |bytes: u64, value: &Value, freed_at: &mut [u128]| {
            freed_at[last_use.get(value).copied().unwrap_or(0)] += u128::from(bytes);
            u128::from(bytes)
        };
        if std::ptr::eq(region, &self.function.body) {
            alive += region.args.iter().map(|arg| hold(self.bytes(*arg), arg, &mut freed_at)).sum::<u128>();
        }
        for (index, op) in region.ops.iter().enumerate() {
            self.producers.extend(op.results.iter().map(|&result| (result, op)));
            if let (Some(value), [result]) = (op.as_constant(), &op.results[..]) {
                self.unpaid.insert(*result, parameter_bytes(&value.data));
            } else {
                alive += op.results.iter().map(|value| hold(self.bytes(*value), value, &mut freed_at)).sum::<u128>();
                self.op(op, times, alive);
            }
            alive -= freed_at[index];
        }
    }

    fn op(&mut self, op: &'f Op, times: u64, alive: u128) {
        let paid = op.operands.iter().filter_map(|operand| self.unpaid.remove(operand));
        let parameter_bytes = paid.fold(0, u64::saturating_add);
        let flops = self.flops(op).saturating_mul(times);
        let alive_bytes = alive.try_into().unwrap_or(u64::MAX);
        self.items.push(Item { op, flops, parameter_bytes, alive_bytes });
        let mut note = |text: &str| {
            if !self.notes.contains(&text.into()) {
                self.notes.push(text.into());
            }
        };
        if op.results.iter().any(|&result| self.function.ty(result).as_tensor().is_some_and(|ty| !ty.is_static())) {
            note("sizes that depend on values are counted as 1");
        }
        let iterations = (op.kind == OpKind::While).then(|| trip_count(op, &self.producers));
        match (op.kind, iterations) {
            (OpKind::CustomCall | OpKind::Call, _) => note("the arithmetic inside custom calls is not counted"),
            (OpKind::If | OpKind::Case, _) => note("every branch of a conditional is counted"),
            (_, Some(None)) => note("a loop whose length depends on values is counted once"),
            _ => {}
        }
        for region in op.regions.iter().filter(|_| op.is_control_flow()) {
            self.region(region, times.saturating_mul(iterations.flatten().unwrap_or(1)), alive);
        }
    }

    fn flops(&self, op: &Op) -> u64 {
        let input = self.elements(op.operands.first());
        let output = self.elements(op.results.first());
        let sizes = |operand: usize| op.operands.get(operand).map(|&value| self.sizes(value)).unwrap_or_default();
        let along = |operand: usize, axes: Vec<usize>| {
            let sizes = sizes(operand);
            product(axes.into_iter().filter_map(|axis| sizes.get(axis).copied()))
        };
        let volume = |sizes: Vec<i64>| product(sizes.into_iter().map(|size| size as u64));
        let last = sizes(0).last().copied().unwrap_or(1);
        match op.kind {
            OpKind::DotGeneral => product([2, output, along(0, DotDims::of(op).lhs_contracting)]),
            OpKind::Dot => product([2, output, last]),
            OpKind::Convolution | OpKind::DynamicConv => {
                let ConvDims { kernel_spatial, kernel_input, .. } = ConvDims::of(op);
                let summed = [kernel_spatial, vec![kernel_input]].concat();
                // The holes of a dilated input take no arithmetic.
                product([2, output, along(1, summed)]) / volume(ConvWindow::of(op).input_dilations).max(1)
            }
            OpKind::Reduce => product([input, op.results.len() as u64]),
            OpKind::ReduceWindow => product([output, volume(PoolWindow::of(op).sizes)]),
            OpKind::SelectAndScatter => product([self.elements(op.operands.get(1)), volume(PoolWindow::of(op).sizes)]),
            OpKind::Scatter => self.elements(op.operands.last()),
            OpKind::Fft => product([5, input.max(output), u64::from(volume(Fourier::of(op).lengths).max(1).ilog2())]),
            OpKind::Cholesky => product([input, last]) / 3,
            OpKind::TriangularSolve => product([output, last]),
            OpKind::BatchNormInference => product([4, output]),
            OpKind::Convert => 0,
            _ if op.is_elementwise() => output,
            _ => 0,
        }
    }
}

/// The iterations of a loop that counts from one constant up to another in constant steps.
fn trip_count(op: &Op, outer: &FxHashMap<Value, &Op>) -> Option<u64> {
    let [condition, body] = &op.regions[..] else { return None };
    let inner = condition.ops.iter().chain(&body.ops);
    let inner: FxHashMap<Value, &Op> = inner.flat_map(|op| op.results.iter().map(move |&value| (value, op))).collect();
    let producer = |value: &Value| inner.get(value).or(outer.get(value)).copied();
    let constant = |value: &Value| {
        let carried = condition.args.iter().position(|arg| arg == value);
        let unchanged = carried.filter(|&slot| body.results.get(slot) == body.args.get(slot));
        let constant = producer(unchanged.and_then(|slot| op.operands.get(slot)).unwrap_or(value))?;
        let data = &constant.as_constant()?.data;
        (data.len() == 1 && !data.dtype().is_float()).then(|| data.to_ints()[0])
    };
    let mut tests = vec![*condition.results.first()?];
    let mut least = u64::MAX;
    for _ in 0..=condition.ops.len() {
        let Some(test) = tests.pop() else { return Some(least) };
        let test = producer(&test)?;
        match (test.kind, &test.operands[..]) {
            (OpKind::And, both) => tests.extend(both),
            (OpKind::Compare, [counter, bound]) if Comparison::of(test).direction == Direction::Lt => {
                let slot = condition.args.iter().position(|arg| arg == counter)?;
                let next = producer(body.results.get(slot)?).filter(|next| next.kind == OpKind::Add)?;
                let own = next.operands.iter().position(|operand| Some(operand) == body.args.get(slot))?;
                let step = constant(next.operands.get(1 - own)?).filter(|&step| step > 0)?;
                let span = constant(bound)?.checked_sub(constant(op.operands.get(slot)?)?)?;
                least = least.min((span.max(0) as u64).div_ceil(step as u64));
            }
            _ => return None,
        }
    }
    None
}
