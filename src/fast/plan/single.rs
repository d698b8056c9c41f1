//! An op that is not fused and is no loop or branch: a constant, one kernel, or a step of the reference interpreter.

use super::layers::Layer;
use super::planner::Planner;
use super::steps::{Kernel, Place};
use crate::error::Result;
use crate::fast::kernels::lanes::is_narrow_float;
use crate::fast::kernels::normalise::{Normalisation, RowFormula};
use crate::fast::kernels::product::Sums;
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::scalar::Scalar;
use crate::fast::kernels::sweep::Expression;
use crate::fast::kernels::wide_reduce::WideReduction;
use crate::fast::view::View;
use crate::ir::axes::pick;
use crate::ir::patterns::{Norm, NormKind};
use crate::ir::views::{AlongAxes, IotaAxis};
use crate::ir::{Op, OpKind};
use crate::reference::Codec;
use crate::tensor::{DType, Tensor, checked_size};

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
        let operands = self.views(&op.operands)?;
        let result = self.ty(op.results[0])?;
        let shape = result.static_shape().unwrap_or_default();
        if let Some(rule) = self.scalar_rule(op) {
            let read = operands.iter().map(|view| (view.clone(), Codec::of(view.dtype))).collect();
            let scalar = Scalar { rule, operands: read, result: Codec::of(result.dtype) };
            return self.compute(Kernel::Scalar(scalar), &operands, result.dtype, &shape).map(Some);
        }
        match op.kind {
            OpKind::Iota => return Ok(self.iota(op, result.dtype, &shape)),
            OpKind::Gather => return self.gather(op, &operands, &shape).map(Some),
            OpKind::SelectAndScatter => return self.unpooling(op, &operands),
            OpKind::Scatter => return self.row_sums(op, &operands),
            _ => {}
        }
        let reducer = matches!(op.kind, OpKind::Reduce | OpKind::ReduceWindow).then(|| self.reducer(op)).flatten();
        if let (OpKind::Reduce, Some(reducer), DType::F64 | DType::I64) = (op.kind, reducer, result.dtype) {
            return self.wide_reduction(op, reducer, &operands, &shape).map(Some);
        }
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
        let factors = if sums == Sums::Integers { DType::I8 } else { DType::F32 };
        let first = self.convert(operands[0].clone(), factors)?;
        let second = self.convert(operands[1].clone(), factors)?;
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

    /// A softmax or a norm.
    pub(super) fn normalisation(&mut self, op: &Op, layer: &Layer) -> Result<View> {
        let inputs = self.views(self.layers.operands(op))?;
        let mut reads = inputs.iter().map(|input| self.whole(input)).collect::<Result<Vec<_>>>()?;
        if reads[1..].iter().any(|parameter| parameter.slot == reads[0].slot) {
            // The input may be overwritten.
            reads[0] = self.copy(&reads[0])?;
        }
        let mut parameters = reads[1..].iter().map(|view| view.slot);
        let (row_length, formula) = match *layer {
            Layer::Softmax(length) => (length, RowFormula::Softmax),
            Layer::Norm(length, Norm { kind, epsilon, scale, offset, .. }) => {
                let [scale, offset] = [scale, offset].map(|value| value.and_then(|_| parameters.next()));
                (length, RowFormula::Norm { is_centred: kind == NormKind::Layer, epsilon, scale, offset })
            }
            Layer::Gelu(_) => bail!(Internal, "a GELU was not fused"),
        };
        let shape = self.plain_shape(op.results[0]).unwrap_or_default();
        let kernel = Kernel::Normalise(Normalisation { input: reads[0].slot, row_length, formula });
        self.compute(kernel, &reads, DType::F32, &shape)
    }

    /// The counting along one axis is a constant, which the other axes repeat.
    fn iota(&mut self, op: &Op, dtype: DType, shape: &[usize]) -> Option<View> {
        /// A longer one is left to the run, where it counts as memory.
        const LONGEST: usize = 1 << 20;
        let axis = IotaAxis::of(op).axis;
        let is_modest = matches!(dtype, DType::I32 | DType::I64) && shape[axis] <= LONGEST;
        let counting =
            is_modest.then(|| Tensor::from_ints(dtype, [shape[axis]], &Vec::from_iter(0..shape[axis] as i64)))?;
        Some(self.constant(counting).broadcast(shape, &[axis]))
    }

    fn wide_reduction(&mut self, op: &Op, reducer: Reducer, operands: &[View], shape: &[usize]) -> Result<View> {
        let (input, initial) = (&operands[0], operands[1].clone());
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            (0..input.shape.len()).partition(|axis| AlongAxes::of(op).axes.contains(axis));
        let (outer, inner) = kept.split_at(kept.partition_point(|axis| reduced.last().is_none_or(|last| axis < last)));
        let [length, inner_count] = [&reduced, inner].map(|axes| pick(&input.shape, axes).iter().product());
        let input = self.whole(&input.select(&[outer, &reduced, inner].concat()))?;
        let reads = [input.clone(), initial.clone()];
        let reduction = WideReduction { input, initial, length, inner: inner_count, reducer };
        self.compute(Kernel::WideReduce(reduction), &reads, reads[0].dtype, shape)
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
