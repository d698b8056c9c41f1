//! Resizing images with a filter whose width depends on the scale.
//!
//! Each output pixel reads the same span of input pixels as in TensorFlow. A product with a matrix of all the weights
//! would be simpler, but its zeros would spread one NaN or infinity over the image.

use std::f64::consts::PI;

use super::common::*;
use super::resize::{Alignment, Axis, cubic, image_sizes, requested_sizes};
use super::strict::strict;

pub const RULES: &[Rule] = &[
    one("ResizeArea", |n| Ok(Axis::both(n, Alignment::of(n)?)?.iter().fold(n.input(0).convert(DType::F32), area))),
    one("ScaleAndTranslate", |n| {
        let filters = Filter::both(n, image_sizes(n.input(0))?, requested_sizes(n)?)?;
        Ok(filters.iter().fold(n.input(0).convert(DType::F32), |x, filter| filter.apply(x)))
    }),
    one("ScaleAndTranslateGrad", |n| {
        let filters = Filter::both(n, image_sizes(n.input(1))?, image_sizes(n.input(0))?)?;
        Ok(filters.iter().fold(n.input(0), |x, filter| filter.apply_transposed(x)))
    }),
];

/// Adds `term(tap)` to `zeros` for each `int32` below `count`.
fn sum_of_taps<'a>(count: Expr<'a>, zeros: Expr<'a>, term: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    /// More taps than this are a loop, which keeps the module small.
    const MOST_UNROLLED: i64 = 16;
    let first = count.like(0);
    match count.as_int() {
        Some(count @ ..=MOST_UNROLLED) => (0..count).fold(zeros, |sum, tap| sum + term(first.like(tap))),
        _ => {
            let step = |[tap, sum]: [Expr<'a>; 2]| [tap + 1, sum + term(tap)];
            let [_, sum] = count.b.while_loop([first, zeros], |[tap, _]| tap.lt(count), step);
            sum
        }
    }
}

/// For each output index, the input indices `first..end` along one axis.
struct Spans<'a> {
    axis: usize,
    first: Expr<'a>,
    end: Expr<'a>,
}

impl<'a> Spans<'a> {
    fn longest(&self) -> Expr<'a> {
        (self.end - self.first).reduce_all(Reducer::Max)
    }

    /// Sums each span of `x`. `weight` is given one input index for each output index.
    fn weighted_sum(&self, x: Expr<'a>, weight: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
        let mut shape = x.shape();
        // A builder that has failed gives scalars.
        if let Some(size) = shape.get_mut(self.axis) {
            *size = self.first.dim(0);
        }
        sum_of_taps(self.longest(), x.b.full(x.dtype(), &shape, 0.0), |tap| {
            let sources = self.first + tap;
            // An index beyond the image stands for the last pixel.
            let pixels = x.take(self.axis, sources.min(x.dim(self.axis) - 1));
            sources.lt(self.end).along(&shape, self.axis).select(pixels * weight(sources).along(&shape, self.axis), 0)
        })
    }
}

/// Averages the input over the interval that each output pixel covers.
fn area<'a>(x: Expr<'a>, axis: &Axis<'a>) -> Expr<'a> {
    let starts = *(axis.targets * axis.scale);
    let ends = *((axis.targets + 1) * axis.scale);
    let first = starts.floor().convert(DType::I32);
    // Aligning the corners of a single pixel makes the scale 0, and the interval a point.
    let is_point = axis.scale.eq(0);
    let spans = Spans { axis: axis.index, first, end: ends.ceil().convert(DType::I32).max(first + 1) };
    spans.weighted_sum(x, |sources| {
        let cells = sources.convert(DType::F32);
        ((ends.min(cells + 1) - starts.max(cells)) / axis.scale).replace_where(is_point, 1)
    })
}

#[derive(Clone, Copy)]
enum Kernel {
    Lanczos { radius: f64 },
    Gaussian,
    Box,
    Triangle,
    KeysCubic,
    MitchellCubic,
}

impl Kernel {
    fn of(n: Site) -> Result<Self> {
        Ok(match &*n.string("kernel_type")?.to_lowercase() {
            "lanczos1" => Self::Lanczos { radius: 1.0 },
            "lanczos3" => Self::Lanczos { radius: 3.0 },
            "lanczos5" => Self::Lanczos { radius: 5.0 },
            "gaussian" => Self::Gaussian,
            "box" => Self::Box,
            "triangle" => Self::Triangle,
            "keyscubic" => Self::KeysCubic,
            "mitchellcubic" => Self::MitchellCubic,
            other => bail!(Unsupported, "`kernel_type` is \"{other}\""),
        })
    }

    /// How far TensorFlow reads, which for a box is beyond its weights.
    fn radius(self) -> f64 {
        match self {
            Self::Lanczos { radius } => radius,
            Self::Gaussian => 1.5,
            Self::Box | Self::Triangle => 1.0,
            Self::KeysCubic | Self::MitchellCubic => 2.0,
        }
    }

    /// Near a root, the weight's sign decides which infinity a pixel gives, so the arithmetic is strict.
    fn weight(self, distance: Expr) -> Expr {
        let d = strict(distance);
        match self {
            Self::Lanczos { radius } => {
                let waves = (d * PI).sin() * (d * PI / radius).sin();
                (waves * radius / (d * PI).square()).replace_where(d.le(1e-3), 1).replace_where(d.gt(radius), 0)
            }
            Self::Gaussian => d.lt(1.5).select((d.square() * -2).exp(), 0),
            Self::Box => d.lt(0.5).convert(DType::F32).replace_where(d.eq(0.5), 0.5),
            Self::Triangle => (1.0 - d).max(0),
            Self::KeysCubic => d.lt(2).select(cubic(distance, -0.5), 0),
            Self::MitchellCubic => {
                let near = (d * (7.0 / 6.0) - 2) * d * d + 8.0 / 9.0;
                let far = ((d * (-7.0 / 18.0) + 2) * d - 10.0 / 3.0) * d + 16.0 / 9.0;
                d.lt(1).select(*near, d.lt(2).select(*far, 0))
            }
        }
    }
}

/// What `ScaleAndTranslate` does along one axis. The vectors have an entry for each output index.
struct Filter<'a> {
    kernel: Kernel,
    input_size: Dim,
    /// Where in the input each output pixel lies.
    centres: Expr<'a>,
    /// How many times wider the kernel is made, against aliasing.
    stretch: Expr<'a>,
    /// The pixels within the kernel's reach. The span is empty for a centre outside the image.
    reached: Spans<'a>,
}

impl<'a> Filter<'a> {
    fn both(n: Site<'a>, [height, width]: [Dim; 2], [rows, columns]: [Dim; 2]) -> Result<[Self; 2]> {
        n.check(n.input(2).gt(0), "a scale is not positive");
        Ok([Self::new(n, 1, height, &rows)?, Self::new(n, 2, width, &columns)?])
    }

    fn new(n: Site<'a>, axis: usize, input_size: Dim, output_size: &Dim) -> Result<Self> {
        let [scale, shift] = [2, 3].map(|position| n.input(position).at(0, axis as i64 - 1));
        let step = 1.0 / strict(scale);
        let centres = (strict(n.b.range(DType::F32, output_size)) + 0.5) * step - step * shift;
        let stretch = if n.bool("antialias")? { step.max(1) } else { step.like(1) };
        let kernel = Kernel::of(n)?;
        let reach = strict(stretch) * kernel.radius();
        let index = |position: Expr<'a>| position.clamp(0, &input_size - 1).convert(DType::I32);
        let is_inside = centres.ge(0) & centres.le(&input_size);
        let first = is_inside.select(index((centres - reach - 0.5).ceil()), 0);
        let end = is_inside.select(index((centres + reach - 0.5).floor()) + 1, 0);
        Ok(Self { kernel, input_size, centres: *centres, stretch, reached: Spans { axis, first, end } })
    }

    fn raw_weight(&self, sources: Expr<'a>) -> Expr<'a> {
        let distance =
            ((strict(sources.convert(DType::F32)) + 0.5 - self.centres) * (1.0 / strict(self.stretch))).abs();
        (sources.ge(self.reached.first) & sources.lt(self.reached.end)).select(self.kernel.weight(distance), 0)
    }

    /// What makes each output pixel's weights sum to 1, or 0 if they cancel.
    fn normaliser(&self) -> Expr<'a> {
        let least_total = 1000.0 * f64::from(f32::MIN_POSITIVE);
        let zeros = self.centres.full_like(0);
        let total = sum_of_taps(self.reached.longest(), zeros, |tap| self.raw_weight(self.reached.first + tap));
        total.abs().ge(least_total).select(1.0 / total, 0)
    }

    fn apply(&self, x: Expr<'a>) -> Expr<'a> {
        // TensorFlow reads the same number of pixels for every output, with weights of 0 where that is too many.
        let width = ((self.stretch * self.kernel.radius()).ceil() * 2 + 1).min(&self.input_size).convert(DType::I32);
        let read = Spans { end: (self.reached.first + width).min(&self.input_size), ..self.reached };
        let normaliser = self.normaliser();
        read.weighted_sum(x, |sources| self.raw_weight(sources) * normaliser)
    }

    fn apply_transposed(&self, gradient: Expr<'a>) -> Expr<'a> {
        let output_size = self.centres.dim(0);
        let grid = [self.input_size.clone(), output_size.clone()];
        let weights = self.raw_weight(gradient.b.iota(DType::I32, &grid, 0)) * self.normaliser();
        // Each input pixel's span starts at the first output that it has weight in, and all are as long as the longest.
        let outputs = gradient.b.iota(DType::I32, &grid, 1);
        let end = weights.ne(0).select(outputs + 1, 0).reduce(Reducer::Max, &[1]);
        let first = weights.ne(0).select(outputs, &output_size).reduce(Reducer::Min, &[1]).min(end);
        let weighed = Spans { axis: self.reached.axis, first, end };
        let read = Spans { end: (first + weighed.longest()).min(&output_size), ..weighed };
        read.weighted_sum(gradient, |outputs| weights.take_along(1, outputs.unsqueeze(1)).squeeze(1))
    }
}
