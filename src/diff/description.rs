//! All that a comparison needs of one side, whether that is a model or a snapshot.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Side;
use crate::error::Result;
use crate::inspect::assets::{Asset, assets, strings_asset};
use crate::inspect::outline::{self, Outline};
use crate::inspect::signatures::{Signature, signatures};
use crate::inspect::stats::Stats;
use crate::inspect::summary::kind;
use crate::inspect::variables::{Weight, constant_weights, saved_weights};
use crate::model::{Contents, Model};

pub struct Description<'m> {
    pub path: String,
    pub kind: String,
    pub parts: Cow<'m, [Part]>,
    pub records: Cow<'m, [Record]>,
    /// One for each record; empty for a snapshot.
    pub weights: Vec<Weight<'m>>,
    pub assets: Vec<Asset>,
    /// Whether it is a snapshot from before they had a revision.
    pub is_early_snapshot: bool,
    by_key: FxHashMap<String, usize>,
}

/// A MetaGraph, or the whole of a StableHLO module.
#[derive(Clone)]
pub struct Part {
    pub tags: Vec<String>,
    pub signatures: BTreeMap<String, Signature>,
    pub outlines: BTreeMap<String, Outline>,
}

/// What is known of a weight without its values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub key: String,
    /// Whether it is in the graph and not in a checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub constant: bool,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub hash: String,
    /// Only a snapshot has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    /// Whether it is known to be the model's own, and no optimizer's state, whatever its key says.
    #[serde(skip)]
    pub is_models_own: bool,
}

impl Record {
    pub fn content(&self) -> (&str, &[usize], &str) {
        (&self.dtype, &self.shape, &self.hash)
    }

    pub fn type_text(&self) -> String {
        format!("{} {:?}", self.dtype, self.shape)
    }
}

impl<'m> Description<'m> {
    pub fn of(side: Side<'m>) -> Result<Self> {
        let mut description = match side {
            Side::Model(model) => Self::of_model(model).map_err(|error| error.in_file(&model.path))?,
            Side::Snapshot(snapshot) => Self {
                path: snapshot.path.clone(),
                kind: snapshot.kind.clone(),
                parts: Cow::Borrowed(&snapshot.parts),
                records: Cow::Borrowed(&snapshot.records),
                weights: Vec::new(),
                assets: snapshot.assets.clone(),
                is_early_snapshot: snapshot.is_early,
                by_key: FxHashMap::default(),
            },
        };
        description.by_key = description.records.iter().map(|record| record.key.clone()).zip(0..).collect();
        Ok(description)
    }

    fn of_model(model: &'m Model) -> Result<Self> {
        let (outlines, assets) = match &model.contents {
            Contents::Checkpoint(_) => (Vec::new(), Vec::new()),
            Contents::StableHlo(module) => (vec![outline::of_module(module)?], Vec::from_iter(strings_asset(module))),
            Contents::TensorFlow(graphs) => {
                (graphs.iter().map(outline::of_meta_graph).collect::<Result<_>>()?, assets(&graphs[0])?)
            }
        };
        let listed = if outlines.is_empty() { Vec::new() } else { signatures(model)?.meta_graphs };
        let mut parts: Vec<Part> = (listed.into_iter().zip(outlines))
            .map(|(listed, outlines)| Part { tags: listed.tags, signatures: listed.signatures, outlines })
            .collect();
        parts.sort_by(|a, b| a.tags.cmp(&b.tags));
        let mut weights = saved_weights(model, None)?;
        weights.extend(constant_weights(parts.iter_mut().flat_map(|part| part.outlines.values_mut()), &weights));
        let record = |weight: &Weight| {
            Ok(Record {
                name: weight.naming.name.clone(),
                key: weight.key.clone(),
                constant: weight.is_constant(),
                dtype: weight.dtype.to_owned(),
                shape: weight.shape.clone(),
                hash: weight.digest()?,
                stats: None,
                is_models_own: !weight.naming.is_slot,
            })
        };
        let records: Vec<Result<Record>> = weights.par_iter().map(record).collect();
        Ok(Self {
            path: model.path.display().to_string(),
            kind: kind(model).to_owned(),
            parts: parts.into(),
            records: records.into_iter().collect::<Result<_>>()?,
            weights,
            assets,
            is_early_snapshot: false,
            by_key: FxHashMap::default(),
        })
    }

    /// The position of the weight that a node is. A variable whose checkpoint is absent has none.
    pub fn weight_of(&self, node: &outline::Step) -> Option<usize> {
        self.by_key.get(node.weight.as_ref()?).copied()
    }
}
