//! Finds the scope, function, loop or branch that a step is in, and makes those that are not there yet.

use rustc_hash::FxHashMap;

use super::wiring::{Role, Wiring, is_condition};
use super::{Kind, Part, PartId, ROOT};
use crate::inspect::outline::{Enclosure, Outline, Step};
use crate::tf::Node;

/// The rest of a longer name stays in its last part.
const MOST_NAME_PARTS: usize = 32;
/// Deeper loops of TensorFlow 1 are drawn as part of the one around them.
const MOST_NESTED_FRAMES: usize = 32;

/// The parts of a structure while they are added.
pub struct Tree {
    pub parts: Vec<Part>,
    /// By their parents and their labels.
    scopes: FxHashMap<(PartId, String), PartId>,
}

impl Tree {
    pub fn new() -> Self {
        Self { parts: vec![container(Kind::Scope, "", "")], scopes: FxHashMap::default() }
    }

    pub fn add(&mut self, parent: PartId, part: Part) -> PartId {
        let id = self.push(parent, part);
        self.parts[parent].children.push(id);
        id
    }

    pub fn fold(&mut self, host: PartId, part: Part) -> PartId {
        let id = self.push(host, part);
        self.parts[host].folded.push(id);
        id
    }

    fn push(&mut self, parent: PartId, part: Part) -> PartId {
        self.parts.push(Part { parent: Some(parent), ..part });
        self.parts.len() - 1
    }

    /// Goes down from `parent` through the scopes of `name` that follow its first `skipped` bytes. Gives the innermost
    /// one, and the name's last part.
    pub fn descend<'n>(&mut self, mut parent: PartId, name: &'n str, skipped: usize) -> (PartId, &'n str) {
        let mut start = skipped;
        for _ in 0..MOST_NAME_PARTS {
            let Some(end) = name[start..].find('/').map(|length| start + length) else { break };
            let key = (parent, name[start..end].to_owned());
            parent = self.scopes.get(&key).copied().unwrap_or_else(|| {
                let scope = self.add(parent, container(Kind::Scope, &key.1, &name[..end]));
                self.scopes.insert(key, scope);
                scope
            });
            start = end + 1;
        }
        (parent, &name[start..])
    }

    /// TensorFlow names the last node of a scope after the scope. Moves each such node into its scope.
    pub fn reunite_namesakes(&mut self) {
        for parent in 0..self.parts.len() {
            let mut children = std::mem::take(&mut self.parts[parent].children);
            children.retain(|&child| {
                let namesake = self.scopes.get(&(parent, self.parts[child].label.clone())).copied();
                let Some(scope) = namesake.filter(|_| self.parts[child].kind == Kind::Op) else { return true };
                self.parts[child].parent = Some(scope);
                self.parts[scope].children.push(child);
                false
            });
            self.parts[parent].children = children;
        }
    }
}

fn container(kind: Kind, label: &str, name: &str) -> Part {
    Part {
        kind,
        label: label.to_owned(),
        name: name.to_owned(),
        flops: Some(0),
        sequence: usize::MAX,
        ..Part::default()
    }
}

/// A loop of TensorFlow 1: the nodes between those that enter and those that exit it.
struct Frame<'o> {
    name: &'o str,
    outer: Option<usize>,
    depth: usize,
    part: Option<PartId>,
}

pub struct Nesting<'o> {
    outline: &'o Outline,
    wiring: &'o Wiring<'o>,
    /// The part for each enclosure, and for each step that runs bodies, once there is one.
    of_enclosure: Vec<Option<PartId>>,
    pub of_runner: FxHashMap<usize, PartId>,
    frames: Vec<Frame<'o>>,
    frame_of_step: Vec<Option<usize>>,
}

impl<'o> Nesting<'o> {
    /// `nodes` has the TensorFlow node of each step that is one.
    pub fn new(outline: &'o Outline, wiring: &'o Wiring<'o>, nodes: &[Option<&'o Node>]) -> Self {
        let mut nesting = Self {
            outline,
            wiring,
            of_enclosure: vec![None; outline.enclosures.len()],
            of_runner: FxHashMap::default(),
            frames: vec![],
            frame_of_step: vec![None; outline.nodes.len()],
        };
        nesting.find_frames(nodes);
        nesting
    }

    fn find_frames(&mut self, nodes: &[Option<&'o Node>]) {
        let mut known = FxHashMap::default();
        for (index, step) in self.outline.nodes.iter().enumerate() {
            let frames = step.links().filter_map(|link| self.frame_of_step[link.node]);
            let around = frames.max_by_key(|&frame| self.frames[frame].depth);
            let depth = around.map_or(0, |frame| self.frames[frame].depth + 1);
            let entered = nodes[index].filter(|node| node.op.ends_with("Enter") && depth < MOST_NESTED_FRAMES);
            self.frame_of_step[index] = match entered.and_then(|node| node.string("frame_name").ok()) {
                Some(name) => Some(*known.entry((step.provenance.enclosure, name)).or_insert_with(|| {
                    let name = name.trim_end_matches("while_context").trim_end_matches('/');
                    self.frames.push(Frame { name, outer: around, depth, part: None });
                    self.frames.len() - 1
                })),
                None if matches!(&*step.op, "Exit" | "RefExit") => around.and_then(|frame| self.frames[frame].outer),
                None => around,
            };
        }
    }

    /// The part that a step belongs in, and its label there.
    pub fn place(&mut self, tree: &mut Tree, index: usize) -> (PartId, &'o str) {
        let step: &'o Step = &self.outline.nodes[index];
        let name = step.own_name();
        let enclosure = step.provenance.enclosure;
        match self.frame_of_step[index] {
            Some(frame) => {
                let parent = self.frame_part(tree, frame, enclosure);
                let prefix = self.prefix_bytes(enclosure, name);
                tree.descend(parent, name, prefix + shared_scopes(&name[prefix..], self.frames[frame].name))
            }
            None => self.place_name(tree, name, enclosure),
        }
    }

    fn prefix_bytes(&self, enclosure: Option<usize>, name: &str) -> usize {
        name.floor_char_boundary(enclosure.map_or(0, |own| self.outline.enclosures[own].prefix_bytes))
    }

    fn place_name(&mut self, tree: &mut Tree, name: &'o str, enclosure: Option<usize>) -> (PartId, &'o str) {
        let Some(position) = enclosure else { return tree.descend(ROOT, name, 0) };
        let parent = self.enclosure_part(tree, position);
        let Enclosure { outer, runner, role, .. } = &self.outline.enclosures[position];
        let prefix = self.prefix_bytes(enclosure, name);
        // The names in a body begin with that of its loop or branch once more.
        let runners_own_name = &runner[self.prefix_bytes(*outer, runner)..];
        let repeated = if role.is_some() { shared_scopes(&name[prefix..], runners_own_name) } else { 0 };
        // JAX then names the body.
        let rest = &name[prefix + repeated..];
        let is_body = |scope: &str| matches!(scope, "body" | "cond") || scope.starts_with("branch_");
        let body = rest.split_once('/').filter(|(scope, _)| repeated > 0 && is_body(scope));
        let is_region = role.as_ref().is_some_and(|role| role.starts_with("region"));
        tree.descend(
            parent,
            name,
            prefix + repeated + body.filter(|_| is_region).map_or(0, |(scope, _)| scope.len() + 1),
        )
    }

    fn frame_part(&mut self, tree: &mut Tree, frame: usize, enclosure: Option<usize>) -> PartId {
        let Frame { name, outer, part, .. } = self.frames[frame];
        part.unwrap_or_else(|| {
            let (parent, label) = match outer {
                Some(outer) => {
                    let parent = self.frame_part(tree, outer, enclosure);
                    tree.descend(parent, name, shared_scopes(name, self.frames[outer].name))
                }
                None => {
                    let parent = enclosure.map_or(ROOT, |enclosure| self.enclosure_part(tree, enclosure));
                    tree.descend(parent, name, 0)
                }
            };
            *self.frames[frame].part.insert(tree.add(parent, container(Kind::Loop, label, name)))
        })
    }

    /// The loop, branch, module or function that a step with bodies is drawn as.
    pub fn runner_part(&mut self, tree: &mut Tree, runner: usize) -> PartId {
        self.of_runner.get(&runner).copied().unwrap_or_else(|| {
            let kind = match self.wiring.roles[runner] {
                Role::Loop => Kind::Loop,
                Role::Branch => Kind::Branch,
                Role::Module => Kind::Module,
                _ => Kind::Function,
            };
            let (parent, label) = self.place(tree, runner);
            let part = tree.add(parent, container(kind, label, self.outline.nodes[runner].own_name()));
            self.of_runner.insert(runner, part);
            part
        })
    }

    fn enclosure_part(&mut self, tree: &mut Tree, position: usize) -> PartId {
        if let Some(part) = self.of_enclosure[position] {
            return part;
        }
        let Enclosure { outer, runner: name, role, function, .. } = &self.outline.enclosures[position];
        let part = match (self.wiring.runners[position], role) {
            (Some(runner), Some(role)) => {
                let whole = self.runner_part(tree, runner);
                let label = self.body_label(runner, position, role);
                label.map_or(whole, |label| tree.add(whole, container(Kind::Scope, &label, &format!("{name}/{label}"))))
            }
            _ => {
                let (parent, caller) = self.place_name(tree, name, *outer);
                let is_unnamed = caller == "func.call" || caller.contains("PartitionedCall");
                let label = if is_unnamed { function_label(function) } else { caller };
                tree.add(parent, container(Kind::Function, label, name))
            }
        };
        *self.of_enclosure[position].insert(part)
    }

    /// `None` for the one body that stands directly in its runner's part.
    fn body_label(&self, runner: usize, enclosure: usize, role: &str) -> Option<String> {
        let step = &self.outline.nodes[runner];
        let bodies = step.inputs.iter().filter_map(|link| self.outline.nodes[link.node].provenance.enclosure);
        let index = bodies.filter(|&body| self.wiring.runners[body] == Some(runner)).position(|body| body == enclosure);
        match (self.wiring.roles[runner], role) {
            (Role::Loop, _) => is_condition(role).then(|| "condition".into()),
            (Role::Branch, _) if step.op.to_lowercase().ends_with("case") => Some(format!("case {}", index?)),
            (Role::Branch, "then_branch" | "region0") => Some("then".into()),
            (Role::Branch, _) => Some("else".into()),
            (_, "main" | "decomposition") => None,
            _ => Some(function_label(&self.outline.enclosures[enclosure].function).into()),
        }
    }
}

/// The bytes of the leading scopes of `name` that are also those of `other`, taken as a scope.
pub fn shared_scopes(name: &str, other: &str) -> usize {
    let Some((scopes, _)) = name.rsplit_once('/') else { return 0 };
    let shared = scopes.split('/').zip(other.split('/')).take_while(|(own, other)| own == other);
    shared.map(|(scope, _)| scope.len() + 1).sum()
}

/// `__inference_block_123` was written as `block`.
fn function_label(name: &str) -> &str {
    let traced = name.strip_prefix("__inference_").and_then(|name| name.rsplit_once('_'));
    traced.map_or(name, |(written, _)| written)
}
