//! A function that is ready to run: its plan is shared between threads, and each run has a state of its own.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::buffer::Slots;
use super::execute::{Execution, State};
use super::plan::{self, Plan};
use super::profile::{self, NodeTime};
use super::simd::Isa;
use super::team::Running;
use super::{Engine, Options, memory};
use crate::error::{ErrorKind, Result};
use crate::ir::views::CalledComputations;
use crate::ir::{Function, Module, OpKind, Region, TensorType, Type};
use crate::tensor::{StringTable, Tensor};
use crate::{passes, reference};

/// The regions inside one another that any thread's stack has room to run.
const SHALLOW_NESTING: usize = 4;

/// A function that can be run, again and again and from any thread, on inputs of the same types.
pub struct Executable {
    module: Module,
    /// The position of the function in the module.
    entry: usize,
    options: Options,
    /// `None` if the reference interpreter runs it all.
    planned: Option<Planned>,
}

struct Planned {
    isa: Isa,
    plan: Plan,
    /// The constants, and what the first run computed from them alone. Later states start from these.
    set_up: OnceLock<Slots>,
    /// The states of finished runs, whose buffers the next runs reuse. The latest is last.
    idle: Mutex<Vec<State>>,
}

impl Executable {
    /// `module` must be verified. A run that would pass the memory limit is refused here.
    pub fn new(module: Module, entry: &str, inputs: &[Tensor], options: Options) -> Result<Self> {
        let position = module.functions.iter().position(|function| &*function.name == entry);
        let position = position.ok_or_else(|| error!(Internal, "the module has no @{entry}"))?;
        let mut interpreted = Self { module, entry: position, options, planned: None };
        if interpreted.options.engine == Engine::Reference && interpreted.options.max_memory.is_none() {
            return Ok(interpreted);
        }
        let function = interpreted.function();
        let can_be_planned = !function.is_declaration && takes(function, inputs);
        if can_be_planned && is_flat(function) {
            let plan = Self::plan(&mut interpreted.module.functions[position], interpreted.options.engine)?;
            interpreted.check_memory(plan.as_ref(), &interpreted.module)?;
            return Ok(Self { planned: plan.map(Planned::new), ..interpreted });
        }
        let mut flat = if can_be_planned { unless_refused(interpreted.flattened(inputs))? } else { None };
        let plan = flat.as_mut().map(|flat| Self::plan(&mut flat.functions[0], interpreted.options.engine));
        let plan = plan.transpose()?.flatten();
        interpreted.check_memory(plan.as_ref(), flat.as_ref().unwrap_or(&interpreted.module))?;
        Ok(match flat.zip(plan) {
            Some((module, plan)) => Self { module, entry: 0, planned: Some(Planned::new(plan)), ..interpreted },
            None => interpreted,
        })
    }

    fn function(&self) -> &Function {
        &self.module.functions[self.entry]
    }

    /// A module whose first function is the entry without calls, for the shapes of the inputs.
    fn flattened(&self, inputs: &[Tensor]) -> Result<Module> {
        let actual = |(ty, input): (&Type, &Tensor)| Ok(ty.tensor()?.with_shape(TensorType::of(input).shape).into());
        let types: Vec<Type> = self.function().arg_types().zip(inputs).map(actual).collect::<Result<_>>()?;
        let options = passes::Options { keep_newer_ops: true, ..Default::default() };
        Ok(passes::specialize(&self.module, &self.function().name, &types, &options)?.module)
    }

    fn plan(flat: &mut Function, engine: Engine) -> Result<Option<Plan>> {
        if engine == Engine::Reference {
            return Ok(None);
        }
        passes::narrow(flat);
        unless_refused(plan::plan(flat, Isa::widest()))
    }

    fn check_memory(&self, plan: Option<&Plan>, module: &Module) -> Result<()> {
        let Some(limit) = self.options.max_memory else { return Ok(()) };
        let unfused = module.functions.iter().map(|function| memory::unfused_peak(function, &function.body));
        memory::check(plan.map_or_else(|| unfused.max().unwrap_or(0), Plan::peak_bytes), limit)
    }

    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let function = self.function();
        let observer = self.options.observer.clone();
        let Some(planned) = &self.planned else {
            return reference::run_observed(&self.module, &function.name, inputs, observer);
        };
        if !takes(function, inputs) {
            bail!(Internal, "the inputs are not those that @{} was planned for", function.name);
        }
        let _running = Running::start();
        let idle = planned.idle().pop();
        let mut state = idle.unwrap_or_else(|| State::new(&planned.plan, &self.options, planned.set_up.get()));
        let execution = Execution {
            module: &self.module,
            types: &function.types,
            plan: &planned.plan,
            isa: planned.isa,
            options: &self.options,
            state: &mut state,
            shared: reference::RunState { draws: 0, strings: StringTable::continuing(&self.module.strings), observer },
            iterations: 0,
        };
        // A run that fails leaves its state half used, so that state is dropped.
        let results = execution.run(inputs)?;
        planned.set_up.get_or_init(|| state.slots().clone());
        planned.idle().push(state);
        Ok(results)
    }

    /// Where the latest run spent its time, the slowest first; `None` if the reference interpreter ran it all.
    pub fn profile(&self) -> Option<Vec<NodeTime>> {
        let planned = self.planned.as_ref()?;
        Some(profile::by_node(&planned.plan, &planned.idle().last()?.tallies))
    }

    /// Whether a run recurses so little that it needs no large stack.
    pub fn is_shallow(&self) -> bool {
        fn stays_within(region: &Region, levels: usize) -> bool {
            region.ops.iter().all(|op| {
                let calls_back = op.kind == OpKind::CustomCall && CalledComputations::of(op).first().is_some();
                let calls = op.callee().is_some() || calls_back;
                !calls && op.regions.iter().all(|inner| levels > 0 && stays_within(inner, levels - 1))
            })
        }
        stays_within(&self.function().body, SHALLOW_NESTING)
    }
}

impl Planned {
    fn new(plan: Plan) -> Self {
        Self { isa: Isa::widest(), plan, set_up: OnceLock::new(), idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<State>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `None` for a function that the planner or the passes decline. The reference interpreter then runs it, or says what
/// is wrong with it. A fault of our own is never passed over.
pub(super) fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.context("planning for the fast engine")),
        Err(_) => Ok(None),
    }
}

/// Whether the function's arguments are tensors that these inputs fit.
fn takes(function: &Function, inputs: &[Tensor]) -> bool {
    let mut pairs = function.arg_types().zip(inputs);
    function.body.args.len() == inputs.len()
        && pairs.all(|(ty, input)| ty.as_tensor().is_some_and(|ty| ty.admits(input)))
}

/// Whether the function has static arguments, and calls no other.
fn is_flat(function: &Function) -> bool {
    let mut is_flat = function.arg_types().all(|ty| ty.as_tensor().is_some_and(TensorType::is_static));
    function.body.walk(&mut |op| is_flat &= !matches!(op.kind, OpKind::Call | OpKind::Composite));
    is_flat
}
