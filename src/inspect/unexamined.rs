//! What an audit does not look at, so that nobody takes its silence for more than it is.

use std::path::Path;

use wildmatch::WildMatch;

use crate::model::{Contents, Model};
use crate::source::{Folder, Message};
use crate::tf::MetaGraph;
use crate::tf::keras::METADATA_FILE;

/// The checkpoint and the hashes, which hold no code, and which `check` verifies.
const DATA_FILES: [&str; 3] =
    ["variables/variables.index", "variables/variables.data-?????-of-?????", "fingerprint.pb"];

/// The parts of a model and of what came with it, in words, apart from its [`unread_files`].
pub fn parts(model: &Model) -> Vec<String> {
    let mut parts = vec!["the values of weights".to_owned()];
    let around = match saved_model(model).map(|graph| &graph.folder) {
        Some(Folder::Archived(..)) => Some("the archive's links, and its files outside the model's folder"),
        Some(Folder::Disk(folder)) if model.path.is_dir() && *folder != model.path => {
            Some("other versions, and the files beside them")
        }
        Some(Folder::Disk(_)) => None,
        None if model.path.is_dir() => Some("any file that the split did not write"),
        None => None,
    };
    parts.extend(around.map(str::to_owned));
    parts
}

/// What a SavedModel's folder holds besides its graph, checkpoint, fingerprint and Keras's metadata, sorted.
pub fn unread_files(model: &Model) -> Vec<String> {
    let Some(graph) = saved_model(model) else { return Vec::new() };
    let data_files = DATA_FILES.map(WildMatch::new);
    let is_known = |path: &str| {
        path == METADATA_FILE
            || graph.path.file_name() == Some(Path::new(path).as_os_str())
            || data_files.iter().any(|pattern| pattern.matches(path))
    };
    graph.folder.all_paths().into_iter().filter(|path| !is_known(path)).collect()
}

/// A MetaGraph of a SavedModel that has a folder of its own, unlike a renamed file or standard input.
fn saved_model(model: &Model) -> Option<&MetaGraph> {
    let Contents::TensorFlow(graphs) = &model.contents else { return None };
    let has_usual_name = |graph: &MetaGraph| graph.path.file_prefix().is_some_and(|name| name == "saved_model");
    graphs.first().filter(|graph| graph.message == Message::SavedModel && has_usual_name(graph))
}
