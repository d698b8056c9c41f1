//! What a model says about its training: which variables are trainable, and the gradients that were saved with it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::proto::{self, SavedObjectGraph, TrackableObjectGraph, VariableDef, collection_def, saved_object};
use super::variables::parse_slice;
use super::{MetaGraph, VARIABLE_OPS};
use crate::error::Result;

/// The function that `tf.custom_gradient` saved for some nodes.
pub struct SavedGradient {
    pub function: String,
    /// Its last arguments, after the cotangents.
    pub captures: Vec<Capture>,
}

pub enum Capture {
    /// The index of its top-level node.
    Variable(usize),
    /// Likewise.
    Constant(usize),
    /// A tensor that the forward pass computes.
    Tensor {
        function: String,
        name: String,
    },
    Other,
}

/// Where a variable lies in the tensor that the checkpoint has under its key.
pub struct Partition {
    pub whole: Vec<usize>,
    pub ranges: Vec<Range<usize>>,
}

/// Both object graphs of a TF2 model, which number their objects alike. A TF1 model's are empty.
#[derive(Default)]
struct Objects {
    saved: SavedObjectGraph,
    tracked: TrackableObjectGraph,
}

impl Objects {
    fn keys_of(&self, object: usize) -> impl Iterator<Item = &str> {
        self.tracked
            .nodes
            .get(object)
            .into_iter()
            .flat_map(|node| &node.attributes)
            .map(|tensor| &*tensor.checkpoint_key)
    }
}

impl MetaGraph {
    fn objects(&self) -> Result<Objects> {
        let mut objects = Objects { saved: proto::decode(&self.proto.object_graph_def)?, ..Objects::default() };
        if self.has_checkpoint()
            && let Some(encoded) = self.checkpoint()?.object_graph()?
        {
            objects.tracked = proto::decode(&encoded)?;
        }
        Ok(objects)
    }

    /// The checkpoint keys of the trainable variables.
    pub fn trainable_keys(&self) -> Result<BTreeSet<String>> {
        let objects = self.objects()?;
        let mut keys = BTreeSet::new();
        for (index, object) in objects.saved.nodes.iter().enumerate() {
            if matches!(&object.value, Some(saved_object::Value::Variable(variable)) if variable.trainable) {
                keys.extend(objects.keys_of(index).map(str::to_owned));
            }
        }
        if let Some(collection_def::Value::BytesList(listed)) = self.collection("trainable_variables") {
            for encoded in &listed.value {
                let def: VariableDef = proto::decode(encoded)?;
                let Some(node) = self.node_named(&def.variable_name) else { continue };
                keys.extend(self.variable_key(node)?.map(|(key, _)| key.to_owned()));
            }
        }
        Ok(keys)
    }

    /// `None` unless the top-level node at this index is one part of a variable.
    pub fn partition(&self, node: usize) -> Result<Option<Partition>> {
        let slice = self.variable_key(node)?.and_then(|(_, slice)| parse_slice(slice));
        Ok(slice.map(|(whole, ranges)| Partition { whole, ranges }))
    }

    /// By the `_gradient_op_type` of the nodes that they are for.
    pub fn saved_gradients(&self) -> Result<BTreeMap<String, SavedGradient>> {
        let names = &self.gradient_names()?.of_op_types;
        let objects = if names.is_empty() { Objects::default() } else { self.objects()? };
        let mut nodes_by_key = BTreeMap::new();
        for (index, node) in self.graph()?.nodes.iter().enumerate().filter(|_| !names.is_empty()) {
            if VARIABLE_OPS.contains(&&*node.op)
                && let Some((key, "")) = self.variable_key(index)?
            {
                nodes_by_key.entry(key).or_insert(index);
            }
        }
        let capture = |object: usize| {
            Some(match objects.saved.nodes.get(object)?.value.as_ref()? {
                saved_object::Value::Variable(_) => {
                    Capture::Variable(*objects.keys_of(object).find_map(|key| nodes_by_key.get(key))?)
                }
                saved_object::Value::Constant(constant) => Capture::Constant(self.node_named(&constant.operation)?),
                saved_object::Value::CapturedTensor(tensor) => {
                    Capture::Tensor { function: tensor.concrete_function.clone(), name: tensor.name.clone() }
                }
                _ => return None,
            })
        };
        let saved = |(op_type, function): (&String, &String)| {
            let bound =
                objects.saved.concrete_functions.get(function).into_iter().flat_map(|saved| &saved.bound_inputs);
            let captures = bound.map(|&object| capture(object as usize).unwrap_or(Capture::Other)).collect();
            (op_type.clone(), SavedGradient { function: function.clone(), captures })
        };
        Ok(names.iter().map(saved).collect())
    }
}
