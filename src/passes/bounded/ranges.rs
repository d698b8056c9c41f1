//! Bounds on the elements of integer tensors, from which a size such as `max(ids) + 1` gets its own.

use super::Pass;
use super::padded::{Padded, bounds};
use crate::ir::axes::pick;
use crate::ir::views::{AlongAxes, IotaAxis};
use crate::ir::{Bounds, Dim, Op, OpKind, Region, Value};
use crate::tensor::DType;

/// The binary op that a reducer consists of.
fn reducer(region: &Region) -> Option<OpKind> {
    region.as_binary_op().filter(|op| op.operands == region.args).map(|op| op.kind)
}

/// The bounds, unless they are so far out that arithmetic within them may have wrapped around.
fn unwrapped(range: Bounds) -> Option<Bounds> {
    [&range.low, &range.high].iter().all(|bound| bound.as_ref().is_some_and(Dim::is_modest)).then_some(range)
}

impl<'b> Pass<'b> {
    /// Notes the bounds of a result's elements. A number whose own expression shows none is clamped to them, which changes
    /// no value, but hands the bounds to the arithmetic on sizes.
    pub(super) fn with_range(&mut self, op: &Op, value: Value, result: Padded<'b>) -> Padded<'b> {
        let dtype = self.source.ty(value).as_tensor().map(|ty| ty.dtype);
        if !matches!(dtype, Some(DType::I32 | DType::I64)) {
            return result;
        }
        let of_sizes = result.stored.tracked_elements().and_then(|elements| {
            unwrapped(elements.iter().map(|element| bounds(self.b, element)).reduce(|a, b| a.union(&b))?)
        });
        let needs_clamp = of_sizes.is_none() && result.stored.count().is(1);
        let range = of_sizes.or_else(|| self.range_of(op, value, &result)).unwrap_or_default();
        self.ranges.insert(value, range.clone());
        match range {
            Bounds { low: Some(low), high: Some(high) }
                if needs_clamp && self.b.can_compute(&low) && self.b.can_compute(&high) =>
            {
                Padded { stored: result.stored.max(low).min(high), ..result }
            }
            _ => result,
        }
    }

    fn range(&self, value: Value) -> Bounds {
        match self.source.ty(value).as_tensor() {
            Some(ty) if ty.dtype == DType::Bool => Bounds::between(0, 1),
            _ => self.ranges.get(&value).cloned().unwrap_or_default(),
        }
    }

    fn range_of(&self, op: &Op, value: Value, result: &Padded) -> Option<Bounds> {
        use OpKind::*;
        let operand = |position: usize| self.range(op.operands[position]);
        let union = |values: &[Value]| values.iter().map(|&value| self.range(value)).reduce(|a, b| a.union(&b));
        let sum = |init: Bounds, terms: Bounds, count: &Dim| {
            unwrapped(init.plus(&terms.union(&Bounds::exactly(&Dim::ZERO)).scaled(count)))
        };
        let has_positive_divisor = || operand(1).low.is_some_and(|low| low.range().0 > 0);
        let slot = op.results.iter().position(|&result| result == value)?;
        let has_elements = || self.values[&op.operands[0]].sizes.iter().all(|size| size.range().0 > 0);
        let stored_shape = |position: usize| self.values[&op.operands[position]].stored.shape();
        match op.kind {
            Constant => {
                let elements = op.as_constant()?.data.to_ints();
                Some(Bounds::between(*elements.iter().min()?, *elements.iter().max()?))
            }
            Iota | DynamicIota => {
                let length = result.stored.dim(IotaAxis::of(op).axis);
                Some(Bounds::between(0, (length - 1).greater(0)))
            }
            Reshape | DynamicReshape | BroadcastInDim | DynamicBroadcastInDim | Transpose | Reverse => Some(operand(0)),
            Slice | DynamicSlice | RealDynamicSlice | Gather | DynamicGather => Some(operand(0)),
            Pad | DynamicPad | DynamicUpdateSlice => union(&op.operands[..2]),
            Concatenate => union(&op.operands),
            Select => union(&op.operands[1..]),
            Sort => Some(operand(slot)),
            If | Case => union(&op.regions.iter().map(|branch| branch.results[slot]).collect::<Vec<_>>()),
            Convert if result.stored.dtype() == DType::I64 => Some(operand(0)),
            Convert => unwrapped(operand(0)),
            // Adding what is not negative can wrap around only at the top. The greatest of nothing is at the bottom.
            Add if (0..2).any(|side| operand(side).is_natural()) => {
                Some(operand(0).plus(&operand(1))).filter(|sum| sum.high.as_ref().is_some_and(Dim::is_modest))
            }
            Add => unwrapped(operand(0).plus(&operand(1))),
            Subtract => unwrapped(operand(0).plus(&operand(1).negated())),
            Multiply => unwrapped(operand(0).times(&operand(1))),
            Divide | Remainder if operand(0).is_natural() && has_positive_divisor() => {
                Some(Bounds { low: Some(Dim::ZERO), high: operand(0).high })
            }
            Divide | Remainder if has_positive_divisor() => unwrapped(operand(0).union(&Bounds::exactly(&Dim::ZERO))),
            Abs => unwrapped(operand(0).union(&operand(0).negated())),
            Negate => unwrapped(operand(0).negated()),
            Minimum => Some(operand(0).minimum(&operand(1))),
            Maximum => Some(operand(0).maximum(&operand(1))),
            Clamp => Some(operand(1).maximum(&operand(0)).minimum(&operand(2))),
            Scatter if op.operands.len() == 3 => match reducer(&op.regions[0]) {
                Some(Add) => sum(operand(0), operand(2), &Dim::product(&stored_shape(2))),
                Some(Minimum | Maximum) => union(&[op.operands[0], op.operands[2]]),
                None if op.regions[0].ops.is_empty() => union(&[op.operands[0], op.operands[2]]),
                _ => None,
            },
            Reduce | ReduceWindow if op.operands.len() == 2 => match reducer(&op.regions[0])? {
                Add if operand(1) == Bounds::exactly(&Dim::ZERO) => {
                    let shape = stored_shape(0);
                    let summed = if op.kind == Reduce { pick(&shape, &AlongAxes::of(op).axes) } else { shape };
                    sum(operand(1), operand(0), &Dim::product(&summed))
                }
                Maximum if op.kind == Reduce && has_elements() => Some(operand(0).maximum(&operand(1))),
                Minimum if op.kind == Reduce && has_elements() => Some(operand(0).minimum(&operand(1))),
                // With no element at all, the result is the initial value.
                Maximum => Some(Bounds { low: operand(1).low, ..operand(0).maximum(&operand(1)) }),
                Minimum => Some(Bounds { high: operand(1).high, ..operand(0).minimum(&operand(1)) }),
                _ => None,
            },
            _ => None,
        }
    }
}
