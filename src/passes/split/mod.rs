//! Divides a function into a core of pure StableHLO, and a host part that calls the core once.

mod core;
mod host;
mod stages;

use self::stages::Stages;
use super::Destination;
use crate::error::{Note, Result};
use crate::ir::Module;
use crate::ir::builder::KnownSizes;

/// What the host part calls the core.
pub const CORE: &str = "core";

pub struct Split {
    /// Its `main` has the function's arguments and results, and calls [`CORE`], which it only declares.
    pub host: Module,
    /// Its `main` is the core.
    pub core: Module,
    pub notes: Vec<Note>,
}

/// Splits the first function of `module`, which calls no other, and whose builder knew `sizes`.
pub fn split(module: &Module, sizes: &KnownSizes, destination: Destination) -> Result<Split> {
    let stages = Stages::of(&module.functions[0], sizes)?;
    let (core, boundary, notes) = core::build(module, &stages, sizes, destination)?;
    let host = host::build(module, &stages, &boundary, &core.functions[0]);
    Ok(Split { host, core, notes })
}
