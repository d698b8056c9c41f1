//! TensorFlow's formats: SavedModel, MetaGraph, GraphDef, the function library, the tensor bundle and MLIR text.

mod assets;
mod attrs;
mod bundle;
mod code_hash;
pub mod conduct;
mod constant;
mod data_type;
pub mod dialect;
mod example;
mod features;
mod fingerprint;
mod graph;
pub mod keras;
mod library;
mod loading;
mod meta_graph;
pub mod proto;
pub mod records;
mod registry;
mod signature;
mod tables;
mod text;
mod training;
mod unknown_fields;
mod variables;
mod warmup;
mod wire;
mod wrap;

use prost::Message as _;

pub use bundle::{Bundle, checkpoint_index};
#[cfg(test)]
pub use bundle::{masked as masked_crc, read_index_table, write_index_table};
pub use code_hash::CodeHasher;
pub use constant::{
    elements as constant_elements, string_at as constant_string, tensor as constant_tensor, to_packed_proto, to_proto,
};
pub use data_type::{DataType, Shape};
pub use example::{encode_example, example_feature};
pub use features::{Feature, Layout, Origin as FeatureOrigin, PARSE_OPS};
pub use fingerprint::fingerprint64;
pub use graph::{Edge, Graph, Node};
pub use meta_graph::MetaGraph;
pub use registry::is_registered;
pub use registry::lookup as registered_op;
pub use signature::{Signature, TensorSpec};
pub use tables::TableKind;
pub use training::{Capture, SavedGradient};
pub use unknown_fields::is_known_field;
pub use variables::{CALL_OPS, Restored, VARIABLE_OPS};
pub use warmup::Warmup;
pub use wrap::{WrappedSignature, saved_model};

use crate::error::Result;
use crate::source::{GraphFile, Message};

/// Reads the MetaGraphs of a file, leaving their graphs encoded. A bare GraphDef gives one without tags.
pub fn read(source: &GraphFile) -> Result<Vec<MetaGraph>> {
    let decode = || {
        let data = &source.file.data;
        let data = if source.is_text { text::to_binary(source.file.text()?, source.message)? } else { data.clone() };
        let protos = match source.message {
            Message::SavedModel => proto::SavedModel::decode(data.clone()).map_err(proto::damaged)?.meta_graphs,
            Message::MetaGraph => vec![proto::decode(&data)?],
            Message::Graph => vec![proto::MetaGraphDef { graph_def: data.clone(), ..Default::default() }],
        };
        ensure!(!protos.is_empty(), "the SavedModel holds no MetaGraph; it may be truncated");
        Ok(protos.into_iter().map(|proto| MetaGraph::new(proto, source, data.clone())).collect())
    };
    decode().map_err(|error: crate::Error| error.in_file(&source.file.path))
}

#[cfg(test)]
pub fn read_text_graph(text: &str) -> Result<MetaGraph> {
    use crate::source::{CheckpointFiles, File, Folder};
    let folder = Folder::Disk("absent".into());
    let checkpoint = CheckpointFiles { folder: folder.clone(), prefix: "absent".into() };
    let file = File { path: "graph.pbtxt".into(), data: text.to_owned().into() };
    Ok(read(&GraphFile { file, message: Message::Graph, is_text: true, folder, checkpoint })?.remove(0))
}
