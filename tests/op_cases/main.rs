//! The evidence for `docs/ops.md`: every op type there has a small case, with the outputs that TensorFlow gives.
//!
//! `python -m scripts.op_cases` records the cases in `fixtures/op_cases`.

mod coverage;
mod family;
mod graph;
mod outputs;
