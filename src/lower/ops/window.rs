//! The geometry of TensorFlow's sliding windows.

use super::common::*;
use crate::ir::builder::{Operand, Padding, SliceRange, Window};
use crate::limits::MAX_WINDOW_TAPS;

/// A window over every axis of a tensor, and the shape that sliding it gives.
pub struct Geometry {
    pub window: Window,
    pub output: Vec<Dim>,
}

/// The position of the channel axis, as the node's `data_format` has it.
pub fn channel_axis(n: Site, rank: usize) -> Result<usize> {
    let formats = ["NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW", "CHANNELS_FIRST"];
    ensure!(rank >= 2, "the input has rank {rank}");
    Ok(if n.has("data_format") && n.choice("data_format", &formats)? >= 3 { 1 } else { rank - 1 })
}

/// A list attribute with an entry for each axis; all ones if it is absent or empty.
pub fn per_axis(n: Site, name: &str, rank: usize) -> Result<Vec<i64>> {
    let given = if n.has(name) { n.ints(name)? } else { &[] };
    Ok(if given.is_empty() { vec![1; rank] } else { given.to_vec() })
}

#[derive(Clone, Copy, PartialEq)]
enum PaddingMode<'a> {
    Valid,
    Same,
    /// How much goes before and after each axis.
    Explicit(&'a [i64]),
}

impl<'a> PaddingMode<'a> {
    fn of(n: Site<'a>, rank: usize) -> Result<Self> {
        // A `Pad` that was fused into a 3-D convolution leaves its amounts here, and `padding` at `VALID`.
        let fused = if n.has("padding_list") { n.ints("padding_list")? } else { &[] };
        let edges = match n.string("padding")? {
            "VALID" if fused.is_empty() => return Ok(Self::Valid),
            "VALID" => fused,
            other if !fused.is_empty() => bail!(Unsupported, "`padding_list` is set, and `padding` is \"{other}\""),
            "SAME" => return Ok(Self::Same),
            "EXPLICIT" if n.has("explicit_padding") => n.ints("explicit_padding")?,
            "EXPLICIT" => n.ints("explicit_paddings")?,
            other => bail!(Unsupported, "`padding` is \"{other}\""),
        };
        ensure!(edges.len() == 2 * rank, "the explicit padding needs {} entries", 2 * rank);
        Ok(Self::Explicit(edges))
    }
}

impl Geometry {
    /// Slides a window over `shape`, padded as the node's `padding` says.
    pub fn new(n: Site, shape: &[Dim], sizes: Vec<i64>, strides: Vec<i64>, dilations: Vec<i64>) -> Result<Self> {
        let mode = PaddingMode::of(n, shape.len())?;
        for (what, list) in [("window sizes", &sizes), ("strides", &strides), ("dilations", &dilations)] {
            let is_sound =
                list.len() == shape.len() && list.iter().all(|step| (1..=i64::from(i32::MAX)).contains(step));
            ensure!(is_sound, "the {what} {list:?} are not {} positive numbers", shape.len());
        }
        let (mut padding, mut output) = (vec![], vec![]);
        for (axis, size) in shape.iter().enumerate() {
            let (span, stride) = ((sizes[axis] - 1) * dilations[axis] + 1, strides[axis]);
            let unused = (size - 1).floor_mod(stride) - span;
            if mode == PaddingMode::Same && shape.len() == 5 && unused.range().1 > 0 {
                bail!(
                    Unsupported,
                    "`SAME` with a stride well past a 3-D window, which TensorFlow's CPU kernels then shift"
                );
            }
            let edges = match mode {
                PaddingMode::Valid => Padding::NONE,
                PaddingMode::Same => {
                    let total = (Dim::Static(span - 1) - (size - 1).floor_mod(stride)).greater(0);
                    Padding::edges(total.floor_div(2), &total - total.floor_div(2))
                }
                PaddingMode::Explicit(edges) => Padding::edges(edges[2 * axis], edges[2 * axis + 1]),
            };
            let count = if mode == PaddingMode::Same {
                size.ceil_div(stride)
            } else {
                (size + &edges.low + &edges.high - span).floor_div(stride) + 1
            };
            // TensorFlow divides towards zero here, so a window that overhangs by under two strides gives none.
            ensure!(count.range().1 >= -1, "a window of {span} does not fit an axis of {size}");
            output.push(count.greater(0));
            padding.push(edges);
        }
        Ok(Self { window: Window { sizes, strides, dilations, padding }, output })
    }

    /// A pooling window, from the attributes or, in the `V2` ops, from the last two inputs.
    pub fn of_pool(n: Site, shape: &[Dim]) -> Result<Self> {
        let list = |name, from_end| {
            if n.op.ends_with("V2") { n.const_ints(n.items.len() - from_end) } else { Ok(n.ints(name)?.to_vec()) }
        };
        channel_axis(n, shape.len())?;
        Self::new(n, shape, list("ksize", 2)?, list("strides", 1)?, vec![1; shape.len()])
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

    /// The padding that makes a window over the strided-out output cover `input` again.
    pub fn transposed_padding(&self, axis: usize, input: &Dim) -> Padding {
        let Window { sizes, strides, dilations, padding } = &self.window;
        let reach = (sizes[axis] - 1) * dilations[axis];
        let low = -&padding[axis].low + reach;
        let high = input + reach - self.strided_output(axis) - &low;
        Padding { low, high, interior: (strides[axis] - 1).into() }
    }

    /// The output's length with its strides' gaps put back.
    pub fn strided_output(&self, axis: usize) -> Dim {
        ((&self.output[axis] - 1) * self.window.strides[axis] + 1).greater(0)
    }
}
