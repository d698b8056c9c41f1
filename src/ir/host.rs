//! The part of the IR that StableHLO lacks: tensors of strings, and the calls into `host/` that look inside them.

use super::views::{Comparison, CustomTarget, Direction};
use super::{Attr, Attrs, Function, Op, OpKind, Type, Value};
use crate::tensor::DType;

const TARGET_PREFIX: &str = "tfinspect.";

impl Op {
    pub fn host_call(kernel: &str, operands: impl Into<Vec<Value>>, settings: Attrs) -> Self {
        let target = CustomTarget {
            name: format!("{TARGET_PREFIX}{kernel}"),
            has_side_effect: None,
            api_version: CustomTarget::TYPED_API,
            backend_config: Some(Attr::Dict(settings)),
        };
        Self::new(OpKind::CustomCall, operands, target.attrs())
    }

    /// The kernel's name, if this is a host call.
    pub fn host_kernel(&self) -> Option<&str> {
        self.call_target()?.strip_prefix(TARGET_PREFIX)
    }

    /// Whether the op only moves elements or tells them apart, which is all that the ids of strings allow.
    pub fn can_take_strings<'t>(&self, mut operands_and_results: impl Iterator<Item = &'t Type>) -> bool {
        use OpKind::*;
        match self.kind {
            Compare => matches!(Comparison::of(self).direction, Direction::Eq | Direction::Ne),
            Constant | Reshape | DynamicReshape | Broadcast | BroadcastInDim | DynamicBroadcastInDim => true,
            Transpose | Reverse | Concatenate | Pad | DynamicPad | GetDimensionSize | Select | Sort => true,
            Slice | DynamicSlice | RealDynamicSlice | DynamicUpdateSlice | Gather | DynamicGather | Scatter => true,
            If | Case | While | Call | OptimizationBarrier => true,
            // It forgets or asserts a size.
            Convert => operands_and_results.all(Type::is_string),
            _ => self.host_kernel().is_some(),
        }
    }
}

impl Type {
    pub fn is_string(&self) -> bool {
        self.as_tensor().is_some_and(|tensor| tensor.dtype == DType::String)
    }
}

impl Function {
    /// Whether `op`, or one in its regions, is a host call or has strings.
    pub fn needs_host(&self, op: &Op) -> bool {
        op.host_kernel().is_some()
            || op.operands.iter().chain(&op.results).any(|&value| self.ty(value).is_string())
            || op.regions.iter().flat_map(|region| &region.ops).any(|inner| self.needs_host(inner))
    }

    /// Whether any part of the function is not StableHLO for those reasons.
    pub fn has_host_parts(&self) -> bool {
        self.arg_types().any(Type::is_string) || self.body.ops.iter().any(|op| self.needs_host(op))
    }
}
