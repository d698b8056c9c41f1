//! Reading keyword arguments. One that is `None` counts as not given, and one that nothing reads is an error.

use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use tfinspect::Tolerance;

use crate::messages::{exception, usage_error};

pub struct Keywords<'py>(Bound<'py, PyDict>);

/// Gives what `read` makes of the keywords, if it has read them all.
pub fn read<'py, T>(given: &Bound<'py, PyDict>, read: impl FnOnce(&Keywords<'py>) -> PyResult<T>) -> PyResult<T> {
    let keywords = Keywords(given.copy()?);
    let value = read(&keywords)?;
    match keywords.0.keys().iter().next() {
        Some(name) => Err(PyTypeError::new_err(format!("unexpected keyword argument {}", name.repr()?))),
        None => Ok(value),
    }
}

impl<'py> Keywords<'py> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    fn take_object(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let value = self.0.get_item(name)?;
        if value.is_some() {
            self.0.del_item(name)?;
        }
        Ok(value.filter(|value| !value.is_none()))
    }

    pub fn extract<T: FromPyObjectOwned<'py>>(&self, name: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
        value.extract::<T>().map_err(|cause| {
            let cause: PyErr = cause.into();
            PyErr::from_type(cause.get_type(self.py()), format!("{name}=: {}", cause.value(self.py())))
        })
    }

    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.take_object(name)?.map(|value| self.extract(name, &value)).transpose()
    }

    pub fn flag(&self, name: &str) -> PyResult<bool> {
        Ok(self.take(name)?.unwrap_or(false))
    }

    /// A list or a tuple of items, or one item by itself.
    pub fn one_or_more<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<Vec<T>>> {
        let items =
            |value: Bound<'py, PyAny>| match value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
                true => value.try_iter()?.map(|item| self.extract(name, &item?)).collect(),
                false => Ok(vec![self.extract(name, &value)?]),
            };
        self.take_object(name)?.map(items).transpose()
    }

    pub fn list<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Vec<T>> {
        Ok(self.one_or_more(name)?.unwrap_or_default())
    }

    /// The items of a dict, in its order.
    pub fn items<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Vec<(String, T)>> {
        let dict: Option<Bound<PyDict>> = self.take(name)?;
        dict.iter()
            .flat_map(|dict| dict.iter())
            .map(|(key, value)| Ok((self.extract(name, &key)?, self.extract(name, &value)?)))
            .collect()
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        let Some(given) = self.take::<String>(name)? else { return Ok(None) };
        let found = choices.iter().find(|(own, _)| *own == given).map(|(_, value)| Some(*value));
        found.ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(own, _)| *own).collect();
            usage_error(
                self.py(),
                &format!("{name}= cannot be {given:?}"),
                &format!("choose from: {}", names.join(", ")),
            )
        })
    }

    /// A number that one of the library's parsers accepts.
    pub fn number(&self, name: &str, parse: fn(&str) -> Result<f64, &'static str>) -> PyResult<Option<f64>> {
        let checked = |number: f64| {
            parse(&number.to_string())
                .map_err(|advice| usage_error(self.py(), &format!("{name}= cannot be {number}"), advice))
        };
        self.take(name)?.map(checked).transpose()
    }

    pub fn tolerance(&self, name: &str) -> PyResult<Option<f64>> {
        self.number(name, Tolerance::parse)
    }

    pub fn parse<T: FromStr<Err = tfinspect::Error>>(&self, text: &str) -> PyResult<T> {
        text.parse().map_err(|error| exception(self.py(), &error))
    }
}
