//! Ops that work on each element by itself.

use super::Site;
use super::compatible::{common_shape, may_fit, require_same_element};
use super::shape::shape_operand;
use crate::error::Result;
use crate::ir::op_spec::element::{ANY, BOOL, FLOAT, INTEGER, PER_AXIS, QUANTIZED};
use crate::ir::views::{Accuracy, AccuracyMode, Distribution, FloatBits, Sampling};
use crate::ir::{Dim, OpKind, TensorType};
use crate::tensor::DType;

pub fn map(s: &Site, elements: u8) -> Result<TensorType> {
    use OpKind as K;
    let operands = (0..s.op.operands.len()).map(|index| s.tensor_in(index, elements)).collect::<Result<Vec<_>>>()?;
    let first = operands[0];
    let last = operands[operands.len() - 1];
    let shape = common_shape(1, &operands)?;
    for operand in &operands {
        let mut sizes = s.result_or(first).shape.iter().zip(&operand.bounds);
        let is_within = sizes.all(|(size, bound)| bound.is_none_or(|bound| may_fit(size, &bound.into())));
        require!(1, is_within, "the result {} is outside the bounds of {operand}", s.result_or(first));
    }
    if s.op.kind == K::Add && [first, last, s.result_or(first)].iter().any(|tensor| tensor.quantization.is_some()) {
        return quantized_add(first, last, s.result_or(first)).map(|result| result.with_shape(shape));
    }
    operands.iter().try_for_each(|operand| require_same_element(1, first, operand))?;
    check_accuracy(s)?;
    let dtype = match s.op.kind {
        K::Abs | K::Real | K::Imag if first.dtype.is_complex() => first.dtype.real(),
        K::IsFinite | K::ChloIsInf | K::ChloIsNegInf | K::ChloIsPosInf | K::Compare => DType::Bool,
        K::Complex => first.dtype.complex().ok_or_else(|| error!(Invalid, "no complex type has the parts {first}"))?,
        K::Convert => return Ok(s.result()?.with_shape(shape)),
        K::UniformQuantize => {
            let result = s.result()?;
            let source = first.quantization.as_ref().map_or(first.dtype, |q| q.expressed);
            let expresses_source = result.quantization.as_ref().is_some_and(|q| q.expressed == source);
            require!(2, expresses_source, "{result} must be a quantized form of {}", source.mlir_name());
            return Ok(result.with_shape(shape));
        }
        K::UniformDequantize => first.quantization.as_ref().map_or(first.dtype, |q| q.expressed),
        K::ReducePrecision => {
            let FloatBits { exponent_bits: exponent, mantissa_bits: mantissa } = FloatBits::of(s.op);
            require!(2, exponent >= 1, "exponent_bits {exponent} must be positive");
            require!(3, mantissa >= 0, "mantissa_bits {mantissa} must not be negative");
            return Ok(first.with_shape(shape));
        }
        _ => return Ok(first.with_shape(shape)),
    };
    Ok(TensorType::new(dtype, shape))
}

fn quantized_add<'a>(lhs: &TensorType, rhs: &TensorType, result: &'a TensorType) -> Result<&'a TensorType> {
    let (Some(left), Some(right), Some(sum)) = (&lhs.quantization, &rhs.quantization, &result.quantization) else {
        bail!(Invalid, "C2: {lhs}, {rhs} and {result} must all be quantized, or none");
    };
    require!(3, lhs.dtype == rhs.dtype && lhs.dtype == result.dtype, "{lhs}, {rhs} and {result} differ in storage");
    let same_expressed = left.expressed == right.expressed && left.expressed == sum.expressed;
    require!(4, same_expressed, "{lhs}, {rhs} and {result} differ in expressed type");
    let per_axis = left.axis.or(right.axis).is_some();
    require!(5, per_axis == sum.axis.is_some(), "{result} must be quantized per axis just when an operand is");
    require!(6, left.axis.is_none() || left.axis == sum.axis, "{lhs} and {result} differ in quantized axis");
    require!(7, right.axis.is_none() || right.axis == sum.axis, "{rhs} and {result} differ in quantized axis");
    Ok(result)
}

fn check_accuracy(s: &Site) -> Result<()> {
    let Some(Accuracy { mode, atol, rtol, ulps }) = Accuracy::of(s.op) else { return Ok(()) };
    ensure!(atol >= 0.0 && rtol >= 0.0 && ulps >= 0, "the tolerances of result_accuracy must not be negative");
    let has_tolerance = atol > 0.0 || rtol > 0.0 || ulps > 0;
    ensure!(
        has_tolerance == (mode == AccuracyMode::Tolerance),
        "result_accuracy must have a tolerance just in TOLERANCE mode"
    );
    Ok(())
}

/// The shape of `tensor`, which `other` must share unless it is a scalar.
fn shape_with_optional(constraint: u32, tensor: &TensorType, other: &TensorType) -> Result<TensorType> {
    if other.rank() == 0 {
        Ok(tensor.clone())
    } else {
        Ok(tensor.with_shape(common_shape(constraint, &[tensor, other])?))
    }
}

pub fn clamp(s: &Site) -> Result<TensorType> {
    let min = s.tensor(0)?;
    let operand = s.tensor_in(1, ANY)?;
    let max = s.tensor(2)?;
    require_same_element(3, min, operand)?;
    require_same_element(3, max, operand)?;
    shape_with_optional(2, &shape_with_optional(1, operand, min)?, max)
}

pub fn select(s: &Site) -> Result<TensorType> {
    let pred = s.tensor_in(0, BOOL)?;
    let on_true = s.tensor_in(1, ANY)?;
    let on_false = s.tensor(2)?;
    require_same_element(2, on_true, on_false)?;
    shape_with_optional(1, &on_true.with_shape(common_shape(2, &[on_true, on_false])?), pred)
}

pub fn bitcast_convert(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let result = s.result()?;
    require!(2, operand.dtype.is_complex() == result.dtype.is_complex(), "cannot turn {operand} into {result}");
    let (from, to) = (i64::from(operand.dtype.bits()), i64::from(result.dtype.bits()));
    require!(1, from.max(to) % from.min(to) == 0, "{from} bits and {to} bits do not divide one another");
    let mut shape = operand.shape.clone();
    if from > to {
        shape.push(Dim::Static(from / to));
    } else if from < to {
        let parts = shape.pop().and_then(|last| last.meet(&Dim::Static(to / from)));
        require!(1, parts.is_some(), "the last dimension of {operand} must be {}", to / from);
    }
    Ok(result.with_shape(shape))
}

pub fn rng(s: &Site) -> Result<TensorType> {
    let a = s.tensor_in(0, BOOL | INTEGER | FLOAT)?;
    let b = s.tensor(1)?;
    ensure!(a.rank() == 0 && b.rank() == 0, "the parameters {a} and {b} must be scalars");
    require_same_element(1, a, b)?;
    let is_normal = Sampling::of(s.op).distribution == Distribution::Normal;
    require!(2, !is_normal || a.dtype.is_float(), "a normal distribution needs floats, not {a}");
    Ok(a.with_shape(vec![Dim::Unknown; shape_operand(s, 2)?]))
}

pub fn rng_bit_generator(s: &Site) -> Result<Vec<TensorType>> {
    let output = s.declared.get(1).ok_or_else(|| error!(Invalid, "the output type is missing"))?.tensor()?;
    ensure!(output.is_static() && !output.is_in(QUANTIZED | PER_AXIS), "cannot generate {output}");
    ensure!(output.is_in(INTEGER | FLOAT), "the output must hold integers or floats, not {output}");
    Ok(vec![s.tensor_in(0, INTEGER | FLOAT)?.clone(), output.clone()])
}
