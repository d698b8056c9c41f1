//! TensorFlow's element types and shapes.

use std::fmt;

use super::proto;
use crate::error::Result;
use crate::limits::MAX_RANK;
use crate::tensor::DType;

/// `None` for an unknown rank; a dimension is `None` if it is dynamic.
pub type Shape = Option<Vec<Option<i64>>>;

/// A value of TensorFlow's `DataType` enum. A reference type is the same as its value type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType(i32);

/// Each type's Python name and its storage, at its number.
const TYPES: [(&str, Option<DType>); 34] = [
    ("invalid", None),
    ("float32", Some(DType::F32)),
    ("float64", Some(DType::F64)),
    ("int32", Some(DType::I32)),
    ("uint8", Some(DType::U8)),
    ("int16", Some(DType::I16)),
    ("int8", Some(DType::I8)),
    ("string", None),
    ("complex64", Some(DType::C64)),
    ("int64", Some(DType::I64)),
    ("bool", Some(DType::Bool)),
    ("qint8", Some(DType::I8)),
    ("quint8", Some(DType::U8)),
    ("qint32", Some(DType::I32)),
    ("bfloat16", Some(DType::BF16)),
    ("qint16", Some(DType::I16)),
    ("quint16", Some(DType::U16)),
    ("uint16", Some(DType::U16)),
    ("complex128", Some(DType::C128)),
    ("float16", Some(DType::F16)),
    ("resource", None),
    ("variant", None),
    ("uint32", Some(DType::U32)),
    ("uint64", Some(DType::U64)),
    ("float8_e5m2", Some(DType::F8E5M2)),
    ("float8_e4m3fn", Some(DType::F8E4M3FN)),
    ("float8_e4m3fnuz", Some(DType::F8E4M3FNUZ)),
    ("float8_e4m3b11fnuz", Some(DType::F8E4M3B11FNUZ)),
    ("float8_e5m2fnuz", Some(DType::F8E5M2FNUZ)),
    ("int4", Some(DType::I4)),
    ("uint4", Some(DType::U4)),
    ("int2", Some(DType::I2)),
    ("uint2", Some(DType::U2)),
    ("float4_e2m1fn", Some(DType::F4E2M1FN)),
];

impl DataType {
    pub const INVALID: Self = Self(0);
    pub const STRING: Self = Self(7);
    pub const RESOURCE: Self = Self(20);
    pub const VARIANT: Self = Self(21);

    pub fn new(number: i32) -> Self {
        Self(if (101..200).contains(&number) { number - 100 } else { number })
    }

    /// The plain type that is stored as `dtype`.
    pub fn of(dtype: DType) -> Result<Self> {
        if dtype == DType::String {
            return Ok(Self::STRING);
        }
        let number = TYPES.iter().position(|&(name, storage)| storage == Some(dtype) && !name.starts_with('q'));
        number.map(|number| Self(number as i32)).ok_or_else(|| error!(Unsupported, "TensorFlow has no {dtype} type"))
    }

    /// The type that has this name in Python, whatever its underscores.
    pub fn named(name: &str) -> Option<Self> {
        let letters = |name: &str| name.replace('_', "");
        let number = TYPES.iter().position(|(own, _)| letters(own) == letters(name))?;
        Some(Self(number as i32)).filter(|&data_type| data_type != Self::INVALID)
    }

    pub fn number(self) -> i32 {
        self.0
    }

    fn row(self) -> (&'static str, Option<DType>) {
        usize::try_from(self.0).ok().and_then(|index| TYPES.get(index).copied()).unwrap_or(("unknown", None))
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// How the elements are stored: `qint8` as `int8`, and so on. `None` for what is not a number.
    pub fn storage(self) -> Option<DType> {
        self.row().1
    }

    /// Like [`DataType::storage`], where strings have a type too.
    pub fn element_type(self) -> Option<DType> {
        if self == Self::STRING { Some(DType::String) } else { self.storage() }
    }

    /// Like [`DataType::storage`], with an error for strings, resources and variants.
    pub fn dtype(self) -> Result<DType> {
        self.storage().ok_or_else(|| self.lacking())
    }

    /// The error for needing this type in StableHLO.
    pub fn lacking(self) -> crate::Error {
        error!(Unsupported, "StableHLO has no {self} type")
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub fn shape(proto: &proto::TensorShapeProto) -> Shape {
    (!proto.unknown_rank).then(|| proto.dim.iter().map(|dim| (dim.size >= 0).then_some(dim.size)).collect())
}

/// A dynamic size is -1.
pub fn shape_proto(sizes: impl Iterator<Item = i64>) -> proto::TensorShapeProto {
    proto::TensorShapeProto {
        dim: sizes.map(|size| proto::Dim { size, name: String::new() }).collect(),
        unknown_rank: false,
    }
}

/// The shape of a stored tensor. An absent one is a scalar's.
pub fn static_shape(proto: Option<&proto::TensorShapeProto>) -> Result<Vec<usize>> {
    let Some(proto) = proto else { return Ok(Vec::new()) };
    if proto.dim.len() > MAX_RANK {
        bail!(Limit, "a tensor of rank {} is over the limit of {MAX_RANK}", proto.dim.len());
    }
    let sizes: Option<Vec<usize>> = proto.dim.iter().map(|dim| usize::try_from(dim.size).ok()).collect();
    sizes.filter(|_| !proto.unknown_rank).ok_or_else(|| error!(Invalid, "a stored tensor has no definite shape"))
}
