//! A computation with its nodes grouped by name scope: what a picture shows.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::outline::{self, INPUT, OUTPUT, Outline, Step};
use super::variables::{Weight, saved_weights};
use super::{scope_of, tally};
use crate::error::Result;
use crate::model::{Model, Selection};
use crate::tensor::element_count;

/// The most boxes that the default depth gives.
const READABLE_GROUPS: usize = 120;
const DEEPEST_DEFAULT: usize = 16;

/// A computation with its nodes grouped by name scope.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scopes {
    /// How many parts of a name make its scope.
    pub depth: usize,
    /// In the order of their first nodes.
    pub groups: Vec<Group>,
    /// Positions in `groups`, from the producer to the user.
    pub edges: Vec<(usize, usize)>,
    /// The model's, for errors.
    #[serde(skip)]
    pub(crate) path: PathBuf,
}

/// What a group stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GroupKind {
    /// An input of the computation.
    Input,
    /// An output.
    Output,
    /// The nodes of one name scope.
    Scope,
}

/// One box of a picture.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The scope, or the key.
    pub name: String,
    /// What it stands for.
    pub kind: GroupKind,
    /// Its op types with their counts, the most frequent first.
    pub ops: Vec<(String, usize)>,
    /// Of the weights that it is the first to use.
    pub parameters: u64,
}

/// The scope that a node is in; its own name if it is in none.
pub fn parent_scope(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(scope, _)| scope)
}

/// The depth that splits the names into the most groups up to `most`; a deeper one if that leaves hardly any.
pub fn automatic_depth(names: &[&str], most: usize) -> usize {
    let groups = |depth| names.iter().map(|name| scope_of(name, depth)).collect::<FxHashSet<_>>().len();
    let mut best = 1;
    let mut count = groups(1);
    let hardly_any = most / 16;
    for depth in 2..=DEEPEST_DEFAULT {
        match groups(depth) {
            deeper if deeper > most && count > hardly_any => break,
            deeper if deeper > count => (best, count) = (depth, deeper),
            _ => {}
        }
    }
    best
}

/// Groups by the first `depth` parts of each name. Weights, and what is computed from them alone, join their user.
pub fn scopes(model: &Model, selection: &Selection, depth: Option<usize>) -> Result<Scopes> {
    let outline = outline::selected(model, selection)?;
    let mut grouping = Grouping {
        nodes: &outline.nodes,
        shown: shown_nodes(&outline),
        groups: vec![],
        group_of: vec![None; outline.nodes.len()],
    };
    let naming = grouping.naming(depth);
    grouping.group_shown_nodes(naming);
    grouping.adopt_hidden_nodes();
    grouping.count_ops();
    grouping.count_parameters(&saved_weights(model, selection.tags.as_deref())?);
    Ok(Scopes { path: model.path.clone(), depth: naming.depth, edges: grouping.edges(), groups: grouping.groups })
}

fn kind(node: &Step) -> GroupKind {
    match node.op.as_str() {
        INPUT => GroupKind::Input,
        OUTPUT => GroupKind::Output,
        _ => GroupKind::Scope,
    }
}

/// The outputs and what depends on an input; everything, if there is no input.
fn shown_nodes(outline: &Outline) -> Vec<bool> {
    let varying = outline.varying();
    let has_inputs = varying.contains(&true);
    outline
        .nodes
        .iter()
        .zip(varying)
        .map(|(node, varies)| varies || !has_inputs || kind(node) == GroupKind::Output)
        .collect()
}

/// How a node's name gives that of its group.
#[derive(Clone, Copy)]
struct Naming {
    depth: usize,
    /// Whether the last part of a name never counts, so that a layer stays one box.
    by_parents: bool,
}

impl Naming {
    fn of(self, node: &Step) -> &str {
        match kind(node) {
            GroupKind::Scope => {
                scope_of(if self.by_parents { parent_scope(&node.name) } else { &node.name }, self.depth)
            }
            _ => node.attrs.get("key").unwrap_or(&node.name),
        }
    }
}

struct Grouping<'o> {
    nodes: &'o [Step],
    shown: Vec<bool>,
    groups: Vec<Group>,
    group_of: Vec<Option<usize>>,
}

impl<'o> Grouping<'o> {
    /// With their positions.
    fn shown(&self) -> Vec<(usize, &'o Step)> {
        self.nodes.iter().enumerate().filter(|(index, _)| self.shown[*index]).collect()
    }

    /// Unless a depth is given, a layer stays one box; names that have hardly any layers are split into their nodes.
    fn naming(&self, depth: Option<usize>) -> Naming {
        const FEWEST_LAYERS: usize = 4;
        let scoped = self.shown().into_iter().filter(|(_, node)| kind(node) == GroupKind::Scope);
        let names: Vec<&str> = scoped.map(|(_, node)| node.name.as_str()).collect();
        let parents: Vec<&str> = names.iter().map(|name| parent_scope(name)).collect();
        let by_parents = depth.is_none() && parents.iter().collect::<FxHashSet<_>>().len() >= FEWEST_LAYERS;
        let depth =
            depth.unwrap_or_else(|| automatic_depth(if by_parents { &parents } else { &names }, READABLE_GROUPS));
        Naming { depth, by_parents }
    }

    fn group_shown_nodes(&mut self, naming: Naming) {
        let mut latest_of_name = FxHashMap::default();
        for (index, node) in self.shown() {
            let name = naming.of(node);
            let known = latest_of_name.get(&(name, kind(node))).copied();
            let position = known.filter(|&group| !self.returns_from_inside(node, group)).unwrap_or_else(|| {
                self.groups.push(Group { name: name.to_owned(), kind: kind(node), ops: Vec::new(), parameters: 0 });
                self.groups.len() - 1
            });
            latest_of_name.insert((name, kind(node)), position);
            self.group_of[index] = Some(position);
        }
    }

    /// Whether a node of `group` is fed by a later scope inside it. The group is then drawn again, so that the picture
    /// runs one way.
    fn returns_from_inside(&self, node: &Step, group: usize) -> bool {
        let latest_source = node.inputs.iter().filter_map(|link| self.group_of[link.node]).max();
        latest_source.filter(|&source| source > group).is_some_and(|source| {
            self.groups[source].name.strip_prefix(&self.groups[group].name).is_some_and(|rest| rest.starts_with('/'))
        })
    }

    /// A weight, and what is computed from weights alone, belongs to the group of its first user.
    fn adopt_hidden_nodes(&mut self) {
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let Some(group) = self.group_of[index] else { continue };
            for link in node.links().filter(|link| !self.shown[link.node]) {
                self.group_of[link.node] = Some(group);
            }
        }
    }

    fn count_ops(&mut self) {
        let mut ops = vec![Vec::new(); self.groups.len()];
        for (index, node) in self.shown() {
            if let Some(group) = self.group_of[index].filter(|_| kind(node) == GroupKind::Scope) {
                ops[group].push(node.op.as_str());
            }
        }
        for (group, ops) in self.groups.iter_mut().zip(ops) {
            group.ops = tally(ops).into_iter().map(|(op, count)| (op.to_owned(), count)).collect();
        }
    }

    fn count_parameters(&mut self, saved: &[Weight]) {
        let mut uncounted: FxHashMap<&str, _> =
            saved.iter().map(|weight| (&*weight.key, element_count(&weight.shape))).collect();
        for (node, group) in self.nodes.iter().zip(&self.group_of).rev() {
            let Some(group) = group.map(|group| &mut self.groups[group]) else { continue };
            let saved_size = node.weight.as_deref().and_then(|key| uncounted.remove(key)?);
            let size = saved_size.or(node.constant.as_ref().map(|tensor| tensor.len())).unwrap_or(0);
            group.parameters = group.parameters.saturating_add(size as u64);
        }
    }

    /// Only data is drawn: control edges would run the length of the picture.
    fn edges(&self) -> Vec<(usize, usize)> {
        let mut edges = BTreeSet::new();
        for (index, node) in self.shown() {
            let sources = node.inputs.iter().filter(|link| self.shown[link.node]);
            edges.extend(sources.filter_map(|link| self.group_of[link.node].zip(self.group_of[index])));
        }
        edges.into_iter().filter(|(source, user)| source != user).collect()
    }
}
