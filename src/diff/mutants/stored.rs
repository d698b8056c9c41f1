//! Mutations of what is stored beside a graph: the checkpoint and the assets.

use prost::Message;
use prost::encoding::encode_varint;

use super::fields::{Words, reflected};
use super::original::{Files, Mutant, Original};
use super::random::Random;
use crate::source::CheckpointFiles;
use crate::tensor::{Tensor, quoted};
use crate::tf::proto::{self, BundleEntryProto, BundleHeaderProto, TrackableObjectGraph};
use crate::tf::{self, Bundle, DataType, masked_crc};

const OBJECT_GRAPH_KEY: &[u8] = b"_CHECKPOINTABLE_OBJECT_GRAPH";

/// The entries of the index, in the order of their keys.
#[derive(Clone)]
pub struct Checkpoint(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    key: Vec<u8>,
    proto: BundleEntryProto,
    /// `None` if its slices have entries of their own.
    tensor: Option<Tensor>,
}

impl Checkpoint {
    /// `None` if it holds anything but numbers and strings.
    pub fn read(files: &CheckpointFiles, words: &mut Words) -> Option<Self> {
        let bundle = Bundle::open(files).ok()?;
        let rows = tf::read_index_table(&files.folder.read(&files.index_name()).ok()?.data).ok()?;
        let ((_, header), rows) = rows.split_first()?;
        let shards = proto::decode::<BundleHeaderProto>(header).ok()?.num_shards;
        let mut entries = Vec::new();
        for (key, value) in rows {
            let proto: BundleEntryProto = proto::decode(value).ok()?;
            let is_slice = key[0] == 0;
            let tensor = if is_slice {
                let shard = files.folder.read(&format!("{}.data-{:05}-of-{shards:05}", files.prefix, proto.shard_id));
                let data = shard.ok()?.data.get(proto.offset as usize..)?.get(..proto.size as usize)?.to_vec();
                let shape = Vec::from_iter(proto.shape.as_ref()?.dim.iter().map(|dim| dim.size as usize));
                Some(Tensor::new(DataType::new(proto.dtype).dtype().ok()?, shape, data).ok()?)
            } else if proto.slices.is_empty() {
                Some(bundle.tensor_or_strings(str::from_utf8(key).ok()?).ok()?)
            } else {
                None
            };
            entries.push(Entry { key: key.clone(), proto, tensor });
        }
        if let Some(objects) = bundle.object_graph().ok()? {
            words.gather(&reflected(&proto::decode::<TrackableObjectGraph>(&objects).ok()?)?);
        }
        Some(Self(entries))
    }

    /// The index and one shard, with valid checksums.
    pub fn files(&self, prefix: &str) -> Files {
        let mut rows = vec![(&b""[..], BundleHeaderProto { num_shards: 1, ..Default::default() }.encode_to_vec())];
        let mut shard = Vec::new();
        for Entry { key, proto, tensor } in &self.0 {
            let mut proto = proto.clone();
            if let Some(tensor) = tensor {
                let start = shard.len();
                proto.crc32c = masked_crc(append(tensor, &mut shard));
                proto.shard_id = 0;
                proto.offset = start as i64;
                proto.size = (shard.len() - start) as i64;
            }
            rows.push((key, proto.encode_to_vec()));
        }
        let index = (format!("{prefix}.index"), tf::write_index_table(&rows).into());
        [index, (format!("{prefix}.data-00000-of-00001"), shard.into())].into()
    }
}

/// Appends a tensor as a shard holds it, and gives its checksum.
fn append(tensor: &Tensor, shard: &mut Vec<u8>) -> u32 {
    let Ok(strings) = tensor.to_strings() else {
        shard.extend(tensor.as_bytes());
        return crc32c::crc32c(tensor.as_bytes());
    };
    // The lengths are stored as varints, but enter both checksums as 32-bit integers.
    strings.iter().for_each(|string| encode_varint(string.len() as u64, shard));
    let lengths: Vec<u8> = strings.iter().flat_map(|string| (string.len() as u32).to_le_bytes()).collect();
    let rest = [&masked_crc(crc32c::crc32c(&lengths)).to_le_bytes()[..], &strings.concat()].concat();
    shard.extend(&rest);
    crc32c::crc32c(&[lengths, rest].concat())
}

/// Changes a tensor's elements, its entry in the index, or the object graph.
pub fn weight(original: &Original, random: &mut Random) -> Option<Mutant> {
    let mut checkpoint = original.checkpoint.clone().filter(|checkpoint| checkpoint.0.len() > 1)?;
    let Entry { key, proto, tensor } = random.pick(&mut checkpoint.0)?;
    let change = match tensor {
        Some(tensor) if key == OBJECT_GRAPH_KEY => {
            let mut objects = TrackableObjectGraph::decode(tensor.to_strings().ok()?[0]).ok()?;
            let change = original.fields(random).change(&mut objects, &[])?;
            *tensor = Tensor::from_strings([], [objects.encode_to_vec()]).ok()?;
            change
        }
        Some(tensor) if !random.one_in(8) => random.change_tensor(tensor)?,
        _ => original.fields(random).change(proto, &["dtype", "shape", "slices"])?,
    };
    let change = format!("{} {change}", String::from_utf8_lossy(key).escape_debug());
    Some(Original::with_checkpoint(&checkpoint, change))
}

pub fn swapped_weights(original: &Original, random: &mut Random) -> Option<Mutant> {
    let mut checkpoint = original.checkpoint.clone()?;
    let entries = &mut checkpoint.0;
    let first = random.below(entries.len())?;
    let Entry { proto, tensor, .. } = &entries[first];
    let fits = |other: &Entry| other.proto.dtype == proto.dtype && other.proto.shape == proto.shape;
    let second = random.pick((0..entries.len()).filter(|&at| fits(&entries[at]) && entries[at].tensor != *tensor))?;
    let [first, second] = entries.get_disjoint_mut([first, second]).ok()?;
    std::mem::swap(&mut first.tensor, &mut second.tensor);
    let change = format!("{} and {} swapped", quoted(&first.key), quoted(&second.key));
    Some(Original::with_checkpoint(&checkpoint, change))
}

pub fn asset(original: &Original, random: &mut Random) -> Option<Mutant> {
    let (name, data) = random.pick(original.files.iter().filter(|(name, _)| name.starts_with("assets")))?;
    let mut lines: Vec<Vec<u8>> = data.split(|&byte| byte == b'\n').map(Vec::from).collect();
    let change = if random.one_in(2) {
        format!("lines {}", random.rearrange(&mut lines)?)
    } else {
        let at = random.below(lines.len())?;
        lines[at] = random.near_text(&lines[at])?;
        format!("line {at} → {}", quoted(&lines[at]))
    };
    Some(Mutant::of_file(name, lines.join(&b'\n'), format!("{name}: {change}")))
}
