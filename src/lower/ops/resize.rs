//! Resizing images, one axis at a time. Positions are `float32`, as in TensorFlow's kernels.

use std::f64::consts::PI;

use super::common::*;

pub const RULES: &[Rule] = &[
    one("ResizeNearestNeighbor", |n| resize(n, n.input(0), |x, axis| Ok(x.take(axis.index, axis.nearest())))),
    one("ResizeBilinear", |n| {
        resize(n, n.input(0).convert(DType::F32), |x, axis| {
            let (lower, upper, share) = axis.linear();
            let (lower, upper) = (x.take(axis.index, lower), x.take(axis.index, upper));
            Ok(lower + (upper - lower) * share.along(&lower.shape(), axis.index))
        })
    }),
    one("ResizeBicubic", |n| resize(n, n.input(0).convert(DType::F32), bicubic)),
    one("ResizeArea", |n| resize(n, n.input(0).convert(DType::F32), area)),
    one("ScaleAndTranslate", |n| resize(n, n.input(0).convert(DType::F32), |x, axis| scale_and_translate(n, x, axis))),
    one("ResizeNearestNeighborGrad", |n| {
        gradient(n, &n.sizes(1)?, |x, zeros, axis| zeros.put(axis.index, axis.nearest(), x, Some(Reducer::Sum)))
    }),
    one("ResizeBilinearGrad", |n| {
        let sums = gradient(n, &[n.input(1).dim(1), n.input(1).dim(2)], |x, zeros, axis| {
            let (lower, upper, share) = axis.linear();
            let share = share.along(&x.shape(), axis.index);
            zeros.put(axis.index, lower, x * (1.0 - share), Some(Reducer::Sum)).put(
                axis.index,
                upper,
                x * share,
                Some(Reducer::Sum),
            )
        });
        Ok(sums?.convert(n.input(1).dtype()))
    }),
];

/// How one axis's output indices map to input positions.
struct Axis<'a> {
    index: usize,
    from: Dim,
    /// The output indices, as floats.
    targets: Expr<'a>,
    scale: Expr<'a>,
    aligns_corners: bool,
    half_pixel: bool,
}

impl<'a> Axis<'a> {
    fn new(n: Site<'a>, index: usize, from: Dim, to: &Dim) -> Result<Self> {
        let flag = |name| Ok::<_, crate::Error>(n.has(name) && n.bool(name)?);
        let (aligns_corners, half_pixel) = (flag("align_corners")?, flag("half_pixel_centers")?);
        ensure!(!(aligns_corners && half_pixel), "`align_corners` and `half_pixel_centers` are both true");
        let inset = if aligns_corners { (to - 2).if_negative(0, 1) } else { Dim::ZERO };
        let scale = n.b.size(&(&from - &inset), DType::F32) / (to - inset);
        Ok(Self { index, from, targets: n.b.range(DType::F32, to), scale, aligns_corners, half_pixel })
    }

    fn positions(&self) -> Expr<'a> {
        if self.half_pixel { (self.targets + 0.5) * self.scale - 0.5 } else { self.targets * self.scale }
    }

    fn clamped(&self, position: Expr<'a>) -> Expr<'a> {
        position.convert(DType::I32).clamp(0, &self.from - 1)
    }

    fn nearest(&self) -> Expr<'a> {
        let position = if self.half_pixel { self.targets + 0.5 } else { self.targets } * self.scale;
        self.clamped(if self.aligns_corners { position.round_away() } else { position.floor() })
    }

    /// The two neighbours, and the second one's share.
    fn linear(&self) -> (Expr<'a>, Expr<'a>, Expr<'a>) {
        let position = self.positions();
        (self.clamped(position.floor()), self.clamped(position.ceil()), position - position.floor())
    }

    /// The input indices, as floats in a row.
    fn sources(&self) -> Expr<'a> {
        self.targets.b.range(DType::F32, &self.from)
    }

    /// Mixes the axis by a matrix with a row for each output index.
    fn mixed(&self, x: Expr<'a>, weights: Expr<'a>) -> Expr<'a> {
        x.dot(weights, [&[], &[]], [&[self.index], &[1]]).move_axis(3, self.index)
    }
}

fn resize<'a>(
    n: Site<'a>,
    mut x: Expr<'a>,
    along: impl Fn(Expr<'a>, &Axis<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    let sizes = n.sizes(1)?;
    ensure!(x.rank() == 4 && sizes.len() == 2, "it takes images of rank 4 and a size of 2 numbers");
    for index in [2, 1] {
        x = along(x, &Axis::new(n, index, x.dim(index), &sizes[index - 1])?)?;
    }
    Ok(x)
}

fn gradient<'a>(
    n: Site<'a>,
    sizes: &[Dim],
    spread: impl Fn(Expr<'a>, Expr<'a>, &Axis<'a>) -> Expr<'a>,
) -> Result<Expr<'a>> {
    let mut x = n.input(0);
    ensure!(x.rank() == 4 && sizes.len() == 2, "it takes images of rank 4 and a size of 2 numbers");
    for index in [1, 2] {
        let mut shape = x.dims::<4>()?;
        shape[index] = sizes[index - 1].clone();
        x = spread(x, n.b.full(x.dtype(), &shape, 0.0), &Axis::new(n, index, shape[index].clone(), &x.dim(index))?);
    }
    Ok(x)
}

/// Keys's cubic with the slope `a` at distance 1, for distances up to 2.
fn cubic(distance: Expr, a: f64) -> Expr {
    let near = (distance * (a + 2.0) - (a + 3.0)) * distance * distance + 1;
    distance.le(1).select(near, ((distance * a - 5.0 * a) * distance + 8.0 * a) * distance - 4.0 * a)
}

fn bicubic<'a>(x: Expr<'a>, axis: &Axis<'a>) -> Result<Expr<'a>> {
    /// TensorFlow reads the weights from a table of this many steps.
    const STEPS: i32 = 1024;
    let position = axis.positions();
    let offset = ((position - position.floor()) * STEPS).round_even() / STEPS;
    let taps = [-1, 0, 1, 2].map(|step| {
        let source = position.floor() + step;
        let weight = cubic((offset - step).abs(), if axis.half_pixel { -0.5 } else { -0.75 });
        (
            axis.clamped(source),
            if axis.half_pixel { (source.ge(0) & source.lt(&axis.from)).select(weight, 0) } else { weight },
        )
    });
    let total = taps[1..].iter().fold(taps[0].1, |total, tap| total + tap.1);
    let terms = taps.map(|(source, weight)| {
        let values = x.take(axis.index, source);
        values * if axis.half_pixel { weight / total } else { weight }.along(&values.shape(), axis.index)
    });
    Ok(terms[0] + terms[1] + terms[2] + terms[3])
}

fn area<'a>(x: Expr<'a>, axis: &Axis<'a>) -> Result<Expr<'a>> {
    let (starts, ends) = ((axis.targets * axis.scale).unsqueeze(1), ((axis.targets + 1) * axis.scale).unsqueeze(1));
    // The last pixel also stands for whatever lies beyond the image.
    let cells = axis.sources();
    let cell_ends = (cells + 1).replace_where(cells.ge(&axis.from - 1), f64::INFINITY);
    let shares = (ends.min(cell_ends) - starts.max(cells)).max(0) / axis.scale;
    // Aligning the corners of a single pixel makes the scale 0.
    Ok(axis.mixed(x, shares.replace_where(axis.scale.eq(0), 1)))
}

fn sampling_kernel<'a>(n: Site<'a>, d: Expr<'a>) -> Result<Expr<'a>> {
    let lanczos = |radius: f64| {
        ((d * PI).sin() * (d * PI / radius).sin() * radius / (d * PI).square())
            .replace_where(d.le(1e-3), 1)
            .replace_where(d.gt(radius), 0)
    };
    Ok(match &*n.string("kernel_type")?.to_lowercase() {
        "lanczos1" => lanczos(1.0),
        "lanczos3" => lanczos(3.0),
        "lanczos5" => lanczos(5.0),
        "gaussian" => d.lt(1.5).select((d.square() * -2).exp(), 0),
        "box" => d.lt(0.5).convert(DType::F32).replace_where(d.eq(0.5), 0.5),
        "triangle" => (1.0 - d).max(0),
        "keyscubic" => d.lt(2).select(cubic(d, -0.5), 0),
        "mitchellcubic" => {
            let far = ((d * (-7.0 / 18.0) + 2) * d - 10.0 / 3.0) * d + 16.0 / 9.0;
            d.lt(1).select((d * (7.0 / 6.0) - 2) * d * d + 8.0 / 9.0, d.lt(2).select(far, 0))
        }
        other => bail!(Unsupported, "`kernel_type` is \"{other}\""),
    })
}

fn scale_and_translate<'a>(n: Site<'a>, x: Expr<'a>, axis: &Axis<'a>) -> Result<Expr<'a>> {
    let [scale, shift] = [2, 3].map(|position| n.input(position).at(0, axis.index as i64 - 1));
    let step = 1.0 / scale;
    let centres = ((axis.targets + 0.5) * step - step * shift).unsqueeze(1);
    let distances = (axis.sources() + 0.5 - centres).abs();
    let weights = sampling_kernel(n, if n.bool("antialias")? { distances * (1.0 / step.max(1)) } else { distances })?;
    let total = weights.reduce_keep(Reducer::Sum, &[1]);
    let is_usable = total.abs().ge(1000.0 * f64::from(f32::MIN_POSITIVE)) & centres.ge(0) & centres.le(&axis.from);
    Ok(axis.mixed(x, is_usable.select(weights / total, 0)))
}
