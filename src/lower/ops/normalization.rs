//! Batch and local response normalisation.

use super::common::*;
use super::precision::{in_float32, widened};
use super::reduce::mean;
use super::window::channel_axis;
use crate::ir::axes::other_axes;
use crate::ir::builder::{Padding, Window};

pub const RULES: &[Rule] = &[
    many("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm),
    many("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", |n| batch_norm_gradient(n, n.input(0))),
    one("BatchNormWithGlobalNormalization", |n| {
        let [x, mean, variance, offset, scale] = n.inputs();
        let scale = if n.bool("scale_after_normalization")? { scale } else { scale.like(1) };
        Ok(normalise(x, x.axis(-1)?, [scale, offset, mean, variance], n.number("variance_epsilon")?))
    }),
    one("LRN", |n| {
        local_energy(n, n.input(0))
            .and_then(|energy| Ok((widened(n.input(0)) * energy.pow(-n.number("beta")?)).convert(n.input(0).dtype())))
    }),
    one("LRNGrad", |n| {
        let [gradient, x, y] = n.inputs().map(widened);
        let energy = local_energy(n, x)?;
        let beta = n.number("beta")?;
        let through_neighbours = x * neighbours(n, gradient * y / energy)? * (-2.0 * n.number("alpha")? * beta);
        Ok((gradient * energy.pow(-beta) + through_neighbours).convert(n.input(0).dtype()))
    }),
];

pub fn normalise<'a>(
    x: Expr<'a>,
    channel: usize,
    [scale, offset, mean, variance]: [Expr<'a>; 4],
    epsilon: f64,
) -> Expr<'a> {
    in_float32(x, |x| {
        let spread = |vector: Expr<'a>| vector.convert(x.dtype()).along(&x.shape(), channel);
        (x - spread(mean)) * spread((variance + epsilon).rsqrt() * scale) + spread(offset)
    })
}

/// The channel axis, and the others.
fn axes(n: Site, x: Expr) -> Result<(usize, Vec<usize>)> {
    let channel = channel_axis(n, x.rank())?;
    Ok((channel, other_axes(x.rank(), &[&[channel]])))
}

pub fn batch_norm(n: Site) -> Result<Vec<Expr>> {
    let [x, scale, offset, old_mean, old_variance] = n.inputs();
    // In TensorFlow the statistics neither get a gradient nor pass one on.
    let [old_mean, old_variance] = [old_mean, old_variance].map(|given| given.without_gradient(Intent::Convention));
    let (channel, others) = axes(n, x)?;
    let epsilon = n.number("epsilon")?;
    if !n.bool("is_training")? {
        for statistic in [old_mean, old_variance] {
            n.require_shape(&statistic.shape(), &scale.shape(), "the statistics do not fit the channels")?;
        }
    }
    let mut used = [old_mean, old_variance];
    let mut running = [old_mean, old_variance];
    if n.bool("is_training")? {
        let wide = x.convert(scale.dtype());
        let average = mean(wide, &others);
        used = [average, mean((wide - average.along(&x.shape(), channel)).square(), &others)];
        let count = others.iter().fold(Dim::ONE, |count, &axis| count * x.dim(axis));
        let fresh = [average, used[1] * (scale.like(&count) / (&count - 1).greater(1))];
        let rate = n.number("exponential_avg_factor")?;
        running = [0, 1]
            .map(|which| if rate == 1.0 { fresh[which] } else { running[which] * (1.0 - rate) + fresh[which] * rate });
    }
    let y = normalise(x, channel, [scale, offset, used[0], used[1]], epsilon);
    let statistics =
        [running, used].concat().into_iter().map(|statistic| statistic.without_gradient(Intent::Convention));
    Ok([y].into_iter().chain(statistics).chain([scale.like(0)]).take(n.output_types()?.len()).collect())
}

pub fn batch_norm_gradient<'a>(n: Site<'a>, gradient: Expr<'a>) -> Result<Vec<Expr<'a>>> {
    let [_, x, scale, average, variance] = n.inputs().map(widened);
    let gradient = widened(gradient);
    let (channel, others) = axes(n, x)?;
    let spread = |vector| Expr::along(vector, &x.shape(), channel);
    let [mut average, mut variance] = [average, variance].map(|given| given.without_gradient(Intent::Convention));
    if n.bool("is_training")? {
        // TensorFlow differentiates this op as if it had computed the statistics itself.
        let share = |gradient| spread(gradient) / others.iter().fold(Dim::ONE, |count, &axis| count * x.dim(axis));
        variance =
            variance.with_gradient(Intent::Convention, x, |gradient| share(gradient) * (x - spread(average)) * 2);
        average = average.with_gradient(Intent::Convention, x, share);
    }
    let centred = x - spread(average);
    let precision = (variance + n.number("epsilon")?).rsqrt();
    let mut direction = gradient;
    if n.bool("is_training")? {
        direction = gradient
            - spread(mean(gradient, &others))
            - centred * spread(mean(gradient * centred, &others) * precision.square());
    }
    let unused = n.b.full(scale.dtype(), &[Dim::ZERO], 0.0);
    let of_input = (direction * spread(scale * precision)).convert(n.input(0).dtype());
    Ok(vec![of_input, (gradient * centred).sum(&others) * precision, gradient.sum(&others), unused, unused])
}

/// Sums over the channels within `depth_radius`.
fn neighbours<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let last = x.axis(-1)?;
    let radius = n.int("depth_radius")?;
    ensure!((0..=i64::from(i32::MAX)).contains(&radius), "`depth_radius` is {radius}");
    let radius = radius.min(x.dim(last).range().1);
    let window = Window::along(x.rank(), last, 2 * radius + 1, Padding::edges(radius, radius));
    Ok(x.reduce_window(Reducer::Sum, &window).assume_shape(&x.shape()))
}

fn local_energy<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(neighbours(n, widened(x).square())? * n.number("alpha")? + n.number("bias")?)
}
