//! Values as strided views of buffers, so that reshapes, transposes, broadcasts and slices cost nothing.

use crate::ir::axes::pick;
use crate::tensor::DType;

/// A buffer of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub usize);

/// Offsets and strides count elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub slot: Slot,
    pub dtype: DType,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

pub fn dense_strides(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

impl View {
    pub fn dense(slot: Slot, dtype: DType, shape: &[usize]) -> Self {
        Self { slot, dtype, offset: 0, shape: shape.to_vec(), strides: dense_strides(shape) }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.count() * self.dtype.size()
    }

    pub fn axes(&self) -> Axes {
        Axes::merged(self.shape.iter().copied().zip(self.strides.iter().copied()))
    }

    /// Whether the elements follow one another in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.count() <= 1 || self.axes().single_stride() == Some(1)
    }

    /// The view whose axis `i` is this one's axis `axes[i]`.
    pub fn select(&self, axes: &[usize]) -> Self {
        Self { shape: pick(&self.shape, axes), strides: pick(&self.strides, axes), ..*self }
    }

    /// This view's axis `i` becomes the axis `axes[i]` of `shape`, and repeats along the others.
    pub fn broadcast(&self, shape: &[usize], axes: &[usize]) -> Self {
        let mut strides = vec![0; shape.len()];
        for (from, &to) in axes.iter().enumerate().filter(|(from, _)| self.shape[*from] != 1) {
            strides[to] = self.strides[from];
        }
        Self { shape: shape.to_vec(), strides, ..*self }
    }

    /// The box of this shape from `starts` on, taking every `steps`th element.
    pub fn slice(&self, starts: &[usize], steps: &[usize], shape: &[usize]) -> Self {
        let skipped: usize = starts.iter().zip(&self.strides).map(|(start, stride)| start * stride).sum();
        let stride = |axis: usize| if shape[axis] > 1 { self.strides[axis] * steps[axis] } else { 0 };
        let strides = (0..shape.len()).map(stride).collect();
        Self { offset: self.offset + skipped, shape: shape.to_vec(), strides, ..*self }
    }

    /// `None` if no strides give the elements in this shape. The view must not be empty.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        let mut left = self.axes();
        let mut strides = vec![0; shape.len()];
        for (axis, &size) in shape.iter().enumerate().rev() {
            (left, strides[axis]) = left.split(size)?;
        }
        Some(Self { shape: shape.to_vec(), strides, ..*self })
    }
}

/// The sizes and strides of nested loops, outermost first, with as few loops as can be.
#[derive(Clone, Debug, Default)]
pub struct Axes(Vec<(usize, usize)>);

impl Axes {
    pub fn merged(axes: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut merged: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in axes.into_iter().filter(|&(size, _)| size != 1) {
            match merged.last_mut() {
                Some((outer_size, outer_stride)) if *outer_stride == size * stride => {
                    *outer_size *= size;
                    *outer_stride = stride;
                }
                _ => merged.push((size, stride)),
            }
        }
        Self(merged)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|(size, _)| size).product()
    }

    /// The size and stride of the innermost loop.
    pub fn innermost(&self) -> (usize, usize) {
        self.0.last().copied().unwrap_or((1, 1))
    }

    /// The stride of the innermost loop.
    pub fn inner_stride(&self) -> usize {
        self.innermost().1
    }

    pub fn single_stride(&self) -> Option<usize> {
        (self.0.len() <= 1).then(|| self.inner_stride())
    }

    /// The loops around runs of `length` evenly spaced elements, and that spacing.
    pub fn split(&self, length: usize) -> Option<(Self, usize)> {
        let (size, stride) = self.innermost();
        let outer = self.0[..self.0.len().saturating_sub(1)].iter().copied();
        size.is_multiple_of(length).then(|| (Self::merged(outer.chain([(size / length, stride * length)])), stride))
    }

    /// The offset of the `index`th element.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        self.run(index).0
    }

    /// The offset of the `index`th element, and how many there are from it to the end of the innermost loop.
    #[inline]
    pub fn run(&self, index: usize) -> (usize, usize) {
        let [(_, outermost), ref middle @ .., (size, stride)] = self.0[..] else {
            let (size, stride) = self.innermost();
            return (index * stride, size - index);
        };
        let mut offset = index % size * stride;
        let mut outer = index / size;
        for &(size, stride) in middle.iter().rev() {
            offset += outer % size * stride;
            outer /= size;
        }
        (offset + outer * outermost, size - index % size)
    }

    /// The offsets of the elements from the `first` on, which the caller stops taking before their end.
    #[inline]
    pub fn offsets(&self, first: usize) -> impl Iterator<Item = usize> {
        let stride = self.inner_stride();
        let mut offset = 0;
        let mut left = 0;
        (first..).map(move |index| {
            (offset, left) = if left > 1 { (offset + stride, left - 1) } else { self.run(index) };
            offset
        })
    }
}
