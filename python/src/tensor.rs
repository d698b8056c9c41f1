//! Tensors on their way to and from NumPy. `tfinspect/_arrays.py` is the other half.

use std::collections::BTreeMap;

use bytes::Bytes;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use tfinspect::DType;

use crate::messages::{exception, usage_error};

#[pyclass(frozen, module = "tfinspect._native")]
pub struct Tensor(pub tfinspect::Tensor);

impl Tensor {
    /// One that NumPy has a type for.
    pub fn outgoing(tensor: &tfinspect::Tensor) -> Self {
        Self(tensor.widened_for_numpy())
    }

    pub fn all_outgoing(tensors: &BTreeMap<String, tfinspect::Tensor>) -> BTreeMap<String, Self> {
        tensors.iter().map(|(key, tensor)| (key.clone(), Self::outgoing(tensor))).collect()
    }
}

#[pymethods]
impl Tensor {
    /// Takes `bytes`, and not an array's own memory, which another thread could change during a call.
    #[staticmethod]
    fn of_numbers(py: Python<'_>, dtype: &str, shape: Vec<usize>, data: PyBackedBytes) -> PyResult<Self> {
        let known = DType::from_name(dtype).filter(|&known| known != DType::String);
        let known = known
            .ok_or_else(|| usage_error(py, &format!("no tensor holds {dtype}"), "convert the array with .astype"))?;
        tfinspect::Tensor::new(known, shape, Bytes::from_owner(data)).map(Self).map_err(|error| exception(py, &error))
    }

    #[staticmethod]
    fn of_strings(py: Python<'_>, shape: Vec<usize>, strings: Vec<PyBackedBytes>) -> PyResult<Self> {
        tfinspect::Tensor::from_strings(shape, strings).map(Self).map_err(|error| exception(py, &error))
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// Of the elements, which stay there and do not change for as long as this object lives.
    #[getter]
    fn address(&self) -> usize {
        self.0.as_bytes().as_ptr() as usize
    }

    fn strings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let strings = self.0.to_strings().map_err(|error| exception(py, &error))?;
        Ok(strings.into_iter().map(|string| PyBytes::new(py, string)).collect())
    }
}
