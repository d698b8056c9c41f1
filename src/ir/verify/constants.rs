//! Constraints on dynamic ops whose sizes turn out to be constants.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ir::views::{ConvWindow, PadAmounts, SliceSizes};
use crate::ir::{Dim, Elements, Function, Op, OpKind, Type, Value, infer};
use crate::limits::MAX_RANK;

/// The longest list of sizes is a convolution's padding, with two for each axis.
const MOST_SIZES: usize = 2 * MAX_RANK;

/// Checks an op that inference has accepted against the static op that it amounts to.
pub fn check(op: &Op, function: &Function, constants: &FxHashMap<Value, &Elements>) -> Result<()> {
    let known = |index: usize| {
        let value = constants.get(&op.operands[index]).filter(|value| value.count() <= MOST_SIZES)?;
        Some(value.expand().ok()?.to_ints())
    };
    let Some(result) = op.results.first().map(|&result| function.ty(result)) else { return Ok(()) };
    let as_static = |kind, operands: usize, attrs, result: &Type| {
        let twin = Op::new(kind, &op.operands[..operands], attrs);
        infer::result_types(&twin, &function.types, std::slice::from_ref(result)).map(drop)
    };
    let sized = |shape: Vec<i64>| {
        ensure!(shape.iter().all(|&size| size >= 0), "the shape {shape:?} has a negative size");
        let sized = result.tensor()?.with_shape(shape.iter().map(|&size| Dim::Static(size)).collect::<Vec<_>>()).into();
        ensure!(infer::refine(result, &sized).is_some(), "the shape {shape:?} is not that of the result {result}");
        Ok(sized)
    };
    let attrs = || op.attrs.clone();
    match op.kind {
        OpKind::DynamicIota if let Some(shape) = known(0) => sized(shape).map(drop),
        OpKind::Rng if let Some(shape) = known(2) => sized(shape).map(drop),
        OpKind::DynamicReshape if let Some(shape) = known(1) => as_static(OpKind::Reshape, 1, attrs(), &sized(shape)?),
        OpKind::DynamicBroadcastInDim if let Some(shape) = known(1) => {
            as_static(OpKind::BroadcastInDim, 1, attrs(), &sized(shape)?)
        }
        OpKind::DynamicGather if let Some(sizes) = known(2) => {
            as_static(OpKind::Gather, 2, SliceSizes { sizes }.added_to(attrs()), result)
        }
        OpKind::DynamicConv if let Some(padding) = known(2) => {
            let window = ConvWindow { padding: padding.as_chunks().0.to_vec(), ..ConvWindow::of(op) };
            as_static(OpKind::Convolution, 2, window.added_to(attrs()), result)
        }
        OpKind::DynamicPad if let (Some(low), Some(high), Some(interior)) = (known(2), known(3), known(4)) => {
            as_static(OpKind::Pad, 2, PadAmounts { low, high, interior }.attrs(), result)
        }
        OpKind::DynamicPad if let Some(interior) = known(4) => {
            ensure!(interior.iter().all(|&gap| gap >= 0), "C3: interior padding {interior:?} must not be negative");
            Ok(())
        }
        _ => Ok(()),
    }
}
