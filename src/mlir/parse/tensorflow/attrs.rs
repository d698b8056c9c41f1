//! TensorFlow's attributes. The IR does not model them, so they are kept as text, and taken apart on demand.

use std::sync::Arc;

use bytes::Bytes;

use super::DialectType;
use crate::error::{Error, Result};
use crate::ir::{Attr, Attrs, Type};
use crate::limits::MAX_RANK;
use crate::mlir::parse::Parser;
use crate::tensor::DType;

/// What the text of an [`Attr::Opaque`] says.
pub enum DialectAttr {
    /// `None` for an unknown rank.
    Shape(Option<Vec<Option<i64>>>),
    /// A function, with values for its own attributes.
    Function(Arc<str>, Attrs),
    /// Stands for the attribute of this name of whatever calls the function.
    Placeholder(String),
    /// A `TensorProto` as mangled text.
    MangledTensor(Bytes),
    /// A tensor's shape and strings. A single string stands for all.
    Strings(Vec<i64>, Vec<Bytes>),
    /// An `array<i32: ..>`.
    Ints(Vec<i64>),
}

impl DialectAttr {
    /// `None` for an attribute that is none of these.
    pub fn of(text: &str) -> Result<Option<Self>> {
        let parsed = Parser::run(text, |p| {
            let attr = p.self_contained().for_tensorflow().dialect_attr_parts()?;
            if attr.is_none() {
                p.pos = text.len();
            }
            Ok(attr)
        });
        // A place in this text is none in the file.
        parsed.map_err(|error| Error::new(error.kind(), format!("in `{text:.40}`: {}", error.message())))
    }
}

/// The type in the text that [`Parser::tensorflow_constant`] keeps.
pub(super) fn type_of_constant(text: &str) -> Option<&str> {
    text.rsplit_once(" : ").map(|(_, ty)| ty)
}

impl Parser<'_> {
    /// Takes a constant of strings, or one that is a `TensorProto`, if that comes next.
    pub fn tensorflow_constant(&mut self) -> Result<Option<Attr>> {
        let start = self.pos;
        let is_dense = self.eat_word("dense");
        if !(is_dense || self.eat_word("opaque") || self.rest().starts_with("#tf_type<") && self.eat("#tf_type")) {
            return Ok(None);
        }
        self.bracketed()?;
        let values = self.text[start..self.pos].trim_end();
        if self.eat(":") {
            let ty = self.ty()?;
            if !is_dense || matches!(ty, Type::Opaque(_)) {
                let text = format!("{values} : {ty}");
                self.budget.spend(text.len() / 16)?;
                return Ok(Some(Attr::Opaque(text.into())));
            }
        }
        self.pos = start;
        Ok(None)
    }

    fn dialect_attr_parts(&mut self) -> Result<Option<DialectAttr>> {
        let name = if self.peek() == b'#' { self.sigil_name(b'#')? } else { self.word()? };
        if !self.eat("<") {
            return Ok(None);
        }
        let attr = match name {
            "#tf_type.shape" | "#tf.shape" => DialectAttr::Shape(self.shape()?),
            "#tf_type.func" | "#tf.func" => {
                let function = self.symbol()?;
                self.expect(",")?;
                DialectAttr::Function(function, self.dict()?)
            }
            "#tf_type.placeholder" | "#tf.placeholder" => DialectAttr::Placeholder(self.name()?),
            "#tf_type" if self.eat_word("tensor_proto") => return self.mangled_tensor(":").map(Some),
            "opaque" if self.eat("\"tf\"") => return self.mangled_tensor(",").map(Some),
            "dense" => return self.strings().map(Some),
            "array" if self.eat_word("i32") => {
                self.eat(":");
                let values = self.list_until(">", |p| Ok(p.scalar_bits(DType::I32)? as i64))?;
                return Ok(Some(DialectAttr::Ints(values)));
            }
            _ => return Ok(None),
        };
        self.expect(">").map(|()| Some(attr))
    }

    /// `*`, or sizes with `x` between them.
    fn shape(&mut self) -> Result<Option<Vec<Option<i64>>>> {
        if self.eat("*") {
            return Ok(None);
        }
        let mut sizes = Vec::new();
        while self.peek() != b'>' {
            if !sizes.is_empty() {
                self.expect("x")?;
            }
            sizes.push(if self.eat("-1") { None } else { self.size()? });
            if sizes.len() > MAX_RANK {
                bail!(Limit, "this shape's rank is over the limit of {MAX_RANK}");
            }
        }
        Ok(Some(sizes))
    }

    fn mangled_tensor(&mut self, separator: &str) -> Result<DialectAttr> {
        self.expect(separator)?;
        let mangled = self.hex_string()?;
        self.expect(">")?;
        // The message has its own type and shape.
        self.expect(":").and_then(|()| self.ty())?;
        Ok(DialectAttr::MangledTensor(mangled))
    }

    /// What follows `dense<`. The type comes after the strings, so they are read second.
    fn strings(&mut self) -> Result<DialectAttr> {
        let written = type_of_constant(self.text).unwrap_or_default();
        let ty = DialectType::of(written).filter(|ty| ty.name == "tf_type.string");
        let Some(shape) = ty.and_then(|ty| ty.shape?.into_iter().collect::<Option<Vec<i64>>>()) else {
            bail!(Unsupported, "a dense constant must be of numbers or strings, and of a static shape");
        };
        let mut strings = Vec::new();
        match self.peek() {
            b'>' => ensure!(shape.contains(&0), "{written} needs values"),
            b'[' => self.string_rows(&shape, &mut strings)?,
            _ => self.string_rows(&[], &mut strings)?,
        }
        self.expect(">")?;
        self.expect(":").and_then(|()| self.ty())?;
        Ok(DialectAttr::Strings(shape, strings))
    }

    fn string_rows(&mut self, shape: &[i64], strings: &mut Vec<Bytes>) -> Result<()> {
        let Some((&wanted, inner)) = shape.split_first() else {
            strings.push(self.string()?.into());
            return Ok(());
        };
        let found = self.list("[]", |p| p.string_rows(inner, strings))?.len();
        ensure!(found as i64 == wanted, "a list has {found} entries, but its type has {wanted}");
        Ok(())
    }
}
