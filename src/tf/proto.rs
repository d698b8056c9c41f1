//! The messages of `proto/`. `build.rs` lists the fields that stay encoded until they are needed.

use std::sync::LazyLock;

use bytes::Bytes;
use prost_reflect::{DescriptorPool, MessageDescriptor};

pub use generated::*;

use crate::error::{Error, Result};
use crate::source::Message;

#[allow(dead_code, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The schema of a file's message, from which those of its parts are reached.
pub fn descriptor(message: Message) -> Result<MessageDescriptor> {
    descriptor_named(match message {
        Message::SavedModel => "tensorflow.SavedModel",
        Message::MetaGraph => "tensorflow.MetaGraphDef",
        Message::Graph => "tensorflow.GraphDef",
    })
}

pub fn descriptor_named(name: &str) -> Result<MessageDescriptor> {
    static POOL: LazyLock<Option<DescriptorPool>> = LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).ok());
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(name));
    descriptor.ok_or_else(|| error!(Internal, "the schema of {name} is missing"))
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
