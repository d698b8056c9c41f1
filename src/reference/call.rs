//! One execution of an op: its operands, and result types that are as static as they can be.

use std::borrow::Cow;

use super::machine::{Frame, Machine};
use super::scalar::Body;
use super::tensor_leaves;
use crate::error::Result;
use crate::ir::views::{BroadcastDims, ConvWindow, PadAmounts, SliceBounds, SliceSizes};
use crate::ir::{Attrs, Dim, Op, OpKind, Region, TensorType, Type, Value, infer};
use crate::tensor::{DType, Tensor};

pub struct Call<'a> {
    pub machine: &'a Machine<'a>,
    frame: &'a Frame<'a>,
    /// The op as it is written, or the static form of a dynamic one.
    pub op: Cow<'a, Op>,
    written: &'a Op,
    pub operands: Vec<Tensor>,
    /// As declared, for their quantization.
    pub operand_types: Vec<&'a TensorType>,
    pub results: Vec<TensorType>,
}

impl<'a> Call<'a> {
    pub fn new(machine: &'a Machine<'a>, frame: &'a Frame<'a>, op: &'a Op, operands: Vec<Tensor>) -> Result<Self> {
        let types = |values: &'a [Value]| values.iter().map(|value| &frame.types[value.index()]);
        let mut call = Self {
            machine,
            frame,
            op: Cow::Borrowed(op),
            written: op,
            operands,
            operand_types: types(&op.operands).flat_map(tensor_leaves).collect(),
            results: types(&op.results).flat_map(tensor_leaves).cloned().collect(),
        };
        let all = || types(&op.operands).chain(types(&op.results));
        let only_tensors = all().all(|ty| matches!(ty, Type::Tensor(_) | Type::Unranked(_)));
        if only_tensors && !matches!(op.kind, OpKind::CustomCall | OpKind::Foreign) {
            let mut declared: Vec<Type> = Vec::new();
            let is_static = all().all(|ty| ty.as_tensor().is_some_and(TensorType::is_static));
            if !is_static || static_form(op.kind).is_some() {
                declared.extend(types(&op.results).cloned());
                call.make_static(&mut declared)?;
                call.infer(&declared)?;
            }
        }
        Ok(call)
    }

    /// Turns the operands of a `dynamic_*` op into attributes and result shapes.
    fn make_static(&mut self, declared: &mut [Type]) -> Result<()> {
        let Some((kind, kept)) = static_form(self.op.kind) else { return Ok(()) };
        let lists: Vec<Vec<i64>> = self.operands.split_off(kept).iter().map(Tensor::to_ints).collect();
        self.operand_types.truncate(kept);
        if let (OpKind::BroadcastInDim | OpKind::Iota | OpKind::Reshape, [sizes]) = (kind, &lists[..]) {
            ensure!(sizes.iter().all(|&size| size >= 0), "the shape {sizes:?} has a negative size");
            let actual = self.results[0].with_shape(sizes.iter().copied().map(Dim::Static).collect::<Vec<_>>()).into();
            let refined = infer::refine(&declared[0], &actual);
            declared[0] =
                refined.ok_or_else(|| error!(Invalid, "the result would be {actual}, not {}", declared[0]))?;
        }
        self.op = Cow::Owned(Op::new(kind, &self.written.operands[..kept], static_attrs(self.written, &lists)?));
        Ok(())
    }

    /// Checks the op against its operands' actual shapes, and takes its result types from them.
    fn infer(&mut self, declared: &[Type]) -> Result<()> {
        let actual = |(ty, tensor): (&&TensorType, &Tensor)| ty.with_shape(TensorType::of(tensor).shape).into();
        let mut types: Vec<Type> = self.operand_types.iter().zip(&self.operands).map(actual).collect();
        let mut op =
            Op::new(self.op.kind, (0..types.len() as u32).map(Value).collect::<Vec<_>>(), self.op.attrs.clone());
        let mut copied = |values: &[Value]| -> Vec<Value> {
            let first = types.len() as u32;
            types.extend(values.iter().map(|value| self.frame.types[value.index()].clone()));
            (first..types.len() as u32).map(Value).collect()
        };
        for region in &self.written.regions {
            op.regions.push(Region { args: copied(&region.args), ops: Vec::new(), results: copied(&region.results) });
        }
        op.results = copied(&self.written.results);
        let results = infer::result_types(&op, &types, declared)?;
        self.results = results.iter().flat_map(tensor_leaves).cloned().collect();
        Ok(())
    }

    /// The shape of the first result.
    pub fn shape(&self) -> Result<Vec<usize>> {
        let shape = self.results.first().and_then(TensorType::static_shape);
        shape.ok_or_else(|| error!(Invalid, "nothing determines the result's shape"))
    }

    /// The element type of the first result.
    pub fn dtype(&self) -> DType {
        self.results[0].dtype
    }

    /// One of the op's regions, as a function of scalars.
    pub fn body(&self, index: usize) -> Result<Body<'a>> {
        Body::new(self.machine, self.frame, &self.written.regions[index])
    }
}

/// A dynamic op's static form, and how many operands that keeps. The others become attributes, or the result's shape.
fn static_form(kind: OpKind) -> Option<(OpKind, usize)> {
    use OpKind as K;
    Some(match kind {
        K::DynamicBroadcastInDim => (K::BroadcastInDim, 1),
        K::DynamicIota => (K::Iota, 0),
        K::DynamicReshape => (K::Reshape, 1),
        K::DynamicConv => (K::Convolution, 2),
        K::DynamicGather => (K::Gather, 2),
        K::DynamicPad => (K::Pad, 2),
        K::RealDynamicSlice => (K::Slice, 1),
        _ => return None,
    })
}

/// The attributes of a dynamic op's static form, given the values of the operands that it drops.
fn static_attrs(op: &Op, lists: &[Vec<i64>]) -> Result<Attrs> {
    use OpKind as K;
    Ok(match (op.kind, lists) {
        (K::DynamicBroadcastInDim, _) => {
            BroadcastDims { axes: BroadcastDims::of(op).axes, ..Default::default() }.attrs()
        }
        (K::DynamicConv, [edges]) => {
            let (pairs, rest) = edges.as_chunks();
            ensure!(rest.is_empty(), "the padding must have two entries for each dimension");
            ConvWindow { padding: pairs.to_vec(), ..ConvWindow::of(op) }.added_to(op.attrs.clone())
        }
        (K::DynamicGather, [sizes]) => SliceSizes { sizes: sizes.clone() }.added_to(op.attrs.clone()),
        (K::DynamicPad, [low, high, interior]) => {
            PadAmounts { low: low.clone(), high: high.clone(), interior: interior.clone() }.attrs()
        }
        (K::RealDynamicSlice, [starts, limits, strides]) => {
            SliceBounds { starts: starts.clone(), limits: limits.clone(), strides: strides.clone() }.attrs()
        }
        _ => op.attrs.clone(),
    })
}
