//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::io::Write;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::npy;
use crate::error::Result;
use crate::source::{Allowance, Archive, ArchiveFormat, File};
use crate::tensor::Tensor;

/// Entries from here on need zip64 fields. It leaves room for an array's header.
const LARGE_ENTRY_BYTES: usize = (4 << 30) - (1 << 20);

pub fn read(file: &File) -> Result<Vec<(String, Tensor)>> {
    let archive = Archive::open(file, ArchiveFormat::Zip, Allowance::of(file))?;
    let array = |name: &str| {
        let key = name.strip_suffix(".npy").unwrap_or(name);
        let tensor = archive.read(name).and_then(|data| npy::read(&data));
        Ok((key.to_owned(), tensor.map_err(|error| error.context(format_args!("array `{key}`")))?))
    };
    archive.names().map(array).collect()
}

pub fn write(tensors: &[(&str, Tensor)], out: &mut dyn Write) -> Result<()> {
    let mut zip = ZipWriter::new_stream(out);
    for (name, tensor) in tensors {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(npy::body_bytes(tensor) >= LARGE_ENTRY_BYTES);
        zip.start_file(format!("{name}.npy"), options).map_err(|error| error!(Io, "array `{name}`: {error}"))?;
        npy::write(tensor, &mut zip)?;
    }
    zip.finish().map(drop).map_err(|error| error!(Io, "{error}"))
}
