//! Builds a function op by op, inferring types and tracking sizes symbolically.
//!
//! Methods that give an [`Expr`] do not return a `Result`, so that formulas read as formulas. The
//! first error is kept, later ops become no-ops, and [`Builder::status`] hands the error over.

mod control;
mod elementwise;
mod fold;
mod index;
mod layout;
mod reduce;
mod sizes;
mod symbolic;
mod without_reshape;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use control::OpenRegion;
pub use elementwise::{Direction, Operand};
pub use layout::{Padding, SliceRange};
pub use reduce::{Reducer, Window};

use super::{Attr, Attrs, Dim, Elements, Function, Loc, Op, OpKind, Region, TensorType, Type, Value, infer};
use crate::error::{Error, Result};
use crate::limits::{MAX_EXPANDED_OPS, MAX_RANK};
use crate::tensor::{DType, Tensor};

/// Computes one op on constants. The interpreter, which is a later layer, supplies it.
pub type Evaluator = fn(&Op, &[Type], &[Tensor]) -> Result<Vec<Tensor>>;

pub struct Builder {
    state: RefCell<State>,
    evaluate: Evaluator,
    /// Emit no `dynamic_reshape`, nor what a compiler would turn into one.
    pub avoids_dynamic_reshape: bool,
}

/// A tensor value together with its builder.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    pub b: &'b Builder,
    pub value: Value,
}

/// What an op gives once the builder has failed.
const POISON: Value = Value(0);

#[derive(Default)]
struct State {
    types: Vec<Type>,
    facts: Vec<Facts>,
    /// The function's body, then each region that is being built inside it.
    scopes: Vec<Scope>,
    scopes_opened: u32,
    symbols: Vec<sizes::Source>,
    /// For a size that broadcasting made, the sizes that it came from.
    broadcast_parts: FxHashMap<Dim, Vec<Dim>>,
    loc: Loc,
    error: Option<Error>,
    ops_emitted: usize,
}

/// What is known about a value while building.
#[derive(Clone, Default)]
struct Facts {
    scope: u32,
    constant: Option<Elements>,
    /// The elements of a small integer or boolean tensor.
    elements: Option<Rc<[Dim]>>,
    origin: Option<Origin>,
}

/// How a value was made, where that lets a later op skip a step.
#[derive(Clone)]
enum Origin {
    Reshape(Value),
    Broadcast(Value, Vec<usize>),
    Transpose(Value, Vec<usize>),
    Sum(Value, Value),
    /// An integer, as a float.
    Whole(Value),
    /// The vector `0, 1, 2, ..`.
    Range,
}

#[derive(Default)]
struct Scope {
    id: u32,
    /// A reducer or comparator: XLA wants it to use nothing from outside.
    isolated: bool,
    region: Region,
    computed: FxHashMap<fold::Key, Vec<Value>>,
    sizes: FxHashMap<Dim, Value>,
}

impl State {
    /// The scopes whose values the current one may reuse, innermost first.
    fn reusable_scopes(&self) -> impl Iterator<Item = &Scope> {
        self.scopes[self.outermost_reusable()..].iter().rev()
    }

    fn outermost_reusable(&self) -> usize {
        self.scopes.iter().rposition(|scope| scope.isolated).unwrap_or(0)
    }

    /// Makes a value, giving each unknown dimension a symbol of its own.
    fn new_value(&mut self, mut ty: Type, depth: usize) -> Value {
        let value = Value(self.types.len() as u32);
        if let Type::Tensor(tensor) = &mut ty {
            for (axis, dim) in tensor.shape.iter_mut().enumerate().filter(|(_, dim)| dim.is_unknown()) {
                *dim = self.new_symbol(sizes::Source::Size(value, axis));
            }
        }
        self.types.push(ty);
        self.facts.push(Facts { scope: self.scopes[depth].id, ..Facts::default() });
        value
    }

    fn append(&mut self, mut op: Op, types: Vec<Type>, depth: usize) -> Vec<Value> {
        op.results = types.into_iter().map(|ty| self.new_value(ty, depth)).collect();
        op.loc = self.loc.clone();
        let results = op.results.clone();
        self.scopes[depth].region.ops.push(op);
        results
    }
}

impl Builder {
    pub fn new(evaluate: Evaluator) -> Self {
        let mut state = State { scopes: vec![Scope::default()], ..State::default() };
        state.new_value(TensorType::new(DType::F32, []).into(), 0);
        Self { state: RefCell::new(state), evaluate, avoids_dynamic_reshape: false }
    }

    /// Adds an argument to the function.
    pub fn argument(&self, ty: Type) -> Value {
        let mut state = self.state.borrow_mut();
        let value = state.new_value(ty, 0);
        state.scopes[0].region.args.push(value);
        value
    }

    /// Declares that an argument's size along `axis` is `size`.
    pub fn tie(&self, argument: Value, axis: usize, size: &Dim) {
        if let Type::Tensor(tensor) = &mut self.state.borrow_mut().types[argument.index()] {
            tensor.shape[axis] = size.clone();
        }
    }

    /// Ends the function. Symbols become unknown dimensions; dead ops are still there.
    pub fn finish(self, name: &str, results: &[Value]) -> Result<Function> {
        self.status()?;
        let mut state = self.state.into_inner();
        state.types.iter_mut().for_each(|ty| *ty = ty.without_symbols());
        let body = Region { results: results.to_vec(), ..state.scopes.swap_remove(0).region };
        let result_types = results.iter().map(|value| state.types[value.index()].clone()).collect();
        Ok(Function { name: name.into(), types: state.types, body, result_types, ..Function::default() })
    }

    /// Sets the location of the ops that follow, and gives the one before.
    pub fn locate(&self, loc: Loc) -> Loc {
        std::mem::replace(&mut self.state.borrow_mut().loc, loc)
    }

    /// Takes the first error since the last call.
    pub fn status(&self) -> Result<()> {
        self.state.borrow_mut().error.take().map_or(Ok(()), Err)
    }

    /// Keeps `error` for [`Builder::status`], unless there is an earlier one.
    pub fn fail(&self, error: Error) -> Expr<'_> {
        self.state.borrow_mut().error.get_or_insert(error);
        self.expr(POISON)
    }

    pub fn expr(&self, value: Value) -> Expr<'_> {
        Expr { b: self, value }
    }

    pub fn exprs(&self, values: &[Value]) -> Vec<Expr<'_>> {
        values.iter().map(|&value| self.expr(value)).collect()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.state.borrow().types[value.index()].clone()
    }

    /// Counts one step of work against the limit on expansion.
    pub fn spend(&self) -> Result<()> {
        let mut state = self.state.borrow_mut();
        state.ops_emitted += 1;
        if state.ops_emitted > MAX_EXPANDED_OPS {
            bail!(Limit, "the computation expands past the limit of {MAX_EXPANDED_OPS} ops");
        }
        state.error.clone().map_or(Ok(()), Err)
    }

    /// Appends `op`, or reuses or folds it. `declared` is needed where operands do not fix the result.
    pub fn emit(&self, op: Op, declared: &[Type]) -> Result<Vec<Value>> {
        self.spend()?;
        let mut types = infer::result_types(&op, &self.state.borrow().types, declared)?;
        for (inferred, declared) in types.iter_mut().zip(declared) {
            if let (Type::Tensor(inferred), Type::Tensor(declared)) = (inferred, declared) {
                for (have, want) in inferred.shape.iter_mut().zip(&declared.shape) {
                    *have = want.meet(have).unwrap_or_else(|| have.clone());
                }
            }
        }
        for tensor in types.iter().filter_map(Type::as_tensor) {
            ensure!(tensor.rank() <= MAX_RANK, "rank {} is over the limit of {MAX_RANK}", tensor.rank());
            ensure!(tensor.shape.iter().all(|dim| dim.range().1 >= 0), "{} gives a negative size", op.name());
        }
        Ok(self.reuse_or_fold(op, types))
    }

    /// The result types of `op`, or why it is not valid.
    pub fn infer(&self, op: &Op) -> Result<Vec<Type>> {
        infer::result_types(op, &self.state.borrow().types, &[])
    }

    /// Appends `op` with exactly these result types.
    pub fn emit_unchecked(&self, op: Op, types: Vec<Type>) -> Result<Vec<Value>> {
        self.spend()?;
        let mut state = self.state.borrow_mut();
        let depth = state.scopes.len() - 1;
        Ok(state.append(op, types, depth))
    }

    /// [`Builder::emit`] for an op with `count` tensor results.
    pub fn many(&self, op: Op, declared: &[Type], count: usize) -> Vec<Expr<'_>> {
        match self.emit(op, declared) {
            Ok(results) => self.exprs(&results),
            Err(error) => vec![self.fail(error); count],
        }
    }

    /// An op with one result, of the type `declared` if its operands do not fix that.
    pub fn op(&self, kind: OpKind, operands: &[Expr<'_>], attrs: Attrs, declared: Option<TensorType>) -> Expr<'_> {
        self.many(Op::new(kind, values(operands), attrs), declared.map(Type::from).as_slice(), 1)[0]
    }

    pub fn constant(&self, elements: impl Into<Elements>) -> Expr<'_> {
        self.expr(self.intern(elements.into()))
    }

    /// A constant of the function's body, even while a reducer is being built.
    pub fn outer_constant(&self, elements: Elements) -> Value {
        self.intern_at(elements, 0)
    }

    pub fn scalar(&self, dtype: DType, value: f64) -> Expr<'_> {
        self.constant(Tensor::from_floats(dtype, [], &[value]))
    }

    pub fn int(&self, dtype: DType, value: i64) -> Expr<'_> {
        self.constant(Tensor::from_ints(dtype, [], &[value]))
    }

    pub fn ints(&self, dtype: DType, values: &[i64]) -> Expr<'_> {
        self.constant(Tensor::from_ints(dtype, [values.len()], values))
    }

    pub fn floats(&self, dtype: DType, values: &[f64]) -> Expr<'_> {
        self.constant(Tensor::from_floats(dtype, [values.len()], values))
    }

    pub fn full(&self, dtype: DType, shape: &[Dim], value: f64) -> Expr<'_> {
        self.scalar(dtype, value).broadcast_to(shape)
    }

    /// Fails at run time with `message` unless every element of `holds` is true.
    pub fn assert(&self, holds: Expr<'_>, message: &str) {
        let holds = holds.reduce_all(Reducer::And);
        if holds.as_int() != Some(1) {
            let op = Op::new(OpKind::Assert, [holds.value], Attrs::new().with("message", Attr::from(message)));
            if let Err(error) = self.emit_unchecked(op, vec![]) {
                self.fail(error);
            }
        }
    }
}

pub fn values(exprs: &[Expr<'_>]) -> Vec<Value> {
    exprs.iter().map(|expr| expr.value).collect()
}

impl Type {
    /// The type as it is written, and as another builder may take it.
    pub fn without_symbols(&self) -> Type {
        match self {
            Type::Tensor(tensor) => {
                let shape = tensor.shape.iter().map(|dim| dim.as_static().map_or(Dim::Unknown, Dim::Static)).collect();
                TensorType { shape, ..tensor.clone() }.into()
            }
            Type::Tuple(items) => Type::Tuple(items.iter().map(Type::without_symbols).collect()),
            other => other.clone(),
        }
    }
}

impl<'b> Expr<'b> {
    fn with_type<T>(self, read: impl FnOnce(&TensorType) -> T) -> T {
        if let Type::Tensor(tensor) = &self.b.state.borrow().types[self.value.index()] {
            return read(tensor);
        }
        self.b.fail(error!(Invalid, "expected a ranked tensor, found {}", self.b.ty(self.value))).with_type(read)
    }

    fn facts(self) -> Facts {
        self.b.state.borrow().facts[self.value.index()].clone()
    }

    pub fn ty(self) -> TensorType {
        self.with_type(TensorType::clone)
    }

    pub fn dtype(self) -> DType {
        self.with_type(|ty| ty.dtype)
    }

    pub fn shape(self) -> Vec<Dim> {
        self.with_type(|ty| ty.shape.clone())
    }

    pub fn rank(self) -> usize {
        self.with_type(TensorType::rank)
    }

    /// The size along `axis`. An axis that the tensor lacks fails the builder.
    pub fn dim(self, axis: usize) -> Dim {
        self.with_type(|ty| ty.shape.get(axis).cloned()).unwrap_or_else(|| {
            self.b.fail(error!(Invalid, "{} has no axis {axis}", self.ty()));
            Dim::ONE
        })
    }

    /// The shape of a tensor that must have rank `N`.
    pub fn dims<const N: usize>(self) -> Result<[Dim; N]> {
        self.shape().try_into().map_err(|_| error!(Invalid, "expected rank {N}, found {}", self.ty()))
    }

    /// The number of elements.
    pub fn count(self) -> Dim {
        self.with_type(|ty| Dim::product(&ty.shape))
    }

    /// Resolves an axis that may count from the end.
    pub fn axis(self, axis: i64) -> Result<usize> {
        resolve_axis(axis, self.rank())
    }

    /// The value, if it is known now.
    pub fn as_constant(self) -> Option<Tensor> {
        self.facts().constant.filter(|known| !known.is_splat() || known.count() <= fold::MOST_KNOWN)?.expand().ok()
    }

    /// The one value that all elements are known to have.
    pub fn as_splat(self) -> Option<Tensor> {
        match self.facts() {
            Facts { constant: Some(known), .. } => (known.data.len() == 1).then(|| known.data.element(0)),
            Facts { origin: Some(Origin::Broadcast(source, _)), .. } => self.b.expr(source).as_splat(),
            _ => None,
        }
    }

    /// The length, if this is known to be the vector `0, 1, 2, ..`.
    pub fn as_range(self) -> Option<Dim> {
        let is_counting =
            |known: Tensor| known.shape().len() == 1 && known.to_ints().into_iter().eq(0..known.len() as i64);
        (matches!(self.facts().origin, Some(Origin::Range)) || self.as_constant().is_some_and(is_counting))
            .then(|| self.dim(0))
    }

    /// The value of a scalar that is an integer, or a float that is known to hold one.
    pub fn as_whole_number(self) -> Option<Dim> {
        match (self.facts().origin, self.as_constant()) {
            _ if self.dtype().is_integer() => self.to_dim().ok(),
            (Some(Origin::Whole(source)), _) => self.b.expr(source).to_dim().ok(),
            (_, Some(known)) => {
                Some(*known.to_floats().first()?).filter(|x| x.fract() == 0.0).map(|x| Dim::Static(x as i64))
            }
            _ => None,
        }
    }

    /// This value, with its dynamic sizes described as `shape`, which the caller knows to be a simpler form.
    pub fn assume_shape(self, shape: &[Dim]) -> Self {
        if let Type::Tensor(tensor) = &mut self.b.state.borrow_mut().types[self.value.index()] {
            let dynamic = tensor
                .shape
                .iter_mut()
                .zip(shape)
                .filter(|(own, simpler)| !own.is_static() && matches!(simpler, Dim::Symbolic(_)));
            dynamic.for_each(|(own, simpler)| *own = simpler.clone());
        }
        self
    }

    /// If this is `other + x`, that `x`.
    pub fn addend_beside(self, other: Self) -> Option<Self> {
        match self.facts().origin? {
            Origin::Sum(a, x) | Origin::Sum(x, a) if a == other.value => Some(self.b.expr(x)),
            _ => None,
        }
    }

    /// The value of a constant with one element.
    pub fn as_int(self) -> Option<i64> {
        self.as_constant().filter(|known| known.len() == 1).map(|known| known.to_ints()[0])
    }
}

pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&resolved), "axis {axis} is out of range for rank {rank}");
    Ok(resolved as usize)
}
