//! Products as batched ones, and sliding windows as gathers of their patches.

use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::builder::{Expr, Padding, Reducer, values};
use crate::ir::views::{AlongAxes, ConvDims, Direction, DotDims, PoolWindow, Side, WindowAxis};
use crate::ir::{Dim, Op, OpKind, Region, TensorType};
use crate::tensor::DType;

/// IREE reshapes both sides of a product without a batch axis to matrices, so this gives it one.
pub fn dot<'b>(op: &Op, lhs: Expr<'b>, rhs: Expr<'b>, ty: &TensorType) -> Option<Expr<'b>> {
    let dims = DotDims::of(op);
    let lhs_free = dims.free(Side::Lhs, lhs.rank());
    let rhs_free = dims.free(Side::Rhs, rhs.rank());
    if dims.lhs_contracting.is_empty() {
        let batch = dims.lhs_batching.len();
        let spread = |side: Expr<'b>, batching: &[usize], free: &[usize], first: usize| {
            let axes: Vec<usize> = (0..batch).chain(first..first + free.len()).collect();
            side.transpose(&[batching, free].concat()).convert(ty.dtype).broadcast_in_dim(&ty.shape, &axes)
        };
        let lhs_spread = spread(lhs, &dims.lhs_batching, &lhs_free, batch);
        return Some(lhs_spread * spread(rhs, &dims.rhs_batching, &rhs_free, batch + lhs_free.len()));
    }
    // It also reshapes a matrix that has one row or column, to a vector.
    let is_matrix = |ty: &TensorType| ty.rank() == 2 && !ty.shape.iter().any(|size| size.is(1));
    let is_matrix_product = [&lhs.ty(), &rhs.ty(), ty].into_iter().all(is_matrix);
    if !dims.lhs_batching.is_empty() || is_matrix_product {
        return None;
    }
    let shifted = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect::<Vec<_>>();
    let repeated = |side: Expr<'b>, count: Dim| side.broadcast_to(&[vec![count], side.shape()].concat());
    Some(match (lhs_free.first(), rhs_free.first()) {
        (Some(&free), _) => {
            let rhs = repeated(rhs, lhs.dim(free));
            lhs.dot_as(ty.dtype, rhs, [&[free], &[0]], [&dims.lhs_contracting, &shifted(&dims.rhs_contracting)])
        }
        (None, Some(&free)) => {
            let lhs = repeated(lhs, rhs.dim(free));
            lhs.dot_as(ty.dtype, rhs, [&[0], &[free]], [&shifted(&dims.lhs_contracting), &dims.rhs_contracting])
        }
        (None, None) => {
            let [lhs, rhs] = [(lhs, &dims.lhs_contracting), (rhs, &dims.rhs_contracting)]
                .map(|(side, axes)| side.transpose(axes).convert(ty.dtype));
            (lhs * rhs.reshape(&lhs.shape())).sum(&other_axes(lhs.rank(), &[]))
        }
    })
}

/// Replaces `axis` by two: the `places` that the window takes, and from each, its `taps`.
fn unfolded<'b>(x: Expr<'b>, axis: usize, places: &Dim, taps: &Dim, window: &WindowAxis) -> Expr<'b> {
    let grid = [places.clone(), taps.clone()];
    let starts = x.b.iota(DType::I64, &grid, 0) * window.stride;
    x.take(axis, starts + x.b.iota(DType::I64, &grid, 1) * window.window_dilation)
}

/// The edges and the dilation of the operand, for each axis that the window moves along.
fn window_padding(window: &[WindowAxis]) -> Vec<Padding> {
    let padding = |axis: &WindowAxis| Padding {
        interior: Dim::Static(axis.input_dilation - 1),
        ..Padding::edges(axis.low, axis.high)
    };
    window.iter().map(padding).collect()
}

pub fn reduce_window<'b>(op: &Op, operands: &[Expr<'b>], ty: &TensorType) -> Option<Vec<Expr<'b>>> {
    let rank = ty.rank();
    let sizes = PoolWindow::of(op).sizes;
    let steps = WindowAxis::all_of(op);
    let padding = window_padding(&steps);
    let is_still = |axis: usize| sizes[axis] == 1 && steps[axis].stride == 1;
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
            unfolded(x, axis, &ty.shape[axis], &sizes[axis].into(), &steps[axis])
        })
    };
    let operands: Vec<Expr> = inputs.iter().zip(inits).map(patches).chain(inits.iter().copied()).collect();
    let taps: Vec<usize> = moving.iter().enumerate().map(|(earlier, axis)| axis + earlier + 1).collect();
    let attrs = AlongAxes { axes: taps }.attrs();
    let reduce = Op { regions: op.regions.clone(), ..Op::new(OpKind::Reduce, values(&operands), attrs) };
    Some(inputs[0].b.many(reduce, &[], inputs.len()))
}

/// The gradient of a maximum over windows. IREE's own takes no overlap or padding, and settles a tie in another way.
pub fn select_and_scatter<'b>(op: &Op, operands: &[Expr<'b>]) -> Option<Expr<'b>> {
    let &[x, source, init] = operands else { return None };
    let b = x.b;
    let rank = x.rank();
    let is_only = |region: &Region, kind, direction| {
        matches!(&region.ops[..], [only] if only.kind == kind
            && only.operands == region.args
            && only.direction() == direction)
    };
    if !is_only(&op.regions[0], OpKind::Compare, Some(Direction::Ge)) || !is_only(&op.regions[1], OpKind::Add, None) {
        return None;
    }
    let sizes = PoolWindow::of(op).sizes;
    let steps = WindowAxis::all_of(op);
    let padding = window_padding(&steps);
    // Each window's elements, and where they are in `x`, along one last axis.
    let taps = b.range(DType::I64, &sizes.iter().product::<i64>().into());
    let grid = [source.shape(), vec![taps.dim(0)]].concat();
    let window: Vec<Dim> = sizes.iter().map(|&size| size.into()).collect();
    let coordinate = |axis: usize| {
        b.iota(DType::I64, &grid, axis) * steps[axis].stride + taps.coordinate(&window, axis) - &padding[axis].low
    };
    let coordinates: Vec<Expr> = (0..rank).map(coordinate).collect();
    let is_inside =
        (0..rank).map(|axis| coordinates[axis].ge(0) & coordinates[axis].lt(x.dim(axis))).reduce(|a, b| a & b)?;
    let elements = x.pick(&coordinates, &grid);
    let greatest = is_inside.select(elements, Reducer::Max.identity(b, x.dtype())).reduce_keep(Reducer::Max, &[rank]);
    let is_candidate = is_inside & (elements.eq(greatest) | elements.is_nan());
    let first = is_candidate.select(taps.broadcast_to(&grid), taps.dim(0)).reduce_keep(Reducer::Min, &[rank]);
    let chosen: Vec<Expr> =
        coordinates.iter().map(|&all| taps.eq(first).select(all, -1).reduce(Reducer::Max, &[rank])).collect();
    Some(init.broadcast_to(&x.shape()).scatter_nd(b.stack(&chosen, rank), rank, source, Some(Reducer::Sum)))
}

/// IREE's own convolution needs static spatial sizes, and with groups a static batch too.
pub fn convolution<'b>(op: &Op, input: Expr<'b>, kernel: Expr<'b>, ty: &TensorType) -> Option<Expr<'b>> {
    let dims = ConvDims::of(op);
    let count = dims.input_spatial.len();
    let groups = (dims.feature_groups * dims.batch_groups) as i64;
    let is_static = input.ty().is_static() && kernel.ty().is_static();
    let has_static_image = dims.input_spatial.iter().all(|&axis| input.dim(axis).is_static());

    if is_static
        || (groups == 1 && has_static_image && kernel.ty().is_static() && ty.shape[1..].iter().all(Dim::is_static))
    {
        return None;
    }
    // As [batch, spatial.., feature] and [spatial.., input feature, output feature].
    let input = input.transpose(&dims.input_order());
    let steps = WindowAxis::all_of(op);
    let reversed: Vec<usize> = (0..count).filter(|&axis| steps[axis].is_reversed).collect();
    let kernel = kernel.transpose(&dims.kernel_order()).reverse(&reversed);
    let output_order = dims.output_order();
    let shape = pick(&ty.shape, &output_order);

    let padding = [vec![Padding::NONE], window_padding(&steps), vec![Padding::NONE]].concat();

    let patches = (0..count).rev().fold(input.pad(0, &padding), |x, axis| {
        unfolded(x, axis + 1, &shape[axis + 1], &kernel.dim(axis), &steps[axis])
    });
    // The patches are [batch, place, tap, place, tap, .., feature].
    let taps_and_features: Vec<usize> = (1..=count).map(|axis| 2 * axis).chain([2 * count + 1]).collect();
    let kernel_inputs: Vec<usize> = (0..=count).collect();
    if groups == 1 {
        let product = patches.dot_as(ty.dtype, kernel, [&[], &[]], [&taps_and_features, &kernel_inputs]);
        return Some(product.transpose(&inverse(&output_order)));
    }
    let grouped_axis = if dims.feature_groups > 1 { 2 * count + 1 } else { 0 };
    let per_group = [groups.into(), patches.dim(grouped_axis).floor_div(groups)];
    let patches = patches.reshape_axes(grouped_axis..grouped_axis + 1, &per_group).move_axis(grouped_axis, 0);
    let kernel = kernel.reshape_axes(count + 1..count + 2, &[groups.into(), shape[count + 1].floor_div(groups)]);
    let contracted: Vec<usize> = taps_and_features.iter().map(|axis| axis + 1).collect();
    let product = patches.dot_as(ty.dtype, kernel, [&[0], &[count + 1]], [&contracted, &kernel_inputs]);
    Some(product.move_axis(0, count + 1).reshape(&shape).transpose(&inverse(&output_order)))
}
