//! Quantized ops as plain arithmetic on the stored integers, which is the form that compilers take.

use super::inline::{Frame, Inliner};
use super::newer_ops;
use crate::error::Result;
use crate::ir::builder::{Expr, values};
use crate::ir::{Elements, Op, OpKind, Quantization, Type, Value};
use crate::tensor::DType;

/// Scales that are this close, relatively, are equal but for rounding to `f32`.
const SCALE_TOLERANCE: f64 = 1e-7;

/// The type of the stored integers.
pub fn stored(ty: &Type) -> Type {
    match ty {
        Type::Tensor(tensor) => tensor.with_dtype(tensor.dtype).into(),
        Type::Tuple(items) => Type::Tuple(items.iter().map(stored).collect()),
        other => other.clone(),
    }
}

fn quantization(ty: &Type) -> Option<&Quantization> {
    ty.as_tensor()?.quantization.as_deref()
}

/// One number for each slice of `x` along the quantized axis, in the type of `x`.
fn spread<'b>(x: Expr<'b>, numbers: &[f64], quantization: &Quantization) -> Expr<'b> {
    let numbers = x.b.floats(x.dtype(), numbers);
    quantization.axis.map_or_else(|| numbers.reshape(&[]), |axis| numbers.along(&x.shape(), axis))
}

fn zero_points<'b>(x: Expr<'b>, quantization: &Quantization) -> Expr<'b> {
    spread(x, &quantization.zero_points.iter().map(|&zero| zero as f64).collect::<Vec<_>>(), quantization)
}

fn centred<'b>(x: Expr<'b>, quantization: &Quantization) -> Expr<'b> {
    let wide = x.convert(if x.dtype().bits() < 32 { DType::I32 } else { DType::I64 });
    wide - zero_points(wide, quantization)
}

fn dequantize<'b>(x: Expr<'b>, quantization: &Quantization) -> Expr<'b> {
    let real = centred(x, quantization).convert(quantization.expressed);
    real * spread(real, &quantization.scales, quantization)
}

/// Rounds `steps`, a real number in units of the scale, to the stored integer.
fn store<'b>(steps: Expr<'b>, quantization: &Quantization, dtype: DType) -> Expr<'b> {
    let level = (steps + zero_points(steps, quantization)).round_even().convert(DType::I64);
    level.clamp(quantization.storage_min, quantization.storage_max).convert(dtype)
}

impl Inliner<'_> {
    /// Lowers an op that computes with quantized values. Gives `None` for one that only moves them.
    pub(super) fn unquantized(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Option<Vec<Value>>> {
        let function = frame.function;
        let quantization_of = |&value: &Value| quantization(function.ty(value));
        if op.operands.iter().chain(&op.results).all(|value| quantization_of(value).is_none()) {
            return Ok(None);
        }
        if let Some(value) = op.as_constant() {
            let integers = Elements { ty: value.ty.with_dtype(value.ty.dtype), data: value.data.clone() };
            return Ok(Some(vec![self.b.constant(integers).value]));
        }
        if !op.reads_real_values() {
            // A region sees the same integers only if it has the same quantization.
            let mut inner = op.regions.iter().flat_map(|region| &region.args).filter_map(quantization_of);
            if inner.any(|own| !op.operands.iter().any(|operand| quantization_of(operand) == Some(own))) {
                bail!(Unsupported, "{} changes the quantization of its operands", op.name());
            }
            return Ok(None);
        }
        match self.integer_product(frame, op, operands)? {
            Some(product) => Ok(Some(vec![product])),
            None => self.through_real_numbers(frame, op, operands).map(Some),
        }
    }

    /// A product of two quantized factors, summed in integers, which is exact. `None` for any other op.
    fn integer_product(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Option<Value>> {
        let b = self.b;
        let function = frame.function;
        let operands = b.exprs(operands);
        let result = function.ty(op.results[0]).tensor()?;
        if !op.is_contraction() || op.is_scaled_or_sparse_dot() {
            return Ok(None);
        }
        let quantizations =
            [op.operands[0], op.operands[1], op.results[0]].map(|value| quantization(function.ty(value)));
        let [Some(lhs), Some(rhs), Some(out)] = quantizations else { return Ok(None) };
        if rhs.axis.is_some() && out.axis.is_none() {
            return Ok(None);
        }
        let factors = [centred(operands[0], lhs), centred(operands[1], rhs)];
        let product = self.rebuilt(frame, op, &values(&[&factors, &operands[2..]].concat()))?;
        let sums = b.expr(b.emit(product, &[result.with_dtype(factors[0].dtype()).into()])?[0]);
        let ratios: Vec<f64> =
            out.scales.iter().zip(rhs.scales.iter().cycle()).map(|(out, rhs)| lhs.scales[0] * rhs / out).collect();
        if result.dtype == sums.dtype() && ratios.iter().all(|ratio| (ratio - 1.0).abs() < SCALE_TOLERANCE) {
            return Ok(Some((sums + zero_points(sums, out)).clamp(out.storage_min, out.storage_max).value));
        }
        let sums = sums.convert(DType::F32);
        Ok(Some(store(sums * spread(sums, &ratios, out), out, result.dtype).value))
    }

    /// Dequantizes the operands, computes in floats, and quantizes the results.
    fn through_real_numbers(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        let b = self.b;
        let function = frame.function;
        let [inputs, outputs] = [&op.operands, &op.results]
            .map(|values| values.iter().map(|&value| function.ty(value)).collect::<Vec<_>>());
        let operands = b.exprs(operands);
        let real: Vec<Expr> =
            operands.iter().zip(&inputs).map(|(&x, ty)| quantization(ty).map_or(x, |own| dequantize(x, own))).collect();
        let real_type = |ty: &&Type| {
            Ok(ty.tensor()?.with_dtype(quantization(ty).map_or(ty.tensor()?.dtype, |own| own.expressed)).into())
        };
        let results = match op.kind {
            OpKind::UniformQuantize | OpKind::UniformDequantize => real,
            _ if newer_ops::introduced_in(op).is_some() => {
                vec![newer_ops::older_form(op, &real, &real_type(&outputs[0])?)?]
            }
            _ => b.exprs(&b.emit(
                self.rebuilt(frame, op, &values(&real))?,
                &outputs.iter().map(real_type).collect::<Result<Vec<_>>>()?,
            )?),
        };
        let finish = |(x, ty): (Expr, &Type)| match quantization(ty) {
            Some(own) => Ok(store(x / spread(x, &own.scales, own), own, ty.tensor()?.dtype).value),
            None => Ok(x.value),
        };
        results.into_iter().zip(outputs).map(finish).collect()
    }
}
