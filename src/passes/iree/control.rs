//! Loops, branches and sorts over dynamic shapes, in a form that IREE 3.14 compiles, and compiles right.
//!
//! IREE packs the results of neighbouring ops into one buffer. Where control flow joins, its range analysis takes an
//! offset that is constant on one path and dynamic on another for the constant, and so reads the wrong tensor. A value
//! that is made alone in a branch of its own has its own buffer, and the offset 0 on every path.

use crate::ir::{Attrs, Function, Loc, Op, OpKind, Region, TensorType, Type, Value};
use crate::tensor::{DType, Tensor};

/// Copies each value that enters or leaves a loop or leaves a branch, if the function has dynamic shapes.
pub fn isolate_carried_values(function: &mut Function) {
    if function.has_dynamic_shapes() {
        let mut body = std::mem::take(&mut function.body);
        Writer { function, loc: Loc::Unknown, truths: 0 }.region(&mut body);
        function.body = body;
    }
}

struct Writer<'f> {
    function: &'f mut Function,
    loc: Loc,
    /// How many hidden truths have been made.
    truths: i64,
}

impl Writer<'_> {
    fn region(&mut self, region: &mut Region) {
        for mut op in std::mem::take(&mut region.ops) {
            if op.is_control_flow() {
                op.regions.iter_mut().for_each(|inner| self.region(inner));
            }
            self.loc = op.loc.clone();
            match op.kind {
                OpKind::While => self.while_loop(&mut op, &mut region.ops),
                OpKind::If | OpKind::Case => {
                    for Region { ops, results, .. } in &mut op.regions {
                        results.iter_mut().for_each(|result| *result = self.isolated(*result, *result, ops));
                    }
                }
                OpKind::Sort if op.results.len() > 1 => {
                    self.sort(op, &mut region.ops);
                    continue;
                }
                _ => {}
            }
            region.ops.push(op);
        }
    }

    fn while_loop(&mut self, op: &mut Op, before: &mut Vec<Op>) {
        op.operands.iter_mut().for_each(|init| *init = self.isolated(*init, *init, before));
        let [condition, body] = &mut op.regions[..] else { return };
        // IREE loses the dynamic sizes of a loop that it recognises as counting.
        let proceeds = condition.results[0];
        condition.results[0] = self.append(&mut condition.ops, OpKind::OptimizationBarrier, &[proceeds], proceeds);
        // It crashes on a loop from which it has removed an unused argument, so each is the other path's value.
        for (result, &arg) in body.results.iter_mut().zip(&body.args) {
            *result = self.isolated(*result, arg, &mut body.ops);
        }
    }

    /// IREE wants a static size for a result of a sort that nothing uses, so each result seems to use the others.
    fn sort(&mut self, mut op: Op, ops: &mut Vec<Op>) {
        let renamed = op.results.iter().map(|&result| self.function.new_value(self.function.ty(result).clone()));
        let sorted: Vec<Value> = renamed.collect();
        let results = std::mem::replace(&mut op.results, sorted.clone());
        ops.push(op);
        let truth = self.hidden_truth(ops);
        for (result, &own) in results.into_iter().zip(&sorted) {
            let mut chosen = own;
            for &other in sorted.iter().filter(|&&other| other != own) {
                let converted = self.append(ops, OpKind::Convert, &[other], own);
                chosen = self.append(ops, OpKind::Select, &[truth, chosen, converted], own);
            }
            ops.push(Op {
                results: vec![result],
                loc: self.loc.clone(),
                ..Op::new(OpKind::Convert, [chosen], Attrs::new())
            });
        }
    }

    /// A copy of `value` in a buffer of its own. The path that is never taken gives something made from `decoy`.
    fn isolated(&mut self, value: Value, decoy: Value, ops: &mut Vec<Op>) -> Value {
        let Type::Tensor(ty) = self.function.ty(value) else { return value };
        // Both paths compute something, as a value that is merely passed on stays in its buffer.
        let change = if ty.dtype == DType::Bool || ty.dtype.is_integer() { OpKind::Not } else { OpKind::Negate };
        let mut never = Region::default();
        never.results = vec![self.append(&mut never.ops, change, &[decoy], value)];
        let mut always = Region::default();
        let changed = self.append(&mut always.ops, change, &[value], value);
        let truth = self.hidden_truth(&mut always.ops);
        always.results = vec![self.append(&mut always.ops, OpKind::Select, &[truth, value, changed], value)];
        let truth = self.hidden_truth(ops);
        let copy = self.function.new_value(self.function.ty(value).clone());
        let branch = Op::new(OpKind::If, [truth], Attrs::new());
        ops.push(Op { results: vec![copy], regions: vec![always, never], loc: self.loc.clone(), ..branch });
        copy
    }

    /// `true`, which the compiler cannot see to be so, nor to be the same as another, whose branch it would merge.
    fn hidden_truth(&mut self, ops: &mut Vec<Op>) -> Value {
        self.truths += 1;
        let number = Tensor::from_ints(DType::I32, [], &[self.truths]);
        let constant = self.function.new_value(TensorType::of(&number).into());

        ops.push(Op { results: vec![constant], loc: self.loc.clone(), ..Op::constant(number) });
        let hidden = self.append(ops, OpKind::OptimizationBarrier, &[constant], constant);
        let boolean = self.function.new_value(TensorType::new(DType::Bool, []).into());
        self.append(ops, OpKind::Convert, &[hidden], boolean)
    }

    /// Appends an op with one result, of the type that `like` has.
    fn append(&mut self, ops: &mut Vec<Op>, kind: OpKind, operands: &[Value], like: Value) -> Value {
        let result = self.function.new_value(self.function.ty(like).clone());
        ops.push(Op { results: vec![result], loc: self.loc.clone(), ..Op::new(kind, operands, Attrs::new()) });
        result
    }
}
