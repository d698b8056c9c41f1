//! Which tag sets and signatures correspond.

use super::both::{Both, Which};
use super::description::{Description, Origin, Part};
use super::ports::{Formats, breaking, compatible, of_signature};
use super::values::listed;
use super::{Change, Kind};
use crate::error::{Note, Result, Term, choices};
use crate::inspect::outline::Outline;
use crate::inspect::signatures::Signature;
use crate::model::{Selection, with_tags};

/// A computation that both sides have.
pub struct Pair<'d> {
    /// As in the new side.
    pub name: &'d str,
    /// Differs only between two kinds of model.
    pub old_name: &'d str,
    pub parts: Both<&'d Part>,
    pub outlines: Both<&'d Outline>,
    /// Absent for a function that is no signature.
    pub signatures: [Option<&'d Signature>; 2],
}

/// What two sides have in common.
#[derive(Default)]
pub struct Common<'d> {
    pub parts: Vec<Both<&'d Part>>,
    pub pairs: Vec<Pair<'d>>,
}

/// Adds the changes to signatures, and gives the computations whose graphs are to be compared.
pub fn compare<'d>(
    Both { old: a, new: b }: Both<&'d Description>,
    selection: &Selection,
    changes: &mut Vec<Change>,
    notes: &mut Vec<Note>,
) -> Result<Common<'d>> {
    let formats = match a.kind == b.kind {
        false => Formats::Different,
        true if a.is_module() => Formats::Modules,
        true => Formats::TensorFlow,
    };
    let mut pairs = Vec::new();
    let all_parts: Vec<Both<&Part>> = paired_parts(a, b, selection, changes)?.into_iter().map(Both::from).collect();
    for &parts in &all_parts {
        let names = match formats {
            Formats::Different => names_across_kinds(Both { old: a, new: b }, parts, selection, notes)?,
            _ => common_names(parts, selection, changes),
        };
        for Both { old, new } in names {
            let signatures = [parts.old.signatures.get(old), parts.new.signatures.get(new)];
            if let [Some(before), Some(after)] = signatures {
                let (before, after) =
                    (as_far_as_known(before, b, after, formats), as_far_as_known(after, a, before, formats));
                changes.extend(of_signature(&before, &after, formats).into_iter().map(|change| change.within(new)));
            }
            let outlines = Both { old: &parts.old.outlines[old], new: &parts.new.outlines[new] };
            pairs.push(Pair { name: new, old_name: old, parts, outlines, signatures });
        }
    }
    let known = || a.parts.iter().chain(&b.parts).flat_map(|part| part.outlines.keys());
    if let Some(wanted) = selection.signature.as_ref().filter(|_| pairs.is_empty() && changes.is_empty()) {
        let names: std::collections::BTreeSet<&str> = known().map(String::as_str).collect();
        return Err(error!(Usage, "neither model has a signature `{wanted}`").hint(choices(wanted, names)));
    }
    Ok(Common { parts: all_parts, pairs })
}

/// Adds a change for each name that only one side has.
fn common_names<'d>(parts: Both<&'d Part>, selection: &Selection, changes: &mut Vec<Change>) -> Vec<Both<&'d String>> {
    let Both { old, new } = parts.map(|part| &part.outlines);
    let is_selected = |name: &&String| selection.signature.as_ref().is_none_or(|wanted| wanted == *name);
    let what = |part: &Part, name| if part.signatures.contains_key(name) { "signature" } else { "function" };
    let (common, removed): (Vec<_>, Vec<_>) = old.keys().filter(is_selected).partition(|name| new.contains_key(*name));
    changes.extend(removed.into_iter().map(|name| breaking(Kind::Removed, name, what(parts.old, name).into())));
    let added = new.keys().filter(is_selected).filter(|name| !old.contains_key(*name));
    changes.extend(added.map(|name| compatible(Kind::Added, name, what(parts.new, name).into())));
    common.into_iter().map(|name| Both { old: name, new: name }).collect()
}

/// Those with one name, and the principal ones. A conversion may leave signatures out, so the rest are only named.
fn names_across_kinds<'d>(
    sides: Both<&Description>,
    parts: Both<&'d Part>,
    selection: &Selection,
    notes: &mut Vec<Note>,
) -> Result<Vec<Both<&'d String>>> {
    let principals = Both::from_fn(|side| principal(sides[side], parts[side], selection)).collect();
    if selection.signature.is_some() {
        return Ok(vec![principals?]);
    }
    let common = parts.old.outlines.keys().filter(|name| parts.new.outlines.contains_key(*name));
    let mut names: Vec<_> = common.map(|name| Both { old: name, new: name }).collect();
    match principals {
        Ok(own) if !names.iter().any(|other| other.old == own.old || other.new == own.new) => names.insert(0, own),
        Err(error) if names.is_empty() => return Err(error),
        _ => {}
    }
    for side in Which::EACH {
        let lone = parts[side].outlines.keys().filter(|name| !names.iter().any(|own| own[side] == *name));
        let lone: Vec<_> = lone.map(|name| format!("`{name}`")).collect();
        if !lone.is_empty() {
            notes.push(
                format!("not compared, as only {} has it: {}", sides[side].path, listed(lone.into_iter())).into(),
            );
        }
        if selection.tags.is_none() && sides[side].parts.len() > 1 {
            notes.push(
                format!("of {}, only the tag set `{}` is compared", sides[side].path, parts[side].tags.join(","))
                    .into(),
            );
        }
    }
    Ok(names)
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
fn as_far_as_known(own: &Signature, other_side: &Description, theirs: &Signature, formats: Formats) -> Signature {
    let mut known = own.clone();
    let is_early_snapshot = matches!(other_side.origin, Origin::SnapshotVersion1 { is_early: true });
    let is_converted = other_side.is_module() && formats == Formats::Different;
    for spec in known.inputs.values_mut().filter(|_| is_early_snapshot || is_converted) {
        spec.default = None;
        spec.features.clear();
    }
    if is_early_snapshot {
        // It has a scalar where a signature states no shape, and for an old placeholder's empty one.
        for (specs, recorded) in [(&mut known.inputs, &theirs.inputs), (&mut known.outputs, &theirs.outputs)] {
            for (key, spec) in specs.iter_mut().filter(|(_, spec)| spec.shape.is_none()) {
                spec.shape = recorded.get(key).and_then(|spec| spec.shape.clone()).filter(Vec::is_empty);
            }
        }
    }
    known
}
