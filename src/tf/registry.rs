//! The inputs, outputs and attributes of TensorFlow's ops.
//!
//! `scripts/op_registry.py` writes the table and describes its columns.

use std::sync::LazyLock;

use prost::Message;

use super::proto::{ArgDef, AttrDef, AttrValue, OpDef};

static ROWS: LazyLock<Vec<(&str, &str)>> =
    LazyLock::new(|| include_str!("op_registry.txt").lines().filter_map(|line| line.split_once('\t')).collect());

/// Whether TensorFlow itself defines an op of this type.
pub fn is_registered(op: &str) -> bool {
    ROWS.binary_search_by_key(&op, |row| row.0).is_ok()
}

pub fn lookup(op: &str) -> Option<OpDef> {
    let row = ROWS[ROWS.binary_search_by_key(&op, |row| row.0).ok()?].1;
    let mut columns = row.split('\t').map(|column| column.split(' ').filter(|&item| item != "-"));
    Some(OpDef {
        name: op.to_owned(),
        is_stateful: columns.next()?.next().is_some(),
        input_arg: columns.next()?.map(argument).collect::<Option<_>>()?,
        output_arg: columns.next()?.map(argument).collect::<Option<_>>()?,
        attr: columns.next()?.map(attribute).collect::<Option<_>>()?,
        ..OpDef::default()
    })
}

fn argument(text: &str) -> Option<ArgDef> {
    let (name, ty) = text.split_once(':')?;
    let mut arg = ArgDef { name: name.to_owned(), ..ArgDef::default() };
    if let Some(list) = ty.strip_prefix('*') {
        return Some(ArgDef { type_list_attr: list.to_owned(), ..arg });
    }
    let (count, element) = ty.split_once('*').unwrap_or(("", ty));
    arg.number_attr = count.to_owned();
    match element.parse() {
        Ok(number) => arg.r#type = number,
        Err(_) => arg.type_attr = element.to_owned(),
    }
    Some(arg)
}

fn attribute(text: &str) -> Option<AttrDef> {
    let Some((name, digits)) = text.split_once('=') else {
        return Some(AttrDef { name: text.to_owned(), ..AttrDef::default() });
    };
    let default_value = Some(AttrValue::decode(hex::decode(digits).ok()?.as_slice()).ok()?);
    Some(AttrDef { name: name.to_owned(), default_value, ..AttrDef::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_parses() {
        assert!(ROWS.len() > 1500);
        for (op, _) in ROWS.iter() {
            assert!(lookup(op).is_some(), "{op}");
        }
        assert_eq!(lookup("Split").unwrap().output_arg[0].number_attr, "num_split");
        assert!(lookup("_FusedConv2D").is_some() && lookup("NoSuchOp").is_none());
    }
}
