//! Mutation that keeps a protobuf well formed, so that the fuzzer's time goes to what lies behind the decoder.

mod mlir;

use fastrand::Rng;
pub use mlir::mutate_mlir;
use prost::encoding::{decode_varint, encode_varint};

/// Sizes, axes and strides at which arithmetic breaks.
const EDGES: [i64; 12] = [0, 1, 2, 3, -1, -2, 65, 1 << 20, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];

#[derive(Clone)]
enum Value {
    Integer(u64),
    Fixed(Vec<u8>),
    Bytes(Vec<u8>),
}

/// A field's key, and its value.
type Field = (u64, Value);

fn fields(mut data: &[u8]) -> Option<Vec<Field>> {
    let mut fields = vec![];
    while !data.is_empty() {
        let key = decode_varint(&mut data).ok().filter(|key| key >> 3 != 0)?;
        let value = match key & 7 {
            0 => Value::Integer(decode_varint(&mut data).ok()?),
            1 => Value::Fixed(data.split_off(..8)?.to_vec()),
            5 => Value::Fixed(data.split_off(..4)?.to_vec()),
            2 => {
                let length = decode_varint(&mut data).ok()?;
                Value::Bytes(data.split_off(..length as usize)?.to_vec())
            }
            _ => return None,
        };
        fields.push((key, value));
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

fn encoded(fields: &[Field]) -> Vec<u8> {
    let mut data = vec![];
    for (key, value) in fields {
        encode_varint(*key, &mut data);
        match value {
            Value::Integer(value) => encode_varint(*value, &mut data),
            Value::Fixed(bytes) => data.extend(bytes),
            Value::Bytes(bytes) => {
                encode_varint(bytes.len() as u64, &mut data);
                data.extend(bytes);
            }
        }
    }
    data
}

/// Every field at any depth.
fn gather(data: &[u8], all: &mut Vec<Field>) {
    for field in fields(data).unwrap_or_default() {
        if let Value::Bytes(inner) = &field.1 {
            gather(inner, all);
        }
        all.push(field);
    }
}

fn integer(rng: &mut Rng) -> u64 {
    if rng.bool() { rng.u64(..24) } else { EDGES[rng.usize(..EDGES.len())] as u64 }
}

/// Names, packed integers and the contents of tensors.
fn mutate_leaf(data: &mut Vec<u8>, rng: &mut Rng) {
    let (size, at) = (data.len(), rng.usize(..data.len().max(1)));
    match rng.u8(..4) {
        0 if size >= 4 => data[at.min(size - 4) / 4 * 4..][..4].copy_from_slice(&integer(rng).to_le_bytes()[..4]),
        1 if size >= 1 => {
            let mut number = vec![];
            encode_varint(integer(rng), &mut number);
            data.splice(at..=at, number);
        }
        _ => {
            data.resize(size + 16, 0);
            let size = libfuzzer_sys::fuzzer_mutate(data, size, size + 16);
            data.truncate(size);
        }
    }
}

fn mutate_message(data: &mut Vec<u8>, donors: &[Field], rng: &mut Rng) {
    let Some(mut fields) = fields(data) else { return mutate_leaf(data, rng) };
    // Of two fields a nested or numeric one is preferred, as a changed name is nearly always refused at once.
    let is_name =
        |index: usize| matches!(&fields[index].1, Value::Bytes(bytes) if bytes.iter().all(u8::is_ascii_graphic));
    let index = Some(rng.usize(..fields.len())).filter(|&index| !is_name(index)).unwrap_or(rng.usize(..fields.len()));
    let key = fields[index].0;
    match (rng.u8(..64), &mut fields[index].1) {
        (0, _) => drop(fields.remove(index)),
        (1, _) => fields.insert(index, fields[index].clone()),
        (2, _) => fields.push((rng.u64(1..12) << 3, Value::Integer(integer(rng)))),
        (3..=5, _) => {
            let alike: Vec<&Field> = donors.iter().filter(|donor| donor.0 == key).collect();
            fields[index] = rng.choice(alike).unwrap_or(&fields[index]).clone();
        }
        (_, Value::Integer(value)) => *value = integer(rng),
        (_, Value::Fixed(bytes)) => {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        (_, Value::Bytes(inner)) => mutate_message(inner, donors, rng),
    }
    *data = encoded(&fields);
}

/// Has the form that `fuzz_mutator!` takes. One time in ten it mutates the bytes as they are.
pub fn mutate_protobuf(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut rng, mut mutated, mut donors) = (Rng::with_seed(seed.into()), data[..size].to_vec(), vec![]);
    gather(&mutated, &mut donors);
    mutate_message(&mut mutated, &donors, &mut rng);
    if mutated.len() > max_size || rng.u8(..10) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    data[..mutated.len()].copy_from_slice(&mutated);
    mutated.len()
}
