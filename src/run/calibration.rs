//! The range and histogram of each tensor over many runs, as quantization needs them.

use std::num::NonZero;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::dataset::{files_at, for_each_sample, with_shared};
use super::session::{first_of_each_name, no_such_node};
use super::{Session, SessionOptions};
use crate::error::{Note, Result};
use crate::model::Computation;
use crate::tensor::files::Values;
use crate::tensor::{DType, Tensor};
use crate::verify;

/// What [`crate::Model::calibrate`] does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CalibrationOptions {
    /// Its taps choose the tensors; without any, all are taken.
    pub session: SessionOptions,
    /// The inputs of each run. A folder stands for its files, and JSON Lines and TFRecord files for their examples.
    /// Without any there is one run.
    pub samples: Vec<Values>,
    /// The inputs that all runs share.
    pub feeds: Vec<Values>,
    /// Make up the inputs that are not fed, from this seed.
    pub random_seed: Option<u64>,
    /// Of each histogram, 128 by default.
    pub bins: NonZero<u16>,
}

impl Default for CalibrationOptions {
    fn default() -> Self {
        const BINS: NonZero<u16> = NonZero::new(128).unwrap();
        Self { session: SessionOptions::default(), samples: vec![], feeds: vec![], random_seed: None, bins: BINS }
    }
}

/// The values that a graph's inner tensors took over some runs.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// How many samples were run.
    pub runs: usize,
    /// In the order of computation.
    pub stats: Vec<TensorStats>,
    /// Where the runs depart from the model.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// The values that one tensor took.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TensorStats {
    /// `node:port`.
    pub tensor: String,
    /// Over all runs.
    pub elements: u64,
    /// The NaNs and infinities among them.
    pub non_finite: u64,
    /// The least finite element, if there is one.
    pub min: Option<f64>,
    /// The greatest.
    pub max: Option<f64>,
    /// Counts in equal bins from `min` to `max`.
    pub histogram: Vec<u64>,
}

/// Runs every sample twice, since the bins can be laid out only once the range is known. The report's own `notes` are
/// left empty.
pub fn calibrate(computation: Computation, options: &CalibrationOptions, notes: &mut Vec<Note>) -> Result<Calibration> {
    options.session.refuse_gradients()?;
    let mut session_options = options.session.clone();
    if session_options.taps.is_empty() {
        session_options.taps.push("*".into());
    }
    let session = Session::new(computation, &session_options)?;
    let samples = Samples::new(&session, options)?;

    let mut stats: Vec<TensorStats> = Vec::new();
    let mut positions = FxHashMap::default();
    let first_pass = samples.visit_taps(|name, value| {
        let position = *positions.entry(name.to_owned()).or_insert_with(|| {
            stats.push(TensorStats { tensor: name.to_owned(), ..TensorStats::default() });
            stats.len() - 1
        });
        stats[position].widen(value);
    });
    notes.extend(session.notes());
    let runs = first_pass?;
    if stats.is_empty() {
        return Err(no_such_node());
    }
    session.reset_variables();
    samples.visit_taps(|name, value| {
        if let Some(&position) = positions.get(name) {
            stats[position].count(value, options.bins.get().into());
        }
    })?;
    Ok(Calibration { runs, stats, notes: Vec::new() })
}

enum Sample {
    /// Read again for each pass, so that memory does not grow with the samples.
    File(PathBuf),
    /// Tensors, or a feed from a pipe, which can be read only once.
    Read(Vec<Option<Tensor>>),
}

struct Samples<'a> {
    session: &'a Session,
    shared: Vec<Option<Tensor>>,
    samples: Vec<Sample>,
    seed: Option<u64>,
}

impl<'a> Samples<'a> {
    fn new(session: &'a Session, options: &CalibrationOptions) -> Result<Self> {
        let computation = session.computation();
        let shared = verify::read_inputs(&options.feeds, &computation.inputs, computation.signature())?;
        let mut all = Self { session, shared, samples: Vec::new(), seed: options.random_seed };
        for values in &options.samples {
            match values {
                Values::File(path) if path.is_dir() || path.is_file() || !path.exists() => {
                    all.samples.extend(files_at(path)?.into_iter().map(Sample::File))
                }
                _ => all.samples.push(Sample::Read(all.read(values)?)),
            }
        }
        if all.samples.is_empty() {
            all.samples.push(Sample::Read(vec![None; all.shared.len()]));
        }
        Ok(all)
    }

    fn read(&self, sample: &Values) -> Result<Vec<Option<Tensor>>> {
        let computation = self.session.computation();
        verify::read_inputs(std::slice::from_ref(sample), &computation.inputs, computation.signature())
    }

    /// Gives the number of runs.
    fn visit_taps(&self, mut visit: impl FnMut(&str, &Tensor)) -> Result<usize> {
        let computation = self.session.computation();
        let mut runs = 0;
        let mut run = |own: Vec<Option<Tensor>>| {
            let inputs = self.session.complete(with_shared(own, &self.shared, &computation.inputs)?, self.seed);
            let called = self.session.call(&inputs.map_err(|error| error.in_file(&computation.model.path))?)?;
            let taps = first_of_each_name(called.taps());
            taps.into_iter()
                .filter(|(_, value)| value.dtype() != DType::String)
                .for_each(|(name, value)| visit(name, value));
            runs += 1;
            Ok(())
        };
        for sample in &self.samples {
            match sample {
                Sample::File(file) => {
                    for_each_sample(file, &computation.inputs, computation.signature(), &mut |sample| run(sample.fed))?
                }
                Sample::Read(fed) => run(fed.clone())?,
            }
        }
        Ok(runs)
    }
}

impl TensorStats {
    fn widen(&mut self, value: &Tensor) {
        let mut finite = value.to_floats();
        finite.retain(|x| x.is_finite());
        self.elements += value.len() as u64;
        self.non_finite += (value.len() - finite.len()) as u64;
        self.min = finite.iter().copied().chain(self.min).reduce(f64::min);
        self.max = finite.iter().copied().chain(self.max).reduce(f64::max);
    }

    fn count(&mut self, value: &Tensor, bins: usize) {
        let (Some(min), Some(max)) = (self.min, self.max) else { return };
        self.histogram.resize(bins, 0);
        for x in value.to_floats().into_iter().filter(|x| x.is_finite()) {
            // Halving keeps the widest range of doubles finite.
            let share = (x / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0);
            self.histogram[((share * bins as f64) as usize).min(bins - 1)] += 1;
        }
    }
}
