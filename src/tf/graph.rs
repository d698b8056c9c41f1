//! One view of a top-level graph and of a function's body, with every edge resolved to an index.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::DataType;
use super::attrs::NodeAttrs;
use super::proto::{self, ArgDef, AttrValue, FunctionDef, NodeDef, OpDef};
use crate::error::Result;
use crate::limits::MAX_NODE_OUTPUTS;

/// Where a data input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// One output of a node, counted across all of its op's output lists.
    Node { node: usize, port: usize },
    /// An argument of the function.
    Arg(usize),
}

impl Edge {
    pub fn node(self) -> Option<usize> {
        if let Self::Node { node, .. } = self { Some(node) } else { None }
    }
}

#[derive(Debug)]
pub struct Node {
    pub name: Arc<str>,
    /// An op type, or the name of a function of the library.
    pub op: String,
    pub inputs: Vec<Edge>,
    /// The nodes that must run before this one.
    pub controls: Vec<usize>,
    /// The attributes as stored, without defaults.
    pub attrs: NodeAttrs,
    /// `None` for an op that neither TensorFlow nor the model describes.
    pub def: Option<Arc<OpDef>>,
}

/// An argument of a function.
#[derive(Debug)]
pub struct Arg {
    pub name: String,
}

/// Nodes in no particular order. The top-level graph has no name, arguments or returns.
#[derive(Debug, Default)]
pub struct Graph {
    pub name: String,
    pub nodes: Vec<Node>,
    pub args: Vec<Arg>,
    pub returns: Vec<Edge>,
    pub return_types: Vec<DataType>,
    /// The nodes that run whenever the function is called, even if no result needs them.
    pub control_returns: Vec<usize>,
    pub attrs: BTreeMap<String, AttrValue>,
    by_name: FxHashMap<Arc<str>, usize>,
}

/// Finds the definition of an op type.
pub type Definitions<'a> = &'a dyn Fn(&str) -> Option<Arc<OpDef>>;

impl Node {
    pub fn is_stateful(&self) -> bool {
        self.def.as_ref().is_some_and(|def| def.is_stateful)
    }

    /// The container and the name by which nodes share one variable or other resource.
    pub fn shared_name(&self) -> Option<(&str, &str)> {
        /// TensorFlow makes a fresh resource each time for this name.
        const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
        let name = self.has("shared_name").then(|| self.string("shared_name").ok())??;
        (!["", ANONYMOUS].contains(&name)).then(|| (self.string("container").unwrap_or_default(), name))
    }

    /// The nodes that it takes data from, then those that it waits for.
    pub fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(|edge| edge.node()).chain(self.controls.iter().copied())
    }

    fn definition(&self) -> Result<&OpDef> {
        self.def.as_deref().ok_or_else(|| error!(Unsupported, "the op {} is unknown", self.op))
    }

    /// How many tensors one of the op's arguments stands for.
    fn length_of(&self, arg: &ArgDef) -> Result<usize> {
        if !arg.type_list_attr.is_empty() {
            return self.type_count(&arg.type_list_attr);
        }
        let length = if arg.number_attr.is_empty() { 1 } else { self.int(&arg.number_attr)? };
        usize::try_from(length).ok().filter(|&length| length <= MAX_NODE_OUTPUTS).ok_or_else(|| {
            error!(Limit, "`{}` is {length}, outside the limit of 0 to {MAX_NODE_OUTPUTS}", arg.number_attr)
        })
    }

    /// The number of data inputs that the op's definition calls for.
    pub fn input_count(&self) -> Result<usize> {
        self.definition()?.input_arg.iter().map(|arg| self.length_of(arg)).sum()
    }

    /// The number of output ports.
    pub fn output_count(&self) -> Result<usize> {
        self.definition()?.output_arg.iter().try_fold(0, |count, arg| match count + self.length_of(arg)? {
            count @ ..=MAX_NODE_OUTPUTS => Ok(count),
            _ => bail!(Limit, "its outputs are over the limit of {MAX_NODE_OUTPUTS}"),
        })
    }

    /// The type of each output port.
    pub fn output_types(&self) -> Result<Vec<DataType>> {
        let mut types = Vec::with_capacity(self.output_count()?);
        for arg in &self.definition()?.output_arg {
            if arg.type_list_attr.is_empty() {
                let fixed = arg.type_attr.is_empty();
                let ty = if fixed { DataType::new(arg.r#type) } else { self.data_type(&arg.type_attr)? };
                types.extend(std::iter::repeat_n(ty, self.length_of(arg)?));
            } else {
                types.extend(self.data_types(&arg.type_list_attr)?);
            }
        }
        Ok(types)
    }

    /// The port at which the named output starts. Nothing can compute an unknown op, so any port serves for one.
    fn first_port(&self, output: &str) -> Result<usize> {
        let Some(def) = &self.def else { return Ok(0) };
        let position = def.output_arg.iter().position(|arg| arg.name == output);
        let position = position.ok_or_else(|| error!(Invalid, "{} has no output `{output}`", self.op))?;
        def.output_arg[..position].iter().map(|arg| self.length_of(arg)).sum()
    }
}

impl Graph {
    pub(super) fn top_level(nodes: Vec<Bytes>, definitions: Definitions<'_>) -> Result<Self> {
        let mut graph = Self::default();
        let inputs = graph.add_nodes(nodes, definitions)?;
        graph.connect(inputs, Self::tensor)?;
        Ok(graph)
    }

    pub(super) fn function(def: FunctionDef, definitions: Definitions<'_>) -> Result<Self> {
        let signature = def.signature.unwrap_or_default();
        let mut graph = Self { name: signature.name, attrs: def.attr, ..Self::default() };
        let inputs = graph.add_nodes(def.node_def, definitions)?;
        let args: FxHashMap<&str, usize> = signature.input_arg.iter().map(|arg| &*arg.name).zip(0..).collect();
        graph.args = (signature.input_arg.iter()).map(|arg| Arg { name: arg.name.clone() }).collect();
        let resolve = |graph: &Self, name: &str| match args.get(name) {
            Some(&index) => Ok(Edge::Arg(index)),
            None => graph.named_output(name),
        };
        graph.connect(inputs, resolve)?;
        for output in &signature.output_arg {
            let source = def.ret.get(&output.name);
            let source = source.ok_or_else(|| error!(Invalid, "nothing is returned as `{}`", output.name))?;
            graph.returns.push(resolve(&graph, source)?);
            graph.return_types.push(DataType::new(output.r#type));
        }
        graph.control_returns = def.control_ret.values().map(|name| graph.require(name)).collect::<Result<_>>()?;
        Ok(graph)
    }

    /// Decodes the nodes one at a time and adds them unconnected. Returns the names of each one's inputs.
    fn add_nodes(&mut self, nodes: Vec<Bytes>, definitions: Definitions<'_>) -> Result<Vec<Vec<String>>> {
        let mut inputs = Vec::new();
        for encoded in nodes {
            let NodeDef { name, op, input, attr, .. } = proto::decode(&encoded)?;
            let name: Arc<str> = name.into();
            ensure!(self.by_name.insert(name.clone(), self.nodes.len()).is_none(), "two nodes are named `{name}`");
            self.nodes.push(Node {
                name,
                def: definitions(&op),
                op,
                inputs: vec![],
                controls: vec![],
                attrs: attr.into(),
            });
            inputs.push(input);
        }
        Ok(inputs)
    }

    fn connect(&mut self, inputs: Vec<Vec<String>>, resolve: impl Fn(&Self, &str) -> Result<Edge>) -> Result<()> {
        for (index, names) in inputs.into_iter().enumerate() {
            let mut edges = Vec::new();
            let mut controls = Vec::new();
            for name in &names {
                let connected = match name.strip_prefix('^') {
                    // An argument is there before any node runs.
                    Some(name) if self.find(name).is_none() && matches!(resolve(self, name), Ok(Edge::Arg(_))) => {
                        Ok(())
                    }
                    Some(name) => self.require(name).map(|node| controls.push(node)),
                    None => resolve(self, name).map(|edge| edges.push(edge)),
                };
                connected.map_err(|error| error.context(format_args!("an input of `{}`", self.nodes[index].name)))?;
            }
            self.nodes[index].inputs = edges;
            self.nodes[index].controls = controls;
        }
        Ok(())
    }

    /// The index of the node with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    fn require(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| error!(Invalid, "there is no node `{name}`"))
    }

    /// The tensor named `node` or `node:port`.
    pub fn tensor(&self, name: &str) -> Result<Edge> {
        let numbered = name.rsplit_once(':').and_then(|(node, port)| Some((node, port.parse().ok()?)));
        let (node, port) = numbered.unwrap_or((name, 0));
        Ok(Edge::Node { node: self.require(node)?, port })
    }

    /// The tensor that a function's body names `node:output:index`.
    fn named_output(&self, name: &str) -> Result<Edge> {
        let parts = name.rsplit_once(':').and_then(|(rest, index)| Some((rest.rsplit_once(':')?, index.parse().ok()?)));
        let Some(((node, output), index)) = parts else { bail!(Invalid, "there is no tensor `{name}`") };
        let node = self.require(node)?;
        Ok(Edge::Node { node, port: self.nodes[node].first_port(output)?.saturating_add(index) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tf::read_text_graph;

    #[test]
    fn function_edges_count_ports_across_outputs_and_defaults_apply() {
        let model = read_text_graph(
            r#"library { function {
                signature { name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_INT32 } }
                node_def { name: "last" op: "NoOp" input: "^top" }
                node_def { name: "top" op: "TopKV2" input: "x" input: "x" }
                ret { key: "y" value: "top:indices:0" }
                control_ret { key: "last" value: "last" }
            } }"#,
        )
        .unwrap();
        let function = model.function("f").unwrap();
        assert_eq!(function.returns, [Edge::Node { node: 1, port: 1 }]);
        assert_eq!(function.control_returns, [0]);
        assert_eq!(function.nodes[0].controls, [1]);
        let top = &function.nodes[1];
        assert_eq!(top.inputs, [Edge::Arg(0); 2]);
        assert!(top.bool("sorted").unwrap());
        assert!(top.int("sorted").unwrap_err().to_string().contains("not an integer"));
        assert!(top.dtype("T").unwrap_err().to_string().contains("missing"));
    }

    #[test]
    fn the_limit_on_outputs_holds_for_all_lists_together() {
        let list = r#"output_arg { name: "y" type: DT_FLOAT number_attr: "N" }"#;
        let model = read_text_graph(&format!(
            r#"library {{ function {{ signature {{ name: "f" {list} {list} }} }} }}
            node {{ name: "a" op: "f" attr {{ key: "N" value {{ i: {MAX_NODE_OUTPUTS} }} }} }}"#
        ));
        let error = model.unwrap().graph().unwrap().nodes[0].output_types().unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::Limit);
    }

    #[test]
    fn outputs_can_be_counted_once_for_each_of_many() {
        const COUNT: usize = 200_000;
        let types = "DT_FLOAT,".repeat(COUNT - 1) + "DT_FLOAT";
        let text =
            format!(r#"node {{ op: "RestoreV2" attr {{ key: "dtypes" value {{ list {{ type: [{types}] }} }} }} }}"#);
        let model = read_text_graph(&text).unwrap();
        let node = &model.graph().unwrap().nodes[0];
        assert!((0..COUNT).all(|_| node.output_count().unwrap() == COUNT));
    }

    #[test]
    fn a_dangling_input_is_named() {
        let model = read_text_graph(r#"node { name: "a" op: "Neg" input: "gone:1" }"#).unwrap();
        assert_eq!(model.graph().unwrap_err().to_string(), "graph.pbtxt: an input of `a`: there is no node `gone`");
    }
}
