//! WebP, without animation.

use std::io::Cursor;

use image_webp::WebPDecoder;

use super::picture::{Picture, Request, damaged, pixel_count};
use crate::error::Result;

pub fn decode(data: &[u8], request: &Request) -> Result<Picture> {
    ensure!(!request.is_deep, "a WebP image is uint8");
    let mut decoder = WebPDecoder::new(Cursor::new(data)).map_err(|cause| damaged("WebP", cause))?;
    if decoder.is_animated() {
        bail!(Unsupported, "an animated WebP image is not decoded");
    }
    let (width, height) = decoder.dimensions();
    let [height, width] = [height, width].map(|size| size as usize);
    let channels = if decoder.has_alpha() { 4 } else { 3 };
    ensure!(request.channels.is_none_or(|wanted| wanted == channels), "the WebP image has {channels} channels");
    let mut samples = vec![0; pixel_count(1, height, width)? * channels];
    decoder.read_image(&mut samples).map_err(|cause| damaged("WebP", cause))?;
    Ok(Picture::still(height, width, channels, samples))
}
