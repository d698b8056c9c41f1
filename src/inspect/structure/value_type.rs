//! The type of a tensor, as far as it is known before a run.

use std::fmt;

use serde::Serialize;

use crate::ir::survey::Seen;
use crate::ir::{Commas, Dim};
use crate::lower::Extent;
use crate::model::Port;

/// What flows along an edge.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct ValueType {
    /// TensorFlow's Python name for its elements, such as `float32`; for a tensor list, `list of float32`.
    pub dtype: String,
    /// `None` for an unknown rank; a dynamic dimension is `None`.
    pub shape: Option<Vec<Option<i64>>>,
}

impl ValueType {
    pub(super) fn of_seen(seen: &Seen) -> Option<Self> {
        match seen {
            Seen::Tensor(ty) => {
                Some(Self { dtype: ty.dtype.name().into(), shape: Some(ty.shape.iter().map(Dim::as_static).collect()) })
            }
            Seen::List(dtype) => Some(Self { dtype: format!("list of {dtype}"), shape: None }),
            Seen::Blocked | Seen::Other => None,
        }
    }

    pub(crate) fn of_port(port: &Port) -> Self {
        let size = |extent: &Extent| if let Extent::Fixed(size) = extent { Some(*size) } else { None };
        Self { dtype: port.type_name.into(), shape: port.shape.as_ref().map(|shape| shape.iter().map(size).collect()) }
    }
}

/// `float32[?, 224, 224, 3]`, or only the dtype if the rank is unknown.
impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dtype)?;
        let Some(shape) = &self.shape else { return Ok(()) };
        write!(f, "[{}]", Commas(shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string()))))
    }
}
