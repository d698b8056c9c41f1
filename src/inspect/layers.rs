//! A computation's layers, as a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::structure::{Depth, Operand, Outlet, ROOT, Structure, ValueType, WeightDetail, structure};
use crate::error::{Note, Result};
use crate::model::{Model, Selection};

/// The layers of one computation, in the order in which they run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Layers {
    /// The inputs come first, and the outputs last.
    pub layers: Vec<LayerRow>,
    /// Of all the weights that the computation uses.
    pub parameters: u64,
    /// Of one call, in which a multiply-add counts as two; `None` if some are not known.
    pub flops: Option<u64>,
    /// The shape of each input that the FLOPs are for.
    pub inputs: BTreeMap<String, Vec<i64>>,
    /// What was assumed or could not be found out.
    pub notes: Vec<Note>,
}

/// A layer, a node that is in none, an input or an output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerRow {
    /// Without the scopes that all layers are in.
    pub name: String,
    /// The whole name of its scope or its node; the key of an input or an output.
    pub scope: String,
    /// Its class, if Keras has saved that; else its principal ops, or `block`, `input`, `output` and the like.
    pub kind: String,
    /// The tensors that others take from it, as far as their types are known. An output has the one that it gives.
    pub outputs: Vec<ValueType>,
    /// Of the weights that it is the first to use.
    pub parameters: u64,
    /// `None` if they are not known.
    pub flops: Option<u64>,
    /// The names of the rows that feed it.
    pub fed_by: Vec<String>,
    /// How many of its nodes stand in the way of conversion.
    pub obstacles: usize,
}

/// `depth` counts the levels of layers inside layers.
pub fn layers(model: &Model, selection: &Selection, depth: usize) -> Result<Layers> {
    let structure = structure(model, selection, WeightDetail::Shapes)?;
    let slice = structure.slice(Depth::Levels(depth));
    let names: Vec<String> = slice.groups.iter().map(|group| structure.path_of(group[0])).collect();
    let mut given = vec![BTreeSet::new(); names.len()];
    let mut fed_by = vec![vec![]; names.len()];
    for (&(from, to), connection) in &slice.edges {
        given[from].extend(&connection.tensors);
        fed_by[to].push(names[from].clone());
    }
    let row = |(((group, name), given), fed_by): (((&Vec<usize>, String), _), _)| {
        let part = &structure.parts[group[0]];
        LayerRow {
            name,
            scope: part.name.clone(),
            kind: part.description.clone(),
            outputs: outputs(&structure, group[0], given),
            parameters: part.parameters,
            flops: part.flops,
            fed_by,
            obstacles: part.obstacles,
        }
    };
    let layers = slice.groups.iter().zip(names).zip(given).zip(fed_by).map(row).collect();
    let whole = &structure.parts[ROOT];
    Ok(Layers {
        layers,
        parameters: whole.parameters,
        flops: whole.flops,
        inputs: structure.counted_inputs,
        notes: structure.notes,
    })
}

fn outputs(structure: &Structure, id: usize, given: BTreeSet<Outlet>) -> Vec<ValueType> {
    let part = &structure.parts[id];
    let Some(node) = part.node.as_ref().filter(|_| part.kind.is_port()) else {
        return given.into_iter().filter_map(|outlet| structure.type_of(outlet).cloned()).collect();
    };
    // What was found may say more than the signature does.
    let found = if let [Operand::Tensor(outlet)] = node.operands[..] { structure.type_of(outlet) } else { None };
    found.or(node.outputs.iter().flatten().next()).cloned().into_iter().collect()
}
