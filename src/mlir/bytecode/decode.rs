//! Decodes attributes and types when they are used: the dispatch, and those of VHLO.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::container::{Container, Entry, text};
use super::cursor::Cursor;
use super::vhlo::{DYNAMIC, ENUM_CODES, SCALARS, attr_code, none_type, type_code};
use crate::error::Result;
use crate::ir::op_attrs::enum_cases;
use crate::ir::{Attr, Attrs, Dim, Loc, Quantization, TensorType, Type};
use crate::limits::MAX_RANK;
use crate::mlir::elements::{from_raw, wrap_integer};
use crate::mlir::{Budget, groups, parse};
use crate::tensor::{DType, FloatFormat};

pub struct Decoder<'a> {
    pub container: &'a Container<'a>,
    pub budget: Budget,
    /// Only leaves are remembered, so that the budget sees every expansion of a list.
    constants: FxHashMap<u64, Attr>,
    tensor_types: FxHashMap<u64, Type>,
    pub locations: FxHashMap<u64, Loc>,
}

fn entry_text<'a>(entry: &Entry<'a>) -> Result<&'a str> {
    let text = std::str::from_utf8(entry.data.rest).map_err(|_| error!(Invalid, "an entry is not valid text"))?;
    Ok(text.trim_end_matches('\0'))
}

/// Marks the text of [`undecoded`].
pub const UNDECODED: &str = ".encoded<";

/// Stands for what a dialect encoded in a way that is not known here.
pub fn undecoded(sigil: char, dialect: &str, data: Cursor) -> Arc<str> {
    format!("{sigil}{dialect}{UNDECODED}{}>", crate::mlir::print::quoted(data.rest)).into()
}

impl<'a> Decoder<'a> {
    pub fn new(container: &'a Container<'a>) -> Self {
        let (constants, tensor_types, locations) = Default::default();
        // An op of a few bytes may refer to twenty attributes, each with its type.
        let budget = Budget::allowing(container.ir.rest.len().saturating_mul(16));
        Self { container, budget, constants, tensor_types, locations }
    }

    /// Reads an attribute's index, and decodes it.
    pub fn attr(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let index = cursor.varint()?;
        self.attr_at(cursor, index)
    }

    pub fn optional_attr(&mut self, cursor: &mut Cursor) -> Result<Option<Attr>> {
        let (index, is_present) = cursor.flagged()?;
        is_present.then(|| self.attr_at(cursor, index)).transpose()
    }

    fn attr_at(&mut self, cursor: &Cursor, index: u64) -> Result<Attr> {
        let entry = cursor.pick(&self.container.attrs, index, "attribute")?;
        let mut data = entry.data;
        let decoded = self.budget.descend().and_then(|()| match (entry.is_binary, entry.dialect) {
            _ if let Some(known) = self.constants.get(&index) => Ok(known.clone()),
            (false, _) => self.budget.spend(data.rest.len()).and_then(|()| parse::attribute(entry_text(entry)?)),
            (true, "vhlo") => self.vhlo_attr(&mut data),
            (true, "builtin") => self.builtin_attr(&mut data),
            (true, "sdy") if let Some(attr) = self.sdy_attr(&mut data)? => Ok(attr),
            (true, "stablehlo") if let Some(attr) = self.stablehlo_attr(&mut data)? => Ok(attr),
            (true, dialect) => Ok(Attr::Opaque(undecoded('#', dialect, entry.data))),
        });
        let checked = decoded.and_then(|attr| groups::check_record(&attr).map(|()| attr));
        let attr = checked.map_err(|error| data.locate(error))?;
        self.budget.ascend();
        match &attr {
            Attr::Dense(_) => drop(self.constants.insert(index, attr.clone())),
            Attr::Opaque(text) | Attr::Symbol(text) => self.budget.spend(text.len() / 16)?,
            _ => {}
        }
        Ok(attr)
    }

    /// Reads a type's index, and decodes it.
    pub fn ty(&mut self, cursor: &mut Cursor) -> Result<Type> {
        let index = cursor.varint()?;
        self.type_at(cursor, index)
    }

    pub fn type_at(&mut self, cursor: &Cursor, index: u64) -> Result<Type> {
        if let Some(known) = self.tensor_types.get(&index) {
            return self.budget.spend(1 + known.as_tensor().map_or(0, TensorType::rank) / 4).map(|()| known.clone());
        }
        let entry = cursor.pick(&self.container.types, index, "type")?;
        let mut data = entry.data;
        let decoded = self.budget.descend().and_then(|()| match (entry.is_binary, entry.dialect) {
            (false, "quant") => parse::ty(&format!("tensor<{}>", entry_text(entry)?)),
            (false, _) => parse::ty(entry_text(entry)?),
            (true, "vhlo") => self.vhlo_type(&mut data),
            (true, "builtin") => self.builtin_type(&mut data),
            (true, dialect @ ("stablehlo" | "quant")) if let Some(ty) = self.dialect_type(dialect, &mut data)? => {
                Ok(ty)
            }
            (true, dialect) => Ok(Type::Opaque(undecoded('!', dialect, entry.data))),
        });
        let ty = decoded.map_err(|error| data.locate(error))?;
        self.budget.ascend();
        if matches!(ty, Type::Tensor(_)) {
            self.tensor_types.insert(index, ty.clone());
        } else {
            let length = entry.data.rest.len();
            self.budget.spend(if entry.is_binary { length / 16 } else { length })?;
        }
        Ok(ty)
    }

    pub fn types(&mut self, cursor: &mut Cursor) -> Result<Vec<Type>> {
        cursor.list(|cursor| self.ty(cursor))
    }

    pub fn dtype(&mut self, cursor: &mut Cursor) -> Result<DType> {
        match self.ty(cursor)? {
            Type::Scalar(dtype) => Ok(dtype),
            other => bail!(Unsupported, "expected one of StableHLO's element types, found {other}"),
        }
    }

    pub fn complex(&mut self, cursor: &mut Cursor) -> Result<Type> {
        let part = self.dtype(cursor)?;
        part.complex().map(Type::Scalar).ok_or_else(|| error!(Unsupported, "no complex type has {part} parts"))
    }

    /// An element type, as a scalar's tensor type. That is also how a quantized one is decoded.
    pub fn element(&mut self, cursor: &mut Cursor) -> Result<TensorType> {
        match self.ty(cursor)? {
            Type::Scalar(dtype) => Ok(TensorType::new(dtype, [])),
            Type::Tensor(tensor) if tensor.rank() == 0 && tensor.quantization.is_some() => Ok(tensor),
            other => bail!(Unsupported, "tensors of {other} are not supported"),
        }
    }

    pub fn shaped(&mut self, cursor: &mut Cursor) -> Result<TensorType> {
        let sizes = cursor.list(Cursor::signed)?;
        if sizes.len() > MAX_RANK {
            bail!(Limit, "a tensor of rank {} is over the limit of {MAX_RANK}", sizes.len());
        }
        ensure!(sizes.iter().all(|&size| size >= 0 || size == DYNAMIC), "the shape {sizes:?} has a negative size");
        let shape = sizes.into_iter().map(|size| if size == DYNAMIC { Dim::Unknown } else { Dim::Static(size) });
        Ok(TensorType { shape: shape.collect(), ..self.element(cursor)? })
    }

    /// A tensor type whose encoding must be bounds.
    pub fn bounded(&mut self, cursor: &mut Cursor) -> Result<TensorType> {
        let Attr::Ints(bounds) = self.attr(cursor)? else { bail!(Unsupported, "a tensor's encoding is not known") };
        ensure!(bounds.len() <= MAX_RANK, "a tensor has {} bounds", bounds.len());
        let bounds = bounds.into_iter().map(|bound| Some(bound).filter(|&bound| bound != DYNAMIC)).collect();
        Ok(TensorType { bounds, ..self.shaped(cursor)? })
    }

    pub fn string(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let bytes = cursor.lookup(&self.container.strings, "string")?;
        Ok(Attr::Str(self.container.file.slice_ref(bytes)))
    }

    /// An attribute that must be a string.
    pub fn name(&mut self, cursor: &mut Cursor) -> Result<Arc<str>> {
        match self.attr(cursor)? {
            Attr::Str(bytes) => self.budget.spend(bytes.len() / 16).map(|()| text(&bytes)),
            _ => Err(cursor.locate(error!(Invalid, "expected a name"))),
        }
    }

    /// Charges for strings that are copied or compared as names. Other strings stay slices of the file, and are free.
    pub fn spend_on_names(&mut self, value: &Attr) -> Result<()> {
        match value {
            Attr::Str(name) => self.budget.spend(name.len() / 16),
            Attr::Array(names) => names.iter().try_for_each(|name| self.spend_on_names(name)),
            _ => Ok(()),
        }
    }

    pub fn ints(&mut self, cursor: &mut Cursor) -> Result<Vec<i64>> {
        let values = cursor.list(Cursor::signed)?;
        self.budget.spend(values.len()).map(|()| values)
    }

    pub fn dict(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let entries = cursor.list(|cursor| Ok((self.name(cursor)?.to_string(), self.attr(cursor)?)))?;
        groups::joined(&Attrs::new(), entries).map(Attr::Dict)
    }

    /// An integer or float, after its type.
    pub fn number(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let dtype = self.dtype(cursor)?;
        ensure!(!dtype.is_complex(), "a number cannot have a complex type");
        let bits = cursor.bits(dtype.bits())?;
        Ok(match dtype {
            DType::Bool => Attr::Bool(bits & 1 == 1),
            _ if dtype.is_float() => Attr::float(FloatFormat::of(dtype).decode(bits as u64), dtype),
            _ => Attr::Int(wrap_integer(bits, dtype), dtype),
        })
    }

    pub fn dense(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let ty = self.ty(cursor)?.tensor()?.clone();
        from_raw(ty, self.container.file.slice_ref(cursor.blob()?.rest)).map(Attr::Dense)
    }

    fn vhlo_attr(&mut self, c: &mut Cursor) -> Result<Attr> {
        let double = |c: &mut Cursor| c.signed().map(|bits| Attr::Float(bits as u64, DType::F64));
        let record = Attrs::new();
        Ok(match c.varint()? {
            attr_code::ARRAY => Attr::Array(c.list(|c| self.attr(c))?),
            attr_code::BOOL => Attr::Bool(c.varint()? != 0),
            attr_code::API_VERSION => Attr::Int(c.varint()? as i64, DType::I32),
            attr_code::DICT => self.dict(c)?,
            attr_code::FLOAT | attr_code::INT => self.number(c)?,
            attr_code::STRING => self.string(c)?,
            attr_code::TENSOR => self.dense(c)?,
            attr_code::TYPE => Attr::Type(self.ty(c)?),
            attr_code::BOUNDS => Attr::Ints(self.ints(c)?),
            attr_code::ALIAS => {
                let record = record.with("output_tuple_indices", self.ints(c)?).with("operand_index", c.signed()?);
                Attr::Record(groups::ALIAS, record.with("operand_tuple_indices", self.ints(c)?))
            }
            attr_code::ACCURACY => {
                let record = record.with("atol", double(c)?).with("rtol", double(c)?).with("ulps", c.signed()?);
                Attr::Record(groups::ACCURACY, record.with("mode", self.attr(c)?))
            }
            attr_code::SUB_AXIS => {
                Attr::Record(groups::SUB_AXIS, record.with("pre_size", c.signed()?).with("size", c.signed()?))
            }
            attr_code::AXIS_REF => {
                let record = record.with("name", self.attr(c)?);
                let record = if c.varint()? == 0 { record } else { record.with("sub_axis_info", self.attr(c)?) };
                Attr::Record(groups::AXIS_REF, record)
            }
            attr_code::MESH_AXES => {
                let mesh = self.attr(c)?;
                self.spend_on_names(&mesh)?;
                let record = record.with("mesh", as_symbol(mesh));
                Attr::Record(groups::MESH_AXES, record.with("axes", self.attr(c)?))
            }
            attr_code::MESH_AXIS => {
                Attr::Record(groups::MESH_AXIS, record.with("name", self.attr(c)?).with("size", c.signed()?))
            }
            attr_code::MESH => {
                let record = record.with("axes", self.attr(c)?);
                let ids = self.optional_attr(c)?.into_iter();
                Attr::Record(groups::MESH, ids.fold(record, |record, ids| record.with("device_ids", ids)))
            }
            code => match ENUM_CODES.iter().find(|(_, known)| *known == code) {
                Some((name, _)) => {
                    let case = c.lookup(enum_cases(name), name)?;
                    ensure!(!case.is_empty(), "there is no {name} 0");
                    Attr::Enum(name, case)
                }
                None => bail!(Unsupported, "VHLO attribute {code} is not known"),
            },
        })
    }

    fn vhlo_type(&mut self, c: &mut Cursor) -> Result<Type> {
        Ok(match c.varint()? {
            type_code::COMPLEX => self.complex(c)?,
            type_code::FUNCTION => Type::Function(self.types(c)?, self.types(c)?),
            type_code::TENSOR => self.shaped(c)?.into(),
            type_code::BOUNDED_TENSOR => self.bounded(c)?.into(),
            type_code::TOKEN => Type::Token,
            type_code::TUPLE => Type::Tuple(self.types(c)?),
            type_code::FUTURE => Type::Future(self.types(c)?),
            type_code::UNRANKED => Type::Unranked(self.element(c)?),
            type_code::BUFFER => Type::Buffer(self.shaped(c)?),
            type_code::WITNESS => Type::Opaque("!shape.witness".into()),
            type_code::NONE => none_type(),
            code @ (type_code::QUANTIZED | type_code::QUANTIZED_PER_AXIS) => {
                self.quantized(c, code == type_code::QUANTIZED_PER_AXIS)?.into()
            }
            code => match SCALARS.iter().find(|(_, known, _)| *known == code) {
                Some((dtype, ..)) => Type::Scalar(*dtype),
                None => bail!(Unsupported, "VHLO type {code} is not known"),
            },
        })
    }

    pub fn quantized(&mut self, c: &mut Cursor, is_per_axis: bool) -> Result<TensorType> {
        let is_signed = c.varint()? & 1 == 1;
        let storage = self.dtype(c)?;
        let expressed = self.dtype(c)?;
        let dtype = DType::integer(is_signed, storage.bits()).filter(|_| storage.is_integer());
        let dtype = dtype.ok_or_else(|| error!(Unsupported, "quantized values cannot be stored as {storage}"))?;
        let scale = |c: &mut Cursor| c.signed().map(|bits| f64::from_bits(bits as u64));
        let quantization = if is_per_axis {
            let axis = Some(c.varint()? as usize);
            let storage_min = c.signed()?;
            let storage_max = c.signed()?;
            let scales = c.list(scale)?;
            let zero_points = c.list(Cursor::signed)?;
            Quantization { expressed, axis, scales, zero_points, storage_min, storage_max }
        } else {
            let scales = vec![scale(c)?];
            let zero_points = vec![c.signed()?];
            Quantization {
                expressed,
                axis: None,
                scales,
                zero_points,
                storage_min: c.signed()?,
                storage_max: c.signed()?,
            }
        };
        Ok(TensorType { quantization: Some(Arc::new(quantization)), ..TensorType::new(dtype, []) })
    }
}

/// VHLO writes references to functions as strings.
pub fn as_symbol(value: Attr) -> Attr {
    match value {
        Attr::Str(name) => Attr::Symbol(text(&name)),
        Attr::Array(names) => Attr::Array(names.into_iter().map(as_symbol).collect()),
        other => other,
    }
}
