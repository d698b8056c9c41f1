//! The rules of ops that move elements to places that no data decides.

use super::step::{Step, no_derivative};
use crate::error::Result;
use crate::ir::axes::{inverse, other_axes, pick};
use crate::ir::builder::{Expr, Padding, Reducer, SliceRange};
use crate::ir::views::{AlongAxes, AlongAxis, BroadcastDims, Permutation};
use crate::ir::{Dim, OpKind::*};
use crate::passes::simplify::{pad_edges, slice_ranges};
use crate::tensor::DType;

pub fn gradient<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let (op, g, x) = (step.op, step.cotangent, step.operands[position]);
    Ok(match op.kind {
        Reshape | DynamicReshape => g.reshape(&x.shape()),
        Transpose => g.transpose(&inverse(&Permutation::of(op).axes)),
        Reverse => g.reverse(&AlongAxes::of(op).axes),
        Broadcast => g.sum(&Vec::from_iter(0..g.rank() - x.rank())),
        BroadcastInDim | DynamicBroadcastInDim => unbroadcast(g, &x.shape(), &BroadcastDims::of(op)),
        Concatenate => {
            let axis = AlongAxis::of(op).axis;
            let start = step.operands[..position].iter().fold(Dim::ZERO, |start, part| start + part.dim(axis));
            g.narrow(axis, start, x.dim(axis))
        }
        Slice | RealDynamicSlice => {
            let around = |(range, size): (&SliceRange, Dim)| {
                let high = size - &range.start - span(&range.count, &range.stride);
                Padding { low: range.start.clone(), high, interior: &range.stride - 1 }
            };
            let ranges = slice_ranges(op, &step.operands, &g.ty())?;
            g.pad(0, &ranges.iter().zip(x.shape()).map(around).collect::<Vec<_>>())
        }
        Pad | DynamicPad if position == 0 => unpad(g, &x.shape(), &pad_edges(op, &step.operands)?),
        Pad | DynamicPad => {
            let inside = step.b.full(DType::Bool, &step.operands[0].shape(), 0.0);
            inside.pad(1, &pad_edges(op, &step.operands)?).select(g, 0).reduce_all(Reducer::Sum)
        }
        _ => return Err(no_derivative(op)),
    })
}

/// From the first to the last of `count` elements that are `stride` apart.
pub fn span(count: &Dim, stride: &Dim) -> Dim {
    if stride.is(1) { count.clone() } else { ((count - 1) * stride + 1).greater(0) }
}

/// The part of `padded` that came from a tensor of `shape`, with zeros where that was cut off.
pub fn unpad<'b>(padded: Expr<'b>, shape: &[Dim], padding: &[Padding]) -> Expr<'b> {
    let edges: Vec<Padding> = padding.iter().map(|axis| Padding::edges(-&axis.low, -&axis.high)).collect();
    let between = |(count, axis): (&Dim, &Padding)| {
        let stride = &axis.interior + 1;
        SliceRange { start: Dim::ZERO, limit: span(count, &stride), stride, count: count.clone() }
    };
    padded.pad(0, &edges).slice(&shape.iter().zip(padding).map(between).collect::<Vec<_>>())
}

fn unbroadcast<'b>(mut g: Expr<'b>, shape: &[Dim], dims: &BroadcastDims) -> Expr<'b> {
    let kept: Vec<usize> = (0..shape.len()).filter(|&axis| !shape[axis].is(1)).collect();
    for &axis in &kept {
        let (own, to) = (&shape[axis], dims.axes[axis]);
        if !own.is_static() && *own != g.dim(to) && !dims.known_nonexpanding.contains(&axis) {
            // Only the run knows whether this size is 1, and so whether there are copies to add up.
            let copies = (own - 1).if_zero(g.dim(to), 1);
            g = g.reshape_axes(to..to + 1, &[copies, own.clone()]).sum(&[to]);
        }
    }
    let places = pick(&dims.axes, &kept);
    g.sum(&other_axes(g.rank(), &[&places])).transpose(&inverse(&inverse(&places))).reshape(shape)
}
