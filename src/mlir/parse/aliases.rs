//! What is written once and named elsewhere: aliases, locations and resources.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::Parser;
use super::scan::is_word_byte;
use crate::error::Result;
use crate::ir::Loc;
use crate::mlir::elements::left_out;

/// Finds the lines that start with `#name =` or `!name =`. Locations are defined after their uses.
fn find_aliases(text: &str) -> FxHashMap<&str, Vec<usize>> {
    let definitions = text.lines().filter_map(|line| {
        let line = line.trim_start();
        line.strip_prefix(['#', '!'])?;
        let (name, value) = line.split_once('=')?;
        let name = name.trim_end();
        let is_name = name.bytes().skip(1).all(|byte| is_word_byte(byte) || byte == b'-');
        is_name.then(|| (name, value.as_ptr().addr() - text.as_ptr().addr()))
    });
    let mut aliases = FxHashMap::<&str, Vec<usize>>::default();
    definitions.for_each(|(name, pos)| aliases.entry(name).or_default().push(pos));
    aliases
}

impl<'a> Parser<'a> {
    /// Parses the text at `pos`, and comes back.
    pub fn detour<T>(&mut self, pos: usize, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let resume = std::mem::replace(&mut self.pos, pos);
        self.advance(0);
        let parsed = self.nested(parse)?;
        self.pos = resume;
        Ok(parsed)
    }

    /// Each module of a file may define the name anew.
    fn definitions(&mut self, name: &str) -> &[usize] {
        let text = self.text;
        self.aliases.get_or_insert_with(|| find_aliases(text)).get(name).map_or(&[], Vec::as_slice)
    }

    pub fn through_alias<T>(&mut self, name: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let here = self.pos;
        let definitions = self.definitions(name);
        let latest = definitions.partition_point(|&pos| pos < here).saturating_sub(1);
        let pos = definitions.get(latest).copied();
        let pos = pos.ok_or_else(|| error!(Invalid, "the alias {name} is not defined"))?;
        self.detour(pos, |p| {
            let parsed = parse(p)?;
            p.budget.spend((p.pos - pos) / 16)?;
            Ok(parsed)
        })
    }

    /// Skips `#name = ..` or `!name = ..`, which is parsed where it is used.
    pub fn alias_definition(&mut self) -> Result<()> {
        let sigil = self.peek();
        self.sigil_name(sigil)?;
        self.expect("=")?;
        if sigil == b'!' { self.ty().map(drop) } else { self.attr().map(drop) }
    }

    /// A trailing `loc(..)`, if there is one.
    pub fn location(&mut self) -> Result<Option<Loc>> {
        if !self.eat_word("loc") {
            return Ok(None);
        }
        // Only the innermost name or place is kept, so the rest is skipped unread.
        let inside = self.pos + 1;
        self.bracketed()?;
        self.detour(inside, Self::innermost_location).map(Some)
    }

    fn innermost_location(&mut self) -> Result<Loc> {
        let first = self.first_location()?;
        // TensorFlow fuses an op's type, as in `"MatMul:"`, with its node's name.
        let is_op_type = self.reads_tensorflow && first.name().is_some_and(|name| name.ends_with(':'));
        if is_op_type && self.eat(",") { self.first_location() } else { Ok(first) }
    }

    fn first_location(&mut self) -> Result<Loc> {
        loop {
            match self.peek_word() {
                "callsite" => self.word().and_then(|_| self.expect("("))?,
                "fused" => {
                    self.word()?;
                    self.with_parameters("")?;
                    self.expect("[")?;
                }
                _ => break,
            }
        }
        if self.peek() == b'#' {
            let name = self.sigil_name(b'#')?;
            if self.definitions(name).len() > 1 {
                // A location is defined before or after its use, so nothing says which module's is meant.
                return Ok(Loc::Unknown);
            }
            if !self.locations.contains_key(name) {
                let loc = self.through_alias(name, Self::location)?.unwrap_or_default();
                self.locations.insert(name, loc);
            }
            return Ok(self.locations[name].clone());
        }
        if self.peek() != b'"' {
            return Ok(Loc::Unknown);
        }
        let name = self.name()?.into();
        if !self.eat(":") {
            return Ok(Loc::Name(name));
        }
        Ok(Loc::File(name, self.integer()?, if self.eat(":") { self.integer()? } else { 0 }))
    }

    /// Reads `{-# .. #-}`, and gives where each of its strings starts.
    pub fn metadata(&mut self) -> Result<FxHashMap<String, usize>> {
        let mut strings = FxHashMap::default();
        self.expect("{-#")?;
        self.metadata_entries("#-}", &mut strings)?;
        Ok(strings)
    }

    fn metadata_entries(&mut self, close: &str, strings: &mut FxHashMap<String, usize>) -> Result<()> {
        let entries = self.list_until(close, |p| {
            let key = p.name()?;
            p.expect(":")?;
            if p.eat("{") {
                return p.nested(|p| p.metadata_entries("}", strings));
            }
            strings.insert(key, p.pos);
            if p.peek() == b'"' { p.raw_string().map(drop) } else { p.word().map(drop) }
        });
        entries.map(drop)
    }

    /// The resources of the module that is being read, which follow it.
    fn resources_here(&mut self) -> Result<Option<&FxHashMap<String, usize>>> {
        let text = self.text;
        let starts = self.metadata_starts.get_or_insert_with(|| text.match_indices("{-#").map(|(at, _)| at).collect());
        let next = starts.get(starts.partition_point(|&start| start < self.pos));
        let Some(&start) = next.or(starts.last()) else { return Ok(None) };
        if !self.resources.contains_key(&start) {
            let resources = self.detour(start, Self::metadata)?;
            self.resources.insert(start, resources);
        }
        Ok(self.resources.get(&start))
    }

    /// The data of a `dense_resource`.
    pub fn resource(&mut self, key: &str) -> Result<Bytes> {
        const ALIGNMENT_BYTES: usize = 4;
        if key == "__elided__" {
            return Err(left_out());
        }
        let pos = self.resources_here()?.and_then(|resources| resources.get(key).copied());
        let pos = pos.ok_or_else(|| error!(Invalid, "the resource {key:?} is not in the file"))?;
        if !self.blobs.contains_key(&pos) {
            let blob = self.detour(pos, Self::hex_string)?;
            ensure!(blob.len() >= ALIGNMENT_BYTES, "the resource {key:?} is cut short");
            self.blobs.insert(pos, blob.slice(ALIGNMENT_BYTES..));
        }
        Ok(self.blobs[&pos].clone())
    }
}
