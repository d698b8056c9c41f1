//! What a model holds beside its signatures' computations, known by hashes: further code, and unknown fields.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::both::Both;
use super::description::Description;
use super::{Category, Change, Kind};
use crate::error::{Note, Result};
use crate::inspect::exported::{Capture, Trace, traces};
use crate::inspect::outline::{self, Link, Outline, RESTORED_BY_OPS, Step, constant_text, structure_text};
use crate::inspect::variables::Store;
use crate::model::{self, Contents};
use crate::tensor::digest_of_strings;
use crate::tf::{self, CodeHasher, MetaGraph};
use crate::threads::with_reading_stacks;

/// For each sort of thing, the hash of each by its name.
pub type Remainder = BTreeMap<Sort, BTreeMap<String, String>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    /// What Python can call beside the signatures.
    ExportedFunctions,
    /// Custom gradients and the train op.
    TrainingCode,
    /// A restore op that computes its values, and a module's entry that is private.
    ServingCode,
    UnknownFields,
}

impl Sort {
    pub const ALL: [Self; 4] = [Self::ExportedFunctions, Self::TrainingCode, Self::ServingCode, Self::UnknownFields];

    /// Whether it may decide what a signature gives.
    pub fn bears_on_serving(self) -> bool {
        matches!(self, Self::ServingCode | Self::UnknownFields)
    }

    fn description(self) -> &'static str {
        match self {
            Self::ExportedFunctions => "a function that Python can call, beside the signatures",
            Self::TrainingCode => "code that only training runs",
            Self::ServingCode => "code outside the signatures that serving runs",
            Self::UnknownFields => "a field of the file that this release does not know",
        }
    }
}

/// In place of the hash of what has no outline.
const UNREADABLE: &str = "unreadable";
/// The functions through which Python makes and fills a table. The init op calls the same.
const RESOURCE_FUNCTIONS: [&str; 3] = ["_create_resource", "_initialize", "_destroy_resource"];
/// Each export of a model with dropout has others in its training traces.
const SEEDS: [&str; 2] = ["seed", "seed2"];

/// The changes in these sorts.
pub fn changes(sides: Both<&Description>, sorts: &[Sort], notes: &mut Vec<Note>) -> Result<Vec<Change>> {
    let both_hashes = |&sort: &Sort| {
        if sort == Sort::ExportedFunctions && export_the_same_code(sides)? {
            return Ok(Both::default());
        }
        let (old, new) = rayon::join(|| hashes(sides.old, sort), || hashes(sides.new, sort));
        Both { old, new }.collect()
    };
    let hashed: Vec<Result<_>> = with_reading_stacks(|| Ok(sorts.par_iter().map(both_hashes).collect()))?;
    let mut changes = Vec::new();
    for (sort, hashes) in sorts.iter().zip(hashed) {
        let Both { old, new } = hashes?;
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let kind = match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) if old == new => {
                    if old == UNREADABLE {
                        notes.push(Note::warning(format!("`{name}` cannot be read, so it is not compared")));
                    }
                    continue;
                }
                (Some(_), Some(_)) => Kind::Changed,
                (Some(_), None) => Kind::Removed,
                (None, _) => Kind::Added,
            };
            changes.push(Change::new(Category::Graph, kind, name, sort.description().into()));
        }
    }
    Ok(changes)
}

/// All of it, without the sorts that the model has none of.
pub fn of(side: &Description) -> Result<Remainder> {
    let own = |sort| Ok((sort, hashes(side, sort)?));
    let mut remainder: Remainder = with_reading_stacks(|| Sort::ALL.into_iter().map(own).collect())?;
    remainder.retain(|_, hashes| !hashes.is_empty());
    Ok(remainder)
}

/// By name.
fn hashes(side: &Description, sort: Sort) -> Result<BTreeMap<String, String>> {
    let hasher = Hasher { side, weights: OnceLock::new() };
    let mut hashes = BTreeMap::new();
    match side.model().map(|model| &model.contents) {
        None => {
            hashes = side.remainder.get(&sort).cloned().unwrap_or_default();
            // A field that this release has learnt is compared by its meaning.
            hashes.retain(|name, _| sort != Sort::UnknownFields || !is_known_field(name));
        }
        Some(Contents::TensorFlow(graphs)) if sort == Sort::UnknownFields => {
            for ((message, number), hash) in graphs[0].unknown_fields()? {
                hashes.insert(format!("{message}.{number}"), format!("{hash:032x}"));
            }
        }
        Some(Contents::TensorFlow(graphs)) => {
            for graph in graphs.iter() {
                let owner = if graphs.len() > 1 { format!("{}: ", graph.tags.join(",")) } else { String::new() };
                hashes
                    .extend(hasher.code(graph, sort)?.into_iter().map(|(name, hash)| (format!("{owner}{name}"), hash)));
            }
        }
        Some(Contents::StableHlo(module)) if sort == Sort::ServingCode => {
            if let Some(entry) = model::function(module, None).ok().filter(|entry| !entry.is_public()) {
                hashes.insert(entry.name.to_string(), hasher.hash(outline::of_entry(module, entry)));
            }
        }
        Some(_) => {}
    }
    Ok(hashes)
}

fn is_known_field(name: &str) -> bool {
    let field = name.rsplit_once('.').and_then(|(message, number)| Some((message, number.parse().ok()?)));
    field.is_some_and(|(message, number)| tf::is_known_field(message, number))
}

/// Without signatures there are none, as the functions are then compared in their place.
fn further_traces(graph: &MetaGraph) -> Result<Vec<Trace<'_>>> {
    let mut traces = if graph.signatures.is_empty() { vec![] } else { traces(graph)? };
    // A function lists each of its traces once more, as a child.
    let is_repeated = |name: &str| name.strip_prefix("trace_").is_some_and(|number| number.parse::<usize>().is_ok());
    let paths: BTreeSet<String> = traces.iter().map(|trace| trace.path.clone()).collect();
    traces.retain(|trace| {
        let (owner, name) = trace.path.rsplit_once('.').unwrap_or(("", &trace.path));
        let is_signature = trace.path.starts_with("signatures.");
        !(is_signature || RESOURCE_FUNCTIONS.contains(&name) || (is_repeated(name) && paths.contains(owner)))
    });
    Ok(traces)
}

/// A quick proof, for two exports of one program. A Keras model's traces are several times the size of its signature.
fn export_the_same_code(sides: Both<&Description>) -> Result<bool> {
    let graphs = sides.map(|side| match side.model().map(|model| &model.contents) {
        Some(Contents::TensorFlow(graphs)) if graphs.len() == 1 => Some(&graphs[0]),
        _ => None,
    });
    let Some(graphs) = graphs.transpose() else { return Ok(false) };
    let (old, new) = rayon::join(|| exported_code(graphs.old), || exported_code(graphs.new));
    let op_lists = graphs.map(|graph| graph.proto.meta_info_def.as_ref().map(|info| &info.stripped_op_list));
    let (old, new) = (old?, new?);
    Ok(op_lists.agree() && old == new && old.iter().all(|trace| trace.code.is_some()))
}

/// All that the outline of a trace is made from.
#[derive(PartialEq)]
struct ExportedCode<'m> {
    path: String,
    code: Option<u128>,
    structures: [String; 3],
    captures: Vec<Capture<'m>>,
}

fn exported_code(graph: &MetaGraph) -> Result<Vec<ExportedCode<'_>>> {
    let traces = further_traces(graph)?;
    let mut hasher = CodeHasher::new(graph)?;
    let mut found = Vec::new();
    for trace in &traces {
        found.push(ExportedCode {
            path: trace.path.clone(),
            code: hasher.hash(&trace.function),
            structures: [&trace.parameters, &trace.takes, &trace.gives].map(structure_text),
            captures: trace.captures.clone(),
        });
    }
    Ok(found)
}

/// Hashes the outlines of one model.
struct Hasher<'a> {
    side: &'a Description<'a>,
    /// For the text of each constant that is one of the model's weights, which one it is. Its values are compared there.
    weights: OnceLock<FxHashMap<String, String>>,
}

impl Hasher<'_> {
    fn code(&self, graph: &MetaGraph, sort: Sort) -> Result<Vec<(String, String)>> {
        let mut found = BTreeMap::<String, BTreeSet<String>>::new();
        let mut add = |name: &str, hash| found.entry(name.to_owned()).or_default().insert(hash);
        match sort {
            Sort::ExportedFunctions => {
                let traces = further_traces(graph)?;
                let hashes: Vec<_> =
                    traces.par_iter().map(|trace| self.hash(outline::of_trace(graph, trace))).collect();
                for (trace, hash) in traces.iter().zip(hashes) {
                    add(&trace.path, hash);
                }
            }
            Sort::TrainingCode => {
                for function in graph.gradient_functions()? {
                    add("custom gradients", self.hash(outline::of_function(graph, function)));
                }
                if let Some(node) = graph.train_op() {
                    add("train op", self.hash(outline::of_effect(graph, node)));
                }
            }
            Sort::ServingCode => {
                let computes = self.side.steps().any(|step| step.detail(RESTORED_BY_OPS).is_some());
                if let Some(node) = graph.restore_op().filter(|_| computes) {
                    add("restore op", self.hash(outline::of_effect(graph, node)));
                }
            }
            Sort::UnknownFields => {}
        }
        let joined = |hashes: BTreeSet<String>| {
            if hashes.contains(UNREADABLE) { UNREADABLE.to_owned() } else { digest_of_strings(hashes) }
        };
        Ok(found.into_iter().map(|(name, hashes)| (name, joined(hashes))).collect())
    }

    /// Of all but the names of its nodes. Snapshots store it.
    fn hash(&self, outline: Result<Outline>) -> String {
        outline.map_or(UNREADABLE.into(), |outline| {
            digest_of_strings(outline.nodes.iter().flat_map(|node| self.parts(node)))
        })
    }

    fn parts(&self, node: &Step) -> Vec<String> {
        let links = |links: &[Link]| links.iter().map(|link| format!("{}:{} ", link.node, link.port)).collect();
        let mut parts = vec![node.op.clone(), links(&node.inputs), links(&node.after)];
        parts.extend(node.weight.clone());
        parts.extend(node.constant.clone().map(|tensor| self.stand_in(constant_text(&tensor.into()))));
        for (name, value) in node.attrs.iter().filter(|(name, _)| !SEEDS.contains(&name.as_str())) {
            let is_capture = outline::detail_name(name) == Some(outline::CAPTURES);
            parts.extend([name.clone(), if is_capture { self.stand_in(value.clone()) } else { value.clone() }]);
        }
        parts
    }

    fn stand_in(&self, text: String) -> String {
        let weights = self.weights.get_or_init(|| {
            let constants = self.side.weights.iter().filter_map(|weight| match &weight.store {
                Store::Constant(tensor) => Some(constant_text(&tensor.clone().into())),
                Store::Checkpoint(..) => None,
            });
            constants.enumerate().map(|(position, text)| (text, format!("weight {position}"))).collect()
        });
        weights.get(&text).cloned().unwrap_or(text)
    }
}
