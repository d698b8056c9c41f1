//! A computation as its author would draw it: layers inside layers, with the tensors that flow between them.
//!
//! It is made from an outline in these steps, each of which has a file:
//!
//! 1. `facts` imports the computation, for the types, the arithmetic and the obstacles of its nodes.
//! 2. `wiring` follows each operand through copies, and into and out of loops, branches and modules.
//! 3. `visibility` chooses the steps that get a box. Those that only prepare sizes or weights are folded into a user.
//! 4. `nesting` puts the boxes into scopes, functions, loops and branches.
//! 5. `tidy` dissolves the levels that say nothing, orders each level, and adds up its figures.
//!
//! `views` then gives what one level looks like.

mod assembly;
mod describe;
mod facts;
mod nesting;
mod removed;
#[cfg(test)]
mod tests;
mod tidy;
mod value_type;
mod views;
mod visibility;
mod wiring;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use assembly::Assembly;
pub use describe::Family;
use serde::Serialize;
pub use value_type::ValueType;
pub use views::{Connection, Depth, Level, Neighbour};

use super::outline;
use super::stats::Stats;
use super::variables::{constant_weights, saved_weights};
use crate::error::{Note, Result};
use crate::model::{Model, Selection};

/// The position of a part in its structure.
pub type PartId = usize;

/// The part that holds all others.
pub const ROOT: PartId = 0;

#[derive(Clone, Debug)]
pub struct Structure {
    /// The model's.
    pub path: PathBuf,
    pub signature: Option<String>,
    /// One that has been dissolved keeps its place, and is no other's child.
    pub parts: Vec<Part>,
    pub weights: Vec<UsedWeight>,
    pub flows: Vec<Flow>,
    /// The shape of each input that the FLOPs are for.
    pub counted_inputs: BTreeMap<String, Vec<i64>>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Input,
    Output,
    #[default]
    Op,
    /// A value that a loop carries from one iteration to the next.
    State,
    Scope,
    Function,
    Loop,
    Branch,
    Module,
    /// Ops that follow one another between two layers, and are in none.
    Chain,
    /// A stretch of a level that is too long to draw whole.
    Range,
}

/// What a comparison found of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Added,
    Removed,
    Changed,
}

/// A node, or something that holds nodes.
#[derive(Clone, Debug, Default)]
pub struct Part {
    pub kind: Kind,
    /// What it is called inside its parent.
    pub label: String,
    /// The whole name of its node or scope; the key of an input or an output.
    pub name: String,
    /// What it does, in a few words.
    pub description: String,
    pub family: Option<Family>,
    /// Whether it is a loop, or has one in it.
    pub has_loop: bool,
    /// What it is inside, or is folded into.
    pub parent: Option<PartId>,
    /// Each after those that feed it, as far as they have such an order.
    pub children: Vec<PartId>,
    /// The nodes without a box that only serve this one.
    pub folded: Vec<PartId>,
    /// Absent for a scope, and for a loop of TensorFlow 1.
    pub node: Option<Node>,
    /// Of the weights that it, or a part in it, is the first to use.
    pub parameters: u64,
    /// With those of the parts in it; `None` if some are not known.
    pub flops: Option<u64>,
    /// How many nodes in it, itself included, stand in the way of conversion.
    pub obstacles: usize,
    pub mark: Option<Mark>,
    /// What a comparison says of it.
    pub changes: Vec<String>,
    /// Sorts parts that no tensor orders.
    sequence: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its part has that of its scope instead, if it is alone there.
    pub name: String,
    pub op: String,
    /// The function that it is in.
    pub function: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub operands: Vec<Operand>,
    pub outputs: Vec<Option<ValueType>>,
    /// Why it stands in the way of conversion.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Tensor(Outlet),
    /// By its position among the structure's weights.
    Weight(usize),
    /// A small constant, as text.
    Literal(String),
    Unknown,
}

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Outlet {
    pub part: PartId,
    pub port: usize,
}

/// A tensor on its way from one box without children to another.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub from: Outlet,
    pub to: PartId,
    /// Whether it is for the next iteration of a loop.
    pub is_carried: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct UsedWeight {
    /// What its author called it.
    pub name: String,
    pub key: String,
    pub r#type: ValueType,
    pub elements: u64,
    /// If they were asked for.
    pub stats: Option<Stats>,
}

/// Whether the values of the weights are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WeightDetail {
    Shapes,
    Statistics,
}

impl Kind {
    pub fn is_port(self) -> bool {
        matches!(self, Self::Input | Self::Output)
    }

    /// Whether it stands for nothing in the model, and so is no part of any name.
    pub fn is_made_up(self) -> bool {
        matches!(self, Self::Chain | Self::Range)
    }
}

impl Structure {
    /// The part, its parent, and so on up to the root.
    pub fn lineage(&self, part: PartId) -> impl Iterator<Item = PartId> {
        std::iter::successors(Some(part), |&part| self.parts[part].parent)
    }

    /// The part and all that is in it or folded into it, each before what it holds.
    pub fn family_of(&self, part: PartId) -> Vec<PartId> {
        let mut found = vec![];
        let mut pending = vec![part];
        while let Some(part) = pending.pop() {
            found.push(part);
            pending.extend(self.parts[part].folded.iter().chain(&self.parts[part].children).rev());
        }
        found
    }

    pub fn type_of(&self, outlet: Outlet) -> Option<&ValueType> {
        self.parts[outlet.part].node.as_ref()?.outputs.get(outlet.port)?.as_ref()
    }
}

/// The structure of the selected computation.
pub fn structure(model: &Model, selection: &Selection, detail: WeightDetail) -> Result<Structure> {
    let mut outline = outline::selected(model, selection)?;
    let mut weights = saved_weights(model, selection.tags.as_deref())?;
    weights.extend(constant_weights([&mut outline].into_iter(), &weights));
    Ok(Assembly::new(model, selection, &outline, &weights, detail)?.finish())
}
