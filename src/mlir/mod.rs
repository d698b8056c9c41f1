//! StableHLO as text and as portable bytecode, and the syntax of TensorFlow's dialects.

mod bytecode;
mod dot_configs;
mod elements;
mod groups;
mod parse;
mod print;
#[cfg(test)]
mod random_tests;
mod scopes;
#[cfg(test)]
mod tests;
mod version;

use bytes::Bytes;

pub use bytecode::{is_bytecode, producer, write_bytecode};
pub use parse::tensorflow;
pub use print::{PrintOptions, Style, print};
pub use version::Version;

use crate::error::Result;
use crate::ir::Module;
use crate::limits::{MAX_EXPANDED_ATTRIBUTES, MAX_NESTING};

/// Reads a module from text or bytecode, without verifying it.
pub fn read(data: &Bytes) -> Result<Module> {
    if is_bytecode(data) { bytecode::read(data) } else { parse::module(data) }
}

/// The opset version that a portable artifact says it was written for.
pub fn artifact_version(data: &[u8]) -> Option<Version> {
    producer(data)?.strip_prefix("StableHLO_v")?.parse().ok()
}

/// Bounds how deep a reader recurses, and how far shared attributes may expand.
struct Budget {
    depth: usize,
    items: usize,
}

impl Budget {
    /// `items` is as many as the input could need if it shared nothing deeply.
    fn allowing(items: usize) -> Self {
        Self { depth: 0, items: MAX_EXPANDED_ATTRIBUTES.saturating_add(items) }
    }

    fn spend(&mut self, items: usize) -> Result<()> {
        let over = || error!(Limit, "shared attributes and types expand past the limit for a module of this size");
        self.items = self.items.checked_sub(items).ok_or_else(over)?;
        Ok(())
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            bail!(Limit, "nesting is deeper than the limit of {MAX_NESTING}");
        }
        self.spend(1)
    }

    fn ascend(&mut self) {
        self.depth -= 1;
    }
}
