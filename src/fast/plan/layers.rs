//! The layers that have a kernel of their own, in place of the ops that spell them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fast::kernels::curve::Curve;
use crate::ir::patterns::{self, Extent, Gelu, GeluForm, Match, Norm, Pattern, Softmax};
use crate::ir::{Op, Uses, Value};
use crate::tensor::{DType, element_count};

/// A smaller layer is computed as it is written, since finding it would take longer.
const LEAST_ELEMENTS: usize = 1024;

pub enum Layer {
    Gelu(Curve),
    /// Along rows of this length.
    Softmax(usize),
    Norm(usize, Norm),
}

#[derive(Default)]
pub struct Layers {
    /// By their results, each with its inputs.
    found: FxHashMap<Value, (Layer, Vec<Value>)>,
    /// The values between those.
    inner: FxHashSet<Value>,
}

impl Layers {
    pub fn of(uses: &Uses) -> Self {
        let mut layers = Self::default();
        layers.add::<Gelu>(uses, |gelu, _| {
            Some(Layer::Gelu(if gelu.form == GeluForm::Exact { Curve::Gelu } else { Curve::TanhGelu }))
        });
        layers.add::<Softmax>(uses, |softmax, shape| row_length(shape, &[softmax.axis]).map(Layer::Softmax));
        layers.add::<Norm>(uses, |norm, shape| Some(Layer::Norm(row_length(shape, &norm.axes)?, norm)));
        layers
    }

    fn add<P: Pattern>(&mut self, uses: &Uses, layer: impl Fn(P, &[usize]) -> Option<Layer>) {
        let ty = |value: Value| uses.function.ty(value).as_tensor();
        let dtype = |value: Value| ty(value).map(|ty| ty.dtype);
        let shape = |value: Value| ty(value).and_then(|ty| ty.static_shape()).unwrap_or_default();
        let is_wanted =
            |result| dtype(result) == Some(DType::F32) && element_count(&shape(result)) >= Some(LEAST_ELEMENTS);
        for Match { pattern, result } in patterns::find_among::<P>(uses, &is_wanted) {
            let inputs = pattern.inputs();
            let Some(extent) = Extent::between(uses, &inputs, result) else { continue };
            let values = || extent.ops.iter().flat_map(|op| &op.results);
            // A pattern looks through casts, whose roundings a kernel must not skip.
            let is_f32 = values().chain(&inputs).all(|&value| matches!(dtype(value), Some(DType::F32 | DType::Bool)));
            let is_pure = extent.ops.iter().all(|op| !op.has_side_effect());
            if let Some(layer) = layer(pattern, &shape(result)).filter(|_| is_f32 && is_pure) {
                self.inner.extend(values().filter(|&&value| value != result));
                self.found.insert(result, (layer, inputs));
            }
        }
    }

    /// The layer that ends with this op.
    pub fn ending_at(&self, op: &Op) -> Option<&Layer> {
        Some(&self.found.get(op.results.first()?)?.0)
    }

    /// Those of the op, or the inputs of the layer that ends with it.
    pub fn operands<'a>(&'a self, op: &'a Op) -> &'a [Value] {
        op.results.first().and_then(|result| self.found.get(result)).map_or(&op.operands, |(_, inputs)| inputs)
    }

    /// Whether the op is a part of some layer, and not its last.
    pub fn is_inner(&self, op: &Op) -> bool {
        matches!(op.results[..], [only] if self.inner.contains(&only))
    }
}

/// The elements along these axes, if they follow one another.
fn row_length(shape: &[usize], axes: &[usize]) -> Option<usize> {
    let first = *axes.first()?;
    (first..shape.len()).all(|axis| axes.contains(&axis) || shape[axis] == 1).then(|| shape[first..].iter().product())
}
