//! Every limit on untrusted input. Each is far above what real models need.

/// Dimensions of one tensor.
pub const MAX_RANK: usize = 64;

/// Levels of nested regions, attributes, types and text messages.
pub const MAX_NESTING: usize = 200;

/// Function calls inside one another.
pub const MAX_CALL_DEPTH: usize = 200;

/// Ops that inlining and unrolling may expand one computation to.
pub const MAX_EXPANDED_OPS: usize = 5_000_000;

/// Nodes of one symbolic dimension; a larger expression is treated as an unknown size.
pub const MAX_DIM_EXPRESSION: usize = 600;
