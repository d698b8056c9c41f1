//! Verifying a conversion: choosing the inputs, and holding what was written against the outputs expected for them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Instant;

use super::evidence::{Evidence, Trial};
use super::written::keyed;
use super::{
    Comparison, GradientCheck, IndexRanges, Loss, Recipes, Recording, Sizes, Vacuity, VerifyOptions, Written,
    check_gradients, compare_all, complete_inputs, read_expected, read_inputs, unfed_cotangents, with_defaults,
};
use crate::error::{Error, ErrorKind, Result, Term};
use crate::lower::Extent;
use crate::model::{Computation, Converted, Port};
use crate::tensor::files::Values;
use crate::tensor::{Tensor, element_count};
use crate::tf::Warmup;

/// Tried in turn. A batch that differs from the other sizes finds swapped axes, and 1 finds wrong broadcasts. The
/// larger ones are for models that have windows, or that assert things of their sizes.
const DYNAMIC_SIZES: [Sizes; 8] = [
    Sizes { batch: 2, other: 2 },
    Sizes { batch: 3, other: 5 },
    Sizes { batch: 1, other: 1 },
    Sizes { batch: 8, other: 8 },
    Sizes { batch: 12, other: 12 },
    Sizes { batch: 1, other: 32 },
    Sizes { batch: 32, other: 32 },
    Sizes { batch: 60, other: 60 },
];
/// How many of those sizes are enough, once the model has given outputs for them.
const WANTED_SIZES: usize = 3;
/// The elements of an input beyond which the larger sizes are not worth their time, once there is some evidence.
const MOST_FURTHER_ELEMENTS: usize = 1 << 20;
/// A warm-up file may hold a thousand requests.
const MOST_WARMUP_REQUESTS: usize = 16;

pub struct Request<'a> {
    pub name: &'a str,
    /// The TensorFlow computation that was converted, with its weights inside. It is imported anew for each size.
    pub source: Option<&'a Computation>,
    /// The computation, if the module has its gradients.
    pub differentiated: Option<&'a Computation>,
    pub recordings: &'a [Recording],
    /// Used if there are no recordings.
    pub warmup: Option<Warmup>,
    pub options: &'a VerifyOptions,
    pub is_quantized: bool,
    /// One that was made already, beside which no inputs are made up.
    pub trial: Option<Trial>,
}

/// The outputs that a trial expects.
struct Expected {
    values: Vec<Option<Tensor>>,
    /// The file that they were recorded in.
    recorded: Option<String>,
}

/// How a run on inputs of our own ended.
enum Outcome {
    Ran(Trial),
    /// The model, or a condition that the module records, does not accept the inputs.
    Rejected(Error),
}

struct Checker<'a> {
    written: &'a Written,
    entry: &'a str,
    converted: &'a Converted,
    request: &'a Request<'a>,
    /// Without the weights.
    inputs: &'a [Port],
    outputs: &'a [Port],
    evidence: Evidence,
    /// Of the first trial among those that compared the most outputs.
    most_telling: RefCell<Option<(usize, Vec<Tensor>)>>,
}

pub fn check_artifact(
    written: &Written,
    entry: &str,
    converted: &Converted,
    request: &Request<'_>,
) -> Result<Evidence> {
    let outputs = converted.program.ports()?.1;
    let can_have_elements =
        outputs.iter().any(|port| port.shape.iter().flatten().all(|size| *size != Extent::Fixed(0)));
    let trials = Vec::from_iter(request.trial.clone());
    let evidence = Evidence { name: request.name.to_owned(), trials, can_have_elements, ..Evidence::default() };
    let mut checker = Checker {
        written,
        entry,
        converted,
        request,
        inputs: &converted.inputs,
        outputs: &outputs,
        evidence,
        most_telling: RefCell::default(),
    };
    for recording in request.recordings {
        checker.try_recording(recording)?;
    }
    if let Some(warmup) = request.warmup.as_ref().filter(|_| request.recordings.is_empty()) {
        checker.try_warmup(warmup)?;
    }
    if checker.evidence.trials.is_empty() {
        checker.try_recording(&Recording::default())?;
    }
    checker.evidence.gradient_check = checker.check_gradients()?;
    Ok(checker.evidence)
}

fn is_dynamic(port: &Port) -> bool {
    port.shape.iter().flatten().any(|size| !matches!(size, Extent::Fixed(_)))
}

fn is_large(port: &Port, sizes: Sizes) -> bool {
    let shape = sizes.shape_of(port.shape.as_deref().unwrap_or_default());
    is_dynamic(port) && element_count(&shape).is_none_or(|count| count > MOST_FURTHER_ELEMENTS)
}

/// The log of a regression has a number for each example, which the model may give as a column.
fn logged_output(port: &Port, logged: &BTreeMap<String, Tensor>) -> Option<Tensor> {
    let value = logged.get(&port.key)?;
    let is_column = matches!((value.shape(), port.shape.as_deref()), ([_], Some([_, Extent::Fixed(1)])));
    if is_column { value.reshaped([value.len(), 1]).ok() } else { Some(value.clone()) }
}

/// The inputs with those floats that were not `fed` made positive, as a logarithm or a root needs them.
fn made_positive(inputs: &[Tensor], fed: &[Option<Tensor>]) -> Vec<Tensor> {
    let positive = |(input, fed): (&Tensor, &Option<Tensor>)| {
        if fed.is_some() || !input.dtype().is_float() {
            return input.clone();
        }
        let magnitudes: Vec<f64> = input.to_floats().into_iter().map(f64::abs).collect();
        Tensor::from_floats(input.dtype(), input.shape(), &magnitudes)
    };
    inputs.iter().zip(fed).map(positive).collect()
}

impl Checker<'_> {
    fn try_recording(&mut self, Recording { feeds, expect }: &Recording) -> Result<()> {
        let signature = self.request.source.and_then(Computation::signature);
        let fed = self.with_saved_values(read_inputs(feeds, self.inputs, signature)?)?;
        let seed = self.request.options.seed;
        let source = match (feeds.is_empty(), fed.iter().any(Option::is_none)) {
            (true, false) if self.inputs.is_empty() => "with no inputs".to_owned(),
            (true, false) => "on the values that the model has for its inputs".to_owned(),
            (false, false) => "on the fed inputs".to_owned(),
            (true, true) => format!("on random inputs (seed {seed})"),
            (false, true) => format!("on fed and random inputs (seed {seed})"),
        };
        let Some(expect) = expect else { return self.try_sizes(&source, &fed) };
        let recorded = match expect {
            Values::File(path) => path.display().to_string(),
            Values::Tensors(_) => "memory".to_owned(),
        };
        let expected = Expected { values: read_expected(expect, self.outputs)?, recorded: Some(recorded) };
        let trial = self.trial(source, &complete_inputs(self.inputs, &fed, None, Sizes::default())?, expected)?;
        self.evidence.trials.push(trial);
        Ok(())
    }

    /// Passes over the requests that do not fit the converted inputs, as after a shape was fixed.
    fn try_warmup(&mut self, warmup: &Warmup) -> Result<()> {
        let mut used = 0;
        for (index, exchange) in warmup.exchanges.iter().enumerate() {
            let logged =
                |port: &Port| exchange.inputs.get(&port.key).filter(|value| Some(value.dtype()) == port.dtype).cloned();
            let fed = self.with_saved_values(self.inputs.iter().map(logged).collect())?;
            let inputs: Option<Vec<Tensor>> = fed.iter().cloned().collect();
            let Some(inputs) = inputs.filter(|inputs| self.check_shapes(inputs).is_ok()) else { continue };
            let source = format!("on warm-up request {}", index + 1);
            let values: Vec<_> = self.outputs.iter().map(|port| logged_output(port, &exchange.outputs)).collect();
            if values.iter().any(Option::is_some) {
                let expected = Expected { values, recorded: Some(warmup.path.display().to_string()) };
                let trial = self.trial(source, &inputs, expected)?;
                self.evidence.trials.push(trial);
            } else {
                self.try_sizes(&source, &fed)?;
            }
            used += 1;
            if used == MOST_WARMUP_REQUESTS {
                break;
            }
        }
        let logged = warmup.exchanges.len();
        if used < logged || used == 0 {
            self.evidence.remarks.push(format!("used {used} of the {logged} warm-up requests for this signature"));
        }
        Ok(())
    }

    /// An input that is not fed takes its default, and explicit state starts from the checkpoint.
    fn with_saved_values(&self, mut fed: Vec<Option<Tensor>>) -> Result<Vec<Option<Tensor>>> {
        for (value, (_, saved)) in fed.iter_mut().rev().zip(self.converted.state.iter().rev()) {
            value.get_or_insert_with(|| saved.clone());
        }
        with_defaults(self.inputs, fed)
    }

    fn check_shapes(&self, inputs: &[Tensor]) -> Result<()> {
        Port::fit_all(&mut self.inputs.to_vec(), inputs)
    }

    /// Compares with the model's own outputs, at several sizes if an input that is not fed has a choice of them.
    fn try_sizes(&mut self, source: &str, fed: &[Option<Tensor>]) -> Result<()> {
        let seed = self.request.options.seed;
        let earlier_trials = self.evidence.trials.len();
        let mut tried_shapes = vec![];
        let mut first_rejection = None;
        let mut filled_sizes = 0;
        let patience = self.request.options.patience;
        let index_ranges = IndexRanges::of(&self.converted.original);
        let recipes = Recipes::of(&self.converted.original);
        let start = Instant::now();
        for (position, sizes) in DYNAMIC_SIZES.into_iter().enumerate() {
            if position >= WANTED_SIZES && self.evidence.trials.len() > earlier_trials && start.elapsed() > patience {
                self.evidence.remarks.push(format!("larger sizes were not tried, as these took over {patience:?}"));
                break;
            }
            if position >= WANTED_SIZES && filled_sizes > 0 && self.inputs.iter().any(|port| is_large(port, sizes)) {
                continue;
            }
            let mut inputs = complete_inputs(self.inputs, fed, Some(seed), sizes)?;
            let shapes = self.dynamic_shapes(&inputs, fed);
            if tried_shapes.contains(&shapes) {
                continue;
            }
            index_ranges.spread(&mut inputs, fed, seed);
            recipes.redraw(&mut inputs, fed, seed)?;
            self.check_shapes(&inputs)?;
            let source = if shapes.is_empty() { source.to_owned() } else { format!("{source}, with {shapes}") };
            let outcome = match self.fit_cotangents(&mut inputs, fed) {
                Ok(()) => self.try_inputs_or_their_magnitudes(source, &inputs, fed)?,
                Err(error) => Outcome::Rejected(error),
            };
            match outcome {
                Outcome::Ran(trial) => {
                    let is_empty = trial.comparisons.iter().all(|output| output.vacuous == Some(Vacuity::Empty));
                    filled_sizes += usize::from(!is_empty || !self.evidence.can_have_elements);
                    self.evidence.trials.push(trial);
                }
                Outcome::Rejected(error) => {
                    let cause = error.message().lines().next().unwrap_or_default();
                    self.evidence.remarks.push(format!("skipped {shapes}: {cause}"));
                    first_rejection.get_or_insert(error);
                }
            }
            if filled_sizes == WANTED_SIZES || shapes.is_empty() {
                break;
            }
            tried_shapes.push(shapes);
        }
        let Some(error) = first_rejection.filter(|_| self.evidence.trials.len() == earlier_trials) else {
            return Ok(());
        };
        let kind = if error.kind() == ErrorKind::CheckFailed { ErrorKind::Usage } else { error.kind() };
        Err(error
            .context("cannot verify")
            .with_kind(kind)
            .hint(wording!["give inputs that the model accepts, with ", Term::Feed]))
    }

    /// `x [2, 3], y [2]`, of the inputs whose shapes are ours to choose.
    fn dynamic_shapes(&self, inputs: &[Tensor], fed: &[Option<Tensor>]) -> String {
        let is_cotangent =
            |port: &Port| self.request.differentiated.is_some_and(|source| source.is_cotangent(&port.key));
        let is_chosen = |port: &Port| is_dynamic(port) && !is_cotangent(port);
        let chosen =
            self.inputs.iter().zip(inputs).zip(fed).filter(|((port, _), fed)| fed.is_none() && is_chosen(port));
        chosen.map(|((port, input), _)| format!("{} {:?}", port.key, input.shape())).collect::<Vec<_>>().join(", ")
    }

    fn try_inputs_or_their_magnitudes(
        &self,
        source: String,
        inputs: &[Tensor],
        fed: &[Option<Tensor>],
    ) -> Result<Outcome> {
        let outcome = self.try_inputs(source, inputs)?;
        if let Outcome::Ran(trial) = &outcome
            && trial.holds()
            && trial.comparisons.iter().any(|output| output.vacuous == Some(Vacuity::AllNan))
            && let Outcome::Ran(again) =
                self.try_inputs(format!("{}, made positive", trial.inputs), &made_positive(inputs, fed))?
            && again.telling_outputs() > trial.telling_outputs()
        {
            return Ok(Outcome::Ran(again));
        }
        Ok(outcome)
    }

    fn try_inputs(&self, source: String, inputs: &[Tensor]) -> Result<Outcome> {
        let values = match self.run_model(inputs) {
            Ok(results) => results.into_iter().map(Some).collect(),
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error),
            Err(error) => return Ok(Outcome::Rejected(error)),
        };
        match self.trial(source, inputs, Expected { values, recorded: None }) {
            Err(error) if error.kind() == ErrorKind::CheckFailed && self.inputs.iter().any(is_dynamic) => {
                Ok(Outcome::Rejected(error))
            }
            trial => trial.map(Outcome::Ran),
        }
    }

    /// The outputs of the computation before passes and writing.
    ///
    /// A dynamic graph is imported for just these shapes, so that it shares no reasoning about sizes with the module.
    fn run_model(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let Converted { original, weights, state, .. } = self.converted;
        if let Some(source) = self.request.source.filter(|_| original.has_host_parts()) {
            return source.prepare(inputs, &mut vec![])?.run(inputs);
        }
        let Some(source) = self.request.source.filter(|_| state.is_empty() && self.inputs.iter().any(is_dynamic))
        else {
            let weights = weights.iter().map(|(_, value)| value);
            return original.run(&inputs.iter().chain(weights).cloned().collect::<Vec<_>>());
        };
        let given = keyed(self.inputs, inputs);
        let mut fitted = source.clone();
        for port in &mut fitted.inputs {
            if let Some(value) = given.get(&port.key) {
                Port::fit_all(std::slice::from_mut(port), std::slice::from_ref(value))?;
            }
        }
        fitted.convert()?.original.run(inputs)
    }

    fn trial(&self, source: String, inputs: &[Tensor], expected: Expected) -> Result<Trial> {
        self.check_shapes(inputs)?;
        let got = self.written.run(self.entry, self.inputs, self.outputs, inputs, None);
        let got = got.map_err(|error| error.context("running the written module"))?;
        if got.len() != expected.values.len() {
            bail!(Internal, "the written module has {} results, not {}", got.len(), expected.values.len());
        }
        let uncompared = self.outputs.iter().zip(&expected.values).filter(|(_, expected)| expected.is_none());
        let trial = Trial {
            inputs: source,
            comparisons: self.compare(&got, &expected.values),
            uncompared: uncompared.map(|(port, _)| port.key.clone()).collect(),
            recorded: expected.recorded,
        };
        let mut most_telling = self.most_telling.borrow_mut();
        if self.request.differentiated.is_some()
            && most_telling.as_ref().is_none_or(|(most, _)| *most < trial.telling_outputs())
        {
            *most_telling = Some((trial.telling_outputs(), inputs.to_vec()));
        }
        Ok(trial)
    }

    fn compare(&self, got: &[Tensor], expected: &[Option<Tensor>]) -> Vec<Comparison> {
        let options = self.request.options;
        if !self.request.is_quantized {
            return compare_all(self.outputs, got, expected, options.tolerance);
        }
        let by_norms = |((port, got), expected): ((&Port, &Tensor), &Option<Tensor>)| {
            let mut loss = Loss::default();
            loss.add(got, expected.as_ref()?);
            Some(loss.comparison(&port.key, options.max_error))
        };
        self.outputs.iter().zip(got).zip(expected).filter_map(by_norms).collect()
    }

    /// The values of a computation's inputs, among those of the module.
    fn inputs_of(&self, computation: &Computation, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let given = keyed(self.inputs, inputs);
        let fed: Vec<_> = computation.inputs.iter().map(|port| given.get(&port.key).cloned()).collect();
        // The module leaves out the strings that no output needs.
        complete_inputs(&computation.inputs, &fed, Some(self.request.options.seed), Sizes::default())
    }

    /// Gives the cotangents that are made up the shapes of their outputs.
    fn fit_cotangents(&self, inputs: &mut [Tensor], fed: &[Option<Tensor>]) -> Result<()> {
        let Some(source) = self.request.differentiated.filter(|_| self.inputs.iter().any(is_dynamic)) else {
            return Ok(());
        };
        let primal = source.primal();
        let own = self.inputs_of(&primal, inputs)?;
        let outputs = primal.prepare(&own, &mut vec![])?.run(&own)?;
        let position = |port: &Port| self.inputs.iter().position(|own| own.key == port.key);
        let is_fed = |port: &Port| position(port).is_none_or(|position| fed[position].is_some());
        for (input, value) in unfed_cotangents(source, is_fed, &outputs, Some(self.request.options.seed))? {
            position(&source.inputs[input]).into_iter().for_each(|position| inputs[position] = value.clone());
        }
        Ok(())
    }

    /// The module and the IR that it is held against share their gradients, so those need evidence of their own.
    fn check_gradients(&self) -> Result<Option<GradientCheck>> {
        let (Some(source), Some((_, inputs))) = (self.request.differentiated, self.most_telling.take()) else {
            return Ok(None);
        };
        let covers_the_gradients =
            |trial: &Trial| trial.recorded.is_some() && !trial.uncompared.iter().any(|key| source.is_gradient(key));
        if self.evidence.trials.iter().any(covers_the_gradients) {
            return Ok(None);
        }
        check_gradients(source, &self.inputs_of(source, &inputs)?, self.request.options.seed).map(Some)
    }
}
