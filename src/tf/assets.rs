//! The files that a loader hands to a SavedModel's graph.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::MetaGraph;
use super::proto::{self, AssetFileDef, collection_def, tensor_info};
use crate::error::Result;
use crate::source::File;
use crate::tensor::quoted;

const FOLDER: &str = "assets/";

#[derive(Clone, PartialEq, prost::Message)]
struct Any {
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

impl MetaGraph {
    /// The top-level nodes that a loader feeds with an asset's path, each with the file's name under `assets`.
    pub fn asset_nodes(&self) -> Result<FxHashMap<usize, String>> {
        let mut files = self.proto.asset_file_def.clone();
        let collection = self.proto.collection_def.get("saved_model_assets").and_then(|def| def.value.as_ref());
        if let Some(collection_def::Value::AnyList(list)) = collection {
            for any in &list.value {
                let file = proto::decode::<Any>(any).and_then(|any| proto::decode::<AssetFileDef>(&any.value));
                files.push(file.map_err(|error| error.in_file(&self.path))?);
            }
        }
        let graph = self.graph()?;
        let located = |file: AssetFileDef| match file.tensor_info?.value? {
            tensor_info::Value::Name(name) => Some((graph.tensor(&name).ok()?.node()?, file.filename)),
            _ => None,
        };
        Ok(files.into_iter().filter_map(located).collect())
    }

    /// What the graph is told of where an asset is. It does not say where the model is.
    pub fn asset_path(name: &str) -> String {
        format!("{FOLDER}{name}")
    }

    /// The file at a path that the graph asks for, which must be that of an asset.
    pub fn read_asset(&self, path: &[u8]) -> Result<File> {
        let Some(name) = self.asset_nodes()?.into_values().find(|name| Self::asset_path(name).as_bytes() == path)
        else {
            let error =
                error!(Unsupported, "{} is not among the model's assets, and no other file is read", quoted(path));
            return Err(error.hint("save the model with the file as a tf.saved_model.Asset"));
        };
        self.folder.child(FOLDER.trim_end_matches('/')).read(&name)
    }
}
