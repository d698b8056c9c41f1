//! Typed views of an op's attributes: `DotDims::of(op).lhs_contracting` reads them, and `attrs()` writes them.
//!
//! Only these files, the op table and the codecs spell an attribute's name. A view checks nothing, so it is for
//! verified ops. Inference, which has to cite a faulty attribute, takes the name from the view's constants.

#[macro_use]
mod define;

mod calls;
mod collective;
mod dot_operands;
mod elementwise;
mod indexing;
mod layout;
mod linear;
#[cfg(test)]
mod tests;
mod window;

pub use calls::*;
pub use collective::*;
pub use dot_operands::*;
pub use elementwise::*;
pub use indexing::*;
pub use layout::*;
pub use linear::*;
pub use window::*;
