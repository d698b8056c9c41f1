//! The container's header and tables. Attributes and types stay encoded until they are used.

use std::sync::Arc;

use bytes::Bytes;

use super::cursor::Cursor;
use super::{MAGIC, section, since};
use crate::error::Result;

/// An encoded attribute or type.
#[derive(Clone)]
pub struct Entry<'a> {
    pub dialect: &'a str,
    /// Whether the dialect encoded it; else it is text.
    pub is_binary: bool,
    pub data: Cursor<'a>,
}

pub struct OpName<'a> {
    pub dialect: &'a str,
    pub name: &'a str,
    pub is_registered: bool,
}

pub struct Container<'a> {
    pub file: &'a Bytes,
    pub version: u64,
    pub strings: Vec<&'a [u8]>,
    pub op_names: Vec<OpName<'a>>,
    pub attrs: Vec<Entry<'a>>,
    pub types: Vec<Entry<'a>>,
    pub properties: Vec<Cursor<'a>>,
    /// The data of each resource that an attribute may name; `None` if it is not a blob, or was left out.
    pub resources: Vec<Option<&'a [u8]>>,
    pub ir: Cursor<'a>,
}

fn header<'a>(cursor: &mut Cursor<'a>) -> Result<(u64, &'a [u8])> {
    ensure!(cursor.take(MAGIC.len() as u64)?.rest == MAGIC, "not MLIR bytecode");
    let version = cursor.varint()?;
    let length = cursor.rest.iter().position(|&byte| byte == 0).unwrap_or(cursor.rest.len());
    Ok((version, &cursor.take(length as u64 + 1)?.rest[..length]))
}

/// Who wrote this bytecode, such as `StableHLO_v1.0.0`. Only the header is read.
pub fn producer(data: &[u8]) -> Option<&str> {
    std::str::from_utf8(header(&mut Cursor::new(data)).ok()?.1).ok()
}

pub fn text(bytes: &[u8]) -> Arc<str> {
    String::from_utf8_lossy(bytes).into()
}

impl<'a> Container<'a> {
    pub fn open(file: &'a Bytes) -> Result<Self> {
        let mut cursor = Cursor::new(file);
        let (version, producer) = header(&mut cursor)?;
        if version > since::NEWEST {
            bail!(Unsupported, "MLIR bytecode version {version} is newer than version {}", since::NEWEST);
        }
        let mut sections = [None; section::PROPERTIES as usize + 1];
        while !cursor.rest.is_empty() {
            let start = cursor;
            let (id, contents) = cursor.section()?;
            match sections.get_mut(usize::from(id)) {
                Some(slot @ None) => *slot = Some(contents),
                _ => return Err(start.locate(error!(Invalid, "section {id} is unknown or repeated"))),
            }
        }
        let required = |id: u8| {
            sections[usize::from(id)]
                .ok_or_else(|| cursor.locate(error!(Invalid, "the file ends without section {id}")))
        };
        let strings = strings(required(section::STRINGS)?)?;
        let (dialects, op_names) = dialects(required(section::DIALECTS)?, &strings, version)?;
        if op_names.iter().any(|op| matches!(op.dialect, "stablehlo" | "mhlo" | "func")) && !dialects.contains(&"vhlo")
        {
            let error =
                error!(Unsupported, "this bytecode from {:?} is not a portable artifact (VHLO)", text(producer));
            return Err(error.hint("export the model again with TensorFlow 2.13 or newer, or print the module as text"));
        }
        let (attrs, types) = entries(required(section::ENTRY_SIZES)?, required(section::ENTRIES)?, &dialects)?;
        let properties = match sections[usize::from(section::PROPERTIES)] {
            Some(mut section) if !section.rest.is_empty() => section.list(Cursor::blob)?,
            _ => Vec::new(),
        };
        let resources = match sections[usize::from(section::RESOURCE_SIZES)] {
            Some(sizes) => resources(sizes, required(section::RESOURCES)?)?,
            None => Vec::new(),
        };
        Ok(Self { file, version, strings, op_names, attrs, types, properties, resources, ir: required(section::IR)? })
    }
}

fn strings(mut cursor: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let reversed_lengths = cursor.list(Cursor::varint)?;
    let strings = reversed_lengths.into_iter().rev().map(|length| cursor.take(length));
    strings.map(|string| Ok(string?.rest.split_last().map_or(&[][..], |(_nul, text)| text))).collect()
}

fn dialects<'a>(mut cursor: Cursor<'a>, strings: &[&'a [u8]], version: u64) -> Result<(Vec<&'a str>, Vec<OpName<'a>>)> {
    const LONGEST_NAME: usize = 1000;
    let name = |cursor: &mut Cursor, is_flagged: bool| {
        let (index, flag) = if is_flagged { cursor.flagged()? } else { (cursor.varint()?, false) };
        let bytes = Some(*cursor.pick(strings, index, "string")?).filter(|bytes| bytes.len() <= LONGEST_NAME);
        let name = bytes.and_then(|bytes| std::str::from_utf8(bytes).ok());
        Ok((name.ok_or_else(|| cursor.locate(error!(Invalid, "an op's or dialect's name is damaged")))?, flag))
    };
    let dialects = cursor.list(|cursor| {
        let (dialect, has_version): (&str, bool) = name(cursor, version >= since::DIALECT_VERSIONS)?;
        // The name is written bare in the text of whatever the dialect encoded.
        let is_word = dialect.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && dialect.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word {
            return Err(cursor.locate(error!(Invalid, "{dialect:?} is not the name of a dialect")));
        }
        if has_version {
            cursor.section()?;
        }
        Ok(dialect)
    })?;
    if version >= since::OPTIONAL_ARG_LOCATIONS {
        let _op_count = cursor.varint()?;
    }
    let mut op_names = Vec::new();
    while !cursor.rest.is_empty() {
        let dialect = *cursor.lookup(&dialects, "dialect")?;
        let names = cursor.list(|cursor| name(cursor, version >= since::PROPERTIES))?;
        op_names.extend(names.into_iter().map(|(name, is_registered)| OpName { dialect, name, is_registered }));
    }
    Ok((dialects, op_names))
}

fn entries<'a>(
    mut sizes: Cursor<'a>,
    mut data: Cursor<'a>,
    dialects: &[&'a str],
) -> Result<(Vec<Entry<'a>>, Vec<Entry<'a>>)> {
    let attr_count = sizes.varint()?;
    let type_count = sizes.varint()?;
    let mut entries = Vec::new();
    while !sizes.rest.is_empty() {
        let dialect = *sizes.lookup(dialects, "dialect")?;
        entries.extend(sizes.list(|sizes| {
            let (size, is_binary) = sizes.flagged()?;
            Ok(Entry { dialect, is_binary, data: data.take(size)? })
        })?);
    }
    if attr_count.checked_add(type_count) != Some(entries.len() as u64) {
        return Err(sizes.locate(error!(Invalid, "{attr_count} attributes and {type_count} types are not all there")));
    }
    let types = entries.split_off(attr_count as usize);
    Ok((entries, types))
}

/// The dialects' resources. Those of other owners come first, and no attribute names them.
fn resources<'a>(mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<Vec<Option<&'a [u8]>>> {
    const BLOB: u8 = 0;
    let mut group = |sizes: &mut Cursor<'a>| {
        let _owner = sizes.varint()?;
        sizes.list(|sizes| {
            let _key = sizes.varint()?;
            let mut resource = data.take(sizes.varint()?)?;
            let kind = sizes.byte()?;
            if kind != BLOB || resource.rest.is_empty() {
                return Ok(None);
            }
            let alignment = resource.varint()?;
            let length = resource.varint()?;
            resource.align(alignment)?;
            Ok(Some(resource.take(length)?.rest))
        })
    };
    sizes.list(&mut group)?;
    let mut resources = Vec::new();
    while !sizes.rest.is_empty() {
        resources.extend(group(&mut sizes)?);
    }
    Ok(resources)
}
