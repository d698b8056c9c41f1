//! The grids that a model learnt in quantization-aware training, and the tensors that lie on them.

use super::Grid;
use super::constants::Constants;
use crate::ir::{Op, OpKind, Value};
use crate::tensor::Tensor;

/// A tensor that the model rounds to at most eight bits, and keeps as floats.
#[derive(Clone)]
pub struct Learnt {
    pub value: Value,
    /// Its elements, if they are known. The builder then replaces its reshapes with other constants.
    pub known: Option<Tensor>,
    /// One, or one for each index of an axis.
    pub grids: Vec<Grid>,
    /// The elements from one index of that axis to the next.
    pub stride: usize,
}

impl Learnt {
    /// The grid of the element at this row-major position.
    pub(super) fn grid_at(&self, position: usize) -> Grid {
        self.grids[position / self.stride % self.grids.len()]
    }
}

/// What was learnt for weights, which have the elements `values`.
pub(super) fn of_weights<'a>(
    all: &'a [Learnt],
    constants: &Constants,
    mut value: Value,
    values: &Tensor,
) -> Option<&'a Learnt> {
    while let Some(op) = constants.uses.definition(value).filter(|op| op.kind == OpKind::Reshape) {
        value = op.operands[0];
    }
    let has_the_elements = |known: &Tensor| known.as_bytes() == values.as_bytes();
    all.iter().find(|learnt| learnt.value == value || learnt.known.as_ref().is_some_and(has_the_elements))
}

/// The one grid that all of an activation lies on.
pub(super) fn of_activation(all: &[Learnt], constants: &Constants, mut value: Value) -> Option<Grid> {
    loop {
        if let Some(learnt) = all.iter().find(|learnt| learnt.value == value) {
            return (learnt.grids.len() == 1).then(|| learnt.grids[0]);
        }
        value = constants.uses.definition(value).filter(|op| stays_on_the_grid(op, constants))?.operands[0];
    }
}

/// Whether each element of the result is one of the first operand's, or zero.
fn stays_on_the_grid(op: &Op, constants: &Constants) -> bool {
    use OpKind::*;
    match op.kind {
        Reshape | DynamicReshape | Transpose | Reverse | BroadcastInDim | DynamicBroadcastInDim => true,
        Slice | DynamicSlice | RealDynamicSlice | Gather => true,
        Pad | DynamicPad | Maximum => constants.splat(op.operands[1]) == Some(0.0),
        ReduceWindow => {
            constants.splat(op.operands[1]) == Some(f64::NEG_INFINITY)
                && op.regions[0].as_binary_op().is_some_and(|only| only.kind == Maximum)
        }
        _ => false,
    }
}
