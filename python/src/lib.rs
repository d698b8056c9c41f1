//! The native part of the Python module. It converts values, and calls only the library's public API.
//!
//! `tfinspect/` beside it has the documented classes, and `_native.pyi` there declares what is here.

#![allow(clippy::field_reassign_with_default, reason = "outside their crate, options can be made in no other way")]

mod conversion;
mod diff;
mod keywords;
mod messages;
mod model;
mod options;
mod running;
mod tensor;
mod work;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        conversion::Module, diff::Comparison, messages::escaped, model::Model, running::Session, tensor::Tensor,
        work::set_threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const RECORDER_SCRIPT: &str = tfinspect::RECORDER_SCRIPT;
}
