//! `fingerprint.pb`, and the hash that TensorFlow makes it with.

use super::{MetaGraph, proto};
use crate::error::Result;
use crate::source::Message;

const FILE: &str = "fingerprint.pb";

/// The hashes that TensorFlow records when it saves a model. One that it did not compute is 0.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Fingerprint {
    #[prost(uint64, tag = "1")]
    pub saved_model_checksum: u64,
    #[prost(uint64, tag = "2")]
    pub graph_def_program_hash: u64,
    #[prost(uint64, tag = "3")]
    pub signature_def_hash: u64,
    #[prost(uint64, tag = "4")]
    pub saved_object_graph_hash: u64,
    /// [`fingerprint64`] of `variables.index`.
    #[prost(uint64, tag = "5")]
    pub checkpoint_hash: u64,
}

impl MetaGraph {
    /// `None` for anything but a SavedModel that has the file.
    pub fn fingerprint(&self) -> Result<Option<Fingerprint>> {
        if self.message != Message::SavedModel || !self.folder.contains(FILE) {
            return Ok(None);
        }
        let file = self.folder.read(FILE)?;
        proto::decode(&file.data).map(Some).map_err(|error| error.in_file(&file.path))
    }
}

const K0: u64 = 0xc3a5_c85c_97cb_3127;
const K1: u64 = 0xb492_b66f_be98_f273;
const K2: u64 = 0x9ae1_6a3b_2f90_404f;

fn word(data: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| data[at + index]))
}

fn sum<const N: usize>(terms: [u64; N]) -> u64 {
    terms.into_iter().fold(0, u64::wrapping_add)
}

fn mix(value: u64) -> u64 {
    value ^ (value >> 47)
}

fn combine(first: u64, second: u64, factor: u64) -> u64 {
    let inner = mix((first ^ second).wrapping_mul(factor));
    mix((second ^ inner).wrapping_mul(factor)).wrapping_mul(factor)
}

/// FarmHash's `Fingerprint64`. The `farmhash` crate is wrong for lengths that are multiples of 64.
pub fn fingerprint64(data: &[u8]) -> u64 {
    let length = data.len();
    let size = data.len() as u64;
    let factor = K2.wrapping_add(2 * size);
    let half = |at: usize| u64::from(u32::from_le_bytes(std::array::from_fn(|index| data[at + index])));
    let quad = |[a, b, c, d]: [u64; 4], salt: u64| {
        let first = sum([a.wrapping_add(b).rotate_right(43), c.rotate_right(30), d]);
        (first, combine(first, sum([a, b.wrapping_add(salt).rotate_right(18), c]), factor))
    };
    let ends = |lead: u64| {
        let last = word(data, length - 8);
        let before = word(data, length - 16);
        [word(data, 0).wrapping_mul(lead), word(data, 8), last.wrapping_mul(factor), before.wrapping_mul(K2)]
    };
    match length {
        0 => K2,
        1..4 => {
            let low = u64::from(data[0]) + (u64::from(data[length / 2]) << 8);
            let high = size + (u64::from(data[length - 1]) << 2);
            mix(low.wrapping_mul(K2) ^ high.wrapping_mul(K0)).wrapping_mul(K2)
        }
        4..8 => combine(size + (half(0) << 3), half(length - 4), factor),
        8..=16 => {
            let a = word(data, 0).wrapping_add(K2);
            let b = word(data, length - 8);
            let first = b.rotate_right(37).wrapping_mul(factor).wrapping_add(a);
            combine(first, a.rotate_right(25).wrapping_add(b).wrapping_mul(factor), factor)
        }
        17..=32 => quad(ends(K1), K2).1,
        33..=64 => {
            let outer = ends(K2);
            let (y, z) = quad(outer, K2);
            let tail = |seed: u64, back| seed.wrapping_add(word(data, length - back)).wrapping_mul(factor);
            quad([word(data, 16).wrapping_mul(factor), word(data, 24), tail(y, 32), tail(z, 24)], outer[0]).1
        }
        _ => long_fingerprint(data),
    }
}

#[derive(Default)]
struct State {
    x: u64,
    y: u64,
    z: u64,
    v: (u64, u64),
    w: (u64, u64),
}

impl State {
    /// Takes in 64 bytes.
    fn absorb(&mut self, block: &[u8], factor: u64, weight: u64) {
        let weak = |half: &[u8], a: u64, b: u64| {
            let start = a.wrapping_add(word(half, 0));
            let all = sum([start, word(half, 8), word(half, 16)]);
            let last = word(half, 24);
            (all.wrapping_add(last), sum([sum([b, start, last]).rotate_right(21), all.rotate_right(44), start]))
        };
        let Self { x, y, z, v, w } = *self;
        let x = sum([x, y, v.0, word(block, 8)]).rotate_right(37).wrapping_mul(factor) ^ w.1.wrapping_mul(weight);
        let y = sum([y, v.1, word(block, 48)]).rotate_right(42).wrapping_mul(factor);
        let y = sum([y, v.0.wrapping_mul(weight), word(block, 40)]);
        let z = z.wrapping_add(w.0).rotate_right(33).wrapping_mul(factor);
        let v = weak(block, v.1.wrapping_mul(factor), x.wrapping_add(w.0));
        let w = weak(&block[32..], z.wrapping_add(w.1), y.wrapping_add(word(block, 16)));
        *self = Self { x: z, y, z: x, v, w };
    }
}

fn long_fingerprint(data: &[u8]) -> u64 {
    const SEED: u64 = 81;
    let y = SEED.wrapping_mul(K1).wrapping_add(113);
    let z = mix(y.wrapping_mul(K2).wrapping_add(113)).wrapping_mul(K2);
    let mut state = State { x: SEED.wrapping_mul(K2).wrapping_add(word(data, 0)), y, z, ..State::default() };
    data[..data.len() - 1].as_chunks::<64>().0.iter().for_each(|block| state.absorb(block, K1, 1));
    let factor = K1.wrapping_add((state.z & 0xff) << 1);
    state.w.0 = state.w.0.wrapping_add((data.len() as u64 - 1) & 63);
    state.v.0 = state.v.0.wrapping_add(state.w.0);
    state.w.0 = state.w.0.wrapping_add(state.v.0);
    state.absorb(&data[data.len() - 64..], factor, 9);
    let State { x, y, z, v, w } = state;
    let first = sum([combine(v.0, w.0, factor), mix(y).wrapping_mul(K0), z]);
    combine(first, combine(v.1, w.1, factor).wrapping_add(x), factor)
}

#[cfg(test)]
mod tests {
    /// From `tf.fingerprint` of the bytes 0, 1, 2 and so on.
    const RECORDED: &[(usize, u64)] = &[
        (0, 0x9ae16a3b2f90404f),
        (3, 0x94a13d22e9eba49a),
        (7, 0xa2e0bff20db0a6a1),
        (16, 0xefd25a0a34156d4),
        (32, 0x1a9d8199972cdf49),
        (33, 0xe8756ec1cb75524e),
        (64, 0xf58504bb53decc4b),
        (65, 0xc6a3282c3e793dbe),
        (128, 0x1c484c95f0ea5dd3),
        (192, 0x6a48f302825fe8d4),
        (1000, 0x6f7979adc223bce4),
    ];

    #[test]
    fn every_length_class_agrees_with_tensorflow() {
        for &(length, hash) in RECORDED {
            let data: Vec<u8> = (0..length).map(|index| index as u8).collect();
            assert_eq!(super::fingerprint64(&data), hash, "{length}");
        }
    }
}
