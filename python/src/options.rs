//! The library's options that several calls share, from keyword arguments. `tfinspect/options.py` documents them.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfinspect::{CustomOps, Gradients, Selection, Tolerance, Values};

use crate::keywords::Keywords;
use crate::tensor::Tensor;

/// A file of tensors, or tensors by key.
pub struct Feed(pub Values);

impl<'py> FromPyObject<'_, 'py> for Feed {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(dict) = value.cast::<PyDict>() else { return Ok(Self(Values::File(value.extract::<PathBuf>()?))) };
        let entry = |(key, tensor): (Bound<PyAny>, Bound<PyAny>)| {
            Ok((key.extract()?, tensor.cast::<Tensor>()?.get().0.clone()))
        };
        Ok(Self(Values::Tensors(dict.iter().map(entry).collect::<PyResult<_>>()?)))
    }
}

pub fn feeds(keywords: &Keywords, name: &str) -> PyResult<Vec<Values>> {
    Ok(keywords.list(name)?.into_iter().map(|Feed(values)| values).collect())
}

#[derive(FromPyObject)]
enum Size {
    Fixed(i64),
    Named(String),
}

pub fn tags(keywords: &Keywords) -> PyResult<Selection> {
    Ok(keywords.one_or_more::<String>("tags")?.into_iter().fold(Selection::new(), Selection::tags))
}

pub fn selection(keywords: &Keywords) -> PyResult<Selection> {
    let mut selection = tags(keywords)?;
    selection = keywords.take::<String>("signature")?.into_iter().fold(selection, Selection::signature);
    selection = keywords.one_or_more::<String>("inputs")?.into_iter().fold(selection, Selection::inputs);
    selection = keywords.one_or_more::<String>("outputs")?.into_iter().fold(selection, Selection::outputs);
    for (key, sizes) in keywords.items::<Vec<Option<Size>>>("shapes")? {
        let written = |size: Option<Size>| match size {
            Some(Size::Fixed(size)) => size.to_string(),
            Some(Size::Named(name)) => name,
            None => "?".into(),
        };
        let sizes: Vec<String> = sizes.into_iter().map(written).collect();
        selection = selection.shape_request(keywords.parse(&format!("{key}={}", sizes.join(",")))?);
    }
    Ok(selection)
}

pub fn custom_ops(keywords: &Keywords) -> PyResult<CustomOps> {
    let mut options = CustomOps::default();
    options.library = keywords.take("op_library")?;
    options.keep_as_custom_calls = keywords.flag("keep_unknown_ops")?;
    for (name, types) in keywords.items::<String>("result_types")? {
        options.result_types.push(keywords.parse(&format!("{name}={types}"))?);
    }
    Ok(options)
}

pub fn gradients(keywords: &Keywords) -> PyResult<Option<Gradients>> {
    keywords.choice(
        "gradients",
        &[("inputs", Gradients::Inputs), ("variables", Gradients::Variables), ("all", Gradients::All)],
    )
}

pub fn tolerance(keywords: &Keywords) -> PyResult<Tolerance> {
    Ok(Tolerance::new(keywords.tolerance("rtol")?, keywords.tolerance("atol")?))
}
