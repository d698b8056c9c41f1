//! What makes a type well formed.

use crate::error::Result;
use crate::ir::{Dim, Quantization, TensorType, Type};

pub fn check(ty: &Type) -> Result<()> {
    match ty {
        Type::Tensor(tensor) | Type::Buffer(tensor) => check_tensor(tensor),
        Type::Tuple(items) | Type::Future(items) => items.iter().try_for_each(check),
        _ => Ok(()),
    }
}

fn check_tensor(tensor: &TensorType) -> Result<()> {
    tensor.check_sizes()?;
    if !tensor.bounds.is_empty() {
        let suits = |(size, bound): (&Dim, &Option<i64>)| bound.is_none_or(|bound| bound >= 0 && !size.is_static());
        let are_sound = tensor.bounds.len() == tensor.rank() && tensor.shape.iter().zip(&tensor.bounds).all(suits);
        ensure!(are_sound, "{tensor} must have an entry for each dimension, and bound only dynamic ones");
    }
    tensor.quantization.as_deref().map_or(Ok(()), |quantization| check_quantization(tensor, quantization))
}

fn check_quantization(tensor: &TensorType, quantization: &Quantization) -> Result<()> {
    let Quantization { expressed, axis, scales, zero_points, storage_min, storage_max } = quantization;
    let is_storable = tensor.dtype.is_integer() && tensor.dtype.bits() <= 32 && expressed.is_float();
    ensure!(is_storable, "{tensor} must store floats as integers of up to 32 bits");
    let (least, greatest) = tensor.dtype.int_range();
    let in_storage = |value: &i64| (least..=greatest).contains(&i128::from(*value));
    let is_range = storage_min < storage_max && in_storage(storage_min) && in_storage(storage_max);
    ensure!(is_range, "{tensor} has an invalid storage range");
    ensure!(scales.iter().all(|scale| scale.is_finite() && *scale > 0.0), "{tensor} must have positive scales");
    ensure!(zero_points.iter().all(in_storage), "{tensor} has a zero point that cannot be stored");
    let channels = axis.map_or(Some(&Dim::ONE), |axis| tensor.shape.get(axis));
    let has_all = channels.and_then(|channels| channels.meet(&Dim::Static(scales.len() as i64))).is_some();
    ensure!(has_all && scales.len() == zero_points.len(), "{tensor} must have a scale for each slice of its axis");
    Ok(())
}
