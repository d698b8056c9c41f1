//! The reference interpreter.

use crate::error::Result;
use crate::ir::{Op, Type};
use crate::tensor::Tensor;

/// Computes one op whose regions use no outer value. `types` is its function's arena.
pub fn evaluate(_op: &Op, _types: &[Type], _operands: &[Tensor]) -> Result<Vec<Tensor>> {
    bail!(Unsupported, "the interpreter is not built yet")
}

pub fn run(_module: &crate::ir::Module, _function: &str, _inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    bail!(Unsupported, "the interpreter is not built yet")
}

/// The tensors in a type, in the order in which [`run`] takes or gives them.
pub fn tensor_leaves(ty: &Type) -> Vec<&crate::ir::TensorType> {
    match ty {
        Type::Tuple(items) => items.iter().flat_map(tensor_leaves).collect(),
        _ => ty.as_tensor().into_iter().collect(),
    }
}
