//! How the operands of a `dot_general` are stored, if they are scaled in blocks or sparse.
//!
//! The scales, zero points and indices are further operands, which the op's attributes name by position.

use super::Side;
use super::define::declared;
use crate::ir::{Attr, Attrs, Op, OpKind};

/// Each element stands for `(element - zero_point) * scale`, with those of its block.
pub struct BlockScaling {
    pub scale_operand: i64,
    pub zero_operand: Option<i64>,
    /// A block is made of chunks of `step` elements that start `stride` apart. Without a stride it is one run.
    pub strides: Vec<i64>,
    pub steps: Vec<i64>,
    /// If there are none, the scales divide each axis evenly.
    pub block_sizes: Vec<i64>,
}

/// Along one axis, `kept` of every `group_size` elements are stored. The others are zeros.
pub struct Sparsity {
    pub kept: i64,
    pub group_size: i64,
    pub axis: i64,
    /// How far apart the elements of a group are.
    pub stride: i64,
    /// Holds the place of each stored element in its group.
    pub index_operand: i64,
}

const SCALING: &str = declared(OpKind::DotGeneral, "block_scaling_config");
const SPARSITY: &str = declared(OpKind::DotGeneral, "sparsity_config");

/// The name of a configuration that the op has, but that describes neither side.
pub fn blank_config(op: &Op) -> Option<&'static str> {
    let is_blank = |name: &&str| matches!(op.attrs.get(name), Some(Attr::Record(_, sides)) if sides.is_empty());
    [SCALING, SPARSITY].into_iter().find(is_blank)
}

fn config<'a>(op: &'a Op, name: &str, side: Side) -> Option<&'a Attrs> {
    let Attr::Record(_, sides) = op.attrs.get(name)? else { return None };
    let Attr::Record(_, fields) = sides.get(side.name())? else { return None };
    Some(fields)
}

impl BlockScaling {
    pub fn of(op: &Op, side: Side) -> Option<Self> {
        let fields = config(op, SCALING, side)?;
        let list = |name| fields.ints(name).unwrap_or_default();
        Some(Self {
            scale_operand: fields.int("scale_idx").unwrap_or(0),
            zero_operand: fields.int("zero_idx"),
            strides: list("strides"),
            steps: list("steps"),
            block_sizes: list("block_sizes"),
        })
    }
}

impl Sparsity {
    pub fn of(op: &Op, side: Side) -> Option<Self> {
        let fields = config(op, SPARSITY, side)?;
        let int = |name| fields.int(name).unwrap_or(0);
        Some(Self {
            kept: int("num_non_zero"),
            group_size: int("block_size"),
            axis: int("dimension"),
            stride: int("stride"),
            index_operand: int("idx"),
        })
    }
}

impl Op {
    /// Whether this is a `dot_general` with scales or sparsity indices.
    pub fn is_scaled_or_sparse_dot(&self) -> bool {
        self.kind == OpKind::DotGeneral && self.operands.len() > Side::BOTH.len()
    }
}
