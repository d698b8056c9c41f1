//! Quantization to int8: finding the layers that have weights, and replaying a function with integers in their place.

mod arithmetic;
mod constants;
mod grid;
mod layers;
mod learnt;
mod rewrite;
mod spot;
mod tail;
mod typed;
mod weights;

pub use grid::Grid;
pub use layers::{LEAST_ELEMENTS, Layer, LayerKind, find_layers};
pub use learnt::Learnt;
pub use rewrite::{FloatFunction, Style};
pub use spot::{Method, Spot};
pub use weights::{Rounder, Stored};
