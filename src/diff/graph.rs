//! The edits that lead from one outline to another, given which of their nodes correspond.

use std::collections::{BTreeMap, BTreeSet};

use super::both::Which::{New, Old};
use super::both::{Both, Partners, Which};
use super::description::Description;
use super::signatures::Pair;
use super::values::{Attribute, between_attributes};
use super::weights::Pairing;
use super::{Category, Change, Kind};
use crate::inspect::outline::{INPUT, Link, OUTPUT, RESULT_TYPE, Step, detail_name, operand_slot};
use crate::inspect::tally;
use crate::tensor::DType;
use crate::text::list_tally;

const LISTED_OPS: usize = 8;

/// Sets of unmatched nodes that belong to one edit. The new outline's nodes are numbered after the old one's.
struct Edits {
    parents: Vec<usize>,
    offsets: Both<usize>,
}

impl Edits {
    fn new(counts: Both<usize>) -> Self {
        Self { parents: (0..counts.old + counts.new).collect(), offsets: Both { old: 0, new: counts.old } }
    }

    fn root(&mut self, (side, node): (Which, usize)) -> usize {
        let mut member = self.offsets[side] + node;
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn unite(&mut self, first: (Which, usize), second: (Which, usize)) {
        let [first, second] = [first, second].map(|member| self.root(member));
        self.parents[first.max(second)] = first.min(second);
    }
}

fn change(kind: Kind, node: &Step, detail: String) -> Change {
    Change::new(Category::Graph, kind, &node.name, detail)
}

pub fn changes(pair: &Pair, partners: &Partners, weights: &Pairing) -> Vec<Change> {
    let nodes = pair.outlines.map(|outline| outline.nodes.as_slice());
    let mut edits = Edits::new(nodes.map(<[Step]>::len));
    let mut changes = Vec::new();
    for (position, new) in nodes.new.iter().enumerate() {
        let Some(old) = partners.of(New, position).map(|partner| &nodes.old[partner]) else { continue };
        if !is_renamed_port(pair, old, new) {
            changes.extend(attribute_change(Both { old, new }, nodes, weights.sides()));
        }
        changes.extend(weights.mismatch(old, new).map(|detail| change(Kind::Rewired, new, detail)));
        changes.extend(rewired_inputs(Both { old, new }, nodes, partners, &mut edits));
        if !wait_for_the_same(old, new, partners) {
            changes.push(change(Kind::Rewired, new, format!("{} waits for other ops", new.op)));
        }
    }
    changes.extend(unmatched_by_edit(nodes, partners, edits).iter().filter_map(edit_change));
    changes.into_iter().map(|change| change.within(pair.name)).collect()
}

/// Where both of two matched nodes take an input from an unmatched one, those are parts of one edit.
fn rewired_inputs(
    matched: Both<&Step>,
    nodes: Both<&[Step]>,
    partners: &Partners,
    edits: &mut Edits,
) -> Option<Change> {
    let is_free = |side, link: &Link| partners.is_free(side, link.node);
    let mut moved = Vec::new();
    for slot in 0..matched.old.inputs.len().max(matched.new.inputs.len()) {
        match (matched.old.inputs.get(slot), matched.new.inputs.get(slot)) {
            (Some(old), Some(new)) if partners.of(Old, old.node) == Some(new.node) && old.port == new.port => {}
            (Some(old), Some(new)) if is_free(Old, old) && is_free(New, new) => {
                edits.unite((Old, old.node), (New, new.node))
            }
            // What is inserted or removed in front of a node explains its new input.
            (Some(old), _) if is_free(Old, old) => {}
            (_, Some(new)) if is_free(New, new) => {}
            (old, new) => moved.push(Both { old, new }),
        }
    }
    let same = |old: Option<&Link>, new: Option<&Link>| {
        old.zip(new).is_some_and(|(old, new)| partners.of(Old, old.node) == Some(new.node) && old.port == new.port)
    };
    let (first, others) = moved.split_first()?;
    let Both { old: before, new: mut after } = Both::from_fn(|side| source(nodes[side], first[side]));
    if let [second] = others
        && same(first.old, second.new)
        && same(second.old, first.new)
    {
        let detail = format!("{} inputs {before} and {} trade places", matched.new.op, source(nodes.old, second.old));
        return Some(change(Kind::Rewired, matched.new, detail));
    }
    // Names are often numbered by position, so the one that comes may be called as the one that goes.
    if let Some(link) = first.new.filter(|_| before == after) {
        let earlier = partners.of(New, link.node).map(|node| Link { node, ..*link });
        after = format!("what was {}", source(nodes.old, earlier.as_ref()));
    }
    let more = if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
    Some(change(Kind::Rewired, matched.new, format!("{} input {before} → {after}{more}", matched.new.op)))
}

/// Among the nodes that are matched.
fn wait_for_the_same(old: &Step, new: &Step, partners: &Partners) -> bool {
    let before = old.after.iter().filter_map(|link| Some(Link { node: partners.of(Old, link.node)?, ..*link }));
    let after = new.after.iter().filter(|link| !partners.is_free(New, link.node)).copied();
    before.collect::<BTreeSet<_>>() == after.collect()
}

/// The removed and the added nodes of each edit. Unmatched nodes that touch belong to one.
fn unmatched_by_edit<'f>(nodes: Both<&'f [Step]>, partners: &Partners, mut edits: Edits) -> Vec<Both<Vec<&'f Step>>> {
    let unmatched = || Which::EACH.into_iter().flat_map(|side| partners.free(side).map(move |node| (side, node)));
    for (side, node) in unmatched() {
        for link in nodes[side][node].links().filter(|link| partners.is_free(side, link.node)) {
            edits.unite((side, node), (side, link.node));
        }
    }
    let mut members = BTreeMap::<usize, Both<Vec<&Step>>>::new();
    for (side, node) in unmatched() {
        members.entry(edits.root((side, node))).or_default()[side].push(&nodes[side][node]);
    }
    members.into_values().collect()
}

fn source(nodes: &[Step], link: Option<&Link>) -> String {
    match link {
        None => "none".into(),
        Some(Link { node, port: 0 }) => nodes[*node].name.clone(),
        Some(Link { node, port }) => format!("{}:{port}", nodes[*node].name),
    }
}

/// Whether these are an input or output under an old and a new key, which the signatures report.
fn is_renamed_port(pair: &Pair, old: &Step, new: &Step) -> bool {
    let ([Some(before), Some(after)], Some(old_key), Some(new_key)) =
        (pair.signatures, old.attrs.get("key"), new.attrs.get("key"))
    else {
        return false;
    };
    let (before, after) = match new.op.as_str() {
        INPUT => (&before.inputs, &after.inputs),
        OUTPUT => (&before.outputs, &after.outputs),
        _ => return false,
    };
    before.contains_key(old_key) && !after.contains_key(old_key) && !before.contains_key(new_key)
}

fn attribute_change(matched: Both<&Step>, nodes: Both<&[Step]>, sides: Both<&Description>) -> Option<Change> {
    let Both { old, new } = matched;
    if old.attrs == new.attrs {
        return None;
    }
    let texts = |name: &str| matched.map(|node| node.attrs.get(name).map(String::as_str));
    let names: BTreeSet<&str> = old.attrs.keys().chain(new.attrs.keys()).map(String::as_str).collect();
    let mut differing: Vec<&str> = names.into_iter().filter(|name| !texts(name).agree()).collect();
    let cause = retyping(differing.iter().map(|name| texts(name)));
    // One new size changes every type downstream, so those changes all read alike and are folded into one.
    let input_types = Both::from_fn(|side| {
        matched[side].inputs.iter().map(|link| nodes[side][link.node].attrs.get(RESULT_TYPE)).collect::<Vec<_>>()
    });
    if differing.len() > 1 || !input_types.agree() {
        differing.retain(|name| *name != RESULT_TYPE);
    }
    let edit = |name: &&str| {
        let attributes = Both::from_fn(|side| {
            let text = texts(name)[side].unwrap_or_else(|| absence(matched[side], name));
            Attribute { text, listing: sides[side].listings.get(text) }
        });
        let separator = if attributes.any(|attribute| attribute.listing.is_none()) { " " } else { ": " };
        format!("{}{separator}{}", detail_name(name).unwrap_or(name), between_attributes(attributes))
    };
    let edits: Vec<String> = differing.iter().map(edit).collect();
    let detail = if edits.is_empty() { "result types".into() } else { format!("{} {}", new.op, edits.join("; ")) };
    // A constant that is NaN throughout is no weight, though it was one before its training diverged.
    let is_nonfinite =
        |text: Option<&str>| text.is_some_and(|text| text.ends_with(" NaN") || text.ends_with("Infinity"));
    let gains_nonfinite = differing.iter().any(|name| is_nonfinite(texts(name).new) && !is_nonfinite(texts(name).old));
    Some(Change { cause, gains_nonfinite, ..change(Kind::Changed, new, detail) })
}

/// What it means that a node lacks an attribute.
fn absence(node: &Step, name: &str) -> &'static str {
    let operands = node.inputs.len() + node.attrs.keys().filter_map(|name| operand_slot(name)).count();
    match operand_slot(name) {
        Some(slot) if slot < operands => "computed",
        None if detail_name(name).is_none() => "default",
        _ => "none",
    }
}

/// The cause of edits that only put one type of float for another.
fn retyping<'a>(edits: impl Iterator<Item = Both<Option<&'a str>>>) -> Option<String> {
    const FLOATS: [DType; 4] = [DType::F32, DType::F16, DType::BF16, DType::F64];
    let edits: Vec<Both<&str>> = edits.map(Both::transpose).collect::<Option<_>>()?;
    let mut casts = FLOATS.into_iter().flat_map(|from| FLOATS.map(|to| (from, to)));
    let (from, to) = casts.find(|&(from, to)| {
        let spellings = [(from.name(), to.name()), (from.mlir_name(), to.mlir_name())];
        edits.iter().all(|edit| spellings.iter().any(|(from, to)| edit.old.replace(from, to) == edit.new))
    })?;
    Some(format!("{from} became {to}"))
}

fn edit_change(Both { old: removed, new: added }: &Both<Vec<&Step>>) -> Option<Change> {
    let is_plumbing = |node: &Step| node.is_weight() || [OUTPUT, "ReadVariableOp"].contains(&node.op.as_str());
    let [before, after] = [removed, added].map(|nodes| {
        let has_others = nodes.iter().any(|node| !is_plumbing(node));
        let listed: Vec<&Step> = nodes.iter().copied().filter(|node| !has_others || !is_plumbing(node)).collect();
        (listed.first().copied(), list_tally(&tally(listed.iter().map(|node| &node.op)), LISTED_OPS))
    });
    match (before, after) {
        // An output that comes or goes without any op is a matter of the signature alone.
        _ if removed.iter().chain(added).all(|node| node.op == OUTPUT) => None,
        ((Some(_), before), (Some(node), after)) if before == after => {
            Some(change(Kind::Replaced, node, format!("{before}, with other inputs or attributes")))
        }
        ((Some(_), before), (Some(node), after)) => Some(change(Kind::Replaced, node, format!("{before} → {after}"))),
        ((Some(node), ops), _) => Some(change(Kind::Removed, node, ops)),
        (_, (node, ops)) => Some(change(Kind::Added, node?, ops)),
    }
}
