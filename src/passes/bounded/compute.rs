//! Ops that compute, on padded tensors. Spare places that would reach a real result are first made neutral.

use super::padded::{Padded, align, align_all};
use super::{Pass, cannot_pad};
use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::builder::{Expr, values};
use crate::ir::views::{AlongAxes, ConvDims, DotDims, Fourier, PoolWindow, Side, Sorting, WindowAxis};
use crate::ir::{Dim, Op, OpKind, TensorType, Type};
use crate::tensor::DType;

fn stored<'b>(tensors: &[Padded<'b>]) -> Vec<Expr<'b>> {
    tensors.iter().map(|tensor| tensor.stored).collect()
}

/// How many windows of `taps` elements fit an axis of this size.
fn window_count(size: &Dim, taps: &Dim, steps: &WindowAxis) -> Dim {
    let dilated = |size: &Dim, dilation: i64| size + (size - 1).greater(0) * (dilation - 1);
    let slack = dilated(size, steps.input_dilation) + (steps.low + steps.high) - dilated(taps, steps.window_dilation);
    (slack.floor_div(steps.stride) + 1).greater(0)
}

impl<'b> Pass<'b> {
    /// Emits `op` on other operands. Its result has `declared`'s element type and rank.
    fn emit_one(&mut self, op: &'b Op, operands: &[Expr<'b>], declared: &TensorType) -> Result<Expr<'b>> {
        let declared = declared.with_shape(vec![Dim::Unknown; declared.rank()]);
        Ok(self.b.expr(self.b.emit(self.rebuilt(op, operands)?, &[declared.into()])?[0]))
    }

    fn emit_all(&mut self, op: &'b Op, operands: &[Expr<'b>], sizes: &[Dim]) -> Result<Vec<Padded<'b>>> {
        let results = self.b.exprs(&self.b.emit(self.rebuilt(op, operands)?, &[])?);
        Ok(results.into_iter().map(|result| Padded::new(result, sizes.to_vec())).collect())
    }

    pub(super) fn elementwise(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let mut operands = operands.to_vec();
        align_all(&mut operands);
        let sizes = operands.iter().map(|operand| operand.sizes.clone()).max_by_key(Vec::len).unwrap_or_default();
        let mut stored = stored(&operands);
        // On some processors an integer division by zero traps.
        if matches!(op.kind, OpKind::Divide | OpKind::Remainder) && ty.dtype.is_integer() {
            stored[1] = operands[1].masked(&other_axes(sizes.len(), &[]), 1);
        }
        Ok(Padded::new(self.emit_one(op, &stored, ty)?, sizes))
    }

    /// An op that treats each index of its leading axes on its own. Only those may be padded.
    pub(super) fn batched(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let rank = operands[0].sizes.len();
        let batch_rank = match op.kind {
            OpKind::BitcastConvert => rank.min(ty.rank()),
            OpKind::Fft => rank - Fourier::of(op).lengths.len(),
            _ => rank - 2,
        };
        if operands.iter().any(|operand| (batch_rank..rank).any(|axis| operand.is_padded_along(axis))) {
            return Err(cannot_pad(op));
        }
        let mut operands = operands.to_vec();
        for axis in 0..batch_rank {
            let axes: Vec<(usize, usize)> = (0..operands.len()).map(|at| (at, axis)).collect();
            align(&mut operands, &axes);
        }
        let shape = [&operands[0].stored.shape()[..batch_rank], &ty.shape[batch_rank..]].concat();
        let result = self.b.emit(self.rebuilt(op, &stored(&operands))?, &[ty.with_shape(shape).into()])?[0];
        let result = self.b.expr(result);
        Ok(Padded::new(result, [&operands[0].sizes[..batch_rank], &result.shape()[batch_rank..]].concat()))
    }

    /// The aligned inputs of a reduction with its initial values in the spare places of `axes`, then those values.
    fn neutralized(operands: &[Padded<'b>], axes: &[usize]) -> (Vec<Expr<'b>>, Vec<Dim>) {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let mut inputs = inputs.to_vec();
        align_all(&mut inputs);
        let masked = inputs.iter().zip(inits).map(|(input, init)| input.masked(axes, init.stored));
        (masked.chain(stored(inits)).collect(), inputs[0].sizes.clone())
    }

    pub(super) fn reduce(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        let axes = AlongAxes::of(op).axes;
        let (operands, sizes) = Self::neutralized(operands, &axes);
        self.emit_all(op, &operands, &pick(&sizes, &other_axes(sizes.len(), &[&axes])))
    }

    pub(super) fn reduce_window(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        let taps = PoolWindow::of(op).sizes;
        let steps = WindowAxis::all_of(op);
        let (operands, sizes) = Self::neutralized(operands, &other_axes(taps.len(), &[]));
        let counts: Vec<Dim> =
            (0..taps.len()).map(|axis| window_count(&sizes[axis], &taps[axis].into(), &steps[axis])).collect();
        self.emit_all(op, &operands, &counts)
    }

    pub(super) fn sort(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        let b = self.b;
        let mut operands = operands.to_vec();
        align_all(&mut operands);
        let sizes = operands[0].sizes.clone();
        let axis = operands[0].stored.axis(Sorting::of(op).axis)?;
        if !operands[0].is_padded_along(axis) {
            return self.emit_all(op, &stored(&operands), &sizes);
        }
        // A first key keeps the spare places last.
        let is_spare = (!operands[0].is_real(&[axis])).convert(DType::I32);
        let keys = [vec![is_spare], stored(&operands)].concat();
        let scalar = |key: &Expr| Type::from(TensorType::new(key.dtype(), []));
        let types: Vec<Type> = keys.iter().flat_map(|key| [scalar(key), scalar(key)]).collect();
        let args = b.exprs(&b.enter(&types, true));
        let &[first_is_spare, second_is_spare, ref own_args @ ..] = &args[..] else { unreachable!("each key has two") };
        let own_order = self.region(&op.regions[0], own_args.iter().copied().map(Padded::whole).collect());
        let is_before = own_order
            .map(|own| first_is_spare.lt(second_is_spare) | (first_is_spare.eq(second_is_spare) & own[0].stored));
        let comparator = b.leave().close(vec![is_before?.value]);
        let sort = Op { regions: vec![comparator], ..Op::new(OpKind::Sort, values(&keys), op.attrs.clone()) };
        Ok(b.exprs(&b.emit(sort, &[])?[1..]).into_iter().map(|sorted| Padded::new(sorted, sizes.clone())).collect())
    }

    pub(super) fn dot(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let dims = DotDims::of(op);
        let mut sides = operands.to_vec();
        let batching = dims.lhs_batching.iter().zip(&dims.rhs_batching);
        for (&left, &right) in batching.chain(dims.lhs_contracting.iter().zip(&dims.rhs_contracting)) {
            align(&mut sides, &[(Side::Lhs.operand(), left), (Side::Rhs.operand(), right)]);
        }
        let mut sizes = pick(&sides[Side::Lhs.operand()].sizes, &dims.lhs_batching);
        let mut masked = vec![];
        for (side, factor) in Side::BOTH.into_iter().zip(&sides) {
            sizes.extend(pick(&factor.sizes, &dims.free(side, factor.sizes.len())));
            masked.push(factor.masked(dims.contracting(side), 0));
        }
        Ok(Padded::new(self.emit_one(op, &masked, ty)?, sizes))
    }

    pub(super) fn convolution(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let dims = ConvDims::of(op);
        let [input, kernel] = operands else { return Err(cannot_pad(op)) };
        let has_padded_features =
            input.is_padded_along(dims.input_feature) || kernel.is_padded_along(dims.kernel_input);
        let has_padded_kernel =
            (0..kernel.sizes.len()).any(|axis| axis != dims.kernel_input && kernel.is_padded_along(axis));
        if has_padded_kernel
            || (has_padded_features && dims.feature_groups != 1)
            || (input.is_padded_along(dims.input_batch) && dims.batch_groups != 1)
        {
            return Err(cannot_pad(op));
        }
        let mut sides = [input.clone(), kernel.clone()];
        align(&mut sides, &[(Side::Lhs.operand(), dims.input_feature), (Side::Rhs.operand(), dims.kernel_input)]);
        let [input, kernel] = sides;
        let summed = [&dims.input_spatial[..], &[dims.input_feature]].concat();
        let result = self.emit_one(op, &[input.masked(&summed, 0), kernel.masked(&[dims.kernel_input], 0)], ty)?;

        let mut sizes = result.shape();
        if input.is_padded_along(dims.input_batch) {
            sizes[dims.output_batch] = input.sizes[dims.input_batch].clone();
        }
        for (d, steps) in WindowAxis::all_of(op).iter().enumerate() {
            let axis = dims.input_spatial[d];
            if input.is_padded_along(axis) {
                let taps = &kernel.sizes[dims.kernel_spatial[d]];
                sizes[dims.output_spatial[d]] = window_count(&input.sizes[axis], taps, steps);
            }
        }
        Ok(Padded::new(result, sizes))
    }
}
