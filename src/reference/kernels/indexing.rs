//! `gather`, `scatter` and `torch_index_select`.

use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{GatherDims, IndexSelectDims, ScatterDims, SliceSizes};
use crate::reference::call::Call;
use crate::reference::quantized::to_type;
use crate::reference::scalar::{Cell, Reader, Writer};
use crate::tensor::Tensor;
use crate::tensor::strided::{BoxCopy, Canvas, Layout};

/// The index vectors of a gather or scatter, one for each position of its batch.
struct IndexVectors<'a> {
    indices: Reader<'a>,
    batch_shape: Vec<usize>,
    /// Where each vector starts in the indices.
    vectors: Layout,
    component_stride: usize,
    /// Where the batching dimensions alone put each slice in the operand.
    batched: Layout,
}

impl<'a> IndexVectors<'a> {
    /// `batching` pairs the operand's batching axes with those of the indices.
    fn new<'d>(
        operand: &Layout,
        indices: &'a Tensor,
        vector_axis: usize,
        batching: impl Iterator<Item = (&'d usize, &'d usize)>,
    ) -> Self {
        let layout = indices.layout();
        let batch_axes = other_axes(indices.shape().len(), &[&[vector_axis]]);
        let mut batched = Layout { offset: 0, strides: vec![0; indices.shape().len()] };
        for (&operand_axis, &indices_axis) in batching {
            batched.strides[indices_axis] = operand.strides[operand_axis];
        }
        Self {
            indices: Reader::new(indices),
            batch_shape: pick(indices.shape(), &batch_axes),
            vectors: layout.select(&batch_axes),
            component_stride: layout.strides.get(vector_axis).map_or(0, |&stride| stride as usize),
            batched: batched.select(&batch_axes),
        }
    }

    /// For each slice: its vector, its batch's offset in the operand, and its offset in `slices`.
    fn walk(&self, slices: &Layout) -> impl Iterator<Item = ((usize, usize), usize)> + use<> {
        let positions = |layout: &Layout| layout.positions(&self.batch_shape);
        positions(&self.vectors).zip(positions(&self.batched)).zip(positions(slices))
    }

    fn component(&self, vector: usize, index: usize) -> i128 {
        self.indices.get(vector + index * self.component_stride).0
    }
}

pub fn gather(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let shape = call.shape()?;
    let mut result = Canvas::new(operand.dtype(), &shape)?;
    if operand.is_empty() || shape.contains(&0) {
        return Ok(result.finish());
    }
    let from = operand.layout();
    let to = result.layout();
    let dims = GatherDims::of(&call.op);
    let batching = dims.operand_batching_dims.iter().zip(&dims.indices_batching_dims);
    let vectors = IndexVectors::new(&from, &call.operands[1], dims.index_vector_dim, batching);
    let slice_sizes: Vec<usize> = SliceSizes::of(&call.op).sizes.into_iter().map(|size| size as usize).collect();
    let kept = dims.window_axes(slice_sizes.len());
    let strides = [from.select(&kept).strides, to.select(&dims.offset_dims).strides];
    let copy = BoxCopy::new(&pick(&slice_sizes, &kept), &strides[0], &strides[1], operand.dtype().size());

    for ((vector, mut source), target) in vectors.walk(&to.select(&other_axes(shape.len(), &[&dims.offset_dims]))) {
        for (component, &axis) in dims.start_index_map.iter().enumerate() {
            let room = operand.shape()[axis] - slice_sizes[axis].max(1);
            source +=
                vectors.component(vector, component).clamp(0, room as i128) as usize * from.strides[axis] as usize;
        }
        copy.run(operand.as_bytes(), source, &mut result.bytes, target);
    }
    Ok(result.finish())
}

/// Each element of an update that falls outside the input is dropped.
pub fn scatter(mut call: Call<'_>) -> Result<Vec<Tensor>> {
    let mut body = call.body(0)?;
    let count = call.results.len();
    let operands = std::mem::take(&mut call.operands).into_iter().enumerate();
    let promoted = |(index, tensor): (usize, Tensor)| match index {
        _ if index == count => Ok(tensor),
        _ => to_type(tensor, call.operand_types[index], body.arg_types[index - usize::from(index > count)]),
    };
    let mut inputs = operands.map(promoted).collect::<Result<Vec<_>>>()?;
    let updates = inputs.split_off(count + 1);
    let indices = inputs.remove(count);
    if updates[0].is_empty() || inputs[0].is_empty() {
        return Ok(inputs);
    }
    let shape = inputs[0].shape().to_vec();
    let to = inputs[0].layout();
    let from = updates[0].layout();
    let dims = ScatterDims::of(&call.op);
    let batching = dims.input_batching_dims.iter().zip(&dims.indices_batching_dims);
    let vectors = IndexVectors::new(&to, &indices, dims.index_vector_dim, batching);
    // The window, with an axis for each of the input's.
    let mut sizes = vec![1; shape.len()];
    let mut window = Layout { offset: 0, strides: vec![0; shape.len()] };
    let kept = dims.window_axes(shape.len());
    for (&axis, &update_axis) in kept.iter().zip(&dims.update_window_dims) {
        sizes[axis] = updates[0].shape()[update_axis];
        window.strides[axis] = from.strides[update_axis];
    }
    let pairs = |sizes: &[usize]| window.positions(sizes).zip(to.positions(sizes)).collect::<Vec<_>>();
    let whole = pairs(&sizes);
    let mut clipped_sizes = sizes.clone();

    let mut results = inputs.into_iter().map(Writer::over).collect::<Result<Vec<_>>>()?;
    let readers = Reader::all(&updates);
    let mut state = vec![Cell(0); 2 * count];
    let slices = from.select(&other_axes(from.strides.len(), &[&dims.update_window_dims]));
    for ((vector, mut target), mut source) in vectors.walk(&slices) {
        for (component, &axis) in dims.scatter_dims_to_operand_dims.iter().enumerate() {
            let start = vectors.component(vector, component);
            let [first, end] = [start, start + sizes[axis] as i128].map(|bound| bound.clamp(0, shape[axis] as i128));
            clipped_sizes[axis] = (end - first) as usize;
            target += first as usize * to.strides[axis] as usize;
            source += (first - start).clamp(0, sizes[axis] as i128) as usize * window.strides[axis] as usize;
        }
        let clipped = (clipped_sizes != sizes).then(|| pairs(&clipped_sizes));
        for (update, input) in clipped.as_ref().unwrap_or(&whole) {
            for index in 0..count {
                state[index] = results[index].get(target + input);
                state[count + index] = readers[index].get(source + update);
            }
            body.call(&mut state)?;
            results.iter_mut().zip(&state).for_each(|(result, &cell)| result.set(target + input, cell));
        }
    }
    Ok(results.into_iter().map(Writer::finish).collect())
}

/// Replaces the axis `dim` by the axes of the index that follow its `batch_dims` shared ones.
pub fn torch_index_select(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let index = &call.operands[1];
    let dims = IndexSelectDims::of(&call.op);
    let resolve = |axis: i64, rank: usize| usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    let sizes = operand.shape();
    let picks = index.shape();
    let axes = resolve(dims.axis, sizes.len()).zip(resolve(dims.batch_rank, picks.len()));
    let Some((axis, batch)) =
        axes.filter(|&(axis, batch)| batch <= axis && axis < sizes.len() && picks.starts_with(&sizes[..batch]))
    else {
        bail!(Invalid, "dim and batch_dims do not fit the shapes {sizes:?} and {picks:?}");
    };
    ensure!(index.dtype().is_integer(), "the index must hold integers");
    let mut result = Canvas::new(operand.dtype(), &[&sizes[..axis], &picks[batch..], &sizes[axis + 1..]].concat())?;
    if !operand.is_empty() {
        let [between, chosen, inner] =
            [&sizes[batch..axis], &picks[batch..], &sizes[axis + 1..]].map(|part| part.iter().product::<usize>());
        let width = inner * operand.dtype().size();
        let index = Reader::new(index);
        for (row, slot) in result.bytes.chunks_exact_mut(width).enumerate() {
            let outer = row / chosen;
            let picked = index.get(outer / between * chosen + row % chosen).0.clamp(0, sizes[axis] as i128 - 1);
            slot.copy_from_slice(&operand.as_bytes()[(outer * sizes[axis] + picked as usize) * width..][..width]);
        }
    }
    Ok(result.finish())
}
