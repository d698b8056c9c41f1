//! TensorFlow graphs to the IR.

use crate::error::Result;
use crate::ir::Module;

/// One dimension of a requested input shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Fixed(i64),
    Dynamic,
    /// Dynamic, and equal to every other dimension of this name.
    Named(String),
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
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keep TensorFlow's checks on values as `Assert` ops, for a module that is run and not written.
    pub keep_checks: bool,
    /// Make the variables that a call changes extra arguments and results.
    pub explicit_state: bool,
    pub platform: Option<String>,
}

pub struct Imported {
    /// Holds `main`, whose arguments and results carry their keys as `tf_saved_model.index_path`.
    pub module: Module,
    /// The same computation before the clean-up passes, for `--verify`.
    pub unoptimized: Module,
    pub notes: Vec<String>,
}

pub fn import(_inputs: &[Input], _outputs: &[Output], _options: &Options) -> Result<Imported> {
    bail!(Unsupported, "lowering is not built yet")
}
