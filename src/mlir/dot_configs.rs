//! The block scaling and sparsity of a `dot_general`: records in text, and plain dictionaries in VHLO.

use super::groups::{self, BLOCK_SCALING, SPARSITY, TENSOR_BLOCK_SCALING, TENSOR_SPARSITY};
use crate::ir::{Attr, Attrs};

/// The record that describes one operand within a record for both.
pub fn record_of_side(config: &str) -> Option<&'static str> {
    match config {
        BLOCK_SCALING => Some(TENSOR_BLOCK_SCALING),
        SPARSITY => Some(TENSOR_SPARSITY),
        _ => None,
    }
}

pub fn is_config(record: &str) -> bool {
    record_of_side(record).is_some()
}

pub fn to_dictionary(members: &Attrs) -> Attr {
    let mut entries = Attrs::new();
    for (name, member) in members.iter() {
        let value = match member {
            Attr::Record(_, inner) => to_dictionary(inner),
            Attr::Ints(list) => Attr::Array(list.iter().map(|&item| item.into()).collect()),
            other => other.clone(),
        };
        entries.set(name.to_owned(), value);
    }
    Attr::Dict(entries)
}

/// `None` if the dictionary holds anything that the record cannot.
pub fn from_dictionary(record: &'static str, entries: &Attrs) -> Option<Attr> {
    let integer = |item: &Attr| if let Attr::Int(value, _) = item { Some(*value) } else { None };
    let mut members = Attrs::new();
    for (name, value) in entries.iter() {
        let member = match value {
            Attr::Dict(inner) => from_dictionary(record_of_side(record)?, inner)?,
            Attr::Array(items) => Attr::Ints(items.iter().map(integer).collect::<Option<_>>()?),
            other => other.clone(),
        };
        members.set(groups::fields(record).find(|field| *field == name)?, member);
    }
    Some(Attr::Record(record, members)).filter(|attr| groups::check_record(attr).is_ok())
}
