//! Which signatures correspond, and what their differences mean for a caller.

use std::collections::BTreeMap;

use super::both::Both;
use super::description::{Description, Part};
use super::{Category, Change, Kind};
use crate::error::{Result, Term, choices};
use crate::inspect::outline::Outline;
use crate::inspect::signatures::{Signature, Spec};
use crate::model::{Selection, with_tags};
use crate::tf::Shape;

/// A computation that both sides have.
pub struct Pair<'d> {
    pub name: &'d str,
    pub tags: &'d [String],
    pub outlines: Both<&'d Outline>,
    /// Absent for a function that is no signature.
    pub signatures: [Option<&'d Signature>; 2],
}

fn breaking(kind: Kind, name: &str, detail: String) -> Change {
    Change { breaking: true, ..compatible(kind, name, detail) }
}

fn compatible(kind: Kind, name: &str, detail: String) -> Change {
    Change::new(Category::Signatures, kind, name, detail)
}

/// Adds the changes to signatures, and gives the computations whose graphs are to be compared.
pub fn compare<'d>(
    a: &'d Description,
    b: &'d Description,
    selection: &Selection,
    changes: &mut Vec<Change>,
) -> Result<Vec<Pair<'d>>> {
    let is_one_kind = a.kind == b.kind;
    let mut pairs = Vec::new();
    for parts in paired_parts(a, b, selection, changes)? {
        let mut names = Vec::new();
        if is_one_kind {
            let [old, new] = parts.map(|part| &part.outlines);
            let is_selected = |name: &&String| selection.signature.as_ref().is_none_or(|wanted| wanted == *name);
            let what = |part: &Part, name| if part.signatures.contains_key(name) { "signature" } else { "function" };
            for name in old.keys().filter(is_selected) {
                match new.contains_key(name) {
                    true => names.push([name, name]),
                    false => changes.push(breaking(Kind::Removed, name, what(parts[0], name).into())),
                }
            }
            let added = new.keys().filter(is_selected).filter(|name| !old.contains_key(*name));
            changes.extend(added.map(|name| compatible(Kind::Added, name, what(parts[1], name).into())));
        } else {
            names.push([principal(a, parts[0], selection)?, principal(b, parts[1], selection)?]);
        }
        for [old, new] in names {
            let signatures = [parts[0].signatures.get(old), parts[1].signatures.get(new)];
            if let [Some(before), Some(after)] = signatures {
                let (before, after) = (as_far_as_known(before, b, after), as_far_as_known(after, a, before));
                changes.extend(of_signature(&before, &after, is_one_kind).into_iter().map(|change| change.within(new)));
            }
            pairs.push(Pair {
                name: new,
                tags: &parts[1].tags,
                outlines: Both { old: &parts[0].outlines[old], new: &parts[1].outlines[new] },
                signatures,
            });
        }
    }
    let known = || a.parts.iter().chain(&*b.parts).flat_map(|part| part.outlines.keys());
    if let Some(wanted) = selection.signature.as_ref().filter(|_| pairs.is_empty() && changes.is_empty()) {
        let names: std::collections::BTreeSet<&str> = known().map(String::as_str).collect();
        return Err(error!(Usage, "neither model has a signature `{wanted}`").hint(choices(wanted, names)));
    }
    Ok(pairs)
}

fn paired_parts<'d>(
    a: &'d Description,
    b: &'d Description,
    selection: &Selection,
    changes: &mut Vec<Change>,
) -> Result<Vec<[&'d Part; 2]>> {
    if selection.tags.is_some() || a.kind != b.kind {
        let chosen = |side: &'d Description| {
            let is_open = selection.tags.is_none() || side.kind != "saved_model";
            let tags = selection.tags.as_deref().filter(|_| !(is_open && side.parts.len() == 1));
            with_tags(&side.parts, |part| &part.tags, tags).map_err(|error| error.in_file(&side.path))
        };
        return Ok(vec![[chosen(a)?, chosen(b)?]]);
    }
    if let ([old], [new]) = (&*a.parts, &*b.parts) {
        let detail = format!("tag set {} → {}", old.tags.join(","), new.tags.join(","));
        if old.tags != new.tags {
            changes.push(breaking(Kind::Renamed, &new.tags.join(","), detail));
        }
        return Ok(vec![[old, new]]);
    }
    // The parts are sorted by their tags. Those that share a tag set correspond in order.
    let counterpart = |own: &[Part], index: usize, others: &'d [Part]| {
        let first = |parts: &[Part]| parts.partition_point(|part| part.tags < own[index].tags);
        others.get(first(others) + index - first(own)).filter(|other| other.tags == own[index].tags)
    };
    let mut pairs = Vec::new();
    for (index, old) in a.parts.iter().enumerate() {
        match counterpart(&a.parts, index, &b.parts) {
            Some(new) => pairs.push([old, new]),
            None => changes.push(breaking(Kind::Removed, &old.tags.join(","), "tag set".into())),
        }
    }
    let added = b.parts.iter().enumerate().filter(|(index, _)| counterpart(&b.parts, *index, &a.parts).is_none());
    changes.extend(added.map(|(_, part)| compatible(Kind::Added, &part.tags.join(","), "tag set".into())));
    Ok(pairs)
}

/// The one computation to compare with that of another kind of model, which names them differently.
fn principal<'d>(side: &Description, part: &'d Part, selection: &Selection) -> Result<&'d String> {
    let named = |name: &str| part.outlines.get_key_value(name).map(|(name, _)| name);
    let default =
        named("serving_default").or(named("main")).or(part.outlines.keys().next().filter(|_| part.outlines.len() == 1));
    let is_open = selection.signature.is_none() || side.kind != "saved_model";
    selection.signature.as_deref().and_then(named).or(default.filter(|_| is_open)).ok_or_else(|| {
        let options = choices("", part.outlines.keys().map(String::as_str));
        let error = error!(Usage, "it is not clear which signature of this model to compare").in_file(&side.path);
        error.hint(wording!["name one with ", Term::Signature, "; ", options])
    })
}

/// `own` without what the other side, which has the signature `theirs`, could not have recorded.
fn as_far_as_known(own: &Signature, other_side: &Description, theirs: &Signature) -> Signature {
    let mut known = own.clone();
    if other_side.is_early_snapshot || other_side.kind == "stablehlo" {
        known.inputs.values_mut().for_each(|spec| spec.default = None);
    }
    if other_side.is_early_snapshot {
        // It has a scalar where a signature states no shape, and for an old placeholder's empty one.
        for (specs, recorded) in [(&mut known.inputs, &theirs.inputs), (&mut known.outputs, &theirs.outputs)] {
            for (key, spec) in specs.iter_mut().filter(|(_, spec)| spec.shape.is_none()) {
                spec.shape = recorded.get(key).and_then(|spec| spec.shape.clone()).filter(Vec::is_empty);
            }
        }
    }
    known
}

/// Whether the shapes have one rank, and `holds` for each pair of sizes. `None` if a rank is unknown.
fn all_sizes(old: &Shape, new: &Shape, holds: fn(Option<i64>, Option<i64>) -> bool) -> Option<bool> {
    let old = old.as_ref()?;
    let new = new.as_ref()?;
    Some(old.len() == new.len() && old.iter().zip(new).all(|(old, new)| holds(*old, *new)))
}

/// A converter may know more of an output's shape than its source said, which is no change between two kinds.
fn of_signature(old: &Signature, new: &Signature, is_one_kind: bool) -> Vec<Change> {
    let narrows = |old: &Shape, new: &Shape| {
        !all_sizes(old, new, |old, new| new.is_none() || old == new).unwrap_or(new.is_none())
    };
    let conflicts = |old: &Shape, new: &Shape| {
        all_sizes(old, new, |old, new| old.zip(new).is_none_or(|(a, b)| a == b)) == Some(false)
    };
    let mut changes = of_ports("input", &old.inputs, &new.inputs, narrows);
    let outputs = of_ports("output", &old.outputs, &new.outputs, conflicts).into_iter();
    changes.extend(outputs.filter(|change| is_one_kind || change.breaking || change.kind != Kind::Reshaped));
    if is_one_kind && old.method != new.method {
        changes.push(breaking(Kind::Changed, "method", format!("method '{}' → '{}'", old.method, new.method)));
    }
    changes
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
        if before.type_name() != after.type_name() || before.components.len() != after.components.len() {
            changes.push(breaking(Kind::Retyped, key, detail));
        } else if before.shape != after.shape {
            changes.push(Change {
                breaking: breaks(&before.shape, &after.shape),
                ..compatible(Kind::Reshaped, key, detail)
            });
        }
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
