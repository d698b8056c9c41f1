//! The values of a function that follow from its constants alone, as weights and biases do.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ir::axes::{inverse, pick};
use crate::ir::views::{BroadcastDims, Permutation};
use crate::ir::{Op, OpKind, Uses, Value};
use crate::reference;
use crate::tensor::{Tensor, element_count};

pub struct Constants<'f> {
    pub uses: &'f Uses<'f>,
    /// For each such value, how many stored elements it is made from.
    stored: FxHashMap<Value, usize>,
}

/// A tensor before it was transposed and broadcast.
pub struct Source {
    pub value: Value,
    /// Where each of its axes went.
    pub axes: Vec<usize>,
}

impl<'f> Constants<'f> {
    pub fn of(uses: &'f Uses<'f>) -> Self {
        let mut constants = Self { uses, stored: FxHashMap::default() };
        for op in uses.ops() {
            if let Some(stored) = constants.stored_behind(op) {
                constants.stored.extend(op.results.iter().map(|&result| (result, stored)));
            }
        }
        constants
    }

    fn stored_behind(&self, op: &Op) -> Option<usize> {
        let is_plain = op.results.iter().all(|&result| self.shape(result).is_some());
        if !is_plain || op.is_control_flow() || !op.is_deterministic() || !op.captures().is_empty() {
            return None;
        }
        let own = op.as_constant().map_or(0, |value| value.data.len());
        op.operands.iter().try_fold(own, |sum, operand| Some(sum.saturating_add(*self.stored.get(operand)?)))
    }

    /// The shape of a static tensor that is not quantized.
    pub fn shape(&self, value: Value) -> Option<Vec<usize>> {
        self.uses.function.ty(value).as_tensor().filter(|ty| ty.quantization.is_none())?.static_shape()
    }

    pub fn contains(&self, value: Value) -> bool {
        self.stored.contains_key(&value)
    }

    /// Whether the value is known, and no larger than what it is made from. A splat or a table of sines is larger.
    pub fn is_stored(&self, value: Value) -> bool {
        let count = self.shape(value).and_then(|shape| element_count(&shape));
        self.stored.get(&value).zip(count).is_some_and(|(&stored, count)| count <= stored)
    }

    pub fn source(&self, value: Value) -> Source {
        let rank = self.uses.function.ty(value).as_tensor().map_or(0, |ty| ty.rank());
        let mut source = Source { value, axes: (0..rank).collect() };
        while let Some(op) = self.uses.definition(source.value) {
            let moved_to = match op.kind {
                OpKind::Transpose => inverse(&Permutation::of(op).axes),
                OpKind::BroadcastInDim | OpKind::DynamicBroadcastInDim => BroadcastDims::of(op).axes,
                _ => break,
            };
            source = Source { value: op.operands[0], axes: pick(&source.axes, &moved_to) };
        }
        source
    }

    /// The one number that all of a tensor's elements are, if it is written so.
    pub fn splat(&self, value: Value) -> Option<f64> {
        let constant = self.uses.definition(self.source(value).value)?.as_constant()?;
        (constant.data.len() == 1).then(|| constant.data.to_floats()[0])
    }

    /// The ops that a known value is made by, in their order.
    fn ops_behind(&self, value: Value) -> Vec<&'f Op> {
        let mut positions = BTreeSet::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if let Some(position) = self.uses.position(value).filter(|&position| positions.insert(position)) {
                pending.extend(&self.uses.ops()[position].operands);
            }
        }
        positions.into_iter().map(|position| self.uses.ops()[position]).collect()
    }

    /// The name of the largest constant that a known value is made from.
    pub fn name(&self, value: Value) -> Option<&'f str> {
        let size = |op: &&Op| op.as_constant().map_or(0, |constant| constant.data.len());
        self.ops_behind(value).into_iter().max_by_key(size)?.loc.name()
    }

    /// Computes a known value. A constant is not copied.
    pub fn evaluate(&self, value: Value) -> Result<Tensor> {
        let mut values: FxHashMap<Value, Tensor> = FxHashMap::default();
        for op in self.ops_behind(value) {
            let operands: Vec<Tensor> = op.operands.iter().map(|operand| values[operand].clone()).collect();
            let results = reference::evaluate(op, &self.uses.function.types, &operands)?;
            values.extend(op.results.iter().copied().zip(results));
        }
        values.remove(&value).ok_or_else(|| error!(Internal, "a weight is not known"))
    }
}
