//! Ops that only move elements.

use super::elementwise::convert;
use crate::error::Result;
use crate::ir::views::{AlongAxis, BroadcastDims, PadAmounts, SliceBounds};
use crate::ir::{Elements, OpKind};
use crate::reference::call::Call;
use crate::reference::scalar::{Cell, Reader, collect};
use crate::reference::{Padding, Placement};
use crate::tensor::strided::{Canvas, Layout};
use crate::tensor::{DType, Tensor, checked_size};

pub fn constant(value: Option<&Elements>) -> Result<Tensor> {
    let value = value.ok_or_else(|| error!(Unsupported, "the constant's value is not in the module"))?;
    match value.ty.static_shape() {
        Some(shape) if value.is_splat() => value.data.splat(&shape),
        _ => Ok(value.data.clone()),
    }
}

pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Ok(Canvas::new(dtype, shape)?.finish())
}

pub fn iota(dtype: DType, shape: &[usize], axis: usize) -> Result<Tensor> {
    if checked_size(dtype, shape)? == 0 {
        return zeros(dtype, shape);
    }
    let counting = convert(&collect(DType::I64, &[shape[axis]], &mut |index| Cell(index as i128))?, dtype)?;
    broadcast_in_dim(&counting, shape, &[axis])
}

fn broadcast_in_dim(operand: &Tensor, shape: &[usize], axes: &[usize]) -> Result<Tensor> {
    let mut strides = vec![0; shape.len()];
    for ((&axis, &size), stride) in axes.iter().zip(operand.shape()).zip(operand.layout().strides) {
        strides[axis] = if size == 1 { 0 } else { stride };
    }
    operand.view(shape, &Layout { offset: 0, strides })
}

pub fn broadcast(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let shape = call.shape()?;
    let axes = match call.op.kind {
        OpKind::Broadcast => (shape.len() - operand.shape().len()..shape.len()).collect(),
        _ => BroadcastDims::of(&call.op).axes,
    };
    broadcast_in_dim(operand, &shape, &axes)
}

pub fn reverse(operand: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let mut layout = operand.layout();
    for &axis in axes {
        layout.offset += operand.shape()[axis].saturating_sub(1) * layout.strides[axis] as usize;
        layout.strides[axis] = -layout.strides[axis];
    }
    operand.view(operand.shape(), &layout)
}

pub fn concatenate(inputs: &[Tensor], axis: usize) -> Result<Tensor> {
    let mut shape = inputs[0].shape().to_vec();
    shape[axis] = inputs.iter().fold(0, |total, input| input.shape()[axis].saturating_add(total));
    let mut result = Canvas::new(inputs[0].dtype(), &shape)?;
    let mut to = result.layout();
    for input in inputs {
        result.paste(input.shape(), input, &input.layout(), &to);
        to.offset += input.shape()[axis] * to.strides[axis] as usize;
    }
    Ok(result.finish())
}

/// `count` indices of one axis, from `start`.
pub fn narrow(operand: &Tensor, axis: usize, start: usize, count: usize) -> Result<Tensor> {
    let mut shape = operand.shape().to_vec();
    let mut layout = operand.layout();
    ensure!(count <= shape[axis].saturating_sub(start), "cannot take {count} of {} elements", shape[axis]);
    shape[axis] = count;
    layout.offset = start * layout.strides[axis] as usize;
    operand.view(&shape, &layout)
}

pub fn pad_op(call: &Call<'_>) -> Result<Tensor> {
    pad(&call.operands[0], &call.operands[1], &Padding::of_pad(&PadAmounts::of(&call.op)))
}

/// An axis that negative edges would make shorter than nothing is empty.
pub fn pad(operand: &Tensor, value: &Tensor, padding: &[Padding]) -> Result<Tensor> {
    if padding.iter().all(|axis| *axis == Padding::default()) {
        return Ok(operand.clone());
    }
    let places: Vec<Placement> = padding.iter().zip(operand.shape()).map(|(axis, &size)| axis.place(size)).collect();
    let each = |field: fn(&Placement) -> usize| places.iter().map(field).collect::<Vec<_>>();
    let mut result = Canvas::over(value.splat(&each(|axis| axis.size))?)?;
    let kept = each(|axis| axis.count);
    if !kept.contains(&0) {
        let mut to = result.layout().starting_at(&each(|axis| axis.start));
        to.strides.iter_mut().zip(&places).for_each(|(stride, axis)| *stride *= axis.step as isize);
        result.paste(&kept, operand, &operand.layout().starting_at(&each(|axis| axis.first)), &to);
    }
    Ok(result.finish())
}

pub fn slice(call: &Call<'_>) -> Result<Tensor> {
    let [starts, steps] = SliceBounds::of(&call.op).starts_and_strides();
    let mut layout = call.operands[0].layout().starting_at(&starts);
    // A product can only wrap on an axis that takes no second step.
    layout.strides.iter_mut().zip(steps).for_each(|(stride, step)| *stride = stride.wrapping_mul(step as isize));
    call.operands[0].view(&call.shape()?, &layout)
}

/// The start indices, moved so that a box of these sizes lies inside the operand.
fn clamped_starts(operand: &Tensor, starts: &[Tensor], sizes: &[usize]) -> Vec<usize> {
    let room = operand.shape().iter().zip(sizes).map(|(whole, part)| (whole - part) as i128);
    starts.iter().zip(room).map(|(start, room)| Reader::new(start).get(0).0.clamp(0, room) as usize).collect()
}

pub fn dynamic_slice(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let shape = call.shape()?;
    operand.view(&shape, &operand.layout().starting_at(&clamped_starts(operand, &call.operands[1..], &shape)))
}

/// Takes the operands over, so that a loop can fill a large tensor in place.
pub fn dynamic_update_slice(mut operands: Vec<Tensor>) -> Result<Tensor> {
    let operand = operands.remove(0);
    let update = &operands[0];
    let to = operand.layout().starting_at(&clamped_starts(&operand, &operands[1..], update.shape()));
    let mut result = Canvas::over(operand)?;
    result.paste(update.shape(), update, &update.layout(), &to);
    Ok(result.finish())
}

/// A tensor here has only its actual elements, so growing one back towards its bound adds zeros.
pub fn set_dimension_size(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let axis = AlongAxis::of(&call.op).axis;
    let size = call.operands[1].to_ints()[0];
    ensure!(size >= 0, "the size {size} is negative");
    let mut padding = vec![Padding::default(); operand.shape().len()];
    padding[axis].high = call.results[0].shape[axis].as_static().unwrap_or(size) - operand.shape()[axis] as i64;
    pad(operand, &zeros(operand.dtype(), &[])?, &padding)
}
