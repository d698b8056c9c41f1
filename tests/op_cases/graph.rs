//! The wiring of a GraphDef, read without the product so that the product does not vouch for its own cases.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

#[derive(Message)]
struct GraphDef {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<NodeDef>,
}

#[derive(Message)]
struct NodeDef {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    op: String,
    /// Each is `node`, `node:port` or, for a node that must only run first, `^node`.
    #[prost(string, repeated, tag = "3")]
    inputs: Vec<String>,
}

/// The top-level nodes, by name.
pub struct Graph(BTreeMap<String, NodeDef>);

impl Graph {
    pub fn decode(encoded: &[u8]) -> Self {
        let nodes = GraphDef::decode(encoded).unwrap().nodes;
        Self(nodes.into_iter().map(|node| (node.name.clone(), node)).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The op types of the nodes that must run before `outputs` can.
    pub fn ops_needed_by(&self, outputs: &[String]) -> BTreeSet<&str> {
        let mut needed = BTreeSet::new();
        let mut pending: Vec<&String> = outputs.iter().flat_map(|output| &self.0[output].inputs).collect();
        while let Some(input) = pending.pop() {
            let name = input.trim_start_matches('^').split(':').next().unwrap();
            if needed.insert(name) {
                pending.extend(&self.0[name].inputs);
            }
        }
        needed.into_iter().map(|name| self.0[name].op.as_str()).collect()
    }
}
