//! Where a computation begins and ends in a graph.

use crate::ir::Dim;
use crate::tensor::{DType, Tensor};

/// One dimension of a requested input shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Fixed(i64),
    Dynamic,
    /// Dynamic, and equal to every other dimension of this name.
    Named(String),
}

impl Extent {
    pub(super) fn size(&self) -> Dim {
        if let Self::Fixed(size) = self { Dim::Static(*size) } else { Dim::Unknown }
    }
}

/// A tensor that becomes an argument of `main`.
pub struct Input {
    pub key: String,
    /// `node` or `node:port`.
    pub tensor: String,
    /// `None` takes the type from the graph.
    pub dtype: Option<DType>,
    /// From a request, a feed or the signature. `None` for an unknown rank.
    pub shape: Option<Vec<Extent>>,
}

/// A tensor that becomes a result of `main`.
pub struct Output {
    pub key: String,
    pub tensor: String,
    /// What the signature promises, if anything.
    pub shape: Option<Vec<Extent>>,
}

pub struct Interface<'a> {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// The outputs of the signature in whose functions the names of inner tensors are looked up.
    pub anchors: &'a [String],
    /// Of the inputs, if the module is for one call. They are used only if some tensor's rank depends on them.
    pub values: Option<&'a [Tensor]>,
}
