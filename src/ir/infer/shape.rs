//! Ops that make tensors or rearrange their dimensions.

use super::compatible::{may_equal, require_same_element};
use super::{Site, unique};
use crate::error::Result;
use crate::ir::axes::pick;
use crate::ir::op_spec::element::{BOOL, INTEGER};
use crate::ir::views::{AlongAxes, AlongAxis, BroadcastDims, IotaAxis, LeadingSizes, PadAmounts, Permutation};
use crate::ir::{Dim, OpKind, TensorType};
use crate::limits::MAX_RANK;
use crate::tensor::DType;

/// The length of an operand that lists one integer for each dimension.
pub fn shape_operand(s: &Site, index: usize) -> Result<usize> {
    let operand = s.tensor_in(index, INTEGER)?;
    match operand.static_shape().as_deref() {
        Some(&[length]) if length <= MAX_RANK => Ok(length),
        _ => bail!(Invalid, "operand {index} must be a vector of static length up to {MAX_RANK}, not {operand}"),
    }
}

/// A result that nothing sizes at run time must be static, but for one bounded dimension.
fn require_static(result: &TensorType) -> Result<()> {
    let mut dynamic = (0..result.rank()).filter(|&axis| !result.shape[axis].is_static());
    let is_bounded = |axis| matches!(result.bounds.get(axis), Some(Some(_)));
    ensure!(dynamic.next().is_none_or(is_bounded) && dynamic.next().is_none(), "the result {result} must be static");
    Ok(())
}

pub fn constant(s: &Site) -> Result<TensorType> {
    let value = &s.op.literal().ok_or_else(|| error!(Invalid, "the value is missing"))?.ty;
    let result = s.result_or(value);
    ensure!(result.is_static(), "the result {result} must be static");
    // A quantized constant is given by its stored integers, which text may write without a sign.
    let stores_result = result.quantization.is_some() && value.dtype.is_integer();
    let stores_result = stores_result && value.dtype.bits() == result.dtype.bits();
    let stores_result = stores_result && (value.dtype.is_signed() || result.dtype.is_unsigned());
    Ok(if stores_result { result.with_shape(value.shape.clone()) } else { value.clone() })
}

pub fn iota(s: &Site) -> Result<TensorType> {
    let result = s.result()?;
    ensure!(!result.is_in(BOOL), "cannot count in {result}");
    s.axis(1, IotaAxis::AXIS, result.rank())?;
    if s.op.kind == OpKind::Iota {
        ensure!(result.is_static(), "the result {result} must be static");
    } else {
        let rank = shape_operand(s, 0)?;
        require!(2, rank == result.rank(), "the shape has {rank} entries, but the result is {result}");
    }
    Ok(result.clone())
}

pub fn broadcast(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let sizes = LeadingSizes::of(s.op).sizes;
    ensure!(sizes.iter().all(|&size| size >= 0), "broadcast_sizes {sizes:?} must not be negative");
    Ok(operand.with_shape(sizes.into_iter().map(Dim::Static).chain(operand.shape.clone()).collect::<Vec<_>>()))
}

pub fn broadcast_in_dim(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let result = s.result()?;
    require_same_element(1, operand, result)?;
    s.per_axis(2, BroadcastDims::AXES, operand.rank())?;
    let axes = s.axes(3, BroadcastDims::AXES, result.rank())?;
    unique(4, BroadcastDims::AXES, &[&axes])?;
    for (size, &axis) in operand.shape.iter().zip(&axes) {
        let fits = size.is(1) || may_equal(size, &result.shape[axis]);
        require!(5, fits, "cannot broadcast {operand} to {result} along {axes:?}");
    }
    if let (Some(from), Some(to)) = (&operand.quantization, &result.quantization) {
        let moved = from.axis.and_then(|axis| axes.get(axis).copied());
        require!(6, moved == to.axis, "the quantized axis of {operand} does not become that of {result}");
    }
    if s.op.kind == OpKind::BroadcastInDim {
        require_static(result)?;
    } else {
        let rank = shape_operand(s, 1)?;
        require!(7, rank == result.rank(), "the shape has {rank} entries, but the result is {result}");
        let expanding = s.axes(9, BroadcastDims::KNOWN_EXPANDING, operand.rank())?;
        let others = s.axes(10, BroadcastDims::KNOWN_NONEXPANDING, operand.rank())?;
        unique(8, "the known dimensions", &[&expanding, &others])?;
    }
    Ok(result.clone())
}

pub fn reshape(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let result = s.result()?;
    require_same_element(1, operand, result)?;
    if s.op.kind == OpKind::Reshape {
        require_static(result)?;
    } else {
        let rank = shape_operand(s, 1)?;
        require!(4, rank == result.rank(), "the shape has {rank} entries, but the result is {result}");
    }
    let from = Dim::product(&operand.shape);
    let to = Dim::product(&result.shape);
    require!(2, may_equal(&from, &to), "{operand} has {from} elements, but {result} has {to}");
    Ok(result.clone())
}

pub fn transpose(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    s.per_axis(2, Permutation::AXES, operand.rank())?;
    let permutation = s.axes(2, Permutation::AXES, operand.rank())?;
    unique(2, Permutation::AXES, &[&permutation])?;
    let mut result = operand.with_shape(pick(&operand.shape, &permutation));
    if let Some(quantization) = result.quantization.as_mut().filter(|q| q.axis.is_some()) {
        let axis = permutation.iter().position(|&axis| Some(axis) == quantization.axis);
        let declared = s.declared.first().and_then(|ty| ty.as_tensor()?.quantization.as_ref()?.axis);
        require!(4, declared.is_none() || declared == axis, "the quantized axis must move with {permutation:?}");
        std::sync::Arc::make_mut(quantization).axis = axis;
    }
    Ok(result)
}

pub fn reverse(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    unique(2, AlongAxes::AXES, &[&s.axes(3, AlongAxes::AXES, operand.rank())?])?;
    Ok(operand.clone())
}

pub fn concatenate(s: &Site) -> Result<TensorType> {
    let inputs = s.tensors()?;
    let first = inputs[0];
    let along = s.axis(4, AlongAxis::AXIS, first.rank())?;
    let mut shape = first.shape.clone();
    for input in &inputs[1..] {
        require_same_element(1, first, input)?;
        let mismatch = || error!(Invalid, "C2: {first} and {input} may differ only in dimension {along}");
        if input.rank() != first.rank() {
            return Err(mismatch());
        }
        for (axis, (size, other)) in shape.iter_mut().zip(&input.shape).enumerate() {
            *size = if axis == along { &*size + other } else { size.meet(other).ok_or_else(mismatch)? };
        }
    }
    Ok(first.with_shape(shape))
}

/// The size of a dimension after padding.
fn padded_size(size: &Dim, low: i64, high: i64, interior: i64) -> Result<Dim> {
    require!(3, interior >= 0, "interior padding {interior} must not be negative");
    let gaps = if interior == 0 { Dim::ZERO } else { (size - 1).greater(0) * interior };
    let padded = size + gaps + low + high;
    let is_sound = padded.as_static().map_or(!size.is_static(), |padded| padded >= 0);
    require!(4, is_sound, "padding a size of {size} by {low}, {high} and {interior} leaves no valid size");
    Ok(padded)
}

fn padded_operand<'a>(s: &Site<'a>) -> Result<&'a TensorType> {
    let operand = s.tensor(0)?;
    let value = s.tensor(1)?;
    ensure!(value.rank() == 0, "the padding value must be a scalar, not {value}");
    require_same_element(1, operand, value)?;
    Ok(operand)
}

pub fn pad(s: &Site) -> Result<TensorType> {
    let operand = padded_operand(s)?;
    let list = |name| s.per_axis(2, name, operand.rank());
    let low = list(PadAmounts::LOW)?;
    let high = list(PadAmounts::HIGH)?;
    let interior = list(PadAmounts::INTERIOR)?;
    let shape = operand.shape.iter().enumerate().map(|(d, size)| padded_size(size, low[d], high[d], interior[d]));
    Ok(operand.with_shape(shape.collect::<Result<Vec<_>>>()?))
}

pub fn dynamic_pad(s: &Site) -> Result<TensorType> {
    let operand = padded_operand(s)?;
    for index in 2..5 {
        let length = shape_operand(s, index)?;
        require!(2, length == operand.rank(), "operand {index} has {length} entries for {operand}");
    }
    Ok(operand.with_shape(vec![Dim::Unknown; operand.rank()]))
}

pub fn dimension_size(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let axis = s.axis(1, AlongAxis::AXIS, operand.rank())?;
    let size = TensorType::new(DType::I32, []);
    if s.op.kind == OpKind::GetDimensionSize {
        return Ok(size);
    }
    ensure!(*s.tensor(1)? == size, "the size must be {size}, not {}", s.operand(1));
    let mut shape = operand.shape.clone();
    shape[axis] = Dim::Unknown;
    Ok(operand.with_shape(shape))
}
