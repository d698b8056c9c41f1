//! A model's weights: the tensors of its checkpoint, and the constants that serve as weights.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::objects::{self, Naming};
use super::outline::{self, Outline};
use super::stats::{self, Stats};
use crate::error::{Result, choices};
use crate::model::{self, Contents, Model};
use crate::source::Message;
use crate::tensor::{Tensor, digest_of_strings, element_count};
use crate::tf::{Bundle, DataType, MetaGraph};

/// A model's weights.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variables {
    /// The tensors of its checkpoint, by key.
    pub variables: Vec<Variable>,
    /// The constants that are large enough to be weights.
    pub constants: Vec<Variable>,
}

/// One weight.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// The checkpoint key; for a constant, its node.
    pub key: String,
    /// What its author called it.
    pub name: String,
    /// Its element type.
    pub dtype: &'static str,
    /// Its shape.
    pub shape: Vec<usize>,
    /// How many it has.
    pub elements: u64,
    /// 0 for strings and variants, whose size the shape does not tell.
    pub bytes: u64,
    /// `None` if the model does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trainable: Option<bool>,
    /// Whether it is an optimizer's state.
    pub optimizer_slot: bool,
    /// Of its values, if they were asked for and are numbers.
    #[serde(flatten)]
    pub stats: Option<Stats>,
}

/// One weight with its values, in row-major order.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VariableValues {
    /// The weight.
    #[serde(flatten)]
    pub variable: Variable,
    /// Its first elements: numbers, booleans or strings.
    pub values: Vec<serde_json::Value>,
}

/// A weight that has not been read yet.
#[derive(Clone)]
pub struct Weight<'m> {
    pub key: String,
    pub naming: Naming,
    pub dtype: &'static str,
    pub shape: Vec<usize>,
    pub store: Store<'m>,
}

#[derive(Clone)]
pub enum Store<'m> {
    Checkpoint(&'m Bundle, DataType),
    Constant(Tensor),
}

impl Weight<'_> {
    pub fn is_constant(&self) -> bool {
        matches!(self.store, Store::Constant(_))
    }

    /// `None` for what is not a number.
    pub fn tensor(&self) -> Result<Option<Tensor>> {
        match &self.store {
            Store::Checkpoint(bundle, data_type) => data_type.storage().map(|_| bundle.tensor(&self.key)).transpose(),
            Store::Constant(tensor) => Ok(Some(tensor.clone())),
        }
    }

    /// `None` for a variant or a resource.
    pub fn numbers_or_strings(&self) -> Result<Option<Tensor>> {
        match self.store {
            Store::Checkpoint(bundle, DataType::STRING) => bundle.tensor_or_strings(&self.key).map(Some),
            _ => self.tensor(),
        }
    }

    /// A hash of the elements, whatever slices and shards they are stored in.
    pub fn digest(&self) -> Result<String> {
        let pieces = match (&self.store, self.tensor()?) {
            (_, Some(tensor)) => return Ok(stats::digest(tensor.as_bytes())),
            (Store::Checkpoint(bundle, DataType::STRING), _) => bundle.strings(&self.key)?,
            (Store::Checkpoint(bundle, _), _) => bundle.stored_parts(&self.key)?,
            (Store::Constant(_), _) => Vec::new(),
        };
        Ok(digest_of_strings(&pieces))
    }

    fn row(&self, with_stats: bool) -> Result<Variable> {
        let elements = element_count(&self.shape).map_or(u64::MAX, |count| count as u64);
        let dtype = match &self.store {
            Store::Checkpoint(_, data_type) => data_type.storage(),
            Store::Constant(tensor) => Some(tensor.dtype()),
        };
        Ok(Variable {
            key: self.key.clone(),
            name: self.naming.name.clone(),
            dtype: self.dtype,
            shape: self.shape.clone(),
            elements,
            bytes: elements.saturating_mul(dtype.map_or(0, |dtype| dtype.size() as u64)),
            trainable: self.naming.trainable,
            optimizer_slot: self.naming.is_slot,
            stats: if with_stats { self.tensor()?.as_ref().map(stats::stats) } else { None },
        })
    }
}

/// The MetaGraph with these tags. Without tags, for a question about the whole model: the default one, else the first.
pub fn any_meta_graph<'m>(model: &Model, graphs: &'m [MetaGraph], tags: Option<&[String]>) -> Result<&'m MetaGraph> {
    let chosen = model::meta_graph(graphs, tags).map_err(|error| error.in_file(&model.path));
    if tags.is_none() { Ok(chosen.unwrap_or(&graphs[0])) } else { chosen }
}

/// The checkpoint. It is an error for a SavedModel that restores variables to have none.
pub fn checkpoint_of(graph: &MetaGraph) -> Result<Option<&Bundle>> {
    if graph.has_checkpoint() {
        return graph.checkpoint().map(Some);
    }
    for node in (0..graph.graph()?.nodes.len()).filter(|_| graph.message == Message::SavedModel) {
        if graph.variable_key(node)?.is_some() {
            return graph.checkpoint().map(Some);
        }
    }
    Ok(None)
}

/// The tensors of a model's checkpoint, sorted by key.
pub fn saved_weights<'m>(model: &'m Model, tags: Option<&[String]>) -> Result<Vec<Weight<'m>>> {
    let (bundle, graph) = match &model.contents {
        Contents::Checkpoint(bundle) => (Some(&**bundle), None),
        Contents::StableHlo(_) => (None, None),
        Contents::TensorFlow(graphs) => {
            let graph = any_meta_graph(model, graphs, tags)?;
            (checkpoint_of(graph)?, Some(graph))
        }
    };
    let Some(bundle) = bundle else { return Ok(Vec::new()) };
    let mut namings = objects::namings(bundle, graph)?;
    let weights = bundle.entries().map(|(key, entry)| Weight {
        key: key.to_owned(),
        naming: namings.remove(key).unwrap_or_default(),
        dtype: entry.data_type.name(),
        shape: entry.shape.clone(),
        store: Store::Checkpoint(bundle, entry.data_type),
    });
    Ok(weights.collect())
}

/// Takes the constant weights out of these outlines, and leaves each node with the key of its weight.
///
/// A constant that several signatures share is one weight. Keys differ from those of `saved`.
pub fn constant_weights<'f>(outlines: impl Iterator<Item = &'f mut Outline>, saved: &[Weight]) -> Vec<Weight<'static>> {
    let mut names = outline::UniqueNames::default();
    saved.iter().for_each(|weight| drop(names.claim(&weight.key)));
    let mut weights = Vec::<Weight>::new();
    let mut by_name = FxHashMap::<_, Vec<usize>>::default();
    for node in outlines.flat_map(|outline| &mut outline.nodes) {
        let Some(tensor) = node.constant.take() else { continue };
        // Many constants may have one name, and hashing all their bytes would read every weight.
        let start = tensor.data().slice(..tensor.as_bytes().len().min(256));
        let namesakes = by_name.entry((node.name.clone(), start)).or_default();
        let is_same = |&index: &usize| matches!(&weights[index].store, Store::Constant(other) if *other == tensor);
        let index = namesakes.iter().copied().find(is_same).unwrap_or_else(|| {
            let key = names.claim(&node.name);
            let dtype = tensor.dtype().name();
            let shape = tensor.shape().to_vec();
            let naming = Naming { name: key.clone(), ..Naming::default() };
            weights.push(Weight { key, naming, dtype, shape, store: Store::Constant(tensor) });
            namesakes.push(weights.len() - 1);
            weights.len() - 1
        });
        node.weight = Some(weights[index].key.clone());
    }
    weights
}

/// The saved weights, and then the large constants.
pub fn weights<'m>(model: &'m Model, tags: Option<&[String]>) -> Result<Vec<Weight<'m>>> {
    let mut weights = saved_weights(model, tags)?;
    let mut outlines = match &model.contents {
        Contents::TensorFlow(graphs) => outline::of_meta_graph(any_meta_graph(model, graphs, tags)?)?,
        Contents::StableHlo(module) => outline::of_module(module).map_err(|error| error.in_file(&model.path))?,
        Contents::Checkpoint(_) => Default::default(),
    };
    weights.extend(constant_weights(outlines.values_mut(), &weights));
    Ok(weights)
}

/// The weights whose key or name matches one of the patterns; all of them if there is none.
pub fn variables(model: &Model, tags: Option<&[String]>, patterns: &[String], with_stats: bool) -> Result<Variables> {
    let mut weights = weights(model, tags)?;
    let is_wanted = |text: &str| patterns.is_empty() || patterns.iter().any(|pattern| super::matches(pattern, text));
    weights.retain(|weight| is_wanted(&weight.key) || is_wanted(&weight.naming.name));
    let rows = |constants: bool| {
        let chosen = weights.par_iter().filter(|weight| weight.is_constant() == constants);
        chosen.map(|weight| weight.row(with_stats)).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()
    };
    Ok(Variables { variables: rows(false)?, constants: rows(true)? })
}

/// The weight with this key or name.
fn named<'m>(model: &'m Model, tags: Option<&[String]>, name: &str) -> Result<Weight<'m>> {
    let weights = weights(model, tags)?;
    let by_key = weights.iter().find(|weight| weight.key == name);
    let named: Vec<_> = weights.iter().filter(|weight| weight.naming.name == name).collect();
    let weight = match (by_key, named.as_slice()) {
        (Some(weight), _) | (None, &[weight]) => weight,
        (None, []) => {
            let options = choices(name, weights.iter().map(|weight| weight.naming.name.as_str()));
            return Err(error!(Usage, "there is no weight `{name}`").in_file(&model.path).hint(options));
        }
        (None, several) => {
            let keys = choices(name, several.iter().map(|weight| weight.key.as_str()));
            let error = error!(Usage, "{} weights are named `{name}`", several.len()).in_file(&model.path);
            return Err(error.hint(format!("give a key; {keys}")));
        }
    };
    Ok(weight.clone())
}

/// The numbers or the strings of the weight with this key or name.
pub fn whole(model: &Model, tags: Option<&[String]>, name: &str) -> Result<Tensor> {
    let weight = named(model, tags, name)?;
    let value = weight.numbers_or_strings()?;
    value.ok_or_else(|| error!(Unsupported, "`{name}` is a {}, which is no tensor", weight.dtype).in_file(&model.path))
}

/// The first `most` elements of the weight with this key or name.
pub fn values(model: &Model, tags: Option<&[String]>, name: &str, most: usize) -> Result<VariableValues> {
    let weight = named(model, tags, name)?;
    let values = match (&weight.store, weight.tensor()?) {
        (_, Some(tensor)) => {
            (0..tensor.len().min(most)).map(|index| super::defaults::element(&tensor, index)).collect()
        }
        (Store::Checkpoint(bundle, DataType::STRING), _) => {
            bundle.strings(&weight.key)?.iter().take(most).map(|text| String::from_utf8_lossy(text).into()).collect()
        }
        _ => return Err(error!(Unsupported, "`{name}` is a {}, which has no printed form", weight.dtype)),
    };
    Ok(VariableValues { variable: weight.row(false)?, values })
}
