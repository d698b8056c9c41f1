use super::{Draw, dims, holds};
use crate::ir::axes::{inverse, pick};
use crate::ir::builder::{Expr, Padding, Reducer, SliceRange};
use crate::ir::views::{Direction, GatherDims, ScatterDims, SliceSizes};
use crate::ir::{Attrs, OpKind};

#[test]
fn moves() {
    holds("transpose, reverse and reshape", |draw| {
        vec![draw.batched(&[2, 3, 4]).transpose(&draw.permutation(3)).reverse(&[0, 2]).merge_axes(0..2).sin()]
    });
    holds("broadcast", |draw| {
        let (shape, axes) = ([2, 3, 4, 2], &draw.permutation(4)[..3]);
        let own: Vec<i64> = axes.iter().map(|&axis| if draw.flag() { shape[axis] } else { 1 }).collect();
        vec![draw.batched(&own).broadcast_in_dim(&dims(&shape), axes).sin()]
    });
    holds("concatenate", |draw| vec![draw.b.concat(&[2, 1, 3].map(|rows| draw.batched(&[rows, 2])), 0).sin()]);
    holds("slice", |draw| {
        let x = draw.batched(&[6, 7]);
        let range = |axis| SliceRange::strided(draw.int(0, 2), x.dim(axis) - draw.int(0, 2), draw.int(1, 3));
        vec![x.slice(&[range(0), range(1)]).sin()]
    });
    holds("pad", |draw| {
        let axis =
            || Padding { low: draw.int(-1, 2).into(), high: draw.int(-1, 2).into(), interior: draw.int(0, 2).into() };
        vec![draw.batched(&[3, 4]).pad(draw.real(&[]), &[axis(), axis()]).sin()]
    });
}

#[test]
fn slices_at_offsets_that_are_clamped() {
    holds("dynamic_slice", |draw| {
        let operands = [draw.batched(&[5, 4]), draw.indices(&[], -2, 6), draw.indices(&[], -2, 6)];
        let window = draw.b.op(OpKind::DynamicSlice, &operands, SliceSizes { sizes: vec![2, 3] }.attrs(), None);
        vec![window.sin(), operands[0].cos()]
    });
    holds("dynamic_update_slice", |draw| {
        let operands =
            [draw.batched(&[5, 4]), draw.batched(&[2, 3]), draw.indices(&[], -2, 6), draw.indices(&[], -2, 6)];
        vec![draw.b.op(OpKind::DynamicUpdateSlice, &operands, Attrs::new(), None).sin()]
    });
}

/// Indices `[2, 5]` of vectors of two, with the vector's axis anywhere. Gives where that axis and the batch's are.
fn index_vectors<'b>(draw: &Draw<'b>) -> (Expr<'b>, usize, usize) {
    let vector_axis = draw.int(0, 2) as usize;
    let mut shape = vec![2, 5];
    shape.insert(vector_axis, 2);
    (draw.indices(&shape, -2, 4), vector_axis, usize::from(vector_axis == 0))
}

#[test]
fn gathers() {
    holds("gather", |draw| {
        let (indices, index_vector_dim, batch_axis) = index_vectors(draw);
        let dims_of_gather = GatherDims {
            offset_dims: vec![draw.int(0, 1) as usize, 3],
            collapsed_slice_dims: vec![1],
            operand_batching_dims: vec![0],
            indices_batching_dims: vec![batch_axis],
            start_index_map: vec![2, 1],
            index_vector_dim,
            indices_are_sorted: None,
        };
        vec![draw.real(&[2, 3, 4, 3]).gather(indices, &dims_of_gather, &dims(&[1, 1, 2, 2])).sin()]
    });
    holds("take", |draw| vec![draw.batched(&[3, 4]).take(draw.int(0, 1) as usize, draw.indices(&[5], -1, 4)).sin()]);
}

#[test]
fn scatters_with_repeated_and_overhanging_windows() {
    for combine in [None, Some(Reducer::Sum), Some(Reducer::Product), Some(Reducer::Max), Some(Reducer::Min)] {
        holds("scatter", |draw| {
            let (indices, index_vector_dim, batch_axis) = index_vectors(draw);
            let dims = ScatterDims {
                update_window_dims: vec![1, 3],
                inserted_window_dims: vec![1],
                input_batching_dims: vec![0],
                indices_batching_dims: vec![batch_axis],
                scatter_dims_to_operand_dims: vec![2, 1],
                index_vector_dim,
                ..ScatterDims::default()
            };
            vec![draw.real(&[2, 3, 4, 3]).scatter(indices, draw.real(&[2, 2, 5, 2]), &dims, combine).sin()]
        });
    }
}

#[test]
fn sorts() {
    holds("sort", |draw| {
        let order = draw.permutation(2);
        let [keys, payload] = [(); 2].map(|()| draw.real(&pick(&[3, 5], &order)));
        let direction = if draw.flag() { Direction::Lt } else { Direction::Gt };
        let sorted = draw.b.sort(&[keys, payload], inverse(&order)[1], |args| args[0].compare(direction, args[1]));
        vec![sorted[0] * sorted[1]]
    });
}
