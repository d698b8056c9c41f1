//! An opened model, and the reports about it. Running and converting have files of their own.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::pythonize;
use serde::Serialize;
use tfinspect::{Selection, VariablesOptions};

use crate::keywords::{Keywords, read};
use crate::messages::{reword_notes, warn};
use crate::options::{selection, tags};
use crate::tensor::Tensor;
use crate::work::call;

/// A report as the dicts and lists of its JSON.
pub type Fields<'py> = Bound<'py, PyAny>;
pub type Given<'a, 'py> = &'a Bound<'py, PyDict>;
type Depth = Option<NonZero<usize>>;

#[pyclass(frozen, module = "tfinspect._native")]
pub struct Model(pub tfinspect::Model);

pub fn fields<'py>(py: Python<'py>, report: &impl Serialize) -> PyResult<Fields<'py>> {
    Ok(pythonize(py, report)?)
}

/// Asks about the MetaGraph or the computation that `choose` makes of the keywords.
fn ask<T: Send>(
    given: Given,
    choose: fn(&Keywords) -> PyResult<Selection>,
    question: impl FnOnce(&Selection) -> tfinspect::Result<T> + Send,
) -> PyResult<T> {
    let selection = read(given, choose)?;
    call(given.py(), || question(&selection))
}

#[pymethods]
impl Model {
    #[new]
    fn open(py: Python<'_>, path: PathBuf, platform: Option<&str>) -> PyResult<Self> {
        let model = call(py, || tfinspect::Model::open_for(path, platform))?;
        warn(py, model.notes())?;
        Ok(Self(model))
    }

    #[getter]
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn summary<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        fields(given.py(), &ask(given, tags, |selection| self.0.summary(selection))?)
    }

    fn signatures<'py>(&self, py: Python<'py>) -> PyResult<Fields<'py>> {
        fields(py, &call(py, || self.0.signatures_in_detail())?)
    }

    fn variables<'py>(&self, given: Given<'_, 'py>, patterns: Vec<String>, stats: bool) -> PyResult<Fields<'py>> {
        let mut options = VariablesOptions::default();
        options.filter = patterns;
        options.stats = stats;
        fields(given.py(), &ask(given, tags, |selection| self.0.variables(selection, &options))?)
    }

    fn weights(&self, py: Python<'_>) -> PyResult<BTreeMap<String, Tensor>> {
        call(py, || Ok(Tensor::all_outgoing(&self.0.weights()?)))
    }

    fn weight(&self, given: Given, name: &str) -> PyResult<Tensor> {
        ask(given, tags, |selection| Ok(Tensor::outgoing(&self.0.weight(selection, name)?)))
    }

    fn tables<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        fields(given.py(), &ask(given, tags, |selection| self.0.tables(selection))?.tables)
    }

    fn table(&self, given: Given, name: &str) -> PyResult<(Tensor, Tensor)> {
        let (keys, values) = ask(given, tags, |selection| self.0.table(selection, name))?;
        Ok((Tensor::outgoing(&keys), Tensor::outgoing(&values)))
    }

    fn ops<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        fields(given.py(), &ask(given, selection, |selection| self.0.ops(selection))?.ops)
    }

    fn all_ops<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        fields(given.py(), &ask(given, tags, |selection| self.0.all_ops(selection))?.ops)
    }

    /// Each with its bytes.
    fn modules<'py>(&self, given: Given<'_, 'py>) -> PyResult<Vec<(Fields<'py>, Bound<'py, PyBytes>)>> {
        let py = given.py();
        let modules = ask(given, tags, |selection| self.0.modules(selection))?.modules;
        modules.iter().map(|module| Ok((fields(py, module)?, PyBytes::new(py, &module.data)))).collect()
    }

    fn functions<'py>(&self, given: Given<'_, 'py>, depth: Depth) -> PyResult<Fields<'py>> {
        fields(given.py(), &ask(given, selection, |selection| self.0.tree(selection, depth))?.functions)
    }

    fn layers<'py>(&self, given: Given<'_, 'py>, depth: Depth) -> PyResult<Fields<'py>> {
        let mut report = ask(given, selection, |selection| self.0.layers(selection, depth))?;
        reword_notes(&mut report.notes);
        warn(given.py(), &report.notes)?;
        fields(given.py(), &report)
    }

    fn cost<'py>(&self, given: Given<'_, 'py>, depth: Depth) -> PyResult<Fields<'py>> {
        let mut report = ask(given, selection, |selection| self.0.cost(selection, depth))?;
        reword_notes(&mut report.notes);
        warn(given.py(), &report.notes)?;
        fields(given.py(), &report)
    }

    /// With whether it passes.
    fn audit<'py>(&self, py: Python<'py>, allowed: Vec<String>) -> PyResult<(Fields<'py>, bool)> {
        let report = call(py, || self.0.audit())?.allowing(&allowed);
        Ok((fields(py, &report)?, report.passes()))
    }

    fn check<'py>(&self, py: Python<'py>) -> PyResult<Fields<'py>> {
        fields(py, &call(py, || self.0.check())?)
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.0.snapshot())
    }

    fn html(&self, given: Given) -> PyResult<String> {
        ask(given, selection, |selection| {
            let mut viewer = self.0.viewer(selection)?;
            reword_notes(&mut viewer.notes);
            Ok(viewer.to_html())
        })
    }

    fn svg(&self, given: Given, depth: Depth) -> PyResult<String> {
        ask(given, selection, |selection| self.0.scopes(selection, depth)?.to_svg())
    }

    fn dot(&self, given: Given, depth: Depth) -> PyResult<String> {
        ask(given, selection, |selection| Ok(self.0.scopes(selection, depth)?.to_dot()))
    }

    fn session(&self, given: Given) -> PyResult<crate::running::Session> {
        crate::running::session(&self.0, given)
    }

    fn evaluate<'py>(&self, given: Given<'_, 'py>) -> PyResult<(Fields<'py>, bool, BTreeMap<String, Tensor>)> {
        crate::running::evaluate(&self.0, given)
    }

    fn run_samples<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        crate::running::run_samples(&self.0, given)
    }

    fn calibrate<'py>(&self, given: Given<'_, 'py>) -> PyResult<Fields<'py>> {
        crate::running::calibrate(&self.0, given)
    }

    fn convert(&self, given: Given) -> PyResult<crate::conversion::Module> {
        crate::conversion::convert(&self.0, given)
    }

    fn export<'py>(&self, given: Given<'_, 'py>, path: PathBuf) -> PyResult<Fields<'py>> {
        crate::conversion::export(&self.0, given, &path)
    }

    fn export_weights(&self, given: Given, path: PathBuf) -> PyResult<()> {
        crate::conversion::export_weights(&self.0, given, &path)
    }
}
