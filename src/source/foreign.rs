//! Naming the things that get mistaken for a model, each with the next step.

use super::sniff::fields;
use crate::error::{Error, Result, Term, Wording};

/// Protobufs beside a `saved_model.pb` that are not the model.
pub const SIDE_FILES: [&str; 2] = ["fingerprint.pb", "keras_metadata.pb"];

const EXPORT_FROM_KERAS: &str = "export a SavedModel: keras.models.load_model(PATH).export(\"model\")";
const CONVERT_FROM_ONNX: &str = "make a SavedModel from it with onnx2tf";
const GIVE_THE_SOURCE: &str = "give the SavedModel that it came from";
const GIVE_A_GRAPH: &str = "give a SavedModel or a StableHLO module";
const EXPORT_FROM_TORCH: &str = "export it to StableHLO with torch_xla or torchax";

fn named(what: &str, next_step: impl Into<Wording>) -> Error {
    error!(Unsupported, "this is {what}").hint(next_step)
}

/// Refuses what a failed download leaves in place of a file.
pub fn refuse_placeholder(data: &[u8]) -> Result<()> {
    let start = data[..data.len().min(256)].trim_ascii_start().to_ascii_lowercase();
    let stand_in = |what, next_step| Err(error!(Invalid, "this is {what}, not the file itself").hint(next_step));
    if start.starts_with(b"version https://git-lfs") {
        return stand_in("a Git LFS pointer", "run `git lfs pull` in its repository");
    }
    if ["<!doctype html", "<html", "<head", "<!--"].iter().any(|tag| start.starts_with(tag.as_bytes())) {
        return stand_in("an HTML page", "download it again, from its raw or direct link");
    }
    if start.starts_with(b"<?xml") {
        return stand_in("an XML page, such as a server's refusal", "check your access, and download it again");
    }
    Ok(())
}

/// Refuses the model formats of other tools.
pub fn refuse_foreign(data: &[u8]) -> Result<()> {
    refuse_placeholder(data)?;
    // An ONNX model starts with a version as a SavedModel does, but has its graph in field 7.
    let is_onnx = || fields(data).take(12).any(|(number, bytes)| number == 7 && bytes.is_some());
    Err(match data {
        [0x89, b'H', b'D', b'F', ..] => named("an HDF5 file, such as a Keras .h5 model", EXPORT_FROM_KERAS),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => named("a TFLite model", GIVE_THE_SOURCE),
        [0x80, 2..=5, ..] => named("a Python pickle, such as a PyTorch model", EXPORT_FROM_TORCH),
        [8, 2..=40, ..] if is_onnx() => named("an ONNX model", CONVERT_FROM_ONNX),
        [b'G', b'G', b'U', b'F', ..] => named("a GGUF file, which has weights but no graph", GIVE_A_GRAPH),
        [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', ..]
        | [b'7', b'z', 0xbc, ..]
        | [b'R', b'a', b'r', b'!', ..] => {
            named("an xz, bzip2, 7z or RAR file", "unpack it first; only zip, tar, gzip and zstd are read in place")
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            named("a NumPy array, not a model", wording!["pass it with ", Term::Feed])
        }
        _ => return Ok(()),
    })
}

pub fn unrecognised(name: &str, data: &[u8]) -> Error {
    if SIDE_FILES.contains(&name) {
        named("only a side file of a SavedModel", "give the folder that holds it")
    } else if name.contains(".data-") || data.starts_with(b"model_checkpoint_path") {
        named("only a part of a checkpoint", "give the SavedModel's folder, or the .meta or .index file")
    } else if name.ends_with(".index") {
        Error::damaged("this checkpoint index", "it does not end in a table's footer")
    } else if data.get(8..10) == Some(b"{\"") {
        named("a safetensors file, which has weights but no graph", GIVE_A_GRAPH)
    } else if data.starts_with(b"{") && data.windows(15).any(|window| window == b"\"modelTopology\"") {
        named("a TensorFlow.js model", GIVE_THE_SOURCE)
    } else if [".pbtxt", ".mlir", ".yaml"].iter().any(|ending| name.to_lowercase().ends_with(ending)) {
        error!(Invalid, "this does not start as a text GraphDef, SavedModel, StableHLO module or snapshot does")
            .hint("remove what stands before the first line, and save it as UTF-8")
    } else {
        error!(Invalid, "this is not a SavedModel, GraphDef, MetaGraph, checkpoint or StableHLO module")
            .hint("give the folder that holds saved_model.pb; if this should be a model, it may be damaged")
    }
}

/// What an archive or a folder that has no SavedModel is, by the names in it.
pub fn named_by_its_files(names: &[impl AsRef<str>]) -> Option<Error> {
    let holds =
        |endings: &[&str]| names.iter().any(|name| endings.iter().any(|ending| name.as_ref().ends_with(ending)));
    Some(if holds(&["config.json"]) && holds(&[".weights.h5", ".weights.npz"]) {
        named("a Keras .keras archive, which has no graph", EXPORT_FROM_KERAS)
    } else if holds(&[".h5", ".keras"]) {
        named("a Keras model, which has no graph", EXPORT_FROM_KERAS)
    } else if holds(&["data.pkl", "pytorch_model.bin", ".pt", ".pth"]) {
        named("a PyTorch model", EXPORT_FROM_TORCH)
    } else if holds(&[".onnx"]) {
        named("an ONNX model", CONVERT_FROM_ONNX)
    } else if holds(&[".tflite"]) {
        named("a TFLite model", GIVE_THE_SOURCE)
    } else if holds(&[".safetensors"]) {
        named("a set of safetensors weights, which has no graph", GIVE_A_GRAPH)
    } else if !names.is_empty() && names.iter().all(|name| name.as_ref().ends_with(".npy")) {
        named("a set of NumPy arrays (.npz), not a model", wording!["pass it with ", Term::Feed])
    } else {
        return None;
    })
}
