//! Between encoded text and code points.

use super::call::{Call, Kernel, Outputs, int64_vector, kernel, within_limit};
use super::charsets::{Charset, Decoded};
use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor, quoted};

pub const KERNELS: &[Kernel] =
    &[kernel("UnicodeDecode", decode), kernel("UnicodeEncode", encode), kernel("UnicodeTranscode", transcode)];

/// What becomes of something that is no character.
#[derive(Clone, Copy)]
enum Faults {
    Fail,
    Drop,
    ReplaceBy(u32),
}

impl Faults {
    fn of(call: &Call) -> Result<Self> {
        let replacement = u32::try_from(call.int("replacement_char")?).ok().filter(|&code| code <= char::MAX.into());
        let replacement = replacement.ok_or_else(|| error!(Invalid, "`replacement_char` is no code point"))?;
        call.choice(
            "errors",
            &[("strict", Self::Fail), ("ignore", Self::Drop), ("replace", Self::ReplaceBy(replacement))],
        )
    }
}

struct Reader {
    charset: Charset,
    faults: Faults,
    /// What becomes of a control character, unless it is kept.
    controls: Option<Faults>,
    decoded: Vec<Decoded>,
}

impl Reader {
    fn of(call: &Call) -> Result<Self> {
        let faults = Faults::of(call)?;
        Ok(Self {
            charset: Charset::named(call.text("input_encoding")?)?,
            faults,
            controls: call.flag("replace_control_characters")?.then_some(faults),
            decoded: vec![],
        })
    }

    /// Shows `visit` each code point and the byte at which it starts.
    fn read(&mut self, string: &[u8], mut visit: impl FnMut(u32, usize) -> Result<()>) -> Result<()> {
        within_limit(Some(string.len()), "characters")?;
        self.charset.decode(string, &mut self.decoded);
        for (character, start) in self.decoded.drain(..) {
            let outcome = match (character, self.controls) {
                (Some(..' '), Some(faults)) => (None, faults),
                _ => (character, self.faults),
            };
            match outcome {
                (Some(character), _) => visit(character.into(), start)?,
                (None, Faults::ReplaceBy(code)) => visit(code, start)?,
                (None, Faults::Drop) => {}
                (None, Faults::Fail) => bail!(Invalid, "{} is not valid text at byte {start}", quoted(string)),
            }
        }
        Ok(())
    }
}

/// Gives row splits over all the strings, the code points, and where each starts.
fn decode(call: &Call) -> Outputs {
    let mut reader = Reader::of(call)?;
    // Here TensorFlow replaces a control character even where it is strict.
    if let Some(faults @ Faults::Fail) = &mut reader.controls {
        *faults = Faults::ReplaceBy(call.int("replacement_char")? as u32);
    }
    let mut splits = vec![0];
    let mut codes = vec![];
    let mut starts = vec![];
    call.for_each(|string| {
        reader.read(string, |code, start| {
            codes.push(code);
            starts.push(start as i64);
            Ok(())
        })?;
        splits.push(within_limit(Some(codes.len()), "characters")? as i64);
        Ok(())
    })?;
    let codes = Tensor::from_pods(DType::I32, [codes.len()], codes);
    Ok(vec![call.numbers(0, &[splits.len()], &splits)?, codes, int64_vector(starts)])
}

#[derive(Clone, Copy)]
enum Form {
    Utf8,
    Utf16,
    Utf32,
}

impl Form {
    fn of(call: &Call) -> Result<Self> {
        call.choice("output_encoding", &[("UTF-8", Self::Utf8), ("UTF-16-BE", Self::Utf16), ("UTF-32-BE", Self::Utf32)])
    }

    fn write(self, code: u32, out: &mut StringList) -> Result<()> {
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        match self {
            Self::Utf8 => out.write(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Utf16 => {
                character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| out.write(&unit.to_be_bytes()))
            }
            Self::Utf32 => out.write(&u32::from(character).to_be_bytes()),
        }
    }
}

fn is_character(code: i64) -> bool {
    u32::try_from(code).is_ok_and(|code| char::from_u32(code).is_some())
}

fn encode(call: &Call) -> Outputs {
    let codes = call.integers(0)?;
    let form = Form::of(call)?;
    let faults = Faults::of(call)?;
    let mut out = StringList::default();
    for row in call.rows(1, codes.len())? {
        for &code in &codes[row] {
            match faults {
                _ if is_character(code) => form.write(code as u32, &mut out)?,
                Faults::ReplaceBy(replacement) => form.write(replacement, &mut out)?,
                Faults::Drop => {}
                Faults::Fail => bail!(Invalid, "{code} is not the code point of a character"),
            }
        }
        out.end_string()?;
    }
    Ok(vec![out.into_vector()?])
}

fn transcode(call: &Call) -> Outputs {
    let mut reader = Reader::of(call)?;
    let form = Form::of(call)?;
    call.rewrite_each(|string, out| reader.read(string, |code, _| form.write(code, out)))
}
