//! The CHLO ops that are not plainly element-wise.

use super::compatible::{may_fit, require_same_element};
use super::{Site, unique};
use crate::error::Result;
use crate::ir::op_spec::element::BOOL;
use crate::ir::views::{BroadcastDims, Filler, Scanning, TopCount};
use crate::ir::{Attr, Dim, OpKind, TensorType, Type};
use crate::tensor::DType;

pub fn top_k(s: &Site) -> Result<Vec<TensorType>> {
    let operand = s.tensor(0)?;
    let k = TopCount::of(s.op).k;
    let mut shape = operand.shape.clone();
    let fits = shape.pop().is_some_and(|last| k >= 0 && may_fit(&k.into(), &last));
    ensure!(fits, "cannot take {k} elements from the last dimension of {operand}");
    shape.push(k.into());
    Ok(vec![operand.with_shape(shape.clone()), TensorType::new(DType::I32, shape)])
}

pub fn constant_like(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    Ok(match &Filler::of(s.op).value {
        Some(Attr::Int(_, dtype) | Attr::Float(_, dtype)) => operand.with_dtype(*dtype),
        Some(Attr::Bool(_)) => operand.with_dtype(DType::Bool),
        _ => s.result_or(operand).with_shape(operand.shape.clone()),
    })
}

pub fn scan(s: &Site) -> Result<Vec<Type>> {
    let operands = s.tensors()?;
    let (args, results) = s.region(0);
    let inputs = s.list(Scanning::OPERAND_COUNTS).first().and_then(|&count| usize::try_from(count).ok());
    let Some((inputs, carries)) = inputs.and_then(|count| operands.split_at_checked(count)) else {
        bail!(Invalid, "operandSegmentSizes does not divide {} operands", operands.len());
    };
    ensure!(args.len() == operands.len(), "the region must take {} arguments, not {}", operands.len(), args.len());
    let gives_all = results.len() == s.declared.len() && results.len() >= carries.len();
    ensure!(gives_all, "the region must give a value for each output and carry");
    for (index, (operand, arg)) in operands.iter().zip(&args).enumerate() {
        let mut shape = operand.shape.clone();
        if index < inputs.len() {
            shape.remove(s.axis(1, Scanning::AXIS, operand.rank())?);
        }
        let wanted = operand.with_shape(shape).into();
        ensure!(super::refine(arg, &wanted).is_some(), "the region must take {wanted}, not {arg}");
    }
    Ok(s.declared.to_vec())
}

/// The `chlo.broadcast_*` ops, which align dimensions from the end unless `broadcast_dimensions` says how.
pub fn broadcasting(s: &Site) -> Result<TensorType> {
    let operands = s.tensors()?;
    let lhs = operands[operands.len() - 2];
    let rhs = operands[operands.len() - 1];
    require_same_element(1, lhs, rhs)?;
    let rank = operands.iter().map(|operand| operand.rank()).max().unwrap_or(0);
    let mut shape = vec![Dim::ONE; rank];
    for operand in &operands {
        let mut axes: Vec<_> = (rank - operand.rank()..rank).collect();
        if operand.rank() < rank && s.op.chlo_broadcast_axes().is_some() {
            s.per_axis(2, BroadcastDims::AXES, operand.rank())?;
            axes = s.axes(2, BroadcastDims::AXES, rank)?;
            unique(2, BroadcastDims::AXES, &[&axes])?;
        }
        for (size, axis) in operand.shape.iter().zip(axes).filter(|(size, _)| !size.is(1)) {
            shape[axis] = match &shape[axis] {
                known if known.is(1) || known == size => size.clone(),
                known if !known.is_static() && !size.is_static() => Dim::Unknown,
                known => known.meet(size).ok_or_else(|| error!(Invalid, "{lhs} and {rhs} do not broadcast"))?,
            };
        }
    }
    Ok(match s.op.kind {
        OpKind::ChloBroadcastCompare => TensorType::new(DType::Bool, shape),
        OpKind::ChloBroadcastComplex => TensorType::new(
            lhs.dtype.complex().ok_or_else(|| error!(Invalid, "parts must be f16, bf16, f32 or f64"))?,
            shape,
        ),
        OpKind::ChloBroadcastSelect => s.tensor_in(0, BOOL).map(|_| lhs.with_shape(shape))?,
        _ => lhs.with_shape(shape),
    })
}
