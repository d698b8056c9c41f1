//! The files that a SavedModel carries beside its graph and weights.

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::stats::digest;
use crate::error::Result;
use crate::source::{File, Message};
use crate::tf::MetaGraph;
use crate::tf::proto::{self, AssetFileDef, collection_def, tensor_info};

/// A file that a SavedModel carries beside its graph and weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Asset {
    /// From the model's folder, such as `assets/vocab.txt`.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// The 128-bit XXH3 hash of its content, in hexadecimal.
    pub hash: String,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Any {
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

/// Whether a file is one that macOS leaves in folders and archives.
pub fn is_clutter(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with("._") || name == ".DS_Store")
}

/// Every file under `assets` and `assets.extra`, sorted by path.
pub fn assets(model: &MetaGraph) -> Result<Vec<Asset>> {
    let mut found = Vec::new();
    for root in ["assets", "assets.extra"].into_iter().filter(|_| model.message == Message::SavedModel) {
        model.folder.child(root).visit_files(|name, File { data, .. }| {
            if !is_clutter(name) {
                found.push(Asset { path: format!("{root}/{name}"), bytes: data.len() as u64, hash: digest(&data) });
            }
        })?;
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// The top-level nodes that a loader feeds with an asset's path, each with the file's name under `assets`.
pub fn asset_nodes(model: &MetaGraph) -> Result<FxHashMap<usize, String>> {
    let mut files = model.proto.asset_file_def.clone();
    let collection = model.proto.collection_def.get("saved_model_assets").and_then(|def| def.value.as_ref());
    if let Some(collection_def::Value::AnyList(list)) = collection {
        for any in &list.value {
            let file = proto::decode::<Any>(any).and_then(|any| proto::decode::<AssetFileDef>(&any.value));
            files.push(file.map_err(|error| error.in_file(&model.path))?);
        }
    }
    let graph = model.graph()?;
    let located = |file: AssetFileDef| match file.tensor_info?.value? {
        tensor_info::Value::Name(name) => Some((graph.tensor(&name).ok()?.node()?, file.filename)),
        _ => None,
    };
    Ok(files.into_iter().filter_map(located).collect())
}
