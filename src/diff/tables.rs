//! Lookup tables as mappings, whatever they are stored in.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::both::Which::{New, Old};
use super::both::{Both, Partners};
use super::description::Part;
use super::signatures::Pair;
use super::values::between_mappings;
use super::{Category, Change, Kind};
use crate::error::Result;
use crate::inspect::outline::{Link, Outline, constant_text, element_text};
use crate::inspect::tables::{self, Table};
use crate::inspect::variables::Weight;
use crate::tensor::{Tensor, digest_of_strings};
use crate::text::plural;
use crate::tf::MetaGraph;
use crate::threads::on_large_stack;

/// Ops that fill a table. Which of them goes with which table does not show in a lookup.
const FILLING_OPS: [&str; 2] = ["InitializeTable", "LookupTableImport"];

/// A table as it is once the model is loaded.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableRecord {
    pub name: String,
    pub key_dtype: String,
    pub value_dtype: String,
    /// `None` if it cannot be loaded.
    pub size: Option<usize>,
    /// Of its sorted entries. If it cannot be loaded: of the weights that it is stored in.
    pub hash: String,
    /// The keys of those weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stored_in: Vec<String>,
    /// Keys and values as text, sorted. A snapshot has those of a small table, in a section of their own.
    #[serde(skip)]
    pub entries: Option<Vec<(String, String)>>,
    /// Why it cannot be loaded.
    #[serde(skip)]
    pub error: Option<String>,
}

pub fn records(graph: &MetaGraph, weights: &[Weight]) -> Result<Vec<TableRecord>> {
    let record = |(node, table, entries): (usize, Table, Result<[Tensor; 2]>)| {
        let stored_in = graph.table_keys(node).ok().flatten().into_iter().flatten().map(str::to_owned);
        let stored_in: Vec<String> = stored_in.collect();
        let entries = entries.ok().map(|[keys, values]| as_text(&keys, &values));
        let stored = |key: &String| weights.iter().find(|weight| weight.key == *key)?.digest().ok();
        TableRecord {
            name: table.name,
            key_dtype: table.key_dtype.into(),
            value_dtype: table.value_dtype.into(),
            size: entries.as_ref().map(Vec::len),
            hash: match &entries {
                Some(entries) => digest_of_strings(entries.iter().flat_map(|(key, value)| [key, value])),
                None => digest_of_strings(stored_in.iter().filter_map(stored)),
            },
            stored_in,
            entries,
            error: table.error,
        }
    };
    if graph.tables()?.next().is_none() {
        return Ok(vec![]);
    }
    // Loading them runs the init op.
    Ok(on_large_stack(|| tables::loaded_from(graph))?.into_iter().map(record).collect())
}

fn as_text(keys: &Tensor, values: &Tensor) -> Vec<(String, String)> {
    let row = |column: &Tensor, entry: usize| {
        if column.shape().len() == 1 {
            return element_text(column, entry);
        }
        let row = column.rows(entry..entry + 1);
        match row.string_list() {
            Ok(_) => (0..row.len()).map(|index| element_text(&row, index)).collect::<Vec<_>>().join(" "),
            Err(_) => constant_text(&row.into()),
        }
    };
    let mut entries: Vec<_> = (0..keys.shape()[0]).map(|entry| (row(keys, entry), row(values, entry))).collect();
    entries.sort_unstable();
    entries.dedup();
    entries
}

impl TableRecord {
    fn content(&self) -> (&str, &str, Option<usize>, &str) {
        (&self.key_dtype, &self.value_dtype, self.size, &self.hash)
    }

    fn described(&self) -> String {
        let size = self.size.map_or("cannot be loaded".into(), |size| plural(size, "key"));
        format!("{} to {}, {size}", self.key_dtype, self.value_dtype)
    }
}

/// The changes to the tables of two parts. `aligned` has the nodes that correspond in each of their computations.
pub fn changes(parts: Both<&Part>, aligned: &[&(&Pair, Partners)]) -> Vec<Change> {
    let tables = parts.map(|part| part.tables.as_slice());
    let mut pairs = BTreeSet::new();
    for (pair, nodes) in aligned {
        pairs.extend(looked_up(pair.outlines, nodes, tables));
    }
    // What no common lookup uses goes by its content, and then by its name.
    let mut is_paired = tables.map(|tables| vec![false; tables.len()]);
    pairs.iter().for_each(|pair| [is_paired.old[pair.old], is_paired.new[pair.new]] = [true; 2]);
    let rules: [fn(&TableRecord, &TableRecord) -> bool; 2] =
        [|old, new| old.content() == new.content(), |old, new| old.name == new.name];
    for are_alike in rules {
        for new in 0..tables.new.len() {
            let is_partner = |&old: &usize| !is_paired.old[old] && are_alike(&tables.old[old], &tables.new[new]);
            if let Some(old) = (0..tables.old.len()).find(is_partner).filter(|_| !is_paired.new[new]) {
                [is_paired.old[old], is_paired.new[new]] = [true; 2];
                pairs.insert(Both { old, new });
            }
        }
    }
    let mut changes: Vec<Change> = pairs.into_iter().filter_map(|pair| change(pair, tables)).collect();
    for (side, other, kind) in [(Old, New, Kind::Removed), (New, Old, Kind::Added)] {
        let lone = tables[side].iter().zip(&is_paired[side]).filter(|(_, is_paired)| !**is_paired);
        // A second copy of a mapping is one more way to store it.
        let lone = lone.filter(|(table, _)| !has_content_of(tables[other], table));
        changes.extend(lone.map(|(table, _)| Change::new(Category::Tables, kind, &table.name, table.described())));
    }
    changes
}

fn has_content_of(tables: &[TableRecord], wanted: &TableRecord) -> bool {
    tables.iter().any(|table| table.content() == wanted.content())
}

/// The tables that corresponding nodes take as corresponding inputs.
fn looked_up(outlines: Both<&Outline>, nodes: &Partners, tables: Both<&[TableRecord]>) -> Vec<Both<usize>> {
    let table_at = |side, link: &Link| {
        let name = outlines[side].nodes[link.node].table.as_ref()?;
        tables[side].iter().position(|table| table.name == *name)
    };
    let mut pairs = Vec::new();
    for (position, new) in outlines.new.nodes.iter().enumerate() {
        let Some(old) = nodes.of(New, position).map(|partner| &outlines.old.nodes[partner]) else { continue };
        if !FILLING_OPS.iter().any(|start| new.op.starts_with(start)) {
            let inputs = old.inputs.iter().zip(&new.inputs);
            pairs.extend(
                inputs.filter_map(|(old, new)| Some(Both { old: table_at(Old, old)?, new: table_at(New, new)? })),
            );
        }
    }
    pairs
}

fn change(pair: Both<usize>, tables: Both<&[TableRecord]>) -> Option<Change> {
    let records = Both::from_fn(|side| &tables[side][pair[side]]);
    let Both { old, new } = records;
    if old.content() == new.content() {
        return None;
    }
    let mut findings = Vec::new();
    let mut kind = Kind::Changed;
    if let Some(taken) = tables.old.iter().find(|table| table.content() == new.content()) {
        kind = Kind::Rewired;
        findings.push(match old.name == new.name {
            true => format!("it has the entries that {} had", taken.name),
            false => format!("a lookup uses it in place of {}", old.name),
        });
    }
    let keys = records.map(|table| table.entries.as_deref()).transpose().map(between_mappings);
    let is_retyped = (&old.key_dtype, &old.value_dtype) != (&new.key_dtype, &new.value_dtype);
    if is_retyped || (keys.is_none() && old.size != new.size) {
        kind = if is_retyped { Kind::Retyped } else { kind };
        findings.push(format!("{} → {}", old.described(), new.described()));
    }
    match keys {
        Some(keys) => findings.extend(keys),
        None if records.any(|table| table.size.is_none()) => findings.push("it is stored with other content".into()),
        None => findings.push("other entries; a snapshot keeps only the hash of so many".into()),
    }
    Some(Change::new(Category::Tables, kind, &new.name, findings.join("; ")))
}
