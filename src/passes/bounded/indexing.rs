//! Gathers and scatters, on padded tensors.

use super::padded::{Padded, align, is_data};
use super::{Pass, cannot_pad};
use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::builder::Expr;
use crate::ir::views::{GatherDims, ScatterDims, SliceSizes};
use crate::ir::{Dim, Op, OpKind};
use crate::tensor::DType;

pub fn gather<'b>(op: &Op, operands: &[Padded<'b>]) -> Result<Padded<'b>> {
    let b = operands[0].b();
    let mut tensors = operands[..2].to_vec();
    // Clamping the starts may put them out of order.
    let dims = GatherDims { indices_are_sorted: None, ..GatherDims::of(op) };
    for (&own, &of_indices) in dims.operand_batching_dims.iter().zip(&dims.indices_batching_dims) {
        align(&mut tensors, &[(0, own), (1, of_indices)]);
    }
    let x = &tensors[0];
    let indices = &tensors[1];
    let window: Vec<Dim> = match op.kind {
        OpKind::DynamicGather => operands[2].stored.to_dims()?,
        _ => SliceSizes::of(op).sizes.into_iter().map(Dim::Static).collect(),
    };
    let indexed = &dims.start_index_map;
    if indexed.iter().any(|&axis| is_data(b, &window[axis])) {
        return Err(cannot_pad(op));
    }
    let vector_axis = dims.index_vector_dim;
    let mut starts = indices.stored;
    if indexed.iter().any(|&axis| x.is_padded_along(axis)) {
        // A start is clamped to the real places, and not to the stored ones.
        let last: Vec<Dim> = indexed.iter().map(|&axis| &x.sizes[axis] - &window[axis]).collect();
        let last = if vector_axis < starts.rank() { b.sizes(&last, DType::I64) } else { b.size(&last[0], DType::I64) };
        starts = starts.convert(DType::I64).min(last.along(&starts.shape(), vector_axis));
    }
    let room = |(axis, size): (usize, &Dim)| if is_data(b, size) { x.stored.dim(axis) } else { size.clone() };
    let stored_window: Vec<Dim> = window.iter().enumerate().map(room).collect();

    let mut sizes = pick(&indices.sizes, &other_axes(indices.sizes.len(), &[&[vector_axis]]));
    for (&position, axis) in dims.offset_dims.iter().zip(dims.window_axes(window.len())) {
        sizes.insert(position, window[axis].clone());
    }
    Ok(Padded::new(x.stored.gather(starts, &dims, &stored_window), sizes))
}

impl<'b> Pass<'b> {
    pub(super) fn scatter(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        // The spare updates all get one index.
        let dims = ScatterDims { indices_are_sorted: None, unique_indices: None, ..ScatterDims::of(op) };
        if operands.len() != 3 || !dims.input_batching_dims.is_empty() {
            return Err(cannot_pad(op));
        }
        const TARGET: usize = 0;
        const INDICES: usize = 1;
        const UPDATES: usize = 2;
        let mut tensors = operands.to_vec();
        let vector_axis = dims.index_vector_dim;
        let window_axes = &dims.update_window_dims;
        let index_axes = other_axes(tensors[INDICES].sizes.len(), &[&[vector_axis]]);
        for (&own, of_updates) in index_axes.iter().zip(other_axes(tensors[UPDATES].sizes.len(), &[window_axes])) {
            align(&mut tensors, &[(INDICES, own), (UPDATES, of_updates)]);
        }
        let target_axes = dims.window_axes(tensors[TARGET].sizes.len());
        for (&own, &of_updates) in target_axes.iter().zip(window_axes) {
            if !tensors[UPDATES].is_padded_along(of_updates) {
                continue;
            }
            // Spare updates are harmless only if they land in spare places.
            if tensors[UPDATES].sizes[of_updates] != tensors[TARGET].sizes[own] {
                return Err(cannot_pad(op));
            }
            align(&mut tensors, &[(TARGET, own), (UPDATES, of_updates)]);
        }
        if tensors.iter().any(|tensor| tensor.stored.count().is(0)) {
            return Ok(vec![tensors.swap_remove(TARGET)]);
        }
        // An update that starts past the end is dropped.
        let indices = Padded { stored: tensors[INDICES].stored.convert(DType::I64), ..tensors[INDICES].clone() };
        let stored: [Expr; 3] =
            [tensors[TARGET].stored, indices.masked(&index_axes, i64::from(i32::MAX)), tensors[UPDATES].stored];
        let scatter = Op { attrs: dims.attrs(), ..self.rebuilt(op, &stored)? };
        let result = self.b.expr(self.b.emit(scatter, &[])?[0]);
        Ok(vec![Padded::new(result, tensors[TARGET].sizes.clone())])
    }
}
