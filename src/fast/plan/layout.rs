//! The ops that only move elements: views where strides can express them, else copies.

use super::planner::{Padded, Planner};
use super::scope::Item;
use super::steps::{Kernel, Place};
use crate::error::Result;
use crate::fast::kernels::assemble::{Assembly, MovingBox, Piece};
use crate::fast::view::View;
use crate::ir::views::{AlongAxis, BroadcastDims, PadAmounts, Permutation, SliceBounds};
use crate::ir::{Op, OpKind, Value};
use crate::reference::{Padding, Placement};
use crate::tensor::{DType, Tensor};

impl Planner<'_> {
    pub(super) fn movement(&mut self, op: &Op, mut operands: Vec<View>, shape: &[usize]) -> Result<Option<View>> {
        let Some(first) = operands.first().cloned() else { return Ok(None) };

        Ok(Some(match op.kind {
            OpKind::Reshape => self.reshape(&first, shape)?,
            OpKind::Transpose => first.select(&Permutation::of(op).axes),
            OpKind::BroadcastInDim => first.broadcast(shape, &BroadcastDims::of(op).axes),
            OpKind::Broadcast => first.broadcast(shape, &Vec::from_iter(shape.len() - first.shape.len()..shape.len())),
            OpKind::Slice => {
                let [starts, strides] = SliceBounds::of(op).starts_and_strides();
                first.slice(&starts, &strides, shape)
            }
            OpKind::Concatenate => {
                let axis = AlongAxis::of(op).axis;
                let mut end = 0;
                let mut pieces: Vec<Piece> = operands.into_iter().map(Piece::at_origin).collect();
                for piece in &mut pieces {
                    piece.starts[axis] = end;
                    end += piece.source.shape[axis];
                }
                self.assemble(pieces, first.dtype, shape)?
            }
            OpKind::Pad => {
                let padding = Padding::of_pad(&PadAmounts::of(op));
                let result = self.pad(&first, &operands[1], &padding)?;
                let padded = self.known_number(&operands[1]).map(|fill| Padded { source: first, fill, padding });
                self.pads.extend(padded.map(|padded| (result.clone(), padded)));
                result
            }
            OpKind::DynamicSlice => {
                let slice = MovingBox::reading(first.clone(), operands[1..].to_vec(), shape);
                let slice = self.compute(Kernel::DynamicSlice(slice), &operands, first.dtype, shape)?;
                self.note_slice(&slice, &first, &operands[1..]);
                slice
            }
            OpKind::DynamicUpdateSlice => {
                operands[0] = self.whole(&first)?;
                let target = operands[0].slot;
                let may_overwrite = operands[1..].iter().all(|other| other.slot != target);
                let update = MovingBox::writing(operands[1].clone(), operands[2..].to_vec(), &operands[0]);
                self.compute(Kernel::DynamicUpdate { target, update, may_overwrite }, &operands, first.dtype, shape)?
            }
            _ => return Ok(None),
        }))
    }

    /// Remembers a `dynamic_slice` if it takes one item of a sequence.
    fn note_slice(&mut self, slice: &View, source: &View, starts: &[View]) {
        let (cut, whole): (Vec<usize>, Vec<usize>) =
            (0..starts.len()).partition(|&axis| slice.shape[axis] != source.shape[axis]);
        if let [axis] = cut[..]
            && slice.shape[axis] == 1
            && self.is_invariant(source.slot)
            && let Some(scope) = &mut self.scope
        {
            let sequence = source.select(&[cut, whole].concat());
            scope.items.insert(slice.slot, Item { sequence, index: starts[axis].clone() });
        }
    }

    pub(super) fn contiguous_places(&mut self, values: &[Value]) -> Result<Vec<Place>> {
        let contiguous = |&value: &Value| match self.place(value)? {
            Place::View(view) if !view.is_contiguous() => self.copy(&view).map(Place::View),
            place => Ok(place),
        };
        values.iter().map(contiguous).collect()
    }

    pub(super) fn assemble(&mut self, pieces: Vec<Piece>, dtype: DType, shape: &[usize]) -> Result<View> {
        let reads: Vec<View> = pieces.iter().map(|piece| piece.source.clone()).collect();
        self.compute(Kernel::Assemble(Assembly { shape: shape.to_vec(), pieces }), &reads, dtype, shape)
    }

    /// The same elements in a dense buffer of their own.
    pub(super) fn copy(&mut self, view: &View) -> Result<View> {
        self.assemble(vec![Piece::at_origin(view.clone())], view.dtype, &view.shape)
    }

    pub(super) fn is_whole(&self, view: &View) -> bool {
        self.slots[view.slot.0].is_filled_by(view)
    }

    /// The same elements as all of some dense buffer.
    pub(super) fn whole(&mut self, view: &View) -> Result<View> {
        if self.is_whole(view) {
            return Ok(View::dense(view.slot, view.dtype, &view.shape));
        }
        self.copy(view)
    }

    pub(super) fn reshape(&mut self, view: &View, shape: &[usize]) -> Result<View> {
        match view.reshape(shape) {
            Some(reshaped) => Ok(reshaped),
            None => Ok(View::dense(self.copy(view)?.slot, view.dtype, shape)),
        }
    }

    pub(super) fn number(&mut self, dtype: DType, value: f32) -> View {
        self.constant(Tensor::from_floats(dtype, [], &[value.into()]))
    }

    pub(super) fn pad_with_zeros(&mut self, view: &View, padding: &[Padding]) -> Result<View> {
        let zero = self.number(view.dtype, 0.0);
        self.pad(view, &zero, padding)
    }

    pub(super) fn pad(&mut self, view: &View, fill: &View, padding: &[Padding]) -> Result<View> {
        if padding.iter().all(|axis| *axis == Padding::default()) {
            return Ok(view.clone());
        }
        let places: Vec<Placement> = padding.iter().zip(&view.shape).map(|(axis, &size)| axis.place(size)).collect();
        let each = |field: fn(&Placement) -> usize| places.iter().map(field).collect::<Vec<_>>();
        let shape = each(|axis| axis.size);
        let kept = each(|axis| axis.count);
        if shape.contains(&0) {
            bail!(Unsupported, "padding leaves an axis empty");
        }
        let mut pieces = vec![Piece::at_origin(fill.broadcast(&shape, &[]))];
        if !kept.contains(&0) {
            let source = view.slice(&each(|axis| axis.first), &vec![1; kept.len()], &kept);
            pieces.push(Piece { source, starts: each(|axis| axis.start), steps: each(|axis| axis.step) });
        }
        self.assemble(pieces, view.dtype, &shape)
    }
}
