//! The boxes in which a large tensor is stored.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::tf::proto::{Extent, TensorSliceProto};

/// The box of a slice within a tensor of this shape; `None` if it does not fit.
pub fn ranges(slice: &TensorSliceProto, shape: &[usize]) -> Option<Vec<Range<usize>>> {
    let range = |(extent, &size): (&Extent, &usize)| {
        let start = usize::try_from(extent.start).ok()?;
        let length = extent.length.and_then(|length| usize::try_from(length).ok()).unwrap_or(size);
        Some(start..start.checked_add(length).filter(|&end| end <= size)?)
    };
    (slice.extent.len() == shape.len()).then(|| slice.extent.iter().zip(shape).map(range).collect())?
}

/// Whether the boxes cover each element of `whole` exactly once.
///
/// They do if and only if their volumes add up to its volume however each axis is stretched. One random stretch
/// tells that in linear time, and cannot refuse boxes that are right.
pub fn tile<'a>(boxes: impl Iterator<Item = &'a [Range<usize>]>, whole: &[Range<usize>]) -> bool {
    let random = RandomState::new();
    let volume = |ranges: &[Range<usize>]| {
        let edge = |axis: usize, index: usize| u128::from(random.hash_one((axis, index)));
        let sides =
            ranges.iter().enumerate().map(|(axis, side)| edge(axis, side.end).wrapping_sub(edge(axis, side.start)));
        sides.fold(1, u128::wrapping_mul)
    };
    boxes.map(volume).fold(0, u128::wrapping_add) == volume(whole)
}

/// The index key of a slice, in TensorFlow's order-preserving encoding.
pub fn key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    for byte in name.bytes() {
        key.push(byte);
        if byte == 0 {
            key.push(0xff);
        }
    }
    key.extend([0, 1]);
    let rank = slice.extent.len() as u64;
    let digits = &rank.to_be_bytes()[rank.leading_zeros() as usize / 8..];
    key.push(digits.len() as u8);
    key.extend(digits);
    for extent in &slice.extent {
        push_signed(&mut key, extent.start);
        push_signed(&mut key, extent.length.unwrap_or(-1));
    }
    key
}

/// Two's complement in `n` bytes, of which the first `n` bits are inverted to give the length.
fn push_signed(key: &mut Vec<u8>, value: i64) {
    let magnitude_bits = 64 - (if value < 0 { !value } else { value }).leading_zeros() as usize;
    let length = magnitude_bits / 7 + 1;
    let header = ((1i128 << length) - 1) << (7 * length);
    key.extend(&(i128::from(value) ^ header).to_be_bytes()[16 - length..]);
}

#[cfg(test)]
mod tests {
    #[test]
    fn boxes_tile_in_two_dimensions() {
        let tile = |boxes: &[[std::ops::Range<usize>; 2]]| super::tile(boxes.iter().map(|it| &it[..]), &[0..3, 0..3]);
        assert!(tile(&[[0..1, 0..2], [0..2, 2..3], [2..3, 1..3], [1..3, 0..1], [1..2, 1..2]]));
        assert!(!tile(&[[0..3, 0..2], [0..1, 0..3]]));
    }

    #[test]
    fn signed_numbers_grow_at_multiples_of_seven_bits() {
        for (value, wanted) in
            [(0, &[0x80][..]), (-1, &[0x7f]), (63, &[0xbf]), (64, &[0xc0, 0x40]), (8192, &[0xe0, 0x20, 0])]
        {
            let mut key = Vec::new();
            super::push_signed(&mut key, value);
            assert_eq!(key, wanted, "{value}");
        }
    }
}
