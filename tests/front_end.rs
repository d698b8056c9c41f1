//! The command line, compiled from outside the crate: whatever a command does, any program can do.

#![cfg(feature = "cli")]

use tfinspect as api;

#[expect(dead_code, reason = "it only has to compile")]
#[allow(unfulfilled_lint_expectations, reason = "seen from here, an enum may have more variants")]
#[path = "../src/cli/mod.rs"]
mod cli;
