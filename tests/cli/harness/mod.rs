//! What the tests are written with.

mod expected;
pub mod graphs;
mod outcome;
mod sandbox;
pub mod transcript;

pub use expected::assert_expected;
pub use outcome::Outcome;
pub use sandbox::Sandbox;
