//! The scales and sparsity indices of a `dot_general`.

use std::collections::BTreeSet;

use super::Site;
use super::compatible::{may_equal, meet_shapes};
use crate::error::Result;
use crate::ir::views::{BlockScaling, DotDims, Side, Sparsity, blank_config};
use crate::ir::{Dim, TensorType};

/// Checks the further operands, and gives the types of the two dense factors that are multiplied.
pub fn dense_factors(s: &Site) -> Result<[TensorType; 2]> {
    let mut further = Further { site: s, unused: (Side::BOTH.len()..s.op.operands.len()).collect() };
    let factors = [further.dense_factor(Side::Lhs)?, further.dense_factor(Side::Rhs)?];
    if let Some(position) = further.unused.first() {
        bail!(Invalid, "neither block_scaling_config nor sparsity_config names operand {position}");
    }
    if let Some(name) = blank_config(s.op) {
        bail!(Invalid, "{name} must describe lhs or rhs");
    }
    Ok(factors)
}

/// The operands after the two factors. Each has one use.
struct Further<'s, 'a> {
    site: &'s Site<'a>,
    unused: BTreeSet<usize>,
}

impl<'a> Further<'_, 'a> {
    fn take(&mut self, position: i64) -> Result<&'a TensorType> {
        let position = usize::try_from(position).ok().and_then(|position| self.unused.take(&position));
        self.site.tensor(position.ok_or_else(|| error!(Invalid, "scales and indices must each be a further operand"))?)
    }

    fn dense_factor(&mut self, side: Side) -> Result<TensorType> {
        let mut factor = self.site.tensor(side.operand())?.clone();
        if let Some(scaling) = BlockScaling::of(self.site.op, side) {
            self.check_scaling(&factor, &scaling)?;
        }
        if let Some(Sparsity { kept, group_size, axis, stride, index_operand }) = Sparsity::of(self.site.op, side) {
            let indices = self.take(index_operand)?;
            ensure!(indices.rank() == factor.rank(), "the sparsity indices {indices} must have the rank of {factor}");
            ensure!(kept == 1 && group_size > 1 && stride > 0, "sparsity must keep 1 of several, at a positive stride");
            let contracting = DotDims::of(self.site.op).contracting(side).to_vec();
            let axis = usize::try_from(axis).ok().filter(|axis| contracting.contains(axis) && *axis < factor.rank());
            let axis = axis.ok_or_else(|| error!(Invalid, "the sparse dimension must be a contracting one"))?;
            factor.shape[axis] = &factor.shape[axis] * group_size;
        }
        Ok(factor)
    }

    fn check_scaling(&mut self, factor: &TensorType, scaling: &BlockScaling) -> Result<()> {
        let scales = self.take(scaling.scale_operand)?;
        ensure!(scales.rank() == factor.rank(), "the scales {scales} must have the rank of {factor}");
        if let Some(position) = scaling.zero_operand {
            let zeros = self.take(position)?;
            ensure!(meet_shapes(&zeros.shape, &scales.shape).is_some(), "{zeros} must have the shape of {scales}");
        }
        for list in [&scaling.strides, &scaling.steps, &scaling.block_sizes] {
            let suits = list.is_empty() || list.len() == factor.rank() && list.iter().all(|&entry| entry >= 0);
            ensure!(suits, "{list:?} must have a size for each dimension of {factor}");
        }
        for (axis, (size, count)) in factor.shape.iter().zip(&scales.shape).enumerate() {
            let covers = match (scaling.block_sizes.get(axis), count.as_static()) {
                (Some(&block), _) => (count * block).at_least(size) != Some(false),
                (None, Some(0)) => may_equal(size, &Dim::ZERO),
                (None, Some(count)) => size.as_static().is_none_or(|size| size % count == 0),
                (None, None) => true,
            };
            ensure!(covers, "the scales {scales} do not divide dimension {axis} of {factor} into blocks");
        }
        Ok(())
    }
}
