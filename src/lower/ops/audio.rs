//! Spectrograms and cepstra. TensorFlow computes both in `float64`, which the logarithm of a quiet band needs.

use std::f64::consts::PI;

use super::common::*;
use super::signal::real_transform;
use super::strict::strict;

pub const RULES: &[Rule] = &[one("AudioSpectrogram", spectrogram), one("Mfcc", cepstrum)];

/// From `[samples, channels]` to `[channels, frames, bins]`.
fn spectrogram(n: Site) -> Result<Expr> {
    let [length, _] = n.input(0).dims()?;
    let window = n.positive("window_size")?;
    let stride = n.positive("stride")?;
    ensure!(window >= 2, "`window_size` is {window}, and must be at least 2");
    let grid = [((length - window).floor_div(stride) + 1).greater(0), window.into()];
    let places = n.b.iota(DType::I32, &grid, 0) * stride + n.b.iota(DType::I32, &grid, 1);
    let frames = n.input(0).matrix_transpose().take(1, places).convert(DType::F64);
    let hann = 0.5 - (n.b.range(DType::F64, &grid[1]) * (2.0 * PI / window as f64)).cos() * 0.5;
    let spectrum = real_transform(frames * hann, vec![window.unsigned_abs().next_power_of_two() as i64])?;
    let power = (spectrum.real().square() + spectrum.imag().square()).convert(DType::F32);
    Ok(if n.bool("magnitude_squared")? { power } else { power.sqrt() })
}

/// A frequency on the mel scale, but for a factor that cancels.
fn mel(hertz: Expr) -> Expr {
    (hertz / 700).log1p()
}

/// The magnitudes in `bands` triangles, evenly spaced on the mel scale, from the powers of a spectrogram.
///
/// Also gives whether the spectrogram reaches the upper frequency limit.
fn mel_bands<'a>(n: Site<'a>, powers: Expr<'a>, bands: i64) -> Result<(Expr<'a>, Expr<'a>)> {
    let [_, _, bins] = powers.dims()?;
    n.require_at_least(&bins, &2.into(), "the spectrogram has too few bins")?;
    let lowest = n.number("lower_frequency_limit")?;
    let highest = n.number("upper_frequency_limit")?;
    ensure!(0.0 <= lowest && lowest < highest, "the frequency limits {lowest} and {highest} are not a range from 0 up");
    let sample_rate = n.input(1).reshape(&[]);
    n.check(sample_rate.gt(0), "the sample rate is not positive");
    let bin_width = strict(sample_rate.convert(DType::F64)) * 0.5 / (&bins - 1);
    let first_bin = (lowest / bin_width + 1.5).floor();
    let last_bin = (highest / bin_width).floor();
    let indices = n.b.range(DType::F64, &bins);
    let magnitudes = (indices.ge(first_bin) & indices.le(last_bin)).select(powers.sqrt(), 0);

    let [low, high] = [lowest, highest].map(|hertz| mel(powers.like(hertz)));
    // In these units, the peak of band `i` is at `i + 1`.
    let positions = (mel(indices * bin_width) - low) / (high - low) * (bands + 1);
    let peaks = n.b.range(DType::F64, &bands.into()) + 1;
    let weights = (1.0 - (positions.unsqueeze(1) - peaks).abs()).max(0);
    Ok((magnitudes.dot(weights, [&[], &[]], [&[2], &[0]]), last_bin.lt(&bins)))
}

/// The cosine transform of the logarithms of the mel bands.
fn cepstrum(n: Site) -> Result<Expr> {
    /// It keeps the logarithm of an empty band finite.
    const LEAST_ENERGY: f64 = 1e-12;
    let bands = n.positive("filterbank_channel_count")?;
    let coefficients = n.positive("dct_coefficient_count")?;
    ensure!(coefficients <= bands, "there are more coefficients ({coefficients}) than channels ({bands})");
    let (energies, reaches_limit) = mel_bands(n, n.input(0).convert(DType::F64), bands)?;
    // Short of the limit, TensorFlow logs an error and gives zeros.
    let logarithms = reaches_limit.select(energies.max(LEAST_ENERGY).log(), 0);
    let grid = [bands.into(), coefficients.into()];
    let angles = (n.b.iota(DType::F64, &grid, 0) + 0.5) * n.b.iota(DType::F64, &grid, 1) * (PI / bands as f64);
    let cosines = angles.cos() * (2.0 / bands as f64).sqrt();
    Ok(logarithms.dot(cosines, [&[], &[]], [&[2], &[0]]).convert(DType::F32))
}
