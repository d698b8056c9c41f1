//! Fourier transforms over the last axes, computed in `f64`.

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlannerScalar};

use super::layout::zeros;
use crate::error::Result;
use crate::ir::views::{FftKind, Fourier};
use crate::reference::call::Call;
use crate::reference::scalar::collect;
use crate::tensor::{DType, Tensor, checked_size};

pub fn fft(call: &Call<'_>) -> Result<Tensor> {
    let operand = &call.operands[0];
    let shape = call.shape()?;
    let Fourier { kind, lengths } = Fourier::of(&call.op);
    if operand.is_empty() || checked_size(DType::C128, &shape)? == 0 {
        return zeros(call.dtype(), &shape);
    }
    let direction = if kind.is_inverse() { FftDirection::Inverse } else { FftDirection::Forward };
    let first = shape.len() - lengths.len();
    let last = shape.len() - 1;
    let mut data = operand.to_complex();
    let mut sizes = operand.shape().to_vec();
    let mut planner = FftPlannerScalar::new();
    let mut transform = |data: &mut [Complex64], sizes: &[usize], axis: usize| {
        let length = sizes[axis];
        let stride = sizes[axis + 1..].iter().product::<usize>();
        let plan = planner.plan_fft(length, direction);
        let scale = if direction == FftDirection::Inverse { length as f64 } else { 1.0 };
        let mut line = vec![Complex64::ZERO; length];
        let mut scratch = vec![Complex64::ZERO; plan.get_inplace_scratch_len()];
        for block in data.chunks_mut(length * stride) {
            for start in 0..stride {
                line.iter_mut().zip(block[start..].iter().step_by(stride)).for_each(|(slot, value)| *slot = *value);
                plan.process_with_scratch(&mut line, &mut scratch);
                block[start..].iter_mut().step_by(stride).zip(&line).for_each(|(slot, value)| *slot = value / scale);
            }
        }
    };
    (first..last).for_each(|axis| transform(&mut data, &sizes, axis));
    if kind == FftKind::ToReal {
        // The spectrum of a real signal is its own conjugate mirrored, which gives the missing half.
        let half = sizes[last];
        let length = shape[last];
        let whole =
            |row: &[Complex64], index: usize| if index < half { row[index] } else { row[length - index].conj() };
        data = data.chunks(half).flat_map(|row| (0..length).map(move |index| whole(row, index))).collect();
        sizes[last] = length;
    }
    transform(&mut data, &sizes, last);
    collect(call.dtype(), &shape, &mut |index| data[index / shape[last] * sizes[last] + index % shape[last]].into())
}
