//! A model's signatures, structure, tables and weight hashes as YAML that is stable enough to commit.
//!
//! Users keep these files, so every release must read every earlier version. A version fixes this layout, the
//! canonical form of `inspect::outline`, and the hashes.

mod layout;
mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use write::snapshot;

use super::description::{Description, Record};
use super::remainder::Remainder;
use super::tables::TableRecord;
use crate::inspect::assets::Asset;
use crate::inspect::outline::Listing;
use crate::inspect::signatures::Signature;

const VERSION: u64 = 2;

/// A snapshot that was read from a file.
pub struct Snapshot(pub(super) Description<'static>);

/// `assets` is required and last, so that a file that is cut short is refused.
#[derive(Serialize, Deserialize)]
struct Document {
    tfinspect_snapshot: u64,
    /// Only in version 1. Revision 1 has defaults, tells an unknown shape from a scalar's, and knows the weights that
    /// are restored through a cast or through the object graph.
    #[serde(default, skip_serializing)]
    revision: u64,
    kind: String,
    meta_graphs: Vec<MetaGraph>,
    weights: Vec<Record>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    remainder: Remainder,
    /// The elements of small constants, weights and assets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<String, Listing>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tables: Vec<TableRecord>,
    /// For each table that is small enough, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    entries: BTreeMap<String, Vec<(String, String)>>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    table: Option<String>,
}
