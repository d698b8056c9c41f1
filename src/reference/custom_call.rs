//! The custom calls that JAX and the test suite use.

use super::call::Call;
use super::kernels::layout::{iota, narrow};
use super::kernels::reduce::{Window, reduce_window};
use super::kernels::{random, sort};
use super::machine::Frame;
use super::scalar::{Body, Reader, total_order_key};
use super::{checks, linalg};
use crate::error::{Result, Term};
use crate::host;
use crate::ir::Dim;
use crate::ir::views::{CalledComputations, Conventions, PoolWindow};
use crate::tensor::{DType, Tensor};

pub fn run(mut call: Call<'_>) -> Result<Vec<Tensor>> {
    if call.op.host_kernel().is_some() {
        return host::run(&call.op, call.operands, &call.results, &mut call.machine.strings.borrow_mut());
    }
    if let (Some(point), Some(observer)) = (call.op.observed_point(), &call.machine.observer) {
        observer(point, &call.operands);
        return Ok(vec![]);
    }
    take_shape_operands(&mut call)?;
    let target = call.op.call_target().unwrap_or_default();
    let known = match target {
        "shape_assertion" => Some(checks::shape_assertion(&call)),
        "stablehlo.dynamic_reduce_window" => Some(dynamic_reduce_window(&call)),
        "stablehlo.dynamic_top_k" => Some(dynamic_top_k(&call)),
        "stablehlo.dynamic_rng_bit_generator" => Some(dynamic_rng_bit_generator(&call)),
        "stablehlo.dynamic_approx_top_k" | "ApproxTopK" => Some(approx_top_k(&call)),
        _ => match target.strip_prefix("check.") {
            Some(name) => checks::check_call(name, &call.operands),
            None => linalg::lapack::run(target, &call),
        },
    };
    known.unwrap_or_else(|| {
        let error = error!(Unsupported, "this custom call is implemented outside StableHLO, and cannot run here");
        let advice = " keeps it for a runtime that has it; to run here, export the model without it";
        Err(error.hint(wording![Term::Convert, advice]))
    })
}

fn sizes(operand: &Tensor) -> Result<Vec<usize>> {
    let sizes = operand.to_ints().into_iter().map(usize::try_from).collect::<Result<_, _>>();
    sizes.map_err(|_| error!(Invalid, "a size is negative"))
}

fn size(operand: &Tensor) -> Result<usize> {
    if let [size] = sizes(operand)?[..] { Ok(size) } else { bail!(Invalid, "a size must be a scalar") }
}

/// A call with dynamic results is given their shapes as extra operands.
fn take_shape_operands(call: &mut Call<'_>) -> Result<()> {
    let indices = Conventions::of(&call.op).shape_operands().unwrap_or_default();
    for (result, &index) in call.results.iter_mut().zip(&indices) {
        let shape = call.operands.get(index).ok_or_else(|| error!(Invalid, "there is no shape operand {index}"))?;
        result.shape = sizes(shape)?.into_iter().map(|size| Dim::Static(size as i64)).collect();
    }
    let operands = std::mem::take(&mut call.operands).into_iter().enumerate();
    call.operands.extend(operands.filter(|(index, _)| !indices.contains(index)).map(|(_, operand)| operand));
    Ok(())
}

/// The call's function of scalars, which must take `args` and give `results`.
fn called_body<'a>(call: &Call<'a>, args: &[DType], results: &[DType]) -> Result<Body<'a>> {
    let called = CalledComputations::of(&call.op);
    let function =
        call.machine.function(called.first().ok_or_else(|| error!(Invalid, "called_computations is empty"))?)?;
    let body = Body::new(call.machine, &Frame::new(&function.types), &function.body)?;
    let fits =
        body.arg_types.iter().map(|ty| &ty.dtype).eq(args) && body.result_types.iter().map(|ty| &ty.dtype).eq(results);
    ensure!(fits, "@{} does not fit the operands", function.name);
    Ok(body)
}

/// Splits off inputs of one shape, which their scalar initial values follow, and gives their types.
fn inputs_and_inits(operands: &[Tensor], count: usize) -> Result<(&[Tensor], Vec<DType>, &[Tensor])> {
    let Some((both, rest)) = operands.split_at_checked(2 * count).filter(|_| count > 0) else {
        bail!(Invalid, "{} operands are too few for {count} results", operands.len());
    };
    let (inputs, inits) = both.split_at(count);
    let fits = |(input, init): (&Tensor, &Tensor)| {
        input.shape() == inputs[0].shape() && init.shape().is_empty() && init.dtype() == input.dtype()
    };
    ensure!(inputs.iter().zip(inits).all(fits), "the inputs must share a shape, and each have a scalar initial value");
    Ok((both, inputs.iter().map(Tensor::dtype).collect(), rest))
}

fn dynamic_reduce_window(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let (operands, dtypes, rest) = inputs_and_inits(&call.operands, call.results.len())?;
    let lists: Vec<Vec<i64>> = rest.iter().map(Tensor::to_ints).collect();
    let Ok([sizes, strides, input_dilations, window_dilations, padding]) = <[Vec<i64>; 5]>::try_from(lists) else {
        bail!(Invalid, "the window takes five operands, not {}", rest.len());
    };
    let rank = operands[0].shape().len();
    let is_positive = |list: &Vec<i64>| list.len() == rank && list.iter().all(|&value| value > 0);
    let is_valid = [&sizes, &strides, &input_dilations, &window_dilations].into_iter().all(is_positive)
        && padding.len() == 2 * rank;
    ensure!(is_valid, "the window must have a positive size, stride and dilation for each of {rank} dimensions");
    let padding = padding.as_chunks().0.to_vec();
    let window = Window::new(PoolWindow { sizes, strides, padding, input_dilations, window_dilations });
    reduce_window(operands, &window, &mut called_body(call, &dtypes.repeat(2), &dtypes)?)
}

fn dynamic_top_k(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let [operand, k] = &call.operands[..] else { bail!(Invalid, "it takes an operand and k") };
    let axis = operand.shape().len().checked_sub(1).ok_or_else(|| error!(Invalid, "the operand is a scalar"))?;
    let values = Reader::new(operand);
    let is_float = operand.dtype().is_float();
    let k = size(k)?;
    let key =
        |position| if is_float { total_order_key(values.get(position).real()).into() } else { values.get(position).0 };
    let inputs = [operand.clone(), iota(DType::I32, operand.shape(), axis)?];
    let sorted = sort::sort_by(&inputs, -1, &mut |left, right| Ok(key(left) > key(right)))?;
    sorted.iter().map(|tensor| narrow(tensor, axis, 0, k)).collect()
}

fn dynamic_rng_bit_generator(call: &Call<'_>) -> Result<Vec<Tensor>> {
    ensure!(call.operands.len() == 2 && call.results.len() == 2, "it takes a state and a shape, and gives two results");
    random::rng_bit_generator(call, &sizes(&call.operands[1])?)
}

/// The exact answer, which meets any recall target; XLA's CPU backend gives the same.
fn approx_top_k(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let (operands, dtypes, rest) = inputs_and_inits(&call.operands, call.results.len())?;
    let setting = |name| usize::try_from(Conventions::of(&call.op).settings()?.int(name)?).ok();
    let axis = setting("reduction_dim").filter(|&axis| axis < operands[0].shape().len());
    let axis = axis.ok_or_else(|| error!(Invalid, "reduction_dim is missing or out of range"))?;
    let declared = call.results[0].shape.get(axis).and_then(Dim::as_static).map(|size| size as usize);
    let k = declared.or(rest.first().map(size).transpose()?).or(setting("top_k"));
    let k = k.ok_or_else(|| error!(Invalid, "top_k is missing"))?;
    let args: Vec<DType> = dtypes.iter().flat_map(|&dtype| [dtype; 2]).collect();
    let sorted = sort::sort(&operands[..dtypes.len()], axis as i64, &mut called_body(call, &args, &[DType::Bool])?)?;
    sorted.iter().map(|tensor| narrow(tensor, axis, 0, k)).collect()
}
