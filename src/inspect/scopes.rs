//! A computation with its nodes grouped by name scope: what a picture shows.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::flow::{self, INPUT, OUTPUT, Step};
use super::variables::saved_weights;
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
    let (mut best, mut count) = (1, groups(1));
    for depth in 2..=DEEPEST_DEFAULT {
        match groups(depth) {
            deeper if deeper > most && count > most / 16 => break,
            deeper if deeper > count => (best, count) = (depth, deeper),
            _ => {}
        }
    }
    best
}

/// Groups by the first `depth` parts of each name. Weights, and what is computed from them alone, join their user.
pub fn scopes(model: &Model, selection: &Selection, depth: Option<usize>) -> Result<Scopes> {
    let flow = flow::selected(model, selection)?;
    let (nodes, mut shown) = (&flow.nodes, flow.varying());
    let kind = |node: &Step| match node.op.as_str() {
        INPUT => GroupKind::Input,
        OUTPUT => GroupKind::Output,
        _ => GroupKind::Scope,
    };
    if !shown.contains(&true) {
        shown.fill(true);
    }
    nodes.iter().zip(&mut shown).for_each(|(node, shown)| *shown |= kind(node) == GroupKind::Output);
    let scoped = || nodes.iter().zip(&shown).filter(|(node, shown)| **shown && kind(node) == GroupKind::Scope);
    let names: Vec<&str> = scoped().map(|(node, _)| node.name.as_str()).collect();
    // Unless a depth is given, a layer stays one box; names that have no layers are split into their nodes.
    let parents: Vec<&str> = names.iter().map(|name| parent_scope(name)).collect();
    let by_parents = depth.is_none() && parents.iter().collect::<FxHashSet<_>>().len() > 3;
    let depth = depth.unwrap_or_else(|| automatic_depth(if by_parents { &parents } else { &names }, READABLE_GROUPS));

    let (mut groups, mut positions) = (Vec::new(), FxHashMap::default());
    let mut group_of: Vec<Option<usize>> = vec![None; nodes.len()];
    for (index, node) in nodes.iter().enumerate().filter(|(index, _)| shown[*index]) {
        let name = match kind(node) {
            GroupKind::Scope => scope_of(if by_parents { parent_scope(&node.name) } else { &node.name }, depth),
            _ => node.attrs.get("key").unwrap_or(&node.name),
        };
        // A scope that feeds one inside it and is fed by it in turn is drawn again, so that the picture flows one way.
        let latest_source = node.inputs.iter().filter_map(|link| group_of[link.node]).max();
        let reusable = positions.get(&(name, kind(node))).copied().filter(|&own| {
            latest_source <= Some(own) || {
                let is_inside = |group: &Group| group.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('/'));
                !latest_source.is_some_and(|source| is_inside(&groups[source]))
            }
        });
        let position = reusable.unwrap_or_else(|| {
            groups.push(Group { name: name.to_owned(), kind: kind(node), ops: Vec::new(), parameters: 0 });
            groups.len() - 1
        });
        positions.insert((name, kind(node)), position);
        group_of[index] = Some(position);
    }
    let (mut edges, mut ops) = (BTreeSet::new(), vec![Vec::new(); groups.len()]);
    let weights = saved_weights(model, selection.tags.as_deref())?;
    let mut sizes: FxHashMap<&str, _> =
        weights.iter().map(|weight| (&*weight.key, element_count(&weight.shape))).collect();
    for (index, node) in nodes.iter().enumerate().rev() {
        let Some(group) = group_of[index] else { continue };
        for (slot, link) in node.links().enumerate() {
            match group_of[link.node] {
                // Only data is drawn: control edges would run the length of the picture.
                Some(source) if shown[link.node] => {
                    edges.extend((source != group && slot < node.inputs.len()).then_some((source, group)));
                }
                _ => group_of[link.node] = Some(group),
            }
        }
        ops[group].extend((shown[index] && kind(node) == GroupKind::Scope).then_some(node.op.as_str()));
        let saved = node.weight.as_deref().and_then(|key| sizes.remove(key)?);
        let size = saved.or(node.constant.as_ref().map(|tensor| tensor.len())).unwrap_or(0);
        groups[group].parameters = groups[group].parameters.saturating_add(size as u64);
    }
    for (group, ops) in groups.iter_mut().zip(ops) {
        group.ops = tally(ops).into_iter().map(|(op, count)| (op.to_owned(), count)).collect();
    }
    Ok(Scopes { path: model.path.clone(), depth, groups, edges: edges.into_iter().collect() })
}
