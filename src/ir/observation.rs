//! A call that shows tensors to whoever runs a function, also from inside a loop or a branch. It is never written.

use super::views::CustomTarget;
use super::{Attr, Attrs, Op, OpKind, Value};

const TARGET: &str = "tfinspect_observe";
const POINT: &str = "point";

impl Op {
    /// `point` tells the observer which call this is.
    pub fn observation(point: usize, operands: Vec<Value>) -> Self {
        let target = CustomTarget {
            name: TARGET.into(),
            has_side_effect: Some(true),
            api_version: CustomTarget::TYPED_API,
            backend_config: Some(Attr::Dict(Attrs::new().with(POINT, point))),
        };
        Self::new(OpKind::CustomCall, operands, target.attrs())
    }

    pub fn observed_point(&self) -> Option<usize> {
        let settings = self.attrs.dict(CustomTarget::BACKEND_CONFIG).filter(|_| self.call_target() == Some(TARGET))?;
        usize::try_from(settings.int(POINT)?).ok()
    }
}
