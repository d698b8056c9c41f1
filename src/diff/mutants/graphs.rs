//! A model's graphs and functions as lists of nodes, and the choice of a node to mutate.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use prost::Message as _;

use super::original::{MAIN_FILE, Mutant};
use super::random::Random;
use crate::source::{GraphFile, Message};
use crate::tf::proto::{
    self, AttrValue, FunctionDef, GraphDef, MetaGraphDef, NodeDef, SavedModel, attr_value, collection_def, tensor_info,
};

pub struct Graphs {
    /// What the file holds. Anything less than a SavedModel is wrapped in one here.
    pub message: Message,
    pub saved_model: SavedModel,
    pub bodies: Vec<Body>,
}

/// A top-level graph or a function.
#[derive(Clone)]
pub struct Body {
    meta_graph: usize,
    /// Its position in the library, and all of it but its nodes.
    pub function: Option<(usize, FunctionDef)>,
    pub nodes: Vec<NodeDef>,
    /// For each node.
    reach: Vec<Reach>,
}

/// What may make a node run. This is worked out here, so that it shares no fault with the comparison.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Nothing,
    Loading,
    Signature,
}

#[derive(Clone, Copy)]
pub struct NodeAt {
    pub body: usize,
    pub node: usize,
}

impl Graphs {
    pub fn read(source: &GraphFile) -> Option<Self> {
        let meta_graphs: Vec<_> = crate::tf::read(source).ok()?.into_iter().map(|graph| graph.proto).collect();
        let mut bodies = Vec::new();
        for (meta_graph, meta) in meta_graphs.iter().enumerate() {
            let body = |function, nodes: &[Bytes]| {
                let nodes: Vec<NodeDef> = nodes.iter().map(|node| proto::decode(node).ok()).collect::<Option<_>>()?;
                Some(Body { meta_graph, function, reach: vec![Reach::Nothing; nodes.len()], nodes })
            };
            let graph: GraphDef = proto::decode(&meta.graph_def).ok()?;
            let mut own = vec![body(None, &graph.node)?];
            for (position, encoded) in graph.library.unwrap_or_default().function.iter().enumerate() {
                let mut function: FunctionDef = proto::decode(encoded).ok()?;
                let nodes = std::mem::take(&mut function.node_def);
                own.push(body(Some((position, function)), &nodes)?);
            }
            mark(&mut own, loading_roots(meta), Reach::Loading);
            let roots = signature_roots(meta, &own[0]);
            mark(&mut own, roots, Reach::Signature);
            bodies.extend(own);
        }
        let saved_model = SavedModel { saved_model_schema_version: 1, meta_graphs };
        Some(Self { message: source.message, saved_model, bodies })
    }

    pub fn encoded(&self, mut saved_model: SavedModel) -> Bytes {
        match self.message {
            Message::SavedModel => saved_model.encode_to_vec().into(),
            Message::MetaGraph => saved_model.meta_graphs.pop().unwrap_or_default().encode_to_vec().into(),
            Message::Graph => saved_model.meta_graphs.pop().unwrap_or_default().graph_def,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeAt, &NodeDef)> {
        self.bodies.iter().enumerate().flat_map(|(body, Body { nodes, .. })| {
            nodes.iter().enumerate().map(move |(node, def)| (NodeAt { body, node }, def))
        })
    }

    /// A node that suits, and most often one that a signature reaches. A rare op type is as likely as a common one.
    pub fn pick(&self, random: &mut Random, suits: impl Fn(&Body, &NodeDef) -> bool) -> Option<NodeAt> {
        let least = match random.below(10)? {
            0 => Reach::Nothing,
            1..4 => Reach::Loading,
            _ => Reach::Signature,
        };
        let mut by_op = BTreeMap::<&str, Vec<NodeAt>>::new();
        for (at, node) in self.nodes() {
            let body = &self.bodies[at.body];
            if body.reach[at.node] >= least && suits(body, node) {
                by_op.entry(&node.op).or_default().push(at);
            }
        }
        let nodes = random.pick(by_op.into_values())?;
        random.pick(nodes)
    }

    /// The model with one body edited.
    pub fn edited(&self, body: usize, edit: impl FnOnce(&mut Body) -> Option<String>) -> Option<Mutant> {
        let mut body = self.bodies[body].clone();
        let place = body.name().to_owned();
        let change = format!("{place}: {}", edit(&mut body)?);
        let mut saved_model = self.saved_model.clone();
        let graph_def = &mut saved_model.meta_graphs[body.meta_graph].graph_def;
        let mut graph: GraphDef = proto::decode(graph_def).ok()?;
        let nodes = body.nodes.iter().map(|node| node.encode_to_vec().into()).collect();
        match body.function {
            None => graph.node = nodes,
            Some((position, function)) => {
                let function = FunctionDef { node_def: nodes, ..function };
                graph.library.as_mut()?.function[position] = function.encode_to_vec().into();
            }
        }
        *graph_def = graph.encode_to_vec().into();
        Some(Mutant::of_file(MAIN_FILE, self.encoded(saved_model), change))
    }

    /// The model with one node edited.
    pub fn with_node(&self, at: NodeAt, edit: impl FnOnce(&mut NodeDef) -> Option<String>) -> Option<Mutant> {
        self.edited(at.body, |body| {
            let node = &mut body.nodes[at.node];
            Some(format!("{} `{}` {}", node.op.clone(), node.name.clone(), edit(node)?))
        })
    }
}

impl Body {
    fn name(&self) -> &str {
        let signature = self.function.as_ref().and_then(|(_, function)| function.signature.as_ref());
        signature.map_or("top level", |signature| &signature.name)
    }
}

/// The node of an edge such as `^name` or `name:1`.
pub fn source_of(edge: &str) -> &str {
    edge.trim_start_matches('^').split(':').next().unwrap_or_default()
}

fn signature_roots(meta: &MetaGraphDef, top_level: &Body) -> Vec<String> {
    if meta.signature_def.is_empty() {
        return top_level.nodes.iter().map(|node| node.name.clone()).collect();
    }
    let outputs = meta.signature_def.values().flat_map(|signature| signature.outputs.values());
    let name = |value| if let Some(tensor_info::Value::Name(name)) = value { Some(name) } else { None };
    outputs.filter_map(|output| name(output.value.clone())).collect()
}

fn loading_roots(meta: &MetaGraphDef) -> Vec<String> {
    let mut roots: Vec<String> = meta.saver_def.iter().map(|saver| saver.restore_op_name.clone()).collect();
    for collection in meta.collection_def.values() {
        if let Some(collection_def::Value::NodeList(nodes)) = &collection.value {
            roots.extend(nodes.value.iter().cloned());
        }
    }
    roots
}

fn functions_named(attr: &AttrValue) -> Vec<&str> {
    match &attr.value {
        Some(attr_value::Value::Func(function)) => vec![&function.name],
        Some(attr_value::Value::List(list)) => list.func.iter().map(|function| &*function.name).collect(),
        _ => vec![],
    }
}

/// Marks what the top-level `roots` depend on, and the whole of each function that it calls. The top level is first.
fn mark(bodies: &mut [Body], roots: Vec<String>, reach: Reach) {
    let functions: HashMap<String, usize> = bodies.iter().map(|body| body.name().to_owned()).zip(0..).collect();
    let top_level: HashMap<String, usize> = bodies[0].nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    let find = |edge: &String| Some(NodeAt { body: 0, node: *top_level.get(source_of(edge))? });
    let mut pending: Vec<NodeAt> = roots.iter().filter_map(find).collect();
    while let Some(at) = pending.pop() {
        if std::mem::replace(&mut bodies[at.body].reach[at.node], reach) == reach {
            continue;
        }
        let node = &bodies[at.body].nodes[at.node];
        if at.body == 0 {
            pending.extend(node.input.iter().filter_map(find));
        }
        let callees = node.attr.values().flat_map(functions_named).chain([&*node.op]);
        for &body in callees.filter_map(|name| functions.get(name)) {
            pending.extend((0..bodies[body].nodes.len()).map(|node| NodeAt { body, node }));
        }
    }
}
