//! GIF. TensorFlow paints each frame over the last, on a canvas as large as the largest frame.

use gif::{ColorOutput, DecodeOptions, Frame, MemoryLimit};

use super::picture::{Picture, Request, Samples, damaged, pixel_count};
use crate::error::Result;

const CHANNELS: usize = 3;

pub fn decode(data: &[u8], request: &Request) -> Result<Picture> {
    ensure!(request.channels.is_none_or(|channels| channels == CHANNELS), "a GIF image has {CHANNELS} channels");
    let mut options = DecodeOptions::new();
    options.set_color_output(ColorOutput::Indexed);
    // Each frame's size is checked here, before it is read.
    options.set_memory_limit(MemoryLimit::Unlimited);
    let mut decoder = options.read_info(data).map_err(|cause| damaged("GIF", cause))?;
    let mut frames: Vec<Frame> = vec![];
    let mut height = 0;
    let mut width = 0;
    while (request.wants_all_frames || frames.is_empty())
        && let Some(frame) = decoder.next_frame_info().map_err(|cause| damaged("GIF", cause))?.cloned()
    {
        height = height.max(frame.height.into());
        width = width.max(frame.width.into());
        pixel_count(frames.len() + 1, height, width)?;
        let mut indices = vec![0; decoder.buffer_size()];
        decoder.read_into_buffer(&mut indices).map_err(|cause| damaged("GIF", cause))?;
        frames.push(Frame { buffer: indices.into(), ..frame });
    }
    ensure!(!frames.is_empty(), "the GIF image has no frame");

    let mut canvas = vec![[0; CHANNELS]; height * width];
    let mut samples = vec![];
    for frame in &frames {
        let palette: &[[u8; CHANNELS]] =
            frame.palette.as_deref().or(decoder.global_palette()).unwrap_or_default().as_chunks().0;
        for (position, &index) in frame.buffer.iter().enumerate() {
            let row = usize::from(frame.top) + position / usize::from(frame.width);
            let column = usize::from(frame.left) + position % usize::from(frame.width);
            if row < height && column < width && Some(index) != frame.transparent {
                canvas[row * width + column] =
                    *palette.get(usize::from(index)).ok_or_else(|| damaged("GIF", "a color is not in its palette"))?;
            }
        }
        samples.extend_from_slice(canvas.as_flattened());
    }
    Ok(Picture { frames: frames.len(), height, width, channels: CHANNELS, samples: Samples::Bytes(samples) })
}
