//! What text in TensorFlow's dialects adds to the syntax. Its ops are read as foreign ones, for `tf/dialect` to give
//! them a meaning.

mod arith;
mod attrs;
mod executor;
mod types;

pub use arith::predicate_of;
pub use attrs::DialectAttr;
pub use types::{CONTROL_TYPE, DialectType, TOKEN_TYPE};

use super::Parser;
use super::custom::{Signature, unknown_form};
use crate::error::Result;
use crate::ir::{Attr, Loc, Module, Op, OpKind, Type, Value};

/// The attribute in which an op keeps the name that its location gives it, since [`Op::loc`] holds its line.
pub const NODE_NAME: &str = "tfinspect.node";

/// Whether the text is in TensorFlow's dialects. StableHLO that only carries their attributes is not.
pub fn is_dialect(text: &str) -> bool {
    let mut parser = Parser::new(text);
    let mut has_stablehlo = false;
    let mut has_tensorflow_mark = false;
    while let Some(name) = parser.next_name() {
        match name {
            "tf_executor.graph" | "tf_saved_model.global_tensor" | "tf_saved_model.asset" => return true,
            "tf.versions" | "tf.entry_function" | "tf_saved_model.semantics" => has_tensorflow_mark = true,
            // These are the marks of an op library.
            "tfinspect.op" | "tfinspect.when" => return true,
            _ if name.starts_with("!any.") => return true,
            _ if name.starts_with("tf.") && parser.is_at_operands() => return true,
            _ if name.starts_with("stablehlo.") || name.starts_with("chlo.") => has_stablehlo = true,
            _ => {}
        }
    }
    // Passes may have left a function no op at all.
    has_tensorflow_mark && !has_stablehlo
}

/// Reads a module in which every op and function has its line as its location.
pub fn module(text: &str) -> Result<Module> {
    Parser::run(text, |p| p.for_tensorflow().file())
}

/// Whether an op of another dialect than StableHLO ends a region.
pub(super) fn is_terminator(name: &str) -> bool {
    matches!(name, "tf.Yield" | "tf_executor.fetch") || name.ends_with(".yield") || name.ends_with(".return")
}

/// A region keeps only the operands of its terminator, so that may have no attribute which says anything.
pub(super) fn require_bare_terminator(op: &Op) -> Result<()> {
    match op.attrs.iter().find(|(name, _)| !(name.starts_with('_') || ["device", NODE_NAME].contains(name))) {
        Some((name, _)) => bail!(Unsupported, "`{name}` is no known attribute of {}", op.name()),
        None => Ok(()),
    }
}

/// Keeps the node's name from a location such as `"dense/MatMul@function"`.
pub(super) fn keep_node_name(op: &mut Op, location: Option<Loc>) {
    if let (OpKind::Foreign, Some(Loc::Name(name))) = (op.kind, location) {
        op.attrs.set(NODE_NAME, Attr::from(name.split('@').next().unwrap_or_default()));
    }
}

impl<'a> Parser<'a> {
    fn for_tensorflow(&mut self) -> &mut Self {
        self.reads_tensorflow = true;
        self
    }

    /// Skips to the next word, string or name of a dialect's type, and takes it.
    fn next_name(&mut self) -> Option<&'a str> {
        loop {
            match self.peek() {
                b'"' => return self.raw_string().ok(),
                // A custom call's target may look like one of TensorFlow's ops.
                b'@' if self.symbol().is_ok() => continue,
                b'!' if let Ok(name) = self.sigil_name(b'!') => return Some(name),
                _ if !self.peek_word().is_empty() => return self.word().ok(),
                _ => self.advance(self.rest().chars().next()?.len_utf8()),
            };
        }
    }

    /// Whether an op's operands come next. The name in a location may be followed by a parenthesis too.
    fn is_at_operands(&mut self) -> bool {
        self.eat("(") && matches!(self.peek(), b'%' | b')')
    }

    /// What follows the name of an op in its readable form.
    pub fn tensorflow_op(&mut self, name: &str, op: &mut Op) -> Result<Signature> {
        let results = match name.split_once('.') {
            _ if name == "return" || is_terminator(name) => return self.terminator(op),
            Some(("tf_executor", mnemonic)) => self.executor_op(mnemonic, op)?,
            Some(("arith", _) | ("tensor", "cast")) => self.arith_op(name, op)?,
            Some(("builtin", "unrealized_conversion_cast")) => self.conversion_cast(op)?,
            _ => return Err(unknown_form(name)),
        };
        // These forms state the types of only some operands.
        Ok((self.types_of(&op.operands)?, results))
    }

    fn terminator(&mut self, op: &mut Op) -> Result<Signature> {
        self.dict_into(&mut op.attrs)?;
        self.operands_into(op)?;
        let types = if self.eat(":") { self.types()? } else { Vec::new() };
        self.dict_into(&mut op.attrs)?;
        Ok((types, Vec::new()))
    }

    /// `operands : types to types`. Gives the results' types.
    fn conversion_cast(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        self.operands_into(op)?;
        if self.eat(":") {
            let written = self.types()?;
            self.check_operands(&op.operands, &written)?;
        }
        self.expect_word("to")?;
        let results = self.types()?;
        self.dict_into(&mut op.attrs).map(|()| results)
    }

    /// Takes operands between commas, if any come next.
    fn operands_into(&mut self, op: &mut Op) -> Result<()> {
        while self.peek() == b'%' {
            op.operands.push(self.operand()?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(())
    }

    fn types_of(&mut self, values: &[Value]) -> Result<Vec<Type>> {
        self.budget.spend(values.len())?;
        Ok(values.iter().map(|value| self.types[value.index()].clone()).collect())
    }
}
