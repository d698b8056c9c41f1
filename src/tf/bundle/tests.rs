//! The reader against checkpoints that TensorFlow reads, and against indexes that it refuses.

use std::path::Path;
use std::sync::Arc;

use prost::Message;

use super::*;
use crate::error::ErrorKind;
use crate::source::{Archive, Folder};
use crate::tf::data_type::shape_proto;
use crate::tf::proto::{Extent, TensorSliceProto, VersionDef};

const UINT8: i32 = 4;

fn open(index: Vec<u8>, shard: Vec<u8>) -> Result<Bundle> {
    let files = vec![("c.index".into(), index.into()), ("c.data-00000-of-00001".into(), shard.into())];
    let folder = Folder::Archived(Arc::new(Archive::of_files(Path::new("test"), files)), String::new());
    Bundle::open(&CheckpointFiles { folder, prefix: "c".into() })
}

/// The index and the shard of a checkpoint from `fixtures/checkpoints/make.py`.
fn fixture(name: &str) -> [Vec<u8>; 2] {
    let prefix = format!("{}/fixtures/checkpoints/{name}", env!("CARGO_MANIFEST_DIR"));
    ["index", "data-00000-of-00001"].map(|suffix| std::fs::read(format!("{prefix}.{suffix}")).unwrap())
}

fn header(version: VersionDef) -> (Vec<u8>, Vec<u8>) {
    (vec![], BundleHeaderProto { num_shards: 1, version: Some(version), ..Default::default() }.encode_to_vec())
}

fn index(entries: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    write::table(&entries.iter().map(|(key, value)| (&key[..], value.clone())).collect::<Vec<_>>())
}

/// A vector `v` of the bytes 0, 1, 2 and so on, stored in slices that each have a start and a length.
fn sliced(size: i64, slices: &[(i64, i64)]) -> Bundle {
    let shard: Vec<u8> = (0..size).map(|index| index as u8).collect();
    let vector =
        |size| BundleEntryProto { dtype: UINT8, shape: Some(shape_proto([size].into_iter())), ..Default::default() };
    let mut entries = BTreeMap::from([header(VersionDef::default())]);
    let mut whole = vector(size);
    for &(start, length) in slices {
        let slice = TensorSliceProto { extent: vec![Extent { start, length: Some(length) }] };
        let crc32c = masked(crc32c::crc32c(&shard[start as usize..][..length as usize]));
        let part = BundleEntryProto { offset: start, size: length, crc32c, ..vector(length) };
        entries.insert(slices::key("v", &slice), part.encode_to_vec());
        whole.slices.push(slice);
    }
    entries.insert(b"v".into(), whole.encode_to_vec());
    open(index(&Vec::from_iter(entries)), shard).unwrap()
}

#[test]
fn a_big_endian_checkpoint_has_the_same_values() {
    let [index, shard] = fixture("big_endian");
    let bundle = open(index, shard).unwrap();
    assert_eq!(bundle.tensor("floats").unwrap().to_floats(), [1.5, -2.0]);
    assert_eq!(bundle.tensor("complex").unwrap().as_bytes(), [3f32, 4.0].map(f32::to_le_bytes).concat());
    assert_eq!(bundle.strings("words").unwrap(), ["big", "", "endian"]);
}

#[test]
fn every_byte_of_a_variant_is_checked() {
    let [index, shard] = fixture("variant");
    assert_eq!(open(index.clone(), shard.clone()).unwrap().stored_parts("list").unwrap().concat(), shard);
    for place in 0..shard.len() {
        let mut damaged = shard.clone();
        damaged[place] ^= 1;
        assert!(open(index.clone(), damaged).unwrap().stored_parts("list").is_err(), "{place}");
    }
}

#[test]
fn a_format_that_shuts_this_reader_out_is_refused() {
    let with = |min_consumer, bad_consumers| {
        open(index(&[header(VersionDef { producer: 3, min_consumer, bad_consumers })]), vec![]).err()
    };
    assert!(with(1, vec![2]).is_none());
    for error in [with(2, vec![]), with(0, vec![1])] {
        assert_eq!(error.unwrap().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn keys_must_rise() {
    for keys in [["a", "a"], ["b", "a"]] {
        let [first, second] = keys.map(|key| (key.into(), vec![]));
        let error = open(index(&[header(VersionDef::default()), first, second]), vec![]).err().unwrap();
        assert!(error.message().contains("out of order"), "{error}");
    }
}

#[test]
fn slices_must_cover_each_element_once() {
    assert_eq!(sliced(4, &[(3, 1), (0, 3)]).tensor("v").unwrap().to_ints(), [0, 1, 2, 3]);
    // In the first, the overlap is as large as the gap.
    for slices in [&[(0, 2), (1, 2)][..], &[(0, 2), (3, 1)], &[(0, 3), (2, 2)]] {
        assert!(sliced(4, slices).tensor("v").unwrap_err().message().contains("overlap or leave a gap"));
    }
    assert!(sliced(4, &[(0, 2), (0, 2)]).tensor("v").unwrap_err().message().contains("twice"));
    assert_eq!(sliced(4, &[(0, 2), (2, 1)]).slice("v", std::slice::from_ref(&(1..3))).unwrap().to_ints(), [1, 2]);
}

#[test]
fn each_of_many_slices_is_found_without_a_pass_over_all() {
    let bundle = sliced(100_000, &(0..100_000).map(|start| (start, 1)).collect::<Vec<_>>());
    for start in 0..100_000 {
        assert_eq!(bundle.slice("v", std::slice::from_ref(&(start..start + 1))).unwrap().as_bytes(), [start as u8]);
    }
}

#[test]
fn checking_ahead_passes_only_sound_tensors() {
    use crate::tensor::DType;
    let weights =
        Tensor::new(DType::F32, [1 << 20], Vec::from_iter((0..4 << 20).map(|index| (index / 7) as u8))).unwrap();
    let tensors = ["a", "b"].map(|key| (key.to_owned(), DataType::of(DType::F32).unwrap(), weights.clone()));
    let files = in_memory(Path::new("model"), &tensors);
    let [index, mut shard] = ["index", "data-00000-of-00001"]
        .map(|end| files.folder.read(&format!("variables.{end}")).unwrap().data.to_vec());
    shard[5] ^= 1;
    let bundle = open(index, shard).unwrap();
    let has_passed = |key| bundle.entry(key).unwrap().checksum_held.load(Ordering::Relaxed);
    let two_threads = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    two_threads.install(|| {
        bundle.checking_ahead(|| {
            while !has_passed("b") {
                std::thread::yield_now();
            }
        })
    });
    assert!(bundle.tensor("a").unwrap_err().message().contains("checksum"));
    assert!(bundle.tensor("b").unwrap() == weights);
}
