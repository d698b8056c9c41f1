//! The inputs and outputs of a function, a signature, a cut or a bare graph.

use std::collections::{BTreeMap, BTreeSet};

use super::{Port, Selection, ShapeSource, signature};
use crate::error::{Result, choices};
use crate::ir::{Attr, Attrs, Function, Type};
use crate::lower::Extent;
use crate::lower::names::{self, Place};
use crate::tf::{DataType, Edge, Graph, MetaGraph, Node, Shape, Signature, TensorSpec, proto};

/// Of an argument in a split folder: the `TensorProto` that it is if it is not fed.
pub(super) const DEFAULT_ATTRIBUTE: &str = "tfinspect.default";

const PLACEHOLDER_OPS: [&str; 2] = ["Placeholder", "PlaceholderV2"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Inputs,
    Outputs,
}

impl Side {
    fn of(self, signature: &Signature) -> &BTreeMap<String, TensorSpec> {
        if self == Self::Inputs { &signature.inputs } else { &signature.outputs }
    }
}

/// The inputs and outputs of a function. Tuples are flattened, and tokens left out.
pub fn function_ports(function: &Function) -> (Vec<Port>, Vec<Port>) {
    fn ports<'a>(types: impl Iterator<Item = &'a Type>, attrs: &[Attrs], stem: &str) -> Vec<Port> {
        let mut ports = Vec::new();
        for (index, ty) in types.enumerate() {
            let attrs = attrs.get(index).filter(|_| ty.as_tensor().is_some());
            let written = attrs.and_then(Attrs::key);
            let default = match attrs.and_then(|attrs| attrs.get(DEFAULT_ATTRIBUTE)) {
                Some(Attr::Str(encoded)) => proto::decode(encoded).ok(),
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
                    shape_source: ShapeSource::Declared,
                    default: default.clone(),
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
    let signature = match signature(model, selection.signature.as_deref()) {
        Err(error) if needs_signature => return Err(error),
        chosen => chosen.ok(),
    };
    let graph = model.graph()?;
    let anchors = anchors(model, selection);
    let named = |names: &[String], side: Side| {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            bail!(Usage, "`{name}` is named twice");
        }
        let port = |name: &String| match signature.and_then(|signature| side.of(signature).get(name)) {
            Some(spec) => signature_ports(model, name, spec, side),
            None => Ok(vec![cut_port(model, name, &anchors)?]),
        };
        Ok(names.iter().filter(|name| !name.is_empty()).map(port).collect::<Result<Vec<_>>>()?.concat())
    };
    let all = |signature: &Signature, side: Side| {
        let ports = side.of(signature).iter().map(|(key, spec)| signature_ports(model, key, spec, side));
        let mut ports = ports.collect::<Result<Vec<_>>>()?.concat();
        ports.sort_by(|a, b| a.key.cmp(&b.key));
        // Composite values may share a component.
        ports.dedup_by(|a, b| a.key == b.key);
        Ok::<_, crate::Error>(ports)
    };
    let outputs = match (&selection.outputs, signature) {
        (Some(names), _) => named(names, Side::Outputs)?,
        (None, Some(signature)) => all(signature, Side::Outputs)?,
        (None, None) => named(&first_tensors(unconsumed(graph)), Side::Outputs)?,
    };
    let inputs = match (&selection.inputs, signature) {
        (Some(names), _) => named(names, Side::Inputs)?,
        (None, Some(signature)) => all(signature, Side::Inputs)?,
        (None, None) => named(&first_tensors(placeholders(graph, &outputs)), Side::Inputs)?,
    };
    Ok((inputs, outputs))
}

fn first_tensors(nodes: Vec<&Node>) -> Vec<String> {
    let mut names: Vec<String> = nodes.iter().map(|node| format!("{}:0", node.name)).collect();
    names.sort();
    names
}

/// The nodes that compute something which no other node uses.
fn unconsumed(graph: &Graph) -> Vec<&Node> {
    let mut consumed = vec![false; graph.nodes.len()];
    graph.nodes.iter().flat_map(Node::predecessors).for_each(|node| consumed[node] = true);
    let computes = |node: &&Node| !node.inputs.is_empty() && !node.output_types().is_ok_and(|types| types.is_empty());
    graph.nodes.iter().zip(consumed).filter(|(_, consumed)| !consumed).map(|(node, _)| node).filter(computes).collect()
}

/// The placeholders that these outputs depend on.
fn placeholders<'a>(graph: &'a Graph, outputs: &[Port]) -> Vec<&'a Node> {
    let mut pending: Vec<usize> = outputs.iter().filter_map(|port| Some(locate(graph, &port.tensor).ok()?.0)).collect();
    let mut seen = vec![false; graph.nodes.len()];
    let mut found = Vec::new();
    while let Some(index) = pending.pop() {
        let node = &graph.nodes[index];
        if !std::mem::replace(&mut seen[index], true) {
            pending.extend(node.predecessors());
            if PLACEHOLDER_OPS.contains(&&*node.op) {
                found.push(node);
            }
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

fn extents(shape: Shape) -> Option<Vec<Extent>> {
    shape.map(|dims| dims.into_iter().map(|dim| dim.map_or(Extent::Dynamic, Extent::Fixed)).collect())
}

fn may_be_unknown(model: &MetaGraph, shape: &Shape) -> Result<bool> {
    Ok(shape.as_ref().is_some_and(Vec::is_empty) && model.empty_shape_may_be_unknown()?)
}

/// The outputs of the chosen signature, in whose functions a cut may lie.
pub(super) fn anchors(model: &MetaGraph, selection: &Selection) -> Vec<String> {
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
    let shape_source = match declared {
        Some(_) if !may_be_unknown(model, &declared)? => ShapeSource::Declared,
        Some(_) if node.op == "Placeholder" => ShapeSource::ScalarOrUnknown,
        _ => ShapeSource::Inferred,
    };
    Ok(Port {
        key: name.to_owned(),
        tensor: if name.ends_with(&format!(":{port}")) { name.to_owned() } else { format!("{name}:{port}") },
        dtype: data_type.and_then(DataType::element_type),
        type_name: data_type.map_or("unknown", |data_type| data_type.name()),
        shape: extents(declared.or_else(inferred)),
        shape_source,
        default: None,
    })
}

/// One port, or one for each component of a sparse or ragged tensor, with its tensor's name as its key.
fn signature_ports(model: &MetaGraph, key: &str, spec: &TensorSpec, side: Side) -> Result<Vec<Port>> {
    let Some(tensor) = spec.tensor.clone() else {
        ensure!(!spec.components.is_empty(), "the signature names no tensor for `{key}`");
        return spec.components.iter().map(|component| cut_port(model, component, &[])).collect();
    };
    let mut port = Port {
        key: key.to_owned(),
        tensor,
        dtype: spec.data_type.element_type(),
        type_name: spec.data_type.name(),
        shape: extents(spec.shape.clone()),
        shape_source: if may_be_unknown(model, &spec.shape)? { ShapeSource::Inferred } else { ShapeSource::Declared },
        default: spec.default.clone(),
    };
    // A hand-written signature may give no more than the tensor's name.
    if spec.data_type == DataType::INVALID {
        Port { dtype: port.dtype, type_name: port.type_name, .. } = cut_port(model, &port.tensor, &[])?;
    }
    if !spec.states_shape && side == Side::Inputs {
        Port { shape: port.shape, shape_source: port.shape_source, .. } = cut_port(model, &port.tensor, &[])?;
    }
    Ok(vec![port])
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
