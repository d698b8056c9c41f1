//! Decoding images. As in TensorFlow, the content decides the format, and the op only the form of the result.

mod bmp;
mod gif;
mod jpeg;
mod picture;
mod png;
mod webp;

use self::picture::{Picture, Request};
use super::call::{Call, Kernel, Outputs, kernel};
use crate::error::Result;
use crate::tensor::{DType, Tensor, quoted};

pub const KERNELS: &[Kernel] = &[
    kernel("DecodeImage", decode),
    kernel("ExtractJpegShape", |call| Ok(vec![call.numbers(0, &[3], &jpeg::shape(call.one_string(0)?)?)?])),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Jpeg,
    Png,
    Gif,
    Bmp,
    WebP,
}

impl Format {
    fn of(data: &[u8]) -> Result<Self> {
        Ok(match data {
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [b'G', b'I', b'F', b'8', ..] => Self::Gif,
            [b'B', b'M', ..] => Self::Bmp,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            _ => {
                let error = error!(Invalid, "{} is not a JPEG, PNG, GIF, BMP or WebP image", quoted(data));
                return Err(error.hint(r#"give the bytes of the image's file; in JSON, as {"b64": ".."}"#));
            }
        })
    }
}

/// The setting `op` names TensorFlow's op. A second operand is a window to crop to.
fn decode(call: &Call) -> Outputs {
    let data = call.one_string(0)?;
    let op = call.text("op")?;
    let dtype = call.result_type(0)?;
    let format = Format::of(data)?;
    let is_accepted = match op {
        "DecodeImage" => true,
        "DecodeAndCropJpeg" => format == Format::Jpeg,
        _ => (op == "DecodeBmp") == (format == Format::Bmp),
    };
    ensure!(is_accepted, "{op} does not take a {format:?} image");
    let request = Request {
        channels: match call.int("channels")? {
            0 => None,
            channels @ (1 | 3 | 4) => Some(channels as usize),
            channels => bail!(Invalid, "`channels` is {channels}, and not 0, 1, 3 or 4"),
        },
        is_deep: dtype != DType::U8,
        wants_all_frames: call.flag("expand_animations")?,
    };
    let mut picture = match format {
        Format::Jpeg => jpeg::decode(data, &request, call.int("ratio")?)?,
        Format::Png => png::decode(data, &request)?,
        Format::Gif => gif::decode(data, &request)?,
        Format::Bmp => bmp::decode(data, &request)?,
        Format::WebP => webp::decode(data, &request)?,
    };
    if call.operands.len() > 1 {
        picture = picture.cropped(&call.integers(1)?)?;
    }
    let has_frames = match format {
        _ if op == "DecodeGif" => true,
        Format::Gif => op == "DecodeImage" && request.wants_all_frames,
        Format::WebP => request.wants_all_frames,
        _ => false,
    };
    Ok(vec![to_tensor(picture, dtype, has_frames)?])
}

fn to_tensor(picture: Picture, dtype: DType, has_frames: bool) -> Result<Tensor> {
    let Picture { frames, height, width, channels, samples } = picture;
    if frames != 1 && !has_frames {
        return Err(error!(Invalid, "the image has {frames} frames").hint("decode it with decode_gif or decode_image"));
    }
    let shape = &[frames, height, width, channels][usize::from(!has_frames)..];
    samples.into_tensor(dtype, shape)
}
