//! TensorFlow's types. The IR does not model them, so they are kept as text, in one spelling and without aliases.

use std::fmt::Write;

use crate::error::Result;
use crate::ir::{Commas, Dim, Type};
use crate::mlir::parse::Parser;

/// Of a value that only says that an op has run.
pub const CONTROL_TYPE: &str = "!tf_executor.control";
/// Of the value that ties the two ends of a `NextIteration` together.
pub const TOKEN_TYPE: &str = "!tf_executor.token";

/// A type is taken apart at each use of a value, so it must be short.
const LONGEST_TYPE: usize = 4096;

/// A dialect's own element type, or a tensor of one.
pub struct DialectType<'a> {
    /// `None` for an unknown rank. That of a bare element type is empty.
    pub shape: Option<Vec<Option<i64>>>,
    /// Such as `tf_type.resource`.
    pub name: &'a str,
    /// What a resource or a variant holds, if the type names one thing.
    pub contents: Option<Type>,
}

impl<'a> DialectType<'a> {
    /// Takes apart the text of a [`Type::Opaque`].
    pub fn of(text: &'a str) -> Option<Self> {
        let inner = text.strip_prefix("tensor<").map_or(Some(text), |rest| rest.strip_suffix('>'))?;
        let (sizes, element) = inner.split_once('!')?;
        let (name, parameters) = element.split_once('<').unwrap_or((element, ""));
        Some(Self {
            shape: (sizes != "*x").then(|| sizes.split_terminator('x').map(|size| size.parse().ok()).collect()),
            name,
            contents: parameters.strip_suffix('>').and_then(|text| parse(text).ok()),
        })
    }
}

/// Reads back a type as it is printed.
pub(super) fn parse(text: &str) -> Result<Type> {
    let parsed = Parser::run(text, |p| p.self_contained().for_tensorflow().ty());
    parsed.map_err(|_| error!(Invalid, "`{text:.40}` is not a type"))
}

impl Parser<'_> {
    /// What follows the name of a type in `tf_type`, which older text calls `tf`.
    pub fn tensorflow_type(&mut self, mnemonic: &str) -> Result<Type> {
        let mut text = format!("!tf_type.{mnemonic}");
        if self.peek() == b'<' {
            let _ = write!(text, "<{}>", Commas(&self.list("<>", Self::ty)?));
        }
        self.opaque_type(text)
    }

    /// Takes the rest of a tensor's type if its elements are a dialect's own. `shape` is `None` for an unknown rank.
    pub fn tensor_of_dialect_type(&mut self, shape: Option<&[Dim]>) -> Result<Option<Type>> {
        let start = self.pos;
        if self.peek() != b'!' || self.rest().starts_with("!quant.") {
            return Ok(None);
        }
        let Type::Opaque(element) = self.ty()? else {
            self.pos = start;
            return Ok(None);
        };
        self.expect(">")?;
        let sizes: String = shape.map_or("*x".into(), |shape| shape.iter().map(|size| format!("{size}x")).collect());
        self.opaque_type(format!("tensor<{sizes}{element}>")).map(Some)
    }

    fn opaque_type(&mut self, text: String) -> Result<Type> {
        if text.len() > LONGEST_TYPE {
            bail!(Limit, "this type is longer than the limit of {LONGEST_TYPE} characters");
        }
        self.budget.spend(text.len() / 16)?;
        Ok(Type::Opaque(text.into()))
    }
}
