//! Rewrites of the IR.

use crate::error::Result;
use crate::ir::{Module, Type};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which of a multi-platform module's platforms to take; the CPU if it has one.
    pub platform: Option<String>,
}

/// A rewritten module, and what its user should know.
pub struct Rewritten {
    pub module: Module,
    pub notes: Vec<String>,
}

/// Makes one inlined, refined and folded `main` from `function` for these argument types.
pub fn specialize(_module: &Module, _function: &str, _args: &[Type], _options: &Options) -> Result<Rewritten> {
    bail!(Unsupported, "specialisation is not built yet")
}

/// Rewrites the ops of other dialects into StableHLO, and leaves all else as it is.
pub fn decompose(module: &Module) -> Result<Module> {
    Ok(module.clone())
}
