//! Gathers with static windows, and scatters that stay inside their target.

use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::builder::{Expr, Padding, values};
use crate::ir::views::{GatherDims, ScatterDims};
use crate::ir::{Dim, Op, OpKind, Region, TensorType};
use crate::tensor::DType;

/// Where along one axis of the operand each gathered window starts.
pub struct Coordinate<'b> {
    pub axis: usize,
    pub values: Expr<'b>,
}

/// A gather. `windows` has the static size that is taken of each axis, or `None` for one that is collapsed.
pub fn gather_at<'b>(
    x: Expr<'b>,
    coordinates: &[Coordinate<'b>],
    windows: &[Option<Dim>],
    offset_dims: Vec<usize>,
) -> Expr<'b> {
    let index_vector_dim = coordinates[0].values.rank();
    let columns: Vec<Expr> = coordinates.iter().map(|coordinate| coordinate.values).collect();
    let indices = if let [only] = columns[..] { only } else { x.b.stack(&columns, index_vector_dim) };
    let dims = GatherDims {
        offset_dims,
        collapsed_slice_dims: (0..windows.len()).filter(|&axis| windows[axis].is_none()).collect(),
        start_index_map: coordinates.iter().map(|coordinate| coordinate.axis).collect(),
        index_vector_dim,
        ..GatherDims::default()
    };
    x.gather(indices, &dims, &windows.iter().map(|size| size.clone().unwrap_or(Dim::ONE)).collect::<Vec<_>>())
}

/// Indexes the axes whose windows are dynamic, and drops an index vector of one coordinate.
pub fn gather<'b>(op: &Op, operands: &[Expr<'b>], ty: &TensorType) -> Option<Expr<'b>> {
    let x = operands[0];
    let indices = operands[1];
    let b = operands[0].b;
    let dims = GatherDims::of(op);
    let vector_axis = dims.index_vector_dim;
    let indexed = &dims.start_index_map;
    let has_vector = vector_axis < indices.rank();
    let batching = &dims.operand_batching_dims;
    if op.kind == OpKind::Gather && !(has_vector && indexed.len() == 1) && batching.is_empty() {
        return None;
    }
    let offset_dims = &dims.offset_dims;
    let window_axes = dims.window_axes(x.rank());
    let static_offsets: Vec<usize> = offset_dims.iter().copied().filter(|&axis| ty.shape[axis].is_static()).collect();
    // The result's axes that the new indices span, and the position of one of them among those.
    let spanned = other_axes(ty.rank(), &[&static_offsets]);
    let grid = pick(&ty.shape, &spanned);
    let in_grid = |axis: usize| spanned.partition_point(|&other| other < axis);
    let index_axes: Vec<usize> = other_axes(ty.rank(), &[offset_dims]).into_iter().map(in_grid).collect();

    let mut coordinates = vec![];
    let mut windows = vec![];
    for axis in 0..x.rank() {
        let result_axis = window_axes.iter().position(|&other| other == axis).map(|at| offset_dims[at]);
        let mut start = indexed.iter().position(|&other| other == axis).map(|column| {
            let starts = if has_vector { indices.at(vector_axis, column as i64) } else { indices };
            starts.convert(DType::I64).broadcast_in_dim(&grid, &index_axes)
        });
        if let Some(at) = batching.iter().position(|&other| other == axis) {
            let of_indices = dims.indices_batching_dims[at];
            start = Some(b.iota(DType::I64, &grid, index_axes[of_indices - usize::from(of_indices > vector_axis)]));
        }
        if let Some(dynamic) = result_axis.filter(|&axis| !ty.shape[axis].is_static()) {
            let offsets = b.iota(DType::I64, &grid, in_grid(dynamic));
            start = Some(start.map_or(offsets, |start| start.min(x.dim(axis) - &ty.shape[dynamic]).max(0) + offsets));
        }
        if let Some(values) = start {
            coordinates.push(Coordinate { axis, values });
        }
        windows.push(result_axis.map(|axis| ty.shape[axis].clone()).filter(Dim::is_static));
    }
    (!coordinates.is_empty()).then(|| gather_at(x, &coordinates, &windows, static_offsets))
}

/// The one scatter that IREE has: each row of `indices` holds coordinates, all in range, into the first axes.
fn scatter_rows<'b>(x: Expr<'b>, indices: Expr<'b>, updates: Expr<'b>, combine: Region) -> Expr<'b> {
    let depth = x.rank() + 1 - updates.rank();
    let dims = ScatterDims {
        update_window_dims: (1..updates.rank()).collect(),
        inserted_window_dims: (0..depth).collect(),
        scatter_dims_to_operand_dims: (0..depth).collect(),
        index_vector_dim: 1,
        ..ScatterDims::default()
    };
    let operands = values(&[x, indices.convert(DType::I32), updates]);
    let scatter = Op { regions: vec![combine], ..Op::new(OpKind::Scatter, operands, dims.attrs()) };
    x.b.emit_respelled(scatter)
}

/// IREE writes an update that is out of range, where it should drop it. Such updates go to a spare row instead.
pub fn scatter<'b>(op: &Op, operands: &[Expr<'b>]) -> Option<Expr<'b>> {
    let &[x, indices, updates] = operands else { return None };
    let b = x.b;
    let dims = ScatterDims::of(op);
    let vector_axis = dims.index_vector_dim;
    let indexed = &dims.scatter_dims_to_operand_dims;
    let batching = &dims.input_batching_dims;
    let window_dims = &dims.update_window_dims;
    let window_axes = dims.window_axes(x.rank());
    // A window is kept if it is a whole axis that no index moves along. Other windows get an index for each element.
    let is_whole = |&(&axis, &of_updates): &(&usize, &usize)| {
        !indexed.contains(&axis) && x.dim(axis).equals(&updates.dim(of_updates)) == Some(true)
    };
    let (whole_axes, whole_dims): (Vec<usize>, Vec<usize>) =
        window_axes.iter().zip(window_dims).filter(is_whole).unzip();
    let spanned = other_axes(updates.rank(), &[&whole_dims]);
    let grid = pick(&updates.shape(), &spanned);
    let in_grid = |axis: usize| spanned.partition_point(|&other| other < axis);
    let index_axes: Vec<usize> = other_axes(updates.rank(), &[window_dims]).into_iter().map(in_grid).collect();

    let addressed = other_axes(x.rank(), &[&whole_axes]);
    let coordinate = |&axis: &usize| {
        let mut place = b.full(DType::I64, &grid, 0.0);
        if let Some(column) = indexed.iter().position(|&other| other == axis) {
            let starts = if vector_axis < indices.rank() { indices.at(vector_axis, column as i64) } else { indices };
            place = starts.convert(DType::I64).broadcast_in_dim(&grid, &index_axes);
        }
        if let Some(at) = batching.iter().position(|&other| other == axis) {
            let of_indices = dims.indices_batching_dims[at];
            place = b.iota(DType::I64, &grid, index_axes[of_indices - usize::from(of_indices > vector_axis)]);
        }
        if let Some(at) = window_axes.iter().position(|&other| other == axis) {
            place = place + b.iota(DType::I64, &grid, in_grid(window_dims[at]));
        }
        place.flatten()
    };
    let columns: Vec<Expr> = addressed.iter().map(coordinate).collect();
    let first_size = x.dim(*addressed.first()?);
    let is_in_range = |(column, &axis): (&Expr<'b>, &usize)| column.ge(0) & column.lt(x.dim(axis));
    let is_inside = columns.iter().zip(&addressed).map(is_in_range).reduce(|a, b| a & b)?;
    let redirected =
        |(at, &column): (usize, &Expr<'b>)| is_inside.select(column, if at == 0 { &first_size } else { &Dim::ZERO });
    let places = b.stack(&columns.iter().enumerate().map(redirected).collect::<Vec<_>>(), 1);

    let order = [addressed, whole_axes].concat();
    let target = x.transpose(&order).pad_axis(0, 0, Padding::edges(0, 1));
    let rows = updates.transpose(&[spanned.clone(), whole_dims].concat()).merge_axes(0..spanned.len());
    let written = scatter_rows(target, places, rows, op.regions[0].clone());
    Some(written.narrow(0, 0, first_size).transpose(&inverse(&order)))
}
