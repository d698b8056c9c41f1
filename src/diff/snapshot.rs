//! A model's signatures, structure and weight hashes as YAML that is stable enough to commit.
//!
//! Users keep these files, so every release must read every earlier version. Version 1 fixes this layout, the
//! canonical form of `inspect::outline`, and the hashes.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::description::{Description, Part, Record};
use crate::error::{Result, Term, Wording};
use crate::inspect::assets::{Asset, is_clutter};
use crate::inspect::outline::{Link, Outline, Step};
use crate::inspect::signatures::Signature;
use crate::inspect::stats::{Number, Stats, stats};
use crate::model::Model;
use crate::source::File;
use crate::tf::VARIABLE_OPS;
use crate::yaml::{self, scalar};

const VERSION: u64 = 1;
/// Counts the additions that an earlier reader can pass over. Revision 1 has defaults, tells an unknown shape from a
/// scalar's, and knows the weights that are restored through a cast or through the object graph.
const REVISION: u64 = 1;

fn write_again() -> Wording {
    wording!["write it again with ", Term::Snapshot]
}

/// A snapshot that was read from a file.
pub struct Snapshot {
    pub(super) path: String,
    pub(super) kind: String,
    pub(super) parts: Vec<Part>,
    pub(super) records: Vec<Record>,
    pub(super) assets: Vec<Asset>,
    /// Whether it is from before the first revision.
    pub(super) is_early: bool,
}

#[derive(Deserialize)]
struct Header {
    tfinspect_snapshot: u64,
}

/// Every field but `revision` is required, and `assets` is last, so that a file that is cut short is refused.
#[derive(Serialize, Deserialize)]
struct Document {
    tfinspect_snapshot: u64,
    #[serde(default)]
    revision: u64,
    kind: String,
    meta_graphs: Vec<MetaGraph>,
    weights: Vec<Record>,
    assets: Vec<Asset>,
}

#[derive(Serialize, Deserialize)]
struct MetaGraph {
    tags: Vec<String>,
    signatures: BTreeMap<String, Signature>,
    graphs: BTreeMap<String, Vec<Node>>,
    /// For a signature whose nodes are those of one in `graphs`, the name of that one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    same_graph_as: BTreeMap<String, String>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Node {
    name: String,
    op: String,
    /// `name`, or `name:port`. A name that has a colon always has its port.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    attrs: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weight: Option<String>,
}

/// The text of a model's snapshot.
pub fn snapshot(model: &Model) -> Result<String> {
    let description = Description::of(model.into())?;
    let recorded = |(record, weight): (&Record, &crate::inspect::variables::Weight)| {
        Ok(Record { stats: weight.tensor()?.as_ref().map(stats).map(abridged), ..record.clone() })
    };
    let document = Document {
        tfinspect_snapshot: VERSION,
        revision: REVISION,
        kind: description.kind.clone(),
        meta_graphs: description.parts.iter().map(meta_graph).collect(),
        weights: description.records.par_iter().zip(&description.weights).map(recorded).collect::<Result<_>>()?,
        assets: description.assets.clone(),
    };
    let value = serde_json::to_value(document).map_err(|cause| error!(Internal, "cannot write a snapshot: {cause}"))?;
    let mut text = String::new();
    block(&value, "", &mut text);
    Ok(text)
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
    MetaGraph { tags: part.tags.clone(), signatures: part.signatures.clone(), graphs, same_graph_as }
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
    };
    outline.nodes.iter().map(node).collect()
}

/// Writes a mapping with each node, weight, input or output on a line of its own, which is what a line diff needs.
fn block(mapping: &Value, indent: &str, text: &mut String) {
    let is_record =
        |value: &Value| value.get("name").or(value.get("dtype")).or(value.get("path")).is_some_and(Value::is_string);
    let is_block = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty()) && !is_record(value);
    for (key, value) in mapping.as_object().into_iter().flatten() {
        *text += &format!("{indent}{}:", scalar(key));
        match value {
            Value::Array(items) if items.iter().any(Value::is_object) => {
                *text += "\n";
                for item in items {
                    if is_block(item) {
                        *text += &format!("{indent}-\n");
                        block(item, &format!("{indent}  "), text);
                    } else {
                        *text += &format!("{indent}- {}\n", inline(item));
                    }
                }
            }
            value if is_block(value) => {
                *text += "\n";
                block(value, &format!("{indent}  "), text);
            }
            value => *text += &format!(" {}\n", inline(value)),
        }
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), inline(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

impl Snapshot {
    /// Reads decoded text.
    pub fn read(file: &File) -> Result<Self> {
        let document = yaml::read::<Document>(file, write_again());
        let version = match &document {
            Ok(document) => document.tfinspect_snapshot,
            Err(_) => yaml::read::<Header>(file, write_again())?.tfinspect_snapshot,
        };
        if version != VERSION {
            let error = error!(Unsupported, "this snapshot has version {version}, and the newest known is {VERSION}");
            return Err(error.in_file(&file.path).hint("upgrade tfinspect"));
        }
        let Document { revision, kind, meta_graphs, mut weights, mut assets, .. } = document?;
        let part = |MetaGraph { tags, signatures, graphs, same_graph_as }| {
            let outlines = graphs.into_iter().map(|(name, nodes)| Ok((name, linked(nodes)?)));
            let mut outlines: BTreeMap<String, Outline> = outlines.collect::<Result<_>>()?;
            for (name, other) in same_graph_as {
                let outline = outlines.get(&other).ok_or_else(|| error!(Invalid, "there is no graph `{other}`"))?;
                outlines.insert(name, outline.clone());
            }
            ensure!(signatures.keys().all(|name| outlines.contains_key(name)), "a signature has no graph");
            Ok(Part { tags, signatures, outlines })
        };
        let parts: Result<Vec<_>> = meta_graphs.into_iter().map(part).collect();
        let mut parts = parts.map_err(|error| error.in_file(&file.path).hint(write_again()))?;
        parts.sort_by(|a, b| a.tags.cmp(&b.tags));
        assets.sort_by(|a, b| a.path.cmp(&b.path));
        assets.retain(|asset| !is_clutter(&asset.path));
        let is_early = revision == 0;
        if is_early {
            tie_by_name(&mut parts, &weights);
        }
        let used = used_keys(&parts);
        weights.iter_mut().for_each(|record| record.is_models_own = used.contains(&record.key));
        Ok(Self { path: file.path.display().to_string(), kind, parts, records: weights, assets, is_early })
    }
}

fn used_keys(parts: &[Part]) -> FxHashSet<String> {
    let steps = parts.iter().flat_map(|part| part.outlines.values()).flat_map(|outline| &outline.nodes);
    steps.filter_map(|step| step.weight.clone()).collect()
}

/// An early snapshot has no weight on a variable that is restored through a cast or through the object graph.
fn tie_by_name(parts: &mut [Part], records: &[Record]) {
    let used = used_keys(parts);
    let unused = records.iter().filter(|record| !used.contains(&record.key));
    let keys: FxHashMap<&str, &String> = unused.map(|record| (record.name.as_str(), &record.key)).collect();
    for step in parts.iter_mut().flat_map(|part| part.outlines.values_mut()).flat_map(|outline| &mut outline.nodes) {
        if step.weight.is_none()
            && VARIABLE_OPS.contains(&step.op.as_str())
            && let Some(&key) = keys.get(step.name.as_str())
        {
            step.weight = Some(key.clone());
            step.attrs.clear();
        }
    }
}

fn linked(nodes: Vec<Node>) -> Result<Outline> {
    let positions: FxHashMap<String, usize> = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    ensure!(positions.len() == nodes.len(), "two nodes have one name");
    let link = |reference: &String| {
        let (name, port) = reference.rsplit_once(':').unwrap_or((reference, "0"));
        match (positions.get(name), port.parse()) {
            (Some(&node), Ok(port)) => Ok(Link { node, port }),
            _ => Err(error!(Invalid, "there is no tensor `{reference}`")),
        }
    };
    let links = |references: Vec<String>| references.iter().map(link).collect::<Result<Vec<_>>>();
    let step = |Node { name, op, inputs, after, attrs, weight }| {
        Ok(Step { name, op, attrs, inputs: links(inputs)?, after: links(after)?, weight, ..Step::default() })
    };
    Ok(Outline { nodes: nodes.into_iter().map(step).collect::<Result<_>>()? })
}
