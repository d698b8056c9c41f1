//! What each decoder is asked for, and what it gives.

use std::fmt::Display;

use crate::error::{Error, Result};
use crate::limits::MAX_IMAGE_PIXELS;
use crate::tensor::{DType, Tensor, element_count};

pub struct Request {
    /// `None` for as many as the image has.
    pub channels: Option<usize>,
    /// Whether more than 8 bits are of use.
    pub is_deep: bool,
    pub wants_all_frames: bool,
}

pub enum Samples {
    Bytes(Vec<u8>),
    Deep(Vec<u16>),
}

pub struct Picture {
    pub frames: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub samples: Samples,
}

pub fn damaged(format: &str, cause: impl Display) -> Error {
    error!(Invalid, "the {format} image is truncated or damaged ({cause})")
}

/// The pixels that a header declares, which are checked before any memory is taken for them.
pub fn pixel_count(frames: usize, height: usize, width: usize) -> Result<usize> {
    element_count(&[frames, height, width]).filter(|&count| count <= MAX_IMAGE_PIXELS).ok_or_else(|| {
        let frames = if frames == 1 { String::new() } else { format!("{frames} frames of ") };
        error!(
            Limit,
            "the image declares {frames}{width} by {height} pixels, which is over the limit of {MAX_IMAGE_PIXELS}"
        )
    })
}

impl Picture {
    pub fn still(height: usize, width: usize, channels: usize, samples: Vec<u8>) -> Self {
        Self { frames: 1, height, width, channels, samples: Samples::Bytes(samples) }
    }

    /// `window` is the top, the left, the height and the width.
    pub fn cropped(self, window: &[i64]) -> Result<Self> {
        let outside =
            || error!(Invalid, "the window {window:?} is not inside the {} by {} image", self.height, self.width);
        let sizes: Option<Vec<usize>> = window.iter().map(|&size| usize::try_from(size).ok()).collect();
        let (Some(&[top, left, height @ (1..), width @ (1..)]), Samples::Bytes(samples)) =
            (sizes.as_deref(), &self.samples)
        else {
            return Err(outside());
        };
        if top + height > self.height || left + width > self.width {
            return Err(outside());
        }
        let rows = samples.chunks_exact(self.width * self.channels).skip(top).take(height);
        let kept = rows.flat_map(|row| &row[left * self.channels..][..width * self.channels]).copied().collect();
        Ok(Self::still(height, width, self.channels, kept))
    }
}

impl Samples {
    /// Floats are in [0, 1].
    pub fn into_tensor(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        fn scaled<T: Into<f32>>(samples: Vec<T>, greatest: f64) -> Vec<f32> {
            let scale = (1.0 / greatest) as f32;
            samples.into_iter().map(|sample| sample.into() * scale).collect()
        }
        Ok(match (self, dtype) {
            (Self::Bytes(samples), DType::U8) => Tensor::new(dtype, shape, samples)?,
            (Self::Bytes(samples), DType::U16) => {
                Tensor::from_pods(dtype, shape, samples.into_iter().map(|sample| u16::from(sample) << 8).collect())
            }
            (Self::Bytes(samples), DType::F32) => Tensor::from_pods(dtype, shape, scaled(samples, u8::MAX.into())),
            (Self::Deep(samples), DType::U16) => Tensor::from_pods(dtype, shape, samples),
            (Self::Deep(samples), DType::F32) => Tensor::from_pods(dtype, shape, scaled(samples, u16::MAX.into())),
            _ => bail!(Invalid, "an image cannot be {dtype}"),
        })
    }
}
