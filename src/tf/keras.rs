//! Where Keras 2 keeps the JSON from which it rebuilds a SavedModel's layers.

use super::MetaGraph;
use super::proto::{self, SavedObjectGraph, saved_object};
use crate::error::Result;
use crate::source::{Message, refuse_placeholder};

pub const METADATA_FILE: &str = "keras_metadata.pb";

/// How the identifiers of Keras's layers, models and metrics begin in an object graph.
const IDENTIFIER_PREFIX: &str = "_tf_keras";

/// What Keras saved of one layer, model or metric.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Record {
    /// Which object it is about, such as `root.layer-1`.
    #[prost(string, tag = "3")]
    pub object: String,
    #[prost(string, tag = "5")]
    pub json: String,
}

#[derive(Clone, PartialEq, prost::Message)]
struct MetadataFile {
    #[prost(message, repeated, tag = "1")]
    records: Vec<Record>,
}

/// The records of `keras_metadata.pb`, where TensorFlow has put them since 2.5. Without the file there are none.
pub fn records_in_file(model: &MetaGraph) -> Result<Vec<Record>> {
    // A broken link or a pipe of this name is not absent, but unreadable.
    let is_listed = || model.folder.names().is_ok_and(|names| names.iter().any(|name| name == METADATA_FILE));
    if model.message != Message::SavedModel || !(model.folder.contains(METADATA_FILE) || is_listed()) {
        return Ok(Vec::new());
    }
    let file = model.folder.read(METADATA_FILE)?;
    let decoded = refuse_placeholder(&file.data).and_then(|()| proto::decode::<MetadataFile>(&file.data));
    Ok(decoded.map_err(|error| error.in_file(&file.path))?.records)
}

/// The records in the object graph, where older versions put them.
pub fn records_in_object_graph(model: &MetaGraph) -> Result<Vec<Record>> {
    let objects: SavedObjectGraph = proto::decode(&model.proto.object_graph_def)?;
    let mut records = Vec::new();
    for (index, object) in objects.nodes.into_iter().enumerate() {
        if let Some(saved_object::Value::UserObject(object)) = object.value
            && object.identifier.starts_with(IDENTIFIER_PREFIX)
            && !object.metadata.is_empty()
        {
            records.push(Record { object: format!("object {index}"), json: object.metadata });
        }
    }
    Ok(records)
}
