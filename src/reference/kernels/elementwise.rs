//! Ops whose result at each index depends only on their operands at that index.

use crate::error::Result;
use crate::ir::OpKind;
use crate::reference::call::Call;
use crate::reference::scalar::{Cell, Reader, Rule, Writer};
use crate::tensor::strided::Canvas;
use crate::tensor::{DType, Tensor};

pub fn apply(call: &Call<'_>) -> Result<Tensor> {
    let types = call.operands.last().map(Tensor::dtype).zip(call.results.first());
    let Some(rule) = types.and_then(|(operand, result)| Rule::of(&call.op, operand, result.dtype)) else {
        bail!(Unsupported, "the interpreter cannot run this op");
    };
    match &call.operands[..] {
        [operand] if call.op.kind == OpKind::Convert => convert(operand, call.dtype()),
        operands => apply_rule(&rule, operands, call.dtype(), &call.shape()?),
    }
}

/// A scalar operand, such as a bound of `clamp`, serves for every index.
fn apply_rule(rule: &Rule, operands: &[Tensor], dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let mut result = Writer::new(dtype, shape)?;
    let count = shape.iter().product();
    match Reader::all(operands)[..] {
        [a] => (0..count).for_each(|index| result.set(index, rule.apply(a.get(index), Cell(0), Cell(0)))),
        [a, b] => (0..count).for_each(|index| result.set(index, rule.apply(a.get(index), b.get(index), Cell(0)))),
        ref readers => {
            let steps: [usize; 3] = std::array::from_fn(|operand| usize::from(operands[operand].len() == count));
            for index in 0..count {
                let [a, b, c] = [0, 1, 2].map(|operand| readers[operand].get(index * steps[operand]));
                result.set(index, rule.apply(a, b, c));
            }
        }
    }
    Ok(result.finish())
}

pub fn convert(operand: &Tensor, dtype: DType) -> Result<Tensor> {
    if operand.dtype() == dtype {
        return Ok(operand.clone());
    }
    apply_rule(&Rule::Convert(operand.dtype().class(), dtype), std::slice::from_ref(operand), dtype, operand.shape())
}

/// Moves bits rather than values, so that a NaN keeps its payload.
pub fn select(operands: Vec<Tensor>) -> Result<Tensor> {
    let Ok([choice, on_true, on_false]) = <[Tensor; 3]>::try_from(operands) else {
        bail!(Invalid, "select takes three operands");
    };
    if let [only] = choice.as_bytes() {
        return Ok(if *only != 0 { on_true } else { on_false });
    }
    let width = on_true.dtype().size();
    let mut result = Canvas::over(on_false)?;
    let elements = result.bytes.chunks_exact_mut(width).zip(on_true.as_bytes().chunks_exact(width));
    for ((slot, element), _) in elements.zip(choice.as_bytes()).filter(|(_, chosen)| **chosen != 0) {
        slot.copy_from_slice(element);
    }
    Ok(result.finish())
}

pub fn bitcast_convert(operand: &Tensor, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let from = operand.dtype().bits() as usize;
    let to = dtype.bits() as usize;
    if from == to || (from.is_multiple_of(8) && to.is_multiple_of(8)) {
        return Tensor::from_stored(dtype, shape, operand.data().clone());
    }
    // Elements under eight bits take a byte each here, but are packed from the lowest bit up in a wider one.
    let source_width = operand.dtype().size() * 8;
    let target_width = dtype.size() * 8;
    let mut result = Canvas::new(dtype, shape)?;
    ensure!(operand.len() * from == shape.iter().product::<usize>() * to, "the operand and result differ in size");
    for bit in 0..operand.len() * from {
        let source = bit / from * source_width + bit % from;
        let target = bit / to * target_width + bit % to;
        result.bytes[target / 8] |= (operand.as_bytes()[source / 8] >> (source % 8) & 1) << (target % 8);
    }
    Tensor::from_stored(dtype, shape, result.bytes)
}

pub fn map(call: &Call<'_>) -> Result<Tensor> {
    let mut body = call.body(0)?;
    let inputs = Reader::all(&call.operands);
    let shape = call.shape()?;
    let mut result = Writer::new(call.dtype(), &shape)?;
    let mut args = vec![Cell(0); inputs.len()];
    for index in 0..shape.iter().product() {
        args.iter_mut().zip(&inputs).for_each(|(arg, input)| *arg = input.get(index));
        body.call(&mut args)?;
        result.set(index, args[0]);
    }
    Ok(result.finish())
}
