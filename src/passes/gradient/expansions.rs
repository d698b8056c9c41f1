//! Ops that are differentiated by spelling them with simpler ones.

use rustc_hash::FxHashMap;

use super::layout::span;
use super::step::no_derivative_in;
use crate::error::Result;
use crate::ir::axes::other_axes;
use crate::ir::builder::{Expr, Geometry, Padding, SliceRange, Window};
use crate::ir::views::{AlongAxes, BatchNorm, PoolWindow, WindowAxis};
use crate::ir::{Dim, Op, OpKind, Region, Type, Value};

pub fn has_expansion(op: &Op) -> bool {
    use OpKind::*;
    matches!(op.kind, Reduce | ReduceWindow | Map | BatchNormInference | BatchNormTraining | BatchNormGrad)
}

/// The results of `op` on `operands`. `types` are those of the values in its regions.
pub fn expand<'b>(op: &Op, types: &[Type], operands: &[Expr<'b>]) -> Result<Vec<Expr<'b>>> {
    let combine =
        |earlier: &[Expr<'b>], later: &[Expr<'b>]| on_tensors(&op.regions[0], types, &[earlier, later].concat());
    let (tensors, inits) = operands.split_at(operands.len() / 2);
    match op.kind {
        OpKind::Map => combine(operands, &[]),
        OpKind::Reduce => {
            let axes = AlongAxes::of(op).axes;
            let order = [axes.clone(), other_axes(tensors[0].rank(), &[&axes])].concat();
            let mut rows: Vec<Expr> = tensors.iter().map(|x| x.transpose(&order).merge_axes(0..axes.len())).collect();
            let mut count = rows[0].dim(0).as_static().ok_or_else(|| no_derivative_in(op, "over a dynamic size"))?;
            let taken = |rows: &[Expr<'b>], range: SliceRange| -> Vec<Expr<'b>> {
                rows.iter().map(|x| x.slice_axis(0, range.clone())).collect()
            };
            // Neighbours are combined, so that the order of the elements is kept.
            while count > 1 {
                let [even, odd] = [0, 1].map(|first| taken(&rows, SliceRange::strided(first, count / 2 * 2, 2)));
                let left_over = taken(&rows, SliceRange::new(count / 2 * 2, count % 2));
                let pairs = combine(&even, &odd)?.into_iter().zip(left_over);
                rows = pairs.map(|(pairs, last)| pairs.b.concat(&[pairs, last.convert(pairs.dtype())], 0)).collect();
                count -= count / 2;
            }
            let inits: Vec<Expr> = inits.iter().map(|init| init.broadcast_to(&rows[0].shape()[1..])).collect();
            if count == 0 { Ok(inits) } else { combine(&inits, &rows.iter().map(|x| x.squeeze(0)).collect::<Vec<_>>()) }
        }
        OpKind::ReduceWindow => {
            let geometry = as_geometry(op, tensors[0]);
            let taps = tensors.iter().zip(inits).map(|(&x, &init)| geometry.taps(x, init));
            let taps: Vec<Vec<Expr>> = taps.collect::<Result<_>>()?;
            let start: Vec<Expr> = inits.iter().map(|init| init.broadcast_to(&geometry.output)).collect();
            let at = |place: usize| taps.iter().map(|of_tensor| of_tensor[place]).collect::<Vec<_>>();
            (0..taps[0].len()).try_fold(start, |so_far, place| combine(&so_far, &at(place)))
        }
        _ => Ok(batch_norm(op, operands)),
    }
}

/// How the window of a `reduce_window` or a `select_and_scatter` moves over `x`. Interior padding dilates `x`.
pub fn as_geometry(op: &Op, x: Expr) -> Geometry {
    let axes = WindowAxis::all_of(op);
    let padding = |axis: &WindowAxis| Padding {
        low: axis.low.into(),
        high: axis.high.into(),
        interior: (axis.input_dilation - 1).into(),
    };
    let window = Window {
        sizes: PoolWindow::of(op).sizes,
        strides: axes.iter().map(|axis| axis.stride).collect(),
        dilations: axes.iter().map(|axis| axis.window_dilation).collect(),
        padding: axes.iter().map(padding).collect(),
    };
    let count = |(index, axis): (usize, &WindowAxis)| {
        let padded = span(&x.dim(index), &axis.input_dilation.into()) + axis.low + axis.high;
        let reach = (window.sizes[index] - 1) * axis.window_dilation + 1;
        ((padded - reach).floor_div(axis.stride) + 1).greater(0)
    };
    Geometry { input: x.shape(), output: axes.iter().enumerate().map(count).collect(), window }
}

/// Applies a region over scalars to each element of tensors of one shape.
pub fn on_tensors<'b>(region: &Region, types: &[Type], args: &[Expr<'b>]) -> Result<Vec<Expr<'b>>> {
    let (b, shape) = (args[0].b, args[0].shape());
    let dtype_of = |value: Value| types[value.index()].tensor().map(|ty| ty.dtype);
    let mut known = FxHashMap::default();
    for (&value, arg) in region.args.iter().zip(args) {
        known.insert(value, arg.convert(dtype_of(value)?));
    }
    let all = |known: &FxHashMap<Value, Expr<'b>>, values: &[Value]| -> Result<Vec<Expr<'b>>> {
        let found: Option<_> = values.iter().map(|value| known.get(value).copied()).collect();
        found.ok_or_else(|| error!(Unsupported, "a reducer that uses values from outside has no derivative"))
    };
    for op in region.ops.iter().filter(|op| !op.results.is_empty()) {
        let operands = all(&known, &op.operands)?;
        let results = match op.as_constant() {
            Some(scalar) if scalar.ty.rank() == 0 => vec![b.constant(scalar.clone()).broadcast_to(&shape)],
            None if op.is_elementwise() || op.kind == OpKind::BitcastConvert => {
                let ty = args[0].ty().with_dtype(dtype_of(op.results[0])?);
                vec![b.op(op.kind, &operands, op.attrs.clone(), Some(ty))]
            }
            None if let Some(marker) = op.own_gradient() => {
                let (outputs, sources) = operands.split_at(marker.outputs.len());
                b.with_gradient(marker.intent, outputs, sources, |cotangents| {
                    let rule = marker.rule.map_err(|refusal| error!(Unsupported, "{refusal}"))?;
                    let captures = rule.captures();
                    let closed = Region { args: [&rule.args[..], &captures].concat(), ..rule.clone() };
                    on_tensors(&closed, types, &[cotangents, &all(&known, &captures)?].concat())
                })
            }
            _ => return Err(no_derivative_in(op, "inside a reducer")),
        };
        known.extend(op.results.iter().copied().zip(results));
    }
    all(&known, &region.results)
}

fn batch_norm<'b>(op: &Op, operands: &[Expr<'b>]) -> Vec<Expr<'b>> {
    let BatchNorm { epsilon, feature_axis } = BatchNorm::of(op);
    let (x, scale) = (operands[0], operands[1]);
    let others = other_axes(x.rank(), &[&[feature_axis]]);
    let spread = |vector: Expr<'b>| vector.along(&x.shape(), feature_axis);
    let mean_of = |x: Expr<'b>| x.sum(&others) / others.iter().fold(Dim::ONE, |count, &axis| count * x.dim(axis));
    let standardised = |mean, variance: Expr<'b>| (x - spread(mean)) * spread((variance + epsilon).rsqrt());
    match (op.kind, &operands[2..]) {
        (OpKind::BatchNormInference, &[offset, mean, variance]) => {
            vec![standardised(mean, variance) * spread(scale) + spread(offset)]
        }
        (OpKind::BatchNormGrad, &[mean, variance, g]) => {
            let unit = standardised(mean, variance);
            let centred = g - spread(mean_of(g)) - unit * spread(mean_of(g * unit));
            vec![centred * spread(scale * (variance + epsilon).rsqrt()), (g * unit).sum(&others), g.sum(&others)]
        }
        (_, rest) => {
            let mean = mean_of(x);
            let variance = mean_of((x - spread(mean)).square());
            vec![standardised(mean, variance) * spread(scale) + spread(rest[0]), mean, variance]
        }
    }
}
