//! Who uses which value: what a region takes from outside, and an index of a whole function.

use rustc_hash::FxHashSet;

use super::{Function, Op, Region, Value};

impl Region {
    /// The values from outside that this region, or one inside it, reads or returns. Each once, in order of first use.
    pub fn captures(&self) -> Vec<Value> {
        let mut captures = Captures::default();
        captures.region(self);
        captures.found
    }

    /// Replaces every value that is defined or used here, at any depth.
    pub fn rename(&mut self, name: &mut impl FnMut(Value) -> Value) {
        self.args.iter_mut().for_each(|value| *value = name(*value));
        for op in &mut self.ops {
            op.operands.iter_mut().for_each(|value| *value = name(*value));
            op.regions.iter_mut().for_each(|region| region.rename(name));
            op.results.iter_mut().for_each(|value| *value = name(*value));
        }
        self.results.iter_mut().for_each(|value| *value = name(*value));
    }
}

impl Op {
    /// What the op's regions capture, each value once.
    pub fn captures(&self) -> Vec<Value> {
        let mut captures = Captures::default();
        self.regions.iter().for_each(|region| captures.region(region));
        captures.found
    }

    /// The operands and then the captures, each value once.
    pub fn inputs(&self) -> Vec<Value> {
        let mut captures = Captures::default();
        captures.op(self);
        captures.found
    }
}

#[derive(Default)]
struct Captures {
    /// Those that are defined inside, and those that are already found.
    seen: FxHashSet<Value>,
    found: Vec<Value>,
}

impl Captures {
    fn region(&mut self, region: &Region) {
        self.seen.extend(&region.args);
        for op in &region.ops {
            self.op(op);
            self.seen.extend(&op.results);
        }
        self.used(&region.results);
    }

    fn op(&mut self, op: &Op) {
        self.used(&op.operands);
        op.regions.iter().for_each(|region| self.region(region));
    }

    fn used(&mut self, values: &[Value]) {
        self.found.extend(values.iter().filter(|&&value| self.seen.insert(value)));
    }
}

/// One use of a value.
#[derive(Clone, Copy)]
pub enum User<'f> {
    /// As an operand.
    Op(&'f Op),
    /// As a result of a region, or of the function.
    Return,
}

/// The definition and the users of each value of a function, in all of its regions.
pub struct Uses<'f> {
    pub function: &'f Function,
    /// Each op comes after those that define its inputs.
    ops: Vec<&'f Op>,
    /// For each value that is an op's result, that op's position in `ops`.
    definitions: Vec<Option<usize>>,
    users: Vec<Vec<User<'f>>>,
}

impl<'f> Uses<'f> {
    pub fn of(function: &'f Function) -> Self {
        let count = function.types.len();
        let mut uses = Self { function, ops: vec![], definitions: vec![None; count], users: vec![vec![]; count] };
        uses.add(&function.body);
        uses
    }

    fn add(&mut self, region: &'f Region) {
        for op in &region.ops {
            op.operands.iter().for_each(|operand| self.users[operand.index()].push(User::Op(op)));
            op.regions.iter().for_each(|inner| self.add(inner));
            op.results.iter().for_each(|result| self.definitions[result.index()] = Some(self.ops.len()));
            self.ops.push(op);
        }
        region.results.iter().for_each(|result| self.users[result.index()].push(User::Return));
    }

    /// Every op, each after those that define its inputs.
    pub fn ops(&self) -> &[&'f Op] {
        &self.ops
    }

    /// Where in [`Uses::ops`] the value is defined. `None` for an argument of a region.
    pub fn position(&self, value: Value) -> Option<usize> {
        *self.definitions.get(value.index())?
    }

    /// The op that gives this value. `None` for an argument of a region.
    pub fn definition(&self, value: Value) -> Option<&'f Op> {
        Some(self.ops[self.position(value)?])
    }

    /// One entry for each use, so an op that takes the value twice is there twice.
    pub fn users(&self, value: Value) -> &[User<'f>] {
        &self.users[value.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Attrs, OpKind, Type};

    fn op(operands: &[u32], result: u32, regions: Vec<Region>) -> Op {
        let operands: Vec<Value> = operands.iter().copied().map(Value).collect();
        Op { results: vec![Value(result)], regions, ..Op::new(OpKind::Foreign, operands, Attrs::new()) }
    }

    /// `%6 = op(%0) { ^(%3): %4 = op(%3, %1, %1); %5 = op() { return %2 }; return %4 }`
    fn nest() -> Op {
        let innermost = Region { results: vec![Value(2)], ..Region::default() };
        let ops = vec![op(&[3, 1, 1], 4, vec![]), op(&[], 5, vec![innermost])];
        op(&[0], 6, vec![Region { args: vec![Value(3)], ops, results: vec![Value(4)] }])
    }

    #[test]
    fn a_value_that_only_a_deeper_region_returns_is_captured() {
        assert_eq!(nest().captures(), [1, 2].map(Value));
        assert_eq!(nest().inputs(), [0, 1, 2].map(Value));
    }

    #[test]
    fn the_index_sees_into_regions() {
        let body = Region { args: [0, 1, 2].map(Value).into(), ops: vec![nest()], results: vec![Value(6)] };
        let function = Function { types: vec![Type::Token; 7], body, ..Function::default() };
        let uses = Uses::of(&function);
        assert!(matches!(uses.users(Value(1)), [User::Op(a), User::Op(b)] if a == b && a.results == [Value(4)]));
        assert!(matches!(uses.users(Value(2)), [User::Return]));
        assert!(uses.users(Value(5)).is_empty() && uses.definition(Value(3)).is_none());
        assert!(uses.position(Value(5)) < uses.position(Value(6)));
    }
}
