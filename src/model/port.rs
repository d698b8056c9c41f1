//! One input or output of a computation, and how far its shape can be narrowed.

use std::collections::BTreeMap;

use super::shape::{describe_shape, narrowed};
use crate::error::{Result, Term};
use crate::lower::Extent;
use crate::tensor::files::Slot;
use crate::tensor::{DType, Tensor};
use crate::tf::{self, proto::TensorProto};

/// What a port's shape rests on. A feed or a request may override any but a declared one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeSource {
    Declared,
    /// TensorFlow worked it out when the graph was built.
    Inferred,
    /// The empty shape of an old placeholder, which stood for an unknown shape as well as for a scalar.
    ScalarOrUnknown,
}

/// An input or an output.
#[derive(Clone, Debug)]
pub struct Port {
    pub key: String,
    pub tensor: String,
    /// `None` for what is neither a number nor a string.
    pub dtype: Option<DType>,
    pub type_name: &'static str,
    /// `None` for an unknown rank.
    pub shape: Option<Vec<Extent>>,
    pub shape_source: ShapeSource,
    /// What an input is if it is not fed.
    pub default: Option<TensorProto>,
}

impl Port {
    pub fn element_type(&self) -> Result<DType> {
        self.dtype
            .ok_or_else(|| error!(Unsupported, "`{}` has the type {}, which StableHLO lacks", self.key, self.type_name))
    }

    /// Whether its first axis may have any size, as that of a batch may.
    pub fn is_batched(&self) -> bool {
        matches!(self.shape.as_deref(), Some([Extent::Dynamic | Extent::Named(_), ..]))
    }

    pub fn slot(&self) -> Result<Slot> {
        let fixed = |extent: &Extent| if let Extent::Fixed(size) = extent { Some(*size as usize) } else { None };
        let sizes = self.shape.iter().flatten().map(fixed).collect();
        Ok(Slot { key: self.key.clone(), dtype: self.element_type()?, sizes })
    }

    /// `None` if the input has no default.
    pub fn default_value(&self) -> Result<Option<Tensor>> {
        let Some(default) = &self.default else { return Ok(None) };
        let read = || {
            let value = tf::constant_tensor(default)?;
            ensure!(Some(value.dtype()) == self.dtype, "it is {}, not {}", value.dtype(), self.type_name);
            Ok(value)
        };
        read().map(Some).map_err(|error: crate::Error| error.context(format_args!("the default of `{}`", self.key)))
    }

    pub(super) fn narrow(&mut self, requested: &[Extent]) -> Result<()> {
        let is_binding = self.shape_source == ShapeSource::Declared;
        let shape = match (&self.shape, self.shape.as_ref().and_then(|declared| narrowed(declared, requested))) {
            (Some(declared), None) if is_binding => {
                let hint = match declared.len() == requested.len() + 1 {
                    true => "one dimension is missing: even a single example needs its batch dimension".into(),
                    false => wording![Term::ListSignatures, " shows what each input takes"],
                };
                let declared = describe_shape(declared);
                let requested = describe_shape(requested);
                return Err(
                    error!(Usage, "the input `{}` has the shape {declared}, not {requested}", self.key).hint(hint)
                );
            }
            (_, Some(both)) if is_binding => both,
            _ => requested.to_vec(),
        };
        self.shape = Some(shape);
        self.shape_source = ShapeSource::Declared;
        Ok(())
    }

    /// Fixes the ports' shapes to those of their values. Dimensions of one name must agree.
    pub fn fit_all(ports: &mut [Port], values: &[Tensor]) -> Result<()> {
        let mut named = BTreeMap::new();
        for (port, value) in ports.iter_mut().zip(values) {
            for (extent, &size) in port.shape.iter().flatten().zip(value.shape()) {
                if let Extent::Named(name) = extent
                    && let Some(other) = named.insert(name.clone(), size).filter(|&other| other != size)
                {
                    bail!(Usage, "the dimension `{name}` is {size} in `{}`, but {other} elsewhere", port.key);
                }
            }
            port.narrow(&value.shape().iter().map(|&size| Extent::Fixed(size as i64)).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}
