//! From the text of a snapshot, of any version, to the description of its model.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Document, MetaGraph, Node, Snapshot, VERSION};
use crate::diff::description::{Description, Origin, Part, positions};
use crate::error::{Result, Term, Wording};
use crate::inspect::assets::is_clutter;
use crate::inspect::outline::{Link, Outline, Step};
use crate::source::File;
use crate::tf::VARIABLE_OPS;
use crate::yaml;

#[derive(Deserialize)]
struct Header {
    tfinspect_snapshot: u64,
}

fn write_again() -> Wording {
    wording!["write it again with ", Term::Snapshot]
}

impl Snapshot {
    /// Reads decoded text.
    pub fn read(file: &File) -> Result<Self> {
        let document = yaml::read::<Document>(file, write_again());
        let version = match &document {
            Ok(document) => document.tfinspect_snapshot,
            Err(_) => yaml::read::<Header>(file, write_again())?.tfinspect_snapshot,
        };
        if !(1..=VERSION).contains(&version) {
            let error = error!(Unsupported, "this snapshot has version {version}, and the newest known is {VERSION}");
            return Err(error.in_file(&file.path).hint("upgrade tfinspect"));
        }
        let Document { revision, kind, meta_graphs, weights, remainder, values, mut assets, .. } = document?;
        let parts: Result<Vec<_>> = meta_graphs.into_iter().map(part).collect();
        let mut parts = parts.map_err(|error| error.in_file(&file.path).hint(write_again()))?;
        parts.sort_by(|a, b| a.tags.cmp(&b.tags));
        assets.sort_by(|a, b| a.path.cmp(&b.path));
        assets.retain(|asset| !is_clutter(&asset.path));
        let mut description = Description {
            origin: Origin::Snapshot,
            path: file.path.display().to_string(),
            kind,
            parts,
            by_key: positions(&weights),
            records: weights,
            weights: Vec::new(),
            assets,
            listings: values,
            remainder,
        };
        if version == 1 {
            migrate_version_1(&mut description, revision == 0);
        }
        Ok(Self(description))
    }
}

fn part(MetaGraph { tags, signatures, graphs, same_graph_as, mut tables, mut entries }: MetaGraph) -> Result<Part> {
    let outlines = graphs.into_iter().map(|(name, nodes)| Ok((name, linked(nodes)?)));
    let mut outlines: BTreeMap<String, Outline> = outlines.collect::<Result<_>>()?;
    for (name, other) in same_graph_as {
        let outline = outlines.get(&other).ok_or_else(|| error!(Invalid, "there is no graph `{other}`"))?;
        outlines.insert(name, outline.clone());
    }
    ensure!(signatures.keys().all(|name| outlines.contains_key(name)), "a signature has no graph");
    tables.iter_mut().for_each(|table| table.entries = entries.remove(&table.name));
    Ok(Part { tags, signatures, outlines, tables })
}

fn migrate_version_1(description: &mut Description, is_early: bool) {
    description.origin = Origin::SnapshotVersion1 { is_early };
    if is_early {
        tie_by_name(description);
    }
    // It does not say which weights are an optimizer's.
    let used = description.used_keys();
    for record in &mut description.records {
        record.optimizer = !used.contains(&record.key) && record.key.to_lowercase().contains("optimizer");
    }
}

/// An early snapshot has no weight on a variable that is restored through a cast or through the object graph.
fn tie_by_name(description: &mut Description) {
    let used = description.used_keys();
    let Description { parts, records, .. } = description;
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
    let step = |Node { name, op, inputs, after, attrs, weight, table }| {
        Ok(Step { name, op, attrs, inputs: links(inputs)?, after: links(after)?, weight, table, ..Step::default() })
    };
    Ok(Outline { nodes: nodes.into_iter().map(step).collect::<Result<_>>()?, ..Outline::default() })
}
