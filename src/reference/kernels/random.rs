//! `rng`, and `rng_bit_generator` with the same bits as XLA.

use crate::error::Result;
use crate::ir::views::{BitGenerator, Distribution, RngAlgorithm, Sampling};
use crate::reference::call::Call;
use crate::reference::scalar::{Cell, Codec, Reader, collect};
use crate::tensor::{DType, Tensor, checked_size};

/// Threefry-2x32 with 20 rounds (Salmon et al., 2011).
fn threefry(key: u64, counter: u64) -> [u32; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [key as u32, (key >> 32) as u32, key as u32 ^ (key >> 32) as u32 ^ 0x1bd1_1bda];
    let mut a = (counter as u32).wrapping_add(keys[0]);
    let mut b = ((counter >> 32) as u32).wrapping_add(keys[1]);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
        a = a.wrapping_add(keys[group % 3]);
        b = b.wrapping_add(keys[(group + 1) % 3]).wrapping_add(group as u32);
    }
    [a, b]
}

/// Philox-4x32 with 10 rounds, from the same paper. The first word is the lowest.
fn philox(key: u64, counter: u128) -> u128 {
    let mut keys = [key as u32, (key >> 32) as u32];
    let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..10 {
        let first = u64::from(words[0]) * 0xd251_1f53;
        let second = u64::from(words[2]) * 0xcd9e_8d57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ keys[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ keys[1],
            first as u32,
        ];
        keys = [keys[0].wrapping_add(0x9e37_79b9), keys[1].wrapping_add(0xbb67_ae85)];
    }
    words.iter().rev().fold(0, |block, &word| block << 32 | u128::from(word))
}

/// The state is a key and then a counter. An element of up to 32 bits takes one word, and a wider one two.
pub fn rng_bit_generator(call: &Call<'_>, shape: &[usize]) -> Result<Vec<Tensor>> {
    let initial = &call.operands[0];
    let dtype = call.results[1].dtype;
    let is_state = matches!(initial.as_bytes().len(), 16 | 24) && initial.dtype().is_integer();
    ensure!(is_state, "the state must be two or three 64-bit integers");
    let mut state = initial.pods::<u64>().into_owned();
    let (&mut key, counter) = state.split_first_mut().expect("the state has two or three words");
    let output = match BitGenerator::of(&call.op).algorithm {
        Some(RngAlgorithm::ThreeFry) => threefry_bits(key, &mut counter[0], dtype, shape)?,
        _ => philox_bits(key, counter, dtype, shape)?,
    };
    Ok(vec![Tensor::from_pods(initial.dtype(), initial.shape(), state), output])
}

/// The two words of a block go to neighbours along the first even axis, or else the longest.
fn threefry_bits(key: u64, counter: &mut u64, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let count = checked_size(dtype, shape)? / dtype.size();
    let is_wide = dtype.bits() > u32::BITS;
    let longest = (0..shape.len()).rev().max_by_key(|&axis| shape[axis]);
    let axis = shape.iter().position(|size| size % 2 == 0).or(longest);
    let (length, inner) = axis.map_or((1, 1), |axis| (shape[axis], shape[axis + 1..].iter().product()));
    let pairs = length.div_ceil(2);
    let start = *counter;
    *counter = start.wrapping_add(if is_wide { count } else { count / length.max(1) * pairs } as u64);
    let codec = Codec::of(dtype);
    collect(dtype, shape, &mut |index| {
        let outer = index / inner / length;
        let along = index / inner % length;
        let block = if is_wide { index } else { (outer * pairs + along / 2) * inner + index % inner };
        let words = threefry(key, start.wrapping_add(block as u64)).map(u128::from);
        codec.decode(if is_wide { words[0] | words[1] << 32 } else { words[along % 2] })
    })
}

/// A counter of one word has the key as its high half.
fn philox_bits(key: u64, counter: &mut [u64], dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let count = checked_size(dtype, shape)? / dtype.size();
    let per_block = if dtype.bits() > u32::BITS { 2 } else { 4 };
    let start = u128::from(counter[0]) | u128::from(*counter.get(1).unwrap_or(&key)) << 64;
    let end = start.wrapping_add(count.div_ceil(per_block) as u128);
    counter.iter_mut().zip([end, end >> 64]).for_each(|(word, value)| *word = value as u64);
    let codec = Codec::of(dtype);
    collect(dtype, shape, &mut |index| {
        let block = philox(key, start.wrapping_add((index / per_block) as u128));
        codec.decode(block >> (index % per_block * (u128::BITS as usize / per_block)))
    })
}

/// The specification leaves the values open. Here they depend only on how many draws came before.
pub fn rng(call: &Call<'_>) -> Result<Tensor> {
    let sizes = call.operands[2].to_ints().into_iter().map(usize::try_from).collect::<Result<Vec<_>, _>>();
    let shape = sizes.map_err(|_| error!(Invalid, "the shape has a negative size"))?;
    let [a, b] = [0, 1].map(|index| Reader::new(&call.operands[index]).get(0));
    let dtype = call.dtype();
    let key = call.machine.draws.replace(call.machine.draws.get() + 1);
    let codec = Codec::of(dtype);
    let is_normal = Sampling::of(&call.op).distribution == Distribution::Normal;
    let unit = |bits: u128| (bits as u64 >> 11) as f64 / (1u64 << 53) as f64;
    collect(dtype, &shape, &mut |index| {
        let bits = philox(key, index as u128);
        if is_normal {
            let radius = (-2.0 * (1.0 - unit(bits)).ln()).sqrt();
            (a.real() + b.real() * radius * (std::f64::consts::TAU * unit(bits >> 64)).cos()).into()
        } else if dtype.is_float() {
            // Rounding may reach the upper bound, which the interval leaves out.
            let value = codec.round((a.real() + (b.real() - a.real()) * unit(bits)).into());
            if value.real() < b.real() { value } else { a }
        } else if dtype == DType::Bool || b.0 <= a.0 {
            a
        } else {
            Cell(a.0 + (bits % (b.0 - a.0) as u128) as i128)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers that come with Random123, the paper's implementation.
    #[test]
    fn the_generators_match_their_published_vectors() {
        assert_eq!(threefry(0, 0), [0x6b20_0159, 0x99ba_4efe]);
        assert_eq!(threefry(u64::MAX, u64::MAX), [0x1cb9_96fc, 0xbb00_2be7]);
        assert_eq!(philox(0, 0), 0x9b00_dbd8_bc57_ac4c_e169_c58d_6627_e8d5);
    }
}
