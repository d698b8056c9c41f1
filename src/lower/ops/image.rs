//! Colour spaces and adjustments.

use super::common::*;
use super::precision::widened;
use super::reduce::mean;

pub const RULES: &[Rule] = &[
    one("RGBToHSV", |n| on_channels(n, to_hsv)),
    one("HSVToRGB", |n| on_channels(n, to_rgb)),
    one("AdjustHue", |n| {
        on_channels(n, |[r, g, b]| {
            let hue = to_hsv([r, g, b])[0] + n.input(1);
            let high = r.max(g).max(b);
            let low = r.min(g).min(b);
            pure_colour(hue - hue.floor()).map(|share| low + (high - low) * share)
        })
    }),
    one("AdjustSaturation", |n| {
        on_channels(n, |rgb| {
            let [hue, saturation, value] = to_hsv(rgb);
            to_rgb([hue, (saturation * n.input(1)).clamp(0, 1), value])
        })
    }),
    one("AdjustContrastv2", |n| {
        let x = widened(n.input(0));
        let rows = n.input(0).axis(-3)?;
        let average = mean(x, &[rows, rows + 1]).reshape_axes(rows..rows, &[Dim::ONE, Dim::ONE]);
        Ok(((x - average) * n.input(1) + average).convert(n.input(0).dtype()))
    }),
];

fn on_channels<'a>(n: Site<'a>, convert: impl FnOnce([Expr<'a>; 3]) -> [Expr<'a>; 3]) -> Result<Expr<'a>> {
    let x = widened(n.input(0));
    let axis = n.input(0).axis(-1)?;
    ensure!(x.dim(axis).meet(&3.into()).is_some(), "the image has {} channels, not 3", x.dim(axis));
    Ok(n.b.concat(&convert([0, 1, 2].map(|channel| x.narrow(axis, channel, 1))), axis).convert(n.input(0).dtype()))
}

fn to_hsv([r, g, b]: [Expr; 3]) -> [Expr; 3] {
    let value = r.max(g).max(b);
    let range = value - r.min(g).min(b);
    let sixths = r.eq(value).select((g - b) / range, g.eq(value).select((b - r) / range + 2, (r - g) / range + 4));
    let hue = range.gt(0).select(sixths / 6, 0);
    [hue.lt(0).select(hue + 1, hue), value.gt(0).select(range / value, 0), value]
}

/// The red, green and blue of a hue at full saturation.
fn pure_colour(hue: Expr) -> [Expr; 3] {
    let sixths = hue * 6;
    [(sixths - 3).abs() - 1, 2.0 - (sixths - 2).abs(), 2.0 - (sixths - 4).abs()].map(|share| share.clamp(0, 1))
}

fn to_rgb([hue, saturation, value]: [Expr; 3]) -> [Expr; 3] {
    pure_colour(hue).map(|share| (1.0 - saturation + saturation * share) * value)
}
