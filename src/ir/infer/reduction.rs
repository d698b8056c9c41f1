//! Ops that apply a region to elements: reductions, windows, `sort` and `map`.

use super::compatible::{common_shape, may_equal, meet_shapes, refine_all, require_same_element, same_element};
use super::{Site, unique};
use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{AlongAxes, PoolWindow, Sorting};
use crate::ir::{Commas, Dim, OpKind, TensorType, Type};
use crate::tensor::DType;

/// Whether a reducer over `to` may take elements of `from`. As upstream, floats may differ in any way.
fn is_promotable(from: &TensorType, to: &TensorType) -> bool {
    let family = |tensor: &TensorType| {
        (tensor.dtype.is_float(), tensor.dtype.is_complex(), tensor.quantization.as_ref().map(|q| q.expressed))
    };
    family(from) == family(to) && (from.dtype.is_float() || from.dtype.bits() <= to.dtype.bits())
}

/// Checks a region that combines two sets of scalars into one, and gives their types.
pub fn accumulators(s: &Site, region: usize, constraint: u32, inputs: &[&TensorType]) -> Result<Vec<TensorType>> {
    let accumulators = combiner(s, region, constraint, inputs)?;
    check_extent(constraint, &accumulators, &[]).map(|()| accumulators)
}

fn combiner(s: &Site, region: usize, constraint: u32, inputs: &[&TensorType]) -> Result<Vec<TensorType>> {
    let (args, results) = s.region(region);
    let count = inputs.len();
    require!(constraint, args.len() == 2 * count, "the region must take {} arguments, not {}", 2 * count, args.len());
    require!(constraint, results.len() == count, "the region must give {count} results, not {}", results.len());
    let mut accumulators = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let result = results[index].tensor()?;
        for arg in [args[index].tensor()?, args[count + index].tensor()?] {
            let agrees = same_element(arg, result) && meet_shapes(&arg.shape, &result.shape).is_some();
            require!(constraint, agrees, "the region takes {arg} but gives {result}");
        }
        require!(constraint, is_promotable(input, result), "the elements of {input} do not promote to {result}");
        accumulators.push(result.clone());
    }
    Ok(accumulators)
}

/// Checks the inputs, initial values and body of a reduction. Gives the inputs' shape and the accumulators.
fn reduction(s: &Site, [count, shapes, body]: [u32; 3]) -> Result<(Vec<Dim>, Vec<TensorType>)> {
    let operands = s.tensors()?;
    require!(count, operands.len() % 2 == 0, "takes as many initial values as inputs");
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let shape = common_shape(shapes, inputs)?;
    let accumulators = combiner(s, 0, body, inputs)?;
    for (initial, accumulator) in initial.iter().zip(&accumulators) {
        let suits = meet_shapes(&initial.shape, &accumulator.shape).is_some() && is_promotable(initial, accumulator);
        require!(body, suits, "the initial value {initial} does not suit a region over {accumulator}");
    }
    Ok((shape, accumulators))
}

/// The specification reduces scalars. Upstream also accepts a region over some of the dimensions `allowed`.
fn check_extent(constraint: u32, accumulators: &[TensorType], allowed: &[Dim]) -> Result<()> {
    for accumulator in accumulators {
        let mut rest = allowed.iter();
        let fits = accumulator.shape.iter().all(|size| rest.any(|other| may_equal(size, other)));
        require!(constraint, fits, "the region must work on scalars, not {accumulator}");
    }
    Ok(())
}

pub fn reduce(s: &Site) -> Result<Vec<TensorType>> {
    let (shape, accumulators) = reduction(s, [3, 1, 6])?;
    let axes = s.axes(4, AlongAxes::AXES, shape.len())?;
    unique(5, AlongAxes::AXES, &[&axes])?;
    let kept = pick(&shape, &other_axes(shape.len(), &[&axes]));
    check_extent(6, &accumulators, &kept)?;
    Ok(accumulators.iter().map(|element| element.with_shape(kept.clone())).collect())
}

/// A positive number for each of `rank` dimensions, 1 if absent. The sign's constraint follows the length's.
pub fn factors(s: &Site, constraint: u32, name: &str, rank: usize) -> Result<Vec<i64>> {
    let values = s.list(name);
    if !s.has(name) {
        return Ok(vec![1; rank]);
    }
    // Upstream checks a dynamic convolution's window late, and JAX has exported some with entries to spare.
    if s.op.kind != OpKind::DynamicConv || values.len() < rank {
        s.per_axis(constraint, name, rank)?;
    }
    require!(constraint + 1, values.iter().all(|&value| value > 0), "{name} {values:?} must be positive");
    Ok(values)
}

/// The sum of the low and high padding of each of `rank` dimensions.
pub fn padding(s: &Site, constraint: u32, rank: usize) -> Result<Vec<Dim>> {
    let Some(table) = s.op.attrs.dense(PoolWindow::PADDING) else { return Ok(vec![Dim::ZERO; rank]) };
    let is_pairs = table.ty.static_shape() == Some(vec![rank, 2]);
    require!(constraint, is_pairs, "padding must have shape [{rank}, 2], not {:?}", table.ty.shape);
    let sums: Vec<Dim> =
        s.list(PoolWindow::PADDING).as_chunks().0.iter().map(|&[low, high]| Dim::Static(low) + high).collect();
    ensure!(sums.iter().all(Dim::is_static), "the padding overflows");
    Ok(sums)
}

/// How many windows fit along one dimension. `dilations` are the input's, then the window's.
pub fn window_count(size: &Dim, padding: &Dim, window: &Dim, stride: i64, dilations: [i64; 2]) -> Result<Dim> {
    let dilate =
        |size: &Dim, factor: i64| if factor == 1 { size.clone() } else { ((size - 1) * factor + 1).greater(0) };
    let slack = dilate(size, dilations[0]) + padding - dilate(window, dilations[1]);
    let count = (slack.floor_div(stride) + 1).greater(0);
    ensure!(count.is_static() || ![size, padding, window].iter().all(|dim| dim.is_static()), "the window overflows");
    Ok(count)
}

/// The shape of the grid of windows; `constraints` are those on the strides and the padding.
fn windows(s: &Site, shape: &[Dim], [strides, pads]: [u32; 2]) -> Result<Vec<Dim>> {
    let rank = shape.len();
    let sizes = factors(s, 4, PoolWindow::SIZES, rank)?;
    let strides = factors(s, strides, PoolWindow::STRIDES, rank)?;
    let base = factors(s, 8, PoolWindow::INPUT_DILATIONS, rank)?;
    let window = factors(s, 10, PoolWindow::WINDOW_DILATIONS, rank)?;
    let padding = padding(s, pads, rank)?;
    (0..rank)
        .map(|d| window_count(&shape[d], &padding[d], &sizes[d].into(), strides[d], [base[d], window[d]]))
        .collect()
}

pub fn reduce_window(s: &Site) -> Result<Vec<TensorType>> {
    let (shape, accumulators) = reduction(s, [1, 2, 13])?;
    let window: Vec<_> = s.list(PoolWindow::SIZES).into_iter().map(Dim::Static).collect();
    check_extent(13, &accumulators, &window)?;
    let shape = windows(s, &shape, [6, 12])?;
    Ok(accumulators.iter().map(|element| element.with_shape(shape.clone())).collect())
}

/// Checks a region that compares two scalars of each input.
fn predicate(s: &Site, constraint: u32, inputs: &[&TensorType]) -> Result<()> {
    let (args, results) = s.region(0);
    let wanted: Vec<Type> = inputs.iter().flat_map(|input| [0, 1].map(|_| input.with_shape([]).into())).collect();
    let takes_pairs = refine_all(&args, &wanted).is_some();
    require!(constraint, takes_pairs, "the region must take ({}), not ({})", Commas(&wanted), Commas(&args));
    let gives_bool = results == [TensorType::new(DType::Bool, []).into()];
    require!(constraint, gives_bool, "the region must give tensor<i1>, not ({})", Commas(&results));
    Ok(())
}

pub fn select_and_scatter(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let source = s.tensor(1)?;
    let initial = s.tensor(2)?;
    require_same_element(1, operand, source)?;
    let grid = windows(s, &operand.shape, [6, 8])?;
    require!(2, meet_shapes(&grid, &source.shape).is_some(), "the source {source} must have shape {grid:?}");
    predicate(s, 9, &[operand])?;
    let accumulator = accumulators(s, 1, 10, &[source])?.remove(0);
    let suits = initial.rank() == 0 && is_promotable(initial, &accumulator);
    require!(3, suits, "the initial value {initial} does not suit a region over {accumulator}");
    Ok(accumulator.with_shape(operand.shape.clone()))
}

pub fn sort(s: &Site) -> Result<Vec<TensorType>> {
    let inputs = s.tensors()?;
    let shape = common_shape(3, &inputs)?;
    let axis = Sorting::of(s.op).axis;
    let rank = shape.len() as i64;
    require!(4, (-rank..rank).contains(&axis), "dimension {axis} is not in [-{rank}, {rank})");
    predicate(s, 5, &inputs)?;
    Ok(inputs.iter().map(|input| input.with_shape(shape.clone())).collect())
}

pub fn map(s: &Site) -> Result<TensorType> {
    let inputs = s.tensors()?;
    let shape = common_shape(1, &inputs)?;
    let axes = s.list(AlongAxes::AXES);
    require!(3, axes.iter().copied().eq(0..shape.len() as i64), "dimensions {axes:?} must list every axis in order");
    let (args, results) = s.region(0);
    let wanted: Vec<Type> = inputs.iter().map(|input| input.with_shape([]).into()).collect();
    require!(4, refine_all(&args, &wanted).is_some(), "the region must take ({})", Commas(&wanted));
    match &results[..] {
        [Type::Tensor(result)] if result.rank() == 0 => Ok(result.with_shape(shape)),
        _ => bail!(Invalid, "C4: the region must give one scalar, not ({})", Commas(&results)),
    }
}
