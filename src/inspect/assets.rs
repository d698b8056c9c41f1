//! The files that a SavedModel carries beside its graph and weights.

use serde::{Deserialize, Serialize};

use super::stats::digest;
use crate::error::Result;
use crate::ir::Module;
use crate::model::STRINGS_FILE;
use crate::source::{File, Message};
use crate::tensor::digest_of_strings;
use crate::tf::MetaGraph;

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

/// Whether a file is one that macOS leaves in folders and archives.
pub fn is_clutter(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with("._") || name == ".DS_Store")
}

/// Every file under `assets` and `assets.extra`, sorted by path. MLIR text has just those that it names.
pub fn assets(model: &MetaGraph) -> Result<Vec<Asset>> {
    let mut found = Vec::new();
    for named in model.proto.asset_file_def.iter().filter(|_| model.dialect.is_some()) {
        // `check` reports one that is missing.
        if let Ok(File { data, .. }) = model.folder.child("assets").read(&named.filename) {
            found.push(Asset {
                path: MetaGraph::asset_path(&named.filename),
                bytes: data.len() as u64,
                hash: digest(&data),
            });
        }
    }
    for root in ["assets", "assets.extra"].into_iter().filter(|_| model.message == Message::SavedModel) {
        model.folder.child(root).visit_files(|name, File { data, .. }| {
            if !is_clutter(name) {
                found.push(Asset { path: format!("{root}/{name}"), bytes: data.len() as u64, hash: digest(&data) });
            }
        })?;
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    Ok(found)
}

/// The strings of a split folder, which its constants only number. Any other module has none.
pub fn strings_asset(module: &Module) -> Option<Asset> {
    let strings = &module.strings;
    (strings.count() > 0).then(|| Asset {
        path: STRINGS_FILE.into(),
        bytes: strings.iter().map(|string| string.len() as u64).sum(),
        hash: digest_of_strings(strings.iter()),
    })
}
