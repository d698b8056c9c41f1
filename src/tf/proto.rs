//! The messages of `proto/`. `build.rs` lists the fields that stay encoded until they are needed.

use bytes::Bytes;

pub use generated::*;

use crate::error::{Error, Result};

#[allow(dead_code, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

/// Decodes a message whose `bytes` fields are slices of `data`.
pub fn decode<M: prost::Message + Default>(data: &Bytes) -> Result<M> {
    M::decode(data.clone()).map_err(damaged)
}

pub fn damaged(error: prost::DecodeError) -> Error {
    let text = error.to_string();
    let mut steps = text.rsplit(": ");
    let cause = steps.next().unwrap_or_default();
    let field = steps.next().filter(|field| field.contains('.'));
    let place = field.map(|field| format!(" in {field}")).unwrap_or_default();
    Error::damaged("the file", format_args!("{cause}{place}"))
}
