//! The tensor bundle: a checkpoint's index and its data shards.

mod checksum;
mod slice_key;
mod table;
mod write;

pub use table::masked;
pub use write::index as checkpoint_index;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use prost::encoding::decode_varint;

use super::DataType;
use super::data_type::static_shape;
use super::proto::{self, BundleEntryProto, BundleHeaderProto, Endianness};
use crate::error::{Error, Result};
use crate::source::{self, CheckpointFiles, File};
use crate::tensor::strided::Canvas;
use crate::tensor::{Tensor, element_count};

const OBJECT_GRAPH_KEY: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";
const FETCH_AGAIN: &str = "copy or download the model again";

/// What the index says of one tensor.
pub struct Entry {
    pub data_type: DataType,
    pub shape: Vec<usize>,
    proto: BundleEntryProto,
    checksum_held: AtomicBool,
}

/// A box of a tensor, and the entry that has its data.
type Part<'a> = (Vec<Range<usize>>, &'a Entry);

pub struct Bundle {
    files: CheckpointFiles,
    path: PathBuf,
    header: BundleHeaderProto,
    entries: BTreeMap<Vec<u8>, Entry>,
    shards: Mutex<BTreeMap<i32, File>>,
}

impl Bundle {
    /// Reads the index. A shard is opened when a tensor in it is first read.
    pub fn open(files: &CheckpointFiles) -> Result<Self> {
        let index = files.folder.read(&files.index_name())?;
        Self::from_index(files, &index).map_err(|error| error.in_file(&index.path))
    }

    fn from_index(files: &CheckpointFiles, index: &File) -> Result<Self> {
        source::refuse_placeholder(&index.data)?;
        let (mut header, mut entries) = (None, BTreeMap::new());
        for (key, value) in table::entries(&index.data)? {
            if key.is_empty() {
                header = Some(proto::decode(&value)?);
                continue;
            }
            let proto: BundleEntryProto = proto::decode(&value)?;
            let (data_type, shape) = (DataType::new(proto.dtype), static_shape(proto.shape.as_ref())?);
            entries.insert(key, Entry { data_type, shape, proto, checksum_held: AtomicBool::new(false) });
        }
        let header = header.ok_or_else(|| error!(Invalid, "the index has no header"))?;
        Ok(Self { files: files.clone(), path: index.path.clone(), header, entries, shards: Mutex::default() })
    }

    /// The index file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every saved tensor, sorted by key. One that is stored in slices is listed once, and the object graph is not.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let whole = self.entries.iter().filter(|(key, _)| key[0] != 0 && *key != OBJECT_GRAPH_KEY.as_bytes());
        whole.filter_map(|(key, entry)| Some((str::from_utf8(key).ok()?, entry)))
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key.as_bytes())
    }

    fn require(&self, key: &str) -> Result<&Entry> {
        self.entry(key).ok_or_else(|| {
            let error = error!(Invalid, "the checkpoint has no tensor `{key}`").in_file(&self.path);
            error.hint("check that the graph and the checkpoint come from the same save")
        })
    }

    /// A numeric tensor, checked against its checksum. Unless it is stored in slices, it is a view of its shard.
    pub fn tensor(&self, key: &str) -> Result<Tensor> {
        self.slice(key, &self.require(key)?.shape.iter().map(|&size| 0..size).collect::<Vec<_>>())
    }

    /// A box of a numeric tensor, with one range for each dimension.
    pub fn slice(&self, key: &str, wanted: &[Range<usize>]) -> Result<Tensor> {
        let entry = self.require(key)?;
        let read = self.assemble(key, entry, wanted);
        read.map_err(|error| error.context(format_args!("tensor `{key}`")).in_file(&self.path))
    }

    /// The boxes in which a tensor is stored.
    fn parts<'a>(&'a self, key: &str, entry: &'a Entry) -> Result<Vec<Part<'a>>> {
        if entry.proto.slices.is_empty() {
            return Ok(vec![(entry.shape.iter().map(|&size| 0..size).collect(), entry)]);
        }
        let mut parts = Vec::new();
        for slice in &entry.proto.slices {
            let part = self.entries.get(&slice_key::encode(key, slice));
            let part = part.ok_or_else(|| error!(Invalid, "one of its slices is missing from the index"))?;
            let starts = slice.extent.iter().map(|extent| extent.start as usize);
            let ranges: Vec<_> =
                starts.zip(&part.shape).map(|(start, &size)| start..start.saturating_add(size)).collect();
            let fits = part.data_type == entry.data_type && part.shape.len() == entry.shape.len();
            ensure!(fits && is_inside(&ranges, &entry.shape), "one of its slices does not fit it");
            parts.push((ranges, part));
        }
        Ok(parts)
    }

    fn assemble(&self, key: &str, entry: &Entry, wanted: &[Range<usize>]) -> Result<Tensor> {
        ensure!(is_inside(wanted, &entry.shape), "the slice {wanted:?} is outside its shape {:?}", entry.shape);
        let parts = self.parts(key, entry)?;
        if let Some((_, exact)) = parts.iter().find(|(ranges, _)| ranges == wanted) {
            return self.stored_tensor(exact);
        }
        let shape: Vec<usize> = wanted.iter().map(Range::len).collect();
        let mut pieces = Vec::new();
        for (ranges, part) in &parts {
            let common: Vec<_> =
                ranges.iter().zip(wanted).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect();
            if !common.iter().any(Range::is_empty) {
                pieces.push((common, ranges, self.stored_tensor(part)?));
            }
        }
        let covered: usize = pieces.iter().map(|(common, ..)| common.iter().map(Range::len).product::<usize>()).sum();
        ensure!(Some(covered) == element_count(&shape), "its stored slices do not cover it exactly");
        let mut canvas = Canvas::new(entry.data_type.dtype()?, &shape)?;
        for (common, ranges, piece) in pieces {
            let corner = |outer: &[Range<usize>]| -> Vec<usize> {
                common.iter().zip(outer).map(|(inner, outer)| inner.start - outer.start).collect()
            };
            let (from, to) =
                (piece.layout().starting_at(&corner(ranges)), canvas.layout().starting_at(&corner(wanted)));
            canvas.paste(&common.iter().map(Range::len).collect::<Vec<_>>(), &piece, &from, &to);
        }
        Ok(canvas.finish())
    }

    fn stored_tensor(&self, entry: &Entry) -> Result<Tensor> {
        let dtype = entry.data_type.dtype()?;
        let stored = self.stored_bytes(entry)?;
        if !entry.checksum_held.load(Ordering::Relaxed) {
            check(entry, checksum::crc32c(&stored.data), &stored)?;
            entry.checksum_held.store(true, Ordering::Relaxed);
        }
        let tensor = Tensor::from_stored(dtype, entry.shape.clone(), stored.data)?;
        Ok(if self.header.endianness() == Endianness::Big { tensor.byte_swapped() } else { tensor })
    }

    fn stored_bytes(&self, entry: &Entry) -> Result<File> {
        let BundleEntryProto { shard_id, offset, size, .. } = entry.proto;
        let mut shards = self.shards.lock().unwrap_or_else(PoisonError::into_inner);
        let shard = match shards.get(&shard_id) {
            Some(shard) => shard,
            None => {
                let name = format!("{}.data-{shard_id:05}-of-{:05}", self.files.prefix, self.header.num_shards);
                let shard = self.files.folder.read(&name)?;
                source::refuse_placeholder(&shard.data).map_err(|error| error.in_file(&shard.path))?;
                shards.entry(shard_id).or_insert(shard)
            }
        };
        ensure!(offset >= 0 && size >= 0, "its offset or size is negative");
        let (end, length) = (offset as u64 + size as u64, shard.data.len());
        if end > length as u64 {
            let error = error!(Invalid, "the file is truncated: it has {length} bytes, but this data ends at {end}");
            return Err(error.in_file(&shard.path).hint(FETCH_AGAIN));
        }
        Ok(File { path: shard.path.clone(), data: shard.data.slice(offset as usize..end as usize) })
    }

    /// The elements of a string tensor, checked against its checksum.
    pub fn strings(&self, key: &str) -> Result<Vec<Bytes>> {
        let entry = self.require(key)?;
        let read = || {
            ensure!(entry.data_type == DataType::STRING, "it is {}, not string", entry.data_type);
            let mut parts = self.parts(key, entry)?;
            if parts.iter().any(|(_, part)| part.shape.get(1..) != entry.shape.get(1..)) {
                bail!(Unsupported, "its strings are sliced along an inner dimension");
            }
            parts.sort_by_key(|(ranges, _)| ranges.first().map(|range| range.start));
            Ok(parts.iter().map(|(_, part)| self.stored_strings(part)).collect::<Result<Vec<_>>>()?.concat())
        };
        read().map_err(|error: Error| error.context(format_args!("tensor `{key}`")).in_file(&self.path))
    }

    /// Strings are stored as their lengths, a checksum of those, and then their bytes.
    fn stored_strings(&self, entry: &Entry) -> Result<Vec<Bytes>> {
        let stored = self.stored_bytes(entry)?;
        let damaged = || error!(Invalid, "its string lengths are damaged").in_file(&stored.path).hint(FETCH_AGAIN);
        let (mut rest, mut lengths, mut crc) = (&*stored.data, Vec::new(), 0);
        for _ in 0..element_count(&entry.shape).ok_or_else(damaged)? {
            let length = decode_varint(&mut rest).map_err(|_| damaged())?;
            let width = if u32::try_from(length).is_ok() { 4 } else { 8 };
            crc = crc32c::crc32c_append(crc, &length.to_le_bytes()[..width]);
            lengths.push(length as usize);
        }
        check(entry, crc32c::crc32c_append(crc, rest), &stored)?;
        rest.split_off(..4).ok_or_else(damaged)?;
        let string = |length| rest.split_off(..length).map(|bytes| stored.data.slice_ref(bytes)).ok_or_else(damaged);
        lengths.into_iter().map(string).collect()
    }

    /// The encoded `TrackableObjectGraph` of a TF2 checkpoint.
    pub fn object_graph(&self) -> Result<Option<Bytes>> {
        Ok(if self.entry(OBJECT_GRAPH_KEY).is_some() { self.strings(OBJECT_GRAPH_KEY)?.pop() } else { None })
    }

    /// The bytes of each slice in which a tensor is stored. Numbers and strings are checked against their checksums.
    pub fn stored_parts(&self, key: &str) -> Result<Vec<Bytes>> {
        let checked = |(_, part): Part<'_>| {
            match part.data_type {
                DataType::STRING => drop(self.stored_strings(part)?),
                numeric if numeric.storage().is_some() => drop(self.stored_tensor(part)?),
                _ => {}
            }
            Ok(self.stored_bytes(part)?.data)
        };
        let parts = self.parts(key, self.require(key)?).and_then(|parts| parts.into_iter().map(checked).collect());
        parts.map_err(|error| error.context(format_args!("tensor `{key}`")).in_file(&self.path))
    }
}

fn is_inside(ranges: &[Range<usize>], shape: &[usize]) -> bool {
    ranges.len() == shape.len() && ranges.iter().zip(shape).all(|(range, &size)| range.end <= size)
}

fn check(entry: &Entry, crc: u32, stored: &File) -> Result<()> {
    if table::masked(crc) == entry.proto.crc32c {
        return Ok(());
    }
    let error = error!(Invalid, "the data does not match its checksum").at_offset(entry.proto.offset as u64);
    Err(error.in_file(&stored.path).hint(FETCH_AGAIN))
}
