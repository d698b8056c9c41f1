//! Pooling, dilation and patches.

use super::common::*;
use super::math::in_float32;
use super::window::{Geometry, per_axis};
use crate::ir::builder::{Padding, SliceRange, Window, values};
use crate::ir::views::PoolWindow;
use crate::ir::{Op, OpKind};

pub const RULES: &[Rule] = &[
    one("MaxPool MaxPoolV2 MaxPool3D", |n| {
        let geometry = Geometry::of_pool(n, &n.input(0).shape())?;
        Ok(pool(n.input(0), Reducer::Max, &geometry))
    }),
    one("AvgPool AvgPool3D", |n| {
        let (shape, geometry) = (n.input(0).shape(), Geometry::of_pool(n, &n.input(0).shape())?);
        Ok(in_float32(n.input(0), |x| pool(x, Reducer::Sum, &geometry) / members(x, &shape, &geometry)))
    }),
    one("AvgPoolGrad AvgPool3DGrad", average_gradient),
    one("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", max_gradient),
    one("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", |n| {
        n.choice("padding", &["VALID"])?;
        Ok(at_maximum(n.input(0), n.input(2), &Geometry::of_pool(n, &n.input(0).shape())?)?.1)
    })
    .limits("`padding` is `VALID`: with `SAME`, TensorFlow's kernel departs from its definition"),
    many("MaxPoolWithArgmax", |n| {
        let (x, dtype) = (n.input(0), n.dtype("Targmax")?);
        let first = usize::from(!n.bool("include_batch_in_index")?).min(x.rank());
        let places =
            n.b.range(dtype, &Dim::product(&x.shape()[first..])).reshape(&x.shape()[first..]).broadcast_to(&x.shape());
        Ok(<[Expr; 2]>::from(at_maximum(x, places, &Geometry::of_pool(n, &x.shape())?)?).into())
    }),
    one("MaxPoolGradWithArgmax", |n| {
        let [x, gradient, mut places] = n.inputs();
        if !n.bool("include_batch_in_index")? {
            places = places + n.b.iota(places.dtype(), &places.shape(), 0) * Dim::product(x.shape().iter().skip(1));
        }
        Ok(x.flatten().full_like(0).put(0, places, gradient, Some(Reducer::Sum)).reshape(&x.shape()))
    }),
    one("Dilation2D", dilation).limits("the filter's shape is static"),
    one("ExtractImagePatches ExtractVolumePatches", |n| {
        let (x, rank) = (n.input(0), n.input(0).rank());
        let geometry = Geometry::new(
            n,
            &x.shape(),
            n.ints("ksizes")?.to_vec(),
            n.ints("strides")?.to_vec(),
            per_axis(n, "rates", rank)?,
        )?;
        Ok(n.b.concat(&geometry.taps(x, 0)?, x.axis(-1)?))
    }),
];

fn pool<'a>(x: Expr<'a>, reducer: Reducer, geometry: &Geometry) -> Expr<'a> {
    x.reduce_window(reducer, &geometry.window).assume_shape(&geometry.output)
}

/// How many real elements each window holds, in the type of `like`.
fn members<'a>(like: Expr<'a>, shape: &[Dim], geometry: &Geometry) -> Expr<'a> {
    let Window { sizes, strides, padding, .. } = &geometry.window;
    let along = |axis: usize| {
        if padding[axis] == Padding::NONE {
            return like.like(sizes[axis]);
        }
        let starts = like.b.range(DType::I32, &geometry.output[axis]) * strides[axis] - &padding[axis].low;
        let count = ((starts + sizes[axis]).min(&shape[axis]) - starts.max(0)).convert(like.dtype());
        count.reshape_axes(1..1, &vec![Dim::ONE; shape.len() - 1 - axis])
    };
    (0..shape.len()).map(along).fold(like.like(1), |count, along| count * along)
}

fn average_gradient(n: Site) -> Result<Expr> {
    let shape = n.sizes(0)?;
    let geometry = Geometry::of_pool(n, &shape)?;
    let spread: Vec<Padding> =
        shape.iter().enumerate().map(|(axis, size)| geometry.transposed_padding(axis, size)).collect();
    let window =
        Window { strides: vec![1; shape.len()], padding: vec![Padding::NONE; shape.len()], ..geometry.window.clone() };
    Ok(in_float32(n.input(1), |x| {
        (x / members(x, &shape, &geometry)).pad(0, &spread).reduce_window(Reducer::Sum, &window).assume_shape(&shape)
    }))
}

fn max_gradient(n: Site) -> Result<Expr> {
    let [x, _, gradient] = n.inputs();
    let Window { sizes, strides, padding, .. } = Geometry::of_pool(n, &x.shape())?.window;
    let mut window = PoolWindow { sizes, strides, ..PoolWindow::default() };
    let mut operand = x;
    match Padding::static_edges(&padding) {
        Some(edges) => window.padding = edges,
        None => operand = x.pad(Reducer::Max.identity(n.b, x.dtype()), &padding),
    }
    let mut op = Op::new(OpKind::SelectAndScatter, values(&[operand, gradient, gradient.like(0)]), window.attrs());
    op.regions = vec![
        n.b.scalar_region(&[x.dtype(); 2], |args| vec![args[0].ge(args[1])]),
        n.b.reducer_region(Reducer::Sum, x.dtype()),
    ];
    let result = n.b.many(op, &[], 1)[0];
    let inside: Vec<SliceRange> =
        padding.iter().zip(x.shape()).map(|(edges, size)| SliceRange::new(&edges.low, size)).collect();
    Ok(if operand.value == x.value { result } else { result.slice(&inside) })
}

/// Each window's first maximum, and the element of `payload` at the same place.
fn at_maximum<'a>(x: Expr<'a>, payload: Expr<'a>, geometry: &Geometry) -> Result<(Expr<'a>, Expr<'a>)> {
    let inside = geometry.taps(x.b.full(DType::Bool, &x.shape(), 1.0), 0)?;
    let taps = geometry.taps(x, 0)?.into_iter().zip(geometry.taps(payload, 0)?).zip(inside);
    let best = taps.reduce(|((best, carried), found), ((value, payload), inside)| {
        let wins = inside & (!found | value.gt(best));
        ((wins.select(value, best), wins.select(payload, carried)), found | inside)
    });
    best.map(|best| best.0).ok_or_else(|| error!(Invalid, "the window is empty"))
}

fn dilation(n: Site) -> Result<Expr> {
    let [x, filter] = n.inputs();
    let [Dim::Static(rows), Dim::Static(columns), _] = filter.dims()? else {
        bail!(Unsupported, "the filter's shape is dynamic")
    };
    let geometry = Geometry::new(
        n,
        &x.shape(),
        vec![1, rows, columns, 1],
        n.ints("strides")?.to_vec(),
        n.ints("rates")?.to_vec(),
    )?;
    let least = if x.dtype().is_float() {
        x.like(-crate::tensor::FloatFormat::of(x.dtype()).max())
    } else {
        Reducer::Max.identity(n.b, x.dtype())
    };
    let inside = geometry.taps(n.b.full(DType::Bool, &x.shape(), 1.0), 0)?;
    let raised = geometry
        .taps(x, 0)?
        .into_iter()
        .zip(0..)
        .map(|(tap, place)| tap + filter.merge_axes(0..2).at(0, Dim::Static(place)));
    Ok(raised.zip(inside).fold(least, |best, (value, inside)| (inside & value.gt(best)).select(value, best)))
}
