//! The boxes and the edges that one sees: inside one part, or across a cut through all levels.

use std::collections::{BTreeMap, BTreeSet};

use super::{Flow, Kind, Mark, Outlet, PartId, ROOT, Structure};
use crate::inspect::scope_of;

/// The way of a flow through the levels.
pub(super) struct Crossing {
    /// From the box that makes the tensor outwards, to the one that is beside the last of `entered`.
    left: Vec<PartId>,
    /// Likewise from the box that takes it.
    entered: Vec<PartId>,
}

impl Crossing {
    pub fn source(&self) -> PartId {
        self.left[self.left.len() - 1]
    }

    pub fn target(&self) -> PartId {
        self.entered[self.entered.len() - 1]
    }
}

/// One end of an edge in a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Neighbour {
    /// Outside the level, and feeding it.
    Before(PartId),
    Inside(PartId),
    /// Outside the level, and fed by it.
    After(PartId),
}

/// All that flows from one box to another.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub tensors: BTreeSet<Outlet>,
    /// Whether all of it is for the next iteration of a loop.
    pub is_carried: bool,
    /// Whether all of it starts or ends at a node that only an older model has.
    pub is_removed: bool,
}

/// The edges inside one part, by their ends.
pub type Level = BTreeMap<(Neighbour, Neighbour), Connection>;

/// How far to open the parts.
#[derive(Clone, Copy)]
pub enum Depth {
    Levels(usize),
    /// Until their names have so many parts.
    NameParts(usize),
}

/// Boxes that together hold every node once.
pub struct Slice {
    /// In order. Each has several parts only if their names are the same to the depth that was asked for.
    pub groups: Vec<Vec<PartId>>,
    /// By their positions in `groups`.
    pub edges: BTreeMap<(usize, usize), Connection>,
}

impl Structure {
    /// `None` if one end is inside the other.
    pub(super) fn crossing(&self, flow: &Flow) -> Option<Crossing> {
        let mut left: Vec<PartId> = self.lineage(flow.from.part).collect();
        let mut entered: Vec<PartId> = self.lineage(flow.to).collect();
        while left.last().is_some() && left.last() == entered.last() {
            left.pop();
            entered.pop();
        }
        (!left.is_empty() && !entered.is_empty()).then_some(Crossing { left, entered })
    }

    fn connect<K: Ord>(&self, edges: &mut BTreeMap<K, Connection>, ends: K, flow: &Flow) {
        let empty = || Connection { tensors: BTreeSet::new(), is_carried: true, is_removed: true };
        let connection = edges.entry(ends).or_insert_with(empty);
        connection.tensors.insert(flow.from);
        connection.is_carried &= flow.is_carried;
        connection.is_removed &=
            [flow.from.part, flow.to].iter().any(|&end| self.parts[end].mark == Some(Mark::Removed));
    }

    /// The level of each part; empty for one without children.
    pub fn levels(&self) -> Vec<Level> {
        use Neighbour::{After, Before, Inside};
        let mut levels = vec![Level::new(); self.parts.len()];
        for flow in &self.flows {
            let Some(crossing) = self.crossing(flow) else { continue };
            let (source, target) = (crossing.source(), crossing.target());
            let around = self.parts[source].parent.unwrap_or(ROOT);
            self.connect(&mut levels[around], (Inside(source), Inside(target)), flow);
            for &[inner, outer] in crossing.left.array_windows() {
                self.connect(&mut levels[outer], (Inside(inner), After(target)), flow);
            }
            for &[inner, outer] in crossing.entered.array_windows() {
                self.connect(&mut levels[outer], (Before(source), Inside(inner)), flow);
            }
        }
        levels
    }

    pub fn slice(&self, depth: Depth) -> Slice {
        let mut groups: Vec<Vec<PartId>> = vec![];
        let mut by_name = BTreeMap::new();
        let mut group_of = vec![None; self.parts.len()];
        let mut pending = vec![(ROOT, 0)];
        while let Some((id, level)) = pending.pop() {
            let part = &self.parts[id];
            let name_parts = part.name.split('/').count();
            let is_opened = match depth {
                _ if id == ROOT || part.kind == Kind::Range => true,
                Depth::Levels(levels) => level < levels,
                Depth::NameParts(most) => name_parts < most || part.kind == Kind::Chain,
            };
            if is_opened && (id == ROOT || !part.children.is_empty()) {
                let inner_level = level + usize::from(part.kind != Kind::Range);
                pending.extend(part.children.iter().rev().map(|&child| (child, inner_level)));
                continue;
            }
            let position = match depth {
                Depth::NameParts(most) if !part.kind.is_port() && name_parts > most => {
                    *by_name.entry(scope_of(&part.name, most)).or_insert(groups.len())
                }
                _ => groups.len(),
            };
            groups.resize(groups.len().max(position + 1), vec![]);
            groups[position].push(id);
            self.family_of(id).into_iter().for_each(|member| group_of[member] = Some(position));
        }
        let mut edges = BTreeMap::new();
        for flow in &self.flows {
            if let Some(ends) = group_of[flow.from.part].zip(group_of[flow.to]).filter(|(from, to)| from != to) {
                self.connect(&mut edges, ends, flow);
            }
        }
        Slice { groups, edges }
    }

    /// The labels from the first level down to the part.
    pub fn path_of(&self, part: PartId) -> String {
        let named =
            self.lineage(part).filter(|&own| own == part || (own != ROOT && !self.parts[own].kind.is_made_up()));
        let mut labels: Vec<&str> = named.map(|part| self.parts[part].label.as_str()).collect();
        labels.reverse();
        labels.join("/")
    }
}
