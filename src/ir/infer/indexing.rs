//! Slices, gather and scatter.

use super::compatible::{common_shape, may_equal, may_fit, require_same_element};
use super::reduction::accumulators;
use super::shape::shape_operand;
use super::{Site, unique};
use crate::error::Result;
use crate::ir::axes::other_axes;
use crate::ir::op_spec::element::INTEGER;
use crate::ir::views::{GatherDims, IndexSelectDims, ScatterDims, SliceBounds, SliceSizes};
use crate::ir::{Dim, OpKind, TensorType};

pub fn slice(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let list = |name| s.per_axis(2, name, operand.rank());
    let starts = list(SliceBounds::STARTS)?;
    let limits = list(SliceBounds::LIMITS)?;
    let strides = list(SliceBounds::STRIDES)?;
    let mut shape = Vec::new();
    for (axis, size) in operand.shape.iter().enumerate() {
        let start = starts[axis];
        let limit = limits[axis];
        let stride = strides[axis];
        let is_inside = 0 <= start && start <= limit && may_fit(&limit.into(), size);
        require!(3, is_inside, "{start}:{limit} is not within dimension {axis} of {operand}");
        require!(4, stride > 0, "strides {strides:?} must be positive");
        shape.push(Dim::Static(((limit - start) as u64).div_ceil(stride as u64) as i64));
    }
    Ok(operand.with_shape(shape))
}

/// Checks that the operands from `first` on are one scalar index of one type for each dimension.
fn start_indices(s: &Site, first: usize, rank: usize, [count, same]: [u32; 2]) -> Result<()> {
    let found = s.op.operands.len() - first;
    require!(count, found == rank, "takes {rank} start indices, not {found}");
    for index in first..first + rank {
        let start = s.tensor_in(index, INTEGER)?;
        ensure!(start.rank() == 0, "a start index must be a scalar, not {start}");
        require_same_element(same, s.tensor(first)?, start)?;
    }
    Ok(())
}

fn slice_sizes(s: &Site, operand: &TensorType, [count, range]: [u32; 2]) -> Result<Vec<Dim>> {
    let sizes = s.per_axis(count, SliceSizes::SIZES, operand.rank())?;
    let fit = sizes.iter().zip(&operand.shape).all(|(&size, whole)| size >= 0 && may_fit(&size.into(), whole));
    require!(range, fit, "slice_sizes {sizes:?} do not fit in {operand}");
    Ok(sizes.into_iter().map(Dim::Static).collect())
}

pub fn dynamic_slice(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    start_indices(s, 1, operand.rank(), [2, 3])?;
    Ok(operand.with_shape(slice_sizes(s, operand, [2, 4])?))
}

pub fn real_dynamic_slice(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    for index in 1..4 {
        let bounds = s.tensor_in(index, INTEGER)?;
        let fits = matches!(&bounds.shape[..], [length] if may_equal(length, &Dim::Static(operand.rank() as i64)));
        ensure!(fits, "operand {index}, {bounds}, must have an entry for each dimension of {operand}");
    }
    Ok(operand.with_shape(vec![Dim::Unknown; operand.rank()]))
}

pub fn dynamic_update_slice(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let update = s.tensor(1)?;
    require_same_element(2, operand, update)?;
    require!(3, operand.rank() == update.rank(), "{operand} and {update} must have the same rank");
    start_indices(s, 2, operand.rank(), [4, 5])?;
    let fits = update.shape.iter().zip(&operand.shape).all(|(part, whole)| may_fit(part, whole));
    require!(6, fits, "{update} does not fit in {operand}");
    Ok(operand.clone())
}

/// A list of axes, and the numbers of the constraints on it.
#[derive(Clone, Copy)]
struct Field {
    name: &'static str,
    range: u32,
    /// On its order, or else on its uniqueness.
    order: u32,
}

/// Gather and scatter index alike, under other names and constraint numbers.
struct Terms {
    window: Field,
    collapsed: Field,
    operand_batching: Field,
    index_batching: Field,
    index_map: Field,
    rank: u32,
    vector_range: u32,
    vector_length: u32,
    disjoint: u32,
    /// The first of three constraints that pair the batching dimensions.
    batching: u32,
}

const GATHER: Terms = Terms {
    window: Field { name: GatherDims::OFFSET_DIMS, range: 5, order: 4 },
    collapsed: Field { name: GatherDims::COLLAPSED_SLICE_DIMS, range: 8, order: 7 },
    operand_batching: Field { name: GatherDims::OPERAND_BATCHING_DIMS, range: 11, order: 10 },
    index_batching: Field { name: GatherDims::INDICES_BATCHING_DIMS, range: 14, order: 13 },
    index_map: Field { name: GatherDims::START_INDEX_MAP, range: 19, order: 18 },
    rank: 1,
    vector_range: 2,
    vector_length: 3,
    disjoint: 6,
    batching: 15,
};

const SCATTER: Terms = Terms {
    window: Field { name: ScatterDims::UPDATE_WINDOW_DIMS, range: 8, order: 7 },
    collapsed: Field { name: ScatterDims::INSERTED_WINDOW_DIMS, range: 11, order: 10 },
    operand_batching: Field { name: ScatterDims::INPUT_BATCHING_DIMS, range: 13, order: 12 },
    index_batching: Field { name: ScatterDims::INDICES_BATCHING_DIMS, range: 15, order: 14 },
    index_map: Field { name: ScatterDims::SCATTER_DIMS_TO_OPERAND_DIMS, range: 21, order: 20 },
    rank: 2,
    vector_range: 22,
    vector_length: 19,
    disjoint: 9,
    batching: 16,
};

/// Where a dimension of a gather's result, or of a scatter's updates, comes from.
enum Source {
    /// A window along this axis of the operand.
    Window(usize),
    /// A dimension of the indices, of this size.
    Batch(Dim),
}

fn sources(s: &Site, terms: &Terms, operand: &TensorType, indices: &TensorType) -> Result<Vec<Source>> {
    let sorted = |Field { name, range, order }, rank| {
        let axes = s.axes(range, name, rank)?;
        require!(order, axes.is_sorted_by(|a, b| a < b), "{name} {axes:?} must be strictly increasing");
        Ok(axes)
    };
    let vector_axis = s.axis(terms.vector_range, GatherDims::INDEX_VECTOR_DIM, indices.rank() + 1)?;
    let batch = other_axes(indices.rank(), &[&[vector_axis]]);
    let rank = batch.len() + s.list(terms.window.name).len();
    let window = sorted(terms.window, rank)?;
    let collapsed = sorted(terms.collapsed, operand.rank())?;
    let batching = sorted(terms.operand_batching, operand.rank())?;
    unique(terms.disjoint, "the collapsed and batching dimensions", &[&collapsed, &batching])?;
    let covered = window.len() + collapsed.len() + batching.len();
    require!(terms.rank, covered == operand.rank(), "the dimension numbers cover {covered} dimensions of {operand}");

    let Field { name, range, order: distinct } = terms.index_map;
    let map = s.axes(range, name, operand.rank())?;
    unique(distinct, "the indexed and batching dimensions", &[&map, &batching])?;
    let length = indices.shape.get(vector_axis).unwrap_or(&Dim::ONE);
    let is_mapped = may_equal(length, &Dim::Static(map.len() as i64));
    require!(terms.vector_length, is_mapped, "{name} {map:?} must have {length} entries");

    let Field { name, range, order: distinct } = terms.index_batching;
    let paired = s.axes(range, name, indices.rank())?;
    unique(distinct, name, &[&paired])?;
    require!(terms.batching, !paired.contains(&vector_axis), "{name} {paired:?} holds index_vector_dim");
    require!(terms.batching + 1, paired.len() == batching.len(), "{name} {paired:?} does not pair with {batching:?}");
    let sizes_agree = batching.iter().zip(&paired).all(|(&a, &b)| may_equal(&operand.shape[a], &indices.shape[b]));
    require!(terms.batching + 2, sizes_agree, "the batching dimensions of {operand} and {indices} differ in size");

    let mut result: Vec<_> = batch.into_iter().map(|axis| Source::Batch(indices.shape[axis].clone())).collect();
    let kept = other_axes(operand.rank(), &[&collapsed, &batching]);
    window.iter().zip(kept).for_each(|(&position, axis)| result.insert(position, Source::Window(axis)));
    Ok(result)
}

pub fn gather(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let indices = s.tensor_in(1, INTEGER)?;
    let sources = sources(s, &GATHER, operand, indices)?;
    let sizes = if s.op.kind == OpKind::Gather {
        slice_sizes(s, operand, [20, 21])?
    } else {
        let length = shape_operand(s, 2)?;
        require!(11, length == operand.rank(), "slice_sizes has {length} entries for {operand}");
        vec![Dim::Unknown; length]
    };
    for (constraint, name) in [(9, GATHER.collapsed.name), (12, GATHER.operand_batching.name)] {
        let are_thin = s.list(name).iter().all(|&axis| may_fit(&sizes[axis as usize], &Dim::ONE));
        require!(constraint, are_thin, "slice_sizes {sizes:?} must be at most 1 along {name}");
    }
    let shape = sources.into_iter().map(|source| match source {
        Source::Window(axis) => sizes[axis].clone(),
        Source::Batch(size) => size,
    });
    Ok(operand.with_shape(shape.collect::<Vec<_>>()))
}

pub fn scatter(s: &Site) -> Result<Vec<TensorType>> {
    let operands = s.tensors()?;
    require!(5, operands.len() % 2 == 1, "takes as many updates as inputs");
    let count = operands.len() / 2;
    let inputs = &operands[..count];
    let indices = s.tensor_in(count, INTEGER)?;
    let updates = &operands[count + 1..];
    let input = inputs[0].with_shape(common_shape(1, inputs)?);
    let update = common_shape(3, updates)?;
    let sources = sources(s, &SCATTER, &input, indices)?;
    let fits = sources.iter().zip(&update).all(|(source, size)| match source {
        Source::Window(axis) => may_fit(size, &input.shape[*axis]),
        Source::Batch(wanted) => may_equal(size, wanted),
    });
    require!(4, fits && sources.len() == update.len(), "updates of shape {update:?} do not suit {input} and {indices}");
    inputs.iter().zip(updates).try_for_each(|(input, update)| require_same_element(6, input, update))?;
    Ok(accumulators(s, 0, 23, inputs)?.iter().map(|element| element.with_shape(input.shape.clone())).collect())
}

pub fn torch_index_select(s: &Site) -> Result<TensorType> {
    // The op has no specification, and producers' result types vary; a written one stands.
    let operand = s.tensor(0)?;
    let index = s.tensor(1)?;
    if !s.declared.is_empty() {
        return Ok(s.result()?.clone());
    }
    let axis = s.axis(1, IndexSelectDims::AXIS, operand.rank())?;
    let batch = s.axis(2, IndexSelectDims::BATCH_RANK, index.rank() + 1)?;
    Ok(operand.with_shape([&operand.shape[..axis], &index.shape[batch..], &operand.shape[axis + 1..]].concat()))
}
