//! Writes the index of a checkpoint whose one shard is its tensors' bytes, end to end.

use std::path::Path;

use bytes::Bytes;
use prost::Message;
use prost::encoding::encode_varint;

use super::opaque;
use super::table::{FOOTER_BYTES, MAGIC, masked};
use crate::error::Result;
use crate::source::{Archive, CheckpointFiles, Folder};
use crate::tensor::Tensor;
use crate::tf::DataType;
use crate::tf::data_type::shape_proto;
use crate::tf::proto::{BundleEntryProto, BundleHeaderProto, VersionDef};

/// Appends a block of sorted entries, and gives its handle. Each entry is a restart point.
fn block(file: &mut Vec<u8>, entries: &[(&[u8], Vec<u8>)]) -> Vec<u8> {
    let start = file.len();
    let mut restarts = vec![];
    for (key, value) in entries {
        restarts.push((file.len() - start) as u32);
        [0, key.len(), value.len()].into_iter().for_each(|number| encode_varint(number as u64, file));
        file.extend(key.iter().chain(value));
    }
    if restarts.is_empty() {
        restarts.push(0);
    }
    file.extend(restarts.iter().chain(&[restarts.len() as u32]).flat_map(|number| number.to_le_bytes()));
    let mut handle = vec![];
    [start, file.len() - start].into_iter().for_each(|number| encode_varint(number as u64, &mut handle));
    file.push(0); // Not compressed.
    file.extend(masked(crc32c::crc32c(&file[start..])).to_le_bytes());
    handle
}

/// A tensor as a shard holds it.
struct Stored<'a> {
    key: &'a str,
    data_type: DataType,
    shape: &'a [usize],
    data: Bytes,
    checksum: u32,
}

impl<'a> Stored<'a> {
    fn new(key: &'a str, data_type: DataType, tensor: &'a Tensor) -> Self {
        let (data, checksum) = match tensor.to_strings() {
            Ok(strings) => opaque::encode_strings(&strings),
            Err(_) => (tensor.data().clone(), crc32c::crc32c(tensor.as_bytes())),
        };
        Self { key, data_type, shape: tensor.shape(), data, checksum }
    }
}

/// The keys must differ, and none may be empty.
pub fn index(tensors: &[(String, Tensor)]) -> Result<Vec<u8>> {
    let stored = tensors.iter().map(|(key, tensor)| Ok(Stored::new(key, DataType::of(tensor.dtype())?, tensor)));
    Ok(index_of(&stored.collect::<Result<Vec<_>>>()?))
}

/// A checkpoint that is only in memory, and that messages place at `path`. The keys are as for [`index`].
pub fn in_memory(path: &Path, tensors: &[(String, DataType, Tensor)]) -> CheckpointFiles {
    let stored: Vec<Stored> = tensors.iter().map(|(key, ty, tensor)| Stored::new(key, *ty, tensor)).collect();
    let mut files = vec![];
    if !stored.is_empty() {
        let shard = stored.iter().map(|tensor| &tensor.data[..]).collect::<Vec<_>>().concat();
        files.push(("variables.index".into(), index_of(&stored).into()));
        files.push(("variables.data-00000-of-00001".into(), shard.into()));
    }
    let folder = Folder::Archived(Archive::of_files(path, files).into(), String::new());
    CheckpointFiles { folder, prefix: "variables".into() }
}

fn index_of(tensors: &[Stored]) -> Vec<u8> {
    let version = Some(VersionDef { producer: super::FORMAT_VERSION, ..VersionDef::default() });
    let mut entries =
        vec![(&b""[..], BundleHeaderProto { num_shards: 1, version, ..Default::default() }.encode_to_vec())];
    let mut offset = 0;
    for tensor in tensors {
        let dtype = tensor.data_type.number();
        let size = tensor.data.len() as i64;
        let shape = Some(shape_proto(tensor.shape.iter().map(|&size| size as i64)));
        let crc32c = masked(tensor.checksum);
        entries.push((
            tensor.key.as_bytes(),
            BundleEntryProto { dtype, shape, offset, size, crc32c, ..Default::default() }.encode_to_vec(),
        ));
        offset += size;
    }
    entries.sort();
    table(&entries)
}

/// A table of one block, which must have entries.
pub fn table(entries: &[(&[u8], Vec<u8>)]) -> Vec<u8> {
    let mut file = vec![];
    let data = block(&mut file, entries);
    let mut footer = block(&mut file, &[]);
    footer.extend(block(&mut file, &[(entries[entries.len() - 1].0, data)]));
    footer.resize(FOOTER_BYTES - size_of_val(&MAGIC), 0);
    [file, footer, MAGIC.to_le_bytes().into()].concat()
}
