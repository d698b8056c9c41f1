//! What must hold at run time: checks on values, which are only run, and conditions on sizes, which are also written.

use super::{Builder, Expr, Reducer};
use crate::ir::{Attr, Attrs, CONDITION, Dim, Op, OpKind, Type, Value};
use crate::tensor::DType;

impl Builder {
    /// Fails at run time with `message` unless every element of `holds` is true.
    pub fn assert(&self, holds: Expr<'_>, message: &str) {
        if let Some(holds) = self.undecided(holds) {
            self.append_check(Op::assertion(holds, message), vec![]);
        }
    }

    /// Records a condition on sizes in the function. Outside regions, one that cannot hold fails the builder.
    pub fn require(&self, holds: Expr<'_>, message: &str) {
        let Some(holds) = self.undecided(holds) else { return };
        if self.expr(holds).as_int() == Some(0) && !self.is_in_region() {
            self.fail(error!(CheckFailed, "{message}"));
            return;
        }
        let mut state = self.state.borrow_mut();
        if state.reusable_scopes().any(|scope| scope.required.contains(&holds)) {
            return;
        }
        let depth = state.scopes.len() - 1;
        state.scopes[depth].required.insert(holds);
        drop(state);
        let op = Op::new(OpKind::Convert, [holds], Attrs::new().with(CONDITION, Attr::from(message)));
        self.append_check(op, vec![self.ty(holds)]);
    }

    /// Declares that an argument's size along `axis` is `size`, and records that as a condition.
    pub fn tie(&self, argument: Value, axis: usize, size: &Dim, message: &str) {
        let own = self.expr(argument).dim(axis);
        if own == *size {
            return;
        }
        let measured = self.size(&own, DType::I32);
        self.require(measured.eq(size), message);
        let mut state = self.state.borrow_mut();
        state.facts[measured.value.index()].elements = Some([size.clone()].into());
        if let Type::Tensor(tensor) = &mut state.types[argument.index()] {
            tensor.shape[axis] = size.clone();
        }
    }

    /// Whether all of `holds` is true, as a scalar; `None` if that is known to be so.
    fn undecided(&self, holds: Expr<'_>) -> Option<Value> {
        let holds = holds.reduce_all(Reducer::And);
        if holds.dtype() != DType::Bool {
            self.fail(error!(Invalid, "the condition is {}, not bool", holds.dtype()));
            return None;
        }
        (holds.as_int() != Some(1)).then_some(holds.value)
    }

    fn append_check(&self, op: Op, types: Vec<Type>) {
        if let Err(error) = self.emit_unchecked(op, types) {
            self.fail(error);
        }
    }
}
