//! Converting, in memory and to files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use tfinspect::files::{extension, write_whole};
use tfinspect::report::{Comparison, Evidence, GradientCheck, Quantization, Trial, Verdict};
use tfinspect::{
    CalibrationMethod, Compiler, ConvertOptions, ExportOptions, Format, Model, QuantizeMode, QuantizeOptions,
    Recording, VerifyOptions, WeightsFormat, WeightsOptions,
};

use crate::keywords::{Keywords, read};
use crate::messages::{reworded, usage_error, warn};
use crate::model::{Fields, Given, fields};
use crate::options::{Feed, custom_ops, feeds, gradients, selection, tags, tolerance};
use crate::tensor::Tensor;
use crate::work::call;

#[pyclass(frozen, module = "tfinspect._native")]
pub struct Module {
    inner: tfinspect::Module,
    /// Its weights are still in that model's files, which it must not replace.
    source: PathBuf,
}

impl Module {
    fn bytecode(&self, version: Option<&str>) -> tfinspect::Result<Vec<u8>> {
        let mut bytecode = vec![];
        self.inner.write_bytecode(version, &mut bytecode)?;
        Ok(bytecode)
    }
}

#[pymethods]
impl Module {
    fn to_text(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.inner.to_text())
    }

    fn to_bytecode<'py>(&self, py: Python<'py>, version: Option<&str>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &call(py, || self.bytecode(version))?))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let format = format_by_name(py, &path, "end it in .mlir or .mlirbc")?;
        call(py, || {
            let content =
                if format == Format::Text { self.inner.to_text()?.into_bytes() } else { self.bytecode(None)? };
            write_whole(&path, &content, &[&self.source])
        })
    }

    fn first_state(&self) -> BTreeMap<String, Tensor> {
        Tensor::all_outgoing(self.inner.first_state())
    }

    fn quantization<'py>(&self, py: Python<'py>) -> PyResult<Fields<'py>> {
        fields(py, &self.inner.quantization())
    }

    fn notes(&self) -> Vec<String> {
        self.inner.notes_in_detail().iter().map(|note| reworded(&note.wording)).collect()
    }

    #[getter]
    fn source(&self) -> &Path {
        &self.source
    }
}

fn format_by_name(py: Python<'_>, path: &Path, hint: &str) -> PyResult<Format> {
    match extension(path).as_str() {
        "mlir" | "txt" => Ok(Format::Text),
        "mlirbc" | "bc" => Ok(Format::Bytecode),
        _ => Err(usage_error(py, &format!("the name {} does not say what to write", path.display()), hint)),
    }
}

/// An option that would do nothing is refused, since its caller expects something of it.
fn refuse(keywords: &Keywords, is_idle: bool, message: &str, hint: &str) -> PyResult<()> {
    if is_idle { Err(usage_error(keywords.py(), message, hint)) } else { Ok(()) }
}

fn quantize_options(keywords: &Keywords) -> PyResult<Option<QuantizeOptions>> {
    const USUAL_PERCENTILE: f64 = 99.99;
    let modes =
        [("weights", QuantizeMode::Weights), ("dynamic", QuantizeMode::Dynamic), ("static", QuantizeMode::Static)];
    let mode = keywords.choice("quantize", &modes)?;
    let percentile: Option<f64> = keywords.take("percentile")?;
    let by_percentile = CalibrationMethod::Percentile(percentile.unwrap_or(USUAL_PERCENTILE));
    let methods = [
        ("min_max", CalibrationMethod::MinMax),
        ("average", CalibrationMethod::Average),
        ("percentile", by_percentile),
        ("mse", CalibrationMethod::Mse),
    ];
    let method = keywords.choice("calibration_method", &methods)?.or(percentile.map(|_| by_percentile));
    let is_percentile_idle = percentile.is_some() && !matches!(method, Some(CalibrationMethod::Percentile(_)));
    refuse(keywords, is_percentile_idle, "percentile= is for the method of that name", "drop calibration_method=")?;

    let mut options = QuantizeOptions::new(mode.unwrap_or_default());
    options.method = method.unwrap_or_default();
    options.calibration = feeds(keywords, "calibrate")?;
    options.samples = feeds(keywords, "samples")?;
    options.ranges = keywords.take("ranges")?;
    options.skip = keywords.list("quantize_skip")?;
    options.quantized_types = keywords.flag("quantized_types")?;
    let has_lists = !(options.calibration.is_empty() && options.samples.is_empty() && options.skip.is_empty());
    let has_others = has_lists || method.is_some() || options.ranges.is_some() || options.quantized_types;
    refuse(keywords, mode.is_none() && has_others, "some of these options are for quantizing", "add quantize=")?;
    Ok(mode.map(|_| options))
}

fn convert_options(keywords: &Keywords) -> PyResult<ConvertOptions> {
    let mut options = ConvertOptions::default();
    options.compiler = keywords.choice("compiler", &[("xla", Compiler::Xla), ("iree", Compiler::Iree)])?;
    options.no_dynamic_reshape = keywords.flag("no_dynamic_reshape")?;
    options.composites = keywords.flag("composites")?;
    options.explicit_state = keywords.flag("explicit_state")?;
    options.all_signatures = keywords.flag("all_signatures")?;
    options.custom_ops = custom_ops(keywords)?;
    options.gradients = gradients(keywords)?;
    options.quantize = quantize_options(keywords)?;
    Ok(options)
}

/// Recorded values, or a tolerance, ask for a verification by themselves.
fn verify_options(keywords: &Keywords) -> PyResult<Option<VerifyOptions>> {
    let is_wanted: Option<bool> = keywords.take("verify")?;
    let mut first = Recording::default();
    first.feeds = feeds(keywords, "feed")?;
    first.expect = keywords.take("expect")?.map(|Feed(values)| values);
    let others: Vec<(Feed, Feed)> = keywords.take("recordings")?.unwrap_or_default();
    let seed: Option<u64> = keywords.take("seed")?;
    let max_error = keywords.tolerance("max_error")?;

    let mut options = VerifyOptions::default();
    options.recordings.extend(Some(first).filter(|first| !first.feeds.is_empty() || first.expect.is_some()));
    options.recordings.extend(others.into_iter().map(|(Feed(feed), Feed(expect))| Recording::new(feed, expect)));
    options.tolerance = tolerance(keywords)?;
    options.seed = seed.unwrap_or(options.seed);
    options.max_error = max_error.unwrap_or(options.max_error);
    let has_limit = options.tolerance.rtol.or(options.tolerance.atol).or(max_error).is_some();
    let is_implied = !options.recordings.is_empty() || seed.is_some() || has_limit;
    refuse(
        keywords,
        is_implied && is_wanted == Some(false),
        "some of these options are for verifying",
        "drop verify=False",
    )?;
    Ok((is_implied || is_wanted == Some(true)).then_some(options))
}

fn export_options(keywords: &Keywords, path: &Path) -> PyResult<ExportOptions> {
    let formats = [
        ("text", Format::Text),
        ("bytecode", Format::Bytecode),
        ("saved_model", Format::SavedModel),
        ("split", Format::Split),
    ];
    let by_name = || format_by_name(keywords.py(), path, "end it in .mlir or .mlirbc, or give format=");
    let mut options = ExportOptions::default();
    options.format = keywords.choice("format", &formats)?.map_or_else(by_name, Ok)?;
    options.convert = convert_options(keywords)?;
    options.target_version =
        keywords.take::<String>("target_version")?.map(|text| keywords.parse(&text)).transpose()?;
    options.strip_locations = keywords.flag("strip_locations")?;
    options.elide_constants = keywords.flag("elide_constants")?;
    options.weights = keywords.take("weights")?;
    options.save_ranges = keywords.take("save_ranges")?;
    options.verify = verify_options(keywords)?;
    options.sync = keywords.flag("sync")?;
    let has_version = matches!(options.format, Format::Bytecode | Format::SavedModel);
    refuse(
        keywords,
        options.target_version.is_some() && !has_version,
        "only bytecode has a version",
        "drop target_version=",
    )?;
    let is_text = options.format == Format::Text;
    refuse(
        keywords,
        options.elide_constants && !is_text,
        "only text can leave constants out",
        "drop elide_constants=",
    )?;
    Ok(options)
}

pub fn convert(model: &Model, given: Given) -> PyResult<Module> {
    let (selection, options) = read(given, |keywords| Ok((selection(keywords)?, convert_options(keywords)?)))?;
    let inner = call(given.py(), || model.convert_with(&selection, &options))?;
    warn(given.py(), inner.notes_in_detail())?;
    Ok(Module { inner, source: model.path().to_owned() })
}

/// The fields of `reports.Export`, and below them those of its parts. The library's own do not serialise.
#[derive(Serialize)]
struct ExportFields<'r> {
    written: bool,
    verification: Option<VerificationFields<'r>>,
    quantization: &'r [Quantization],
    notes: Vec<String>,
}

#[derive(Serialize)]
struct VerificationFields<'r> {
    verdict: &'static str,
    lines: Vec<String>,
    evidence: Vec<EvidenceFields<'r>>,
}

#[derive(Serialize)]
struct EvidenceFields<'r> {
    name: &'r str,
    verdict: &'static str,
    has_recorded_outputs: bool,
    trials: Vec<TrialFields<'r>>,
    remarks: &'r [String],
    gradient_check: Option<&'r GradientCheck>,
}

#[derive(Serialize)]
struct TrialFields<'r> {
    inputs: &'r str,
    recorded: Option<&'r str>,
    comparisons: &'r [Comparison],
    uncompared: &'r [String],
}

fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Verified => "verified",
        Verdict::NothingToShow => "nothing_to_show",
        Verdict::Refuted => "refuted",
        _ => "inconclusive",
    }
}

fn trial_fields(trial: &Trial) -> TrialFields<'_> {
    let Trial { inputs, recorded, comparisons, uncompared, .. } = trial;
    TrialFields { inputs, recorded: recorded.as_deref(), comparisons, uncompared }
}

fn evidence_fields(evidence: &Evidence) -> EvidenceFields<'_> {
    EvidenceFields {
        name: &evidence.name,
        verdict: verdict_name(evidence.verdict()),
        has_recorded_outputs: evidence.has_recorded_outputs(),
        trials: evidence.trials.iter().map(trial_fields).collect(),
        remarks: &evidence.remarks,
        gradient_check: evidence.gradient_check.as_ref(),
    }
}

pub fn export<'py>(model: &Model, given: Given<'_, 'py>, path: &Path) -> PyResult<Fields<'py>> {
    let (selection, options) = read(given, |keywords| Ok((selection(keywords)?, export_options(keywords, path)?)))?;
    let export = call(given.py(), || model.export(&selection, path, &options))?;
    warn(given.py(), &export.notes)?;
    let verification = export.verification.as_ref().map(|verification| VerificationFields {
        verdict: verdict_name(verification.verdict()),
        lines: verification.lines().iter().map(reworded).collect(),
        evidence: verification.evidence.iter().map(evidence_fields).collect(),
    });
    let notes = export.notes.iter().map(|note| reworded(&note.wording)).collect();
    fields(
        given.py(),
        &ExportFields { written: export.is_written, verification, quantization: &export.quantization, notes },
    )
}

pub fn export_weights(model: &Model, given: Given, path: &Path) -> PyResult<()> {
    let py = given.py();
    let mut options = WeightsOptions::default();
    options.format = match extension(path).as_str() {
        "safetensors" => WeightsFormat::Safetensors,
        "npz" => WeightsFormat::Npz,
        _ => {
            let message = format!("the name {} does not say what to write", path.display());
            return Err(usage_error(py, &message, "end it in .safetensors or .npz"));
        }
    };
    let selection = read(given, |keywords| {
        options.sync = keywords.flag("sync")?;
        tags(keywords)
    })?;
    warn(py, &call(py, || model.export_weights(&selection, path, &options))?)
}
