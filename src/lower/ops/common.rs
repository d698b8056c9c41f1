//! What the files of rules all use.

pub use super::rule::{Rule, items, many, one, relay, tensors};
pub use crate::error::Result;
pub use crate::ir::builder::{Checks, Expr, Reducer};
pub use crate::ir::{Dim, Intent};
pub use crate::lower::site::Site;
pub use crate::tensor::DType;
