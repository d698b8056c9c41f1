//! Computes only the part of a tensor that is used.
//!
//! A classifier reads one token of its last layer, and a ResNet every other pixel at the end of a stage. Such a slice
//! moves up through the ops before it, as far as nothing else needs their whole results. No value changes.

use rustc_hash::FxHashMap;

use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::views::{
    AlongAxes, BroadcastDims, ConvDims, ConvWindow, DotDims, Permutation, Side, SliceBounds, WindowAxis,
};
use crate::ir::{Attrs, Dim, Function, Op, OpKind, Value};
use crate::tensor::checked_size;

/// Evenly spaced places along an axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Span {
    start: usize,
    step: usize,
    count: usize,
}

/// A span for each axis.
type Part = Vec<Span>;

/// An op that reads only parts of its operands.
struct Reading {
    operands: Vec<Part>,
    /// What it becomes, if it does not stay as it is.
    replacement: Option<(OpKind, Attrs)>,
}

impl Span {
    fn new(start: usize, step: usize, count: usize) -> Self {
        Self { start, step: if count > 1 { step } else { 1 }, count }
    }
}

fn whole(shape: &[usize]) -> Part {
    shape.iter().map(|&size| Span::new(0, 1, size)).collect()
}

/// Narrows the ops of the function's body. Those inside regions stay as they are.
pub fn narrow(function: &mut Function) {
    // The one part that all uses of a value read, or `None` if they differ or read it all.
    let mut used: FxHashMap<Value, Option<Part>> = function.body.results.iter().map(|&value| (value, None)).collect();
    let mut narrowed: FxHashMap<Value, Part> = FxHashMap::default();
    let mut readings: FxHashMap<usize, Reading> = FxHashMap::default();
    for (position, op) in function.body.ops.iter().enumerate().rev() {
        let wanted = op.results.first().and_then(|result| used.get(result)?.as_ref());
        let shapes = (wanted.is_some() || matches!(op.kind, OpKind::Slice | OpKind::Convolution))
            .then(|| Shapes::of(function, op));
        let reading = shapes.flatten().and_then(|shapes| {
            let for_a_part = wanted.and_then(|part| shapes.reading_for(op, part));
            narrowed.extend(wanted.filter(|_| for_a_part.is_some()).map(|part| (op.results[0], part.clone())));
            for_a_part.or_else(|| shapes.own_reading(op))
        });
        for (index, &operand) in op.operands.iter().enumerate() {
            let part = reading
                .as_ref()
                .map(|reading| &reading.operands[index])
                .filter(|part| !is_whole(function, operand, part));
            let agreed = used.entry(operand).or_insert_with(|| part.cloned());
            agreed.take_if(|agreed| Some(&*agreed) != part);
        }
        used.extend(op.captures().into_iter().map(|value| (value, None)));
        readings.extend(reading.map(|reading| (position, reading)));
    }
    if !narrowed.is_empty() {
        rewrite(function, &narrowed, readings);
    }
}

fn is_whole(function: &Function, value: Value, part: &Part) -> bool {
    function.ty(value).as_tensor().and_then(|ty| ty.static_shape()).is_some_and(|shape| whole(&shape) == *part)
}

fn rewrite(function: &mut Function, narrowed: &FxHashMap<Value, Part>, mut readings: FxHashMap<usize, Reading>) {
    let type_of_part = |function: &Function, value: Value, part: &Part| {
        let shape: Vec<Dim> = part.iter().map(|span| Dim::Static(span.count as i64)).collect();
        function.ty(value).as_tensor().map_or_else(|| function.ty(value).clone(), |ty| ty.with_shape(shape).into())
    };
    let mut slices: FxHashMap<(Value, Part), Value> = FxHashMap::default();
    for (position, mut op) in std::mem::take(&mut function.body.ops).into_iter().enumerate() {
        let is_affected = op.operands.iter().chain(&op.results).any(|value| narrowed.contains_key(value));
        if let Some(Reading { operands, replacement }) = readings.remove(&position).filter(|_| is_affected) {
            for (operand, part) in op.operands.iter_mut().zip(operands) {
                if narrowed.contains_key(operand) || is_whole(function, *operand, &part) {
                    continue;
                }
                *operand = *slices.entry((*operand, part)).or_insert_with_key(|(source, part)| {
                    let result = function.new_value(type_of_part(function, *source, part));
                    let slice = Op::new(OpKind::Slice, [*source], bounds_of(part).attrs());
                    function.body.ops.push(Op { results: vec![result], loc: op.loc.clone(), ..slice });
                    result
                });
            }
            if let Some(replacement) = replacement {
                (op.kind, op.attrs) = replacement;
            }
            if let Some(part) = narrowed.get(&op.results[0]) {
                function.types[op.results[0].index()] = type_of_part(function, op.results[0], part);
            }
        }
        function.body.ops.push(op);
    }
}

fn bounds_of(part: &Part) -> SliceBounds {
    let each = |field: fn(&Span) -> usize| part.iter().map(|span| field(span) as i64).collect();
    let limits = each(|span| span.start + (span.count - 1) * span.step + 1);
    SliceBounds { starts: each(|span| span.start), limits, strides: each(|span| span.step) }
}

/// Those of an op with one result, no effects, and plain tensors that are not empty.
struct Shapes {
    operands: Vec<Vec<usize>>,
    result: Vec<usize>,
}

impl Shapes {
    fn of(function: &Function, op: &Op) -> Option<Self> {
        let shape = |&value: &Value| {
            let ty = function.ty(value).as_tensor().filter(|ty| ty.quantization.is_none())?;
            ty.static_shape().filter(|shape| checked_size(ty.dtype, shape).is_ok_and(|bytes| bytes > 0))
        };
        let ([result], false) = (&op.results[..], op.has_side_effect()) else { return None };
        Some(Self { operands: op.operands.iter().map(shape).collect::<Option<_>>()?, result: shape(result)? })
    }

    /// What an op that skips elements reads for its whole result.
    fn own_reading(&self, op: &Op) -> Option<Reading> {
        if op.kind != OpKind::Slice {
            return self.convolution(op, &whole(&self.result));
        }
        let [starts, steps] = SliceBounds::of(op).starts_and_strides();
        let part = (0..starts.len()).map(|axis| Span::new(starts[axis], steps[axis], self.result[axis])).collect();
        Some(Reading { operands: vec![part], replacement: Some((OpKind::Reshape, Attrs::new())) })
    }

    /// `None` if the op cannot give just this part of its result.
    fn reading_for(&self, op: &Op, part: &Part) -> Option<Reading> {
        let mut operands: Vec<Part> = self.operands.iter().map(|shape| whole(shape)).collect();
        match op.kind {
            _ if op.is_elementwise() => {
                operands.iter_mut().filter(|own| !own.is_empty()).for_each(|own| own.clone_from(part))
            }
            OpKind::Transpose => operands[0] = pick(part, &inverse(&Permutation::of(op).axes)),
            OpKind::BroadcastInDim => {
                let spans = operands[0].iter_mut().zip(BroadcastDims::of(op).axes);
                spans.filter(|(own, _)| own.count > 1).for_each(|(own, axis)| *own = part[axis]);
            }
            OpKind::Reshape => {
                let before = |shape: &[usize], axis: usize| (shape[..axis].iter().product::<usize>(), shape[axis]);
                for axis in (0..part.len()).filter(|&axis| part[axis].count < self.result[axis]) {
                    let is_same = |&own: &usize| before(&self.operands[0], own) == before(&self.result, axis);
                    operands[0][(0..self.operands[0].len()).find(is_same)?] = part[axis];
                }
            }
            OpKind::Reduce => {
                let kept = other_axes(operands[0].len(), &[&AlongAxes::of(op).axes]);
                kept.into_iter().zip(part).for_each(|(axis, span)| operands[0][axis] = *span);
            }
            OpKind::DotGeneral if !op.is_scaled_or_sparse_dot() => {
                let dims = DotDims::of(op);
                let (batch, mut free) = part.split_at(dims.lhs_batching.len());
                for (side, own) in Side::BOTH.into_iter().zip(&mut operands) {
                    let axes = dims.free(side, own.len());
                    let spans = batch.iter().chain(free.split_off(..axes.len())?);
                    dims.batching(side).iter().chain(&axes).zip(spans).for_each(|(&axis, span)| own[axis] = *span);
                }
            }
            _ => return self.convolution(op, part),
        }
        Some(Reading { operands, replacement: None })
    }

    /// Longer strides skip results. A window of one tap needs no strides once its input is narrowed.
    fn convolution(&self, op: &Op, part: &Part) -> Option<Reading> {
        let dims = (op.kind == OpKind::Convolution).then(|| ConvDims::of(op))?;
        let (from, to, mut moves) = (dims.input_order(), dims.output_order(), WindowAxis::all_of(op));
        let features = to[to.len() - 1];
        if dims.batch_groups > 1 || part[features].count < self.result[features] {
            return None;
        }
        let mut input = whole(&self.operands[0]);
        input[from[0]] = part[to[0]];
        for (axis, moves) in moves.iter_mut().enumerate() {
            let (span, stride) = (part[to[1 + axis]], moves.stride as usize);
            let taps = self.operands[1][dims.kernel_spatial[axis]];
            if (taps, moves.low, moves.high, moves.input_dilation) == (1, 0, 0, 1) {
                input[from[1 + axis]] = Span::new(span.start * stride, span.step.checked_mul(stride)?, span.count);
                moves.stride = 1;
            } else if span.start == 0 && span.count == self.result[to[1 + axis]].div_ceil(span.step) {
                moves.stride = moves.stride.checked_mul(span.step as i64)?;
            } else {
                return None;
            }
        }
        let window = ConvWindow { strides: moves.iter().map(|axis| axis.stride).collect(), ..ConvWindow::of(op) };
        let replacement = Some((op.kind, window.added_to(op.attrs.clone())));
        Some(Reading { operands: vec![input, whole(&self.operands[1])], replacement })
    }
}
