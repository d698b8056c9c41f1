//! The specification's constraints.

use super::Module;
use crate::error::Result;

pub fn module(_module: &Module) -> Result<()> {
    bail!(Unsupported, "the verifier is not built yet")
}
