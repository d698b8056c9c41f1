//! Comparing two models.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfinspect::report::Diff;
use tfinspect::{DiffInputs, DiffOptions, DiffSide, Policy, compare};

use crate::keywords::{Keywords, read};
use crate::messages::{exception, reword_notes, usage_error, warn};
use crate::model::{Fields, Given, Model, fields};
use crate::options::{feeds, selection};
use crate::work::call;

/// A report with its two sides, from which the page's graph is made if it is asked for.
#[pyclass(frozen, module = "tfinspect._native")]
pub struct Comparison {
    older: DiffSide,
    newer: DiffSide,
    options: DiffOptions,
    report: Diff,
}

fn side(given: &Bound<PyAny>, platform: Option<&str>) -> PyResult<DiffSide> {
    if let Ok(model) = given.cast::<Model>() {
        return Ok(DiffSide::from(&model.get().0));
    }
    let path: PathBuf = given.extract()?;
    let side = call(given.py(), || DiffSide::open(path, platform))?;
    warn(given.py(), side.notes())?;
    Ok(side)
}

fn policy(keywords: &Keywords) -> PyResult<Policy> {
    let mut policy = Policy::default();
    policy.fail_on =
        keywords.list::<String>("fail_on")?.iter().map(|word| keywords.parse(word)).collect::<PyResult<_>>()?;
    policy.ignore = keywords.list("ignore")?;
    policy.atol = keywords.tolerance("atol")?;
    policy.rtol = keywords.tolerance("rtol")?;
    policy.weight_atol = keywords.tolerance("weight_atol")?;
    policy.weight_rtol = keywords.tolerance("weight_rtol")?;
    policy.output_atol = keywords.tolerance("output_atol")?;
    policy.output_rtol = keywords.tolerance("output_rtol")?;
    policy.min_agreement = keywords.number("min_agreement", Policy::parse_share)?;
    policy.serving_only = keywords.flag("serving_only")?;
    for limit in keywords.list::<Bound<PyAny>>("max_drift")? {
        let written = match limit.cast::<PyDict>() {
            Ok(limits) => limits.iter().map(|(pattern, most)| format!("{pattern}={most}")).collect(),
            Err(_) => vec![limit.to_string()],
        };
        for text in written {
            policy.max_drift.push(keywords.parse(&text)?);
        }
    }
    let file = keywords.take::<PathBuf>("policy")?.map(Policy::read).transpose();
    Ok(file.map_err(|error| exception(keywords.py(), &error))?.unwrap_or_default().overridden_by(policy))
}

/// Inputs of any kind ask for a run by themselves.
fn run_inputs(keywords: &Keywords) -> PyResult<Option<DiffInputs>> {
    let is_wanted: Option<bool> = keywords.take("run")?;
    let seed: Option<u64> = keywords.take("seed")?;
    let samples = keywords.one_or_more("samples")?;
    if samples.as_ref().is_some_and(Vec::is_empty) {
        return Err(usage_error(
            keywords.py(),
            "samples= is empty",
            "give a file of examples, or run=True for random inputs",
        ));
    }
    let mut inputs = DiffInputs::default();
    inputs.feeds = feeds(keywords, "feed")?;
    inputs.samples = samples.unwrap_or_default();
    inputs.batch_size = keywords.take("batch_size")?;
    inputs.seed = seed.unwrap_or(0);
    let is_implied = !inputs.feeds.is_empty() || !inputs.samples.is_empty() || seed.is_some();
    if is_implied && is_wanted == Some(false) {
        return Err(usage_error(keywords.py(), "some of these options are for a run", "drop run=False"));
    }
    Ok((is_implied || is_wanted == Some(true)).then_some(inputs))
}

#[pymethods]
impl Comparison {
    #[new]
    fn new(older: &Bound<PyAny>, newer: &Bound<PyAny>, given: Given) -> PyResult<Self> {
        let py = given.py();
        let is_given =
            |name: &&str| given.get_item(name).is_ok_and(|value| value.is_some_and(|value| !value.is_none()));
        let for_a_run = ["inputs", "outputs", "shapes", "platform", "batch_size"].into_iter().find(is_given);
        let mut options = DiffOptions::default();
        let platform: Option<String> = read(given, |keywords| {
            options.policy = policy(keywords)?;
            options.selection = selection(keywords)?;
            options.run = run_inputs(keywords)?;
            keywords.take("platform")
        })?;
        if let (Some(name), None) = (for_a_run, &options.run) {
            return Err(usage_error(py, &format!("{name}= applies to a run"), "add run=True"));
        }
        let older = side(older, platform.as_deref())?;
        let newer = side(newer, platform.as_deref())?;
        let mut report = call(py, || compare(&older, &newer, &options))?;
        reword_notes(&mut report.notes);
        warn(py, &report.notes)?;
        Ok(Self { older, newer, options, report })
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Fields<'py>> {
        fields(py, &self.report)
    }

    /// The exception for a policy that depends on something which could not be compared.
    fn unanswered(&self, py: Python<'_>) -> Option<PyErr> {
        self.report.unanswered.as_ref().map(|error| exception(py, error))
    }

    fn verdict(&self) -> String {
        self.report.verdict()
    }

    fn to_markdown(&self) -> String {
        self.report.to_markdown()
    }

    fn to_html(&self, py: Python<'_>) -> PyResult<String> {
        // The graph needs no run, and so no verdict that depends on one.
        let mut options = self.options.clone();
        options.marks_graph = true;
        options.run = None;
        options.policy.fail_on.clear();
        options.policy.min_agreement = None;
        call(py, || {
            let mut report = self.report.clone();
            report.graph = compare(&self.older, &self.newer, &options)?.graph;
            report.graph.iter_mut().for_each(|graph| reword_notes(&mut graph.notes));
            Ok(report.to_html())
        })
    }
}
