//! Resizing images from each pixel's nearest neighbours, one axis at a time.
//!
//! Positions are `float32`, and are rounded as in TensorFlow's kernels.

use super::common::*;
use super::strict::{Strict, strict};

pub const RULES: &[Rule] = &[
    one("ResizeNearestNeighbor", |n| {
        let axes = Axis::both(n, Alignment::of(n)?)?;
        Ok(axes.iter().rfold(n.input(0), |x, axis| x.take(axis.index, axis.nearest())))
    }),
    one("ResizeBilinear", |n| Ok(bilinear(n.input(0).convert(DType::F32), &Axis::both(n, Alignment::of(n)?)?))),
    one("ResizeBicubic", |n| Ok(bicubic(n.input(0).convert(DType::F32), &Axis::both(n, Alignment::of(n)?)?))),
    one("ResizeNearestNeighborGrad", |n| {
        gradient(n, &n.sizes(1)?, |axis| vec![Tap { source: axis.nearest(), weight: n.input(0).like(1) }])
    }),
    one("ResizeBilinearGrad", |n| {
        let sums = gradient(n, &image_sizes(n.input(1))?, |axis| {
            let Neighbours { lower, upper, share } = axis.neighbours();
            vec![Tap { source: lower, weight: 1.0 - share }, Tap { source: upper, weight: share }]
        });
        Ok(sums?.convert(n.input(1).dtype()))
    }),
    one("ResizeBicubicGrad", |n| {
        let sums = gradient(n, &image_sizes(n.input(1))?, |axis| axis.cubic_taps().into());
        Ok(sums?.convert(n.input(1).dtype()))
    }),
];

/// Which points of the input and the output coincide.
#[derive(Clone, Copy, PartialEq)]
pub enum Alignment {
    /// The first pixels.
    Origins,
    /// The first pixels, and the last ones.
    Corners,
    /// The images' edges, half a pixel further out.
    Edges,
}

impl Alignment {
    pub fn of(n: Site) -> Result<Self> {
        let corners = n.bool(if n.has("resize_align_corners") { "resize_align_corners" } else { "align_corners" })?;
        match (corners, n.has("half_pixel_centers") && n.bool("half_pixel_centers")?) {
            (false, false) => Ok(Self::Origins),
            (true, false) => Ok(Self::Corners),
            (false, true) => Ok(Self::Edges),
            (true, true) => bail!(Invalid, "`align_corners` and `half_pixel_centers` are both true"),
        }
    }
}

/// The height and the width.
pub fn image_sizes(images: Expr) -> Result<[Dim; 2]> {
    let [_, height, width, _] = images.dims()?;
    Ok([height, width])
}

/// The height and the width that input 1 asks for.
pub fn requested_sizes(n: Site) -> Result<[Dim; 2]> {
    n.sizes(1)?.try_into().map_err(|_| error!(Invalid, "`size` needs 2 numbers"))
}

/// How one axis's output indices map to input positions.
pub struct Axis<'a> {
    pub index: usize,
    from: Dim,
    to: Dim,
    /// The output indices, as floats.
    pub targets: Strict<'a>,
    pub scale: Expr<'a>,
    alignment: Alignment,
}

/// For each output index, an input index and its weight.
struct Tap<'a> {
    source: Expr<'a>,
    weight: Expr<'a>,
}

/// The input indices around each position.
struct Neighbours<'a> {
    lower: Expr<'a>,
    upper: Expr<'a>,
    /// The weight of `upper`.
    share: Expr<'a>,
}

impl<'a> Axis<'a> {
    fn new(n: Site<'a>, index: usize, from: Dim, to: Dim, alignment: Alignment) -> Self {
        let inset = if alignment == Alignment::Corners { (&to - 2).if_negative(0, 1) } else { Dim::ZERO };
        let scale = *(strict(n.b.size(&(&from - &inset), DType::F32)) / (&to - inset));
        Self { index, from, targets: strict(n.b.range(DType::F32, &to)), to, scale, alignment }
    }

    /// The rows and the columns, from the images of input 0 to the size in input 1.
    pub fn both(n: Site<'a>, alignment: Alignment) -> Result<[Self; 2]> {
        let [height, width] = image_sizes(n.input(0))?;
        let [rows, columns] = requested_sizes(n)?;
        Ok([Self::new(n, 1, height, rows, alignment), Self::new(n, 2, width, columns, alignment)])
    }

    fn positions(&self) -> Strict<'a> {
        match self.alignment {
            Alignment::Edges => (self.targets + 0.5) * self.scale - 0.5,
            _ => self.targets * self.scale,
        }
    }

    fn clamped(&self, position: Expr<'a>) -> Expr<'a> {
        position.convert(DType::I32).clamp(0, &self.from - 1)
    }

    fn nearest(&self) -> Expr<'a> {
        self.clamped(match self.alignment {
            Alignment::Origins => self.positions().floor(),
            Alignment::Corners => self.positions().round_away(),
            Alignment::Edges => ((self.targets + 0.5) * self.scale).floor(),
        })
    }

    fn neighbours(&self) -> Neighbours<'a> {
        let position = self.positions();
        Neighbours {
            lower: self.clamped(position.floor()),
            upper: self.clamped(position.ceil()),
            share: *(position - position.floor()),
        }
    }

    /// The four indices around each position.
    fn cubic_taps(&self) -> [Tap<'a>; 4] {
        /// TensorFlow reads the weights from a table of this many steps.
        const STEPS: i32 = 1024;
        let position = self.positions();
        let offset = (*(position - position.floor()) * STEPS).round_even() / STEPS;
        let drops_outside = self.alignment == Alignment::Edges;
        let taps = [-1, 0, 1, 2].map(|step| {
            let source = position.floor() + step;
            let distance = (offset - step).abs();
            let weight = if drops_outside {
                (source.ge(0) & source.lt(&self.from)).select(cubic(distance, -0.5), 0)
            } else {
                cubic(distance, -0.75)
            };
            Tap { source: self.clamped(source), weight }
        });
        if !drops_outside {
            return taps;
        }
        let total = taps[1..].iter().fold(taps[0].weight, |total, tap| total + tap.weight);
        taps.map(|tap| Tap { weight: tap.weight / total, ..tap })
    }
}

/// Whether both sizes stay. TensorFlow then copies the image, where a weight of 0 would turn an infinity into NaN.
fn is_copy<'a>([rows, columns]: &[Axis<'a>; 2]) -> Expr<'a> {
    let b = rows.scale.b;
    let stays = |axis: &Axis| match axis.from.equals(&axis.to) {
        Some(known) => b.int(DType::Bool, known.into()),
        None => b.size(&axis.from, DType::I64).eq(&axis.to),
    };
    stays(rows) & stays(columns)
}

pub fn bilinear<'a>(images: Expr<'a>, axes: &[Axis<'a>; 2]) -> Expr<'a> {
    axes.iter().rfold(images, |x, axis| {
        let Neighbours { lower, upper, share } = axis.neighbours();
        let [lower, upper] = [lower, upper].map(|sources| x.take(axis.index, sources));
        let share = share.convert(x.dtype()).along(&lower.shape(), axis.index);
        is_copy(axes).select(lower, lower + (upper - lower) * share)
    })
}

/// Keys's cubic with the slope `a` at distance 1, for distances up to 2.
pub fn cubic(distance: Expr, a: f64) -> Expr {
    let d = strict(distance);
    let near = (d * (a + 2.0) - (a + 3.0)) * d * d + 1;
    d.le(1).select(*near, ((d * a - 5.0 * a) * d + 8.0 * a) * d - 4.0 * a)
}

fn bicubic<'a>(images: Expr<'a>, axes: &[Axis<'a>; 2]) -> Expr<'a> {
    axes.iter().rfold(images, |x, axis| {
        let terms = axis.cubic_taps().map(|tap| {
            let pixels = x.take(axis.index, tap.source);
            pixels * tap.weight.along(&pixels.shape(), axis.index)
        });
        terms[0] + terms[1] + terms[2] + terms[3]
    })
}

/// Adds each pixel of input 0 to the pixels, in an image of `sizes`, that it was made from.
fn gradient<'a>(n: Site<'a>, sizes: &[Dim], taps: impl Fn(&Axis<'a>) -> Vec<Tap<'a>>) -> Result<Expr<'a>> {
    ensure!(sizes.len() == 2, "`size` needs 2 numbers");
    let mut x = n.input(0);
    for (index, size) in (1..).zip(sizes) {
        let axis = Axis::new(n, index, size.clone(), x.dim(index), Alignment::of(n)?);
        let mut shape = x.dims::<4>()?;
        shape[index] = size.clone();
        x = taps(&axis).iter().fold(n.b.full(x.dtype(), &shape, 0.0), |sums, tap| {
            sums.put(index, tap.source, x * tap.weight.along(&x.shape(), index), Some(Reducer::Sum))
        });
    }
    Ok(x)
}
