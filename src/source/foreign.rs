//! Naming the things that get mistaken for a model, each with the next step.

use super::sniff::fields;
use crate::error::{Error, Result};

const EXPORT_FROM_KERAS: &str = "export a SavedModel: keras.models.load_model(PATH).export(\"model\")";
const EXPORT_FROM_TORCH: &str = "export it to StableHLO with torch_xla or torchax";

fn named(what: &str, next_step: &str) -> Error {
    error!(Unsupported, "this is {what}").hint(next_step)
}

/// Refuses what a failed download leaves in place of a file.
pub fn refuse_placeholder(data: &[u8]) -> Result<()> {
    let start = data[..data.len().min(256)].trim_ascii_start().to_ascii_lowercase();
    let stand_in = |what, next_step| Err(error!(Invalid, "this is {what}, not the file itself").hint(next_step));
    if start.starts_with(b"version https://git-lfs") {
        return stand_in("a Git LFS pointer", "run `git lfs pull` in its repository");
    }
    if start.starts_with(b"<!doctype html") || start.starts_with(b"<html") {
        return stand_in("an HTML page", "download it again, from its raw or direct link");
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
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => named("a TFLite model", "give the SavedModel that it came from"),
        [0x80, 2..=5, ..] => named("a Python pickle, such as a PyTorch model", EXPORT_FROM_TORCH),
        [8, 2..=40, ..] if is_onnx() => named("an ONNX model", "make a SavedModel from it with onnx2tf"),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => named("a NumPy array, not a model", "pass it with --feed"),
        _ => return Ok(()),
    })
}

pub fn unrecognised(name: &str, data: &[u8]) -> Error {
    if ["fingerprint.pb", "keras_metadata.pb"].contains(&name) {
        named("only a side file of a SavedModel", "give the folder that holds it")
    } else if name.contains(".data-") || data.starts_with(b"model_checkpoint_path") {
        named("only a part of a checkpoint", "give the SavedModel's folder, or the .meta or .index file")
    } else if name.ends_with(".index") {
        error!(Invalid, "this checkpoint index is truncated or damaged").hint("copy or download it again")
    } else if data.get(8..10) == Some(b"{\"") {
        named("a safetensors file, which has weights but no graph", "give a SavedModel or a StableHLO module")
    } else {
        error!(Invalid, "this is not a SavedModel, GraphDef, MetaGraph, checkpoint or StableHLO module")
            .hint("give the folder that holds saved_model.pb; if this should be a model, it may be damaged")
    }
}

pub fn unrecognised_archive(names: &[&str]) -> Error {
    let holds = |ending: &str| names.iter().any(|name| name.ends_with(ending));
    if holds("config.json") && (holds(".weights.h5") || holds(".weights.npz")) {
        named("a Keras .keras archive, which has no graph", EXPORT_FROM_KERAS)
    } else if holds("data.pkl") {
        named("a PyTorch file", EXPORT_FROM_TORCH)
    } else if holds(".npy") {
        named("a NumPy .npz archive, not a model", "pass it with --feed")
    } else {
        error!(Invalid, "the archive holds no saved_model.pb").hint("unpack it, and give the model's own file")
    }
}
