//! Cotangents that are not fed. Only a run shows their shapes.

use super::{Sizes, complete_inputs};
use crate::error::Result;
use crate::lower::Extent;
use crate::model::{Computation, Port};
use crate::tensor::Tensor;

/// The cotangent of each of the model's own `outputs`, with its position among the inputs: 1 for a sole scalar, and
/// else made from the seed. Without one, it is an error.
pub fn unfed_cotangents(
    computation: &Computation,
    is_fed: impl Fn(&Port) -> bool,
    outputs: &[Tensor],
    seed: Option<u64>,
) -> Result<Vec<(usize, Tensor)>> {
    let Some(differentiation) = &computation.differentiation else { return Ok(vec![]) };
    let mut made = vec![];
    for cotangent in &differentiation.cotangents {
        let (port, output) = (&computation.inputs[cotangent.input], &outputs[cotangent.output]);
        if is_fed(port) {
            continue;
        }
        let shape = Some(output.shape().iter().map(|&size| Extent::Fixed(size as i64)).collect());
        let is_sole_scalar = differentiation.cotangents.len() == 1 && output.shape().is_empty();
        let one = is_sole_scalar.then(|| Tensor::from_floats(output.dtype(), [], &[1.0]));
        let value = complete_inputs(&[Port { shape, ..port.clone() }], &[one], seed, Sizes::default())?.remove(0);
        made.push((cotangent.input, value));
    }
    Ok(made)
}
