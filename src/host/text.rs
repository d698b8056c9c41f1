//! Measuring, cutting, ordering and changing the case of strings.

use super::call::{Call, Kernel, Outputs, kernel};
use crate::error::Result;
use crate::tensor::quoted;

pub const KERNELS: &[Kernel] = &[
    kernel("StringLength", |call| {
        let unit = Unit::of(call)?;
        call.measure_each(|string| unit.starts(string).count() as i64)
    }),
    kernel("StringStrip", |call| call.rewrite_each(|string, out| out.write(stripped(string)))),
    kernel("StringLower", |call| change_case(call, <[u8]>::to_ascii_lowercase, str::to_lowercase)),
    kernel("StringUpper", |call| change_case(call, <[u8]>::to_ascii_uppercase, str::to_uppercase)),
    kernel("Substr", substring),
    kernel("StringRanks", ranks),
];

/// C's `isspace`. Rust's own test leaves out the vertical tab.
pub fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub fn without_leading_space(string: &[u8]) -> &[u8] {
    &string[string.iter().take_while(|byte| is_space(byte)).count()..]
}

pub fn stripped(string: &[u8]) -> &[u8] {
    let string = without_leading_space(string);
    &string[..string.len() - string.iter().rev().take_while(|byte| is_space(byte)).count()]
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Byte,
    Character,
}

impl Unit {
    fn of(call: &Call) -> Result<Self> {
        call.choice("unit", &[("BYTE", Self::Byte), ("UTF8_CHAR", Self::Character)])
    }

    /// Where each unit starts. A character starts at any byte that cannot continue one.
    fn starts(self, string: &[u8]) -> impl Iterator<Item = usize> {
        (0..string.len()).filter(move |&at| self == Self::Byte || string[at] & 0xc0 != 0x80)
    }
}

fn change_case(call: &Call, of_bytes: fn(&[u8]) -> Vec<u8>, of_text: fn(&str) -> String) -> Outputs {
    if !call.choice("encoding", &[("", false), ("utf-8", true)])? {
        return call.rewrite_each(|string, out| out.write(&of_bytes(string)));
    }
    call.rewrite_each(|string, out| {
        // TensorFlow passes a C string here.
        let before_nul = string.split(|&byte| byte == 0).next().unwrap_or_default();
        out.write(of_text(&String::from_utf8_lossy(before_nul)).as_bytes())
    })
}

/// The strings, positions and lengths have one shape.
fn substring(call: &Call) -> Outputs {
    let unit = Unit::of(call)?;
    let mut ranges = call.integers(1)?.into_iter().zip(call.integers(2)?);
    call.rewrite_each(|string, out| {
        let (position, length) = ranges.next().ok_or_else(|| error!(Invalid, "a string has no position"))?;
        // Stray continuation bytes at the start count as a character.
        let bounds = || [0].into_iter().chain(unit.starts(string).filter(|&at| at > 0)).take(string.len());
        let count = if unit == Unit::Byte { string.len() } else { bounds().count() } as i64;
        ensure!((-count..=count).contains(&position), "the position {position} is outside {}", quoted(string));
        let first = if position < 0 { position + count } else { position };
        let last = match (length < 0, unit) {
            (true, Unit::Byte) => count,
            (true, Unit::Character) if position < 0 => bail!(Invalid, "the position and the length are both negative"),
            (true, Unit::Character) => first,
            (false, _) => first.saturating_add(length).min(count),
        };
        let offset = |index: i64| match unit {
            Unit::Byte => index as usize,
            Unit::Character => bounds().nth(index as usize).unwrap_or(string.len()),
        };
        out.write(&string[offset(first)..offset(last)])
    })
}

/// Integers that are ordered, and equal, as the strings are bytewise. Ids say nothing of order.
fn ranks(call: &Call) -> Outputs {
    let mut sorted: Vec<&[u8]> = call.strings(0)?.iter().collect();
    sorted.sort_unstable();
    call.measure_each(|string| sorted.partition_point(|other| *other < string) as i64)
}
