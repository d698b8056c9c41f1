use crate::error::Result;
use crate::ir::builder::{Builder, Expr};
use crate::ir::{Function, Op, Type};
pub fn respell<'b>(_b: &'b Builder, _op: &Op, _types: &[Type]) -> Option<Vec<Expr<'b>>> {
    None
}
pub fn refuse_what_is_left(_function: &Function) -> Result<()> {
    Ok(())
}
