//! The tables of an artifact that is being written, and the container around them.

use std::hash::Hash;
use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{MAGIC, section, since};
use crate::mlir::Version;

/// Encoded bytes under construction.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sink(pub Vec<u8>);

impl Sink {
    /// Starts with the code of an attribute or type.
    pub fn code(code: u64) -> Self {
        Self::default().varint(code)
    }

    pub fn varint(mut self, value: u64) -> Self {
        let length = (64 - value.leading_zeros()).div_ceil(7).max(1) as usize;
        if length > 8 {
            self.0.push(0);
            return self.bytes(&value.to_le_bytes());
        }
        self.bytes(&((value << 1 | 1) << (length - 1)).to_le_bytes()[..length])
    }

    pub fn signed(self, value: i64) -> Self {
        self.varint((value << 1 ^ value >> 63) as u64)
    }

    pub fn flagged(self, value: u64, flag: bool) -> Self {
        self.varint(value << 1 | u64::from(flag))
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn list(self, values: &[u64]) -> Self {
        values.iter().copied().fold(self.varint(values.len() as u64), Self::varint)
    }

    pub fn signed_list(self, values: &[i64]) -> Self {
        values.iter().copied().fold(self.varint(values.len() as u64), Self::signed)
    }

    pub fn blob(self, bytes: &[u8]) -> Self {
        self.varint(bytes.len() as u64).bytes(bytes)
    }

    pub fn section(self, id: u8, contents: &Sink) -> Self {
        self.bytes(&[id]).blob(&contents.0)
    }
}

/// Distinct items in the order of their first use.
pub struct Table<T> {
    items: Vec<T>,
    indices: FxHashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { items: Vec::new(), indices: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn intern(&mut self, item: T) -> u64 {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u64 - 1
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    Builtin,
    Vhlo,
}

/// An attribute or type: its own bytes, then a constant's, which are shared and not copied.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub dialect: Dialect,
    pub is_binary: bool,
    pub head: Sink,
    pub tail: Bytes,
    /// Stands for `tail` in the hash.
    pub digest: u64,
}

impl Entry {
    pub fn new(dialect: Dialect, head: Sink) -> Self {
        Self { dialect, is_binary: true, head, tail: Bytes::new(), digest: 0 }
    }

    fn len(&self) -> u64 {
        (self.head.0.len() + self.tail.len()) as u64
    }
}

impl Hash for Entry {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.head, self.digest).hash(state);
    }
}

#[derive(Default)]
pub struct Pool {
    pub strings: Table<Bytes>,
    pub op_names: Table<(Dialect, u64)>,
    pub attrs: Table<Entry>,
    pub types: Table<Entry>,
    pub properties: Table<Sink>,
    /// The first constant whose ends had each hash.
    first_with_ends: FxHashMap<u64, Bytes>,
}

impl Pool {
    /// A dialect's index, and that of its name among the strings, is its number.
    pub fn new() -> Self {
        let mut pool = Self::default();
        for dialect in ["builtin", "vhlo"] {
            pool.string(dialect.as_bytes());
        }
        pool
    }

    pub fn string(&mut self, text: &[u8]) -> u64 {
        self.strings.indices.get(text).copied().unwrap_or_else(|| self.strings.intern(Bytes::copy_from_slice(text)))
    }

    /// A constant's ends usually tell it from all others, so that weights are read once, when they are written.
    pub fn constant(&mut self, head: Sink, tail: Bytes) -> u64 {
        const HASHED_AT_EACH_END: usize = 1024;
        let end = tail.len().min(HASHED_AT_EACH_END);
        let ends = xxh3_64_with_seed(&tail[tail.len() - end..], xxh3_64(&tail[..end]));
        let digest = match self.first_with_ends.get(&ends) {
            Some(first) if *first != tail => xxh3_64(&tail),
            Some(_) => ends,
            None => {
                self.first_with_ends.insert(ends, tail.clone());
                ends
            }
        };
        self.attrs.intern(Entry { tail, digest, ..Entry::new(Dialect::Vhlo, head) })
    }

    fn dialect_section(&self, container: u64) -> Sink {
        let has_flags = container >= since::DIALECT_VERSIONS;
        let mut sink =
            Sink::default().list(&[Dialect::Builtin, Dialect::Vhlo].map(|name| (name as u64) << u8::from(has_flags)));
        if container >= since::OPTIONAL_ARG_LOCATIONS {
            sink = sink.varint(self.op_names.items.len() as u64);
        }
        self.op_names.items.chunk_by(|a, b| a.0 == b.0).fold(sink, |sink, group| {
            let registered = |&(_, name): &(_, u64)| if container >= since::PROPERTIES { name << 1 | 1 } else { name };
            sink.varint(group[0].0 as u64).list(&group.iter().map(registered).collect::<Vec<_>>())
        })
    }

    fn size_section(&self) -> Sink {
        let tables = [&self.attrs.items, &self.types.items];
        let counts = tables.iter().fold(Sink::default(), |sink, table| sink.varint(table.len() as u64));
        tables.iter().flat_map(|table| table.chunk_by(|a, b| a.dialect == b.dialect)).fold(counts, |sink, group| {
            let sizes: Vec<_> = group.iter().map(|entry| entry.len() << 1 | u64::from(entry.is_binary)).collect();
            sink.varint(group[0].dialect as u64).list(&sizes)
        })
    }

    fn string_section(&self) -> Sink {
        let lengths: Vec<_> = self.strings.items.iter().rev().map(|text| text.len() as u64 + 1).collect();
        self.strings.items.iter().fold(Sink::default().list(&lengths), |sink, text| sink.bytes(text).bytes(&[0]))
    }

    pub fn write(&self, version: Version, ir: &Sink, out: &mut dyn Write) -> io::Result<()> {
        let container = version.container();
        let entries = self.attrs.items.iter().chain(&self.types.items);
        let front = Sink::default()
            .bytes(MAGIC)
            .varint(container)
            .bytes(format!("StableHLO_v{version}\0").as_bytes())
            .section(section::DIALECTS, &self.dialect_section(container))
            .section(section::ENTRY_SIZES, &self.size_section())
            .bytes(&[section::ENTRIES])
            .varint(entries.clone().map(Entry::len).sum());
        let mut back = Sink::default().section(section::IR, ir).section(section::STRINGS, &self.string_section());
        if container >= since::PROPERTIES {
            let count = Sink::default().varint(self.properties.items.len() as u64);
            back = back
                .section(section::PROPERTIES, &self.properties.items.iter().fold(count, |all, set| all.blob(&set.0)));
        }
        let mut out = BufWriter::new(out);
        out.write_all(&front.0)?;
        for entry in entries {
            out.write_all(&entry.head.0)?;
            out.write_all(&entry.tail)?;
        }
        out.write_all(&back.0)?;
        out.flush()
    }
}
