//! What the page's script is given. `script/model.js` declares the same types.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::Serialize;

use crate::error::Note;
use crate::inspect::structure::{self, Family, Kind, Mark, Neighbour, Outlet, PartId, ROOT, Structure, UsedWeight};
use crate::render::drawing::{Arrow, Caption, PlacedArrow, PlacedBox, draw, edge_label};
use crate::text::escaped;

/// A level shows no more boxes than this for what feeds it from outside, and as many for what it feeds.
const MOST_NEIGHBOURS: usize = 24;
/// Nor more edges, of which it keeps the shortest.
const MOST_EDGES: usize = 1500;

#[derive(Serialize)]
pub struct Document<'s> {
    title: String,
    signature: Option<String>,
    notes: Vec<String>,
    /// `None` for one that has been dissolved.
    parts: Vec<Option<Part<'s>>>,
    weights: Vec<UsedWeight>,
}

#[derive(Serialize)]
struct Part<'s> {
    kind: Kind,
    label: String,
    name: String,
    description: String,
    family: Option<Family>,
    parent: Option<PartId>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    folded: &'s [PartId],
    parameters: u64,
    flops: Option<u64>,
    obstacles: usize,
    has_loop: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<Mark>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<Level>,
}

#[derive(Serialize)]
struct Node {
    name: String,
    op: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    attributes: BTreeMap<String, String>,
    operands: Vec<Operand>,
    /// The type of each; empty where it is not known.
    outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Operand {
    Tensor { part: PartId, port: usize },
    Weight { weight: usize },
    Literal { literal: String },
}

#[derive(Serialize)]
struct Level {
    width: i64,
    height: i64,
    boxes: Vec<LevelBox>,
    edges: Vec<Edge>,
    /// How many edges are left out.
    omitted: usize,
}

#[derive(Serialize)]
struct LevelBox {
    part: PartId,
    side: Side,
    #[serde(flatten)]
    caption: Caption,
    #[serde(flatten)]
    place: PlacedBox,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Side {
    Before,
    Inside,
    After,
}

#[derive(Serialize)]
struct Edge {
    /// Positions among the level's boxes.
    from: usize,
    to: usize,
    types: Vec<String>,
    is_removed: bool,
    #[serde(flatten)]
    arrow: PlacedArrow,
}

impl<'s> Document<'s> {
    pub fn of(structure: &'s Structure, notes: &[Note]) -> Self {
        let mut is_kept = vec![false; structure.parts.len()];
        structure.family_of(ROOT).into_iter().for_each(|id| is_kept[id] = true);
        let levels = structure.levels();
        let part = |id: PartId| is_kept[id].then(|| Part::of(structure, id, &levels[id]));
        let weight = |own: &UsedWeight| UsedWeight { name: escaped(&own.name), key: escaped(&own.key), ..own.clone() };
        Self {
            title: escaped(&structure.path.display().to_string()),
            signature: structure.signature.as_deref().map(escaped),
            notes: notes.iter().map(|note| escaped(&note.to_string())).collect(),
            parts: (0..structure.parts.len()).into_par_iter().map(part).collect(),
            weights: structure.weights.iter().map(weight).collect(),
        }
    }
}

impl<'s> Part<'s> {
    fn of(structure: &'s Structure, id: PartId, edges: &structure::Level) -> Self {
        let part = &structure.parts[id];
        Self {
            kind: part.kind,
            label: escaped(&part.label),
            name: escaped(&part.name),
            description: escaped(&part.description),
            family: part.family,
            parent: part.parent,
            folded: &part.folded,
            parameters: part.parameters,
            flops: part.flops,
            obstacles: part.obstacles,
            has_loop: part.has_loop,
            mark: part.mark,
            changes: part.changes.iter().map(|change| escaped(change)).collect(),
            node: part.node.as_ref().map(Node::of),
            level: (id == ROOT || !part.children.is_empty()).then(|| Level::of(structure, &part.children, edges)),
        }
    }
}

impl Node {
    fn of(node: &structure::Node) -> Self {
        let operand = |operand: &structure::Operand| match operand {
            structure::Operand::Tensor(Outlet { part, port }) => Operand::Tensor { part: *part, port: *port },
            structure::Operand::Weight(weight) => Operand::Weight { weight: *weight },
            structure::Operand::Literal(text) => Operand::Literal { literal: escaped(text) },
            structure::Operand::Unknown => Operand::Literal { literal: "not known".into() },
        };
        Self {
            name: escaped(&node.name),
            op: escaped(&node.op),
            function: node.function.as_deref().map(escaped),
            attributes: node.attributes.iter().map(|(name, value)| (escaped(name), escaped(value))).collect(),
            operands: node.operands.iter().map(operand).collect(),
            outputs: node.outputs.iter().map(|ty| ty.as_ref().map(ToString::to_string).unwrap_or_default()).collect(),
            obstacle: node.obstacle.as_deref().map(escaped),
        }
    }
}

impl Level {
    fn of(structure: &Structure, children: &[PartId], edges: &structure::Level) -> Self {
        let outside = |is_wanted: fn(&Neighbour) -> bool| {
            let ends: BTreeSet<Neighbour> = edges.keys().flat_map(|&(from, to)| [from, to]).filter(is_wanted).collect();
            ends.into_iter().take(MOST_NEIGHBOURS)
        };
        let members: Vec<Neighbour> = outside(|end| matches!(end, Neighbour::Before(_)))
            .chain(children.iter().copied().map(Neighbour::Inside))
            .chain(outside(|end| matches!(end, Neighbour::After(_))))
            .collect();
        let positions: BTreeMap<Neighbour, usize> = members.iter().copied().zip(0..).collect();
        let mut drawn: Vec<_> = edges
            .iter()
            .filter_map(|((from, to), edge)| Some((*positions.get(from)?, *positions.get(to)?, edge)))
            .collect();
        drawn.sort_by_key(|&(from, to, _)| (from.abs_diff(to), from));
        drawn.truncate(MOST_EDGES);

        let types = |edge: &structure::Connection| {
            Vec::from_iter(edge.tensors.iter().filter_map(|&own| structure.type_of(own)))
        };
        let arrows: Vec<Arrow> =
            drawn.iter().map(|&(from, to, edge)| Arrow { from, to, label: edge_label(types(edge)) }).collect();
        let mut boxes: Vec<_> = members.into_iter().map(|member| caption(structure, member)).collect();
        let drawing = draw(&Vec::from_iter(boxes.iter().map(|(.., caption)| caption)), &arrows);
        let placed = |((part, side, caption), place)| LevelBox { part, side, caption, place };
        let edge = |(&(from, to, edge), arrow): (&(usize, usize, &structure::Connection), _)| Edge {
            from,
            to,
            types: types(edge).into_iter().map(ToString::to_string).collect(),
            is_removed: edge.is_removed,
            arrow,
        };
        Self {
            width: drawing.width,
            height: drawing.height,
            boxes: boxes.drain(..).zip(drawing.boxes).map(placed).collect(),
            omitted: edges.len() - drawn.len(),
            edges: drawn.iter().zip(drawing.arrows).map(edge).collect(),
        }
    }
}

fn caption(structure: &Structure, member: Neighbour) -> (PartId, Side, Caption) {
    let (Neighbour::Before(id) | Neighbour::Inside(id) | Neighbour::After(id)) = member;
    let part = &structure.parts[id];
    match member {
        Neighbour::Before(_) => (id, Side::Before, Caption::new(&part.label, "from outside", 0)),
        Neighbour::Inside(_) => (id, Side::Inside, Caption::new(&part.label, &part.description, part.parameters)),
        Neighbour::After(_) => (id, Side::After, Caption::new(&part.label, "to outside", 0)),
    }
}
