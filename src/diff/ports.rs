//! What the differences between two signatures mean for a caller.

use std::collections::BTreeMap;

use super::features::of_features;
use super::values::listed;
use super::{Category, Change, Kind};
use crate::inspect::signatures::{Signature, Spec};
use crate::tf::Shape;

/// The kinds of the two models.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Formats {
    TensorFlow,
    Modules,
    Different,
}

pub fn breaking(kind: Kind, name: &str, detail: String) -> Change {
    Change { breaking: true, ..compatible(kind, name, detail) }
}

pub fn compatible(kind: Kind, name: &str, detail: String) -> Change {
    Change::new(Category::Signatures, kind, name, detail)
}

/// Whether the shapes have one rank, and `holds` for each pair of sizes. `None` if a rank is unknown.
fn all_sizes(old: &Shape, new: &Shape, holds: fn(Option<i64>, Option<i64>) -> bool) -> Option<bool> {
    let old = old.as_ref()?;
    let new = new.as_ref()?;
    Some(old.len() == new.len() && old.iter().zip(new).all(|(old, new)| holds(*old, *new)))
}

/// A converter may know more of an output's shape than its source said, which is no change between two kinds.
pub fn of_signature(old: &Signature, new: &Signature, formats: Formats) -> Vec<Change> {
    let is_one_kind = formats != Formats::Different;
    let narrows = |old: &Shape, new: &Shape| {
        !all_sizes(old, new, |old, new| new.is_none() || old == new).unwrap_or(new.is_none())
    };
    let conflicts = |old: &Shape, new: &Shape| {
        all_sizes(old, new, |old, new| old.zip(new).is_none_or(|(a, b)| a == b)) == Some(false)
    };
    let mut changes = of_ports("input", &old.inputs, &new.inputs, narrows);
    let outputs = of_ports("output", &old.outputs, &new.outputs, conflicts).into_iter();
    changes.extend(outputs.filter(|change| is_one_kind || change.breaking || change.kind != Kind::Reshaped));
    if formats == Formats::Modules {
        changes.extend(reordering("arguments", &old.inputs, &new.inputs));
        changes.extend(reordering("results", &old.outputs, &new.outputs));
    }
    if is_one_kind && old.method != new.method {
        changes.push(breaking(Kind::Changed, "method", format!("method '{}' → '{}'", old.method, new.method)));
    }
    changes
}

/// A module is called by position, and names each tensor for its own.
fn reordering(what: &str, old: &BTreeMap<String, Spec>, new: &BTreeMap<String, Spec>) -> Option<Change> {
    let moved = old.iter().filter_map(|(key, before)| {
        let (before, after) = (before.tensor.as_ref()?, new.get(key)?.tensor.as_ref()?);
        (before != after).then(|| format!("{key} {before} → {after}"))
    });
    let moved: Vec<String> = moved.collect();
    (!moved.is_empty()).then(|| breaking(Kind::Rewired, what, format!("reordered: {}", listed(moved.into_iter()))))
}

fn of_ports(
    side: &str,
    old: &BTreeMap<String, Spec>,
    new: &BTreeMap<String, Spec>,
    breaks: impl Fn(&Shape, &Shape) -> bool,
) -> Vec<Change> {
    let described = |spec: &Spec| format!("{} {}", spec.type_name(), spec.shape_text().unwrap_or("any shape".into()));
    let mut changes = Vec::new();
    for (key, before, after) in old.iter().filter_map(|(key, before)| Some((key, before, new.get(key)?))) {
        let detail = format!("{side} {} → {}", described(before), described(after));
        // The components of an input are fed by their names. Those of an output are numbered by the exporter.
        let is_fed_otherwise = side == "input" && before.components != after.components;
        if before.type_name() != after.type_name() {
            changes.push(breaking(Kind::Retyped, key, detail));
        } else if is_fed_otherwise || before.components.len() != after.components.len() {
            let [before, after] = [before, after].map(|spec| spec.components.join(", "));
            changes.push(breaking(Kind::Retyped, key, format!("{side} components [{before}] → [{after}]")));
        } else if before.tensor.is_some() != after.tensor.is_some() {
            let [before, after] = [before, after].map(|spec| spec.tensor.as_deref().unwrap_or("no tensor"));
            changes.push(breaking(Kind::Rewired, key, format!("{side} {before} → {after}")));
        } else if before.shape != after.shape {
            changes.push(Change {
                breaking: breaks(&before.shape, &after.shape),
                ..compatible(Kind::Reshaped, key, detail)
            });
        }
        changes.extend(of_features(key, &before.features, &after.features));
        match (&before.default, &after.default) {
            (Some(old), Some(new)) if old != new => {
                changes.push(compatible(Kind::Changed, key, format!("default {old} → {new}")));
            }
            (Some(old), None) => changes.push(breaking(Kind::Removed, key, format!("default {old}"))),
            (None, Some(new)) => changes.push(compatible(Kind::Added, key, format!("default {new}"))),
            _ => {}
        }
    }
    let removed: Vec<_> = old.iter().filter(|(key, _)| !new.contains_key(*key)).collect();
    let added: Vec<_> = new.iter().filter(|(key, _)| !old.contains_key(*key)).collect();
    if let ([(old_key, before)], [(new_key, after)]) = (&removed[..], &added[..])
        && described(before) == described(after)
    {
        changes.push(breaking(Kind::Renamed, new_key, format!("{side} {old_key} → {new_key}")));
        changes.extend(of_features(new_key, &before.features, &after.features));
        return changes;
    }
    changes
        .extend(removed.iter().map(|(key, spec)| breaking(Kind::Removed, key, format!("{side} {}", described(spec)))));
    for (key, spec) in added {
        // A caller has to give a new input unless it has a default, and can overlook a new output.
        let addition = if side == "input" && spec.default.is_none() { breaking } else { compatible };
        changes.push(addition(Kind::Added, key, format!("{side} {}", described(spec))));
    }
    changes
}
