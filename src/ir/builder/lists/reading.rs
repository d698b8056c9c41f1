//! A list's sizes and elements.

use super::{List, PartialShape, Storage, sizes_after_the_first};
use crate::error::Result;
use crate::ir::Dim;
use crate::ir::builder::{Builder, Checks, Expr, Reducer};
use crate::tensor::DType;

/// Where one element is in a concatenation.
pub(super) struct Span {
    pub start: Dim,
    pub rows: Dim,
}

impl Span {
    pub fn of<'b>(rows: Expr<'b>, index: Expr<'b>) -> Result<Self> {
        let slots = rows.b.range(index.dtype(), &rows.dim(0));
        let total = |chosen: Expr<'b>| chosen.select(rows, 0).sum(&[0]).to_dim().map(|size| size.greater(0));
        Ok(Self { start: total(slots.lt(index))?, rows: total(slots.eq(index))? })
    }
}

impl List {
    pub(super) fn capacity(&self, b: &Builder) -> Dim {
        match &self.storage {
            Storage::Unset { slots } => slots.clone(),
            Storage::Stacked(stack) => b.expr(*stack).dim(0),
            Storage::Joined { rows, .. } => b.expr(*rows).dim(0),
        }
    }

    pub fn len(&self, b: &Builder) -> Result<Dim> {
        match self.length {
            Some(length) => Ok(b.expr(length).to_dim()?.within(&self.capacity(b))),
            None => Ok(self.capacity(b)),
        }
    }

    /// The shape that all elements have, as far as it is known.
    pub fn element_shape(&self, b: &Builder) -> PartialShape {
        match self.storage {
            Storage::Stacked(stack) => Some(sizes_after_the_first(b.expr(stack))),
            Storage::Unset { .. } | Storage::Joined { .. } => self.element_shape.clone(),
        }
    }

    /// The elements as one tensor. `asked` is what the reader declares of their shape.
    pub fn stack<'b>(&self, checks: impl Checks<'b>, asked: PartialShape) -> Result<Expr<'b>> {
        Ok(self.all_slots(checks, asked)?.narrow(0, 0, self.len(checks.builder())?))
    }

    /// [`List::stack`], with the slots that are not in use.
    pub(super) fn all_slots<'b>(&self, checks: impl Checks<'b>, asked: PartialShape) -> Result<Expr<'b>> {
        let b = checks.builder();
        match &self.storage {
            Storage::Stacked(stack) => Ok(b.expr(*stack)),
            Storage::Joined { joined, rows } => restacked(checks, b.expr(*joined), b.expr(*rows), asked),
            Storage::Unset { slots } => {
                let shape = both_shapes(self.element_shape.clone(), asked);
                let Some(shape) = shape.filter(|shape| shape.iter().all(|size| b.can_compute(size))) else {
                    bail!(Unsupported, "the list is read before anything shows its elements' shape")
                };
                Ok(b.full(self.dtype, &[vec![slots.clone()], shape].concat(), 0.0))
            }
        }
    }

    /// The elements joined along their first axis, and the size of each there.
    pub fn concat<'b>(&self, checks: impl Checks<'b>) -> Result<[Expr<'b>; 2]> {
        let b = checks.builder();
        if let Storage::Joined { joined, rows } = self.storage {
            return Ok([b.expr(joined), b.expr(rows)]);
        }
        let stack = self.stack(checks, None)?;
        Ok([stack.merge_axes(0..2), b.size(&stack.dim(1), DType::I64).broadcast_to(&[stack.dim(0)])])
    }

    /// The element at a scalar index, or the stack of those at a vector of indices.
    pub fn get<'b>(&self, checks: impl Checks<'b>, indices: Expr<'b>, asked: PartialShape) -> Result<Expr<'b>> {
        let b = checks.builder();
        checks.check_range(indices, &self.len(b)?);
        let takes_every_slot = indices.as_range() == Some(self.capacity(b));
        if let Storage::Joined { joined, rows } = self.storage {
            if indices.rank() == 0 {
                let span = Span::of(b.expr(rows), indices)?;
                return Ok(b.expr(joined).narrow(0, span.start, span.rows));
            }
            if !takes_every_slot {
                bail!(Unsupported, "the list's elements may differ in size, so some of them cannot be gathered");
            }
        }
        let stack = self.all_slots(checks, asked)?;
        if indices.rank() == 0 && !stack.dim(0).is(0) {
            return Ok(stack.at(0, clamped(&indices.to_dim()?, &stack.dim(0))));
        }
        Ok(if takes_every_slot { stack } else { stack.take(0, indices) })
    }
}

/// What two declarations of one shape say together. `None` also if they disagree.
fn both_shapes(own: PartialShape, asked: PartialShape) -> PartialShape {
    match (own, asked) {
        (Some(own), Some(asked)) if own.len() == asked.len() => {
            own.iter().zip(&asked).map(|(own, asked)| own.meet(asked)).collect()
        }
        (own, asked) => own.xor(asked),
    }
}

/// The stack of concatenated elements, which must turn out to have one size.
fn restacked<'b>(checks: impl Checks<'b>, joined: Expr<'b>, rows: Expr<'b>, asked: PartialShape) -> Result<Expr<'b>> {
    let size = match asked.and_then(|shape| shape.into_iter().next()).filter(Dim::is_static) {
        Some(declared) => declared,
        None => rows.reduce_all(Reducer::Max).to_dim()?.within(&joined.dim(0)),
    };
    // An element without rows was never set, and reads as zeros.
    checks.check(rows.eq(&size) | rows.eq(0), "the list's elements differ in shape");
    let grid = [rows.dim(0), size];
    let starts = (rows.cumsum(0) - rows).along(&grid, 0);
    let stack = joined.take(0, starts + joined.b.iota(rows.dtype(), &grid, 1));
    Ok(rows.gt(0).along(&stack.shape(), 0).select(stack, 0))
}

/// A constant index out of range is an error only if its branch runs, so it must not fail here.
fn clamped(index: &Dim, size: &Dim) -> Dim {
    if index.is_static() && size.is_static() { index.lesser(size - 1).greater(0) } else { index.clone() }
}
