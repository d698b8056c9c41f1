//! JPEG. The standard leaves rounding to the decoder, so a sample may differ from TensorFlow's by a few levels.

use jpeg_decoder::{ColorTransform, Decoder, ImageInfo, PixelFormat};

use super::picture::{Picture, Request, damaged, pixel_count};
use crate::error::Result;

fn open(data: &[u8]) -> Result<(Decoder<&[u8]>, ImageInfo)> {
    let mut decoder = Decoder::new(data);
    decoder.read_info().map_err(|cause| damaged("JPEG", cause))?;
    let info = decoder.info().ok_or_else(|| damaged("JPEG", "it has no frame"))?;
    Ok((decoder, info))
}

/// The height, the width and the channels.
pub fn shape(data: &[u8]) -> Result<[i64; 3]> {
    let (_, info) = open(data)?;
    Ok([info.height.into(), info.width.into(), info.pixel_format.pixel_bytes() as i64])
}

/// The image is made `ratio` times smaller each way.
pub fn decode(data: &[u8], request: &Request, ratio: i64) -> Result<Picture> {
    ensure!(request.channels != Some(4), "a JPEG image cannot have 4 channels");
    ensure!([1, 2, 4, 8].contains(&ratio), "`ratio` is {ratio}, and not 1, 2, 4 or 8");
    let (mut decoder, info) = open(data)?;
    pixel_count(1, info.height.into(), info.width.into())?;
    let channels = request.channels.unwrap_or(if info.pixel_format == PixelFormat::L8 { 1 } else { 3 });
    let takes_luma = info.pixel_format == PixelFormat::RGB24 && channels == 1 && !is_stored_as_rgb(data);
    if takes_luma {
        // This says that the samples need no conversion, which leaves luma first.
        decoder.set_color_transform(ColorTransform::RGB);
    }
    let stored = decoder.decode().map_err(|cause| damaged("JPEG", cause))?;
    let samples = match (info.pixel_format, channels) {
        (PixelFormat::L8, 1) | (PixelFormat::RGB24, 3) => stored,
        (PixelFormat::L8, _) => stored.into_iter().flat_map(|gray| [gray; 3]).collect(),
        (PixelFormat::RGB24, _) if takes_luma => stored.into_iter().step_by(3).collect(),
        (PixelFormat::RGB24, _) => stored.as_chunks().0.iter().map(luma).collect(),
        (PixelFormat::CMYK32, 3) => stored.as_chunks().0.iter().flat_map(from_inks).collect(),
        (format, _) => bail!(Invalid, "a JPEG image in {format:?} cannot have {channels} channels"),
    };
    let [height, width] = [info.height, info.width].map(usize::from);
    let ratio = ratio as usize;
    let samples = if ratio == 1 { samples } else { shrunk(&samples, [height, width, channels], ratio) };
    Ok(Picture::still(height.div_ceil(ratio), width.div_ceil(ratio), channels, samples))
}

/// The mean of each square, where the last row and column repeat. The decoder's own scaling loses far more of the color.
fn shrunk(samples: &[u8], [height, width, channels]: [usize; 3], ratio: usize) -> Vec<u8> {
    let mut means = vec![];
    for top in (0..height).step_by(ratio) {
        for left in (0..width).step_by(ratio) {
            for channel in 0..channels {
                let rows = (top..top + ratio).map(|row| row.min(height - 1));
                let pixels =
                    rows.flat_map(|row| (left..left + ratio).map(move |column| row * width + column.min(width - 1)));
                let sum: usize = pixels.map(|pixel| usize::from(samples[pixel * channels + channel])).sum();
                means.push(((sum + ratio * ratio / 2) / (ratio * ratio)) as u8);
            }
        }
    }
    means
}

/// Whether Adobe's marker says that the channels are red, green and blue, and not luma and chroma.
fn is_stored_as_rgb(data: &[u8]) -> bool {
    const ADOBE: u8 = 0xee;
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &data[2..];
    while let &[0xff, marker, high, low, ref segment @ ..] = rest
        && marker != START_OF_SCAN
    {
        if marker == ADOBE && segment.starts_with(b"Adobe") {
            return segment.get(11) == Some(&0);
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    false
}

fn luma(&[red, green, blue]: &[u8; 3]) -> u8 {
    (0.299 * f32::from(red) + 0.587 * f32::from(green) + 0.114 * f32::from(blue)).round() as u8
}

fn from_inks(&[cyan, magenta, yellow, black]: &[u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow].map(|ink| (u32::from(!ink) * u32::from(!black) / 255) as u8)
}
