//! One quantized layer in a function that is being built: its operands, and the ops that every form of it shares.

use std::sync::Arc;

use super::{Grid, Layer, LayerKind, Stored};
use crate::error::Result;
use crate::ir::axes::pick;
use crate::ir::builder::{Builder, ConvAxes, Convolution, Expr, Padding};
use crate::ir::views::{ConvDims, DotDims, GatherDims, Side, SliceSizes, WindowAxis};
use crate::ir::{Dim, Loc, OpKind, TensorType};
use crate::passes::inline::Frame;
use crate::tensor::{DType, Tensor};

/// What becomes of a layer's input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// It stays as floats, and the weights are turned back into floats.
    Weights,
    /// Each row is rounded to a grid that covers it.
    Dynamic,
    Static(Grid),
}

/// A layer, and how it is quantized.
#[derive(Clone)]
pub struct Spot {
    pub layer: Layer,
    pub stored: Arc<Stored>,
    pub method: Method,
}

/// The tensors that a spot is computed from.
#[derive(Clone, Copy)]
pub(super) struct Operands<'b> {
    pub input: Expr<'b>,
    /// As they are stored: plain integers, or of a quantized type.
    pub weights: Expr<'b>,
    /// In the shape of the channels, unless the weights' type has them.
    pub scales: Option<Expr<'b>>,
    pub bias: Option<Expr<'b>>,
}

/// A spot, with the sizes that its op has in the new function.
pub(super) struct Placed<'a> {
    pub spot: &'a Spot,
    /// Of the float op's weights, which may be transposed and broadcast.
    weights_type: TensorType,
    pub result: TensorType,
    /// For each spatial axis of a convolution.
    pub padding: Vec<Padding>,
}

/// `x` with its axis `i` as the axis `axes[i]` of `shape`.
pub(super) fn spread<'b>(x: Expr<'b>, shape: &[Dim], axes: &[usize]) -> Expr<'b> {
    let mut order = Vec::from_iter(0..axes.len());
    order.sort_by_key(|&axis| axes[axis]);
    x.transpose(&order).broadcast_in_dim(shape, &pick(axes, &order))
}

impl<'a> Placed<'a> {
    /// `product` is the float op's result, replayed in `frame`.
    pub fn new(spot: &'a Spot, frame: &Frame, product: Expr) -> Result<Self> {
        let op = &spot.layer.op;
        let operands = product.b.exprs(&frame.get(&op.operands)?);
        let mut padding = vec![];
        if spot.layer.kind == LayerKind::Convolution {
            let window = WindowAxis::all_of(op);
            padding = match op.kind {
                OpKind::DynamicConv => Padding::pairs(&operands[2].to_dims()?),
                _ => window.iter().map(|axis| Padding::edges(axis.low, axis.high)).collect(),
            };
            for (padding, axis) in padding.iter_mut().zip(window) {
                padding.interior = Dim::Static(axis.input_dilation - 1);
            }
        }
        let weights_type = operands[spot.layer.kind.weights_side().operand()].ty();
        Ok(Self { spot, weights_type, result: product.ty(), padding })
    }

    /// Makes a constant, under the name that a file of weights will give it.
    pub fn named<'b>(&self, b: &'b Builder, suffix: &str, make: impl FnOnce() -> Expr<'b>) -> Expr<'b> {
        let layer = &self.spot.layer;
        let name = layer.weights.name.as_ref().unwrap_or(&layer.name);
        let outer = b.locate(Loc::Name(format!("{name}{suffix}").into()));
        let constant = make();
        b.locate(outer);
        constant
    }

    /// A constant in the shape of the channels.
    pub fn per_channel<'b>(&self, b: &'b Builder, suffix: &str, dtype: DType, numbers: &[f64]) -> Expr<'b> {
        let shape = self.spot.layer.weights.channel_shape();
        self.named(b, suffix, || b.constant(Tensor::from_floats(dtype, shape, numbers)))
    }

    /// A tensor in the shape of the channels, spread over the result of a product.
    pub fn over_result<'b>(&self, per_channel: Expr<'b>) -> Expr<'b> {
        spread(per_channel, &self.result.shape, &self.spot.layer.weights.channels.in_result)
    }

    /// Stored weights, arranged as the op takes them.
    pub fn arranged<'b>(&self, weights: Expr<'b>) -> Expr<'b> {
        spread(weights, &self.weights_type.shape, &self.spot.layer.weights.operand_axes)
    }

    /// The input with a convolution's padding and dilation filled in.
    pub fn padded<'b>(&self, input: Expr<'b>, fill: i64) -> Expr<'b> {
        let mut padding = vec![Padding::NONE; input.rank()];
        if self.spot.layer.kind == LayerKind::Convolution {
            for (&axis, own) in ConvDims::of(&self.spot.layer.op).input_spatial.iter().zip(&self.padding) {
                padding[axis] = own.clone();
            }
        }
        input.pad(fill, &padding)
    }

    /// The layer's op on an input that is [`Self::padded`] already.
    pub fn apply_to_padded<'b>(&self, input: Expr<'b>, weights: Expr<'b>, result: TensorType) -> Expr<'b> {
        self.apply_with(vec![Padding::NONE; self.padding.len()], input, weights, result)
    }

    /// The layer's op on other operands, whose weights are [`Self::arranged`].
    pub fn apply<'b>(&self, input: Expr<'b>, weights: Expr<'b>, result: TensorType) -> Expr<'b> {
        self.apply_with(self.padding.clone(), input, weights, result)
    }

    /// The layer's op in floats, for weights in their stored shape.
    pub fn apply_in_floats<'b>(&self, input: Expr<'b>, weights: Expr<'b>) -> Expr<'b> {
        self.apply(input, self.arranged(weights.convert(self.weights_type.dtype)), self.result.clone())
    }

    fn apply_with<'b>(
        &self,
        padding: Vec<Padding>,
        input: Expr<'b>,
        weights: Expr<'b>,
        result: TensorType,
    ) -> Expr<'b> {
        let op = &self.spot.layer.op;
        match self.spot.layer.kind {
            LayerKind::Product { weights: side } => {
                let [lhs, rhs] = if side == Side::Rhs { [input, weights] } else { [weights, input] };
                input.b.op(OpKind::DotGeneral, &[lhs, rhs], DotDims::of_any_dot(op, lhs.rank()).attrs(), Some(result))
            }
            LayerKind::Convolution => {
                let dims = ConvDims::of(op);
                let window = WindowAxis::all_of(op);
                let convolution = Convolution {
                    input: ConvAxes { outer: dims.input_batch, inner: dims.input_feature, spatial: dims.input_spatial },
                    kernel: ConvAxes {
                        outer: dims.kernel_output,
                        inner: dims.kernel_input,
                        spatial: dims.kernel_spatial,
                    },
                    output: ConvAxes {
                        outer: dims.output_batch,
                        inner: dims.output_feature,
                        spatial: dims.output_spatial,
                    },
                    strides: window.iter().map(|axis| axis.stride).collect(),
                    padding,
                    kernel_dilations: window.iter().map(|axis| axis.window_dilation).collect(),
                    feature_groups: dims.feature_groups as i64,
                    batch_groups: 1,
                };
                convolution.apply(input, weights, result)
            }
            LayerKind::Lookup => {
                // A table of scales has one where the weights have a row.
                let sizes = SliceSizes::of(op).sizes.into_iter().zip(weights.shape());
                let sizes: Vec<Dim> = sizes.map(|(size, own)| own.lesser(size)).collect();
                weights.gather(input, &GatherDims::of(op), &sizes)
            }
        }
    }

    /// Adds the bias to a product in floats, and applies the activation.
    pub fn with_tail<'b>(&self, product: Expr<'b>, bias: Option<Expr<'b>>) -> Expr<'b> {
        let tail = &self.spot.layer.tail;
        let mut y = product;
        if let Some(bias) = bias {
            y = y + self.over_result(bias.convert(y.dtype()));
        }
        if let Some(low) = tail.low {
            y = y.max(low);
        }
        if let Some(high) = tail.high {
            y = y.min(high);
        }
        y.convert(self.result.dtype)
    }
}
