//! Dissolves the levels that say nothing, puts each level in order, and adds up its figures.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::{Kind, Mark, Part, PartId, ROOT, Structure};

/// With fewer layers than this, the first level also shows what is in its stacks of layers.
const FEWEST_FIRST_LAYERS: usize = 8;
/// But only while it then has no more than this.
const MOST_FIRST_LAYERS: usize = 64;
/// A level with more boxes is divided into ranges.
const MOST_BOXES: usize = 500;
const BOXES_IN_A_RANGE: usize = 100;
/// Fewer ops between two layers keep their own boxes.
const SHORTEST_CHAIN: usize = 3;

pub fn tidy(structure: &mut Structure) {
    let innermost_first = |structure: &Structure| structure.family_of(ROOT).into_iter().rev();
    let mut stand_ins: Vec<PartId> = (0..structure.parts.len()).collect();
    for part in innermost_first(structure) {
        structure.parts[part].children.iter_mut().for_each(|child| *child = stand_ins[*child]);
        structure.add_up(part);
        stand_ins[part] = structure.merge_with_only_child(part);
    }
    structure.open_the_first_level();
    structure.order_levels();
    structure.gather_chains();
    innermost_first(structure).for_each(|part| structure.divide_into_ranges(part));
}

/// Whether it is a node that stands directly in its parent, with no scope of its own.
fn is_lone_op(part: &Part) -> bool {
    part.kind == Kind::Op && part.node.as_ref().is_some_and(|node| node.name == part.name)
}

impl Structure {
    /// Its children and what is folded into it have been added up.
    fn add_up(&mut self, id: PartId) {
        let mut part = std::mem::take(&mut self.parts[id]);
        let inner = || part.children.iter().chain(&part.folded).map(|&inner| &self.parts[inner]);
        let parameters = inner().fold(part.parameters, |total, inner| total.saturating_add(inner.parameters));
        let flops = inner().fold(part.flops, |total, inner| Some(total?.saturating_add(inner.flops?)));
        let obstacles = part.obstacles + inner().map(|inner| inner.obstacles).sum::<usize>();
        let sequence = part.children.iter().map(|&child| self.parts[child].sequence).fold(part.sequence, usize::min);
        let are_all = |mark| part.children.iter().all(|&child| self.parts[child].mark == Some(mark));
        let mark = match [Mark::Added, Mark::Removed].into_iter().find(|&mark| are_all(mark)) {
            Some(mark) if !part.children.is_empty() => Some(mark),
            _ if part.mark.is_some() && part.children.is_empty() => part.mark,
            _ => (part.mark.is_some() || inner().any(|inner| inner.mark.is_some())).then_some(Mark::Changed),
        };
        part = Part { parameters, flops, obstacles, sequence, mark, ..part };
        self.parts[id] = part;
    }

    /// Puts `inner`'s children in its place among those of its parent.
    fn dissolve(&mut self, inner: PartId, parent: PartId) {
        let Part { children, folded, .. } = &mut self.parts[inner];
        let (children, folded) = (std::mem::take(children), std::mem::take(folded));
        children.iter().chain(&folded).for_each(|&moved| self.parts[moved].parent = Some(parent));
        let changes = std::mem::take(&mut self.parts[inner].changes);
        let outer = &mut self.parts[parent];
        outer.children.retain(|&child| child != inner);
        outer.children.extend(children);
        outer.folded.extend(folded);
        outer.changes.extend(changes);
        // Its own attributes stay within reach.
        if self.parts[inner].node.is_some() {
            self.parts[inner] =
                Part { kind: Kind::Op, parameters: 0, flops: Some(0), ..std::mem::take(&mut self.parts[inner]) };
            self.parts[parent].folded.push(inner);
        }
    }

    /// A level with one box says nothing: the two become one, with the outer one's label. Gives the part that the
    /// level's parent is to hold from now on.
    fn merge_with_only_child(&mut self, id: PartId) -> PartId {
        let outer = &self.parts[id];
        let (&[only], Some(parent)) = (&outer.children[..], outer.parent) else { return id };
        let is_mere_name = |part: &Part| matches!(part.kind, Kind::Scope | Kind::Function) && part.node.is_none();
        if is_mere_name(&self.parts[only]) {
            self.dissolve(only, id);
        } else if is_mere_name(outer) && outer.folded.is_empty() {
            let Part { kind, label, name, .. } = outer.clone();
            let inner = &mut self.parts[only];
            // A loop or a module says more than the function around it.
            if kind == Kind::Scope || inner.children.is_empty() {
                inner.label = label;
                inner.name = name;
            }
            inner.parent = Some(parent);
            self.parts[id].children.clear();
            return only;
        }
        id
    }

    fn first_layers(&self) -> Vec<PartId> {
        self.parts[ROOT].children.iter().copied().filter(|&child| !self.parts[child].kind.is_port()).collect()
    }

    /// Takes away what wraps the whole model, and what only stacks its layers.
    fn open_the_first_level(&mut self) {
        let can_open = |part: &Part| !part.children.is_empty() && !matches!(part.kind, Kind::Loop | Kind::Branch);
        // A lookup table is made outside the function that uses it.
        let fed: FxHashSet<PartId> = self.flows.iter().map(|flow| flow.to).collect();
        let is_beside = |parts: &[Part], layer: PartId| parts[layer].children.is_empty() && !fed.contains(&layer);
        while let [only] =
            Vec::from_iter(self.first_layers().into_iter().filter(|&own| !is_beside(&self.parts, own)))[..]
            && can_open(&self.parts[only])
        {
            self.dissolve(only, ROOT);
        }
        loop {
            let layers = self.first_layers();
            let is_stack = |part: &Part| {
                let children = || part.children.iter().map(|&child| &self.parts[child]);
                children().filter(|child| child.parameters > 0).count() >= 2 && !children().any(is_lone_op)
            };
            let fits = |part: &Part| layers.len() + part.children.len() <= MOST_FIRST_LAYERS;
            let is_wanted = |part: &Part| can_open(part) && is_stack(part) && fits(part);
            let stacks = layers.iter().copied().filter(|&layer| is_wanted(&self.parts[layer]));
            let largest = stacks.max_by_key(|&stack| self.parts[stack].children.len());
            let Some(stack) = largest.filter(|_| layers.len() < FEWEST_FIRST_LAYERS) else { break };
            for child in self.parts[stack].children.clone() {
                self.parts[child].label = format!("{}/{}", self.parts[stack].label, self.parts[child].label);
            }
            self.dissolve(stack, ROOT);
        }
    }

    /// Each box comes after those that feed it. Where they feed each other, the one that started first comes first.
    fn order_levels(&mut self) {
        let mut users = vec![vec![]; self.parts.len()];
        let mut waiting_for = vec![0usize; self.parts.len()];
        for flow in self.flows.iter().filter(|flow| !flow.is_carried) {
            if let Some(crossing) = self.crossing(flow) {
                users[crossing.source()].push(crossing.target());
                waiting_for[crossing.target()] += 1;
            }
        }
        let mut is_placed = vec![false; self.parts.len()];
        for level in 0..self.parts.len() {
            let mut unplaced = std::mem::take(&mut self.parts[level].children);
            let precedence = |part: PartId| {
                let Part { kind, sequence, .. } = self.parts[part];
                (kind == Kind::Output, kind != Kind::Input, sequence, part)
            };
            unplaced.sort_by_key(|&part| Reverse(precedence(part)));
            let ready = unplaced.iter().filter(|&&part| waiting_for[part] == 0);
            let mut ready: BinaryHeap<_> = ready.map(|&part| Reverse(precedence(part))).collect();
            let mut ordered = vec![];
            loop {
                // An output waits for all else, even for a cycle.
                let next = ready.peek().filter(|Reverse((is_output, ..))| !is_output).is_some().then(|| ready.pop());
                let Some(part) = next.flatten().map(|Reverse((.., part))| part).or_else(|| unplaced.pop()) else {
                    break;
                };
                if std::mem::replace(&mut is_placed[part], true) {
                    continue;
                }
                ordered.push(part);
                for &user in &users[part] {
                    waiting_for[user] -= 1;
                    if waiting_for[user] == 0 {
                        ready.push(Reverse(precedence(user)));
                    }
                }
            }
            self.parts[level].children = ordered;
        }
    }

    /// Among layers, an activation that is written out as ten ops would take more room than they do.
    fn gather_chains(&mut self) {
        let mut sources = vec![vec![]; self.parts.len()];
        self.flows.iter().for_each(|flow| sources[flow.to].push(flow.from.part));
        for level in self.family_of(ROOT) {
            let children = self.parts[level].children.clone();
            let is_layer = |&&child: &&PartId| self.parts[child].parameters > 0 && !is_lone_op(&self.parts[child]);
            if children.iter().filter(is_layer).count() < 2 {
                continue;
            }
            let is_loose = |part: PartId| is_lone_op(&self.parts[part]) && self.parts[part].parameters == 0;
            let mut stretches: Vec<Vec<PartId>> = vec![];
            let mut members = FxHashSet::default();
            for child in children {
                match stretches.last_mut() {
                    Some(stretch)
                        if is_loose(child) && sources[child].iter().any(|source| members.contains(source)) =>
                    {
                        stretch.push(child)
                    }
                    _ => {
                        stretches.push(vec![child]);
                        members.clear();
                    }
                }
                members.extend(Some(child).filter(|&child| is_loose(child)));
            }
            let mut gathered = vec![];
            for stretch in stretches {
                match stretch.len() {
                    ..SHORTEST_CHAIN => gathered.extend(stretch),
                    _ => gathered.push(self.gather(Kind::Chain, level, &stretch)),
                }
            }
            self.parts[level].children = gathered;
        }
    }

    fn divide_into_ranges(&mut self, level: PartId) {
        while self.parts[level].children.len() > MOST_BOXES {
            let children = std::mem::take(&mut self.parts[level].children);
            let ranges = children.chunks(BOXES_IN_A_RANGE).map(|members| self.gather(Kind::Range, level, members));
            self.parts[level].children = ranges.collect();
        }
    }

    /// A new part of `level` that holds these of its children, and is named for the first and the last.
    fn gather(&mut self, kind: Kind, level: PartId, members: &[PartId]) -> PartId {
        let label_at = |pick: fn(&[PartId]) -> Option<&PartId>| {
            let inward =
                |&&part: &&PartId| pick(&self.parts[part].children).filter(|_| self.parts[part].kind.is_made_up());
            std::iter::successors(pick(members), inward).last().map_or("", |&part| &self.parts[part].label)
        };
        let label = format!("{} … {}", label_at(<[_]>::first), label_at(<[_]>::last));
        let id = self.parts.len();
        let children = members.to_vec();
        self.parts.push(Part {
            kind,
            name: label.clone(),
            label,
            parent: Some(level),
            children,
            flops: Some(0),
            ..Part::default()
        });
        members.iter().for_each(|&member| self.parts[member].parent = Some(id));
        self.add_up(id);
        id
    }
}
