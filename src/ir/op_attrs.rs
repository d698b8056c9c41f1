//! The attributes of the ops in the op table: their kinds, defaults and versions.

use super::{Attr, Type};
use crate::tensor::DType;

/// StableHLO's enums. A case's position is its number in VHLO; an empty name is an unused number.
pub const ENUMS: &[(&str, &[&str])] = &[
    ("comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]),
    ("comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED", "WEAKORDER"]),
    ("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"]),
    ("precision", &["DEFAULT", "HIGH", "HIGHEST"]),
    ("result_accuracy_mode", &["DEFAULT", "HIGHEST", "TOLERANCE"]),
    ("rng_algorithm", &["DEFAULT", "THREE_FRY", "PHILOX"]),
    ("rng_distribution", &["", "UNIFORM", "NORMAL"]),
    ("transpose", &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
];

/// The cases of one of [`ENUMS`].
pub fn enum_cases(name: &str) -> &'static [&'static str] {
    ENUMS.iter().find(|(known, _)| *known == name).map_or(&[], |(_, cases)| cases)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// A boolean that text gives by its presence.
    Unit,
    Int(DType),
    Float(DType),
    Str,
    Symbol,
    Symbols,
    Ints,
    Bools,
    /// A dense tensor of `i64`.
    Table,
    /// A table, or axes of a mesh.
    ReplicaGroups,
    Dense,
    Enum(&'static str),
    Precisions,
    Record(&'static str),
    Array,
    Dict,
    Type,
    Any,
}

impl Kind {
    pub fn admits(self, value: &Attr) -> bool {
        match (self, value) {
            (Kind::Bool | Kind::Unit, Attr::Bool(_) | Attr::Unit)
            | (Kind::Int(_), Attr::Int(..))
            | (Kind::Float(_), Attr::Float(..))
            | (Kind::Str, Attr::Str(_))
            | (Kind::Symbol, Attr::Symbol(_))
            | (Kind::Ints, Attr::Ints(_))
            | (Kind::Bools, Attr::Bools(_))
            | (Kind::Dense, Attr::Dense(_))
            | (Kind::Array, Attr::Array(_))
            | (Kind::Dict, Attr::Dict(_))
            | (Kind::Type, Attr::Type(_))
            | (Kind::ReplicaGroups, Attr::Record("stablehlo.replica_group_mesh_axes", _))
            | (Kind::Any, _) => true,
            (Kind::Table | Kind::ReplicaGroups, Attr::Dense(table)) => table.ty.dtype == DType::I64,
            (Kind::Enum(wanted), Attr::Enum(name, case)) => wanted == *name && enum_cases(name).contains(case),
            (Kind::Record(wanted), Attr::Record(name, _)) => wanted == *name,
            (Kind::Symbols, Attr::Array(items)) => items.iter().all(|item| Kind::Symbol.admits(item)),
            (Kind::Precisions, Attr::Array(items)) => items.iter().all(|item| Kind::Enum("precision").admits(item)),
            _ => false,
        }
    }

    pub fn description(self) -> String {
        let text = match self {
            Kind::Bool | Kind::Unit => "a boolean",
            Kind::Int(_) => "an integer",
            Kind::Float(_) => "a float",
            Kind::Str => "a string",
            Kind::Symbol => "a function name",
            Kind::Symbols => "a list of function names",
            Kind::Ints => "a list of i64",
            Kind::Bools => "a list of booleans",
            Kind::Table | Kind::ReplicaGroups => "a dense tensor of i64",
            Kind::Dense => "a dense tensor",
            Kind::Enum(name) | Kind::Record(name) => return format!("a {name}"),
            Kind::Precisions => "a list of precisions",
            Kind::Array => "a list",
            Kind::Dict => "a dictionary",
            Kind::Type => "a type",
            Kind::Any => "present",
        };
        text.to_owned()
    }
}

/// What leaving an attribute out means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    Required,
    /// No value stands for it.
    Unset,
    False,
    Int(i64),
    /// An empty string, list, table or dictionary.
    Empty,
    /// An empty list within an op's dimension numbers.
    NoAxes,
    /// This number for each dimension of the window.
    PerWindowAxis(i64),
    /// The enum's first case; for a record, all zeros.
    FirstCase,
}

#[derive(Clone, Copy, Debug)]
pub struct AttrSpec {
    pub name: &'static str,
    pub kind: Kind,
    pub absent: Absent,
    /// The readable form gives it as `keyword = value` after the operands.
    pub keyword: Option<&'static str>,
    /// The first VHLO version of the op that has it; `usize::MAX` if none has.
    pub since: usize,
}

impl AttrSpec {
    pub const fn or(self, absent: Absent) -> Self {
        Self { absent, ..self }
    }

    pub const fn keyword(self, keyword: &'static str) -> Self {
        Self { keyword: Some(keyword), ..self }
    }

    pub const fn since(self, since: usize) -> Self {
        Self { since, ..self }
    }

    /// Whether `value` says no more than leaving the attribute out.
    pub fn is_default(&self, value: &Attr) -> bool {
        match (self.absent, value) {
            (Absent::False, Attr::Bool(value)) => !value,
            (Absent::Int(default), Attr::Int(value, _)) => *value == default,
            (Absent::Empty | Absent::NoAxes, Attr::Ints(values)) => values.is_empty(),
            (Absent::Empty, Attr::Str(bytes)) => bytes.is_empty(),
            (Absent::Empty, Attr::Array(items)) => items.is_empty(),
            (Absent::Empty, Attr::Dict(attrs)) => attrs.is_empty(),
            (Absent::Empty, Attr::Dense(elements)) => elements.count() == 0,
            (Absent::PerWindowAxis(default), Attr::Ints(values)) => values.iter().all(|&value| value == default),
            (Absent::PerWindowAxis(_), Attr::Bools(flags)) => !flags.contains(&true),
            (Absent::PerWindowAxis(_), Attr::Dense(table)) => table.data.as_bytes().iter().all(|&byte| byte == 0),
            (Absent::FirstCase, Attr::Enum(name, case)) => enum_cases(name).first() == Some(case),
            (Absent::FirstCase, Attr::Array(items)) => items.iter().all(|item| self.is_default(item)),
            (Absent::FirstCase, Attr::Record(_, members)) => members
                .iter()
                .all(|(_, member)| matches!(member, Attr::Int(0, _) | Attr::Float(0, _)) || self.is_default(member)),
            (Absent::Unset, Attr::Type(Type::Opaque(ty))) => &**ty == "none",
            _ => false,
        }
    }
}

pub const fn attr(name: &'static str, kind: Kind) -> AttrSpec {
    AttrSpec { name, kind, absent: Absent::Required, keyword: None, since: 1 }
}

pub const fn int(name: &'static str) -> AttrSpec {
    attr(name, Kind::Int(DType::I64))
}

pub const fn int32(name: &'static str) -> AttrSpec {
    attr(name, Kind::Int(DType::I32))
}

pub const fn ints(name: &'static str) -> AttrSpec {
    attr(name, Kind::Ints)
}

pub const fn ones(name: &'static str) -> AttrSpec {
    ints(name).or(Absent::PerWindowAxis(1))
}

pub const fn flag(name: &'static str) -> AttrSpec {
    attr(name, Kind::Bool).or(Absent::False)
}

pub const fn string(name: &'static str) -> AttrSpec {
    attr(name, Kind::Str)
}

pub const fn array(name: &'static str) -> AttrSpec {
    attr(name, Kind::Array).or(Absent::Empty)
}

pub const fn choice(name: &'static str, of: &'static str) -> AttrSpec {
    attr(name, Kind::Enum(of))
}

const fn axes(name: &'static str) -> AttrSpec {
    ints(name).or(Absent::NoAxes)
}

/// The version of `dot_general` that gained the attributes of an algorithm.
pub const WITH_ALGORITHM: usize = 2;

const fn algorithm(name: &'static str, kind: Kind) -> AttrSpec {
    attr(name, kind).or(Absent::Unset).since(WITH_ALGORITHM)
}

pub const VALUE: AttrSpec = attr("value", Kind::Dense);
pub const ACCURACY: AttrSpec =
    attr("result_accuracy", Kind::Record("stablehlo.result_accuracy")).or(Absent::FirstCase).since(2);
pub const PRECISION: AttrSpec = attr("precision_config", Kind::Precisions).or(Absent::FirstCase);
pub const PADDING: AttrSpec = attr("padding", Kind::Table).or(Absent::PerWindowAxis(0));
pub const GROUPS: AttrSpec = attr("replica_groups", Kind::ReplicaGroups);
pub const CHANNEL: AttrSpec = int("channel_id").or(Absent::Int(0));
pub const CHANNEL_TYPE: AttrSpec = int("channel_type").or(Absent::Int(0)).since(usize::MAX);
pub const GLOBAL_IDS: AttrSpec = attr("use_global_device_ids", Kind::Unit).or(Absent::False);
pub const DYNAMIC_ROOT: AttrSpec = attr("has_dynamic_root", Kind::Unit).or(Absent::False);
pub const BROADCAST_DIMENSIONS: AttrSpec = ints("broadcast_dimensions").or(Absent::Unset);
pub const TOLERANCE: AttrSpec = attr("tolerance", Kind::Float(DType::F64)).or(Absent::Unset).keyword("tolerance");

pub const ALL_TO_ALL: &[AttrSpec] =
    &[int("split_dimension"), int("concat_dimension"), int("split_count"), GROUPS, CHANNEL, CHANNEL_TYPE];
pub const BATCH_NORM: &[AttrSpec] = &[attr("epsilon", Kind::Float(DType::F32)), int("feature_index")];
pub const COMPARE: &[AttrSpec] = &[
    choice("comparison_direction", "comparison_direction"),
    choice("compare_type", "comparison_type").or(Absent::FirstCase),
];
pub const BROADCAST_COMPARE: &[AttrSpec] = &[COMPARE[0], COMPARE[1], BROADCAST_DIMENSIONS];
pub const COMPOSITE: &[AttrSpec] = &[
    string("name"),
    attr("composite_attributes", Kind::Dict).or(Absent::Empty),
    attr("decomposition", Kind::Symbol),
    int32("version").or(Absent::Int(0)),
];
/// `dynamic_conv` has all but the first.
pub const CONVOLUTION: &[AttrSpec] = &[
    PADDING,
    ones("window_strides"),
    ones("lhs_dilation"),
    ones("rhs_dilation"),
    attr("window_reversal", Kind::Bools).or(Absent::PerWindowAxis(0)),
    int("input_batch_dimension"),
    int("input_feature_dimension"),
    axes("input_spatial_dimensions"),
    int("kernel_input_feature_dimension"),
    int("kernel_output_feature_dimension"),
    axes("kernel_spatial_dimensions"),
    int("output_batch_dimension"),
    int("output_feature_dimension"),
    axes("output_spatial_dimensions"),
    int("feature_group_count"),
    int("batch_group_count"),
    PRECISION,
];
pub const CUSTOM_CALL: &[AttrSpec] = &[
    string("call_target_name"),
    flag("has_side_effect"),
    attr("backend_config", Kind::Any).or(Absent::Empty),
    int32("api_version").or(Absent::Int(1)),
    attr("called_computations", Kind::Symbols).or(Absent::Empty),
    array("operand_layouts"),
    array("result_layouts"),
    array("output_operand_aliases"),
    array("result_tilings").since(2),
];
pub const DOT_GENERAL: &[AttrSpec] = &[
    axes("lhs_batching_dimensions"),
    axes("rhs_batching_dimensions"),
    axes("lhs_contracting_dimensions"),
    axes("rhs_contracting_dimensions"),
    PRECISION.keyword("precision"),
    algorithm("lhs_precision_type", Kind::Type),
    algorithm("rhs_precision_type", Kind::Type),
    algorithm("accumulation_type", Kind::Type),
    algorithm("lhs_component_count", Kind::Int(DType::I64)),
    algorithm("rhs_component_count", Kind::Int(DType::I64)),
    algorithm("num_primitive_operations", Kind::Int(DType::I64)),
    algorithm("allow_imprecise_accumulation", Kind::Bool),
    attr("block_scaling_config", Kind::Record("stablehlo.block_scaling_config")).or(Absent::Unset).since(3),
    attr("sparsity_config", Kind::Record("stablehlo.sparsity_config")).or(Absent::Unset).since(3),
];
pub const RAGGED_DOT: &[AttrSpec] = &[
    DOT_GENERAL[0],
    DOT_GENERAL[1],
    DOT_GENERAL[2],
    DOT_GENERAL[3],
    axes("lhs_ragged_dimensions"),
    axes("rhs_group_dimensions"),
    PRECISION,
];
pub const DYNAMIC_BROADCAST: &[AttrSpec] = &[
    ints("broadcast_dimensions").keyword("dims"),
    ints("known_expanding_dimensions").or(Absent::Empty),
    ints("known_nonexpanding_dimensions").or(Absent::Empty),
];
pub const EXPECT_CLOSE: &[AttrSpec] = &[
    attr("max_ulp_difference", Kind::Int(DType::U64)).or(Absent::Int(1)).keyword("max_ulp_difference"),
    attr("min_ulp_difference", Kind::Int(DType::U64)).or(Absent::Int(0)).keyword("min_ulp_difference"),
];
/// `dynamic_gather` has all but the first.
pub const GATHER: &[AttrSpec] = &[
    ints("slice_sizes"),
    axes("offset_dims"),
    axes("collapsed_slice_dims"),
    axes("operand_batching_dims").since(2),
    axes("start_indices_batching_dims").since(2),
    axes("start_index_map"),
    int("index_vector_dim"),
    flag("indices_are_sorted"),
];
pub const PAD: &[AttrSpec] = &[
    ints("edge_padding_low").keyword("low"),
    ints("edge_padding_high").keyword("high"),
    ints("interior_padding").keyword("interior"),
];
pub const REDUCE_WINDOW: &[AttrSpec] =
    &[ints("window_dimensions"), ones("window_strides"), ones("base_dilations"), ones("window_dilations"), PADDING];
/// `operandSegmentSizes` counts the inputs, then the carries.
pub const SCAN: &[AttrSpec] = &[int("dimension"), flag("is_reverse"), ints("operandSegmentSizes")];
pub const SCATTER: &[AttrSpec] = &[
    axes("update_window_dims"),
    axes("inserted_window_dims"),
    axes("input_batching_dims").since(2),
    axes("scatter_indices_batching_dims").since(2),
    axes("scatter_dims_to_operand_dims"),
    int("index_vector_dim"),
    flag("indices_are_sorted"),
    flag("unique_indices"),
];
pub const TRANSFER: &[AttrSpec] = &[
    int("channel_id"),
    int("channel_type"),
    flag("is_host_transfer"),
    attr("source_target_pairs", Kind::Table).or(Absent::Empty).since(2),
];
pub const TRIANGULAR_SOLVE: &[AttrSpec] = &[
    attr("left_side", Kind::Bool),
    attr("lower", Kind::Bool),
    attr("unit_diagonal", Kind::Bool),
    choice("transpose_a", "transpose"),
];
