//! Quantized ops, as the specification defines them: dequantize, compute in floats, quantize.

use super::call::Call;
use super::kernels::{self, elementwise::convert};
use super::scalar::{Cell, Codec, Reader, collect};
use crate::error::Result;
use crate::ir::{OpKind as K, Quantization, TensorType};
use crate::tensor::{DType, Tensor};

/// Whether the op computes with the real values of quantized tensors. Other ops move the stored integers.
pub fn applies(call: &Call<'_>) -> bool {
    call.op.reads_real_values()
        && call.operand_types.iter().copied().chain(&call.results).any(|ty| ty.quantization.is_some())
}

pub fn run(mut call: Call<'_>) -> Result<Vec<Tensor>> {
    // Hardware sums the integer products exactly, which only `f64` can follow.
    let is_exact = call.op.is_contraction() && call.results[0].quantization.is_some();
    let real_type = |quantization: &Quantization| if is_exact { DType::F64 } else { quantization.expressed };
    for (operand, ty) in call.operands.iter_mut().zip(std::mem::take(&mut call.operand_types)) {
        if let Some(quantization) = &ty.quantization {
            *operand = dequantize(operand, quantization, real_type(quantization))?;
        }
    }
    let wanted = call.results.clone();
    for ty in &mut call.results {
        *ty = ty.with_dtype(ty.quantization.as_deref().map_or(ty.dtype, real_type));
    }
    let results = match call.op.kind {
        K::UniformQuantize | K::UniformDequantize => call.operands,
        _ => kernels::run(call)?,
    };
    let stored = |(result, ty): (Tensor, &TensorType)| match &ty.quantization {
        Some(quantization) => quantize(&result, quantization, ty.dtype),
        None => Ok(result),
    };
    results.into_iter().zip(&wanted).map(stored).collect()
}

/// A tensor in another element type, either of which may be quantized.
pub fn to_type(tensor: Tensor, from: &TensorType, to: &TensorType) -> Result<Tensor> {
    if (from.dtype, &from.quantization) == (to.dtype, &to.quantization) {
        return Ok(tensor);
    }
    let real = match &from.quantization {
        Some(quantization) => dequantize(&tensor, quantization, quantization.expressed)?,
        None => tensor,
    };
    match &to.quantization {
        Some(quantization) => quantize(&convert(&real, quantization.expressed)?, quantization, to.dtype),
        None => convert(&real, to.dtype),
    }
}

/// Gives the scale and zero point of the element at each row-major index.
fn parameters<'a>(tensor: &Tensor, quantization: &'a Quantization) -> Result<impl Fn(usize) -> (f64, i64) + use<'a>> {
    let (stride, count) = match quantization.axis {
        Some(axis) if axis < tensor.shape().len() => (tensor.layout().strides[axis] as usize, tensor.shape()[axis]),
        _ => (1, 1),
    };
    let Quantization { scales, zero_points, .. } = quantization;
    ensure!(scales.len() == count && zero_points.len() == count, "{} scales do not fit {count} slices", scales.len());
    Ok(move |index: usize| (scales[index / stride % count], zero_points[index / stride % count]))
}

fn dequantize(tensor: &Tensor, quantization: &Quantization, dtype: DType) -> Result<Tensor> {
    let parameters = parameters(tensor, quantization)?;
    let stored = Reader::new(tensor);
    let codec = Codec::of(dtype);
    let round = |value: f64| codec.round(value.into()).real();
    collect(dtype, tensor.shape(), &mut |index| {
        let (scale, zero_point) = parameters(index);
        (round((stored.get(index).0 - i128::from(zero_point)) as f64) * round(scale)).into()
    })
}

fn quantize(tensor: &Tensor, quantization: &Quantization, storage: DType) -> Result<Tensor> {
    let parameters = parameters(tensor, quantization)?;
    let real = Reader::new(tensor);
    let codec = Codec::of(tensor.dtype());
    let round = |value: f64| codec.round(value.into()).real();
    collect(storage, tensor.shape(), &mut |index| {
        let (scale, zero_point) = parameters(index);
        let shifted = round(round(real.get(index).real() / round(scale)) + round(zero_point as f64));
        Cell((shifted.round_ties_even() as i64).max(quantization.storage_min).min(quantization.storage_max).into())
    })
}
