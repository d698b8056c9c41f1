//! What a node that parses tf.Examples or SequenceExamples asks of each record.
//!
//! Six ops do that. They differ in where they keep their keys, and agree on the order of their outputs.

use bytes::Bytes;

use super::proto::attr_value::Value;
use super::{Node, Shape};
use crate::error::Result;
use crate::tensor::{DType, Tensor};

pub const PARSE_OPS: &str = "ParseExample ParseExampleV2 ParseSingleExample ParseSequenceExample ParseSequenceExampleV2 \
     ParseSingleSequenceExample";

/// Where in a record a feature is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Example,
    /// Among those of a SequenceExample that hold for all its steps.
    Context,
    /// A SequenceExample's list, with values for each step.
    Steps,
}

/// The tensors that a feature's values become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each record, or each step, has exactly this shape.
    Fixed(Vec<usize>),
    /// Each record has any number of rows of this shape, and is padded to the longest with the default.
    Padded(Vec<usize>),
    Sparse,
    /// With row splits of this type.
    Ragged(DType),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feature {
    pub key: Bytes,
    pub dtype: DType,
    pub origin: Origin,
    pub layout: Layout,
    /// The input of the node that has its default. An empty default is none.
    pub default: Option<usize>,
    /// Whether a record may lack this fixed list of steps.
    pub may_lack_steps: bool,
}

/// The keys of one origin's features, in the order of their outputs.
#[derive(Default)]
struct Keys {
    sparse: Vec<Bytes>,
    dense: Vec<Bytes>,
    ragged: Vec<Bytes>,
}

/// The inputs of a node, read one after another.
struct Inputs<'a> {
    constant: &'a dyn Fn(usize) -> Option<Tensor>,
    next: usize,
}

impl Inputs<'_> {
    fn take(&mut self) -> Result<Tensor> {
        self.next += 1;
        (self.constant)(self.next - 1).ok_or_else(|| error!(Unsupported, "the features' keys must be constants"))
    }

    /// All the strings of the next `count` inputs.
    fn keys(&mut self, count: i64) -> Result<Vec<Bytes>> {
        let mut keys = vec![];
        for _ in 0..count {
            keys.extend(self.take()?.string_list()?.iter().map(Bytes::copy_from_slice));
        }
        Ok(keys)
    }

    fn key_vectors(&mut self) -> Result<Keys> {
        Ok(Keys { sparse: self.keys(1)?, dense: self.keys(1)?, ragged: self.keys(1)? })
    }

    fn key_lists(&mut self, sparse: i64, dense: i64) -> Result<Keys> {
        Ok(Keys { sparse: self.keys(sparse)?, dense: self.keys(dense)?, ragged: vec![] })
    }
}

impl Node {
    /// The features that this node parses: the sparse, dense and ragged ones of the record, and then those of its steps.
    /// `constant` gives the value of an input, if that is known.
    pub fn features(&self, constant: &dyn Fn(usize) -> Option<Tensor>) -> Result<Vec<Feature>> {
        // The record is first. All but the ops for one record have the records' names next.
        let mut inputs = Inputs { constant, next: if self.op.starts_with("ParseSingle") { 1 } else { 2 } };
        let mut optional_lists = vec![];
        let (own, steps) = match &*self.op {
            "ParseExample" => (inputs.key_lists(self.int("Nsparse")?, self.int("Ndense")?)?, None),
            "ParseExampleV2" => (inputs.key_vectors()?, None),
            "ParseSingleExample" => (self.keys_in_attributes("")?, None),
            "ParseSequenceExample" => {
                optional_lists = self.byte_strings("feature_list_dense_missing_assumed_empty")?;
                (self.keys_in_attributes("context_")?, Some(self.keys_in_attributes("feature_list_")?))
            }
            "ParseSequenceExampleV2" => {
                let (context, steps) = (inputs.key_vectors()?, inputs.key_vectors()?);
                let flags = inputs.take()?;
                ensure!(flags.dtype() == DType::Bool, "the lists that may be missing are given as {}", flags.dtype());
                let flagged = steps.dense.iter().zip(flags.to_ints()).filter(|(_, flag)| *flag != 0);
                optional_lists = flagged.map(|(key, _)| key.clone()).collect();
                (context, Some(steps))
            }
            "ParseSingleSequenceExample" => {
                optional_lists = inputs.keys(1)?;
                let context = inputs.key_lists(self.int("Ncontext_sparse")?, self.int("Ncontext_dense")?)?;
                let steps = inputs.key_lists(self.int("Nfeature_list_sparse")?, self.int("Nfeature_list_dense")?)?;
                (context, Some(steps))
            }
            other => bail!(Internal, "{other} parses no examples"),
        };
        let mut features = self.describe(own, if steps.is_some() { Origin::Context } else { Origin::Example })?;
        let dense =
            features.iter_mut().filter(|feature| matches!(feature.layout, Layout::Fixed(_) | Layout::Padded(_)));
        dense.zip(inputs.next..).for_each(|(feature, position)| feature.default = Some(position));
        for feature in steps.map_or(Ok(vec![]), |steps| self.describe(steps, Origin::Steps))? {
            features.push(Feature { may_lack_steps: optional_lists.contains(&feature.key), ..feature });
        }
        Ok(features)
    }

    fn byte_strings(&self, name: &str) -> Result<Vec<Bytes>> {
        match self.attr(name) {
            Some(Value::List(list)) => Ok(list.s.clone()),
            _ => bail!(Invalid, "the attribute `{name}` is not a list of strings"),
        }
    }

    fn keys_in_attributes(&self, prefix: &str) -> Result<Keys> {
        let keys = |kind| self.byte_strings(&format!("{prefix}{kind}_keys"));
        Ok(Keys { sparse: keys("sparse")?, dense: keys("dense")?, ragged: vec![] })
    }

    fn describe(&self, keys: Keys, origin: Origin) -> Result<Vec<Feature>> {
        let (prefix, dense_types) = match origin {
            Origin::Example => ("", "Tdense"),
            Origin::Context => ("context_", "Tcontext_dense"),
            Origin::Steps => ("feature_list_", "feature_list_dense_types"),
        };
        let types = |name: &str, count: usize| -> Result<Vec<DType>> {
            let listed = if self.has(name) { self.data_types(name)? } else { vec![] };
            ensure!(listed.len() == count, "`{name}` has {} types, for {count} keys", listed.len());
            let dtype = |ty: super::DataType| ty.element_type().ok_or_else(|| error!(Invalid, "`{name}` holds {ty}"));
            listed.into_iter().map(dtype).collect()
        };
        let shapes = self.shapes(&format!("{prefix}dense_shapes"))?;
        ensure!(shapes.len() == keys.dense.len(), "there are {} shapes, for {} keys", shapes.len(), keys.dense.len());
        let split_types = types(&format!("{prefix}ragged_split_types"), keys.ragged.len())?;
        let dtypes = [
            types(&format!("{prefix}sparse_types"), keys.sparse.len())?,
            types(dense_types, keys.dense.len())?,
            types(&format!("{prefix}ragged_value_types"), keys.ragged.len())?,
        ];
        let layouts = [
            vec![Layout::Sparse; keys.sparse.len()],
            shapes.iter().map(dense_layout).collect::<Result<_>>()?,
            split_types.into_iter().map(Layout::Ragged).collect(),
        ];
        let feature =
            |((key, dtype), layout)| Feature { key, dtype, origin, layout, default: None, may_lack_steps: false };
        let keys = [keys.sparse, keys.dense, keys.ragged].concat();
        Ok(keys.into_iter().zip(dtypes.concat()).zip(layouts.concat()).map(feature).collect())
    }
}

fn dense_layout(shape: &Shape) -> Result<Layout> {
    let known = |sizes: &[Option<i64>]| sizes.iter().map(|size| Some((*size)? as usize)).collect::<Option<_>>();
    let layout = match shape.as_deref() {
        Some([None, row @ ..]) => known(row).map(Layout::Padded),
        sizes => sizes.and_then(known).map(Layout::Fixed),
    };
    layout.ok_or_else(|| error!(Invalid, "a dense feature's shape is not known beyond its first size"))
}
