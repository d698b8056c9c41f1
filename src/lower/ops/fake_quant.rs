//! Rounding floats to a quantized grid, as in quantization-aware training.

use std::ops::RangeInclusive;

use super::common::*;
use super::strict::{strict, times_mask};
use crate::passes::quantize;
use crate::tensor::FloatFormat;

pub const RULES: &[Rule] = &[
    one("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", |n| {
        let x = n.input(0);
        let grid = Grid::of(n, 1)?;
        let zero = (strict(-grid.low) * grid.steps_per_unit + 0.5).floor();
        let shifted = strict(x.min(grid.high).max(grid.low)) - grid.low;
        // Of TensorFlow's three kernels, this one alone divides.
        let steps = if n.op.ends_with("Vars") { shifted / grid.step } else { shifted * grid.steps_per_unit };
        let y = ((steps - zero + 0.5).floor() * grid.step).replace_where(grid.is_unset, 0);
        record_levels(n, y, grid.step, grid.zero_level, grid.levels.clone());
        let straight_through = |cotangents: &[_]| Ok(grid.gradients(x, cotangents[0])[..n.items.len()].to_vec());
        Ok(n.b.with_gradient(Intent::Convention, &[y], &n.inputs_from(0), straight_through)[0])
    }),
    many(
        "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
        |n| {
            let [gradient, x] = n.inputs();
            Ok(Grid::of(n, 2)?.gradients(x, gradient).into_iter().take(n.output_types()?.len()).collect())
        },
    ),
    one("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", round_trip),
];

/// A range moved so that zero lies on its grid.
struct Grid<'a> {
    low: Expr<'a>,
    high: Expr<'a>,
    step: Expr<'a>,
    steps_per_unit: Expr<'a>,
    levels: RangeInclusive<i64>,
    zero_level: Expr<'a>,
    /// A range of `0..0` belongs to a variable that has not been trained yet.
    is_unset: Expr<'a>,
}

impl<'a> Grid<'a> {
    /// Reads the range from the inputs at `first`, or else from the attributes.
    fn of(n: Site<'a>, first: usize) -> Result<Self> {
        let bits = n.int("num_bits")?;
        ensure!((2..=16).contains(&bits), "`num_bits` is {bits}");
        let least = i64::from(n.bool("narrow_range")?);
        let most = (1i64 << bits) - 1;
        let attribute = |name| n.number(name).map(|value| n.b.scalar(DType::F32, value));
        let (min, max) = if first < n.items.len() {
            (n.input(first), n.input(first + 1))
        } else {
            (attribute("min")?, attribute("max")?)
        };
        let width = strict(max) - min;
        let step = *(width / (most - least));
        let zero = strict((least as f64 - strict(min) / step).clamp(least, most).round_away());
        Ok(Self {
            low: *((least as f64 - zero) * step),
            high: *((most as f64 - zero) * step),
            step,
            steps_per_unit: *((most - least) as f64 / width),
            levels: least..=most,
            zero_level: *zero,
            is_unset: min.eq(0) & max.eq(0),
        })
    }

    /// Of `x`, and of the two ends of the range. Each element's gradient goes to one of those.
    fn gradients(&self, x: Expr<'a>, gradient: Expr<'a>) -> [Expr<'a>; 3] {
        let axes: Vec<usize> = (0..x.rank().saturating_sub(self.low.rank())).collect();
        let [below, above] = [x.lt(self.low), x.gt(self.high)]
            .map(|is_beyond| times_mask(gradient, is_beyond).sum(&axes).replace_where(self.is_unset, 0));
        [times_mask(gradient, (x.ge(self.low) & x.le(self.high)) | self.is_unset), below, above]
    }
}

/// Tells the quantizer that each element of `y` is `(level - zero_level) * step`, if that is known and fits eight bits.
fn record_levels(n: Site, y: Expr, step: Expr, zero_level: Expr, levels: RangeInclusive<i64>) {
    // Levels without a sign are moved to lie around zero.
    let shift = if *levels.start() < 0 { 0 } else { (levels.end() + 1) / 2 };
    let grid = |(step, zero_level): (f64, f64)| {
        Some(quantize::Grid {
            scale: Some(step as f32).filter(|scale| scale.is_normal() && *scale > 0.0)?,
            zero_point: (zero_level as i64 - shift).try_into().ok()?,
            least: (levels.start() - shift).try_into().ok()?,
            most: (levels.end() - shift).try_into().ok()?,
        })
    };
    let learnt = || {
        let steps = step.as_constant()?;
        let zero_levels = zero_level.as_constant()?.to_floats().into_iter().cycle();
        let grids = steps.to_floats().into_iter().zip(zero_levels).map(grid).collect::<Option<Vec<_>>>()?;
        // The steps broadcast against the last axes of `y`, and vary along the first of those.
        let later_axes = &y.shape()[y.rank().checked_sub(step.rank().saturating_sub(1))?..];
        let stride = Dim::product(later_axes).as_static()?.max(1) as usize;
        (!grids.is_empty()).then(|| quantize::Learnt { value: y.value, known: y.as_constant(), grids, stride })
    };
    if n.context.options.form().is_to_be_quantized
        && let Some(learnt) = learnt()
    {
        n.context.record_learnt(learnt);
    }
}

/// Shapes a range for each index of `axis`, or one range if that is -1, so that it broadcasts against `x`.
pub fn per_slice<'a>(range: Expr<'a>, x: Expr<'a>, axis: i64) -> Result<Expr<'a>> {
    if axis == -1 || range.rank() == 0 {
        return Ok(range.reshape(&[]));
    }
    let later_axes = x.axis(axis)? + 1..x.rank();
    Ok(range.reshape_axes(1..1, &vec![Dim::ONE; later_axes.len()]))
}

fn round_trip<'a>(n: Site<'a>) -> Result<Expr<'a>> {
    let x = n.input(0);
    let bits = if n.op.ends_with("V3") { n.const_int(3)? } else { n.int("num_bits")? };
    ensure!((1..=62).contains(&bits), "`num_bits` is {bits}");
    let is_narrow = n.has("narrow_range") && n.bool("narrow_range")?;
    let axis = if n.has("axis") { n.int("axis")? } else { -1 };
    let half = 1i64 << (bits - 1);
    let (least, most) =
        if n.bool("signed_input")? { (i64::from(is_narrow) - half, half - 1) } else { (0, 2 * half - 1) };
    let is_given = n.bool("range_given")?;
    let (min, max) = if !is_given {
        let others: Vec<usize> = (0..x.rank()).filter(|&other| other as i64 != axis).collect();
        (x.reduce_keep(Reducer::Min, &others), x.reduce_keep(Reducer::Max, &others))
    } else if n.items.len() == 1 {
        (x.like(n.number("input_min")?), x.like(n.number("input_max")?))
    } else {
        (per_slice(n.input(1), x, axis)?, per_slice(n.input(2), x, axis)?)
    };
    let [from_min, from_max] = [(min, least), (max, most)].map(|(end, level)| {
        (end * level).gt(0).select(*(level as f64 / strict(end)), FloatFormat::of(x.dtype()).max())
    });
    let min_decides = from_min.lt(from_max);
    let scale = min_decides.select(from_min, from_max);
    let step = min_decides.select(*(strict(min) / least), strict(max) / most);
    let inside = if is_given {
        x.min(min_decides.select(step * most, max)).max(min_decides.select(min, step * least))
    } else {
        x
    };
    let rounds_up = n.has("round_mode") && n.choice("round_mode", &[("HALF_TO_EVEN", false), ("HALF_UP", true)])?;
    let scaled = strict(inside) * scale;
    let y = if rounds_up { (scaled + 0.5).floor() } else { scaled.round_even() } * step;
    if is_given {
        record_levels(n, y, step, step.like(0), least..=most);
    }
    if !n.op.ends_with("V4") {
        return Ok(y.with_gradient(Intent::Convention, x, |gradient| gradient));
    }
    // This version alone stops the gradient outside the range of its inputs, and hands it to those if they are vectors.
    let [low, high] = [per_slice(n.input(1), x, axis)?, per_slice(n.input(2), x, axis)?];
    let gradients = |cotangents: &[Expr<'a>]| {
        let others: Vec<usize> = (0..x.rank()).filter(|&other| other as i64 != axis).collect();
        let of_end = |end: Expr<'a>, is_beyond: Expr<'a>| {
            if axis == -1 { end.full_like(0) } else { is_beyond.select(cotangents[0], 0).sum(&others) }
        };
        let through = (x.ge(low) & x.le(high)).select(cotangents[0], 0);
        Ok(vec![through, of_end(n.input(1), x.lt(low)), of_end(n.input(2), x.gt(high))])
    };
    Ok(n.b.with_gradient(Intent::Convention, &[y], &n.inputs_from(0), gradients)[0])
}
