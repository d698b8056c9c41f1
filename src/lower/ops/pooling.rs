//! Pooling, dilation and patches.

use super::common::*;
use super::precision::in_float32;
use super::window::{per_axis, pool_geometry, slide};
use crate::ir::builder::Geometry;

pub const RULES: &[Rule] = &[
    one("MaxPool MaxPoolV2", |n| Ok(pool_geometry(n, &n.input(0).shape())?.max_pool(n.input(0)))),
    one("MaxPool3D", |n| {
        let (x, geometry) = (n.input(0), pool_geometry(n, &n.input(0).shape())?);
        let y = geometry.max_pool(x);
        Ok(n.b.with_gradient(Intent::Convention, &[y], &[x], |cotangents| {
            Ok(vec![to_every_maximum(&geometry, x, y, cotangents[0])?])
        })[0])
    }),
    one("MaxPool3DGrad", |n| {
        let [x, y, gradient] = n.inputs();
        to_every_maximum(&pool_geometry(n, &x.shape())?, x, y, gradient)
    }),
    one("AvgPool AvgPool3D", |n| {
        let geometry = pool_geometry(n, &n.input(0).shape())?;
        Ok(in_float32(n.input(0), |x| geometry.average_pool(x)))
    }),
    one("AvgPoolGrad AvgPool3DGrad", |n| {
        let geometry = pool_geometry(n, &n.sizes(0)?)?;
        Ok(in_float32(n.input(1), |gradient| geometry.average_pool_gradient(gradient)))
    }),
    one("MaxPoolGrad MaxPoolGradV2", |n| {
        let [x, _, gradient] = n.inputs();
        Ok(pool_geometry(n, &x.shape())?.max_pool_gradient(x, gradient))
    }),
    one("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", |n| {
        n.require_one_of("padding", &["VALID"])?;
        let [x, _, gradient] = n.inputs();
        Ok(pool_geometry(n, &x.shape())?.at_maximum(x, gradient)?.payload)
    })
    .limits("`padding` is `VALID`: with `SAME`, TensorFlow's kernel departs from its definition"),
    many("MaxPoolWithArgmax", max_pool_with_places),
    one("MaxPoolGradWithArgmax", |n| {
        let [x, gradient, mut places] = n.inputs();
        if !n.bool("include_batch_in_index")? {
            places = places + n.b.iota(places.dtype(), &places.shape(), 0) * Dim::product(x.shape().iter().skip(1));
        }
        Ok(x.flatten().full_like(0).put(0, places, gradient, Some(Reducer::Sum)).reshape(&x.shape()))
    }),
    one("Dilation2D", dilation).limits("the filter's shape is static"),
    one("ExtractImagePatches ExtractVolumePatches", |n| {
        let x = n.input(0);
        let rank = n.input(0).rank();
        let geometry =
            slide(n, &x.shape(), n.ints("ksizes")?.to_vec(), n.ints("strides")?.to_vec(), per_axis(n, "rates", rank)?)?;
        Ok(n.b.concat(&geometry.taps(x, 0)?, x.axis(-1)?))
    }),
];

/// In three dimensions, TensorFlow's CPU kernel gives a window's gradient to each element that is close to its maximum.
fn to_every_maximum<'a>(geometry: &Geometry, x: Expr<'a>, maxima: Expr<'a>, gradient: Expr<'a>) -> Result<Expr<'a>> {
    const CLOSE: f64 = 1e-5;
    let share = |candidates: Expr<'a>| (candidates - maxima).abs().lt(CLOSE).select(gradient, 0);
    Ok(geometry.overlaid(&geometry.taps(x, 0)?.into_iter().map(share).collect::<Vec<_>>()))
}

fn max_pool_with_places(n: Site) -> Result<Vec<Expr>> {
    let x = n.input(0);
    let shape = x.shape();
    let numbered = if n.bool("include_batch_in_index")? { &shape[..] } else { shape.get(1..).unwrap_or_default() };
    let places = n.b.range(n.dtype("Targmax")?, &Dim::product(numbered)).reshape(numbered).broadcast_to(&shape);
    let found = pool_geometry(n, &shape)?.at_maximum(x, places)?;
    Ok(vec![found.maximum, found.payload])
}

fn dilation(n: Site) -> Result<Expr> {
    let [x, filter] = n.inputs();
    let [Dim::Static(rows), Dim::Static(columns), _] = filter.dims()? else {
        bail!(Unsupported, "the filter's shape is dynamic")
    };
    let geometry =
        slide(n, &x.shape(), vec![1, rows, columns, 1], n.ints("strides")?.to_vec(), n.ints("rates")?.to_vec())?;
    let least = if x.dtype().is_float() {
        x.like(-crate::tensor::FloatFormat::of(x.dtype()).max())
    } else {
        Reducer::Max.identity(n.b, x.dtype())
    };
    let inside = geometry.taps_inside(x)?;
    let raised = geometry
        .taps(x, 0)?
        .into_iter()
        .zip(0..)
        .map(|(tap, place)| tap + filter.merge_axes(0..2).at(0, Dim::Static(place)));
    Ok(raised.zip(inside).fold(least, |best, (value, inside)| (inside & value.gt(best)).select(value, best)))
}
