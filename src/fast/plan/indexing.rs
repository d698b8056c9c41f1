//! The ops that go by indices or give them: gathers, scatters, sorts and arg-max.

use super::planner::Planner;
use super::steps::Kernel;
use crate::error::Result;
use crate::fast::kernels::assemble::signed;
use crate::fast::kernels::formula::Formula;
use crate::fast::kernels::gather::{Component, Gathering};
use crate::fast::kernels::order::{Choice, Keys, Rows, Sort};
use crate::fast::kernels::rows::RowSums;
use crate::fast::view::{Axes, View, dense_strides};
use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::views::{AlongAxes, GatherDims, ScatterDims, SliceBounds, SliceSizes, Sorting};
use crate::ir::{Op, OpKind, User};
use crate::tensor::DType;
use crate::tensor::strided::BoxCopy;

/// The reference interpreter is done with fewer elements before a body has been tried out.
const LEAST_ORDERED: usize = 256;
/// Bounds the working memory of a thread.
const LONGEST_ORDERED_ROW: usize = 1 << 22;

impl Planner<'_> {
    pub(super) fn gather(&mut self, op: &Op, operands: &[View], shape: &[usize]) -> Result<View> {
        let (operand, indices) = (operands[0].clone(), &operands[1]);
        let dims = GatherDims::of(op);
        let sizes: Vec<usize> = SliceSizes::of(op).sizes.into_iter().map(|size| size as usize).collect();
        let rank = indices.shape.len();
        let batch_axes = other_axes(rank, &[&[dims.index_vector_dim]]);
        let batched = Axes::merged(batch_axes.iter().map(|axis| {
            let position = dims.indices_batching_dims.iter().position(|other| other == axis);
            (indices.shape[*axis], position.map_or(0, |at| operand.strides[dims.operand_batching_dims[at]]))
        }));
        let vector_last = batch_axes.into_iter().chain((dims.index_vector_dim < rank).then_some(dims.index_vector_dim));
        let indices = self.whole(&indices.select(&Vec::from_iter(vector_last)))?;
        let component =
            |&axis: &usize| Component { most: operand.shape[axis] - sizes[axis].max(1), stride: operand.strides[axis] };
        let kept = dims.window_axes(sizes.len());
        let (slice, strides) = (pick(&sizes, &kept), pick(&operand.strides, &kept));
        let gathering = Gathering {
            components: dims.start_index_map.iter().map(component).collect(),
            batched,
            copy: BoxCopy::new(&slice, &signed(&strides), &signed(&dense_strides(&slice)), operand.dtype.size()),
            slice_bytes: slice.iter().product::<usize>() * operand.dtype.size(),
            operand: operand.clone(),
            indices: indices.clone(),
        };
        let order = [other_axes(shape.len(), &[&dims.offset_dims]), dims.offset_dims].concat();
        let (kernel, dtype) = (Kernel::Gather(Box::new(gathering)), operand.dtype);
        Ok(self.compute(kernel, &[operand, indices], dtype, &pick(shape, &order))?.select(&inverse(&order)))
    }

    /// A scatter that adds whole rows to a broadcast number. The reference engine updates any other operand in place.
    pub(super) fn row_sums(&mut self, op: &Op, operands: &[View]) -> Result<Option<View>> {
        let ([table, indices, rows], [body]) = (operands, &op.regions[..]) else { return Ok(None) };
        let dims = ScatterDims::of(op);
        let row_shape = table.shape.get(1..).unwrap_or_default();
        let row_axes = rows.shape.len().saturating_sub(row_shape.len())..rows.shape.len();
        let is_plain = body.as_binary_op().is_some_and(|only| only.kind == OpKind::Add)
            && body.args.iter().all(|&value| self.dtype(value) == Some(DType::F32))
            && table.dtype == DType::F32
            && table.shape.iter().zip(&table.strides).all(|(&size, &stride)| size == 1 || stride == 0)
            && dims.scatter_dims_to_operand_dims == [0]
            && dims.inserted_window_dims == [0]
            && dims.input_batching_dims.is_empty()
            && dims.update_window_dims.iter().copied().eq(row_axes)
            && rows.shape.ends_with(row_shape);
        if !is_plain {
            return Ok(None);
        }
        let sums = RowSums { initial: table.clone(), indices: self.whole(indices)?, rows: self.whole(rows)? };
        let reads = [sums.initial.clone(), sums.indices.clone(), sums.rows.clone()];
        self.compute(Kernel::RowSums(sums), &reads, DType::F32, &table.shape).map(Some)
    }

    /// A sort by the order of its first operand. Its results are cut to what their users take.
    pub(super) fn sort(&mut self, op: &Op) -> Result<Option<Vec<View>>> {
        let operands = self.views(&op.operands)?;
        let rank = operands[0].shape.len();
        let axis = Sorting::of(op).axis.rem_euclid(rank.max(1) as i64) as usize;
        let Some(comparator) = self.formula(op, &operands[0], axis, |position| position / 2) else { return Ok(None) };
        let Some(keys) = Keys::of_comparator(operands[0].dtype, &comparator) else { return Ok(None) };
        let taken = |user: &User| match user {
            User::Op(slice) if slice.kind == OpKind::Slice && self.is_plain(slice) => {
                SliceBounds::of(slice).limits[axis] as usize
            }
            _ => operands[0].shape[axis],
        };
        let kept = op.results.iter().flat_map(|&result| self.uses.users(result)).map(taken).max().unwrap_or(1);
        let order = [other_axes(rank, &[&[axis]]), vec![axis]].concat();
        let shape = [pick(&operands[0].shape, &order[..rank - 1]), vec![kept]].concat();
        let tensors = operands.iter().map(|view| Rows::of(&view.select(&order))).collect();
        let kernel = Kernel::Sort(Box::new(Sort { tensors, comparator, keys, kept }));
        let results = self.compute_all(kernel, &operands, operands.len(), &shape)?;
        Ok(Some(results.iter().map(|view| view.select(&inverse(&order))).collect()))
    }

    /// A reduction of values and indices along one axis, as arg-max and arg-min are.
    pub(super) fn choice(&mut self, op: &Op) -> Result<Option<Vec<View>>> {
        let operands = self.views(&op.operands)?;
        let ([values, indices, worst, nowhere], &[axis]) = (&operands[..], &AlongAxes::of(op).axes[..]) else {
            return Ok(None);
        };
        let Some(body) = self.formula(op, values, axis, |position| position % 2) else { return Ok(None) };
        let Some(keys) = Keys::of_choice([values.dtype, indices.dtype], &body) else { return Ok(None) };
        let others = other_axes(values.shape.len(), &[&[axis]]);
        let shape = pick(&values.shape, &others);
        let [values, indices] = [values, indices].map(|view| Rows::of(&view.select(&[&others[..], &[axis]].concat())));
        let choice = Choice { values, indices, initial: [worst.clone(), nowhere.clone()], body, keys };
        self.compute_all(Kernel::Choose(Box::new(choice)), &operands, 2, &shape).map(Some)
    }

    /// The body of an op that orders `values` along the axis, if a kernel can take it. `tensor_of` says which operand an
    /// argument comes from.
    fn formula(&self, op: &Op, values: &View, axis: usize, tensor_of: fn(usize) -> usize) -> Option<Formula> {
        if values.count() < LEAST_ORDERED || values.shape[axis] > LONGEST_ORDERED_ROW {
            return None;
        }
        let body = &op.regions[0];
        let is_unpromoted = |(position, &arg)| self.dtype(arg) == self.dtype(op.operands[tensor_of(position)]);
        body.args.iter().enumerate().all(is_unpromoted).then(|| Formula::of(self.function, body, tensor_of))?
    }

    /// Emits a kernel that writes a buffer of this shape for each of the first `count` that it reads.
    fn compute_all(&mut self, kernel: Kernel, reads: &[View], count: usize, shape: &[usize]) -> Result<Vec<View>> {
        let results = reads[..count].iter().map(|view| self.buffer(view.dtype, shape)).collect::<Result<Vec<_>>>()?;
        self.emit(kernel, reads.iter().map(|view| view.slot), results.iter().map(|view| view.slot).collect());
        Ok(results)
    }
}
