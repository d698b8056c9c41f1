//! A hash of a library function and all that it calls, without generated names, made without decoding them.
//!
//! Two functions with one hash do the same. Two that do the same may have different hashes.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::MetaGraph;
use super::library::Library;
use super::wire::{fields, value, values};
use crate::error::Result;
use crate::limits::MAX_CALL_DEPTH;

// Field numbers, as in `proto/graph.proto`.
const NAME: u32 = 1;
const MAP_KEY: u32 = 1;
const MAP_VALUE: u32 = 2;
const FUNCTION_SIGNATURE: u32 = 1;
const FUNCTION_NODE: u32 = 3;
const FUNCTION_RET: u32 = 4;
const FUNCTION_CONTROL_RET: u32 = 6;
const SIGNATURE_INPUT: u32 = 2;
const SIGNATURE_OUTPUT: u32 = 3;
const NODE_OP: u32 = 2;
const NODE_INPUT: u32 = 3;
const NODE_ATTR: u32 = 5;
const ATTR_LIST: u32 = 1;
const ATTR_FUNC: u32 = 10;
const LIST_FUNC: u32 = 9;
const FUNC_ATTR: u32 = 2;

/// Of the attributes that start with `_`, those that choose what computes a node.
const CHOOSING_HINTS: [&[u8]; 2] = [b"_XlaMustCompile", b"_kernel"];

pub struct CodeHasher<'m> {
    library: &'m Library,
    /// `None` for a function that is being hashed, or that cannot be.
    known: FxHashMap<&'m [u8], Option<u128>>,
}

/// The bytes that are hashed for one function.
struct Spelling<'m> {
    bytes: Vec<u8>,
    arguments: FxHashMap<&'m [u8], usize>,
    nodes: FxHashMap<&'m [u8], usize>,
}

impl Spelling<'_> {
    /// The tag and the length keep different sequences of parts apart.
    fn add(&mut self, tag: u8, part: &[u8]) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&part.len().to_le_bytes());
        self.bytes.extend_from_slice(part);
    }

    /// `argument`, `node:output:index` or `^node`, by position.
    fn add_reference(&mut self, name: &[u8]) -> Option<()> {
        if let Some(node) = name.strip_prefix(b"^") {
            self.add(b'^', &self.nodes.get(node)?.to_le_bytes());
        } else if let Some(argument) = self.arguments.get(name) {
            self.add(b'a', &argument.to_le_bytes());
        } else {
            let (node, output) = name.split_at(memchr::memchr(b':', name)?);
            self.add(b'n', &self.nodes.get(node)?.to_le_bytes());
            self.add(b':', output);
        }
        Some(())
    }
}

impl<'m> CodeHasher<'m> {
    pub fn new(model: &'m MetaGraph) -> Result<Self> {
        Ok(Self { library: model.library()?, known: FxHashMap::default() })
    }

    /// `None` for a function that is absent, malformed or recursive.
    pub fn hash(&mut self, name: &'m str) -> Option<u128> {
        self.function(name.as_bytes(), 0)
    }

    fn encoded(&self, name: &[u8]) -> Option<&'m [u8]> {
        self.library.encoded(str::from_utf8(name).ok()?)
    }

    fn function(&mut self, name: &'m [u8], depth: usize) -> Option<u128> {
        if let Some(known) = self.known.get(name) {
            return *known;
        }
        self.known.insert(name, None);
        let hash = xxh3_128(&self.spelling(self.encoded(name).filter(|_| depth < MAX_CALL_DEPTH)?, depth)?.bytes);
        self.known.insert(name, Some(hash));
        Some(hash)
    }

    fn spelling(&mut self, function: &'m [u8], depth: usize) -> Option<Spelling<'m>> {
        fields(function).try_for_each(|field| field.map(drop)).ok()?;
        let signature = value(function, FUNCTION_SIGNATURE);
        let positions =
            |items: &mut dyn Iterator<Item = &'m [u8]>| items.map(|item| value(item, NAME)).zip(0..).collect();
        let mut spelling = Spelling {
            bytes: vec![],
            arguments: positions(&mut values(signature, SIGNATURE_INPUT)),
            nodes: positions(&mut values(function, FUNCTION_NODE)),
        };
        spelling.add(b'f', &spelling.arguments.len().to_le_bytes());
        for node in values(function, FUNCTION_NODE) {
            self.node(node, &mut spelling, depth)?;
        }
        let entry = |entry| (value(entry, MAP_KEY), value(entry, MAP_VALUE));
        let returned: FxHashMap<_, _> = values(function, FUNCTION_RET).map(entry).collect();
        spelling.add(b'r', b"");
        for output in values(signature, SIGNATURE_OUTPUT) {
            spelling.add_reference(returned.get(value(output, NAME))?)?;
        }
        let awaited = values(function, FUNCTION_CONTROL_RET).map(|own| spelling.nodes.get(entry(own).1).copied());
        let mut awaited: Vec<usize> = awaited.collect::<Option<_>>()?;
        awaited.sort_unstable();
        spelling.add(b'c', bytemuck::cast_slice(&awaited));
        Some(spelling)
    }

    fn node(&mut self, node: &'m [u8], spelling: &mut Spelling, depth: usize) -> Option<()> {
        spelling.add(b'{', b"");
        for field in fields(node) {
            let field = field.ok()?;
            match field.number {
                NODE_OP => self.callee(field.value, spelling, depth)?,
                NODE_INPUT => spelling.add_reference(field.value)?,
                NODE_ATTR => self.attribute(field.value, spelling, depth)?,
                _ => {}
            }
        }
        Some(())
    }

    /// A function of the library by its hash, and an op by its name.
    fn callee(&mut self, name: &'m [u8], spelling: &mut Spelling, depth: usize) -> Option<()> {
        match self.encoded(name) {
            Some(_) => spelling.add(b'F', &self.function(name, depth + 1)?.to_le_bytes()),
            None => spelling.add(b'o', name),
        }
        Some(())
    }

    fn attribute(&mut self, entry: &'m [u8], spelling: &mut Spelling, depth: usize) -> Option<()> {
        let key = value(entry, MAP_KEY);
        if key.starts_with(b"_") && !CHOOSING_HINTS.contains(&key) {
            return Some(());
        }
        let content = value(entry, MAP_VALUE);
        let mut functions = values(content, ATTR_FUNC).chain(values(value(content, ATTR_LIST), LIST_FUNC)).peekable();
        if functions.peek().is_none() {
            spelling.add(b'=', entry);
        }
        for function in functions {
            spelling.add(b'k', key);
            self.callee(value(function, NAME), spelling, depth)?;
            for own in values(function, FUNC_ATTR) {
                self.attribute(own, spelling, Some(depth + 1).filter(|&depth| depth < MAX_CALL_DEPTH)?)?;
            }
            spelling.add(b'}', b"");
        }
        Some(())
    }
}
