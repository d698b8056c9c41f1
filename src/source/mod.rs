//! What a path holds, recognised by content; and writing outputs whole or not at all.

mod archive;
mod compression;
mod exported;
mod file;
mod flatbuffer;
mod folder;
mod folder_output;
mod foreign;
mod nameless;
mod output;
mod sniff;
mod sparse;

use std::path::{Path, PathBuf};

pub use archive::{Archive, Format as ArchiveFormat};
pub use compression::{Allowance, decompressed, streamed};
pub use exported::{Exported, ExportedArgument};
pub use file::File;
pub use folder::Folder;
pub use folder_output::FolderOutput;
pub use foreign::refuse_placeholder;
pub use output::{Output, extension, is_stdout, outputs_collide, write_whole};
pub use sniff::Message;

use crate::error::{FETCH_AGAIN, Note, Result};
use sniff::Content;

const SAVED_MODEL_FILES: [&str; 3] = ["saved_model.pb", "saved_model.pbtxt", "saved_model.pb.zst"];
const CHUNKED_FILE: &str = "saved_model.cpb";
/// The file by which the folder of a split model is known.
pub const SPLIT_MANIFEST: &str = "split.json";

/// The files of a tensor bundle: `prefix.index` and `prefix.data-*`.
#[derive(Clone)]
pub struct CheckpointFiles {
    pub folder: Folder,
    pub prefix: String,
}

impl CheckpointFiles {
    pub fn index_name(&self) -> String {
        format!("{}.index", self.prefix)
    }

    pub fn exists(&self) -> bool {
        self.folder.contains(&self.index_name())
    }
}

/// A TensorFlow protobuf, and the places where its other parts would be.
pub struct GraphFile {
    pub file: File,
    pub message: Message,
    pub is_text: bool,
    pub folder: Folder,
    pub checkpoint: CheckpointFiles,
}

pub enum Source {
    Graph(GraphFile),
    Checkpoint(CheckpointFiles),
    /// StableHLO bytecode, or text as UTF-8.
    Module(File),
    Exported(Exported),
    /// The folder of a split model.
    Split(Folder),
    /// A snapshot of a model, as UTF-8.
    Snapshot(File),
}

/// Finds the model at `path`, where `-` is standard input. A choice that it makes is added to `notes`.
pub fn open(path: &Path, notes: &mut Vec<Note>) -> Result<Source> {
    if path.is_dir() {
        return open_folder(path, notes).map_err(|error| error.in_file(path));
    }
    let folder = Folder::Disk(path.parent().map(Path::to_owned).unwrap_or_default());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let checkpoint = CheckpointFiles { folder: folder.clone(), prefix: name.to_string() };
    if !path.exists() && checkpoint.exists() {
        return Ok(Source::Checkpoint(checkpoint));
    }
    if name == SPLIT_MANIFEST && path.is_file() {
        return Ok(Source::Split(folder));
    }
    recognise(File::open(path)?, &name, folder, notes).map_err(|error| error.in_file(path))
}

fn open_folder(path: &Path, notes: &mut Vec<Note>) -> Result<Source> {
    let folder = Folder::Disk(path.to_owned());
    if holds_saved_model(&folder) {
        return open_saved_model(folder, notes);
    }
    if folder.contains(SPLIT_MANIFEST) {
        return Ok(Source::Split(folder));
    }
    let names = folder.names()?;
    let versions = names.iter().filter(|name| path.join(name).is_dir());
    if let Some((_, newest)) = versions.filter_map(|name| Some((name.parse::<u64>().ok()?, name))).max() {
        notes.push(format!("using version {newest} of {}", path.display()).into());
        return open_saved_model(folder.child(newest), notes);
    }
    let is_model = |name: &&String| {
        [".meta", ".index", ".pb", ".mlir", ".mlirbc"].iter().any(|ending| name.ends_with(ending))
            && !foreign::SIDE_FILES.contains(&name.as_str())
            || holds_saved_model(&folder.child(name))
    };
    let nearby: Vec<PathBuf> = names.iter().filter(is_model).take(3).map(|name| path.join(name)).collect();
    let nearby: Vec<String> = nearby.iter().map(|path| path.display().to_string()).collect();
    let error = error!(Invalid, "this folder has no saved_model.pb or saved_model.pbtxt");
    Err(match nearby.as_slice() {
        [] if let Some(named) = foreign::named_by_its_files(&names) => named,
        [] => error.hint("give the folder that tf.saved_model.save or model.export wrote"),
        _ => error.hint(format!("try {}", nearby.join(" or "))),
    })
}

fn holds_saved_model(folder: &Folder) -> bool {
    SAVED_MODEL_FILES.iter().chain([&CHUNKED_FILE]).any(|name| folder.contains(name))
}

fn open_saved_model(folder: Folder, notes: &mut Vec<Note>) -> Result<Source> {
    let mut names = SAVED_MODEL_FILES.into_iter().chain([CHUNKED_FILE]);
    let name = names.find(|name| folder.contains(name)).unwrap_or(SAVED_MODEL_FILES[0]);
    let path = folder.path_of(name);
    recognise(folder.read(name)?, name, folder, notes).map_err(|error| error.in_file(path))
}

/// What a file holds. `name` is its name in `folder`, where its other parts are looked for.
pub fn recognise(file: File, name: &str, folder: Folder, notes: &mut Vec<Note>) -> Result<Source> {
    if name.ends_with(".cpb") {
        let error = error!(Unsupported, "this is a chunked SavedModel (.cpb), which public TensorFlow cannot write");
        return Err(error.hint("save the model again as a plain saved_model.pb"));
    }
    let allowance = if let Folder::Archived(archive, _) = &folder { archive.allowance } else { Allowance::of(&file) };
    let file = compression::decompressed_within(file, allowance)?.into_utf8()?;
    if file.data.is_empty() {
        return Err(error!(Invalid, "the file is empty").hint(FETCH_AGAIN));
    }
    foreign::refuse_foreign(&file.data)?;
    let name = name.strip_suffix(".zst").unwrap_or(name);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    let (message, is_text) = match sniff::content(&file.data) {
        Content::Module { is_text: true } => return Ok(Source::Module(file.with_line_feeds())),
        Content::Module { is_text: false } => return Ok(Source::Module(file)),
        Content::Exported => return Exported::read(&file).map(Source::Exported),
        Content::Snapshot => return Ok(Source::Snapshot(file)),
        Content::CheckpointIndex => return Ok(Source::Checkpoint(CheckpointFiles { folder, prefix: stem })),
        // Only a file of the user's may be an archive, so that archives cannot nest without end.
        Content::Archive(format) if matches!(folder, Folder::Disk(_)) => {
            return open_saved_model(
                archive::saved_model_folder(Archive::open(&file, format, allowance)?, notes)?,
                notes,
            );
        }
        Content::Protobuf { message, is_text } => (message, is_text),
        _ if SAVED_MODEL_FILES.contains(&name) => (Message::SavedModel, name.ends_with("txt")),
        _ => return Err(foreign::unrecognised(name, &file.data)),
    };
    let checkpoint = match message {
        Message::SavedModel => CheckpointFiles { folder: folder.child("variables"), prefix: "variables".into() },
        _ => CheckpointFiles { folder: folder.clone(), prefix: stem },
    };
    let file = if is_text { file.with_line_feeds() } else { file };
    Ok(Source::Graph(GraphFile { file, message, is_text, folder, checkpoint }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str, data: &[u8]) -> String {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::write(scratch.path().join(name), data).unwrap();
        open(&scratch.path().join(name), &mut vec![]).err().expect("a refusal").to_string()
    }

    #[test]
    fn what_is_not_a_model_is_named() {
        assert!(refusal("m", b"version https://git-lfs.github.com/spec/v1\n").contains("Git LFS"));
        assert!(refusal("m", b"\n<!doctype HTML><html>").contains("HTML"));
        assert!(refusal("m", b"\x89HDF\r\n\x1a\n").contains("HDF5"));
        assert!(refusal("m", b"\x1c\0\0\0TFL3").contains("TFLite"));
        assert!(refusal("m", b"\x08\x07\x12\x07pytorch\x3a\x00").contains("ONNX"));
        assert!(refusal("m", b"\x80\x02\x8a\x0a").contains("PyTorch"));
        assert!(refusal("m", b"<?xml version=\"1.0\"?><Error>").contains("XML"));
        assert!(refusal("m", b"GGUF\x03\0\0\0").contains("GGUF"));
        assert!(refusal("m", b"\xfd7zXZ\0").contains("unpack"));
        assert!(refusal("m", b"{\"format\": \"graph-model\", \"modelTopology\": {}}").contains("TensorFlow.js"));
        assert!(refusal("saved_model.cpb", b"x").contains("chunked"));
        assert!(refusal("m", b"").contains("empty"));
    }

    #[test]
    fn a_folder_of_another_format_is_named() {
        for (file, format) in [("tf_model.h5", "Keras"), ("pytorch_model.bin", "PyTorch"), ("m.onnx", "ONNX")] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(file), "").unwrap();
            assert!(open(folder.path(), &mut vec![]).err().unwrap().to_string().contains(format));
        }
    }

    #[test]
    fn the_highest_version_number_is_served() {
        let base = tempfile::tempdir().unwrap();
        for version in ["9", "10"] {
            std::fs::create_dir(base.path().join(version)).unwrap();
            std::fs::write(base.path().join(version).join("saved_model.pb"), b"\x08\x01\x12\x00").unwrap();
        }
        let mut notes = vec![];
        let Source::Graph(graph) = open(base.path(), &mut notes).unwrap() else { panic!("not a graph") };
        assert_eq!(graph.file.path, base.path().join("10/saved_model.pb"));
        assert!(notes[0].to_string().contains("version 10"));
    }
}
