//! A tensor that is stored with spare places.

use super::no_bound;
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, Operand, Padding};
use crate::ir::{Bounds, Dim};
use crate::tensor::DType;

#[derive(Clone)]
pub struct Padded<'b> {
    /// Its shape, the capacities, follows from the shapes of the function's arguments.
    pub stored: Expr<'b>,
    /// The real sizes. One that does not depend on values is the stored size.
    pub sizes: Vec<Dim>,
}

pub fn is_data(b: &Builder, size: &Dim) -> bool {
    size.mentions(&|symbol| b.is_data(symbol))
}

/// The bounds of `size` over all values of the data.
pub fn bounds(b: &Builder, size: &Dim) -> Bounds {
    size.bounds(&|symbol| b.is_data(symbol))
}

/// The room that an axis of this size needs.
pub fn capacity(b: &Builder, size: &Dim) -> Result<Dim> {
    match bounds(b, size).high {
        Some(high) if is_data(b, size) => Ok(high.greater(0)),
        Some(high) => Ok(high),
        None => Err(no_bound()),
    }
}

pub fn capacities(b: &Builder, sizes: &[Dim]) -> Result<Vec<Dim>> {
    sizes.iter().map(|size| capacity(b, size)).collect()
}

/// [`Expr::pad_or_cut`], as slices if no axis can grow.
pub fn resized<'b>(x: Expr<'b>, shape: &[Dim]) -> Expr<'b> {
    if Padding::between(&x.shape(), shape).iter().all(|axis| axis.high.range().1 <= 0) {
        return shape.iter().enumerate().fold(x, |x, (axis, size)| x.narrow(axis, 0, size));
    }
    x.pad_or_cut(shape)
}

impl<'b> Padded<'b> {
    /// A value without spare places, which need not be a tensor.
    pub fn whole(stored: Expr<'b>) -> Self {
        let sizes = stored.b.ty(stored.value).as_tensor().map_or(vec![], |ty| ty.shape.clone());
        Self { stored, sizes }
    }

    /// The first `sizes` places of each axis of `stored`.
    pub fn new(stored: Expr<'b>, mut sizes: Vec<Dim>) -> Self {
        let mut shape = stored.shape();
        for (size, room) in sizes.iter_mut().zip(&mut shape) {
            if is_data(stored.b, size) {
                *size = size.within(room);
            }
            if !is_data(stored.b, size) {
                *room = size.clone();
            }
        }
        let stored = resized(stored, &shape);
        let size = |(size, room): (Dim, Dim)| if is_data(stored.b, &size) { size } else { room };
        Self { stored, sizes: sizes.into_iter().zip(stored.shape()).map(size).collect() }
    }

    pub fn b(&self) -> &'b Builder {
        self.stored.b
    }

    pub fn is_padded(&self) -> bool {
        (0..self.sizes.len()).any(|axis| self.is_padded_along(axis))
    }

    pub fn is_padded_along(&self, axis: usize) -> bool {
        is_data(self.b(), &self.sizes[axis])
    }

    /// With the static sizes of `declared`, which are known to be the real ones.
    pub fn conformed(self, declared: &[Dim]) -> Self {
        if !self.is_padded() || declared.is_empty() {
            return self;
        }
        let known = |(own, declared): (&Dim, &Dim)| if declared.is_static() { declared.clone() } else { own.clone() };
        Self::new(self.stored, self.sizes.iter().zip(declared).map(known).collect())
    }

    /// With `room` places along `axis`, which must hold the real ones.
    pub fn with_capacity(&self, axis: usize, room: &Dim) -> Self {
        let mut shape = self.stored.shape();
        shape[axis] = room.clone();
        Self { stored: resized(self.stored, &shape), sizes: self.sizes.clone() }
    }

    /// `0, 1, 2, ..` for each stored place of `axis`.
    pub fn places(&self, axis: usize) -> Expr<'b> {
        self.b().range(DType::I64, &self.stored.dim(axis))
    }

    /// Which places of the stored shape are real along all of `axes`.
    pub fn is_real(&self, axes: &[usize]) -> Expr<'b> {
        let shape = self.stored.shape();
        let padded = axes.iter().filter(|&&axis| self.is_padded_along(axis));
        let along = padded.map(|&axis| self.places(axis).lt(&self.sizes[axis]).along(&shape, axis));
        along.reduce(|a, b| a & b).unwrap_or_else(|| self.b().full(DType::Bool, &shape, 1.0))
    }

    /// The stored tensor, with `filler` in the spare places of `axes`.
    pub fn masked(&self, axes: &[usize], filler: impl Operand<'b>) -> Expr<'b> {
        self.is_real(axes).select(self.stored, filler)
    }
}

/// Gives axes that have the same real size the same description and the same capacity.
///
/// Each of `axes` is a position in `tensors` and an axis of that tensor.
pub fn align(tensors: &mut [Padded], axes: &[(usize, usize)]) {
    if !axes.iter().any(|&(at, axis)| tensors[at].is_padded_along(axis)) {
        return;
    }
    let exact = axes.iter().find(|&&(at, axis)| !tensors[at].is_padded_along(axis));
    let (at, axis) = *exact.unwrap_or(&axes[0]);
    let size = tensors[at].sizes[axis].clone();
    let least_room = axes.iter().map(|&(at, axis)| tensors[at].stored.dim(axis)).reduce(|a, b| a.lesser(b));
    let room = least_room.filter(|_| exact.is_none()).unwrap_or_else(|| size.clone());
    for &(at, axis) in axes {
        tensors[at] = tensors[at].with_capacity(axis, &room);
        tensors[at].sizes[axis] = size.clone();
    }
}

/// Aligns every axis of tensors that have one real shape. Scalars among them stay as they are.
pub fn align_all(tensors: &mut [Padded]) {
    let rank = tensors.iter().map(|tensor| tensor.sizes.len()).max().unwrap_or(0);
    for axis in 0..rank {
        let shaped = (0..tensors.len()).filter(|&at| tensors[at].sizes.len() == rank);
        let axes: Vec<(usize, usize)> = shaped.map(|at| (at, axis)).collect();
        align(tensors, &axes);
    }
}
