//! Sound in 16-bit WAV files.

use hound::{SampleFormat, WavReader};

use super::call::{Call, Kernel, Outputs, kernel, within_limit};
use crate::tensor::{DType, Tensor};

pub const KERNELS: &[Kernel] = &[kernel("DecodeWav", decode)];

/// Further channels repeat the last, and further samples are silent.
fn decode(call: &Call) -> Outputs {
    const FULL_SCALE: f32 = 32768.0;
    let damaged = |cause: hound::Error| error!(Invalid, "the WAV data are damaged ({cause})");
    let reader = WavReader::new(call.one_string(0)?).map_err(damaged)?;
    let format = reader.spec();
    ensure!(format.sample_format == SampleFormat::Int && format.bits_per_sample == 16, "the sound is not 16-bit PCM");
    let stored_channels = usize::from(format.channels);
    let mut stored: Vec<i16> = vec![];
    for sample in reader.into_samples() {
        stored.push(sample.map_err(damaged)?);
    }
    let channels = usize::try_from(call.int("desired_channels")?).unwrap_or(stored_channels);
    let length = usize::try_from(call.int("desired_samples")?).unwrap_or(stored.len() / stored_channels);
    let sample = |position: usize| {
        let source = position / channels * stored_channels + (position % channels).min(stored_channels - 1);
        stored.get(source).map_or(0.0, |&value| f32::from(value) / FULL_SCALE)
    };
    let audio: Vec<f32> = (0..within_limit(length.checked_mul(channels), "samples")?).map(sample).collect();
    let rate = Tensor::from_ints(DType::I32, [], &[format.sample_rate.into()]);
    Ok(vec![Tensor::from_pods(DType::F32, [length, channels], audio), rate])
}
