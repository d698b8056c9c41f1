//! Running regions: values and their lifetimes, control flow and calls.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::Call;
use super::grid::{self, Process};
use super::{Observer, collective, kernels};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::ir::calls::{CallCounter, Counted};
use crate::ir::views::TupleIndex;
use crate::ir::{Function, FunctionIndex, Loc, Module, Op, OpKind, Region, TensorType, Type, Value};
use crate::limits::{MAX_CALL_DEPTH, MAX_CALLS, MAX_FOLDED_ITERATIONS, MAX_LOOP_ITERATIONS};
use crate::tensor::{StringTable, Tensor};

/// Regions count as well as calls, so this leaves room for a few inside each call.
const MOST_NESTED_REGIONS: usize = 4 * MAX_CALL_DEPTH;

/// What an SSA value holds at run time.
#[derive(Clone, Debug)]
pub enum Datum {
    /// A quantized tensor holds its stored integers; its type has the rest.
    Tensor(Tensor),
    Token,
    /// A tuple, or the results of an asynchronous op.
    Tuple(Vec<Datum>),
}

impl Datum {
    /// Fills a type's tensors in order.
    pub fn of_type(ty: &Type, tensors: &mut impl Iterator<Item = Tensor>) -> Result<Self> {
        match ty {
            Type::Token => Ok(Self::Token),
            Type::Tuple(items) => {
                items.iter().map(|item| Self::of_type(item, tensors)).collect::<Result<_>>().map(Self::Tuple)
            }
            Type::Tensor(_) | Type::Unranked(_) => {
                tensors.next().map(Self::Tensor).ok_or_else(|| error!(Invalid, "there is no value for a {ty}"))
            }
            _ => bail!(Unsupported, "a value of the type {ty} cannot be computed"),
        }
    }

    /// The tensors among these values, with tuples flattened.
    pub fn tensors(data: Vec<Datum>) -> Vec<Tensor> {
        let mut tensors = Vec::with_capacity(data.len());
        for datum in data {
            match datum {
                Self::Tensor(tensor) => tensors.push(tensor),
                Self::Token => {}
                Self::Tuple(items) => tensors.extend(Self::tensors(items)),
            }
        }
        tensors
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        if let Self::Tensor(tensor) = self { Ok(tensor) } else { bail!(Invalid, "expected a tensor") }
    }

    fn to_int(&self) -> Result<i64> {
        match self {
            Self::Tensor(tensor) if tensor.len() == 1 => Ok(tensor.to_ints()[0]),
            _ => bail!(Invalid, "expected a scalar"),
        }
    }

    /// Kernels trust static types, so every value is checked against its type as it is defined.
    fn check(&self, ty: &Type) -> Result<()> {
        let fits = match (self, ty) {
            (Self::Tensor(tensor), Type::Tensor(ty)) => ty.admits(tensor),
            (Self::Tensor(tensor), Type::Unranked(element)) => tensor.dtype() == element.dtype,
            (Self::Tuple(items), Type::Tuple(types) | Type::Future(types)) if items.len() == types.len() => {
                return items.iter().zip(types).try_for_each(|(item, ty)| item.check(ty));
            }
            _ => matches!((self, ty), (Self::Token, Type::Token)),
        };
        match self {
            // Only an empty tensor can have sizes whose product overflows.
            Self::Tensor(tensor) if fits && tensor.is_empty() => TensorType::of(tensor).check_sizes(),
            _ if fits => Ok(()),
            Self::Tensor(tensor) => {
                bail!(Invalid, "a value is {} at run time, where {ty} is declared", TensorType::of(tensor))
            }
            _ => bail!(Invalid, "a value is not the {ty} that is declared"),
        }
    }
}

/// The live values of one call.
pub struct Frame<'m> {
    pub types: &'m [Type],
    values: FxHashMap<Value, Datum>,
}

impl<'m> Frame<'m> {
    pub fn new(types: &'m [Type]) -> Self {
        Self { types, values: FxHashMap::default() }
    }

    /// A frame with just the values of this one that `region` uses.
    pub fn captured_by(&self, region: &Region) -> Self {
        let held = |value| Some((value, self.values.get(&value)?.clone()));
        Self { types: self.types, values: region.captures().into_iter().filter_map(held).collect() }
    }

    pub fn get(&self, value: Value) -> Result<&Datum> {
        self.values.get(&value).ok_or_else(|| error!(Invalid, "a value is used outside the region that defines it"))
    }

    fn define(&mut self, values: &[Value], data: Vec<Datum>) -> Result<()> {
        ensure!(values.len() == data.len(), "there are {} values, where {} are declared", data.len(), values.len());
        for (&value, datum) in values.iter().zip(data) {
            datum.check(&self.types[value.index()])?;
            self.values.insert(value, datum);
        }
        Ok(())
    }

    fn read(&self, values: &[Value]) -> Result<Vec<Datum>> {
        values.iter().map(|&value| self.get(value).cloned()).collect()
    }

    fn free(&mut self, values: &[Value]) {
        for value in values {
            self.values.remove(value);
        }
    }
}

/// When a region's own values die.
struct Lifetimes {
    ops: Vec<LastUses>,
    at_end: Vec<Value>,
}

/// The values that no op after this one needs.
struct LastUses {
    /// Can go once the op has its operands, so that it may update one in place.
    operands: Vec<Value>,
    /// Can go once it has run: what its regions capture, and unused results.
    after: Vec<Value>,
}

impl Lifetimes {
    fn of(region: &Region) -> Self {
        let defined = region.args.iter().chain(region.ops.iter().flat_map(|op| &op.results));
        let mut unclaimed: FxHashSet<Value> = defined.copied().collect();
        let mut at_end: Vec<Value> = region.results.iter().copied().filter(|value| unclaimed.remove(value)).collect();
        let mut ops = Vec::with_capacity(region.ops.len());
        for op in region.ops.iter().rev() {
            let mut after = [&op.results[..], &op.captures()].concat();
            after.retain(|value| unclaimed.remove(value));
            let operands = op.operands.iter().copied().filter(|value| unclaimed.remove(value)).collect();
            ops.push(LastUses { operands, after });
        }
        ops.reverse();
        at_end.extend(unclaimed);
        Self { ops, at_end }
    }
}

/// One process's interpreter.
pub struct Machine<'m> {
    /// `None` while a single op is folded.
    pub module: Option<&'m Module>,
    pub process: Process<'m>,
    pub depth: Cell<usize>,
    /// How many times `rng` has run, so that each run differs.
    pub draws: Cell<u64>,
    pub strings: RefCell<StringTable>,
    pub observer: Option<Observer>,
    iterations_left: Cell<u64>,
    /// Functions that each call others twice take as long as any loop.
    calls: Cell<u64>,
    calls_ahead: CallCounter,
    functions: FunctionIndex,
    /// By the region's address.
    lifetimes: RefCell<FxHashMap<*const Region, Rc<Lifetimes>>>,
}

impl<'m> Machine<'m> {
    pub fn new(module: Option<&'m Module>, process: Process<'m>) -> Self {
        Self {
            module,
            process,
            depth: Cell::new(0),
            draws: Cell::new(0),
            strings: RefCell::default(),
            observer: None,
            iterations_left: Cell::new(if module.is_some() { MAX_LOOP_ITERATIONS } else { MAX_FOLDED_ITERATIONS }),
            calls: Cell::new(0),
            calls_ahead: CallCounter::new(Counted::Certain),
            functions: FunctionIndex::default(),
            lifetimes: RefCell::default(),
        }
    }

    pub fn function(&self, name: &str) -> Result<&'m Function> {
        self.functions.find(self.module.map_or(&[], |module| &module.functions), name)
    }

    pub fn call(&self, function: &Function, args: Vec<Datum>) -> Result<Vec<Datum>> {
        self.calls.update(|calls| calls + 1);
        let ahead = self.module.map_or(0, |module| self.calls_ahead.calls_of(module, function));
        if self.calls.get().saturating_add(ahead) > MAX_CALLS {
            bail!(Limit, "with @{}, the run is over the limit of {MAX_CALLS} calls", function.name);
        }
        self.region(&function.body, args, &mut Frame::new(&function.types))
    }

    pub fn region(&self, region: &Region, args: Vec<Datum>, frame: &mut Frame<'_>) -> Result<Vec<Datum>> {
        if self.depth.get() >= MOST_NESTED_REGIONS {
            bail!(Limit, "calls nest deeper than the limit of {MAX_CALL_DEPTH}");
        }
        self.depth.update(|depth| depth + 1);
        let results = self.run_ops(region, args, frame);
        self.depth.update(|depth| depth - 1);
        results
    }

    fn run_ops(&self, region: &Region, args: Vec<Datum>, frame: &mut Frame<'_>) -> Result<Vec<Datum>> {
        let lifetimes =
            self.lifetimes.borrow_mut().entry(region).or_insert_with(|| Lifetimes::of(region).into()).clone();
        frame.define(&region.args, args)?;
        for (op, last_uses) in region.ops.iter().zip(&lifetimes.ops) {
            interrupt::checkpoint();
            let operands = frame.read(&op.operands)?;
            frame.free(&last_uses.operands);
            let results = self.execute(op, operands, frame)?;
            frame.define(&op.results, results).map_err(|error| located(error, op))?;
            frame.free(&last_uses.after);
        }
        let results = frame.read(&region.results);
        frame.free(&lifetimes.at_end);
        results
    }

    pub fn execute(&self, op: &Op, mut operands: Vec<Datum>, frame: &mut Frame<'_>) -> Result<Vec<Datum>> {
        use OpKind as K;

        match op.kind {
            K::If => self.region(&op.regions[usize::from(operands[0].to_int()? == 0)], vec![], frame),
            K::Case => {
                let chosen = usize::try_from(operands[0].to_int()?).unwrap_or(usize::MAX);
                self.region(&op.regions[chosen.min(op.regions.len() - 1)], vec![], frame)
            }
            K::While => self.repeat(op, operands, frame),
            K::Call | K::Composite => self.call(self.function(op.callee().unwrap_or_default())?, operands),
            K::Tuple => Ok(vec![Datum::Tuple(operands)]),
            K::AsyncStart => Ok(vec![Datum::Tuple(self.region(&op.regions[0], operands, frame)?)]),
            K::GetTupleElement | K::AsyncDone => match operands.pop() {
                Some(Datum::Tuple(items)) if op.kind == K::AsyncDone => Ok(items),
                Some(Datum::Tuple(mut items)) => Ok(vec![items.swap_remove(TupleIndex::of(op).index)]),
                _ => bail!(Invalid, "{} needs a tuple", op.name()),
            },
            K::Convert if let Some(message) = op.condition() => match operands[0].to_int()? {
                0 => Err(located(error!(CheckFailed, "{message}"), op)),
                _ => Ok(operands),
            },
            K::OptimizationBarrier => Ok(operands),
            K::AfterAll | K::CreateToken => Ok(vec![Datum::Token]),
            K::RunParallel => grid::run_parallel(self, op, operands),
            _ => self.compute(op, operands, frame).map_err(|error| located(error, op)),
        }
    }

    fn repeat(&self, op: &Op, mut state: Vec<Datum>, frame: &mut Frame<'_>) -> Result<Vec<Datum>> {
        while self.region(&op.regions[0], state.clone(), frame)?[0].to_int()? != 0 {
            let left = self.iterations_left.get().checked_sub(1);
            self.iterations_left.set(left.ok_or_else(endless_loop)?);
            state = self.region(&op.regions[1], state, frame)?;
        }
        Ok(state)
    }

    /// Runs an op on its tensors. Tokens carry nothing, since ops run in order.
    fn compute(&self, op: &Op, operands: Vec<Datum>, frame: &Frame<'_>) -> Result<Vec<Datum>> {
        let call = Call::new(self, frame, op, Datum::tensors(operands))?;
        let results = if collective::is_distributed(op) { collective::run(call) } else { kernels::run(call) }?;
        let mut results = results.into_iter();
        op.results.iter().map(|result| Datum::of_type(&frame.types[result.index()], &mut results)).collect()
    }
}

pub fn endless_loop() -> Error {
    error!(Limit, "the run is over the limit of {MAX_LOOP_ITERATIONS} loop iterations")
        .hint("a loop may never end for these inputs")
}

fn located(error: Error, op: &Op) -> Error {
    let name = op.host_kernel().or(op.call_target()).unwrap_or(op.name());
    let is_check = op.kind == OpKind::Assert || op.condition().is_some();
    match &op.loc {
        Loc::Name(node) if is_check => error.context(format_args!("node `{node}`")),
        _ if is_check => error,
        Loc::Name(node) => error.context(format_args!("{name} of `{node}`")),
        Loc::File(_, line, _) => error.context(format_args!("{name} at line {line}")),
        Loc::Unknown | Loc::Site(_) => error.context(name),
    }
}
