//! Common subexpressions and constants.

use rustc_hash::FxHashMap;

use super::symbolic::MOST_TRACKED;
use super::{Builder, Origin};
use crate::ir::views::{ConvWindow, PoolWindow};
use crate::ir::{Dim, Elements, Op, OpKind, Region, TensorType, Type, Value};
use crate::tensor::{DType, Tensor};

/// Elements up to which a value that depends only on constants is computed while building.
pub const MOST_KNOWN: usize = 1 << 14;
/// Elements up to which such a value replaces its op even if it is larger than the operands.
const MOST_EXPANDED: usize = 16;
/// Bytes of such values after which only those that may be sizes are computed, as all stay in memory.
const MOST_FOLDED_BYTES: usize = 1 << 28;

/// Elements from which 8-bit integers are taken for quantized weights, which would be four times as large as floats.
const LEAST_QUANTIZED: usize = 256;

/// The most elements of a window that is folded, and the most times that its padding enlarges the operand.
const MOST_FOLDED_WINDOW: i64 = 1 << 10;

/// Larger constants are told apart by address, so that a weight is never read here.
const MOST_HASHED_BYTES: usize = 1 << 12;

#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Op(Op, Vec<Type>),
    Constant(Elements),
    Weight(usize, Type),
}

/// `region` without its locations, and with its own values numbered in order, so that equal regions compare equal.
fn canonical(region: &Region, names: &mut FxHashMap<Value, Value>) -> Region {
    fn define(values: &[Value], names: &mut FxHashMap<Value, Value>) -> Vec<Value> {
        let mut rename = |&value: &Value| {
            let name = Value(u32::MAX - names.len() as u32);
            names.insert(value, name);
            name
        };
        values.iter().map(&mut rename).collect()
    }
    fn used(values: &[Value], names: &FxHashMap<Value, Value>) -> Vec<Value> {
        values.iter().map(|value| *names.get(value).unwrap_or(value)).collect()
    }
    let args = define(&region.args, names);
    let mut ops = vec![];
    for op in &region.ops {
        let mut copy = Op::new(op.kind, used(&op.operands, names), op.attrs.clone());
        copy.regions = op.regions.iter().map(|inner| canonical(inner, names)).collect();
        copy.results = define(&op.results, names);
        ops.push(copy);
    }
    Region { args, ops, results: used(&region.results, names) }
}

impl Key {
    /// What two ops share if one can stand for the other. `None` if `op` must be emitted each time.
    fn of(op: &Op, types: &[Type]) -> Option<Self> {
        if op.is_control_flow() || !op.is_deterministic() {
            return None;
        }
        let mut names = FxHashMap::default();
        let regions = op.regions.iter().map(|region| canonical(region, &mut names)).collect();
        Some(Key::Op(Op { regions, ..Op::new(op.kind, op.operands.clone(), op.attrs.clone()) }, types.to_vec()))
    }
}

/// Ops that only move their first operand's elements, so that a splat stays one.
fn only_moves(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Reshape | BroadcastInDim | Transpose | Reverse | Slice | DynamicSlice | Gather)
}

/// The tensor of this type, if all of its elements are static.
fn as_tensor(elements: &[Dim], ty: &TensorType) -> Option<Tensor> {
    let ints: Vec<i64> = elements.iter().map(Dim::as_static).collect::<Option<_>>()?;
    Some(Tensor::from_ints(ty.dtype, ty.static_shape()?, &ints))
}

fn has_at_most(ty: &TensorType, elements: usize) -> bool {
    Dim::product(&ty.shape).as_static().is_some_and(|count| count <= elements as i64)
}

/// Whether the op's window has too many elements to fold, or its padding and dilation enlarge the input too often.
fn has_vast_window(op: &Op) -> bool {
    let is_vast = |factors: Vec<i64>| factors.into_iter().fold(1, i64::saturating_mul) > MOST_FOLDED_WINDOW;
    let enlarges = |padding: Vec<[i64; 2]>, dilations: Vec<i64>| {
        let growth = |edges: &[i64; 2]| edges.iter().fold(1i64, |size, &edge| size.saturating_add(edge.max(0)));
        is_vast(padding.iter().map(growth).chain(dilations).collect())
    };
    match op.kind {
        OpKind::Convolution | OpKind::DynamicConv => {
            let window = ConvWindow::of(op);
            enlarges(window.padding, window.input_dilations)
        }
        OpKind::ReduceWindow | OpKind::SelectAndScatter => {
            let window = PoolWindow::of(op);
            enlarges(window.padding, window.input_dilations) || is_vast(window.sizes)
        }
        _ => false,
    }
}

impl Builder {
    /// The constant's value, defined once, as far out as the current region can see.
    pub(super) fn intern(&self, elements: Elements) -> Value {
        let depth = self.state.borrow().outermost_reusable();
        self.intern_at(elements, depth)
    }

    pub(super) fn intern_at(&self, mut elements: Elements, depth: usize) -> Value {
        let bytes = elements.data.as_bytes();
        let key = if bytes.len() > MOST_HASHED_BYTES {
            Key::Weight(bytes.as_ptr() as usize, elements.ty.clone().into())
        } else {
            let width = elements.data.dtype().size();
            if !bytes.is_empty() && bytes[width..] == bytes[..bytes.len() - width] {
                elements.data = elements.data.element(0);
            }
            Key::Constant(elements.clone())
        };
        let mut state = self.state.borrow_mut();
        if let Some(known) = state.scopes[depth].computed.get(&key) {
            return known[0];
        }
        let op = Op::constant(elements.clone());
        let results = state.append(op, vec![elements.ty.clone().into()], depth);
        let value = results[0];
        state.facts[value.index()].constant = elements.ty.quantization.is_none().then_some(elements);
        state.scopes[depth].computed.insert(key, results);
        value
    }

    /// The results of an equal op, or constants, or else those of `op` once it is appended.
    pub(super) fn reuse_or_fold(&self, op: Op, types: Vec<Type>) -> Vec<Value> {
        let Some(key) = Key::of(&op, &types) else { return self.append_with_facts(op, types, None, None) };
        if let Some(results) = self.state.borrow().reusable_scopes().find_map(|scope| scope.computed.get(&key)) {
            return results.clone();
        }
        let mut known = if op.captures().is_empty() { self.compute(&op, &types) } else { None };
        if let Some(known) = known.take_if(|known| self.is_worth_folding(&op, known)) {
            return known.into_iter().map(|elements| self.intern(elements)).collect();
        }
        let mut elements = None;
        if let (None, [Type::Tensor(ty)]) = (&known, &types[..]) {
            elements = self.symbolic_elements(&op, ty);
            if let Some(constant) = elements.as_deref().and_then(|elements| as_tensor(elements, ty)) {
                return vec![self.intern(constant.into())];
            }
        }
        let results = self.append_with_facts(op, types, known, elements);
        let depth = self.depth();
        self.state.borrow_mut().scopes[depth].computed.insert(key, results.clone());
        results
    }

    /// Appends `op`, and notes the values of its results, or the symbolic `elements` of its only one.
    fn append_with_facts(
        &self,
        op: Op,
        types: Vec<Type>,
        known: Option<Vec<Elements>>,
        elements: Option<Vec<Dim>>,
    ) -> Vec<Value> {
        let depth = self.depth();
        let mut state = self.state.borrow_mut();
        let sum = (op.kind == OpKind::Add).then(|| Origin::Sum(op.operands[0], op.operands[1]));
        let is_from_sizes = state.gives_sizes(&op, &types);
        let results = state.append(op, types, depth);
        let mut known = known.into_iter().flatten();
        for result in &results {
            let facts = &mut state.facts[result.index()];
            facts.is_from_sizes = is_from_sizes;
            facts.constant = known.next();
            facts.origin = sum.clone();
            facts.elements = elements.as_deref().map(Into::into);
        }
        results
    }

    fn is_worth_folding(&self, op: &Op, known: &[Elements]) -> bool {
        let state = self.state.borrow();
        let stored = |value: &Value| state.facts[value.index()].constant.as_ref().map_or(0, |known| known.data.len());
        let before: usize = op.operands.iter().map(stored).sum();
        known.iter().all(|elements| elements.data.len() <= before.max(MOST_EXPANDED))
    }

    /// The op's results, if its operands are known and all is small.
    fn compute(&self, op: &Op, types: &[Type]) -> Option<Vec<Elements>> {
        let plain = |ty: &Type| ty.as_tensor().filter(|ty| ty.is_static() && ty.quantization.is_none()).cloned();
        let result_types: Vec<_> = types.iter().map(plain).collect::<Option<_>>()?;
        let known = |value: &Value| self.state.borrow().facts[value.index()].constant.clone();
        if let [ty] = &result_types[..] {
            if ty.shape.iter().any(|dim| dim.is(0)) {
                return Some(vec![Tensor::new(ty.dtype, ty.static_shape()?, vec![]).ok()?.into()]);
            }
            if only_moves(op.kind)
                && let Some(source) = known(op.operands.first()?).filter(Elements::is_splat)
            {
                return Some(vec![Elements { ty: ty.clone(), data: source.data }]);
            }
        }
        let operands: Vec<Elements> = op.operands.iter().map(known).collect::<Option<_>>()?;
        if let [ty] = &result_types[..]
            && op.is_elementwise()
            && operands.iter().all(Elements::is_splat)
        {
            let scalars: Vec<Tensor> = operands.into_iter().map(|operand| operand.data).collect();
            let data = self.evaluate_alone(op, &scalars, ty.with_shape([]))?;
            return Some(vec![Elements { ty: ty.clone(), data }]);
        }
        let is_quantized = |operand: &Elements| operand.ty.dtype == DType::I8 && operand.count() >= LEAST_QUANTIZED;
        if op.kind == OpKind::Convert && is_quantized(&operands[0]) && result_types[0].dtype.is_float() {
            return None;
        }
        let most = if self.state.borrow().folded_bytes < MOST_FOLDED_BYTES { MOST_KNOWN } else { MOST_TRACKED };
        let mut all_types = result_types.iter().chain(operands.iter().map(|operand| &operand.ty));
        if !all_types.all(|ty| has_at_most(ty, most)) || self.hides_work(op) {
            return None;
        }
        let tensors: Vec<Tensor> = operands.iter().map(|operand| operand.expand().ok()).collect::<Option<_>>()?;
        let mut state = self.state.borrow_mut();
        let first = state.types.len();
        state.types.extend_from_slice(types);
        let trial = Op { results: (first..state.types.len()).map(|index| Value(index as u32)).collect(), ..op.clone() };
        let results = (self.evaluate)(&trial, &state.types, &tensors);
        state.types.truncate(first);
        let results = results.ok()?;
        state.folded_bytes += results.iter().map(|result| result.as_bytes().len()).sum::<usize>();
        // Inference takes the written type of a few deprecated ops on trust.
        let is_as_declared = results.iter().map(TensorType::of).eq(result_types);
        is_as_declared.then(|| results.into_iter().map(Elements::from).collect())
    }

    /// Whether the op may cost far more than its operands and results suggest, through its window or its regions.
    fn hides_work(&self, op: &Op) -> bool {
        let mut hides = has_vast_window(op);
        let is_small = |value: &Value| self.ty(*value).as_tensor().is_some_and(|ty| has_at_most(ty, MOST_EXPANDED));
        for inner in op.regions.iter().flat_map(|region| &region.ops) {
            hides = hides || !inner.results.iter().all(is_small) || self.hides_work(inner);
        }
        hides
    }

    /// Evaluates a region-free op on other operands than its own.
    pub(super) fn evaluate_alone(&self, op: &Op, operands: &[Tensor], result: TensorType) -> Option<Tensor> {
        let types: Vec<Type> = operands.iter().map(TensorType::of).chain([result]).map(Type::from).collect();
        let count = operands.len() as u32;
        let mut trial = Op::new(op.kind, (0..count).map(Value).collect::<Vec<_>>(), op.attrs.clone());
        trial.results = vec![Value(count)];
        (self.evaluate)(&trial, &types, operands).ok()?.pop()
    }
}
