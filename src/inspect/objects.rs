//! What a TF2 model's object graphs say about its variables.

use rustc_hash::FxHashMap;

use super::reach::Cut;
use crate::error::Result;
use crate::tf::proto::{self, SavedObjectGraph, TrackableObjectGraph, saved_object};
use crate::tf::{Bundle, MetaGraph, VARIABLE_OPS};

const VALUE_SUFFIX: &str = "/.ATTRIBUTES/VARIABLE_VALUE";
const SLOT_MARK: &str = "/.OPTIMIZER_SLOT/";

/// The last parts of the names that TF1's optimizers give their slots.
const TF1_SLOTS: [&str; 9] =
    ["Adam", "Adamax", "Adagrad", "Adadelta", "Ftrl", "Momentum", "RMSProp", "ProximalAdagrad", "AdagradDA"];

/// What is known of a checkpoint's tensor besides its key.
#[derive(Clone, Default)]
pub struct Naming {
    /// The name that its author gave it, else its key without the fixed suffix.
    pub name: String,
    pub trainable: Option<bool>,
    /// Whether it is an optimizer's state and not the model's.
    pub is_slot: bool,
}

pub(super) fn saved_objects(model: &MetaGraph) -> Result<SavedObjectGraph> {
    proto::decode(&model.proto.object_graph_def).map_err(|error| error.in_file(&model.path))
}

/// The checkpoint keys of the variables that some signature needs.
fn keys_read_by_signatures(model: &MetaGraph) -> Result<Vec<&str>> {
    let mut keys = vec![];
    for (node, is_needed) in Cut::of_all_signatures(model).needed(model.graph()?, &[]).into_iter().enumerate() {
        if is_needed && let Some((key, _)) = model.variable_key(node)? {
            keys.push(key);
        }
    }
    Ok(keys)
}

/// The keys of what the root object holds other than through an optimizer.
///
/// A key is the shortest path to its tensor, which for a weight of Keras 3 leads through the optimizer.
fn keys_outside_optimizers(saved: &TrackableObjectGraph) -> Vec<&str> {
    let mut keys = vec![];
    let mut seen = vec![false; saved.nodes.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        let Some(object) = saved.nodes.get(index).filter(|_| !std::mem::replace(&mut seen[index], true)) else {
            continue;
        };
        keys.extend(object.attributes.iter().map(|tensor| tensor.checkpoint_key.as_str()));
        let children = object.children.iter().filter(|child| !child.local_name.ends_with("optimizer"));
        pending.extend(children.map(|child| child.node_id as usize));
    }
    keys
}

/// The naming of every tensor of a checkpoint, by key.
pub fn namings<'b>(bundle: &'b Bundle, model: Option<&MetaGraph>) -> Result<FxHashMap<&'b str, Naming>> {
    let plain = |key: &str| {
        let is_tf1_slot = key.rsplit_once('/').is_some_and(|(owner, last)| {
            let slot = last.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
            TF1_SLOTS.contains(&slot) && bundle.entry(owner).is_some()
        });
        let is_optimizers = key.starts_with("optimizer/") && key.ends_with(VALUE_SUFFIX);
        let name = key.strip_suffix(VALUE_SUFFIX).unwrap_or(key).to_owned();
        Naming { name, trainable: None, is_slot: is_tf1_slot || is_optimizers || key.contains(SLOT_MARK) }
    };
    let mut namings: FxHashMap<&str, Naming> = bundle.entries().map(|(key, _)| (key, plain(key))).collect();
    for key in model.map(keys_read_by_signatures).transpose()?.into_iter().flatten() {
        namings.get_mut(key).into_iter().for_each(|naming| naming.is_slot = false);
    }
    let Some(encoded) = bundle.object_graph()? else { return Ok(namings) };
    let saved: TrackableObjectGraph = proto::decode(&encoded).map_err(|error| error.in_file(bundle.path()))?;
    for key in keys_outside_optimizers(&saved) {
        namings.get_mut(key).into_iter().for_each(|naming| naming.is_slot = false);
    }
    let mut rename = |key: &str, name: &str, trainable: Option<bool>| {
        let Some(naming) = namings.get_mut(key) else { return };
        // TensorFlow calls an unnamed variable `Variable`, which says less than its key.
        if !matches!(name.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit()), "" | "Variable" | "variable") {
            naming.name = name.to_owned();
        }
        naming.trainable = trainable.or(naming.trainable);
    };
    let mut objects = SavedObjectGraph::default();
    if let Some(model) = model {
        objects = saved_objects(model)?;
        for (index, node) in model.graph()?.nodes.iter().enumerate() {
            if VARIABLE_OPS.contains(&&*node.op)
                && let Some((key, "")) = model.variable_key(index)?
            {
                rename(key, node.string("shared_name").unwrap_or_default(), None);
            }
        }
    }
    for (index, object) in saved.nodes.iter().enumerate() {
        for tensor in &object.attributes {
            rename(&tensor.checkpoint_key, &tensor.full_name, None);
            // Both object graphs number their objects alike.
            if let Some(saved_object::Value::Variable(variable)) =
                objects.nodes.get(index).and_then(|object| object.value.as_ref())
            {
                rename(&tensor.checkpoint_key, &variable.name, Some(variable.trainable));
            }
        }
    }
    Ok(namings)
}
