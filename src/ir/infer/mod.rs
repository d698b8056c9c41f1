//! Type inference, shared by the builder, the verifier and shape refinement.

use super::{Op, Type};
use crate::error::Result;

pub fn result_types(_op: &Op, _types: &[Type], _declared: &[Type]) -> Result<Vec<Type>> {
    bail!(Unsupported, "type inference is not built yet")
}
