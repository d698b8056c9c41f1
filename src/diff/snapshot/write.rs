//! From a model to the text of its snapshot.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::layout::block;
use super::{Document, MetaGraph, Node, VERSION};
use crate::diff::description::{Description, Part, Record};
use crate::diff::remainder;
use crate::diff::tables::TableRecord;
use crate::error::Result;
use crate::inspect::outline::{Link, Listing, Outline, Step};
use crate::inspect::stats::{Number, Stats, stats};
use crate::inspect::variables::Weight;
use crate::model::Model;

/// Of the text of one table's entries. It suits a vocabulary of subwords.
const MOST_ENTRY_BYTES: usize = 1 << 20;
/// Of the text of one constant or asset. It suits a list of labels.
const MOST_VALUE_BYTES: usize = 64 << 10;
/// A constant with more numbers was learnt, and not typed.
const MOST_NUMBERS: usize = 64;

/// The text of a model's snapshot.
pub fn snapshot(model: &Model) -> Result<String> {
    let mut description = Description::unhashed(model)?;
    description.hash_weights(None)?;
    let recorded = |(record, weight): (&Record, &Weight)| {
        Ok(Record { stats: weight.tensor()?.as_ref().map(stats).map(abridged), ..record.clone() })
    };
    let document = Document {
        tfinspect_snapshot: VERSION,
        revision: 0,
        kind: description.kind.clone(),
        meta_graphs: description.parts.iter().map(meta_graph).collect(),
        weights: description.records.par_iter().zip(&description.weights).map(recorded).collect::<Result<_>>()?,
        remainder: remainder::of(&description)?,
        values: small_values(&description)?,
        assets: description.assets.clone(),
    };
    let value = serde_json::to_value(document).map_err(|cause| error!(Internal, "cannot write a snapshot: {cause}"))?;
    let mut text = String::new();
    block(&value, "", &mut text);
    Ok(text)
}

fn small_values(description: &Description) -> Result<BTreeMap<String, Listing>> {
    let mut values = description.listings.clone();
    for (position, record) in description.records.iter().enumerate() {
        let most = if record.has_strings() { MOST_VALUE_BYTES } else { MOST_NUMBERS };
        if (record.constant || record.has_strings()) && record.elements() <= most {
            values.extend(description.elements_of(position)?.map(|listing| (record.listing_key(), listing)));
        }
    }
    for asset in description.assets.iter().filter(|asset| asset.bytes <= MOST_VALUE_BYTES as u64) {
        values.extend(description.lines_of(asset).map(|lines| (asset.hash.clone(), lines)));
    }
    values.retain(|_, listing| listing.texts().iter().map(String::len).sum::<usize>() <= MOST_VALUE_BYTES);
    Ok(values)
}

fn meta_graph(part: &Part) -> MetaGraph {
    let mut first_with = FxHashMap::<Vec<Node>, &String>::default();
    let mut same_graph_as = BTreeMap::new();
    for (name, outline) in &part.outlines {
        let first = *first_with.entry(written(outline)).or_insert(name);
        if first != name {
            same_graph_as.insert(name.clone(), first.clone());
        }
    }
    let graphs = first_with.into_iter().map(|(nodes, name)| (name.clone(), nodes)).collect();
    let small_entries = |table: &TableRecord| {
        let entries = table.entries.as_ref()?;
        let bytes: usize = entries.iter().map(|(key, value)| key.len() + value.len()).sum();
        (bytes <= MOST_ENTRY_BYTES).then(|| (table.name.clone(), entries.clone()))
    };
    MetaGraph {
        tags: part.tags.clone(),
        signatures: part.signatures.clone(),
        graphs,
        same_graph_as,
        tables: part.tables.clone(),
        entries: part.tables.iter().filter_map(small_entries).collect(),
    }
}

/// Six digits and no histogram: the statistics are for people, and the hash decides.
fn abridged(stats: Stats) -> Stats {
    let rounded = |number: Number| Number(format!("{:.5e}", number.0).parse().unwrap_or(number.0));
    let [min, max, mean, std] = [stats.min, stats.max, stats.mean, stats.std].map(|number| number.map(rounded));
    Stats { min, max, mean, std, histogram: Vec::new(), ..stats }
}

fn written(outline: &Outline) -> Vec<Node> {
    let reference = |link: &Link| match (&outline.nodes[link.node].name, link.port) {
        (name, 0) if !name.contains(':') => name.clone(),
        (name, port) => format!("{name}:{port}"),
    };
    let node = |step: &Step| Node {
        name: step.name.clone(),
        op: step.op.clone(),
        inputs: step.inputs.iter().map(reference).collect(),
        after: step.after.iter().map(reference).collect(),
        attrs: step.attrs.clone(),
        weight: step.weight.clone(),
        table: step.table.clone(),
    };
    outline.nodes.iter().map(node).collect()
}
