//! Spells ops in the forms that IREE compiles, and names what has none.
//!
//! IREE takes most ops on static shapes. On dynamic ones it has element-wise ops, broadcasts, slices, gathers with a
//! static window, scatters, reductions and batched products, so the others are built from those.

mod control;
mod fourier;
mod indexing;
mod layout;
mod products;
mod refusals;

pub use control::isolate_carried_values;
pub use refusals::refuse_what_is_left;

use super::simplify::pad_edges;
use crate::ir::builder::{Builder, Expr, Spelling};
use crate::ir::{Op, OpKind, TensorType, Type};

/// IREE checks no slice size, and would pay for the copy that makes a gather's operand non-empty.
pub const SPELLING: Spelling = Spelling { respell, gathers_from_empty_axes: true };

/// The op's results, if IREE needs it in another form.
fn respell<'b>(b: &'b Builder, op: &Op, types: &[Type]) -> Option<Vec<Expr<'b>>> {
    use OpKind::*;
    let is_plain = |ty: &Type| ty.as_tensor().is_some_and(|ty| ty.quantization.is_none());
    if !types.iter().all(is_plain) || !op.operands.iter().all(|&operand| is_plain(&b.ty(operand))) {
        return None;
    }
    let operands = b.exprs(&op.operands);
    let ty: &TensorType = types.first()?.as_tensor()?;
    let is_dynamic = !ty.is_static() || operands.iter().any(|operand| !operand.ty().is_static());
    let result = match op.kind {
        Scatter => indexing::scatter(op, &operands)?,
        Fft => fourier::transform(op, operands[0], ty)?,
        Convolution => products::convolution(op, operands[0], operands[1], ty)?,
        SelectAndScatter => products::select_and_scatter(op, &operands)?,
        Slice | DynamicSlice | RealDynamicSlice => layout::slice(op, &operands, ty)?,
        _ if !is_dynamic => return None,
        GetDimensionSize => layout::size_of_unsigned(op, operands[0])?,
        ReduceWindow => return products::reduce_window(op, &operands, ty),
        DotGeneral => products::dot(op, operands[0], operands[1], ty)?,
        Gather | DynamicGather => indexing::gather(op, &operands, ty)?,
        DynamicReshape => layout::reshape(operands[0], &ty.shape),
        BroadcastInDim => layout::broadcast(op, operands[0], &ty.shape)?,
        Pad | DynamicPad => layout::pad(operands[0], operands[1], &pad_edges(op, &operands).ok()?, &ty.shape)?,
        DynamicUpdateSlice => layout::update_slice(operands[0], operands[1], &operands[2..]),
        _ => return None,
    };
    Some(vec![result])
}
