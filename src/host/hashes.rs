//! TensorFlow's hashes of strings, which models rely on bit for bit.

use siphasher::sip::SipHasher24;

use super::call::{Call, Kernel, Outputs, kernel, within_limit};
use crate::tensor::{DType, Tensor};
use crate::tf::fingerprint64;

pub const KERNELS: &[Kernel] = &[
    kernel("StringToHashBucketFast", |call| buckets(call, fingerprint64)),
    kernel("StringToHashBucket", |call| buckets(call, murmur64)),
    kernel("StringToHashBucketStrong", |call| match call.ints("key")?[..] {
        [first, second] => buckets(call, |string| strong_hash([first, second], string)),
        _ => bail!(Invalid, "`key` is not two integers"),
    }),
    kernel("Fingerprint", fingerprint_rows),
];

const MURMUR_FACTOR: u64 = 0xc6a4_a793_5bd1_e995;

fn mixed(value: u64) -> u64 {
    value ^ (value >> 47)
}

fn absorbed(state: u64, word: u64) -> u64 {
    (state ^ mixed(word.wrapping_mul(MURMUR_FACTOR)).wrapping_mul(MURMUR_FACTOR)).wrapping_mul(MURMUR_FACTOR)
}

fn finished(state: u64) -> u64 {
    mixed(mixed(state).wrapping_mul(MURMUR_FACTOR))
}

/// MurmurHash64A with TensorFlow's seed.
fn murmur64(data: &[u8]) -> u64 {
    const SEED: u64 = 0xde_cafc_affe;
    let (words, rest) = data.as_chunks();
    let start = SEED ^ (data.len() as u64).wrapping_mul(MURMUR_FACTOR);
    let state = words.iter().fold(start, |state, &word| absorbed(state, u64::from_le_bytes(word)));
    let tail = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    finished(if rest.is_empty() { state } else { (state ^ tail).wrapping_mul(MURMUR_FACTOR) })
}

/// One fingerprint of two, as crosses combine them: a round of the same hash.
pub fn combined(first: u64, second: u64) -> u64 {
    finished(absorbed(first ^ MURMUR_FACTOR, second))
}

pub fn strong_hash(key: [i64; 2], data: &[u8]) -> u64 {
    SipHasher24::new_with_keys(key[0] as u64, key[1] as u64).hash(data)
}

fn buckets(call: &Call, hash: impl Fn(&[u8]) -> u64) -> Outputs {
    let count = call.int("num_buckets")?;
    ensure!(count > 0, "`num_buckets` is {count}");
    call.measure_each(|string| (hash(string) % count as u64) as i64)
}

/// Eight bytes for each row of a matrix. A row of several strings is hashed by their fingerprints.
fn fingerprint_rows(call: &Call) -> Outputs {
    let data = call.operand(0)?;
    let &[height, width] = data.shape() else { bail!(Invalid, "the data are no matrix") };
    ensure!(call.one_string(1)? == b"farmhash64", "the method is not farmhash64");
    within_limit(Some(height), "rows")?;
    let of_rows = |bytes: &[u8], row_bytes: usize| -> Vec<u64> {
        (0..height).map(|row| fingerprint64(&bytes[row * row_bytes..][..row_bytes])).collect()
    };
    let fingerprints = match data.string_list().map(|strings| strings.iter().map(fingerprint64).collect::<Vec<u64>>()) {
        Ok(each) if width == 1 => each,
        Ok(each) => of_rows(bytemuck::cast_slice(&each), width * size_of::<u64>()),
        Err(_) => of_rows(data.as_bytes(), width * data.dtype().size()),
    };
    Ok(vec![Tensor::from_pods(DType::U8, [height, size_of::<u64>()], fingerprints)])
}
