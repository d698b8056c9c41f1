//! A computation as one level of boxes: what a picture shows.

use std::path::PathBuf;

use serde::Serialize;

use super::structure::{Connection, Depth, Family, Kind, PartId, Structure, ValueType, WeightDetail, structure};
use super::{scope_of, tally};
use crate::error::Result;
use crate::model::{Model, Selection};

/// A computation with its nodes grouped by layer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scopes {
    /// How many parts of a name make its scope; without a depth that was asked for, the most that any has.
    pub depth: usize,
    /// Each after those that feed it, as far as they have such an order.
    pub groups: Vec<Group>,
    /// Positions in `groups`, from the producer to the user.
    pub edges: Vec<(usize, usize)>,
    /// For each edge, the types of its tensors, as far as they are known.
    pub edge_types: Vec<Vec<ValueType>>,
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
    /// The nodes of one name scope, function, loop or branch, or a node that is in none.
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
    /// Its name without the scopes that all groups are in.
    pub label: String,
    /// What it does, as [`crate::report::LayerRow::kind`] says it.
    pub description: String,
    /// Its op types with their counts, the most frequent first. Those that only prepare sizes or weights are left out.
    pub ops: Vec<(String, usize)>,
    /// Of the weights that it is the first to use.
    pub parameters: u64,
    /// Whether it is a loop, or has one in it.
    pub has_loop: bool,
    /// How many of its nodes stand in the way of conversion.
    pub obstacles: usize,
    #[serde(skip)]
    pub(crate) family: Option<Family>,
}

/// Groups by the first `depth` parts of each name, or else as the first level of layers does.
pub fn scopes(model: &Model, selection: &Selection, depth: Option<usize>) -> Result<Scopes> {
    let structure = structure(model, selection, WeightDetail::Shapes)?;
    let slice = structure.slice(depth.map_or(Depth::Levels(1), Depth::NameParts));
    let groups: Vec<Group> = slice.groups.iter().map(|parts| group(&structure, parts, depth)).collect();
    let deepest =
        groups.iter().filter(|group| group.kind == GroupKind::Scope).map(|group| group.name.split('/').count());
    let types =
        |edge: &Connection| edge.tensors.iter().filter_map(|&tensor| structure.type_of(tensor).cloned()).collect();
    Ok(Scopes {
        depth: depth.or(deepest.max()).unwrap_or(1),
        edges: slice.edges.keys().copied().collect(),
        edge_types: slice.edges.values().map(types).collect(),
        groups,
        path: structure.path,
    })
}

fn group(structure: &Structure, members: &[PartId], depth: Option<usize>) -> Group {
    let first = &structure.parts[members[0]];
    let kind = match first.kind {
        Kind::Input => GroupKind::Input,
        Kind::Output => GroupKind::Output,
        _ => GroupKind::Scope,
    };
    let name = depth.filter(|_| kind == GroupKind::Scope).map_or(&*first.name, |depth| scope_of(&first.name, depth));
    let mut boxes = vec![];
    let mut pending = members.to_vec();
    while let Some(part) = pending.pop().map(|part| &structure.parts[part]) {
        pending.extend(&part.children);
        boxes.push(part);
    }
    let ops = boxes.iter().filter(|part| part.kind == Kind::Op).flat_map(|part| &part.node).map(|node| &node.op);
    let parts = || members.iter().map(|&member| &structure.parts[member]);
    Group {
        name: name.to_owned(),
        kind,
        label: if name == first.name { structure.path_of(members[0]) } else { name.to_owned() },
        description: if members.len() == 1 { first.description.clone() } else { "block".into() },
        ops: tally(ops).into_iter().map(|(op, count)| (op.clone(), count)).collect(),
        parameters: parts().map(|part| part.parameters).fold(0, u64::saturating_add),
        has_loop: parts().any(|part| part.has_loop),
        obstacles: parts().map(|part| part.obstacles).sum(),
        family: parts().filter_map(|part| part.family).min(),
    }
}
