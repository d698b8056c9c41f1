//! Quantization by a range of floats. A quantized tensor is its plain storage integers.

use super::common::*;
use super::fake_quant::per_slice;

pub const RULES: &[Rule] = &[many("QuantizeV2", quantize), one("Dequantize", dequantize)];

const MODES: &[&str] = &["MIN_COMBINED", "MIN_FIRST", "SCALED"];

/// The least and greatest level.
fn levels(dtype: DType) -> (f64, f64) {
    (dtype.int_range().0 as f64, dtype.int_range().1 as f64)
}

fn quantize(n: Site) -> Result<Vec<Expr>> {
    let (x, dtype, axis) = (n.input(0), n.dtype("T")?, n.int("axis")?);
    let (given_min, given_max) = (per_slice(n.input(1), x, axis)?, per_slice(n.input(2), x, axis)?);
    let mut min = given_min.min(0);
    let mut max =
        given_max.max(min + given_min.abs().max(given_max.abs()).max(1) * n.number("ensure_minimum_range")?).max(0);
    let (least, most) = levels(dtype);
    let steps_per_unit = ((most - least) / (max - min).convert(DType::F64)).convert(DType::F32);
    let levels = match n.choice("mode", MODES)? {
        0 if dtype.is_signed() => ((x.min(max).max(min) - min) * steps_per_unit + least).round_away(),
        0 => ((x.min(max).max(min) - min) * steps_per_unit + 0.5).floor(),
        1 => ((x * steps_per_unit).round_away() - ((min * steps_per_unit).round_away() - least)).clamp(least, most),
        _ => {
            let least = least + f64::from(u8::from(n.bool("narrow_range")?));
            let [from_min, from_max] = [(min, least), (max, most)]
                .map(|(end, level)| (end * level).gt(0).select(level / end, f64::from(f32::MAX)));
            let scale = from_min.min(from_max);
            (min, max) = (least / scale, most / scale);
            let scaled = x.min(max).max(min) * scale;
            if n.choice("round_mode", &["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"])? == 1 {
                scaled.round_even()
            } else {
                scaled.round_away()
            }
        }
    };
    let shape = if axis == -1 || n.input(1).count().is(1) { vec![] } else { n.input(1).shape() };
    Ok(vec![levels.convert(dtype), min.reshape(&shape), max.reshape(&shape)])
}

fn dequantize(n: Site) -> Result<Expr> {
    let (x, axis, (least, most)) = (n.input(0).convert(DType::F32), n.int("axis")?, levels(n.input(0).dtype()));
    let (min, max) = (per_slice(n.input(1), x, axis)?, per_slice(n.input(2), x, axis)?);
    let step = (max - min) / (most - least);
    let values = match n.choice("mode", MODES)? {
        0 => (x - least) * step + min,
        1 => (min.eq(max).select(min, (min / step).round_away() * step) - step * least) + x * step,
        _ => {
            let least = least + f64::from(u8::from(n.bool("narrow_range")?));
            x * if n.input(0).dtype().is_signed() { (min / least).max(max / most) } else { max / most }
        }
    };
    Ok(values.convert(n.dtype("dtype")?))
}
