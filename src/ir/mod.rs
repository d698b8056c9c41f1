//! The portable IR: SSA with StableHLO's semantics and symbolic dimensions.

mod attr;
pub mod axes;
pub mod builder;
pub mod calls;
mod dim;
mod effects;
mod host;
pub mod infer;
mod module;
mod observation;
pub mod op_attrs;
mod op_kind;
pub mod op_spec;
mod own_gradient;
pub mod patterns;
pub mod survey;
mod types;
mod uses;
pub mod verify;
pub mod views;

pub use attr::{Attr, Attrs, Elements};
pub use dim::{Atom, Bounds, Dim, Symbol};
pub use effects::CONDITION;
pub use module::{Function, FunctionIndex, Loc, Module, Op, Region, Value};
pub use op_kind::OpKind;
pub use own_gradient::{Intent, OwnGradient};
pub use types::{Commas, Quantization, TensorType, Type, decimal};
pub use uses::{User, Uses};
