//! CRC-32C of large tensors, on all cores.

use rayon::prelude::*;

/// A power of two.
const PART_BYTES: usize = 512 << 10;
/// The Castagnoli polynomial, with the coefficient of x^0 in the top bit.
const POLYNOMIAL: u32 = 0x82f6_3b78;

/// The product of two polynomials, modulo [`POLYNOMIAL`].
const fn multiply(mut a: u32, mut b: u32) -> u32 {
    let mut product = 0;
    while a != 0 {
        product ^= b * (a >> 31);
        a = a << 1;
        b = (b >> 1) ^ (POLYNOMIAL * (b & 1));
    }
    product
}

/// x to the power of the bits of a part. A checksum times this is its share in that of one more part.
const PART_SHIFT: u32 = {
    let mut power = 1 << 30;
    let mut exponent = 1;
    while exponent < 8 * PART_BYTES {
        power = multiply(power, power);
        exponent = 2 * exponent;
    }
    power
};

pub fn crc32c(data: &[u8]) -> u32 {
    if data.len() < 2 * PART_BYTES {
        return crc32c::crc32c(data);
    }
    let parts: Vec<u32> = data.par_rchunks(PART_BYTES).rev().map(crc32c::crc32c).collect();
    parts.into_iter().fold(0, followed_by)
}

/// The same on this thread alone. `None` as soon as it is no longer wanted.
pub fn crc32c_while(data: &[u8], is_wanted: impl Fn() -> bool) -> Option<u32> {
    data.rchunks(PART_BYTES)
        .rev()
        .try_fold(0, |earlier, part| is_wanted().then(|| followed_by(earlier, crc32c::crc32c(part))))
}

fn followed_by(earlier: u32, part: u32) -> u32 {
    multiply(earlier, PART_SHIFT) ^ part
}

#[cfg(test)]
mod tests {
    use super::PART_BYTES;

    #[test]
    fn parts_combine_to_the_checksum_of_the_whole() {
        let data: Vec<u8> = (0..3 * PART_BYTES + 5).map(|index| (index * index / 7) as u8).collect();
        for length in [2 * PART_BYTES, 2 * PART_BYTES + 1, data.len()] {
            assert_eq!(super::crc32c(&data[..length]), crc32c::crc32c(&data[..length]));
            assert_eq!(super::crc32c_while(&data[..length], || true), Some(crc32c::crc32c(&data[..length])));
        }
    }
}
