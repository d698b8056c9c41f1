//! The encodings of text, by the names that ICU, and so TensorFlow, knows them by.

use encoding_rs::{DecoderResult, Encoding};

use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

#[derive(Clone, Copy)]
pub enum Charset {
    Utf8,
    /// Each byte up to this one is its own code point: ASCII or Latin-1.
    FirstCodePoints(u8),
    /// Without an order, a byte order mark gives it, or else it is big-endian.
    Utf16(Option<ByteOrder>),
    Utf32(Option<ByteOrder>),
    Legacy(&'static Encoding),
}

/// A character, or `None` for bytes that make none, and where it starts.
pub type Decoded = (Option<char>, usize);

impl Charset {
    pub fn named(name: &str) -> Result<Self> {
        let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        Ok(match &*plain.to_ascii_lowercase() {
            "utf8" => Self::Utf8,
            "ascii" | "usascii" => Self::FirstCodePoints(0x7f),
            "latin1" | "l1" | "iso88591" => Self::FirstCodePoints(0xff),
            "utf16" => Self::Utf16(None),
            "utf16be" => Self::Utf16(Some(ByteOrder::Big)),
            "utf16le" => Self::Utf16(Some(ByteOrder::Little)),
            "utf32" => Self::Utf32(None),
            "utf32be" => Self::Utf32(Some(ByteOrder::Big)),
            "utf32le" => Self::Utf32(Some(ByteOrder::Little)),
            _ => Self::Legacy(legacy(name).ok_or_else(|| error!(Unsupported, "the encoding `{name}` is not known"))?),
        })
    }

    pub fn decode(self, bytes: &[u8], out: &mut Vec<Decoded>) {
        match self {
            Self::Utf8 => {
                let mut start = 0;
                for chunk in bytes.utf8_chunks() {
                    out.extend(chunk.valid().char_indices().map(|(at, character)| (Some(character), start + at)));
                    start += chunk.valid().len();
                    if !chunk.invalid().is_empty() {
                        out.push((None, start));
                    }
                    start += chunk.invalid().len();
                }
            }
            Self::FirstCodePoints(last) => {
                out.extend(bytes.iter().map(|&byte| (byte <= last).then_some(byte.into())).zip(0..))
            }
            Self::Utf16(order) => decode_units::<2>(bytes, order, out),
            Self::Utf32(order) => decode_units::<4>(bytes, order, out),
            Self::Legacy(encoding) => decode_legacy(encoding, bytes, out),
        }
    }
}

/// The web's labels also stand for larger encodings, as `ISO-8859-9` does for `windows-1254`. Those are left out.
fn legacy(name: &str) -> Option<&'static Encoding> {
    let encoding = Encoding::for_label_no_replacement(name.as_bytes())?;
    let is_superset = encoding.name().starts_with("windows-") && !name.ends_with(&encoding.name()["windows-".len()..]);
    (encoding.is_ascii_compatible() && !is_superset).then_some(encoding)
}

fn decode_units<const WIDTH: usize>(bytes: &[u8], order: Option<ByteOrder>, out: &mut Vec<Decoded>) {
    const MARK: u32 = 0xfeff;
    let (units, rest) = bytes.as_chunks::<WIDTH>();
    let value = |unit: &[u8; WIDTH], order| {
        let append = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
        if order == ByteOrder::Big { unit.iter().fold(0, append) } else { unit.iter().rev().fold(0, append) }
    };
    let is_marked = |order: &ByteOrder| units.first().is_some_and(|first| value(first, *order) == MARK);
    let marked = [ByteOrder::Big, ByteOrder::Little].into_iter().find(is_marked).filter(|_| order.is_none());
    let order = order.or(marked).unwrap_or(ByteOrder::Big);
    let values = units.iter().skip(usize::from(marked.is_some())).map(|unit| value(unit, order));
    // The first character includes the mark.
    let mut start = 0;
    let mut end = if marked.is_some() { WIDTH } else { 0 };
    let mut add = |character: Option<char>, length: usize| {
        out.push((character, start));
        end += length;
        start = end;
    };
    if WIDTH == 2 {
        for character in char::decode_utf16(values.map(|value| value as u16)).map(Result::ok) {
            add(character, WIDTH * character.map_or(1, char::len_utf16));
        }
    } else {
        values.for_each(|value| add(char::from_u32(value), WIDTH));
    }
    if !rest.is_empty() {
        add(None, rest.len());
    } else if marked.is_some() && units.len() == 1 {
        // ICU's sign for the end of the text, which TensorFlow takes for a character.
        add(Some('\u{ffff}'), 0);
    }
}

/// Feeds the decoder byte by byte, to see where each character starts.
fn decode_legacy(encoding: &'static Encoding, bytes: &[u8], out: &mut Vec<Decoded>) {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(32);
    let mut start = 0;
    let mut read = 0;
    while read < bytes.len() {
        let is_last = read + 1 == bytes.len();
        let (result, taken) = decoder.decode_to_string_without_replacement(&bytes[read..=read], &mut text, is_last);
        read += taken;
        let count = out.len();
        out.extend(text.drain(..).map(|character| (Some(character), start)));
        if let DecoderResult::Malformed(..) = result {
            out.push((None, start));
        }
        if out.len() > count {
            start = read;
        }
    }
}
