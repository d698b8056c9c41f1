//! Where a step of an outline came from. Snapshots do not store it, and it is no part of a step's meaning.

use crate::ir::survey::Site;

/// One call of a function, or one body of a loop, a branch or another op.
#[derive(Clone, Default)]
pub struct Enclosure {
    /// The position of the one around it.
    pub outer: Option<usize>,
    /// The name of the node that runs it.
    pub runner: String,
    /// What that node has it as, such as `cond` or `region1`; `None` if the node only calls it.
    pub role: Option<String>,
    /// The function that its nodes are in; empty in the top-level graph.
    pub function: String,
    /// The length of what goes before the names of its nodes.
    pub prefix_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Provenance {
    /// The position of the innermost one; `None` outside all.
    pub enclosure: Option<usize>,
    /// `None` for a step that stands for no node.
    pub site: Option<Site>,
    /// For a TensorFlow node, its index in its graph.
    pub node: Option<usize>,
    /// The length of the `#2` that makes its name unique.
    pub suffix_bytes: usize,
}

impl Provenance {
    pub(super) fn inside(enclosure: Option<usize>) -> Self {
        Self { enclosure, ..Self::default() }
    }
}
