//! Sessions, and the runs that give a report.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use tfinspect::{CalibrationOptions, Engine, Model, RunOptions, SamplesOptions, SessionOptions, TensorSpec};

use crate::keywords::{Keywords, read};
use crate::messages::warn;
use crate::model::{Fields, Given, fields};
use crate::options::{Feed, custom_ops, feeds, gradients, selection, tolerance};
use crate::tensor::Tensor;
use crate::work::call;

/// The dtype and the shape, by key.
type Specs = BTreeMap<String, (String, Option<Vec<Option<i64>>>)>;

#[pyclass(frozen, module = "tfinspect._native")]
pub struct Session {
    inner: tfinspect::Session,
    /// How many of its notes have been given as warnings.
    warned: AtomicUsize,
}

fn specs(specs: BTreeMap<String, TensorSpec>) -> Specs {
    specs.into_iter().map(|(key, spec)| (key, (spec.dtype, spec.shape))).collect()
}

#[pymethods]
impl Session {
    fn run(&self, py: Python<'_>, feed: Feed) -> PyResult<BTreeMap<String, Tensor>> {
        let outputs = call(py, || Ok(Tensor::all_outgoing(&self.inner.feed(&[feed.0])?)))?;
        let notes = self.inner.notes();
        warn(py, notes.get(self.warned.fetch_max(notes.len(), Relaxed)..).unwrap_or_default())?;
        Ok(outputs)
    }

    fn inputs(&self) -> Specs {
        specs(self.inner.inputs())
    }

    fn outputs(&self) -> Specs {
        specs(self.inner.outputs())
    }

    fn variables(&self) -> BTreeMap<String, Tensor> {
        Tensor::all_outgoing(&self.inner.variables())
    }

    fn reset_variables(&self) {
        self.inner.reset_variables();
    }
}

fn engine_options(keywords: &Keywords) -> PyResult<SessionOptions> {
    let mut options = SessionOptions::default();
    options.engine =
        keywords.choice("engine", &[("fast", Engine::Fast), ("reference", Engine::Reference)])?.unwrap_or_default();
    options.max_memory = keywords.take("max_memory")?;
    options.taps = keywords.list("taps")?;
    options.trap_nan = keywords.flag("trap_nan")?;
    options.custom_ops = custom_ops(keywords)?;
    options.gradients = gradients(keywords)?;
    Ok(options)
}

pub fn session(model: &Model, given: Given) -> PyResult<Session> {
    let (selection, options) = read(given, |keywords| {
        let mut options = engine_options(keywords)?;
        options.keep_variables = keywords.flag("keep_variables")?;
        options.most_plans = keywords.take("most_plans")?.unwrap_or(options.most_plans);
        Ok((selection(keywords)?, options))
    })?;
    Ok(Session { inner: call(given.py(), || model.session(&selection, &options))?, warned: AtomicUsize::new(0) })
}

/// The report, whether all matches, and the whole outputs.
pub fn evaluate<'py>(model: &Model, given: Given<'_, 'py>) -> PyResult<(Fields<'py>, bool, BTreeMap<String, Tensor>)> {
    let (selection, options) = read(given, |keywords| {
        let mut options = RunOptions::default();
        options.session = engine_options(keywords)?;
        options.session.profile = keywords.flag("profile")?;
        options.feeds = feeds(keywords, "feed")?;
        options.random_seed = keywords.take("random_seed")?;
        options.expect = keywords.take("expect")?.map(|Feed(values)| values);
        options.tolerance = tolerance(keywords)?;
        options.bisect = keywords.take("bisect")?;
        options.check_gradients = keywords.flag("check_gradients")?.then_some(options.random_seed.unwrap_or(0));
        options.repeat = keywords.take("repeat")?;
        options.output = keywords.take("output")?;
        options.core_inputs = keywords.take("core_inputs")?;
        options.core_outputs = keywords.take("core_outputs")?;
        Ok((selection(keywords)?, options))
    })?;
    let report = call(given.py(), || model.evaluate(&selection, &options))?;
    warn(given.py(), &report.notes)?;
    Ok((fields(given.py(), &report)?, report.matches(), Tensor::all_outgoing(&report.values)))
}

pub fn run_samples<'py>(model: &Model, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
    let (selection, options) = read(given, |keywords| {
        let mut options = SamplesOptions::default();
        options.session = engine_options(keywords)?;
        options.samples = keywords.list("samples")?;
        options.feeds = feeds(keywords, "feed")?;
        options.random_seed = keywords.take("random_seed")?;
        options.batch_size = keywords.take("batch_size")?.unwrap_or(options.batch_size);
        options.output = keywords.take("output")?;
        Ok((selection(keywords)?, options))
    })?;
    let report = call(given.py(), || model.run_samples(&selection, &options))?;
    warn(given.py(), &report.notes)?;
    fields(given.py(), &report)
}

pub fn calibrate<'py>(model: &Model, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
    let (selection, options) = read(given, |keywords| {
        let mut options = CalibrationOptions::default();
        options.session = engine_options(keywords)?;
        options.samples = feeds(keywords, "samples")?;
        options.feeds = feeds(keywords, "feed")?;
        options.random_seed = keywords.take("random_seed")?;
        options.bins = keywords.take("bins")?.unwrap_or(options.bins);
        Ok((selection(keywords)?, options))
    })?;
    let report = call(given.py(), || model.calibrate(&selection, &options))?;
    warn(given.py(), &report.notes)?;
    fields(given.py(), &report)
}
