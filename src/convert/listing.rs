//! All the weights of a model, whether or not it converts.

use rustc_hash::FxHashMap;

use super::Weights;
use crate::error::{Note, Result, Term};
use crate::inspect::variables;
use crate::model::{Contents, Model};
use crate::tf::VARIABLE_OPS;

/// Weights that share a name also get their keys. Optimizer slots and strings are left out, with a note.
pub fn all_weights(model: &Model, tags: Option<&[String]>, notes: &mut Vec<Note>) -> Result<Weights> {
    let (slots, listed): (Vec<_>, Vec<_>) =
        variables::weights(model, tags)?.into_iter().partition(|weight| weight.naming.is_slot);
    let mut uses = FxHashMap::<&str, usize>::default();
    listed.iter().for_each(|weight| *uses.entry(&weight.naming.name).or_default() += 1);
    let mut weights = Weights::default();
    for weight in &listed {
        let name = &weight.naming.name;
        let name = if uses[&**name] == 1 { name.clone() } else { format!("{name}@{}", weight.key) };
        match weight.tensor()? {
            Some(value) => drop(weights.place(&name, &value, &Default::default())),
            None => notes.push(format!("`{name}` holds {}, so it is left out", weight.dtype).into()),
        }
    }
    if !slots.is_empty() {
        notes.push(format!("{} optimizer slots are left out", slots.len()).into());
    }
    Ok(weights)
}

/// Like [`all_weights`], but a file that would be empty, or lack the model's variables, is an error.
pub fn weights_to_write(model: &Model, tags: Option<&[String]>, notes: &mut Vec<Note>) -> Result<Weights> {
    if let Contents::TensorFlow(graphs) = &model.contents {
        let graph = variables::any_meta_graph(model, graphs, tags)?;
        if graph.proto.saver_def.is_some() && graph.graph()?.nodes.iter().any(|node| VARIABLE_OPS.contains(&&*node.op))
        {
            graph.checkpoint()?;
        }
    }
    let weights = all_weights(model, tags, notes)?;
    if weights.tensors.is_empty() {
        let error = error!(Usage, "the model has no numeric weights to write").in_file(&model.path);
        return Err(error.hint(wording![Term::ListVariables, " lists what it holds"]));
    }
    Ok(weights)
}
