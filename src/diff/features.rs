//! What a change to the features of a tf.Example means for the records that callers send.

use std::collections::BTreeMap;

use super::ports::compatible;
use super::{Change, Kind};
use crate::inspect::features::Feature;

fn described(feature: &Feature) -> String {
    let sizes: Vec<_> = feature.shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).collect();
    let need = match &feature.default {
        _ if feature.required => ", required".into(),
        Some(default) => format!(", default {default}"),
        None => ", optional".into(),
    };
    format!("{} {} [{}]{need}", feature.kind, feature.dtype, sizes.join(", "))
}

/// Whether some record that the old feature takes is rejected by the new one.
fn rejects_more(old: &Feature, new: &Feature) -> bool {
    let takes_any_length = new.shape == [None];
    old.dtype != new.dtype || (new.required && !old.required) || (old.shape != new.shape && !takes_any_length)
}

/// `input` is the key of the input that they are parsed from.
pub fn of_features(input: &str, old: &BTreeMap<String, Feature>, new: &BTreeMap<String, Feature>) -> Vec<Change> {
    let change = |kind, name: &str, detail: String, breaking| Change {
        breaking,
        ..compatible(kind, name, format!("feature of {input}: {detail}"))
    };
    let mut changes = Vec::new();
    for (name, before, after) in old.iter().filter_map(|(name, before)| Some((name, before, new.get(name)?))) {
        let kind = match before {
            _ if before == after => continue,
            _ if before.dtype != after.dtype => Kind::Retyped,
            _ if before.shape != after.shape => Kind::Reshaped,
            _ => Kind::Changed,
        };
        changes.push(change(
            kind,
            name,
            format!("{} → {}", described(before), described(after)),
            rejects_more(before, after),
        ));
    }
    let removed: Vec<_> = old.iter().filter(|(name, _)| !new.contains_key(*name)).collect();
    let added: Vec<_> = new.iter().filter(|(name, _)| !old.contains_key(*name)).collect();
    if let ([(old_name, before)], [(name, after)]) = (&removed[..], &added[..])
        && before == after
    {
        changes.push(change(Kind::Renamed, name, format!("{old_name} → {name}, {}", described(after)), after.required));
        return changes;
    }
    // A feature that is sent and not asked for is passed over.
    changes.extend(removed.into_iter().map(|(name, feature)| change(Kind::Removed, name, described(feature), false)));
    changes.extend(
        added.into_iter().map(|(name, feature)| change(Kind::Added, name, described(feature), feature.required)),
    );
    changes
}
