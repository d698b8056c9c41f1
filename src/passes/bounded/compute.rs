//! Ops that compute, on padded tensors. Spare places that would reach a real result are first made neutral.

use super::padded::{Padded, align, align_all};
use super::{Pass, cannot_pad};
use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::builder::{Expr, values};
use crate::ir::{Dim, Op, OpKind, TensorType, Type};
use crate::tensor::DType;

fn stored<'b>(tensors: &[Padded<'b>]) -> Vec<Expr<'b>> {
    tensors.iter().map(|tensor| tensor.stored).collect()
}

/// How a window moves along one axis.
struct Sweep {
    window: Dim,
    stride: i64,
    base_dilation: i64,
    window_dilation: i64,
    /// Both edges together.
    padding: i64,
}

impl Sweep {
    /// For each axis of a window op, given the names of its two attributes of dilations.
    fn of(op: &Op, window: Vec<Dim>, base_dilations: &str, window_dilations: &str) -> Vec<Sweep> {
        let count = window.len();
        let strides = op.attrs.ints_or("window_strides", count, 1);
        let base_dilations = op.attrs.ints_or(base_dilations, count, 1);
        let window_dilations = op.attrs.ints_or(window_dilations, count, 1);
        let edges = op.attrs.ints_or("padding", 2 * count, 0);
        let sweep = |(axis, window): (usize, Dim)| Sweep {
            window,
            stride: strides[axis],
            base_dilation: base_dilations[axis],
            window_dilation: window_dilations[axis],
            padding: edges[2 * axis] + edges[2 * axis + 1],
        };
        window.into_iter().enumerate().map(sweep).collect()
    }

    /// How many windows fit an axis of this size.
    fn count(&self, size: &Dim) -> Dim {
        let dilated = |size: &Dim, dilation: i64| size + (size - 1).greater(0) * (dilation - 1);
        let slack = dilated(size, self.base_dilation) + self.padding - dilated(&self.window, self.window_dilation);
        (slack.floor_div(self.stride) + 1).greater(0)
    }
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
            OpKind::Fft => rank - op.attrs.axes("fft_length").len(),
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
        let axes = op.attrs.axes("dimensions");
        let (operands, sizes) = Self::neutralized(operands, &axes);
        self.emit_all(op, &operands, &pick(&sizes, &other_axes(sizes.len(), &[&axes])))
    }

    pub(super) fn reduce_window(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        let window = op.attrs.ints("window_dimensions").unwrap_or_default().into_iter().map(Dim::Static).collect();
        let sweeps = Sweep::of(op, window, "base_dilations", "window_dilations");
        let (operands, sizes) = Self::neutralized(operands, &other_axes(sweeps.len(), &[]));
        let counts: Vec<Dim> = sweeps.iter().zip(&sizes).map(|(sweep, size)| sweep.count(size)).collect();
        self.emit_all(op, &operands, &counts)
    }

    pub(super) fn sort(&mut self, op: &'b Op, operands: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        let b = self.b;
        let mut operands = operands.to_vec();
        align_all(&mut operands);
        let sizes = operands[0].sizes.clone();
        let axis = operands[0].stored.axis(op.attrs.int("dimension").unwrap_or(-1))?;
        if !operands[0].is_padded_along(axis) {
            return self.emit_all(op, &stored(&operands), &sizes);
        }
        // A first key keeps the spare places last.
        let is_spare = (!operands[0].is_real(&[axis])).convert(DType::I32);
        let keys = [vec![is_spare], stored(&operands)].concat();
        let scalar = |key: &Expr| Type::from(TensorType::new(key.dtype(), []));
        let types: Vec<Type> = keys.iter().flat_map(|key| [scalar(key), scalar(key)]).collect();
        let args = b.exprs(&b.enter(&types, true));
        let own_order = self.region(&op.regions[0], args[2..].iter().copied().map(Padded::whole).collect());
        let is_before = own_order.map(|own| args[0].lt(args[1]) | (args[0].eq(args[1]) & own[0].stored));
        let comparator = b.leave().close(vec![is_before?.value]);
        let sort = Op { regions: vec![comparator], ..Op::new(OpKind::Sort, values(&keys), op.attrs.clone()) };
        Ok(b.exprs(&b.emit(sort, &[])?[1..]).into_iter().map(|sorted| Padded::new(sorted, sizes.clone())).collect())
    }

    pub(super) fn dot(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let batching = ["lhs_batching_dimensions", "rhs_batching_dimensions"].map(|name| op.attrs.axes(name));
        let contracting = ["lhs_contracting_dimensions", "rhs_contracting_dimensions"].map(|name| op.attrs.axes(name));
        let mut sides = operands.to_vec();
        for [left, right] in [&batching, &contracting] {
            left.iter().zip(right).for_each(|(&left, &right)| align(&mut sides, &[(0, left), (1, right)]));
        }
        let mut sizes = pick(&sides[0].sizes, &batching[0]);
        let mut masked = vec![];
        for (at, side) in sides.iter().enumerate() {
            sizes.extend(pick(&side.sizes, &other_axes(side.sizes.len(), &[&batching[at], &contracting[at]])));
            masked.push(side.masked(&contracting[at], 0));
        }
        Ok(Padded::new(self.emit_one(op, &masked, ty)?, sizes))
    }

    pub(super) fn convolution(&mut self, op: &'b Op, operands: &[Padded<'b>], ty: &TensorType) -> Result<Padded<'b>> {
        let axis = |name: &str| op.attrs.int(name).unwrap_or(0) as usize;
        let is_grouped = |name: &str| op.attrs.int(name).is_some_and(|groups| groups != 1);
        let (batch, feature) = (axis("input_batch_dimension"), axis("input_feature_dimension"));
        let kernel_feature = axis("kernel_input_feature_dimension");
        let spatial = op.attrs.axes("input_spatial_dimensions");
        let mut sides = operands.to_vec();
        let has_padded_features = sides[0].is_padded_along(feature) || sides[1].is_padded_along(kernel_feature);
        let has_padded_kernel =
            (0..sides[1].sizes.len()).any(|axis| axis != kernel_feature && sides[1].is_padded_along(axis));
        if has_padded_kernel
            || (has_padded_features && is_grouped("feature_group_count"))
            || (sides[0].is_padded_along(batch) && is_grouped("batch_group_count"))
        {
            return Err(cannot_pad(op));
        }
        align(&mut sides, &[(0, feature), (1, kernel_feature)]);
        let [input, kernel] = &sides[..] else { return Err(cannot_pad(op)) };
        let masked = [input.masked(&[&spatial[..], &[feature]].concat(), 0), kernel.masked(&[kernel_feature], 0)];
        let result = self.emit_one(op, &masked, ty)?;

        let mut sizes = result.shape();
        if input.is_padded_along(batch) {
            sizes[axis("output_batch_dimension")] = input.sizes[batch].clone();
        }
        let window = pick(&kernel.sizes, &op.attrs.axes("kernel_spatial_dimensions"));
        let sweeps = Sweep::of(op, window, "lhs_dilation", "rhs_dilation");
        for ((sweep, &from), to) in sweeps.iter().zip(&spatial).zip(op.attrs.axes("output_spatial_dimensions")) {
            if input.is_padded_along(from) {
                sizes[to] = sweep.count(&input.sizes[from]);
            }
        }
        Ok(Padded::new(result, sizes))
    }
}
