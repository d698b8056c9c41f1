//! One run on inputs from files or a seed, whose outputs are saved, checked or timed.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::blame::naming_the_example;
use super::session::{Called, no_such_node};
use super::{Session, SessionOptions};
use crate::error::{Note, Result, Term};
use crate::fast::NodeTime;
use crate::model::{CORE_INPUT, CORE_OUTPUT, Computation, Port};
use crate::progress::Progress;
use crate::source::{self, File, Output};
use crate::tensor::Tensor;
use crate::tensor::files::{self, Values};
use crate::verify::{self, Bisection, Comparison, GradientCheck, Tolerance};

const SHOWN_VALUES: usize = 6;

/// What [`crate::Model::evaluate`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The engine, its limits, and the inner tensors to give.
    pub session: SessionOptions,
    /// The inputs.
    pub feeds: Vec<Values>,
    /// Make up the inputs that are not fed, from this seed.
    pub random_seed: Option<u64>,
    /// Compare the outputs with these. They need not cover all.
    pub expect: Option<Values>,
    /// For `expect` and `bisect`.
    pub tolerance: Tolerance,
    /// Find the first node whose value differs from the intermediates in this file. It takes the place of the taps.
    pub bisect: Option<PathBuf>,
    /// Compare [`SessionOptions::gradients`] with central differences, along directions from this seed. Cotangents that
    /// are not fed are made from it too.
    pub check_gradients: Option<u64>,
    /// Run this many more times, and report the median time.
    pub repeat: Option<NonZero<usize>>,
    /// Write the outputs and taps to this npz, safetensors, npy or JSON file, whole or not at all.
    pub output: Option<PathBuf>,
    /// For a split model: write what enters its core to such a file, by the core's keys.
    pub core_inputs: Option<PathBuf>,
    /// Likewise, what leaves it.
    pub core_outputs: Option<PathBuf>,
}

/// What a run gave.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// In the computation's order.
    pub outputs: Vec<OutputSample>,
    /// One for each output that has an expected value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparisons: Option<Vec<Comparison>>,
    /// Of the repeated runs, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub median_ms: Option<f64>,
    /// Where the last run spent its time, the slowest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Vec<NodeTime>>,
    /// How the inner tensors compare with recorded ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
    /// How the gradients compare with central differences.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gradient_check: Option<GradientCheck>,
    /// The whole outputs and taps.
    #[serde(skip)]
    pub values: BTreeMap<String, Tensor>,
    /// Where the run departs from the model.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// The type and the start of an output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputSample {
    /// Its key.
    pub key: String,
    /// Its element type.
    pub dtype: &'static str,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Its first few elements, as text.
    pub first_values: Vec<String>,
}

impl Run {
    /// Whether nothing differs from what was expected or recorded.
    pub fn matches(&self) -> bool {
        let bisects_clean = self.bisection.as_ref().is_none_or(|bisection| bisection.first_mismatch.is_none());
        bisects_clean
            && self.gradient_check.as_ref().is_none_or(GradientCheck::holds)
            && self.comparisons.iter().flatten().all(|comparison| comparison.matches)
    }
}

impl OutputSample {
    pub(super) fn new((port, value): (&Port, &Tensor)) -> Self {
        let first_values = (0..value.len().min(SHOWN_VALUES)).map(|index| value.show(index)).collect();
        Self { key: port.key.clone(), dtype: value.dtype().name(), shape: value.shape().to_vec(), first_values }
    }
}

/// Tensors that were recorded inside a graph, by name.
type Intermediates = Arc<BTreeMap<String, Tensor>>;

/// The report's own `notes` are left empty.
pub fn evaluate(mut computation: Computation, options: &RunOptions, notes: &mut Vec<Note>) -> Result<Run> {
    if options.check_gradients.is_some() && options.session.gradients.is_none() {
        return Err(
            error!(Usage, "there are no gradients to check").hint(wording!["choose some with ", Term::Gradients])
        );
    }
    let mut files = OutputFile::all(options, &computation)?;
    computation.gives_core_tensors = files.iter().any(|file| file.core_prefix.is_some());
    let recorded = options.bisect.as_deref().map(read_intermediates).transpose()?;
    let mut session_options = options.session.clone();
    if let Some(recorded) = recorded.clone() {
        session_options.taps.clear();
        let is_recorded =
            move |name: &str| recorded.contains_key(name) || recorded.contains_key(name.trim_end_matches(":0"));
        computation.probes.taps = Some(Arc::new(is_recorded));
    }
    let session = Session::new(computation, &session_options)?;
    let computation = session.computation();
    let fed = verify::read_inputs(&options.feeds, &computation.inputs, computation.signature())?;
    let inputs =
        session.complete_with_cotangents(fed, options.random_seed, options.random_seed.or(options.check_gradients))?;
    let expected =
        options.expect.as_ref().map(|values| verify::read_expected(values, &computation.outputs)).transpose()?;

    let called = session.call(&inputs).map_err(|error| naming_the_example(&session, &inputs, error));
    notes.extend(session.notes());
    let called = called?;
    if !session_options.taps.is_empty() && called.taps().next().is_none() {
        return Err(no_such_node());
    }
    let median_ms = options.repeat.map(|count| median_ms(count, &session, &inputs)).transpose()?;
    let profile = if options.session.profile { called.profile() } else { None };
    if options.session.profile && profile.is_none() {
        notes.push("the reference interpreter ran this module, so there is no profile".into());
    }
    let bisection = recorded.map(|recorded| bisect(computation, &called, &recorded, options)).transpose()?;
    let gradient_check =
        options.check_gradients.map(|seed| verify::check_gradients(computation, &inputs, seed)).transpose()?;

    options.session.watcher.tell(Progress::Finishing);
    let mut named = session.named(&called);
    let of_the_core = if computation.gives_core_tensors { named.split_off(computation.outputs.len()) } else { vec![] };
    for OutputFile { output, format, core_prefix } in &mut files {
        let with_prefix = |prefix| {
            of_the_core.iter().filter_map(|&(name, value)| Some((name.strip_prefix(prefix)?, value))).collect()
        };
        output
            .write(|out| files::write(*format, &core_prefix.map_or_else(|| named.clone(), with_prefix), out, notes))?;
    }
    files.into_iter().try_for_each(|file| file.output.commit())?;
    let compare =
        |expected: Vec<_>| verify::compare_all(&computation.outputs, &called.outputs, &expected, options.tolerance);
    Ok(Run {
        outputs: computation.outputs.iter().zip(&called.outputs).map(OutputSample::new).collect(),
        comparisons: expected.map(compare),
        median_ms,
        profile,
        bisection,
        gradient_check,
        values: named.into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect(),
        notes: Vec::new(),
    })
}

struct OutputFile {
    output: Output,
    format: files::Format,
    /// Of the taps that it gets in place of the outputs.
    core_prefix: Option<&'static str>,
}

impl OutputFile {
    fn all(options: &RunOptions, computation: &Computation) -> Result<Vec<Self>> {
        let wanted = [
            (&options.output, None),
            (&options.core_inputs, Some(CORE_INPUT)),
            (&options.core_outputs, Some(CORE_OUTPUT)),
        ];
        let mut all: Vec<Self> = vec![];
        let mut taken: Vec<&Path> = vec![];
        for (path, core_prefix) in wanted {
            let Some(path) = path else { continue };
            let output = Output::create(path, &options.inputs(computation))?;
            if taken.iter().any(|other| source::outputs_collide(other, path)) {
                return Err(error!(Usage, "two outputs would be one file").in_file(path).hint("give each its own"));
            }
            taken.push(path);
            all.push(Self { output, format: files::Format::of(path), core_prefix });
        }
        Ok(all)
    }
}

impl RunOptions {
    /// The files that the output may not replace.
    fn inputs<'a>(&'a self, computation: &'a Computation) -> Vec<&'a Path> {
        let mut paths: Vec<&Path> = self.feeds.iter().chain(&self.expect).flat_map(Values::paths).collect();
        paths.push(&computation.model.path);
        paths.extend(self.bisect.as_deref());
        paths.extend(self.session.custom_ops.library.as_deref());
        paths
    }
}

fn read_intermediates(path: &Path) -> Result<Intermediates> {
    Ok(Arc::new(files::read_named(&source::decompressed(File::open(path)?)?)?.into_iter().collect()))
}

fn bisect(
    computation: &Computation,
    called: &Called,
    recorded: &Intermediates,
    options: &RunOptions,
) -> Result<Bisection> {
    let graph = computation.graph().ok_or_else(|| error!(Internal, "only a TensorFlow graph has taps"))?;
    let computed: Vec<_> = called.taps().collect();
    let found = verify::bisect(graph, &computation.anchors, &computed, recorded, options.tolerance);
    found.map_err(|error| error.in_file(options.bisect.clone().unwrap_or_default()))
}

fn median_ms(count: NonZero<usize>, session: &Session, inputs: &[Tensor]) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..count.get() {
        let start = Instant::now();
        session.call(inputs)?;
        times.push(start.elapsed());
    }
    times.sort();
    let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
    Ok(median.as_secs_f64() * 1000.0)
}
