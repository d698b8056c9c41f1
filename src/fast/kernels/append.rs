//! Growing a tensor at its end, as a loop grows a list. Its buffer keeps spare room, so that the loop takes linear time.

use crate::error::Result;
use crate::ir::views::AlongAxis;
use crate::ir::{Op, OpKind};
use crate::tensor::strided::Canvas;
use crate::tensor::{Tensor, checked_size};

/// The op's result, if it only adds rows to its first operand, which is then taken from `operands`.
pub fn appended(op: &Op, operands: &mut Vec<Tensor>) -> Result<Option<Tensor>> {
    let Some((list, others)) = operands.split_first() else { return Ok(None) };
    let added = match op.kind {
        _ if list.shape().is_empty() || !list.data().is_unique() => None,
        OpKind::Concatenate if AlongAxis::of(op).axis == 0 => others.iter().map(|more| rows_of(more, list)).sum(),
        OpKind::DynamicPad => rows_of_padding(others, list),
        _ => None,
    };
    let Some(added) = added else { return Ok(None) };
    let (dtype, mut shape) = (list.dtype(), list.shape().to_vec());
    shape[0] = shape[0].saturating_add(added);
    // The reference interpreter words the refusal of a size that is over the limits.
    let Ok(length) = checked_size(dtype, &shape) else { return Ok(None) };
    let mut bytes = Canvas::over(operands.remove(0))?.bytes;
    if bytes.try_reserve(length - bytes.len()).is_err() {
        bail!(Limit, "out of memory: a list has grown to {} MiB", length >> 20);
    }
    if op.kind == OpKind::Concatenate {
        operands.iter().for_each(|more| bytes.extend_from_slice(more.as_bytes()));
    } else {
        bytes.extend(operands[0].as_bytes().iter().cycle().take(length - bytes.len()));
    }
    Tensor::new(dtype, shape, bytes).map(Some)
}

fn rows_of(more: &Tensor, list: &Tensor) -> Option<usize> {
    let (&rows, row_shape) = more.shape().split_first()?;
    (more.dtype() == list.dtype() && *row_shape == list.shape()[1..]).then_some(rows)
}

fn rows_of_padding(others: &[Tensor], list: &Tensor) -> Option<usize> {
    let [fill, amounts @ ..] = others else { return None };
    let rank = list.shape().len();
    let fits = fill.len() == 1 && fill.dtype() == list.dtype() && amounts.iter().all(|side| side.shape() == [rank]);
    let [low, high, interior] =
        <&[Tensor; 3]>::try_from(amounts).ok().filter(|_| fits)?.each_ref().map(Tensor::to_ints);
    let is_only_at_end = low.iter().chain(&high[1..]).chain(&interior).all(|&amount| amount == 0);
    usize::try_from(high[0]).ok().filter(|_| is_only_at_end)
}
