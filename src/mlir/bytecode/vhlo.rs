//! VHLO's numbers for attributes and types, and the defaults that its ops spell out.

use crate::ir::op_attrs::{Absent, AttrSpec, Kind, PADDING, enum_cases};
use crate::ir::op_spec::{FIRST, Opset};
use crate::ir::views::{ConvDims, PoolWindow};
use crate::ir::{Attr, Attrs, Op, OpKind, Type};
use crate::mlir::groups::ACCURACY;
use crate::tensor::{DType, Tensor};

/// How a size or bound says that it is not known.
pub const DYNAMIC: i64 = i64::MIN;

/// The attributes of `func_v1`, in the order of its properties.
pub const FUNCTION_FIELDS: [&str; 5] = ["arg_attrs", "function_type", "res_attrs", "sym_name", "sym_visibility"];

pub mod attr_code {
    pub const ARRAY: u64 = 1;
    pub const BOOL: u64 = 2;
    pub const API_VERSION: u64 = 5;
    pub const DICT: u64 = 6;
    pub const FLOAT: u64 = 8;
    pub const INT: u64 = 9;
    pub const ALIAS: u64 = 10;
    pub const STRING: u64 = 14;
    pub const TENSOR: u64 = 15;
    pub const TYPE: u64 = 17;
    pub const BOUNDS: u64 = 18;
    pub const ACCURACY: u64 = 20;
    pub const SUB_AXIS: u64 = 21;
    pub const AXIS_REF: u64 = 22;
    pub const MESH_AXES: u64 = 23;
    pub const MESH_AXIS: u64 = 24;
    pub const MESH: u64 = 25;
}

pub mod type_code {
    pub const COMPLEX: u64 = 1;
    pub const FUNCTION: u64 = 8;
    pub const TENSOR: u64 = 20;
    pub const BOUNDED_TENSOR: u64 = 21;
    pub const TOKEN: u64 = 22;
    pub const TUPLE: u64 = 23;
    pub const QUANTIZED: u64 = 24;
    pub const UNRANKED: u64 = 25;
    pub const WITNESS: u64 = 26;
    pub const QUANTIZED_PER_AXIS: u64 = 30;
    pub const NONE: u64 = 33;
    pub const BUFFER: u64 = 41;
    pub const FUTURE: u64 = 42;
}

pub const ENUM_CODES: &[(&str, u64)] = &[
    ("comparison_direction", 3),
    ("comparison_type", 4),
    ("fft_type", 7),
    ("precision", 11),
    ("rng_algorithm", 12),
    ("rng_distribution", 13),
    ("transpose", 16),
    ("result_accuracy_mode", 19),
];

/// Each real element type's code, and the opset that introduced it.
pub const SCALARS: &[(DType, u64, Opset)] = &[
    (DType::Bool, 0, FIRST),
    (DType::BF16, 2, FIRST),
    (DType::F16, 3, FIRST),
    (DType::F32, 4, FIRST),
    (DType::F64, 5, FIRST),
    (DType::F8E4M3FN, 6, FIRST),
    (DType::F8E5M2, 7, FIRST),
    (DType::Index, 9, FIRST),
    (DType::I4, 10, FIRST),
    (DType::I8, 11, FIRST),
    (DType::I16, 12, FIRST),
    (DType::I32, 13, FIRST),
    (DType::I64, 14, FIRST),
    (DType::U4, 15, FIRST),
    (DType::U8, 16, FIRST),
    (DType::U16, 17, FIRST),
    (DType::U32, 18, FIRST),
    (DType::U64, 19, FIRST),
    (DType::F8E4M3FNUZ, 27, (0, 10)),
    (DType::F8E5M2FNUZ, 28, (0, 10)),
    (DType::F8E4M3B11FNUZ, 29, (0, 11)),
    (DType::I2, 31, (1, 2)),
    (DType::U2, 32, (1, 2)),
    (DType::TF32, 34, (1, 6)),
    (DType::F8E4M3, 35, (1, 7)),
    (DType::F8E3M4, 36, (1, 7)),
    (DType::F4E2M1FN, 37, (1, 8)),
    (DType::F6E2M3FN, 38, (1, 8)),
    (DType::F6E3M2FN, 39, (1, 8)),
    (DType::F8E8M0FNU, 40, (1, 8)),
    (DType::F8E5M3FNU, 43, (1, 25)),
];

/// The opset that introduced complex numbers whose parts have 16 bits.
pub const NARROW_COMPLEX: Opset = (1, 27);

pub fn none_type() -> Type {
    Type::Opaque("none".into())
}

/// The attributes of one VHLO version of an op, in the order of its properties.
pub fn fields(kind: OpKind, version: usize) -> Vec<&'static AttrSpec> {
    let mut fields: Vec<_> = kind.spec().attrs.iter().filter(|attr| attr.since <= version).collect();
    if (kind, version) == (OpKind::DynamicConv, 1) {
        fields.push(&PADDING);
    }
    fields.sort_by_key(|attr| attr.name);
    fields
}

/// What VHLO writes for an attribute that `op` leaves out.
pub fn default_value(spec: &AttrSpec, op: &Op) -> Attr {
    let length = |name| op.attrs.ints(name).map_or(0, |list| list.len());
    let window = || length(PoolWindow::SIZES).max(length(ConvDims::INPUT_SPATIAL));
    match (spec.absent, spec.kind) {
        (Absent::False, _) => false.into(),
        (Absent::Int(value), _) => value.into(),
        (Absent::PerWindowAxis(_), Kind::Table) => {
            Tensor::from_ints(DType::I64, [window(), 2], &vec![0; 2 * window()]).into()
        }
        (Absent::PerWindowAxis(_), Kind::Bools) => Attr::Bools(vec![false; window()]),
        (Absent::PerWindowAxis(value), _) => vec![value; window()].into(),
        (Absent::FirstCase, Kind::Enum(name)) => Attr::Enum(name, enum_cases(name)[0]),
        (Absent::FirstCase, Kind::Precisions) => Attr::Array(vec![Attr::Enum("precision", "DEFAULT"); 2]),
        (Absent::FirstCase, _) => {
            Attr::Record(ACCURACY, Attrs::new().with("mode", Attr::Enum("result_accuracy_mode", "DEFAULT")))
        }
        (Absent::Unset | Absent::Required, _) => Attr::Type(none_type()),
        (_, Kind::Ints | Kind::Table) => Attr::Ints(Vec::new()),
        (_, Kind::Array | Kind::Symbols) => Attr::Array(Vec::new()),
        (_, Kind::Any) if op.attrs.int("api_version") == Some(4) => Attr::Dict(Attrs::new()),
        (_, Kind::Dict) => Attr::Dict(Attrs::new()),
        _ => "".into(),
    }
}
