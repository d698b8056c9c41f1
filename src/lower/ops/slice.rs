//! Slicing and padding.

use super::common::*;
use crate::ir::builder::{Padding, SliceRange};

pub const RULES: &[Rule] = &[
    one("Slice", slice),
    one("StridedSlice", |n| Ok(Strided::of(n, &n.input(0).shape())?.read(n.input(0))))
        .limits("the strides are constant"),
    one("StridedSliceGrad", |n| {
        let shape = n.sizes(0)?;
        let slice = Strided::of(n, &shape)?;
        n.require_shape(&n.input(4).shape(), &slice.shape, "the gradient does not have the slice's shape")?;
        Ok(slice.spread(n.input(4), &shape))
    })
    .limits("the strides are constant"),
    one("TensorStridedSliceUpdate", |n| assign(n, n.input(0), n.input(4))).limits("the strides are constant"),
    one("Pad", |n| Ok(n.input(0).pad(0, &edges(n, 1)?))),
    one("PadV2", |n| Ok(n.input(0).pad(n.input(2).without_gradient(Intent::Convention), &edges(n, 1)?))),
    one("MirrorPad", |n| mirror_pad(n, n.input(0), 1)),
    one("MirrorPadGrad", mirror_pad_grad),
];

fn slice(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let starts = n.input(1).to_dims()?;
    let sizes = n.input(2).to_dims()?;
    ensure!(starts.len() == x.rank() && sizes.len() == x.rank(), "`begin` and `size` need {} entries", x.rank());
    let mut ranges = vec![];
    for ((start, size), whole) in starts.iter().zip(sizes).zip(x.shape()) {
        let size = n.as_size(&size.if_negative(&whole - start, &size))?;
        n.require_at_least(start, &Dim::ZERO, "the slice starts before the tensor")?;
        n.require_at_least(&whole, &(start + &size), "the slice ends beyond the tensor")?;
        ranges.push(SliceRange::new(start, if size.depends_on_values() { size.within(&whole) } else { size }));
    }
    Ok(x.slice(&ranges))
}

/// A strided slice as reversals, a slice with positive steps, and a reshape.
struct Strided {
    reversed: Vec<usize>,
    ranges: Vec<SliceRange>,
    shape: Vec<Dim>,
}

impl Strided {
    /// Reads the bounds from inputs 1 to 3, and the masks.
    fn of(n: Site, whole: &[Dim]) -> Result<Self> {
        let begins = n.input(1).to_dims()?;
        let ends = n.input(2).to_dims()?;
        let strides = n.const_ints(3)?;
        let count = strides.len();
        ensure!(
            begins.len() == count && ends.len() == count && count < 64,
            "`begin`, `end` and `strides` differ in length"
        );
        let mask = |name| n.int(name).map(|bits| move |entry: usize| bits >> entry & 1 == 1);
        let from_start = mask("begin_mask")?;
        let to_end = mask("end_mask")?;
        let is_ellipsis = mask("ellipsis_mask")?;
        let is_new_axis = mask("new_axis_mask")?;
        let shrinks = mask("shrink_axis_mask")?;
        ensure!((0..count).filter(|&entry| is_ellipsis(entry)).count() <= 1, "there is more than one ellipsis");
        let named = (0..count).filter(|&entry| !is_ellipsis(entry) && !is_new_axis(entry)).count();
        ensure!(named <= whole.len(), "{named} axes are sliced, and the tensor has {}", whole.len());

        let mut slice = Self { reversed: vec![], ranges: vec![], shape: vec![] };
        for entry in 0..count {
            let axis = slice.ranges.len();
            if is_ellipsis(entry) {
                slice.keep(&whole[axis..axis + whole.len() - named]);
            } else if is_new_axis(entry) {
                slice.shape.push(Dim::ONE);
            } else if shrinks(entry) {
                let index = begins[entry].if_negative(&begins[entry] + &whole[axis], &begins[entry]);
                n.require_at_least(&index, &Dim::ZERO, "an index is before the start")?;
                n.require_at_least(&(&whole[axis] - 1), &index, "an index is past the end")?;
                slice.ranges.push(SliceRange::new(index, 1));
            } else {
                let begin = (!from_start(entry)).then_some(&begins[entry]);
                slice.step(&whole[axis], begin, (!to_end(entry)).then_some(&ends[entry]), strides[entry])?;
            }
        }
        slice.keep(&whole[slice.ranges.len()..]);
        Ok(slice)
    }

    fn keep(&mut self, sizes: &[Dim]) {
        self.ranges.extend(sizes.iter().map(|size| SliceRange::new(0, size)));
        self.shape.extend_from_slice(sizes);
    }

    fn step(&mut self, size: &Dim, begin: Option<&Dim>, end: Option<&Dim>, stride: i64) -> Result<()> {
        /// Bounds such as `sys.maxsize` must not overflow; no axis is this long.
        const FAR: i64 = 1 << 40;
        ensure!(stride != 0, "a stride is 0");
        // Going backwards, index i is at -1 - i of the reversed axis, with the usual meaning of negatives.
        let position = |index: &Dim| {
            let index = index.as_static().map_or(index.clone(), |index| index.clamp(-FAR, FAR).into());
            let index = if stride < 0 { -index - 1 } else { index };
            if index.depends_on_values() {
                return index.if_negative(&index + size, &index).within(size);
            }
            index.if_negative(size - size.lesser(-&index), index.lesser(size))
        };
        let start = begin.map_or(Dim::ZERO, position);
        let limit = end.map_or(size.clone(), |end| position(end).greater(&start));
        if stride < 0 {
            self.reversed.push(self.ranges.len());
        }
        let range = SliceRange::strided(start, limit, stride.saturating_abs().min(FAR));
        self.shape.push(range.count.clone());
        self.ranges.push(range);
        Ok(())
    }

    fn read<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        x.reverse(&self.reversed).slice(&self.ranges).reshape(&self.shape)
    }

    /// Zeros of the shape `whole`, with `part` where the slice is.
    fn spread<'a>(&self, part: Expr<'a>, whole: &[Dim]) -> Expr<'a> {
        let counts: Vec<Dim> = self.ranges.iter().map(|range| range.count.clone()).collect();
        let around = |(range, size): (&SliceRange, &Dim)| {
            let interior = &range.stride - 1;
            let span = &range.count + (&range.count - 1).greater(0) * &interior;
            Padding { low: range.start.clone(), high: size - &range.start - span, interior }
        };
        let padding: Vec<Padding> = self.ranges.iter().zip(whole).map(around).collect();
        part.broadcast_to(&self.shape).reshape(&counts).pad(0, &padding).reshape(whole).reverse(&self.reversed)
    }
}

/// `x` with the node's strided slice of it replaced by `value`.
pub fn assign<'a>(n: Site<'a>, x: Expr<'a>, value: Expr<'a>) -> Result<Expr<'a>> {
    let slice = Strided::of(n, &x.shape())?;
    let whole = x.shape();
    // TensorFlow lets the value have extra leading axes of size 1.
    let value = value.reshape_axes(0..value.rank().saturating_sub(slice.shape.len()), &[]);
    if slice.reversed.is_empty() && slice.ranges.iter().all(|range| range.stride.is(1)) {
        let (starts, counts): (Vec<Dim>, Vec<Dim>) =
            slice.ranges.into_iter().map(|range| (range.start, range.count)).unzip();
        return Ok(x.update_slice(value.broadcast_to(&slice.shape).reshape(&counts), &starts));
    }
    Ok(slice.spread(n.b.int(DType::Bool, 1), &whole).select(slice.spread(value, &whole), x))
}

/// An input of pairs: how much goes before and after each axis.
pub fn edges(n: Site, position: usize) -> Result<Vec<Padding>> {
    Ok(Padding::pairs(&n.sizes(position)?))
}

fn edges_of_all_axes(n: Site, x: Expr, position: usize) -> Result<Vec<Padding>> {
    let edges = edges(n, position)?;
    ensure!(edges.len() == x.rank(), "there are paddings for {} axes of {}", edges.len(), x.rank());
    Ok(edges)
}

/// How many elements at the border a mirror leaves out.
fn mirror_offset(n: Site) -> Result<i64> {
    n.choice("mode", &[("SYMMETRIC", 0), ("REFLECT", 1)])
}

pub fn mirror_pad<'a>(n: Site<'a>, mut x: Expr<'a>, position: usize) -> Result<Expr<'a>> {
    let skip = mirror_offset(n)?;
    for (axis, Padding { low, high, .. }) in edges_of_all_axes(n, x, position)?.into_iter().enumerate() {
        for edge in [&low, &high].into_iter().filter(|edge| !edge.is(0)) {
            n.require_at_least(&(x.dim(axis) - skip), edge, "a padding is longer than what it mirrors")?;
        }
        let mirrored = |start: Dim, count: &Dim| (!count.is(0)).then(|| x.narrow(axis, start, count).reverse(&[axis]));
        let parts = [mirrored(skip.into(), &low), Some(x), mirrored(x.dim(axis) - skip - &high, &high)];
        x = n.b.concat(&parts.into_iter().flatten().collect::<Vec<_>>(), axis);
    }
    Ok(x)
}

fn mirror_pad_grad(n: Site) -> Result<Expr> {
    let mut x = n.input(0);
    let skip = mirror_offset(n)?;
    for (axis, Padding { low, high, .. }) in edges_of_all_axes(n, x, 1)?.into_iter().enumerate() {
        let size = x.dim(axis) - &low - &high;
        let folded = |start: Dim, count: &Dim, at: Dim| {
            let padding = Padding::edges(&at, &size - &at - count);
            (!count.is(0)).then(|| x.narrow(axis, start, count).reverse(&[axis]).pad_axis(0, axis, padding))
        };
        let borders = [folded(Dim::ZERO, &low, skip.into()), folded(&low + &size, &high, &size - skip - &high)];
        x = borders.into_iter().flatten().fold(x.narrow(axis, &low, &size), |sum, border| sum + border);
    }
    Ok(x)
}
