//! Loops and branches over dynamic shapes, in a form that IREE 3.14 compiles, and compiles right.
//!
//! IREE packs the results of neighbouring ops into one buffer. Where control flow joins, its range analysis takes an
//! offset that is constant on one path and dynamic on another for the constant, and so reads the wrong tensor. A value
//! that is made alone in a branch of its own has its own buffer, and the offset 0 on every path.

use crate::ir::{Attr, Attrs, Function, Loc, Op, OpKind, Region, Type, Value};
use crate::tensor::{DType, Tensor};

/// Copies each value that enters or leaves a loop or leaves a branch, if the function has dynamic shapes.
pub fn isolate_carried_values(function: &mut Function) {
    let is_dynamic = |value: &Value| function.ty(*value).as_tensor().is_some_and(|ty| !ty.is_static());
    let mut has_dynamic_shapes = false;
    function.body.walk(&mut |op| has_dynamic_shapes |= op.results.iter().any(is_dynamic));
    if has_dynamic_shapes {
        let mut body = std::mem::take(&mut function.body);
        Writer { function, loc: Loc::Unknown }.region(&mut body);
        function.body = body;
    }
}

struct Writer<'f> {
    function: &'f mut Function,
    loc: Loc,
}

impl Writer<'_> {
    fn region(&mut self, region: &mut Region) {
        for mut op in std::mem::take(&mut region.ops) {
            if op.is_control_flow() {
                op.regions.iter_mut().for_each(|inner| self.region(inner));
                self.loc = op.loc.clone();
                self.control_flow(&mut op, &mut region.ops);
            }
            region.ops.push(op);
        }
    }

    fn control_flow(&mut self, op: &mut Op, before: &mut Vec<Op>) {
        let mut exits = &mut op.regions[..];
        if op.kind == OpKind::While {
            self.isolate(&mut op.operands, before);
            let (condition, body) = exits.split_at_mut(1);
            // IREE loses the dynamic sizes of a loop that it recognises as counting.
            let Region { ops, results, .. } = &mut condition[0];
            results[0] = self.append(ops, Op::new(OpKind::OptimizationBarrier, [results[0]], Attrs::new()), results[0]);
            exits = body;
        }
        exits.iter_mut().for_each(|Region { ops, results, .. }| self.isolate(results, ops));
    }

    fn isolate(&mut self, values: &mut [Value], ops: &mut Vec<Op>) {
        for value in values {
            let Type::Tensor(ty) = self.function.ty(*value) else { continue };
            let change = if ty.dtype == DType::Bool || ty.dtype.is_integer() { OpKind::Not } else { OpKind::Negate };
            // Both paths compute something, as a value that is merely passed on stays in its buffer.
            let mut changing = Region::default();
            changing.results = vec![self.append(&mut changing.ops, Op::new(change, [*value], Attrs::new()), *value)];
            let mut copying = Region::default();
            let changed = self.append(&mut copying.ops, Op::new(change, [*value], Attrs::new()), *value);
            let select = Op::new(OpKind::Select, [self.hidden_truth(ops), *value, changed], Attrs::new());
            copying.results = vec![self.append(&mut copying.ops, select, *value)];
            let branch = Op::new(OpKind::If, [self.hidden_truth(ops)], Attrs::new());
            *value = self.append(ops, Op { regions: vec![copying, changing], ..branch }, *value);
        }
    }

    /// `true`, which the compiler cannot see to be so.
    fn hidden_truth(&mut self, ops: &mut Vec<Op>) -> Value {
        let truth = Tensor::from_ints(DType::Bool, [], &[1]);
        let constant = self.function.new_value(crate::ir::TensorType::of(&truth).into());
        let attrs = Attrs::new().with("value", Attr::from(truth));
        ops.push(Op { results: vec![constant], loc: self.loc.clone(), ..Op::new(OpKind::Constant, [], attrs) });
        self.append(ops, Op::new(OpKind::OptimizationBarrier, [constant], Attrs::new()), constant)
    }

    /// Appends `op`, with one result of the type that `like` has.
    fn append(&mut self, ops: &mut Vec<Op>, op: Op, like: Value) -> Value {
        let result = self.function.new_value(self.function.ty(like).clone());
        ops.push(Op { results: vec![result], loc: self.loc.clone(), ..op });
        result
    }
}
