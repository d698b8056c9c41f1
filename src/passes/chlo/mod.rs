//! CHLO ops as StableHLO.

use crate::error::Result;
use crate::ir::builder::Builder;
use crate::ir::{Op, Value};

pub fn decompose(_b: &Builder, op: &Op, _operands: &[Value]) -> Result<Vec<Value>> {
    bail!(Unsupported, "the op {} has no StableHLO form", op.name())
}
