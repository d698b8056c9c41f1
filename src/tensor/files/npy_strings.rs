//! NumPy's arrays of strings. Each element has one width, and is padded to it with zeros.

use std::io::Write;

use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor};

/// The type and the number of the units in each element, if `code` is that of strings: `S` for bytes, `U` for code points.
pub fn units(code: &str) -> Option<(DType, usize)> {
    let (kind, width) = code.split_at_checked(1)?;
    let unit = [("S", DType::U8), ("U", DType::U32)].into_iter().find(|(letter, _)| *letter == kind)?.1;
    Some((unit, width.parse().ok()?))
}

/// The strings that the last axis of `units` holds. Code points become UTF-8.
pub fn from_units(units: &Tensor) -> Result<Tensor> {
    let (&width, shape) = units.shape().split_last().ok_or_else(|| error!(Internal, "the units have no axis"))?;
    let count: usize = shape.iter().product();
    let mut strings = StringList::default();
    strings.require_room(count, 0)?;
    if units.dtype() == DType::U8 {
        (0..count).try_for_each(|index| strings.push(unpadded(&units.as_bytes()[index * width..][..width])))?;
        return strings.into_tensor(shape);
    }
    let codes = units.pods::<u32>();
    for index in 0..count {
        let text: Option<String> =
            unpadded(&codes[index * width..][..width]).iter().map(|&code| char::from_u32(code)).collect();
        let text = text.ok_or_else(|| {
            error!(Invalid, "string {index} is not valid Unicode").hint("save it as bytes, with the type S")
        })?;
        strings.push(text.as_bytes())?;
    }
    strings.into_tensor(shape)
}

fn unpadded<T: Default + PartialEq>(units: &[T]) -> &[T] {
    &units[..units.iter().rposition(|unit| *unit != T::default()).map_or(0, |last| last + 1)]
}

/// The width that holds each of the strings.
pub fn width(strings: &StringList) -> usize {
    strings.iter().map(<[u8]>::len).max().unwrap_or(0).max(1)
}

pub fn write(strings: &StringList, out: &mut dyn Write) -> Result<()> {
    let zeros = vec![0; width(strings)];
    for string in strings.iter() {
        out.write_all(string)?;
        out.write_all(&zeros[string.len()..])?;
    }
    Ok(())
}
