//! The tensor bundle: a checkpoint's index and its data shards.

mod ahead;
mod checksum;
mod opaque;
mod slices;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use table::masked;
pub use write::{in_memory, index as checkpoint_index};
#[cfg(test)]
pub use {table::entries as read_index_table, write::table as write_index_table};

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::DataType;
use super::data_type::static_shape;
use super::proto::{self, BundleEntryProto, BundleHeaderProto, Endianness};
use crate::error::{Error, FETCH_AGAIN, Result};
use crate::source::{self, CheckpointFiles, File};
use crate::tensor::strided::Canvas;
use crate::tensor::{Tensor, element_count};

/// The version of the format that is read and written.
const FORMAT_VERSION: i32 = 1;
const OBJECT_GRAPH_KEY: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// What the index says of one tensor.
pub struct Entry {
    pub data_type: DataType,
    pub shape: Vec<usize>,
    key: Vec<u8>,
    proto: BundleEntryProto,
    checksum_held: AtomicBool,
    /// Whether a reader has begun to check it.
    is_being_read: AtomicBool,
    parts: OnceLock<Result<Vec<Part>>>,
}

/// A box of a tensor, and the position of the entry that has its data.
struct Part {
    ranges: Vec<Range<usize>>,
    stored: usize,
}

pub struct Bundle {
    files: CheckpointFiles,
    path: PathBuf,
    header: BundleHeaderProto,
    /// Sorted by key.
    entries: Vec<Entry>,
    shards: Mutex<BTreeMap<i32, File>>,
    is_checking_ahead: AtomicBool,
}

impl Bundle {
    /// Reads the index. A shard is opened when a tensor in it is first read.
    pub fn open(files: &CheckpointFiles) -> Result<Self> {
        let index = files.folder.read(&files.index_name())?;
        Self::from_index(files, &index).map_err(|error| error.in_file(&index.path))
    }

    fn from_index(files: &CheckpointFiles, index: &File) -> Result<Self> {
        source::refuse_placeholder(&index.data)?;
        let mut header = None;
        let mut entries = Vec::new();
        for (key, value) in table::entries(&index.data)? {
            if key.is_empty() {
                header = Some(proto::decode(&value)?);
                continue;
            }
            let proto: BundleEntryProto = proto::decode(&value)?;
            let data_type = DataType::new(proto.dtype);
            let shape = static_shape(proto.shape.as_ref())?;
            let (checksum_held, parts) = Default::default();
            entries.push(Entry {
                data_type,
                shape,
                key,
                proto,
                checksum_held,
                is_being_read: AtomicBool::default(),
                parts,
            });
        }
        let header = header.ok_or_else(|| error!(Invalid, "the index has no header"))?;
        check_version(&header)?;
        Ok(Self {
            files: files.clone(),
            path: index.path.clone(),
            header,
            entries,
            shards: Mutex::default(),
            is_checking_ahead: AtomicBool::default(),
        })
    }

    /// The index file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every saved tensor, sorted by key. One that is stored in slices is listed once, and the object graph is not.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let whole = self.entries.iter().filter(|entry| entry.key[0] != 0 && entry.key != OBJECT_GRAPH_KEY.as_bytes());
        whole.filter_map(|entry| Some((str::from_utf8(&entry.key).ok()?, entry)))
    }

    fn position(&self, key: &[u8]) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.key[..].cmp(key)).ok()
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        Some(&self.entries[self.position(key.as_bytes())?])
    }

    fn require(&self, key: &str) -> Result<&Entry> {
        self.entry(key).ok_or_else(|| {
            let error = error!(Invalid, "the checkpoint has no tensor `{key}`").in_file(&self.path);
            error.hint("check that the graph and the checkpoint come from the same save")
        })
    }

    /// Calls `read` with a tensor's entry and its parts, and names the tensor in any error.
    fn read<T>(&self, key: &str, read: impl FnOnce(&Entry, &[Part]) -> Result<T>) -> Result<T> {
        let entry = self.require(key)?;
        let parts = entry.parts.get_or_init(|| self.parts(key, entry)).as_ref().map_err(Error::clone);
        let value = parts.and_then(|parts| read(entry, parts));
        value.map_err(|error| error.context(format_args!("tensor `{key}`")).in_file(&self.path))
    }

    /// The boxes in which a tensor is stored, sorted by their [`corners`].
    fn parts(&self, key: &str, entry: &Entry) -> Result<Vec<Part>> {
        let find = |key: &[u8]| {
            self.position(key).ok_or_else(|| error!(Invalid, "one of its slices is missing from the index"))
        };
        if entry.proto.slices.is_empty() {
            return Ok(vec![Part { ranges: whole(&entry.shape), stored: find(&entry.key)? }]);
        }
        let mut parts = Vec::new();
        let mut seen = FxHashSet::default();
        for slice in &entry.proto.slices {
            let stored = find(&slices::key(key, slice))?;
            ensure!(seen.insert(stored), "one of its slices is listed twice");
            let Entry { data_type, shape, .. } = &self.entries[stored];
            let ranges = slices::ranges(slice, &entry.shape)
                .filter(|ranges| *data_type == entry.data_type && sizes(ranges) == *shape)
                .ok_or_else(|| error!(Invalid, "one of its slices does not fit it"))?;
            parts.push(Part { ranges, stored });
        }
        parts.sort_by(|a, b| corners(&a.ranges).cmp(corners(&b.ranges)));
        Ok(parts)
    }

    /// A numeric tensor, checked against its checksum. Unless it is stored in slices, it is a view of its shard.
    pub fn tensor(&self, key: &str) -> Result<Tensor> {
        self.read(key, |entry, parts| self.assemble(entry, parts, &whole(&entry.shape)))
    }

    /// Whether another checkpoint has this tensor with the same bytes and checksum. That is quicker than checking it.
    pub fn stores_alike(&self, other: &Self, key: &str) -> bool {
        let stored = |bundle: &Self| {
            let entry = bundle.entry(key).filter(|entry| entry.proto.slices.is_empty())?;
            let form = (entry.data_type, entry.shape.clone(), entry.proto.crc32c, bundle.header.endianness());
            Some((form, bundle.stored_bytes(entry).ok()?.data))
        };
        stored(self).is_some_and(|own| Some(own) == stored(other))
    }

    /// Like [`Bundle::tensor`], for strings as well.
    pub fn tensor_or_strings(&self, key: &str) -> Result<Tensor> {
        match self.require(key)? {
            Entry { data_type: DataType::STRING, shape, .. } => Tensor::from_strings(&shape[..], self.strings(key)?),
            _ => self.tensor(key),
        }
    }

    /// A box of a numeric tensor, with one range for each dimension.
    pub fn slice(&self, key: &str, wanted: &[Range<usize>]) -> Result<Tensor> {
        self.read(key, |entry, parts| self.assemble(entry, parts, wanted))
    }

    fn assemble(&self, entry: &Entry, parts: &[Part], wanted: &[Range<usize>]) -> Result<Tensor> {
        ensure!(is_inside(wanted, &entry.shape), "the slice {wanted:?} is outside its shape {:?}", entry.shape);
        if let Ok(exact) = parts.binary_search_by(|part| corners(&part.ranges).cmp(corners(wanted))) {
            return self.stored_tensor(&self.entries[parts[exact].stored]);
        }
        let mut pieces = Vec::new();
        for part in parts {
            let common: Vec<_> =
                part.ranges.iter().zip(wanted).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect();
            if !common.iter().any(Range::is_empty) {
                pieces.push((common, &part.ranges, self.stored_tensor(&self.entries[part.stored])?));
            }
        }
        check_tiling(pieces.iter().map(|(common, ..)| &common[..]), wanted)?;
        let mut canvas = Canvas::new(entry.data_type.dtype()?, &sizes(wanted))?;
        for (common, ranges, piece) in pieces {
            let corner = |outer: &[Range<usize>]| -> Vec<usize> {
                common.iter().zip(outer).map(|(inner, outer)| inner.start - outer.start).collect()
            };
            let from = piece.layout().starting_at(&corner(ranges));
            let to = canvas.layout().starting_at(&corner(wanted));
            canvas.paste(&sizes(&common), &piece, &from, &to);
        }
        Ok(canvas.finish())
    }

    fn stored_tensor(&self, entry: &Entry) -> Result<Tensor> {
        let dtype = entry.data_type.dtype()?;
        let stored = self.stored_bytes(entry)?;
        if !entry.checksum_held.load(Ordering::Relaxed) {
            entry.is_being_read.store(true, Ordering::Relaxed);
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
        let end = offset as u64 + size as u64;
        let length = shard.data.len();
        if end > length as u64 {
            let error = error!(Invalid, "the file is truncated: it has {length} bytes, but this data ends at {end}");
            return Err(error.in_file(&shard.path).hint(FETCH_AGAIN));
        }
        Ok(File { path: shard.path.clone(), data: shard.data.slice(offset as usize..end as usize) })
    }

    /// The elements of a string tensor, checked against its checksum.
    pub fn strings(&self, key: &str) -> Result<Vec<Bytes>> {
        self.read(key, |entry, parts| {
            ensure!(entry.data_type == DataType::STRING, "it is {}, not string", entry.data_type);
            check_tiling(parts.iter().map(|part| &part.ranges[..]), &whole(&entry.shape))?;
            let stored = parts.iter().map(|part| &self.entries[part.stored]);
            if stored.clone().any(|part| part.shape.get(1..) != entry.shape.get(1..)) {
                bail!(Unsupported, "its strings are sliced along an inner dimension");
            }
            Ok(stored.map(|part| self.stored_elements(part)).collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// The strings or variants of one entry.
    fn stored_elements(&self, entry: &Entry) -> Result<Vec<Bytes>> {
        let stored = self.stored_bytes(entry)?;
        let decode = if entry.data_type == DataType::STRING { opaque::strings } else { opaque::variants };
        let decoded =
            element_count(&entry.shape).and_then(|count| decode(&stored.data, count, self.header.endianness()));
        let Some((elements, crc)) = decoded else {
            let error = error!(Invalid, "its {} lengths are damaged", entry.data_type);
            return Err(error.at_offset(entry.proto.offset as u64).in_file(&stored.path).hint(FETCH_AGAIN));
        };
        check(entry, crc, &stored).map(|()| elements)
    }

    /// The encoded `TrackableObjectGraph` of a TF2 checkpoint.
    pub fn object_graph(&self) -> Result<Option<Bytes>> {
        Ok(if self.entry(OBJECT_GRAPH_KEY).is_some() { self.strings(OBJECT_GRAPH_KEY)?.pop() } else { None })
    }

    /// The bytes of each slice in which a tensor is stored, checked against their checksums.
    pub fn stored_parts(&self, key: &str) -> Result<Vec<Bytes>> {
        let checked = |part: &Part| {
            let part = &self.entries[part.stored];
            match part.data_type {
                DataType::STRING | DataType::VARIANT => drop(self.stored_elements(part)?),
                numeric if numeric.storage().is_some() => drop(self.stored_tensor(part)?),
                _ => {}
            }
            Ok(self.stored_bytes(part)?.data)
        };
        self.read(key, |_, parts| parts.iter().map(checked).collect())
    }
}

/// A writer names the readers that would misread its files.
fn check_version(header: &BundleHeaderProto) -> Result<()> {
    let Some(version) = &header.version else { return Ok(()) };
    if version.min_consumer > FORMAT_VERSION || version.bad_consumers.contains(&FORMAT_VERSION) {
        let written = version.producer;
        let error = error!(
            Unsupported,
            "the checkpoint has format {written}, which a reader of format {FORMAT_VERSION} must refuse"
        );
        return Err(error.hint("upgrade tfinspect, or save the model with an older TensorFlow"));
    }
    Ok(())
}

fn whole(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&size| 0..size).collect()
}

fn sizes(ranges: &[Range<usize>]) -> Vec<usize> {
    ranges.iter().map(Range::len).collect()
}

fn corners(ranges: &[Range<usize>]) -> impl Iterator<Item = (usize, usize)> {
    ranges.iter().map(|range| (range.start, range.end))
}

fn check_tiling<'a>(boxes: impl Iterator<Item = &'a [Range<usize>]>, whole: &[Range<usize>]) -> Result<()> {
    if slices::tile(boxes, whole) {
        return Ok(());
    }
    Err(error!(Invalid, "its stored slices overlap or leave a gap").hint("save the model again"))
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
