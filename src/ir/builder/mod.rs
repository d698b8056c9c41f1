//! Builds a function op by op, inferring types and tracking sizes symbolically.
//!
//! Methods that give an [`Expr`] do not return a `Result`, so that formulas read as formulas. The
//! first error is kept, later ops become no-ops, and [`Builder::status`] hands the error over.

mod checks;
mod conditions;
mod control;
mod convolution;
mod elementwise;
mod fold;
mod gradients;
mod index;
mod layout;
mod lists;
mod loops;
mod pooling;
mod query;
mod reduce;
mod sizes;
mod symbolic;
mod window;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use checks::Checks;
pub use control::{LoopPart, OpenRegion};
pub use convolution::{ConvAxes, ConvLayer, ConvSettings, Convolution};
pub use elementwise::Operand;
pub use layout::{Padding, SliceRange};
pub use lists::{Contents, List, PartialShape, may_differ};
pub use loops::LoopState;
pub(crate) use loops::loop_state;
pub use reduce::Reducer;
pub use sizes::{KnownSizes, Source as SizeSource};
pub use window::{Geometry, PaddingMode, Sliding, Window};

use super::survey::{Site, Survey};
pub use super::views::Direction;
use super::{Attrs, Dim, Elements, Function, Loc, Op, OpKind, Region, TensorType, Type, Value, infer};
use crate::error::{Error, Result};
use crate::limits::MAX_EXPANDED_OPS;
use crate::tensor::{DType, Tensor};

/// Computes one op on constants. The interpreter, which is a later layer, supplies it.
pub type Evaluator = fn(&Op, &[Type], &[Tensor]) -> Result<Vec<Tensor>>;

/// Builds an op, which has these result types, from other ops. `None` leaves it as it is.
pub type Respell = for<'b> fn(&'b Builder, &Op, &[Type]) -> Option<Vec<Expr<'b>>>;

/// What a compiler that lacks some ops needs of a builder.
#[derive(Clone, Copy)]
pub struct Spelling {
    /// Is offered each op before it is emitted.
    pub respell: Respell,
    /// Whether it takes a gather of no slices from an empty axis, which the specification forbids.
    pub gathers_from_empty_axes: bool,
}

pub struct Builder {
    state: RefCell<State>,
    evaluate: Evaluator,
    /// The steps of work so far, with those of its siblings.
    spent: Rc<Cell<usize>>,
    spelling: Option<Spelling>,
    records_gradients: Cell<bool>,
    survey: Option<Rc<Survey>>,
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
    /// The symbol that stands for each computed size.
    abbreviations: FxHashMap<Value, Dim>,
    loc: Loc,
    error: Option<Error>,
    folded_bytes: usize,
    has_varying_sizes: bool,
}

/// What is known about a value while building.
#[derive(Clone, Default)]
struct Facts {
    scope: u32,
    constant: Option<Elements>,
    /// The elements of a small integer or boolean tensor.
    elements: Option<Rc<[Dim]>>,
    origin: Option<Origin>,
    /// Whether these are integers that were computed from sizes and constants alone.
    is_from_sizes: bool,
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
    /// The conditions that are recorded here.
    required: FxHashSet<Value>,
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
            if let Err(error) = tensor.check_sizes() {
                self.error.get_or_insert(error);
            }
            self.has_varying_sizes |= tensor.shape.iter().any(Dim::depends_on_values);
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
        Self {
            state: RefCell::new(state),
            evaluate,
            spent: Rc::default(),
            spelling: None,
            records_gradients: Cell::new(false),
            survey: None,
        }
    }

    /// This builder, for a compiler that lacks some ops.
    pub fn with_spelling(self, spelling: Spelling) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    /// This builder, for an import that tells `survey` of each node, if there is one.
    pub fn surveying(self, survey: Option<Rc<Survey>>) -> Self {
        if survey.is_some() {
            self.locate(Loc::Site(Site::default()));
        }
        Self { survey, ..self }
    }

    pub fn survey(&self) -> Option<&Survey> {
        self.survey.as_deref()
    }

    /// The node that is being imported, in a survey.
    pub fn site(&self) -> Option<Site> {
        self.survey.as_ref().and_then(|_| self.state.borrow().loc.site())
    }

    /// A builder for another function of the same computation, which shares the limit on expansion.
    pub fn sibling(&self) -> Self {
        Self { spent: self.spent.clone(), spelling: self.spelling, ..Self::new(self.evaluate) }
    }

    /// Adds an argument to the function.
    pub fn argument(&self, ty: Type) -> Value {
        let mut state = self.state.borrow_mut();
        let value = state.new_value(ty, 0);
        state.scopes[0].region.args.push(value);
        value
    }

    pub fn argument_position(&self, value: Value) -> Option<usize> {
        self.state.borrow().scopes[0].region.args.iter().position(|&arg| arg == value)
    }

    /// The types of the function's arguments, with their symbols.
    pub fn argument_types(&self) -> Vec<Type> {
        let state = self.state.borrow();
        state.scopes[0].region.args.iter().map(|arg| state.types[arg.index()].clone()).collect()
    }

    /// Whether some size so far is read from values, or differs between the paths of a branch or loop.
    pub fn has_varying_sizes(&self) -> bool {
        self.state.borrow().has_varying_sizes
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

    /// Sets the location of the ops that follow, and gives the one before. In a survey, only a site replaces a site.
    pub fn locate(&self, loc: Loc) -> Loc {
        let loc = self.site().filter(|_| loc.site().is_none()).map_or(loc, Loc::Site);
        self.charge_bytes(loc.name().map_or(0, str::len));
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

    /// Counts work that the next [`Builder::spend`] holds against the limit on expansion.
    pub fn charge(&self, steps: usize) {
        self.spent.update(|spent| spent.saturating_add(steps));
    }

    /// Counts a name or a list that each inlined copy has for itself, by the ops that would take as much memory.
    pub fn charge_bytes(&self, bytes: usize) {
        const BYTES_PER_OP: usize = 512;
        self.charge(bytes / BYTES_PER_OP);
    }

    /// Counts one step of work. Fails if that passes the limit on expansion, or if the builder has failed.
    pub fn spend(&self) -> Result<()> {
        crate::interrupt::checkpoint();
        self.charge(1);
        if self.spent.get() > MAX_EXPANDED_OPS {
            bail!(Limit, "the computation expands past the limit of {MAX_EXPANDED_OPS} ops");
        }
        self.state.borrow().error.clone().map_or(Ok(()), Err)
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
            ensure!(tensor.shape.iter().all(|dim| dim.range().1 >= 0), "{} gives a negative size", op.name());
        }
        if let Some(results) = self.spelling.and_then(|spelling| (spelling.respell)(self, &op, &types)) {
            return self.spend().map(|()| values(&results));
        }
        Ok(self.reuse_or_fold(op, types))
    }

    /// [`Builder::emit`] for an op that has one result, and that is already spelled as it must be.
    pub fn emit_respelled(&self, op: Op) -> Expr<'_> {
        match self.spend().and_then(|()| self.infer(&op)) {
            Ok(types) => self.expr(self.reuse_or_fold(op, types)[0]),
            Err(error) => self.fail(error),
        }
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
        self.number(Tensor::from_floats(dtype, [], &[value]))
    }

    pub fn int(&self, dtype: DType, value: i64) -> Expr<'_> {
        self.number(Tensor::from_ints(dtype, [], &[value]))
    }

    /// Zero is the empty string. Any other number would be taken for some string's id.
    fn number(&self, scalar: Tensor) -> Expr<'_> {
        if scalar.dtype() == DType::String && scalar.to_ints() != [0] {
            return self.fail(error!(Unsupported, "it cannot take or give strings"));
        }
        self.constant(scalar)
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
}

pub fn values(exprs: &[Expr<'_>]) -> Vec<Value> {
    exprs.iter().map(|expr| expr.value).collect()
}
