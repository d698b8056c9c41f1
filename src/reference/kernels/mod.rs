//! The ops that compute tensors from tensors.

mod batch_norm;
mod convolution;
mod dot;
pub mod elementwise;
mod fft;
mod indexing;
pub mod layout;
pub mod random;
pub mod reduce;
pub mod sort;

use super::call::Call;
use super::{checks, custom_call, linalg, quantized};
use crate::error::Result;
use crate::ir::OpKind as K;
use crate::ir::views::{AlongAxes, AlongAxis, IotaAxis, Permutation, Sorting};
use crate::tensor::{DType, Tensor};

pub fn run(mut call: Call<'_>) -> Result<Vec<Tensor>> {
    if quantized::applies(&call) {
        return quantized::run(call);
    }
    let result = match call.op.kind {
        K::Constant => layout::constant(call.op.literal())?,
        K::Iota => layout::iota(call.dtype(), &call.shape()?, IotaAxis::of(&call.op).axis)?,
        K::Reshape => call.operands[0].reshaped(call.shape()?)?,
        K::Transpose => call.operands[0].transposed(&Permutation::of(&call.op).axes)?,
        K::Reverse => layout::reverse(&call.operands[0], &AlongAxes::of(&call.op).axes)?,
        K::Broadcast | K::BroadcastInDim => layout::broadcast(&call)?,
        K::Concatenate => layout::concatenate(&call.operands, AlongAxis::of(&call.op).axis)?,
        K::Pad => layout::pad_op(&call)?,
        K::Slice => layout::slice(&call)?,
        K::DynamicSlice => layout::dynamic_slice(&call)?,
        K::DynamicUpdateSlice => layout::dynamic_update_slice(call.operands)?,
        K::GetDimensionSize => {
            Tensor::from_ints(DType::I32, [], &[call.operands[0].shape()[AlongAxis::of(&call.op).axis] as i64])
        }
        K::SetDimensionSize => layout::set_dimension_size(&call)?,
        K::Gather => indexing::gather(&call)?,
        K::TorchIndexSelect => indexing::torch_index_select(&call)?,
        K::Scatter => return indexing::scatter(call),
        K::Reduce => return reduce::reduce(&call),
        K::ReduceWindow => return reduce::reduce_window_op(&call),
        K::SelectAndScatter => reduce::select_and_scatter(&call)?,
        K::Map => elementwise::map(&call)?,
        K::Sort => return sort::sort(&call.operands, Sorting::of(&call.op).axis, &mut call.body(0)?),
        K::Dot | K::DotGeneral => dot::dot_general(&call)?,
        K::Einsum | K::UnaryEinsum => dot::einsum(&call)?,
        K::Convolution => convolution::convolution(&call)?,
        K::BatchNormInference | K::BatchNormTraining | K::BatchNormGrad => return batch_norm::run(&call),
        K::Fft => fft::fft(&call)?,
        K::Cholesky => linalg::cholesky(&call)?,
        K::TriangularSolve => linalg::triangular_solve(&call)?,
        K::Rng => random::rng(&call)?,
        K::RngBitGenerator => {
            let shape =
                call.results[1].static_shape().ok_or_else(|| error!(Invalid, "the output's shape is dynamic"))?;
            return random::rng_bit_generator(&call, &shape);
        }
        K::BitcastConvert => elementwise::bitcast_convert(&call.operands[0], call.dtype(), &call.shape()?)?,
        K::Select => elementwise::select(std::mem::take(&mut call.operands))?,
        K::CustomCall => return custom_call::run(call),
        K::Assert => return checks::assert(&call),
        K::Foreign if matches!(call.op.name(), "interpreter.probe" | "interpreter.print") => return Ok(call.operands),
        _ if call.op.name().starts_with("check.") => return checks::check_op(&call),
        _ => elementwise::apply(&call)?,
    };
    Ok(vec![result])
}
