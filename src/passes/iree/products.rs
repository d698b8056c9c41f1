//! Products as batched ones, and sliding windows as gathers of their patches.

use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::builder::{Expr, Padding, values};
use crate::ir::{Attrs, Dim, Op, OpKind, TensorType};
use crate::tensor::DType;

/// IREE reshapes both sides of a product without a batch axis to matrices, so this gives it one.
pub fn dot<'b>(op: &Op, lhs: Expr<'b>, rhs: Expr<'b>, ty: &TensorType) -> Option<Expr<'b>> {
    let batching = ["lhs_batching_dimensions", "rhs_batching_dimensions"].map(|name| op.attrs.axes(name));
    let contracting = ["lhs_contracting_dimensions", "rhs_contracting_dimensions"].map(|name| op.attrs.axes(name));
    let lhs_free = other_axes(lhs.rank(), &[&batching[0], &contracting[0]]);
    let rhs_free = other_axes(rhs.rank(), &[&batching[1], &contracting[1]]);
    if contracting[0].is_empty() {
        let batch = batching[0].len();
        let spread = |side: Expr<'b>, batching: &[usize], free: &[usize], first: usize| {
            let axes: Vec<usize> = (0..batch).chain(first..first + free.len()).collect();
            side.transpose(&[batching, free].concat()).convert(ty.dtype).broadcast_in_dim(&ty.shape, &axes)
        };
        let lhs_spread = spread(lhs, &batching[0], &lhs_free, batch);
        return Some(lhs_spread * spread(rhs, &batching[1], &rhs_free, batch + lhs_free.len()));
    }
    // It also reshapes a matrix that has one row or column, to a vector.
    let is_matrix = |ty: &TensorType| ty.rank() == 2 && !ty.shape.iter().any(|size| size.is(1));
    let is_matrix_product = [&lhs.ty(), &rhs.ty(), ty].into_iter().all(is_matrix);
    if !batching[0].is_empty() || is_matrix_product {
        return None;
    }
    let shifted = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect::<Vec<_>>();
    let repeated = |side: Expr<'b>, count: Dim| side.broadcast_to(&[vec![count], side.shape()].concat());
    Some(match (lhs_free.first(), rhs_free.first()) {
        (Some(&free), _) => {
            let rhs = repeated(rhs, lhs.dim(free));
            lhs.dot_as(ty.dtype, rhs, [&[free], &[0]], [&contracting[0], &shifted(&contracting[1])])
        }
        (None, Some(&free)) => {
            let lhs = repeated(lhs, rhs.dim(free));
            lhs.dot_as(ty.dtype, rhs, [&[0], &[free]], [&shifted(&contracting[0]), &contracting[1]])
        }
        (None, None) => {
            let [lhs, rhs] = [(lhs, &contracting[0]), (rhs, &contracting[1])]
                .map(|(side, axes)| side.transpose(axes).convert(ty.dtype));
            (lhs * rhs.reshape(&lhs.shape())).sum(&other_axes(lhs.rank(), &[]))
        }
    })
}

/// Replaces `axis` by two: `outer` places that are `stride` apart, and from each, `inner` that are `dilation` apart.
fn unfolded<'b>(x: Expr<'b>, axis: usize, [outer, inner]: [&Dim; 2], stride: &Dim, dilation: i64) -> Expr<'b> {
    let grid = [outer.clone(), inner.clone()];
    x.take(axis, x.b.iota(DType::I64, &grid, 0) * stride + x.b.iota(DType::I64, &grid, 1) * dilation)
}

/// The edges and the dilation of the operand, for each of the op's `count` windowed axes.
fn window_padding(op: &Op, count: usize, dilations: &str) -> Vec<Padding> {
    let edges = op.attrs.ints_or("padding", 2 * count, 0);
    let padding = |(axis, dilation): (usize, i64)| Padding {
        interior: Dim::Static(dilation - 1),
        ..Padding::edges(edges[2 * axis], edges[2 * axis + 1])
    };
    op.attrs.ints_or(dilations, count, 1).into_iter().enumerate().map(padding).collect()
}

pub fn reduce_window<'b>(op: &Op, operands: &[Expr<'b>], ty: &TensorType) -> Option<Vec<Expr<'b>>> {
    let rank = ty.rank();
    let sizes = op.attrs.ints("window_dimensions")?;
    let strides = op.attrs.ints_or("window_strides", rank, 1);
    let dilations = op.attrs.ints_or("window_dilations", rank, 1);
    let padding = window_padding(op, rank, "base_dilations");
    let is_still = |axis: usize| sizes[axis] == 1 && strides[axis] == 1;
    let is_plain_reducer =
        matches!(&op.regions[0].ops[..], [only] if matches!(only.kind, OpKind::Add | OpKind::Maximum));
    let is_pooling = rank == 4 && is_still(0) && is_still(3) && is_plain_reducer && ty.dtype == DType::F32;
    if is_pooling && padding.iter().all(|axis| *axis == Padding::NONE) {
        return None;
    }
    let moving: Vec<usize> = (0..rank).filter(|&axis| !is_still(axis)).collect();
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    let patches = |(input, &init): (&Expr<'b>, &Expr<'b>)| {
        moving.iter().rev().fold(input.pad(init, &padding), |x, &axis| {
            unfolded(x, axis, [&ty.shape[axis], &sizes[axis].into()], &strides[axis].into(), dilations[axis])
        })
    };
    let operands: Vec<Expr> = inputs.iter().zip(inits).map(patches).chain(inits.iter().copied()).collect();
    let taps: Vec<usize> = moving.iter().enumerate().map(|(earlier, axis)| axis + earlier + 1).collect();
    let attrs = Attrs::new().with("dimensions", &taps[..]);
    let reduce = Op { regions: op.regions.clone(), ..Op::new(OpKind::Reduce, values(&operands), attrs) };
    Some(inputs[0].b.many(reduce, &[], inputs.len()))
}

/// IREE's own convolution needs static spatial sizes, and with groups a static batch too.
pub fn convolution<'b>(op: &Op, input: Expr<'b>, kernel: Expr<'b>, ty: &TensorType) -> Option<Expr<'b>> {
    let axis = |name: &str| op.attrs.int(name).unwrap_or(0) as usize;
    let spatial = op.attrs.axes("input_spatial_dimensions");
    let count = spatial.len();
    let feature_groups = op.attrs.int("feature_group_count").unwrap_or(1);
    let batch_groups = op.attrs.int("batch_group_count").unwrap_or(1);
    let groups = feature_groups * batch_groups;
    let is_static = input.ty().is_static() && kernel.ty().is_static();
    let has_static_image = spatial.iter().all(|&axis| input.dim(axis).is_static());
    let is_reversed = op.attrs.ints_or("window_reversal", count, 0);
    if is_static
        || (groups == 1 && has_static_image && kernel.ty().is_static() && ty.shape[1..].iter().all(Dim::is_static))
    {
        return None;
    }
    // As [batch, spatial.., feature] and [spatial.., input feature, output feature].
    let ordered =
        |x: Expr<'b>, first: &[usize], middle: &[usize], last: &[usize]| x.transpose(&[first, middle, last].concat());
    let input = ordered(input, &[axis("input_batch_dimension")], &spatial, &[axis("input_feature_dimension")]);
    let features = [axis("kernel_input_feature_dimension"), axis("kernel_output_feature_dimension")];
    let kernel = ordered(kernel, &[], &op.attrs.axes("kernel_spatial_dimensions"), &features);
    let kernel = kernel.reverse(&(0..count).filter(|&axis| is_reversed[axis] != 0).collect::<Vec<_>>());
    let output_spatial = op.attrs.axes("output_spatial_dimensions");
    let output_order =
        [&[axis("output_batch_dimension")], &output_spatial[..], &[axis("output_feature_dimension")]].concat();
    let shape = pick(&ty.shape, &output_order);

    let padding = [vec![Padding::NONE], window_padding(op, count, "lhs_dilation"), vec![Padding::NONE]].concat();
    let strides = op.attrs.ints_or("window_strides", count, 1);
    let dilations = op.attrs.ints_or("rhs_dilation", count, 1);
    let patches = (0..count).rev().fold(input.pad(0, &padding), |x, axis| {
        unfolded(x, axis + 1, [&shape[axis + 1], &kernel.dim(axis)], &strides[axis].into(), dilations[axis])
    });
    // The patches are [batch, place, tap, place, tap, .., feature].
    let taps_and_features: Vec<usize> = (1..=count).map(|axis| 2 * axis).chain([2 * count + 1]).collect();
    let kernel_inputs: Vec<usize> = (0..=count).collect();
    if groups == 1 {
        let product = patches.dot_as(ty.dtype, kernel, [&[], &[]], [&taps_and_features, &kernel_inputs]);
        return Some(product.transpose(&inverse(&output_order)));
    }
    let grouped_axis = if feature_groups > 1 { 2 * count + 1 } else { 0 };
    let per_group = [groups.into(), patches.dim(grouped_axis).floor_div(groups)];
    let patches = patches.reshape_axes(grouped_axis..grouped_axis + 1, &per_group).move_axis(grouped_axis, 0);
    let kernel = kernel.reshape_axes(count + 1..count + 2, &[groups.into(), shape[count + 1].floor_div(groups)]);
    let contracted: Vec<usize> = taps_and_features.iter().map(|axis| axis + 1).collect();
    let product = patches.dot_as(ty.dtype, kernel, [&[0], &[count + 1]], [&contracted, &kernel_inputs]);
    Some(product.move_axis(0, count + 1).reshape(&shape).transpose(&inverse(&output_order)))
}
