//! Sampling images at computed positions.

use super::common::*;
use super::math::truncated;
use super::strict::strict;

pub const RULES: &[Rule] =
    &[one("CropAndResize", crop_and_resize), one("ImageProjectiveTransformV2 ImageProjectiveTransformV3", project)];

#[derive(Clone, Copy, PartialEq)]
enum Interpolation {
    Bilinear,
    Nearest,
}

/// What lies outside an image.
#[derive(Clone, Copy)]
enum Fill {
    Constant,
    Nearest,
    Reflect,
    Wrap,
}

fn crop_and_resize<'a>(n: Site<'a>) -> Result<Expr<'a>> {
    let images = n.input(0).convert(DType::F32);
    let [_, boxes, owners] = n.inputs();
    let sizes = n.sizes(3)?;
    let ([count, height, width, _], [rows, columns]) = (images.dims()?, &sizes[..]) else {
        bail!(Invalid, "`crop_size` needs 2 numbers")
    };
    n.check_range(owners, &count);
    let grid = [boxes.dim(0), rows.clone(), columns.clone()];
    let [y, x] = [(0, &height), (1, &width)].map(|(axis, size)| {
        let [start, end] = [axis, axis + 2].map(|corner| strict(boxes.narrow(1, corner as i64, 1)));
        let last = boxes.like(size - 1);
        let steps = boxes.like(&grid[axis + 1] - 1);
        let spaced = start * last + (end - start) * last / steps * n.b.range(DType::F32, &grid[axis + 1]);
        steps.gt(0).select(*spaced, (start + end) * 0.5 * last).broadcast_in_dim(&grid, &[0, axis + 1])
    });
    let pixel = |images: Expr<'a>, y: Expr<'a>, x: Expr<'a>| {
        images.pick(&[owners.along(&grid, 0), y.convert(DType::I32), x.convert(DType::I32)], &grid)
    };
    let bilinear = |images: Expr<'a>| {
        let [top, bottom] = [y.floor(), y.ceil()].map(|y| {
            let [left, right] = [x.floor(), x.ceil()].map(|x| pixel(images, y, x));
            left + (right - left) * (x - x.floor()).unsqueeze(3)
        });
        top + (bottom - top) * (y - y.floor()).unsqueeze(3)
    };
    let methods = [("bilinear", Interpolation::Bilinear), ("nearest", Interpolation::Nearest)];
    let sampled = if n.choice("method", &methods)? == Interpolation::Nearest {
        // TensorFlow moves the boxes as if it had interpolated.
        let smooth = bilinear(images.without_gradient(Intent::Exact));
        pixel(images, y.round_away(), x.round_away())
            .with_further_gradient(Intent::Convention, smooth, |gradient| gradient)
    } else {
        bilinear(images)
    };
    let is_outside = y.lt(0) | y.gt(height - 1) | x.lt(0) | x.gt(width - 1);
    Ok(sampled.replace_where(is_outside.unsqueeze(3), n.number("extrapolation_value")?))
}

/// Brings a position outside `0..size` inside, as `fill_mode` says.
fn filled<'a>(n: Site<'a>, at: Expr<'a>, size: &Dim) -> Result<Expr<'a>> {
    let [size, last] = [at.like(size), at.like(size - 1)];
    let modes =
        [("CONSTANT", Fill::Constant), ("NEAREST", Fill::Nearest), ("REFLECT", Fill::Reflect), ("WRAP", Fill::Wrap)];
    let (below, above) = match n.choice("fill_mode", &modes)? {
        Fill::Constant => return Ok(at),
        Fill::Nearest => (at, at),
        Fill::Reflect => {
            let within = *(strict(at) - size * 2 * truncated(*(strict(at) / (size * 2))));
            (
                within.lt(-size).select(*(strict(within) + size * 2), strict(-within) - 1),
                within.ge(size).select(*(strict(size * 2) - within - 1), within),
            )
        }
        Fill::Wrap => {
            let turns = truncated(*(strict(at) / last.max(1)));
            (*(strict(at) + size * (1.0 - turns)), *(strict(at) - size * turns))
        }
    };
    Ok(at.lt(0).select(below, at.gt(last).select(above, at)).clamp(0, last))
}

/// TensorFlow's gradient is the inverse transform of the cotangent, which is not the transform's derivative.
fn project<'a>(n: Site<'a>) -> Result<Expr<'a>> {
    let [images, transforms] = n.inputs();
    let fill = if n.items.len() > 3 { n.input(3).convert(images.dtype()) } else { images.like(0) };
    let projected = transformed(n, images, transforms, &n.sizes(2)?, fill)?;
    if !images.dtype().is_float() {
        return Ok(projected);
    }
    let gradient = |cotangents: &[Expr<'a>]| {
        Ok(vec![transformed(n, cotangents[0], inverted(transforms), &images.shape()[1..3], images.like(0))?])
    };
    Ok(n.b.with_gradient(Intent::Convention, &[projected], &[images], gradient)[0])
}

/// Each row is a 3 by 3 matrix without its last entry, which is 1.
fn inverted(transforms: Expr) -> Expr {
    let entry = |row: i64, column: i64| match row % 3 * 3 + column % 3 {
        8 => transforms.like(1),
        index => transforms.at(1, index),
    };
    let cofactor = |row: i64, column: i64| {
        entry(row + 1, column + 1) * entry(row + 2, column + 2)
            - entry(row + 1, column + 2) * entry(row + 2, column + 1)
    };
    let entries: Vec<Expr> = (0..8).map(|index| cofactor(index % 3, index / 3) / cofactor(2, 2)).collect();
    transforms.b.stack(&entries, 1)
}

fn transformed<'a>(
    n: Site<'a>,
    images: Expr<'a>,
    transforms: Expr<'a>,
    sizes: &[Dim],
    fill: Expr<'a>,
) -> Result<Expr<'a>> {
    let ([count, height, width, _], [rows, columns]) = (images.dims()?, sizes) else {
        bail!(Invalid, "`output_shape` needs 2 numbers")
    };
    let grid = [count, rows.clone(), columns.clone()];
    let entry = |index: i64| strict(transforms.at(1, index).along(&grid, 0));
    let linear =
        |first: i64| entry(first) * n.b.iota(DType::F32, &grid, 2) + entry(first + 1) * n.b.iota(DType::F32, &grid, 1);
    let depth = linear(6) + 1;
    let x = filled(n, *((linear(0) + entry(2)) / depth), &width)?;
    let y = filled(n, *((linear(3) + entry(5)) / depth), &height)?;
    let pixel = |y: Expr<'_>, x: Expr<'_>| {
        let [y, x] = [y, x].map(|position| n.b.expr(position.value));
        let inside = y.ge(0) & y.lt(&height) & x.ge(0) & x.lt(&width);
        let picked =
            images.pick(&[n.b.iota(DType::I32, &grid, 0), y.convert(DType::I32), x.convert(DType::I32)], &grid);
        inside.unsqueeze(3).select(picked, fill)
    };
    let methods = [("BILINEAR", Interpolation::Bilinear), ("NEAREST", Interpolation::Nearest)];
    let sampled = if n.choice("interpolation", &methods)? == Interpolation::Nearest {
        pixel(y.round_away(), x.round_away())
    } else {
        let weighted = |at: Expr<'_>, [first, second]: [Expr<'_>; 2]| {
            let [at, first, second] = [at, first, second].map(|x| n.b.expr(x.value).convert(DType::F32));
            let shares = [strict(at.floor() + 1) - at, strict(at) - at.floor()].map(|share| share.unsqueeze(3));
            if images.dtype().is_integer() {
                // The sum is truncated, so its last bit may decide a whole level.
                *(strict(shares[0]) * first + strict(shares[1]) * second)
            } else {
                shares[0] * first + shares[1] * second
            }
        };
        weighted(y, [y.floor(), y.floor() + 1].map(|y| weighted(x, [pixel(y, x.floor()), pixel(y, x.floor() + 1)])))
            .convert(images.dtype())
    };
    Ok(sampled.replace_where(depth.eq(0).unsqueeze(3), fill))
}
