//! The attributes, types and locations of MLIR's builtin dialect.
//!
//! The ops that are not VHLO in a mixed artifact have builtin types, which may hold those of `stablehlo` and `quant`.

use super::cursor::Cursor;
use super::decode::Decoder;
use super::vhlo::none_type;
use crate::error::Result;
use crate::ir::{Attr, Commas, Loc, Type};
use crate::mlir::elements::{from_shared, left_out};
use crate::tensor::{DType, Tensor};

pub mod code {
    pub const ARRAY: u64 = 0;
    pub const DICT: u64 = 1;
    pub const STRING: u64 = 2;
    pub const TYPED_STRING: u64 = 3;
    pub const SYMBOL: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const UNIT: u64 = 7;
    pub const INT: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const CALL_SITE: u64 = 10;
    pub const FILE_LINE_COLUMN: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAME_LOCATION: u64 = 14;
    pub const UNKNOWN_LOCATION: u64 = 15;
    pub const DENSE_RESOURCE: u64 = 16;
    pub const DENSE_ARRAY: u64 = 17;
    pub const DENSE: u64 = 18;
    pub const FILE_RANGE: u64 = 22;
}

mod type_code {
    pub const INTEGER: u64 = 0;
    pub const INDEX: u64 = 1;
    pub const FUNCTION: u64 = 2;
    pub const BF16: u64 = 3;
    pub const F16: u64 = 4;
    pub const F32: u64 = 5;
    pub const F64: u64 = 6;
    pub const COMPLEX: u64 = 9;
    pub const NONE: u64 = 12;
    pub const TENSOR: u64 = 13;
    pub const BOUNDED_TENSOR: u64 = 14;
    pub const TUPLE: u64 = 15;
    pub const UNRANKED: u64 = 18;
    pub const FIRST_NARROW_FLOAT: u64 = 21;
}

/// In the order of their codes. Before 2026, MLIR gave these as text.
const NARROW_FLOATS: [DType; 12] = {
    use DType::*;
    [
        TF32,
        F8E5M2,
        F8E4M3,
        F8E4M3FN,
        F8E5M2FNUZ,
        F8E4M3FNUZ,
        F8E4M3B11FNUZ,
        F8E3M4,
        F4E2M1FN,
        F6E2M3FN,
        F6E3M2FN,
        F8E8M0FNU,
    ]
};

mod stablehlo_code {
    pub const BOUNDS: u64 = 13;
    pub const TOKEN: u64 = 0;
    pub const FUTURE: u64 = 1;
}

mod quant_code {
    pub const PER_TENSOR: u64 = 4;
    pub const PER_AXIS: u64 = 5;
}

impl Decoder<'_> {
    pub fn builtin_attr(&mut self, c: &mut Cursor) -> Result<Attr> {
        Ok(match c.varint()? {
            code::ARRAY => Attr::Array(c.list(|c| self.attr(c))?),
            code::DICT => self.dict(c)?,
            code::STRING | code::TYPED_STRING => self.string(c)?,
            code::SYMBOL => Attr::Symbol(self.name(c)?),
            code::TYPE => Attr::Type(self.ty(c)?),
            code::UNIT => Attr::Unit,
            code::INT | code::FLOAT => self.number(c)?,
            code::DENSE => self.dense(c)?,
            code::DENSE_RESOURCE => {
                let ty = self.ty(c)?.tensor()?.clone();
                let blob = c.lookup(&self.container.resources, "resource")?.ok_or_else(left_out)?;
                Attr::Dense(from_shared(ty, self.container.file.slice_ref(blob), &mut self.budget)?)
            }
            code::DENSE_ARRAY => {
                let dtype = self.dtype(c)?;
                let length = c.varint()?;
                let raw = c.blob()?.rest;
                self.budget.spend(raw.len())?;
                let values = Tensor::new(dtype, [length as usize], self.container.file.slice_ref(raw))?;
                let listed = |values: &dyn std::fmt::Display| format!("array<{}: {values}>", dtype.mlir_name());
                match dtype {
                    DType::I64 => Attr::Ints(values.to_ints()),
                    DType::Bool => Attr::Bools(raw.iter().map(|&byte| byte != 0).collect()),
                    _ if values.is_empty() => Attr::Opaque(format!("array<{}>", dtype.mlir_name()).into()),
                    _ if dtype.is_integer() => Attr::Opaque(listed(&Commas(values.to_ints())).into()),
                    _ => Attr::Opaque(listed(&Commas(values.to_floats().iter().map(crate::ir::decimal))).into()),
                }
            }
            code => bail!(Unsupported, "builtin attribute {code} is not supported"),
        })
    }

    pub fn builtin_type(&mut self, c: &mut Cursor) -> Result<Type> {
        const UNSIGNED: u64 = 2;
        Ok(match c.varint()? {
            type_code::INTEGER => {
                let both = c.varint()?;
                let width = both >> 2;
                let is_signed = both & 3 != UNSIGNED;
                let dtype = u32::try_from(width).ok().and_then(|width| DType::integer(is_signed, width));
                let dtype = dtype.or((width == 1).then_some(DType::Bool));
                Type::Scalar(dtype.ok_or_else(|| error!(Unsupported, "integers of {width} bits are not supported"))?)
            }
            type_code::INDEX => Type::Scalar(DType::Index),
            type_code::FUNCTION => Type::Function(self.types(c)?, self.types(c)?),
            type_code::BF16 => Type::Scalar(DType::BF16),
            type_code::F16 => Type::Scalar(DType::F16),
            type_code::F32 => Type::Scalar(DType::F32),
            type_code::F64 => Type::Scalar(DType::F64),
            type_code::COMPLEX => self.complex(c)?,
            type_code::NONE => none_type(),
            type_code::TENSOR => self.shaped(c)?.into(),
            type_code::BOUNDED_TENSOR => self.bounded(c)?.into(),
            type_code::TUPLE => Type::Tuple(self.types(c)?),
            type_code::UNRANKED => Type::Unranked(self.element(c)?),
            code => match (type_code::FIRST_NARROW_FLOAT..).zip(NARROW_FLOATS).find(|(known, _)| *known == code) {
                Some((_, dtype)) => Type::Scalar(dtype),
                None => bail!(Unsupported, "builtin type {code} is not supported"),
            },
        })
    }

    /// `None` for an attribute that no type can hold.
    pub fn stablehlo_attr(&mut self, c: &mut Cursor) -> Result<Option<Attr>> {
        (c.varint()? == stablehlo_code::BOUNDS).then(|| self.ints(c).map(Attr::Ints)).transpose()
    }

    /// `None` for a type whose encoding is not known.
    pub fn dialect_type(&mut self, dialect: &str, c: &mut Cursor) -> Result<Option<Type>> {
        Ok(Some(match (dialect, c.varint()?) {
            ("stablehlo", stablehlo_code::TOKEN) => Type::Token,
            ("stablehlo", stablehlo_code::FUTURE) => Type::Future(self.types(c)?),
            ("quant", quant_code::PER_TENSOR) => self.quantized(c, false)?.into(),
            ("quant", quant_code::PER_AXIS) => self.quantized(c, true)?.into(),
            _ => return Ok(None),
        }))
    }

    /// Reads a location's index, and gives its innermost name or place.
    pub fn location(&mut self, cursor: &mut Cursor) -> Result<Loc> {
        let outermost = cursor.varint()?;
        if let Some(known) = self.locations.get(&outermost) {
            return Ok(known.clone());
        }
        let mut index = outermost;
        let loc = loop {
            self.budget.spend(1)?;
            let entry = cursor.pick(&self.container.attrs, index, "location")?;
            let c = &mut { entry.data };
            if !entry.is_binary || entry.dialect != "builtin" {
                break Loc::Unknown;
            }
            index = match c.varint()? {
                code::CALL_SITE => c.varint()?,
                code::FUSED | code::FUSED_WITH_METADATA if c.varint()? > 0 => c.varint()?,
                code::NAME_LOCATION => break Loc::Name(self.name(c)?),
                code::FILE_LINE_COLUMN => break Loc::File(self.name(c)?, c.varint()? as u32, c.varint()? as u32),
                code::FILE_RANGE => {
                    // The first two numbers, where there are as many, are the line and column of its start.
                    let file = self.name(c)?;
                    let count = c.varint()?;
                    let mut number = |index| if index < count { c.varint().map(|number| number as u32) } else { Ok(0) };
                    break Loc::File(file, number(0)?, number(1)?);
                }
                _ => break Loc::Unknown,
            };
        };
        self.locations.insert(outermost, loc.clone());
        Ok(loc)
    }
}
