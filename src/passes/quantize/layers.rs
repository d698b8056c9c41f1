//! The products, convolutions and lookups of a function that have weights worth quantizing.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::constants::{Constants, Source};
use super::tail::Tail;
use super::{FloatFunction, Grid, Learnt, learnt};
use crate::error::Result;
use crate::ir::views::{ConvDims, DotDims, GatherDims, Side, WindowAxis};
use crate::ir::{Op, OpKind, Uses, Value};
use crate::tensor::{DType, Tensor};

/// Smaller weights save little, and are often a first or last layer, whose rounding costs most.
pub const LEAST_ELEMENTS: usize = 1024;
/// With fewer weights for each scale, the scales take back most of what is saved.
const LEAST_PER_CHANNEL: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerKind {
    Product { weights: Side },
    Convolution,
    Lookup,
}

#[derive(Clone)]
pub struct Layer {
    /// No other layer of the function has it.
    pub name: String,
    pub kind: LayerKind,
    pub weights: Weights,
    /// The grid that the model already rounds the input to.
    pub learnt_input: Option<Grid>,
    pub(super) op: Op,
    /// The axes of the input that are not summed over, and along which it can have scales of its own.
    pub(super) rows: KeptAxes,
    pub(super) tail: Tail,
}

#[derive(Clone)]
pub struct Weights {
    /// Of the variable or constant that they come from.
    pub name: Option<String>,
    /// As they are stored, before any transposition or broadcast.
    pub values: Tensor,
    /// For each of their axes, that of the op's operand.
    pub(super) operand_axes: Vec<usize>,
    /// The axes that are not summed over. Each index of these has a scale.
    pub(super) channels: KeptAxes,
    pub(super) learnt: Option<Learnt>,
}

/// Some axes of an operand, and where they are in the result.
#[derive(Clone, Default)]
pub(super) struct KeptAxes {
    pub own: Vec<usize>,
    pub in_result: Vec<usize>,
}

impl KeptAxes {
    fn of(pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_unstable();
        let (own, in_result) = pairs.into_iter().unzip();
        Self { own, in_result }
    }

    fn result_axis(&self, axis: usize) -> Option<usize> {
        self.own.iter().position(|&own| own == axis).map(|position| self.in_result[position])
    }
}

impl LayerKind {
    /// The operand that the weights are.
    pub(super) fn weights_side(self) -> Side {
        match self {
            Self::Product { weights } => weights,
            Self::Convolution => Side::Rhs,
            Self::Lookup => Side::Lhs,
        }
    }
}

impl Layer {
    /// Whether its input has no static grid until it is calibrated.
    pub fn needs_a_range(&self) -> bool {
        self.kind != LayerKind::Lookup && self.learnt_input.is_none()
    }

    /// The activations, or the indices of a lookup.
    pub(super) fn input(&self) -> Value {
        self.op.operands[self.kind.weights_side().other().operand()]
    }
}

impl Weights {
    pub(super) fn channel_shape(&self) -> Vec<usize> {
        self.channels.own.iter().map(|&axis| self.values.shape()[axis]).collect()
    }
}

/// An op that may be a layer.
struct Candidate {
    kind: LayerKind,
    /// Of the operand that the weights are. Those of a lookup have no place in the result.
    columns: KeptAxes,
    rows: KeptAxes,
}

/// The layers in the order of their computation, inside loops and branches too.
pub fn find_layers(float: &FloatFunction) -> Result<Vec<Layer>> {
    let uses = Uses::of(float.function());
    let constants = Constants::of(&uses);
    let mut finder = Finder { constants: &constants, learnt: &float.learnt, values: FxHashMap::default() };
    let mut layers = vec![];
    let mut counts = FxHashMap::<String, usize>::default();
    for op in uses.ops() {
        let Some(mut layer) = finder.layer(op)? else { continue };
        let stem = layer.name.clone();
        while counts.contains_key(&layer.name) {
            let count = counts.entry(stem.clone()).or_default();
            *count += 1;
            layer.name = format!("{stem}#{count}");
        }
        counts.insert(layer.name.clone(), 1);
        layers.push(layer);
    }
    Ok(layers)
}

struct Finder<'a> {
    constants: &'a Constants<'a>,
    learnt: &'a [Learnt],
    /// The weights so far, which the steps of an unrolled loop share.
    values: FxHashMap<Value, Tensor>,
}

impl Finder<'_> {
    fn layer(&mut self, op: &Op) -> Result<Option<Layer>> {
        let Some(Candidate { kind, columns, rows }) = self.candidate(op) else { return Ok(None) };
        let input = op.operands[kind.weights_side().other().operand()];
        let operand = op.operands[kind.weights_side().operand()];
        let are_floats = self.is_float(op.results[0]) && (kind == LayerKind::Lookup || self.is_float(input));
        if !are_floats || !self.is_float(operand) || self.constants.contains(input) {
            return Ok(None);
        }
        let Some(weights) = self.weights(operand, kind, &columns)? else { return Ok(None) };
        let tail = if kind == LayerKind::Lookup { Tail::none(op) } else { Tail::after(op, &weights, self.constants)? };
        let name = op.loc.name().unwrap_or(op.name()).to_owned();
        let learnt_input = learnt::of_activation(self.learnt, self.constants, input);
        Ok(Some(Layer { name, kind, weights, learnt_input, op: op.clone(), rows, tail }))
    }

    fn is_float(&self, value: Value) -> bool {
        let ty = self.constants.uses.function.ty(value).as_tensor();
        ty.is_some_and(|ty| matches!(ty.dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64))
    }

    fn rank(&self, value: Value) -> usize {
        self.constants.uses.function.ty(value).as_tensor().map_or(0, |ty| ty.rank())
    }

    fn candidate(&self, op: &Op) -> Option<Candidate> {
        match op.kind {
            OpKind::Dot | OpKind::DotGeneral => self.product(op),
            OpKind::Convolution | OpKind::DynamicConv => convolution(op),
            OpKind::Gather => lookup(op),
            _ => None,
        }
    }

    fn product(&self, op: &Op) -> Option<Candidate> {
        let has_weights =
            |side: &Side| self.constants.contains(self.constants.source(op.operands[side.operand()]).value);
        let weights = [Side::Rhs, Side::Lhs].into_iter().find(has_weights)?;
        let dims = DotDims::of_any_dot(op, self.rank(op.operands[0]));
        let [lhs_free, rhs_free] = Side::BOTH.map(|side| dims.free(side, self.rank(op.operands[side.operand()])));
        let batch_rank = dims.lhs_batching.len();
        let kept = |side: Side| {
            let (free, first) = if side == Side::Lhs { (&lhs_free, 0) } else { (&rhs_free, lhs_free.len()) };
            let batching = dims.batching(side).iter().copied().zip(0..);
            KeptAxes::of(batching.chain(free.iter().copied().zip(batch_rank + first..)))
        };
        Some(Candidate { kind: LayerKind::Product { weights }, columns: kept(weights), rows: kept(weights.other()) })
    }

    fn weights(&mut self, operand: Value, kind: LayerKind, columns: &KeptAxes) -> Result<Option<Weights>> {
        let constants = self.constants;
        let Source { value, axes } = match kind {
            LayerKind::Lookup => Source { value: operand, axes: (0..self.rank(operand)).collect() },
            _ => constants.source(operand),
        };
        let Some(shape) = constants.shape(value).filter(|_| constants.is_stored(value)) else { return Ok(None) };
        let long_axes = || (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let channels = KeptAxes::of(long_axes().filter_map(|axis| Some((axis, columns.result_axis(axes[axis])?))));

        let elements: usize = shape.iter().product();
        let channel_count: usize = channels.own.iter().map(|&axis| shape[axis]).product();
        let sizes = &constants.uses.function.ty(operand).tensor()?.shape;
        let mut summed = (0..sizes.len()).filter(|&axis| columns.result_axis(axis).is_none());
        let sums_copies = summed.any(|axis| !sizes[axis].is(1) && !long_axes().any(|own| axes[own] == axis));
        if elements < LEAST_ELEMENTS || elements < LEAST_PER_CHANNEL * channel_count || sums_copies {
            return Ok(None);
        }

        let values = match self.values.entry(value) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(constants.evaluate(value)?).clone(),
        };
        let learnt = learnt::of_weights(self.learnt, constants, value, &values).cloned();
        let name = constants.name(value).map(str::to_owned);
        Ok(Some(Weights { name, values, operand_axes: axes, channels, learnt }))
    }
}

fn convolution(op: &Op) -> Option<Candidate> {
    let dims = ConvDims::of(op);
    // Only gradients have these.
    if dims.batch_groups > 1 || WindowAxis::all_of(op).iter().any(|axis| axis.is_reversed) {
        return None;
    }
    Some(Candidate {
        kind: LayerKind::Convolution,
        columns: KeptAxes::of([(dims.kernel_output, dims.output_feature)]),
        rows: KeptAxes::of([(dims.input_batch, dims.output_batch)]),
    })
}

/// A gather of whole rows, each of which has a scale.
fn lookup(op: &Op) -> Option<Candidate> {
    let dims = GatherDims::of(op);
    let takes_rows = dims.start_index_map.iter().all(|axis| dims.collapsed_slice_dims.contains(axis));
    let columns = KeptAxes::of(dims.start_index_map.iter().map(|&axis| (axis, axis)));
    let candidate = Candidate { kind: LayerKind::Lookup, columns, rows: KeptAxes::default() };
    (takes_rows && dims.operand_batching_dims.is_empty()).then_some(candidate)
}
