//! Encodes attributes, types and locations, noting the opset that each one needs.

use std::fmt::Display;

use rustc_hash::FxHashMap;

use super::builtin::code;
use super::decode::UNDECODED;
use super::pool::{Dialect, Entry, Pool, Sink};
use super::vhlo::{DYNAMIC, ENUM_CODES, NARROW_COMPLEX, SCALARS, attr_code, none_type, type_code};
use crate::error::Result;
use crate::ir::op_attrs::enum_cases;
use crate::ir::op_spec::Opset;
use crate::ir::{Attr, Attrs, Elements, Loc, TensorType, Type};
use crate::mlir::elements::to_raw;
use crate::mlir::print::Style;
use crate::mlir::{Version, dot_configs, groups};
use crate::tensor::{DType, FloatFormat, Tensor};

/// The opset from which an artifact may hold attributes that VHLO lacks.
const MIXED_DIALECTS: Opset = (1, 11);

pub struct Encoder {
    pub pool: Pool,
    pub target: Version,
    /// The newest opset above the target that something needs, and what that is.
    pub shortfall: Option<(Version, String)>,
    known_types: FxHashMap<Type, u64>,
}

impl Encoder {
    pub fn new(target: Version) -> Self {
        Self { pool: Pool::new(), target, shortfall: None, known_types: FxHashMap::default() }
    }

    pub fn need(&mut self, opset: Opset, what: impl Display) {
        if Version::from(opset) > self.shortfall.as_ref().map_or(self.target, |(needed, _)| *needed) {
            self.shortfall = Some((opset.into(), what.to_string()));
        }
    }

    fn builtin(&mut self, encoded: Sink) -> u64 {
        self.pool.attrs.intern(Entry::new(Dialect::Builtin, encoded))
    }

    pub fn vhlo(&mut self, encoded: Sink) -> u64 {
        self.pool.attrs.intern(Entry::new(Dialect::Vhlo, encoded))
    }

    pub fn builtin_string(&mut self, text: &[u8]) -> u64 {
        let string = self.pool.string(text);
        self.builtin(Sink::code(code::STRING).varint(string))
    }

    /// An attribute outside VHLO. The container lets any of them be given as text.
    pub fn textual(&mut self, attr: &Attr) -> u64 {
        if let Attr::Str(text) = attr {
            return self.builtin_string(text);
        }
        let text = Sink(format!("{}\0", Style::default().attr(attr)).into_bytes());
        self.pool.attrs.intern(Entry { is_binary: false, ..Entry::new(Dialect::Builtin, text) })
    }

    /// An op's dictionary of attributes that are already encoded.
    pub fn dictionary(&mut self, mut entries: Vec<(&str, u64)>) -> u64 {
        entries.sort_unstable();
        let mut sink = Sink::code(code::DICT).varint(entries.len() as u64);
        for (name, value) in entries {
            sink = sink.varint(self.builtin_string(name.as_bytes())).varint(value);
        }
        self.builtin(sink)
    }

    pub fn location(&mut self, loc: &Loc) -> u64 {
        let unknown = self.builtin(Sink::code(code::UNKNOWN_LOCATION));
        let encoded = match loc {
            Loc::Name(name) => {
                Sink::code(code::NAME_LOCATION).varint(self.builtin_string(name.as_bytes())).varint(unknown)
            }
            Loc::File(file, line, column) if !file.is_empty() => {
                let file = self.builtin_string(file.as_bytes());
                Sink::code(code::FILE_LINE_COLUMN).varint(file).varint((*line).into()).varint((*column).into())
            }
            _ => return unknown,
        };
        self.builtin(encoded)
    }

    fn string(&mut self, text: &[u8]) -> u64 {
        let string = self.pool.string(text);
        self.vhlo(Sink::code(attr_code::STRING).varint(string))
    }

    fn dense(&mut self, elements: &Elements) -> Result<u64> {
        let ty = self.ty(&elements.ty.clone().into())?;
        let tail = to_raw(elements);
        let head = Sink::code(attr_code::TENSOR).varint(ty).varint(tail.len() as u64);
        Ok(self.pool.constant(head, tail))
    }

    fn number(&mut self, code: u64, bits: u64, dtype: DType) -> Result<Sink> {
        let sink = Sink::code(code).varint(self.ty(&Type::Scalar(dtype))?);
        let unused = 64 - dtype.bits().min(64);
        let bits = bits << unused >> unused;
        Ok(if dtype.bits() <= 8 { sink.bytes(&[bits as u8]) } else { sink.signed(bits as i64) })
    }

    pub fn attr(&mut self, attr: &Attr) -> Result<u64> {
        let encoded = match attr {
            Attr::Bool(value) => Sink::code(attr_code::BOOL).varint((*value).into()),
            Attr::Int(value, dtype) => self.number(attr_code::INT, *value as u64, *dtype)?,
            Attr::Float(bits, dtype) => {
                self.number(attr_code::FLOAT, FloatFormat::of(*dtype).encode(f64::from_bits(*bits)), *dtype)?
            }
            Attr::Str(text) => return Ok(self.string(text)),
            Attr::Symbol(name) => return Ok(self.string(name.as_bytes())),
            Attr::Ints(values) => return self.dense(&Tensor::from_ints(DType::I64, [values.len()], values).into()),
            Attr::Bools(flags) => {
                let bytes: Vec<u8> = flags.iter().map(|&flag| u8::from(flag)).collect();
                return self.dense(&Tensor::new(DType::Bool, [flags.len()], bytes)?.into());
            }
            Attr::Dense(elements) => return self.dense(elements),
            Attr::Array(items) => Sink::code(attr_code::ARRAY)
                .list(&items.iter().map(|item| self.attr(item)).collect::<Result<Vec<_>>>()?),
            Attr::Dict(attrs) => {
                let mut sink = Sink::code(attr_code::DICT).varint(attrs.iter().count() as u64);
                for (name, value) in attrs.iter() {
                    sink = sink.varint(self.string(name.as_bytes())).varint(self.attr(value)?);
                }
                sink
            }
            Attr::Type(ty) => Sink::code(attr_code::TYPE).varint(self.ty(ty)?),
            Attr::Enum(name, case) => {
                let code = ENUM_CODES.iter().find(|(known, _)| known == name).map(|(_, code)| *code);
                let both = code.zip(enum_cases(name).iter().position(|known| known == case));
                let (code, number) = both.ok_or_else(|| error!(Invalid, "{case} is not a {name}"))?;
                Sink::code(code).varint(number as u64)
            }
            Attr::Record(record, members) if dot_configs::is_config(record) => {
                return self.attr(&dot_configs::to_dictionary(members));
            }
            Attr::Record(record, members) => self.record(record, members)?,
            Attr::Opaque(text) if let Some((dialect, _)) = text.split_once(UNDECODED) => {
                bail!(Unsupported, "an attribute of {dialect} has an unknown encoding, and cannot be written back");
            }
            Attr::Unit | Attr::Opaque(_) => {
                self.need(
                    MIXED_DIALECTS,
                    format_args!("the attribute {:.60}", Style::default().attr(attr).to_string()),
                );
                return Ok(self.textual(attr));
            }
        };
        Ok(self.vhlo(encoded))
    }

    fn record(&mut self, record: &str, members: &Attrs) -> Result<Sink> {
        let int = |name| members.int(name).unwrap_or(0);
        let list = |name| members.ints(name).unwrap_or_default();
        let double = |name| members.float(name).unwrap_or(0.0).to_bits() as i64;
        let member = |encoder: &mut Self, name| match members.get(name) {
            Some(value) => encoder.attr(value),
            None => bail!(Invalid, "a #{record} has no {name}"),
        };
        match record {
            groups::ALIAS => {}
            groups::ACCURACY => self.need((1, 9), "result_accuracy"),
            _ => self.need((1, 16), format_args!("#{record}")),
        }
        Ok(match record {
            groups::ALIAS => Sink::code(attr_code::ALIAS)
                .signed_list(&list("output_tuple_indices"))
                .signed(int("operand_index"))
                .signed_list(&list("operand_tuple_indices")),
            groups::ACCURACY => {
                let sink = Sink::code(attr_code::ACCURACY).signed(double("atol")).signed(double("rtol"));
                sink.signed(int("ulps")).varint(member(self, "mode")?)
            }
            groups::SUB_AXIS => Sink::code(attr_code::SUB_AXIS).signed(int("pre_size")).signed(int("size")),
            groups::AXIS_REF => {
                let sub_axis = members.get("sub_axis_info").map(|info| self.attr(info)).transpose()?;
                Sink::code(attr_code::AXIS_REF).varint(member(self, "name")?).list(sub_axis.as_slice())
            }
            groups::MESH_AXES => {
                Sink::code(attr_code::MESH_AXES).varint(member(self, "mesh")?).varint(member(self, "axes")?)
            }
            groups::MESH_AXIS => Sink::code(attr_code::MESH_AXIS).varint(member(self, "name")?).signed(int("size")),
            groups::MESH => {
                let ids = members.get("device_ids").map(|ids| self.attr(ids)).transpose()?;
                Sink::code(attr_code::MESH).varint(member(self, "axes")?).flagged(ids.unwrap_or(0), ids.is_some())
            }
            _ => bail!(Unsupported, "bytecode cannot hold a #{record} outside its op"),
        })
    }

    pub fn types<'t>(&mut self, types: impl IntoIterator<Item = &'t Type>) -> Result<Vec<u64>> {
        types.into_iter().map(|ty| self.ty(ty)).collect()
    }

    pub fn ty(&mut self, ty: &Type) -> Result<u64> {
        if let Some(&index) = self.known_types.get(ty) {
            return Ok(index);
        }
        let (encoded, since) = match ty {
            Type::Scalar(dtype) => match SCALARS.iter().find(|(known, ..)| known == dtype) {
                Some(&(_, code, since)) => (Sink::code(code), Some(since)),
                None => {
                    let part = self.ty(&Type::Scalar(dtype.real()))?;
                    (Sink::code(type_code::COMPLEX).varint(part), (dtype.real().bits() == 16).then_some(NARROW_COMPLEX))
                }
            },
            Type::Tensor(tensor) if tensor.bounds.is_empty() => {
                (self.shaped(Sink::code(type_code::TENSOR), tensor)?, None)
            }
            Type::Tensor(tensor) => {
                let bounds: Vec<_> = tensor.bounds.iter().map(|bound| bound.unwrap_or(DYNAMIC)).collect();
                let bounds = self.vhlo(Sink::code(attr_code::BOUNDS).signed_list(&bounds));
                (self.shaped(Sink::code(type_code::BOUNDED_TENSOR).varint(bounds), tensor)?, None)
            }
            Type::Buffer(tensor) => (self.shaped(Sink::code(type_code::BUFFER), tensor)?, Some((1, 13))),
            Type::Unranked(tensor) => (Sink::code(type_code::UNRANKED).varint(self.element(tensor)?), None),
            Type::Token => (Sink::code(type_code::TOKEN), None),
            Type::Tuple(items) => (Sink::code(type_code::TUPLE).list(&self.types(items)?), None),
            Type::Future(items) => (Sink::code(type_code::FUTURE).list(&self.types(items)?), Some((1, 15))),
            Type::Function(args, results) => {
                (Sink::code(type_code::FUNCTION).list(&self.types(args)?).list(&self.types(results)?), None)
            }
            Type::Opaque(_) if *ty == none_type() => (Sink::code(type_code::NONE), Some((1, 6))),
            Type::Opaque(text) if &**text == "!shape.witness" => (Sink::code(type_code::WITNESS), None),
            Type::Opaque(text) => bail!(Unsupported, "a portable artifact cannot hold the type {text}"),
        };
        if let Some(since) = since {
            self.need(since, format_args!("the type {ty}"));
        }
        let index = self.pool.types.intern(Entry::new(Dialect::Vhlo, encoded));
        self.known_types.insert(ty.clone(), index);
        Ok(index)
    }

    fn shaped(&mut self, sink: Sink, tensor: &TensorType) -> Result<Sink> {
        let sizes: Vec<_> = tensor.shape.iter().map(|size| size.as_static().unwrap_or(DYNAMIC)).collect();
        Ok(sink.signed_list(&sizes).varint(self.element(tensor)?))
    }

    fn element(&mut self, tensor: &TensorType) -> Result<u64> {
        let Some(q) = &tensor.quantization else { return self.ty(&Type::Scalar(tensor.dtype)) };
        // The storage type is signless; a flag gives its sign.
        let storage = DType::integer(true, tensor.dtype.bits()).unwrap_or(tensor.dtype);
        let sink = Sink::code(if q.axis.is_some() { type_code::QUANTIZED_PER_AXIS } else { type_code::QUANTIZED })
            .varint(tensor.dtype.is_signed().into())
            .varint(self.ty(&Type::Scalar(storage))?)
            .varint(self.ty(&Type::Scalar(q.expressed))?);
        let scales: Vec<_> = q.scales.iter().map(|scale| scale.to_bits() as i64).collect();
        let encoded = match (q.axis, &scales[..], &q.zero_points[..]) {
            (Some(axis), ..) => {
                self.need((0, 18), "quantization per axis");
                let sink = sink.varint(axis as u64).signed(q.storage_min).signed(q.storage_max);
                sink.signed_list(&scales).signed_list(&q.zero_points)
            }
            (None, &[scale], &[zero]) => sink.signed(scale).signed(zero).signed(q.storage_min).signed(q.storage_max),
            _ => bail!(Invalid, "{tensor} must have one scale and one zero point"),
        };
        Ok(self.pool.types.intern(Entry::new(Dialect::Vhlo, encoded)))
    }
}
