//! The three batch normalisation ops, computed in `f64`.

use crate::error::Result;
use crate::ir::OpKind;
use crate::ir::views::BatchNorm;
use crate::reference::call::Call;
use crate::reference::scalar::{Reader, collect};
use crate::tensor::Tensor;

// The positions of the operands. The gradient has no offset.
const SCALE: usize = 1;
const OFFSET: usize = 2;
const INFERENCE_MEAN: usize = 3;
const INFERENCE_VARIANCE: usize = 4;
const GRAD_MEAN: usize = 2;
const GRAD_VARIANCE: usize = 3;
const GRAD_OUTPUT: usize = 4;

pub fn run(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let operand = &call.operands[0];
    let BatchNorm { epsilon, feature_axis: axis } = BatchNorm::of(&call.op);
    let features = operand.shape()[axis];
    let stride = operand.layout().strides[axis] as usize;

    let feature_of = |index: usize| index / stride % features;
    let per_feature = (operand.len() / features.max(1)) as f64;
    let sums = |term: &dyn Fn(usize, usize) -> f64| {
        let mut sums = vec![0.0; features];
        (0..operand.len()).for_each(|index| sums[feature_of(index)] += term(index, feature_of(index)));
        sums
    };
    let means =
        |term: &dyn Fn(usize, usize) -> f64| sums(term).into_iter().map(|sum| sum / per_feature).collect::<Vec<_>>();
    let whole = |element: &dyn Fn(usize, usize) -> f64| {
        collect(operand.dtype(), operand.shape(), &mut |index| element(index, feature_of(index)).into())
    };
    let vector = |values: &[f64]| Tensor::from_floats(operand.dtype(), [features], values);
    let given = |index: usize| call.operands[index].to_floats();
    let values = Reader::new(operand);
    let scale = given(SCALE);
    let x = |index| values.get(index).real();

    let (mean, variance) = match call.op.kind {
        OpKind::BatchNormInference => (given(INFERENCE_MEAN), given(INFERENCE_VARIANCE)),
        OpKind::BatchNormGrad => (given(GRAD_MEAN), given(GRAD_VARIANCE)),
        _ => {
            let mean = means(&|index, _| x(index));
            let variance = means(&|index, feature| (x(index) - mean[feature]).powi(2));
            (mean, variance)
        }
    };
    let deviation: Vec<f64> = variance.iter().map(|variance| (variance + epsilon).sqrt()).collect();
    let normalized = |index, feature: usize| (x(index) - mean[feature]) / deviation[feature];

    if call.op.kind == OpKind::BatchNormGrad {
        let gradients = Reader::new(&call.operands[GRAD_OUTPUT]);
        let grad_offset = sums(&|index, _| gradients.get(index).real());
        let grad_scale = sums(&|index, feature| gradients.get(index).real() * normalized(index, feature));
        let grad_operand = whole(&|index, feature| {
            let shared = (grad_offset[feature] + normalized(index, feature) * grad_scale[feature]) / per_feature;
            scale[feature] / deviation[feature] * (gradients.get(index).real() - shared)
        })?;
        return Ok(vec![grad_operand, vector(&grad_scale), vector(&grad_offset)]);
    }
    let offset = given(OFFSET);
    let output = whole(&|index, feature| scale[feature] * normalized(index, feature) + offset[feature])?;
    Ok(if call.op.kind == OpKind::BatchNormTraining {
        vec![output, vector(&mean), vector(&variance)]
    } else {
        vec![output]
    })
}
