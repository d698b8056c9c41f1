//! An op that is not fused and is no loop or branch: a constant, one kernel, or a step of the reference interpreter.

use super::planner::Planner;
use super::steps::{Kernel, Place};
use crate::error::Result;
use crate::fast::kernels::lanes::is_narrow_float;
use crate::fast::kernels::product::Sums;
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::rows::RowSums;
use crate::fast::kernels::sweep::Expression;
use crate::fast::view::View;
use crate::ir::views::{AlongAxes, ScatterDims};
use crate::ir::{Op, OpKind};
use crate::tensor::{DType, checked_size};

impl Planner<'_> {
    pub(super) fn literal(&mut self, op: &Op) -> Result<Option<View>> {
        let (Some(elements), Some(shape)) = (op.as_constant(), self.ty(op.results[0])?.static_shape()) else {
            return Ok(None);
        };
        if checked_size(elements.ty.dtype, &shape)? == 0 {
            return Ok(None);
        }
        let view = self.constant(elements.data.clone());
        Ok(Some(if elements.is_splat() { view.broadcast(&shape, &[]) } else { view }))
    }

    /// The result of a plain op that is not element-wise; `None` if it is left to the reference interpreter.
    pub(super) fn kernel(&mut self, op: &Op) -> Result<Option<View>> {
        let operands: Vec<View> = op.operands.iter().map(|&value| self.view(value)).collect::<Result<_>>()?;
        let result = self.ty(op.results[0])?;
        let shape = result.static_shape().unwrap_or_default();
        match op.kind {
            OpKind::SelectAndScatter => return self.unpooling(op, &operands),
            OpKind::Scatter => return self.row_sums(op, &operands),
            _ => {}
        }
        let reducer = matches!(op.kind, OpKind::Reduce | OpKind::ReduceWindow).then(|| self.reducer(op)).flatten();
        let is_float = |dtype| dtype == DType::F32 || is_narrow_float(dtype);
        // A window of narrow floats is rounded at each addition, so it cannot be summed in a wider type.
        let rounds_each_step =
            op.kind == OpKind::ReduceWindow && reducer == Some(Reducer::Sum) && result.dtype != DType::F32;
        let is_arithmetic =
            reducer.is_some() || matches!(op.kind, OpKind::Dot | OpKind::DotGeneral | OpKind::Convolution);
        let sums = match result.dtype {
            _ if !is_arithmetic || op.is_scaled_or_sparse_dot() || rounds_each_step => None,
            DType::I32 if reducer.is_none() && operands.iter().all(|view| view.dtype == DType::I8) => {
                Some(Sums::Integers)
            }
            dtype if is_float(dtype) && operands.iter().all(|view| is_float(view.dtype)) => Some(Sums::Floats),
            _ => None,
        };
        let Some(sums) = sums else { return self.movement(op, operands, &shape) };
        let first = self.convert(operands[0].clone(), DType::F32)?;
        let second = self.convert(operands[1].clone(), DType::F32)?;
        let wide = match (op.kind, reducer) {
            (OpKind::Reduce, Some(reducer)) => {
                Some(self.reduce(Expression::identity(first), &AlongAxes::of(op).axes, reducer, second)?)
            }
            (_, Some(reducer)) => self.pooling(op, reducer, &first, &second, &shape)?,
            (OpKind::Convolution, _) => self.convolution(op, &first, &second, &shape, sums)?,
            _ => Some(self.dot(op, &first, &second, &shape, sums)?),
        };
        wide.map(|wide| self.convert(wide, result.dtype)).transpose()
    }

    /// A scatter that adds whole rows to a broadcast number. The reference engine updates any other operand in place.
    fn row_sums(&mut self, op: &Op, operands: &[View]) -> Result<Option<View>> {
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

    pub(super) fn reference(&mut self, op: &Op) -> Result<()> {
        if !op.captures().is_empty() {
            bail!(Unsupported, "a region of {} uses values from outside", op.name());
        }
        let operands = self.contiguous_places(&op.operands)?;
        let results = op.results.iter().map(|&value| self.ty(value).cloned()).collect::<Result<_>>()?;
        let reads = operands.iter().map(Place::slot).collect::<Vec<_>>();
        let writes = self.define_all(&op.results)?;
        self.emit(Kernel::Reference { op: op.clone(), operands, results }, reads, writes);
        Ok(())
    }
}
