//! The layers that have a kernel of their own, in place of the ops that spell them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fast::kernels::curve::Curve;
use crate::ir::patterns::{self, Extent, Gelu, GeluForm, Match, Norm, Pattern, Softmax};
use crate::ir::{Op, OpKind, Uses, Value};
use crate::tensor::{DType, element_count};

/// A smaller layer is computed as it is written, since finding it would take longer.
const LEAST_ELEMENTS: usize = 1024;
/// A norm has the most ops after its root: two products, a difference and a sum.
const MOST_AFTER_MARK: u8 = 4;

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
        layers.add::<Gelu>(
            uses,
            &[OpKind::Tanh, OpKind::Select, OpKind::Clamp, OpKind::Minimum, OpKind::Divide],
            |gelu, _| Some(Layer::Gelu(if gelu.form == GeluForm::Exact { Curve::Gelu } else { Curve::TanhGelu })),
        );
        layers.add::<Softmax>(uses, &[OpKind::Exponential], |softmax, shape| {
            row_length(shape, &[softmax.axis]).map(Layer::Softmax)
        });
        layers.add::<Norm>(uses, &[OpKind::Rsqrt, OpKind::Sqrt, OpKind::Power], |norm, shape| {
            Some(Layer::Norm(row_length(shape, &norm.axes)?, norm))
        });
        layers
    }

    /// Such a layer ends soon after an op of one of the `marks`, and is not looked for elsewhere.
    fn add<P: Pattern>(&mut self, uses: &Uses, marks: &[OpKind], layer: impl Fn(P, &[usize]) -> Option<Layer>) {
        let ty = |value: Value| uses.function.ty(value).as_tensor();
        let dtype = |value: Value| ty(value).map(|ty| ty.dtype);
        let shape = |value: Value| ty(value).and_then(|ty| ty.static_shape()).unwrap_or_default();
        let distances = distances_from(uses, marks);
        let is_wanted = |result: Value| {
            distances[result.index()] <= MOST_AFTER_MARK
                && dtype(result) == Some(DType::F32)
                && element_count(&shape(result)) >= Some(LEAST_ELEMENTS)
        };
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

/// For each value, the fewest element-wise ops that lead to it from the result of an op of these kinds.
fn distances_from(uses: &Uses, kinds: &[OpKind]) -> Vec<u8> {
    let mut distances = vec![u8::MAX; uses.function.types.len()];
    for op in uses.ops() {
        let nearest = op.operands.iter().map(|operand| distances[operand.index()]).min().unwrap_or(u8::MAX);
        let distance = match op.kind {
            kind if kinds.contains(&kind) => 0,
            OpKind::Reshape | OpKind::BroadcastInDim | OpKind::Transpose => nearest,
            _ if op.is_elementwise() => nearest.saturating_add(1),
            _ => continue,
        };
        op.results.iter().for_each(|result| distances[result.index()] = distance);
    }
    distances
}
