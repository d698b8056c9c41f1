//! Products, convolutions, factorisations, transforms and normalisation.

use super::compatible::{common_shape, may_divide, may_equal, meet_shapes, require_same_element};
use super::dot_operands::dense_factors;
use super::reduction::{factors, padding, window_count};
use super::{Site, unique};
use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::op_attrs::WITH_ALGORITHM;
use crate::ir::op_spec::element::{ANY, COMPLEX, FLOAT, INEXACT, INTEGER, QUANTIZED};
use crate::ir::views::{
    BatchNorm, ConvDims, ConvWindow, DotAlgorithm, DotDims, FftKind, Fourier, Precisions, Transposition,
    TriangularSystem,
};
use crate::ir::{Dim, OpKind, TensorType};
use crate::tensor::DType;

fn precisions(s: &Site, constraint: u32) -> Result<Precisions> {
    let precisions = Precisions::of(s.op);
    let count = precisions.per_operand.len();
    require!(constraint, count <= 2, "precision_config has {count} entries for 2 operands");
    Ok(precisions)
}

/// Checks how a product's operands and result mix quantized and plain elements.
fn check_quantization(constraint: u32, lhs: &TensorType, rhs: &TensorType, result: &TensorType) -> Result<()> {
    let agree = match (&lhs.quantization, &rhs.quantization, &result.quantization) {
        (None, None, None) => true,
        (None, Some(right), None) => lhs.dtype == right.expressed && result.dtype == right.expressed,
        (Some(left), Some(right), Some(product)) => {
            let same_expressed = left.expressed == right.expressed && left.expressed == product.expressed;
            lhs.dtype == rhs.dtype && same_expressed && (right.axis.is_some() || product.axis.is_none())
        }
        _ => false,
    };
    require!(constraint, agree, "the quantization of {lhs} and {rhs} cannot give {result}");
    Ok(())
}

pub fn dot(s: &Site) -> Result<TensorType> {
    let lhs = s.tensor(0)?;
    let rhs = s.tensor(1)?;
    precisions(s, 1)?;
    ensure!([lhs, rhs].iter().all(|side| matches!(side.rank(), 1 | 2)), "{lhs} and {rhs} must have rank 1 or 2");
    let (rows, inner) = lhs.shape.split_at(lhs.rank() - 1);
    ensure!(may_equal(&inner[0], &rhs.shape[0]), "the inner dimensions of {lhs} and {rhs} differ");
    Ok(s.result_or(lhs).with_shape([rows, &rhs.shape[1..]].concat()))
}

pub fn dot_general(s: &Site) -> Result<TensorType> {
    s.tensor_in(0, ANY)?;
    let [lhs, rhs] = &dense_factors(s)?;
    let lhs_batch = s.axes(5, DotDims::LHS_BATCHING, lhs.rank())?;
    let lhs_inner = s.axes(6, DotDims::LHS_CONTRACTING, lhs.rank())?;
    let rhs_batch = s.axes(7, DotDims::RHS_BATCHING, rhs.rank())?;
    let rhs_inner = s.axes(8, DotDims::RHS_CONTRACTING, rhs.rank())?;
    require!(1, lhs_batch.len() == rhs_batch.len(), "batching dimensions {lhs_batch:?} and {rhs_batch:?} do not pair");
    require!(2, lhs_inner.len() == rhs_inner.len(), "contracting dimensions {lhs_inner:?}, {rhs_inner:?} do not pair");
    unique(3, "the dimension numbers of lhs", &[&lhs_batch, &lhs_inner])?;
    unique(4, "the dimension numbers of rhs", &[&rhs_batch, &rhs_inner])?;
    let paired = |constraint: u32, left: &[usize], right: &[usize]| {
        let sizes = left.iter().zip(right).map(|(&l, &r)| lhs.shape[l].meet(&rhs.shape[r]));
        let differ = || error!(Invalid, "C{constraint}: dimensions {left:?} of {lhs} and {right:?} of {rhs} differ");
        sizes.collect::<Option<Vec<_>>>().ok_or_else(differ)
    };
    let mut shape = paired(9, &lhs_batch, &rhs_batch)?;
    paired(10, &lhs_inner, &rhs_inner)?;
    for (side, batch, inner) in [(lhs, &lhs_batch, &lhs_inner), (rhs, &rhs_batch, &rhs_inner)] {
        shape.extend(pick(&side.shape, &other_axes(side.rank(), &[batch, inner])));
    }
    check_algorithm(s)?;
    check_quantization(14, lhs, rhs, s.result_or(lhs))?;
    Ok(s.result_or(lhs).with_shape(shape))
}

fn check_algorithm(s: &Site) -> Result<()> {
    use DType::{BF16, F8E4M3FN, F16, F32, F64, TF32};
    let precisions = precisions(s, 11)?;
    if s.op.kind.spec().attrs.iter().all(|attr| attr.since != WITH_ALGORITHM || s.op.attrs.get(attr.name).is_none()) {
        return Ok(());
    }
    require!(21, precisions.are_default(), "an algorithm needs the DEFAULT precision");
    let algorithm = DotAlgorithm::of(s.op);
    let counts =
        [(22, DotAlgorithm::LHS_COMPONENTS), (23, DotAlgorithm::RHS_COMPONENTS), (24, DotAlgorithm::OPERATIONS)];
    for (constraint, name) in counts {
        require!(constraint, s.int(name) > 0, "{name} {} must be positive", s.int(name));
    }
    let types = [algorithm.lhs_type, algorithm.rhs_type, algorithm.accumulation_type];
    let types = types.map(|dtype| dtype.filter(|dtype| dtype.is_float()));
    let [Some(lhs), Some(rhs), Some(sum)] = types else { bail!(Invalid, "an algorithm's types must be float types") };
    let exists = match (lhs, sum, algorithm.operations) {
        (_, F32, 1) if lhs.bits() == 8 && rhs.bits() == 8 => true,
        _ if lhs != rhs || algorithm.allows_imprecise_sums => false,
        (F16, F16 | F32, 1) | (BF16, BF16, 1) | (BF16, F32, 1 | 3 | 6 | 9) | (TF32, F32, 1 | 3) => true,
        (F8E4M3FN, F32, 3 | 4) | (F32, F32, 1) | (F64, F64, 1) => true,
        _ => false,
    };
    let is_whole = algorithm.lhs_components == 1 && algorithm.rhs_components == 1;
    ensure!(exists && is_whole, "no hardware is known to have this algorithm for {lhs} by {rhs} into {sum}");
    Ok(())
}

/// Checks the two named axes and the spatial ones of a convolution's input, kernel or output.
fn check_layout(s: &Site, rank: usize, named: [&str; 2], spatial: &str, [count, valid]: [u32; 2]) -> Result<()> {
    s.per_axis(count, spatial, rank - 2)?;
    let named = [s.axis(valid, named[0], rank)?, s.axis(valid, named[1], rank)?];
    unique(valid, "the dimension numbers", &[&named, &s.axes(valid, spatial, rank)?])
}

fn check_groups(s: &Site, dims: &ConvDims, lhs: &TensorType, rhs: &TensorType) -> Result<()> {
    let groups = s.int(ConvDims::FEATURE_GROUPS);
    let batch_groups = s.int(ConvDims::BATCH_GROUPS);
    require!(21, groups > 0, "feature_group_count {groups} must be positive");
    require!(22, batch_groups > 0, "batch_group_count {batch_groups} must be positive");
    require!(23, groups == 1 || batch_groups == 1, "group counts {groups} and {batch_groups} cannot both exceed 1");

    let batch = &lhs.shape[dims.input_batch];
    let features = &lhs.shape[dims.input_feature];
    require!(10, may_divide(batch, batch_groups), "a batch of {batch} does not make {batch_groups} groups");
    require!(11, may_divide(features, groups), "{features} input features do not make {groups} groups");

    let kernel_in = &rhs.shape[dims.kernel_input];
    let kernel_out = &rhs.shape[dims.kernel_output];
    let suits = may_equal(&features.floor_div(groups), kernel_in);
    require!(14, suits, "the kernel takes {kernel_in} features, but the input has {features} in {groups} groups");
    require!(15, may_divide(kernel_out, batch_groups), "{kernel_out} outputs do not make {batch_groups} groups");
    require!(16, may_divide(kernel_out, groups), "{kernel_out} output features do not make {groups} groups");
    Ok(())
}

/// Checks a convolution's window, and gives the result's spatial sizes.
fn spatial_sizes(s: &Site, dims: &ConvDims, lhs: &TensorType, rhs: &TensorType) -> Result<Vec<Dim>> {
    let count = dims.input_spatial.len();
    let strides = factors(s, 2, ConvWindow::STRIDES, count)?;
    let input_dilations = factors(s, 5, ConvWindow::INPUT_DILATIONS, count)?;
    let window_dilations = factors(s, 7, ConvWindow::WINDOW_DILATIONS, count)?;
    if s.has(ConvWindow::IS_REVERSED) {
        s.per_axis(9, ConvWindow::IS_REVERSED, count)?;
    }
    let padding = if s.op.kind == OpKind::Convolution {
        padding(s, 4, count)?
    } else {
        let table = s.tensor_in(2, INTEGER)?;
        require!(4, table.static_shape() == Some(vec![count, 2]), "padding must have shape [{count}, 2], not {table}");
        vec![Dim::Unknown; count]
    };
    let along = |d: usize| {
        let window = &rhs.shape[dims.kernel_spatial[d]];
        ensure!(!window.is(0), "the kernel {rhs} has an empty window");
        let dilations = [input_dilations[d], window_dilations[d]];
        window_count(&lhs.shape[dims.input_spatial[d]], &padding[d], window, strides[d], dilations)
    };
    (0..count).map(along).collect()
}

pub fn convolution(s: &Site) -> Result<TensorType> {
    use ConvDims as D;
    let lhs = s.tensor_in(0, ANY)?;
    let rhs = s.tensor(1)?;
    let rank = lhs.rank();
    require!(1, rank == rhs.rank() && rank >= 2, "{lhs} and {rhs} must have one rank of at least 2");
    check_layout(s, rank, [D::INPUT_BATCH, D::INPUT_FEATURE], D::INPUT_SPATIAL, [12, 13])?;
    check_layout(s, rank, [D::KERNEL_INPUT, D::KERNEL_OUTPUT], D::KERNEL_SPATIAL, [17, 18])?;
    check_layout(s, rank, [D::OUTPUT_BATCH, D::OUTPUT_FEATURE], D::OUTPUT_SPATIAL, [19, 20])?;
    let dims = ConvDims::of(s.op);
    check_groups(s, &dims, lhs, rhs)?;
    precisions(s, 24)?;
    if rhs.quantization.is_none() {
        require_same_element(27, lhs, rhs)?;
    }
    check_quantization(28, lhs, rhs, s.result_or(lhs))?;

    let mut shape = vec![Dim::Unknown; rank];
    shape[dims.output_batch] = lhs.shape[dims.input_batch].floor_div(dims.batch_groups as i64);
    shape[dims.output_feature] = rhs.shape[dims.kernel_output].clone();
    for (&axis, size) in dims.output_spatial.iter().zip(spatial_sizes(s, &dims, lhs, rhs)?) {
        shape[axis] = size;
    }
    Ok(s.result_or(lhs).with_shape(shape))
}

/// The side of the matrices in the last two dimensions.
fn square_side(constraint: u32, tensor: &TensorType) -> Result<Dim> {
    let side = if let [.., rows, columns] = &tensor.shape[..] { rows.meet(columns) } else { None };
    side.ok_or_else(|| error!(Invalid, "C{constraint}: {tensor} must hold square matrices"))
}

pub fn cholesky(s: &Site) -> Result<TensorType> {
    let a = s.tensor_in(0, INEXACT)?;
    square_side(3, a)?;
    Ok(a.clone())
}

pub fn triangular_solve(s: &Site) -> Result<TensorType> {
    let a = s.tensor_in(0, INEXACT)?;
    let b = s.tensor(1)?;
    require_same_element(1, a, b)?;
    let side = square_side(3, a)?;
    let rank = a.rank();
    require!(2, rank == b.rank(), "{a} and {b} must have the same rank");
    let system = TriangularSystem::of(s.op);
    let shared = &b.shape[rank - if system.left_side { 2 } else { 1 }];
    let fits = may_equal(&side, shared) && meet_shapes(&a.shape[..rank - 2], &b.shape[..rank - 2]).is_some();
    require!(3, fits, "the shapes of {a} and {b} do not make a system");
    ensure!(system.transposition != Transposition::Invalid, "transpose_a is invalid");
    Ok(b.clone())
}

pub fn fft(s: &Site) -> Result<TensorType> {
    let Fourier { kind, lengths } = Fourier::of(s.op);
    let operand = s.tensor_in(0, if kind == FftKind::FromReal { FLOAT } else { COMPLEX })?;
    require!(3, (1..=3).contains(&lengths.len()), "fft_length {lengths:?} must have 1 to 3 entries");
    require!(1, lengths.len() <= operand.rank(), "fft_length {lengths:?} is too long for {operand}");
    ensure!(lengths.iter().all(|&length| length >= 0), "fft_length {lengths:?} must not be negative");
    let (outer, inner) = operand.shape.split_at(operand.rank() - lengths.len());
    let real: Vec<_> = lengths.iter().map(|&length| Dim::Static(length)).collect();
    let mut half = real.clone();
    let last = lengths[lengths.len() - 1];
    half[lengths.len() - 1] = Dim::Static(if last == 0 { 0 } else { last / 2 + 1 });
    let (from, to, dtype) = match kind {
        FftKind::FromReal => (real, half, operand.dtype.complex()),
        FftKind::ToReal => (half, real, Some(operand.dtype.real())),
        _ => return Ok(operand.clone()),
    };
    require!(4, meet_shapes(inner, &from).is_some(), "{operand} must end in {from:?} for fft_length {lengths:?}");
    let dtype = dtype.ok_or_else(|| error!(Invalid, "C2: no complex type has the parts of {operand}"))?;
    Ok(TensorType::new(dtype, [outer, &to].concat()))
}

pub fn batch_norm(s: &Site) -> Result<Vec<TensorType>> {
    let operand = s.tensor_in(0, FLOAT | QUANTIZED)?;
    let operands = s.tensors()?;
    let features = &operand.shape[s.axis(1, BatchNorm::FEATURE_AXIS, operand.rank())?];
    let per_feature = operand.with_shape([features.clone()]);
    for (index, other) in operands.iter().enumerate().skip(1) {
        require_same_element(2, operand, other)?;
        let is_gradient = s.op.kind == OpKind::BatchNormGrad && index == 4;
        common_shape(3, &[if is_gradient { operand } else { &per_feature }, other])?;
    }
    if s.op.kind == OpKind::BatchNormInference {
        return Ok(vec![operand.clone()]);
    }
    Ok(vec![operand.clone(), per_feature.clone(), per_feature])
}
