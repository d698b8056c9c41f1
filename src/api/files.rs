//! Files of tensors, and outputs that appear whole or not at all.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Note, Result, with_notes};
use crate::source::{self, File, Output};
pub use crate::source::{extension, is_stdout, write_whole};
use crate::tensor::{Tensor, files};

/// The tensors of an npz or safetensors file, which may be compressed.
pub fn read_tensors(path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    Ok(files::read_named(&source::decompressed(File::open(path.as_ref())?)?)?.into_iter().collect())
}

/// Writes an npz, safetensors or npy file, as its name says. A tensor whose type the format lacks is widened exactly,
/// with a note.
pub fn write_tensors(path: impl AsRef<Path>, tensors: &BTreeMap<String, Tensor>) -> Result<Vec<Note>> {
    let path = path.as_ref();
    let named: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let ((), notes) = with_notes(|notes| {
        let mut output = Output::create(path, &[])?;
        output.write(|out| files::write(files::Format::of(path), &named, out, notes))?;
        output.commit()
    })?;
    Ok(notes)
}
