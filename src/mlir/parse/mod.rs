//! The text parser: MLIR's generic form, and the readable forms of the ops in the op table.

mod aliases;
mod attrs;
mod custom;
mod dense;
mod functions;
mod ops;
mod scan;
mod shardy;
pub mod tensorflow;
mod types;

use std::borrow::Cow;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::Budget;
use super::scopes::Scopes;
use crate::error::Result;
use crate::ir::{Attr, Loc, Module, Type, Value};

/// Reads straight from the text, with `pos` always at the start of a token.
struct Parser<'a> {
    text: &'a str,
    pos: usize,
    budget: Budget,
    /// An offset and its line, so that ops' lines are counted once.
    line_mark: (usize, u32),
    /// Where each value of each `#name` and `!name` starts; found on first use.
    aliases: Option<FxHashMap<&'a str, Vec<usize>>>,
    /// Where each `{-#` is; found on first use.
    metadata_starts: Option<Vec<usize>>,
    /// For each of those that was needed, where the hexadecimal string of each resource starts.
    resources: FxHashMap<usize, FxHashMap<String, usize>>,
    blobs: FxHashMap<usize, Bytes>,
    locations: FxHashMap<&'a str, Loc>,
    modules: Scopes,
    /// The types of the current function's values.
    types: Vec<Type>,
    /// For each open region, the first value and the number of values under each name.
    scopes: Vec<FxHashMap<&'a str, (Value, usize)>>,
    /// Whether the syntax of TensorFlow's dialects is allowed.
    reads_tensorflow: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        let mut parser = Self {
            text,
            pos: 0,
            budget: Budget::allowing(text.len()),
            line_mark: (0, 1),
            aliases: None,
            metadata_starts: None,
            resources: FxHashMap::default(),
            modules: Scopes::default(),
            blobs: FxHashMap::default(),
            locations: FxHashMap::default(),
            types: Vec::new(),
            scopes: Vec::new(),
            reads_tensorflow: false,
        };
        parser.advance(0);
        parser
    }

    /// Runs `parse` over the whole text, and gives any error its line.
    fn run<T>(text: &'a str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Self::new(text);
        let parsed = parse(&mut parser);
        let whole =
            parsed.and_then(|value| if parser.rest().is_empty() { Ok(value) } else { parser.expected("the end") });
        whole.map_err(|error| parser.locate(error, parser.pos))
    }

    /// Allows no aliases or resources, so that what is parsed grows in proportion to its text.
    fn self_contained(&mut self) -> &mut Self {
        self.aliases = Some(FxHashMap::default());
        self.metadata_starts = Some(Vec::new());
        self
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.descend()?;
        let parsed = parse(self)?;
        self.budget.ascend();
        Ok(parsed)
    }
}

/// Decodes UTF-8, or the UTF-16 with a byte-order mark that Windows shells write.
fn decode(data: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = units.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map(Cow::Owned).map_err(|_| error!(Invalid, "the text is not valid UTF-16"))
    };
    match data {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        _ => match std::str::from_utf8(data) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => {
                Err(error!(Invalid, "neither MLIR bytecode nor UTF-8 text").at_offset(error.valid_up_to() as u64))
            }
        },
    }
}

pub fn module(data: &[u8]) -> Result<Module> {
    Parser::run(&decode(data)?, Parser::file)
}

/// Parses one attribute, as bytecode holds those that have no binary form.
pub fn attribute(text: &str) -> Result<Attr> {
    Parser::run(text, |p| p.self_contained().attr())
}

/// Parses one type, as bytecode holds those that have no binary form.
pub fn ty(text: &str) -> Result<Type> {
    Parser::run(text, |p| p.self_contained().ty())
}
