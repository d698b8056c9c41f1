//! BMP. TensorFlow takes the stored bytes for colors, and reads no palette or mask, so a decoder would give other values.

use super::picture::{Picture, Request, damaged, pixel_count};
use crate::error::Result;

/// Where the header has each of its little-endian fields.
const PIXELS_OFFSET: usize = 10;
const WIDTH: usize = 18;
const HEIGHT: usize = 22;
const BITS_PER_PIXEL: usize = 28;

pub fn decode(data: &[u8], request: &Request) -> Result<Picture> {
    let field = |at: usize| match data.get(at..).and_then(<[u8]>::first_chunk) {
        Some(&bytes) => Ok(i32::from_le_bytes(bytes)),
        None => Err(damaged("BMP", "its header is cut short")),
    };
    let stored_channels = (field(BITS_PER_PIXEL)? as u16 / 8).into();
    let is_top_down = field(HEIGHT)? < 0;
    let height = field(HEIGHT)?.unsigned_abs() as usize;
    let width = field(WIDTH)?.max(0) as usize;
    ensure!([1, 3, 4].contains(&stored_channels), "the BMP image does not have 8, 24 or 32 bits a pixel");
    ensure!(request.channels != Some(1), "a BMP image cannot be asked for with 1 channel");
    ensure!(pixel_count(1, height, width)? > 0, "the BMP image has no pixels");
    let row_bytes = (width * stored_channels).next_multiple_of(4);
    let stored = data.get(field(PIXELS_OFFSET)? as usize..).filter(|stored| stored.len() == height * row_bytes);
    let mut rows: Vec<&[u8]> =
        stored.ok_or_else(|| damaged("BMP", "its length does not fit its size"))?.chunks(row_bytes).collect();
    if !is_top_down {
        rows.reverse();
    }
    let channels = request.channels.unwrap_or(stored_channels);
    let with_alpha = |pixel: &[u8]| match *pixel {
        [blue, green, red, alpha] => [red, green, blue, alpha],
        [blue, green, red] => [red, green, blue, u8::MAX],
        _ => [pixel[0], pixel[0], pixel[0], u8::MAX],
    };
    let pixels = rows.into_iter().flat_map(|row| row.chunks(stored_channels).take(width));
    Ok(Picture::still(
        height,
        width,
        channels,
        pixels.flat_map(|pixel| with_alpha(pixel).into_iter().take(channels)).collect(),
    ))
}
