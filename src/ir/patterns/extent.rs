//! The ops between a pattern's inputs and its result.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::ir::{Elements, Op, OpKind, User, Uses, Value};

/// Far more than any pattern has. It ends a walk that has missed the inputs.
const MOST_OPS: usize = 512;

pub struct Extent<'f> {
    /// In an order in which they can run.
    pub ops: Vec<&'f Op>,
    /// The results of those ops, but for constants and for moved or scaled copies of the inputs, which others may share.
    pub own_values: Vec<Value>,
}

impl<'f> Extent<'f> {
    /// `None` unless `result` follows from `inputs` and constants alone, and nothing else uses a value on the way.
    pub fn between(uses: &Uses<'f>, inputs: &[Value], result: Value) -> Option<Self> {
        let positions = positions_between(uses, inputs, result)?;
        let ops: Vec<&Op> = positions.iter().map(|&position| uses.ops()[position]).collect();

        let mut shared: FxHashSet<Value> = inputs.iter().copied().collect();
        let mut own_values = vec![];
        for op in &ops {
            if is_shareable(uses, op) && op.operands.iter().all(|operand| shared.contains(operand)) {
                shared.extend(&op.results);
            } else {
                own_values.extend(&op.results);
            }
        }

        let is_inside = |user: &User| match user {
            User::Op(op) => {
                op.results.first().and_then(|&own| uses.position(own)).is_some_and(|at| positions.contains(&at))
            }
            User::Return => false,
        };
        let stays_inside = |&value: &Value| value == result || uses.users(value).iter().all(is_inside);
        own_values.iter().all(stays_inside).then_some(Self { ops, own_values })
    }
}

/// Whether the op is cheap to do twice. The builder merges such ops of different layers, as the broadcast of one mask.
fn is_shareable(uses: &Uses, op: &Op) -> bool {
    use OpKind::*;
    let is_number = |&value: &Value| uses.definition(value).and_then(Op::as_constant).is_some_and(Elements::is_splat);
    match op.kind {
        Constant | BroadcastInDim | Reshape | Slice | Transpose | Convert | Negate => true,
        Multiply | Divide => op.operands.iter().any(is_number),
        _ => false,
    }
}

fn positions_between(uses: &Uses, inputs: &[Value], result: Value) -> Option<BTreeSet<usize>> {
    let mut positions = BTreeSet::new();
    let mut pending = vec![result];
    while let Some(value) = pending.pop() {
        if !inputs.contains(&value) && positions.insert(uses.position(value)?) {
            pending.extend(uses.definition(value)?.inputs());
        }
        if positions.len() > MOST_OPS {
            return None;
        }
    }
    Some(positions)
}
