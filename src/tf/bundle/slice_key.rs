//! The index key of one slice of a tensor, in TensorFlow's order-preserving encoding.

use crate::tf::proto::TensorSliceProto;

pub fn encode(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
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
