//! The fields of a file that `proto/` does not have, and that reading passes over.

use std::collections::BTreeMap;

use prost_reflect::{Kind, MessageDescriptor};
use xxhash_rust::xxh3::xxh3_128;

use super::wire::{self, Field};
use super::{MetaGraph, proto};
use crate::error::Result;
use crate::source::Message;

impl MetaGraph {
    /// For each message name and field number, a hash of all its values in the file, whatever their order.
    pub fn unknown_fields(&self) -> Result<BTreeMap<(String, u32), u128>> {
        scan(proto::descriptor(self.message)?, &self.encoded_file).map_err(|error| error.in_file(&self.path))
    }
}

/// Whether this release reads a field that an earlier one may not have known.
pub fn is_known_field(message: &str, number: u32) -> bool {
    let schema = |root: MessageDescriptor| root.parent_pool().get_message_by_name(&format!("tensorflow.{message}"));
    proto::descriptor(Message::SavedModel).ok().and_then(schema).is_some_and(|own| own.get_field(number).is_some())
}

/// What is needed of a message's descriptor, whose own lookups are too slow for every field of a file.
struct Schema {
    name: String,
    /// By field number.
    fields: Vec<Content>,
}

#[derive(Clone, Copy)]
enum Content {
    Unknown,
    Plain,
    /// With the position of its schema.
    Message(usize),
}

/// The schemas of all messages, and the position of the root's.
fn schemas(root: &MessageDescriptor) -> (Vec<Schema>, usize) {
    let messages: Vec<_> = root.parent_pool().all_messages().collect();
    let position = |wanted: &MessageDescriptor| messages.iter().position(|own| own == wanted).unwrap_or_default();
    let schema = |message: &MessageDescriptor| {
        let content = |number| match message.get_field(number).map(|field| field.kind()) {
            None => Content::Unknown,
            Some(Kind::Message(inner)) => Content::Message(position(&inner)),
            Some(_) => Content::Plain,
        };
        let last = message.fields().map(|field| field.number()).max().unwrap_or(0);
        Schema { name: message.name().to_owned(), fields: (0..=last).map(content).collect() }
    };
    (messages.iter().map(schema).collect(), position(root))
}

fn scan(root: MessageDescriptor, encoded: &[u8]) -> Result<BTreeMap<(String, u32), u128>> {
    let (schemas, root) = schemas(&root);
    let mut found = BTreeMap::new();
    let mut pending = vec![(&schemas[root], encoded)];
    while let Some((schema, message)) = pending.pop() {
        for field in wire::fields(message) {
            let Field { number, is_delimited, value } = field?;
            match schema.fields.get(number as usize).copied().unwrap_or(Content::Unknown) {
                // The key of an attribute that is only a hint. Those are most of a file.
                Content::Plain if value.starts_with(b"_") && schema.name == "AttrEntry" => break,
                Content::Message(inner) if is_delimited => pending.push((&schemas[inner], value)),
                Content::Message(_) | Content::Plain => {}
                Content::Unknown => {
                    let hash: &mut u128 = found.entry((schema.name.clone(), number)).or_default();
                    *hash = hash.wrapping_add(xxh3_128(value));
                }
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_inside_a_node() {
        // A node (field 1) with the name "x" (field 1), and a number in field 15.
        let scanned = |number| scan(proto::descriptor(Message::Graph).unwrap(), &[10, 5, 10, 1, b'x', 120, number]);
        assert_eq!(Vec::from_iter(scanned(1).unwrap().into_keys()), [("NodeDef".to_owned(), 15)]);
        assert_ne!(scanned(1).unwrap(), scanned(2).unwrap());
        assert!(is_known_field("NodeDef", 1) && !is_known_field("NodeDef", 15));
    }
}
