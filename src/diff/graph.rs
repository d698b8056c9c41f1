//! The edits that lead from one flow to another, given which of their nodes correspond.

use std::collections::{BTreeMap, BTreeSet};

use super::align::Alignment;
use super::signatures::Pair;
use super::weights::Pairing;
use super::{Category, Change, Kind};
use crate::inspect::flow::{INPUT, Link, OUTPUT, RESULT_TYPE, Step};
use crate::inspect::tally;
use crate::text::list_tally;

const LISTED_OPS: usize = 8;

/// Sets of unmatched nodes that belong to one edit. The second flow's nodes are numbered after the first's.
struct Regions {
    parents: Vec<usize>,
    offsets: [usize; 2],
}

impl Regions {
    fn root(&mut self, side: usize, node: usize) -> usize {
        let mut member = self.offsets[side] + node;
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn unite(&mut self, first: (usize, usize), second: (usize, usize)) {
        let (first, second) = (self.root(first.0, first.1), self.root(second.0, second.1));
        self.parents[first.max(second)] = first.min(second);
    }
}

fn change(kind: Kind, node: &Step, detail: String) -> Change {
    Change::new(Category::Graph, kind, &node.name, detail)
}

pub fn changes(pair: &Pair, Alignment(partners): &Alignment, weights: &Pairing) -> Vec<Change> {
    let nodes = pair.flows.map(|flow| &flow.nodes);
    let offsets = [0, nodes[0].len()];
    let mut regions = Regions { parents: (0..nodes[0].len() + nodes[1].len()).collect(), offsets };
    let is_free = |side: usize, link: &Link| partners[side][link.node].is_none();
    let mut changes = Vec::new();
    for (old, new) in partners[1].iter().zip(nodes[1]).filter_map(|(old, new)| Some((&nodes[0][(*old)?], new))) {
        if !is_renamed_port(pair, old, new) {
            changes.extend(attribute_changes(old, new));
        }
        changes.extend(weights.mismatch(old, new).map(|detail| change(Kind::Rewired, new, detail)));
        let mut moved = Vec::new();
        for slot in 0..old.inputs.len().max(new.inputs.len()) {
            match [old.inputs.get(slot), new.inputs.get(slot)] {
                [Some(a), Some(b)] if partners[0][a.node] == Some(b.node) && a.port == b.port => {}
                [Some(a), Some(b)] if is_free(0, a) && is_free(1, b) => regions.unite((0, a.node), (1, b.node)),
                // What is inserted or removed in front of a node explains its new input.
                [Some(a), _] if is_free(0, a) => {}
                [_, Some(b)] if is_free(1, b) => {}
                [a, b] => moved.push(format!("{} → {}", source(nodes[0], a), source(nodes[1], b))),
            }
        }
        if let Some(first) = moved.first() {
            let more = if moved.len() > 1 { format!(", and {} more", moved.len() - 1) } else { String::new() };
            changes.push(change(Kind::Rewired, new, format!("{} input {first}{more}", new.op)));
        }
        let awaited = old.after.iter().filter_map(|link| Some(Link { node: partners[0][link.node]?, ..*link }));
        if awaited.collect::<BTreeSet<_>>() != new.after.iter().filter(|link| !is_free(1, link)).copied().collect() {
            changes.push(change(Kind::Rewired, new, format!("{} waits for other ops", new.op)));
        }
    }
    let free = || [0, 1].into_iter().flat_map(|side| (0..nodes[side].len()).map(move |node| (side, node)));
    let free = || free().filter(|&(side, node)| partners[side][node].is_none());
    for (side, node) in free() {
        let inputs = nodes[side][node].links().filter(|link| is_free(side, link));
        inputs.for_each(|link| regions.unite((side, node), (side, link.node)));
    }
    let mut members = BTreeMap::<usize, [Vec<&Step>; 2]>::new();
    free().for_each(|(side, node)| members.entry(regions.root(side, node)).or_default()[side].push(&nodes[side][node]));
    changes.extend(members.values().filter_map(region_change));
    changes.into_iter().map(|change| change.within(pair.name)).collect()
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

fn attribute_changes(old: &Step, new: &Step) -> Vec<Change> {
    if old.attrs == new.attrs {
        return Vec::new();
    }
    let names: BTreeSet<&String> = old.attrs.keys().chain(new.attrs.keys()).collect();
    let differing =
        names.into_iter().filter(|name| *name != RESULT_TYPE && old.attrs.get(*name) != new.attrs.get(*name));
    let edit = |name: &String| {
        let absent = if name.starts_with("input ") { "computed" } else { "default" };
        let [before, after] = [old, new].map(|node| node.attrs.get(name).map_or(absent, String::as_str));
        format!("{name} {before} → {after}")
    };
    let edits: Vec<String> = differing.map(edit).collect();
    // One new size changes every type downstream, so those changes all read alike and are folded into one.
    let detail = if edits.is_empty() { "result types".into() } else { format!("{} {}", new.op, edits.join("; ")) };
    vec![change(Kind::Changed, new, detail)]
}

fn region_change(sides @ [removed, added]: &[Vec<&Step>; 2]) -> Option<Change> {
    let is_plumbing = |node: &Step| node.is_weight() || [OUTPUT, "ReadVariableOp"].contains(&node.op.as_str());
    let [before, after] = sides.each_ref().map(|nodes| {
        let has_others = nodes.iter().any(|node| !is_plumbing(node));
        let listed: Vec<&Step> = nodes.iter().copied().filter(|node| !has_others || !is_plumbing(node)).collect();
        (listed.first().copied(), list_tally(&tally(listed.iter().map(|node| &node.op)), LISTED_OPS))
    });
    match (before, after) {
        // An output that comes or goes without any op is a matter of the signature alone.
        _ if removed.iter().chain(added).all(|node| node.op == OUTPUT) => None,
        ((Some(_), before), (Some(node), after)) => Some(change(Kind::Replaced, node, format!("{before} → {after}"))),
        ((Some(node), ops), _) => Some(change(Kind::Removed, node, ops)),
        (_, (node, ops)) => Some(change(Kind::Added, node?, ops)),
    }
}
