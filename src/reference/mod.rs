//! The reference interpreter.

use crate::error::Result;
use crate::ir::{Op, Type};
use crate::tensor::Tensor;

/// Computes one op whose regions use no outer value. `types` is its function's arena.
pub fn evaluate(_op: &Op, _types: &[Type], _operands: &[Tensor]) -> Result<Vec<Tensor>> {
    bail!(Unsupported, "the interpreter is not built yet")
}
