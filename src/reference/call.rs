//! One execution of an op: its operands, and result types that are as static as they can be.

use std::borrow::Cow;

use super::machine::{Frame, Machine};
use super::scalar::Body;
use super::tensor_leaves;
use crate::error::Result;
use crate::ir::{Attr, Attrs, Dim, Op, OpKind, Region, TensorType, Type, Value, infer};
use crate::tensor::{DType, Tensor};

pub struct Call<'a> {
    pub machine: &'a Machine<'a>,
    frame: &'a Frame<'a>,
    pub op: &'a Op,
    /// The op's own, or those of its static form.
    pub kind: OpKind,
    pub attrs: Cow<'a, Attrs>,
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
            op,
            kind: op.kind,
            attrs: Cow::Borrowed(&op.attrs),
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
        let Some((kind, kept, names)) = static_form(self.kind) else { return Ok(()) };
        let given = self.operands.split_off(kept);
        for (&name, operand) in names.iter().zip(&given) {
            let value = if name == "padding" { pairs(operand)? } else { Attr::Ints(operand.to_ints()) };
            self.attrs.to_mut().set(name, value);
        }
        if names.is_empty() {
            let sizes = given[0].to_ints();
            ensure!(sizes.iter().all(|&size| size >= 0), "the shape {sizes:?} has a negative size");
            let actual = self.results[0].with_shape(sizes.into_iter().map(Dim::Static).collect::<Vec<_>>()).into();
            let refined = infer::refine(&declared[0], &actual);
            declared[0] =
                refined.ok_or_else(|| error!(Invalid, "the result would be {actual}, not {}", declared[0]))?;
        }
        self.attrs.to_mut().retain(|name, _| !name.starts_with("known_"));
        self.operand_types.truncate(kept);
        self.kind = kind;
        Ok(())
    }

    /// Checks the op against its operands' actual shapes, and takes its result types from them.
    fn infer(&mut self, declared: &[Type]) -> Result<()> {
        let actual = |(ty, tensor): (&&TensorType, &Tensor)| ty.with_shape(TensorType::of(tensor).shape).into();
        let mut types: Vec<Type> = self.operand_types.iter().zip(&self.operands).map(actual).collect();
        let mut op =
            Op::new(self.kind, (0..types.len() as u32).map(Value).collect::<Vec<_>>(), self.attrs.clone().into_owned());
        let mut copied = |values: &[Value]| -> Vec<Value> {
            let first = types.len() as u32;
            types.extend(values.iter().map(|value| self.frame.types[value.index()].clone()));
            (first..types.len() as u32).map(Value).collect()
        };
        for region in &self.op.regions {
            op.regions.push(Region { args: copied(&region.args), ops: Vec::new(), results: copied(&region.results) });
        }
        op.results = copied(&self.op.results);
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

    pub fn int(&self, name: &str) -> i64 {
        self.attrs.int(name).unwrap_or(0)
    }

    pub fn axis(&self, name: &str) -> usize {
        self.int(name) as usize
    }

    pub fn axes(&self, name: &str) -> Vec<usize> {
        self.attrs.axes(name)
    }

    /// One of the op's regions, as a function of scalars.
    pub fn body(&self, index: usize) -> Result<Body<'a>> {
        Body::new(self.machine, self.frame, &self.op.regions[index])
    }
}

/// A dynamic op's static form, how many operands that keeps, and the attributes that the others become.
/// Without attributes, the last operand is the result's shape.
fn static_form(kind: OpKind) -> Option<(OpKind, usize, &'static [&'static str])> {
    use OpKind as K;
    Some(match kind {
        K::DynamicBroadcastInDim => (K::BroadcastInDim, 1, &[]),
        K::DynamicIota => (K::Iota, 0, &[]),
        K::DynamicReshape => (K::Reshape, 1, &[]),
        K::DynamicConv => (K::Convolution, 2, &["padding"]),
        K::DynamicGather => (K::Gather, 2, &["slice_sizes"]),
        K::DynamicPad => (K::Pad, 2, &["edge_padding_low", "edge_padding_high", "interior_padding"]),
        K::RealDynamicSlice => (K::Slice, 1, &["start_indices", "limit_indices", "strides"]),
        _ => return None,
    })
}

fn pairs(padding: &Tensor) -> Result<Attr> {
    ensure!(padding.len().is_multiple_of(2), "the padding must have two entries for each dimension");
    Ok(Tensor::from_ints(DType::I64, [padding.len() / 2, 2], &padding.to_ints()).into())
}
