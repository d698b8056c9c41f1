//! The attributes of ops that make tensors, move their elements, or work along their axes.

use super::define::declared;
use crate::ir::{Attr, Attrs, Elements, Op, OpKind};

const VALUE: &str = declared(OpKind::Constant, "value");

impl Op {
    pub fn constant(elements: impl Into<Elements>) -> Self {
        Self::new(OpKind::Constant, [], Attrs::new().with(VALUE, Attr::Dense(elements.into())))
    }

    /// The elements, if this is a `stablehlo.constant` and the module holds them.
    pub fn as_constant(&self) -> Option<&Elements> {
        if self.kind == OpKind::Constant { self.literal() } else { None }
    }

    /// The tensor that is written in a constant of any dialect, or in a check against one.
    pub fn literal(&self) -> Option<&Elements> {
        self.attrs.dense(VALUE)
    }
}

view! {
    /// The number that fills a tensor of the operand's shape.
    Filler for ChloConstantLike {
        value: Option<Attr>, VALUE = "value";
    }
}

view! {
    IotaAxis for Iota | DynamicIota {
        axis: usize, AXIS = "iota_dimension";
    }
}

view! {
    /// The one axis that an op works along.
    AlongAxis for Concatenate | GetDimensionSize | SetDimensionSize {
        axis: usize, AXIS = "dimension";
    }
}

view! {
    /// The axes that an op works along.
    AlongAxes for Reduce | Reverse | Map {
        axes: Vec<usize>, AXES = "dimensions";
    }
}

view! {
    Permutation for Transpose {
        /// Axis `i` of the result is axis `axes[i]` of the operand.
        axes: Vec<usize>, AXES = "permutation";
    }
}

view! {
    BroadcastDims for DynamicBroadcastInDim | BroadcastInDim {
        /// Axis `i` of the operand becomes axis `axes[i]` of the result.
        axes: Vec<usize>, AXES = "broadcast_dimensions";
        known_expanding: Vec<usize>, KNOWN_EXPANDING = "known_expanding_dimensions";
        known_nonexpanding: Vec<usize>, KNOWN_NONEXPANDING = "known_nonexpanding_dimensions";
    }
}

impl Op {
    /// Where a `chlo.broadcast_*` op lays its operand of lower rank. Without them it aligns the last axes.
    pub fn chlo_broadcast_axes(&self) -> Option<Vec<usize>> {
        super::define::Field::read(&self.attrs, BroadcastDims::AXES)
    }
}

view! {
    /// The axes that `broadcast` puts before the operand's.
    LeadingSizes for Broadcast {
        sizes: Vec<i64>, SIZES = "broadcast_sizes";
    }
}

view! {
    /// What is added to each axis. The edges may be negative.
    PadAmounts for Pad {
        low: Vec<i64>, LOW = "edge_padding_low";
        high: Vec<i64>, HIGH = "edge_padding_high";
        interior: Vec<i64>, INTERIOR = "interior_padding";
    }
}

view! {
    Sorting for Sort {
        /// May count from the end.
        axis: i64, AXIS = "dimension" or -1;
        is_stable: bool, IS_STABLE = "is_stable";
    }
}

view! {
    TopCount for ChloTopK {
        k: i64, K = "k";
    }
}

view! {
    Scanning for ChloScan {
        axis: usize, AXIS = "dimension";
        is_reverse: bool, IS_REVERSE = "is_reverse";
        /// How many operands are inputs, and then how many are carries.
        operand_counts: Vec<usize>, OPERAND_COUNTS = "operandSegmentSizes";
    }
}

impl Scanning {
    /// The number of steps, which a scan without inputs has to state.
    pub fn stated_length(op: &Op) -> Option<i64> {
        op.attrs.int("scan_dim_size")
    }
}

view! {
    TupleIndex for GetTupleElement {
        index: usize, INDEX = "index";
    }
}
