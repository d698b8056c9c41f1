//! What passes may assume about an op.

use super::views::CustomTarget;
use super::{Op, OpKind};

/// The attribute that marks a `convert` of a boolean scalar as a condition on sizes, and holds its message.
///
/// Nothing uses the op's result, so a compiler that does not know the mark drops it.
pub const CONDITION: &str = "tfinspect.fails_unless_true";

impl Op {
    /// The message, if this op records a condition on sizes.
    pub fn condition(&self) -> Option<&str> {
        if self.kind == OpKind::Convert { self.attrs.str(CONDITION) } else { None }
    }

    /// Whether the op itself, its regions aside, must stay even if nothing uses its results.
    pub fn has_side_effect(&self) -> bool {
        use OpKind::*;
        match self.kind {
            CustomCall => self.attrs.flag(CustomTarget::HAS_SIDE_EFFECT) || self.results.is_empty(),
            Infeed | Outfeed | Send | Recv | Call | Composite | RunParallel | Assert | Foreign => true,
            Convert => self.condition().is_some(),
            AsyncStart | AsyncDone => true,
            _ => self.is_collective() || self.name().starts_with("check."),
        }
    }

    pub fn is_collective(&self) -> bool {
        use OpKind::*;
        matches!(self.kind, AllGather | AllReduce | AllToAll | ReduceScatter | CrossReplicaSum)
            || matches!(self.kind, CollectiveBroadcast | CollectivePermute | CollectiveReduce)
    }

    /// Whether the same operands always give the same results, and nothing else happens.
    pub fn is_deterministic(&self) -> bool {
        use OpKind::*;
        !matches!(self.kind, CustomCall | Rng | ReplicaId | PartitionId | OptimizationBarrier)
            && !self.has_side_effect()
            && self.regions.iter().flat_map(|region| &region.ops).all(Op::is_deterministic)
    }

    pub fn is_control_flow(&self) -> bool {
        matches!(self.kind, OpKind::If | OpKind::Case | OpKind::While)
    }

    /// Whether the op takes a quantized tensor for the real numbers that it stands for. Others move its integers.
    pub fn reads_real_values(&self) -> bool {
        use OpKind::*;
        self.is_elementwise()
            || self.is_contraction()
            || matches!(self.kind, UniformQuantize | UniformDequantize | Iota | DynamicIota | Einsum | UnaryEinsum)
            || matches!(self.kind, Cholesky | TriangularSolve | BatchNormGrad | BatchNormInference | BatchNormTraining)
    }

    pub fn is_contraction(&self) -> bool {
        matches!(self.kind, OpKind::Dot | OpKind::DotGeneral | OpKind::Convolution | OpKind::DynamicConv)
    }

    /// Whether each element of the result depends only on the operands' elements at its index.
    pub fn is_elementwise(&self) -> bool {
        use OpKind::*;
        matches!(self.kind, Abs | Add | And | Atan2 | Cbrt | Ceil | Clamp | Compare | Complex | Convert | Cosine)
            || matches!(self.kind, CountLeadingZeros | Divide | Exponential | ExponentialMinusOne | Floor | Imag)
            || matches!(self.kind, IsFinite | Log | LogPlusOne | Logistic | Maximum | Minimum | Multiply | Negate)
            || matches!(self.kind, Not | Or | Popcnt | Power | Real | ReducePrecision | Remainder | RoundNearestAfz)
            || matches!(self.kind, RoundNearestEven | Rsqrt | Select | ShiftLeft | ShiftRightArithmetic | Sign | Sine)
            || matches!(self.kind, ShiftRightLogical | Sqrt | Subtract | Tan | Tanh | Xor | Exp2 | Log2 | Fma)
    }
}
