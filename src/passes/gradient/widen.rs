//! A recorded function in `float64`, as a check by finite differences needs it.

use std::collections::BTreeSet;

use super::entry::Recorded;
use crate::ir::{Attrs, Elements, Function, Intent, Op, OpKind, Region, Type, Value};
use crate::tensor::{DType, Tensor};

pub struct Widened {
    pub recorded: Recorded,
    /// The nodes whose gradient is not their derivative on purpose, and now is.
    pub made_plain: BTreeSet<String>,
}

fn wide(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => DType::F64,
        _ if dtype.is_complex() => DType::F64.complex().unwrap_or(dtype),
        _ => dtype,
    }
}

fn wide_type(ty: &Type) -> Type {
    match ty {
        Type::Tensor(tensor) if tensor.dtype.is_inexact() => tensor.with_dtype(wide(tensor.dtype)).into(),
        _ => ty.clone(),
    }
}

pub fn wide_tensor(tensor: &Tensor) -> Tensor {
    if !tensor.dtype().is_float() {
        return tensor.clone();
    }
    Tensor::from_floats(DType::F64, tensor.shape(), &tensor.to_floats())
}

/// Complex arguments keep their type, and so do the ops that depend on how many bits a float has.
pub fn widened(recorded: &Recorded) -> Widened {
    let mut recorded = recorded.clone();
    let activity = recorded.activity();
    let function = &mut recorded.module.functions[0];
    let narrow_types = function.types.clone();
    function.types = narrow_types.iter().map(wide_type).collect();
    let mut body = std::mem::take(&mut function.body);
    let mut made_plain = BTreeSet::new();
    body.walk(&mut |op| {
        let is_convention = op.own_gradient().is_some_and(|marker| marker.intent == Intent::Convention);
        // A marker that stops the gradient is itself not active.
        let may_matter =
            || op.operands.len() == op.results.len() || op.results.iter().any(|&value| activity.has(value));
        if is_convention && may_matter() {
            made_plain.insert(op.loc.name().unwrap_or_default().to_owned());
        }
    });

    let mut widener = Widener { function, narrow_types };
    widener.region(&mut body);
    let mut conversions = vec![];
    for (arg, ty) in body.args.iter_mut().zip(&mut recorded.argument_types) {
        if ty.as_tensor().is_some_and(|ty| ty.dtype.is_complex()) {
            let narrow = widener.narrow_twin(*arg);
            conversions.push(conversion(narrow, std::mem::replace(arg, narrow)));
        } else {
            *ty = wide_type(ty);
        }
    }
    body.ops.splice(..0, conversions);
    function.result_types = body.results.iter().map(|&result| function.ty(result).clone()).collect();
    function.body = body;
    recorded.bound = recorded.bound.iter().map(wide_tensor).collect();
    Widened { recorded, made_plain }
}

fn conversion(from: Value, to: Value) -> Op {
    Op { results: vec![to], ..Op::new(OpKind::Convert, [from], Attrs::new()) }
}

struct Widener<'f> {
    function: &'f mut Function,
    narrow_types: Vec<Type>,
}

impl Widener<'_> {
    fn narrow_twin(&mut self, value: Value) -> Value {
        self.function.new_value(self.narrow_types[value.index()].clone())
    }

    fn is_widened(&self, value: Value) -> bool {
        self.narrow_types[value.index()] != *self.function.ty(value)
    }

    fn region(&mut self, region: &mut Region) {
        for mut op in std::mem::take(&mut region.ops) {
            op.regions.iter_mut().for_each(|inner| self.region(inner));
            let passed_on = match op.own_gradient() {
                Some(marker) if marker.intent == Intent::Convention => Some(marker.outputs),
                _ => (op.kind == OpKind::ReducePrecision).then_some(&op.operands[..]),
            };
            if let Some(operands) = passed_on {
                region.ops.extend(operands.iter().zip(&op.results).map(|(&from, &to)| conversion(from, to)));
            } else if let Some(elements) = op.as_constant().filter(|elements| elements.ty.dtype.is_float()) {
                let elements = Elements { ty: elements.ty.with_dtype(DType::F64), data: wide_tensor(&elements.data) };
                region.ops.push(Op { results: op.results, loc: op.loc, ..Op::constant(elements) });
            } else if keeps_its_types(&op) {
                self.between_conversions(op, &mut region.ops);
            } else {
                region.ops.push(op);
            }
        }
    }

    fn between_conversions(&mut self, mut op: Op, ops: &mut Vec<Op>) {
        let mut afterwards = vec![];
        for operand in &mut op.operands {
            if self.is_widened(*operand) {
                let narrow = self.narrow_twin(*operand);
                ops.push(conversion(std::mem::replace(operand, narrow), narrow));
            }
        }
        for result in &mut op.results {
            if self.is_widened(*result) {
                let narrow = self.narrow_twin(*result);
                afterwards.push(conversion(narrow, std::mem::replace(result, narrow)));
            }
        }
        ops.push(op);
        ops.extend(afterwards);
    }
}

fn keeps_its_types(op: &Op) -> bool {
    use OpKind::*;
    matches!(op.kind, Constant | BitcastConvert | CustomCall | UniformQuantize | UniformDequantize | RngBitGenerator)
        && op.own_gradient().is_none()
}
