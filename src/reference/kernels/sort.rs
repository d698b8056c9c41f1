//! Sorting, which is always stable.

use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::reference::scalar::{Body, Cell, Reader};
use crate::tensor::strided::Canvas;
use crate::tensor::{Tensor, filled};

/// `dimension` may count from the end.
pub fn sort(inputs: &[Tensor], dimension: i64, comparator: &mut Body<'_>) -> Result<Vec<Tensor>> {
    let readers = Reader::all(inputs);
    let mut args = vec![Cell(0); 2 * inputs.len()];
    sort_by(inputs, dimension, &mut |left, right| {
        for (pair, reader) in args.as_chunks_mut().0.iter_mut().zip(&readers) {
            *pair = [reader.get(left), reader.get(right)];
        }
        comparator.call(&mut args).map(|()| args[0].is_true())
    })
}

type Precedes<'a> = &'a mut dyn FnMut(usize, usize) -> Result<bool>;

/// `precedes` is given the row-major positions of two elements.
pub fn sort_by(inputs: &[Tensor], dimension: i64, precedes: Precedes<'_>) -> Result<Vec<Tensor>> {
    let shape = inputs[0].shape();
    let layout = inputs[0].layout();
    if inputs[0].is_empty() {
        return Ok(inputs.to_vec());
    }
    let axis = dimension.rem_euclid(shape.len() as i64) as usize;
    let stride = layout.strides[axis] as usize;
    let others = other_axes(shape.len(), &[&[axis]]);
    let mut results = inputs.iter().map(|input| Canvas::new(input.dtype(), shape)).collect::<Result<Vec<_>>>()?;
    let mut order = filled(0, shape[axis])?;
    let mut spare = filled(0, shape[axis])?;
    for start in layout.select(&others).positions(&pick(shape, &others)) {
        order.iter_mut().enumerate().for_each(|(step, position)| *position = start + step * stride);
        merge_sort(&mut order, &mut spare, precedes)?;
        for (input, result) in inputs.iter().zip(&mut results) {
            let width = input.dtype().size();
            for (step, position) in order.iter().enumerate() {
                let element = &input.as_bytes()[position * width..][..width];
                result.bytes[(start + step * stride) * width..][..width].copy_from_slice(element);
            }
        }
    }
    Ok(results.into_iter().map(Canvas::finish).collect())
}

/// The standard library's sort may panic if the comparator is not an order, and a module's need not be.
pub fn merge_sort(order: &mut [usize], spare: &mut [usize], precedes: Precedes<'_>) -> Result<()> {
    let length = order.len();
    let middle = order.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut order[..middle], spare, precedes)?;
    merge_sort(&mut order[middle..], spare, precedes)?;
    spare[..length].copy_from_slice(order);
    let mut left = 0;
    let mut right = middle;
    for slot in order {
        let takes_right = left == middle || (right < length && precedes(spare[right], spare[left])?);
        let next = if takes_right { &mut right } else { &mut left };
        *slot = spare[*next];
        *next += 1;
    }
    Ok(())
}
