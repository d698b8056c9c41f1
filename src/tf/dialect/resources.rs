//! Variables and tables that are made inside functions.
//!
//! They outlast a call, so each gets a twin in the top-level graph, to which its shared name ties it.

use std::collections::BTreeMap;

use super::attrs;
use super::nodes::{Draft, Nodes};
use crate::tf::proto::attr_value::Value;
use crate::tf::{Edge, TableKind, VARIABLE_OPS};

/// The top-level node for one resource, and the constants that it takes.
struct Twin {
    node: Draft,
    inputs: Vec<Draft>,
}

#[derive(Default)]
pub struct Resources {
    /// By op type, container and shared name.
    twins: BTreeMap<[String; 3], Twin>,
    unnamed: usize,
}

fn text(draft: &Draft, attribute: &str) -> String {
    match draft.attrs.get(attribute) {
        Some(Value::S(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
        _ => String::new(),
    }
}

impl Resources {
    pub fn is_empty(&self) -> bool {
        self.twins.is_empty()
    }

    /// Takes note of the resources that a function's nodes make.
    pub fn share(&mut self, nodes: &mut Nodes) {
        for index in 0..nodes.count() {
            let op = nodes.drafts[index].def.name.clone();
            let is_table = TableKind::of(&op).is_some() && !op.starts_with("Anonymous");
            if !is_table && !VARIABLE_OPS.contains(&&*op) {
                continue;
            }
            let Some(name) = self.shared_name(&nodes.drafts[index]) else { continue };
            nodes.drafts[index].attrs.insert("shared_name".into(), attrs::string(&name));
            let draft = &nodes.drafts[index];
            let alone = |draft: &Draft| Draft { inputs: vec![], controls: vec![], ..draft.clone() };
            let constant = |edge: &Edge| Some(&nodes.drafts[edge.node()?]).filter(|input| input.def.name == "Const");
            if let Some(inputs) = draft.inputs.iter().map(|edge| constant(edge).map(alone)).collect() {
                let twin = Twin { node: alone(draft).named(&name), inputs };
                self.twins.entry([op, text(draft, "container"), name]).or_insert(twin);
            }
        }
    }

    /// Without a name of its own, a resource has that of its node, or else is its node's alone.
    fn shared_name(&mut self, draft: &Draft) -> Option<String> {
        let op = draft.def.name.as_str();
        let written = text(draft, "shared_name");
        if !written.is_empty() || op == "VarHandleOp" {
            return Some(written).filter(|name| !name.is_empty());
        }
        let takes_node_name =
            op.starts_with("Variable") || draft.attrs.get("use_node_name_sharing") == Some(&Value::B(true));
        if takes_node_name && draft.has_given_name {
            return Some(draft.name.clone());
        }
        self.unnamed += 1;
        Some(format!("{op}/{}", self.unnamed))
    }

    pub fn add_twins(&mut self, top_level: &mut Nodes) {
        for Twin { node, inputs } in std::mem::take(&mut self.twins).into_values() {
            let inputs = inputs.into_iter().map(|input| Edge::Node { node: top_level.add(input), port: 0 }).collect();
            top_level.add(Draft { inputs, ..node });
        }
    }
}
