//! PNG, with the conversions that libpng makes for TensorFlow.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder, Info, Limits, Transformations};

use super::picture::{Picture, Request, Samples, damaged, pixel_count};
use crate::error::Result;

/// The shares of red, green and blue in gray, out of 2^15.
const GRAY_WEIGHTS: [u32; 3] = [9797, 19234, 3737];

pub fn decode(data: &[u8], request: &Request) -> Result<Picture> {
    let mut decoder = Decoder::new_with_limits(Cursor::new(data), Limits { bytes: 1 << 30 });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(|cause| damaged("PNG", cause))?;
    let [height, width] = [header.height, header.width].map(|size| size as usize);
    let pixels = pixel_count(1, height, width)?;
    let mut reader = decoder.read_info().map_err(|cause| damaged("PNG", cause))?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or_else(|| damaged("PNG", "its size overflows"))?];
    let frame = reader.next_frame(&mut bytes).map_err(|cause| damaged("PNG", cause))?;
    ensure!(frame.buffer_size() == bytes.len(), "the PNG image's first frame does not fill it");

    let info = reader.info();
    let stored_channels = frame.color_type.samples();
    let own_channels = if info.color_type == ColorType::Indexed { stored_channels } else { info.color_type.samples() };
    let channels = request.channels.unwrap_or(own_channels);
    let is_16_bit = frame.bit_depth == BitDepth::Sixteen;
    if channels == stored_channels && !is_16_bit && !request.is_deep {
        return Ok(Picture::still(height, width, channels, bytes));
    }
    let gray = Gray::new(info, is_16_bit, channels < 3 && stored_channels >= 3)?;
    // TensorFlow's opaque is the greatest value of the file's own depth, even if the samples have been widened.
    let opaque = ((1u32 << info.bit_depth as u8) - 1) as u16;
    let mut samples = Vec::with_capacity(pixels * channels);
    let sample_bytes = if is_16_bit { 2 } else { 1 };
    for stored in bytes.chunks_exact(stored_channels * sample_bytes) {
        let sample = |channel: usize| {
            stored[channel * sample_bytes..][..sample_bytes].iter().fold(0, |value, &byte| value << 8 | u16::from(byte))
        };
        let color = if stored_channels < 3 { [sample(0); 3] } else { [sample(0), sample(1), sample(2)] };
        if channels < 3 {
            samples.push(gray.of(color))
        } else {
            samples.extend(color)
        }
        if channels.is_multiple_of(2) {
            samples.push(if stored_channels.is_multiple_of(2) { sample(stored_channels - 1) } else { opaque });
        }
    }
    let samples = match (is_16_bit, request.is_deep) {
        (true, true) => Samples::Deep(samples),
        (false, true) => Samples::Deep(samples.into_iter().map(|sample| sample << 8 | sample).collect()),
        (true, false) => Samples::Bytes(samples.into_iter().map(|sample| (sample >> 8) as u8).collect()),
        (false, false) => Samples::Bytes(samples.into_iter().map(|sample| sample as u8).collect()),
    };
    Ok(Picture { frames: 1, height, width, channels, samples })
}

/// How colors become gray.
enum Gray {
    Truncated,
    Rounded,
    /// The file states its gamma, so the channels are mixed as light.
    Linear {
        to_light: Vec<u16>,
        from_light: Vec<u16>,
    },
}

impl Gray {
    fn new(info: &Info, is_16_bit: bool, is_needed: bool) -> Result<Self> {
        /// Nearer to 1 than this, a gamma is ignored.
        const LEAST_SIGNIFICANT: f64 = 0.05;
        let gamma = info.gamma().map(|gamma| f64::from(gamma.into_scaled()) / 1e5);
        match gamma.filter(|gamma| is_needed && *gamma > 0.0 && (gamma - 1.0).abs() > LEAST_SIGNIFICANT) {
            None => Ok(if is_16_bit { Self::Rounded } else { Self::Truncated }),
            Some(_) if is_16_bit => {
                bail!(Unsupported, "a 16-bit color PNG image that states its gamma is not made gray")
            }
            Some(gamma) => {
                let curve = |power: f64| {
                    (0..=255).map(|x| (255.0 * (f64::from(x) / 255.0).powf(power)).round() as u16).collect()
                };
                Ok(Self::Linear { to_light: curve(1.0 / gamma), from_light: curve(gamma) })
            }
        }
    }

    fn of(&self, color: [u16; 3]) -> u16 {
        const HALF: u32 = 1 << 14;
        let mixed = |color: [u16; 3], bias: u32| {
            ((color.into_iter().zip(GRAY_WEIGHTS).map(|(x, weight)| u32::from(x) * weight).sum::<u32>() + bias) >> 15)
                as u16
        };
        match self {
            _ if color == [color[0]; 3] => color[0],
            Self::Truncated => mixed(color, 0),
            Self::Rounded => mixed(color, HALF),
            Self::Linear { to_light, from_light } => {
                from_light[usize::from(mixed(color.map(|x| to_light[usize::from(x)]), HALF))]
            }
        }
    }
}
