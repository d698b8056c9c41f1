//! TensorFlow graphs to the IR, by abstract interpretation from the outputs back.

mod attributes;
mod conditionals;
mod dataflow;
mod demand;
mod frames;
mod import;
mod item;
mod manual;
pub mod names;
mod node;
mod obstacles;
mod ops;
mod regions;
mod site;
mod state;
mod variables;
mod walk;

use std::sync::Arc;

pub use import::import;
pub use state::{StateVariable, VariableUse, state_variables};

use crate::ir::{Dim, Module};
use crate::passes::Consumer;
use crate::tensor::Tensor;

/// One dimension of a requested input shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Fixed(i64),
    Dynamic,
    /// Dynamic, and equal to every other dimension of this name.
    Named(String),
}

impl Extent {
    fn size(&self) -> Dim {
        if let Self::Fixed(size) = self { Dim::Static(*size) } else { Dim::Unknown }
    }
}

/// A tensor that becomes an argument of `main`.
#[derive(Clone, Debug)]
pub struct Input {
    pub key: String,
    /// `node` or `node:port`.
    pub tensor: String,
    /// `None` takes the type from the graph.
    pub dtype: Option<crate::tensor::DType>,
    /// From `--shape`, a feed or the signature. `None` takes the shape from the graph.
    pub shape: Option<Vec<Extent>>,
}

/// A tensor that becomes a result of `main`.
#[derive(Clone, Debug)]
pub struct Output {
    pub key: String,
    pub tensor: String,
    /// What the signature promises, if anything.
    pub shape: Option<Vec<Extent>>,
}

/// Says which tensors, named `node:port`, are wanted.
pub type Taps = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    /// Keep TensorFlow's checks on values as `Assert` ops, for a module that is run and not written.
    pub keep_checks: bool,
    /// These variables become extra arguments, and those of them that a call changes, extra results.
    pub state: Arc<[StateVariable]>,
    pub platform: Option<String>,
    /// The outputs of the signature in whose functions the names of inner tensors are looked up.
    pub anchors: Vec<String>,
    /// Make the weights extra arguments.
    pub weights_apart: bool,
    /// Keep high-level ops as `stablehlo.composite`.
    pub composites: bool,
    pub consumer: Consumer,
    /// For a StableHLO input: turn quantized types into their stored integers, as embedded modules' always are.
    pub store_quantized: bool,
    /// A verified module whose functions define the ops of the same names.
    pub op_library: Option<Arc<Module>>,
    /// Keep an op that has no lowering as a custom call.
    pub unknown_as_custom_calls: bool,
    /// The result types of such ops, by node name or op type, where the graph does not record them.
    pub result_types: Vec<(String, Vec<crate::ir::TensorType>)>,
    /// The tensors outside loops and branches to add as results, in the order of their computation.
    pub taps: Option<Taps>,
    /// Fail at the first node that makes a NaN or an infinity.
    pub trap_nan: bool,
}

pub struct Imported {
    /// Holds `main`, whose arguments and results carry their keys as `tf_saved_model.index_path`.
    pub module: Module,
    /// The same computation before the clean-up passes, for `--verify`.
    pub unoptimized: Module,
    /// The keys and first values of the arguments after the inputs.
    pub state: Vec<(String, Tensor)>,
    /// The names and values of the arguments after those.
    pub weights: Vec<(String, Tensor)>,
    pub variables: VariableUse,
    pub notes: Vec<String>,
}

/// Whether an op of this type has a lowering.
pub fn has_lowering(op: &str) -> bool {
    ops::built_in(op).is_some()
}
