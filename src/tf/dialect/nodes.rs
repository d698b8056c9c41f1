//! The nodes of one graph while it is written.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use rustc_hash::FxHashMap;

use super::attrs::{self, NodeAttrs};
use super::derived;
use super::types::ValueType;
use crate::error::Result;
use crate::tf::proto::{ArgDef, FunctionDef, NodeDef, OpDef};
use crate::tf::{Edge, registry};

/// An output of a node, or an argument of its function.
#[derive(Clone)]
pub struct Operand {
    pub edge: Edge,
    pub ty: ValueType,
}

#[derive(Clone)]
pub struct Draft {
    /// Until the node is added, the name that it would like.
    pub name: String,
    /// Whether that is from the text, and so means the same in each function.
    pub has_given_name: bool,
    pub def: Arc<OpDef>,
    pub inputs: Vec<Edge>,
    pub controls: Vec<usize>,
    pub attrs: NodeAttrs,
}

/// Hands out names that differ from one another.
#[derive(Default)]
pub struct Names {
    /// Each name that is taken, and the last number that was tried after it.
    taken: FxHashMap<String, usize>,
}

#[derive(Default)]
pub struct Nodes {
    pub drafts: Vec<Draft>,
    names: Names,
    args: Vec<ArgDef>,
}

impl Names {
    pub fn take(&mut self, stem: &str) -> String {
        let mut name = stem.to_owned();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(stem.to_owned()).or_default();
            *number += 1;
            name = format!("{stem}_{number}");
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}

impl Draft {
    /// A node that is named after its op, and has all the attributes that follow from these types.
    pub fn new(def: Arc<OpDef>, inputs: &[Operand], results: &[ValueType], mut attrs: NodeAttrs) -> Result<Self> {
        let input_types: Vec<ValueType> = inputs.iter().map(|input| input.ty.clone()).collect();
        derived::add(&def, &input_types, results, &mut attrs)?;
        if !results.is_empty() {
            attrs.insert("_output_shapes".into(), attrs::shapes(results));
        }
        let inputs = inputs.iter().map(|input| input.edge).collect();
        Ok(Self { name: def.name.clone(), has_given_name: false, def, inputs, controls: vec![], attrs })
    }

    /// [`Draft::new`], for an op that TensorFlow is known to have.
    pub fn of(op: &str, inputs: &[Operand], results: &[ValueType], attrs: NodeAttrs) -> Result<Self> {
        let def = registry::lookup(op).ok_or_else(|| error!(Internal, "TensorFlow has no op {op}"))?;
        Self::new(def.into(), inputs, results, attrs)
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

/// The outputs of the node at this index.
pub fn outputs(node: usize, types: Vec<ValueType>) -> Vec<Operand> {
    types.into_iter().enumerate().map(|(port, ty)| Operand { edge: Edge::Node { node, port }, ty }).collect()
}

impl Nodes {
    /// The index that the next node will have.
    pub fn count(&self) -> usize {
        self.drafts.len()
    }

    pub fn add(&mut self, draft: Draft) -> usize {
        // These two have a meaning in the name of an input.
        let name = self.names.take(&draft.name.replace([':', '^'], "_"));
        self.drafts.push(draft.named(name));
        self.drafts.len() - 1
    }

    /// A node that is done when all of `controls` are.
    pub fn join(&mut self, controls: Vec<usize>) -> Result<usize> {
        Ok(self.add(Draft { controls, ..Draft::of("NoOp", &[], &[], NodeAttrs::new())? }))
    }

    pub fn add_argument(&mut self, ty: ValueType) -> Operand {
        let name = self.names.take(&format!("arg{}", self.args.len()));
        self.args.push(ArgDef { name, r#type: ty.data_type.number(), ..Default::default() });
        Operand { edge: Edge::Arg(self.args.len() - 1), ty }
    }

    /// Makes the nodes in `range` wait for `control`. Those that wait for one another need no edge of their own.
    pub fn hold_back(&mut self, range: Range<usize>, control: Option<usize>) {
        let first = range.start;
        for draft in &mut self.drafts[range] {
            let mut before = draft.inputs.iter().filter_map(|edge| edge.node()).chain(draft.controls.iter().copied());
            if before.all(|node| node < first) {
                draft.controls.extend(control);
            }
        }
    }

    /// The name of a tensor in the top-level graph.
    pub fn tensor_name(&self, edge: Edge) -> String {
        match edge {
            Edge::Node { node, port } => format!("{}:{port}", self.drafts[node].name),
            Edge::Arg(index) => self.args[index].name.clone(),
        }
    }

    /// A function names one of the op's outputs too. Ports count on from the first of those.
    fn name_in_function(&self, edge: Edge) -> String {
        let Edge::Node { node, port } = edge else { return self.tensor_name(edge) };
        let Draft { name, def, .. } = &self.drafts[node];
        format!("{name}:{}:{port}", def.output_arg.first().map_or("", |output| &output.name))
    }

    fn encoded(&self, name_of: fn(&Self, Edge) -> String) -> Vec<Bytes> {
        let encode = |draft: &Draft| {
            let controls = draft.controls.iter().map(|&node| format!("^{}", self.drafts[node].name));
            let node = NodeDef {
                name: draft.name.clone(),
                op: draft.def.name.clone(),
                input: draft.inputs.iter().map(|&edge| name_of(self, edge)).chain(controls).collect(),
                attr: attrs::as_proto(draft.attrs.clone()),
                ..Default::default()
            };
            node.encode_to_vec().into()
        };
        self.drafts.iter().map(encode).collect()
    }

    pub fn as_top_level(&self) -> Vec<Bytes> {
        self.encoded(Self::tensor_name)
    }

    /// `effect` is the node that each call must run.
    pub fn as_function(&self, name: &str, results: &[Operand], effect: Option<usize>) -> FunctionDef {
        let mut signature = OpDef { name: name.to_owned(), input_arg: self.args.clone(), ..Default::default() };
        let mut function = FunctionDef { node_def: self.encoded(Self::name_in_function), ..Default::default() };
        for (position, result) in results.iter().enumerate() {
            let name = format!("result{position}");
            function.ret.insert(name.clone(), self.name_in_function(result.edge));
            signature.output_arg.push(ArgDef { name, r#type: result.ty.data_type.number(), ..Default::default() });
        }
        if let Some(effect) = effect {
            function.control_ret.insert("effects".into(), self.drafts[effect].name.clone());
        }
        FunctionDef { signature: Some(signature), ..function }
    }
}
