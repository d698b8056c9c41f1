//! All that a comparison needs of one side, whether that is a model or a snapshot.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::remainder::Remainder;
use super::tables::{self, TableRecord};
use crate::error::Result;
use crate::inspect::assets::{Asset, assets, strings_asset};
use crate::inspect::outline::{self, Listing, Outline, Step, string_text};
use crate::inspect::signatures::{Signature, with_features};
use crate::inspect::stats::Stats;
use crate::inspect::summary::kind;
use crate::inspect::variables::{Store, Weight, constant_weights, saved_weights};
use crate::model::{Contents, Model};
use crate::tf::DataType;

/// A larger asset is not compared by its lines.
const MOST_TEXT_BYTES: u64 = 64 << 20;

/// What a description was made from, which decides what it can know.
#[derive(Clone, Copy)]
pub enum Origin<'m> {
    Model(&'m Model),
    Snapshot,
    /// It has no tables, features or remainder, and less of each node.
    SnapshotVersion1 {
        /// Whether it is from before the first revision, and has no defaults.
        is_early: bool,
    },
}

#[derive(Clone)]
pub struct Description<'m> {
    pub origin: Origin<'m>,
    pub path: String,
    pub kind: String,
    /// Sorted by their tags.
    pub parts: Vec<Part>,
    pub records: Vec<Record>,
    /// One for each record; empty for a snapshot.
    pub weights: Vec<Weight<'m>>,
    /// Sorted by path.
    pub assets: Vec<Asset>,
    /// The elements behind the texts of attributes and, in a snapshot, behind the hashes of small weights and assets.
    pub listings: BTreeMap<String, Listing>,
    /// That of a snapshot. A model's takes long to make, and often need not be.
    pub remainder: Remainder,
    /// The position of each record.
    pub by_key: FxHashMap<String, usize>,
}

/// A MetaGraph, or the whole of a StableHLO module.
#[derive(Clone)]
pub struct Part {
    pub tags: Vec<String>,
    pub signatures: BTreeMap<String, Signature>,
    pub outlines: BTreeMap<String, Outline>,
    pub tables: Vec<TableRecord>,
}

/// What is known of a weight without its values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub key: String,
    /// Whether it is in the graph and not in a checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub constant: bool,
    /// Whether it is an optimizer's state, and not the model's own, whatever its key says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optimizer: bool,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub hash: String,
    /// Only a snapshot has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

impl Record {
    fn without_hash(weight: &Weight) -> Self {
        Self {
            name: weight.naming.name.clone(),
            key: weight.key.clone(),
            constant: weight.is_constant(),
            optimizer: weight.naming.is_slot,
            dtype: weight.dtype.to_owned(),
            shape: weight.shape.clone(),
            hash: String::new(),
            stats: None,
        }
    }

    pub fn content(&self) -> (&str, &[usize], &str) {
        (&self.dtype, &self.shape, &self.hash)
    }

    pub fn type_text(&self) -> String {
        format!("{} {:?}", self.dtype, self.shape)
    }

    /// Under which a snapshot keeps its elements.
    pub fn listing_key(&self) -> String {
        format!("{} {}", self.dtype, self.hash)
    }

    pub fn elements(&self) -> usize {
        crate::tensor::element_count(&self.shape).unwrap_or(usize::MAX)
    }

    pub fn has_strings(&self) -> bool {
        self.dtype == DataType::STRING.name()
    }
}

impl<'m> Description<'m> {
    /// The records have no hashes until [`Self::hash_weights`].
    pub fn unhashed(model: &'m Model) -> Result<Self> {
        Self::read(model).map_err(|error| error.in_file(&model.path))
    }

    /// Reads and checks the weights that have no hash yet. One that `other` stores alike gives its hash to that too, while
    /// its bytes are still in the cache.
    pub fn hash_weights(&mut self, mut other: Option<&mut Description>) -> Result<()> {
        let theirs = other.as_deref();
        let hash = |(position, weight): (usize, &Weight)| {
            Ok((position, weight.digest()?, theirs.and_then(|theirs| theirs.twin_of(weight))))
        };
        let unhashed =
            self.weights.par_iter().enumerate().with_max_len(1).filter(|(at, _)| self.records[*at].hash.is_empty());
        for hashed in unhashed.map(hash).collect::<Vec<Result<_>>>() {
            let (position, hash, twin) = hashed.map_err(|error| error.in_file(&self.path))?;
            if let Some((other, twin)) = other.as_mut().zip(twin) {
                other.records[twin].hash = hash.clone();
            }
            self.records[position].hash = hash;
        }
        Ok(())
    }

    /// The position of the weight that has the key and the stored bytes of another side's.
    fn twin_of(&self, weight: &Weight) -> Option<usize> {
        let position = *self.by_key.get(&weight.key)?;
        match (&self.weights.get(position)?.store, &weight.store) {
            (Store::Checkpoint(own, _), Store::Checkpoint(theirs, _)) => {
                own.stores_alike(theirs, &weight.key).then_some(position)
            }
            _ => None,
        }
    }

    fn read(model: &'m Model) -> Result<Self> {
        let (outlines, assets) = match &model.contents {
            Contents::Checkpoint(_) => (Vec::new(), Vec::new()),
            Contents::StableHlo(module) => (vec![outline::of_module(module)?], Vec::from_iter(strings_asset(module))),
            Contents::TensorFlow(graphs) => {
                (graphs.iter().map(outline::of_meta_graph).collect::<Result<_>>()?, assets(&graphs[0])?)
            }
        };
        let listed = if outlines.is_empty() { Vec::new() } else { with_features(model)?.meta_graphs };
        let mut parts: Vec<(usize, Part)> = (listed.into_iter().zip(outlines))
            .map(|(own, outlines)| Part { tags: own.tags, signatures: own.signatures, outlines, tables: vec![] })
            .enumerate()
            .collect();
        parts.sort_by(|(_, a), (_, b)| a.tags.cmp(&b.tags));
        let mut weights = saved_weights(model, None)?;
        weights.extend(constant_weights(parts.iter_mut().flat_map(|(_, part)| part.outlines.values_mut()), &weights));
        let records: Vec<Record> = weights.iter().map(Record::without_hash).collect();
        let mut listings = BTreeMap::new();
        for (position, part) in &mut parts {
            listings.extend(part.outlines.values_mut().flat_map(|outline| std::mem::take(&mut outline.listings)));
            if let Contents::TensorFlow(graphs) = &model.contents {
                part.tables = tables::records(&graphs[*position], &weights)?;
            }
        }
        Ok(Self {
            origin: Origin::Model(model),
            path: model.path.display().to_string(),
            kind: kind(model).to_owned(),
            parts: parts.into_iter().map(|(_, part)| part).collect(),
            by_key: positions(&records),
            records,
            weights,
            assets,
            listings,
            remainder: Remainder::new(),
        })
    }

    pub fn model(&self) -> Option<&'m Model> {
        if let Origin::Model(model) = self.origin { Some(model) } else { None }
    }

    pub fn is_version_1(&self) -> bool {
        matches!(self.origin, Origin::SnapshotVersion1 { .. })
    }

    pub fn is_module(&self) -> bool {
        self.kind == "stablehlo"
    }

    pub fn is_checkpoint(&self) -> bool {
        self.kind == "checkpoint"
    }

    /// The nodes of all its outlines.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.parts.iter().flat_map(|part| part.outlines.values()).flat_map(|outline| &outline.nodes)
    }

    /// The keys of the weights that some node is.
    pub fn used_keys(&self) -> FxHashSet<String> {
        self.steps().filter_map(|step| step.weight.clone()).collect()
    }

    /// The position of the weight that a node is. A variable whose checkpoint is absent has none.
    pub fn weight_of(&self, node: &Step) -> Option<usize> {
        self.by_key.get(node.weight.as_ref()?).copied()
    }

    pub fn retain_weights(&mut self, is_kept: impl Fn(&Record) -> bool) {
        let mut records = self.records.iter();
        self.weights.retain(|_| records.next().is_some_and(&is_kept));
        self.records.retain(is_kept);
        self.by_key = positions(&self.records);
    }

    /// The numbers or strings of a weight, if they are at hand.
    pub fn elements_of(&self, weight: usize) -> Result<Option<Listing>> {
        let Some(own) = self.weights.get(weight) else {
            return Ok(self.listings.get(&self.records[weight].listing_key()).cloned());
        };
        Ok(own.numbers_or_strings()?.map(Listing::Tensor))
    }

    /// The lines of an asset, if it is text and they are at hand.
    pub fn lines_of(&self, asset: &Asset) -> Option<Listing> {
        let lines: Vec<String> = match self.model().map(|model| &model.contents) {
            None => return self.listings.get(&asset.hash).cloned(),
            Some(Contents::StableHlo(module)) => module.strings.iter().map(string_text).collect(),
            Some(Contents::TensorFlow(graphs)) if asset.bytes <= MOST_TEXT_BYTES => {
                let file = graphs[0].folder.read(&asset.path).ok()?;
                let text = str::from_utf8(&file.data).ok().filter(|text| !text.contains('\0'))?;
                text.split_terminator('\n').map(|line| string_text(line.as_bytes())).collect()
            }
            Some(_) => return None,
        };
        Some(Listing::Texts(lines))
    }
}

pub fn positions(records: &[Record]) -> FxHashMap<String, usize> {
    records.iter().map(|record| record.key.clone()).zip(0..).collect()
}
