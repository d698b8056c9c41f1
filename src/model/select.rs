//! Choosing the MetaGraph, the signature or function, and the tensors to cut at.

use std::collections::BTreeMap;

use super::computation::{Computation, Origin, Port};
use super::{Contents, Model, ShapeRequest};
use crate::error::{Result, choices};
use crate::ir::{self, Attr, Attrs, Function, Module, Type};
use crate::lower::names::{self, Place};
use crate::lower::{self, Extent};
use crate::tf::{Edge, Graph, MetaGraph, Node, Shape, Signature, TensorSpec};

const PLACEHOLDER_OPS: [&str; 2] = ["Placeholder", "PlaceholderV2"];

/// What the user asked for. Whatever is absent has its default.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub tags: Option<Vec<String>>,
    pub signature: Option<String>,
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
    pub shapes: Vec<ShapeRequest>,
}

impl Model {
    /// The names of the selected MetaGraph's signatures, or of a module's public functions.
    pub fn entry_names(&self, selection: &Selection) -> Result<Vec<String>> {
        Ok(match &self.contents {
            Contents::TensorFlow(graphs) => {
                meta_graph(graphs, selection.tags.as_deref())?.signatures.keys().cloned().collect()
            }
            Contents::StableHlo(module) => module
                .functions
                .iter()
                .filter(|function| function.is_public())
                .map(|function| function.name.to_string())
                .collect(),
            Contents::Checkpoint(_) => return Err(self.has_no_graph()),
        })
    }

    pub fn select(&self, selection: &Selection) -> Result<Computation<'_>> {
        let select = || {
            let (origin, (inputs, outputs)) = match &self.contents {
                Contents::TensorFlow(graphs) => {
                    let graph = meta_graph(graphs, selection.tags.as_deref())?;
                    (Origin::Graph(graph), graph_ports(graph, selection)?)
                }
                Contents::StableHlo(module) => {
                    if selection.tags.is_some() || selection.inputs.is_some() || selection.outputs.is_some() {
                        let error = error!(Usage, "--tags, --inputs and --outputs are for TensorFlow models");
                        return Err(error.hint("choose a StableHLO function with --signature"));
                    }
                    ir::verify::module(module)?;
                    let function = function(module, selection.signature.as_deref())?;
                    (Origin::Function(module, function), function_ports(function))
                }
                Contents::Checkpoint(_) => return Err(self.has_no_graph()),
            };
            let anchors = if let Origin::Graph(graph) = origin { anchors(graph, selection) } else { vec![] };
            let options = lower::Options { anchors, ..lower::Options::default() };
            let mut computation =
                Computation { model: self, origin, inputs, outputs, name: name_of(origin, selection), options };
            selection.shapes.iter().try_for_each(|request| computation.request_shape(request))?;
            Ok(computation)
        };
        select().map_err(|error: crate::Error| error.in_file(&self.path))
    }
}

fn name_of(origin: Origin, selection: &Selection) -> Option<String> {
    match origin {
        Origin::Function(_, function) => Some(function.name.to_string()),
        Origin::Graph(_) if selection.inputs.is_some() || selection.outputs.is_some() => None,
        Origin::Graph(graph) => {
            let chosen = signature(graph, selection.signature.as_deref()).ok()?;
            graph.signatures.iter().find(|(_, other)| std::ptr::eq(*other, chosen)).map(|(name, _)| name.clone())
        }
    }
}

/// The MetaGraph with exactly these tags; by default the only one, else `serve`.
pub fn meta_graph<'a>(graphs: &'a [MetaGraph], tags: Option<&[String]>) -> Result<&'a MetaGraph> {
    if let ([only], None) = (graphs, tags) {
        return Ok(only);
    }
    let mut wanted: Vec<&str> = tags.map_or(vec!["serve"], |tags| tags.iter().map(|tag| tag.trim()).collect());
    wanted.retain(|tag| !tag.is_empty());
    wanted.sort_unstable();
    wanted.dedup();
    graphs.iter().find(|graph| graph.tags == wanted).ok_or_else(|| {
        let flags: Vec<String> = graphs.iter().map(|graph| format!("--tags '{}'", graph.tags.join(","))).collect();
        let error = error!(Usage, "no MetaGraph has exactly the tags `{}`", wanted.join(","));
        error.hint(choices("", flags.iter().map(String::as_str)))
    })
}

pub fn signature<'a>(graph: &'a MetaGraph, name: Option<&str>) -> Result<&'a Signature> {
    let only = graph.signatures.values().next().filter(|_| name.is_none() && graph.signatures.len() == 1);
    let name = name.unwrap_or("serving_default");
    only.or(graph.signatures.get(name)).ok_or_else(|| {
        let options = choices(name, graph.signatures.keys().map(String::as_str));
        error!(Usage, "there is no signature `{name}`").hint(format!("name one with --signature; {options}"))
    })
}

pub fn function<'a>(module: &'a Module, name: Option<&str>) -> Result<&'a Function> {
    let public: Vec<&Function> = module.functions.iter().filter(|function| function.is_public()).collect();
    let only = match (name, module.functions.as_slice(), public.as_slice()) {
        (None, [only], _) | (None, _, &[only]) => Some(only),
        _ => None,
    };
    let served = module.function("serving_default").filter(|_| name.is_none());
    let name = name.unwrap_or("main").trim_start_matches('@');
    module.function(name).or(only).or(served).ok_or_else(|| {
        let options = choices(name, module.functions.iter().map(|function| &*function.name));
        error!(Usage, "there is no function `{name}`").hint(format!("name one with --signature; {options}"))
    })
}

/// The inputs and outputs of a function. Tuples are flattened, and tokens left out.
pub fn function_ports(function: &Function) -> (Vec<Port>, Vec<Port>) {
    fn ports<'a>(types: impl Iterator<Item = &'a Type>, attrs: &[Attrs], stem: &str) -> Vec<Port> {
        let mut ports = Vec::new();
        for (index, ty) in types.enumerate() {
            let written = match attrs.get(index).and_then(|attrs| attrs.get("tf_saved_model.index_path")) {
                Some(Attr::Array(path)) if path.len() == 1 && ty.as_tensor().is_some() => path[0].as_str(),
                _ => None,
            };
            for leaf in crate::reference::tensor_leaves(ty) {
                let position = format!("{stem}{}", ports.len());
                let extents = leaf.shape.iter().map(|dim| dim.as_static().map_or(Extent::Dynamic, Extent::Fixed));
                ports.push(Port {
                    key: written.map_or(position.clone(), str::to_owned),
                    tensor: position,
                    dtype: Some(leaf.dtype),
                    type_name: leaf.dtype.name(),
                    shape: Some(extents.collect()),
                    shape_is_binding: true,
                });
            }
        }
        ports
    }
    let inputs = ports(function.arg_types(), &function.arg_attrs, "arg");
    (inputs, ports(function.result_types.iter(), &function.result_attrs, "result"))
}

/// The inputs and outputs of a signature or a cut; without either, the placeholders and unconsumed nodes.
pub fn graph_ports(model: &MetaGraph, selection: &Selection) -> Result<(Vec<Port>, Vec<Port>)> {
    let is_cut = selection.inputs.is_some() && selection.outputs.is_some();
    let needs_signature = selection.signature.is_some() || !(is_cut || model.signatures.is_empty());
    let signature = needs_signature.then(|| signature(model, selection.signature.as_deref())).transpose()?;
    let graph = model.graph()?;
    let anchors = anchors(model, selection);
    let cut = |names: &[String]| {
        let repeated = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name));
        if let Some((_, name)) = repeated {
            bail!(Usage, "`{name}` is named twice");
        }
        names
            .iter()
            .filter(|name| !name.is_empty())
            .map(|name| cut_port(model, name, &anchors))
            .collect::<Result<Vec<_>>>()
    };
    let outputs = match (&selection.outputs, signature) {
        (Some(names), _) => cut(names)?,
        (None, Some(signature)) => signature_ports(model, &signature.outputs, "--outputs")?,
        (None, None) => cut(&first_tensors(unconsumed(graph)))?,
    };
    let inputs = match (&selection.inputs, signature) {
        (Some(names), _) => cut(names)?,
        (None, Some(signature)) => signature_ports(model, &signature.inputs, "--inputs")?,
        (None, None) => cut(&first_tensors(placeholders(graph, &outputs)))?,
    };
    Ok((inputs, outputs))
}

fn first_tensors(nodes: Vec<&Node>) -> Vec<String> {
    let mut names: Vec<String> = nodes.iter().map(|node| format!("{}:0", node.name)).collect();
    names.sort();
    names
}

fn predecessors(node: &Node) -> impl Iterator<Item = usize> {
    let data =
        node.inputs.iter().filter_map(|edge| if let Edge::Node { node, .. } = edge { Some(*node) } else { None });
    data.chain(node.controls.iter().copied())
}

/// The nodes that compute something which no other node uses.
fn unconsumed(graph: &Graph) -> Vec<&Node> {
    let mut consumed = vec![false; graph.nodes.len()];
    graph.nodes.iter().flat_map(predecessors).for_each(|node| consumed[node] = true);
    let computes = |node: &&Node| !node.inputs.is_empty() && !node.output_types().is_ok_and(|types| types.is_empty());
    graph.nodes.iter().zip(consumed).filter(|(_, consumed)| !consumed).map(|(node, _)| node).filter(computes).collect()
}

/// The placeholders that these outputs depend on.
fn placeholders<'a>(graph: &'a Graph, outputs: &[Port]) -> Vec<&'a Node> {
    let mut pending: Vec<usize> = outputs.iter().filter_map(|port| Some(locate(graph, &port.tensor).ok()?.0)).collect();
    let (mut seen, mut found) = (vec![false; graph.nodes.len()], Vec::new());
    while let Some(index) = pending.pop() {
        let node = &graph.nodes[index];
        if !std::mem::replace(&mut seen[index], true) {
            pending.extend(predecessors(node));
            found.extend(PLACEHOLDER_OPS.contains(&&*node.op).then_some(node));
        }
    }
    found
}

fn locate(graph: &Graph, name: &str) -> Result<(usize, usize)> {
    match graph.tensor(name) {
        Ok(Edge::Node { node, port }) => Ok((node, port)),
        _ => {
            let node = name.rsplit_once(':').map_or(name, |(node, _)| node);
            Err(error!(Usage, "there is no node `{node}`")
                .hint(choices(node, graph.nodes.iter().map(|node| &*node.name))))
        }
    }
}

fn extents(model: &MetaGraph, shape: Shape) -> Result<(Option<Vec<Extent>>, bool)> {
    let is_doubtful = shape.as_ref().is_some_and(Vec::is_empty) && model.empty_shape_may_be_unknown()?;
    let extents = shape.map(|dims| dims.into_iter().map(|dim| dim.map_or(Extent::Dynamic, Extent::Fixed)).collect());
    Ok((extents, !is_doubtful))
}

/// The outputs of the chosen signature, in whose functions a cut may lie.
fn anchors(model: &MetaGraph, selection: &Selection) -> Vec<String> {
    let outputs =
        signature(model, selection.signature.as_deref()).into_iter().flat_map(|signature| signature.outputs.values());
    outputs.filter_map(|spec| spec.tensor.clone()).collect()
}

fn cut_port(model: &MetaGraph, name: &str, anchors: &[String]) -> Result<Port> {
    let graph = model.graph()?;
    let names::Found { place: Place { port, .. }, node, .. } =
        names::find(model, name, anchors).map_err(|error| locate(graph, name).err().unwrap_or(error))?;
    let data_type = match node.output_types() {
        Ok(types) if port >= types.len() => {
            bail!(Usage, "there is no tensor `{name}`: that {} node has {} outputs", node.op, types.len())
        }
        types => types.ok().map(|types| types[port]),
    };
    let is_placeholder = node.op.starts_with("Placeholder");
    let declared = node.shape("shape").ok().flatten().filter(|_| is_placeholder);
    let inferred = || node.shapes("_output_shapes").ok()?.get(port)?.clone();
    let is_declared = declared.is_some();
    let (shape, is_certain) = extents(model, declared.or_else(inferred))?;
    Ok(Port {
        key: name.to_owned(),
        tensor: if name.ends_with(&format!(":{port}")) { name.to_owned() } else { format!("{name}:{port}") },
        dtype: data_type.and_then(|data_type| data_type.storage()),
        type_name: data_type.map_or("unknown", |data_type| data_type.name()),
        shape,
        shape_is_binding: is_declared && is_certain,
    })
}

fn signature_ports(model: &MetaGraph, specs: &BTreeMap<String, TensorSpec>, flag: &str) -> Result<Vec<Port>> {
    let port = |(key, spec): (&String, &TensorSpec)| {
        let Some(tensor) = spec.tensor.clone() else {
            let error = error!(Unsupported, "`{key}` is a sparse or ragged tensor, which StableHLO has no type for");
            return Err(error.hint(format!("name its parts: {flag} {}", spec.components.join(","))));
        };
        let (shape, shape_is_binding) = extents(model, spec.shape.clone())?;
        let (dtype, type_name) = (spec.data_type.storage(), spec.data_type.name());
        Ok(Port { key: key.clone(), tensor, dtype, type_name, shape, shape_is_binding })
    };
    specs.iter().map(port).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAPH: &str = r#"
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "unused" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;

    fn keys(selection: &Selection) -> Result<Vec<String>> {
        let (inputs, outputs) = graph_ports(&crate::tf::read_text_graph(GRAPH)?, selection)?;
        Ok(inputs.into_iter().chain(outputs).map(|port| port.key).collect())
    }

    #[test]
    fn a_bare_graph_runs_from_its_placeholders_to_its_unconsumed_nodes() {
        assert_eq!(keys(&Selection::default()).unwrap(), ["x:0", "y:0"]);
    }

    #[test]
    fn a_wrong_cut_is_explained() {
        let refusal = |name: &str| {
            keys(&Selection { outputs: Some(vec![name.into()]), ..Selection::default() }).unwrap_err().to_string()
        };
        assert!(refusal("z").contains("choose from: x, unused, y"));
        assert!(refusal("y:1").contains("has 1 outputs"));
    }
}
