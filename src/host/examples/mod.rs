//! Parsing tf.Examples and SequenceExamples.

mod column;
mod json;
mod settings;
mod wire;

use rustc_hash::FxHashMap;

use self::column::Column;
pub use self::settings::{ParsedFeature, features_of, features_setting};
use super::call::{Call, Kernel, Outputs, kernel};
use crate::error::Result;
use crate::tensor::quoted;
use crate::tf::FeatureOrigin;

pub const KERNELS: &[Kernel] = &[kernel("ParseExample", parse), kernel("DecodeJSONExample", json::decode)];

/// The fields of a record that hold its features, and its lists of features.
const FEATURES_FIELD: u64 = 1;
const LISTS_FIELD: u64 = 2;

/// Takes a vector of records and the features' defaults. Gives the tensors of one feature after another.
fn parse(call: &Call) -> Outputs {
    let records = call.strings(0)?;
    let features = features_of(call.settings)?;
    // Features of one key share a slot, which holds what the present record has for it.
    let mut slots = FxHashMap::<(u64, &[u8]), usize>::default();
    let mut columns = vec![];
    for ParsedFeature { feature, .. } in &features {
        let field = if feature.origin == FeatureOrigin::Steps { LISTS_FIELD } else { FEATURES_FIELD };
        let count = slots.len();
        let slot = *slots.entry((field, &feature.key)).or_insert(count);
        columns
            .push((slot, Column::new(feature, feature.default.map(|position| call.operand(position)).transpose()?)?));
    }
    let has_lists = slots.keys().any(|(field, _)| *field == LISTS_FIELD);

    let mut found = vec![None; slots.len()];
    for (number, record) in records.iter().enumerate() {
        found.fill(None);
        let added = find_features(record, &slots, has_lists, &mut found).and_then(|()| {
            columns.iter_mut().try_for_each(|(slot, column)| {
                column
                    .add(found[*slot])
                    .map_err(|error| error.context(format_args!("the feature {}", quoted(column.key()))))
            })
        });
        added.map_err(
            |error| if records.len() == 1 { error } else { error.context(format_args!("example {number}")) },
        )?;
    }
    let tensors: Vec<_> = columns.into_iter().map(|(_, column)| column.finish()).collect::<Result<_>>()?;
    Ok(tensors.concat())
}

/// Of a key that a record has twice, as when two are joined end to end, the last counts.
fn find_features<'r>(
    record: &'r [u8],
    slots: &FxHashMap<(u64, &[u8]), usize>,
    has_lists: bool,
    found: &mut [Option<&'r [u8]>],
) -> Result<()> {
    let note_entry = |field, entry, found: &mut [Option<&'r [u8]>]| {
        let (key, value) = wire::map_entry(entry)?;
        if let Some(&slot) = slots.get(&(field, key)) {
            found[slot] = Some(value);
        }
        Ok(())
    };
    let read = wire::for_each_message(record, |field, map| match field {
        FEATURES_FIELD | LISTS_FIELD if field == FEATURES_FIELD || has_lists => wire::for_each_message(
            map,
            |inner, entry| if inner == 1 { note_entry(field, entry, found) } else { Ok(()) },
        ),
        _ => Ok(()),
    });
    read.map_err(|_| {
        error!(Invalid, "{} is not a serialized tf.Example", quoted(record))
            .hint(r#"give the bytes of Example.SerializeToString(); in JSON, as {"b64": ".."}"#)
    })
}
