//! Computing with single elements. Every type widens to a [`Cell`], so code grows as types plus ops.

mod body;
mod cell;
mod complex;
mod rule;

pub use body::Body;
pub use cell::{Cell, Codec, Reader, Writer, collect};
pub use rule::{Rule, total_order_key};
