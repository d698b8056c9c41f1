//! Reports about one model, as plain data.

pub mod signatures;
