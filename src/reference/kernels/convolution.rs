//! Convolution, as the matrix product of the input's windows and the kernel.

use super::dot::{Sizes, accumulation_type, matmul};
use super::elementwise::convert;
use super::layout::{concatenate, pad, reverse, zeros};

use crate::error::Result;
use crate::ir::axes::{inverse, pick};
use crate::ir::views::{ConvDims, WindowAxis};
use crate::reference::Padding;
use crate::reference::call::Call;
use crate::tensor::Tensor;
use crate::tensor::strided::Layout;

/// Elements of windows that are written out at a time, unless one example alone has more.
const WINDOW_ELEMENTS: usize = 1 << 22;

pub fn convolution(call: &Call<'_>) -> Result<Tensor> {
    let lhs = &call.operands[0];
    let rhs = &call.operands[1];
    let shape = call.shape()?;
    if lhs.is_empty() || rhs.is_empty() || shape.contains(&0) {
        return zeros(call.dtype(), &shape);
    }
    let dims = ConvDims::of(&call.op);
    let moves = WindowAxis::all_of(&call.op);
    let output_axes = dims.output_order();
    let result_shape = pick(&shape, &output_axes);
    let spatial = moves.len();
    let groups = dims.feature_groups * dims.batch_groups;
    let wide = accumulation_type(lhs.dtype(), rhs.dtype(), call.dtype());

    // The input as [batch, spatial.., feature], padded and dilated.
    let input = lhs.transposed(&dims.input_order())?;
    let padding = Padding::of_window(&moves);
    let padding = [&[Padding::default()], &padding[..], &[Padding::default()]].concat();
    let input = pad(&convert(&input, wide)?, &zeros(wide, &[])?, &padding)?;

    // The kernel as [group, spatial.. * input feature, output feature].
    let kernel = rhs.transposed(&dims.kernel_order())?;
    let kernel = reverse(&kernel, &(0..spatial).filter(|&axis| moves[axis].is_reversed).collect::<Vec<_>>())?;
    let window = kernel.shape()[..=spatial].to_vec();
    let k = window.iter().product();
    let n = result_shape[spatial + 1] / groups;
    let kernel = convert(&kernel.reshaped([k, groups, n])?.transposed(&[1, 0, 2])?, wide)?;

    // The windows as [group, batch, output spatial.., kernel spatial.., input feature].
    let steps = input.layout().strides;
    let batch = result_shape[0];
    let places = &result_shape[1..=spatial];
    let scaled = |factor: fn(&WindowAxis) -> i64| -> Vec<isize> {
        steps[1..].iter().zip(&moves).map(|(step, axis)| step.wrapping_mul(factor(axis) as isize)).collect()
    };
    let group_step = if dims.batch_groups > 1 { steps[0] * batch as isize } else { window[spatial] as isize };
    let strides =
        [vec![group_step, steps[0]], scaled(|axis| axis.stride), scaled(|axis| axis.window_dilation), vec![1]].concat();
    crate::tensor::checked_size(call.dtype(), &shape)?;
    let place_count: usize = places.iter().product();
    let examples_at_once = (WINDOW_ELEMENTS / groups / k / place_count).max(1);
    let mut parts = Vec::new();
    for first in (0..batch).step_by(examples_at_once) {
        let examples = examples_at_once.min(batch - first);
        let layout = Layout { offset: first * steps[0] as usize, strides: strides.clone() };
        let windows = input.view(&[&[groups, examples], places, &window].concat(), &layout)?;
        let product =
            matmul(&windows, &kernel, Sizes { batch: groups, m: examples * place_count, k, n }, call.dtype())?;
        parts.push(product.transposed(&[1, 0, 2])?);
    }

    concatenate(&parts, 0)?.reshaped(result_shape)?.transposed(&inverse(&output_axes))
}
