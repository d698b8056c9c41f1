//! Regions, branches and loops.

use super::{Builder, Expr, Scope, values};
use crate::error::Result;
use crate::ir::{Attrs, Dim, Op, OpKind, Region, TensorType, Type, Value, infer};
use crate::tensor::DType;

/// A region that has been left, and can be entered again to add to it.
pub struct OpenRegion(Scope);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopPart {
    Condition,
    Body,
}

impl OpenRegion {
    pub fn close(self, results: Vec<Value>) -> Region {
        Region { results, ..self.0.region }
    }
}

impl Builder {
    /// Starts a region, in which ops go until [`Builder::leave`]. Gives its arguments.
    pub fn enter(&self, args: &[Type], isolated: bool) -> Vec<Value> {
        let mut state = self.state.borrow_mut();
        state.scopes_opened += 1;
        let scope = Scope { id: state.scopes_opened, isolated, ..Scope::default() };
        state.scopes.push(scope);
        let depth = state.scopes.len() - 1;
        let args: Vec<Value> = args.iter().map(|ty| state.new_value(ty.clone(), depth)).collect();
        state.scopes[depth].region.args = args.clone();
        args
    }

    pub fn leave(&self) -> OpenRegion {
        OpenRegion(self.state.borrow_mut().scopes.pop().expect("each `leave` follows an `enter`"))
    }

    pub fn reenter(&self, region: OpenRegion) {
        self.state.borrow_mut().scopes.push(region.0);
    }

    /// Whether ops go into a region, and not into the function's body.
    pub fn is_in_region(&self) -> bool {
        self.depth() > 0
    }

    /// How many regions are open.
    pub fn depth(&self) -> usize {
        self.state.borrow().scopes.len() - 1
    }

    /// A region over scalars, such as a reducer.
    pub fn scalar_region<'b>(&'b self, dtypes: &[DType], body: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>) -> Region {
        let types: Vec<Type> = dtypes.iter().map(|&dtype| TensorType::new(dtype, []).into()).collect();
        let results = body(&self.exprs(&self.enter(&types, true)));
        self.leave().close(values(&results))
    }

    /// A region from two scalars to one.
    pub fn binary_region<'b>(&'b self, dtype: DType, body: impl FnOnce(Expr<'b>, Expr<'b>) -> Expr<'b>) -> Region {
        self.scalar_region(&[dtype; 2], |args| vec![body(args[0], args[1])])
    }

    /// The type that covers both, in the current region: sizes that differ become unknown.
    pub fn join_types(&self, a: &Type, b: &Type) -> Result<Type> {
        match (a, b) {
            (Type::Tensor(a), Type::Tensor(b)) => {
                ensure!(a.dtype == b.dtype, "a value is {a} on one path and {b} on another");
                if a.rank() != b.rank() {
                    bail!(Unsupported, "a value is {a} on one path and {b} on another, and StableHLO needs one rank");
                }
                let join = |(a, b): (&Dim, &Dim)| if a == b && self.can_compute(a) { a.clone() } else { Dim::Unknown };
                let shape: Vec<Dim> = a.shape.iter().zip(&b.shape).map(join).collect();
                self.state.borrow_mut().has_varying_sizes |= shape.iter().any(Dim::is_unknown);
                Ok(a.with_shape(shape).into())
            }
            (Type::Tuple(a), Type::Tuple(b)) => {
                Ok(Type::Tuple(a.iter().zip(b).map(|(a, b)| self.join_types(a, b)).collect::<Result<_>>()?))
            }
            _ => Ok(a.clone()),
        }
    }

    /// Checks `op`, and appends it with exactly these result types, though inference may know more.
    fn emit_as(&self, op: Op, types: Vec<Type>) -> Result<Vec<Value>> {
        self.spend()?;
        infer::result_types(&op, &self.state.borrow().types, &types)?;
        self.emit_unchecked(op, types)
    }

    /// `value` under a type that is dynamic wherever `ty` is.
    fn relax(&self, value: Value, ty: &Type) -> Result<Value> {
        match (self.ty(value), ty) {
            (Type::Tensor(own), Type::Tensor(wanted))
                if own.rank() == wanted.rank()
                    && own.shape.iter().map(Dim::is_static).ne(wanted.shape.iter().map(Dim::is_static)) =>
            {
                Ok(self.emit_as(Op::new(OpKind::Convert, [value], Attrs::new()), vec![ty.clone()])?[0])
            }
            _ => Ok(value),
        }
    }

    /// Where sizes alone decide an `if`, gives both branches the shapes of the one that is taken.
    ///
    /// That changes nothing in the branch that runs, and upstream refinement needs the two to agree.
    fn with_agreed_shapes(
        &self,
        selector: Value,
        branches: Vec<(OpenRegion, Vec<Value>)>,
    ) -> Vec<(OpenRegion, Vec<Value>)> {
        let selector = self.expr(selector);
        let test = selector.tracked_elements().and_then(|mut elements| elements.pop());
        let test = test.filter(|test| selector.dtype() == DType::Bool && !test.depends_on_values());
        let (Some(test), [(_, then), (_, otherwise)]) = (test, &branches[..]) else { return branches };
        let agreed = |(&a, &b): (&Value, &Value)| {
            let (Type::Tensor(a), Type::Tensor(b)) = (self.ty(a), self.ty(b)) else { return None };
            let shape: Vec<Dim> = a.shape.iter().zip(&b.shape).map(|(a, b)| test.if_zero(b, a)).collect();
            let is_plain = a.rank() == b.rank() && a.quantization.is_none();
            (is_plain && shape.iter().all(|size| self.can_compute(size))).then_some(shape)
        };
        let shapes: Vec<Option<Vec<Dim>>> = then.iter().zip(otherwise).map(agreed).collect();
        let fitted = |(value, shape): (Value, &Option<Vec<Dim>>)| {
            shape.as_ref().map_or(value, |shape| self.expr(value).pad_or_cut(shape).value)
        };
        let fit_all = |(region, results): (OpenRegion, Vec<Value>)| {
            self.reenter(region);
            let results = results.into_iter().zip(&shapes).map(fitted).collect();
            (self.leave(), results)
        };
        branches.into_iter().map(fit_all).collect()
    }

    /// Where sizes alone decide an `if`, states its branches' conditions outside it, where every consumer sees them.
    fn hoist_conditions(&self, selector: Expr, branches: &mut [(OpenRegion, Vec<Value>)]) {
        if selector.dtype() != DType::Bool || !selector.follows_from_sizes() {
            return;
        }
        let known_outside = |op: &Op| {
            let holds = op.condition().and_then(|_| self.expr(op.operands[0]).tracked_elements()?.pop())?;
            self.can_compute(&holds).then_some(holds)
        };
        for (index, (OpenRegion(scope), _)) in branches.iter_mut().enumerate() {
            for op in scope.region.ops.extract_if(.., |op| known_outside(op).is_some()) {
                let (Some(holds), Some(message)) = (known_outside(&op), op.condition()) else { continue };
                let is_skipped = if index == 0 { !selector } else { selector };
                let outer = self.locate(op.loc.clone());
                self.require(is_skipped | self.size(&holds, DType::I64).ne(0), message);
                self.locate(outer);
            }
        }
    }

    /// Ends the branches of an `if` (a boolean selector; true first) or a `case`, and emits it.
    pub fn branch(&self, selector: Value, branches: Vec<(OpenRegion, Vec<Value>)>) -> Result<Vec<Value>> {
        let mut branches = self.with_agreed_shapes(selector, branches);
        self.hoist_conditions(self.expr(selector), &mut branches);
        let mut types: Vec<Type> =
            branches.first().into_iter().flat_map(|first| &first.1).map(|&value| self.ty(value)).collect();
        for (_, results) in &branches {
            for (ty, &result) in types.iter_mut().zip(results) {
                *ty = self.join_types(ty, &self.ty(result))?;
            }
        }
        let kind = if self.expr(selector).dtype() == DType::Bool { OpKind::If } else { OpKind::Case };
        let mut op = Op::new(kind, [selector], Attrs::new());
        for (region, results) in branches {
            self.reenter(region);
            let results: Result<Vec<Value>> =
                results.iter().zip(&types).map(|(&value, ty)| self.relax(value, ty)).collect();
            op.regions.push(self.leave().close(results?));
        }
        self.emit_as(op, types)
    }

    /// Emits a loop whose values may change their shapes. `build` is called until the types cover every iteration.
    pub fn loop_with_any_shapes(
        &self,
        inits: &[Value],
        build: &mut dyn FnMut(LoopPart, Vec<Value>) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let mut types: Vec<Type> = inits.iter().map(|&init| self.ty(init)).collect();
        loop {
            let next = build(LoopPart::Body, self.enter(&types, false));
            let open_body = self.leave();
            let next = next?;
            let joined: Vec<Type> = types
                .iter()
                .zip(&next)
                .map(|(ty, &next)| self.join_types(ty, &self.ty(next)))
                .collect::<Result<_>>()?;
            if joined == types {
                let proceed = build(LoopPart::Condition, self.enter(&types, false));
                let cond = self.leave().close(proceed?);
                return self.close_loop(inits, types, cond, open_body, &next);
            }
            types = joined;
        }
    }

    /// Emits a loop whose regions take `types`, which cover both `inits` and the body's results.
    pub fn close_loop(
        &self,
        inits: &[Value],
        types: Vec<Type>,
        cond: Region,
        body: OpenRegion,
        next: &[Value],
    ) -> Result<Vec<Value>> {
        let relax_all = |values: &[Value]| {
            values.iter().zip(&types).map(|(&value, ty)| self.relax(value, ty)).collect::<Result<Vec<_>>>()
        };
        self.reenter(body);
        let next = relax_all(next);
        let body = self.leave().close(next?);
        let op = Op { regions: vec![cond, body], ..Op::new(OpKind::While, relax_all(inits)?, Attrs::new()) };
        self.emit_as(op, types)
    }
}
