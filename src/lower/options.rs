//! What an import is for, and what it is given beside the model.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use super::item::VariableId;
use super::trainable::Trainable;
use crate::ir::survey::Survey;
use crate::ir::{Module, TensorType};
use crate::passes::Consumer;
use crate::tensor::{StringTable, Tensor};
use crate::tf::dialect;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub purpose: Purpose<'a>,
    /// These variables become extra arguments, and those of them that a call changes, extra results.
    pub state: &'a [StateVariable],
    /// If the module is going to be differentiated, the variables to make arguments of. It then has gradients' markers,
    /// and none of the passes has run.
    pub trained: Option<&'a [Trainable]>,
    /// Which platform's ops to take from an embedded module. By default, the CPU's.
    pub platform: Option<&'a str>,
    pub extensions: &'a Extensions,
    /// The strings of the first import. Later ones continue them, so that all share one copy of a vocabulary.
    pub first_strings: &'a OnceLock<Arc<StringTable>>,
    /// Is told of each node. An import for a run then gives what can be computed, and does not refuse the rest.
    pub survey: Option<&'a Rc<Survey>>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The module runs here, with TensorFlow's checks on values as `Assert` ops.
    Run(&'a Probes),
    /// Like [`Purpose::Run`], for a module that is then split by what is known of its sizes.
    Split,
    /// The module is written, and StableHLO has no form for those checks.
    Write(Form),
}

/// What to watch while a graph runs.
#[derive(Clone, Default)]
pub struct Probes {
    /// The tensors outside loops and branches to add as results, in the order of their computation.
    pub taps: Option<Taps>,
    /// Fail at the first node that makes a NaN or an infinity.
    pub trap_nan: bool,
}

/// Says which tensors, named `node:port`, are wanted.
pub type Taps = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// What a written module looks like.
#[derive(Clone, Copy, Default)]
pub struct Form {
    pub consumer: Consumer,
    /// Keep high-level ops as `stablehlo.composite`.
    pub composites: bool,
    /// Make the weights extra arguments.
    pub weights_apart: bool,
    /// Leave out the passes and the consumer's spellings, which come once the module is quantized.
    pub is_to_be_quantized: bool,
}

/// What the user adds for ops that have no built-in lowering.
#[derive(Clone, Default)]
pub struct Extensions {
    pub op_library: Option<Arc<OpLibrary>>,
    /// Keep each other such op as a custom call.
    pub unknown_as_custom_calls: bool,
    /// The result types of those, by node name or op type, where the graph does not record them.
    pub result_types: Vec<(String, Vec<TensorType>)>,
}

/// Functions that define ops.
pub enum OpLibrary {
    /// Verified. Each function defines the op of its name.
    StableHlo(Arc<Module>),
    TensorFlow(Box<dialect::OpLibrary>),
}

/// A variable that the module's caller keeps.
#[derive(Clone)]
pub struct StateVariable {
    pub(super) id: VariableId,
    /// `state/NAME`.
    pub key: String,
    /// Its value once the model is loaded and its init op has run.
    pub first_value: Tensor,
}

impl Options<'_> {
    /// Whether the module is for the engines here, which also have checks on values, strings and host calls.
    pub(super) fn runs_here(&self) -> bool {
        !matches!(self.purpose, Purpose::Write(_))
    }

    /// A module that only runs has the plainest form.
    pub(super) fn form(&self) -> Form {
        match self.purpose {
            Purpose::Write(form) => form,
            Purpose::Run(_) | Purpose::Split => Form::default(),
        }
    }
}
