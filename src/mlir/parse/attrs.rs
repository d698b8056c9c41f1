//! Attributes.

use super::Parser;
use crate::error::Result;
use crate::ir::op_attrs::ENUMS;
use crate::ir::{Attr, Attrs};
use crate::mlir::dot_configs;
use crate::mlir::groups::{self, CONV, CONV_LAYOUTS, MESH_AXIS, SUB_AXIS};
use crate::tensor::{DType, FloatFormat};

impl Parser<'_> {
    pub fn attr(&mut self) -> Result<Attr> {
        self.nested(|p| match (p.peek(), p.peek_word()) {
            _ if p.reads_tensorflow
                && let Some(constant) = p.tensorflow_constant()? =>
            {
                Ok(constant)
            }
            (b'"', _) => Ok(Attr::Str(p.string()?.into())),
            (b'[', _) => p.list("[]", Self::attr).map(Attr::Array),
            (b'{', _) => p.dict().map(Attr::Dict),
            (b'@', _) => p.symbol().map(Attr::Symbol),
            (b'#', _) => p.dialect_attr(),
            (b'-' | b'0'..=b'9', _) => p.number(),
            (_, "true" | "false") => Ok(Attr::Bool(p.word()? == "true")),
            (_, "unit") => p.word().map(|_| Attr::Unit),
            (_, "dense") => p.word().and_then(|_| p.dense()).map(Attr::Dense),
            (_, "dense_resource") => p.word().and_then(|_| p.dense_resource()).map(Attr::Dense),
            (_, "array") => p.word().and_then(|_| p.array()),
            (_, "loc" | "affine_map" | "affine_set" | "strided") => {
                Ok(Attr::Opaque(format!("{}{}", p.word()?, p.bracketed()?).into()))
            }
            _ => p.ty().map(Attr::Type),
        })
    }

    pub fn dict(&mut self) -> Result<Attrs> {
        let mut attrs = Attrs::new();
        self.dict_into(&mut attrs).map(|()| attrs)
    }

    /// Adds the entries of `{..}`, if that comes next.
    pub fn dict_into(&mut self, attrs: &mut Attrs) -> Result<()> {
        if self.peek() != b'{' {
            return Ok(());
        }
        let start = self.pos;
        let entries = self.list("{}", |p| Ok((p.name()?, if p.eat("=") { p.attr()? } else { Attr::Unit })))?;
        *attrs = groups::joined(attrs, entries).map_err(|error| self.locate(error, start))?;
        Ok(())
    }

    fn number(&mut self) -> Result<Attr> {
        let start = self.pos;
        let text = self.peek_number()?;
        self.advance(text.len());
        let untyped = if text.contains(['.', 'e', 'E']) && !text.contains('x') { DType::F64 } else { DType::I64 };
        let dtype = if self.eat(":") { self.dtype()? } else { untyped };
        ensure!(!dtype.is_complex(), "a number cannot have a complex type");
        self.detour(start, |p| p.number_of(dtype))
    }

    pub fn number_of(&mut self, dtype: DType) -> Result<Attr> {
        let bits = self.scalar_bits(dtype)?;
        Ok(match dtype {
            DType::Bool => Attr::Bool(bits != 0),
            _ if dtype.is_float() => Attr::float(FloatFormat::of(dtype).decode(bits), dtype),
            _ => Attr::Int(bits as i64, dtype),
        })
    }

    fn array(&mut self) -> Result<Attr> {
        let start = self.pos;
        self.expect("<")?;
        let dtype = self.dtype()?;
        if !matches!(dtype, DType::I64 | DType::Bool) {
            self.pos = start;
            return self.with_parameters("array").map(Attr::Opaque);
        }
        self.eat(":");
        let values = self.list_until(">", |p| p.scalar_bits(dtype))?.into_iter();
        Ok(match dtype {
            DType::Bool => Attr::Bools(values.map(|bits| bits != 0).collect()),
            _ => Attr::Ints(values.map(|bits| bits as i64).collect()),
        })
    }

    pub fn ints(&mut self) -> Result<Vec<i64>> {
        self.list("[]", Self::integer)
    }

    /// A bare case of one of StableHLO's enums.
    pub fn enum_case(&mut self, of: &str) -> Result<Attr> {
        let Some((name, cases)) = ENUMS.iter().find(|(name, _)| *name == of) else {
            bail!(Invalid, "`{of}` is not a StableHLO enum");
        };
        match cases.iter().find(|case| !case.is_empty() && **case == self.peek_word()) {
            Some(case) => self.word().map(|_| Attr::Enum(name, case)),
            None => self.expected(&format!("one of {}", cases.join(" ").trim())),
        }
    }

    fn dialect_attr(&mut self) -> Result<Attr> {
        match &self.sigil_name(b'#')?[1..] {
            name @ ("stablehlo" | "chlo" | "stablehlo.result_accuracy_mode") => {
                self.expect("<")?;
                let of = match name.split_once('.') {
                    Some((_, of)) => of,
                    None => self.word()?,
                };
                let case = self.enum_case(of)?;
                self.expect(">").map(|()| case)
            }
            name if let Some(record) = groups::record_named(name) => self.record(record),
            name if name.contains('.') || self.peek() == b'<' => {
                self.with_parameters(&format!("#{name}")).map(Attr::Opaque)
            }
            alias => self.through_alias(&format!("#{alias}"), Self::attr),
        }
    }

    /// The `<field = value, ..>` of a record.
    pub fn record(&mut self, record: &'static str) -> Result<Attr> {
        if record == SUB_AXIS {
            self.expect("(")?;
            let members = Attrs::new().with("pre_size", self.integer::<i64>()?);
            self.expect(")")?;
            return Ok(Attr::Record(record, members.with("size", self.integer::<i64>()?)));
        }
        self.expect("<")?;
        if record == CONV && !self.eat_word("raw") {
            let layouts = self.conv_layouts()?;
            return self.expect(">").map(|()| layouts);
        }
        let mut members = Attrs::new();
        self.list_until(">", |p| {
            let word = p.peek_word();
            let Some(field) = groups::fields(record).find(|field| *field == word && members.get(word).is_none()) else {
                return p.expected(&format!("a new field of #{record}"));
            };
            p.word().and_then(|_| p.expect("="))?;
            members.set(field, p.nested(|p| p.field_value(record, field))?);
            Ok(())
        })?;
        let attr = Attr::Record(record, members);
        groups::check_record(&attr).map(|()| attr)
    }

    fn field_value(&mut self, record: &str, field: &str) -> Result<Attr> {
        match (field, self.peek()) {
            ("axes", _) => {
                let axis = |p: &mut Self| if p.peek() == b'<' { p.record(MESH_AXIS) } else { p.attr() };
                self.list("[]", axis).map(Attr::Array)
            }
            (_, b'<') if let Some(side) = dot_configs::record_of_side(record) => self.record(side),
            ("sub_axis_info", b'(') => self.record(SUB_AXIS),
            ("atol" | "rtol", _) => self.number_of(DType::F64),
            (_, b'[') => self.ints().map(Attr::Ints),
            _ => self.attr(),
        }
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
    pub fn conv_layouts(&mut self) -> Result<Attr> {
        let mut members = Attrs::new();
        for ((letters, spatial_field), after) in CONV_LAYOUTS.into_iter().zip(["x", "->", ""]) {
            let mut axis = -1i64;
            let mut spatial = Vec::new();
            self.list("[]", |p| {
                axis += 1;
                match letters.iter().find(|(letter, field)| *letter == p.peek_word() && members.get(field).is_none()) {
                    Some((_, field)) => p.word().map(|_| members.set(*field, axis)),
                    None if p.eat("?") => Ok(()),
                    None => p.integer::<usize>().map(|index| spatial.push((index, axis))),
                }
            })?;
            spatial.sort_unstable();
            let is_whole = spatial.iter().map(|(index, _)| *index).eq(0..spatial.len())
                && letters.iter().all(|(_, field)| members.get(field).is_some());
            ensure!(is_whole, "a layout needs {}, {} and each spatial index once", letters[0].0, letters[1].0);
            members.set(spatial_field, spatial.into_iter().map(|(_, axis)| axis).collect::<Vec<_>>());
            if !after.is_empty() {
                self.expect(after)?;
            }
        }
        Ok(Attr::Record(CONV, members))
    }
}
