//! Draws the steps that only an older model has among those of the newer one.

use super::assembly::{Assembly, Wire, plain_part, wires};
use super::nesting::shared_scopes;
use super::visibility::Visibility;
use super::wiring::{Role, Wiring};
use super::{Flow, Kind, Mark, Outlet, Part, PartId, ROOT};
use crate::inspect::outline::Outline;

/// A step that both models have, beside which a removed one is drawn.
#[derive(Clone, Copy)]
struct Anchor {
    old_step: usize,
    part: PartId,
}

impl Assembly {
    /// `partner` gives the newer outline's step for one of `old`. Those that have none are added, if `is_reported`.
    pub fn add_removed(
        &mut self,
        old: &Outline,
        partner: impl Fn(usize) -> Option<usize>,
        is_reported: impl Fn(usize) -> bool,
    ) {
        let wiring = Wiring::of(old);
        let visibility = Visibility::of(old, &wiring, |_| false);
        let wires = wires(&wiring, &visibility);
        let steps = 0..old.nodes.len();
        let mut parts: Vec<Option<PartId>> = steps.clone().map(|step| self.part_of_step[partner(step)?]).collect();
        let anchors = anchors(&parts, &wiring, &wires);
        let removed: Vec<usize> = steps.filter(|&step| partner(step).is_none() && is_reported(step)).collect();

        for &step in removed.iter().filter(|&&step| visibility.has_box(step)) {
            let own = Part { mark: Some(Mark::Removed), ..plain_part(&old.nodes[step], usize::MAX) };
            parts[step] = match wiring.roles[step] {
                Role::Input => Some(self.tree.add(ROOT, Part { kind: Kind::Input, label: own.name.clone(), ..own })),
                Role::Output => Some(self.tree.add(ROOT, Part { kind: Kind::Output, label: own.name.clone(), ..own })),
                Role::Op | Role::State | Role::Branch => Some(self.add_beside(anchors[step], old, own)),
                // The names of the steps in a loop or a module make a scope for it.
                _ => None,
            };
        }
        for &step in removed.iter().filter(|&&step| !visibility.has_box(step)) {
            let Some(host) = visibility.hosts[step].and_then(|host| parts[host]) else { continue };
            self.tree.parts[host].mark.get_or_insert(Mark::Changed);
            if !matches!(wiring.roles[step], Role::Weight | Role::Plumbing) {
                self.tree.fold(host, Part { mark: Some(Mark::Removed), ..plain_part(&old.nodes[step], usize::MAX) });
            }
        }
        let mut box_of: Vec<PartId> = (0..self.tree.parts.len()).collect();
        for (host, part) in self.tree.parts.iter().enumerate() {
            part.folded.iter().for_each(|&folded| box_of[folded] = host);
        }
        for Wire { from, to, is_carried } in wires {
            let Some((source, to)) = parts[from.node].zip(parts[to]) else { continue };
            let [source, to] = [source, to].map(|part| box_of[part]);
            if [source, to].iter().any(|&end| self.tree.parts[end].mark == Some(Mark::Removed)) {
                self.structure.flows.push(Flow { from: Outlet { part: source, port: from.port }, to, is_carried });
            }
        }
    }

    /// The scopes that a removed step shared with its anchor are those of the anchor now, whatever they are called.
    fn add_beside(&mut self, anchor: Option<Anchor>, old: &Outline, own: Part) -> PartId {
        let name = own.name.clone();
        let Some(Anchor { old_step, part }) = anchor else {
            let (parent, _) = self.tree.descend(ROOT, &name, 0);
            return self.tree.add(parent, own);
        };
        let shared = shared_scopes(&name, old.nodes[old_step].own_name());
        let shared_count = name[..shared].matches('/').count();
        let parts = &self.tree.parts;
        let is_around = |part: &Part| match part.kind {
            Kind::Scope => part.name.matches('/').count() < shared_count,
            // A call need not add to the names in it.
            Kind::Function => {
                part.name.matches('/').count() < shared_count + usize::from(part.name.contains("PartitionedCall"))
            }
            _ => !part.children.is_empty() && part.name.matches('/').count() < shared_count,
        };
        let mut lineage = std::iter::successors(Some(part), |&part| parts[part].parent);
        let around = lineage.find(|&part| is_around(&parts[part])).unwrap_or(ROOT);
        let sequence = parts[part].sequence;
        let (parent, _) = self.tree.descend(around, &name, shared);
        self.tree.add(parent, Part { sequence, ..own })
    }
}

/// For each old step, the nearest box that both have: before it if there is one, or else after it.
fn anchors(parts: &[Option<PartId>], wiring: &Wiring, wires: &[Wire]) -> Vec<Option<Anchor>> {
    let own = |(old_step, part): (usize, &Option<PartId>)| {
        let is_port = matches!(wiring.roles[old_step], Role::Input | Role::Output);
        part.filter(|_| !is_port).map(|part| Anchor { old_step, part })
    };
    let mut anchors: Vec<Option<Anchor>> = parts.iter().enumerate().map(own).collect();
    for wire in wires {
        anchors[wire.to] = anchors[wire.to].or(anchors[wire.from.node]);
    }
    for wire in wires.iter().rev() {
        anchors[wire.from.node] = anchors[wire.from.node].or(anchors[wire.to]);
    }
    anchors
}
