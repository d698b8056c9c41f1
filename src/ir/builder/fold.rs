//! Common subexpressions and constants.

use rustc_hash::FxHashMap;

use super::symbolic::MOST_TRACKED;
use super::{Builder, Origin};
use crate::ir::views::{ConvWindow, PoolWindow};
use crate::ir::{Dim, Elements, Op, OpKind, Region, TensorType, Type, Value};
use crate::tensor::Tensor;

/// Elements up to which a value that depends only on constants is computed while building.
pub const MOST_KNOWN: usize = 1 << 14;
/// Elements up to which such a value replaces its op even if it is larger than the operands.
const MOST_EXPANDED: usize = 16;
/// Bytes of such values after which only those that may be sizes are computed, as all stay in memory.
const MOST_FOLDED_BYTES: usize = 1 << 28;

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

/// `region` with its own values numbered in order, and whether it uses none from outside.
fn canonical(region: &Region, names: &mut FxHashMap<Value, Value>, closed: &mut bool) -> Region {
    fn define(values: &[Value], names: &mut FxHashMap<Value, Value>) -> Vec<Value> {
        let mut rename = |&value: &Value| {
            let name = Value(u32::MAX - names.len() as u32);
            names.insert(value, name);
            name
        };
        values.iter().map(&mut rename).collect()
    }
    fn used(values: &[Value], names: &FxHashMap<Value, Value>, closed: &mut bool) -> Vec<Value> {
        *closed &= values.iter().all(|value| names.contains_key(value));
        values.iter().map(|value| *names.get(value).unwrap_or(value)).collect()
    }
    let args = define(&region.args, names);
    let mut ops = vec![];
    for op in &region.ops {
        let mut copy = Op::new(op.kind, used(&op.operands, names, closed), op.attrs.clone());
        copy.regions = op.regions.iter().map(|inner| canonical(inner, names, closed)).collect();
        copy.results = define(&op.results, names);
        ops.push(copy);
    }
    Region { args, ops, results: used(&region.results, names, closed) }
}

/// Ops that only move their first operand's elements, so that a splat stays one.
fn only_moves(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Reshape | BroadcastInDim | Transpose | Reverse | Slice | DynamicSlice | Gather)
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

    pub(super) fn reuse_or_fold(&self, op: Op, types: Vec<Type>) -> Vec<Value> {
        let mut closed = true;
        let key = (!op.is_control_flow() && op.is_deterministic()).then(|| {
            let mut pattern = Op::new(op.kind, op.operands.clone(), op.attrs.clone());
            let mut names = FxHashMap::default();
            pattern.regions = op.regions.iter().map(|region| canonical(region, &mut names, &mut closed)).collect();
            Key::Op(pattern, types.clone())
        });
        let (mut known, mut elements) = (None, None);
        if let Some(key) = &key {
            if let Some(results) = self.state.borrow().reusable_scopes().find_map(|scope| scope.computed.get(key)) {
                return results.clone();
            }
            known = if closed { self.compute(&op, &types) } else { None };
            if let Some(known) = known.take_if(|known| self.is_worth_folding(&op, known)) {
                return known.into_iter().map(|elements| self.intern(elements)).collect();
            }
            if let (None, [Type::Tensor(ty)]) = (&known, &types[..]) {
                elements = self.symbolic_elements(&op, ty);
                let ints: Option<Vec<i64>> =
                    elements.as_ref().and_then(|dims| dims.iter().map(Dim::as_static).collect());
                if let (Some(ints), Some(shape)) = (ints, ty.static_shape()) {
                    return vec![self.intern(Tensor::from_ints(ty.dtype, shape, &ints).into())];
                }
            }
        }
        let mut state = self.state.borrow_mut();
        let depth = state.scopes.len() - 1;
        let sum = (op.kind == OpKind::Add).then(|| Origin::Sum(op.operands[0], op.operands[1]));
        let is_from_sizes = state.gives_sizes(&op, &types);
        let results = state.append(op, types, depth);
        results.iter().for_each(|result| state.facts[result.index()].is_from_sizes = is_from_sizes);
        if sum.is_some() {
            state.facts[results[0].index()].origin = sum;
        }
        for (result, known) in results.iter().zip(known.into_iter().flatten()) {
            state.facts[result.index()].constant = Some(known);
        }
        if let Some(elements) = elements {
            state.facts[results[0].index()].elements = Some(elements.into());
        }
        if let Some(key) = key {
            state.scopes[depth].computed.insert(key, results.clone());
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
