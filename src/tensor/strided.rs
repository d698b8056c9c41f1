//! Copying boxes of elements between strided layouts. Only an element's width matters here.

use super::{DType, Tensor, checked_size, filled};
use crate::error::Result;

/// Where the elements of a box lie in a buffer, counted in elements.
#[derive(Clone, Debug)]
pub struct Layout {
    pub offset: usize,
    /// Zero repeats an element, and a negative stride runs backwards.
    pub strides: Vec<isize>,
}

impl Layout {
    /// The row-major layout of a whole tensor.
    pub fn dense(shape: &[usize]) -> Self {
        let mut strides = vec![1isize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
        }
        Self { offset: 0, strides }
    }

    /// The same strides from the element at `index` on.
    pub fn starting_at(mut self, index: &[usize]) -> Self {
        for (&at, &stride) in index.iter().zip(&self.strides) {
            self.offset = self.offset.wrapping_add_signed(stride.wrapping_mul(at as isize));
        }
        self
    }

    /// The layout whose axis `i` is this one's axis `axes[i]`.
    pub fn select(&self, axes: &[usize]) -> Self {
        Self { offset: self.offset, strides: axes.iter().map(|&axis| self.strides[axis]).collect() }
    }

    /// The position of each element of a box of this shape, in row-major order.
    pub fn positions(&self, shape: &[usize]) -> Positions {
        let axes = shape.iter().zip(&self.strides).filter(|(size, _)| **size != 1);
        Positions {
            axes: axes.map(|(&size, &stride)| (0, size, stride)).rev().collect(),
            next: self.offset as isize,
            left: super::element_count(shape).unwrap_or(usize::MAX),
        }
    }
}

pub struct Positions {
    /// Each axis's current index, size and stride, innermost first.
    axes: Vec<(usize, usize, isize)>,
    next: isize,
    left: usize,
}

impl Iterator for Positions {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let position = self.next as usize;
        for (index, size, stride) in &mut self.axes {
            *index += 1;
            if index < size {
                self.next += *stride;
                break;
            }
            self.next -= *stride * (*size as isize - 1);
            *index = 0;
        }
        Some(position)
    }
}

#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    from: isize,
    to: isize,
}

/// A copy of one box shape between two layouts, prepared once so that it can run at many offsets.
pub struct BoxCopy {
    axes: Vec<Axis>,
    width: usize,
}

impl BoxCopy {
    pub fn new(shape: &[usize], from: &[isize], to: &[isize], width: usize) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for ((&size, &from), &to) in shape.iter().zip(from).zip(to).filter(|((size, _), _)| **size != 1) {
            let spans = |outer: isize, inner: isize| inner.checked_mul(size as isize) == Some(outer);
            match axes.last_mut() {
                Some(outer) if spans(outer.from, from) && spans(outer.to, to) => {
                    *outer = Axis { size: outer.size * size, from, to };
                }
                _ => axes.push(Axis { size, from, to }),
            }
        }
        if axes.is_empty() || shape.contains(&0) {
            axes = vec![Axis { size: usize::from(!shape.contains(&0)), from: 0, to: 0 }];
        }
        Self { axes, width }
    }

    pub fn run(&self, source: &[u8], from: usize, target: &mut [u8], to: usize) {
        let from = from as isize;
        let to = to as isize;
        match self.width {
            1 => copy::<1>(&self.axes, source.as_chunks().0, from, target.as_chunks_mut().0, to),
            2 => copy::<2>(&self.axes, source.as_chunks().0, from, target.as_chunks_mut().0, to),
            4 => copy::<4>(&self.axes, source.as_chunks().0, from, target.as_chunks_mut().0, to),
            8 => copy::<8>(&self.axes, source.as_chunks().0, from, target.as_chunks_mut().0, to),
            _ => copy::<16>(&self.axes, source.as_chunks().0, from, target.as_chunks_mut().0, to),
        }
    }
}

fn copy<const WIDTH: usize>(axes: &[Axis], source: &[[u8; WIDTH]], from: isize, target: &mut [[u8; WIDTH]], to: isize) {
    const STRIP_COLUMNS: usize = 16;
    match *axes {
        [] | [Axis { size: 0, .. }] => {}
        [Axis { size, from: 1, to: 1 }] => {
            target[to as usize..][..size].copy_from_slice(&source[from as usize..][..size]);
        }
        [Axis { size, from: 0, to: 1 }] => target[to as usize..][..size].fill(source[from as usize]),
        [axis] => {
            for step in 0..axis.size as isize {
                target[(to + step * axis.to) as usize] = source[(from + step * axis.from) as usize];
            }
        }
        // A transposition, in strips so narrow that the cache lines read for one row are still there for the next.
        [rows @ Axis { from: 1, .. }, columns @ Axis { to: 1, .. }] if columns.size > STRIP_COLUMNS => {
            for first in (0..columns.size).step_by(STRIP_COLUMNS) {
                let strip = Axis { size: STRIP_COLUMNS.min(columns.size - first), ..columns };
                copy(&[rows, strip], source, from + first as isize * columns.from, target, to + first as isize);
            }
        }
        [axis, ref inner @ ..] => {
            for step in 0..axis.size as isize {
                copy(inner, source, from + step * axis.from, target, to + step * axis.to);
            }
        }
    }
}

/// A tensor being filled in. It starts as all zero bits.
pub struct Canvas {
    dtype: DType,
    shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Canvas {
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { dtype, shape: shape.to_vec(), bytes: filled(0, checked_size(dtype, shape)?)? })
    }

    /// Starts from a tensor's elements, in its own buffer if nothing else holds that.
    pub fn over(tensor: Tensor) -> Result<Self> {
        if tensor.data.is_unique() {
            return Ok(Self { dtype: tensor.dtype, shape: tensor.shape, bytes: tensor.data.into() });
        }
        let mut bytes = super::with_room(tensor.data.len())?;
        bytes.extend_from_slice(&tensor.data);
        Ok(Self { dtype: tensor.dtype, shape: tensor.shape, bytes })
    }

    pub fn layout(&self) -> Layout {
        Layout::dense(&self.shape)
    }

    /// Copies a box of this shape. Both layouts must keep it inside their tensors.
    pub fn paste(&mut self, shape: &[usize], source: &Tensor, from: &Layout, to: &Layout) {
        let copy = BoxCopy::new(shape, &from.strides, &to.strides, self.dtype.size());
        copy.run(source.as_bytes(), from.offset, &mut self.bytes, to.offset);
    }

    pub fn finish(self) -> Tensor {
        Tensor { dtype: self.dtype, shape: self.shape, data: self.bytes.into(), strings: None }
    }
}

impl Tensor {
    pub(crate) fn layout(&self) -> Layout {
        Layout::dense(&self.shape)
    }

    /// The box of this shape that `from` describes. A contiguous one shares this tensor's bytes.
    pub(crate) fn view(&self, shape: &[usize], from: &Layout) -> Result<Tensor> {
        let bytes = checked_size(self.dtype, shape)?;
        let dense = Layout::dense(shape);
        let in_place = |axis: usize| shape[axis] == 1 || from.strides[axis] == dense.strides[axis];
        if bytes > 0 && (0..shape.len()).all(in_place) {
            let start = from.offset * self.dtype.size();
            return Tensor::new(self.dtype, shape, self.data.slice(start..start + bytes));
        }
        let mut canvas = Canvas::new(self.dtype, shape)?;
        canvas.paste(shape, self, from, &dense);
        Ok(canvas.finish())
    }

    /// The tensor whose axis `i` is this one's axis `permutation[i]`.
    pub(crate) fn transposed(&self, permutation: &[usize]) -> Result<Tensor> {
        let shape: Vec<usize> = permutation.iter().map(|&axis| self.shape[axis]).collect();
        self.view(&shape, &self.layout().select(permutation))
    }

    /// This tensor's first element, repeated to fill a shape.
    pub(crate) fn splat(&self, shape: &[usize]) -> Result<Tensor> {
        self.view(shape, &Layout { offset: 0, strides: vec![0; shape.len()] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_transpose_reverse_and_repeat() {
        let matrix = Tensor::from_ints(DType::I16, [2, 3], &[1, 2, 3, 4, 5, 6]);
        assert_eq!(matrix.transposed(&[1, 0]).unwrap().to_ints(), [1, 4, 2, 5, 3, 6]);
        let mirrored = Layout { offset: 2, strides: vec![3, -1] };
        assert_eq!(matrix.view(&[2, 3], &mirrored).unwrap().to_ints(), [3, 2, 1, 6, 5, 4]);
        assert_eq!(matrix.splat(&[2, 2]).unwrap().to_ints(), [1; 4]);
        assert!(matrix.splat(&[0, 5]).unwrap().is_empty());
    }

    #[test]
    fn a_huge_view_is_refused_before_it_is_allocated() {
        let error = Tensor::from_ints(DType::I8, [], &[1]).splat(&[1 << 30, 1 << 30]).unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::Limit);
    }
}
