//! The attributes of products, factorisations, transforms and normalisation.

use crate::ir::axes::other_axes;
use crate::ir::{Attr, Op, OpKind};
use crate::tensor::DType;

view! {
    /// The result has the batching axes, then the free axes of `lhs`, then those of `rhs`.
    DotDims for DotGeneral | ChloRaggedDot {
        lhs_batching: Vec<usize>, LHS_BATCHING = "lhs_batching_dimensions";
        rhs_batching: Vec<usize>, RHS_BATCHING = "rhs_batching_dimensions";
        lhs_contracting: Vec<usize>, LHS_CONTRACTING = "lhs_contracting_dimensions";
        rhs_contracting: Vec<usize>, RHS_CONTRACTING = "rhs_contracting_dimensions";
    }
}

/// A factor of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Lhs,
    Rhs,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Lhs, Side::Rhs];

    pub fn name(self) -> &'static str {
        match self {
            Side::Lhs => "lhs",
            Side::Rhs => "rhs",
        }
    }

    pub fn operand(self) -> usize {
        self as usize
    }

    pub fn other(self) -> Self {
        match self {
            Side::Lhs => Side::Rhs,
            Side::Rhs => Side::Lhs,
        }
    }
}

impl DotDims {
    /// As [`DotDims::of`], but also for a `dot`, which sums over the last axis of `lhs` and the first of `rhs`.
    pub fn of_any_dot(op: &Op, lhs_rank: usize) -> Self {
        match op.kind {
            OpKind::Dot => {
                Self { lhs_contracting: vec![lhs_rank.saturating_sub(1)], rhs_contracting: vec![0], ..Self::default() }
            }
            _ => Self::of(op),
        }
    }

    pub fn batching(&self, side: Side) -> &[usize] {
        match side {
            Side::Lhs => &self.lhs_batching,
            Side::Rhs => &self.rhs_batching,
        }
    }

    pub fn contracting(&self, side: Side) -> &[usize] {
        match side {
            Side::Lhs => &self.lhs_contracting,
            Side::Rhs => &self.rhs_contracting,
        }
    }

    /// The axes of a factor of this rank that the other factor does not have.
    pub fn free(&self, side: Side, rank: usize) -> Vec<usize> {
        other_axes(rank, &[self.batching(side), self.contracting(side)])
    }
}

view! {
    RaggedDims for ChloRaggedDot {
        lhs_ragged: Vec<usize>, LHS_RAGGED = "lhs_ragged_dimensions";
        rhs_group: Vec<usize>, RHS_GROUP = "rhs_group_dimensions";
    }
}

view! {
    Precisions for DotGeneral | Dot | Convolution | DynamicConv {
        per_operand: Vec<Attr>, PER_OPERAND = "precision_config";
    }
}

impl Precisions {
    pub fn are_default(&self) -> bool {
        self.per_operand.iter().all(|precision| crate::ir::op_attrs::PRECISION.is_default(precision))
    }
}

view! {
    /// How hardware is to compute a product.
    DotAlgorithm for DotGeneral {
        lhs_type: Option<DType>, LHS_TYPE = "lhs_precision_type";
        rhs_type: Option<DType>, RHS_TYPE = "rhs_precision_type";
        accumulation_type: Option<DType>, ACCUMULATION_TYPE = "accumulation_type";
        lhs_components: i64, LHS_COMPONENTS = "lhs_component_count";
        rhs_components: i64, RHS_COMPONENTS = "rhs_component_count";
        operations: i64, OPERATIONS = "num_primitive_operations";
        allows_imprecise_sums: bool, ALLOWS_IMPRECISE_SUMS = "allow_imprecise_accumulation";
    }
}

view! {
    Equation for Einsum | UnaryEinsum {
        text: String, TEXT = "einsum_config";
    }
}

view! {
    /// Which triangle is read and written.
    CholeskyHalf for Cholesky {
        lower: bool, LOWER = "lower";
    }
}

choice! {
    Transposition = "transpose" {
        Invalid = "TRANSPOSE_INVALID",
        #[default]
        None = "NO_TRANSPOSE",
        Plain = "TRANSPOSE",
        Adjoint = "ADJOINT",
    }
}

view! {
    TriangularSystem for TriangularSolve {
        left_side: bool, LEFT_SIDE = "left_side";
        lower: bool, LOWER = "lower";
        unit_diagonal: bool, UNIT_DIAGONAL = "unit_diagonal";
        transposition: Transposition, TRANSPOSITION = "transpose_a";
    }
}

choice! {
    FftKind = "fft_type" {
        #[default]
        Forward = "FFT",
        Inverse = "IFFT",
        FromReal = "RFFT",
        ToReal = "IRFFT",
    }
}

impl FftKind {
    pub fn is_inverse(self) -> bool {
        matches!(self, Self::Inverse | Self::ToReal)
    }
}

view! {
    Fourier for Fft {
        kind: FftKind, KIND = "fft_type";
        /// One for each of the last axes, which are transformed.
        lengths: Vec<i64>, LENGTHS = "fft_length";
    }
}

view! {
    BatchNorm for BatchNormInference | BatchNormTraining | BatchNormGrad {
        epsilon: f64, EPSILON = "epsilon";
        feature_axis: usize, FEATURE_AXIS = "feature_index";
    }
}
