//! The attributes of element-wise ops, random numbers and checks.

use std::cmp::Ordering;

use super::define::declared;
use crate::ir::{Attr, Attrs, Op, OpKind};

choice! {
    Direction = "comparison_direction" {
        #[default]
        Eq = "EQ",
        Ne = "NE",
        Ge = "GE",
        Gt = "GT",
        Le = "LE",
        Lt = "LT",
    }
}

impl Direction {
    /// Whether operands that compare so give true. `None` stands for unordered ones.
    #[inline]
    pub fn accepts(self, ordering: Option<Ordering>) -> bool {
        match self {
            Self::Eq => ordering.is_some_and(Ordering::is_eq),
            Self::Ne => ordering.is_none_or(Ordering::is_ne),
            Self::Ge => ordering.is_some_and(Ordering::is_ge),
            Self::Gt => ordering.is_some_and(Ordering::is_gt),
            Self::Le => ordering.is_some_and(Ordering::is_le),
            Self::Lt => ordering.is_some_and(Ordering::is_lt),
        }
    }
}

choice! {
/// The order that a comparison goes by.
    Order = "comparison_type" {
        /// The usual one for the element type.
        #[default]
        Natural = "NOTYPE",
        Float = "FLOAT",
        /// IEEE 754's total order, in which NaNs and signed zeros have a place.
        Total = "TOTALORDER",
        Signed = "SIGNED",
        Unsigned = "UNSIGNED",
        /// All NaNs are equal and greatest, and both zeros are equal.
        Weak = "WEAKORDER",
    }
}

view! {
    Comparison for Compare | ChloBroadcastCompare {
        direction: Direction, DIRECTION = "comparison_direction";
        order: Order, ORDER = "compare_type";
    }
}

impl Op {
    /// The direction, if this is a `compare`.
    pub fn direction(&self) -> Option<Direction> {
        (self.kind == OpKind::Compare).then(|| Comparison::of(self).direction)
    }

    /// Whether this is a comparison in [`Order::Weak`].
    pub fn compares_weakly(&self) -> bool {
        matches!(self.kind, OpKind::Compare | OpKind::ChloBroadcastCompare) && Comparison::of(self).order == Order::Weak
    }
}

view! {
    /// The float format that values are rounded to.
    FloatBits for ReducePrecision {
        exponent_bits: i64, EXPONENT_BITS = "exponent_bits";
        mantissa_bits: i64, MANTISSA_BITS = "mantissa_bits";
    }
}

choice! {
    AccuracyMode = "result_accuracy_mode" {
        #[default]
        Default = "DEFAULT",
        Highest = "HIGHEST",
        Tolerance = "TOLERANCE",
    }
}

/// How close a function such as `exponential` is asked to be.
pub struct Accuracy {
    pub mode: AccuracyMode,
    pub atol: f64,
    pub rtol: f64,
    pub ulps: i64,
}

impl Accuracy {
    pub fn of(op: &Op) -> Option<Self> {
        const NAME: &str = declared(OpKind::Exponential, "result_accuracy");
        let Attr::Record(_, fields) = op.attrs.get(NAME)? else { return None };
        Some(Self {
            mode: super::define::Field::read(fields, "mode").unwrap_or_default(),
            atol: fields.float("atol").unwrap_or(0.0),
            rtol: fields.float("rtol").unwrap_or(0.0),
            ulps: fields.int("ulps").unwrap_or(0),
        })
    }
}

choice! {
    Distribution = "rng_distribution" {
        #[default]
        Uniform = "UNIFORM",
        Normal = "NORMAL",
    }
}

view! {
    Sampling for Rng {
        distribution: Distribution, DISTRIBUTION = "rng_distribution";
    }
}

choice! {
    RngAlgorithm = "rng_algorithm" {
        #[default]
        Default = "DEFAULT",
        ThreeFry = "THREE_FRY",
        Philox = "PHILOX",
    }
}

view! {
    /// The custom call is `stablehlo.dynamic_rng_bit_generator`.
    BitGenerator for RngBitGenerator | CustomCall {
        algorithm: Option<RngAlgorithm>, ALGORITHM = "rng_algorithm";
    }
}

view! {
    Tolerance for CheckExpectAlmostEq | CheckExpectAlmostEqConst {
        absolute: Option<f64>, ABSOLUTE = "tolerance";
    }
}

view! {
    /// By how many units in the last place two values may differ.
    UlpRange for CheckExpectClose {
        least: i64, LEAST = "min_ulp_difference";
        most: i64, MOST = "max_ulp_difference" or 1;
    }
}

const ASSERTION_MESSAGE: &str = "message";

impl Op {
    /// An [`OpKind::Assert`] that the scalar `holds` is true.
    pub fn assertion(holds: crate::ir::Value, message: &str) -> Self {
        Self::new(OpKind::Assert, [holds], Attrs::new().with(ASSERTION_MESSAGE, message))
    }

    pub fn assertion_message(&self) -> Option<&str> {
        self.attrs.str(ASSERTION_MESSAGE)
    }
}
