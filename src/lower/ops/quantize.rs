//! Quantization by a range of floats. A quantized tensor is its plain storage integers.

use super::common::*;
use super::fake_quant::per_slice;
use super::strict::strict;

pub const RULES: &[Rule] = &[
    many("QuantizeV2", quantize),
    one("Dequantize", dequantize),
    one("CompareAndBitpack", pack_bits).limits("not `bool`"),
];

/// How the range maps to the levels.
#[derive(Clone, Copy)]
enum Mode {
    /// The minimum is the least level, and the maximum the greatest.
    MinCombined,
    /// Likewise, but the minimum is rounded to a step first, so that zero is a level.
    MinFirst,
    /// Zero is level zero, and the range shrinks to fit.
    Scaled,
}

const MODES: &[(&str, Mode)] =
    &[("MIN_COMBINED", Mode::MinCombined), ("MIN_FIRST", Mode::MinFirst), ("SCALED", Mode::Scaled)];

/// The least and greatest level.
fn levels(dtype: DType) -> (f64, f64) {
    (dtype.int_range().0 as f64, dtype.int_range().1 as f64)
}

fn quantize(n: Site) -> Result<Vec<Expr>> {
    let x = n.input(0);
    let dtype = n.dtype("T")?;
    let axis = n.int("axis")?;
    let given_min = per_slice(n.input(1), x, axis)?;
    let given_max = per_slice(n.input(2), x, axis)?;
    let mut min = given_min.min(0);
    let least_width = strict(given_min.abs().max(given_max.abs()).max(1)) * n.number("ensure_minimum_range")?;
    let mut max = given_max.max(least_width + min).max(0);
    let (least, most) = levels(dtype);
    let steps_per_unit = ((most - least) / strict((strict(max) - min).convert(DType::F64))).convert(DType::F32);
    let steps_from_min = (strict(x.min(max).max(min)) - min) * steps_per_unit;
    let levels = match n.choice("mode", MODES)? {
        Mode::MinCombined if dtype.is_signed() => (steps_from_min + least).round_away(),
        Mode::MinCombined => (steps_from_min + 0.5).floor(),
        Mode::MinFirst => {
            let [level, first_level] = [x, min].map(|value| (strict(value) * steps_per_unit).round_away());
            (level - (first_level - least)).clamp(least, most)
        }
        Mode::Scaled => {
            let least = least + f64::from(u8::from(n.bool("narrow_range")?));
            let [from_min, from_max] = [(min, least), (max, most)]
                .map(|(end, level)| (end * level).gt(0).select(*(level / strict(end)), f64::from(f32::MAX)));
            let scale = strict(from_min.min(from_max));
            (min, max) = (*(least / scale), *(most / scale));
            let scaled = scale * x.min(max).max(min);
            let rounds_to_even = n.choice("round_mode", &[("HALF_AWAY_FROM_ZERO", false), ("HALF_TO_EVEN", true)])?;
            if rounds_to_even { scaled.round_even() } else { scaled.round_away() }
        }
    };
    let shape = if axis == -1 || n.input(1).count().is(1) { vec![] } else { n.input(1).shape() };
    Ok(vec![levels.convert(dtype), min.reshape(&shape), max.reshape(&shape)])
}

fn dequantize(n: Site) -> Result<Expr> {
    let x = n.input(0).convert(DType::F32);
    let axis = n.int("axis")?;
    let (least, most) = levels(n.input(0).dtype());
    let min = per_slice(n.input(1), x, axis)?;
    let max = per_slice(n.input(2), x, axis)?;
    let step = *((strict(max) - min) / (most - least));
    let values = match n.choice("mode", MODES)? {
        Mode::MinCombined => (x - least) * step + min,
        Mode::MinFirst => (min.eq(max).select(min, (strict(min) / step).round_away() * step) - step * least) + x * step,
        Mode::Scaled => {
            let least = least + f64::from(u8::from(n.bool("narrow_range")?));
            x * if n.input(0).dtype().is_signed() { (min / least).max(max / most) } else { max / most }
        }
    };
    Ok(values.convert(n.dtype("dtype")?))
}

/// One bit for each element, set if it is above the threshold. The first of eight is a byte's highest bit.
fn pack_bits(n: Site) -> Result<Expr> {
    let [x, threshold] = n.inputs();
    if x.dtype() == DType::Bool {
        bail!(Unsupported, "`T` is bool");
    }
    let last = x.axis(-1)?;
    let leftover = x.dim(last).floor_mod(8);
    ensure!(leftover.range().0 <= 0, "the last axis has {} elements, which is no multiple of 8", x.dim(last));
    n.check(n.b.size(&leftover, DType::I64).eq(0), "the last axis is no multiple of 8");
    let bits = x.gt(threshold.reshape(&[])).reshape_axes(last..last + 1, &[x.dim(last).floor_div(8), 8.into()]);
    Ok(bits.select(n.b.ints(DType::U8, &[128, 64, 32, 16, 8, 4, 2, 1]), 0).sum(&[last + 1]))
}
