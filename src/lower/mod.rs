//! TensorFlow graphs to the IR, by abstract interpretation from the outputs back.
//!
//! No two files here use each other. Each group below uses only itself and those above it.

// What is asked for, and what a tensor can stand for.
mod demand;
mod interface;
mod item;
pub mod names;
mod obstacles;
mod options;
mod saved_tables;
mod trainable;

// What is known while a graph is walked.
mod activation;
mod attributes;
mod context;
mod custom_gradients;
mod dataflow;
mod dismissed;
mod survey;
mod variables;
mod wiring;

// One node.
mod node;
mod ops;
mod probes;
mod regions;
mod site;

// A whole graph.
mod conditionals;
mod frames;
mod import;
mod manual;
mod state;
mod walk;

pub use import::{Imported, import};
pub use interface::{Extent, Input, Interface, Output};
pub use options::{Extensions, Form, OpLibrary, Options, Probes, Purpose, StateVariable, Taps};
pub use state::{LoadedTable, loaded_tables, state_variables};
pub use trainable::{Trainable, trainable_variables};

/// Whether an op of this type has a lowering.
pub fn has_lowering(op: &str) -> bool {
    ops::built_in(op).is_some()
}

/// Whether an op of this type runs here as a host call.
pub fn runs_on_host(op: &str) -> bool {
    ops::on_host(op).is_some()
}
