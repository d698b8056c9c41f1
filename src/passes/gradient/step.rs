//! One op as its rule sees it.

use crate::error::Error;
use crate::ir::builder::{Builder, Expr};
use crate::ir::{Op, Type};

pub struct Step<'s, 'b> {
    pub b: &'b Builder,
    pub op: &'s Op,
    /// Of the values in the op's regions.
    pub types: &'s [Type],
    pub operands: Vec<Expr<'b>>,
    /// The op's first result.
    pub result: Expr<'b>,
    /// Of that result, and of its type.
    pub cotangent: Expr<'b>,
}

pub fn no_derivative(op: &Op) -> Error {
    match op.call_target() {
        Some(target) => error!(Unsupported, "the custom call @{target} has no derivative"),
        None => error!(Unsupported, "{} has no derivative", op.name()),
    }
}

/// For an op that has a derivative in other cases than `case`.
pub fn no_derivative_in(op: &Op, case: &str) -> Error {
    error!(Unsupported, "{} has no derivative {case}", op.name())
}
