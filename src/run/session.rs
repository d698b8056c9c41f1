//! A computation that is prepared once, and then called often.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wildmatch::WildMatch;

use super::blame::naming_the_example;
use super::plans::{Plans, Prepared};
use crate::error::{Note, Result, Term, choices};
use crate::fast::{self, Engine, Executable, NodeTime};
use crate::lower::Taps;
use crate::model::{Computation, CustomOps, Gradients, Port};
use crate::progress::{Progress, Watcher};
use crate::tensor::files::{Values, position_of};
use crate::tensor::{DType, Tensor};
use crate::threads::on_large_stack;
use crate::verify::{self, IndexRanges, Recipes, Sizes};

/// How a [`Session`] runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionOptions {
    /// What computes the outputs.
    pub engine: Engine,
    /// Let variables keep their values from call to call. Otherwise each call starts from the checkpoint.
    pub keep_variables: bool,
    /// For how many shapes of the inputs a plan is kept, 16 by default. Each plan may hold a packed copy of the weights.
    pub most_plans: usize,
    /// Refuse a call whose tensors need more bytes than this. Mapped weights do not count.
    pub max_memory: Option<usize>,
    /// Also give the tensors of the TensorFlow nodes whose names match, outside loops and branches. `*` and `?` are
    /// wildcards.
    pub taps: Vec<String>,
    /// Fail at the first TensorFlow node that makes a NaN or an infinity.
    pub trap_nan: bool,
    /// Time each node, for [`crate::report::Run::profile`].
    pub profile: bool,
    /// What to do with ops that have no built-in lowering.
    pub custom_ops: CustomOps,
    /// Also compute these gradients. A cotangent that is not fed is 1 if it is the only one and a scalar.
    pub gradients: Option<Gradients>,
    /// Is told of importing, and of each step of a call.
    pub watcher: Watcher,
}

impl SessionOptions {
    /// Examples are batched, or summed up, in ways that do not suit cotangents and the gradients of variables.
    pub(super) fn refuse_gradients(&self) -> Result<()> {
        match self.gradients {
            Some(_) => {
                Err(error!(Usage, "gradients are for one call, not for samples")
                    .hint(wording!["drop ", Term::Gradients]))
            }
            None => Ok(()),
        }
    }
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self {
            engine: Engine::default(),
            keep_variables: false,
            most_plans: 16,
            max_memory: None,
            taps: Vec::new(),
            trap_nan: false,
            profile: false,
            custom_ops: CustomOps::default(),
            gradients: None,
            watcher: Watcher::default(),
        }
    }
}

/// One computation of a model, to be called any number of times, from any number of threads.
///
/// The first call with inputs of a new shape imports and plans the computation for that shape. Later calls only compute.
pub struct Session {
    computation: Computation,
    engine_options: fast::Options,
    plans: Plans,
    /// The values of the computation's state, in its order. A call that changes any replaces the whole list.
    variables: Mutex<Arc<[Tensor]>>,
    notes: Mutex<Vec<Note>>,
    /// If there are gradients, the session without them, which shows the shapes of cotangents that are not fed.
    primal: Option<Box<Session>>,
}

/// What one call gave.
pub(crate) struct Called {
    prepared: Arc<Prepared>,
    /// In the order of the computation's outputs.
    pub outputs: Vec<Tensor>,
    tapped: Vec<Tensor>,
}

impl Called {
    /// In the order of computation. A function that is called twice gives its names twice.
    pub fn taps(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.prepared.taps.iter().map(String::as_str).zip(&self.tapped)
    }

    /// `None` if the reference interpreter ran it all.
    pub fn profile(&self) -> Option<Vec<NodeTime>> {
        self.prepared.executable.profile()
    }
}

/// A pattern may name the tensor, or its node.
fn matching(patterns: &[String]) -> Taps {
    let patterns: Vec<WildMatch> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    Arc::new(move |tensor| {
        let node = tensor.rsplit_once(':').map_or(tensor, |(node, _)| node);
        patterns.iter().any(|pattern| pattern.matches(tensor) || pattern.matches(node))
    })
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn first_values(computation: &Computation) -> Arc<[Tensor]> {
    computation.state.iter().map(|variable| variable.first_value.clone()).collect()
}

impl Session {
    pub(crate) fn new(mut computation: Computation, options: &SessionOptions) -> Result<Self> {
        let without_gradients = SessionOptions { gradients: None, keep_variables: false, ..options.clone() };
        let primal = options.gradients.map(|_| Self::new(computation.clone(), &without_gradients)).transpose()?;
        computation.use_extensions(options.custom_ops.load()?);
        if !options.taps.is_empty() {
            computation.probes.taps = Some(matching(&options.taps));
        }
        computation.probes.trap_nan = options.trap_nan;
        if computation.graph().is_none() && (options.trap_nan || computation.probes.taps.is_some()) {
            let error = error!(Usage, "only in a TensorFlow graph can the tensors of inner nodes be followed");
            return Err(error.hint("run the model that this module was converted from"));
        }
        computation.refuse_by_obstacles()?;
        if let Some(gradients) = options.gradients {
            computation.differentiate(gradients)?;
        }
        if options.keep_variables {
            computation.keep_state()?;
        }
        Ok(Self {
            engine_options: fast::Options {
                engine: options.engine,
                max_memory: options.max_memory,
                profile: options.profile,
                watcher: options.watcher.clone(),
                observer: None,
            },
            plans: Plans::new(options.most_plans),
            variables: Mutex::new(first_values(&computation)),
            notes: Mutex::default(),
            primal: primal.map(Box::new),
            computation,
        })
    }

    /// Computes the outputs. Inputs and outputs go by key, and an input with a default may be left out.
    ///
    /// With [`SessionOptions::keep_variables`], calls from several threads have the effect of one after another, and a
    /// call that fails changes nothing.
    pub fn run<K: AsRef<str>>(
        &self,
        inputs: impl IntoIterator<Item = (K, Tensor)>,
    ) -> Result<BTreeMap<String, Tensor>> {
        let mut fed = vec![None; self.computation.inputs.len()];
        for (key, value) in inputs {
            let position = self.position_for(key.as_ref(), &value)?;
            fed[position] = Some(value);
        }
        self.run_fed(fed)
    }

    /// Like [`Session::run`], on [`Values`]: files too, and tensors of other types that stand for the inputs' own.
    pub fn feed(&self, feeds: &[Values]) -> Result<BTreeMap<String, Tensor>> {
        self.run_fed(verify::read_inputs(feeds, &self.computation.inputs, self.computation.signature())?)
    }

    fn run_fed(&self, fed: Vec<Option<Tensor>>) -> Result<BTreeMap<String, Tensor>> {
        let inputs = self.complete(fed, None)?;
        let called = self.call(&inputs).map_err(|error| naming_the_example(self, &inputs, error))?;
        Ok(self.named(&called).into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect())
    }

    /// The present values of the variables that calls change, by name. Empty unless the session keeps them.
    pub fn variables(&self) -> BTreeMap<String, Tensor> {
        let values = locked(&self.variables).clone();
        let names = self
            .computation
            .state
            .iter()
            .map(|variable| variable.key.strip_prefix("state/").unwrap_or(&variable.key).to_owned());
        names.zip(values.iter().cloned()).collect()
    }

    /// Gives the variables the values that they had before the first call.
    pub fn reset_variables(&self) {
        *locked(&self.variables) = first_values(&self.computation);
    }

    /// Where the calls so far depart from the model: state that is not kept, random numbers. Show these to your user.
    pub fn notes(&self) -> Vec<Note> {
        locked(&self.notes).clone()
    }

    pub(crate) fn computation(&self) -> &Computation {
        &self.computation
    }

    fn position_for(&self, key: &str, value: &Tensor) -> Result<usize> {
        let keys = self.computation.inputs.iter().map(|port| port.key.as_str());
        let Some(position) = position_of(key, keys.clone()) else {
            return Err(error!(Usage, "there is no input `{key}`").hint(choices(key, keys)));
        };
        let wanted = self.computation.inputs[position].element_type()?;
        if value.dtype() != wanted {
            bail!(Usage, "the input `{key}` is {wanted}, not {}", value.dtype());
        }
        Ok(position)
    }

    /// All the inputs: those that are fed, then defaults, then random ones if there is a seed.
    pub(crate) fn complete(&self, fed: Vec<Option<Tensor>>, seed: Option<u64>) -> Result<Vec<Tensor>> {
        self.complete_with_cotangents(fed, seed, seed)
    }

    /// Like [`Self::complete`], with a seed of their own for the cotangents.
    pub(crate) fn complete_with_cotangents(
        &self,
        fed: Vec<Option<Tensor>>,
        seed: Option<u64>,
        cotangent_seed: Option<u64>,
    ) -> Result<Vec<Tensor>> {
        let ports = &self.computation.inputs;
        let (Some(primal), Some(differentiation)) = (&self.primal, &self.computation.differentiation) else {
            return self.complete_as(ports, fed, seed);
        };
        let mut fed = verify::with_defaults(ports, fed)?;
        let own =
            primal.complete(differentiation.own_inputs.iter().map(|&position| fed[position].take()).collect(), seed)?;
        let mut found: Vec<(usize, Tensor)> = differentiation.own_inputs.iter().copied().zip(own.clone()).collect();
        if differentiation.cotangents.iter().any(|cotangent| fed[cotangent.input].is_none()) {
            let is_fed =
                |port: &Port| ports.iter().zip(&fed).any(|(own, value)| own.key == port.key && value.is_some());
            found.extend(verify::unfed_cotangents(
                &self.computation,
                is_fed,
                &primal.call(&own)?.outputs,
                cotangent_seed,
            )?);
        }
        found.into_iter().for_each(|(position, value)| fed[position] = Some(value));
        verify::complete_inputs(ports, &fed, None, Sizes::default())
    }

    /// Like [`Self::complete`], with the defaults and the shapes of these ports in place of the inputs' own.
    pub(crate) fn complete_as(
        &self,
        ports: &[Port],
        fed: Vec<Option<Tensor>>,
        seed: Option<u64>,
    ) -> Result<Vec<Tensor>> {
        let fed = verify::with_defaults(ports, fed)?;
        let mut inputs = verify::complete_inputs(ports, &fed, seed, Sizes::default())?;
        if let Some(seed) = seed {
            let recipes = self.recipes(&inputs, &fed);
            // A rank may depend on a string, which must then be one that the model takes.
            recipes.redraw(&mut inputs, &fed, seed)?;
            let variables = locked(&self.variables).clone();
            self.prepared(&[&inputs[..], &variables].concat())?.index_ranges.spread(&mut inputs, &fed, seed);
            recipes.redraw(&mut inputs, &fed, seed)?;
        }
        Ok(inputs)
    }

    /// How to make up the words, Examples and keys among these inputs. What stops an import is reported by the call.
    fn recipes(&self, inputs: &[Tensor], fed: &[Option<Tensor>]) -> Recipes {
        let has_tables =
            || self.computation.graph().is_none_or(|graph| graph.tables().is_ok_and(|mut all| all.next().is_some()));
        let may_have_recipe =
            |input: &Tensor| input.dtype() == DType::String || (input.dtype().is_integer() && has_tables());
        if !inputs.iter().zip(fed).any(|(input, fed)| fed.is_none() && may_have_recipe(input)) {
            return Recipes::default();
        }
        on_large_stack(|| self.computation.general_program(Some(inputs)).map(|program| Recipes::of(&program)))
            .unwrap_or_default()
    }

    /// The outputs and then the taps. Of several with one name, the first.
    pub(crate) fn named<'a>(&'a self, called: &'a Called) -> Vec<(&'a str, &'a Tensor)> {
        let outputs = self.computation.outputs.iter().map(|port| port.key.as_str()).zip(&called.outputs);
        first_of_each_name(outputs.chain(called.taps()))
    }

    /// `inputs` are in the computation's order, and of its types.
    pub(crate) fn call(&self, inputs: &[Tensor]) -> Result<Called> {
        // No lock is held while computing: a rayon worker that waits inside a kernel may start another call meanwhile.
        // So a call that finds the variables changed under it is made again.
        loop {
            let before = locked(&self.variables).clone();
            let arguments = [inputs, &before].concat();
            let prepared = self.prepared(&arguments)?;
            let run = || prepared.executable.run(&arguments);
            let results = if prepared.is_shallow { run() } else { on_large_stack(run) };
            let mut outputs = results.map_err(|error| error.in_file(&self.computation.model.path))?;
            let mut new_values = outputs.split_off(self.computation.outputs.len());
            let tapped = new_values.split_off(prepared.changed_variables.len());
            if new_values.is_empty() || self.assign(&before, &prepared.changed_variables, new_values) {
                return Ok(Called { prepared, outputs, tapped });
            }
        }
    }

    /// Gives variables new values, unless they are no longer those that the call started from.
    fn assign(&self, before: &Arc<[Tensor]>, positions: &[usize], new_values: Vec<Tensor>) -> bool {
        let mut after = before.to_vec();
        for (&position, value) in positions.iter().zip(new_values) {
            after[position] = value;
        }
        let mut variables = locked(&self.variables);
        let is_unchanged = Arc::ptr_eq(&variables, before);
        if is_unchanged {
            *variables = after.into();
        }
        is_unchanged
    }

    /// Whether the computation can be imported for these inputs, so that a call which fails does so while it runs.
    pub(super) fn has_plan_for(&self, inputs: &[Tensor]) -> bool {
        self.prepared(inputs).is_ok()
    }

    /// `arguments` are the inputs and then the variables.
    fn prepared(&self, arguments: &[Tensor]) -> Result<Arc<Prepared>> {
        let prepare = || self.prepare(arguments).map_err(|error| error.in_file(&self.computation.model.path));
        match self.plans.get(arguments, prepare)? {
            kept if kept.only_for.as_ref().is_none_or(|own| own == arguments) => Ok(kept),
            _ => on_large_stack(prepare).map(Arc::new),
        }
    }

    fn prepare(&self, arguments: &[Tensor]) -> Result<Prepared> {
        self.engine_options.watcher.tell(Progress::Importing);
        let (inputs, variables) = arguments.split_at(self.computation.inputs.len());
        let mut computation = self.computation.clone();
        // A variable may have changed its shape.
        let mut state = computation.state.to_vec();
        for (variable, value) in state.iter_mut().zip(variables) {
            variable.first_value = value.clone();
        }
        computation.state = state.into();
        let mut notes = Vec::new();
        let program = self.computation.model.checking_weights_ahead(|| computation.prepare(inputs, &mut notes))?;
        self.add_notes(notes);

        let further_results = program.ports()?.1.split_off(computation.outputs.len());
        let variable_of = |port: &Port| computation.state.iter().position(|variable| variable.key == port.key);
        let changed_variables: Vec<usize> = further_results.iter().map_while(variable_of).collect();
        let taps = further_results.into_iter().skip(changed_variables.len()).map(|port| port.key).collect();
        let index_ranges = IndexRanges::of(&program);
        let only_for = program.is_for_these_values.then(|| arguments.to_vec());
        let executable = Executable::new(program.module, &program.entry, arguments, self.engine_options.clone())?;
        self.engine_options.watcher.tell(Progress::Running { done: 0, steps: 0 });
        Ok(Prepared {
            is_shallow: executable.is_shallow(),
            executable,
            changed_variables,
            taps,
            index_ranges,
            only_for,
        })
    }

    fn add_notes(&self, new: Vec<Note>) {
        let mut notes = locked(&self.notes);
        for note in new {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
}

pub(super) fn first_of_each_name<'a>(named: impl Iterator<Item = (&'a str, &'a Tensor)>) -> Vec<(&'a str, &'a Tensor)> {
    let mut seen = rustc_hash::FxHashSet::default();
    named.filter(|(name, _)| seen.insert(*name)).collect()
}

pub(super) fn no_such_node() -> crate::Error {
    let error = error!(Usage, "no node outside loops and branches matches the pattern");
    error.hint(wording![Term::ListNodes, " lists the names"])
}
