//! The geometry of sliding windows.

use super::{Expr, Operand, Padding, SliceRange};
use crate::error::Result;
use crate::ir::Dim;
use crate::limits::MAX_WINDOW_TAPS;

/// A sliding window, with an entry for each axis that it moves along.
#[derive(Clone)]
pub struct Window {
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    /// Only the edges count.
    pub padding: Vec<Padding>,
}

impl Window {
    /// A window that takes single steps, and has one element along all of `rank` axes but `axis`.
    pub fn along(rank: usize, axis: usize, size: i64, padding: Padding) -> Self {
        let ones = vec![1; rank];
        let mut window =
            Self { sizes: ones.clone(), strides: ones.clone(), dilations: ones, padding: vec![Padding::NONE; rank] };
        window.sizes[axis] = size;
        window.padding[axis] = padding;
        window
    }
}

#[derive(Clone, PartialEq)]
pub enum PaddingMode {
    /// None: a window lies wholly inside.
    Valid,
    /// As much as gives a window for each stride. An odd amount has its extra element at the end.
    Same,
    /// What goes before and after each axis.
    Explicit(Vec<Padding>),
}

/// How a window is to slide, with an entry for each axis.
pub struct Sliding {
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: PaddingMode,
}

/// A window over every axis of a shape, and the shape that sliding it gives.
pub struct Geometry {
    pub input: Vec<Dim>,
    pub window: Window,
    pub output: Vec<Dim>,
}

impl Sliding {
    fn require_rank(&self, rank: usize) -> Result<()> {
        for (what, list) in [("window sizes", &self.sizes), ("strides", &self.strides), ("dilations", &self.dilations)]
        {
            let is_sound = list.len() == rank && list.iter().all(|step| (1..=i64::from(i32::MAX)).contains(step));
            ensure!(is_sound, "the {what} {list:?} are not {rank} positive numbers");
        }
        if let PaddingMode::Explicit(edges) = &self.padding {
            ensure!(edges.len() == rank, "the padding is for {} axes, not {rank}", edges.len());
        }
        Ok(())
    }

    /// From a window's first element to its last.
    fn span(&self, axis: usize) -> i64 {
        (self.sizes[axis] - 1) * self.dilations[axis] + 1
    }

    fn edges(&self, axis: usize, size: &Dim) -> Padding {
        match &self.padding {
            PaddingMode::Valid => Padding::NONE,
            PaddingMode::Same => {
                let total = (Dim::Static(self.span(axis) - 1) - (size - 1).floor_mod(self.strides[axis])).greater(0);
                Padding::edges(total.floor_div(2), &total - total.floor_div(2))
            }
            PaddingMode::Explicit(edges) => edges[axis].clone(),
        }
    }

    fn window_count(&self, axis: usize, size: &Dim, edges: &Padding) -> Result<Dim> {
        let span = self.span(axis);
        let count = match self.padding {
            PaddingMode::Same => size.ceil_div(self.strides[axis]),
            _ => (size + &edges.low + &edges.high - span).floor_div(self.strides[axis]) + 1,
        };
        // TensorFlow divides towards zero here, so a window that overhangs by under two strides gives none.
        ensure!(count.range().1 >= -1, "a window of {span} does not fit an axis of {size}");
        Ok(count.greater(0))
    }
}

impl Geometry {
    pub fn new(input: &[Dim], sliding: Sliding) -> Result<Self> {
        sliding.require_rank(input.len())?;
        let mut padding = vec![];
        let mut output = vec![];
        for (axis, size) in input.iter().enumerate() {
            let edges = sliding.edges(axis, size);
            output.push(sliding.window_count(axis, size, &edges)?);
            padding.push(edges);
        }
        let Sliding { sizes, strides, dilations, .. } = sliding;
        Ok(Self { input: input.to_vec(), window: Window { sizes, strides, dilations, padding }, output })
    }

    /// For each place in the window, in row-major order, the elements of `x` that it passes over.
    pub fn taps<'a>(&self, x: Expr<'a>, fill: impl Operand<'a>) -> Result<Vec<Expr<'a>>> {
        let Window { sizes, strides, dilations, padding } = &self.window;
        let count = sizes.iter().fold(1i64, |count, &size| count.saturating_mul(size));
        if count > MAX_WINDOW_TAPS {
            bail!(Limit, "a window of {count} elements is over the limit of {MAX_WINDOW_TAPS}");
        }
        let padded = x.pad(fill, padding);
        let tap = |place: i64| {
            if self.output.iter().any(|count| count.is(0)) {
                return x.b.full(x.dtype(), &self.output, 0.0);
            }
            let range = |axis: usize| {
                let start =
                    Dim::Static(place / sizes[axis + 1..].iter().product::<i64>() % sizes[axis] * dilations[axis]);
                let count = self.output[axis].clone();
                let start = count.if_zero(0, start);
                SliceRange { limit: &start + self.strided_output(axis), start, stride: strides[axis].into(), count }
            };
            padded.slice(&(0..sizes.len()).map(range).collect::<Vec<_>>())
        };
        Ok((0..count).map(tap).collect())
    }

    /// Puts each of [`Geometry::taps`] back where it was taken from, and adds them up.
    pub fn overlaid<'a>(&self, taps: &[Expr<'a>]) -> Expr<'a> {
        let Window { sizes, strides, dilations, padding } = &self.window;
        let put_back = |(place, tap): (i64, &Expr<'a>)| {
            let around = |axis: usize| {
                let start = place / sizes[axis + 1..].iter().product::<i64>() % sizes[axis] * dilations[axis];
                let low = -&padding[axis].low + start;
                let high = &self.input[axis] - self.strided_output(axis) - &low;
                Padding { low, high, interior: (strides[axis] - 1).into() }
            };
            tap.pad(0, &(0..sizes.len()).map(around).collect::<Vec<_>>()).assume_shape(&self.input)
        };
        // A window has at least one place.
        (0..).zip(taps).map(put_back).reduce(|sum, tap| sum + tap).unwrap_or(taps[0])
    }

    /// The padding that makes a window over the strided-out output cover the input again.
    pub(super) fn transposed_padding(&self, axis: usize) -> Padding {
        let Window { sizes, strides, dilations, padding } = &self.window;
        let reach = (sizes[axis] - 1) * dilations[axis];
        let low = -&padding[axis].low + reach;
        let high = &self.input[axis] + reach - self.strided_output(axis) - &low;
        Padding { low, high, interior: (strides[axis] - 1).into() }
    }

    /// The output's length with its strides' gaps put back.
    pub(super) fn strided_output(&self, axis: usize) -> Dim {
        ((&self.output[axis] - 1) * self.window.strides[axis] + 1).greater(0)
    }
}
